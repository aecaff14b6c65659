"""Deciding closed and maximal patterns during a search without time bounds.

If an item can be inserted into a pattern in every supporting group, before the end of the pattern's first
occurrence, then it can be inserted into every extension too, and none of them is closed. This is the BackScan
pruning of Wang and Han's BIDE. The idlist of a sibling extension often reveals such an item cheaply.
"""

from seqframe._core import I_STEP
from seqframe._jit import as_int32_pointer, int64, jit_inline, jit_internal, offset_pointer
from seqframe._mining.closed_patterns.item_insertion import (
    IN_ALL_GROUPS,
    IN_ALL_GROUPS_BEFORE_END,
    IN_MIN_COUNT_GROUPS,
    EndEvents,
    can_insert_item,
    compute_scratch_size,
)
from seqframe._mining.joins.bit_packing import HASH_MULTIPLIER, get_window_stop, pack_extension
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase
from seqframe._mining.joins.workspace import EMBEDDINGS, Extension, Task, Workspace, request_capacity

# A pattern is not closed, or not maximal, if an item can be inserted under this criterion.
CLOSED = IN_ALL_GROUPS
MAXIMAL = IN_MIN_COUNT_GROUPS

PRUNE_SUBTREE, SKIP_OUTPUT, EMIT_OUTPUT = range(3)

_MAX_COMPARED_SIBLINGS = 200  # the first ones, which reached the threshold earliest in the scan
_ENTRY_COST = 3  # estimated nanoseconds per idlist entry of an extension
_SIBLING_COST = 2  # and per sibling that fails to dominate it
_DOMINATED = 0  # the signature of an extension that a sibling prunes


@jit_internal
def prepare_backscan(
    database: ProjectedDatabase, workspace: Workspace, task: Task, n_extensions: int
) -> bool:
    """Reserve scratch memory, and mark and free the extensions of `task` that a sibling dominates.

    Returns False if the workspace must grow first. This must precede `classify_extension`.
    """
    scratch_size = compute_scratch_size(task.length + 1, min(task.count, database.n_events))
    if not request_capacity(workspace, EMBEDDINGS, scratch_size):
        return False
    if task.n_items and n_extensions:
        for k in range(n_extensions):
            extension = workspace.extensions[k]
            workspace.signatures[k] = _compute_group_signature(workspace, extension)
            workspace.state.work += _ENTRY_COST * (extension.end - extension.begin)
        n_siblings = min(n_extensions, _MAX_COMPARED_SIBLINGS)
        for k in range(n_extensions):
            if _is_dominated(workspace, k, n_siblings):
                workspace.signatures[k] = _DOMINATED
            else:
                workspace.state.work += _SIBLING_COST * n_siblings
        _free_dominated_idlists(workspace, n_extensions)
    return True


@jit_inline
def classify_extension(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    task: Task,
    k: int,
    is_output: bool,
    criterion: int,
) -> int:
    """Return PRUNE_SUBTREE, SKIP_OUTPUT or EMIT_OUTPUT for extension `k` of `task`.

    `is_output` says whether it meets all other constraints, and `criterion` is CLOSED or MAXIMAL.
    """
    extension = workspace.extensions[k]
    counts = offset_pointer(workspace.counts, k * database.n_classes)
    if task.n_items == 0:
        start = database.idlist_offsets[extension.item]
        size = database.idlist_offsets[extension.item + 1] - start
        ends = EndEvents(offset_pointer(database.idlists, start), int64(1), size)
    elif workspace.signatures[k] == _DOMINATED:
        return PRUNE_SUBTREE
    else:  # the event is the low half of each idlist entry
        entries = as_int32_pointer(offset_pointer(workspace.arena, extension.begin))
        ends = EndEvents(entries, int64(2), extension.end - extension.begin)
    workspace.path[task.n_items] = pack_extension(extension.extension_type, extension.item)
    n_items = task.n_items + 1
    if can_insert_item(database, constraints, workspace, n_items, ends, counts, IN_ALL_GROUPS_BEFORE_END):
        return PRUNE_SUBTREE
    if is_output and not can_insert_item(database, constraints, workspace, n_items, ends, counts, criterion):
        return EMIT_OUTPUT
    return SKIP_OUTPUT


@jit_inline
def _compute_group_signature(workspace: Workspace, extension: Extension) -> int:
    """Return a 64-bit Bloom filter of the groups in the idlist of `extension`."""
    signature = 0
    for entry in range(extension.begin, extension.end):
        signature |= 1 << (get_window_stop(workspace.arena[entry]) * HASH_MULTIPLIER >> 58 & 63)
    return signature


@jit_inline
def _is_dominated(workspace: Workspace, k: int, n_siblings: int) -> bool:
    """Return whether the item of one of the first `n_siblings` always precedes that of extension `k`.

    Dominated siblings are skipped, because dominance is transitive.
    """
    extension = workspace.extensions[k]
    for j in range(n_siblings):
        if workspace.signatures[k] & ~workspace.signatures[j] == 0:
            sibling = workspace.extensions[j]
            if extension.extension_type != I_STEP:
                if _ends_earlier_in_all_groups(workspace, sibling, extension):
                    return True
            elif (
                sibling.extension_type == I_STEP
                and sibling.item < extension.item
                and _is_idlist_superset(workspace, sibling, extension)
            ):
                return True
    return False


@jit_inline
def _ends_earlier_in_all_groups(workspace: Workspace, sibling: Extension, extension: Extension) -> bool:
    """Return whether, in every group of `extension`, `sibling` has an end event before its first one."""
    arena = workspace.arena
    entry = extension.begin
    sibling_entry = sibling.begin
    while entry < extension.end and sibling_entry < sibling.end and arena[sibling_entry] < arena[entry]:
        is_same_group = get_window_stop(arena[sibling_entry]) == get_window_stop(arena[entry])
        entry += is_same_group
        sibling_entry += not is_same_group
    return entry == extension.end


@jit_inline
def _is_idlist_superset(workspace: Workspace, sibling: Extension, extension: Extension) -> bool:
    """Return whether the idlist of `sibling` contains every entry of the idlist of `extension`."""
    arena = workspace.arena
    entry = extension.begin
    sibling_entry = sibling.begin
    while entry < extension.end and sibling_entry < sibling.end and arena[sibling_entry] <= arena[entry]:
        entry += arena[sibling_entry] == arena[entry]
        sibling_entry += 1
    return entry == extension.end


@jit_inline
def _free_dominated_idlists(workspace: Workspace, n_extensions: int) -> None:
    """Compact the arena to the idlists of the extensions that are not dominated.

    Otherwise a long pattern would retain the idlists of all siblings at every depth.
    """
    arena_top = workspace.extensions[0].begin
    for k in range(n_extensions):
        extension = workspace.extensions[k]
        if workspace.signatures[k] != _DOMINATED:
            size = extension.end - extension.begin
            for offset in range(size * (arena_top < extension.begin)):
                workspace.arena[arena_top + offset] = workspace.arena[extension.begin + offset]
            extension.begin = arena_top
            arena_top = extension.end = arena_top + size
    workspace.state.arena_top = arena_top
