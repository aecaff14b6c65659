"""Writing tables as an Excel workbook, in which no text becomes a formula, a link or a number."""

import datetime
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from seqframe._io import open_atomic

# The limits of the file format.
_MAX_ROWS = 2**20 - 1  # below the header
_MAX_TEXT_LENGTH = 2**15 - 1
_MAX_EXACT_INTEGER = 10**15 - 1
_FIRST_YEAR = 1901

_MAX_COLUMN_WIDTH = 70  # in characters
_WIDTH_SAMPLE_ROWS = 200
_ADVICE = "Write .parquet or .csv instead."


def write_workbook(frames: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Atomically write each of `frames`, without its index, to the worksheet that its key names."""
    for name, frame in frames.items():
        if len(frame) > _MAX_ROWS:
            raise ValueError(
                f"A worksheet holds {_MAX_ROWS:,} rows, but there are {len(frame):,} {name}. {_ADVICE}"
            )
    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with open_atomic(path) as file, Workbook(file, options) as workbook:
        for name, frame in frames.items():
            _write_worksheet(workbook, name, frame)


def _write_worksheet(workbook: Workbook, name: str, frame: pd.DataFrame) -> None:
    """Add the worksheet `name` with `frame` under a frozen header row."""
    worksheet = workbook.add_worksheet(name)
    worksheet.freeze_panes(1, 0)
    worksheet.set_row(0, None, workbook.add_format({"bold": True}))
    for column, (title, values) in enumerate(frame.items()):
        width = max(len(str(value)) for value in [title, *values.head(_WIDTH_SAMPLE_ROWS)]) + 2
        cell_format = workbook.add_format({"num_format": _choose_number_format(values)})
        worksheet.set_column(column, column, min(width, _MAX_COLUMN_WIDTH), cell_format)
        _write_text(worksheet, 0, column, str(title))
    for row, row_values in enumerate(frame.astype(object).where(frame.notna(), None).to_numpy(), start=1):
        for column, value in enumerate(row_values):
            _write_value(worksheet, row, column, value)


def _choose_number_format(values: pd.Series) -> str:
    """Return the Excel number format for `values`. Excel has no time zones, so the format shows the zone."""
    match pd.api.types.infer_dtype(values.dropna().head(1).tolist()):
        case "timedelta":
            return "[h]:mm:ss"
        case "date":
            return "yyyy-mm-dd"
        case "datetime":
            zone = values.dropna().iloc[0].tzinfo
            return "yyyy-mm-dd hh:mm:ss" + (f' "{zone}"' if zone else "")
        case "integer":
            return "0"
    return "General"


def _write_value(worksheet: Worksheet, row: int, column: int, value: Any) -> None:
    """Write `value` with its own cell type if Excel can hold it exactly, and otherwise as text."""
    match value:
        case None:
            pass
        case bool():
            worksheet.write_boolean(row, column, value)
        case int() if abs(value) <= _MAX_EXACT_INTEGER:
            worksheet.write_number(row, column, value)
        case float() if math.isfinite(value):
            worksheet.write_number(row, column, value)
        case datetime.timedelta():
            worksheet.write_number(row, column, value / datetime.timedelta(days=1))
        case datetime.date() if value.year >= _FIRST_YEAR:
            worksheet.write_datetime(row, column, value)
        case _:
            _write_text(worksheet, row, column, str(value))


def _write_text(worksheet: Worksheet, row: int, column: int, text: str) -> None:
    """Write `text` as a string cell."""
    if len(text) > _MAX_TEXT_LENGTH:
        raise ValueError(
            f"A cell holds {_MAX_TEXT_LENGTH:,} characters, but {text[:30]!r}... has {len(text):,}. {_ADVICE}"
        )
    worksheet.write_string(row, column, text)
