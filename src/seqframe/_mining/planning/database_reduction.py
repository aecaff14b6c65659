"""Preparing the database for a search: trimming, sorting and sampling its groups."""

import numpy as np

from seqframe._core import SequenceDatabase, find_first_beyond
from seqframe._jit import as_pointer, counting_argsort, int64, jit_kernel, parallel_map, split_range
from seqframe._mining.planning.search_plan import ENDS_WITH_FLAG, HAS_LEAD_FLAG, SearchPlan

_MIN_EVENTS_TO_SORT = 10_000


def trim_and_sort_groups(database: SequenceDatabase, plan: SearchPlan) -> SequenceDatabase:
    """Return `database` without the events that no output of `plan` can match, with its groups sorted.

    The counts of output patterns do not change; those of their prefixes may decrease.

    Groups are sorted by class and then by length. Long patterns occur in long groups, which are then
    adjacent in memory, and the loops over a group become predictable. A maximum gap or a window removes
    both benefits.
    """
    lengths = np.diff(database.group_offsets)
    has_skewed_lengths = (
        not plan.bounds.has_max_gap
        and plan.bounds.window is None
        and database.n_events > _MIN_EVENTS_TO_SORT
        and lengths.max() > min(64, 4 * lengths.mean())
    )
    if not (plan.trims_database or has_skewed_lengths or np.any(database.labels[1:] < database.labels[:-1])):
        return database
    if plan.min_run_length > 1 and plan.max_run_gap is not None:
        database = _empty_short_runs(database, plan.min_run_length, plan.max_run_gap)
    stops = database.group_offsets[1:].copy()
    if plan.trims_by_items:
        item_flags = plan.compute_item_flags(database.n_items)
        required_flags = plan.required_flags & ~HAS_LEAD_FLAG
        parallel_map(
            lambda chunk: _trim_groups(*database[:3], item_flags, required_flags, *chunk, stops),
            split_range(database.n_groups, 20_000),
        )
        lengths = stops - database.group_offsets[:-1]
    groups = np.flatnonzero(lengths >= plan.min_run_length)
    groups = groups[counting_argsort(database.labels[groups] * 256 + np.minimum(lengths, 255)[groups])]
    return database.take(groups, stops[groups])


def _empty_short_runs(database: SequenceDatabase, min_length: int, max_gap: float) -> SequenceDatabase:
    """Return `database` without the items of each run of under `min_length` events.

    A run is a maximal range of a group's events in which no two consecutive ones are over `max_gap` apart.
    """
    next_events = np.arange(1, database.n_events + 1, dtype=np.int32)
    run_offsets = np.append(0, next_events[find_first_beyond(database, max_gap) == next_events])
    is_long = np.diff(run_offsets) >= min_length
    return database.filter_rows(np.repeat(is_long, np.diff(database.item_offsets[run_offsets])))


def take_every_nth_group(database: SequenceDatabase, stride: int) -> SequenceDatabase:
    """Return a systematic sample of `database`: the groups 0, `stride`, `2 * stride` and so on."""
    return database.take(np.arange(0, database.n_groups, stride))


def split_groups(database: SequenceDatabase, size: int) -> SequenceDatabase:
    """Return `database` with a group boundary added at every event whose index is a multiple of `size`."""
    offsets = np.union1d(database.group_offsets, np.arange(0, database.n_events, size, dtype=np.int32))
    source_groups = database.group_offsets.searchsorted(offsets[:-1], "right") - 1
    return database._replace(group_offsets=offsets, labels=database.labels[source_groups], users=None)


@jit_kernel
def _trim_groups(
    group_offsets: np.ndarray,
    item_offsets: np.ndarray,
    item_array: np.ndarray,
    item_flag_array: np.ndarray,
    required_flags: int,
    first_group: int,
    stop_group: int,
    stops: np.ndarray,
) -> None:
    """Decrease `stops[group]` to just after the last event at which an output pattern can end.

    A group whose remaining items do not provide all `required_flags` is made empty.
    """
    items = as_pointer(item_array)
    item_flags = as_pointer(item_flag_array)
    for group in range(first_group, stop_group):
        first_row = item_offsets[group_offsets[group]]
        stop_row = int64(item_offsets[stops[group]])
        while (
            required_flags & ENDS_WITH_FLAG
            and stop_row > first_row
            and not item_flags[items[stop_row - 1]] & ENDS_WITH_FLAG
        ):
            stop_row -= 1
        while stops[group] > group_offsets[group] and item_offsets[stops[group] - 1] >= stop_row:
            stops[group] -= 1
        group_flags = 0
        for row in range(first_row, item_offsets[stops[group]]):
            group_flags |= item_flags[items[row]]
        if required_flags & ~group_flags:
            stops[group] = group_offsets[group]
