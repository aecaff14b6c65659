"""Expansion of a task by one scan per extension type, or its move into a new bitmap projection."""

from typing import NamedTuple

from seqframe._core import I_STEP, LEAD_STEP, S_STEP
from seqframe._jit import as_int32_pointer, jit_inline, offset_pointer
from seqframe._mining.joins.bitmaps.bitmap_setup import move_task_to_bitmap
from seqframe._mining.joins.cost_model import CANDIDATE_COST, ENTRY_COST, BitmapPolicy, compute_bitmap_budget
from seqframe._mining.joins.extension_rules import (
    can_i_extend,
    can_lead_extend,
    can_s_extend,
    count_missing_events,
    get_lowest_min_count,
)
from seqframe._mining.joins.scans.candidate_rows import (
    ROW_PADDING,
    append_frequent_items,
    clear_selection,
    count_extensions_by_class,
    make_scan_context,
    select_rows,
)
from seqframe._mining.joins.scans.per_event_idlists import (
    gather_event_i_candidates,
    gather_event_s_candidates,
    load_event_idlist,
    view_event_idlist,
    write_event_idlists,
)
from seqframe._mining.joins.scans.per_group_idlists import (
    PREFETCH_DISTANCE,
    assign_unit_ranges,
    count_extensible_groups,
    gather_group_i_candidates,
    gather_group_s_candidates,
    load_group_idlist,
    write_group_idlists,
)
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase, ProjectedRanges
from seqframe._mining.joins.subtree_cache import is_subtree_cached
from seqframe._mining.joins.workspace import (
    ARENA,
    CACHE_HIT,
    CANDIDATES,
    NEEDS_CAPACITY,
    NO_BITMAP,
    SPANS,
    Task,
    Workspace,
    request_capacity,
)
from seqframe._mining.planning.search_plan import MIN_LOOKAHEAD_EVENTS


class _ScanResult(NamedTuple):
    """The outcome of counting the candidates of one extension type."""

    extension_type: int
    n_candidates: int  # rows gathered, or NEEDS_CAPACITY
    first: int  # the scan found `workspace.extensions[first:stop]`
    stop: int


_EMPTY_SCAN = _ScanResult(0, 0, 0, 0)
_EMPTY_I_SCAN, _EMPTY_S_SCAN = 1, 2  # the bits of `Task.empty_scans`


