"""Pending units: those whose result could still change, because the log ends before their deadline.

An occurrence is open if neither `window` from its first event nor `max_gap` from its last has elapsed at the
log's last time. If any occurrence in a subgroup is open, so is the latest. Where the matcher has not reported
that one, it searches again with these two conditions on single events.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqframe._encoding import list_segment_indices
from seqframe._jit import jit_kernel
from seqframe._matching import Query, StageMatches, match_query
from seqframe._queries.occurrences import check_event_count
from seqframe._queries.query_table import QueryTable


class _Cutoffs(NamedTuple):
    """An occurrence is open if it starts after `start` and ends after `end`. None is no condition."""

    start: float | None
    end: float | None

    def list_conditions(self) -> list[tuple[int, float]]:
        """Return the index in an occurrence of each event that has a cutoff, with that time."""
        return [(index, time) for index, time in ((0, self.start), (-1, self.end)) if time is not None]

    def mark_open(self, times: np.ndarray, occurrences: np.ndarray) -> np.ndarray:
        """Return whether each of `occurrences` is open, given the `times` of the events."""
        masks = [times.take(occurrences[:, index]) > time for index, time in self.list_conditions()]
        return np.logical_and.reduce(masks)


def mark_pending_units(
    table: QueryTable, stage: int, previous: StageMatches, occurrences: np.ndarray
) -> np.ndarray:
    """Return the mask of the units that are pending at `stage`.

    `occurrences` are those of the query up to `stage`, and `previous` ends at the required step before.
    """
    step = table.query.list_stages()[stage]
    cutoffs = _compute_cutoffs(table, (step.gap_range or table.bounds.gap_range)[1])
    if not stage or step.is_anchored or not cutoffs.list_conditions():
        return np.zeros(table.n_units, bool)
    if not step.alternatives:
        return _mark_unconfirmed_units(table, occurrences, cutoffs)

    # Any occurrence of the steps before may be open, not only the counted one, or a part of a repeated step.
    steps = table.query.expand(stage).steps
    lengths = range(previous.occurrences.shape[1], len(steps))
    is_unfinished = ~table.mark_units(occurrences)
    is_pending = np.zeros(table.n_units, bool)
    if previous.last_spans is not None:
        is_open = cutoffs.mark_open(table.database.times, previous.last_spans)
        is_pending = table.mark_units(previous.occurrences[:, :1].compress(is_open, axis=0))
        lengths = lengths[1:]
    if not lengths:
        return is_pending & is_unfinished
    candidates = previous.occurrences.compress(is_unfinished.take(table.get_units(previous.occurrences)), 0)
    subgroups = _list_subgroups(table, candidates)
    for length in lengths:
        is_pending |= table.mark_units(
            _find_open_occurrences(table, Query(steps[:length]), subgroups, cutoffs)
        )
    return is_pending & table.mark_units(candidates)


def _compute_cutoffs(table: QueryTable, max_gap: float | None) -> _Cutoffs:
    """Return the cutoffs for an occurrence whose next event must come within `max_gap` and the window."""
    return _Cutoffs._make(
        None if bound is None or table.last_time is None else table.last_time - bound
        for bound in (table.bounds.window, max_gap)
    )


def _list_subgroups(table: QueryTable, occurrences: np.ndarray) -> np.ndarray:
    """Return the distinct subgroups of `occurrences`, which are sorted by subgroup."""
    subgroups = table.get_subgroups(occurrences)
    return subgroups[np.diff(subgroups, prepend=-1) > 0]


def _find_open_occurrences(
    table: QueryTable, query: Query, subgroups: np.ndarray, cutoffs: _Cutoffs
) -> np.ndarray:
    """Return the start of an open occurrence of `query` for each of `subgroups`, or each such start."""
    database = table.database
    stops = database.group_offsets.take(subgroups + 1)
    is_recent = database.times.take(stops - 1) > max(time for _, time in cutoffs.list_conditions())
    starts = database.group_offsets.take(subgroups[is_recent])
    stops = stops[is_recent]
    first_step = query.steps[0]
    if cutoffs.start is not None and not (first_step.negated or first_step.is_anchored):
        _skip_expired_events(database.times > cutoffs.start, starts)
        cutoffs = cutoffs._replace(start=None)
    conditions = [(index, np.greater, time) for index, time in cutoffs.list_conditions()]
    return _match_event_ranges(table, query, starts, stops, conditions)


@jit_kernel
def _skip_expired_events(is_recent: np.ndarray, starts: np.ndarray) -> None:
    """Advance each of `starts` in place to the next event that `is_recent` selects. There must be one."""
    for index in range(len(starts)):
        while not is_recent[starts[index]]:
            starts[index] += 1


def _mark_unconfirmed_units(table: QueryTable, occurrences: np.ndarray, cutoffs: _Cutoffs) -> np.ndarray:
    """Return the mask of the units that meet a final negation at `occurrences`, and only at open ones."""
    is_open = cutoffs.mark_open(table.database.times, occurrences)
    is_pending = table.mark_units(occurrences[is_open]) & ~table.mark_units(occurrences[~is_open])
    if cutoffs.start is None or occurrences.shape[1] == 1:  # the occurrence that ends first expires first
        return is_pending
    offsets = table.database.group_offsets
    subgroups = _list_subgroups(table, occurrences[is_open])
    conditions = [(0, np.less_equal, cutoffs.start)]
    expired = _match_event_ranges(
        table, table.query.expand(), offsets.take(subgroups), offsets.take(subgroups + 1), conditions
    )
    return is_pending & ~table.mark_units(expired)


def _match_event_ranges(
    table: QueryTable,
    query: Query,
    starts: np.ndarray,
    stops: np.ndarray,
    conditions: Sequence[tuple[int, np.ufunc, float]],
) -> np.ndarray:
    """Return the starts of the occurrences of `query` in the events `starts[k]:stops[k]`, as a column.

    For each `(index, compare, time)` of `conditions`, the event of step `index` must satisfy that comparison.
    """
    if not len(starts):
        return np.empty((0, 1), np.int32)
    database = table.database.take_event_ranges(starts, stops)
    for index, compare, time in conditions:
        query = query.restrict_step(index, compare(database.times, time))
    events = match_query(database, query, table.bounds, check_event_count)[:, :1]
    ranges = list_segment_indices(database.group_offsets).take(events)
    return events + (starts - database.group_offsets[:-1]).take(ranges)
