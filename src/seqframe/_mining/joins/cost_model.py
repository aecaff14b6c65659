"""The cost model that chooses between scans, block bitmaps and packed bitmaps. No choice changes the result.

Costs are in estimated nanoseconds, and were fitted to the benchmark tables.
"""

from typing import NamedTuple

from seqframe._jit import jit_inline, offset_pointer
from seqframe._mining.joins.bit_packing import get_high_half
from seqframe._mining.joins.bitmaps.bitmap_layout import compute_bitmap_words
from seqframe._mining.joins.bitmaps.packed_idlists import MAX_LANES_PER_WORD
from seqframe._mining.joins.extension_rules import get_python_function
from seqframe._mining.joins.scans.per_group_idlists import measure_projection
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase, ProjectionSize
from seqframe._mining.joins.workspace import Workspace

# Multipliers on the estimated benefit of bitmaps and of packing. Tests set them to force each join strategy.
BITMAP_BIAS = PACKED_BIAS = 1.0

# A scan.
ENTRY_COST = 8  # per idlist entry
CANDIDATE_COST = 2  # per candidate row

# A bitmap projection for one pattern.
_GROUP_SAVING = 20  # per supporting group of an extension, plus 1 per candidate row that a scan reads there
_DESCENDANT_FACTOR = 2.0  # the saving on all descendants, as a multiple of that on the direct extensions
BUILD_ROW_COST = 2  # per row read; each word of memory costs 1 more
_MAX_BITMAP_WORDS = 2**22  # a larger projection does not fit in the CPU cache

# A bitmap projection of the whole database.
_GLOBAL_WORDS_PER_ROW = 7  # up to this size it costs less than one projection per item
_MAX_GLOBAL_WORDS = 2**26  # it may exceed this size only if it has at most...
_COMPACT_WORDS_PER_ROW = 3  # ...this many words per row, like the idlists and candidate rows that it replaces
_MAX_SMALL_ROWS = 5_000  # scanning this many rows takes less time than loading the bitmap kernel

# Tight bounds favor scans, because a bitmap must process each end event separately and, under a window, count
# each candidate separately. A bound is loose if it admits this fraction of a group's remaining events.
_LOOSE_GAP_FRACTION = 0.6
_LOOSE_WINDOW_FRACTION = 0.8
_LOOSE_WINDOW_EVENTS = 16  # a window must also admit this many events on average
_TIGHT_GROUP_COST = 30  # subtracted from _GROUP_SAVING
_WINDOW_ENTRY_COST = 20  # under a window without baskets, this part of it is charged for each end event
_DENSE_SUCCESSOR_ROWS = 3.5  # with few items, a bitmap is faster under any gap that admits this many rows

# Packed bitmaps.
_MAX_LANE_EVENTS = 63
_LANE_SETUP_WORDS = 24  # starting a vector loop costs as much as processing this many words
_LANE_PASS_COST = 0.3  # per word and pass; there is one pass per candidate, distance and plane
# The cost of block bitmaps per group of `min_count`, for comparison.
_UNBOUNDED_BLOCK_COST = 20
_GAP_BLOCK_COST = 50
_WINDOW_BLOCK_COST = 150


class ProjectionStatistics(NamedTuple):
    """The statistics of a projected database that the cost model uses."""

    size: ProjectionSize
    mean_successors: float  # events that may follow an event under the upper bounds
    mean_remaining_events: float  # events after an event in its group
    max_window_events: int  # including the window's first event
    max_gap_events: int  # the largest distance in events to a successor


class BitmapPolicy(NamedTuple):
    """The parameters with which a kernel decides whether to build a bitmap projection."""

    database_size: ProjectionSize
    max_window_events: int
    max_gap_events: int
    covers_database: bool  # one projection, built at the root, serves the whole search
    group_saving: float  # per unit of a count
    entry_cost: int  # per entry of a scan idlist
    bitmap_bias: float
    packed_bias: float


def is_small_table(n_rows: int) -> bool:
    """Return whether `n_rows` is so small that scans may finish before a bitmap kernel would load."""
    return BITMAP_BIAS * n_rows <= _MAX_SMALL_ROWS


