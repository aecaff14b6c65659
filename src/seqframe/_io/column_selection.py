"""Selection of the columns that a call needs, with names matched regardless of case and spacing."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from seqframe._encoding import COLUMN_ROLES, list_condition_columns, resolve_column_names
from seqframe._options import Options, to_item_tuple

type ArrowColumns = dict[Any, Any]  # Arrow arrays, by column name as the call spells it


def normalize_name(name: Any) -> str:
    """Return `name` in Unicode form NFKC, stripped and case-folded."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def get_column_names(options: Options, *roles: str) -> list[Any]:
    """Return the column names that `options` gives for `roles`, such as "order", or for all roles."""
    values = (getattr(options, role) for role in roles or COLUMN_ROLES)
    values = (value for value in values if value is not None and value is not True)  # True: the row order
    return [name for value in values for name in to_item_tuple(value)]


def select_columns(columns: Sequence[str], options: Options) -> dict[Any, str]:
    """Map each column name in `options` to its spelling in `columns`, in the order of `columns`.

    The columns that conditions read are included too, and all others if the item column is to be inferred.
    """
    requested = get_column_names(options)
    names = list(columns)
    for name in requested:
        matches = [
            index for index, column in enumerate(columns) if normalize_name(column) == normalize_name(name)
        ]
        if len(matches) == 1 and names[matches[0]] not in requested:
            names[matches[0]] = name
    selected = {name for role in COLUMN_ROLES for name in resolve_column_names(options, role, names)}
    for condition in (options.define or {}).values():
        selected |= {name for name in list_condition_columns(condition, names) if name}
    if options.infers_item:  # pandas stores an unnamed index as __index_level_0__
        selected |= {name for name in names if name and not str(name).startswith("__index_level_")}
    if duplicates := [name for name in names if name in selected and names.count(name) > 1]:
        raise ValueError(f"Several columns are called {duplicates[0]!r}. Rename all but one.")
    return {name: column for name, column in zip(names, columns, strict=True) if name in selected}
