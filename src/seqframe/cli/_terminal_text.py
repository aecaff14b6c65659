"""Formatting the user's values so that they are safe to print on a terminal."""

import re
import textwrap
from typing import Any

import pandas as pd

lazy from seqframe._results import DisplayTable, format_float

_MAX_CELL_LENGTH = 160
_NOTE_WIDTH = 100
# Control characters except the newline, line separators, and the overrides of the text direction.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Return `text` with each character that a terminal would interpret replaced by its Python escape."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def format_table(frame: pd.DataFrame) -> str:
    """Return `frame` without its index as aligned text, with its cells and names escaped and shortened."""
    printable = frame.apply(lambda column: column.map(_format_cell) if column.dtype.kind in "OU" else column)
    return printable.rename(columns=_format_cell).to_string(index=False, float_format=format_float, na_rep="")


def format_display_table(table: DisplayTable, max_rows: int | None) -> str:
    """Return the title, the first `max_rows` rows (None for all) and the notes of `table` as plain text."""
    rows = (
        "" if table.frame is None or table.frame.empty else format_table(table.frame[:max_rows].map("".join))
    )
    notes = textwrap.fill(" ".join(filter(None, map("".join, table.notes))), _NOTE_WIDTH)
    return escape_control_characters("\n".join(filter(None, [table.title, rows, notes])))


def _format_cell(value: Any) -> Any:
    """Return a text `value` escaped and with at most `_MAX_CELL_LENGTH` characters; any other unchanged."""
    if not isinstance(value, str):
        return value
    text = escape_control_characters(value)
    half = _MAX_CELL_LENGTH // 2
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[: half - 3]}...{text[-half:]}"
