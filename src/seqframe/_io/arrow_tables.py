"""Reading the needed columns of an Arrow stream or a Polars frame, and converting Arrow columns to pandas."""

import sys
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa

from seqframe._encoding import arrow_to_series
from seqframe._io.column_selection import ArrowColumns, get_column_names
from seqframe._io.nested_fields import get_arrow_column, is_field_root, select_fields
from seqframe._options import Options


@cache
def register_pandas_types() -> None:
    """Register pandas' periods and intervals with Arrow, which otherwise reads them as bare integers."""
    pa.array(pd.PeriodIndex([], freq="D").array)  # pandas does so on first use


def is_arrow_table(data: Any) -> bool:
    """Return whether `data` is a Polars frame, or has the Arrow stream interface and is not from pandas."""
    is_table = hasattr(data, "__arrow_c_stream__") or _is_polars_frame(data)
    return is_table and not isinstance(data, pd.Series | pd.DataFrame)


def _is_polars_frame(data: Any) -> bool:
    """Return whether `data` is a Polars DataFrame or LazyFrame, without importing Polars."""
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame)


def read_arrow_table(data: Any, options: Options) -> ArrowColumns:
    """Return the columns that `options` needs from `data`, for which `is_arrow_table` is true."""
    register_pandas_types()
    stream = pa.RecordBatchReader.from_stream(
        _collect_polars(data, options) if _is_polars_frame(data) else data
    )
    paths = select_fields([(field.name, (field.type,)) for field in stream.schema], options)
    schema = pa.schema(
        [stream.schema.field(root) for root in dict.fromkeys(path[0] for path in paths.values())]
    )
    batches = [batch.select(schema.names) for batch in stream]
    if not batches and isinstance(data, pa.RecordBatchReader):
        raise ValueError(
            "data is a RecordBatchReader with no rows left: it can be read only once. "
            "Keep its rows with table = reader.read_all(), and pass that table to each call."
        )
    table = pa.Table.from_batches(batches, schema)
    columns = {name: get_arrow_column(table, path) for name, path in paths.items()}
    if "duckdb" in type(data).__module__:  # an ENUM is ordered, but DuckDB does not flag its dictionary so
        for name in columns.keys() & get_column_names(options, "order", "tiebreak"):
            if pa.types.is_dictionary(arrow_type := columns[name].type):
                ordered_type = pa.dictionary(arrow_type.index_type, arrow_type.value_type, ordered=True)
                columns[name] = columns[name].cast(ordered_type)
    return columns


def convert_to_pandas(value: Any) -> Any:
    """Return an Arrow or Polars table as a DataFrame, such a column as a Series, and any other unchanged."""
    if not is_arrow_table(value):
        return value
    if _is_polars_frame(value) or isinstance(value, pa.Table | pa.RecordBatch):
        return to_pandas(pa.table(value.lazy().collect() if _is_polars_frame(value) else value))
    return arrow_to_series(pa.chunked_array(value)).rename(getattr(value, "name", None))


def _collect_polars(frame: Any, options: Options) -> Any:
    """Return the columns that `options` needs from a Polars `frame`. A LazyFrame computes only those."""
    empty = frame.clear().lazy().collect()
    layouts = [
        (column.name, (column.to_arrow().type,) if is_field_root(column.name, options) else ())
        for column in empty
    ]
    roots = {path[0] for path in select_fields(layouts, options).values()}
    indices = [index for index, name in enumerate(empty.columns) if name in roots]
    frame = frame.select(sys.modules["polars"].nth(indices)).lazy().collect()
    # Arrow cannot represent 128-bit integers.
    return frame.cast({name: str for name, dtype in frame.schema.items() if "Int128" in str(dtype)})


def to_pandas(table: pa.Table | ArrowColumns) -> pd.DataFrame:
    """Return `table` as a DataFrame, without Python objects per row or integers converted to floats."""
    columns = {}
    for name in table if isinstance(table, dict) else table.column_names:
        try:
            columns[name] = arrow_to_series(pa.chunked_array(table[name]))
        except (pa.ArrowException, NotImplementedError) as error:
            raise TypeError(
                f"Cannot convert the column {name!r} of type {table[name].type} ({error}). "
                "Cast it to text or numbers."
            ) from None
    return pd.DataFrame(columns, copy=False)
