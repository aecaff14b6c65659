"""Testing whether one more item can be inserted into a pattern, in the groups that support it.

The item goes into a slot: slot 2 * j is a new itemset before itemset j, or after the last, and slot 2 * j + 1
is itemset j itself. It can be inserted in a group if it occurs between the leftmost embedding of the itemsets
before the slot and the rightmost embedding of those after it.

The matcher cannot do this: the test runs inside the search kernel, on the projected database, and needs both
embeddings of one group at a time. Without time bounds, each is a greedy scan.
"""

from typing import NamedTuple

import numpy as np

from seqframe._core import I_STEP
from seqframe._jit import as_records, int64, jit_inline, jit_internal, mark_noinline, offset_pointer
from seqframe._mining.joins.bit_packing import (
    get_extension_item,
    get_extension_type,
    get_high_half,
    get_low_half,
    get_row_item,
    pack_pair,
)
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase, get_first_row
from seqframe._mining.joins.workspace import Workspace, make_record_dtype
from seqframe._mining.planning.search_plan import ENDS_WITH_FLAG, STARTS_WITH_FLAG

# The criteria: in which of the pattern's groups the same item must be insertable into the same slot.
IN_ALL_GROUPS = 1
IN_MIN_COUNT_GROUPS = 2  # in as many as the threshold of some class
IN_ALL_GROUPS_BEFORE_END = 3  # in all, and before the end of the first occurrence

_EVENT_COST = 4  # estimated nanoseconds per event of a group that is embedded
_ROW_COST = 2  # and per row that is counted


class EndEvents(NamedTuple):
    """The sorted events at which occurrences of a pattern end: `events[k * stride]` for k below `size`."""

    events: np.ndarray
    stride: int
    size: int


class _TestState:
    """The mutable part of an `_InsertionTest`. Groups are embedded lazily, because most tests fail early."""

    n_embedded: int  # groups
    next_end: int  # the index in `EndEvents` at which the next group starts
    n_touched: int  # items in `Workspace.touched_items`


_STATE_DTYPE = make_record_dtype(_TestState)
_STATE_WORDS = _STATE_DTYPE.itemsize // 8


class _InsertionTest(NamedTuple):
    """One test of the pattern in `Workspace.path`. Its pointers are into `Workspace.embeddings`."""

    criterion: int
    ends: EndEvents
    length: int  # itemsets
    itemset_offsets: np.ndarray  # itemset j is path[itemset_offsets[j] : itemset_offsets[j + 1]]
    embeddings: np.ndarray  # see `_get_embeddings`
    state: np.ndarray  # one `_TestState`


@jit_inline
def compute_scratch_size(length: int, n_groups: int) -> int:
    """Return the words of `Workspace.embeddings` needed to test `length` itemsets in `n_groups` groups."""
    return _STATE_WORDS + (length + 1) * (1 + 2 * n_groups)


