"""Reading JSON Lines in blocks.

Python's parser reads the first block, which gives the needed fields and their types. Arrow's parser then
reads only those fields of the others. A block that it rejects, for NaN or another type, goes to Python's too.
"""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from decimal import Decimal
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from seqframe._encoding import format_value
from seqframe._io.column_selection import ArrowColumns, get_column_names, normalize_name
from seqframe._io.nested_fields import (
    FieldPath,
    FieldPaths,
    get_arrow_column,
    get_python_field,
    group_values_by_key,
    map_list_elements,
    select_fields,
)
from seqframe._io.text_files import read_line_blocks
from seqframe._io.type_inference import normalize_unicode, warn_near_duplicates
from seqframe._jit import get_thread_count, parallel_map
from seqframe._options import Options

_BLOCK_BYTES = 2**20
_BLOCKS_PER_THREAD = 8  # the text that is in memory at one time


class _InexactFloat(float):
    """A float whose source `text` has more digits than a float can represent."""

    def __init__(self, text: str) -> None:
        self.text = text


class _Block(NamedTuple):
    """Whole lines of the file at `path`."""

    path: str
    data: bytes
    line_offset: int  # the number of lines before it

    def parse_rows(self) -> list[dict[str, Any]]:
        """Return the objects in `data`, which has one on each line or is one array of them."""
        data = self.data
        if not data.lstrip().startswith(b"["):
            data = b"[%s]" % b",\n".join(line.strip() or b"{}" for line in data.splitlines())
        try:
            return [row for row in _flatten_lists(json.loads(data, parse_float=_parse_float)) if row.keys()]
        except json.JSONDecodeError as error:
            reason = f"{error.msg}: line {self.line_offset + error.lineno:,}"
        except (ValueError, AttributeError, RecursionError) as error:
            reason = str(error)
        raise ValueError(f"{self.path} is not JSON Lines ({reason}). Write one object on each line.")


def read_jsonl(files: list[str], options: Options, encoding: str = "") -> ArrowColumns:
    """Return the columns that `options` needs from `files` of JSON objects: one per line, or one array."""
    order_names = get_column_names(options, "order")
    with closing(_read_blocks(files, encoding)) as blocks:
        paths, sample, pending = _find_fields(blocks, options)
        columns = _convert_rows(sample, paths, order_names)
        schema = _infer_schema(sample, paths, order_names)
        chunks = {name: [column] for name, column in columns.items() if not pending}
        del sample

        def parse_block(block: _Block) -> ArrowColumns:
            """Return the needed columns of `block`."""
            if schema is not None:
                with suppress(pa.ArrowException):
                    return _parse_with_arrow(block.data, schema, paths)
            return _convert_rows(block.parse_rows(), paths, order_names)

        for batch in batched(chain(pending, blocks), _BLOCKS_PER_THREAD * get_thread_count(), strict=False):
            for parsed in parallel_map(parse_block, batch):
                for name, column in parsed.items():
                    chunks.setdefault(name, []).append(column)
    columns = {name: _concatenate_chunks(name, chunks.pop(name)) for name in paths}
    for name, column in columns.items():
        if column.type == pa.string():
            columns[name] = normalize_unicode(column)
            warn_near_duplicates(name, columns[name], options)
    return columns


def _read_blocks(files: list[str], encoding: str) -> Generator[_Block]:
    """Yield the blocks of each of `files`. A file that is one array is a single block."""
    for path in files:
        line_count = 0
        with closing(read_line_blocks(path, encoding, _BLOCK_BYTES)) as texts:
            for data in texts:
                if not line_count and data.lstrip().startswith(b"["):
                    data = b"".join([data, *texts])
                yield _Block(path, data, line_count)
                line_count += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _find_fields(blocks: Iterator[_Block], options: Options) -> tuple[FieldPaths, list[Any], list[_Block]]:
    """Read `blocks` until each name in `options` has occurred. Raise KeyError if one never does.

    Returns the needed fields, the rows that were parsed, and the blocks that were read if there were several.
    """
    rows: list[Any] = []
    consumed: list[_Block] = []
    missing_keys: list[bytes] = []
    for block in blocks:
        consumed.append(block)
        if rows and not any(key in block.data.lower() for key in missing_keys):
            continue
        rows += block.parse_rows()
        layouts = [*group_values_by_key(rows).items()]
        with suppress(KeyError):
            return select_fields(layouts, options), rows, consumed if len(consumed) > 1 else []
        missing_keys = [
            _get_search_text(name) for name in get_column_names(options) if not _has_field(layouts, name)
        ]
    return select_fields([*group_values_by_key(rows).items()], options), rows, consumed


def _has_field(layouts: list[Any], name: Any) -> bool:
    """Return whether a table with `layouts` has the column or field `name`."""
    with suppress(KeyError):
        return bool(select_fields(layouts, Options(item=name)))
    return False


def _get_search_text(name: Any) -> bytes:
    """Return a lowercase text that occurs in each block that has the field `name`, however it is escaped."""
    return max(
        re.findall(rb"[a-z0-9_]+", normalize_name(name).rpartition(".")[2].encode()), key=len, default=b""
    )