@jit_inline
def expand_by_scan(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    task: Task,
    policy: BitmapPolicy | None,
    only: int | None,
    per_event: bool | None,
) -> int:
    """Find the frequent extensions of `task` by scanning, and write them to `workspace.extensions`.

    Returns their number, NEEDS_CAPACITY, CACHE_HIT, or MOVED_TO_BITMAP if `policy` prefers a bitmap
    projection. With `policy=None`, the extensions' idlists lie in the arena in the order of the extensions.
    """
    i_extends = database.has_baskets & can_i_extend(constraints, task.width) & (task.extends_by_lead == 0)
    s_extends = can_s_extend(constraints, task.length, task.flags)
    if policy is None:
        i_extends &= task.empty_scans & _EMPTY_I_SCAN == 0
        s_extends &= (task.empty_scans & _EMPTY_S_SCAN == 0) | (task.extends_by_lead != 0)
    if not (i_extends | s_extends):
        return 0
    if task.n_items == 1 and not _load_item_idlist(database, workspace, task, per_event):
        return NEEDS_CAPACITY
    # End events without successors have been dropped, so the idlist can be shorter than the count.
    min_groups = 1 if database.is_weighted else get_lowest_min_count(database, constraints)
    if task.end - task.begin < (min_groups if per_event is None else 1):
        return 0
    n_missing = count_missing_events(constraints, database.has_baskets, task.length, task.n_items)
    if per_event is None and n_missing >= MIN_LOOKAHEAD_EVENTS:
        n_extensible = count_extensible_groups(
            offset_pointer(workspace.arena, task.begin), task.end - task.begin, n_missing
        )
        if n_extensible < min_groups:
            return 0
    if constraints.caches_subtrees and is_subtree_cached(workspace, task):
        return CACHE_HIT

    i_scan = s_scan = _EMPTY_SCAN
    gaps, extension_type = (database.leads, LEAD_STEP) if task.extends_by_lead else (database.gaps, S_STEP)
    workspace.state.arena_top = task.arena_top
    workspace.state.sibling_masks = NO_BITMAP
    if i_extends:
        i_scan = _run_scan(database, constraints, workspace, I_STEP, gaps, 0, per_event)
        if policy is None and i_scan.first < i_scan.stop:  # no bitmap can follow, so write the idlists now
            if not _write_extensions(database, constraints, workspace, i_scan, only, per_event):
                return NEEDS_CAPACITY
            i_scan = _ScanResult(i_scan.extension_type, i_scan.n_candidates, i_scan.stop, i_scan.stop)
    if s_extends:
        s_scan = _run_scan(database, constraints, workspace, extension_type, gaps, i_scan.stop, per_event)
    n_extensions = max(i_scan.stop, s_scan.stop)
    if min(i_scan.n_candidates, s_scan.n_candidates) == NEEDS_CAPACITY:
        return NEEDS_CAPACITY
    if n_extensions == 0:
        return 0

    has_s_rows = True  # the workspace holds the candidate rows of the latest scan only
    if policy is not None and _can_use_bitmap(constraints, task, s_extends):
        max_words, size = compute_bitmap_budget(
            database, workspace, policy, i_scan.n_candidates + s_scan.n_candidates, n_extensions
        )
        if max_words > 0:
            has_s_rows = not (s_extends & gaps.has_max_gap)
            n_for_bitmap = (
                n_extensions
                if has_s_rows
                else _scan_without_max_gap(database, constraints, workspace, n_extensions)
            )
            if n_for_bitmap == NEEDS_CAPACITY:
                return NEEDS_CAPACITY
            status = move_task_to_bitmap(
                database, constraints, workspace, policy, n_for_bitmap, max_words, size
            )
            if status:
                return status

    for scan, has_rows in ((s_scan, has_s_rows), (i_scan, not s_extends)):
        if scan.first < scan.stop:
            if not has_rows:
                _gather_candidates(database, workspace, scan.extension_type, gaps, per_event)
            if not _write_extensions(database, constraints, workspace, scan, only, per_event):
                return NEEDS_CAPACITY
    if policy is None:
        allows_s_step = can_s_extend(constraints, task.length, task.flags)
        _mark_empty_scans(workspace, 0, i_scan.stop, allows_s_step & (n_extensions == i_scan.stop))
        _mark_empty_scans(workspace, i_scan.stop, n_extensions, False)
    return n_extensions


@jit_inline
def _mark_empty_scans(workspace: Workspace, first: int, stop: int, has_empty_s_scan: bool) -> None:
    """Set `empty_scans` for the extensions `range(first, stop)`, which are all those of one type.

    Only a sibling's greater item can join an extension's itemset, so the greatest has no I-extension. And
    if a pattern has no S-extension, as `has_empty_s_scan` says, then its I-extensions have none either.
    """
    extensions = workspace.extensions
    max_item = 0
    for k in range(first, stop):
        max_item = max(max_item, extensions[k].item)
    for k in range(first, stop):
        is_greatest = extensions[k].item == max_item
        extensions[k].empty_scans = _EMPTY_I_SCAN * is_greatest | _EMPTY_S_SCAN * has_empty_s_scan


@jit_inline
def _load_item_idlist(
    database: ProjectedDatabase, workspace: Workspace, task: Task, per_event: bool | None
) -> bool:
    """Copy the idlist of the single-item `task` into the arena. Returns False if the arena is too small."""
    task.begin = task.arena_top
    if per_event is None:
        task.end = task.arena_top = load_group_idlist(database, workspace, task.item, task.begin)
    else:
        task.end = task.arena_top = load_event_idlist(database, workspace, task.item, task.begin)
    return task.end != NEEDS_CAPACITY


@jit_inline
def _can_use_bitmap(constraints: KernelConstraints, task: Task, s_extends: bool) -> bool:
    """Return whether a bitmap projection could serve the subtree of `task`, which must be two levels deep.

    A bitmap has no lead ranges, and needs the items of an S-extension scan unless `max_length` is reached.
    """
    has_all_items = s_extends | (task.length == constraints.max_length)
    return (
        (task.n_items + 1 < constraints.max_items)
        & has_all_items
        & (not can_lead_extend(constraints, task.flags))
    )


