"""The depth-first loop: expand the top task of the stack, record its extensions, and push them as tasks."""

import numpy as np

from seqframe._core import I_STEP
from seqframe._jit import (
    as_pointer,
    bisect_right_strided,
    copy_elements,
    int64,
    jit_inline,
    jit_internal,
    jit_kernel,
    load_atomic,
    mark_optsize,
    offset_pointer,
)
from seqframe._mining.closed_patterns.backscan import (
    EMIT_OUTPUT,
    PRUNE_SUBTREE,
    classify_extension,
    prepare_backscan,
)
from seqframe._mining.joins.bit_packing import get_extension_item, pack_extension, pack_pair
from seqframe._mining.joins.bitmaps.bitmap_expansion import expand_in_bitmap
from seqframe._mining.joins.cost_model import BitmapPolicy
from seqframe._mining.joins.extension_rules import (
    can_extend,
    can_lead_extend,
    extend_flags,
    extend_shape,
    meets_output_constraints,
)
from seqframe._mining.joins.root_expansion import expand_root
from seqframe._mining.joins.scans.scan_expansion import expand_by_scan
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase
from seqframe._mining.joins.subtree_cache import add_to_cache, copy_subtree
from seqframe._mining.joins.workspace import (
    CACHE_HIT,
    MOVED_TO_BITMAP,
    NEEDS_CAPACITY,
    NO_BITMAP,
    NOT_DEFERRED,
    PATH,
    TASKS,
    NodeBatch,
    Task,
    Workspace,
    request_capacity,
)
from seqframe._mining.planning.search_plan import SKIP_SUBTREE_FLAG, STARTS_WITH_FLAG, compute_rank_key

# Costs are in estimated nanoseconds, and exclude the join.
_TASK_COST = 50
_EXTENSION_COST = 20
_MIN_WORK_BEFORE_SHARING = 100_000  # about the cost of returning to Python
_compute_rank_key = jit_inline(compute_rank_key)


@jit_kernel
def search_depth_first(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    nodes: NodeBatch,
    policy: BitmapPolicy | None,
    only: int | None,
    per_event: bool | None,
    max_nodes: int,
    max_work: int,
    n_idle: np.ndarray,
) -> None:
    """Expand the tasks on the stack of `workspace` depth first, writing the frequent patterns to `nodes`.

    Returns when the stack is empty, `max_nodes` or `max_work` is reached, a buffer must grow, or `n_idle[0]`
    shows an idle thread to share with. The code for bitmaps (`policy`), closed or maximal patterns (`only`)
    and `per_event` counting is not compiled where that argument is None.
    """
    mark_optsize()
    database = as_pointer(database)
    constraints = as_pointer(constraints)
    workspace = as_pointer(workspace)
    nodes = as_pointer(nodes)
    state = workspace.state
    task = workspace.current_task[0]
    state.cache_start = state.cache_position
    while state.n_tasks and state.n_nodes < max_nodes and state.work < max_work:
        if state.work > _MIN_WORK_BEFORE_SHARING and state.n_tasks > 1 and load_atomic(as_pointer(n_idle)):
            return
        copy_elements(workspace.current_task, offset_pointer(workspace.tasks, state.n_tasks - 1), 1)
        state.idlist_hash = 0
        initial_work = state.work
        if not request_capacity(workspace, PATH, task.n_items + 1):
            return
        if task.n_items:
            workspace.path[task.n_items - 1] = pack_extension(task.extension_type, task.item)

        # `result` is the number of frequent extensions, or a negative status.
        if (
            _compute_rank_key(task.count, task.n_items + 1) < constraints.thresholds.min_rank_key[0]
            or task.deferred_at == state.n_long_patterns
        ):
            result = 0
        elif task.n_items == 0:
            result = expand_root(database, constraints, workspace, policy)
        elif policy is not None and task.sibling_masks != NO_BITMAP:
            result = expand_in_bitmap(database, constraints, workspace, task)
        else:
            result = expand_by_scan(database, constraints, workspace, task, policy, only, per_event)
        if result == CACHE_HIT:
            copy_subtree(workspace, nodes, task, database.n_classes)
            result = 0
        elif state.idlist_hash:
            add_to_cache(workspace, nodes, task)
        if result == MOVED_TO_BITMAP:
            continue
        # A repeated expansion counts once, so that the total work does not depend on how threads share tasks.
        if (
            result == NEEDS_CAPACITY
            or not request_capacity(workspace, TASKS, state.n_tasks + result * (1 + constraints.has_leads))
            or (only is not None and not prepare_backscan(database, workspace, task, result))
        ):
            state.work = initial_work
            return
        state.work = initial_work if task.n_processed else state.work + _TASK_COST + _EXTENSION_COST * result
        _process_extensions(database, constraints, workspace, nodes, task, result, only, per_event, max_work)


