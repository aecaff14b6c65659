"""Unique names for the columns of a result, some of which are named after the user's columns."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class UserColumn:
    """The key of a result column that has the `name` of an input column, which the argument `role` names."""

    name: Hashable
    role: str = "group"


def make_unique_name(name: Any, existing: Collection[Hashable]) -> Any:
    """Return `name`, with underscores appended until it is not in `existing`."""
    return make_unique_name(f"{name}_", existing) if name in existing else name


def resolve_result_names(keys: Collection[Hashable], reserved_names: Iterable[str] = ()) -> list[Hashable]:
    """Return a distinct name for each of `keys`.

    A `UserColumn` gets its role as a prefix if another key or one of `reserved_names` has its name. Names are
    compared as text, because Parquet and Polars convert them to text.
    """
    taken = {*reserved_names, *(str(key) for key in keys if not isinstance(key, UserColumn))}
    user_names = {str(key.name) for key in keys if isinstance(key, UserColumn)}
    names = []
    for key in keys:
        name = key
        if isinstance(key, UserColumn):
            is_taken = str(key.name) in taken
            name = make_unique_name(f"{key.role}_{key.name}", taken | user_names) if is_taken else key.name
            taken.add(str(name))
        names.append(name)
    return names
