"""Encoding the input of a query: the table, and the query in the table's item codes and ticks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from seqframe._encoding import (
    DroppedRowCounts,
    EncodedTable,
    ItemCatalog,
    TimeEncoding,
    convert_to_ticks,
    encode_order,
    encode_table,
    find_columns,
    has_sortable_dtype,
    rank_rows,
)
from seqframe._io import load_frame
from seqframe._jit import parallel_map, split_range
from seqframe._matching import Query
from seqframe._options import Options, to_item_tuple
from seqframe._queries.conditions import add_condition_columns
from seqframe._queries.query_parser import parse_query
from seqframe._queries.query_table import QueryTable
from seqframe._queries.row_prefilter import RowSubset, prefilter_rows
from seqframe._results import EncodedInput, apply_super_items, warn_missing_items
from seqframe._warnings import emit_data_warning

_MAX_MISSING_ITEM_WARNINGS = 5
_TEMPORARY_BYTES_PER_ROW = 40  # that encoding and matching allocate outside the memory pool
_GAP_NAMES = ("min_gap", "max_gap")


def load_query_table(data: Any, text: Any, options: Options, *, keep_all_rows: bool = False) -> QueryTable:
    """Load and encode the table `data` and the query `text`.

    Without `keep_all_rows`, the rows that cannot affect the query may be left out. With it, `text` may be
    None for no query.
    """
    frame, query, options = _load_input(data, text, options, is_optional=keep_all_rows)
    if not keep_all_rows and (relevant := prefilter_rows(frame, query, options, keep_ids=True)):
        table, counts = _encode_subset(frame, relevant.select_all(), query, options, frame)
        if table:
            _warn_about_dropped_rows([counts])
            return table.split_by_same()
    return _encode_all_rows(frame, query, options).split_by_same()


def map_table_parts[R](
    function: Callable[[QueryTable], R], data: Any, text: Any, options: Options
) -> list[R]:
    """Return `function(table)` for parts of the result of `load_query_table`, computed in parallel.

    The parts share a time encoding. Their item codes may differ, and their group ids are arbitrary.
    """
    frame, query, options = _load_input(data, text, options, is_optional=False)

    def map_subparts(table: QueryTable) -> list[R]:
        """Return the results for the parts of an encoded `table`."""
        return _map_tasks(lambda part: function(part.split_by_same()), table.split_between_groups())

    if relevant := prefilter_rows(frame, query, options, keep_ids=False):
        last_rows = _select_last_rows(frame, options)
        _raise_trim_threshold(_TEMPORARY_BYTES_PER_ROW * len(relevant.rows))

        def map_part(part: int) -> tuple[list[R], TimeEncoding | None, DroppedRowCounts]:
            """Encode `part`. Return its results, its time encoding unless it is empty, and its counts."""
            table, counts = _encode_subset(frame, relevant.select_part(part), query, options, last_rows)
            return (
                (map_subparts(table), table.codebook.time_encoding, counts) if table else ([], None, counts)
            )

        results, time_encodings, counts = zip(*_map_tasks(map_part, relevant.parts), strict=True)
        if len({*time_encodings} - {None}) == 1:  # times beyond the range of nanoseconds change the unit
            _warn_about_dropped_rows(counts)
            return [*chain.from_iterable(results)]
    return map_subparts(_encode_all_rows(frame, query, options))


def _raise_trim_threshold(n_bytes: int) -> None:
    """Let malloc keep about `n_bytes` of freed memory, so that temporary arrays cause no page faults.

    glibc keeps up to twice the size of the largest block that was freed, if that is below 32 MiB. The block
    is never written, so it costs no memory.
    """
    np.empty(min(n_bytes // 2, 31 * 2**20), np.uint8)


def _map_tasks[T, R](function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """Return `parallel_map(function, tasks)`, except that a single task may use all threads itself."""
    return [function(tasks[0])] if len(tasks) == 1 else parallel_map(function, tasks)


def _load_input(
    data: Any, text: Any, options: Options, is_optional: bool
) -> tuple[pd.DataFrame, Query, Options]:
    """Return the table with a column for each condition, the query, and the options that name the columns."""
    query = read_query(text, options, is_optional=is_optional)
    frame, options = add_condition_columns(load_frame(data, options), options, data)
    return frame, query, options


def _encode_all_rows(frame: pd.DataFrame, query: Query, options: Options) -> QueryTable:
    """Return the table of all rows of `frame`, before `split_by_same`."""
    encoded = encode_table(frame, get_encoder_options(options), keep_entries=True)
    query = encode_query(query, encoded.codebook.items, options)
    last_time = find_last_time(frame, options, encoded.codebook.time_encoding)
    return build_query_table(frame, encoded, query, options, last_time)


def _encode_subset(
    frame: pd.DataFrame, subset: RowSubset, query: Query, options: Options, last_rows: pd.DataFrame
) -> tuple[QueryTable | None, DroppedRowCounts]:
    """Return the table of a `subset` of `frame` before `split_by_same`, unless it is empty, and its counts.

    `last_rows` includes the row of `frame` with the latest time.
    """
    encoded = encode_table(
        subset.frame, get_encoder_options(subset.options), is_partition=True, keep_entries=True
    )
    if not encoded.dropped_counts.n_kept_rows:
        return None, encoded.dropped_counts
    # `frame` has every item of the query, so one that `subset` lacks needs no warning.
    query = query.encode_items(_find_item_codes(query, encoded.codebook.items))
    last_time = find_last_time(last_rows, options, encoded.codebook.time_encoding)
    return build_query_table(frame, encoded, query, options, last_time, subset.rows), encoded.dropped_counts


def _warn_about_dropped_rows(subset_counts: Sequence[DroppedRowCounts]) -> None:
    """Warn about the rows that lack a group or an order, given the counts of each subset."""
    counts = DroppedRowCounts._make(map(sum, zip(*subset_counts, strict=True)))
    if message := counts._replace(n_missing_items=0).format_warning():
        emit_data_warning(f"{message} Only rows with the query's items were read.")


def build_query_table(
    frame: pd.DataFrame,
    encoded: EncodedTable,
    query: Query,
    options: Options,
    last_time: float | None,
    frame_rows: np.ndarray | None = None,
) -> QueryTable:
    """Return the table for the encoded `query`. It has yet to be `split_by_same`.

    `encoded` has the rows `frame_rows` of `frame`, or by default all.
    """
    query = _assign_gap_ranges(query, encoded.codebook.time_encoding, options)
    options = _drop_gap_lists(options)
    database = encoded.database
    if options.same is None:
        database = apply_super_items(database, encoded.codebook, options)
    source = EncodedInput(frame, encoded, database, encoded.codebook.time_encoding.encode_bounds(options))
    same_ranks = None if options.same is None else rank_rows("same", encoded.get_columns("same")).keys
    return QueryTable(
        source, frame_rows, query, options, last_time, database, encoded.entries, same_ranks=same_ranks
    )


def read_query(text: Any, options: Options, *, is_optional: bool = False) -> Query:
    """Parse `text`, and check the lists of bounds in `options` against it. None may give an empty query."""
    query = Query(()) if text is None and is_optional else parse_query(text)
    n_arrows = max(len(query.steps) - 1, 0)
    for name in _GAP_NAMES:
        if not isinstance(bounds := getattr(options, name), tuple):
            continue
        if len(bounds) != n_arrows or not bounds:
            raise ValueError(
                f"{name} lists {len(bounds)} bound(s), but the query has {n_arrows} arrow(s) between two "
                f"steps with events. Pass one for each, with None for no bound, or a single {name} for all."
            )
        if any(isinstance(definition, str) for definition in (options.super_items or {}).values()):
            raise ValueError(
                f"A list as {name} does not bound the sequences in super_items. Pass a single {name}."
            )
    return query


def get_encoder_options(options: Options) -> Options:
    """Return `options` without the arguments that a query applies itself, after the table is encoded."""
    return replace(_drop_gap_lists(options), value=None, collapse=options.collapse and options.same is None)


def encode_query(query: Query, catalog: ItemCatalog, options: Options) -> Query:
    """Return `query` with item codes for its labels, and warn about items that no event can contain."""
    codes = _find_item_codes(query, catalog)
    for label in [label for label, code in codes.items() if code < 0][:_MAX_MISSING_ITEM_WARNINGS]:
        warn_missing_items("query", [label], catalog)
    outcomes = (
        () if options.outcome is None else catalog.find_all_codes(to_item_tuple(options.outcome)).tolist()
    )
    if outcome_labels := [label for label, code in codes.items() if code in outcomes]:
        emit_data_warning(
            f"query: no event contains {outcome_labels[0]!r}, because outcome truncates "
            "each group before it. Omit outcome."
        )
    return query.encode_items(codes)


def _find_item_codes(query: Query, catalog: ItemCatalog) -> dict[str, int]:
    """Return the code of each item label of `query`, or -1 if `catalog` lacks it."""
    labels = query.list_items()
    return dict(zip(labels, catalog.find_codes(labels, labels_first=True).tolist(), strict=True))


def find_last_time(frame: pd.DataFrame, options: Options, encoding: TimeEncoding) -> float | None:
    """Return the latest time in any row of `frame`, in the ticks of `encoding`, if a deadline depends on it.

    Without `order`, only a single stream has one: the positions of different groups share no clock.
    """
    if (options.window is None and options.max_gap is None) or not len(frame):
        return None
    if not find_columns(frame, options)["order"]:
        return len(frame) - 1 if options.group is None else None
    columns = find_columns(_select_last_rows(frame, options), options)["order"]
    sort_keys, key_encoding, is_missing = encode_order(columns, options, encoding)
    sort_keys = sort_keys if is_missing is None else sort_keys[~is_missing]
    if not len(sort_keys):
        return None
    return convert_to_ticks(sort_keys.max(keepdims=True).astype(np.int64), key_encoding, encoding)[0].item()


def _select_last_rows(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return rows of `frame` that give the same `find_last_time`: just one, if that is quick to find."""
    column, *others = find_columns(frame, options)["order"]
    is_sortable = not others and has_sortable_dtype(column) and column.dtype.kind in "iufmM"
    if (options.window is None and options.max_gap is None) or len(frame) == 1 or not is_sortable:
        return frame
    ticks = getattr(column.array, "asi8", None)  # NaT is the smallest integer, so it needs no mask
    if ticks is None:
        return frame.iloc[[int(column.argmax()) if column.count() else 0]]
    chunks = split_range(len(ticks), 2**18)
    rows = np.array(parallel_map(lambda chunk: chunk[0] + ticks[slice(*chunk)].argmax(), chunks))
    return frame.iloc[[rows[ticks[rows].argmax()]]]


def _drop_gap_lists(options: Options) -> Options:
    """Return `options` without the gap bounds that are lists."""
    return replace(
        options, **{name: None for name in _GAP_NAMES if isinstance(getattr(options, name), tuple)}
    )


def _assign_gap_ranges(query: Query, encoding: TimeEncoding, options: Options) -> Query:
    """Return `query` with the bounds of the arrow into each step, or out of the first, if any is a list."""
    gaps = {name: getattr(options, name) for name in _GAP_NAMES}
    if not any(isinstance(bounds, tuple) for bounds in gaps.values()):
        return query
    steps = []
    for index, step in enumerate(query.steps):
        arrow_gaps = {
            name: bounds[max(index - 1, 0)] if isinstance(bounds, tuple) else bounds
            for name, bounds in gaps.items()
        }
        steps.append(
            step._replace(gap_range=encoding.encode_bounds(replace(options, **arrow_gaps)).gap_range)
        )
    return query._replace(steps=tuple(steps))
