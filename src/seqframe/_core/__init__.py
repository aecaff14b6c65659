"""The shared data structures: the sequence database, successor ranges, constraints and pattern trees."""

lazy from seqframe._core.child_index import merge_trees
lazy from seqframe._core.constraints import UNBOUNDED, GapRange, PatternConstraints, TimeBounds
lazy from seqframe._core.database import SequenceDatabase, concatenate_users
lazy from seqframe._core.dataset_statistics import DatasetStatistics, compute_dataset_statistics
lazy from seqframe._core.fixed_point import WeightScale, choose_decimal_scale, choose_weight_scale
lazy from seqframe._core.flat_patterns import FlatPatterns, build_tree, concatenate_patterns, flatten_patterns
lazy from seqframe._core.follow_up import FollowUp, GroupExits, compute_ages
lazy from seqframe._core.implied_items import find_implied_pairs
lazy from seqframe._core.partitioned_database import LocalDatabase, PartitionedDatabase
lazy from seqframe._core.pattern_text import format_patterns
lazy from seqframe._core.pattern_tuples import (
    InsertionPoint,
    Itemset,
    Pattern,
    get_adjacent_items,
    insert_item,
    is_subsequence,
    list_items,
    patterns_to_tree,
    remove_first_item,
    remove_last_item,
    tree_to_patterns,
)
lazy from seqframe._core.prefix_tree import (
    ADJACENT_FLAG,
    I_STEP,
    LEAD_STEP,
    N_EXTENSION_TYPES,
    NODES_PER_THREAD,
    S_STEP,
    PatternTree,
    PrefixTree,
    build_preorder_tree,
    extract_subtree,
    find_prefix_closure,
    permute_nodes,
)
lazy from seqframe._core.rule_splits import RuleSplits, split_into_rules
lazy from seqframe._core.subsequences import find_subsequences, has_output_supersequence, has_pure_subsequence
lazy from seqframe._core.successor_ranges import (
    FLOAT_TOLERANCE,
    UNBOUNDED_DISTANCE,
    SuccessorRanges,
    compute_successor_ranges,
    compute_successor_stops,
    fill_events_ahead,
    find_first_at_least,
    find_first_beyond,
)

__all__ = [
    "ADJACENT_FLAG",
    "FLOAT_TOLERANCE",
    "I_STEP",
    "LEAD_STEP",
    "NODES_PER_THREAD",
    "N_EXTENSION_TYPES",
    "S_STEP",
    "UNBOUNDED",
    "UNBOUNDED_DISTANCE",
    "DatasetStatistics",
    "FlatPatterns",
    "FollowUp",
    "GapRange",
    "GroupExits",
    "InsertionPoint",
    "Itemset",
    "LocalDatabase",
    "PartitionedDatabase",
    "Pattern",
    "PatternConstraints",
    "PatternTree",
    "PrefixTree",
    "RuleSplits",
    "SequenceDatabase",
    "SuccessorRanges",
    "TimeBounds",
    "WeightScale",
    "build_preorder_tree",
    "build_tree",
    "choose_decimal_scale",
    "choose_weight_scale",
    "compute_ages",
    "compute_dataset_statistics",
    "compute_successor_ranges",
    "compute_successor_stops",
    "concatenate_patterns",
    "concatenate_users",
    "extract_subtree",
    "fill_events_ahead",
    "find_first_at_least",
    "find_first_beyond",
    "find_implied_pairs",
    "find_prefix_closure",
    "find_subsequences",
    "flatten_patterns",
    "format_patterns",
    "get_adjacent_items",
    "has_output_supersequence",
    "has_pure_subsequence",
    "insert_item",
    "is_subsequence",
    "list_items",
    "merge_trees",
    "patterns_to_tree",
    "permute_nodes",
    "remove_first_item",
    "remove_last_item",
    "split_into_rules",
    "tree_to_patterns",
]
