"""`SequenceModel`, the result of mining, and `read_pmml`."""

import os
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import IO, Any, Literal

import pandas as pd

from seqframe._dispatch import select_operation
from seqframe._options import Columns, ItemList, validate_boolean, validate_positive_integer
from seqframe._options.signatures import document_parameters
lazy from seqframe._jit import limit_threads
lazy from seqframe._pmml import deserialize_state, read_state, serialize_state, write_pmml
lazy from seqframe._report import build_model_page
lazy from seqframe._results import (
    ModelState,
    attach_item_ids,
    build_class_rules_frame,
    build_elements_frame,
    build_timings_frame,
    filter_patterns_by_items,
    filter_rules_by_items,
    format_summary,
    get_min_support,
)
lazy from seqframe.plot import Plots

__all__ = ["SequenceModel", "read_pmml"]

_NOTEBOOK_ROWS = 8
_PAGE_ROWS = 50
_SHARED_PARAMETERS = """\
sequences : DataFrame, mask, ids or sequence texts, optional
    A selection of the rows of `sequences`; all by default.
rules : DataFrame, mask or ids, optional
    A selection of the rows of `rules`.
group : column name or list of column names, optional
    The group column(s) of `data`, if they differ from the model's.
order : column name or list of column names, optional
    The order column(s) of `data`, if they differ from the model's.
item : column name or list of column names, optional
    The item column(s) of `data`, if they differ from the model's.
date_format : str, optional
    The strptime format of text dates in `data`, if it differs from the model's.
epoch_unit : 's' or 'ms' or 'us' or 'ns', optional
    The unit of the times since 1970 in `data`, if it differs from the model's.
tiebreak : column name or bool, optional
    What orders the rows of `data` that have equal times, if it differs from the model's."""


def _document_shared_parameters[F: Callable[..., Any]](method: F) -> F:
    """Complete the Parameters section of `method`'s docstring from `_SHARED_PARAMETERS`."""
    return document_parameters(method, _SHARED_PARAMETERS)


