"""The arguments of the public calls: their declarations, their validation and the `Options` record."""

from seqframe._options.argument_specs import ArgumentSpec, Columns, Duration, ItemList, Role, ValueKind
from seqframe._options.declarations import ARGUMENTS, DEFAULTS, get_argument_names
from seqframe._options.options_record import NO_WEIGHT_ADVICE, Options, parse_options
from seqframe._options.validators import (
    to_item_tuple,
    validate_boolean,
    validate_choice,
    validate_fraction,
    validate_integer,
    validate_positive_integer,
)

__all__ = [
    "ARGUMENTS",
    "DEFAULTS",
    "NO_WEIGHT_ADVICE",
    "ArgumentSpec",
    "Columns",
    "Duration",
    "ItemList",
    "Options",
    "Role",
    "ValueKind",
    "get_argument_names",
    "parse_options",
    "to_item_tuple",
    "validate_boolean",
    "validate_choice",
    "validate_fraction",
    "validate_integer",
    "validate_positive_integer",
]
