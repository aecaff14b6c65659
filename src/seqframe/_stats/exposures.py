"""The point at which each group first contains a pattern. From there on, it is exposed to that pattern."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._core import PartitionedDatabase, PrefixTree, SequenceDatabase, TimeBounds, compute_ages
from seqframe._jit import sizes_to_offsets
from seqframe._matching import REPORT_OCCURRENCES, collect_matches


class Exposures(NamedTuple):
    """Pattern `k` has the entries `offsets[k]` to `offsets[k + 1] - 1`, one per group that contains it."""

    n_groups: int  # of the database, whose partitions are numbered consecutively
    offsets: np.ndarray
    groups: np.ndarray  # int32, ascending within a pattern
    event_indices: np.ndarray  # int32: the index within its group of the event that completes the pattern
    ages: np.ndarray  # float64 ticks from the group's first event to that event


def find_exposures(
    database: PartitionedDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds
) -> Exposures:
    """Return the earliest completion of each of `nodes` in each group. Raise beyond `limits.CELLS`."""
    return database.map_reduce(_find_partition_exposures, _concatenate_exposures, tree, nodes, bounds)


def get_event_indices(database: SequenceDatabase, events: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the index of each of `events` in its entry of `groups`, counting those that `collapse` drops."""
    source_indices = database.follow_up and database.follow_up.source_indices
    return events - database.group_offsets[groups] if source_indices is None else source_indices[events]


def _find_partition_exposures(
    database: SequenceDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds
) -> Exposures:
    """Return the exposures to `nodes` in one partition."""
    check_size = partial(
        limits.check_limit,
        "CELLS",
        what="The occurrences of the tested sequences",
        advice="Use fewer groups.",
    )
    offsets, values = collect_matches(database, tree, nodes, bounds, REPORT_OCCURRENCES, check_size)
    lengths = tree.length[nodes]
    segments = map(
        slice,
        (offsets[nodes] + lengths - 1).tolist(),
        offsets[nodes + 1].tolist(),
        lengths.tolist(),
        strict=True,
    )
    events = np.concatenate([values[:0], *(values[segment] for segment in segments)])
    groups = np.repeat(np.arange(database.n_groups, dtype=np.int32), np.diff(database.group_offsets))[events]
    return Exposures(
        database.n_groups,
        sizes_to_offsets((offsets[nodes + 1] - offsets[nodes]) // lengths),
        groups,
        get_event_indices(database, events, groups),
        compute_ages(database.times[events], database.times[database.group_offsets[:-1]][groups]),
    )


def _concatenate_exposures(left: Exposures, right: Exposures) -> Exposures:
    """Return the exposures of two partitions, with the groups of `right` numbered after those of `left`."""
    positions = np.repeat(left.offsets[1:], np.diff(right.offsets))
    return Exposures(
        left.n_groups + right.n_groups,
        left.offsets + right.offsets,
        np.insert(left.groups, positions, right.groups + left.n_groups),
        np.insert(left.event_indices, positions, right.event_indices),
        np.insert(left.ages, positions, right.ages),
    )