@jit_inline
def _process_extensions(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    nodes: NodeBatch,
    task: Task,
    n_extensions: int,
    only: int | None,
    per_event: bool | None,
    max_work: int,
) -> None:
    """Append the extensions that `constraints` allows to `nodes`; replace `task` with the extensible ones.

    With `only`, this returns early after `max_work`, and `task` stays on the stack to be resumed.
    """
    state = workspace.state
    n_items = task.n_items + 1
    n_classes = database.n_classes
    task_index = state.n_tasks - 1
    work_deadline = state.work + max_work
    reachable_flags = _compute_reachable_flags(constraints, workspace, task, n_extensions, per_event)
    if only is None:
        state.n_tasks = task_index
    for k in range(task.n_processed, n_extensions):
        node = state.n_nodes
        extension_type = workspace.extensions[k].extension_type
        item = workspace.extensions[k].item
        length, width = extend_shape(task.length, task.width, extension_type)
        flags = extend_flags(task.flags, extension_type, constraints.item_flags[item], length)
        count, n_supporting_classes = _copy_class_counts(
            offset_pointer(workspace.counts, k * n_classes),
            n_classes,
            offset_pointer(nodes.counts, node * n_classes),
        )
        if _compute_rank_key(count, n_items) < constraints.thresholds.min_rank_key[0]:
            continue
        if constraints.required_flags & ~(flags | reachable_flags):
            continue
        if (
            constraints.n_excluded_pairs
            and extension_type == I_STEP
            and _forms_excluded_pair(constraints, workspace.path, task, item)
        ):
            continue
        is_output = meets_output_constraints(constraints, flags, length, n_items)
        if only is not None:
            if state.work > work_deadline:
                workspace.tasks[task_index].n_processed = k
                return
            action = classify_extension(database, constraints, workspace, task, k, is_output, only)
            if action == PRUNE_SUBTREE:
                continue
            is_output = action == EMIT_OUTPUT
        nodes.parent[node] = task.node
        nodes.extension_type[node] = extension_type
        nodes.item[node] = item
        nodes.n_items[node] = n_items
        nodes.is_output[node] = is_output
        state.n_nodes = node + 1
        state.n_long_patterns += length >= constraints.min_length
        if can_extend(constraints, n_items, n_supporting_classes) and not (
            n_items == 1 and flags & SKIP_SUBTREE_FLAG
        ):
            child = workspace.tasks[state.n_tasks]
            child.node = nodes.first_node + node
            child.count = count
            child.flags = flags
            child.n_items = n_items
            child.length = length
            child.width = width
            # S-extensions are pushed after I-extensions, so their subtrees are searched first.
            is_deferred = (
                constraints.defers_i_extensions
                & (extension_type == I_STEP)
                & (length < constraints.min_length)
            )
            child.deferred_at = state.n_long_patterns if is_deferred else NOT_DEFERRED
            _push_task(workspace, child, k)
            if can_lead_extend(constraints, flags):
                _push_lead_task(workspace)
    if only is not None:
        state.n_tasks -= 1
        if task_index < state.n_tasks:
            copy_elements(
                offset_pointer(workspace.tasks, task_index), offset_pointer(workspace.tasks, state.n_tasks), 1
            )


@jit_inline
def _compute_reachable_flags(
    constraints: KernelConstraints,
    workspace: Workspace,
    task: Task,
    n_extensions: int,
    per_event: bool | None,
) -> int:
    """Return the constraint flags that later items can still give a descendant of `task`; -1 means all."""
    if per_event is not None and task.n_items == 0:  # an item too rare to start a pattern can still end one
        return -1
    if not constraints.prunes_by_flags or (
        constraints.requires_start_item and not task.flags & STARTS_WITH_FLAG
    ):
        return -1
    flags = 0
    for k in range(n_extensions):
        flags |= constraints.item_flags[workspace.extensions[k].item]
    return flags


@jit_inline
def _copy_class_counts(counts: np.ndarray, n_classes: int, target: np.ndarray) -> tuple[int, int]:
    """Copy `counts[:n_classes]` to `target`. Returns their sum and the number that are nonzero."""
    if n_classes == 1:
        target[0] = counts[0]
        return int64(counts[0]), int64(1)
    total = n_nonzero = 0
    for label in range(n_classes):
        target[label] = counts[label]
        total += counts[label]
        n_nonzero += counts[label] > 0
    return total, n_nonzero


@jit_inline
def _push_task(workspace: Workspace, child: Task, k: int) -> None:
    """Complete `child`, the slot just above the stack, with the item and idlist of extension `k`; push it."""
    state = workspace.state
    extension = workspace.extensions[k]
    child.extension_type = extension.extension_type
    child.item = extension.item
    child.extends_by_lead = child.n_processed = 0
    child.begin = extension.begin
    child.end = extension.end
    child.column = extension.column
    child.empty_scans = extension.empty_scans
    child.needs_intersection = 1
    child.arena_top = state.arena_top
    child.sibling_masks = state.sibling_masks
    state.n_tasks += 1


@jit_inline
def _push_lead_task(workspace: Workspace) -> None:
    """Push a copy of the top task whose extensions will be LEAD_STEPs, which start a rule's consequent."""
    state = workspace.state
    tasks = workspace.tasks
    copy_elements(offset_pointer(tasks, state.n_tasks), offset_pointer(tasks, state.n_tasks - 1), 1)
    tasks[state.n_tasks].extends_by_lead = 1
    state.n_tasks += 1


@jit_internal
def _forms_excluded_pair(constraints: KernelConstraints, path: np.ndarray, task: Task, item: int) -> bool:
    """Return whether `item` and an item in the last itemset of `task` are in `constraints.excluded_pairs`."""
    for index in range(task.n_items - task.width, task.n_items):
        pair = pack_pair(item, get_extension_item(path[index]))
        position = bisect_right_strided(constraints.excluded_pairs, 1, 0, constraints.n_excluded_pairs, pair)
        if position and constraints.excluded_pairs[position - 1] == pair:
            return True
    return False
