"""The steps of `discover` that differ with `outcome` or `churn`, where groups are compared while at risk."""

from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from seqframe._core import Pattern, SequenceDatabase, TimeBounds
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.supervised.class_tests import SignificantPatterns, index_candidates
from seqframe._stats import OutcomeStudy, OutcomeTest, find_exposures

_MAX_CONTROLS = 4  # for each outcome; more add little power


class _DirectedTest(NamedTuple):
    """An `OutcomeTest` as a `ConditionalTest` of its patterns `rows`, each in its own direction."""

    test: OutcomeTest
    rows: np.ndarray
    is_higher: np.ndarray

    def test_rows(self, rows: np.ndarray, max_log_p: np.ndarray | float) -> np.ndarray:
        """Return the log p-value of each of `rows`. A result above `max_log_p` is only a lower bound."""
        return self.test.test_rows(self.rows[rows], self.is_higher[rows], max_log_p)

    def condition_on_row(self, row: int) -> Self:
        """Return the test that compares only groups that agree on whether they already contain `row`."""
        return self._replace(test=self.test.condition_on_row(int(self.rows[row])))


def sample_matched_groups(database: SequenceDatabase) -> SequenceDatabase:
    """Return the groups with the outcome as class 1, and random controls cut to their lengths as class 0.

    A control is any group that reached as many events without the outcome. The counts of a pattern in this
    nested case-control sample rank candidates much as the log-rank test would, at the cost of one search.
    """
    starts = database.group_offsets[:-1]
    lengths = np.diff(database.group_offsets)
    keys = 2 * lengths.astype(np.int64) + (database.labels == 0)
    # Ties are broken by content, so that the sample does not depend on how Dask partitions the groups.
    item_sums = np.add.reduceat(database.items, database.item_offsets[starts], dtype=np.int64)
    order = np.lexsort((item_sums, database.times[starts], keys))
    cases = order[database.labels[order] == 1]
    first_controls = keys[order].searchsorted(keys[cases], "right")
    cases, first_controls = (column[first_controls < len(keys)] for column in (cases, first_controls))
    if not len(cases):
        return database
    n_controls = min(max(database.n_events // int(lengths[cases].sum()) - 1, 1), _MAX_CONTROLS)
    controls = order[np.random.default_rng(0).integers(first_controls.repeat(n_controls), len(keys))]
    groups = np.concatenate([controls, cases])
    stops = starts[groups] + np.concatenate([lengths[cases].repeat(n_controls), lengths[cases]])
    labels = np.repeat(np.array([0, 1], np.int32), [len(controls), len(cases)])
    return database.take(groups, stops)._replace(labels=labels, users=None)


def select_significant_hazards(
    task: DiscoveryTask, study: OutcomeStudy, patterns: list[Pattern], bounds: TimeBounds, n_bounds: int
) -> SignificantPatterns:
    """Return the `patterns` that pass the log-rank test at `task.alpha`, on every time scale of `study`.

    A pattern is tested among all groups, and among those that already contain each of its subsequences.
    `n_bounds` is the number of alternatives from which `bounds` was chosen.
    """
    index = index_candidates(task, patterns, bounds, n_bounds)
    log_alpha = np.log(task.alpha)
    rows = np.arange(len(patterns))
    test = study.build_test(find_exposures(task.database, index.tree, index.nodes[rows], bounds))
    is_higher = test.find_directions(rows)
    log_p = test.test_rows(rows, is_higher, log_alpha + index.log_weight)
    is_significant = log_p - index.log_weight <= log_alpha

    # Only the patterns that remain, and their subsequences, are matched again.
    owners, subsequences, log_weights = (
        column[is_significant[index.owners]]
        for column in (index.owners, index.subsequences, index.conditional_log_weight)
    )
    matched = np.union1d(rows[is_significant], subsequences)
    test = study.build_test(find_exposures(task.database, index.tree, index.nodes[matched], bounds))
    conditional_log_p = test.test_rows(
        matched.searchsorted(owners),
        is_higher[owners],
        log_alpha + log_weights,
        matched.searchsorted(subsequences),
    )
    is_significant[owners[conditional_log_p - log_weights > log_alpha]] = False
    return SignificantPatterns(
        list(compress(patterns, is_significant)),
        is_higher[is_significant].astype(np.intp),
        log_p[is_significant],
        index.log_weight[is_significant],
        _DirectedTest(test, matched.searchsorted(rows[is_significant]), is_higher[is_significant]),
    )
