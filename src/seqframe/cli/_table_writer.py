"""Writing a table as Parquet, or as CSV that is safe from formula injection in a spreadsheet."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy import pyarrow.parquet as pq

from seqframe._io import open_atomic
from seqframe._warnings import emit_data_warning

TABLE_SUFFIXES = (".parquet", ".csv")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Atomically write `frame` without its index: as CSV if `path` ends in .csv, and otherwise as Parquet."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with open_atomic(path) as file:
        if path.suffix.lower() == ".csv":
            _write_csv(table, file)
        else:
            pq.write_table(table, file)


def _write_csv(table: pa.Table, file: BinaryIO) -> None:
    """Write `table` to `file` with its formulas escaped, and warn if that changes any cell."""
    originals = [pa.chunked_array([table.column_names]), *map(_format_time_values, table.columns)]
    (names, *columns), changed = zip(*map(_escape_formulas, originals), strict=True)
    pyarrow.csv.write_csv(pa.table(columns, names=names.to_pylist()), file)
    if examples := [cells[0].as_py() for cells in changed if len(cells)]:
        emit_data_warning(
            f"{sum(map(len, changed)):,} cell(s), such as {examples[0][:40]!r}, got a leading quote, so that "
            "a spreadsheet does not run them as formulas. Write .parquet or .xlsx to keep them unchanged."
        )


def _format_time_values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a duration or period `column` to pandas' text, since Arrow would write numbers with no unit."""
    if not (pa.types.is_duration(column.type) or isinstance(column.type, pa.BaseExtensionType)):
        return column
    return pa.chunked_array([column.to_pandas().map(str, na_action="ignore")], pa.string())


def _escape_formulas(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Return `column` with an apostrophe before each text that is a spreadsheet formula, and those texts."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string()):
        return column, column[:0]
    is_formula = pc.and_not(
        pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _SIGNED_NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column), column.filter(is_formula)
