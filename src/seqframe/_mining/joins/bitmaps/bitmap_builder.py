"""Construction of a bitmap projection from the rows of the database, one group at a time."""

from typing import NamedTuple

import numpy as np

from seqframe._jit import (
    fill_zeros,
    int64,
    jit_inline,
    jit_internal,
    mark_noinline,
    mark_optsize,
    offset_pointer,
    prefetch_element,
)
from seqframe._mining.joins.bit_packing import (
    INT32_MAX,
    get_end_event,
    get_high_half,
    get_low_half,
    get_row_item,
    get_window_stop,
    pack_pair,
    pack_tag,
    starts_event,
)
from seqframe._mining.joins.bitmaps.bitmap_layout import FIRST_EVENT, BitmapProjection, view_bitmap
from seqframe._mining.joins.bitmaps.block_idlists import ENTRY_WORDS, view_entries
from seqframe._mining.joins.search_inputs import (
    ProjectedDatabase,
    get_first_row,
    get_first_successor,
    get_successor_stop,
)
from seqframe._mining.joins.workspace import Workspace

_PREFETCH_DISTANCE = 6  # idlist entries


class _BitmapGroup(NamedTuple):
    """The position of one group in the bitmap projection."""

    events: np.ndarray  # in the database's numbering, followed by the sentinel INT32_MAX
    n_events: int
    first_event: int  # in the projection's numbering
    first_bit: int  # within a row of `BitmapProjection.item_bits`


@jit_inline
def pack_column_key(item: int, count: int) -> int:
    """Return a key that sorts items by decreasing `count`, so the last words of a mask soon become 0."""
    return pack_pair(item, INT32_MAX - count)


@jit_internal
def fill_bitmap(
    database: ProjectedDatabase, workspace: Workspace, idlist: np.ndarray, n_entries: int, arena_top: int
) -> int:
    """Fill `workspace.bitmap` with the events that can follow the pattern whose scan idlist is `idlist`.

    The header and `workspace.column_keys` must be set. `n_entries == 0` denotes the empty pattern, which any
    event can follow. The converted idlist is written to the arena at `arena_top`; returns its end offset.
    """
    mark_noinline()
    mark_optsize()
    bitmap = view_bitmap(database, workspace.bitmap)
    rows = workspace.group_rows
    _assign_columns(database, workspace, bitmap)
    fill_zeros(bitmap.item_bits, bitmap.n_columns * bitmap.n_blocks)
    fill_zeros(bitmap.successor_masks, bitmap.n_mask_words * bitmap.n_events)
    fill_zeros(
        offset_pointer(workspace.arena, arena_top),
        bitmap.header[0].max_idlist_words if bitmap.lane_width else 0,
    )
    stop_entry = stop = bit = label = 0
    event = FIRST_EVENT
    end = arena_top
    while stop_entry < n_entries if n_entries else stop < database.n_events:
        # The next group has the entries `range(first_entry, stop_entry)` and the events `range(start, stop)`.
        first_entry = stop_entry
        start = get_end_event(idlist[stop_entry]) if n_entries else stop
        stop = int64(database.group_stop[start])
        if n_entries:
            later_entry = idlist[min(first_entry + _PREFETCH_DISTANCE, n_entries - 1)]
            prefetch_element(database.rows, get_first_row(database, get_end_event(later_entry)))
            while stop_entry < n_entries and get_end_event(idlist[stop_entry]) < stop:
                stop_entry += 1
            stop = get_window_stop(idlist[stop_entry - 1])

        if (
            not bitmap.lane_width
            or start >= database.class_stop[label]
            or (bit & 63) + bitmap.lane_width > 64
        ):
            bit = (bit + 63) & ~63
        while start >= database.class_stop[label]:
            bitmap.class_stop[label] = bit >> 6 if bitmap.lane_width else event
            label += 1
        n_rows = _select_group_rows(database, start, stop, workspace.column_of_item, rows)
        if n_entries and n_rows == 1:  # the only row is the pattern's own end event
            continue
        if n_rows > 64 and not bitmap.lane_width:  # the partial block goes first: most end events are late
            bit += -_count_distinct_events(rows, n_rows) & 63

        group = _set_item_bits(bitmap, rows, n_rows, workspace.group_events, event, bit)
        if database.has_gaps if bitmap.lane_width else database.has_bounds:
            _write_successor_ranges(database, bitmap, group)
        if not bitmap.lane_width:
            _write_blocks(bitmap, group)
            for word in range(bitmap.n_mask_words):
                _compute_successor_masks(database, bitmap, word, event, event + group.n_events)
        if database.is_weighted:
            unit_range = database.unit_ranges[start]
            for index in range(event, event + group.n_events):
                bitmap.units[index] = get_high_half(unit_range) - get_low_half(unit_range)
        group_idlist = offset_pointer(idlist, first_entry)
        end = _convert_entries(
            database, bitmap, group, group_idlist, stop_entry - first_entry, workspace.arena, end
        )
        event += group.n_events
        bit += bitmap.lane_width or group.n_events

    for remaining_label in range(label, database.n_classes):
        bitmap.class_stop[remaining_label] = bitmap.n_blocks if bitmap.lane_width else event
    for column in range(bitmap.n_columns):
        workspace.column_of_item[bitmap.items[column]] = 0
    return _propagate_planes(bitmap, workspace.arena, arena_top) if bitmap.lane_width else end


