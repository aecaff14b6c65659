"""The highest total value of a pattern's occurrences, computed along with the matcher's idlists.

Each end event in an idlist gets a record with the highest total of the occurrences that end there. The record
of an extension adds its item's value to the best record of the parent that it can follow. Under `window` or
`min_window`, an end event has one record for each start.
"""

from typing import NamedTuple

import numpy as np

from seqframe._core import LEAD_STEP, PrefixTree, SequenceDatabase, SuccessorRanges
from seqframe._jit import bisect_right_strided, find_lowest_bit, int64, jit_inline, jit_internal
from seqframe._matching.bitmap_batches import BLOCK_SIZE, BitmapBatch, clear_lowest_bit
from seqframe._matching.bitmap_idlists import EntryStack, TraversalPath
from seqframe._matching.constraint_tables import (
    SAME_EVENT,
    SpanConstraints,
    TransitionTable,
    get_successor_ranges,
)

_RECORD = np.dtype((np.record, [("total", "i8"), ("end", "i4"), ("start", "i4")]), align=True)
RECORD_BYTES = _RECORD.itemsize + 8


class ValueStack(NamedTuple):
    """The inputs of the value computation, and one thread's stack of records, parallel to its idlists."""

    item_offsets: np.ndarray
    items: np.ndarray
    row_values: np.ndarray  # int64 for each element of `items`
    node_items: np.ndarray
    starts_consequent: np.ndarray  # bool per node: the total restarts at this node
    depth_stops: np.ndarray  # int64 per depth: the end of the records of the current path's node
    records: np.ndarray
    queue: np.ndarray  # int32: scratch for the candidate predecessors of an event, by decreasing total
    run_offsets: np.ndarray  # int32 per idlist entry: the first record with the same group and start
    capacity: int  # of the three arrays above, and at least that of the `EntryStack`


def allocate_value_stack(
    database: SequenceDatabase, row_values: np.ndarray, tree: PrefixTree, capacity: int
) -> ValueStack:
    """Return an empty stack for the patterns of `tree`. A rule's value counts only its consequent's items."""
    return ValueStack(
        database.item_offsets,
        database.items,
        row_values,
        tree.item,
        tree.extension_type & LEAD_STEP > 0,
        np.zeros(int(tree.n_items.max()) + 1, np.int64),
        np.zeros(capacity, _RECORD),
        np.zeros(capacity, np.int32),
        np.zeros(capacity, np.int32),
        capacity,
    )


def grow_value_stack(stack: ValueStack) -> ValueStack:
    """Return a copy of `stack` with twice the capacity."""
    capacity = 2 * stack.capacity
    arrays = {name: np.resize(getattr(stack, name), capacity) for name in ("records", "queue", "run_offsets")}
    return stack._replace(**arrays, capacity=capacity)


@jit_inline
def _get_item_value(stack: ValueStack, event: int, item: int) -> int:
    """Return the value of `item` in `event`, which contains it."""
    first_row = int64(stack.item_offsets[event])
    last_row = stack.item_offsets[event + 1] - 1
    return stack.row_values[bisect_right_strided(stack.items, 1, first_row, last_row, item - 1)]


@jit_inline
def _advance_queue(
    stack: ValueStack,
    successors: SuccessorRanges,
    event: int,
    start: int,
    parent_stop: int,
    position: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Update the sliding-window maximum to the parent's records with `start` that `event` can follow.

    `position` is the next record to read and the range of `stack.queue` in use. Return its new value. The
    record with the highest total is then at the head of the queue.
    """
    cursor, head, tail = position
    records = stack.records
    while cursor < parent_stop and records[cursor].start == start:
        if successors.first[records[cursor].end] > event:
            break
        while head < tail and records[stack.queue[tail - 1]].total <= records[cursor].total:
            tail -= 1
        stack.queue[tail] = cursor
        tail += 1
        cursor += 1
    while successors.stop[records[stack.queue[head]].end] <= event:
        head += 1
    return cursor, head, tail


@jit_internal
def write_value_records(
    batch: BitmapBatch,
    entries: EntryStack,
    transitions: TransitionTable,
    path: TraversalPath,
    stack: ValueStack,
    node: int,
    depth: int,
) -> bool:
    """Write the records of `node`, whose idlist is at `depth` of `path`. Return False if they do not fit."""
    transition = path.transition[depth]
    successors = get_successor_ranges(transitions, max(transition, 0))
    has_predecessor = depth > 1 and not stack.starts_consequent[node]
    top = parent_stop = stack.depth_stops[depth - 1]
    run_offset = cursor = head = tail = int64(0)
    run_group = run_start = int64(-1)
    for entry in range(path.low[depth], path.high[depth]):
        if top + BLOCK_SIZE > stack.capacity:
            return False
        block = entries.block[entry]
        start = int64(entries.start[entry])
        if batch.block_group[block] != run_group or start != run_start:
            run_group = int64(batch.block_group[block])
            run_start = start
            run_offset = top
            if has_predecessor:
                source = entries.source[entry]
                cursor = int64(
                    stack.run_offsets[source if transition == SAME_EVENT else entries.source[source]]
                )
                head = tail = int64(0)
        stack.run_offsets[entry] = run_offset
        bits = entries.bits[entry]
        while bits:
            event = batch.block_event[block] + find_lowest_bit(bits)
            bits = clear_lowest_bit(bits)
            total = _get_item_value(stack, event, stack.node_items[node])
            if has_predecessor and transition == SAME_EVENT:
                while stack.records[cursor].end < event:
                    cursor += 1
                total += stack.records[cursor].total
            elif has_predecessor:
                cursor, head, tail = _advance_queue(
                    stack, successors, event, start, parent_stop, (cursor, head, tail)
                )
                total += stack.records[stack.queue[head]].total
            stack.records[top].total = total
            stack.records[top].end = event
            stack.records[top].start = start
            top += 1
    stack.depth_stops[depth] = top
    return True


@jit_internal
def sum_group_maxima(
    batch: BitmapBatch,
    entries: EntryStack,
    spans: SpanConstraints,
    path: TraversalPath,
    stack: ValueStack,
    depth: int,
) -> int:
    """Return the sum, over the groups, of the highest total among the valid records at `depth` of `path`."""
    record = stack.depth_stops[depth - 1]
    value = group_maximum = int64(0)
    last_group = int64(-1)
    for entry in range(path.low[depth], path.high[depth]):
        group = int64(batch.block_group[entries.block[entry]])
        first_valid_end = spans.first[entries.start[entry]] if spans.tracks_all_starts else 0
        bits = entries.bits[entry]
        while bits:
            bits = clear_lowest_bit(bits)
            if stack.records[record].end >= first_valid_end:
                total = stack.records[record].total
                value += group_maximum if group != last_group else 0
                group_maximum = total if group != last_group else max(group_maximum, total)
                last_group = group
            record += 1
    return value + group_maximum
