"""Reading the needed columns of a CSV file with Arrow."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from seqframe._io.column_selection import ArrowColumns, get_column_names, select_columns
from seqframe._io.csv_header import CsvHeader, find_header, strip_cells
from seqframe._io.csv_quoting import normalize_quotes
from seqframe._io.text_files import read_text
from seqframe._io.type_inference import infer_column_types
from seqframe._jit import get_thread_count
from seqframe._options import Options

_STRING = pa.string()
_BLOCK_BYTES = 2**22


def read_csv(
    path: str,
    options: Options,
    sep: str = "",
    missing: Any = None,
    encoding: str = "",
    quote: str | None = None,
    escape: str = "",
) -> ArrowColumns:
    """Return the columns that `options` needs from the CSV file at `path`. See `Source` for the rest."""
    if len(sep.encode()) > 1:
        raise ValueError(f"sep must be one ASCII character, got {sep!r}.")
    data = read_text(path, encoding)
    header = find_header(data, options, sep or ",;\t|")
    data, is_line_based = normalize_quotes(path, data, header, options, quote, escape)
    return parse_columns(path, data, header, options, missing, is_line_based=is_line_based)


def parse_columns(
    path: str, data: bytes, header: CsvHeader, options: Options, missing: Any, *, is_line_based: bool
) -> ArrowColumns:
    """Return the typed columns that `options` needs from the well-quoted CSV text `data`.

    `is_line_based` tells that no cell spans lines. `path` is for messages.
    """
    if not re.compile(rb"\S").search(data, header.data_offset):
        raise ValueError(f"{path} is empty. It needs a row of column names followed by data rows.")
    if len(header.names) == 1 and not header.n_matches and get_column_names(options):
        raise ValueError(
            f"{path} has no row with the named columns; its first row is {header.names[0][:80]!r}. Check "
            "the column names, or pass the separator, as in seqframe.Source(path, sep=' ')."
        )
    selected = select_columns(header.names, options)
    order_names = get_column_names(options, "order")

    def parse_csv(
        nulls: Sequence[str] = (), order_type: pa.DataType = _STRING, stop: int | None = None
    ) -> ArrowColumns:
        """Parse `data` up to byte `stop` as text, except for the order. Unquoted `nulls` become null."""
        table = arrow_csv.read_csv(
            pa.py_buffer(data)[header.data_offset : stop],
            arrow_csv.ReadOptions(
                column_names=header.names, use_threads=get_thread_count() > 1, block_size=_BLOCK_BYTES
            ),
            arrow_csv.ParseOptions(delimiter=header.separator, newlines_in_values=not is_line_based),
            arrow_csv.ConvertOptions(
                include_columns=[*selected.values()],
                column_types={
                    column: order_type if name in order_names else _STRING
                    for name, column in selected.items()
                },
                null_values=["", *nulls],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not nulls,
                check_utf8=False,
            ),
        )
        return dict(zip(selected, table.columns, strict=True))

    # ISO 8601 is unambiguous, and a column of times as text would take more memory than all the others.
    may_be_iso = missing is None and options.date_format is None and len(order_names) == 1
    last_name = [*selected][-1]
    for order_type in [pa.date32(), pa.timestamp("us"), _STRING] if may_be_iso else [_STRING]:
        with suppress(pa.ArrowInvalid):
            if order_type != _STRING:  # fail early: Arrow is slow to fail on a long file
                parse_csv((), order_type, data.find(b"\n", header.data_offset + 2**12) + 1 or None)
            columns = parse_csv((), order_type)
            if order_type != _STRING or pc.index(columns[last_name], selected[last_name]).as_py() < 0:
                break
    else:  # a row differs in length from the header, or may repeat it
        data = _normalize_rows(path, data, header)
        columns = parse_csv()
    return infer_column_types(parse_csv, columns, data, options, missing)


def _normalize_rows(path: str, data: bytes, header: CsvHeader) -> bytes:
    """Return `data` without repeated headers, and with each row padded or trimmed to the header's width.

    Raise ValueError if trimming would drop a cell that is not empty.
    """
    width = len(header.names)
    output = io.StringIO()
    reader = csv.reader(
        io.StringIO(data[header.data_offset :].decode(), newline=""), delimiter=header.separator
    )
    writer = csv.writer(output, delimiter=header.separator)
    csv.field_size_limit(max(csv.field_size_limit(), min(len(data), 2**31 - 1)))  # global: never decrease it
    for cells in reader:
        if excess := "".join(cells[width:]).strip():
            line_number = len(data[: header.data_offset].splitlines()) + reader.line_num
            raise ValueError(
                f"{path}, line {line_number:,} has more cells than the header: {excess[:40]!r}. "
                "Name that column, or put cells that contain the separator in quotes."
            )
        if width == 1 or header.names[-1] not in cells or strip_cells(cells) != header.names:
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
    return data[: header.data_offset] + output.getvalue().encode()
