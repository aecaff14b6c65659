"""Forward selection of findings: each must predict its class among groups that agree on the earlier ones."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from seqframe._core import Pattern, is_subsequence
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.supervised.class_tests import SignificantPatterns

_MIN_FINDINGS = 20  # selected even if `top` is smaller, so that the first rows do not depend on it


class ClassFinding(NamedTuple):
    """A pattern, the class that it predicts, and the logarithm of its adjusted p-value."""

    pattern: Pattern
    label: int
    log_p_adjusted: float


def select_findings(task: DiscoveryTask, significant: SignificantPatterns) -> list[ClassFinding]:
    """Return the patterns of `significant` that forward selection accepts, in order of selection.

    A finding that is redundant given its supersequences among the findings is removed, and the selection
    is repeated without it.
    """
    selector = _ForwardSelector(significant, task.alpha)
    rows = selector.eligible_rows
    while True:
        selected = selector.select_rows(rows, max(task.top, _MIN_FINDINGS))
        if not (redundant := [row for row in selected if selector.is_redundant(row, selected)]):
            return [
                ClassFinding(significant.patterns[row], int(significant.labels[row]), log_p)
                for row, log_p in selected.items()
            ]
        rows = np.setdiff1d(rows, redundant)


class _ForwardSelector:
    """Runs the conditional tests of the rows of `significant`. `eligible_rows` pass given no finding."""

    def __init__(self, significant: SignificantPatterns, alpha: float) -> None:
        self._significant = significant
        self._log_alpha = np.log(alpha)
        rows = np.arange(len(significant.patterns))
        self._log_p = np.maximum(significant.test.test_rows(rows, 0.0), significant.log_p)
        self.eligible_rows = rows[self._log_p - significant.log_weight <= self._log_alpha]

    def select_rows(self, rows: np.ndarray, max_findings: int) -> dict[int, float]:
        """Select up to `max_findings` of `rows`, and map each, in order, to its log adjusted p-value.

        Only eligible rows are tested given earlier findings, so that test is corrected for their number.
        """
        _, _, marginal_log_p, log_weight, test = self._significant
        selected: dict[int, float] = {}
        log_p = self._log_p[rows]
        penalty = 0.0
        while len(rows):
            # Rounding keeps floating-point error from deciding a tie.
            best = (log_p - log_weight[rows]).round(6).argmin()
            row = int(rows[best])
            selected[row] = float(max(log_p[best] + penalty, self._log_p[row] - log_weight[row]))
            rows = np.delete(rows, best)
            if len(selected) == max_findings or not len(rows):
                break
            test = test.condition_on_row(row)
            penalty = np.log(len(self.eligible_rows))
            log_p = np.maximum(test.test_rows(rows, self._log_alpha - penalty), marginal_log_p[rows])
            rows, log_p = (column[log_p + penalty <= self._log_alpha] for column in (rows, log_p))
        return selected

    def is_redundant(self, row: int, selected: Iterable[int]) -> bool:
        """Return whether `row` has supersequences in `selected` and is not significant given them."""
        patterns, _, _, log_weight, test = self._significant
        for other in selected:
            if other != row and is_subsequence(patterns[row], patterns[other]):
                test = test.condition_on_row(other)
        max_log_p = self._log_alpha + log_weight[row]
        return bool(test.test_rows(np.array([row]), max_log_p)[0] > max_log_p)
