"""The options of a recommendation, and sparse-matrix views of the groups' histories."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from seqframe._core import SequenceDatabase


class RecommendOptions(NamedTuple):
    """The number of items to rank per group, and whether to exclude the items in the group's history."""

    top: int
    new_only: bool

    @property
    def n_candidates(self) -> int:
        """The number of popular items that are always candidates, and the most rules per antecedent."""
        return max(30, 2 * self.top)


def get_event_groups(database: SequenceDatabase) -> np.ndarray:
    """Return the group index of each event."""
    return np.repeat(np.arange(database.n_groups), np.diff(database.group_offsets))


def compute_event_ages(database: SequenceDatabase) -> np.ndarray:
    """Return the age of each event: the number of later events in its group."""
    last_events = np.repeat(database.group_offsets[1:] - 1, np.diff(database.group_offsets))
    return last_events - np.arange(database.n_events)


def count_bigram_occurrences(database: SequenceDatabase) -> int:
    """Return the number of pairs of an item of one event and an item of the group's next event."""
    widths = np.diff(database.item_offsets).astype(np.int64)
    followed_events = np.flatnonzero(compute_event_ages(database))
    return int(widths[followed_events] @ widths[followed_events + 1])


def sort_items_by_frequency(database: SequenceDatabase) -> np.ndarray:
    """Return the codes of the items that occur, by descending number of events. Ties are in code order."""
    counts = np.bincount(database.items)
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def build_event_item_matrix(database: SequenceDatabase) -> csr_array:
    """Return a sparse matrix of events by items, with a 1 where the event contains the item."""
    ones = np.ones(len(database.items), np.float32)
    return csr_array((ones, database.items, database.item_offsets), (database.n_events, database.n_items))


def build_group_item_matrix(database: SequenceDatabase, event_weights: np.ndarray | float = 1.0) -> csr_array:
    """Return a sparse matrix of groups by items: the sum of `event_weights` over the events with the item."""
    weights = np.full(database.n_events, event_weights, float)
    events = np.arange(database.n_events, dtype=np.int32)
    group_events = csr_array(
        (weights, events, database.group_offsets), (database.n_groups, database.n_events)
    )
    return group_events @ build_event_item_matrix(database)
