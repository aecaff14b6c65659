"""`PatternConstraints` applied to a pattern that grows by one item at a time, at any slot."""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from seqframe._core import InsertionPoint, Pattern, PatternConstraints, list_items
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._modeling import resolve_constraints
from seqframe._results import resolve_super_items

_DEFAULT_MAX_ITEMS = 50  # each extension examines every slot, so the cost is quadratic in the size


@dataclass(frozen=True, kw_only=True)
class FindingConstraints(PatternConstraints):
    """The constraints on a finding of `discover`."""

    repeats: bool  # whether an item may occur more than once
    related_items: Mapping[int, Set[int]]  # by item: the items that may not be in a pattern with it
    parents: np.ndarray | None  # by item, with `taxonomy`

    @cached_property
    def _item_sets(self) -> list[set[int]]:
        """`contains`, `starts_with`, `ends_with` and `contains_all`, as sets."""
        return [
            set(codes.tolist())
            for codes in (self.contains, self.starts_with, self.ends_with, self.contains_all)
        ]

    @cached_property
    def required_items(self) -> set[int]:
        """The items that an inclusion constraint names. If there are any, every finding contains one."""
        return set[int]().union(*self._item_sets)

    @cached_property
    def _related_keys(self) -> pd.Index:
        """Each pair of `related_items`, in both orders, as `first << 32 | second`."""
        keys = (item << 32 | other for item, others in self.related_items.items() for other in others)
        return pd.Index(np.fromiter(keys, np.int64))

    def are_related(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return whether the items `firsts[k]` and `seconds[k]` may not be in one pattern, for each k."""
        return self._related_keys.get_indexer(pd.Index(firsts << 32 | seconds)) >= 0

    def list_slots(self, pattern: Pattern) -> list[InsertionPoint]:
        """Return the slots of `pattern` at which one more item would not exceed any maximum size."""
        if sum(map(len, pattern)) >= self.max_items:
            return []
        return [
            *(
                InsertionPoint(position, False)
                for position in range(len(pattern) + 1)
                if len(pattern) < self.max_length
            ),
            *(
                InsertionPoint(position, True)
                for position, itemset in enumerate(pattern)
                if len(itemset) < self.max_width
            ),
        ]

    def count_missing_items(self, pattern: Pattern) -> int:
        """Return the sum, over the constraints, of the items that `pattern` lacks; 0 if it satisfies all."""
        items = list_items(pattern)
        contains, starts_with, ends_with, contains_all = self._item_sets
        alternatives = ((contains, items), (starts_with, pattern[0]), (ends_with, pattern[-1]))
        return (
            sum(bool(required) and required.isdisjoint(present) for required, present in alternatives)
            + len(contains_all.difference(items))
            + max(self.min_length - len(pattern), 0)
            + max(self.min_items - len(items), 0)
        )


def build_finding_constraints(task: DiscoveryTask) -> FindingConstraints:
    """Return the constraints of `task` in item codes. Without classes, a finding has at least two items."""
    given = resolve_constraints(task.codebook, task.options)
    return replace(
        FindingConstraints(
            **vars(given),
            repeats=task.repeats,
            related_items=_relate_super_items(task),
            parents=task.codebook.items.parents,
        ),
        min_items=max(given.min_items, 1 if task.options.has_classes else 2),
        max_items=task.options.max_items
        or max(_DEFAULT_MAX_ITEMS, 2 * given.min_items, 2 * given.min_length),
    )


def _relate_super_items(task: DiscoveryTask) -> dict[int, set[int]]:
    """Return a symmetric map from each super-item to its members and to the super-items that share one."""
    super_items: dict[int, set[int]] = defaultdict(set)  # by member
    for code, definition in resolve_super_items(task.codebook, task.options):
        for member in (definition if isinstance(definition, np.ndarray) else definition.item).tolist():
            super_items[member].add(code)
    related: dict[int, set[int]] = defaultdict(set)
    for member, codes in super_items.items():
        family = {member, *codes}
        for item in family:
            related[item] |= family - {item}
    return related
