"""Projection of a sequence database onto the items that one search can use."""

from typing import NamedTuple

import numpy as np

from seqframe._core import (
    UNBOUNDED_DISTANCE,
    SequenceDatabase,
    TimeBounds,
    compute_successor_stops,
    fill_events_ahead,
    find_first_at_least,
    find_first_beyond,
)
from seqframe._jit import (
    allocator,
    as_pointer,
    int64,
    jit_kernel,
    offset_pointer,
    parallel_map,
    sizes_to_offsets,
)
from seqframe._mining.joins.bit_packing import get_low_half, get_row_item, pack_pair, pack_row, starts_event
from seqframe._mining.joins.cost_model import ProjectionStatistics
from seqframe._mining.joins.extension_rules import get_python_function
from seqframe._mining.joins.item_counts import ItemCounts
from seqframe._mining.joins.scans.candidate_rows import ROW_PADDING
from seqframe._mining.joins.search_inputs import ProjectedDatabase, ProjectedRanges, ProjectionSize
from seqframe._mining.planning.search_plan import SearchPlan

_EMPTY = np.zeros(0, np.int32)
_SAMPLED_EVENTS = 1_000  # for the means in `ProjectionStatistics`


class _ChunkMapping(NamedTuple):
    """The renumbering of one chunk's events after those with no remaining item are dropped."""

    first_event: int  # in the original numbering
    kept_before: np.ndarray  # per original event, plus one: the number of kept events before it in the chunk
    group_offsets: np.ndarray  # in kept events of the chunk


class _BoundArrays(NamedTuple):
    """Each time bound as a later event per event. The array is empty for a bound that excludes nothing."""

    window_stop: np.ndarray
    gap_first: np.ndarray
    gap_stop: np.ndarray
    lead_first: np.ndarray = _EMPTY
    lead_stop: np.ndarray = _EMPTY


class _ProjectedEvents(NamedTuple):
    """The rows and events that remain, in the new numbering. The fields are as in `ProjectedDatabase`."""

    rows: np.ndarray
    row_offsets: np.ndarray
    group_offsets: np.ndarray
    group_stop: np.ndarray
    bounds: _BoundArrays


def project_database(
    item_counts: ItemCounts, items: np.ndarray, plan: SearchPlan
) -> tuple[ProjectedDatabase, ProjectionStatistics]:
    """Return the database restricted to `items`, recoded from 0 and without idlists, and its statistics.

    Time bounds are converted to event ranges before any event is dropped, so dropping one changes no gap.
    """
    source = item_counts.database
    events = _project_events(item_counts, items, _compute_bound_arrays(source, plan))
    bounds = events.bounds
    has_baskets = len(events.row_offsets) > 0
    gaps = _make_ranges(bounds.gap_first, bounds.gap_stop)
    has_gaps = gaps.has_min_gap or gaps.has_max_gap
    has_window = len(bounds.window_stop) > 0
    counts = item_counts.count_by_class(items, plan.bounds.per_event)
    first_items = np.flatnonzero(plan.is_frequent(counts))
    class_stop_groups = source.labels.searchsorted(np.arange(source.n_classes, dtype=np.int32), "right")
    database = ProjectedDatabase(
        rows=events.rows,
        row_offsets=events.row_offsets,
        group_stop=events.group_stop,
        window_stop=bounds.window_stop if has_window else events.group_stop,
        gaps=gaps,
        leads=_make_ranges(bounds.lead_first, bounds.lead_stop),
        class_stop=events.group_offsets[class_stop_groups],
        counts=counts,
        first_items=first_items,
        idlist_offsets=_EMPTY,
        idlists=_EMPTY,
        unit_ranges=_compute_unit_ranges(item_counts.units, events.group_offsets),
        n_items=len(items),
        n_first_items=len(first_items),
        n_events=int(events.group_offsets[-1]),
        n_classes=source.n_classes,
        has_baskets=has_baskets,
        is_weighted=item_counts.units is not None,
        has_gaps=has_gaps,
        has_window=has_window,
        has_bounds=has_gaps or has_window,
        first_end_only=not (has_baskets or gaps.has_max_gap or plan.requires_lead),
    )
    sizes = _compute_idlist_sizes(database, item_counts, items, plan.bounds).sum(axis=0)
    sort_keys = np.sort(get_python_function(pack_pair)(first_items, sizes[first_items]))
    database = database._replace(
        first_items=get_python_function(get_low_half)(sort_keys), idlist_offsets=sizes_to_offsets(sizes)
    )
    return database, _compute_statistics(database, np.diff(events.group_offsets))