def choose_bitmap_policy(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    statistics: ProjectionStatistics,
    is_small: bool,
) -> BitmapPolicy:
    """Return the bitmap policy of a search, including whether one projection covers all of `database`."""
    size = statistics.size
    min_loose_successors = (
        max(_LOOSE_WINDOW_FRACTION * statistics.mean_remaining_events, _LOOSE_WINDOW_EVENTS)
        if database.has_window
        else _LOOSE_GAP_FRACTION * statistics.mean_remaining_events
    )
    is_loose = BITMAP_BIAS * statistics.mean_successors >= min_loose_successors
    is_dense = (
        not database.has_window
        and statistics.mean_successors * size.n_rows >= _DENSE_SUCCESSOR_ROWS * size.n_events
    )
    last_unit_range = database.unit_ranges[-1:]  # empty without weights
    n_units = int(get_python_function(get_high_half)(last_unit_range).sum()) or size.n_groups
    groups_per_unit = size.n_groups / max(n_units, 1)
    entry_cost = _WINDOW_ENTRY_COST if database.has_window and not (is_loose or database.has_baskets) else 0
    policy = BitmapPolicy(
        database_size=size,
        max_window_events=statistics.max_window_events,
        max_gap_events=statistics.max_gap_events,
        covers_database=False,
        group_saving=(_GROUP_SAVING - (0 if is_loose else _TIGHT_GROUP_COST - entry_cost)) * groups_per_unit,
        entry_cost=entry_cost,
        bitmap_bias=float(BITMAP_BIAS),
        packed_bias=float(PACKED_BIAS),
    )
    n_words = get_python_function(compute_bitmap_words)(database, database.n_items, size, 0)
    is_cheap = n_words < BITMAP_BIAS * _GLOBAL_WORDS_PER_ROW * size.n_rows
    fits_memory = n_words < max(_MAX_GLOBAL_WORDS, _COMPACT_WORDS_PER_ROW * size.n_rows)
    is_faster = (
        is_loose
        or is_dense
        or get_python_function(choose_lane_width)(database, constraints, policy, database.n_items, size)
    )
    return policy._replace(
        covers_database=bool(
            is_cheap and fits_memory and is_faster and not (constraints.has_leads or is_small)
        )
    )


@jit_inline
def compute_bitmap_budget(
    database: ProjectedDatabase,
    workspace: Workspace,
    policy: BitmapPolicy,
    n_candidates: int,
    n_extensions: int,
) -> tuple[float, ProjectionSize]:
    """Return the size in words up to which a bitmap projection of the current task beats further scans.

    Also returns the size of what it would cover, which is valid only if the budget is positive.
    `n_candidates` and `n_extensions` are the rows read and the extensions found by the task's own scans.
    """
    task = workspace.current_task[0]
    n_entries = 0
    for k in range(n_extensions):
        n_entries += workspace.extensions[k].count
    row_saving = n_candidates - policy.entry_cost * (task.end - task.begin)
    saving = (
        policy.bitmap_bias * _DESCENDANT_FACTOR * n_entries * (policy.group_saving + row_saving / task.count)
    )
    if saving <= BUILD_ROW_COST * n_candidates:  # skip the pass that measures the projection
        return 0.0, policy.database_size
    size = measure_projection(database, offset_pointer(workspace.arena, task.begin), task.end - task.begin)
    return min(saving - BUILD_ROW_COST * size.n_rows, _MAX_BITMAP_WORDS), size


@jit_inline
def choose_lane_width(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    policy: BitmapPolicy,
    n_columns: int,
    size: ProjectionSize,
) -> int:
    """Return the bits per group for a packed bitmap of `n_columns` items, or 0 if blocks are cheaper.

    A packed idlist passes over every group, whereas a block idlist lists only the supporting groups.
    """
    if size.max_group_length > _MAX_LANE_EVENTS or database.is_weighted:  # a lane counts as 1
        return 0
    lanes_per_word = min(64 // (size.max_group_length + 1), MAX_LANES_PER_WORD)
    n_supporting_groups = 0
    for label in range(database.n_classes):
        n_supporting_groups += int(constraints.thresholds.min_counts[label])
    n_distances = min(policy.max_gap_events, size.max_group_length) if database.has_gaps else 1
    n_planes = min(policy.max_window_events, size.max_group_length) if database.has_window else 1
    n_passes = n_columns + n_planes * (2 + n_distances)  # a plane's AND also writes, so it counts twice
    packed_cost = (size.n_groups / lanes_per_word + _LANE_SETUP_WORDS) * _LANE_PASS_COST * n_passes
    block_cost = n_supporting_groups * (
        _WINDOW_BLOCK_COST
        if database.has_window
        else _GAP_BLOCK_COST
        if database.gaps.has_max_gap
        else _UNBOUNDED_BLOCK_COST
    )
    return 64 // lanes_per_word if packed_cost < policy.packed_bias * block_cost else 0
