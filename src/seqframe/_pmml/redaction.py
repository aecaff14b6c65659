"""Removal of the item names that stored results do not need, so that none leaks into a file or a pickle."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from seqframe._encoding import ItemCatalog, format_values
from seqframe._options import Options, Role, get_argument_names
from seqframe._results import ModelContext, resolve_super_items


def redact_context(context: ModelContext, used_codes: np.ndarray) -> tuple[ModelContext, np.ndarray]:
    """Return `context` without its unneeded items, and the sorted old codes of the items that are kept.

    It keeps `used_codes` and the items that counting them requires: outcomes, and the members of super-items.
    """
    items = context.codebook.items
    options = context.options
    is_kept = np.zeros(len(items), bool)
    is_kept[used_codes] = is_kept[items.find_all_codes(options.outcome or ())] = True
    for code, definition in resolve_super_items(context.codebook, options):
        is_kept[definition if isinstance(definition, np.ndarray) else definition.item] |= is_kept[code]
    if any(level.dtype == object for level in items.levels[:-1]):  # the label of "1" depends on an item 1
        texts = pd.Series(format_values(items.get_values(np.arange(len(items)))).to_pylist())
        is_kept = pd.Series(is_kept).groupby([items.field_indices, texts]).transform("any").to_numpy()
    kept_codes = np.flatnonzero(is_kept)
    codebook = replace(context.codebook, items=_select_items(items, kept_codes))
    return replace(context, options=_redact_options(options, items, is_kept), codebook=codebook), kept_codes


def _select_items(items: ItemCatalog, codes: np.ndarray) -> ItemCatalog:
    """Return the catalog of the items with these sorted `codes`, in which each item keeps its label."""
    field_indices = items.field_indices[codes]
    levels = tuple(
        level.take(np.searchsorted(items.get_field_codes(field_index), codes[field_indices == field_index]))
        for field_index, level in zip([*range(len(items.fields)), -1], items.levels, strict=True)
    )
    code_map = np.full(len(items), -1, np.int32)
    code_map[codes] = np.arange(len(codes))
    parents = items.remap_parents(code_map, len(codes))
    selected = replace(items, levels=levels, field_indices=field_indices, parents=parents)
    if items.names is None:
        return selected
    names = items.names[codes]
    selected = replace(selected, names=names)
    # A label such as "milk [12]" must keep its suffix when the other item named "milk" is removed.
    old_labels = items.labels.take(codes).to_numpy(zero_copy_only=False)
    is_unchanged = old_labels == selected.labels.to_numpy(zero_copy_only=False)
    return replace(selected, names=np.where(is_unchanged, names, old_labels))


def _redact_options(options: Options, items: ItemCatalog, is_kept: np.ndarray) -> Options:
    """Return `options` without the items whose `is_kept[code]` is false. It selects the same results."""
    item_lists: dict[str, Any] = {
        name: [item for item in getattr(options, name) or () if is_kept[items.find_all_codes([item])].any()]
        or None
        for name in get_argument_names(Role.ITEMS)
    }
    definitions = options.super_items or {}
    super_items = dict(compress(definitions.items(), is_kept[items.get_super_item_codes(definitions)]))
    return replace(options, **item_lists | {"exclude": None, "super_items": super_items})
