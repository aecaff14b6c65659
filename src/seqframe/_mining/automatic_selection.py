"""Choosing the threshold, and if necessary `max_items`, when the caller gives no threshold."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from seqframe._jit import limit_threads
from seqframe._mining.closed_patterns.closure_strategies import mine_with_backscan, mine_with_postfilter
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import AutoThreshold, PatternLimit
from seqframe._mining.planning.threshold_search import search_decreasing_thresholds
from seqframe._mining.result_selection import (
    SINGLE_STREAM_ADVICE,
    PatternSelection,
    order_patterns,
    select_patterns,
)
from seqframe._mining.searcher import Searcher, SearchResult
from seqframe._warnings import emit_data_warning
from seqframe.errors import LimitError, TooManySequencesError

AUTO_MAX_PATTERNS = 10_000  # of two or more items
_PRECHECK_MAX_ITEMS = 4
_MAX_CLOSED_VISITS = 100_000  # a search that visits more is assumed to find too many closed patterns
_MAX_CLOSED_WORK = 30_000_000  # so is a BackScan that is still wide after this many estimated nanoseconds


def select_with_auto_threshold(
    searcher: Searcher,
    plan: SearchPlan,
    class_sizes: np.ndarray,
    max_patterns: int | None = None,
    initial_threshold: int = 0,
) -> PatternSelection:
    """Mine at the lowest thresholds that yield at most `max_patterns` patterns of two or more items.

    If even the highest thresholds yield more, `max_items` is decreased too. `initial_threshold`, if nonzero,
    is the first threshold to try.
    """
    max_patterns = max_patterns or AUTO_MAX_PATTERNS
    policy = AutoThreshold(max_patterns, class_sizes)
    policy.initial_threshold = initial_threshold
    strictest = replace(plan, min_counts=policy.max_min_counts, only=None)
    # If even the short patterns are too many, counting them shows that sooner than a depth-first search.
    precheck_items = max(_PRECHECK_MAX_ITEMS, plan.min_output_items)
    precheck = replace(strictest, max_items=min(precheck_items, plan.max_items))
    if not _is_within_limit(searcher, precheck, class_sizes, max_patterns):
        strictest = precheck
    else:
        with suppress(TooManySequencesError):
            if selection := _select_at_lowest_threshold(searcher, plan, policy):
                return selection._replace(is_capped=policy.has_excluded_threshold and not policy.is_full)
    if class_sizes.sum() == 1 and not plan.bounds.per_event:
        emit_data_warning(f"The table has one group. {SINGLE_STREAM_ADVICE}.")
    plan = replace(plan, min_counts=strictest.min_counts)
    max_items = _choose_max_items(searcher, strictest, class_sizes, max_patterns)
    if plan.only and (result := _mine_closed_if_cheap(searcher, plan, max_items)):
        selection = order_patterns(result, plan, None)
        if len(selection.nodes) <= max_patterns:
            return selection
    return select_patterns(searcher, replace(plan, max_items=max_items))


def select_with_auto_threshold_or_empty(
    searcher: Searcher, plan: SearchPlan, class_sizes: np.ndarray
) -> PatternSelection:
    """Call `select_with_auto_threshold`. If that exceeds `max_sequences`, return an empty capped result."""
    try:
        return select_with_auto_threshold(searcher, plan, class_sizes)
    except TooManySequencesError:
        unreachable_counts = (class_sizes + 1).astype(np.int32)
        return select_patterns(searcher, replace(plan, min_counts=unreachable_counts))._replace(
            is_capped=True
        )


def _select_at_lowest_threshold(
    searcher: Searcher, plan: SearchPlan, policy: AutoThreshold
) -> PatternSelection | None:
    """Return the patterns at the thresholds that `policy` chooses, or None if no threshold is high enough."""
    result = search_decreasing_thresholds(searcher, replace(plan, only=None), policy)
    if policy.is_unsatisfiable:
        return None
    plan = replace(plan, min_counts=policy.choose_min_counts())
    if plan.only:  # `result` includes infrequent patterns, so it cannot decide which are maximal
        return select_patterns(searcher, plan)
    is_frequent = (result.pattern_tree.counts >= plan.min_counts).any(axis=1)
    return order_patterns(result._replace(is_output=result.is_output & is_frequent), plan, None)


def _mine_closed_if_cheap(searcher: Searcher, plan: SearchPlan, max_items: int) -> SearchResult | None:
    """Mine the closed or maximal patterns of `plan`, or return None if that takes too long a search.

    Up to `max_items`, the frequent patterns are known to be few.
    """
    plan = replace(plan, max_sequences=min(plan.max_sequences, _MAX_CLOSED_VISITS))
    with suppress(LimitError):
        # This exceeds the limit much sooner than the whole search, because its longest patterns need no join.
        searcher.mine_patterns(replace(plan, only=None, max_items=min(max_items + 2, plan.max_items)))
        return mine_with_postfilter(searcher, plan, None)
    if searcher.supports_backscan(plan):
        # On more threads, the shape of the tree so far would depend on their timing.
        with suppress(TooManySequencesError), limit_threads(1):
            return mine_with_backscan(searcher, replace(plan, max_wide_work=_MAX_CLOSED_WORK), None)
    return None


def _choose_max_items(
    searcher: Searcher, plan: SearchPlan, class_sizes: np.ndarray, max_patterns: int
) -> int:
    """Return the largest `max_items` that yields at most `max_patterns`, but at least `min_output_items`."""
    low = plan.min_output_items
    high = plan.max_items
    while low + 1 < high:
        middle = min(2 * low, (low + high) // 2)
        is_within_limit = _is_within_limit(
            searcher, replace(plan, max_items=middle), class_sizes, max_patterns
        )
        low, high = (middle, high) if is_within_limit else (low, middle)
    return min(low, plan.max_items)


def _is_within_limit(
    searcher: Searcher, plan: SearchPlan, class_sizes: np.ndarray, max_patterns: int
) -> bool:
    """Return whether `plan` outputs at most `max_patterns` patterns of two or more items."""
    with suppress(TooManySequencesError):
        result = mine_with_postfilter(searcher, plan, PatternLimit(max_patterns, class_sizes))
        return int(np.count_nonzero(result.pattern_tree.tree.n_items[result.is_output] > 1)) <= max_patterns
    return False
