"""`evaluate`: a model of given patterns, counted in a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import LocalDatabase, PatternTree, build_tree, compute_dataset_statistics
from seqframe._encoding import encode_table, parse_patterns
from seqframe._io import convert_to_pandas, load_frame
from seqframe._jit import limit_threads
from seqframe._matching import count_support
from seqframe._modeling.catalog_extension import add_pattern_items
from seqframe._modeling.value_ranking import attach_values
from seqframe._options import Options
from seqframe._results import (
    ModelContext,
    ModelState,
    PatternRows,
    apply_super_items,
    attach_log_weights,
    build_weighted_rows,
    get_attached_item_ids,
)


def evaluate_local(data: Any, sequences: Any, options: Options) -> ModelState:
    """Return a model of exactly the patterns `sequences`, counted in `data` and sorted by count."""
    parsed = parse_patterns(_list_pattern_texts(convert_to_pandas(sequences)))
    with limit_threads(options.threads):
        encoded = encode_table(load_frame(data, options), options)
        items, code_map = add_pattern_items(
            encoded.codebook.items, parsed, get_attached_item_ids(sequences), options
        )
        codebook = replace(encoded.codebook, items=items)
        recoded = encoded.database._replace(items=code_map[encoded.database.items], n_items=len(items))
        database = LocalDatabase(apply_super_items(recoded, codebook, options))
        bounds = codebook.time_encoding.encode_bounds(options)
        tree, nodes = build_tree(parsed.to_flat_patterns(items))
        nodes = np.unique(nodes)
        context = ModelContext(
            encoded.options, codebook, bounds, compute_dataset_statistics(database), None, database
        )
        if options.weight is None:
            pattern_tree = PatternTree(tree, count_support(database, tree, bounds))
            nodes = nodes[np.lexsort((tree.n_items[nodes], -pattern_tree.total_counts[nodes]))]
            rows = PatternRows(pattern_tree, nodes)
        else:
            context, rows = build_weighted_rows(context, tree, nodes)
        return ModelState(context, attach_log_weights(context, attach_values(context, rows)))


def _list_pattern_texts(sequences: Any) -> list[str]:
    """Return the texts in `sequences`: one text, a list-like, or a frame with a `sequence` column."""
    if isinstance(sequences, pd.DataFrame):
        if "sequence" not in sequences.columns:
            raise ValueError("sequences has no column 'sequence'. Pass rows of model.sequences, or texts.")
        sequences = sequences["sequence"]
    if isinstance(sequences, pd.Series):
        return sequences.tolist()
    return list(sequences) if pd.api.types.is_list_like(sequences) else [sequences]
