"""Conversion between an event table and scikit-learn's `X`, which has one row per group and list cells."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._core import SequenceDatabase
from seqframe._encoding import encode_table, find_columns, make_unique_name
from seqframe._io import list_field_names, load_frame, to_pandas
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._options import Columns, Options, Role, get_argument_names, parse_options, validate_integer
from seqframe._options.declarations import ByGroupArguments
from seqframe._options.signatures import declare_arguments
from seqframe._warnings import emit_data_warning
from seqframe.errors import UnsupportedArgumentError
from seqframe.sklearn._list_array import ListArray
from seqframe.sklearn._matched_truncation import choose_matched_lengths

SAMPLE_COLUMN = "__sample__"
SESSION_ADVICE = "A sample is one group. Number the sessions in a column, and add it to by_group's group."
LAYOUT_ADVICE = (
    "X must have one row per group, with lists in its cells. Build it with seqframe.sklearn.by_group."
)


@declare_arguments({**dict.fromkeys(Role, "Pass it to SequenceFeatures."), "session": SESSION_ADVICE})
def by_group(
    frame: Any,
    group: Columns,
    label: Hashable = None,
    *,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    random_state: int = 0,
    **options: Unpack[ByGroupArguments],
) -> Any:
    """Convert an event table to `X`, with one row per group whose cells list the group's values.

    This is `frame.groupby(group).agg(list)`, but faster and with the dtypes preserved. With
    preprocessing, such as `outcome` or `first`, it lists only the rows that are kept; `order`, `item` and the
    others then say how to read the events. Groups whose outcome leaves no history are dropped.

    With `outcome` and without `first`, the groups without the outcome are truncated like those with it, so
    that a sample's length does not reveal its class. Some are dropped, which changes the share of each class.

    Parameters
    ----------
    frame : DataFrame, path or Source
        The event table: a pandas or Polars DataFrame, an Arrow table, or a file.
    random_state : int >= 0, default 0
        Seeds the choice and the truncation of the groups without the outcome.
    **options
        The keys of `ByGroupArguments`. At run time, this section lists every parameter.

    Returns
    -------
    X : DataFrame
        One row per group, indexed by `group`.
    y : Series
        Only with `label`, `outcome` or `churn`: each group's class.

    Examples
    --------
    >>> import seqframe
    >>> from seqframe.sklearn import by_group
    >>> X = by_group(seqframe.examples.paper(), "group")
    >>> X.loc[3, "item"]
    ['A', 'B', 'A']
    """
    parsed = parse_options(group, order, item, names, label, **options)
    random_state = validate_integer("random_state", random_state, 0)
    if random_state and not _needs_matched_truncation(parsed):
        raise UnsupportedArgumentError(
            "by_group() takes no random_state here: it truncates groups at random only with outcome and "
            "without first. Omit it."
        )
    # Without `item`, every column of a file is read. A nested field is read only if it is named.
    frame = load_frame(
        frame, parsed if list_field_names([], Options(item=item)) else replace(parsed, item=None)
    )
    if parsed.get_specified().keys() & get_argument_names(Role.PREPROCESSING):
        frame, label = _preprocess_rows(frame, parsed, random_state)
    columns = find_columns(frame, Options(group=group, label=label))
    grouped = frame.groupby([column.set_axis(frame.index) for column in columns["group"]], observed=True)
    sizes = grouped.size()
    group_codes = grouped.ngroup().fillna(-1).to_numpy(np.int64)
    rows = np.argsort(group_codes, kind="stable")[np.count_nonzero(group_codes < 0) :]
    offsets = sizes_to_offsets(sizes.to_numpy())
    list_columns = {
        name: ListArray(pa.LargeListArray.from_arrays(offsets, _convert_to_arrow(frame[name]).take(rows)))
        for name in frame.columns.difference([*sizes.index.names, label], sort=False)
    }
    samples = pd.DataFrame(list_columns, sizes.index)
    if label is None:
        return samples
    labels = columns["label"][0].take(rows).groupby(group_codes[rows])
    if (is_ambiguous := labels.nunique().to_numpy() != 1).any():
        raise ValueError(
            f"label={label!r} varies or is missing in group {sizes.index[is_ambiguous].tolist()[0]!r}. "
            "Each group must have exactly one class."
        )
    return samples, labels.first().set_axis(sizes.index)


def _needs_matched_truncation(options: Options) -> bool:
    """Return whether `options` truncate the groups with an outcome, and leave the others longer."""
    return options.outcome is not None and options.first is None


def _select_matched_events(database: SequenceDatabase, options: Options, random_state: int) -> np.ndarray:
    """Return a mask of the events that matched truncation keeps. Warn if it drops groups with the outcome."""
    kept_lengths = choose_matched_lengths(database, random_state)
    if not kept_lengths.any():
        raise ValueError(
            f"The groups without outcome={options.outcome!r} are all shorter than those with it, so length "
            "alone reveals the class. Set first, to use the same initial period of every group."
        )
    if n_dropped := np.count_nonzero((database.labels == 1) & (kept_lengths == 0)):
        emit_data_warning(
            f"Dropped {n_dropped:,} of the {database.labels.sum():,} groups with the outcome, "
            "because too few groups without it are as long. Set first to keep them."
        )
    offsets = database.group_offsets
    return compute_segment_positions(offsets) < np.repeat(kept_lengths, np.diff(offsets))


def _preprocess_rows(
    frame: pd.DataFrame, options: Options, random_state: int
) -> tuple[pd.DataFrame, Hashable]:
    """Return the rows of `frame` that preprocessing keeps, and the name of their class column or None.

    With `outcome` or `churn`, the encoder derives each group's class, and the returned rows get a
    new column with that class.
    """
    encoded = encode_table(frame, replace(options, label=None))
    database = encoded.database
    codebook = encoded.codebook
    all_events = np.arange(database.n_events)
    # Each event is also looked up with the item code -1 (any row), so that an empty event keeps a row.
    events = np.concatenate([all_events, np.repeat(all_events, np.diff(database.item_offsets))])
    items = np.concatenate([np.full_like(all_events, -1), database.items])
    if _needs_matched_truncation(options) and database.n_classes == 2:
        is_kept = _select_matched_events(database, options, random_state)[events]
        events = events[is_kept]
        items = items[is_kept]
    rows, first_indices = np.unique(encoded.find_source_rows(events, items), return_index=True)
    if codebook.label is None or codebook.classes is None:
        return frame.take(rows), options.label
    name = make_unique_name(str(codebook.label.name), frame.columns)
    class_codes = np.repeat(database.labels, np.diff(database.group_offsets))[events[first_indices]]
    return frame.take(rows).assign(**{name: codebook.classes.to_numpy()[class_codes]}), name


def explode_samples(samples: pd.DataFrame) -> pd.DataFrame:
    """Invert `by_group`: return one row per list element, with the sample's position in SAMPLE_COLUMN."""
    columns = {name: _convert_to_arrow(column) for name, column in samples.items()}
    lists = {name: column for name, column in columns.items() if hasattr(column, "value_lengths")}
    if not lists:
        raise ValueError(f"X contains only scalar values. {LAYOUT_ADVICE}")
    lengths, *other_lengths = (column.value_lengths().fill_null(0).to_numpy() for column in lists.values())
    if not all(np.array_equal(lengths, other) for other in other_lengths):
        raise ValueError(f"The lists in a row of X differ in length. {LAYOUT_ADVICE}")
    values = pa.table({str(index): column.flatten() for index, column in enumerate(lists.values())})
    table = to_pandas(values).set_axis(list(lists), axis=1)
    table[SAMPLE_COLUMN] = np.repeat(np.arange(len(samples)), lengths)
    return table


def _convert_to_arrow(column: pd.Series) -> pa.Array:
    """Return `column` as one contiguous Arrow array. Raise TypeError if it mixes types."""
    try:
        values = pa.array(column)
    except pa.ArrowException as error:
        raise TypeError(f"The column {column.name!r} mixes types. Convert or drop it. ({error})") from None
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
