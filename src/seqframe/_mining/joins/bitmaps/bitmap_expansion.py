"""Expansion of a task in a bitmap projection: item masks count 64 candidates at once; a join is an AND."""

from typing import NamedTuple

import numpy as np

from seqframe._core import I_STEP
from seqframe._jit import (
    as_int32_pointer,
    bisect_right_strided,
    count_set_bits,
    find_lowest_bit,
    int64,
    jit_inline,
    offset_pointer,
)
from seqframe._mining.joins.bit_packing import INT32_MAX, mask_from, pack_tag
from seqframe._mining.joins.bitmaps.bitmap_layout import BitmapProjection, view_bitmap
from seqframe._mining.joins.bitmaps.block_idlists import (
    ENTRY_WORDS,
    MASK_PREFETCH_DISTANCE,
    count_block_intersection,
    count_extensible_block_groups,
    count_mask_bits,
    intersect_blocks,
    list_end_events,
    scatter_entries,
    view_entries,
    weigh_block_intersection,
    weigh_mask_bits,
    write_bounded_successors,
    write_first_end_successors,
)
from seqframe._mining.joins.bitmaps.packed_idlists import (
    count_packed_intersection,
    intersect_packed,
    write_gap_successors,
    write_unbounded_successors,
    write_window_successors,
)
from seqframe._mining.joins.extension_rules import (
    can_i_extend,
    can_s_extend,
    count_missing_events,
    get_lowest_min_count,
)
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase
from seqframe._mining.joins.subtree_cache import is_subtree_cached
from seqframe._mining.joins.workspace import (
    ARENA,
    CACHE_HIT,
    MASK_EVENTS,
    NEEDS_CAPACITY,
    MaskEvent,
    Task,
    Workspace,
    make_record_dtype,
    request_capacity,
)
from seqframe._mining.planning.search_plan import MIN_LOOKAHEAD_EVENTS

# Giving extensions their own, shorter idlists costs a pass over the parent's and a copy per group. On text
# and click data it is faster when at least this many are each in less than this fraction of its groups.
_MIN_RARE_EXTENSIONS = 7
_RARE_FRACTION = 1 / 4
_MASK_EVENT_STRIDE = make_record_dtype(MaskEvent).itemsize // 4  # in int32 elements


class _JoinSource(NamedTuple):
    """The events at which the extensions of one type can end, and how to count the candidates there."""

    extension_type: int
    begin: int  # the events are the idlist `arena[begin:end]`
    end: int
    masks: np.ndarray  # mask words by events: the items that can extend the pattern from each event
    n_mask_events: int  # in `workspace.mask_events`; 0 if `masks` is not used
    multiple_per_group: bool  # a group may have several mask events
    has_exact_masks: bool  # `masks` gives the exact counts, not upper bounds


