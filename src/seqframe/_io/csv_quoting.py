"""Conversion of the quotes in a CSV file to the standard form, or a refusal where they are ambiguous."""

import re
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from seqframe._io.column_selection import get_column_names, normalize_name
from seqframe._io.csv_header import CsvHeader
from seqframe._io.text_files import as_string_array
from seqframe._jit import parallel_map
from seqframe._options import Options, validate_choice

_BLOCK_BYTES = 2**22
_REST_OF_LINE = re.compile(rb"[^\r\n]*")


def normalize_quotes(
    path: str, data: bytes, header: CsvHeader, options: Options, quote: str | None, escape: str
) -> tuple[bytes, bool]:
    """Return `data` with quotes only around whole cells and doubled inside, and whether no cell spans lines.

    `quote` and `escape` are those of `Source`. `path` is for messages.
    """
    if len(escape.encode()) > 1 or (escape and quote == ""):
        raise ValueError(f"escape must be one ASCII character, and needs quotes, got {escape!r}.")
    if quote is not None and not validate_choice("quote", quote, ('"', "")):
        return _quote_literal_cells(data, header), True
    if escape not in ("", '"'):
        data = _remove_escapes(data, header, escape)
    if data.find(b'"', header.data_offset) < 0 or _are_quotes_single_line(data, header):
        return data, True
    data = _repair_quotes(path, data, header)
    if quote is None:
        _reject_quoted_rows(path, data, header, options)
    return data, False


def _format_delimiters(separator: str) -> str:
    """Return the body of a regex character class that matches what ends a cell."""
    return rf"\x{ord(separator):02x}\r\n"


def _locate_cell(path: str, data: bytes, start: int) -> str:
    """Return the start of a message about the cell of `data` at byte `start`."""
    text = data[start : start + 160].splitlines()[0].decode(errors="ignore").strip()
    return f"{path}, line {len(data[: start + 1].splitlines()):,}: the cell {text[:40]!r}"


def _quote_literal_cells(data: bytes, header: CsvHeader) -> bytes:
    """Return `data`, whose quotes are all part of their cells' text, as standard CSV."""
    delimiters = _format_delimiters(header.separator)
    cell = re.compile(rf'(?<![^{delimiters}]) *"[^{delimiters}]*'.encode())
    rows = cell.sub(lambda match: b'"%s"' % match[0].replace(b'"', b'""'), data[header.data_offset :])
    return data[: header.data_offset] + rows


def _remove_escapes(data: bytes, header: CsvHeader, escape: str) -> bytes:
    """Return `data`, in whose quoted cells `escape` precedes a quote or itself, as standard CSV."""
    code = rf"\x{ord(escape):02x}"
    escaped = re.compile(rf'{code}(["{code}])'.encode())
    start = rf"(?<![^{_format_delimiters(header.separator)}])"
    cell = re.compile(rf'(?s){start}"(?:[^"{code}]++|{code}.|"")*+"'.encode())

    def convert_cell(match: re.Match[bytes]) -> bytes:
        """Return the matched cell without its escape characters."""
        return escaped.sub(lambda pair: pair[1].replace(b'"', b'""'), match[0])

    return data[: header.data_offset] + cell.sub(convert_cell, data[header.data_offset :])


def _is_well_quoted(data: bytes, separator: str, start: int, stop: int, forbidden: str = "") -> bool:
    """Return whether each cell in `data[start:stop]` that starts with a quote also ends with one.

    `forbidden` is the body of a regex character class that may not occur between the quotes.
    """
    delimiters = _format_delimiters(separator)
    cell = rf'("([^"{forbidden}]|"")*" *| *([^" {delimiters}][^{delimiters}]*)?)'
    regex = rf"\A{cell}([{delimiters}]{cell})*\z"
    return bool(pc.match_substring_regex(as_string_array(data, start, stop), regex).true_count)


def _are_quotes_single_line(data: bytes, header: CsvHeader) -> bool:
    """Return whether `data` is well quoted and no cell spans lines. Blocks are checked in parallel."""
    newlines = {data.find(b"\n", offset) for offset in range(header.data_offset, len(data), _BLOCK_BYTES)}
    blocks = [*pairwise([header.data_offset, *sorted(newlines - {-1}), len(data)])]

    def check_block(block: tuple[int, int]) -> bool:
        """Return whether the lines in the byte range `block` are well quoted."""
        text = np.frombuffer(data, np.uint8)[slice(*block)]
        return _has_strict_quotes(text, header.separator) or _is_well_quoted(
            data, header.separator, *block, r"\r\n"
        )

    return all(parallel_map(check_block, blocks))


