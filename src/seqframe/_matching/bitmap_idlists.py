"""The matcher's idlists: bitmaps of the events at which the occurrences of a pattern end.

An entry of an idlist is a subset of the events of one block.

Every bound is monotonic in the event that it is measured from. So the element-wise maximum of two
occurrences is also an occurrence, and the latest start of an end event increases with that event. A window
therefore needs one start per entry, and entries stay sorted by event. Only `min_window` and a leading or
trailing negation break this, because a start can then be too late: each start then has its own run of
entries, and the runs are sorted by start.
"""

from typing import NamedTuple

import numpy as np

from seqframe._core import SuccessorRanges
from seqframe._jit import (
    bisect_right_strided,
    find_highest_bit,
    find_lowest_bit,
    int64,
    jit_inline,
    jit_internal,
    offset_pointer,
)
from seqframe._matching.bitmap_batches import BLOCK_SIZE, BitmapBatch, clear_lowest_bit, count_words, set_bit
from seqframe._matching.constraint_tables import SpanConstraints

OVERFLOW = -1  # returned instead of an index or a size when the output array is too small
ENTRY_BYTES = 20


class EntryStack(NamedTuple):
    """A stack of idlists, each followed by its successor list: the events that can extend it."""

    bits: np.ndarray  # int64: a subset of the block's events
    block: np.ndarray  # int32
    start: np.ndarray  # int32: the first event of the occurrences; 0 unless starts are tracked
    source: np.ndarray  # int32: the first entry of the previous list from which this entry was derived
    capacity: int


class TraversalPath(NamedTuple):
    """The nodes from the root to the current node, indexed by depth. A paused traversal resumes from it."""

    transition: np.ndarray  # int64: the node's row in the `TransitionTable`
    low: np.ndarray  # int64: its idlist is entries `low` to `high - 1`, and its source list ends at `low`
    high: np.ndarray  # int64


class StartScratch(NamedTuple):
    """The scratch arrays of `select_latest_starts`. The bitmaps are all zero between calls."""

    assigned_ends: np.ndarray  # int64 per block: the end events that have been assigned a start
    block_mask: np.ndarray  # int64: one bit per nonzero word of `assigned_ends`
    entry: np.ndarray  # int32, blocks by events: the entry that has the assigned start


def allocate_entry_stack(capacity: int) -> EntryStack:
    """Return a zeroed stack for `capacity` entries."""
    block, start, source = np.zeros((3, capacity), np.int32)
    return EntryStack(np.zeros(capacity, np.int64), block, start, source, capacity)


def grow_entry_stack(entries: EntryStack) -> EntryStack:
    """Return a copy of `entries` with twice the capacity."""
    *arrays, capacity = entries
    return EntryStack._make([*(np.pad(array, (0, capacity)) for array in arrays), 2 * capacity])


