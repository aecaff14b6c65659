"""The kinds of report that the matcher produces for a node, and their extraction from its idlist."""

from typing import NamedTuple

import numpy as np

from seqframe._jit import (
    count_set_bits,
    find_highest_bit,
    find_lowest_bit,
    jit_inline,
    jit_internal,
    offset_pointer,
)
from seqframe._matching.bitmap_batches import BLOCK_SIZE, BitmapBatch, clear_lowest_bit
from seqframe._matching.bitmap_idlists import (
    OVERFLOW,
    EntryStack,
    TraversalPath,
    find_latest_predecessor,
    get_base_event,
    get_first_event,
)
from seqframe._matching.constraint_tables import SAME_EVENT, TransitionTable, get_successor_ranges

# Groups are in ascending order. With `bounds.per_event`, the first two kinds report on start events instead.
REPORT_GROUPS = 0  # each group that contains the pattern
REPORT_OCCURRENCES = 1  # one occurrence per group: all first events, then all second events, and so on
REPORT_ENDS = 2  # (start, end) for each end with its latest start; with `min_window`, with all its starts
REPORT_VALUES = 3  # the batch's sum of each group's highest total value, as the high and low half of an int64
# REPORT_OCCURRENCES with two more columns: each group's latest start and latest end, which belong to one
# occurrence. It requires that neither `tracks_all_starts` nor `every_end` is set.
REPORT_LAST_SPANS = 4


class MatchReports(NamedTuple):
    """`values[offsets[k] : offsets[k + 1]]` is the report for `nodes[k]`."""

    nodes: np.ndarray  # int32
    offsets: np.ndarray  # int64
    values: np.ndarray  # int32


class ReportRequest(NamedTuple):
    """An idlist, as the stack entries `low` to `high - 1`, and the output buffer for its report."""

    low: int
    high: int
    values: np.ndarray
    capacity: int


@jit_inline
def write_groups(batch: BitmapBatch, entries: EntryStack, request: ReportRequest) -> int:
    """Write the distinct groups of the idlist to `request.values`. Return their number, or OVERFLOW."""
    if request.high - request.low > request.capacity:
        return OVERFLOW
    n_groups = 0
    last_group = -1
    for entry in range(request.low, request.high):
        request.values[n_groups] = group = batch.block_group[entries.block[entry]]
        n_groups += group != last_group
        last_group = group
    return n_groups


@jit_inline
def write_value(request: ReportRequest, value: int) -> int:
    """Write the high and the low half of `value` to `request.values`. Return 2, or OVERFLOW."""
    if request.capacity < 2:
        return OVERFLOW
    request.values[0] = value >> 32
    request.values[1] = value
    return 2


@jit_internal
def write_ends(batch: BitmapBatch, entries: EntryStack, request: ReportRequest, with_starts: bool) -> int:
    """Write the end events of the idlist to `request.values`, each after its start if `with_starts`.

    Return the number of values, or OVERFLOW.
    """
    n_values = 0
    for entry in range(request.low, request.high):
        if n_values + 2 * BLOCK_SIZE > request.capacity:
            return OVERFLOW
        bits = entries.bits[entry]
        base_event = get_base_event(batch, entries, entry)
        while bits:
            request.values[n_values] = entries.start[entry]
            request.values[n_values + with_starts] = base_event + find_lowest_bit(bits)
            n_values += 1 + with_starts
            bits = clear_lowest_bit(bits)
    return n_values


@jit_internal
def write_occurrences(
    batch: BitmapBatch,
    entries: EntryStack,
    request: ReportRequest,
    transitions: TransitionTable,
    path: TraversalPath,
    depth: int,
    length: int,
    every_end: bool,
) -> int:
    """Write one occurrence for each group's first end event, or for every end event if `every_end`.

    The pattern has `depth` items in `length` events. Each occurrence is traced backwards along `path`,
    always to the latest possible predecessor. Return the number of values, or OVERFLOW.
    """
    max_occurrences = 0
    for entry in range(request.low, request.high):
        max_occurrences += count_set_bits(entries.bits[entry]) if every_end else 1
    if max_occurrences * (length + 1) > request.capacity:
        return OVERFLOW
    cursors = offset_pointer(request.values, max_occurrences * length)  # each occurrence's current entry
    n_occurrences = 0
    last_group = -1
    for entry in range(request.low, request.high):
        group = batch.block_group[entries.block[entry]]
        cursors[n_occurrences] = entry
        n_occurrences += count_set_bits(entries.bits[entry]) if every_end else group != last_group
        last_group = group
    events = offset_pointer(request.values, n_occurrences * (length - 1))
    k = 0
    while k < n_occurrences:
        entry = cursors[k]
        events[k] = get_first_event(batch, entries, entry)
        k += 1
        bits = clear_lowest_bit(entries.bits[entry]) if every_end else 0
        while bits:
            events[k] = get_base_event(batch, entries, entry) + find_lowest_bit(bits)
            cursors[k] = entry
            k += 1
            bits = clear_lowest_bit(bits)
    for node_depth in range(depth, 1, -1):
        if path.transition[node_depth] == SAME_EVENT:
            for k in range(n_occurrences):
                cursors[k] = entries.source[cursors[k]]
            continue
        successors = get_successor_ranges(transitions, path.transition[node_depth])
        high = path.high[node_depth - 1]
        next_events = events
        events = offset_pointer(events, -n_occurrences)
        for k in range(n_occurrences):
            entry = entries.source[entries.source[cursors[k]]]
            events[k], cursors[k] = find_latest_predecessor(
                batch, entries, entry, high, successors, next_events[k]
            )
    return n_occurrences * length


@jit_internal
def append_last_spans(
    batch: BitmapBatch, entries: EntryStack, request: ReportRequest, size: int, length: int
) -> int:
    """Append each group's latest start and end to `size` values of occurrences with `length` events each.

    Return the new number of values, or OVERFLOW. If starts are not tracked, they are 0.
    """
    n_groups = size // length
    if size == OVERFLOW or size + 2 * n_groups > request.capacity:
        return OVERFLOW
    index = size - 1
    last_group = -1
    for entry in range(request.low, request.high):  # a group's last entry overwrites its others
        group = batch.block_group[entries.block[entry]]
        index += group != last_group
        last_group = group
        request.values[index] = entries.start[entry]
        request.values[index + n_groups] = get_base_event(batch, entries, entry) + find_highest_bit(
            entries.bits[entry]
        )
    return size + 2 * n_groups
