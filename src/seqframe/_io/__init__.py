"""Reading files and Arrow tables as pandas DataFrames, and writing files atomically."""

lazy from seqframe._io.arrow_tables import convert_to_pandas, to_pandas
lazy from seqframe._io.atomic_write import open_atomic, require_writable
lazy from seqframe._io.miner_formats import read_baskets, read_spmf
lazy from seqframe._io.nested_fields import (
    FieldPaths,
    add_frame_fields,
    explode_nested_lists,
    find_frame_fields,
    list_field_names,
)
lazy from seqframe._io.parquet_reader import DatasetColumns, open_fragments, read_fragment
lazy from seqframe._io.sources import (
    FORMATS,
    MINER_FORMATS,
    Source,
    is_untyped_source,
    load_frame,
    resolve_source,
)
lazy from seqframe._io.text_columns import parse_condition_columns

__all__ = [
    "FORMATS",
    "MINER_FORMATS",
    "DatasetColumns",
    "FieldPaths",
    "Source",
    "add_frame_fields",
    "convert_to_pandas",
    "explode_nested_lists",
    "find_frame_fields",
    "is_untyped_source",
    "list_field_names",
    "load_frame",
    "open_atomic",
    "open_fragments",
    "parse_condition_columns",
    "read_baskets",
    "read_fragment",
    "read_spmf",
    "require_writable",
    "resolve_source",
    "to_pandas",
]
