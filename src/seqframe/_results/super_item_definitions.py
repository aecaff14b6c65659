"""Resolve the options `super_items` and `taxonomy` into item codes, and add the super-items to a database."""

from typing import Any

from seqframe._core import SequenceDatabase
from seqframe._encoding import Codebook, ItemCatalog, list_descendants, parse_flat_patterns
from seqframe._matching import add_super_items
from seqframe._options import Options


def apply_super_items(database: SequenceDatabase, codebook: Codebook, options: Options) -> SequenceDatabase:
    """Return `database` with `options.super_items` and the ancestors in `codebook` added to its events."""
    if not options.super_items and codebook.items.parents is None:
        return database
    return add_super_items(
        database, resolve_super_items(codebook, options), codebook.time_encoding.encode_bounds(options)
    )


def resolve_super_items(
    codebook: Codebook, options: Options, *, include_taxonomy: bool = True
) -> list[tuple[int, Any]]:
    """Return the code and the definition of each super-item: an array of member codes, or `FlatPatterns`.

    The members of an ancestor in the taxonomy are all of its descendants, at any level.
    """
    items = codebook.items
    definitions = _resolve_definitions(items, options.super_items) if options.super_items else []
    if include_taxonomy and items.parents is not None:
        definitions += list_descendants(items.parents)
    return definitions


def _resolve_definitions(items: ItemCatalog, super_items: dict[Any, Any]) -> list[tuple[int, Any]]:
    """Return the code and the definition of each entry of the option `super_items`."""
    lists = {
        f"super_items[{name!r}]": value for name, value in super_items.items() if not isinstance(value, str)
    }
    member_codes = iter(items.require_code_lists(lists))
    definitions = []
    for code, (name, value) in zip(
        items.get_super_item_codes(super_items).tolist(), super_items.items(), strict=True
    ):
        definition: Any = (
            parse_flat_patterns([value], items) if isinstance(value, str) else next(member_codes)
        )
        members = definition.item if isinstance(value, str) else definition
        # A negative field index marks a super-item, which cannot be a member of another.
        if not len(members) or (items.field_indices[members] < 0).any():
            raise ValueError(
                f"super_items[{name!r}] must consist of one or more items of the table, got {value!r}."
            )
        definitions.append((code, definition))
    return definitions