@jit_inline
def expand_in_bitmap(
    database: ProjectedDatabase, constraints: KernelConstraints, workspace: Workspace, task: Task
) -> int:
    """Write the frequent extensions of `task`, which is in a bitmap projection, to `workspace.extensions`.

    Returns their number, NEEDS_CAPACITY or CACHE_HIT. From `task.arena_top`, the arena receives the masks of
    the S- and I-extension candidates (reduced to the frequent ones), the task's idlist, and its successors.
    """
    bitmap = view_bitmap(database, workspace.bitmap)
    arena = workspace.arena
    n_mask_words = bitmap.n_mask_words
    arena_top = task.arena_top + 2 * n_mask_words
    if not (
        request_capacity(workspace, ARENA, arena_top + 2 * bitmap.header[0].max_idlist_words + ENTRY_WORDS)
        and request_capacity(workspace, MASK_EVENTS, bitmap.n_events + MASK_PREFETCH_DISTANCE)
    ):
        return NEEDS_CAPACITY
    candidates = offset_pointer(arena, task.arena_top)
    has_s_candidates, n_i_candidates = _write_candidate_masks(
        database, bitmap, task, offset_pointer(arena, task.sibling_masks), candidates
    )
    s_extends = has_s_candidates & can_s_extend(constraints, task.length, task.flags)
    i_extends = (n_i_candidates > 0) & can_i_extend(constraints, task.width)
    if not (s_extends | i_extends):
        return 0

    workspace.state.work += task.end - task.begin
    if task.needs_intersection:
        task.begin, task.end = arena_top, _intersect_with_item(bitmap, arena, task, arena_top)
        arena_top = task.end
    if constraints.caches_subtrees and task.begin < task.end and is_subtree_cached(workspace, task):
        return CACHE_HIT
    n_missing = count_missing_events(constraints, database.has_baskets, task.length, task.n_items)
    if n_missing >= MIN_LOOKAHEAD_EVENTS and not (bitmap.lane_width or database.is_weighted):
        n_extensible = count_extensible_block_groups(
            view_entries(arena, task.begin), (task.end - task.begin) // ENTRY_WORDS, bitmap.blocks, n_missing
        )
        if n_extensible < get_lowest_min_count(database, constraints):
            return 0
    n_extensions = 0
    for extension_type in range(not i_extends, 1 + s_extends):  # I_STEP is 0 and S_STEP is 1
        if extension_type == I_STEP:
            source = _prepare_i_join(workspace, bitmap, task.begin, task.end, n_i_candidates)
        else:
            source = _prepare_s_join(
                database, workspace, bitmap, extension_type, task.begin, task.end, arena_top
            )
            arena_top = source.end
        for word in range(n_mask_words):
            first = n_extensions
            mask = offset_pointer(candidates, n_mask_words * (extension_type == I_STEP) + word)
            if mask[0]:
                n_extensions = _append_frequent(
                    database, constraints, workspace, bitmap, source, word, mask, n_extensions
                )
            if (
                n_extensions - first >= _MIN_RARE_EXTENSIONS
                and source.has_exact_masks
                and not (source.multiple_per_group or database.is_weighted)
            ):
                arena_top = _write_rare_idlists(
                    database, workspace, bitmap, source, word, first, n_extensions, arena_top
                )
    _record_frequent_pairs(database, bitmap, task, candidates)
    workspace.state.arena_top = arena_top
    workspace.state.sibling_masks = task.arena_top
    return n_extensions


@jit_inline
def _write_candidate_masks(
    database: ProjectedDatabase, bitmap: BitmapProjection, task: Task, siblings: np.ndarray, masks: np.ndarray
) -> tuple[bool, int]:
    """Write to `masks` the candidate items for the S-extensions of `task`, then those for its I-extensions.

    Candidates are the frequent `siblings`, minus the items that `_record_frequent_pairs` has ruled out.
    Returns whether there is any S-extension candidate, and the number of I-extension candidates.
    """
    n_mask_words = bitmap.n_mask_words
    s_candidates = n_i_candidates = 0
    recorded = offset_pointer(bitmap.candidate_masks, 2 * n_mask_words * task.column)
    # Each of these two is all ones if true. Under a maximum gap, any item can follow a new itemset.
    ignore_recorded = -int64(task.length == bitmap.header[0].prefix_length)
    ignore_siblings = -int64(database.gaps.has_max_gap & (task.extension_type != I_STEP))
    for word in range(n_mask_words):
        possible = siblings[word] | (ignore_siblings & ~mask_from(bitmap.n_columns - 64 * word))
        masks[word] = possible & (recorded[word] | ignore_recorded)
        s_candidates |= masks[word]
        if database.has_baskets:
            possible = (
                siblings[n_mask_words * (task.extension_type == I_STEP) + word]
                & bitmap.greater_masks[n_mask_words * task.column + word]
            )
            masks[n_mask_words + word] = possible & (recorded[n_mask_words + word] | ignore_recorded)
            n_i_candidates += count_set_bits(masks[n_mask_words + word])
    return s_candidates != 0, n_i_candidates


