"""`funnel` and `find`: matching one query, with alternatives, negations and anchors, against a table."""

lazy from seqframe._queries.ambiguous_matches import AmbiguousMatches, count_ambiguous_matches
lazy from seqframe._queries.conditions import (
    add_condition_context,
    evaluate_condition,
    find_variables,
    is_row_wise,
    name_condition_columns,
    quote_dotted_names,
)
lazy from seqframe._queries.event_rows import sum_event_values
lazy from seqframe._queries.find import build_find_frame, find_local
lazy from seqframe._queries.funnel import (
    build_encoded_funnel,
    build_funnel_frame,
    compute_funnel_statistics,
    funnel_local,
)
lazy from seqframe._queries.occurrences import check_event_count, find_counted_occurrences
lazy from seqframe._queries.query_encoding import (
    build_query_table,
    encode_query,
    find_last_time,
    get_encoder_options,
    load_query_table,
    read_query,
)
lazy from seqframe._queries.query_parser import parse_query
lazy from seqframe._queries.query_table import QueryTable
lazy from seqframe._queries.segments import (
    SegmentKeys,
    assign_segments,
    build_segment_columns,
    merge_segments,
)

__all__ = [
    "AmbiguousMatches",
    "QueryTable",
    "SegmentKeys",
    "add_condition_context",
    "assign_segments",
    "build_encoded_funnel",
    "build_find_frame",
    "build_funnel_frame",
    "build_query_table",
    "build_segment_columns",
    "check_event_count",
    "compute_funnel_statistics",
    "count_ambiguous_matches",
    "encode_query",
    "evaluate_condition",
    "find_counted_occurrences",
    "find_last_time",
    "find_local",
    "find_variables",
    "funnel_local",
    "get_encoder_options",
    "is_row_wise",
    "load_query_table",
    "merge_segments",
    "name_condition_columns",
    "parse_query",
    "quote_dotted_names",
    "read_query",
    "sum_event_values",
]