def allocate_start_scratch(n_blocks: int) -> StartScratch:
    """Return the scratch arrays for batches of up to `n_blocks` blocks."""
    return StartScratch(
        assigned_ends=np.zeros(n_blocks, np.int64),
        block_mask=np.zeros(-(-n_blocks // BLOCK_SIZE), np.int64),
        entry=np.empty(n_blocks * BLOCK_SIZE, np.int32),
    )


@jit_inline
def get_base_event(batch: BitmapBatch, entries: EntryStack, entry: int) -> int:
    """Return the event that bit 0 of `entry` represents."""
    return batch.block_event[entries.block[entry]]


@jit_inline
def get_first_event(batch: BitmapBatch, entries: EntryStack, entry: int) -> int:
    """Return the earliest event in `entry`."""
    return get_base_event(batch, entries, entry) + find_lowest_bit(entries.bits[entry])


@jit_inline
def _make_low_mask(n_bits: int) -> int:
    """Return a word with its lowest `n_bits` bits set, for `n_bits` from 1 to 64."""
    return ~(-2 << (n_bits - 1))


@jit_inline
def _write_entry(entries: EntryStack, entry: int, bits: int, block: int, start: int, source: int) -> None:
    """Set all four fields of the stack entry at index `entry`."""
    entries.bits[entry] = bits
    entries.block[entry] = block
    entries.start[entry] = start
    entries.source[entry] = source


@jit_internal
def write_item_idlist(batch: BitmapBatch, entries: EntryStack, slot: int, tracks_starts: bool) -> int:
    """Write the idlist of the item in `slot` at the bottom of the stack. Return its stop, or OVERFLOW.

    With `tracks_starts`, each event gets its own entry and is its own start.
    """
    top = block_mask = 0
    mask_width = count_words(batch.capacity)
    mask_index = -1
    list_node = slot
    for _ in range(batch.block_counts[slot]):
        if top + BLOCK_SIZE > entries.capacity:
            return OVERFLOW
        if slot < batch.n_dense_slots:
            while not block_mask:
                mask_index += 1
                block_mask = batch.block_masks[slot * mask_width + mask_index]
            block = mask_index * BLOCK_SIZE + find_lowest_bit(block_mask)
            block_mask = clear_lowest_bit(block_mask)
            remaining = batch.words[slot * batch.capacity + block]
        else:
            list_node = int64(batch.list_nodes[list_node].next)
            block = int64(batch.list_nodes[list_node].block)
            remaining = batch.list_nodes[list_node].bits
        while remaining:
            bits = 1 << find_lowest_bit(remaining) if tracks_starts else remaining
            start = batch.block_event[block] + find_lowest_bit(remaining) if tracks_starts else 0
            _write_entry(entries, top, bits, block, start, 0)
            remaining ^= bits
            top += 1
    return top


@jit_internal
def write_successors(
    batch: BitmapBatch,
    entries: EntryStack,
    low: int,
    high: int,
    successors: SuccessorRanges,
    spans: SpanConstraints,
) -> int:
    """Write, from index `high`, the events that can follow the idlist `entries[low:high]`.

    Return the stop of the new list, or OVERFLOW.
    """
    top = high
    last_block = last_start = -1
    for entry in range(low, high):
        bits = entries.bits[entry]
        block = entries.block[entry]
        start = entries.start[entry]
        base_event = batch.block_event[block]
        entry_stop = min(successors.stop[base_event + find_highest_bit(bits)], batch.extent.stop_event)
        if spans.tracks_starts:
            entry_stop = min(entry_stop, spans.stop[start])
        if entry + 1 < high and not (spans.tracks_all_starts and entries.start[entry + 1] != start):
            # Events that can also follow the next entry are assigned to it, because its start is no earlier.
            entry_stop = min(entry_stop, successors.first[get_first_event(batch, entries, entry + 1)])
        stop = 0
        while bits and stop < entry_stop:
            event = base_event + find_lowest_bit(bits)
            bits = clear_lowest_bit(bits)
            successor = max(successors.first[event], stop)
            stop = min(successors.stop[event], entry_stop)
            while successor < stop:
                successor_block = block + ((successor - base_event) >> 6)
                offset = (successor - base_event) & 63
                n_bits = min(stop - successor, BLOCK_SIZE - offset)
                successor_bits = _make_low_mask(n_bits) << offset
                if successor_block == last_block and start == last_start:
                    entries.bits[top - 1] |= successor_bits
                elif top == entries.capacity:
                    return OVERFLOW
                else:
                    _write_entry(entries, top, successor_bits, successor_block, start, entry)
                    top += 1
                    last_block = successor_block
                    last_start = start
                successor += n_bits
    return top


@jit_internal
def write_unbounded_successors(batch: BitmapBatch, entries: EntryStack, low: int, high: int) -> int:
    """Write, from index `high`, all events after each group's first event in `entries[low:high]`.

    This replaces `write_successors` for a transition without bounds. Return the stop of the new list, or
    OVERFLOW.
    """
    top = high
    next_block = 0
    for entry in range(low, high):
        block = entries.block[entry]
        successor_bits = entries.bits[entry] ^ -entries.bits[entry]  # all bits above the lowest set bit
        group = batch.block_group[block]
        while block >= next_block and batch.block_group[block] == group:
            if top == entries.capacity:
                return OVERFLOW
            _write_entry(entries, top, successor_bits, block, entries.start[entry], entry)
            top += 1
            successor_bits = -1
            next_block = block = block + 1
    return top


@jit_inline
def intersect_with_item(
    batch: BitmapBatch, entries: EntryStack, low: int, high: int, slot: int, tracks_starts: bool
) -> int:
    """Write, from index `high`, the events of `entries[low:high]` that contain the item in `slot`.

    Return the stop of the new idlist, or OVERFLOW.
    """
    if 2 * high - low > entries.capacity:
        return OVERFLOW
    if slot >= batch.n_dense_slots:
        return _intersect_with_sparse_item(batch, entries, low, high, slot)
    top = high
    words = offset_pointer(batch.words, slot * batch.capacity)
    for first in range(low, high, 64):
        match_mask = 0  # most entries do not match, and a loop without stores is vectorised
        for k in range(min(64, high - first)):
            match_mask |= ((entries.bits[first + k] & words[entries.block[first + k]]) != 0) << k
        while match_mask:
            entry = first + find_lowest_bit(match_mask)
            block = entries.block[entry]
            entries.bits[top] = entries.bits[entry] & words[block]
            entries.block[top] = block
            entries.source[top] = entry
            match_mask = clear_lowest_bit(match_mask)
            top += 1
    if tracks_starts:
        for entry in range(high, top):
            entries.start[entry] = entries.start[entries.source[entry]]
    return top


@jit_internal
def _intersect_with_sparse_item(
    batch: BitmapBatch, entries: EntryStack, low: int, high: int, slot: int
) -> int:
    """Do `intersect_with_item` for a sparse slot, by binary search in entries that are sorted by block."""
    top = high
    list_node = batch.list_nodes[slot]
    for _ in range(batch.block_counts[slot]):
        if low == high:
            break
        list_node = batch.list_nodes[list_node.next]
        low = bisect_right_strided(entries.block, 1, low, high, list_node.block - 1)
        while low < high and entries.block[low] == list_node.block:
            bits = entries.bits[low] & list_node.bits
            _write_entry(entries, top, bits, list_node.block, entries.start[low], low)
            top += bits != 0
            low += 1
    return top


@jit_internal
def select_latest_starts(
    batch: BitmapBatch,
    entries: EntryStack,
    low: int,
    high: int,
    spans: SpanConstraints,
    scratch: StartScratch,
    every_end: bool,
) -> int:
    """Write, from index `high`, each end event of `entries[low:high]` with its latest valid start.

    The input lists all starts, and `spans` says which are valid. The output has one end event per entry, in
    ascending order. Unless `every_end` is true, only the first end event of each group is guaranteed to be
    written. Return the stop of the new list, or OVERFLOW.
    """
    for entry in range(high - 1, low - 1, -1):
        block = entries.block[entry]
        start = entries.start[entry]
        base_event = batch.block_event[block]
        n_too_early = max(spans.first[start] - base_event, 0)
        bits = entries.bits[entry] & (-1 << n_too_early) if n_too_early < BLOCK_SIZE else 0
        assigned = scratch.assigned_ends[block]
        bits &= ~(assigned if every_end else assigned | -assigned)  # the latter: all from the lowest bit up
        while bits:
            bit = find_lowest_bit(bits)
            bits = clear_lowest_bit(bits)
            if not spans.has_trailing_negation or spans.next_negated[base_event + bit] >= spans.stop[start]:
                scratch.assigned_ends[block] |= 1 << bit
                scratch.entry[block * BLOCK_SIZE + bit] = entry
                set_bit(scratch.block_mask, block)
                bits *= every_end
    top = high
    for mask_index in range(count_words(batch.extent.n_blocks)):
        while scratch.block_mask[mask_index]:
            block = mask_index * BLOCK_SIZE + find_lowest_bit(scratch.block_mask[mask_index])
            scratch.block_mask[mask_index] = clear_lowest_bit(scratch.block_mask[mask_index])
            while scratch.assigned_ends[block]:
                bit = find_lowest_bit(scratch.assigned_ends[block])
                scratch.assigned_ends[block] = clear_lowest_bit(scratch.assigned_ends[block])
                if top < entries.capacity:
                    entry = scratch.entry[block * BLOCK_SIZE + bit]
                    _write_entry(entries, top, 1 << bit, block, entries.start[entry], entries.source[entry])
                top += 1
    return top if top <= entries.capacity else OVERFLOW


@jit_inline
def find_latest_predecessor(
    batch: BitmapBatch, entries: EntryStack, entry: int, high: int, successors: SuccessorRanges, event: int
) -> tuple[int, int]:
    """Return the latest event in `entries[entry:high]` that `event` can follow, and its entry.

    Only entries with the same start as `entry` are searched.
    """
    while (
        entry + 1 < high
        and successors.first[get_first_event(batch, entries, entry + 1)] <= event
        and entries.start[entry + 1] == entries.start[entry]
    ):
        entry += 1
    base_event = get_base_event(batch, entries, entry)
    bits = entries.bits[entry] & _make_low_mask(min(event - base_event, BLOCK_SIZE))
    while successors.first[base_event + find_highest_bit(bits)] > event:
        bits ^= 1 << find_highest_bit(bits)
    return base_event + find_highest_bit(bits), entry
