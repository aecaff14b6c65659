"""Encode the table that a model is applied to, with the model's item codes."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe._core import SequenceDatabase, TimeBounds
from seqframe._encoding import (
    EncodedTable,
    encode_table,
    format_value,
    list_column_names,
    resolve_column_names,
)
from seqframe._io import load_frame
from seqframe._options import ARGUMENTS, Columns, Options, Role, get_argument_names
from seqframe._results.model_records import ModelContext
from seqframe._results.super_item_definitions import apply_super_items
from seqframe._warnings import emit_data_warning

# The values of `_OVERRIDABLE` for an input table. None keeps the model's value.
type InputOverrides = tuple[Columns, Columns, Columns, str | None, str | None, Hashable]
NO_OVERRIDES: InputOverrides = (None, None, None, None, None, None)

_COLUMN_ROLES = ("group", "order", "item", "tiebreak")
_OVERRIDABLE = ("group", "order", "item", "date_format", "epoch_unit", "tiebreak")
_INPUT_ARGUMENTS = {
    *_OVERRIDABLE,
    "freq",
    *get_argument_names(Role.PREPROCESSING, Role.TIME, Role.SUPER_ITEMS),
    *TimeBounds._fields,
} & {*ARGUMENTS}


class EncodedInput(NamedTuple):
    """A table in a model's item codes. Its time unit, which `bounds` uses, may be finer than the model's."""

    frame: pd.DataFrame
    encoded: EncodedTable
    database: SequenceDatabase  # includes the super-items
    bounds: TimeBounds


def get_input_options(context: ModelContext, overrides: InputOverrides) -> Options:
    """Return the model's options for encoding a table and bounding occurrences, with `overrides` applied."""
    values: dict[str, Any] = {
        name: value for name, value in zip(_OVERRIDABLE, overrides, strict=True) if value is not None
    }
    return Options(**{name: getattr(context.options, name) for name in _INPUT_ARGUMENTS} | values)


def contains_any_item(database: SequenceDatabase, items: np.ndarray) -> bool:
    """Return whether any of the codes `items` occurs in `database`. Usually the first rows decide it."""
    is_requested = np.zeros(database.n_items, bool)
    is_requested[items] = True
    return bool(is_requested[database.items[:1_000]].any() or is_requested[database.items].any())


def warn_no_model_items(context: ModelContext) -> None:
    """Warn that an input table has none of the model's items, and give one of them as an example."""
    example = format_value(context.codebook.items.get_values(context.used_items.min(keepdims=True))[0])
    emit_data_warning(
        f"None of the model's items is in the table. An example is {example!r}: "
        "check item=, and the spelling and case of its values."
    )


def encode_input(
    context: ModelContext,
    data: Any,
    overrides: InputOverrides = NO_OVERRIDES,
    *,
    keep_incomplete: bool = True,
) -> EncodedInput:
    """Load the table `data`, and encode it with the codebook and options in a model's `context`.

    A test must not `keep_incomplete` groups: those whose `horizon` or `churn` passes the log's end.
    """
    options = get_input_options(context, overrides)
    try:
        frame = load_frame(data, options)
        column_names = list_column_names(frame)
        for role in _COLUMN_ROLES:
            resolve_column_names(options, role, column_names)
    except KeyError as error:
        message = error.args[0]
        derived_fields = context.pmml_metadata and context.pmml_metadata.derived_fields
        if derived_fields and overrides[2] is None and message.startswith("item="):
            raise ValueError(
                f"The model's items come from the DerivedField {derived_fields[0]!r}, which seqframe does "
                f"not compute. Add that column to the table, or pass its name as item=. ({message})"
            ) from None
        if message.startswith("tiebreak="):
            raise KeyError(f"{message} Pass its column as tiebreak=, or True for the row order.") from None
        raise KeyError(f"{message} Name this table's columns with group=, order= and item=.") from None
    if context.epoch:
        frame = context.epoch.convert_order_column(frame, options)
    encoded = encode_table(frame, options, codebook=context.codebook, keep_incomplete=keep_incomplete)
    database = apply_super_items(encoded.database, encoded.codebook, options)
    if len(context.used_items) and database.n_events and not contains_any_item(database, context.used_items):
        warn_no_model_items(context)
    return EncodedInput(frame, encoded, database, encoded.codebook.time_encoding.encode_bounds(options))