def _compute_unit_ranges(units: np.ndarray | None, group_offsets: np.ndarray) -> np.ndarray:
    """Number the `units` of all groups consecutively, and return the packed range of each event's group."""
    if units is None:
        return np.zeros(0, np.int64)
    offsets = sizes_to_offsets(units)
    return np.repeat(get_python_function(pack_pair)(offsets[:-1], offsets[1:]), np.diff(group_offsets))


def _project_events(item_counts: ItemCounts, items: np.ndarray, old_bounds: _BoundArrays) -> _ProjectedEvents:
    """Keep the rows of `items`, drop the events that become empty, and renumber `old_bounds` to match."""
    chunk_row_offsets = item_counts.get_row_offsets(items)
    rows, mappings = _filter_rows(item_counts, items, chunk_row_offsets)
    event_offsets = sizes_to_offsets(np.array([mapping.kept_before[-1] for mapping in mappings])).tolist()
    n_events = event_offsets[-1]
    n_rows = len(rows) - ROW_PADDING
    row_offsets = allocator.allocate_array(n_events + 1, np.int32) if n_rows > n_events else _EMPTY
    row_offsets[-1:] = n_rows
    group_stop = allocator.allocate_array(n_events, np.int32)
    new_bounds = _BoundArrays(
        *(allocator.allocate_array(n_events, np.int32) if len(old) > n_events else old for old in old_bounds)
    )

    def fill_chunk(k: int) -> None:
        """Fill `group_stop`, `row_offsets` and `new_bounds` for the events of chunk `k`."""
        mapping = mappings[k]
        events = slice(event_offsets[k], event_offsets[k + 1])
        fill_events_ahead(mapping.group_offsets, events.start, UNBOUNDED_DISTANCE, group_stop[events])
        if len(row_offsets):
            _fill_row_offsets(rows, chunk_row_offsets[k], row_offsets[events])
        for old, new in zip(old_bounds, new_bounds, strict=True):
            if old is not new:
                _renumber_events(old, mapping.first_event, mapping.kept_before, events.start, new[events])

    parallel_map(fill_chunk, range(len(mappings)))
    group_starts = [mapping.group_offsets[:-1] + event_offsets[k] for k, mapping in enumerate(mappings)]
    return _ProjectedEvents(
        rows, row_offsets, np.concatenate([*group_starts, [n_events]]), group_stop, new_bounds
    )


