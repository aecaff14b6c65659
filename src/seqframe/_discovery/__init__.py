"""`discover`, `assess` and `compare`: the search for significant patterns, and the tests of given ones."""

lazy from seqframe._discovery.assessment import assess_database, assess_patterns, select_assessable_rows
lazy from seqframe._discovery.codebook_extension import extend_codebook, find_unseen_items
lazy from seqframe._discovery.comparison import compare_database, compare_patterns, select_comparable_rows
lazy from seqframe._discovery.pattern_discovery import (
    discover_in_database,
    discover_patterns,
    validate_discover_arguments,
)
lazy from seqframe._discovery.supervised.feature_selection import build_feature_model

__all__ = [
    "assess_database",
    "assess_patterns",
    "build_feature_model",
    "compare_database",
    "compare_patterns",
    "discover_in_database",
    "discover_patterns",
    "extend_codebook",
    "find_unseen_items",
    "select_assessable_rows",
    "select_comparable_rows",
    "validate_discover_arguments",
]
