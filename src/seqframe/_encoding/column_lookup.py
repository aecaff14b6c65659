"""Resolve and validate the column names in `group`, `order`, `item`, `names`, `label` and `tiebreak`."""

import re
from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding.values import arrow_to_series
from seqframe._options import Options

type ColumnsByRole = dict[str, list[pd.Series]]

COLUMN_ROLES = (
    "group",
    "order",
    "item",
    "names",
    "label",
    "same",
    "by",
    "tiebreak",
    "value",
    "weight",
    "taxonomy",
)
MULTI_COLUMN_ORDER_HINT = (
    "For year, month and day columns, use pd.to_datetime(df[[...]]). To order rows with equal times by a "
    "second column, pass it as tiebreak. To sort by more columns, convert each to numbers or datetimes (not "
    "text) and use df.groupby([...]).ngroup(). If each column is one "
    "period, as in a table with a column per month, reshape it first with df.melt(id_vars=group)."
)
_MAX_COLUMNS = frozendict(order=2, names=1, label=1, tiebreak=1, value=1, weight=1)
_UNSUPPORTED_ARROW_TYPES = re.compile(r"dictionary|extension|run_end|null|decimal(32|64)|\w+_view")


def resolve_column_names(options: Options, role: str, available_names: Sequence[Hashable]) -> list[Hashable]:
    """Return the column names that `options` specifies for `role`, which is one of `COLUMN_ROLES`.

    Raises an error if there are too many for the role, or if one is repeated or not in `available_names`.
    """
    value = getattr(options, role)
    if value is None or (role == "tiebreak" and value is True):
        return []
    # A tuple is a single name if the frame has MultiIndex columns.
    is_list = isinstance(value, list | pd.Index) or (
        isinstance(value, tuple) and value not in available_names
    )
    names = list(value) if is_list else [value]
    if not names:
        raise ValueError(f"{role} must name at least one column, got {value!r}.")
    if len(names) > _MAX_COLUMNS.get(role, len(names)):
        raise ValueError(
            f"order must name one column, or a date and a time column, got {value!r}. "
            + MULTI_COLUMN_ORDER_HINT
            if role == "order"
            else f"{role} must name one column, got {value!r}. Combine them into one column."
        )
    for index, name in enumerate(names):
        if not isinstance(name, Hashable):
            raise TypeError(
                f"{role} takes column names, got a {type(name).__name__}. Add it to the table as a column."
            )
        if name not in available_names:
            raise KeyError(
                f"{role}={name!r} is not a column or index level. {suggest_columns(name, available_names)}"
            )
        if name in names[:index]:
            raise ValueError(f"{role} lists the column {name!r} twice. Remove the duplicate.")
    return names


def list_column_names(frame: pd.DataFrame) -> list[Hashable]:
    """Return the names of the columns and the named index levels of `frame`."""
    return [*frame.columns, *(name for name in frame.index.names if name is not None)]


def find_columns(frame: pd.DataFrame, options: Options) -> ColumnsByRole:
    """Return the columns of `frame` that `options` specifies for each of `COLUMN_ROLES`."""
    available_names = list_column_names(frame)
    names = {role: resolve_column_names(options, role, available_names) for role in COLUMN_ROLES}
    for role, other_role in *combinations(("group", "order", "item"), 2), ("item", "taxonomy"):
        if shared_names := [name for name in names[role] if name in names[other_role]]:
            raise ValueError(
                f"{role} and {other_role} both name the column {shared_names[0]!r}. Use different columns."
            )
    return {role: [get_column(frame, role, name) for name in names[role]] for role in COLUMN_ROLES}


def list_condition_columns[T: Hashable](condition: Any, names: Iterable[T]) -> list[T]:
    """Return a superset of those of the column `names` that `condition` reads."""
    if isinstance(condition, str):
        return [name for name in names if re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", condition)]
    return list(names) if callable(condition) else []


def get_column(frame: pd.DataFrame, role: str, name: Any) -> pd.Series:
    """Return the column `name` of `frame`, or else its index level, in a dtype that can be factorized.

    `role` is the argument to name in the error message.
    """
    column = frame[name] if name in frame.columns else pd.Series(frame.index.get_level_values(name))
    if isinstance(column, pd.DataFrame):
        raise ValueError(f"{role}={name!r} matches {column.shape[1]} columns. Rename or drop all but one.")
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return pd.Series(np.asarray(column), name=column.name)
    if isinstance(dtype, np.dtype) and (dtype == np.float16 or not dtype.isnative):
        return column.astype(np.float32 if dtype == np.float16 else dtype.newbyteorder())
    if isinstance(dtype, pd.ArrowDtype) and _UNSUPPORTED_ARROW_TYPES.match(dtype.name):
        return pd.Series(arrow_to_series(pa.chunked_array(pa.array(column.array))), name=column.name)
    return column


def suggest_columns(name: Hashable, available_names: Sequence[Hashable]) -> str:
    """Return a sentence with the `available_names` most similar to `name`, or else the first 20."""
    names_by_text = {str(candidate).lower(): candidate for candidate in available_names}
    if similar_texts := get_close_matches(str(name).lower(), names_by_text, n=2):
        return f"Did you mean {' or '.join(repr(names_by_text[text]) for text in similar_texts)}?"
    listing = ", ".join(map(repr, available_names[:20])) or "no columns"
    return f"The table has {listing}{', ...' if len(available_names) > 20 else ''}."
