"""Splitting a database into batches, and the bitmap representation of one batch.

A block is up to 64 consecutive events of one group, so one 64-bit word stores a subset of a block.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._jit import (
    as_pointer,
    count_set_bits,
    find_lowest_bit,
    jit_inline,
    jit_kernel,
    sizes_to_offsets,
)

BLOCK_SIZE = 64  # events per block, and bits per word

_LIST_NODE = np.dtype((np.record, [("bits", "i8"), ("block", "i4"), ("next", "i4")]), align=True)


class BatchExtent(NamedTuple):
    """The range of events in one batch."""

    first_group: int
    first_event: int
    stop_event: int
    n_blocks: int
    n_overlap_blocks: int  # leading blocks whose end events are reported by the previous batch


EMPTY_EXTENT = BatchExtent(0, 0, 0, 0, 0)


class BitmapBatch(NamedTuple):
    """For each item, a bitmap of the events of some consecutive blocks that contain it.

    Each item maps to a slot. A dense slot has one word for every block. Where that would need too much
    memory, rare items get a sparse slot: a linked list of their nonzero words.
    """

    words: np.ndarray  # int64, dense slots by blocks: the block's events that contain the slot's item
    block_masks: np.ndarray  # int64, dense slots by `count_words(capacity)`: one bit per nonzero word
    n_dense_slots: int  # the slots from this index on are sparse
    list_nodes: np.ndarray  # node k is the head of slot k's list, and its `bits` is the index of the tail
    block_counts: np.ndarray  # int32 per slot: the number of nonzero words
    block_event: np.ndarray  # int32: the first event of each block
    block_group: np.ndarray  # int32: the group of each block, and -1 after the last block
    capacity: int  # in blocks
    extent: BatchExtent


class BlockIndex:
    """A numbering of the blocks of all groups of a database, from which batches are cut."""

    def __init__(self, database: SequenceDatabase) -> None:
        self._group_offsets = database.group_offsets
        self._block_offsets = sizes_to_offsets(
            (np.diff(database.group_offsets) + BLOCK_SIZE - 1) // BLOCK_SIZE
        )
        self.n_blocks = int(self._block_offsets[-1])

    def split_between_groups(self, n_batches: int, max_groups: int | None) -> list[BatchExtent]:
        """Return about `n_batches` batches of similar size, each of at most `max_groups` whole groups."""
        boundaries = self._block_offsets[self._block_offsets.searchsorted(self._split_evenly(n_batches))]
        if max_groups:
            boundaries = np.append(boundaries, self._block_offsets[::max_groups])
        return [
            self._build_extent(first, first, stop) for first, stop in pairwise(np.unique(boundaries).tolist())
        ]

    def split_with_overlap(
        self, n_batches: int, find_earliest_start: Callable[[int], int]
    ) -> list[BatchExtent]:
        """Return up to `n_batches` batches, which may begin inside a group.

        Each batch overlaps the previous one back to `find_earliest_start(event)`, where `event` is the first
        event that it reports on, so it contains the whole of every occurrence that it reports.
        """
        extents = []
        boundaries = np.unique(self._split_evenly(n_batches))[1:].tolist()
        first_reported = 0
        while first_reported < self.n_blocks:
            first = self._find_block(find_earliest_start(self._locate_block(first_reported)[1]))
            # The overlap is at most half of a batch, so an event is read at most twice on average.
            min_stop = first_reported + max(first_reported - first, 1)
            stop = next((boundary for boundary in boundaries if boundary >= min_stop), self.n_blocks)
            extents.append(self._build_extent(first, first_reported, stop))
            first_reported = stop
        return extents

    def _split_evenly(self, n_batches: int) -> np.ndarray:
        """Return `n_batches + 1` evenly spaced block indices from 0 to `n_blocks`."""
        return np.arange(n_batches + 1) * self.n_blocks // max(n_batches, 1)

    def _build_extent(self, first: int, first_reported: int, stop: int) -> BatchExtent:
        """Return the extent of blocks `first` to `stop - 1`. Those before `first_reported` are overlap."""
        stop_event = self._locate_block(stop)[1]
        return BatchExtent(*self._locate_block(first), stop_event, stop - first, first_reported - first)

    def _locate_block(self, block: int) -> tuple[int, int]:
        """Return the group and the first event of `block`."""
        group = int(self._block_offsets.searchsorted(block, "right")) - 1
        return group, int(self._group_offsets[group]) + BLOCK_SIZE * (block - int(self._block_offsets[group]))

    def _find_block(self, event: int) -> int:
        """Return the index of the block that contains `event`."""
        group = int(self._group_offsets.searchsorted(np.int32(event), "right")) - 1
        return int(self._block_offsets[group]) + (event - int(self._group_offsets[group])) // BLOCK_SIZE


def allocate_batch(n_slots: int, n_dense_slots: int, capacity: int, n_item_rows: int) -> BitmapBatch:
    """Return an empty batch for `capacity` blocks. Its sparse slots, if any, fit `n_item_rows` items."""
    return BitmapBatch(
        words=np.zeros(n_dense_slots * capacity, np.int64),
        block_masks=np.zeros(n_dense_slots * -(-capacity // BLOCK_SIZE), np.int64),
        n_dense_slots=n_dense_slots,
        list_nodes=np.empty(n_slots + n_item_rows if n_dense_slots < n_slots else 0, _LIST_NODE),
        block_counts=np.zeros(n_slots, np.int32),
        block_event=np.empty(capacity, np.int32),
        block_group=np.empty(capacity + 1, np.int32),
        capacity=capacity,
        extent=EMPTY_EXTENT,
    )


@jit_inline
def count_words(n_bits: int) -> int:
    """Return the number of 64-bit words needed for `n_bits` bits."""
    return (n_bits + 63) >> 6


@jit_inline
def set_bit(words: np.ndarray, bit: int) -> None:
    """Set the bit with index `bit` in the bitmap `words`."""
    words[bit >> 6] |= 1 << (bit & 63)


@jit_inline
def clear_lowest_bit(word: int) -> int:
    """Return `word` without its lowest set bit."""
    return word & (word - 1)


@jit_inline
def _add_sparse_bit(batch: BitmapBatch, slot: int, block: int, bit_mask: int, n_list_nodes: int) -> int:
    """Set `bit_mask` in the word for `block` of a sparse slot. Return the new number of list nodes."""
    tail = batch.list_nodes[batch.list_nodes[slot].bits]
    if tail.block == block:
        tail.bits |= bit_mask
        return n_list_nodes
    batch.list_nodes[n_list_nodes].bits = bit_mask
    batch.list_nodes[n_list_nodes].block = block
    tail.next = batch.list_nodes[slot].bits = n_list_nodes
    batch.block_counts[slot] += 1
    return n_list_nodes + 1


@jit_kernel
def load_batch(
    group_offsets: np.ndarray,
    item_offsets_array: np.ndarray,
    items_array: np.ndarray,
    item_slots_array: np.ndarray,
    batch_arrays: BitmapBatch,
) -> None:
    """Clear the batch, then fill it with the events of its extent. `item_slots_array` maps items to slots."""
    batch = as_pointer(batch_arrays)
    item_offsets = as_pointer(item_offsets_array)
    items = as_pointer(items_array)
    item_slots = as_pointer(item_slots_array)
    mask_width = count_words(batch.capacity)
    n_list_nodes = len(batch_arrays.block_counts)
    for slot in range(batch.n_dense_slots, n_list_nodes):
        batch.list_nodes[slot].bits = slot
        batch.list_nodes[slot].block = -1
        batch.block_counts[slot] = 0
    for slot in range(batch.n_dense_slots):
        mask_index = 0
        while batch.block_counts[slot]:
            block_mask = batch.block_masks[slot * mask_width + mask_index]
            batch.block_masks[slot * mask_width + mask_index] = 0
            batch.block_counts[slot] -= count_set_bits(block_mask)
            while block_mask:
                batch.words[slot * batch.capacity + mask_index * BLOCK_SIZE + find_lowest_bit(block_mask)] = 0
                block_mask = clear_lowest_bit(block_mask)
            mask_index += 1
    group = batch.extent.first_group
    base_event = batch.extent.first_event
    for block in range(batch.extent.n_blocks):
        while group_offsets[group + 1] <= base_event:
            group += 1
        batch.block_event[block] = base_event
        batch.block_group[block] = group
        stop_event = min(base_event + BLOCK_SIZE, group_offsets[group + 1])
        for event in range(base_event, stop_event):
            for row in range(item_offsets[event], item_offsets[event + 1]):
                slot = item_slots[items[row]]
                if slot >= batch.n_dense_slots:
                    n_list_nodes = _add_sparse_bit(
                        batch, slot, block, 1 << (event - base_event), n_list_nodes
                    )
                else:
                    batch.block_counts[slot] += batch.words[slot * batch.capacity + block] == 0
                    batch.words[slot * batch.capacity + block] |= 1 << (event - base_event)
                    set_bit(batch.block_masks, slot * mask_width * BLOCK_SIZE + block)
        base_event = stop_event
    batch.block_group[batch.extent.n_blocks] = -1
