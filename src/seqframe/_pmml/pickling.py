"""The content of a pickled model: a versioned dict of builtin values, NumPy arrays and pandas dtypes.

It has what a PMML file has, so no event, no group id and no unused item. It names no seqframe class, so
later releases can load it whatever their internals. The keys below are a file format: to change one,
increase `PICKLE_VERSION`, keep reading the older versions, and add a sample to tests/data.

PMML text would not do: it cannot represent an empty model or every item, and is much slower to load.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from seqframe import errors
from seqframe._core import DatasetStatistics, PatternTree, PrefixTree, extract_subtree, find_prefix_closure
from seqframe._encoding import Codebook, Field, ItemCatalog
from seqframe._jit import limit_threads, sizes_to_offsets
from seqframe._options import Options
from seqframe._pmml import id_assignment
from seqframe._pmml.data_dictionary import deserialize_time_encoding, serialize_time_encoding
from seqframe._pmml.redaction import redact_context
from seqframe._pmml.xml_elements import EXTENSION_FORMAT
from seqframe._results import (
    TIMING_STATISTICS,
    Epoch,
    ModelContext,
    ModelState,
    PatternRows,
    PMMLMetadata,
    RuleRows,
    Timings,
    Weighting,
    get_pattern_timings,
    get_rule_timings,
)

PICKLE_VERSION = 1


def serialize_state(model: ModelState) -> dict[str, Any]:
    """Return the patterns, rules and timings of `model` as plain data for `deserialize_state`.

    If the rules exceed a limit or need a closed Dask cluster, that error is stored in their place.
    """
    try:
        rules = model.rule_rows
        rules_error = None
    except RuntimeError as error:
        empty = np.zeros(0, np.int32)
        rules = RuleRows(model.pattern_rows.pattern_tree, empty, empty.astype(np.int8), empty, empty)
        rules_error = {"type": type(error).__name__, "message": str(error)}
    with limit_threads(model.context.options.threads):
        side_nodes = np.union1d(rules.antecedent, rules.consequent).astype(np.int32)
        blocks = [
            id_assignment.SequenceBlock(model, np.arange(len(model.pattern_rows.nodes))),
            id_assignment.build_side_block(model.context, rules, side_nodes),
        ]
        used_codes = [
            block.prefix_tree.item[find_prefix_closure(block.prefix_tree, block.row_nodes)[1:]]
            for block in blocks
        ]
        context, kept_codes = redact_context(model.context, np.concatenate(used_codes))
        n_rules = len(rules.count)
        return {
            "version": PICKLE_VERSION,
            **_serialize_context(context),
            "itemset_support": _serialize_itemset_support(model.context, blocks, kept_codes),
            "sequences": _serialize_patterns(blocks[0], kept_codes) | _serialize_statistics(model),
            "rule_sides": _serialize_patterns(blocks[1], kept_codes),
            "rules_error": rules_error,
            "rules": {
                "antecedent": np.searchsorted(side_nodes, rules.antecedent).astype(np.int32),  # side rows
                "consequent": np.searchsorted(side_nodes, rules.consequent).astype(np.int32),
                "extension_type": rules.extension_type,
                "count": rules.count,
                "ids": rules.ids,
                "measures": rules.stored_measures,
                "followed_count": rules.followed_count,
                "consequent_value": rules.consequent_value,
                "timings": _measure_timings(get_rule_timings, model, np.arange(n_rules), np.full(n_rules, 2)),
            },
        }


def deserialize_state(data: dict[str, Any]) -> ModelState:
    """Return the model for a result of `serialize_state` from this release or an earlier one."""
    if data["version"] > PICKLE_VERSION:
        raise ValueError(
            f"This SequenceModel was pickled in format {data['version']}, but this release reads formats "
            f"up to {PICKLE_VERSION}. Upgrade seqframe."
        )
    pattern_rows, pattern_timings = _deserialize_patterns(data["sequences"])
    side_rows, side_timings = _deserialize_patterns(data["rule_sides"])
    stored_rules = data["rules"]
    rules: RuleRows | RuntimeError = RuleRows(
        pattern_tree=side_rows.pattern_tree,
        antecedent=side_rows.nodes[stored_rules["antecedent"]],
        extension_type=stored_rules["extension_type"],
        consequent=side_rows.nodes[stored_rules["consequent"]],
        count=stored_rules["count"],
        ids=stored_rules["ids"],
        stored_measures=stored_rules["measures"],
        followed_count=stored_rules["followed_count"],
        consequent_value=stored_rules.get("consequent_value"),
    )
    if error := data["rules_error"]:
        rules = getattr(errors, error["type"], RuntimeError)(error["message"])
    rule_timings = Timings(2 * np.arange(len(stored_rules["count"]) + 1), stored_rules["timings"])
    context = _deserialize_context(data, side_rows, side_timings)
    return ModelState(context, pattern_rows, rules, (pattern_timings, rule_timings))


def _serialize_context(context: ModelContext) -> dict[str, Any]:
    """Return the arguments, codebook, dataset statistics and PMML metadata of a model as plain data."""
    options = context.options
    statistics = context.dataset_statistics
    metadata = context.pmml_metadata
    return {
        "arguments": options.get_specified() | {"threads": options.threads, "progress": options.progress},
        "auto_arguments": context.auto_options,
        "discovery": dict(context.discovery),
        "min_count": context.min_count,
        "weighting": context.weighting and tuple(context.weighting),
        "codebook": _serialize_codebook(context.codebook),
        "n_groups": statistics.n_groups,
        "n_events": statistics.n_events,
        "mean_width": statistics.mean_width,
        "max_width": statistics.max_width,
        "max_length": statistics.max_length,
        "class_sizes": statistics.class_sizes,
        "fitted_format": context.fitted_format or EXTENSION_FORMAT,
        "model_name": metadata.name if metadata else None,
        "algorithm": metadata.algorithm if metadata else "cSPADE",
        "scorable": metadata.scorable if metadata else True,
        "derived_fields": metadata.derived_fields if metadata else (),
        "epoch": (metadata.epoch.unit, metadata.epoch.offset) if metadata and metadata.epoch else None,
    }


def _deserialize_context(data: dict[str, Any], side_rows: PatternRows, side_timings: Timings) -> ModelContext:
    """Return the context in the pickle content `data`, given the loaded sides of its rules."""
    options = Options(**data["arguments"])
    codebook = _deserialize_codebook(data["codebook"])
    return ModelContext(
        options=options,
        codebook=codebook,
        bounds=codebook.time_encoding.encode_bounds(options),
        dataset_statistics=DatasetStatistics(
            n_groups=data["n_groups"],
            n_events=data["n_events"],
            mean_width=data["mean_width"],
            max_width=data["max_width"],
            max_length=data["max_length"],
            class_sizes=data["class_sizes"],
        ),
        min_count=data["min_count"],
        database=None,
        pmml_metadata=PMMLMetadata(
            name=data["model_name"],
            algorithm=data["algorithm"],
            scorable=data["scorable"],
            derived_fields=data["derived_fields"],
            epoch=data["epoch"] and Epoch(*data["epoch"]),
            itemset_support=data["itemset_support"],
            pattern_rows=side_rows,
            timings=side_timings,
            fitted_format=data.get("fitted_format", 2),
        ),
        auto_options=data["auto_arguments"],
        discovery=data["discovery"],
        weighting=Weighting(*data["weighting"]) if data.get("weighting") else None,
    )


def _serialize_codebook(codebook: Codebook) -> dict[str, Any]:
    """Return `codebook` as plain data, with each field as (name, dtype) and each index as (values, dtype)."""
    items = codebook.items
    classes = codebook.classes
    return {
        "group": [(field.name, field.dtype) for field in codebook.group],
        "order": codebook.order and (codebook.order.name, codebook.order.dtype),
        "time_of_day": codebook.time_of_day and (codebook.time_of_day.name, codebook.time_of_day.dtype),
        "time_encoding": serialize_time_encoding(codebook.time_encoding),
        "label": codebook.label and (codebook.label.name, codebook.label.dtype),
        "classes": None if classes is None else (classes.tolist(), classes.dtype),
        "item_fields": [(field.name, field.dtype) for field in items.fields],
        "item_values": [(level.tolist(), level.dtype) for level in items.levels],
        "item_field_indices": items.field_indices,
        "item_names": items.names,
        "item_parents": items.parents,
        "has_flag_fields": items.has_flag_fields,
    }


def _deserialize_codebook(data: dict[str, Any]) -> Codebook:
    """Return the codebook for a result of `_serialize_codebook`."""
    return Codebook(
        group=tuple(Field(*field) for field in data["group"]),
        order=data["order"] and Field(*data["order"]),
        time_of_day=data["time_of_day"] and Field(*data["time_of_day"]),
        time_encoding=deserialize_time_encoding(data["time_encoding"]),
        label=data["label"] and Field(*data["label"]),
        classes=data["classes"] and pd.Index(*data["classes"], tupleize_cols=False),
        items=ItemCatalog(
            fields=tuple(Field(*field) for field in data["item_fields"]),
            levels=tuple(pd.Index(*level, tupleize_cols=False) for level in data["item_values"]),
            field_indices=data["item_field_indices"],
            names=data["item_names"],
            parents=data.get("item_parents"),
            has_flag_fields=data["has_flag_fields"],
        ),
    )


def _serialize_patterns(block: id_assignment.SequenceBlock, kept_codes: np.ndarray) -> dict[str, Any]:
    """Return the rows of `block`, their timings and the subtree that contains them as plain data.

    Each item code becomes its index in the sorted `kept_codes`, which preserves the order of the nodes.
    """
    rows = block.model.pattern_rows
    positions = block.positions
    tree, node_map = extract_subtree(block.prefix_tree, block.row_nodes)
    nodes = node_map[block.row_nodes]
    return {
        "parent": tree.parent,
        "extension_type": tree.extension_type,
        "item": np.searchsorted(kept_codes, tree.item).astype(np.int32),
        "n_items": tree.n_items,
        "length": tree.length,
        "counts": rows.pattern_tree.counts[node_map >= 0],
        "nodes": nodes,
        "ids": None if rows.ids is None else rows.ids[positions],
        "support": None if rows.support is None else rows.support[positions],
        "statistics": rows.statistics
        and {name: column[positions] for name, column in rows.statistics.items()},
        "timings": _measure_timings(get_pattern_timings, block.model, positions, tree.length[nodes]),
    }


def _serialize_statistics(model: ModelState) -> dict[str, Any]:
    """Return the statistics to store with the patterns, or {} if measuring needs a closed Dask cluster."""
    with suppress(RuntimeError):
        return {"statistics": model.stored_statistics or None}
    return {}


def _deserialize_patterns(data: dict[str, Any]) -> tuple[PatternRows, Timings]:
    """Return the pattern rows and their timings for a result of `_serialize_patterns`."""
    tree = PrefixTree(data["parent"], data["extension_type"], data["item"], data["n_items"], data["length"])
    return (
        PatternRows(
            PatternTree(tree, data["counts"]), data["nodes"], data["ids"], data["support"], data["statistics"]
        ),
        Timings(sizes_to_offsets(tree.length[data["nodes"]]), data["timings"]),
    )


def _measure_timings(
    get_timings: Callable[[ModelState, np.ndarray], Timings],
    model: ModelState,
    positions: np.ndarray,
    interval_counts: np.ndarray,
) -> np.ndarray:
    """Return the statistics from `get_timings(model, positions)`, which has `interval_counts` rows for each.

    They are NaN if measuring exceeds a limit or needs a closed Dask cluster.
    """
    with suppress(RuntimeError):
        return get_timings(model, positions).statistics
    return np.full((interval_counts.sum(), len(TIMING_STATISTICS)), np.nan)


def _serialize_itemset_support(
    context: ModelContext, blocks: list[id_assignment.SequenceBlock], kept_codes: np.ndarray
) -> dict[tuple[int, ...], float]:
    """Return the support of each itemset in `blocks`, keyed by the indices of its items in `kept_codes`.

    The result is empty if counting exceeds a limit or needs a closed Dask cluster.
    """
    with suppress(RuntimeError):
        itemsets = id_assignment.assign_itemset_ids(blocks)
        members = id_assignment.list_itemset_members(itemsets)
        support = id_assignment.compute_itemset_support(context, itemsets).tolist()
        keys = (tuple(kept_codes.searchsorted(codes).tolist()) for codes in members)
        return dict(zip(keys, support, strict=True))
    return {}
