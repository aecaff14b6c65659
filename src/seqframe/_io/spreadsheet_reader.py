"""Reading Excel and OpenDocument workbooks, by converting their sheets to CSV."""

import csv
import io
from datetime import date, datetime, time
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._extras import require_extra
from seqframe._io.column_selection import ArrowColumns, get_column_names
from seqframe._io.csv_header import CsvHeader, find_header
from seqframe._io.csv_reader import parse_columns
from seqframe._io.text_files import read_bytes
from seqframe._options import Options
from seqframe._warnings import emit_data_warning

with require_extra("xlsx"):
    from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum


def read_xlsx(path: str, options: Options, sheet: str = "", missing: Any = None) -> ArrowColumns:
    """Return the columns that `options` needs from `sheet`, or else from the sheet that has most of them."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        names = [entry.name for entry in workbook.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        if sheet and sheet not in names:
            raise ValueError(f"sheet must be one of {names}, the sheets of {path}, got {sheet!r}.")
        date_texts: set[str] = set()
        texts = {
            name: _convert_sheet_to_csv(workbook, name, date_texts) for name in ([sheet] if sheet else names)
        }
    except CalamineError as error:
        raise OSError(error) from None
    headers = {name: find_header(text, options, ",") for name, text in texts.items()}
    max_matches = max(header.n_matches for header in headers.values())
    best, *tied = [name for name, header in headers.items() if header.n_matches == max_matches]
    if tied and max_matches == len(set(get_column_names(options))):
        raise ValueError(
            f"{path}: the sheets {[best, *tied]} all contain the named columns. "
            f"Choose one with seqframe.Source(path, sheet={best!r}), or put their rows on one sheet."
        )
    columns = parse_columns(path, texts[best], headers[best], options, missing, is_line_based=False)
    _warn_unread_sheets(path, headers, best)
    order_names = get_column_names(options, "order")
    if options.date_format and len(order_names) == 1:
        columns[order_names[0]] = _restore_date_cells(
            columns[order_names[0]], date_texts, options.date_format
        )
    return columns


def _warn_unread_sheets(path: str, headers: dict[str, CsvHeader], selected: str) -> None:
    """Warn about the sheets that may continue the sheet `selected`: wide enough, with no header."""
    header = headers[selected]
    unread = [
        name
        for name, other in headers.items()
        if not other.n_matches and 0 < header.n_matches <= len(other.names)
    ]
    if unread:
        emit_data_warning(
            f"{path}: only the sheet {selected!r} was read, not {', '.join(map(repr, unread))}. If the rows "
            f"continue there, put them on one sheet. If not, pass seqframe.Source(path, sheet={selected!r})."
        )


def _restore_date_cells(column: pa.ChunkedArray, date_texts: set[str], date_format: str) -> pa.ChunkedArray:
    """Return the text `column` so that `date_format` gives the values of its date cells, the `date_texts`.

    If all cells are dates, the result has timestamps. Otherwise the dates are written in `date_format`,
    unless that would change them.
    """
    is_date = pc.is_in(column, pa.array(date_texts, pa.string()))
    dates = pc.if_else(is_date, column, None).cast(pa.timestamp("us"))
    if dates.null_count == column.null_count:
        return dates
    if dates.null_count == len(dates):
        return column
    values = dates.to_pandas()
    texts = values.dt.strftime(date_format)
    texts = texts.where(pd.to_datetime(texts, format=date_format, errors="coerce") == values)
    return pc.coalesce(pa.array(texts).cast(pa.string()), column)


def _convert_sheet_to_csv(workbook: CalamineWorkbook, name: str, date_texts: set[str]) -> bytes:
    """Return the sheet `name` of `workbook` as comma-separated UTF-8, with its row numbers preserved.

    The texts of its date cells are added to `date_texts`.
    """
    rows = [[*map(_normalize_cell, row)] for row in _read_rows(workbook, name)]
    date_texts.update(str(cell) for row in rows for cell in row if isinstance(cell, datetime))
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(rows)
    return output.getvalue().encode()


def _read_rows(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    """Return the rows of the sheet `name`, with the value of a merged range in each row that it covers."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    rows = sheet.to_python(skip_empty_area=False)
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges:
        for row in rows[first_row + 1 : last_row + 1]:
            row[column : column + 1] = rows[first_row][column : column + 1]
    return rows


def _normalize_cell(value: Any) -> Any:
    """Return a whole float as an int and a date as a datetime, so that a column has one text format."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return datetime.combine(value, time()) if type(value) is date else value
