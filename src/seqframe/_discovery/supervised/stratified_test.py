"""The test of patterns against `label`, among groups of similar size that agree on the earlier findings."""

from typing import NamedTuple, Self

import numpy as np

from seqframe._core import Pattern, PrefixTree, SequenceDatabase, TimeBounds, patterns_to_tree
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.supervised.candidate_generation import list_supporting_groups
from seqframe._results import collect_session_classes
from seqframe._stats import (
    Stratification,
    cochran_mantel_haenszel_test,
    measure_group_sizes,
    stratify_by_size,
)


class _GroupData(NamedTuple):
    """What the stratified tests need to know of each group."""

    labels: np.ndarray
    sizes: np.ndarray  # the result of `measure_group_sizes`
    offsets: np.ndarray  # pattern `k` is contained in `groups[offsets[k] : offsets[k + 1]]`
    groups: np.ndarray


class StratifiedTest(NamedTuple):
    """A `ConditionalTest` of patterns that each predict their entry of `labels`."""

    data: _GroupData
    n_classes: int
    labels: np.ndarray
    design_effects: np.ndarray
    stratifications: list[Stratification]  # by the numbers of events and items, and by each user's totals

    @classmethod
    def from_patterns(
        cls,
        task: DiscoveryTask,
        patterns: list[Pattern],
        bounds: TimeBounds,
        labels: np.ndarray,
        design_effects: np.ndarray,
    ) -> Self:
        """Return the test of `patterns` under `bounds`, stratified by size only."""
        data = task.database.map_reduce(
            _collect_group_data,
            _concatenate_group_data,
            *patterns_to_tree(patterns),
            bounds,
            task.codebook.items.get_field_codes(-1),
        )
        distinct_sizes = list(data.sizes[: 1 if np.array_equal(*data.sizes) else 2])
        if task.options.has_users:
            users = collect_session_classes(task.database).users
            distinct_sizes += [_stratify_by_user_size(users, sizes) for sizes in (None, *distinct_sizes)]
        stratifications = [Stratification.from_sizes(sizes) for sizes in distinct_sizes]
        return cls(data, len(task.dataset_statistics.class_sizes), labels, design_effects, stratifications)

    def test_rows(self, rows: np.ndarray, max_log_p: np.ndarray | float) -> np.ndarray:
        """Return the largest log p-value of each of `rows` in any stratification, even above `max_log_p`."""
        log_p = [
            cochran_mantel_haenszel_test(
                stratification.build_strata(self.data.labels, self.n_classes),
                self.data.offsets,
                self.data.groups,
                rows,
                self.labels[rows],
            )
            for stratification in self.stratifications
        ]
        return np.max(log_p, axis=0) / self.design_effects[rows]

    def condition_on_row(self, row: int) -> Self:
        """Return the test that compares only groups that agree on whether they contain `row`."""
        groups = self.data.groups[self.data.offsets[row] : self.data.offsets[row + 1]]
        return self._replace(
            stratifications=[stratification.split_cells(groups) for stratification in self.stratifications]
        )


def _stratify_by_user_size(users: np.ndarray, sizes: np.ndarray | None) -> np.ndarray:
    """Return each session's stratum, of `users` with a similar total of `sizes`, or of sessions if None."""
    _, codes = np.unique(users, return_inverse=True)
    return stratify_by_size(np.bincount(codes, sizes))[codes]


def _collect_group_data(
    database: SequenceDatabase,
    tree: PrefixTree,
    nodes: np.ndarray,
    bounds: TimeBounds,
    super_items: np.ndarray,
) -> _GroupData:
    """Return the labels and sizes of the groups of one partition, and the groups that contain `nodes`."""
    return _GroupData(
        database.labels,
        measure_group_sizes(database, super_items),
        *list_supporting_groups(database, tree, nodes, bounds),
    )


def _concatenate_group_data(left: _GroupData, right: _GroupData) -> _GroupData:
    """Return the data of two partitions, with the groups of `right` numbered after those of `left`."""
    positions = np.repeat(left.offsets[1:], np.diff(right.offsets))
    return _GroupData(
        np.concatenate([left.labels, right.labels]),
        np.hstack([left.sizes, right.sizes]),
        left.offsets + right.offsets,
        np.insert(left.groups, positions, right.groups + len(left.labels)),
    )
