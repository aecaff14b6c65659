"""The mapping from the integers in a `SequenceDatabase` to the columns and values of the table."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from seqframe._encoding.items.catalog import ItemCatalog
from seqframe._encoding.order.time_encoding import TimeEncoding
from seqframe._encoding.values import Field


@dataclass(frozen=True, eq=False)
class Codebook:
    """The columns, items, time unit and classes of a table.

    Models store it, so it must not contain group ids or rows.
    """

    group: tuple[Field, ...]
    order: Field | None
    items: ItemCatalog
    time_encoding: TimeEncoding
    label: Field | None = None
    classes: pd.Index | None = None  # sorted by value; the code of a class is its index
    time_of_day: Field | None = None  # set for order=[date, time], where `order` is the date column

    def map_classes[T](self, values: list[T]) -> T | dict[Any, T]:
        """Return the `values` of the classes as a dict by class or, without classes, the only value."""
        return values[0] if self.classes is None else dict(zip(self.classes.tolist(), values, strict=True))