@jit_internal
def _assign_columns(database: ProjectedDatabase, workspace: Workspace, bitmap: BitmapProjection) -> None:
    """Assign the items to columns in `workspace.column_keys` order, and initialize the per-column masks."""
    keys = workspace.column_keys
    n_mask_words = bitmap.n_mask_words
    _shell_sort(keys, bitmap.n_columns)
    for column in range(bitmap.n_columns):
        item = bitmap.items[column] = get_low_half(keys[column])
        workspace.column_of_item[item] = column + 1
        keys[column] = pack_pair(column, item)
    for k in range(2 * bitmap.n_columns * n_mask_words):
        bitmap.candidate_masks[k] = -1
    if database.has_baskets:
        _shell_sort(keys, bitmap.n_columns)  # now by item
        for word in range(n_mask_words):
            greater = 0
            for k in range(bitmap.n_columns - 1, -1, -1):
                column = get_low_half(keys[k])
                bitmap.greater_masks[column * n_mask_words + word] = greater
                greater |= (column >> 6 == word) << (column & 63)


@jit_inline
def _select_group_rows(
    database: ProjectedDatabase, start: int, stop: int, column_of_item: np.ndarray, rows: np.ndarray
) -> int:
    """Write to `rows` each row of the events `range(start, stop)` whose item has a column, and count them."""
    n_rows = 0
    event = start - 1
    for k in range(get_first_row(database, start), get_first_row(database, stop)):
        row = database.rows[k]
        event += starts_event(row)
        column_number = column_of_item[get_row_item(row)]
        rows[n_rows].event = event
        rows[n_rows].column = column_number - 1
        n_rows += column_number != 0
    return n_rows


@jit_inline
def _count_distinct_events(rows: np.ndarray, n_rows: int) -> int:
    """Return the number of distinct events in `rows[:n_rows]`, which is sorted and not empty."""
    n_events = 1
    for k in range(1, n_rows):
        n_events += rows[k].event != rows[k - 1].event
    return n_events


@jit_inline
def _set_item_bits(
    bitmap: BitmapProjection,
    rows: np.ndarray,
    n_rows: int,
    events: np.ndarray,
    first_event: int,
    first_bit: int,
) -> _BitmapGroup:
    """Set the bits of one group's `rows` in `bitmap.item_bits`, list its `events`, and return the group.

    In the block layout, `bitmap.successor_masks` temporarily receives each event's own items.
    """
    index = previous = -1
    for k in range(n_rows):
        event = int64(rows[k].event)
        column = rows[k].column
        index += event != previous
        events[index] = previous = event
        bit = first_bit + index
        bitmap.item_bits[column * bitmap.n_blocks + (bit >> 6)] |= 1 << (bit & 63)
        if not bitmap.lane_width:
            bitmap.successor_masks[(column >> 6) * bitmap.n_events + first_event + index] |= 1 << (
                column & 63
            )
    events[index + 1] = INT32_MAX
    return _BitmapGroup(events, index + 1, first_event, first_bit)


@jit_inline
def _advance_to_event(group: _BitmapGroup, index: int, event: int) -> int:
    """Return the first index in `group.events`, from `index` on, whose event is at least `event`."""
    index += group.events[index] < event  # the common single increment, without a branch
    while group.events[index] < event:
        index += 1
    return index


@jit_inline
def _write_successor_ranges(
    database: ProjectedDatabase, bitmap: BitmapProjection, group: _BitmapGroup
) -> None:
    """Write the successor ranges of `group` to `bitmap.successors` or, if packed, `distance_bits`."""
    header = bitmap.header[0]
    first = stop = 0
    for index in range(group.n_events):
        event = group.events[index]
        first = _advance_to_event(group, first, get_first_successor(database.gaps, event))
        stop = _advance_to_event(
            group, stop, get_successor_stop(database.gaps, event, database.window_stop[event])
        )
        if not bitmap.lane_width:
            successors = bitmap.successors[group.first_event + index]
            successors.first = group.first_event + first
            successors.stop = group.first_event + stop
            continue
        while header.max_distance < stop - index - 1:
            fill_zeros(
                offset_pointer(bitmap.distance_bits, header.max_distance * bitmap.n_blocks), bitmap.n_blocks
            )
            header.max_distance += 1
        for distance in range(first - index, stop - index):
            word = (distance - 1) * bitmap.n_blocks + (group.first_bit >> 6)
            bitmap.distance_bits[word] |= 1 << ((group.first_bit + index) & 63)


