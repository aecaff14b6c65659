"""The independent units of a test: a user's sessions form one unit, and exact copies share one weight."""

from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, SequenceDatabase
from seqframe._jit import jit_kernel

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class GroupUnits(NamedTuple):
    """The unit of each group of one partition. The groups of a unit are consecutive."""

    units: np.ndarray  # int32, by group: its user, or else its own index
    weights: np.ndarray  # by group: one over the number of copies of its unit


class CopyCounts(NamedTuple):
    """The sorted hashes of the units that occur more than once in a database, and how often each does."""

    hashes: np.ndarray = np.empty(0, np.uint64)
    counts: np.ndarray = np.empty(0, np.int64)

    def assign_units(self, database: SequenceDatabase) -> GroupUnits:
        """Return the units and weights of the groups of the partition `database`."""
        units = _get_units(database)
        if not len(self.hashes):
            return GroupUnits(units, np.ones(len(units)))
        hashes = _hash_units(database)[units]
        indices = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        return GroupUnits(units, 1 / np.where(self.hashes[indices] == hashes, self.counts[indices], 1))


def count_copies(database: PartitionedDatabase) -> CopyCounts:
    """Find the units of `database` that have the same items at the same times, across all partitions."""
    hashes = np.sort(database.map_reduce(_hash_units, np.append))
    repeated, counts = np.unique(
        hashes[1:][(hashes[1:] == hashes[:-1]) & (hashes[1:] > 0)], return_counts=True
    )
    return CopyCounts(repeated, counts + 1)


def _get_units(database: SequenceDatabase) -> np.ndarray:
    """Return the int32 unit of each group of `database`."""
    return np.arange(database.n_groups, dtype=np.int32) if database.users is None else database.users


def _hash_units(database: SequenceDatabase) -> np.ndarray:
    """Return a hash of the times and items of each unit index, or 0 if it has fewer than two events.

    Independent groups of one event often agree, as visitors who see only the home page on the same day do.
    """
    units = _get_units(database)
    hashes = np.zeros(units.max(initial=-1) + 1, np.uint64)
    _update_hashes(
        database.group_offsets,
        database.item_offsets,
        database.items,
        database.times.view(np.uint64),
        units,
        hashes,
    )
    hashes[np.bincount(units, np.diff(database.group_offsets)) < 2] = 0
    return hashes


@jit_kernel
def _update_hashes(
    group_offsets: np.ndarray,
    item_offsets: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    units: np.ndarray,
    hashes: np.ndarray,
) -> None:
    """Mix the time and the item of each row into the entry of `hashes` for the unit of its group."""
    for group in range(len(units)):
        state = hashes[units[group]]
        for event in range(group_offsets[group], group_offsets[group + 1]):
            state = (state ^ times[event]) * _HASH_MULTIPLIER
            for row in range(item_offsets[event], item_offsets[event + 1]):
                state = (state ^ (state >> np.uint64(32)) ^ np.uint64(items[row] + 1)) * _HASH_MULTIPLIER
        hashes[units[group]] = state
