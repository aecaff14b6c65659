"""The two strategies for closed or maximal patterns.

The postfilter mines all frequent patterns and compares each with its subsequences. BackScan decides from the
database during the search, at a much higher cost per pattern, but may prune nearly all of them. No cheap
statistic predicts which is faster, so both run in alternating time slices.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from seqframe._core import I_STEP, UNBOUNDED, PrefixTree, has_output_supersequence, has_pure_subsequence
from seqframe._jit import run_first_completed
from seqframe._mining.closed_patterns.size_estimation import mine_with_size_estimate
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import ThresholdPolicy
from seqframe._mining.searcher import Searcher, SearchResult
from seqframe.errors import LimitError, TooManySequencesError

type ClosureStrategy = Callable[[Searcher, SearchPlan, ThresholdPolicy | None], SearchResult]


def run_fastest_strategy(
    searcher: Searcher, plan: SearchPlan, job: Callable[[ClosureStrategy, SearchPlan], SearchResult]
) -> SearchResult:
    """Return `job(strategy, plan)` for whichever applicable strategy finishes first."""
    if not searcher.supports_backscan(plan):
        return job(mine_with_postfilter, plan)
    return run_first_completed(
        lambda: job(mine_with_postfilter, replace(plan, progress=False)),
        lambda: job(mine_with_backscan, plan),
        LimitError,
    )


def mine_with_postfilter(
    searcher: Searcher, plan: SearchPlan, policy: ThresholdPolicy | None
) -> SearchResult:
    """Mine `plan`, then apply `prune_pure` and `only` by comparing the patterns with their subsequences."""
    if not (plan.prune_pure or plan.only):
        return searcher.mine_patterns(plan, policy)
    result = searcher.mine_patterns(replace(plan, only=None) if plan.uses_backscan else plan)
    is_output = result.is_output
    if plan.prune_pure:
        is_output = is_output & ~has_pure_subsequence(result.pattern_tree, plan.bounds.has_max_gap)
    if plan.only:
        is_output = is_output & ~has_output_supersequence(
            result.pattern_tree, plan.bounds.has_max_gap, is_output, same_count=plan.only == "closed"
        )
    return SearchResult(result.pattern_tree, is_output)


def mine_with_backscan(searcher: Searcher, plan: SearchPlan, policy: ThresholdPolicy | None) -> SearchResult:
    """Mine `plan` with `only` applied during the search.

    BackScan assumes that any item can be inserted into any pattern. So it raises `TooManySequencesError`,
    which leaves the job to the postfilter, if `max_length`, `max_width` or `max_items` excludes a pattern.
    """
    size_limits = {name: getattr(plan, name) for name in ("max_length", "max_width", "max_items")}
    if min(size_limits.values()) == UNBOUNDED:
        return searcher.mine_patterns(plan, policy) if policy else mine_with_size_estimate(searcher, plan)
    # Under relaxed limits, a pattern that exceeds an original limit appears in the tree.
    relaxed: dict[str, Any] = {name: min(limit + 2, UNBOUNDED) for name, limit in size_limits.items()}
    result = mine_with_size_estimate(searcher, replace(plan, **relaxed))
    tree = result.pattern_tree.tree
    if (
        tree.length.max() > plan.max_length
        or tree.n_items.max() > plan.max_items
        or _exceeds_width(tree, plan.max_width)
    ):
        raise TooManySequencesError
    return result


def _exceeds_width(tree: PrefixTree, max_width: int) -> bool:
    """Return whether a pattern in `tree` has an itemset of more than `max_width` items."""
    nodes = np.arange(1, tree.n_nodes)
    for _ in range(min(max_width, int(tree.n_items.max()))):
        nodes = tree.parent[nodes[tree.extension_type[nodes] == I_STEP]]
    return len(nodes) > 0