@jit_inline
def _run_scan(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    extension_type: int,
    gaps: ProjectedRanges,
    first: int,
    per_event: bool | None,
) -> _ScanResult:
    """Write the current task's frequent extensions of one type to `workspace.extensions[first:]`."""
    n_candidates = _gather_candidates(database, workspace, extension_type, gaps, per_event)
    stop = append_frequent_items(
        database, constraints, workspace, extension_type, n_candidates, first, per_event
    )
    return _ScanResult(extension_type, n_candidates, first, stop)


@jit_inline
def _scan_without_max_gap(
    database: ProjectedDatabase, constraints: KernelConstraints, workspace: Workspace, n_extensions: int
) -> int:
    """Append the items that are frequent at any distance after the current task, which a bitmap must include.

    Returns the new number of extensions, or NEEDS_CAPACITY.
    """
    gaps = ProjectedRanges(database.gaps.first, database.gaps.stop, database.gaps.has_min_gap, False)
    scan = _run_scan(database, constraints, workspace, S_STEP, gaps, n_extensions, None)
    return NEEDS_CAPACITY if scan.n_candidates == NEEDS_CAPACITY else scan.stop


@jit_inline
def _gather_candidates(
    database: ProjectedDatabase,
    workspace: Workspace,
    extension_type: int,
    gaps: ProjectedRanges,
    per_event: bool | None,
) -> int:
    """Gather the current task's spans and candidate rows for `extension_type` into the workspace.

    Returns the number of rows, or NEEDS_CAPACITY.
    """
    task = workspace.current_task[0]
    context = make_scan_context(database, workspace)
    idlist = offset_pointer(workspace.arena, task.begin)
    n_words = task.end - task.begin
    # Per event, a span can start at either bound of a successor range, and at each start's window stop.
    if not request_capacity(workspace, SPANS, n_words if per_event is None else n_words + task.count):
        return NEEDS_CAPACITY
    if per_event is None:
        if not request_capacity(workspace, ARENA, task.end + 2 * PREFETCH_DISTANCE):
            return NEEDS_CAPACITY
        n_rows = (
            gather_group_i_candidates(context, idlist, n_words, task.item)
            if extension_type == I_STEP
            else gather_group_s_candidates(context, gaps, idlist, n_words)
        )
        if database.is_weighted:
            assign_unit_ranges(database.unit_ranges, workspace.spans, n_words)
    else:
        event_idlist = view_event_idlist(database, idlist, n_words, task.count)
        n_rows = (
            gather_event_i_candidates(context, event_idlist, task.item)
            if extension_type == I_STEP
            else gather_event_s_candidates(context, gaps, event_idlist)
        )
    workspace.state.work += ENTRY_COST * n_words + CANDIDATE_COST * n_rows
    return n_rows if request_capacity(workspace, CANDIDATES, n_rows + ROW_PADDING) else NEEDS_CAPACITY


@jit_inline
def _write_extensions(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    scan: _ScanResult,
    only: int | None,
    per_event: bool | None,
) -> bool:
    """Write the per-class counts of the extensions of `scan`, and their idlists if those will be read.

    The idlists go into the arena at `workspace.state.arena_top`. Returns False if the arena is too small.
    """
    task = workspace.current_task[0]
    state = workspace.state
    needs_idlists = only is not None or task.n_items + 1 < constraints.max_items
    n_candidates = scan.n_candidates * (needs_idlists | (database.n_classes > 1))
    selection = select_rows(workspace, n_candidates, scan.first, scan.stop)
    if database.n_classes > 1:
        count_extensions_by_class(database, selection, workspace.counts, scan.first, scan.stop, per_event)
    else:
        for k in range(scan.first, scan.stop):
            workspace.counts[k] = workspace.extensions[k].count
    if needs_idlists:
        if per_event is None:
            state.arena_top = write_group_idlists(
                database,
                workspace,
                selection,
                only is not None or database.has_baskets,
                scan.first,
                scan.stop,
            )
        else:
            window_stops = as_int32_pointer(offset_pointer(workspace.arena, task.begin))
            state.arena_top = write_event_idlists(
                database, workspace, window_stops, selection, scan.first, scan.stop, state.arena_top
            )
    clear_selection(workspace, scan.first, scan.stop)
    return state.arena_top != NEEDS_CAPACITY
