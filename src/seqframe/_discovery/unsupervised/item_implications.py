"""Items that co-occur by definition, such as a product and its department, and so form no finding."""

from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np

from seqframe._jit import jit_kernel
from seqframe._matching import InvertedIndex


class RelatedItems(NamedTuple):
    """The items that are related to a given item."""

    excluded: np.ndarray  # all of them; none may be in a pattern with the item
    redundant: np.ndarray  # those that would restate a finding with it: all but rarer items of its own field


class ItemImplications:
    """Finds related items on demand. Item A implies item B if every event that contains A contains B.

    `field_sizes` is the number of item codes of each field, and `declared` maps super-items and their
    members to the items that are related to them by definition.
    """

    def __init__(
        self, index: InvertedIndex, field_sizes: list[int], declared: Mapping[int, Set[int]]
    ) -> None:
        self._index = index
        self._declared = declared
        self._event_counts = np.diff(index.offsets)
        self._item_fields = np.repeat(range(len(field_sizes)), field_sizes)
        self._cache: dict[int, RelatedItems] = {}

    def find_related_items(self, item: int) -> RelatedItems:
        """Return the items that imply `item`, are implied by it, or are declared related to it."""
        if item not in self._cache:
            index = self._index
            events = index.postings[index.offsets[item] : index.offsets[item + 1]]
            joint_counts = np.zeros(len(self._event_counts), np.int64)
            _count_items_in_events(index.database.item_offsets, index.database.items, events, joint_counts)
            joint_counts[item] = 0
            others = np.flatnonzero(joint_counts)
            is_implied = joint_counts[others] == len(events)
            implies_item = joint_counts[others] == self._event_counts[others]
            is_redundant = is_implied | implies_item & (self._item_fields[others] != self._item_fields[item])
            declared = np.fromiter(self._declared.get(item, ()), np.intp)
            self._cache[item] = RelatedItems(
                np.append(others[is_implied | implies_item], declared),
                np.append(others[is_redundant], declared),
            )
        return self._cache[item]


@jit_kernel
def _count_items_in_events(
    item_offsets: np.ndarray, items: np.ndarray, events: np.ndarray, counts: np.ndarray
) -> None:
    """Add to `counts` the number of `events` that contain each item."""
    for event in events:
        for row in range(item_offsets[event], item_offsets[event + 1]):
            counts[items[row]] += 1
