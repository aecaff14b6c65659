"""Frequent pattern mining: a depth-first search over idlist joins, on integer arrays only."""

lazy from seqframe._mining.automatic_selection import (
    select_with_auto_threshold,
    select_with_auto_threshold_or_empty,
)
lazy from seqframe._mining.implied_pruning import ImpliedPruningSearcher
lazy from seqframe._mining.joins.search_inputs import KernelConstraints
lazy from seqframe._mining.planning.active_bounds import drop_inactive_bounds
lazy from seqframe._mining.planning.database_reduction import take_every_nth_group, trim_and_sort_groups
lazy from seqframe._mining.planning.long_groups import split_off_long_groups
lazy from seqframe._mining.planning.search_plan import MAX_REQUIRED_ITEMS, SearchPlan, compute_rank_key
lazy from seqframe._mining.planning.threshold_policies import ThresholdPolicy, TopK
lazy from seqframe._mining.result_selection import PatternSelection, select_patterns
lazy from seqframe._mining.scheduling.search_monitor import SearchMonitor
lazy from seqframe._mining.search_compilation import (
    is_search_loaded,
    precompile_search,
    precompile_search_stages,
)
lazy from seqframe._mining.searcher import (
    LocalSearcher,
    Searcher,
    SearchResult,
    batch_candidate_items,
    select_top_items,
)

__all__ = [
    "MAX_REQUIRED_ITEMS",
    "ImpliedPruningSearcher",
    "KernelConstraints",
    "LocalSearcher",
    "PatternSelection",
    "SearchMonitor",
    "SearchPlan",
    "SearchResult",
    "Searcher",
    "ThresholdPolicy",
    "TopK",
    "batch_candidate_items",
    "compute_rank_key",
    "drop_inactive_bounds",
    "is_search_loaded",
    "precompile_search",
    "precompile_search_stages",
    "select_patterns",
    "select_top_items",
    "select_with_auto_threshold",
    "select_with_auto_threshold_or_empty",
    "split_off_long_groups",
    "take_every_nth_group",
    "trim_and_sort_groups",
]
