"""`model.assess`: the test of a model's patterns against the null model of a table."""

from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import (
    ADJACENT_FLAG,
    LocalDatabase,
    PartitionedDatabase,
    flatten_patterns,
    tree_to_patterns,
)
from seqframe._discovery.codebook_extension import extend_codebook, find_unseen_items
from seqframe._discovery.max_skip_selection import count_max_skip_choices
from seqframe._discovery.null_model_fitting import fit_table
from seqframe._encoding import Codebook, encode_table
from seqframe._jit import sizes_to_offsets
from seqframe._options import NO_WEIGHT_ADVICE, Options
from seqframe._results import (
    ORDER_TESTS_KEY,
    InputOverrides,
    ModelState,
    apply_super_items,
    build_frame,
    encode_input,
    resolve_selection,
)
from seqframe._stats import PatternStatistics
from seqframe.errors import UnsupportedArgumentError


def assess_patterns(model: ModelState, data: Any, overrides: InputOverrides, sequences: Any) -> pd.DataFrame:
    """Return the frame of `model.assess` for the selected `sequences` in the local table `data`."""
    rows = select_assessable_rows(model, sequences)
    table = encode_input(model.context, data, overrides, keep_incomplete=False)
    encoded = table.encoded
    database = table.database
    options = encoded.options
    context, codes = extend_codebook(
        model.context, find_unseen_items(table.frame, options, model.context.codebook.items)
    )
    if len(context.codebook.items) > len(codes):
        encoded = encode_table(table.frame, options, codebook=context.codebook, is_partition=True)
        database = apply_super_items(encoded.database, encoded.codebook, options)
    return assess_database(model, rows, codes, LocalDatabase(database), encoded.codebook, options)


def require_group_counts(model: ModelState, method: str) -> None:
    """Raise UnsupportedArgumentError, naming `method`, unless `model` counts each group as 1."""
    model.context.options.reject_arguments(["weight"], f"The model of {method}()", NO_WEIGHT_ADVICE)
    if model.context.options.per == "event":
        raise UnsupportedArgumentError(
            f"{method}() takes no model with per='event': its test requires independent groups, and the "
            "events of a stream depend on each other. Mine again with session, such as session='30min'."
        )


def select_assessable_rows(model: ModelState, sequences: Any) -> np.ndarray:
    """Return the indices of the rows that `sequences` selects. Raise if the null model cannot test them."""
    require_group_counts(model, "assess")
    rows = resolve_selection(model, sequences, "sequences")
    has_adjacent, has_gapped = _classify_arrows(model, rows)
    if len(mixed := rows[has_adjacent & has_gapped]) and model.context.options.max_skip != 0:
        raise ValueError(
            "assess() cannot test a sequence with both '>>' and '->', got "
            f"{model.get_frame('sequences')['sequence'].iloc[mixed[0]]}. Pass sequences to select other rows."
        )
    return rows


def _classify_arrows(model: ModelState, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks over `rows` of `model`: whether the pattern has a `>>`, and whether it has a `->`."""
    nodes = model.pattern_rows.nodes[rows]
    flat = flatten_patterns(model.pattern_rows.tree, nodes)
    n_adjacent = np.diff(sizes_to_offsets(flat.extension_type >= ADJACENT_FLAG)[flat.offsets])
    return n_adjacent > 0, n_adjacent < model.pattern_rows.tree.length[nodes] - 1


def assess_database(
    model: ModelState,
    rows: np.ndarray,
    codes: np.ndarray,
    database: PartitionedDatabase,
    codebook: Codebook,
    options: Options,
) -> pd.DataFrame:
    """Return the frame of `model.assess` for `rows`. `codes` maps the model's items to those of `database`.

    A pattern with `>>` is tested under `max_skip=0`. `p_order` is corrected for the candidates of the
    search that found the model's patterns, or else for all of the model's rows.
    """
    texts = model.get_frame("sequences")["sequence"].take(rows)
    columns = {
        name: np.empty(len(rows), np.int64 if "count" in name else float)
        for name in (*PatternStatistics._fields, "p_order")
    }
    if len(rows):
        tree = model.pattern_rows.tree._replace(item=codes[model.pattern_rows.tree.item])
        has_adjacent, _ = _classify_arrows(model, rows)
        table = fit_table(database, codebook, options.collapse)
        n_bounds = count_max_skip_choices(model.context.auto_options)
        n_order_tests = model.context.discovery.get(ORDER_TESTS_KEY, len(model.pattern_rows.nodes))
        bounds = codebook.time_encoding.encode_bounds(options)
        for mask, row_bounds in ((~has_adjacent, bounds), (has_adjacent, bounds._replace(max_skip=0))):
            if mask.any():
                patterns = tree_to_patterns(tree, model.pattern_rows.nodes[rows[mask]])
                statistics = table.compute_statistics(row_bounds, patterns, n_bounds)
                p_order = table.build_order_test(row_bounds).compute_p_values(patterns) * n_order_tests
                for column, values in zip(columns.values(), (*statistics, p_order.clip(max=1)), strict=True):
                    column[mask] = values
    return build_frame({"sequence": texts.array, **columns}, "id", texts.index.to_numpy())
