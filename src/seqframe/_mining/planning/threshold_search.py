"""Finding the threshold that yields the number of patterns a policy requests, by repeated searches."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain
from math import isqrt, log
from typing import NamedTuple

import numpy as np

from seqframe._mining.closed_patterns.closure_strategies import ClosureStrategy, mine_with_postfilter
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import AutoThreshold, ThresholdPolicy, TopK
from seqframe._mining.searcher import Searcher, SearchResult
from seqframe.errors import TooManySequencesError

_SAMPLE_STRIDE = 8  # a sample has one group in this many
_MIN_SAMPLE_COUNT = 8  # lower counts in a sample are mostly noise
_MIN_VISITS_TO_LIMIT = 2_000  # from this many nodes on, the growth from one search to the next is limited
_VISIT_GROWTH = 3  # to about this factor
_MAX_VISIT_GROWTH = (
    6  # a search is abandoned at this multiple of the previous one's nodes or the policy's size
)
_MIN_RELATIVE_STEP = 1 / 256  # a search that lowers the threshold by less, or by 1, is never abandoned
_MIN_DENSE_ITEMS = 8
_STEEP_GROWTH = 30  # a search that starts this many times too large is slow to raise its threshold


class _Trial(NamedTuple):
    """The size of a search at one threshold."""

    threshold: int
    n_nodes: int  # visited until it was completed or abandoned


def search_decreasing_thresholds(
    searcher: Searcher,
    plan: SearchPlan,
    policy: ThresholdPolicy,
    strategy: ClosureStrategy = mine_with_postfilter,
) -> SearchResult:
    """Mine at decreasing thresholds until `policy` is full or at its minimum, and return the last result.

    A search that grows far beyond the previous one is abandoned for a threshold between the two, because
    rising thresholds prune late and little.

    A threshold that exceeds `max_sequences` is bisected. If no threshold fills the policy within that limit,
    an `AutoThreshold` excludes the failing thresholds, and any other policy gets `TooManySequencesError`.
    """
    item_thresholds = np.sort(policy.compute_thresholds(searcher.count_top_items(plan)[1]))[::-1]
    # The candidates are `range(low, high)`: lower thresholds fail, and higher ones yield too few patterns.
    low = policy.min_threshold
    high = int(item_thresholds[0]) + 1 if len(item_thresholds) else low
    proposals = chain(
        _propose_for_postfilter(searcher, plan, policy) if strategy is mine_with_postfilter else (),
        () if policy.initial_threshold else _propose_from_sample(searcher, plan, policy),
    )
    proposal = policy.initial_threshold or next(proposals, 0) or _choose_first_threshold(item_thresholds)
    threshold = max(low, min(high - 1, proposal))
    result = None
    completed = abandoned = _Trial(0, 0)  # the latest search of each kind
    while True:
        policy.reset_scores()
        # BackScan also raises `TooManySequencesError` to report a maximum size, so it is never abandoned.
        may_abandon = strategy is mine_with_postfilter and high - threshold > max(
            high * _MIN_RELATIVE_STEP, 1
        )
        max_visits = _choose_max_visits(plan, policy, completed) if may_abandon else plan.max_sequences
        try:
            trial_plan = policy.apply_threshold(replace(plan, max_sequences=max_visits), threshold)
            result = strategy(searcher, trial_plan, policy)
        except TooManySequencesError as error:
            limit_error = error.with_traceback(None)
            abandoned = _Trial(threshold, max_visits)
            if max_visits == plan.max_sequences:
                low = threshold + 1
            threshold = min(isqrt((threshold + 1) * high), high - 1)
        else:
            _rescore_result(policy, result)
            if policy.is_full or threshold <= policy.min_threshold:
                return result
            previous, completed = completed, _Trial(threshold, result.pattern_tree.tree.n_nodes)
            is_abandoned_far = abandoned.n_nodes > _VISIT_GROWTH * max(completed.n_nodes, policy.size)
            proposal = max(
                next(proposals, 0),
                _choose_next_threshold(policy, threshold),
                _limit_visit_growth(policy, result, previous, threshold, plan),
                (abandoned.threshold + threshold) // 2 if is_abandoned_far else 0,
                _limit_dense_step(item_thresholds, threshold),
            )
            high = threshold
            threshold = max(low, min(high - 1, proposal))
        if low >= high:
            if not (isinstance(policy, AutoThreshold) and policy.exclude_threshold(low - 1)):
                raise limit_error
            if result is not None:
                _rescore_result(policy, result)
                return result
            threshold = low
            high = low + 1


def _rescore_result(policy: ThresholdPolicy, result: SearchResult) -> None:
    """Replace the scores of `policy` with those of the output patterns of `result`."""
    tree, counts = result.pattern_tree
    policy.reset_scores()
    policy.add_patterns(counts[result.is_output], tree.n_items[result.is_output])


def _choose_max_visits(plan: SearchPlan, policy: ThresholdPolicy, completed: _Trial) -> int:
    """Return the number of nodes at which to abandon the search that follows the `completed` one."""
    return min(
        _MAX_VISIT_GROWTH * max(completed.n_nodes, policy.size, _MIN_VISITS_TO_LIMIT), plan.max_sequences
    )


def _limit_dense_step(item_thresholds: np.ndarray, threshold: int) -> int:
    """Return three quarters of `threshold` if it is high and many items come close to it; otherwise 0.

    The patterns of such items can multiply within a few percent. `item_thresholds` is decreasing.
    """
    n_close_items = np.count_nonzero(2 * item_thresholds >= threshold)
    is_dense = 3 * threshold > item_thresholds[0] and n_close_items >= _MIN_DENSE_ITEMS
    return 3 * threshold // 4 if is_dense else 0


def _limit_visit_growth(
    policy: ThresholdPolicy, result: SearchResult, previous: _Trial, threshold: int, plan: SearchPlan
) -> int:
    """Return the lowest threshold at which a search visits only a few times as many nodes as `result`.

    This is needed only if few of its nodes are output, so that `policy` cannot stop it; otherwise return 0.
    """
    n_nodes = result.pattern_tree.tree.n_nodes
    if n_nodes < max(_MIN_VISITS_TO_LIMIT, 4 * int(np.count_nonzero(result.is_output))):
        return 0
    sampled_scores = policy.compute_thresholds(result.pattern_tree.counts[1 :: n_nodes // 1000])
    growth = min(_VISIT_GROWTH, plan.max_sequences / n_nodes)
    proposal = _extrapolate_threshold(sampled_scores, threshold, growth)
    if n_nodes > previous.n_nodes > 0:  # pruning makes the nodes grow faster than their scores suggest
        exponent = log(n_nodes / previous.n_nodes) / log(previous.threshold / threshold)
        proposal = max(proposal, round(threshold / growth ** (1 / max(exponent, 1))))
    return proposal


def _propose_for_postfilter(searcher: Searcher, plan: SearchPlan, policy: ThresholdPolicy) -> Iterator[int]:
    """Yield the threshold at which slightly more patterns are frequent than a postfiltered `TopK` needs.

    The search of those patterns stops by itself, whereas `policy` sees its patterns too late to stop one.
    """
    if isinstance(policy, TopK) and (plan.only or plan.prune_pure):
        unfiltered = TopK(policy.size * 3 // 2, policy.base_min_counts)
        with suppress(TooManySequencesError):
            search_decreasing_thresholds(searcher, replace(plan, only=None, prune_pure=False), unfiltered)
        if unfiltered.is_full:
            yield int(unfiltered.best_scores.min())


def _propose_from_sample(searcher: Searcher, plan: SearchPlan, policy: ThresholdPolicy) -> Iterator[int]:
    """Yield thresholds down to one standard error below that at which a sample of groups fills `policy`."""
    # Long patterns need low counts, at which a sample has more of their prefixes than the whole database has.
    if plan.prune_pure or plan.only or plan.prunes_by_remaining_events:
        return
    if (sample := searcher.sample_groups(plan, _SAMPLE_STRIDE)) is None:
        return
    sample_policy = copy(policy)
    sample_policy.base_min_counts = np.maximum(policy.base_min_counts // _SAMPLE_STRIDE, _MIN_SAMPLE_COUNT)
    with suppress(TooManySequencesError):
        search_decreasing_thresholds(sample, replace(plan, progress=False), sample_policy)
    if not sample_policy.is_full:
        yield _SAMPLE_STRIDE * _MIN_SAMPLE_COUNT
        return
    threshold = int(sample_policy.best_scores.min())
    support = threshold / (1 + policy.compute_thresholds(sample.count_top_items(plan)[1]).max())
    standard_error = (threshold * (1 - support)) ** 0.5
    is_steep = (
        _extrapolate_threshold(sample_policy.best_scores, threshold, _STEEP_GROWTH)
        > threshold - standard_error
    )
    for z_score in (1, 0, -1) if is_steep else (-1,):
        yield int(_SAMPLE_STRIDE * (threshold + z_score * standard_error))


def _choose_first_threshold(item_thresholds: np.ndarray) -> int:
    """Return a threshold that a few of the most frequent items reach. `item_thresholds` is decreasing."""
    highest = item_thresholds[:16]
    return int(np.median(highest[highest > highest[0] / 4])) if highest.any() else 0


def _choose_next_threshold(policy: ThresholdPolicy, threshold: int) -> int:
    """Return a threshold expected to yield slightly more than `policy.size`, after `threshold` gave fewer."""
    n_found = len(policy.best_scores)
    if n_found < 16:
        return threshold // 2
    return _extrapolate_threshold(policy.best_scores, threshold, 1.4 * policy.size / n_found - 0.25)


def _extrapolate_threshold(scores: np.ndarray, threshold: int, growth: float) -> int:
    """Return the threshold expected to yield `growth` times as many patterns as `threshold` did.

    The number of patterns is roughly a power of the threshold; the median of `scores` gives the exponent.
    """
    log_median_ratio = np.log(max(float(np.median(scores)) / (threshold - 0.5), 1.001))
    return int(threshold * max(0.4, np.exp(-log_median_ratio * np.log2(growth))))
