"""Taking a few very long groups, such as a guest id's, out of a search.

Such a group contains nearly every pattern, so nearly every join would read all of it. Instead, the other
groups are searched at thresholds that are lower by what the long groups can add. The matcher, which reads 64
events at a time, then counts the patterns in the long groups.
"""

from dataclasses import dataclass, replace

import numpy as np

from seqframe._core import LocalDatabase, PatternTree, SequenceDatabase, extract_subtree
from seqframe._mining.planning.search_plan import SearchPlan, Thresholds, compute_rank_key
from seqframe._mining.planning.threshold_policies import ThresholdPolicy, TopK
from seqframe.errors import TooManySequencesError
lazy from seqframe._matching import count_support

MIN_LONG_GROUP_ROWS = 2_048
MIN_LENGTH_RATIO = 100  # a long group has this many times the mean rows of the groups outside the longest few
MIN_JOIN_RATIO = 3  # the long groups have this many times the rows of the groups that reach a threshold
_MAX_LONG_GROUPS = 32
_MAX_OUTPUTS_PER_SCORE = 30  # a relaxed search stops at this many outputs per score that its policy keeps


@dataclass(frozen=True)
class GroupSplit:
    """The groups of a database, in two parts."""

    short_groups: SequenceDatabase
    long_groups: SequenceDatabase

    def relax_plan(self, plan: SearchPlan) -> SearchPlan | None:
        """Return the plan under which `short_groups` yield all patterns of `plan`, or None if slower."""
        if plan.uses_backscan or plan.prune_pure or plan.bounds.per_event:  # these need every group's joins
            return None
        max_added = self._tabulate_units(plan).sum(axis=0, dtype=np.int32)
        short = self.short_groups
        n_units = int(plan.weight_scale.to_units(short).sum()) if plan.weight_scale else short.n_groups
        join_rows = len(short.items) * max(int(plan.min_counts.min()), plan.min_total_count) / max(n_units, 1)
        if (
            np.any(max_added > plan.min_counts // 2)
            or len(self.long_groups.items) < MIN_JOIN_RATIO * join_rows
        ):
            return None
        return replace(
            plan,
            min_counts=plan.min_counts - max_added,
            min_total_count=max(plan.min_total_count - int(max_added.sum()), 0),
        )

    def add_long_group_counts(
        self, pattern_tree: PatternTree, is_output: np.ndarray, plan: SearchPlan
    ) -> tuple[PatternTree, np.ndarray]:
        """Complete the counts of a relaxed search. Returns the patterns of `plan`, and their `is_output`."""
        tree, counts = pattern_tree
        n_groups = self.long_groups.n_groups
        by_group = self.long_groups._replace(labels=np.arange(n_groups, dtype=np.int32), n_classes=n_groups)
        counts[1:] += count_support(LocalDatabase(by_group), tree, plan.bounds)[1:] @ self._tabulate_units(
            plan
        )
        subtree, node_map = extract_subtree(tree, np.flatnonzero(plan.is_frequent(counts)))
        return PatternTree(subtree, counts[node_map >= 0]), is_output[node_map >= 0]

    def _tabulate_units(self, plan: SearchPlan) -> np.ndarray:
        """Return what each long group adds to the counts of a pattern in it, as groups by classes."""
        groups = self.long_groups
        units = np.zeros((groups.n_groups, groups.n_classes), np.int32)
        units[np.arange(groups.n_groups), groups.labels] = (
            plan.weight_scale.to_units(groups) if plan.weight_scale else 1
        )
        return units


def split_off_long_groups(database: SequenceDatabase) -> GroupSplit | None:
    """Return the very long groups of `database` and the others, or None if none or too many are very long."""
    sizes = np.diff(database.item_offsets[database.group_offsets])
    if sizes.max(initial=0) < MIN_LONG_GROUP_ROWS or len(sizes) < 2:
        return None
    n_usual = max(len(sizes) - _MAX_LONG_GROUPS, len(sizes) // 2)
    usual_sizes = np.partition(sizes, n_usual - 1)[:n_usual]
    is_long = sizes > max(MIN_LONG_GROUP_ROWS, MIN_LENGTH_RATIO * usual_sizes.mean(), usual_sizes.max())
    if not is_long.any():
        return None
    return GroupSplit(database.take(np.flatnonzero(~is_long)), database.take(np.flatnonzero(is_long)))


class RelaxedPolicy(TopK):
    """Lets `policy`, which belongs to `plan`, raise the thresholds of a search of `relaxed_plan`.

    The counts that `policy` receives are lower bounds, so it may raise the thresholds less, but never more.
    """

    def __init__(self, policy: ThresholdPolicy, plan: SearchPlan, relaxed_plan: SearchPlan) -> None:
        super().__init__(policy.size, policy.base_min_counts)
        self._policy = policy
        self._plan = plan
        self._max_added = plan.min_counts - relaxed_plan.min_counts
        self._n_outputs = 0

    @property
    def is_full(self) -> bool:
        """Whether the wrapped policy is full."""
        return self._policy.is_full

    def add_patterns(self, counts: np.ndarray, n_items: np.ndarray) -> None:
        """Pass on the patterns that are certain to be frequent.

        Raises `TooManySequencesError` if so many patterns tie that only full counts can stop the search.
        """
        self._n_outputs += int(np.count_nonzero(n_items > 1))
        if self._n_outputs > _MAX_OUTPUTS_PER_SCORE * max(self.size, self.batch_size):
            raise TooManySequencesError
        is_frequent = self._plan.is_frequent(counts)
        self._policy.add_patterns(counts[is_frequent], n_items[is_frequent])

    def raise_thresholds(self, thresholds: Thresholds) -> None:
        """Set `thresholds` to those of the wrapped policy, less what the long groups can add."""
        raised = self._plan.create_thresholds()
        self._policy.raise_thresholds(raised)
        thresholds.min_counts[:] = raised.min_counts - self._max_added
        thresholds.min_rank_key[0] = raised.min_rank_key[0] - compute_rank_key(int(self._max_added.sum()), 0)
