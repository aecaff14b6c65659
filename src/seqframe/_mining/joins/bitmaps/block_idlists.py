"""Idlist operations for the block layout of a bitmap projection.

An idlist is a sorted array of `BlockEntry`. A `mask_events` parameter is an array of `MaskEvent`: the events
whose item masks `count_mask_bits` adds up.
"""

import numpy as np

from seqframe._jit import (
    add_bits,
    allocate_bit_counters,
    as_records,
    copy_elements,
    fill_zeros,
    find_highest_bit,
    find_lowest_bit,
    flush_bit_counters,
    int64,
    jit_inline,
    jit_internal,
    mark_noinline,
    offset_pointer,
    prefetch_element,
)
from seqframe._mining.joins.bit_packing import get_block, get_window_stop, mask_from
from seqframe._mining.joins.workspace import make_record_dtype

MASK_PREFETCH_DISTANCE = 8  # mask events
_MAX_COUNTER_VALUE = 255


class BlockEntry:
    """The end events of a pattern that lie in one block and share a window stop."""

    tag: int  # see `pack_tag`; adding 1 gives the tag of the group's next block
    bits: int


_BLOCK_ENTRY = make_record_dtype(BlockEntry)
ENTRY_WORDS = _BLOCK_ENTRY.itemsize // 8


@jit_inline
def view_entries(arena: np.ndarray, offset: int) -> np.ndarray:
    """Return `arena[offset:]` as a pointer to `BlockEntry` records."""
    return as_records(offset_pointer(arena, offset), _BLOCK_ENTRY)


@jit_internal
def intersect_blocks(idlist: np.ndarray, n_entries: int, item_bits: np.ndarray, result: np.ndarray) -> int:
    """AND each entry with its block of `item_bits`, write the nonzero ones to `result`, and count them."""
    mark_noinline()
    n_written = 0
    for k in range(n_entries):
        tag = idlist[k].tag
        common = idlist[k].bits & item_bits[get_block(tag)]
        result[n_written].tag = tag
        result[n_written].bits = common
        n_written += common != 0
    return n_written


@jit_internal
def count_block_intersection(
    idlist: np.ndarray, n_entries: int, item_bits: np.ndarray, blocks: np.ndarray, has_window: bool
) -> int:
    """Return the number of groups in which an event of `idlist` is also set in `item_bits`."""
    mark_noinline()
    count = last_group = 0
    for k in range(n_entries):
        tag = idlist[k].tag
        group = int64(blocks[get_block(tag)].group_stop) if has_window else get_window_stop(tag)
        group &= -int64(idlist[k].bits & item_bits[get_block(tag)] != 0)
        count += group > last_group
        last_group = max(group, last_group)
    return count


@jit_internal
def weigh_block_intersection(
    idlist: np.ndarray, n_entries: int, item_bits: np.ndarray, blocks: np.ndarray, units: np.ndarray
) -> int:
    """Return the `units` of the groups that `count_block_intersection` counts."""
    mark_noinline()
    total = last_group = 0
    for k in range(n_entries):
        block = get_block(idlist[k].tag)
        group = int64(blocks[block].group_stop)
        is_new = (idlist[k].bits & item_bits[block] != 0) & (group > last_group)
        total += units[group - 1] * is_new
        last_group = group if is_new else last_group
    return total


@jit_internal
def count_extensible_block_groups(
    idlist: np.ndarray, n_entries: int, blocks: np.ndarray, n_events: int
) -> int:
    """Return an upper bound on the groups with `n_events` events between an end event and its window stop."""
    mark_noinline()
    count = last_stop = 0
    for k in range(n_entries):
        tag = idlist[k].tag
        event = blocks[get_block(tag)].first_event + find_lowest_bit(idlist[k].bits)
        window_stop = get_window_stop(tag) * (event + n_events < get_window_stop(tag))
        count += window_stop > last_stop
        last_stop = max(window_stop, last_stop)
    return count


@jit_internal
def list_end_events(idlist: np.ndarray, n_entries: int, blocks: np.ndarray, mask_events: np.ndarray) -> int:
    """Write every end event of `idlist` to `mask_events`, and return their number."""
    mark_noinline()
    n_events = group = 0
    for k in range(n_entries):
        block = blocks[get_block(idlist[k].tag)]
        bits = idlist[k].bits
        if block.group_stop == group:
            mask_events[n_events - 1].group_continues = -1
        block_start = block.first_event
        group = int64(block.group_stop)
        while bits:
            mask_events[n_events].event = block_start + find_lowest_bit(bits)
            bits &= bits - 1
            mask_events[n_events].group_continues = -int64(bits != 0)
            n_events += 1
    return n_events


