"""Reconcile the items of given patterns with the item catalog of a table, which may lack or rename some."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from seqframe._encoding import ItemCatalog, ParsedPatterns, format_value, format_values, parse_patterns
from seqframe._options import Options
from seqframe._results import warn_missing_items


def add_pattern_items(
    items: ItemCatalog, patterns: ParsedPatterns, attached_ids: dict[str, str], options: Options
) -> tuple[ItemCatalog, np.ndarray]:
    """Return `items` plus those named only in `patterns` or super-items, and the old items' new codes.

    `attached_ids` maps labels in `patterns` to item ids. Items that the table lacks cause a warning.
    """
    definitions = list((options.super_items or {}).values())
    labels = patterns.list_labels()
    labels += sorted(
        {*parse_patterns(text for text in definitions if isinstance(text, str)).list_labels()} - {*labels}
    )
    ids = _resolve_label_ids(labels, attached_ids, items)
    labels_without_id = [label for label in labels if label not in ids]
    codes = [*items.find_codes(ids.values()), *items.find_codes(labels_without_id, labels_first=True)]
    missing = [label for label, code in zip([*ids, *labels_without_id], codes, strict=True) if code < 0]
    members = {
        format_value(member)
        for definition in definitions
        if not isinstance(definition, str)
        for member in definition
    }
    missing += [member for member in sorted(members - {*missing}) if not items.find_all_codes([member]).size]
    advice = " If they were mined with another item= or with names=, pass the same here."
    warn_missing_items("sequences", missing, items, advice if len(missing) >= len(labels) else "")
    code_map = np.arange(len(items), dtype=np.int32)
    if missing:
        items, code_map = _extend_catalog(items, sorted({ids.get(label, label) for label in missing}))
    return _rename_items(items, ids) if ids else items, code_map


def _resolve_label_ids(labels: list[str], attached_ids: dict[str, str], items: ItemCatalog) -> dict[str, str]:
    """Return the item id of each of `labels` that has one, in `attached_ids` or as the suffix of 'name [id]'.

    The result is empty if `items` has none of those ids, which then belong to another column.
    """
    ids = {label: attached_ids[label] for label in labels if label in attached_ids}
    if items.names is not None:
        suffixes = {label: match[1] for label in labels if (match := re.fullmatch(r"(?s).* \[(.*)\]", label))}
        codes = items.find_codes(suffixes, labels_first=True)
        ids = {label: suffixes[label] for label, code in zip(suffixes, codes, strict=True) if code < 0} | ids
    return ids if len(items.fields) == 1 and (items.find_codes(ids.values()) >= 0).any() else {}


def _rename_items(items: ItemCatalog, ids: dict[str, str]) -> ItemCatalog:
    """Return `items` with the display names in `ids`, a map from name to id, taken from any other item."""
    names = np.full(len(items), None, object) if items.names is None else items.names.copy()
    names[pd.Series(names).isin(ids)] = None
    names[items.find_codes(ids.values())] = list(ids)
    return replace(items, names=names)


def _extend_catalog(items: ItemCatalog, labels: list[str]) -> tuple[ItemCatalog, np.ndarray]:
    """Return `items` plus a new item for each of `labels`, and the new code of each old item."""
    if items.has_flag_fields:
        raise ValueError(
            f"sequences: {labels[0]!r} is not one of the flag columns. {items.suggest_items(labels[0])}"
        )
    prefixes = [f"{field.name}=" for field in items.fields] if len(items.fields) > 1 else [""]
    new_values: list[list[str]] = [[] for _ in prefixes]
    for label in labels:
        field_index = next((index for index, prefix in enumerate(prefixes) if label.startswith(prefix)), None)
        if field_index is None:
            raise ValueError(f"sequences: {label!r} names no item column. Start it with one of {prefixes}.")
        new_values[field_index].append(label.removeprefix(prefixes[field_index]))
    levels = [_append_values(level, texts) for level, texts in zip(items.levels, new_values, strict=False)]
    fields = [
        field if new.dtype == old.dtype else field._replace(dtype="object")
        for field, old, new in zip(items.fields, items.levels, levels, strict=False)
    ]
    names = None if items.names is None else [[*items.names[items.get_field_codes(0)], *[None] * len(labels)]]
    extended, codes = ItemCatalog.from_values(fields, levels, names, items.levels[-1])
    code_map = np.empty(len(items), np.int32)
    for field_index, level, field_codes in zip(
        [*range(len(items.fields)), -1], items.levels, codes, strict=True
    ):
        code_map[items.get_field_codes(field_index)] = field_codes[: len(level)]
    return replace(extended, parents=items.remap_parents(code_map, len(extended))), code_map


def _append_values(values: pd.Index, texts: list[str]) -> pd.Index:
    """Return `values` followed by `texts`, in the dtype of `values` if that is lossless, else object."""
    with suppress(ValueError, TypeError, OverflowError):
        cast = pd.Index(texts, dtype=object).astype(values.dtype)
        if format_values(cast).to_pylist() == texts:
            return values.append(cast) if texts else values
    return pd.Index([*values, *texts], dtype=object, tupleize_cols=False)
