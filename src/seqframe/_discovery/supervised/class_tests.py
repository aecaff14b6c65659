"""Tests of candidate patterns against the classes, on all groups and against their subsequences."""

from collections.abc import Iterator
from itertools import chain, compress
from typing import NamedTuple, Protocol, Self

import numpy as np

from seqframe._core import Pattern, PrefixTree, TimeBounds, list_items, patterns_to_tree
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.supervised.stratified_test import StratifiedTest
from seqframe._matching import count_support
from seqframe._results import collect_session_classes
from seqframe._stats import compute_item_weights, compute_log_weights, find_exposures, fisher_exact_test


class ConditionalTest(Protocol):
    """A test of some patterns, each for its class, among comparable groups."""

    def test_rows(self, rows: np.ndarray, max_log_p: np.ndarray | float) -> np.ndarray:
        """Return the log p-value of each of `rows`. A result above `max_log_p` may be only a lower bound."""

    def condition_on_row(self, row: int) -> Self:
        """Return the test that compares only groups that agree on whether they contain the pattern `row`."""


class SignificantPatterns(NamedTuple):
    """Patterns that predict a class significantly, and significantly better than their subsequences."""

    patterns: list[Pattern]
    labels: np.ndarray  # the predicted class
    log_p: np.ndarray  # unadjusted
    log_weight: np.ndarray  # the Bonferroni weight
    test: ConditionalTest  # of `patterns`


class CandidateIndex(NamedTuple):
    """Candidates and their subsequences in one tree, with the Bonferroni weights of their tests."""

    tree: PrefixTree
    nodes: np.ndarray  # by row: the candidates, then the other subsequences
    log_weight: np.ndarray  # by candidate
    owners: np.ndarray  # the candidate `owners[k]` has the subsequence in the row `subsequences[k]`
    subsequences: np.ndarray
    conditional_log_weight: np.ndarray  # for each such pair; it corrects only for the remaining items


def index_candidates(
    task: DiscoveryTask, patterns: list[Pattern], bounds: TimeBounds, n_bounds: int
) -> CandidateIndex:
    """Return the index of the distinct `patterns`. `bounds` was chosen from `n_bounds` alternatives."""
    statistics = task.dataset_statistics
    subsequences = [list(_generate_subsequences(pattern, bounds.has_max_gap)) for pattern in patterns]
    indices = {pattern: index for index, pattern in enumerate(dict.fromkeys(chain(patterns, *subsequences)))}
    tree, nodes = patterns_to_tree(indices)
    item_weights = compute_item_weights(task.database, statistics)
    log_weights = compute_log_weights(tree, item_weights, statistics)[nodes]
    # The count of a pattern of one event does not depend on the bounds.
    n_tests = len(statistics.class_sizes) * np.where(tree.length[nodes[: len(patterns)]] > 1, n_bounds, 1)
    owners = np.repeat(np.arange(len(patterns)), [len(entries) for entries in subsequences]).astype(np.intp)
    rows = np.array([indices[subsequence] for subsequence in chain(*subsequences)], np.intp)
    return CandidateIndex(
        tree,
        nodes,
        log_weights[: len(patterns)] - np.log(n_tests),
        owners,
        rows,
        log_weights[owners] - log_weights[rows],
    )


def select_significant_patterns(
    task: DiscoveryTask, patterns: list[Pattern], bounds: TimeBounds, n_bounds: int
) -> SignificantPatterns:
    """Return the `patterns` that pass Fisher's exact test at `task.alpha`, each for its best class.

    A pattern is tested among all groups, and among the groups that contain each of its subsequences.
    `n_bounds` is the number of alternatives from which `bounds` was chosen.
    """
    tree, nodes, log_weight, owners, rows, conditional_log_weight = index_candidates(
        task, patterns, bounds, n_bounds
    )
    class_sizes = task.dataset_statistics.class_sizes
    counts = count_support(task.database, tree, bounds)[nodes]
    totals = counts.sum(axis=1)
    n_patterns = len(patterns)
    n_classes = len(class_sizes)
    design_effects = np.ones((n_patterns, n_classes))
    if task.options.has_users:
        exposures = find_exposures(task.database, tree, nodes[:n_patterns], bounds)
        design_effects = collect_session_classes(task.database).compute_design_effects(exposures, n_classes).T
    class_log_p = fisher_exact_test(
        counts[:n_patterns].ravel(),
        totals[:n_patterns].repeat(n_classes),
        np.tile(class_sizes, n_patterns),
        sum(class_sizes),
    ).reshape(n_patterns, n_classes)
    class_log_p /= design_effects
    labels = class_log_p.argmin(axis=1)
    log_p = class_log_p.min(axis=1)
    design_effects = design_effects[np.arange(n_patterns), labels]
    is_significant = log_p - log_weight <= np.log(task.alpha)

    conditional_log_p = fisher_exact_test(
        counts[owners, labels[owners]], totals[owners], counts[rows, labels[owners]], totals[rows]
    )
    is_explained = conditional_log_p / design_effects[owners] - conditional_log_weight > np.log(task.alpha)
    is_significant[owners[is_explained]] = False
    patterns = list(compress(patterns, is_significant))
    labels = labels[is_significant]
    test = StratifiedTest.from_patterns(task, patterns, bounds, labels, design_effects[is_significant])
    return SignificantPatterns(patterns, labels, log_p[is_significant], log_weight[is_significant], test)


def _generate_subsequences(pattern: Pattern, contiguous: bool) -> Iterator[Pattern]:
    """Yield each item of a multi-item `pattern` alone, and `pattern` without each item.

    If `contiguous`, a deletion that would remove an interior event is omitted.
    """
    for position, itemset in enumerate(pattern if len(list_items(pattern)) > 1 else ()):
        for item in itemset:
            yield ((item,),)
            remainder = tuple(other for other in itemset if other != item)
            if remainder or not (contiguous and 0 < position < len(pattern) - 1):
                yield (*pattern[:position], *([remainder] if remainder else []), *pattern[position + 1 :])
