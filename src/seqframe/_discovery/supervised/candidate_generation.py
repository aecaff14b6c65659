"""Mining of frequent patterns as candidates, each scored by the G-test for the class that it predicts."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._core import (
    LocalDatabase,
    PrefixTree,
    SequenceDatabase,
    TimeBounds,
    compute_dataset_statistics,
    find_subsequences,
)
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._matching import find_supporting_groups
from seqframe._mining import (
    ImpliedPruningSearcher,
    LocalSearcher,
    PatternSelection,
    Searcher,
    SearchPlan,
    select_patterns,
    select_with_auto_threshold,
)
from seqframe._stats import (
    compute_item_weights,
    compute_log_weights,
    g_test_log_likelihood_ratio,
    tabulate_x_log_x,
)

# A smaller class is treated as this large, or the patterns shared by two of its groups would fill the budget.
_MIN_CLASS_SIZE = 30
_MAX_REUSED_THRESHOLD = 16  # a search that ends at or below this count gives the next its initial threshold
_BASKET_WIDTH = 2  # from this mean event width, many long patterns are frequent even under max_skip=0
_MAX_CONTIGUOUS_ITEMS = 10  # under max_skip=0, where few long patterns are frequent


class Candidates(NamedTuple):
    """Scored `nodes` of `tree`. A score is a log-likelihood ratio: about minus the log of a p-value."""

    tree: PrefixTree
    nodes: np.ndarray
    counts: np.ndarray  # by candidate and class
    labels: np.ndarray  # the class with the highest score
    score: np.ndarray  # for that class, among all groups
    gain: np.ndarray  # the minimum of `score` and the scores among the groups that contain each subsequence
    log_weight: np.ndarray  # the Bonferroni weight

    @property
    def adjusted_score(self) -> np.ndarray:
        """The score after the Bonferroni correction."""
        return self.score + self.log_weight

    @property
    def net_score(self) -> np.ndarray:
        """The score that is explained neither by multiple testing nor by a subsequence; at least 0."""
        return np.minimum(self.gain, self.adjusted_score).clip(0)

    def select_ordered(self) -> Candidates:
        """Return the candidates with two or more events."""
        return self.select_rows(self.tree.length[self.nodes] > 1)

    def select_rows(self, rows: np.ndarray) -> Candidates:
        """Return the candidates that `rows`, an array of indices or a mask, selects."""
        return Candidates(self.tree, *(column[rows] for column in self[1:]))


class CandidateGenerator:
    """Mines `database` under successive plans, and scores the resulting patterns against its classes."""

    def __init__(self, database: SequenceDatabase, prune_implied: bool = False) -> None:
        self.database = database
        self._searcher: Searcher = LocalSearcher(database)
        if prune_implied:
            self._searcher = ImpliedPruningSearcher(self._searcher, LocalDatabase(database))
        self.statistics = compute_dataset_statistics(LocalDatabase(database))
        self.item_weights = compute_item_weights(LocalDatabase(database), self.statistics)
        self._class_sizes = np.array(self.statistics.class_sizes, np.int64)
        self._initial_threshold = 0
        self._x_log_x = tabulate_x_log_x(database.n_groups)

    def mine_within_budget(self, plan: SearchPlan, budget: int) -> Candidates:
        """Return about `budget` of the patterns of `plan` that are most frequent in some class."""
        n_extensions = int(np.count_nonzero(self.item_weights)) * (1 if self.statistics.max_width == 1 else 2)
        if plan.max_items * np.log(max(n_extensions, 2)) <= np.log(budget):  # all possible patterns fit
            min_counts = np.full_like(plan.min_counts, min(2, self.database.n_groups))
            return self.mine_frequent(replace(plan, min_counts=min_counts))
        selection = select_with_auto_threshold(
            self._searcher, plan, self._class_sizes.clip(_MIN_CLASS_SIZE), budget, self._initial_threshold
        )
        threshold = int(selection.plan.min_counts.max())
        self._initial_threshold = threshold if threshold <= _MAX_REUSED_THRESHOLD else 0
        return self._score_selection(selection)

    def mine_frequent(self, plan: SearchPlan, top: int | None = None) -> Candidates:
        """Return the patterns that reach the thresholds of `plan`, or the `top` most frequent of them."""
        return self._score_selection(select_patterns(self._searcher, plan, top))

    def mine_single_items(self, plan: SearchPlan, min_groups: int = 2) -> Candidates:
        """Return the one-item patterns of `plan` that at least `min_groups` groups contain."""
        return self.mine_frequent(replace(plan, max_items=1, min_total_count=min_groups))

    def limit_pattern_size(
        self, plan: SearchPlan, budget: int, max_gapped_items: int = _MAX_CONTIGUOUS_ITEMS
    ) -> SearchPlan:
        """Return `plan` with a `max_items` at which about `budget` patterns are probable.

        Otherwise long patterns of frequent items would displace pairs of rarer ones. For patterns with
        gaps or wide itemsets, the limit is at most `max_gapped_items`, unless the constraints need more.
        """
        max_items = _MAX_CONTIGUOUS_ITEMS
        if plan.bounds.max_skip != 0 or (self.statistics.mean_width or 0) >= _BASKET_WIDTH:
            weights = self.item_weights[self.item_weights > 0]
            entropy = float(-weights @ np.log(weights))
            max_items = min(max(round(np.log(budget) / max(entropy, 1e-9)), 2), max_gapped_items)
        min_items = plan.min_output_items
        return replace(plan, max_items=min(max(max_items, min_items + (min_items > 1)), plan.max_items))

    def _score_selection(self, selection: PatternSelection) -> Candidates:
        """Score the patterns of `selection`, each against its counted subsequences of one item fewer."""
        tree, counts = selection.pattern_tree
        nodes = selection.nodes
        table = find_subsequences(tree, selection.plan.bounds.has_max_gap)
        owners = np.repeat(np.arange(len(nodes)), tree.n_items[nodes])
        positions = compute_segment_positions(sizes_to_offsets(tree.n_items[nodes]))
        subsequences = table.node[table.offsets[nodes][owners] + positions]
        is_counted = (subsequences > 0) & (counts[subsequences, 0] >= 0)
        return self.score_patterns(
            tree, nodes, counts[nodes], owners[is_counted], counts[subsequences[is_counted]]
        )

    def score_patterns(
        self,
        tree: PrefixTree,
        nodes: np.ndarray,
        counts: np.ndarray,
        owners: np.ndarray,
        subsequence_counts: np.ndarray,
    ) -> Candidates:
        """Return `nodes` of `tree` as candidates, given their `counts` by class.

        `subsequence_counts[k]` is the counts by class of a subsequence of the candidate `owners[k]`.
        """
        counts = counts.astype(np.int64)  # products of counts overflow int32
        subsequence_counts = subsequence_counts.astype(np.int64)
        totals = counts.sum(axis=1)
        n_groups = self.database.n_groups
        rows, classes = np.nonzero(counts * n_groups > totals[:, None] * self._class_sizes)
        class_scores = np.zeros(counts.shape)
        class_scores[rows, classes] = g_test_log_likelihood_ratio(
            counts[rows, classes], totals[rows], self._class_sizes[classes], n_groups, self._x_log_x
        )
        labels = class_scores.argmax(axis=1)
        score = class_scores.max(axis=1, initial=0)
        conditional_scores = g_test_log_likelihood_ratio(
            counts[owners, labels[owners]],
            totals[owners],
            subsequence_counts[np.arange(len(owners)), labels[owners]],
            subsequence_counts.sum(axis=1),
            self._x_log_x,
        )
        gain = score.copy()
        np.minimum.at(gain, owners, conditional_scores)
        log_weight = compute_log_weights(tree, self.item_weights, self.statistics)[nodes] - np.log(
            len(self._class_sizes)
        )
        return Candidates(tree, nodes, counts, labels, score, gain, log_weight)


def list_supporting_groups(
    database: SequenceDatabase, tree: PrefixTree, nodes: np.ndarray, bounds: TimeBounds
) -> tuple[np.ndarray, np.ndarray]:
    """Return `offsets` and `groups`, such that `groups[offsets[k] : offsets[k + 1]]` contain `nodes[k]`.

    Raise if `groups` would exceed `limits.CELLS`.
    """
    check_size = partial(
        limits.check_limit, "CELLS", what="The groups that contain the candidates", advice="Use fewer groups."
    )
    return find_supporting_groups(database, tree, nodes, bounds, check_size)


def replace_max_skip(plan: SearchPlan, max_skip: int | None) -> SearchPlan:
    """Return `plan` with `max_skip` in its bounds."""
    return replace(plan, bounds=plan.bounds._replace(max_skip=max_skip))
