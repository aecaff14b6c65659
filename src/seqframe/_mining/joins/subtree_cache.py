"""A cache that copies a pattern's subtree from an earlier pattern instead of searching it again.

A pattern's extensions depend only on its last item and its idlist. At low counts many patterns share both: if
{A} -> {B} -> {C} ends at the same events as {A} -> {C}, their subtrees are equal. Each thread keeps its most
recent idlists in a ring buffer, indexed by a hash table. The descendants of a task that one kernel call finds
are contiguous in its `NodeBatch`, so they can be copied.
"""

import numpy as np

from seqframe._jit import as_records, copy_elements, jit_inline, jit_internal, mark_noinline, offset_pointer
from seqframe._mining.joins.bit_packing import HASH_MULTIPLIER, pack_pair
from seqframe._mining.joins.workspace import NO_BITMAP, NodeBatch, Task, Workspace, make_record_dtype

_SLOT_BITS = 13
_RING_CAPACITY = 2**16  # words
_MAX_IDLIST_WORDS = 2**12  # longer idlists are not cached
# A lookup costs one credit and each copied node earns some. At zero credit, lookups pause.
_CREDIT_PER_NODE = 3
INITIAL_CREDIT = 1_000
_PAUSED_LOOKUPS = 10_000  # the length of a pause, and the maximum credit
_COPY_COST = 4  # nanoseconds per node


class CacheRecord:
    """An expanded task in the ring buffer. Its idlist follows it."""

    key: int  # see `_compute_key`
    size: int  # of the idlist, in words
    node: int
    n_items: int
    first_descendant: int  # node id


class CacheSlot:
    """A slot of the hash table."""

    idlist_hash: int
    position: int  # of the CacheRecord, as a `State.cache_position`, which does not wrap around


_CACHE_RECORD = make_record_dtype(CacheRecord)
_RECORD_WORDS = _CACHE_RECORD.itemsize // 8
N_SLOTS = 2**_SLOT_BITS
RING_WORDS = (
    _RING_CAPACITY + _RECORD_WORDS + _MAX_IDLIST_WORDS
)  # the last record runs over instead of wrapping


@jit_inline
def _compute_key(workspace: Workspace, task: Task) -> int:
    """Pack the last item of `task` with the serial number of its bitmap projection (0 for none)."""
    return pack_pair(task.item, (1 + workspace.state.n_bitmaps) * (task.sibling_masks != NO_BITMAP))


@jit_inline
def _get_slot_index(workspace: Workspace) -> int:
    """Return the hash table index for the current task: the top bits of `state.idlist_hash`."""
    return workspace.state.idlist_hash >> (64 - _SLOT_BITS) & (N_SLOTS - 1)


@jit_inline
def is_subtree_cached(workspace: Workspace, task: Task) -> bool:
    """Return whether this kernel call has cached a task with the same last item and idlist as `task`.

    Sets `state.idlist_hash`, unless lookups are paused for lack of credit.
    """
    state = workspace.state
    idlist = offset_pointer(workspace.arena, task.begin)
    size = task.end - task.begin
    state.cache_credit = state.cache_credit - 1 if state.cache_credit > -_PAUSED_LOOKUPS else INITIAL_CREDIT
    if state.cache_credit < 0:
        return False
    state.idlist_hash = (
        (idlist[0] * HASH_MULTIPLIER + idlist[size >> 1]) * HASH_MULTIPLIER + idlist[size - 1] + size
    ) * HASH_MULTIPLIER
    slot = workspace.cache_slots[_get_slot_index(workspace)]
    if slot.idlist_hash != state.idlist_hash or slot.position < max(
        state.cache_start, state.cache_position - _RING_CAPACITY
    ):
        return False
    words = offset_pointer(workspace.cache_ring, slot.position & (_RING_CAPACITY - 1))
    record = as_records(words, _CACHE_RECORD)[0]
    has_same_key = (record.key == _compute_key(workspace, task)) & (record.size == size)
    return has_same_key and _are_words_equal(offset_pointer(words, _RECORD_WORDS), idlist, size)


@jit_internal
def _are_words_equal(left: np.ndarray, right: np.ndarray, size: int) -> bool:
    """Return whether `left[:size]` equals `right[:size]`."""
    mark_noinline()
    difference = 0
    for k in range(size):
        difference |= left[k] ^ right[k]
    return difference == 0


@jit_inline
def add_to_cache(workspace: Workspace, nodes: NodeBatch, task: Task) -> None:
    """Cache `task` and its idlist, unless that is too long. `is_subtree_cached` must have set the hash."""
    state = workspace.state
    size = task.end - task.begin
    if size <= _MAX_IDLIST_WORDS:
        words = offset_pointer(workspace.cache_ring, state.cache_position & (_RING_CAPACITY - 1))
        slot = workspace.cache_slots[_get_slot_index(workspace)]
        record = as_records(words, _CACHE_RECORD)[0]
        record.key = _compute_key(workspace, task)
        record.size = size
        record.node = task.node
        record.n_items = task.n_items
        record.first_descendant = nodes.first_node + state.n_nodes
        copy_elements(offset_pointer(words, _RECORD_WORDS), offset_pointer(workspace.arena, task.begin), size)
        slot.idlist_hash = state.idlist_hash
        slot.position = state.cache_position
        state.cache_position += _RECORD_WORDS + size


@jit_inline
def copy_subtree(workspace: Workspace, nodes: NodeBatch, task: Task, n_classes: int) -> None:
    """Append the descendants of the task that `is_subtree_cached` found to `nodes`, as those of `task`.

    This can at most double the number of nodes in the batch.
    """
    position = workspace.cache_slots[_get_slot_index(workspace)].position
    record = as_records(offset_pointer(workspace.cache_ring, position & (_RING_CAPACITY - 1)), _CACHE_RECORD)[
        0
    ]
    state = workspace.state
    source = first = record.first_descendant - nodes.first_node
    stop = state.n_nodes
    shift = stop - first
    extra_items = task.n_items - record.n_items
    while source < stop and (nodes.parent[source] >= record.first_descendant) | (
        nodes.parent[source] == record.node
    ):
        target = source + shift
        parent = nodes.parent[source]
        nodes.parent[target] = task.node if parent == record.node else parent + shift
        nodes.extension_type[target] = nodes.extension_type[source]
        nodes.item[target] = nodes.item[source]
        nodes.is_output[target] = nodes.is_output[source]
        nodes.n_items[target] = nodes.n_items[source] + extra_items
        source += 1
    n_copied = source - first
    copy_elements(
        offset_pointer(nodes.counts, stop * n_classes),
        offset_pointer(nodes.counts, first * n_classes),
        n_copied * n_classes,
    )
    state.n_nodes = stop + n_copied
    state.work += _COPY_COST * n_copied
    state.cache_credit = min(state.cache_credit + _CREDIT_PER_NODE * n_copied + 1, _PAUSED_LOOKUPS)
