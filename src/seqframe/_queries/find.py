"""`find`: the groups that match a query, with the times and input rows of the matched items."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from seqframe import limits
from seqframe._jit import counting_argsort, limit_threads
from seqframe._matching import QueryStep, StageMatches
from seqframe._options import Options
from seqframe._queries.ambiguous_matches import count_ambiguous_matches
from seqframe._queries.event_rows import EventRows
from seqframe._queries.occurrences import find_occurrences, select_counted_occurrences
from seqframe._queries.pending import mark_pending_units
from seqframe._queries.query_encoding import load_query_table
from seqframe._queries.query_table import QueryTable
from seqframe._queries.segments import assign_segments, build_segment_columns
from seqframe._results import MatchedItems, build_frame, build_match_columns


def find_local(data: Any, text: Any, options: Options) -> pd.DataFrame:
    """Return the result of `find` for the query `text` on `data`, which is not a Dask DataFrame."""
    with limit_threads(options.threads):
        table = load_query_table(data, text, options)
        occurrences = find_occurrences(table)
        count_ambiguous_matches(table, {None: occurrences}).emit_warnings()
        return build_find_frame(table, occurrences)


def build_find_frame(table: QueryTable, occurrences: np.ndarray | None = None) -> pd.DataFrame:
    """Return one row for each item of each counted occurrence, given the result of `find_occurrences`."""
    query = table.query
    occurrences = find_occurrences(table) if occurrences is None else occurrences
    counted = select_counted_occurrences(table, occurrences)
    _check_row_count(counted.size)
    # The events of optional steps have positions too, although they are not listed.
    is_required = [not step.is_optional for step in query.steps for _ in range(step.n_events)]
    parts = [
        (owners, np.full(len(owners), column), np.full(len(owners), item), rows)
        for column, step in enumerate(query.expand().steps)
        for owners, item, rows in _find_step_items(table, step, counted[:, column])
    ]
    _check_row_count(sum(len(owners) for owners, *_ in parts))
    order = counting_argsort(np.concatenate([owners for owners, *_ in parts]))
    owners, event_columns, items, rows = (
        np.concatenate(arrays).take(order) for arrays in zip(*parts, strict=True)
    )

    matched = MatchedItems(
        start_event=table.get_source_events(counted[owners, 0]),
        position=np.flatnonzero(is_required).take(event_columns),
        event=table.get_source_events(counted[owners, event_columns]),
        item=items,
    )
    columns = build_match_columns(table.source, matched, rows)
    if table.options.by is not None or table.options.period is not None:
        segments = assign_segments(table)
        keys = {name: column for name, column in segments.keys.items() if name != "label"}
        columns |= build_segment_columns(keys, segments.get_codes(table, counted).take(owners))
    if query.ends_in_negation:
        is_pending = mark_pending_units(table, len(query.steps), StageMatches(occurrences), occurrences)
        columns["pending"] = is_pending.take(table.get_units(counted)).take(owners)
    return build_frame(columns, "id")


def _find_step_items(
    table: QueryTable, step: QueryStep, events: np.ndarray
) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """Yield, for each item of each alternative of `step`, indices into `events`, the item, and their rows.

    An event is listed under the first alternative that it contains. Its row is the first that has the item,
    among those that meet the alternative.
    """
    event_rows = EventRows(table, events)
    is_unassigned = np.ones(len(events), bool)
    for itemset in step.alternatives:
        is_assigned = is_unassigned.copy()
        if len(step.alternatives) > 1:
            is_assigned &= event_rows.mark_containing_events(itemset)
            is_unassigned &= ~is_assigned
        meets_itemset = event_rows.mark_itemset_rows(itemset) & is_assigned[event_rows.owners]
        for item in itemset:
            indices = np.flatnonzero(meets_itemset & event_rows.mark_item_rows(item))
            indices = indices[np.diff(event_rows.owners.take(indices), prepend=-1) > 0]
            yield event_rows.owners.take(indices), item, event_rows.rows.take(indices)


def _check_row_count(n_rows: int) -> None:
    """Raise LimitError if a result of `n_rows` rows exceeds `limits.FRAME_ROWS`."""
    limits.check_limit(
        "FRAME_ROWS", n_rows, "The rows of find()", "Pass fewer groups, or count the matches with funnel()."
    )
