"""The types from which an argument's declaration is built."""

from collections.abc import Collection, Hashable
from datetime import timedelta
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

type Columns = Hashable | list[Any]
type Duration = float | str | timedelta | np.timedelta64
type ArrowDurations = Duration | list[Duration | None]
type ItemList = Hashable | Collection[Any]


class ValueKind(Enum):
    """The kind of value that an argument accepts. Each member's value is its type in docstrings."""

    COLUMN = "column name"
    COLUMNS = "column name or list of column names"
    COLUMN_OR_FLAG = "column name or bool"  # False is normalized to None.
    TEXT = "str"
    CHOICE = "choice"
    FLAG = "bool"
    POSITIVE_INTEGER = "int >= 1"
    NON_NEGATIVE_INTEGER = "int >= 0"
    SUPPORT = "float in (0, 1]"
    FRACTION = "float in [0, 1]"
    NUMBER = "float >= 0"
    SIGNED_NUMBER = "float"
    DURATION = "str, Timedelta or number"  # Validated during encoding, against the order column's dtype.
    ITEMS = "item or list of items"  # Normalized to a tuple.
    SUPER_ITEMS = "dict"  # Normalized to {name: tuple of items, or sequence text}.
    CONDITIONS = "dict of str, callable or boolean Series"


class Role(Enum):
    """The stage of a job that an argument controls."""

    COLUMNS = auto()  # Includes how their cells are parsed.
    PREPROCESSING = auto()
    THRESHOLD = auto()
    SIZE = auto()
    TIME = auto()
    ITEMS = auto()
    SUPER_ITEMS = auto()
    TAXONOMY = auto()  # Read from the training table only.
    PRUNING = auto()
    RULES = auto()
    VALUE = auto()
    QUERY = auto()  # Only for the calls that take a query, so no model stores it.
    EXECUTION = auto()  # Does not affect the result.


class ArgumentSpec(NamedTuple):
    """The metadata of one argument, from which its validation, docstring entry and CLI flag are derived."""

    role: Role
    kind: ValueKind
    help: str
    default: Any = None
    pmml_attribute: str | None = None  # The attribute of PMML's Constraints element that stores it.
    accepts_class_mapping: bool = False  # Whether it also accepts {class: value}.
    accepts_arrow_list: bool = False  # Whether, beside a query, it also accepts a list of a value per arrow.
    choices: tuple[str, ...] = ()
    upper_bound_name: str | None = None  # The argument that it must not exceed.

    @property
    def affects_result(self) -> bool:
        """Whether the argument changes the result, as opposed to how the job is executed."""
        return self.role is not Role.EXECUTION
