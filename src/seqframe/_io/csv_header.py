"""Finding the row of column names and the separator of a CSV file."""

import csv
from itertools import product
from typing import NamedTuple

from seqframe._io.column_selection import get_column_names, normalize_name
from seqframe._options import Options


class CsvHeader(NamedTuple):
    """The row of column names in a CSV file."""

    n_matches: int  # the number of requested columns that it contains
    names: list[str]
    separator: str
    data_offset: int  # the byte at which the first data row starts


def find_header(data: bytes, options: Options, separators: str) -> CsvHeader:
    """Return the first of the top 100 rows of `data` that contains the most columns named in `options`.

    Each character of `separators` is tried. If several tie, the one that gives the most cells is chosen.
    """
    lines = data[: 2**17].splitlines(keepends=True)[:100]
    requested = set(map(normalize_name, get_column_names(options)))
    texts = [line.decode(errors="ignore") for line in lines]  # the last may end inside a character
    candidates = [CsvHeader(-1, [], ",", len(data))]
    for separator, start in product(separators, range(len(lines))):
        reader = csv.reader(texts[start:], delimiter=separator, skipinitialspace=True)
        if names := strip_cells(next(reader)):
            data_offset = sum(map(len, lines[: start + reader.line_num]))
            candidates.append(
                CsvHeader(len(requested & set(map(normalize_name, names))), names, separator, data_offset)
            )
    return max(candidates, key=lambda header: (header.n_matches, -header.data_offset, len(header.names)))


def strip_cells(cells: list[str]) -> list[str]:
    """Return `cells` without outer whitespace, byte order marks or trailing empty cells."""
    cells = [cell.strip("\ufeff").strip() for cell in cells]
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