@jit_inline
def _record_frequent_pairs(
    database: ProjectedDatabase, bitmap: BitmapProjection, task: Task, frequent_masks: np.ndarray
) -> None:
    """If `task` is the bitmap's prefix plus one S-extension, store `frequent_masks` for its last item.

    An item that is infrequent after that pattern is also infrequent after every longer pattern in the
    projection with the same last item. Under a maximum gap this holds only for the empty prefix.
    """
    prefix_n_items = bitmap.header[0].prefix_n_items
    if (
        task.n_items == prefix_n_items + 1
        and task.extension_type != I_STEP
        and (prefix_n_items == 0 or not database.gaps.has_max_gap)
    ):
        for word in range(bitmap.n_mask_words * (1 + database.has_baskets)):
            bitmap.candidate_masks[2 * bitmap.n_mask_words * task.column + word] = frequent_masks[word]


@jit_inline
def _intersect_with_item(bitmap: BitmapProjection, arena: np.ndarray, task: Task, arena_top: int) -> int:
    """AND the inherited idlist of `task` with its item's bits into `arena[arena_top:]`.

    Returns the end offset.
    """
    item_bits = offset_pointer(bitmap.item_bits, task.column * bitmap.n_blocks)
    n_words = task.end - task.begin
    if not bitmap.lane_width:
        return arena_top + ENTRY_WORDS * intersect_blocks(
            view_entries(arena, task.begin), n_words // ENTRY_WORDS, item_bits, view_entries(arena, arena_top)
        )
    offset = 0
    while offset < n_words:
        plane = offset_pointer(arena, task.begin + offset)
        intersect_packed(plane, bitmap.n_blocks, item_bits, offset_pointer(arena, arena_top + offset))
        offset += bitmap.n_blocks
    return arena_top + n_words


@jit_inline
def _prepare_i_join(
    workspace: Workspace, bitmap: BitmapProjection, begin: int, end: int, n_candidates: int
) -> _JoinSource:
    """Return the join source for I-extensions: the idlist `arena[begin:end]` itself.

    Its end events are listed for counting by masks if that is cheaper than one AND per candidate.
    """
    n_events = 0
    if not bitmap.lane_width:
        idlist = view_entries(workspace.arena, begin)
        n_entries = (end - begin) // ENTRY_WORDS
        # An event's mask costs about three times an entry's AND, so sum the events of three sample entries.
        if n_candidates > (
            count_set_bits(idlist[0].bits)
            + count_set_bits(idlist[n_entries >> 1].bits)
            + count_set_bits(idlist[n_entries - 1].bits)
        ):
            n_events = list_end_events(idlist, n_entries, bitmap.blocks, workspace.mask_events)
    return _JoinSource(int64(I_STEP), begin, end, bitmap.basket_masks, n_events, True, n_events > 0)


@jit_inline
def _prepare_s_join(
    database: ProjectedDatabase,
    workspace: Workspace,
    bitmap: BitmapProjection,
    extension_type: int,
    begin: int,
    end: int,
    arena_top: int,
) -> _JoinSource:
    """Write the successors of the idlist `arena[begin:end]` at `arena_top`. Return them as a join source."""
    arena = workspace.arena
    masks = bitmap.successor_masks
    has_upper_bound = database.gaps.has_max_gap | database.has_window
    if bitmap.lane_width:
        n_words = _write_packed_successors(
            database, bitmap, offset_pointer(arena, begin), end - begin, offset_pointer(arena, arena_top)
        )
        return _JoinSource(extension_type, arena_top, arena_top + n_words, masks, 0, has_upper_bound, False)
    idlist = view_entries(arena, begin)
    n_entries = (end - begin) // ENTRY_WORDS
    result = view_entries(arena, arena_top)
    has_min_gap = database.gaps.has_min_gap
    if has_upper_bound:
        n_events, n_entries = write_bounded_successors(
            idlist, n_entries, bitmap.blocks, bitmap.successors, has_min_gap, workspace.mask_events, result
        )
    else:
        n_events, n_entries = write_first_end_successors(
            idlist, n_entries, bitmap.blocks, bitmap.successors, has_min_gap, workspace.mask_events, result
        )
    is_exact = not database.has_window  # a mask does not depend on where the window started
    return _JoinSource(
        extension_type,
        arena_top,
        arena_top + ENTRY_WORDS * n_entries,
        masks,
        n_events,
        has_upper_bound,
        is_exact,
    )


