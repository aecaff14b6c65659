"""Conversion of a `data` argument (a path, a `Source` or an Arrow stream) to a pandas DataFrame."""

import csv
import glob
import os
import re
from dataclasses import KW_ONLY, dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from seqframe._io.column_selection import ArrowColumns, select_columns
from seqframe._io.miner_formats import read_baskets, read_spmf
from seqframe._io.text_files import get_content_suffix
from seqframe._options import Options, validate_choice

# These load numba, pyarrow.dataset or an optional dependency, which `seqframe --help` must not.
lazy from seqframe._io.arrow_tables import is_arrow_table, read_arrow_table, to_pandas
lazy from seqframe._io.csv_reader import read_csv
lazy from seqframe._io.jsonl_reader import read_jsonl
lazy from seqframe._io.nested_fields import add_frame_fields, explode_nested_lists, find_frame_fields
lazy from seqframe._io.parquet_reader import read_dataset
lazy from seqframe._io.spreadsheet_reader import read_xlsx
lazy from seqframe._io.text_columns import parse_amount_columns

# The suffixes of each format, and the arguments of `Source` that apply to it.
FORMATS = frozendict(
    parquet=((".parquet", ".parq", ".pq"), ()),
    feather=((".feather", ".arrow"), ()),
    csv=((".csv", ".tsv", ".tab", ".txt"), ("sep", "missing", "encoding", "quote", "escape")),
    xlsx=((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("sheet", "missing")),
    jsonl=((".jsonl", ".ndjson", ".json"), ("encoding",)),
    spmf=((".spmf",), ("encoding",)),
    baskets=((".baskets",), ("sep", "sizes", "encoding")),
)
MINER_FORMATS: frozendict[str, Any] = frozendict(spmf=read_spmf, baskets=read_baskets)


@dataclass(frozen=True)
class Source:
    """A path to a table, with the options for reading it.

    Every call that accepts a path as its data also accepts a `Source`. An option that does not apply to the
    file's format is an error.

    Parameters
    ----------
    path : str or path-like
        A file, or "-" for standard input. For Parquet, Feather and JSON Lines, also a directory or a glob.
    format : {"parquet", "feather", "csv", "xlsx", "jsonl", "spmf", "baskets"}, optional
        The file format. By default it follows from the suffix.
    sep : str, optional
        The separator in a CSV or basket file. By default it is detected.
    missing : str or list of str, optional
        The texts that mark a missing value in a CSV file or a spreadsheet, besides the empty cell.
    encoding : str, optional
        The encoding of a text file. The default is UTF-8.
    sheet : str, optional
        The name of a spreadsheet's sheet. The default is the sheet that contains the named columns.
    sizes : bool, optional
        Whether each line of a basket file has its number of items. By default it is detected.
    quote : '"' or '', optional
        With '', a quote in a CSV file is always text. With '"', a quoted cell may also contain lines that
        look like rows, which is an error by default.
    escape : str, optional
        The character before a quote inside a quoted CSV cell, such as Spark's backslash. By default such a
        quote is doubled.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import seqframe
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "visits.log")
    ...     _ = path.write_text("user day page\\n1 1 home\\n1 2 cart\\n2 1 home\\n2 3 cart\\n")
    ...     source = seqframe.Source(path, format="csv", sep=" ")
    ...     model = seqframe.mine(source, "user", "day", "page", min_count=2, min_length=2)
    >>> model.sequences["sequence"].tolist()
    ['{home} -> {cart}']
    """

    __module__ = "seqframe"  # the name in pickles

    path: str | os.PathLike[str]
    _: KW_ONLY
    format: str | None = None
    sep: str | None = None
    missing: Any = None
    encoding: str | None = None
    sheet: str | None = None
    sizes: bool | None = None
    quote: str | None = None
    escape: str | None = None


class ResolvedSource(NamedTuple):
    """The files of a `Source`, with their format."""

    root: Path  # the path up to its first glob pattern
    files: list[Path]  # in natural order: part.2 before part.10
    format: str
    arguments: dict[str, Any]  # for the reader of that format


def load_frame(data: Any, options: Options) -> pd.DataFrame:
    """Return the table `data` as a DataFrame with the columns and nested fields that `options` needs.

    A pandas DataFrame keeps its other columns.
    """
    if isinstance(data, pd.DataFrame):
        frame = add_frame_fields(data, find_frame_fields(data, options), options)
    elif isinstance(data, str | os.PathLike | Source):
        frame = to_pandas(_read_source(data if isinstance(data, Source) else Source(data), options))
    elif is_arrow_table(data):
        frame = to_pandas(read_arrow_table(data, options))
    else:
        raise TypeError(
            "data must be a DataFrame, a table with the Arrow stream interface (pyarrow, Polars, DuckDB) "
            f"or a path, not a {type(data).__name__}."
        )
    return parse_amount_columns(explode_nested_lists(frame, options), options)


def is_untyped_source(data: Any) -> bool:
    """Return whether `data` is a CSV file or a spreadsheet, whose decimal numbers are loaded as text."""
    if not isinstance(data, str | os.PathLike | Source):
        return False
    return resolve_source(data if isinstance(data, Source) else Source(data)).format in ("csv", "xlsx")


def resolve_source(source: Source) -> ResolvedSource:
    """Return the data files that `source` refers to, their format, and the validated reader arguments."""
    path = os.path.expanduser(source.path)
    is_literal = os.path.exists(path) or path == "-"
    root = Path(*takewhile(lambda part: is_literal or glob.escape(part) == part, Path(path).parts))
    matches = [path] if is_literal else glob.glob(path, recursive=True)
    matches += [child for match in matches for child in glob.glob(f"{glob.escape(match)}/**", recursive=True)]
    files = sorted(
        (file for file in {*map(Path, matches)} if _is_data_file(file, root)), key=_get_natural_sort_key
    )
    if not files:
        raise FileNotFoundError(f"There is no file {'in' if matches else 'or directory'} {source.path}.")
    suffix = get_content_suffix(files[0])
    suffix_formats = (name for name, (suffixes, _) in FORMATS.items() if suffix in suffixes)
    format_name = source.format or next(suffix_formats, "csv" if path == "-" else "parquet")
    _, supported = FORMATS[validate_choice("format", format_name, tuple(FORMATS))]
    arguments = {
        name: value
        for name, value in vars(source).items()
        if value is not None and name not in ("path", "format")
    }
    if unsupported := arguments.keys() - supported:
        raise TypeError(
            f"{source.path} is read as {format_name}, which takes no {min(unsupported)}=. Omit it."
        )
    return ResolvedSource(root, files, format_name, arguments)


def _is_data_file(file: Path, root: Path) -> bool:
    """Return whether `file` below `root` is neither a directory nor metadata such as _SUCCESS or .crc."""
    return not file.is_dir() and not any(
        part[0] in "._" and "=" not in part for part in file.relative_to(root).parts
    )


def _get_natural_sort_key(file: Path) -> tuple[str, Path]:
    """Return a sort key for `file` that compares runs of digits by their numeric value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(40), str(file)), file


def _read_source(source: Source, options: Options) -> ArrowColumns:
    """Return the columns that `options` needs from `source`, using the reader of its format."""
    root, files, format_name, arguments = resolve_source(source)
    try:
        if format_name in ("parquet", "feather"):
            return read_dataset(root, files, format_name, options)
        if format_name == "jsonl":
            return read_jsonl([*map(str, files)], options, **arguments)
        if len(files) > 1:
            raise ValueError(
                f"{source.path} matches several files, such as {files[0].name}, which is supported only for "
                "Parquet, Feather and JSON Lines. Name one file, or pass a glob that ends in *.parquet."
            )
        if format_name in MINER_FORMATS:
            table = pa.table(MINER_FORMATS[format_name](str(files[0]), **arguments))
            return {
                name: table[column] for name, column in select_columns(table.column_names, options).items()
            }
        reader: Any = read_csv if format_name == "csv" else read_xlsx
        return reader(str(files[0]), options, **arguments)
    except (pa.ArrowException, csv.Error, OSError) as error:
        raise ValueError(
            f"Cannot read {source.path} as {format_name} ({error}). If it has another format "
            f"({', '.join(FORMATS)}), specify it, as in seqframe.Source(path, format='csv')."
        ) from None
