"""The state of a model, its DataFrames and views, and its application to new data."""

lazy from seqframe._results.class_rules import (
    CLASS_KEY,
    LOG_WEIGHT_KEY,
    attach_log_weights,
    build_class_rules_frame,
)
lazy from seqframe._results.class_statistics import (
    HAZARD_KEYS,
    collect_session_classes,
    prepare_outcome_study,
)
lazy from seqframe._results.display_rows import (
    format_no_class_rules_message,
    get_significance_level,
    select_significant_class_rules,
    select_top_patterns,
    truncate_middle,
)
lazy from seqframe._results.display_table import (
    DisplayTable,
    Item,
    Muted,
    RichText,
    Strong,
    describe_itemset,
    describe_pattern,
    format_count_with_share,
    format_share,
)
lazy from seqframe._results.duration_format import choose_time_unit, format_float, format_gap
lazy from seqframe._results.encoded_input import (
    NO_OVERRIDES,
    EncodedInput,
    InputOverrides,
    contains_any_item,
    encode_input,
    get_input_options,
    warn_no_model_items,
)
lazy from seqframe._results.epoch import Epoch
lazy from seqframe._results.finding_kinds import (
    AFFINITIES_KEY,
    FINDING_KINDS,
    KIND_KEY,
    ORDER_TESTS_KEY,
    FindingKind,
    classify_finding,
)
lazy from seqframe._results.findings_view import (
    describe_no_findings,
    format_expected,
    format_typical_gaps,
    get_unit_name,
    has_null_model_statistics,
)
lazy from seqframe._results.frame_building import (
    TEXT_DTYPE,
    build_frame,
    stringify_mixed_values,
    to_text_array,
)
lazy from seqframe._results.indicator_matrix import build_indicator_matrix, transform_local
lazy from seqframe._results.item_filters import filter_patterns_by_items, filter_rules_by_items
lazy from seqframe._results.item_ids import (
    attach_item_ids,
    find_excluded_codes,
    get_attached_item_ids,
    warn_missing_items,
)
lazy from seqframe._results.match_frame import MatchedItems, build_match_columns, match_local
lazy from seqframe._results.model_records import (
    TIMING_STATISTICS,
    ModelContext,
    PatternRows,
    PMMLMetadata,
    RuleRows,
    Timings,
    Weighting,
)
lazy from seqframe._results.model_state import ModelState
lazy from seqframe._results.model_summary import format_model_title, format_summary, get_summary_fields
lazy from seqframe._results.model_view import list_model_tables
lazy from seqframe._results.outcome_findings_view import (
    MAX_SHOWN_RATIO,
    describe_outcome,
    format_hazard_ratio,
    format_lead,
    get_outcome_hazards,
)
lazy from seqframe._results.pattern_frames import build_elements_frame
lazy from seqframe._results.precursors_view import (
    describe_incident_count,
    describe_no_precursors,
    describe_warnings,
    has_precursors,
)
lazy from seqframe._results.predictions import predict_local
lazy from seqframe._results.row_selection import resolve_selection
lazy from seqframe._results.rule_measures import compute_rule_measures
lazy from seqframe._results.session_statistics import get_session_counts, has_users
lazy from seqframe._results.skip_limit_view import UNBOUNDED_COUNT_KEY
lazy from seqframe._results.super_item_definitions import apply_super_items, resolve_super_items
lazy from seqframe._results.thresholds import divide_rounding_down, get_min_support
lazy from seqframe._results.timings import (
    bind_database,
    bind_input_local,
    build_timings_frame,
    get_pattern_timings,
    get_rule_timings,
)
lazy from seqframe._results.weighted_measures import build_weighted_rows, get_class_weights

__all__ = [
    "AFFINITIES_KEY",
    "CLASS_KEY",
    "FINDING_KINDS",
    "HAZARD_KEYS",
    "KIND_KEY",
    "LOG_WEIGHT_KEY",
    "MAX_SHOWN_RATIO",
    "NO_OVERRIDES",
    "ORDER_TESTS_KEY",
    "TEXT_DTYPE",
    "TIMING_STATISTICS",
    "UNBOUNDED_COUNT_KEY",
    "DisplayTable",
    "EncodedInput",
    "Epoch",
    "FindingKind",
    "InputOverrides",
    "Item",
    "MatchedItems",
    "ModelContext",
    "ModelState",
    "Muted",
    "PMMLMetadata",
    "PatternRows",
    "RichText",
    "RuleRows",
    "Strong",
    "Timings",
    "Weighting",
    "apply_super_items",
    "attach_item_ids",
    "attach_log_weights",
    "bind_database",
    "bind_input_local",
    "build_class_rules_frame",
    "build_elements_frame",
    "build_frame",
    "build_indicator_matrix",
    "build_match_columns",
    "build_timings_frame",
    "build_weighted_rows",
    "choose_time_unit",
    "classify_finding",
    "collect_session_classes",
    "compute_rule_measures",
    "contains_any_item",
    "describe_incident_count",
    "describe_itemset",
    "describe_no_findings",
    "describe_no_precursors",
    "describe_outcome",
    "describe_pattern",
    "describe_warnings",
    "divide_rounding_down",
    "encode_input",
    "filter_patterns_by_items",
    "filter_rules_by_items",
    "find_excluded_codes",
    "format_count_with_share",
    "format_expected",
    "format_float",
    "format_gap",
    "format_hazard_ratio",
    "format_lead",
    "format_model_title",
    "format_no_class_rules_message",
    "format_share",
    "format_summary",
    "format_typical_gaps",
    "get_attached_item_ids",
    "get_class_weights",
    "get_input_options",
    "get_min_support",
    "get_outcome_hazards",
    "get_pattern_timings",
    "get_rule_timings",
    "get_session_counts",
    "get_significance_level",
    "get_summary_fields",
    "get_unit_name",
    "has_null_model_statistics",
    "has_precursors",
    "has_users",
    "list_model_tables",
    "match_local",
    "predict_local",
    "prepare_outcome_study",
    "resolve_selection",
    "resolve_super_items",
    "select_significant_class_rules",
    "select_top_patterns",
    "stringify_mixed_values",
    "to_text_array",
    "transform_local",
    "truncate_middle",
    "warn_missing_items",
    "warn_no_model_items",
]
