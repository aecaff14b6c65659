"""The scikit-learn transformer."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

from seqframe._core import SequenceDatabase
from seqframe._discovery import build_feature_model
from seqframe._encoding import Codebook, Field, encode_table, make_unique_name, split_into_quartiles
from seqframe._extras import require_extra
from seqframe._jit import limit_threads
from seqframe._options import (
    ARGUMENTS,
    DEFAULTS,
    Columns,
    Duration,
    ItemList,
    Options,
    Role,
    get_argument_names,
    validate_boolean,
    validate_positive_integer,
)
from seqframe._options.signatures import Advice, complete_docstring, declare_arguments
from seqframe._results import NO_OVERRIDES, apply_super_items, build_indicator_matrix, encode_input
from seqframe.errors import UnsupportedArgumentError
from seqframe.model import SequenceModel, get_model_state
from seqframe.sklearn._samples import (
    LAYOUT_ADVICE,
    SAMPLE_COLUMN,
    SESSION_ADVICE,
    explode_samples,
)

with require_extra("sklearn"):
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

_ADVICE: Advice = frozendict(
    {
        Role.COLUMNS: "Pass it to by_group, which builds X and y.",
        Role.RULES: "Features are sequences, not rules, so omit it.",
        Role.VALUE: "Features are chosen by their counts. For other sequences, use model.transform.",
        Role.TAXONOMY: "Pass the categories as super_items, or as a further item column.",
        "session": SESSION_ADVICE,
        "per": "A feature indicates whether a group contains a sequence.",
    }
)
_ENCODING_ARGUMENTS = {*get_argument_names(Role.COLUMNS, Role.PREPROCESSING, Role.SUPER_ITEMS)} - {"label"}


class SequenceFeatures(TransformerMixin, BaseEstimator):
    """Mine single items, contiguous and gapped sequences, and indicate the samples that contain each.

    A sample is a group: a row of `X` whose cells are lists, as `by_group` builds it. With `y` (classes or
    numbers), the features are the sequences that are most informative about it; without, the most frequent.

    Parameters
    ----------
    order : column name or list of column names, optional
        The column(s) of `X` that order the events. If omitted, each list is in order of time.
    max_features : int >= 1, default 2000
        Maximum number of output columns.
    sparse_output : bool, default True
        Return a SciPy CSR matrix rather than an array.
    ...
        The other parameters are as for `seqframe.mine`. At run time, this section lists them all.

    Attributes
    ----------
    features_ : DataFrame
        One row per output column: its class rule or, without classes, its count.
    model_ : SequenceModel
        A model of exactly those sequences, in the same order.

    Examples
    --------
    >>> import seqframe
    >>> from seqframe.sklearn import SequenceFeatures, by_group
    >>> X = by_group(seqframe.examples.shop(), "CUSTOMER_ID")
    >>> SequenceFeatures("TRANSDATE", "ITEMID", max_features=5).fit_transform(X).shape
    (200, 5)
    """

    __module__ = "seqframe.sklearn"  # The module under which pickles refer to the class.

    @declare_arguments(_ADVICE)
    def __init__(
        self,
        order: Columns = None,
        item: Columns = None,
        *,
        max_features: int = 2000,
        sparse_output: bool = True,
        names: Hashable = None,
        freq: str | None = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
        outcome: ItemList = None,
        first: Duration | None = None,
        collapse: bool = False,
        horizon: Duration | None = None,
        churn: Duration | None = None,
        min_support: float | Mapping[Any, float] | None = None,
        min_count: int | Mapping[Any, int] | None = None,
        top: int | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        max_width: int | None = None,
        min_items: int | None = None,
        max_items: int | None = None,
        min_gap: Duration | None = None,
        max_gap: Duration | None = None,
        window: Duration | None = None,
        max_skip: int | None = None,
        contains: ItemList = None,
        contains_all: ItemList = None,
        starts_with: ItemList = None,
        ends_with: ItemList = None,
        exclude: ItemList = None,
        super_items: Mapping[Any, Any] | None = None,
        only: Literal["closed", "maximal"] | None = None,
        prune_implied: bool = False,
        prune_pure: bool = False,
        max_sequences: int = DEFAULTS["max_sequences"],
        threads: int | None = None,
        progress: bool = False,
    ) -> None:
        # scikit-learn requires an attribute with the unmodified value of each parameter.
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. A parameter that was added after it was written gets its default."""
        super().__setstate__(vars(SequenceFeatures()) | state)

    def __sklearn_tags__(self) -> Any:
        """Declare that `X` is not a two-dimensional numeric array."""
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Mine the samples, and select the sequences that become features.

        Parameters
        ----------
        X : DataFrame
            One row per group, with lists in its cells, as `by_group` builds it.
        y : array-like, optional
            One class or number per sample. A continuous target is split into quartiles.

        Returns
        -------
        SequenceFeatures
            This transformer, with `features_` and `model_` set.

        Examples
        --------
        >>> import pandas as pd
        >>> from seqframe.sklearn import SequenceFeatures
        >>> X = pd.DataFrame({"item": [["a", "b"], ["a", "b"], ["c"], ["c"]]})
        >>> SequenceFeatures().fit(X, [0, 0, 1, 1]).features_["sequence"].tolist()
        ['{a}', '{c}']
        """
        max_features = validate_positive_integer("max_features", self.max_features)
        validate_boolean("sparse_output", self.sparse_output)
        validate_data(self, _require_dataframe(X), skip_check_array=True)
        check_consistent_length(X, y)
        arguments = {name: value for name, value in vars(self).items() if name in ARGUMENTS}
        if arguments["outcome"] is not None and arguments["first"] is None:
            raise UnsupportedArgumentError(
                "SequenceFeatures takes no outcome without first: it would truncate only the samples with "
                "the outcome, so their length would reveal it. Pass outcome to by_group, or set first."
            )
        if y is not None and arguments["outcome"] is None and arguments["churn"] is None:
            arguments["label"] = _choose_target_name(X, y)
        options = Options(SAMPLE_COLUMN, **arguments)
        with limit_threads(options.threads):
            self.model_ = SequenceModel(build_feature_model(*_encode_samples(X, y, options), max_features))
        features = self.model_.class_rules if options.has_classes else self.model_.sequences
        self.features_ = features.reset_index(drop=True)
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        """Indicate which samples contain which of the fitted sequences.

        Parameters
        ----------
        X : DataFrame
            Samples in the layout of `fit`. The columns are looked up by name.

        Returns
        -------
        CSR matrix or ndarray
            Ones and zeros, with one row per sample and one column per row of `features_`.

        Examples
        --------
        >>> import pandas as pd
        >>> from seqframe.sklearn import SequenceFeatures
        >>> X = pd.DataFrame({"item": [["a", "b"], ["a", "b"], ["c"], ["c"]]})
        >>> SequenceFeatures(sparse_output=False).fit(X).transform(X[1:3]).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        check_is_fitted(self)
        state = get_model_state(self.model_)
        options = state.context.options
        if not set(_list_event_columns(options)) <= set(_require_dataframe(X).columns):
            validate_data(self, X, skip_check_array=True, reset=False)
        with limit_threads(options.threads):
            rows = explode_samples(_select_columns(X, options))
            encoded_input = encode_input(state.context, rows, (SAMPLE_COLUMN, *NO_OVERRIDES[1:]))
            matches = build_indicator_matrix(state, encoded_input, np.arange(len(state.pattern_rows.nodes)))
        sample_indices = encoded_input.encoded.group_ids.to_numpy(np.int32)[matches.indices]
        matrix = csc_matrix(
            (np.ones(matches.nnz), sample_indices, matches.indptr), (len(X), matches.shape[1])
        )
        return matrix.tocsr() if self.sparse_output else matrix.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            If given, it must equal `feature_names_in_`.

        Returns
        -------
        ndarray of str
            The text of each fitted sequence.

        Examples
        --------
        >>> import pandas as pd
        >>> from seqframe.sklearn import SequenceFeatures
        >>> X = pd.DataFrame({"item": [["a", "b"], ["a", "b"], ["c"], ["c"]]})
        >>> SequenceFeatures().fit(X).get_feature_names_out().tolist()
        ['{a}', '{c}']
        """
        check_is_fitted(self)
        if input_features is not None:
            if not np.array_equal(input_features, getattr(self, "feature_names_in_", input_features)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        return get_model_state(self.model_).get_frame("sequences")["sequence"].to_numpy(object)


SequenceFeatures.__doc__ = complete_docstring(SequenceFeatures.__doc__, SequenceFeatures.__init__)


def _require_dataframe(samples: Any) -> pd.DataFrame:
    """Return `samples`, or raise TypeError if it is not a pandas DataFrame."""
    if not isinstance(samples, pd.DataFrame):
        raise TypeError(f"X must be a DataFrame, got a {type(samples).__name__}. {LAYOUT_ADVICE}")
    return samples


def _encode_samples(
    samples: pd.DataFrame, y: Any, options: Options
) -> tuple[SequenceDatabase, Codebook, Options]:
    """Encode `samples`, with the classes of `y` as labels, and return the database, codebook and options.

    The codebook and options name the columns of the user's event table, so that the model applies to it.
    """
    encoding_options = Options(**{name: getattr(options, name) for name in _ENCODING_ARGUMENTS})
    encoded = encode_table(explode_samples(_select_columns(samples, options)), encoding_options)
    database = apply_super_items(encoded.database, encoded.codebook, options)
    codebook = replace(encoded.codebook, group=_build_group_fields(samples))
    if y is not None:
        class_codes, classes = _factorize_target(column_or_1d(y)[encoded.group_ids.to_numpy()])
        database = database._replace(labels=class_codes, n_classes=len(classes))
        label_field = Field(_choose_target_name(samples, y), str(classes.dtype))
        codebook = replace(codebook, label=label_field, classes=classes)
    group = [field.name for field in codebook.group]
    return (
        database,
        codebook,
        replace(options, group=group if len(group) > 1 else group[0], item=encoded.options.item),
    )


def _choose_target_name(samples: pd.DataFrame, y: Any) -> Hashable:
    """Return a column name for `y` that no column or index level of `samples` has."""
    name = y.name if isinstance(y, pd.Series) and y.name is not None else "label"
    return make_unique_name(name, [*samples.columns, *(field.name for field in _build_group_fields(samples))])


def _list_event_columns(options: Options) -> list[Hashable]:
    """Return the column names in `options.order`, `options.item` and `options.tiebreak` as one list."""
    return [
        name
        for columns in (options.order, options.item, options.tiebreak)
        if columns is not None and columns is not True
        for name in (columns if isinstance(columns, list) else [columns])
    ]


def _select_columns(samples: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return the columns of `samples` that `options` names.

    All are returned if `item` is to be inferred, or if a name is missing, so that the error can suggest one.
    """
    names = _list_event_columns(options)
    if options.item is None or not all(isinstance(name, Hashable) and name in samples for name in names):
        return samples
    return samples[[name for name in samples.columns if name in (*names, options.names)]]


def _build_group_fields(samples: pd.DataFrame) -> tuple[Field, ...]:
    """Return a Field for each index level of `samples`: the group columns that `by_group` was given."""
    fields: list[Field] = []
    for level, name in enumerate(samples.index.names):
        dtype = samples.index.get_level_values(level).dtype
        dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
        existing = [*samples.columns, *(field.name for field in fields)]
        fields.append(Field(make_unique_name("group" if name is None else name, existing), str(dtype)))
    return tuple(fields)


def _factorize_target(y: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """Return each sample's class code, and the classes: quartiles for a continuous or count target."""
    if missing_count := pd.isna(y).sum():
        raise ValueError(f"y is missing for {missing_count:,} sample(s). Fill it in, or drop those samples.")
    codes, classes = pd.factorize(pd.Series(y).infer_objects(), sort=True)
    if quartiles := split_into_quartiles(classes, np.bincount(codes)):
        return quartiles.codes[codes], quartiles.classes
    return codes.astype(np.int32), classes
