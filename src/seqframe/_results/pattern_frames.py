"""Build the DataFrames `model.sequences` and `model.elements`."""

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe import limits
from seqframe._core import I_STEP, FlatPatterns, PrefixTree, flatten_patterns
from seqframe._jit import allocator, as_kernel_array, as_pointer, jit_kernel, parallel_map, split_range
from seqframe._results.finding_kinds import FINDING_KINDS, KIND_KEY
from seqframe._results.frame_building import (
    TEXT_DTYPE,
    build_frame,
    decode_item_column,
    format_pattern_column,
    mask_unknown_counts,
    to_text_array,
)
from seqframe._results.item_ids import attach_item_ids
from seqframe._results.model_records import ModelContext, PatternRows


def build_sequences_frame(context: ModelContext, rows: PatternRows) -> pd.DataFrame:
    """Return the text, count, support, size and extra statistics of each pattern in `rows`."""
    nodes = as_kernel_array(rows.nodes, np.int32)
    counts = as_kernel_array(rows.pattern_tree.total_counts, np.int32)
    count, length, n_items, support = outputs = tuple(
        allocator.allocate_array(len(nodes), dtype) for dtype in ("i8", "i8", "i8", "f8")
    )
    n_units = float(context.n_units or np.nan)
    parallel_map(
        lambda chunk: _fill_pattern_columns(rows.tree, counts, n_units, nodes, outputs, *chunk),
        split_range(len(nodes), 20_000),
    )
    columns = {
        "sequence": format_pattern_column(context, rows.tree, rows.nodes),
        "count": mask_unknown_counts(count),
        "support": support if rows.support is None else rows.support,
        "length": length,
        "n_items": n_items,
        **{name: column for name, column in (rows.statistics or {}).items() if not name.startswith("_")},
    }
    if rows.statistics and KIND_KEY in rows.statistics:
        columns["kind"] = pd.Index(np.take(FINDING_KINDS, rows.statistics[KIND_KEY]), dtype=TEXT_DTYPE).array
    if "median_lead" in columns:  # stored in ticks
        columns["median_lead"] = context.codebook.time_encoding.decode_durations(columns["median_lead"])
    return attach_item_ids(build_frame(columns, "id", rows.ids), context.codebook.items, rows.tree.item[1:])


@jit_kernel
def _fill_pattern_columns(
    tree: PrefixTree,
    counts: np.ndarray,
    n_units: float,
    nodes: np.ndarray,
    outputs: tuple[np.ndarray, ...],
    start: int,
    stop: int,
) -> None:
    """Write the count, length, item count and support of `nodes[start:stop]` to the four `outputs`."""
    tree_pointer = as_pointer(tree)
    counts_pointer = as_pointer(counts)
    nodes_pointer = as_pointer(nodes)
    count = as_pointer(outputs[0])
    length = as_pointer(outputs[1])
    n_items = as_pointer(outputs[2])
    support = as_pointer(outputs[3])
    for row in range(start, stop):
        node = nodes_pointer[row]
        node_count = counts_pointer[node]
        count[row] = node_count
        support[row] = node_count / n_units
        length[row] = tree_pointer.length[node]
        n_items[row] = tree_pointer.n_items[node]


def build_elements_frame(context: ModelContext, rows: PatternRows) -> pd.DataFrame:
    """Return a row for each item of each pattern in `rows`, with its position, field and value."""
    items = context.codebook.items
    sizes = rows.tree.n_items[rows.nodes]
    limits.check_limit(
        "FRAME_ROWS",
        int(sizes.sum()),
        "The rows of elements",
        "Increase min_count or min_support, or set top.",
    )
    patterns = flatten_patterns(rows.tree, rows.nodes)
    field_names = pa.array([None, *(str(field.name) for field in items.fields)], pa.large_string())
    columns = {
        "sequence_id": np.repeat(np.arange(len(sizes)) if rows.ids is None else rows.ids, sizes),
        "position": compute_event_positions(patterns),
        "field": to_text_array(field_names.take(items.field_indices[patterns.item] + 1)),
        "item": decode_item_column(items, patterns.item),
    }
    return build_frame(columns, "id")


def compute_event_positions(patterns: FlatPatterns) -> np.ndarray:
    """Return, for each item of `patterns`, the zero-based index of its event within its pattern."""
    event_numbers = np.cumsum(patterns.extension_type != I_STEP)
    return event_numbers - np.repeat(event_numbers[patterns.offsets[:-1]], np.diff(patterns.offsets))
