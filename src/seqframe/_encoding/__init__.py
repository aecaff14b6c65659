"""Convert a DataFrame to a `SequenceDatabase`, and map its integer codes back to the original values.

`encoder.encode_table` is the entry point. It runs these stages:

1. `row_encoding` converts each column to integers: group keys, sort keys (`order`) and item codes (`items`).
2. `assembly` sorts the rows into groups and events.
3. `preprocessing` applies `session`, `outcome`, `first` and `collapse`.

The resulting `Codebook` records what the integers mean.
"""

lazy from seqframe._encoding.codebook import Codebook
lazy from seqframe._encoding.column_lookup import (
    COLUMN_ROLES,
    find_columns,
    get_column,
    list_column_names,
    list_condition_columns,
    resolve_column_names,
    suggest_columns,
)
lazy from seqframe._encoding.dropped_rows import DroppedRowCounts
lazy from seqframe._encoding.encoder import EncodedTable, encode_table
lazy from seqframe._encoding.event_entries import EventEntries
lazy from seqframe._encoding.factorization import (
    MIN_ROWS_PER_THREAD,
    as_read_only,
    combine_factorized,
    factorize_argument,
    factorize_column,
    find_run_offsets,
    rank_rows,
    remap_keys,
)
lazy from seqframe._encoding.index_arrays import gather_elements, list_segment_indices, list_true_indices
lazy from seqframe._encoding.item_inference import (
    choose_item_column,
    count_groups_per_value,
    list_item_candidates,
)
lazy from seqframe._encoding.items.baskets import explode_list_columns, has_baskets, read_item_column
lazy from seqframe._encoding.items.catalog import ItemCatalog
lazy from seqframe._encoding.items.display_names import NameCounts, select_most_frequent_names
lazy from seqframe._encoding.items.pattern_parser import (
    ParsedPatterns,
    parse_flat_patterns,
    parse_itemset,
    parse_pattern,
    parse_patterns,
)
lazy from seqframe._encoding.items.taxonomy import (
    LineageCounts,
    choose_parents,
    list_descendants,
    warn_about_conflicts,
)
lazy from seqframe._encoding.order.dtype_conversion import (
    add_order_error_context,
    convert_order_columns,
    has_sortable_dtype,
    trim_texts,
)
lazy from seqframe._encoding.order.durations import NANOS_PER_DAY, NANOS_PER_UNIT, parse_duration, to_nanos
lazy from seqframe._encoding.order.epoch_times import convert_epoch_value
lazy from seqframe._encoding.order.flooring import (
    floor_times,
    get_calendar_period,
    get_tick_resolution,
    normalize_units,
)
lazy from seqframe._encoding.order.partial_years import (
    LEAP_YEAR,
    get_cycle_positions,
    has_partial_year,
    lacks_year,
    parse_times,
    require_known_weekdays,
)
lazy from seqframe._encoding.order.sort_keys import convert_to_ticks, encode_order
lazy from seqframe._encoding.order.text_formats import (
    FORMAT_REGEXES,
    FORMAT_SAMPLE_SIZE,
    match_format,
    resemble_digit_dates,
)
lazy from seqframe._encoding.order.text_parsing import (
    AmbiguousFormatError,
    parse_number_texts,
    parse_order_texts,
)
lazy from seqframe._encoding.order.time_encoding import TimeEncoding
lazy from seqframe._encoding.order.time_of_day import parse_utc_offsets, split_date_and_time
lazy from seqframe._encoding.preprocessing.outcomes import find_log_end
lazy from seqframe._encoding.preprocessing.resolution import (
    validate_outcome_items,
    validate_preprocessed_groups,
)
lazy from seqframe._encoding.preprocessing.transforms import PreprocessingOptions, preprocess_database
lazy from seqframe._encoding.quartiles import split_into_quartiles
lazy from seqframe._encoding.result_names import UserColumn, make_unique_name, resolve_result_names
lazy from seqframe._encoding.row_keys import encode_row_keys
lazy from seqframe._encoding.row_values import read_finite_numbers
lazy from seqframe._encoding.string_buffers import (
    StringBuffers,
    are_strings_equal,
    get_string_buffers,
    slice_strings,
)
lazy from seqframe._encoding.table_summary import count_groups_per_item, describe_table, summarize_sizes
lazy from seqframe._encoding.text_dictionary import MIN_ROWS_FOR_KERNELS, encode_texts
lazy from seqframe._encoding.values import (
    Field,
    argsort_values,
    arrow_to_series,
    find_value_indices,
    format_value,
    format_values,
    is_text,
)

__all__ = [
    "COLUMN_ROLES",
    "FORMAT_REGEXES",
    "FORMAT_SAMPLE_SIZE",
    "LEAP_YEAR",
    "MIN_ROWS_FOR_KERNELS",
    "MIN_ROWS_PER_THREAD",
    "NANOS_PER_DAY",
    "NANOS_PER_UNIT",
    "AmbiguousFormatError",
    "Codebook",
    "DroppedRowCounts",
    "EncodedTable",
    "EventEntries",
    "Field",
    "ItemCatalog",
    "LineageCounts",
    "NameCounts",
    "ParsedPatterns",
    "PreprocessingOptions",
    "StringBuffers",
    "TimeEncoding",
    "UserColumn",
    "add_order_error_context",
    "are_strings_equal",
    "argsort_values",
    "arrow_to_series",
    "as_read_only",
    "choose_item_column",
    "choose_parents",
    "combine_factorized",
    "convert_epoch_value",
    "convert_order_columns",
    "convert_to_ticks",
    "count_groups_per_item",
    "count_groups_per_value",
    "describe_table",
    "encode_order",
    "encode_row_keys",
    "encode_table",
    "encode_texts",
    "explode_list_columns",
    "factorize_argument",
    "factorize_column",
    "find_columns",
    "find_log_end",
    "find_run_offsets",
    "find_value_indices",
    "floor_times",
    "format_value",
    "format_values",
    "gather_elements",
    "get_calendar_period",
    "get_column",
    "get_cycle_positions",
    "get_string_buffers",
    "get_tick_resolution",
    "has_baskets",
    "has_partial_year",
    "has_sortable_dtype",
    "is_text",
    "lacks_year",
    "list_column_names",
    "list_condition_columns",
    "list_descendants",
    "list_item_candidates",
    "list_segment_indices",
    "list_true_indices",
    "make_unique_name",
    "match_format",
    "normalize_units",
    "parse_duration",
    "parse_flat_patterns",
    "parse_itemset",
    "parse_number_texts",
    "parse_order_texts",
    "parse_pattern",
    "parse_patterns",
    "parse_times",
    "parse_utc_offsets",
    "preprocess_database",
    "rank_rows",
    "read_finite_numbers",
    "read_item_column",
    "remap_keys",
    "require_known_weekdays",
    "resemble_digit_dates",
    "resolve_column_names",
    "resolve_result_names",
    "select_most_frequent_names",
    "slice_strings",
    "split_date_and_time",
    "split_into_quartiles",
    "suggest_columns",
    "summarize_sizes",
    "to_nanos",
    "trim_texts",
    "validate_outcome_items",
    "validate_preprocessed_groups",
    "warn_about_conflicts",
]