@jit_inline
def _write_blocks(bitmap: BitmapProjection, group: _BitmapGroup) -> None:
    """Fill in the `Block` record of each 64-event block that `group` occupies."""
    for index in range(group.first_bit >> 6, (group.first_bit + group.n_events + 63) >> 6):
        block = bitmap.blocks[index]
        block.first_event = group.first_event + 64 * index - group.first_bit
        block.group_stop = group.first_event + group.n_events


@jit_inline
def _compute_successor_masks(
    database: ProjectedDatabase, bitmap: BitmapProjection, word: int, start: int, stop: int
) -> None:
    """Replace one `word` of each event's own item mask with the union of its successors' masks.

    `range(start, stop)` are the events of one group. With baskets, their own masks move to `basket_masks`.
    """
    masks = offset_pointer(bitmap.successor_masks, word * bitmap.n_events)
    if database.has_baskets:
        for event in range(start, stop):
            bitmap.basket_masks[word * bitmap.n_events + event] = masks[event]
    union = 0
    if not database.has_bounds:
        for event in range(stop - 1, start - 1, -1):
            union, masks[event] = union | masks[event], union
        return
    # A sliding-window union. Before `pivot`, `masks` holds suffix unions up to `pivot`; `union` covers
    # `range(pivot, union_stop)`.
    pivot = union_stop = start
    for event in range(start, stop):
        first = int64(bitmap.successors[event].first)
        successor_stop = int64(bitmap.successors[event].stop)
        if first >= successor_stop:
            masks[event] = 0
            continue
        if first >= pivot:
            for k in range(successor_stop - 2, first - 1, -1):
                masks[k] |= masks[k + 1]
            pivot = union_stop = successor_stop
            union = 0
        while union_stop < successor_stop:
            union |= masks[union_stop]
            union_stop += 1
        masks[event] = masks[first] | union


@jit_inline
def _convert_entries(
    database: ProjectedDatabase,
    bitmap: BitmapProjection,
    group: _BitmapGroup,
    idlist: np.ndarray,
    n_entries: int,
    arena: np.ndarray,
    end: int,
) -> int:
    """Add the scan entries of `group` (all its events if `n_entries` is 0) to a bitmap idlist in `arena`.

    A block idlist is appended to at `end`, and its new end is returned. A packed idlist starts at `end`,
    which is returned unchanged; each end event is set in its last plane only.
    """
    entries = view_entries(arena, end)
    n_written = index = 0
    window_stop = 0 if database.has_window else group.n_events
    for k in range(n_entries or group.n_events):
        index = _advance_to_event(group, index, get_end_event(idlist[k])) if n_entries else k
        if database.has_window:
            stop_event = get_window_stop(idlist[k]) if n_entries else database.window_stop[group.events[k]]
            window_stop = _advance_to_event(group, window_stop, stop_event)
        block = (group.first_bit + index) >> 6
        bit = 1 << ((group.first_bit + index) & 63)
        if bitmap.lane_width:
            arena[end + (window_stop - index - 1) * database.has_window * bitmap.n_blocks + block] |= bit
            continue
        tag = pack_tag(block, group.first_event + window_stop)
        if n_written == 0 or entries[n_written - 1].tag != tag:
            entries[n_written].tag = tag
            entries[n_written].bits = 0
            n_written += 1
        entries[n_written - 1].bits |= bit
    return end + ENTRY_WORDS * n_written


@jit_inline
def _propagate_planes(bitmap: BitmapProjection, arena: np.ndarray, begin: int) -> int:
    """OR each plane of the packed idlist at `arena[begin:]` into all earlier ones. Returns its end offset."""
    end = begin + bitmap.header[0].max_idlist_words
    for word in range(end - bitmap.n_blocks - 1, begin - 1, -1):
        arena[word] |= arena[word + bitmap.n_blocks]
    return end


@jit_internal
def _shell_sort(values: np.ndarray, size: int) -> None:
    """Sort `values[:size]` in place. numba's own sort allocates, and takes seconds to compile."""
    gap = size
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for k in range(gap, size):
            value = values[k]
            index = k
            while index >= gap and values[index - gap] > value:
                values[index] = values[index - gap]
                index -= gap
            values[index] = value
