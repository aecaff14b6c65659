"""Conversion of the item catalog to and from Item elements."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding import Field, ItemCatalog, format_value
from seqframe._pmml.data_dictionary import get_data_type, read_field
from seqframe._pmml.typed_json import build_index
from seqframe._pmml.xml_elements import (
    Element,
    PMMLParseError,
    add_element_context,
    make_element,
    make_extension,
    read_extensions,
    require_attribute,
)

_PARSERS: Mapping[str, Callable[[str], Any]] = frozendict(  # by dataType
    integer=int,
    double=float,
    boolean=lambda text: {"true": True, "1": True, "false": False, "0": False}[text.lower()],
    string=lambda value: value,
)


class ParsedItem(NamedTuple):
    """An item as it appears in a file, before its value is converted to the dtype of its field."""

    field_name: str | None
    value: Any
    display_name: str | None = None
    is_super_item: bool = False


def write_items(items: ItemCatalog, version: str) -> Iterator[Element]:
    """Yield the Item elements for this PMML `version`, field by field. An item's id is its code plus 1."""
    # Before PMML 4.3 an Item has no field attribute, so the value must identify the field.
    needs_prefix = version < "4.3" and len(items.fields) > 1
    for field_index in [*range(len(items.fields)), -1]:
        level = items.levels[field_index]
        values = level.to_numpy() if level.dtype == "float32" else level  # iteration would widen float32
        for code, value in zip(items.get_field_codes(field_index), values, strict=True):
            name = None if items.names is None else items.names[code]
            text = format_value(value).lower() if isinstance(value, bool | np.bool_) else format_value(value)
            if field_index < 0:
                yield make_element(
                    "Item", make_extension("superItem", value), id=code + 1, value=text, mappedValue=name
                )
                continue
            field = items.fields[field_index]
            extensions = {"value": text, "field": str(field.name)} if needs_prefix else {}
            if not isinstance(value, str) and get_data_type(field.dtype) == "string":
                extensions["value"] = value  # the text alone would lose the type
            yield make_element(
                "Item",
                *(make_extension(*extension) for extension in extensions.items()),
                id=code + 1,
                value=f"{field.name}={text}" if needs_prefix else text,
                mappedValue=name,
                field=str(field.name) if version >= "4.3" else None,
            )


def read_item(element: Element) -> ParsedItem:
    """Return the content of an Item element. Its Extensions override its attributes."""
    extensions = read_extensions(element) if len(element) else {}
    field_name = extensions.get("field", element.get("field"))
    return ParsedItem(
        field_name and str(field_name),
        extensions.get("superItem", extensions.get("value", require_attribute(element, "value"))),
        element.get("mappedValue"),
        "superItem" in extensions,
    )


def build_item_catalog(
    model: Element,
    parsed_items: list[ParsedItem],
    active_fields: tuple[Field, ...],
    declared_fields: dict[str, Element],
    is_native: bool,
) -> tuple[ItemCatalog, np.ndarray]:
    """Return the catalog of `parsed_items` and the code of each. Errors are reported at `model`.

    An item without a field belongs to the first active field. Fields without items are dropped, unless
    `is_native` says that seqframe wrote the file.
    """
    indices_by_field: dict[str | None, list[int]] = {str(field.name): [] for field in active_fields}
    default_name = next(iter(indices_by_field), None)
    for index, item in enumerate(parsed_items):
        if not item.is_super_item:
            indices_by_field.setdefault(item.field_name or default_name, []).append(index)
    indices_by_field = {name: indices for name, indices in indices_by_field.items() if indices or is_native}
    super_indices = [index for index, item in enumerate(parsed_items) if item.is_super_item]
    fields = []
    for name in indices_by_field:
        if name not in declared_fields:
            problem = f"of the undeclared field {name!r}" if name else "but no active field"
            raise PMMLParseError(model, f"has items {problem}.")
        fields.append(read_field(declared_fields[name]))

    with add_element_context(model, "has invalid items"):
        values = [
            _convert_values([parsed_items[index].value for index in indices], field)
            for field, indices in zip(fields, indices_by_field.values(), strict=True)
        ]
        names = [
            [parsed_items[index].display_name for index in indices] for indices in indices_by_field.values()
        ]
        catalog, codes_by_field = ItemCatalog.from_values(
            fields,
            values,
            names if any(item.display_name is not None for item in parsed_items) else None,
            [parsed_items[index].value for index in super_indices],
        )
        codes = np.empty(len(parsed_items), np.int32)
        item_indices = np.concatenate([*indices_by_field.values(), super_indices]).astype(int)
        codes[item_indices] = np.concatenate(codes_by_field)
    return catalog, codes


def _convert_values(values: list[Any], field: Field) -> pd.Index:
    """Return `values` in the dtype of `field`, or all as text if one cannot be converted."""
    with suppress(ValueError, KeyError, OverflowError):
        converted = build_index(list(map(_PARSERS[get_data_type(field.dtype)], values)), field.dtype)
        if not converted.hasnans:
            return converted
    return pd.Index([str(value) for value in values])