@jit_inline
def _write_packed_successors(
    database: ProjectedDatabase,
    bitmap: BitmapProjection,
    idlist: np.ndarray,
    n_words: int,
    result: np.ndarray,
) -> int:
    """Write the successors of the packed `idlist` of `n_words` words to `result`. Returns their size."""
    plane_words = bitmap.n_blocks
    max_distance = bitmap.header[0].max_distance
    if not database.has_bounds:
        write_unbounded_successors(idlist, plane_words, bitmap.lane_width, result)
        return plane_words
    if not database.has_window:
        write_gap_successors(idlist, plane_words, 0, bitmap.distance_bits, max_distance, result)
        return plane_words
    n_planes = n_words // plane_words
    if not database.has_gaps:
        write_window_successors(idlist, plane_words, n_planes, result)
    for plane in range((n_planes - 1) * database.has_gaps):
        write_gap_successors(
            offset_pointer(idlist, plane * plane_words),
            plane_words,
            plane_words,
            bitmap.distance_bits,
            min(max_distance, n_planes - 1 - plane),
            offset_pointer(result, plane * plane_words),
        )
    return n_words - plane_words


@jit_inline
def _append_frequent(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    bitmap: BitmapProjection,
    source: _JoinSource,
    word: int,
    mask: np.ndarray,
    n_extensions: int,
) -> int:
    """Count the candidates in `mask[0]`, clear the infrequent ones, and append the rest as extensions.

    `word` is the index of `mask[0]` within an item mask. Returns the new number of extensions.
    """
    remaining = mask[0] if source.begin < source.end else 0
    # Most patterns are exactly at `min_count`. An item must then be in every mask, so an AND suffices.
    is_simple = (database.n_classes == 1) & (not (source.multiple_per_group or database.is_weighted))
    is_at_min_count = is_simple & (source.n_mask_events == constraints.thresholds.min_counts[0])
    if is_at_min_count:
        for k in range(source.n_mask_events):
            remaining &= source.masks[word * bitmap.n_events + workspace.mask_events[k].event]
    if remaining and source.n_mask_events and not is_at_min_count:
        remaining &= _count_by_masks(database, constraints, workspace, bitmap, source, word, remaining)
    mask[0] = remaining
    while remaining:
        bit = find_lowest_bit(remaining)
        remaining &= remaining - 1
        column = 64 * word + bit
        counts = offset_pointer(workspace.counts, n_extensions * database.n_classes)
        if is_at_min_count:
            counts[0] = source.n_mask_events
        elif source.has_exact_masks:
            for label in range(database.n_classes):
                counts[label] = workspace.mask_counts[64 * label + bit]
        elif not _count_by_intersection(database, constraints, workspace, bitmap, source, column, counts):
            mask[0] ^= 1 << bit
            continue
        extension = workspace.extensions[n_extensions]
        n_extensions += 1
        extension.extension_type = source.extension_type
        extension.item = bitmap.items[column]
        extension.column = column
        extension.begin = source.begin
        extension.end = source.end
    return n_extensions


@jit_inline
def _count_by_masks(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    bitmap: BitmapProjection,
    source: _JoinSource,
    word: int,
    candidates: int,
) -> int:
    """Count the items of mask `word`, or at least its `candidates`, by class into `workspace.mask_counts`.

    Returns a word with the bits of the items that are frequent in at least one class.
    """
    events = workspace.mask_events
    masks = offset_pointer(source.masks, word * bitmap.n_events)
    frequent_bits = begin = 0
    for label in range(database.n_classes):
        end = source.n_mask_events
        if label + 1 < database.n_classes:
            end = bisect_right_strided(
                as_int32_pointer(events), _MASK_EVENT_STRIDE, begin, end, bitmap.class_stop[label] - 1
            )
        class_events = offset_pointer(events, begin)
        counts = offset_pointer(workspace.mask_counts, 64 * label)
        min_count = constraints.thresholds.min_counts[label]
        is_multiple = source.multiple_per_group
        if database.is_weighted:
            frequent_bits |= weigh_mask_bits(
                class_events, end - begin, is_multiple, masks, candidates, bitmap.units, counts, min_count
            )
        else:
            frequent_bits |= count_mask_bits(class_events, end - begin, is_multiple, masks, counts, min_count)
        begin = end
    workspace.state.work += source.n_mask_events
    return frequent_bits


