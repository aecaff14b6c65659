"""The catalog that converts between item codes, values and texts."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.values import (
    Field,
    argsort_values,
    find_value_indices,
    format_value,
    format_values,
    invert_permutation,
    is_text,
)

_NEEDS_QUOTES = r'^$|^\pZ|\pZ$|[{},"\p{Cc}\x{2028}\x{2029}]|->'
_MAX_SUGGESTION_CANDIDATES = 20_000


@dataclass(frozen=True, eq=False)
class ItemCatalog:
    """The items of a table. Codes are ordered by field (item column), and within a field by value.

    If there is a single field of text, super-items are sorted among its values. Otherwise they come last.
    """

    fields: tuple[Field, ...]
    levels: tuple[pd.Index, ...]  # the sorted values of each field, followed by the super-item names
    field_indices: np.ndarray  # int32 per code; -1 for a super-item
    names: np.ndarray | None = None  # object per code: the display name, or None
    # Each field is a boolean column, whose one item is shown as the column name.
    has_flag_fields: bool = False
    parents: np.ndarray | None = None  # with `taxonomy`: the int32 code of each code's parent, or -1

    @classmethod
    def from_sorted(
        cls,
        fields: Sequence[Field],
        levels: Sequence[pd.Index],
        super_items: Iterable[Hashable] = (),
        has_flag_fields: bool = False,
    ) -> ItemCatalog:
        """Build a catalog from `levels`, the distinct sorted values of each field, and `super_items`."""
        field_indices = np.repeat(np.arange(len(levels), dtype=np.int32), [len(level) for level in levels])
        super_names = _make_object_index(sorted(super_items, key=format_value))
        if not len(super_names):
            return cls(tuple(fields), (*levels, super_names), field_indices, has_flag_fields=has_flag_fields)
        insertion_points = (
            levels[0].searchsorted(format_values(super_names).to_pylist())
            if len(levels) == 1 and is_text(levels[0])
            else [len(field_indices)] * len(super_names)
        )
        field_indices = np.insert(field_indices, insertion_points, -1)
        catalog = cls(tuple(fields), (*levels, super_names), field_indices, has_flag_fields=has_flag_fields)
        is_duplicate = pd.Index(catalog.qualified_texts.to_pandas()).duplicated(keep=False)[field_indices < 0]
        if is_duplicate.any():
            raise ValueError(
                f"{super_names[is_duplicate][0]!r} is already an item, so super_items, define or taxonomy "
                "cannot add it. Choose a different name."
            )
        return catalog

    @classmethod
    def from_values(
        cls,
        fields: Sequence[Field],
        values: Sequence[Any],
        names: Sequence[Any] | None = None,
        super_items: Iterable[Hashable] = (),
    ) -> tuple[ItemCatalog, list[np.ndarray]]:
        """Build a catalog from unsorted `values`, and return it with the code of each value.

        `values` has one array per field, which may contain duplicates. `names` has the same shape, with None
        for an item without a display name. So do the codes, plus a last array for `super_items`.
        """
        super_items = list(super_items)
        columns = [pd.Index(column, tupleize_cols=False) for column in values]
        levels = [
            level.take(argsort_values(level)) for level in (column.drop_duplicates() for column in columns)
        ]
        catalog = cls.from_sorted(fields, levels, super_items)
        codes = [
            catalog.get_field_codes(field)[levels[field].get_indexer(column)]
            for field, column in enumerate(columns)
        ]
        if names is not None:
            display_names = np.full(len(catalog), None, object)
            for field_codes, field_names in zip(codes, names, strict=True):
                display_names[field_codes] = list(field_names)
            catalog = replace(catalog, names=display_names)
        return catalog, [*codes, catalog.get_super_item_codes(super_items)]

    def __len__(self) -> int:
        """Return the number of items, including super-items."""
        return len(self.field_indices)

    def get_field_codes(self, field: int) -> np.ndarray:
        """Return the codes of the values in `levels[field]`. The field -1 selects the super-items."""
        return np.flatnonzero(self.field_indices == field).astype(np.int32)

    def get_super_item_codes(self, names: Iterable[Hashable]) -> np.ndarray:
        """Return the codes of the super-items called `names`, which must all exist."""
        return self.get_field_codes(-1)[self.levels[-1].get_indexer(_make_object_index(names))]

    def get_values(self, codes: np.ndarray) -> pd.Index:
        """Return the values of the items `codes`, as objects if the dtypes of the fields differ."""
        levels = [level for level in self._display_levels if len(level)] or [self.levels[0]]
        is_uniform = all(map(is_text, levels)) or all(level.dtype == levels[0].dtype for level in levels)
        dtype = levels[0].dtype if is_uniform else np.dtype(object)
        first, *others = (level if level.dtype == dtype else level.astype(dtype) for level in levels)
        return (first.append(others) if others else first).take(self._value_indices[codes])

    def format_items(self, codes: np.ndarray | None = None) -> pa.LargeStringArray:
        """Return the items `codes` (default: all) as written in a pattern: their labels, quoted if needed."""
        are_integers = (
            len(self.fields) == 1 and self.levels[0].dtype.kind in "iu" and not len(self.levels[-1])
        )
        if are_integers and self.names is None:
            return format_values(self.levels[0] if codes is None else self.levels[0].take(codes))
        labels = self.labels if codes is None else self.labels.take(codes)
        needs_quotes = pc.match_substring_regex(labels, _NEEDS_QUOTES)
        if not needs_quotes.true_count:
            return labels
        quoted = [json.dumps(label, ensure_ascii=False) for label in labels.filter(needs_quotes).to_pylist()]
        return pc.replace_with_mask(labels, needs_quotes, pa.array(quoted, pa.large_string()))

    @cached_property
    def labels(self) -> pa.LargeStringArray:
        """A unique unquoted text per item: its display name if it has one, and otherwise its value.

        A shared display name gets the suffix " [value]". Any other duplicates get " #2", " #3" and so on.
        """
        if self.names is None and len(self.fields) == 1 and self.levels[0].dtype != object:
            return self.qualified_texts
        labels = pd.Series(self.qualified_texts.to_numpy(zero_copy_only=False), dtype=object)
        if self.names is not None:
            has_name = pd.notna(self.names)
            labels[has_name] = self._add_field_prefixes(self._name_texts).to_numpy(zero_copy_only=False)[
                has_name
            ]
            is_shared = labels.duplicated(keep=False) & has_name
            labels[is_shared] += " [" + self._value_texts.to_numpy(zero_copy_only=False)[is_shared] + "]"
        while (is_duplicate := labels.duplicated()).any():  # such as 1 and "1"
            duplicates = labels[is_duplicate]
            labels[is_duplicate] += [
                f" #{number + 2}" for number in duplicates.groupby(duplicates).cumcount()
            ]
        return pa.array(labels, pa.large_string())

    def find_codes(self, requested: Iterable[Any], *, labels_first: bool = False) -> np.ndarray:
        """Return the code of each `requested` value, display name or label, or -1 if there is no such item.

        Raises ValueError if one matches several items. `labels_first` gives labels precedence over values.
        """
        requested = list(requested)
        matches = self._match_items(requested, labels_first)
        for item, codes in zip(requested, matches, strict=True):
            if len(codes) > 1:
                raise ValueError(
                    f"{item!r} is ambiguous: it matches {len(codes)} items. Specify one, such as "
                    f"{', '.join(map(repr, self.labels.take(codes[:5]).to_pylist()))}."
                )
        return np.array([codes[0] if codes else -1 for codes in matches], np.int32)

    def find_all_codes(self, requested: Iterable[Any]) -> np.ndarray:
        """Return the codes of all items that match any `requested` value, display name or label."""
        return np.array([code for codes in self._match_items(list(requested)) for code in codes], np.int32)

    def require_codes(self, argument: str, requested: Iterable[Any]) -> np.ndarray:
        """Return `find_all_codes(requested)`, or raise a ValueError for `argument` if one matches no item."""
        return self.require_code_lists({argument: list(requested)})[0]

    def require_code_lists(self, requests: Mapping[str, Sequence[Any]]) -> list[np.ndarray]:
        """Return `require_codes` for each argument and its items in `requests`, in one lookup."""
        matches = iter(self._match_items([*chain.from_iterable(requests.values())]))
        code_lists = []
        for argument, requested in requests.items():
            codes = list(islice(matches, len(requested)))
            if not all(codes):
                item = requested[codes.index([])]
                raise ValueError(
                    f"{argument}: there is no item {item!r}. {self.suggest_items(format_value(item))}"
                )
            code_lists.append(np.fromiter(chain.from_iterable(codes), np.int32))
        return code_lists

    def remap_parents(self, code_map: np.ndarray, n_items: int) -> np.ndarray | None:
        """Return `parents` for a catalog of `n_items` in which code k is `code_map[k]`, or absent at -1."""
        if self.parents is None:
            return None
        parents = np.full(n_items + 1, -1, np.int32)  # the last entry takes the absent codes
        parents[code_map] = np.append(code_map, -1)[self.parents]
        return parents[:-1]

    def suggest_items(self, text: str) -> str:
        """Return a sentence with up to three labels that resemble or contain `text`, or else examples."""
        text = text[:200].lower()
        containing = self.labels.filter(pc.match_substring(self.labels, text, ignore_case=True))[
            :3
        ].to_pylist()
        candidates = {label.lower(): label for label in self.labels[:_MAX_SUGGESTION_CANDIDATES].to_pylist()}
        similar = [candidates[match] for match in get_close_matches(text, candidates)]
        if suggestions := list(dict.fromkeys(similar + containing)):
            return f"Did you mean {' or '.join(map(repr, suggestions[:3]))}?"
        return f"Items look like {', '.join(map(repr, self.labels[:3].to_pylist()))}."

    def _match_items(self, requested: list[Any], labels_first: bool = False) -> list[list[int]]:
        """Return the codes that match each of `requested`, by the first representation that has a match.

        The order is "field=value" and label (swapped by `labels_first`), value, display name, quoted label,
        and finally numeric equality, under which "7.0" matches 7.
        """
        keys = [format_value(item) for item in requested]
        representations = [
            *((self.labels, self.qualified_texts) if labels_first else (self.qualified_texts, self.labels)),
            self._value_texts,
            *(() if self.names is None else (self._name_texts,)),
        ]
        codes_by_key: dict[str, list[int]] = {}
        for texts in representations:
            if unmatched := [key for key in keys if key not in codes_by_key]:
                matches = pc.indices_nonzero(pc.is_in(texts, pa.array(unmatched, pa.large_string())))
                for key, code in zip(texts.take(matches).to_pylist(), matches.to_pylist(), strict=True):
                    codes_by_key.setdefault(key, []).append(code)
        if quoted := [key for key in keys if key not in codes_by_key and key.startswith('"')]:
            codes = pc.index_in(pa.array(quoted, pa.large_string()), self.format_items()).to_pylist()
            codes_by_key |= {key: [code] for key, code in zip(quoted, codes, strict=True) if code is not None}
        remaining = [item for item, key in zip(requested, keys, strict=True) if key not in codes_by_key]
        if remaining and len(self.fields) == 1:
            indices = find_value_indices(self.levels[0], _make_object_index(remaining))
            codes = self.get_field_codes(0)
            codes_by_key |= {
                format_value(item): [codes[index]]
                for item, index in zip(remaining, indices, strict=True)
                if index >= 0
            }
        return [
            self._prefer_equal_values(item, codes_by_key.get(key, []))
            for item, key in zip(requested, keys, strict=True)
        ]

    def _prefer_equal_values(self, item: Any, codes: list[int]) -> list[int]:
        """Return the `codes` whose value equals `item`, or all if none does. This tells 1 from "1"."""
        if len(codes) < 2:
            return codes
        values = self.get_values(np.array(codes))
        return [code for code, value in zip(codes, values, strict=True) if value == item] or codes

    @cached_property
    def _value_indices(self) -> np.ndarray:
        """The index of each code's value in the concatenation of `levels`."""
        # As an unsigned integer, the super-items' field index -1 sorts last.
        return invert_permutation(np.argsort(self.field_indices.view(np.uint32), kind="stable"))

    @cached_property
    def _display_levels(self) -> tuple[pd.Index, ...]:
        """`levels`, with the value True of each flag field replaced by the name of the field."""
        if not self.has_flag_fields:
            return self.levels
        flag_levels = (
            pd.Index([field.name], tupleize_cols=False).repeat(len(level))
            for field, level in zip(self.fields, self.levels, strict=False)
        )
        return *flag_levels, self.levels[-1]

    @cached_property
    def _value_texts(self) -> pa.LargeStringArray:
        """The formatted value of each item."""
        if len(self.levels[0]) == len(self):
            return format_values(self._display_levels[0])
        return pa.concat_arrays([format_values(level) for level in self._display_levels]).take(
            self._value_indices
        )

    @cached_property
    def qualified_texts(self) -> pa.LargeStringArray:
        """The formatted value of each item, as "field=value" if there are several fields."""
        return self._add_field_prefixes(self._value_texts)

    @cached_property
    def _name_texts(self) -> pa.LargeStringArray:
        """The display name of each item, or null."""
        return pa.array(self.names, pa.large_string(), from_pandas=True)

    def _add_field_prefixes(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        """Prefix each item's entry in `texts` with "field=", unless there is one field or all are flags."""
        if len(self.fields) == 1 or self.has_flag_fields:
            return texts
        prefixes = pa.array(["", *(f"{field.name}=" for field in self.fields)], pa.large_string())
        return pc.binary_join_element_wise(prefixes.take(self.field_indices + 1), texts, prefixes[0])


def _make_object_index(values: Iterable[Any]) -> pd.Index:
    """Return `values` as a flat Index of objects, without inferring a dtype or a MultiIndex."""
    return pd.Index(list(values), dtype=object, tupleize_cols=False)
