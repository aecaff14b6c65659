"""The tests of order during the search: of all associated pairs at once, and of each extension."""

from collections.abc import Callable

import numpy as np

from seqframe._core import InsertionPoint, Pattern
from seqframe._discovery.unsupervised.extension_scoring import SeedPairs
from seqframe._jit import sizes_to_offsets
from seqframe._matching import SiteFinder
from seqframe._stats import GroupUnits, OrderTest, count_discordance, list_reversals

type ExtensionFilter = Callable[[Pattern, InsertionPoint], bool]  # of the extended pattern and the slot


class OrderScreen:
    """Decides which patterns look ordered at `alpha`, and counts the pairs among which it has chosen.

    `units` describes the groups of the database of `site_finder`.
    """

    def __init__(self, test: OrderTest, site_finder: SiteFinder, units: GroupUnits, alpha: float) -> None:
        self.test = test
        self.site_finder = site_finder
        self._units = units
        self._alpha = alpha
        self._p_values: dict[Pattern, float] = {}  # of the pairs
        self.n_screens = 1  # from which this one is chosen by its ordered pairs

    @property
    def n_pairs(self) -> int:
        """The number of pairs that have been tested."""
        return len(self._p_values)

    def select_ordered_pairs(self, pairs: SeedPairs) -> SeedPairs:
        """Return the `pairs` whose order is significant."""
        patterns: list[Pattern] = [
            ((first,), (second,))
            for first, second in zip(pairs.firsts.tolist(), pairs.seconds.tolist(), strict=True)
        ]
        untested = [pattern for pattern in patterns if pattern not in self._p_values]
        self._p_values.update(zip(untested, self.test.compute_p_values(untested).tolist(), strict=True))
        return pairs.select(np.array([self._is_significant(self._p_values[key]) for key in patterns], bool))

    def keeps_order(self, pattern: Pattern, slot: InsertionPoint) -> bool:
        """Return whether the arrows next to the itemset of `pattern` at `slot` are significant.

        A pair must have passed `select_ordered_pairs`. For a larger pattern only unmasked rows count, and
        cycles are left to the final test.
        """
        if list(map(len, pattern)) == [1, 1]:
            return self._is_significant(self._p_values.get(pattern, 1))
        positions = range(max(slot.position - 1, 0), min(slot.position + 1, len(pattern) - 1))
        if not (comparisons := list(list_reversals(pattern, positions))):
            return True
        arrows, reversals = zip(*comparisons, strict=True)
        groups = [self.site_finder.find_groups(variant) for variant in (pattern, *reversals)]
        discordance = count_discordance(
            sizes_to_offsets(np.fromiter(map(len, groups), np.int64)),
            np.concatenate(groups),
            np.array([(0, index) for index in range(1, len(groups))], np.int32),
            self._units,
        )
        p_values = discordance.compute_p_values(self.test.compute_calendar_log_odds(arrows))
        return self._is_significant(float(p_values.max()))

    def _is_significant(self, p_value: float) -> bool:
        """Return whether `p_value` is at most `alpha`, corrected for the screens and the pairs so far."""
        return p_value * self.n_screens * max(self.n_pairs, 1) <= self._alpha