def _has_strict_quotes(text: np.ndarray, separator: str) -> bool:
    """Return whether each quote in the bytes `text` is doubled or at an end of a cell, and none spans lines.

    This is how CSV writers quote. It implies `_is_well_quoted`, and is much faster to check.
    """
    quotes, separators, newlines, returns = (_find_byte(text, byte) for byte in f'"{separator}\n\r'.encode())
    inside = quotes.copy()  # the parity of the quotes so far: set at an opening quote, but not a closing one
    for shift in 1, 2, 4, 8, 16, 32:
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    newlines |= returns
    newlines[-1] |= ~np.uint64(0) << len(text) % 64  # the padding ends the last line
    others = ~(quotes | separators | newlines)
    misplaced = quotes & inside & _shift_bits(others) | _shift_bits(quotes & ~inside) & others
    return not (misplaced | inside & newlines).any()


def _find_byte(text: np.ndarray, byte: int) -> np.ndarray:
    """Return the positions of `byte` in `text` as a bit set in words, with at least one padding bit."""
    words = np.zeros(len(text) // 64 + 1, "<u8")
    words.view(np.uint8)[: (len(text) + 7) // 8] = np.packbits(text == byte, bitorder="little")
    return words


def _shift_bits(words: np.ndarray) -> np.ndarray:
    """Return the bit set `words` with each position increased by 1."""
    shifted = words << 1
    shifted[1:] |= words[:-1] >> 63
    return shifted


def _repair_quotes(path: str, data: bytes, header: CsvHeader) -> bytes:
    """Return `data` with quotes only around whole cells, or raise ValueError if that is ambiguous.

    Arrow would silently merge the rows after an unclosed quote into one cell.
    """
    if _is_well_quoted(data, header.separator, header.data_offset, len(data)):
        return data
    delimiters = _format_delimiters(header.separator)

    def repair_cell(match: re.Match[bytes]) -> bytes:
        """Return the matched cell, which starts with a quote, as valid CSV."""
        cell, closing_quote, remainder = match.groups()
        if closing_quote and not remainder.strip():
            return cell
        has_escape = b'\\"' in cell
        is_plain_text = not (
            has_escape or cell.count(b'"') % 2 or re.search(f"[{delimiters}]".encode(), cell)
        )
        if closing_quote and is_plain_text:
            return b'"%s"' % cell.replace(b'"', b'""')  # such as: "Best" tea
        location = _locate_cell(path, data, header.data_offset + match.start())
        if has_escape:
            raise ValueError(
                f"{location} has a backslash before a quote. "
                "If that escapes it, as Spark writes, pass seqframe.Source(path, escape='\\\\')."
            )
        raise ValueError(
            f"{location} starts with a quote but does not "
            "end with one. Close or remove it, and write a quote inside quotes twice. If no cell of the file "
            "is in quotes, pass seqframe.Source(path, quote='')."
        )

    quoted_cell = rf'(?<![^{delimiters}]) *("(?:[^"]++|"")*+("?)([^{delimiters}]*))'
    return data[: header.data_offset] + re.sub(quoted_cell.encode(), repair_cell, data[header.data_offset :])


def _reject_quoted_rows(path: str, data: bytes, header: CsvHeader, options: Options) -> None:
    """Raise ValueError if a cell of `data` spans lines, of which the first and last are also complete rows.

    A writer that never quotes produces such a cell from `"best pizza` in one row and `pizza 12"` in another.
    """
    order_names = {*map(normalize_name, get_column_names(options, "order"))}
    order_indices = [index for index, name in enumerate(header.names) if normalize_name(name) in order_names]

    def get_row_shape(line: bytes) -> list[bool] | None:
        """Return which order cells of `line` have a digit, or None if it is not as wide as the header."""
        cells = line.split(header.separator.encode())
        is_complete = len(cells) >= len(header.names) and not any(cells[len(header.names) :])
        return [bool(re.search(rb"\d", cells[index])) for index in order_indices] if is_complete else None

    delimiters = _format_delimiters(header.separator)
    single_line_text = rf'(?:[^"]++|(?<=[^{delimiters}])"|"(?:[^"\r\n]++|"")*+")*+'
    multiline_cell = re.compile(rf'{single_line_text}("(?:[^"]++|"")*+")?'.encode())
    for match in multiline_cell.finditer(data, header.data_offset):
        if header.separator.encode() in (match[1] or b""):
            first_shape, last_shape = (get_row_shape(_get_line(data, offset)) for offset in match.span(1))
            if first_shape is not None and first_shape == last_shape:
                raise ValueError(
                    f"{_locate_cell(path, data, match.start(1))} opens a quote that encloses lines which are "
                    "also complete rows. If they are rows, pass seqframe.Source(path, quote=''); if they are "
                    "one cell, seqframe.Source(path, quote='\"')."
                )


def _get_line(data: bytes, offset: int) -> bytes:
    """Return the line of `data` that contains byte `offset`, without its line break."""
    start = max(data.rfind(b"\n", 0, offset), 0)
    return re.split(rb"[\r\n]", data[start:offset])[-1] + next(_REST_OF_LINE.finditer(data, offset))[0]
