"""Allocation of a bitmap projection, and the move of a scanned task into one."""

import numpy as np

from seqframe._jit import as_records, jit_inline, jit_internal, mark_noinline, offset_pointer
from seqframe._mining.joins.bit_packing import mask_from
from seqframe._mining.joins.bitmaps.bitmap_builder import fill_bitmap, pack_column_key
from seqframe._mining.joins.bitmaps.bitmap_layout import (
    FIRST_EVENT,
    HEADER,
    compute_bitmap_words,
    view_bitmap,
)
from seqframe._mining.joins.bitmaps.block_idlists import ENTRY_WORDS
from seqframe._mining.joins.cost_model import BUILD_ROW_COST, BitmapPolicy, choose_lane_width
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase, ProjectionSize
from seqframe._mining.joins.workspace import (
    ARENA,
    BITMAP,
    GROUP_ROWS,
    MOVED_TO_BITMAP,
    NEEDS_CAPACITY,
    Workspace,
    request_capacity,
)


@jit_inline
def move_task_to_bitmap(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    policy: BitmapPolicy,
    n_extensions: int,
    max_words: float,
    size: ProjectionSize,
) -> int:
    """Build a bitmap projection of the current task's extension items, and point its stack entry at it.

    Returns MOVED_TO_BITMAP, NEEDS_CAPACITY, or 0 if the projection would be larger than `max_words`.
    """
    scanned = workspace.current_task[0]
    task = workspace.tasks[workspace.state.n_tasks - 1]
    n_columns = _write_column_keys(workspace, task.item, n_extensions)
    if compute_bitmap_words(database, n_columns, size, 0) > max_words:
        return 0
    idlist = offset_pointer(workspace.arena, scanned.begin)
    n_entries = scanned.end - scanned.begin
    end = create_bitmap(
        database, constraints, workspace, policy, idlist, n_entries, n_columns, size, scanned.arena_top
    )
    if end == NEEDS_CAPACITY:
        return NEEDS_CAPACITY
    task.begin = scanned.arena_top
    task.end = end
    task.arena_top = workspace.state.arena_top
    task.sibling_masks = workspace.state.sibling_masks
    task.column = task.needs_intersection = 0
    while view_bitmap(database, workspace.bitmap).items[task.column] != task.item:
        task.column += 1
    return MOVED_TO_BITMAP


@jit_inline
def _write_column_keys(workspace: Workspace, task_item: int, n_extensions: int) -> int:
    """Write `workspace.column_keys` for the distinct items of the extensions, and return their number.

    `task_item` gets a column too, so that the task's end events stay in the projection.
    """
    extensions = workspace.extensions
    has_column = workspace.column_of_item
    n_columns = 0
    for k in range(n_extensions):
        if not has_column[extensions[k].item]:
            workspace.column_keys[n_columns] = pack_column_key(extensions[k].item, extensions[k].count)
            n_columns = has_column[extensions[k].item] = n_columns + 1
    if not has_column[task_item]:
        workspace.column_keys[n_columns] = pack_column_key(task_item, 0)
        n_columns += 1
    for k in range(n_extensions):
        has_column[extensions[k].item] = 0
    return n_columns


@jit_internal
def create_bitmap(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    policy: BitmapPolicy,
    idlist: np.ndarray,
    n_entries: int,
    n_columns: int,
    size: ProjectionSize,
    arena_top: int,
) -> int:
    """Choose the layout of a bitmap projection for the current task, reserve its memory and fill it.

    The task's scan `idlist` is converted and written to the arena at `arena_top`, followed by sibling masks
    with every item set. Returns the end offset of the converted idlist, or NEEDS_CAPACITY.
    """
    mark_noinline()
    lane_width = choose_lane_width(database, constraints, policy, n_columns, size)
    n_mask_words = (n_columns + 63) >> 6
    if lane_width:  # each class starts a new word
        n_blocks = min(size.n_groups, size.n_groups // (64 // lane_width) + database.n_classes)
        n_events = 0
        n_planes = min(policy.max_window_events, size.max_group_length) if database.has_window else 1
        max_idlist_words = n_blocks * n_planes
    else:  # under a window, each end event may have its own window stop and so its own entry
        n_blocks = size.n_blocks
        n_events = FIRST_EVENT + size.n_events
        max_idlist_words = ENTRY_WORDS * (n_blocks + n_events * database.has_window)
    n_words = compute_bitmap_words(
        database, n_columns, size, size.max_group_length if lane_width and database.has_gaps else 0
    )
    if not (
        request_capacity(workspace, BITMAP, n_words)
        and request_capacity(workspace, ARENA, arena_top + max_idlist_words + 2 * n_mask_words)
        and request_capacity(workspace, GROUP_ROWS, size.n_rows + 1)
    ):
        return NEEDS_CAPACITY
    header = as_records(workspace.bitmap, HEADER)[0]
    header.n_columns = n_columns
    header.n_blocks = n_blocks
    header.n_events = n_events
    header.max_idlist_words = max_idlist_words
    header.lane_width = lane_width
    header.max_distance = 0
    header.prefix_length = workspace.current_task[0].length
    header.prefix_n_items = workspace.current_task[0].n_items
    workspace.state.n_bitmaps += 1
    end = fill_bitmap(database, workspace, idlist, n_entries, arena_top)
    for word in range(2 * n_mask_words):
        workspace.arena[end + word] = ~mask_from(n_columns - 64 * (word % n_mask_words))
    workspace.state.arena_top = end + 2 * n_mask_words
    workspace.state.sibling_masks = end
    workspace.state.work += n_words + BUILD_ROW_COST * size.n_rows
    return end
