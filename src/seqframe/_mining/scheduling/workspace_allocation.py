"""Allocation and growth of one thread's workspace."""

from typing import Any

import numpy as np

from seqframe._jit import allocator
from seqframe._mining.joins import subtree_cache
from seqframe._mining.joins.bit_packing import INT32_MAX
from seqframe._mining.joins.search_inputs import ProjectedDatabase
from seqframe._mining.joins.workspace import (
    ARENA,
    BITMAP,
    BUFFERS,
    CANDIDATES,
    EMBEDDINGS,
    GROUP_ROWS,
    MASK_EVENTS,
    NO_BITMAP,
    NOT_DEFERRED,
    PATH,
    SPANS,
    TASKS,
    Extension,
    GroupRow,
    MaskEvent,
    Span,
    State,
    Task,
    Workspace,
    make_record_dtype,
)

GROWTH_FACTOR = 1.5  # a grown buffer's capacity, as a multiple of the requested size
_INITIAL_CAPACITY = 2**12
_STATE = make_record_dtype(State)
_TASK = make_record_dtype(Task)
_EXTENSION = make_record_dtype(Extension)
_CACHE_SLOT = make_record_dtype(subtree_cache.CacheSlot)
# For each growable buffer: the dtype of each of its `Workspace` fields.
_BUFFER_DTYPES: frozendict[int, dict[str, Any]] = frozendict(
    {
        ARENA: {"arena": np.int64},
        BITMAP: {"bitmap": np.int64},
        TASKS: {"tasks": _TASK},
        PATH: {"path": np.int64},
        SPANS: {"spans": make_record_dtype(Span)},
        CANDIDATES: {"candidate_rows": np.int32, "candidate_spans": np.int32, "selected_rows": np.int64},
        MASK_EVENTS: {"mask_events": make_record_dtype(MaskEvent)},
        GROUP_ROWS: {"group_rows": make_record_dtype(GroupRow), "group_events": np.int32},
        EMBEDDINGS: {"embeddings": np.int64},
    }
)
_PERSISTENT_BUFFERS = (ARENA, TASKS, PATH)  # their content is copied when they grow


def allocate_workspace(database: ProjectedDatabase) -> Workspace:
    """Return a workspace for searching `database`, with an empty task stack."""
    n_items = database.n_items
    max_extensions = 3 * n_items  # I-extensions, S-extensions, and the items beyond a maximum gap
    capacities = _choose_initial_capacities(database)
    state = np.zeros(1, _STATE)[0]
    state.cache_credit = subtree_cache.INITIAL_CREDIT
    return Workspace(
        state=state,
        capacities=capacities,
        requested_capacities=np.zeros(len(BUFFERS), np.int64),
        current_task=np.zeros(1, _TASK),
        item_counters=np.zeros(n_items, np.int64),
        cache_ring=allocator.allocate_array(subtree_cache.RING_WORDS, np.int64),
        cache_slots=np.zeros(subtree_cache.N_SLOTS, _CACHE_SLOT),
        extensions=allocator.allocate_array(max_extensions, _EXTENSION),
        counts=np.empty((max_extensions, database.n_classes), np.int32),
        frequent_items=np.empty(n_items + 1, np.int32),
        extension_of_item=np.zeros(n_items, np.int32),
        column_keys=np.empty(n_items, np.int64),
        column_of_item=np.zeros(n_items, np.int32),
        mask_counts=np.zeros((database.n_classes, 64), np.int32),
        write_cursors=np.empty(64, np.int64),
        signatures=np.empty(max_extensions, np.int64),
        insertion_counts=np.zeros(n_items, np.int64),
        touched_items=np.empty(n_items + 1, np.int32),
        **{
            name: allocator.allocate_array(capacities[buffer], dtype)
            for buffer, dtypes in _BUFFER_DTYPES.items()
            for name, dtype in dtypes.items()
        },
    )


def _choose_initial_capacities(database: ProjectedDatabase) -> np.ndarray:
    """Return a capacity per buffer that suffices to scan the longest item idlist under tight bounds.

    Starting smaller would be slower, because each growth repeats an expansion.
    """
    capacities = np.full(len(BUFFERS), _INITIAL_CAPACITY)
    capacities[TASKS] = _INITIAL_CAPACITY // 4 + database.n_first_items
    if len(database.idlists):
        max_entries = np.diff(database.idlist_offsets).max()
        capacities[[SPANS, ARENA, CANDIDATES]] += max_entries, 3 * max_entries, 4 * max_entries
    return capacities


def allocate_root_workspace(database: ProjectedDatabase) -> Workspace:
    """Return a workspace whose only task is the empty pattern."""
    root = np.zeros(1, _TASK)
    root["count"] = INT32_MAX
    root["sibling_masks"] = NO_BITMAP
    root["deferred_at"] = NOT_DEFERRED
    return replace_tasks(allocate_workspace(database), root)


def grow_buffers(workspace: Workspace) -> Workspace:
    """Return `workspace` with every buffer grown to hold its requested size, and the requests cleared."""
    for buffer in np.flatnonzero(workspace.requested_capacities > workspace.capacities).tolist():
        capacity = workspace.capacities[buffer] = int(workspace.requested_capacities[buffer] * GROWTH_FACTOR)
        for name, dtype in _BUFFER_DTYPES[buffer].items():
            old = getattr(workspace, name)
            new: Any = np.empty(capacity, dtype)
            if buffer in _PERSISTENT_BUFFERS:
                n_used = (
                    get_pending_tasks(workspace)["arena_top"].max(initial=0) if buffer == ARENA else len(old)
                )
                view_as_bytes(new)[:n_used] = view_as_bytes(old)[:n_used]
            workspace = workspace._replace(**{name: new})
    workspace.requested_capacities[:] = 0
    return workspace


def view_as_bytes(records: np.ndarray) -> np.ndarray:
    """Return a view of `records` as opaque elements, which numpy copies whole instead of field by field."""
    return records.view(f"V{records.itemsize}")


def get_pending_tasks(workspace: Workspace) -> np.ndarray:
    """Return a view of the tasks on the stack of `workspace`, oldest first."""
    return workspace.tasks[: workspace.state.n_tasks]


def replace_tasks(workspace: Workspace, tasks: np.ndarray) -> Workspace:
    """Return `workspace`, grown if necessary, with `tasks` as its whole stack."""
    workspace.requested_capacities[TASKS] = len(tasks)
    workspace = grow_buffers(workspace)
    workspace.state.n_tasks = len(tasks)
    view_as_bytes(workspace.tasks)[: len(tasks)] = view_as_bytes(tasks)
    return workspace
