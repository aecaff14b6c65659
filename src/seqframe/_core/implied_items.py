"""Item implications: A implies B if every event that contains A also contains B."""

import numpy as np
from numpy.typing import ArrayLike

from seqframe import limits
from seqframe._core.database import SequenceDatabase
from seqframe._core.partitioned_database import PartitionedDatabase
from seqframe._jit import jit_kernel, split_range


def find_implied_pairs(partitions: PartitionedDatabase, ignored_items: ArrayLike = ()) -> np.ndarray:
    """Return the rows (A, B) of distinct item codes, neither in `ignored_items`, for which A implies B."""
    packed = partitions.map_reduce(
        _find_packed_pairs, _merge_packed_pairs, np.asarray(ignored_items, np.int32)
    )
    pairs = np.column_stack([packed >> 32, packed & (2**32 - 1)]).astype(np.int32)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _find_packed_pairs(database: SequenceDatabase, ignored_items: np.ndarray) -> np.ndarray:
    """Return each implication in `database` as `A << 32 | B`, including (A, A) for each item that occurs.

    The candidates for B start as the items of one event that contains A; the other events eliminate some.
    """
    database = database.drop_items(ignored_items)
    widths = np.diff(database.item_offsets)
    sample_events = np.full(database.n_items, database.n_events)
    sample_events[database.items] = np.repeat(np.arange(database.n_events, dtype=np.int32), widths)
    n_candidates = np.append(widths, 0)[sample_events].astype(np.int64)
    limits.check_limit(
        "STEPS",
        int(n_candidates.sum()),
        "The item pairs to test for prune_implied",
        "Increase min_count or min_support, or omit prune_implied.",
    )
    starts = np.cumsum(n_candidates) - n_candidates
    antecedents = np.repeat(np.arange(database.n_items, dtype=np.int64), n_candidates)
    positions = np.arange(len(antecedents)) - starts[antecedents]
    candidates = database.items[database.item_offsets[sample_events[antecedents]] + positions]
    last_events = np.full(database.n_items, -1, np.int64)
    for chunk in split_range(database.n_events, 2**16, 2**16):
        _eliminate_candidates(
            database.item_offsets, database.items, *chunk, last_events, starts, n_candidates, candidates
        )
    return (antecedents << 32 | candidates)[positions < n_candidates[antecedents]]


@jit_kernel
def _eliminate_candidates(
    item_offsets: np.ndarray,
    items: np.ndarray,
    first_event: int,
    stop_event: int,
    last_events: np.ndarray,
    starts: np.ndarray,
    n_candidates: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """For each item of each event, remove the item's candidates that the event does not contain.

    Item A has `n_candidates[A]` candidates from `candidates[starts[A]]`. `last_events` records the latest
    event that contains each item.
    """
    for event in range(first_event, stop_event):
        itemset = items[item_offsets[event] : item_offsets[event + 1]]
        for item in itemset:
            last_events[item] = event
        for item in itemset:
            cursor = starts[item]
            for candidate in candidates[cursor : cursor + n_candidates[item]]:
                candidates[cursor] = candidate
                cursor += last_events[candidate] == event
            n_candidates[item] = cursor - starts[item]


def _merge_packed_pairs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the packed implications that hold in both partitions, or whose item A occurs in only one."""
    from_left = left[np.isin(left, right) | ~np.isin(left >> 32, right >> 32)]
    return np.union1d(from_left, right[~np.isin(right >> 32, left >> 32)])