@jit_inline
def _get_embeddings(test: _InsertionTest, group: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the pointers `left` and `right` for the supporting group with index `group`.

    A new itemset before itemset j must lie strictly between the events `left[j]` and `right[j]`.
    """
    left = offset_pointer(test.embeddings, 2 * (test.length + 1) * group)
    return left, offset_pointer(left, test.length + 1)


@jit_internal
def can_insert_item(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    n_items: int,
    ends: EndEvents,
    counts: np.ndarray,
    criterion: int,
) -> bool:
    """Return whether some item can be inserted into the pattern `workspace.path[:n_items]` under `criterion`.

    `ends` are the end events of the pattern, and `counts` are its numbers of groups by class.
    """
    mark_noinline()
    test = _create_test(workspace, n_items, ends, criterion)
    before_end = criterion == IN_ALL_GROUPS_BEFORE_END
    if before_end and database.has_baskets and _has_item_in_all_end_events(database, workspace, test):
        return True
    per_class = criterion == IN_MIN_COUNT_GROUPS
    for slot in range(2 * (test.length - before_end), -1, -1 if database.has_baskets else -2):
        start = stop = 0
        for label in range(database.n_classes):
            stop += counts[label]
            if per_class or label + 1 == database.n_classes:
                min_count = int64(constraints.thresholds.min_counts[label]) if per_class else stop
                if _can_insert_into_slot(
                    database, constraints, workspace, test, slot, start, stop, min_count
                ):
                    return True
                start = stop
    return False


@jit_inline
def _create_test(workspace: Workspace, n_items: int, ends: EndEvents, criterion: int) -> _InsertionTest:
    """Lay out a test of `workspace.path[:n_items]` in the scratch memory, with no group embedded yet."""
    state = as_records(workspace.embeddings, _STATE_DTYPE)
    state[0].n_embedded = state[0].next_end = state[0].n_touched = 0
    offsets = offset_pointer(workspace.embeddings, _STATE_WORDS)
    length = 0
    for position in range(n_items):
        offsets[length] = position
        length += get_extension_type(workspace.path[position]) != I_STEP
    offsets[length] = n_items
    return _InsertionTest(criterion, ends, length, offsets, offset_pointer(offsets, length + 1), state)


@jit_inline
def _can_insert_into_slot(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    test: _InsertionTest,
    slot: int,
    group: int,
    stop: int,
    min_count: int,
) -> bool:
    """Return whether one item can be inserted into `slot` in `min_count` of the groups `group` to `stop - 1`.

    The scan stops as soon as the answer is certain.
    """
    state = test.state[0]
    max_count = 0
    while max_count < min_count <= max_count + stop - group:
        while state.n_embedded <= group:
            _embed_next_group(database, workspace, test)
        max_count = max(
            max_count, _count_insertable_items(database, constraints, workspace, test, slot, group)
        )
        group += 1
    for k in range(state.n_touched):
        workspace.insertion_counts[workspace.touched_items[k]] = 0
    state.n_touched = 0
    return max_count >= min_count


@jit_inline
def _count_insertable_items(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    test: _InsertionTest,
    slot: int,
    group: int,
) -> int:
    """Increment the count of each item that can be inserted into `slot` in `group`, and return the highest.

    `workspace.insertion_counts` packs each item's count with 1 + the last group that it was counted in.
    """
    j = slot >> 1
    is_i_step = slot & 1
    left, right = _get_embeddings(test, group)
    required_flags = constraints.required_flags & (
        STARTS_WITH_FLAG * (slot == 0) | ENDS_WITH_FLAG * (slot == 2 * test.length)
    )
    n_touched = test.state[0].n_touched
    max_count = n_rows = 0
    for event in range(left[j] + 1, right[j] + is_i_step):
        if is_i_step and not _contains_itemset(database, workspace, test, event, j):
            continue
        position, stop_position = test.itemset_offsets[j], test.itemset_offsets[j + is_i_step]
        for row in range(get_first_row(database, event), get_first_row(database, event + 1)):
            item = get_row_item(database.rows[row])
            n_rows += 1
            if position < stop_position and get_extension_item(workspace.path[position]) == item:
                position += 1  # the item is already in the itemset
            elif constraints.item_flags[item] & required_flags == required_flags:
                packed = workspace.insertion_counts[item]
                workspace.touched_items[n_touched] = item
                count = get_low_half(packed) + (get_high_half(packed) <= group)
                workspace.insertion_counts[item] = pack_pair(count, group + 1)
                n_touched += packed == 0
                max_count = max(max_count, count)
    test.state[0].n_touched = n_touched
    workspace.state.work += _ROW_COST * n_rows
    return max_count


@jit_inline
def _embed_next_group(database: ProjectedDatabase, workspace: Workspace, test: _InsertionTest) -> None:
    """Compute the leftmost and rightmost embeddings of the pattern in its next supporting group."""
    state = test.state[0]
    ends = test.ends
    left, right = _get_embeddings(test, state.n_embedded)
    event = first_end = int64(ends.events[state.next_end * ends.stride])
    group_stop = int64(database.group_stop[first_end])
    while event >= 0 and database.group_stop[event] == group_stop:
        event -= 1
    left[0] = event
    for j in range(test.length):
        event += 1
        while not _contains_itemset(database, workspace, test, event, j):
            event += 1
        left[j + 1] = event
    event = right[test.length] = first_end + 1 if test.criterion == IN_ALL_GROUPS_BEFORE_END else group_stop
    for j in range(test.length - 1, -1, -1):
        event -= 1
        while not _contains_itemset(database, workspace, test, event, j):
            event -= 1
        right[j] = event
    state.n_embedded += 1
    while state.next_end < ends.size and ends.events[state.next_end * ends.stride] < group_stop:
        state.next_end += 1
    n_rows = get_first_row(database, group_stop) - get_first_row(database, left[0] + 1)
    workspace.state.work += _EVENT_COST * (group_stop - left[0]) + n_rows * database.has_baskets


@jit_inline
def _contains_itemset(
    database: ProjectedDatabase, workspace: Workspace, test: _InsertionTest, event: int, j: int
) -> bool:
    """Return whether `event` contains every item of itemset `j` of the pattern under test."""
    if not database.has_baskets:
        return get_row_item(database.rows[event]) == get_extension_item(workspace.path[j])
    position, stop_position = test.itemset_offsets[j], test.itemset_offsets[j + 1]
    for row in range(database.row_offsets[event], database.row_offsets[event + 1]):
        item = get_row_item(database.rows[row])
        expected = get_extension_item(workspace.path[position])
        position += item == expected
        if position == stop_position or item > expected:
            break
    return position == stop_position


@jit_inline
def _has_item_in_all_end_events(
    database: ProjectedDatabase, workspace: Workspace, test: _InsertionTest
) -> bool:
    """Return whether all end events share an item that precedes the last item and is not in its itemset.

    Here `workspace.insertion_counts` has the number of leading end events that contain each item, or -1 for
    the items of the last itemset.
    """
    counts = workspace.insertion_counts
    ends = test.ends
    for position in range(test.itemset_offsets[test.length - 1], test.itemset_offsets[test.length]):
        counts[get_extension_item(workspace.path[position])] = -1
    last_item = get_extension_item(workspace.path[test.itemset_offsets[test.length] - 1])
    k = 0
    is_shared = True
    while is_shared and k < ends.size:
        row = database.row_offsets[ends.events[k * ends.stride]]
        is_shared = False
        while get_row_item(database.rows[row]) < last_item:
            item = get_row_item(database.rows[row])
            if counts[item] == k:
                counts[item] = k + 1
                is_shared = True
            row += 1
        k += 1
    for row in range(database.row_offsets[ends.events[0]], database.row_offsets[ends.events[0] + 1]):
        counts[get_row_item(database.rows[row])] = 0
    return is_shared