@jit_internal
def write_first_end_successors(
    idlist: np.ndarray,
    n_entries: int,
    blocks: np.ndarray,
    successors: np.ndarray,
    has_min_gap: bool,
    mask_events: np.ndarray,
    result: np.ndarray,
) -> tuple[int, int]:
    """Write each group's first end event to `mask_events`, and entries for its successors to `result`.

    Without a maximum gap or window, those include the successors of all later end events. Returns the number
    of mask events and the number of entries.
    """
    mark_noinline()
    k = first_successor = 0
    while k < n_entries and not has_min_gap:  # fast path, while each entry is in its group's last block
        tag = idlist[k].tag
        bits = idlist[k].bits
        block_start = int64(blocks[get_block(tag)].first_event)
        if block_start + 64 < get_window_stop(tag):
            break
        mask_events[k].event = block_start + find_lowest_bit(bits)
        result[k].tag = tag
        result[k].bits = _mask_above_lowest(bits)
        k += 1
    n_events = n_written = k
    while k < n_entries:
        tag = idlist[k].tag
        bits = idlist[k].bits
        block_start = int64(blocks[get_block(tag)].first_event)
        event = block_start + find_lowest_bit(bits)
        bits = _mask_above_lowest(bits)
        if has_min_gap:
            first_successor = int64(successors[event].first)
            bits = mask_from(first_successor - block_start)
        mask_events[n_events].event = event
        result[n_written].tag = tag
        result[n_written].bits = bits
        k += 1
        n_events += 1
        n_written += 1
        while block_start + 64 < get_window_stop(tag):
            block_start += 64
            tag += 1
            result[n_written].tag = tag
            result[n_written].bits = mask_from(max(first_successor - block_start, 0))
            k += (k < n_entries) & (idlist[k].tag == tag)
            n_written += 1
    return n_events, n_written


@jit_inline
def _mask_above_lowest(bits: int) -> int:
    """Return a word with every bit above the lowest set bit of `bits` set."""
    return bits ^ -bits


@jit_inline
def _mask_range(first: int, stop: int) -> int:
    """Return a word with the bits in `range(first, stop)` set. Either position may exceed 63."""
    return mask_from(first) & ~mask_from(stop)


@jit_internal
def write_bounded_successors(
    idlist: np.ndarray,
    n_entries: int,
    blocks: np.ndarray,
    successors: np.ndarray,
    has_min_gap: bool,
    mask_events: np.ndarray,
    result: np.ndarray,
) -> tuple[int, int]:
    """Write entries to `result` for the successors of all end events, under a maximum gap or a window.

    `mask_events` receives enough end events to cover those successors. A successor of several end events
    takes the window stop of the last, whose window ends latest. Returns the number of mask events and the
    number of entries.
    """
    mark_noinline()
    n_events = n_written = group = covered_stop = 0  # all successors before `covered_stop` have been written
    for k in range(n_entries):
        tag = idlist[k].tag
        bits = idlist[k].bits
        window_stop = get_window_stop(tag)
        block = blocks[get_block(tag)]
        first_mask_event = n_events
        block_start = int64(block.first_event)
        is_new_group = block.group_stop != group
        group = int64(block.group_stop)
        event = block_start + find_lowest_bit(bits)
        # Fast path for loose bounds: the first end event covers the rest of the window, within this block.
        if is_new_group & (successors[event].stop >= window_stop) & (window_stop <= block_start + 64):
            mask_events[n_events].event = event
            mask_events[n_events].group_continues = 0
            bits = _mask_range(successors[event].first - block_start, window_stop - block_start)
            result[n_written].tag = tag
            result[n_written].bits = bits
            n_events += 1
            n_written += 1
            covered_stop = window_stop
            continue
        if not is_new_group:
            if window_stop == covered_stop:
                continue
            mask_events[n_events - 1].group_continues = -1
            n_written = _truncate_earlier_windows(
                result, n_written, tag, successors[event].first - block_start
            )
        block_successors = first = stop = 0  # `first` and `stop` are relative to `block_start`
        while bits:
            event = block_start + find_lowest_bit(bits)
            first = successors[event].first - block_start
            stop = min(successors[event].stop, window_stop) - block_start
            mask_events[n_events].event = event
            mask_events[n_events].group_continues = -1
            block_successors |= _mask_range(first, stop)
            n_events += 1
            bits = bits & (bits - 1) & -int64(block_start + stop < window_stop)
            if not has_min_gap:  # skip to the last end event among the successors: it covers those before it
                bits &= -1 << find_highest_bit(bits & block_successors | 1)
        mask_events[n_events - 1].group_continues = 0
        covered_stop = window_stop if block_start + stop == window_stop else 0
        n_written = _append_entry(result, n_written, tag, block_successors)
        if stop > 64:  # in later blocks the last end event covers the others, unless its range starts there
            for index in range(first_mask_event if first > 64 else n_events - 1, n_events):
                successor_range = successors[mask_events[index].event]
                first = successor_range.first - block_start
                stop = min(successor_range.stop, window_stop) - block_start
                for offset in range(max(first, 64) & ~63, stop, 64):
                    bits = _mask_range(max(first - offset, 0), stop - offset)
                    n_written = _append_entry(result, n_written, tag + (offset >> 6), bits)
    return n_events, n_written


