"""`sequences_with` and `rules_with`: filter a model's rows by the items in them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import I_STEP, PrefixTree
from seqframe._encoding import ItemCatalog
from seqframe._jit import jit_kernel
from seqframe._options import to_item_tuple
from seqframe._results.model_state import ModelState


def filter_patterns_by_items(model: ModelState, **filters: Any) -> pd.DataFrame:
    """Return the rows of the `sequences` frame that meet all `filters`, such as `contains=["a", "b"]`."""
    rows = model.pattern_rows
    is_selected = np.ones(len(rows.nodes), bool)
    for name, codes in _resolve_conditions(model.context.codebook.items, filters):
        is_selected &= _mark_containing_nodes(rows.tree, codes, name)[rows.nodes]
    return model.get_frame("sequences")[is_selected]


def filter_rules_by_items(model: ModelState, **filters: Any) -> pd.DataFrame:
    """Return the rows of the `rules` frame that meet all `filters`, such as `antecedent=["a", "b"]`."""
    rules = model.rule_rows
    shares_event = rules.extension_type == I_STEP  # the consequent starts in the antecedent's last event
    is_selected = np.ones(len(rules.count), bool)
    for name, codes in _resolve_conditions(model.context.codebook.items, filters):
        contains = _mark_containing_nodes(rules.tree, codes, name)
        in_antecedent = contains[rules.antecedent]
        in_consequent = contains[rules.consequent]
        match name:
            case "antecedent":
                is_selected &= in_antecedent
            case "consequent":
                is_selected &= in_consequent
            case "starts_with":
                is_selected &= in_antecedent | (
                    in_consequent & shares_event & (rules.tree.length[rules.antecedent] == 1)
                )
            case "ends_with":
                is_selected &= in_consequent | (
                    in_antecedent & shares_event & (rules.tree.length[rules.consequent] == 1)
                )
            case _:
                is_selected &= in_antecedent | in_consequent
    return model.get_frame("rules")[is_selected]


def _resolve_conditions(items: ItemCatalog, filters: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (filter name, item codes) for each condition in `filters`. Any one of the codes meets it."""
    for name, value in filters.items():
        if value is None:
            continue
        if not (requested := to_item_tuple(value)):
            raise ValueError(f"{name} is empty. Pass at least one item, or omit it.")
        for alternatives in [[item] for item in requested] if name == "contains_all" else [requested]:
            yield name, items.require_codes(name, alternatives)


def _mark_containing_nodes(tree: PrefixTree, codes: np.ndarray, filter_name: str) -> np.ndarray:
    """Return a mask of the patterns of `tree` that contain one of `codes`.

    If `filter_name` is 'starts_with' or 'ends_with', only the first or the last event counts.
    """
    contains = np.isin(tree.item, codes) & (
        tree.length == 1 if filter_name == "starts_with" else tree.length > 0
    )
    inherits = tree.extension_type == I_STEP if filter_name == "ends_with" else np.ones_like(contains)
    _propagate_to_children(tree.parent, inherits, contains)
    return contains


@jit_kernel
def _propagate_to_children(parent: np.ndarray, inherits: np.ndarray, mask: np.ndarray) -> None:
    """Set `mask` in place for each node with `inherits` whose parent has it. Parents precede children."""
    for node in range(1, len(parent)):
        mask[node] |= inherits[node] and mask[parent[node]]