def _parse_float(text: str) -> float:
    """Return the JSON number `text` as a float, which keeps `text` if the conversion loses digits."""
    is_exact = len(text) <= 16 or Decimal(text) == Decimal(repr(float(text)))
    return float(text) if is_exact else _InexactFloat(text)


def _infer_schema(rows: list[Any], paths: FieldPaths, order_names: list[Any]) -> pa.Schema | None:
    """Return the schema of the fields at `paths` in `rows`, or None if Arrow's parser cannot read them."""
    order_values = (get_python_field(row, paths[name]) for name in order_names for row in rows)
    if any(isinstance(value, _InexactFloat) for value in _flatten_lists(order_values)):
        return None
    with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        return pa.schema(_infer_type(rows, [*paths.values()]))
    return None


def _infer_type(values: list[Any], paths: list[FieldPath]) -> pa.DataType:
    """Return the Arrow type of `values`, with only the fields at `paths`."""
    if () in paths:
        return pa.infer_type([value for value in values if value == value and value != ""])
    if lists := [value for value in values if isinstance(value, list)]:
        return pa.list_(_infer_type([*chain(*lists)], paths))
    objects = [value for value in values if isinstance(value, dict)]
    return pa.struct(
        {
            key: _infer_type(
                [value.get(key) for value in objects], [path[1:] for path in paths if path[0] == key]
            )
            for key in {path[0] for path in paths}
        }
    )


def _parse_with_arrow(data: bytes, schema: pa.Schema, paths: FieldPaths) -> ArrowColumns:
    """Return the fields at `paths` in the lines `data`. Raise ArrowException unless they fit `schema`."""
    table = arrow_json.read_json(
        pa.BufferReader(data),
        arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore"),
    ).combine_chunks()
    return {
        name: map_list_elements(_mask_empty_texts, get_arrow_column(table, path).chunk(0))
        for name, path in paths.items()
    }


def _mask_empty_texts(array: pa.Array) -> pa.Array:
    """Return `array` with null in place of each empty text."""
    if array.type == pa.string() and (is_empty := pc.equal(array, "")).true_count:
        return pc.if_else(is_empty, None, array)
    return array


def _convert_rows(rows: list[Any], paths: FieldPaths, order_names: list[Any]) -> ArrowColumns:
    """Return the fields at `paths` in `rows`. The columns `order_names` keep every digit of their numbers."""
    return {
        name: _build_array(
            name, [get_python_field(row, path) for row in rows], keep_digits=name in order_names
        )
        for name, path in paths.items()
    }


def _build_array(name: Any, values: list[Any], *, keep_digits: bool = False) -> pa.Array:
    """Return the JSON `values` of the field `name` as an Arrow array, of text if their types are mixed."""
    values = [None if value == "" or value != value else value for value in values]
    types = {*map(type, values)} - {type(None)}
    if types == {list}:
        elements = _build_array(name, [*chain(*filter(None, values))], keep_digits=keep_digits)
        offsets = np.cumsum([0, *(len(value or ()) for value in values)])
        is_null = pa.array([value is None for value in values])
        return pa.LargeListArray.from_arrays(offsets, elements, mask=is_null)
    try:
        if len(types) < 2 or types <= {int, float, _InexactFloat}:
            with suppress(pa.ArrowException, OverflowError):
                if not (keep_digits and _InexactFloat in types):
                    return pa.array(values, from_pandas=True)
        if not types & {list, dict}:
            return pa.array([*map(_format_scalar, values)], pa.string())  # ids such as 7 and "guest"
    except UnicodeError as error:
        raise ValueError(
            f"The key {name!r} has the value {error.args[1]!a}, with an unpaired surrogate. Correct it."
        ) from None
    raise ValueError(
        f"The key {name!r} has lists or objects of different types. Use one type for all its values."
    )


def _format_scalar(value: Any) -> str | None:
    """Return the JSON scalar `value` as text, or None if it is missing."""
    if isinstance(value, bool):
        return json.dumps(value)
    return None if value is None else getattr(value, "text", None) or format_value(value)


def _flatten_lists(values: Iterable[Any]) -> Iterator[Any]:
    """Yield `values`, with each list of any depth replaced by its elements."""
    for value in values:
        yield from _flatten_lists(value) if isinstance(value, list) else [value]


def _concatenate_chunks(name: Any, chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Return the `chunks` of the field `name` as one column, of a type that represents all of them."""
    with suppress(pa.ArrowException):
        return pa.concat_tables([pa.table({"": chunk}) for chunk in chunks], promote_options="permissive")[0]
    if any(pa.types.is_nested(chunk.type) for chunk in chunks):
        return pa.chunked_array([_build_array(name, [*chain(*(chunk.to_pylist() for chunk in chunks))])])
    return pa.chunked_array(
        [
            chunk
            if chunk.type == pa.string()
            else pa.array(map(_format_scalar, chunk.to_pylist()), pa.string())
            for chunk in chunks
        ]
    )
