"""Formatting patterns as text, such as "{a, b} -> {c}", directly into an Arrow string array."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqframe import limits
from seqframe._core.prefix_tree import ADJACENT_FLAG, I_STEP, PrefixTree
from seqframe._jit import (
    allocate_array,
    as_kernel_array,
    as_pointer,
    copy_elements,
    counting_argsort,
    int64,
    jit_inline,
    jit_kernel,
    limit_threads_if_small,
    offset_pointer,
    parallel_map,
    prefetch_element,
    run_concurrently,
    split_range,
)

# The text before an item in the same, a later and the adjacent event, each padded to 8 bytes.
# The first item of a pattern uses only the last byte of its arrow.
_SEPARATORS = np.array([b", ", b"} -> {", b"} >> {"], "S8").view(np.uint8)
_SEPARATOR_STRIDE = 8
_COMMA_BYTES = 2
_ARROW_BYTES = 6
_CLOSING_BRACE = ord("}")
_COPY_BYTES = 32  # item texts are copied in blocks of this size, so the buffers are padded by as much
_ROWS_PER_THREAD = 15_000


class _TextTables(NamedTuple):
    """The lookup tables for formatting. Item k is `item_bytes[item_offsets[k] : item_offsets[k + 1]]`."""

    item_offsets: np.ndarray
    item_bytes: np.ndarray
    separators: np.ndarray
    text_sizes: np.ndarray  # per node: the bytes of its text, without the final brace


def format_patterns(
    tree: PrefixTree, nodes: np.ndarray, item_texts: pa.LargeStringArray
) -> pa.LargeStringArray:
    """Return the text of the pattern at each of `nodes`. `item_texts` has the text of each item code."""
    nodes = as_kernel_array(nodes, np.int32)
    _, offset_buffer, data_buffer = item_texts.buffers()
    tables = _TextTables(
        np.frombuffer(offset_buffer, np.int64)[item_texts.offset :][: len(item_texts) + 1].copy(),
        np.concatenate([np.frombuffer(data_buffer, np.uint8), np.zeros(_COPY_BYTES, np.uint8)]),
        _SEPARATORS,
        allocate_array(tree.n_nodes, np.int64),
    )
    offsets = allocate_array(len(nodes) + 1, np.int64)
    with limit_threads_if_small(_ROWS_PER_THREAD, len(nodes)):
        max_text_size, rows = run_concurrently(
            lambda: _compute_text_offsets(tree, tables, nodes, offsets), lambda: counting_argsort(nodes)
        )
    limits.check_limit(
        "TEXT_BYTES",
        int(offsets[-1]),
        "The bytes of sequence text",
        "Increase min_count or min_support, or set max_items, top or only='closed'.",
    )
    output = allocate_array(offsets[-1], np.uint8)

    def write_chunk(chunk: tuple[int, int]) -> None:
        """Write the texts of the output rows `rows[slice(*chunk)]`, using scratch buffers of their own."""
        buffer = np.empty(_ARROW_BYTES + max_text_size + _COPY_BYTES, np.uint8)
        path = np.zeros(max_text_size + 1, np.int32)
        _write_texts(tree, tables, nodes, rows[slice(*chunk)], buffer, path, offsets, output)

    parallel_map(write_chunk, split_range(len(nodes), _ROWS_PER_THREAD))
    return pa.LargeStringArray.from_buffers(len(nodes), pa.py_buffer(offsets), pa.py_buffer(output))


@jit_inline
def _get_separator_size(extension_type: int) -> int:
    """Return the number of bytes in the separator before an item with this `extension_type`."""
    return _COMMA_BYTES + (_ARROW_BYTES - _COMMA_BYTES) * (extension_type != I_STEP)


@jit_kernel
def _compute_text_offsets(
    tree_arrays: PrefixTree, table_arrays: _TextTables, nodes: np.ndarray, offsets: np.ndarray
) -> int:
    """Fill `text_sizes` of the tables and the Arrow `offsets` of `nodes`, and return the longest size."""
    tree = as_pointer(tree_arrays)
    tables = as_pointer(table_arrays)
    tables.text_sizes[0] = 1 - _ARROW_BYTES
    for node in range(1, len(tree_arrays.parent)):
        item_size = tables.item_offsets[tree.item[node] + 1] - tables.item_offsets[tree.item[node]]
        tables.text_sizes[node] = (
            tables.text_sizes[tree.parent[node]] + _get_separator_size(tree.extension_type[node]) + item_size
        )
    offsets[0] = total_size = max_size = 0
    for row in range(len(nodes)):
        size = tables.text_sizes[nodes[row]] + 1
        total_size = as_pointer(offsets)[row + 1] = total_size + size
        max_size = max(max_size, size)
    return max_size


@jit_inline
def _write_last_item(tree: PrefixTree, tables: _TextTables, node: int, target: np.ndarray) -> None:
    """Write the separator and the text of the last item of `node` to `target`, followed by padding."""
    extension_type = tree.extension_type[node]
    source = tables.item_offsets[tree.item[node]]
    separator = (extension_type != I_STEP) + (extension_type >= ADJACENT_FLAG)
    copy_elements(target, offset_pointer(tables.separators, _SEPARATOR_STRIDE * separator), _SEPARATOR_STRIDE)
    size = tables.item_offsets[tree.item[node] + 1] - source
    n_copied = 0
    while n_copied < size:
        copy_elements(
            offset_pointer(target, _get_separator_size(extension_type) + n_copied),
            offset_pointer(tables.item_bytes, source + n_copied),
            _COPY_BYTES,
        )
        n_copied += _COPY_BYTES


@jit_kernel
def _write_texts(
    tree_arrays: PrefixTree,
    table_arrays: _TextTables,
    node_array: np.ndarray,
    row_array: np.ndarray,
    buffer: np.ndarray,
    path_array: np.ndarray,
    offset_array: np.ndarray,
    output_array: np.ndarray,
) -> None:
    """Write the text of `nodes[row]` to the output at `offsets[row]`, for each of the given rows.

    The rows are sorted by node, so `buffer` still has most of each text from the previous one. The path
    records the node at each depth whose text is in `buffer`.
    """
    tree = as_pointer(tree_arrays)
    tables = as_pointer(table_arrays)
    nodes = as_pointer(node_array)
    rows = as_pointer(row_array)
    text = offset_pointer(as_pointer(buffer), _ARROW_BYTES - 1)
    path = as_pointer(path_array)
    offsets = as_pointer(offset_array)
    output = as_pointer(output_array)
    for k in range(len(row_array)):
        if k + 24 < len(row_array):
            prefetch_element(offsets, rows[k + 24])
            prefetch_element(nodes, rows[k + 24])
            prefetch_element(output, offsets[rows[k + 12]])
            prefetch_element(output, offsets[rows[k + 12] + 1])
        row = rows[k]
        node = nodes[row]
        depth = n_items = int64(tree.n_items[node])
        while path[depth] != node:
            path[depth] = node
            node = tree.parent[node]
            depth -= 1
        while depth < n_items:
            _write_last_item(
                tree, tables, path[depth + 1], offset_pointer(text, tables.text_sizes[path[depth]])
            )
            depth += 1
        copy_elements(offset_pointer(output, offsets[row]), text, offsets[row + 1] - offsets[row] - 1)
        output[offsets[row + 1] - 1] = _CLOSING_BRACE
