"""An inverted index from items and itemsets to the sorted list of the events that contain them."""

from collections.abc import Iterable
from functools import cached_property, reduce

import numpy as np

from seqframe._core import Itemset, SequenceDatabase
from seqframe._jit import counting_argsort, jit_kernel, sizes_to_offsets


class InvertedIndex:
    """The events of each item and itemset of `database`. A row (one item of one event) can be masked.

    The events of item `x`, masked or not, are `postings[offsets[x] : offsets[x + 1]]`.
    """

    def __init__(self, database: SequenceDatabase) -> None:
        self.database = database
        self.event_groups = np.repeat(
            np.arange(database.n_groups, dtype=np.int32), np.diff(database.group_offsets)
        )
        self.offsets = sizes_to_offsets(np.bincount(database.items, minlength=database.n_items))
        self._rows = counting_argsort(database.items)  # the index in `database.items` of each posting
        row_events = np.repeat(np.arange(database.n_events, dtype=np.int32), np.diff(database.item_offsets))
        self.postings = row_events[self._rows]
        self._cache: dict[Itemset, np.ndarray] = {}
        self._has_masked_rows = False

    @cached_property
    def masked_items(self) -> np.ndarray:
        """A copy of `database.items` in which `mask_rows` replaces item codes by `database.n_items`."""
        return self.database.items.copy()

    def count_item_groups(self) -> np.ndarray:
        """Return the number of groups that contain each item, including masked rows."""
        starts_group = np.diff(self.event_groups[self.postings], prepend=np.int32(-1)) != 0
        starts_group[self.offsets[:-1][np.diff(self.offsets) > 0]] = True
        return np.diff(np.flatnonzero(starts_group).searchsorted(self.offsets))

    def find_events(self, itemset: Itemset) -> np.ndarray:
        """Return the sorted events that contain all items of `itemset` unmasked. The result is cached."""
        if itemset not in self._cache:
            self._cache[itemset] = self.intersect_postings(itemset)
        return self._cache[itemset]

    def mask_rows(self, items: Iterable[int], group_mask: np.ndarray) -> None:
        """Hide the rows of `items` from later lookups, in the groups for which `group_mask` is True."""
        for item in items:
            span = slice(self.offsets[item], self.offsets[item + 1])
            rows = self._rows[span][group_mask[self.event_groups[self.postings[span]]]]
            self.masked_items[rows] = self.database.n_items
        self._has_masked_rows = True
        self.clear_cache()

    def unmask_rows(self) -> None:
        """Undo all calls of `mask_rows`."""
        self.masked_items[:] = self.database.items
        self._has_masked_rows = False
        self.clear_cache()

    def clear_cache(self) -> None:
        """Free the event lists that `find_events` has cached."""
        self._cache.clear()

    def intersect_postings(self, itemset: Itemset) -> np.ndarray:
        """Compute the result of `find_events` without caching it, from a cached subset if there is one."""
        if len(itemset) == 1:
            span = slice(self.offsets[itemset[0]], self.offsets[itemset[0] + 1])
            events = self.postings[span]
            return (
                events[self.masked_items[self._rows[span]] == itemset[0]] if self._has_masked_rows else events
            )
        for index, item in enumerate(itemset):
            if (subset := itemset[:index] + itemset[index + 1 :]) in self._cache:
                return intersect_sorted(self._cache[subset], self.find_events((item,)))
        return reduce(intersect_sorted, sorted((self.find_events((item,)) for item in itemset), key=len))


def intersect_sorted(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the values that are in both of two strictly increasing int32 arrays."""
    out = np.empty(min(len(left), len(right)), np.int32)
    return out[: _write_intersection(left, right, out)]


@jit_kernel
def _write_intersection(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> int:
    """Write the common values of two strictly increasing arrays to `out`, and return their number."""
    n_written = i = j = 0
    while i < len(left) and j < len(right):
        left_value = left[i]
        right_value = right[j]
        out[n_written] = left_value
        n_written += left_value == right_value
        i += left_value <= right_value
        j += right_value <= left_value
    return n_written
