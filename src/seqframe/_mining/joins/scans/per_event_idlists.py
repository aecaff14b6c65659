"""Scan idlists for `per="event"`, which counts the events at which an occurrence starts.

A pattern's start events are numbered from 0 in time order. Each end event completes the occurrences of a
range of starts. Both bounds of that range are sorted across end events, because successor ranges are, so each
row is read once however many starts it serves. An idlist is the window stop of each start (only under a
window), followed by the `EndRecord`s.
"""

from typing import NamedTuple

import numpy as np

from seqframe._jit import (
    as_int32_pointer,
    as_records,
    copy_elements,
    int64,
    jit_inline,
    jit_internal,
    mark_noinline,
    offset_pointer,
    prefetch_element,
)
from seqframe._mining.joins.bit_packing import INT32_MAX, get_end_event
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
    ScanContext,
    get_first_row,
    get_first_successor,
    get_successor_stop,
)
from seqframe._mining.joins.workspace import (
    ARENA,
    NEEDS_CAPACITY,
    Int32,
    Workspace,
    make_record_dtype,
    request_capacity,
)

_PREFETCH_DISTANCE = 24  # end records


class EndRecord:
    """An end event, and the starts `range(first_start, stop_start)` whose occurrences can end at it."""

    event: int
    first_start: Int32
    stop_start: Int32


_END_RECORD = make_record_dtype(EndRecord)
_END_WORDS = _END_RECORD.itemsize // 8


class EventIdlist(NamedTuple):
    """Pointers to the two sections of a per-event idlist."""

    window_stops: np.ndarray  # int32, per start
    ends: np.ndarray  # of EndRecord
    n_ends: int


@jit_inline
def _count_window_stop_words(database: ProjectedDatabase, n_starts: int) -> int:
    """Return the 64-bit words taken by the int32 window stops of `n_starts` starts; 0 without a window."""
    return (n_starts + 1) // 2 * database.has_window


@jit_inline
def view_event_idlist(
    database: ProjectedDatabase, words: np.ndarray, n_words: int, n_starts: int
) -> EventIdlist:
    """Return the sections of the idlist `words[:n_words]` of a pattern that has `n_starts` starts."""
    offset = _count_window_stop_words(database, n_starts)
    return EventIdlist(
        as_int32_pointer(words),
        as_records(offset_pointer(words, offset), _END_RECORD),
        (n_words - offset) // _END_WORDS,
    )


@jit_internal
def load_event_idlist(database: ProjectedDatabase, workspace: Workspace, item: int, arena_top: int) -> int:
    """Write the idlist of the single `item` to the arena at `arena_top`.

    Returns its end, or NEEDS_CAPACITY.
    """
    events = offset_pointer(database.idlists, database.idlist_offsets[item])
    n_starts = database.idlist_offsets[item + 1] - database.idlist_offsets[item]
    n_words = _count_window_stop_words(database, n_starts) + _END_WORDS * n_starts
    if not request_capacity(workspace, ARENA, arena_top + n_words):
        return NEEDS_CAPACITY
    idlist = view_event_idlist(database, offset_pointer(workspace.arena, arena_top), n_words, n_starts)
    for k in range(n_starts):
        end = idlist.ends[k]
        end.event = events[k]
        end.first_start = k
        end.stop_start = k + 1
        if database.has_window:
            idlist.window_stops[k] = database.window_stop[events[k]]
    return arena_top + n_words


