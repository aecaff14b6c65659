"""`transform`: a boolean matrix of which groups contain which patterns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

from seqframe import limits
from seqframe._core import extract_subtree
from seqframe._encoding import make_unique_name
from seqframe._matching import REPORT_GROUPS, collect_matches
from seqframe._results.encoded_input import EncodedInput, InputOverrides, encode_input
from seqframe._results.model_state import ModelState
from seqframe._results.row_selection import resolve_selection


def build_indicator_matrix(
    model: ModelState, encoded_input: EncodedInput, positions: np.ndarray
) -> csc_matrix:
    """Return a boolean matrix of the groups of `encoded_input` by the model's patterns at `positions`."""
    limits.check_limit(
        "FRAME_COLUMNS", len(positions), "The columns of transform", "Select fewer with sequences=."
    )
    nodes = model.pattern_rows.nodes[positions]
    tree, node_map = extract_subtree(model.pattern_rows.tree, nodes)
    database = encoded_input.database
    offsets, groups = collect_matches(
        database, tree, node_map[nodes], encoded_input.bounds, REPORT_GROUPS, _check_cell_count
    )
    matrix = csc_matrix((np.ones(len(groups), bool), groups, offsets), (database.n_groups, tree.n_nodes))
    matrix = matrix[:, node_map[nodes]]
    matrix.has_sorted_indices = True
    return matrix


def transform_local(
    model: ModelState, data: Any, overrides: InputOverrides, sequences: Any, sparse: bool
) -> pd.DataFrame:
    """Return a boolean frame of which groups of `data` contain which of the selected `sequences`."""
    model.context.options.reject_arguments(
        ["per"],
        "transform returns one row per group, so its model",
        "Use match, or mine with session instead of per='event'.",
    )
    positions = resolve_selection(model, sequences, "sequences")
    encoded_input = encode_input(model.context, data, overrides)
    texts = pd.Index(model.get_frame("sequences")["sequence"].array.take(positions), name="sequence")
    ids = encoded_input.encoded.group_ids
    if any(str(name).startswith("{") for name in ids.names):  # only then can it be the text of a sequence
        ids = ids.set_names([make_unique_name(name, texts) for name in ids.names])
    if not sparse:
        advice = "Select fewer with sequences=, or pass sparse=True."
        limits.check_limit("CELLS", len(ids) * len(texts), "The cells of transform", advice)
        cells = build_indicator_matrix(model, encoded_input, positions).toarray()
        return pd.DataFrame(cells, ids, texts, copy=False)
    with _pause_garbage_collection():
        matrix = build_indicator_matrix(model, encoded_input, positions)
        features = cast(Any, pd.DataFrame.sparse).from_spmatrix(matrix)
    features.index = ids
    features.columns = texts
    return features


def _check_cell_count(n_cells: int) -> None:
    """Raise LimitError if `n_cells`, the number of true cells of the matrix, exceeds `limits.CELLS`."""
    limits.check_limit(
        "CELLS",
        n_cells,
        "The true cells of transform",
        "Select fewer with sequences=, or transform the groups in batches.",
    )


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic garbage collector, which thousands of new columns would trigger repeatedly."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()
