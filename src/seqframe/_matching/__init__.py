"""Matching of given patterns. One matcher serves counts, features, timings, queries and predictions.

`matcher` is the driver. `bitmap_batches` stores the events as bitmaps, `constraint_tables` converts the time
bounds to event ranges, `tree_traversal` derives each node's idlist from its parent's (`bitmap_idlists`), and
`match_reports` reads the results from the idlists. `time_reversal` supports counting per event.

`extension_sites` follows all occurrences of one pattern, for the null model. The other modules call the
matcher.
"""

lazy from seqframe._matching.derived_items import add_marker_items, add_super_items
lazy from seqframe._matching.end_sites import EndSiteFinder, EventRanges, get_sharing_key
lazy from seqframe._matching.extension_sites import EventBounds, SiteFinder, write_successors
lazy from seqframe._matching.gap_quantiles import GapSamples, collect_gap_samples
lazy from seqframe._matching.gap_statistics import as_subtractable, compute_gap_statistics
lazy from seqframe._matching.inverted_index import InvertedIndex
lazy from seqframe._matching.match_collection import collect_matches, find_supporting_groups
lazy from seqframe._matching.match_reports import REPORT_ENDS, REPORT_GROUPS, REPORT_OCCURRENCES
lazy from seqframe._matching.open_rules import find_top_open_rules
lazy from seqframe._matching.pattern_values import compute_pattern_values
lazy from seqframe._matching.prediction_windows import FutureTimes, truncate_at_time
lazy from seqframe._matching.query_matching import StageMatches, contains_itemset, match_query, match_stages
lazy from seqframe._matching.query_records import Query, QueryItemset, QueryStep
lazy from seqframe._matching.support_counting import (
    count_consequent_support,
    count_partition_support,
    count_support,
)
lazy from seqframe._matching.terminal_support import count_terminal_support
lazy from seqframe._matching.weighted_support import count_weighted_support

__all__ = [
    "REPORT_ENDS",
    "REPORT_GROUPS",
    "REPORT_OCCURRENCES",
    "EndSiteFinder",
    "EventBounds",
    "EventRanges",
    "FutureTimes",
    "GapSamples",
    "InvertedIndex",
    "Query",
    "QueryItemset",
    "QueryStep",
    "SiteFinder",
    "StageMatches",
    "add_marker_items",
    "add_super_items",
    "as_subtractable",
    "collect_gap_samples",
    "collect_matches",
    "compute_gap_statistics",
    "compute_pattern_values",
    "contains_itemset",
    "count_consequent_support",
    "count_partition_support",
    "count_support",
    "count_terminal_support",
    "count_weighted_support",
    "find_supporting_groups",
    "find_top_open_rules",
    "get_sharing_key",
    "match_query",
    "match_stages",
    "truncate_at_time",
    "write_successors",
]
