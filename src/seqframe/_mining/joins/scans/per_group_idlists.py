"""Scan idlists for a search that counts groups: one `pack_entry` per end event, in event order."""

import numpy as np

from seqframe._jit import int64, jit_inline, jit_internal, mark_noinline, offset_pointer, prefetch_element
from seqframe._mining.joins.bit_packing import (
    INT32_MAX,
    get_end_event,
    get_high_half,
    get_low_half,
    get_window_stop,
    pack_entry,
)
from seqframe._mining.joins.scans.candidate_rows import (
    GatherTotals,
    RowSelection,
    count_selected_rows,
    gather_end_event,
    gather_span,
    resolve_row,
)
from seqframe._mining.joins.search_inputs import (
    ProjectedDatabase,
    ProjectedRanges,
    ProjectionSize,
    ScanContext,
    get_first_row,
    get_first_successor,
    get_successor_stop,
)
from seqframe._mining.joins.workspace import ARENA, NEEDS_CAPACITY, Workspace, request_capacity

PREFETCH_DISTANCE = 32  # idlist entries
_MAX_OVERALLOCATED_WORDS = 2**16  # up to this total, idlists get their worst-case size, which saves a pass


@jit_internal
def load_group_idlist(database: ProjectedDatabase, workspace: Workspace, item: int, arena_top: int) -> int:
    """Write the idlist of the single `item` to the arena at `arena_top`.

    Returns its end, or NEEDS_CAPACITY.
    """
    mark_noinline()
    events = offset_pointer(database.idlists, database.idlist_offsets[item])
    n_entries = database.idlist_offsets[item + 1] - database.idlist_offsets[item]
    if not request_capacity(workspace, ARENA, arena_top + n_entries):
        return NEEDS_CAPACITY
    for k in range(n_entries):
        workspace.arena[arena_top + k] = pack_entry(events[k], database.window_stop[events[k]])
    return arena_top + n_entries


@jit_inline
def _get_group_stop(database: ProjectedDatabase | ScanContext, entry: int) -> int:
    """Return one past the last event in the group of the idlist `entry`, which identifies that group."""
    return int64(database.group_stop[get_end_event(entry)]) if database.has_window else get_window_stop(entry)


@jit_internal
def gather_group_s_candidates(
    context: ScanContext, gaps: ProjectedRanges, idlist: np.ndarray, n_entries: int
) -> int:
    """Gather each row that may follow an end event of `idlist`, once. Returns the number of rows."""
    mark_noinline()
    # The loop reads past the idlist, so temporarily append a sentinel that has no successors.
    overwritten = idlist[n_entries]
    idlist[n_entries] = get_window_stop(idlist[n_entries - 1]) - 1
    # Three inlined copies of one loop: in the first two LLVM knows every flag, which halves the instructions.
    is_simple = not context.has_baskets and not gaps.has_min_gap
    if is_simple and gaps.has_max_gap and not context.has_window:  # noqa: SIM114
        n_rows = _gather_successor_spans(context, gaps, idlist, n_entries)
    elif is_simple and context.has_window and not gaps.has_max_gap:
        n_rows = _gather_successor_spans(context, gaps, idlist, n_entries)
    else:
        n_rows = _gather_successor_spans(context, gaps, idlist, n_entries)
    idlist[n_entries] = overwritten
    return n_rows


@jit_inline
def _gather_successor_spans(
    context: ScanContext, gaps: ProjectedRanges, idlist: np.ndarray, n_entries: int
) -> int:
    """Gather one span of successors per entry of `idlist`, and return the total number of rows.

    A successor of both `idlist[k]` and `idlist[k + 1]` is assigned to the latter, whose window ends later.
    """
    totals = GatherTotals(0, 0)
    for k in range(n_entries):
        entry = idlist[k]
        prefetch_row = _prefetch_later_entry(context, gaps, idlist, k, n_entries)
        event = get_end_event(entry)
        window_stop = get_window_stop(entry)
        stop = get_successor_stop(
            gaps, event, window_stop if context.has_window or not gaps.has_max_gap else INT32_MAX
        )
        first = get_first_successor(gaps, event)
        stop = min(stop, get_first_successor(gaps, get_end_event(idlist[k + 1])))
        context.spans[k].stop_unit = _get_group_stop(context, entry)
        totals = gather_span(
            context,
            k,
            first,
            max(first, stop) if gaps.has_min_gap else stop,
            window_stop,
            totals,
            prefetch_row,
        )
    return totals.n_rows


@jit_inline
def _prefetch_later_entry(
    context: ScanContext, gaps: ProjectedRanges, idlist: np.ndarray, k: int, n_entries: int
) -> int:
    """Prefetch the per-event data for `idlist[k + PREFETCH_DISTANCE]`, and return its first successor row.

    Past the end of `idlist` the values are arbitrary, which is safe because they are only prefetched.
    """
    event = get_end_event(idlist[k + PREFETCH_DISTANCE])
    if gaps.has_max_gap:
        prefetch_element(gaps.stop, event)
    if context.has_window:
        prefetch_element(context.group_stop, event)
    if not context.has_baskets:
        return event + 1
    prefetch_element(context.row_offsets, get_end_event(idlist[k + 2 * PREFETCH_DISTANCE]))
    prefetch_element(context.row_offsets, get_window_stop(idlist[k + 2 * PREFETCH_DISTANCE]))
    return get_first_row(context, get_end_event(idlist[min(k + PREFETCH_DISTANCE, n_entries - 1)]) + 1)