@jit_inline
def _count_by_intersection(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    bitmap: BitmapProjection,
    source: _JoinSource,
    column: int,
    counts: np.ndarray,
) -> bool:
    """Write to `counts` the per-class number of groups in which the item of `column` is in `source`.

    Returns whether the item is frequent in at least one class.
    """
    item_bits = offset_pointer(bitmap.item_bits, column * bitmap.n_blocks)
    idlist = offset_pointer(workspace.arena, source.begin)
    is_frequent = False
    begin = 0
    for label in range(database.n_classes):
        if bitmap.lane_width:
            end = bitmap.class_stop[label]
            counts[label] = count_packed_intersection(
                offset_pointer(idlist, begin),
                end - begin,
                offset_pointer(item_bits, begin),
                bitmap.lane_width,
            )
        else:
            end = (source.end - source.begin) // ENTRY_WORDS
            if label + 1 < database.n_classes:
                end = bisect_right_strided(
                    idlist, ENTRY_WORDS, begin, end, pack_tag(INT32_MAX, bitmap.class_stop[label])
                )
            entries = view_entries(idlist, ENTRY_WORDS * begin)
            counts[label] = (
                weigh_block_intersection(entries, end - begin, item_bits, bitmap.blocks, bitmap.units)
                if database.is_weighted
                else count_block_intersection(
                    entries, end - begin, item_bits, bitmap.blocks, database.has_window
                )
            )
        is_frequent |= counts[label] >= constraints.thresholds.min_counts[label]
        begin = end
    workspace.state.work += begin
    return is_frequent


@jit_inline
def _write_rare_idlists(
    database: ProjectedDatabase,
    workspace: Workspace,
    bitmap: BitmapProjection,
    source: _JoinSource,
    word: int,
    first: int,
    stop: int,
    arena_top: int,
) -> int:
    """Give each rare extension in `range(first, stop)` a copy of `source` with only its supporting groups.

    Each would otherwise intersect all of `source`. The copies start at the arena offset `arena_top`. Returns
    the new top, which is unchanged if too few extensions are rare or the arena is too small.
    """
    n_entries = (source.end - source.begin) // ENTRY_WORDS
    rare_items = 0
    new_top = arena_top
    for k in range(first, stop):
        bit = workspace.extensions[k].column & 63
        count = 0
        for label in range(database.n_classes):
            count += workspace.counts[k * database.n_classes + label]
        if count < _RARE_FRACTION * source.n_mask_events:
            workspace.write_cursors[bit] = new_top
            rare_items |= 1 << bit
            # At worst it is in every group that has several entries.
            new_top += ENTRY_WORDS * (count + n_entries - source.n_mask_events)
    if count_set_bits(rare_items) < _MIN_RARE_EXTENSIONS or not request_capacity(workspace, ARENA, new_top):
        return arena_top
    for k in range(first, stop):
        extension = workspace.extensions[k]
        if rare_items >> (extension.column & 63) & 1:
            extension.begin = workspace.write_cursors[extension.column & 63]
    scatter_entries(
        view_entries(workspace.arena, source.begin),
        n_entries,
        workspace.mask_events,
        offset_pointer(source.masks, word * bitmap.n_events),
        rare_items,
        workspace.arena,
        workspace.write_cursors,
    )
    for k in range(first, stop):
        extension = workspace.extensions[k]
        if rare_items >> (extension.column & 63) & 1:
            extension.end = workspace.write_cursors[extension.column & 63]
    return new_top
