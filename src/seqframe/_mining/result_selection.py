"""Mining at given thresholds, and putting the patterns in the order of the result."""

from typing import NamedTuple

import numpy as np

from seqframe._core import PatternTree, extract_subtree
from seqframe._jit import allocate_array, counting_argsort
from seqframe._mining.closed_patterns.closure_strategies import ClosureStrategy, run_fastest_strategy
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import TopK
from seqframe._mining.planning.threshold_search import search_decreasing_thresholds
from seqframe._mining.searcher import Searcher, SearchResult
from seqframe.errors import TooManySequencesError

SINGLE_STREAM_ADVICE = (
    "A count is a number of groups, so in a single stream every count is 1. To count repetitions, pass "
    "per='event' with a window, or split the stream into groups at inactive periods, as with session='30min'"
)


class PatternSelection(NamedTuple):
    """The patterns of a result, and the plan that they satisfy."""

    pattern_tree: PatternTree
    nodes: np.ndarray  # sorted by decreasing count, then by increasing number of items, then in preorder
    plan: SearchPlan  # with the `min_counts` and `max_items` that were applied
    is_capped: bool = False  # `max_sequences` prevented a lower automatic threshold


def select_patterns(searcher: Searcher, plan: SearchPlan, top: int | None = None) -> PatternSelection:
    """Return the patterns that satisfy `plan`, in result order: all of them, or the first `top`."""

    def run_strategy(strategy: ClosureStrategy, plan: SearchPlan) -> SearchResult:
        """Mine with `strategy`, at the highest threshold that still yields the first `top` patterns."""
        if top is None or plan.only == "maximal":  # which patterns are maximal depends on the threshold
            return strategy(searcher, plan, None)
        return search_decreasing_thresholds(searcher, plan, TopK(top, plan.min_counts), strategy)

    try:
        return order_patterns(run_fastest_strategy(searcher, plan, run_strategy), plan, top)
    except TooManySequencesError as error:
        if searcher.count_top_items(plan)[1].sum(axis=1).max(initial=0) > 1:
            raise
        raise TooManySequencesError(
            f"No item occurs in more than one group. {SINGLE_STREAM_ADVICE}. {error}"
        ) from None


def order_patterns(result: SearchResult, plan: SearchPlan, top: int | None) -> PatternSelection:
    """Sort the output patterns of `result`, keep the first `top`, and drop the nodes that are not needed."""
    tree = result.pattern_tree.tree
    totals = result.pattern_tree.total_counts
    n_depths = int(tree.n_items.max()) + 1
    max_count = int(totals.max())
    keys = allocate_array(tree.n_nodes, np.int32 if (max_count + 2) * n_depths < 2**31 else np.int64)
    np.subtract(max_count, totals, out=keys)
    keys *= n_depths
    keys += tree.n_items
    if np.count_nonzero(result.is_output) == tree.n_nodes - 1:
        keys[0] = 0
        nodes = counting_argsort(keys)[1:][:top]
    else:
        nodes = np.flatnonzero(result.is_output).astype(np.int32)
        nodes = nodes[counting_argsort(keys[nodes])[:top]]
    counts = result.get_exact_counts(plan)
    if len(nodes) == tree.n_nodes - 1:
        return PatternSelection(PatternTree(tree, counts), nodes, plan)
    subtree, node_map = extract_subtree(tree, nodes)
    return PatternSelection(PatternTree(subtree, counts[node_map >= 0]), node_map[nodes], plan)
