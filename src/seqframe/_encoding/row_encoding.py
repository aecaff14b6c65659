"""Convert the rows of a DataFrame to integer columns, dropping the rows that cannot be mined."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe import limits
from seqframe._encoding.class_labels import encode_class_labels
from seqframe._encoding.codebook import Codebook
from seqframe._encoding.column_lookup import get_column
from seqframe._encoding.dropped_rows import DroppedRowCounts
from seqframe._encoding.factorization import Factorized, factorize_argument, remap_keys
from seqframe._encoding.item_inference import choose_item_column, count_groups_per_value, list_item_candidates
from seqframe._encoding.items.baskets import (
    ItemEntries,
    are_flag_columns,
    explode_list_columns,
    read_flag_columns,
    read_item_column,
)
from seqframe._encoding.items.catalog import ItemCatalog
from seqframe._encoding.items.defined_items import read_defined_items
from seqframe._encoding.items.display_names import NameCounts, count_names, select_most_frequent_names
from seqframe._encoding.items.taxonomy import LineageCounts, choose_parents, count_lineages, read_ancestors
from seqframe._encoding.order.tiebreak import TieKeys, select_tie_keys
from seqframe._encoding.preprocessing.resolution import has_preprocessing
from seqframe._encoding.row_keys import RowKeys, encode_row_keys
from seqframe._encoding.values import Field, find_value_indices
from seqframe._options import Options
from seqframe._warnings import emit_data_warning


class EncodedRows(NamedTuple):
    """A table as integer columns, with one entry for each item of each kept row."""

    group: Factorized
    sort_keys: np.ndarray
    tie_keys: TieKeys
    item_codes: np.ndarray  # -1 for a missing item; see `_encode_items` for items that a model lacks
    class_codes: np.ndarray | None  # per group, in order of group id
    row_mask: np.ndarray | None  # selects the kept rows from the frame; None selects all
    entry_rows: np.ndarray | None  # each entry's index among the kept rows; None if entries are rows
    codebook: Codebook  # its `time_encoding` describes `sort_keys`
    options: Options  # with `item` resolved
    dropped_counts: DroppedRowCounts
    name_counts: NameCounts | None
    lineage_counts: LineageCounts | None
    n_codes: int  # the exclusive upper bound of `item_codes`


def encode_rows(frame: pd.DataFrame, options: Options, model_codebook: Codebook | None) -> EncodedRows:
    """Encode the columns of `frame` that `options` names, with the codes of `model_codebook` if given."""
    frame, columns, source_rows = explode_list_columns(frame, options)
    _check_row_limit(len(frame))
    row_keys = encode_row_keys(columns, len(frame), options, model_codebook)
    if options.infers_item:
        options = replace(options, item=_infer_item_column(frame, options, row_keys))
        columns["item"] = [get_column(frame, "item", options.item)]

    model_items = model_codebook.items if model_codebook else None
    are_flags = are_flag_columns(columns["item"]) if model_items is None else model_items.has_flag_fields
    item_entries = [
        entries.select_rows(row_keys.row_mask)
        for entries in (
            [read_flag_columns(columns["item"])] if are_flags else map(read_item_column, columns["item"])
        )
    ]
    has_booleans = are_flags or bool(options.define)
    row_keys, item_entries, counts = _drop_empty_groups(row_keys, item_entries, len(frame), has_booleans)
    has_baskets = not are_flags and (
        len(item_entries) > 1 or any(entries.rows is not None for entries in item_entries)
    )
    if (
        options.order is None
        and has_baskets
        and row_keys.group.find_used_values().sum() == counts.n_kept_rows
    ):
        counts = counts._replace(n_single_basket_groups=counts.n_kept_rows)
    if columns["taxonomy"] and len(columns["item"]) > 1:
        raise ValueError(f"taxonomy needs a single item column, got item={options.item!r}.")
    ancestors = [
        read_ancestors(column, row_keys.row_mask).select_rows(item_entries[0].rows)
        for column in (() if model_codebook else columns["taxonomy"])
    ]
    super_items = [*(options.super_items or ()), *(options.define or ())]
    super_items += chain.from_iterable(level.values for level in ancestors)
    items, item_codes, n_codes = _encode_items(
        columns["item"], item_entries, options, super_items, model_items, are_flags
    )
    lineage_counts = count_lineages(item_codes[0], ancestors, items) if ancestors else None
    if lineage_counts:
        items = replace(items, parents=choose_parents(lineage_counts, len(items)))

    name_counts = class_codes = classes = label_field = None
    if columns["names"] and not model_codebook:
        names = read_item_column(columns["names"][0]).select_rows(row_keys.row_mask)
        if len(item_entries) != 1 or not np.array_equal(
            np.asarray(names.rows), np.asarray(item_entries[0].rows)
        ):
            raise ValueError(
                f"names needs a single item column and one name per item, got names={options.names!r} "
                f"for item={options.item!r}."
            )
        name_counts = count_names(item_codes[0], names.items)
        items = replace(items, names=select_most_frequent_names(name_counts, len(items)))
    if columns["label"] and options.session is None:  # classes of sessions are assigned after preprocessing
        (label_column,) = columns["label"]
        class_codes, classes = encode_class_labels(
            label_column.name,
            factorize_argument("label", label_column).select_rows(row_keys.row_mask),
            row_keys.group,
            model_codebook.classes if model_codebook else None,
        )
        label_field = Field(label_column.name, str(classes.dtype))
    order_fields = (Field(column.name, str(column.dtype)) for column in columns["order"])
    codebook = Codebook(
        group=row_keys.group_fields,
        order=next(order_fields, None),
        time_of_day=next(order_fields, None),
        items=items,
        time_encoding=row_keys.time_encoding,
        label=label_field,
        classes=classes,
    )

    if options.define:
        masks = [frame[column].to_numpy() for column in options.define.values()]
        codes = items.get_super_item_codes(options.define)
        defined = read_defined_items(masks, codes, keep_rows=not item_entries).select_rows(row_keys.row_mask)
        item_entries.append(defined)
        item_codes.append(defined.items.keys)
    entry_rows, entry_codes = _interleave_entries(item_entries, item_codes)
    rows = EncodedRows(
        group=row_keys.group.select_rows(entry_rows),
        sort_keys=row_keys.sort_keys if entry_rows is None else row_keys.sort_keys[entry_rows],
        tie_keys=select_tie_keys(row_keys.tie_keys, entry_rows),
        item_codes=entry_codes,
        class_codes=class_codes,
        row_mask=row_keys.row_mask,
        entry_rows=entry_rows,
        codebook=codebook,
        options=options,
        dropped_counts=counts,
        name_counts=name_counts,
        lineage_counts=lineage_counts,
        n_codes=n_codes,
    )
    if source_rows is None:
        return rows
    # Refer to the rows of the original frame instead of the exploded one.
    source_rows = source_rows if rows.row_mask is None else source_rows[rows.row_mask]
    return rows._replace(
        row_mask=None, entry_rows=source_rows if entry_rows is None else source_rows[entry_rows]
    )


def _check_row_limit(n_entries: int) -> None:
    """Raise LimitError if `n_entries`, the number of (row, item) pairs, exceeds `limits.TABLE_ROWS`."""
    limits.check_limit(
        "TABLE_ROWS", n_entries, "The table's (row, item) pairs", "Mine a sample of the groups, or use Dask."
    )


def _infer_item_column(frame: pd.DataFrame, options: Options, row_keys: RowKeys) -> Hashable:
    """Return the name of the most plausible item column, with a warning if there were several candidates."""
    candidates = list_item_candidates(frame, options)
    if len(candidates) == 1 or not len(row_keys.sort_keys):
        return candidates[0]
    name, message = choose_item_column(dict(count_groups_per_value(frame, candidates, row_keys)), candidates)
    emit_data_warning(message)
    return name


def _drop_empty_groups(
    row_keys: RowKeys, item_entries: list[ItemEntries], n_rows: int, has_booleans: bool
) -> tuple[RowKeys, list[ItemEntries], DroppedRowCounts]:
    """Remove the groups that have no item from `row_keys` and `item_entries`, unless `has_booleans`.

    Returns both, and the counts of everything dropped so far from the `n_rows` rows of the frame.
    """
    group = row_keys.group
    incomplete_columns = [entries for entries in item_entries if entries.items.has_missing()]
    counts = DroppedRowCounts(
        n_rows=n_rows,
        n_kept_rows=len(group.keys),
        n_missing_key=n_rows - len(group.keys),
        n_missing_group=row_keys.n_missing_group,
        n_missing_order=row_keys.n_missing_order,
        n_missing_items=sum(entries.count_missing() for entries in incomplete_columns),
    )
    # A false flag or condition is an observation, not a missing item. A complete column leaves no row empty.
    if has_booleans or len(incomplete_columns) < len(item_entries):
        return row_keys, item_entries, counts
    has_item = np.zeros(len(group.values), bool)
    for entries in item_entries:
        group_keys = entries.items.keys >> 31  # -1 where the item is missing, otherwise 0
        group_keys |= entries.broadcast_to_entries(group.keys)
        has_item |= group._replace(keys=group_keys).find_used_values()
    n_empty_groups = 0 if has_item.all() else int(np.count_nonzero(group.find_used_values() & ~has_item))
    if not n_empty_groups:
        return row_keys, item_entries, counts
    is_kept = has_item[group.keys]
    row_mask = np.zeros(n_rows, bool)
    row_mask[slice(None) if row_keys.row_mask is None else row_keys.row_mask] = is_kept
    return (
        row_keys._replace(
            row_mask=row_mask,
            group=group.select_rows(is_kept),
            sort_keys=row_keys.sort_keys[is_kept],
            tie_keys=select_tie_keys(row_keys.tie_keys, is_kept),
        ),
        [entries.select_rows(is_kept) for entries in item_entries],
        counts._replace(n_kept_rows=int(np.count_nonzero(is_kept)), n_empty_groups=n_empty_groups),
    )


def _encode_items(
    columns: list[pd.Series],
    item_entries: list[ItemEntries],
    options: Options,
    super_items: list[Hashable],
    items: ItemCatalog | None,
    are_flags: bool,
) -> tuple[ItemCatalog, list[np.ndarray], int]:
    """Return the item catalog, the item codes for each of `item_entries`, and the number of codes.

    `items` is the catalog of a model, or None to build one from the entries and `super_items`. Values that
    the model lacks get the code -1. With preprocessing they get temporary codes from `len(items)` instead,
    because `collapse` must tell them apart.
    """
    if items is not None and len(columns) != len(items.fields):
        raise ValueError(
            f"item names {len(columns)} column(s), but the model's items come from "
            f"{[field.name for field in items.fields]}. Pass one column for each of those."
        )
    factorized = [entries.items if are_flags else entries.items.rank_values() for entries in item_entries]
    if are_flags:
        if items is None:
            fields = [Field(column.name, "bool") for column in columns]
            items = ItemCatalog.from_sorted(fields, [pd.Index([True])] * len(fields), super_items, are_flags)
        mappings = [np.array([items.get_field_codes(field).max(initial=-1) for field in range(len(columns))])]
    elif items is None:
        fields = [
            Field(column.name, str(ranked.dtype)) for column, ranked in zip(columns, factorized, strict=True)
        ]
        items = ItemCatalog.from_sorted(fields, [ranked.values for ranked in factorized], super_items)
        if len(columns) == 1 and not super_items:  # the ranks are the codes
            return items, [factorized[0].keys], len(items)
        mappings = [items.get_field_codes(field) for field in range(len(columns))]
    else:
        mappings = [
            np.append(items.get_field_codes(field), -1)[
                find_value_indices(items.levels[field], ranked.values)
            ]
            for field, ranked in enumerate(factorized)
        ]
    n_codes = len(items)
    for mapping in mappings if has_preprocessing(options) else ():
        unknown_keys = np.flatnonzero(mapping < 0)
        mapping[unknown_keys] = n_codes + np.arange(len(unknown_keys))
        n_codes += len(unknown_keys)
    codes = [
        remap_keys(column.keys, mapping, out=column.keys)
        for column, mapping in zip(factorized, mappings, strict=True)
    ]
    return items, codes, n_codes


def _interleave_entries(
    item_entries: list[ItemEntries], item_codes: list[np.ndarray]
) -> tuple[np.ndarray | None, np.ndarray]:
    """Merge the entries of all item columns in row order, and return the row and the code of each entry.

    The rows are None if there is exactly one entry per row.
    """
    _check_row_limit(sum(map(len, item_codes)))
    if len(item_entries) == 1:
        return item_entries[0].rows, item_codes[0]
    rows = np.concatenate(
        [
            np.arange(len(entries.items.keys)) if entries.rows is None else entries.rows
            for entries in item_entries
        ]
    )
    order = rows.argsort(kind="stable")
    return rows[order], np.concatenate(item_codes)[order]
