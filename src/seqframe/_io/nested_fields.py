"""Dotted column names, which reach into structs, maps and JSON objects, and into lists of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._io.column_selection import get_column_names, normalize_name, select_columns
from seqframe._options import Options
lazy from seqframe._encoding import (
    COLUMN_ROLES,
    arrow_to_series,
    explode_list_columns,
    list_column_names,
    list_condition_columns,
    resolve_column_names,
)

type FieldPath = tuple[Any, ...]  # the name of a column, then the key at each level below it
type FieldPaths = dict[Any, FieldPath]  # by name, as the call spells it
type ColumnLayout = tuple[Any, Any]  # a name, and a tuple of the column's Arrow types or a list of its values

_ROW_ROLES = ("same", "by", "value", "weight")
_SAMPLE_SIZE = 1_000
_DOTTED_NAME = re.compile(r"`[^`]*`|[^\W\d]\w*(?:\.[\w$]+)+")


def select_fields(layouts: Sequence[ColumnLayout], options: Options) -> FieldPaths:
    """Return the path of each column or nested field that `options` needs from a table with `layouts`.

    A column takes precedence over a field with the same dotted name. If `options.item` is None, the
    candidates for the items are the other columns without fields or, if there are none, the other fields.
    """
    columns = [name for name, _ in layouts]
    fields = _list_fields(layouts, options)
    selected = select_columns([*columns, *fields], options)
    paths = {name: fields.get(column, (column,)) for name, column in selected.items()}
    requested = get_column_names(options)
    parents = {path[:-1] for path in fields.values()}
    unnamed = [name for name, path in paths.items() if name not in requested and path not in parents]
    kept = {*requested, *([name for name in unnamed if len(paths[name]) == 1] or unnamed)}
    kept |= _list_condition_fields(fields, options)
    return {name: path for name, path in paths.items() if name in kept}


def _list_condition_fields(fields: FieldPaths, options: Options) -> set[Any]:
    """Return the names of those `fields` without fields of their own that a condition may read."""
    parents = {path[:-1] for path in fields.values()}
    leaves = [name for name, path in fields.items() if path not in parents]
    conditions = (options.define or {}).values()
    return {name for condition in conditions for name in list_condition_columns(condition, leaves)}


def is_field_root(column: Any, options: Options) -> bool:
    """Return whether `options` has a dotted name that starts with the name of `column`, or may read one."""
    prefix = f"{normalize_name(column)}."
    conditions = (options.define or {}).values()
    return any(map(callable, conditions)) or any(
        normalize_name(name).startswith(prefix) for name in _list_requested_names(options)
    )


def _list_requested_names(options: Options) -> list[str]:
    """Return the column names in `options` that are text, and the dotted names in its text conditions."""
    texts = [condition for condition in (options.define or {}).values() if isinstance(condition, str)]
    names = [name for name in get_column_names(options) if isinstance(name, str)]
    return names + [name.strip("`") for text in texts for name in _DOTTED_NAME.findall(text)]


def _list_fields(layouts: Sequence[ColumnLayout], options: Options) -> FieldPaths:
    """Return the path of each field below the columns in `layouts`, unless a column has its dotted name."""
    requested = _list_requested_names(options)

    def iterate_fields(path: FieldPath, layout: Any) -> Iterator[tuple[str, FieldPath]]:
        """Yield the name and path of each field below `path`. Shorter paths come first."""
        prefix = "".join(f"{key}." for key in path)
        map_keys = [name.removeprefix(prefix) for name in requested if name.startswith(prefix)]
        children = _list_children(layout, map_keys)
        yield from ((f"{prefix}{key}", (*path, key)) for key in children)
        for key, child in children.items():
            yield from iterate_fields((*path, key), child)

    fields: FieldPaths = {}
    columns = {name for name, _ in layouts}
    for column, layout in layouts:
        for name, path in iterate_fields((column,), layout):
            if name not in columns:
                fields.setdefault(name, path)
    return fields


def _list_children(layout: Any, map_keys: Iterable[str]) -> dict[Any, Any]:
    """Return the layout of each field directly below `layout`. A map is assumed to have `map_keys`."""
    if isinstance(layout, list):
        return group_values_by_key(layout)
    children: dict[Any, tuple[pa.DataType, ...]] = defaultdict(tuple)
    for dtype in layout:
        while hasattr(dtype, "value_field"):  # any kind of list
            dtype = dtype.value_type
        if isinstance(dtype, pa.MapType):
            children.update(dict.fromkeys(map_keys, ()))
        for field in dtype if isinstance(dtype, pa.StructType) else ():
            children[field.name] += (field.type,)
    return children


def group_values_by_key(values: Iterable[Any]) -> dict[Any, list[Any]]:
    """Return the values of each key in the dicts among `values`, and in the lists among them."""
    values_by_key = defaultdict(list)
    pending = list(values)
    for value in pending:
        if isinstance(value, dict):
            for key, child in value.items():
                values_by_key[key].append(child)
        elif isinstance(value, list | np.ndarray):
            pending.extend(value)
    return values_by_key


def get_python_field(value: Any, path: FieldPath) -> Any:
    """Return the field at `path` below `value`, or None if it is absent. A list gives a list of fields."""
    for depth, key in enumerate(path):
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list | np.ndarray):
            return [get_python_field(element, path[depth:]) for element in value]
        else:
            return None
    return value


def get_arrow_column(table: pa.Table | pa.RecordBatch, path: FieldPath) -> pa.ChunkedArray:
    """Return the column or field of `table` at `path`. A list of structs gives a list of fields."""
    column = pa.chunked_array(table[path[0]])
    chunks = column.chunks or [pa.nulls(0, column.type)]
    return pa.chunked_array([_get_arrow_field(chunk, path[1:]) for chunk in chunks])


def _get_arrow_field(array: pa.Array, path: FieldPath) -> pa.Array:
    """Return the field at `path` below `array`, which is null if the type of `array` has no such field."""

    def get_field(parent: pa.Array) -> pa.Array:
        """Return the field at `path` below `parent`, which is not a list."""
        if pa.types.is_map(parent.type):
            return _get_arrow_field(pc.map_lookup(parent, path[0], "last"), path[1:])
        if pa.types.is_struct(parent.type) and path[0] in parent.type.names:
            return _get_arrow_field(pc.struct_field(parent, [path[0]]), path[1:])
        return pa.nulls(len(parent))

    return map_list_elements(get_field, array) if path else array


def map_list_elements(function: Callable[[pa.Array], pa.Array], array: pa.Array) -> pa.Array:
    """Return `function(array)` or, if `array` has lists of any depth, apply it to their elements."""
    if not hasattr(array.type, "value_field"):
        return function(array)
    offsets = np.append(0, pc.list_value_length(array).fill_null(0)).cumsum(dtype=np.int64)
    elements = map_list_elements(function, array.flatten())
    return pa.LargeListArray.from_arrays(offsets, elements, mask=array.is_null())


def find_frame_fields(frame: pd.DataFrame, options: Options) -> FieldPaths:
    """Return the paths of the names in `options` that are nested fields of `frame`, and not its columns."""
    names = list_field_names(list_column_names(frame), options)
    roots = [(name, column) for name, column in frame.items() if is_field_root(name, options)]
    if not (roots := [(name, column) for name, column in roots if names and _may_have_fields(column)]):
        return {}
    for row_count in _SAMPLE_SIZE, len(frame):
        fields = _list_fields(
            [(name, _get_layout(column.iloc[:row_count])) for name, column in roots], options
        )
        if names <= fields.keys():
            break
    for role in COLUMN_ROLES:
        resolve_column_names(options, role, [*list_column_names(frame), *fields])
    names |= _list_condition_fields(fields, options)
    return {name: path for name, path in fields.items() if name in names}


def _may_have_fields(column: pd.Series) -> bool:
    """Return whether `column` may contain nested values."""
    return isinstance(column.dtype, pd.ArrowDtype) or pd.api.types.infer_dtype(column).startswith("mixed")


def list_field_names(columns: Sequence[Any], options: Options) -> set[str]:
    """Return the names in `options` that have a dot and are not among `columns`."""
    return {name for name in _list_requested_names(options) if "." in name and name not in columns}


def _get_layout(column: pd.Series) -> Any:
    """Return the values of `column` if they are Python objects, and otherwise its Arrow type, if any."""
    return column.tolist() if column.dtype == object else (getattr(column.dtype, "pyarrow_dtype", None),)


def add_frame_fields(frame: pd.DataFrame, paths: FieldPaths, options: Options) -> pd.DataFrame:
    """Return `frame` with a column for each of `paths`."""
    if not paths:
        return frame
    roots = {path[0] for path in paths.values()} - {*get_column_names(options)}
    result = frame.drop(columns=list(roots) if options.infers_item else [])  # they are no candidates
    for name, (root, *keys) in paths.items():
        if isinstance(frame[root].dtype, pd.ArrowDtype):
            column = arrow_to_series(get_arrow_column(pa.table({"": frame[root].array}), ("", *keys)))
        else:
            column = pd.Series([get_python_field(value, tuple(keys)) for value in frame[root]], dtype=object)
        result[name] = column.set_axis(frame.index)
    result = explode_nested_lists(result, options)
    for name in [name for name in paths if result[name].dtype == object]:
        is_integer = pd.api.types.infer_dtype(result[name]) == "integer"  # floats would round large ones
        result[name] = result[name].convert_dtypes() if is_integer else result[name].infer_objects()
    return result


def explode_nested_lists(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return `frame` with one row per element of the lists that `explode_list_columns` pairs, at any depth.

    Each row keeps the index of the row that contained it. The encoder does this too, but only to one level,
    and too late for dotted names, conditions and the other columns that are read by row.
    """
    if not (list_field_names([], options) or options.define or get_column_names(options, *_ROW_ROLES)):
        return frame
    while (exploded := explode_list_columns(frame, options)[0]) is not frame:
        frame = exploded
    return frame