@jit_internal
def gather_group_i_candidates(context: ScanContext, idlist: np.ndarray, n_entries: int, item: int) -> int:
    """Gather the rows that can join `item` in the end events of `idlist`. Returns the number of rows."""
    mark_noinline()
    totals = GatherTotals(0, 0)
    for k in range(n_entries):
        prefetch_element(
            context.row_offsets, get_end_event(idlist[min(k + 2 * PREFETCH_DISTANCE, n_entries - 1)])
        )
        entry = idlist[k]
        event = get_end_event(entry)
        prefetch_row = context.row_offsets[get_end_event(idlist[min(k + PREFETCH_DISTANCE, n_entries - 1)])]
        totals = gather_end_event(context, k, event, item, get_window_stop(entry), totals, prefetch_row)
        context.spans[k].stop_unit = _get_group_stop(context, entry)
    return totals.n_rows


@jit_internal
def assign_unit_ranges(unit_ranges: np.ndarray, spans: np.ndarray, n_spans: int) -> None:
    """Replace the group of each of the gathered `spans` with that group's range of units."""
    mark_noinline()
    for k in range(n_spans):
        unit_range = unit_ranges[spans[k].stop_unit - 1]
        spans[k].first_unit = get_low_half(unit_range)
        spans[k].stop_unit = get_high_half(unit_range)


@jit_inline
def write_group_idlists(
    database: ProjectedDatabase,
    workspace: Workspace,
    selection: RowSelection,
    keeps_last_event: bool,
    first: int,
    stop: int,
) -> int:
    """Allocate and write the idlists of the extensions `range(first, stop)` from their selected rows.

    They start at `workspace.state.arena_top` in the arena. Returns the new top, or NEEDS_CAPACITY. See
    `_append_entries` for `keeps_last_event`.
    """
    extensions = workspace.extensions
    task = workspace.current_task[0]
    arena_top = workspace.state.arena_top
    slack = selection.size + 1  # no idlist exceeds its count by more than this, including one scratch word
    for k in range(first, stop):
        slack -= extensions[k].count
    max_entries = task.end - task.begin + 1 if database.first_end_only else INT32_MAX
    overallocates = (
        not database.is_weighted and (stop - first) * min(slack, max_entries) <= _MAX_OVERALLOCATED_WORDS
    )
    if not overallocates:
        count_selected_rows(selection)
    for k in range(first, stop):
        extensions[k].begin = extensions[k].end = arena_top
        arena_top += (
            min(extensions[k].count + slack, max_entries) if overallocates else extensions[k].n_selected
        )
    if not request_capacity(workspace, ARENA, arena_top):
        return NEEDS_CAPACITY
    _append_entries(selection, workspace.arena, database.first_end_only, keeps_last_event)
    return arena_top


@jit_internal
def _append_entries(
    selection: RowSelection, arena: np.ndarray, first_end_only: bool, keeps_last_event: bool
) -> None:
    """Append an entry for each selected row to its extension's idlist in `arena`.

    With `first_end_only`, only the first end event per window stop is kept. It is dropped too if it is the
    last event of its window, which nothing can follow, unless `keeps_last_event`.
    """
    mark_noinline()
    for k in range(selection.size):
        row = resolve_row(selection, k)
        entry = selection.spans[row.span].origin + row.event_rank
        extension = selection.extensions[row.extension]
        end = extension.end
        is_needed = True
        if first_end_only:
            window_stop = get_window_stop(entry)
            is_needed = (window_stop != extension.last_window_stop) & (
                get_end_event(entry) + 1 < window_stop + keeps_last_event
            )
            extension.last_window_stop = window_stop
        extension.end = end + is_needed
        arena[end] = entry


@jit_internal
def count_extensible_groups(idlist: np.ndarray, n_entries: int, n_events: int) -> int:
    """Return an upper bound on the groups with `n_events` events between an end event and its window stop."""
    mark_noinline()
    count = last_stop = 0
    for k in range(n_entries):
        window_stop = get_window_stop(idlist[k])
        window_stop *= get_end_event(idlist[k]) + n_events < window_stop
        count += window_stop > last_stop
        last_stop = max(window_stop, last_stop)
    return count


@jit_internal
def measure_projection(database: ProjectedDatabase, idlist: np.ndarray, n_entries: int) -> ProjectionSize:
    """Return the total size of the events from each group's first end event to its last window stop."""
    mark_noinline()
    n_groups = n_blocks = n_events = n_rows = max_length = group_stop = start = 0
    for k in range(n_entries):
        if get_end_event(idlist[k]) >= group_stop:
            start = get_end_event(idlist[k])
            group_stop = _get_group_stop(database, idlist[k])
        if (get_end_event(idlist[k + 1]) if k + 1 < n_entries else INT32_MAX) >= group_stop:
            window_stop = get_window_stop(idlist[k])
            group_rows = get_first_row(database, window_stop) - get_first_row(database, start)
            length = (window_stop - start) * (
                group_rows > 1
            )  # a bitmap omits a group with only the end event
            n_groups += length > 0
            n_blocks += (length + 63) >> 6
            n_events += length
            n_rows += group_rows
            max_length = max(max_length, length)
    return ProjectionSize(n_groups, n_blocks, n_events, n_rows, max_length)
