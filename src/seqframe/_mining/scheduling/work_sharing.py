"""Transfer of pending tasks from a busy thread to an idle one."""

import numpy as np

from seqframe._jit import allocator
from seqframe._mining.joins.workspace import ARENA, BITMAP, NO_BITMAP, NOT_DEFERRED, PATH, Workspace
from seqframe._mining.scheduling.workspace_allocation import (
    get_pending_tasks,
    grow_buffers,
    replace_tasks,
    view_as_bytes,
)


def count_shareable_tasks(workspace: Workspace) -> int:
    """Return how many tasks, from the bottom of the stack, may move to another thread; 0 for a single task.

    A deferred task and those above it must stay, because their results decide whether it is expanded.
    """
    tasks = get_pending_tasks(workspace)
    deferred = np.flatnonzero(tasks["deferred_at"] == workspace.state.n_long_patterns)
    return int(deferred[0]) if len(deferred) else len(tasks) * (len(tasks) > 1)


def transfer_tasks(source: Workspace, target: Workspace) -> Workspace:
    """Move every second shareable task of `source` to the idle `target`, and return the updated `target`.

    Their idlists and path are copied, and their bitmap projection is shared.
    """
    tasks = view_as_bytes(get_pending_tasks(source))
    n_shareable = count_shareable_tasks(source)
    moved = allocator.copy_array(tasks[:n_shareable:2]).view(source.tasks.dtype)
    kept = np.concatenate([tasks[1:n_shareable:2], tasks[n_shareable:]]).view(source.tasks.dtype)
    moved["deferred_at"] = NOT_DEFERRED
    n_words = target.requested_capacities[ARENA] = moved["arena_top"].max()
    depth = target.requested_capacities[PATH] = moved["n_items"].max()
    target = replace_tasks(grow_buffers(target), moved)
    target.arena[:n_words] = source.arena[:n_words]
    target.path[:depth] = source.path[:depth]
    replace_tasks(source, kept)
    if np.any(moved["sibling_masks"] != NO_BITMAP):
        # Both threads now read this bitmap. A capacity of 0 makes each allocate new memory for its next one.
        source.capacities[BITMAP] = target.capacities[BITMAP] = 0
        return target._replace(bitmap=source.bitmap)
    return target