def _compute_statistics(database: ProjectedDatabase, group_lengths: np.ndarray) -> ProjectionStatistics:
    """Return the sizes of `database` that the cost model uses, with means taken over a sample of events."""
    size = ProjectionSize(
        n_groups=int(np.count_nonzero(group_lengths)),
        n_blocks=int(((group_lengths + 63) >> 6).sum()),
        n_events=database.n_events,
        n_rows=len(database.rows) - ROW_PADDING,
        max_group_length=int(group_lengths.max()),
    )
    sample = np.arange(0, database.n_events, database.n_events // _SAMPLED_EVENTS + 1)
    successor_stop = database.window_stop[sample]
    if database.gaps.has_max_gap:
        successor_stop = np.minimum(successor_stop, database.gaps.stop[sample])
    return ProjectionStatistics(
        size=size,
        mean_successors=(successor_stop - sample - 1).mean(),
        mean_remaining_events=(database.group_stop[sample] - sample - 1).mean(),
        max_window_events=_find_max_distance(database.window_stop) if database.has_window else 0,
        max_gap_events=(
            _find_max_distance(database.gaps.stop) - 1 if database.gaps.has_max_gap else size.max_group_length
        ),
    )


def _make_ranges(first: np.ndarray, stop: np.ndarray) -> ProjectedRanges:
    """Wrap successor range arrays, where an empty array means that the bound is absent."""
    return ProjectedRanges(first, stop, has_min_gap=len(first) > 0, has_max_gap=len(stop) > 0)


def _compute_bound_arrays(database: SequenceDatabase, plan: SearchPlan) -> _BoundArrays:
    """Convert the window, gaps and leads of `plan` to event indices of the unprojected `database`."""
    bounds = plan.bounds
    window_stop = _EMPTY
    if bounds.window is not None:
        window_stop = _drop_if_inactive(database, find_first_beyond(database, bounds.window))
    leads = _compute_gap_arrays(database, *bounds.lead_range, bounds.max_skip) if plan.requires_lead else ()
    return _BoundArrays(
        window_stop, *_compute_gap_arrays(database, *bounds.gap_range, bounds.max_skip), *leads
    )


def _compute_gap_arrays(
    database: SequenceDatabase, min_gap: float | None, max_gap: float | None, max_skip: int | None
) -> tuple[np.ndarray, ...]:
    """Return each event's first successor and successor stop. An array that excludes nothing is empty."""
    first = find_first_at_least(database, min_gap) if min_gap else _EMPTY
    has_min_gap = np.any(first > np.arange(1, len(first) + 1, dtype=np.int32))
    stop = _EMPTY
    if max_gap is not None or max_skip is not None:
        stop = _drop_if_inactive(database, compute_successor_stops(database, max_gap, max_skip))
    return first if has_min_gap else _EMPTY, stop


def _drop_if_inactive(database: SequenceDatabase, stop: np.ndarray) -> np.ndarray:
    """Return the per-event upper bound `stop`, or an empty array if it is always the end of the group.

    `stop` is sorted, so checking the first event of each group is enough.
    """
    return stop if np.any(stop[database.group_offsets[:-1]] < database.group_offsets[1:]) else _EMPTY


def _filter_rows(
    item_counts: ItemCounts, items: np.ndarray, chunk_row_offsets: np.ndarray
) -> tuple[np.ndarray, list[_ChunkMapping]]:
    """Return the packed rows of `items`, recoded from 0 and padded, and each chunk's event renumbering."""
    database = item_counts.database
    codes = np.full(database.n_items, -1, np.int32)
    codes[items] = np.arange(len(items))
    rows = allocator.allocate_array(chunk_row_offsets[-1] + ROW_PADDING, np.int32)

    def filter_chunk(k: int) -> _ChunkMapping:
        """Write the kept rows of chunk `k` into `rows`, and return its event renumbering."""
        chunk = item_counts.chunks[k]
        group_offsets = database.group_offsets[chunk.first_group : chunk.stop_group + 1]
        first_event = int(group_offsets[0])
        item_offsets = database.item_offsets[first_event : int(group_offsets[-1]) + 1]
        kept_before = allocator.allocate_array(len(item_offsets), np.int32)
        _write_kept_rows(
            item_offsets,
            database.items,
            codes,
            rows[chunk_row_offsets[k] : chunk_row_offsets[k + 1]],
            kept_before,
        )
        return _ChunkMapping(first_event, kept_before, kept_before[group_offsets - first_event])

    return rows, parallel_map(filter_chunk, range(len(item_counts.chunks)))


@jit_kernel
def _write_kept_rows(
    item_offsets: np.ndarray, items: np.ndarray, codes: np.ndarray, rows: np.ndarray, kept_before: np.ndarray
) -> None:
    """Fill `rows` with the packed rows whose item has `codes[item] >= 0`, for the events of `item_offsets`.

    `kept_before[e]` is set to the number of events before e that keep at least one row.
    """
    item_offsets = as_pointer(item_offsets)
    items = as_pointer(items)
    codes = as_pointer(codes)
    rows_pointer = as_pointer(rows)
    kept_before_pointer = as_pointer(kept_before)
    n_rows = n_events = 0
    for event in range(len(kept_before) - 1):
        row = int64(item_offsets[event])
        kept_before_pointer[event] = n_events
        first_row = n_rows
        while row < item_offsets[event + 1] and n_rows < len(rows):
            code = codes[items[row]]
            rows_pointer[n_rows] = pack_row(code, int64(n_rows == first_row))
            n_rows += code >= 0
            row += 1
        n_events += n_rows > first_row
    kept_before_pointer[len(kept_before) - 1] = n_events


@jit_kernel
def _fill_row_offsets(rows: np.ndarray, row: int, row_offsets: np.ndarray) -> None:
    """Fill `row_offsets` with the index of each event's first row in `rows`, starting the search at `row`."""
    rows = as_pointer(rows)
    target = as_pointer(row_offsets)
    event = 0
    while event < len(row_offsets):
        target[event] = row
        event += starts_event(rows[row])
        row += 1


@jit_kernel
def _renumber_events(
    source: np.ndarray, first_event: int, kept_before: np.ndarray, offset: int, target: np.ndarray
) -> None:
    """Translate `source`, an event index per original event, into `target`, one per kept event of a chunk.

    The chunk starts at `first_event` in the original numbering and at `offset` in the new one.
    """
    old = offset_pointer(as_pointer(source), first_event)
    new_index = as_pointer(kept_before)
    new = as_pointer(target)
    for event in range(len(kept_before) - 1):
        if new_index[event] < len(target):  # a dropped event's value is overwritten by the next kept event's
            new[new_index[event]] = offset + new_index[old[event] - first_event]


@jit_kernel
def _find_max_distance(stop_array: np.ndarray) -> int:
    """Return the maximum of `stop_array[e] - e`, such as the largest number of events in any window."""
    stops = as_pointer(stop_array)
    maximum = 0
    for event in range(len(stop_array)):
        maximum = max(maximum, stops[event] - event)
    return maximum


def _needs_first_event_only(database: ProjectedDatabase, bounds: TimeBounds) -> bool:
    """Return whether an item's idlist needs only the item's first event in each group."""
    return database.first_end_only and not (database.has_window or bounds.per_event)


def _compute_idlist_sizes(
    database: ProjectedDatabase, item_counts: ItemCounts, items: np.ndarray, bounds: TimeBounds
) -> np.ndarray:
    """Return how many idlist entries each chunk contributes to each of `items`, as chunks by items."""
    first_only = _needs_first_event_only(database, bounds)
    return np.array([(chunk.n_groups if first_only else chunk.n_rows)[items] for chunk in item_counts.chunks])


def add_idlists(
    database: ProjectedDatabase, item_counts: ItemCounts, items: np.ndarray, bounds: TimeBounds
) -> ProjectedDatabase:
    """Return `database` with `idlists` filled in: for each item, the sorted events that contain it."""
    sizes = _compute_idlist_sizes(database, item_counts, items, bounds)
    row_offsets = item_counts.get_row_offsets(items)
    cursors = database.idlist_offsets[:-1] + sizes.cumsum(axis=0) - sizes
    first_events = (
        database.row_offsets.searchsorted(row_offsets.astype(np.int32))
        if database.has_baskets
        else row_offsets
    )
    idlists = allocator.allocate_array(database.idlist_offsets[-1], np.int32)

    def fill_chunk(k: int) -> None:
        """Write the events of chunk `k` into their items' idlists."""
        rows = database.rows[row_offsets[k] : row_offsets[k + 1]]
        last_groups = np.zeros(len(items) * _needs_first_event_only(database, bounds), np.int32)
        chunk_cursors = cursors[k].copy()  # with few items, the threads would share a cache line
        _fill_idlists(rows, first_events[k], database.group_stop, last_groups, chunk_cursors, idlists)

    parallel_map(fill_chunk, range(len(sizes)))
    return database._replace(idlists=idlists)


@jit_kernel
def _fill_idlists(
    rows: np.ndarray,
    first_event: int,
    group_stop: np.ndarray,
    last_groups: np.ndarray,
    cursors: np.ndarray,
    idlists: np.ndarray,
) -> None:
    """Append the event of each of `rows` to its item's idlist, at `idlists[cursors[item]]`.

    If the scratch array `last_groups` is not empty, only an item's first event in each group is appended.
    """
    rows_pointer = as_pointer(rows)
    group_stop = as_pointer(group_stop)
    last_group = as_pointer(last_groups)
    cursors = as_pointer(cursors)
    idlists = as_pointer(idlists)
    event = first_event - 1
    for k in range(len(rows)):
        event += starts_event(rows_pointer[k])
        item = get_row_item(rows_pointer[k])
        if len(last_groups):
            if last_group[item] == group_stop[event]:
                continue
            last_group[item] = group_stop[event]
        cursor = cursors[item]
        cursors[item] = cursor + 1
        idlists[cursor] = event