class SequenceModel:
    """Sequences and their rules, as returned by `mine`, `discover`, `evaluate` and `read_pmml`.

    Its frames are plain DataFrames. Modifying one does not affect what the model writes or matches.
    A pickled model contains its results, but no events.

    Parameters
    ----------
    state : ModelState
        The internal representation. Use the calls above instead of this constructor.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> model = df.seq.mine("group", "time", "item", min_count=3)
    >>> len(model.sequences), len(model.rules)
    (8, 5)
    """

    __module__ = "seqframe"  # The name under which pickles refer to the class.

    def __init__(self, state: ModelState) -> None:
        self._state = state

    @property
    def n_groups(self) -> int | None:
        """The number of groups that have at least one item: the denominator of support.

        Returns
        -------
        int or None
            None if the model was read from a PMML file that omits it.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.n_groups
        4
        """
        return self._state.context.dataset_statistics.n_groups

    @property
    def min_count(self) -> int | dict[Any, int] | None:
        """The threshold that was applied, as a number of groups.

        Returns
        -------
        int, dict or None
            A dict by class if the model has classes, and None if it has no threshold.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.min_count
        3
        """
        return self._state.context.min_count

    @property
    def min_support(self) -> float | dict[Any, float] | None:
        """The threshold that was applied, as a fraction of the groups, or of their `weight`.

        Returns
        -------
        float, dict or None
            A dict by class if the model has classes. None if it has no threshold, or has `weight` with
            `min_count`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> df.seq.mine("group", "time", "item", min_count=3).min_support
        0.75
        """
        return get_min_support(self._state.context)

    @cached_property
    def sequences(self) -> pd.DataFrame:
        """The sequences. Those of `mine` are sorted by decreasing count.

        Returns
        -------
        DataFrame
            `sequence`, `count`, `support`, `length` and `n_items`, indexed by `id`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.sequences["sequence"].head(3).tolist()
        ['{A}', '{B}', '{A} -> {A}']
        """
        return self._state.get_frame("sequences").copy(deep=False)

    @cached_property
    def rules(self) -> pd.DataFrame:
        """The rules, sorted by decreasing confidence. They are derived on first use.

        Returns
        -------
        DataFrame
            `antecedent` and `consequent`, with their counts, support, confidence and lift, indexed by `id`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.rules[["antecedent", "consequent", "confidence"]].head(1).to_numpy().tolist()
        [['{A}', '{A}', 1.0]]
        """
        return self._state.get_frame("rules").copy(deep=False)

    @cached_property
    def class_rules(self) -> pd.DataFrame:
        """The association of each sequence with the classes that `label`, `outcome` or `churn` defines.

        Returns
        -------
        DataFrame
            One row per sequence and class in which it is frequent, with its odds ratio and `p_adjusted`.
            With `outcome` or `churn`, it also has `hazard_ratio` and `median_lead`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.shop()
        >>> model = df.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", label="STOREID", min_support=0.2)
        >>> sorted(set(model.class_rules["label"]))
        ['harbour', 'market square', 'station']
        """
        with limit_threads(self._state.context.options.threads):
            return build_class_rules_frame(self._state)

    @cached_property
    def elements(self) -> pd.DataFrame:
        """The sequences in long format, for joins with other tables.

        Returns
        -------
        DataFrame
            One row per item of each sequence: `sequence_id`, `position` (from 0), `field` and `item`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.elements[["sequence_id", "position", "item"]].head(2).to_numpy().tolist()
        [[0, 0, 'A'], [1, 0, 'B']]
        """
        return build_elements_frame(self._state.context, self._state.pattern_rows)

    @_document_shared_parameters
    def to_pmml(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        version: str = "4.4",
        model_name: str | None = None,
        sequences: Any = None,
        rules: Any = None,
    ) -> str | None:
        """Write the model, with its timings, as PMML.

        Parameters
        ----------
        path : str or path, optional
            The output file. An existing file is replaced atomically.
        version : "4.1", "4.2", "4.3" or "4.4", default "4.4"
            The PMML version.
        model_name : str, optional
            The name of the model in the file.
        rules : DataFrame, mask or ids, optional
            A selection of the rows of `rules`; all by default.

        Returns
        -------
        str or None
            The PMML text if `path` is omitted.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> "<SequenceModel" in model.to_pmml()
        True
        """
        with limit_threads(self._state.context.options.threads):
            return write_pmml(self._state, path, version, model_name, sequences, rules)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the model's summary and its top rows as one self-contained HTML page, with no group id.

        Parameters
        ----------
        path : str or path, optional
            The output file. An existing file is replaced atomically.

        Returns
        -------
        str or None
            The HTML text if `path` is omitted.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> "Top rules" in model.to_html()
        True
        """
        return build_model_page(self._state, _PAGE_ROWS).export_document(path)

    @_document_shared_parameters
    def sequences_with(
        self,
        contains: ItemList = None,
        *,
        contains_all: ItemList = None,
        starts_with: ItemList = None,
        ends_with: ItemList = None,
    ) -> pd.DataFrame:
        """Select sequences by their items. Items are compared whole, not as substrings.

        Parameters
        ----------
        contains : item or list of items, optional
            A sequence must contain any of these items.

        Returns
        -------
        DataFrame
            The rows of `sequences` that satisfy every given condition.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.sequences_with(starts_with="B", ends_with="A")["sequence"].tolist()
        ['{A, B}', '{B} -> {A}']
        """
        return filter_patterns_by_items(
            self._state,
            contains=contains,
            contains_all=contains_all,
            starts_with=starts_with,
            ends_with=ends_with,
        )

    @_document_shared_parameters
    def rules_with(
        self,
        contains: ItemList = None,
        *,
        contains_all: ItemList = None,
        starts_with: ItemList = None,
        ends_with: ItemList = None,
        antecedent: ItemList = None,
        consequent: ItemList = None,
    ) -> pd.DataFrame:
        """Select rules by their items. The conditions of `sequences_with` apply to a rule's whole sequence.

        Parameters
        ----------
        antecedent : item or list of items, optional
            The antecedent must contain any of these items.
        consequent : item or list of items, optional
            The consequent must contain any of these items.

        Returns
        -------
        DataFrame
            The rows of `rules` that satisfy every given condition.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.rules_with(consequent="A")["antecedent"].tolist()
        ['{A}', '{B}']
        """
        return filter_rules_by_items(
            self._state,
            contains=contains,
            contains_all=contains_all,
            starts_with=starts_with,
            ends_with=ends_with,
            antecedent=antecedent,
            consequent=consequent,
        )

    @_document_shared_parameters
    def timings(
        self,
        sequences: Any = None,
        *,
        rules: Any = None,
        quantiles: Any = None,
        data: Any = None,
        group: Columns = None,
        order: Columns = None,
        item: Columns = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
    ) -> pd.DataFrame:
        """Compute statistics of each sequence's gaps and span or, with `rules`, each rule's lead and span.

        Parameters
        ----------
        quantiles : float or list of float, optional
            Quantiles to add as columns: [0.5, 0.9] adds `q50` and `q90`.
        data : DataFrame, path or Source, optional
            The event table to measure; by default, the one that the model was mined from.

        Returns
        -------
        DataFrame
            One row per interval, with `count`, `min`, `max`, `mean` and `std`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.timings("{A} -> {B}")[["interval", "count", "mean"]].to_numpy().tolist()
        [['gap', 4, 12.5], ['span', 4, 12.5]]
        """
        overrides = (group, order, item, date_format, epoch_unit, tiebreak)
        if data is None and any(override is not None for override in overrides):
            raise TypeError(
                "group, order, item, date_format, epoch_unit and tiebreak describe data=, so they require it."
            )
        with limit_threads(self._state.context.options.threads):
            bind_input = select_operation("bind_input", data)
            context = None if data is None else bind_input(self._state.context, data, overrides)
            return build_timings_frame(self._state, sequences, rules, quantiles, context)

    @_document_shared_parameters
    def match(
        self,
        data: Any,
        sequences: Any = None,
        *,
        rules: Any = None,
        group: Columns = None,
        order: Columns = None,
        item: Columns = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
    ) -> pd.DataFrame:
        """List the groups that contain each sequence or, with `rules`, each rule.

        Parameters
        ----------
        data : DataFrame, path or Source
            The event table to search.

        Returns
        -------
        DataFrame
            One row per matched item, with its `time` and source `row`. Lazy if `data` is a Dask DataFrame.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.match(df, "{B} -> {A}")["group"].unique().tolist()
        [1, 3, 4]
        """
        overrides = (group, order, item, date_format, epoch_unit, tiebreak)
        return self._run_operation("match", data, overrides, sequences, rules)

    @_document_shared_parameters
    def transform(
        self,
        data: Any,
        sequences: Any = None,
        *,
        sparse: bool = True,
        group: Columns = None,
        order: Columns = None,
        item: Columns = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
    ) -> pd.DataFrame:
        """Compute which groups contain which sequences.

        Parameters
        ----------
        data : DataFrame, path or Source
            The event table to search.
        sparse : bool, default True
            Store only the true cells. With False the columns are plain booleans, which Parquet and Polars
            accept and which are faster to build for few groups.

        Returns
        -------
        DataFrame
            Booleans: a row per group and a column per sequence. Lazy if `data` is a Dask DataFrame.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.transform(df, "{B} -> {A}").to_numpy().ravel().tolist()
        [True, False, True, True]
        >>> model.transform(df, "{B} -> {A}", sparse=False).dtypes.tolist()
        [dtype('bool')]
        """
        sparse = validate_boolean("sparse", sparse)
        overrides = (group, order, item, date_format, epoch_unit, tiebreak)
        return self._run_operation("transform", data, overrides, sequences, sparse)

    @_document_shared_parameters
    def predict(
        self,
        data: Any,
        top: int = 3,
        at: Any = None,
        *,
        rules: Any = None,
        group: Columns = None,
        order: Columns = None,
        item: Columns = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
    ) -> pd.DataFrame:
        """List, for each group, the consequents of the rules that it can still complete.

        Parameters
        ----------
        data : DataFrame, path or Source
            The event table to apply the rules to.
        top : int >= 1, default 3
            Maximum number of consequents per group.
        at : time or number, optional
            The time of the prediction; later events are ignored. By default, each group's last event.
        rules : DataFrame, mask or ids, optional
            The rows of `rules` to apply, in order of priority; all by default.

        Returns
        -------
        DataFrame
            Up to `top` rows per group, with `rank`, `consequent` and the rule's measures. Lazy on Dask.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.predict(df, top=1, at=10)[["group", "consequent"]].to_numpy().tolist()
        [[1, '{A}'], [3, '{A}']]
        """
        top = validate_positive_integer("top", top)
        overrides = (group, order, item, date_format, epoch_unit, tiebreak)
        return self._run_operation("predict", data, overrides, top, at, rules)

    @_document_shared_parameters
    def assess(
        self,
        data: Any,
        sequences: Any = None,
        *,
        group: Columns = None,
        order: Columns = None,
        item: Columns = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
    ) -> pd.DataFrame:
        """Test each sequence's count in a table against the count that the null model predicts.

        Parameters
        ----------
        data : DataFrame, path or Source
            The event table to count the sequences in.

        Returns
        -------
        DataFrame
            One row per sequence: `count`, `expected`, `lift`, `p_adjusted`, `reverse_count` and `p_order`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.assess(df, "{A} -> {B}")["count"].tolist()
        [4]
        """
        return self._attach_item_ids(
            self._run_operation(
                "assess", data, (group, order, item, date_format, epoch_unit, tiebreak), sequences
            )
        )

    @_document_shared_parameters
    def compare(
        self,
        data: Any,
        sequences: Any = None,
        *,
        group: Columns = None,
        order: Columns = None,
        item: Columns = None,
        date_format: str | None = None,
        epoch_unit: Literal["s", "ms", "us", "ns"] | None = None,
        tiebreak: Hashable = None,
    ) -> pd.DataFrame:
        """Test whether each sequence's support differs between the model's table and another.

        With `session` and `group`, users are the unit of the test. A DataWarning says if the groups of one
        table are more active, since they then contain more of every sequence.

        Parameters
        ----------
        data : DataFrame, path or Source
            The event table to compare with.

        Returns
        -------
        DataFrame
            Both supports, their `change` and `p_adjusted` per sequence, most significant first.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> model.compare(df[df["group"] > 2], "{B} -> {A}")[["support", "new_support"]].to_numpy().tolist()
        [[0.75, 1.0]]
        """
        return self._attach_item_ids(
            self._run_operation(
                "compare", data, (group, order, item, date_format, epoch_unit, tiebreak), sequences
            )
        )

    @property
    def plot(self) -> Plots:
        """The plotting methods. They require the plot extra.

        Returns
        -------
        seqframe.plot.Plots
            It has the methods `sequences`, `findings`, `rules`, `flow`, `timeline` and `classes`.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> ax = model.plot.sequences(top=3)
        """
        return Plots(self._state)

    def summary(self) -> str:
        """Describe the model's columns, threshold and constraints.

        Returns
        -------
        str
            The text that `print(model)` shows.

        Examples
        --------
        >>> import seqframe
        >>> df = seqframe.examples.paper()
        >>> model = df.seq.mine("group", "time", "item", min_count=3)
        >>> "min_count" in model.summary()
        True
        """
        return format_summary(self._state)

    def _run_operation(self, name: str, data: Any, overrides: tuple[Any, ...], *args: Any) -> pd.DataFrame:
        """Apply the model to `data` with the operation `name`. `overrides` names the columns of `data`."""
        with limit_threads(self._state.context.options.threads):
            return select_operation(name, data)(self._state, data, overrides, *args)

    def _attach_item_ids(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` with the ids behind the display names of the model's items, for `evaluate`."""
        return attach_item_ids(frame, self._state.context.codebook.items, self._state.context.used_items)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook displays."""
        return build_model_page(self._state, _NOTEBOOK_ROWS).render_fragment()

    def __getstate__(self) -> dict[str, Any]:
        return serialize_state(self._state)

    def __setstate__(self, serialized: dict[str, Any]) -> None:
        self._state = deserialize_state(serialized)

    def __copy__(self) -> SequenceModel:
        return SequenceModel(self._state)

    def __deepcopy__(self, _: Any) -> SequenceModel:
        return SequenceModel(self._state)  # The state is immutable, so copies can share it.


def read_pmml(path: str | os.PathLike[str] | IO[bytes]) -> SequenceModel:
    """Read a PMML SequenceModel of version 3.0 to 4.4, written by seqframe or by another producer.

    Parameters
    ----------
    path : str, path or binary file
        The PMML file, or the text that `model.to_pmml()` returns.

    Returns
    -------
    SequenceModel
        A model with the file's counts and measures, which can `match`, `transform` and `predict`.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> model = df.seq.mine("group", "time", "item", min_count=3)
    >>> seqframe.read_pmml(model.to_pmml()).sequences.equals(model.sequences)
    True
    """
    return SequenceModel(read_state(path))


def get_model_state(model: SequenceModel) -> ModelState:
    """Return the internal state of `model`, for the command line and the scikit-learn transformer."""
    return model._state
