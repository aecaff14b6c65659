"""Assembly of the node batches of a search into one pattern tree."""

import numpy as np

from seqframe._core import NODES_PER_THREAD, PatternTree, build_preorder_tree
from seqframe._jit import (
    allocator,
    as_kernel_array,
    as_pointer,
    copy_elements,
    jit_kernel,
    limit_threads_if_small,
    offset_pointer,
    parallel_map,
    sizes_to_offsets,
)
from seqframe._mining.joins.bit_packing import get_high_half, get_low_half, pack_pair
from seqframe._mining.joins.extension_rules import get_python_function
from seqframe._mining.joins.workspace import NodeBatch

# During a search, a node id is `pack_node_id(index in its batch, batch id)`. Batch 0 holds only the root.
pack_node_id = get_python_function(pack_pair)


def assemble_tree(
    batches: list[NodeBatch], items: np.ndarray, n_classes: int
) -> tuple[PatternTree, np.ndarray]:
    """Merge `batches` into a pattern tree in preorder. Returns the tree and each node's `is_output`.

    `items` maps the search's item codes to the database's. A parent is in the same or an earlier batch.
    """
    batches = sorted(batches, key=lambda batch: batch.first_node)
    node_offsets = 1 + sizes_to_offsets(np.array([len(batch.item) for batch in batches], np.int64))
    batch_ids = [get_python_function(get_high_half)(batch.first_node) for batch in batches]
    batch_offsets = np.zeros(max(batch_ids, default=0) + 1, np.int64)
    batch_offsets[batch_ids] = node_offsets[:-1]

    n_nodes = node_offsets[-1]
    parent = allocator.allocate_array(n_nodes, np.int32)
    extension_type = allocator.allocate_array(n_nodes, np.int8)
    item = allocator.allocate_array(n_nodes, np.int32)
    counts = allocator.allocate_array(n_nodes * n_classes, np.int32).reshape(n_nodes, -1)
    is_output = allocator.allocate_array(n_nodes, bool)
    parent[0] = extension_type[0] = item[0] = counts[0] = is_output[0] = 0
    items = as_kernel_array(items, np.int64)
    with limit_threads_if_small(NODES_PER_THREAD, n_nodes):
        parallel_map(
            lambda batch: _copy_edges(batch, batch_offsets, items, parent, extension_type, item), batches
        )
        tree, preorder = build_preorder_tree(parent, extension_type, item)
        parallel_map(
            lambda batch: _scatter_counts(batch, batch_offsets, preorder, counts, is_output), batches
        )
    return PatternTree(tree, counts), is_output


@jit_kernel
def _copy_edges(
    batch: NodeBatch,
    batch_offsets: np.ndarray,
    item_codes: np.ndarray,
    parent: np.ndarray,
    extension_type: np.ndarray,
    item: np.ndarray,
) -> None:
    """Copy the nodes of `batch` into `parent`, `extension_type` and `item`, at `batch_offsets[batch id]`.

    Parent ids become indices of those arrays, and items are translated through `item_codes`.
    """
    source = as_pointer(batch)
    batch_offsets = as_pointer(batch_offsets)
    item_codes = as_pointer(item_codes)
    first = batch_offsets[get_high_half(source.first_node)]
    parent = offset_pointer(as_pointer(parent), first)
    extension_type = offset_pointer(as_pointer(extension_type), first)
    item = offset_pointer(as_pointer(item), first)
    for k in range(len(batch.item)):
        parent[k] = batch_offsets[get_high_half(source.parent[k])] + get_low_half(source.parent[k])
        extension_type[k] = source.extension_type[k]
        item[k] = item_codes[source.item[k]]


@jit_kernel
def _scatter_counts(
    batch: NodeBatch,
    batch_offsets: np.ndarray,
    preorder: np.ndarray,
    counts: np.ndarray,
    is_output: np.ndarray,
) -> None:
    """Copy the `counts` and `is_output` of `batch` to the rows that `preorder` assigns to its nodes."""
    source = as_pointer(batch)
    flat_counts = as_pointer(counts)
    is_output = as_pointer(is_output)
    n_classes = counts.shape[1]
    rows = offset_pointer(as_pointer(preorder), as_pointer(batch_offsets)[get_high_half(source.first_node)])
    for k in range(len(batch.item)):
        is_output[rows[k]] = source.is_output[k]
        if n_classes == 1:
            flat_counts[rows[k]] = source.counts[k]
        else:
            copy_elements(
                offset_pointer(flat_counts, rows[k] * n_classes),
                offset_pointer(source.counts, k * n_classes),
                n_classes,
            )
