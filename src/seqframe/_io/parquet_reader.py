"""Reading one table from a Parquet or Feather file, directory or glob."""

import re
from collections import defaultdict
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem

from seqframe._io.arrow_tables import register_pandas_types
from seqframe._io.column_selection import ArrowColumns, get_column_names, normalize_name
from seqframe._io.nested_fields import FieldPath, FieldPaths, get_arrow_column, select_fields
from seqframe._io.text_files import read_bytes, try_cast_integers
from seqframe._jit import parallel_map, split_range
from seqframe._options import Options

# The data files of these table formats keep deleted rows, which only the transaction log identifies.
_TRANSACTION_LOGS = frozendict(
    {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
)
# In nanoseconds, Spark's INT96 timestamps would overflow after the year 2262.
_FILE_FORMATS = frozendict(
    parquet=ds.ParquetFileFormat(coerce_int96_timestamp_unit="us"), feather=ds.IpcFileFormat()
)
_UTC_ALIASES = ("UTC", "utc", "Etc/UTC", "Etc/GMT", "GMT", "Z", "+00:00")


class DatasetColumns(NamedTuple):
    """The columns and nested fields to read from each file of a dataset."""

    paths: FieldPaths
    schema: pa.Schema  # the common type of each of `paths`, under its dotted name in the files


def read_dataset(root: Path, files: list[Path], format_name: str, options: Options) -> ArrowColumns:
    """Return the columns that `options` needs, concatenated over the `files` below `root`."""
    fragments, columns = open_fragments(root, files, format_name, options)
    try:
        if len(fragments) == 1:  # a task of `parallel_map` would have only one thread for its row groups
            tables = [read_fragment(fragments[0], columns)]
        else:
            tables = parallel_map(lambda fragment: read_fragment(fragment, columns), fragments)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"Cannot read {root} as one table ({error}). Save all its files with one type for each column."
        ) from None
    table = pa.concat_tables(tables, promote_options="permissive")
    return dict(zip(columns.paths, table.columns, strict=True))


def open_fragments(
    root: Path, files: list[Path], format_name: str, options: Options
) -> tuple[list, DatasetColumns]:
    """Return a fragment per file, and the columns that `options` needs.

    Directories below `root` that are named key=value (Hive partitions) are columns too.
    """
    register_pandas_types()
    for directory in {parent for file in files if file != root for parent in file.absolute().parents}:
        if matches := [name for pattern, name in _TRANSACTION_LOGS.items() if any(directory.glob(pattern))]:
            raise ValueError(
                f"{directory} is a {matches[0]} table, whose files also contain deleted rows. Read it with a "
                f"{matches[0]} reader, and pass that table or save it as plain Parquet."
            )
    partitions = _parse_hive_partitions(
        [file.relative_to(root).as_posix() for file in files], get_column_names(options, "order")
    )
    make_fragment = _FILE_FORMATS[format_name].make_fragment
    fragments = []
    column_types = defaultdict[str, list](list)
    for index, file in enumerate(files):
        is_stream = file == Path("-") or file.suffix.lower() in (".zip", ".xz")
        source = pa.py_buffer(read_bytes(str(file))) if is_stream else str(file.absolute())
        file_fragment = make_fragment(source, LocalFileSystem())
        file_schema = file_fragment.physical_schema
        # A column in the file overrides a partition key: it may have the time where the key has only the day.
        keys = {key: values[index] for key, values in partitions.items() if key not in file_schema.names}
        conditions = (ds.field(key) == value for key, value in keys.items() if value.is_valid)
        fragments.append(make_fragment(source, LocalFileSystem(), reduce(and_, conditions, ds.scalar(True))))
        for name, value_or_field in (*keys.items(), *zip(file_schema.names, file_schema, strict=True)):
            column_types[name].append(value_or_field.type)
        for name in _get_range_index(file_fragment):
            column_types[name].append(pa.int64())
    layouts = {name: tuple(dict.fromkeys(types)) for name, types in column_types.items()}
    paths = select_fields([*layouts.items()], options)
    fields = [
        _unify_types(".".join(path), [_get_field_type(dtype, path) for dtype in layouts[path[0]]])
        for path in paths.values()
    ]
    return fragments, DatasetColumns(paths, pa.schema(fields))


def _get_field_type(column_type: pa.DataType, path: FieldPath) -> pa.DataType:
    """Return the type of the field at `path`, if its column has `column_type`."""
    return get_arrow_column(pa.table({path[0]: pa.nulls(0, column_type)}), path).type


def _get_range_index(fragment: Any) -> dict[str, range]:
    """Return the named RangeIndex of the file of `fragment`, which pandas stores only in the metadata."""
    schema = fragment.physical_schema
    indexes = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
    if not indexes:
        return {}
    is_parquet = isinstance(fragment, ds.ParquetFileFragment)
    row_count = fragment.metadata.num_rows if is_parquet else fragment.count_rows()
    return {name: values for name, values in indexes.items() if len(values) == row_count}  # else it is stale


