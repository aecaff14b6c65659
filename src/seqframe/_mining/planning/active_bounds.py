"""Dropping time bounds that exclude nothing, so that they do not change the subsequence relation."""

from operator import or_

import numpy as np

from seqframe._core import (
    PartitionedDatabase,
    SequenceDatabase,
    TimeBounds,
    compute_successor_stops,
    find_first_at_least,
    find_first_beyond,
)


def drop_inactive_bounds(partitions: PartitionedDatabase, bounds: TimeBounds) -> TimeBounds:
    """Return `bounds` without each gap, skip or window that every pair of events in a group satisfies."""
    if bounds.per_event or {bounds.min_gap, bounds.max_gap, bounds.window, bounds.max_skip} == {None}:
        return bounds
    has_min_gap, has_max_gap, has_window = partitions.map_reduce(_find_active_bounds, or_, bounds)
    return bounds._replace(
        min_gap=bounds.min_gap if has_min_gap else None,
        max_gap=bounds.max_gap if has_max_gap else None,
        max_skip=bounds.max_skip if has_max_gap else None,
        window=bounds.window if has_window else None,
    )


def _find_active_bounds(database: SequenceDatabase, bounds: TimeBounds) -> np.ndarray:
    """Return three booleans: whether `min_gap`, `max_gap` or `max_skip`, and `window` exclude any pair."""
    next_events = np.arange(1, database.n_events + 1)
    group_stops = find_first_beyond(database, None)
    return np.array(
        [
            bool(bounds.min_gap and np.any(find_first_at_least(database, bounds.min_gap) > next_events)),
            np.any(compute_successor_stops(database, bounds.max_gap, bounds.max_skip) < group_stops),
            np.any(find_first_beyond(database, bounds.window) < group_stops),
        ]
    )