@jit_inline
def _truncate_earlier_windows(entries: np.ndarray, n_entries: int, tag: int, first: int) -> int:
    """Clear the events from `first` on in the trailing entries whose window stop differs from that of `tag`.

    `first` is relative to the block of `tag`. Entries that become empty are dropped; returns the new count.
    """
    while n_entries and get_window_stop(entries[n_entries - 1].tag) != get_window_stop(tag):
        last = entries[n_entries - 1]
        position = first - 64 * (get_block(last.tag) - get_block(tag))
        if position >= 64:
            break
        last.bits &= ~mask_from(max(position, 0))
        if last.bits:
            break
        n_entries -= 1
    return n_entries


@jit_inline
def _append_entry(entries: np.ndarray, n_entries: int, tag: int, bits: int) -> int:
    """Append nonzero `bits` under `tag`, or merge into a last entry with that tag. Returns the new count.

    Ranges arrive in order, so bits under an earlier tag are already present and are ignored.
    """
    if n_entries and tag <= entries[n_entries - 1].tag:
        entries[n_entries - 1].bits |= bits * (tag == entries[n_entries - 1].tag)
        return n_entries
    entries[n_entries].tag = tag
    entries[n_entries].bits = bits
    return n_entries + (bits != 0)


@jit_internal
def scatter_entries(
    entries: np.ndarray,
    n_entries: int,
    mask_events: np.ndarray,
    masks: np.ndarray,
    selected_items: int,
    arena: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """Append each group's `entries` to the idlist of every item in `selected_items` that follows in it.

    `entries` and `mask_events` come from `write_first_end_successors`. `selected_items` is one mask word,
    and `cursors[bit]` is the arena offset at which that item's idlist continues.
    """
    mark_noinline()
    k = group = 0
    while k < n_entries:
        prefetch_element(masks, mask_events[group + MASK_PREFETCH_DISTANCE].event)
        tag = entries[k].tag
        bits = entries[k].bits
        items = masks[mask_events[group].event] & selected_items
        n_in_group = 1
        while k + n_in_group < n_entries and get_window_stop(entries[k + n_in_group].tag) == get_window_stop(
            tag
        ):
            n_in_group += 1
        while items:
            item = find_lowest_bit(items)
            items &= items - 1
            target = view_entries(arena, cursors[item])
            cursors[item] += ENTRY_WORDS * n_in_group
            target[0].tag = tag
            target[0].bits = bits
            if n_in_group > 1:
                copy_elements(offset_pointer(target, 1), offset_pointer(entries, k + 1), n_in_group - 1)
        k += n_in_group
        group += 1


@jit_internal
def count_mask_bits(
    mask_events: np.ndarray,
    n_events: int,
    multiple_per_group: bool,
    masks: np.ndarray,
    counts: np.ndarray,
    min_count: int,
) -> int:
    """Set `counts[bit]`, for all 64 bits, to the number of groups with that bit in a mask event's mask.

    Returns a word with the bits whose count reaches `min_count`. `group_continues` is read only if
    `multiple_per_group`.
    """
    mark_noinline()
    begin = union = 0
    while True:
        counters = allocate_bit_counters()
        stop = min(n_events, begin + _MAX_COUNTER_VALUE)
        if multiple_per_group:
            for k in range(begin, stop):
                union |= masks[mask_events[k].event]
                add_bits(counters, union & ~int64(mask_events[k].group_continues))
                union &= mask_events[k].group_continues
        else:
            for k in range(begin, stop):
                add_bits(counters, masks[mask_events[k].event])
        frequent_bits = flush_bit_counters(counters, counts, begin > 0, min_count)
        begin = stop
        if begin == n_events:
            return frequent_bits


@jit_internal
def weigh_mask_bits(
    mask_events: np.ndarray,
    n_events: int,
    multiple_per_group: bool,
    masks: np.ndarray,
    candidates: int,
    units: np.ndarray,
    counts: np.ndarray,
    min_count: int,
) -> int:
    """Do as `count_mask_bits` for the bits of `candidates`, with each group counting as its `units`."""
    mark_noinline()
    fill_zeros(counts, 64)
    union = frequent_bits = 0
    for k in range(n_events):
        event = mask_events[k].event
        union |= masks[event] & candidates
        if not (multiple_per_group and mask_events[k].group_continues):
            while union:
                counts[find_lowest_bit(union)] += units[event]
                union &= union - 1
    for bit in range(64):
        frequent_bits |= int64(counts[bit] >= min_count) << bit
    return frequent_bits