def read_fragment(fragment: Any, columns: DatasetColumns) -> pa.Table:
    """Return the `columns` of `fragment`. Those that its file lacks are null."""
    register_pandas_types()
    paths = dict(zip(columns.schema.names, columns.paths.values(), strict=True))
    top_level = pa.schema([field for field in columns.schema if len(paths[field.name]) == 1])
    table = _read_columns(fragment, top_level)
    arrays = dict(zip(table.column_names, table.columns, strict=True))
    for name, values in _get_range_index(fragment).items():
        if name in arrays:
            start = _get_first_row(fragment)
            values = values[start : start + len(table)]
            arrays[name] = pa.array(np.arange(values.start, values.stop, values.step)).cast(table[name].type)
    if nested := {name: path for name, path in paths.items() if len(path) > 1}:
        roots = _read_roots(fragment, [*nested.values()])
        for name, path in nested.items():
            field = get_arrow_column(roots, path) if path[0] in roots.column_names else pa.nulls(len(table))
            arrays[name] = field.cast(columns.schema.field(name).type)
    return pa.table({name: arrays[name] for name in paths})


def _get_first_row(fragment: Any) -> int:
    """Return the index in its file of the first row of `fragment`, which has consecutive row groups."""
    first_group = min((group.id for group in getattr(fragment, "row_groups", ())), default=0)
    return sum(fragment.metadata.row_group(index).num_rows for index in range(first_group))


def _read_roots(fragment: Any, paths: list[FieldPath]) -> pa.Table:
    """Return the columns of `fragment` that contain the fields at `paths`, without most other fields."""
    schema = fragment.physical_schema
    paths = [path for path in paths if path[0] in schema.names]
    if not isinstance(fragment, ds.ParquetFileFragment):
        return fragment.to_table(columns=[*{path[0] for path in paths}])
    # The dataset interface would read every field. Parquet's paths have extra levels for lists and maps.
    leaves = [column.path for column in fragment.metadata.schema]
    selected = []
    for root, *_, key in paths:
        matches = [leaf for leaf in leaves if leaf.startswith(f"{root}.") and f".{key}." in f"{leaf}."]
        selected += matches if matches and "map<" not in str(schema.field(root).type) else [root]
    ids = [group.id for group in fragment.row_groups]

    def read_row_groups(bounds: tuple[int, int]) -> pa.Table:
        """Return the `selected` leaves in a range of `ids`. Arrow reads all of a column on one thread."""
        source = fragment.buffer or fragment.path
        with pq.ParquetFile(source, metadata=fragment.metadata, coerce_int96_timestamp_unit="us") as file:
            return file.read_row_groups(ids[slice(*bounds)], [*dict.fromkeys(selected)])

    return pa.concat_tables(parallel_map(read_row_groups, split_range(len(ids), 1)))


def _read_columns(fragment: Any, schema: pa.Schema) -> pa.Table:
    """Return the top-level columns of `fragment` as a table of `schema`.

    An INT96 timestamp column is in nanoseconds instead if it has that precision and no value overflows.
    """
    table = fragment.to_table(schema=schema)
    stored_columns = fragment.metadata.schema if isinstance(fragment, ds.ParquetFileFragment) else []
    for name in {column.path for column in stored_columns if column.physical_type == "INT96"} & {
        *schema.names
    }:
        nanos_fragment = ds.ParquetFileFormat().make_fragment(
            fragment.buffer or fragment.path,
            LocalFileSystem(),
            None,
            [group.id for group in fragment.row_groups],
        )
        nanos = nanos_fragment.to_table(columns=[name])[0]
        micros = nanos.cast(table[name].type, safe=False)
        if micros == table[name] and micros.cast(nanos.type) != nanos:
            table = table.set_column(schema.names.index(name), name, nanos)
    return table


def _parse_hive_partitions(paths: list[str], order_names: list[Any]) -> dict[str, pa.Array]:
    """Return, for each key in a directory name key=value, its value in each of `paths`.

    Values become integers where possible, except for keys in `order_names`: 20240131 may be a date.
    """
    values_by_key: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(paths))
    for index, path in enumerate(paths):
        for key, text in re.findall("([^/=]+)=([^/]*)/", path):
            values_by_key[unquote(key)][index] = (
                None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)
            )
    columns = {key: pa.array(values, pa.string()) for key, values in values_by_key.items()}
    return {
        key: column if normalize_name(key) in map(normalize_name, order_names) else try_cast_integers(column)
        for key, column in columns.items()
    }


def _unify_types(name: str, types: list[pa.DataType]) -> pa.Field:
    """Return a field called `name` to which all `types` can be promoted, or raise ValueError."""
    if len(set(types)) > 1:
        types = [dtype.value_type if pa.types.is_dictionary(dtype) else dtype for dtype in types]
    if any(map(pa.types.is_timestamp, types)):
        types = [pa.timestamp("s") if pa.types.is_date(dtype) else dtype for dtype in types]
    types = [
        pa.timestamp(dtype.unit, "UTC") if getattr(dtype, "tz", None) in _UTC_ALIASES else dtype
        for dtype in types
    ]
    try:
        return pa.unify_schemas([pa.schema({name: dtype}) for dtype in types], promote_options="permissive")[
            0
        ]
    except pa.ArrowException:
        raise ValueError(
            f"The column {name!r} is {' and '.join(sorted(set(map(str, types))))} in different files. "
            "Save all files with one type for it."
        ) from None