@jit_internal
def gather_event_s_candidates(context: ScanContext, gaps: ProjectedRanges, idlist: EventIdlist) -> int:
    """Gather the rows that may follow an end event, in spans that each serve one range of starts.

    Returns the number of rows. The loop sweeps over events: `event` may follow `ends[first_end:stop_end]`,
    and the starts before `first_start` can no longer reach it.
    """
    mark_noinline()
    ends = idlist.ends
    totals = GatherTotals(0, 0)
    n_spans = event = first_end = stop_end = first_start = 0
    while first_end < idlist.n_ends:
        if first_end == stop_end:
            event = max(event, get_first_successor(gaps, ends[stop_end].event))
        while stop_end < idlist.n_ends and get_first_successor(gaps, ends[stop_end].event) <= event:
            prefetch_event = ends[min(stop_end + _PREFETCH_DISTANCE, idlist.n_ends - 1)].event
            prefetch_element(context.row_offsets if context.has_baskets else context.rows, prefetch_event)
            if gaps.has_max_gap:
                prefetch_element(gaps.stop, prefetch_event)
            stop_end += 1
        end_event = ends[first_end].event
        # A maximum gap or a window already ends within the group.
        stop = get_successor_stop(
            gaps,
            end_event,
            INT32_MAX if gaps.has_max_gap | context.has_window else int64(context.group_stop[end_event]),
        )
        first_start = max(first_start, ends[first_end].first_start)
        stop_start = ends[stop_end - 1].stop_start
        while context.has_window and first_start < stop_start and idlist.window_stops[first_start] <= event:
            first_start += 1
        if stop <= event or first_start >= ends[first_end].stop_start:
            first_end += 1
            continue
        if stop_end < idlist.n_ends:
            stop = min(stop, get_first_successor(gaps, ends[stop_end].event))
        if context.has_window:
            stop = min(stop, idlist.window_stops[first_start])
        span = context.spans[n_spans]
        later_event = ends[min(stop_end + _PREFETCH_DISTANCE // 2, idlist.n_ends - 1)].event
        totals = gather_span(
            context, n_spans, event, stop, stop, totals, get_first_row(context, later_event + 1)
        )
        span.first_unit = first_start
        span.stop_unit = stop_start
        n_spans += 1
        event = stop
    return totals.n_rows


@jit_internal
def gather_event_i_candidates(context: ScanContext, idlist: EventIdlist, item: int) -> int:
    """Gather the rows that can join `item` in the end events of `idlist`. Returns the number of rows."""
    totals = GatherTotals(0, 0)
    last = idlist.n_ends - 1
    for k in range(idlist.n_ends):
        prefetch_element(context.row_offsets, idlist.ends[min(k + _PREFETCH_DISTANCE, last)].event)
        end = idlist.ends[k]
        prefetch_row = context.row_offsets[idlist.ends[min(k + _PREFETCH_DISTANCE // 2, last)].event]
        totals = gather_end_event(context, k, end.event, item, end.event + 1, totals, prefetch_row)
        context.spans[k].first_unit = end.first_start
        context.spans[k].stop_unit = end.stop_start
    return totals.n_rows


@jit_internal
def write_event_idlists(
    database: ProjectedDatabase,
    workspace: Workspace,
    parent_window_stops: np.ndarray,
    selection: RowSelection,
    first: int,
    stop: int,
    arena_top: int,
) -> int:
    """Allocate and write the idlists of the extensions `range(first, stop)` from their selected rows.

    They start at `arena_top` in the arena. Each extension renumbers the starts that it keeps, and copies
    their `parent_window_stops`. Returns the new top, or NEEDS_CAPACITY.
    """
    mark_noinline()
    count_selected_rows(selection)
    for k in range(first, stop):
        extension = workspace.extensions[k]
        extension.begin = arena_top
        extension.end = arena_top + _count_window_stop_words(database, extension.count)
        extension.count = extension.stop_unit = 0  # the starts are counted again below, to number them
        arena_top = extension.end + _END_WORDS * extension.n_selected
    if not request_capacity(workspace, ARENA, arena_top):
        return NEEDS_CAPACITY
    for k in range(selection.size):
        row = resolve_row(selection, k)
        span = workspace.spans[row.span]
        extension = workspace.extensions[row.extension]
        first_new = max(span.first_unit, extension.stop_unit)
        n_new = span.stop_unit - first_new
        if database.has_window:
            window_stops = as_int32_pointer(offset_pointer(workspace.arena, extension.begin))
            copy_elements(
                offset_pointer(window_stops, extension.count),
                offset_pointer(parent_window_stops, first_new),
                n_new,
            )
        count = extension.count + n_new
        end = as_records(offset_pointer(workspace.arena, extension.end), _END_RECORD)[0]
        end.event = get_end_event(span.origin) + row.event_rank
        end.first_start = count - (span.stop_unit - span.first_unit)
        end.stop_start = count
        extension.end += _END_WORDS * ((n_new > 0) | (not database.first_end_only))
        extension.count = count
        extension.stop_unit = span.stop_unit
    return arena_top
