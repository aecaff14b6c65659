"""The test of given patterns against the null model, with their observed and expected counts.

A pattern is tested twice: its first item given the rest (the base), and its last item given the rest.
Each group with an extension site of the base is one binomial trial. The weaker result is reported.

Where groups are sessions of one user or copies, the result must also hold with each unit as one trial. A
unit's success is either the fraction of its groups that contain the pattern, which suits a frequent pattern,
or whether any does, which suits a rare one. Hoeffding's inequality holds for both.
"""

import operator
from functools import partial
from math import expm1, log1p
from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, Pattern, TimeBounds, list_items, patterns_to_tree
from seqframe._matching import count_support
from seqframe._stats.expected_counts import compute_expected_counts
from seqframe._stats.hypothesis_tests import binomial_log_likelihood_ratio
from seqframe._stats.multiple_testing import apply_bonferroni_correction, compute_extension_penalties
from seqframe._stats.null_model import MAX_PROBABILITY, NullModel, compute_log_null_probability
from seqframe._stats.trial_units import CopyCounts


class PatternStatistics(NamedTuple):
    """Arrays with one entry per pattern, or the scalars of one pattern.

    The field names are the column names of `assess`, and are stored in PMML files.
    """

    count: np.ndarray  # type: ignore[assignment]
    expected: np.ndarray
    lift: np.ndarray
    p_adjusted: np.ndarray
    reverse_count: np.ndarray


def compute_pattern_statistics(
    database: PartitionedDatabase,
    null_model: NullModel,
    copies: CopyCounts,
    bounds: TimeBounds,
    patterns: list[Pattern],
    n_bounds: int,
    is_collapsed: bool,
) -> PatternStatistics:
    """Count `patterns` and their reverses in `database`, and test `patterns` against `null_model`.

    `n_bounds` is the number of alternatives from which `bounds` was chosen; `p_adjusted` corrects for it.
    `is_collapsed` says that no two neighbouring events of `database` are equal.
    """
    tree, nodes = patterns_to_tree([*patterns, *(pattern[::-1] for pattern in patterns)])
    counts, reverse_counts = (
        count_support(database, tree, bounds).sum(axis=1, dtype=np.int64)[nodes].reshape(2, -1)
    )
    (trials, expected, _), *unit_experiments = database.map_reduce(
        compute_expected_counts, operator.add, null_model, copies, bounds, patterns
    )
    max_successors = null_model.max_length if bounds.max_skip is None else bounds.max_skip + 1
    penalties = compute_extension_penalties(
        patterns,
        np.array([(pattern[0][0], pattern[-1][-1]) for pattern in patterns], np.intp).reshape(-1, 2).T,
        null_model.surprisal,
        groups_per_row=trials / null_model.n_rows,
        branching_factor=max_successors * null_model.max_width,
    )
    margins = _compute_collapse_margins(null_model, patterns) if is_collapsed else 1.0
    ratios = _compute_ratios(trials, expected, counts, margins)
    if unit_experiments:
        unit_ratios = np.max(
            [_compute_ratios(*experiment, margins) for experiment in unit_experiments], axis=0
        )
        ratios = np.minimum(ratios, unit_ratios - np.log(len(unit_experiments)))
    p_adjusted = np.exp(apply_bonferroni_correction(-ratios, -penalties, n_bounds).max(axis=0))
    p_adjusted[tree.n_items[nodes[: len(patterns)]] == 1] = 1  # a single item is never significant
    expected = expected.max(axis=0)
    with np.errstate(invalid="ignore"):
        return PatternStatistics(counts, expected, counts / expected, p_adjusted, reverse_counts)


def _compute_collapse_margins(null_model: NullModel, patterns: list[Pattern]) -> np.ndarray:
    """Return the factor by which `collapse` can raise the number of draws of an item in each of `patterns`.

    An item cannot follow itself, so the other items divide its share among themselves.
    """
    shares = np.exp(-null_model.surprisal).clip(max=MAX_PROBABILITY)
    return np.array(
        [1 / (1 - shares[list_items(pattern)].max()) if len(pattern) > 1 else 1.0 for pattern in patterns]
    )


@partial(np.vectorize, otypes=[float])
def _compute_ratios(trials: float, expected: float, successes: float, margin: float) -> float:
    """Return the log-likelihood ratio of `successes` against `expected` in `trials`; 0 without trials.

    The null model draws `margin` times as often as the one that gave `expected`.
    """
    if not trials:
        return 0.0
    expected = trials * -expm1(margin * log1p(-min(expected / trials, MAX_PROBABILITY)))
    return binomial_log_likelihood_ratio(successes, trials, compute_log_null_probability(expected, trials))
