"""Validation of single argument values.

Each validator returns the value as a plain Python object. It raises TypeError for a value of the wrong
type, and ValueError for one that is out of range.
"""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from seqframe._options.argument_specs import ArgumentSpec, ValueKind


def validate_integer(name: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int in [minimum, maximum]. An integral float such as 1e6 is accepted."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    number = int(value) if isinstance(value, Integral) else float(value)
    if not number.is_integer() or number < minimum or (maximum is not None and number > maximum):
        constraint = f">= {minimum}" if maximum is None else f"in [{minimum}, {maximum}]"
        hint = " For a fraction of the groups, use min_support." if name.startswith("min_count") else ""
        raise ValueError(f"{name} must be an integer {constraint}, got {value!r}.{hint}")
    return int(number)


def validate_positive_integer(name: str, value: Any) -> int:
    """Return `value` as an int >= 1."""
    return validate_integer(name, value, minimum=1)


def validate_fraction(name: str, value: Any, *, allow_zero: bool = True, allow_one: bool = True) -> float:
    """Return `value` as a float between 0 and 1. The flags say whether each endpoint is valid."""
    number = _convert_to_float(name, value)
    if not (0 < number < 1 or (allow_zero and number == 0) or (allow_one and number == 1)):
        interval = f"{'[' if allow_zero else '('}0, 1{']' if allow_one else ')'}"
        hint = " For a number of groups, use min_count." if name.startswith("min_support") else ""
        raise ValueError(f"{name} must be a number in {interval}, got {value!r}.{hint}")
    return number


def validate_boolean(name: str, value: Any) -> bool:
    """Return `value`, a Python or NumPy boolean, as a bool."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def validate_choice[T](name: str, value: T, choices: Collection[Any]) -> T:
    """Return `value` if it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}.")
    return value


def to_item_tuple(value: Any) -> tuple[Any, ...]:
    """Return one item or a collection of items as a tuple. Sets are sorted, for a deterministic order."""
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=repr))
    if isinstance(value, str | bytes) or not hasattr(value, "__iter__"):
        return (value,)
    return tuple(value)


def validate_argument(name: str, spec: ArgumentSpec, value: Any) -> Any:
    """Validate `value` according to `spec.kind`, and return it in the form that `Options` stores."""
    match spec.kind:
        case ValueKind.POSITIVE_INTEGER:
            return validate_positive_integer(name, value)
        case ValueKind.NON_NEGATIVE_INTEGER:
            return validate_integer(name, value, minimum=0)
        case ValueKind.SUPPORT:
            return _validate_support(name, value)
        case ValueKind.FRACTION:
            return validate_fraction(name, value)
        case ValueKind.NUMBER:
            value = _convert_to_float(name, value)
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a finite number >= 0, got {value!r}.")
        case ValueKind.SIGNED_NUMBER:
            value = _convert_to_float(name, value)
            if not math.isfinite(value):
                raise ValueError(f"{name} must be a finite number, got {value!r}.")
        case ValueKind.FLAG:
            return validate_boolean(name, value)
        case ValueKind.COLUMN_OR_FLAG if isinstance(value, bool | np.bool_):
            return bool(value) or None
        case ValueKind.CHOICE:
            return validate_choice(name, value, spec.choices)
        case ValueKind.DURATION if isinstance(value, pd.offsets.BaseOffset):
            return _normalize_offset(value)
        case ValueKind.ITEMS:
            value = to_item_tuple(value) or None
            if value is None and name != "exclude":
                raise ValueError(f"{name} is empty. Pass at least one item, or omit it.")
        case ValueKind.SUPER_ITEMS:
            return _validate_super_items(name, value)
        case ValueKind.CONDITIONS:
            return _validate_conditions(name, value)
    return value


def _convert_to_float(name: str, value: Any) -> float:
    """Return the real number `value` as a float. A float32 keeps its printed value: 0.1 stays 0.1."""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def _validate_support(name: str, value: Any) -> float:
    """Return `value` as a float in (0, 1] whose decimal representation does not exceed a Fraction's value.

    Thresholds are computed from that representation, and 5 groups of 6 must reach `Fraction(5, 6)`.
    """
    support = validate_fraction(name, value, allow_zero=False)
    if isinstance(value, Fraction) and Fraction(repr(support)) > value:
        return math.nextafter(support, 0)
    return support


def _normalize_offset(offset: Any) -> Any:
    """Return a pandas offset as a Timedelta if it is a fixed time, and as a Day if it is calendar days.

    Any other offset is returned unchanged, and encoding rejects it.
    """
    if isinstance(offset, pd.offsets.Tick):
        return pd.Timedelta(offset.nanos)
    if isinstance(offset, pd.offsets.Week) and offset.kwds.get("weekday") is None:
        return pd.offsets.Day(7 * offset.n)
    if type(offset) is pd.DateOffset:
        terms = offset.kwds or {"days": 1}
        if terms.keys() <= {"weeks", "days"} and all(isinstance(n, Integral) for n in terms.values()):
            return pd.offsets.Day(pd.Timedelta(**terms).days * offset.n)
        if terms.keys() <= {"hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"}:
            return pd.Timedelta(**terms) * offset.n
    return offset


def _validate_conditions(name: str, value: Any) -> dict[Any, Any] | None:
    """Return the mapping `value` of item names to conditions as a dict, or None if it is empty."""
    if not isinstance(value, Mapping):
        raise TypeError(
            f"{name} must be a dict such as {{'pricey': 'price > 100'}}, got a {type(value).__name__}."
        )
    for key, condition in value.items():
        is_series = hasattr(condition, "dtype") and not np.isscalar(condition)
        if not (isinstance(condition, str) or callable(condition) or is_series):
            raise TypeError(
                f"{name}[{key!r}] must be text for DataFrame.eval, a function of the frame or a boolean "
                f"Series, got a {type(condition).__name__}. To combine items, use super_items."
            )
    return dict(value) or None


def _validate_super_items(name: str, value: Any) -> dict[Any, Any] | None:
    """Return the mapping `value` with each definition as sequence text or an item tuple; None if empty."""
    if not isinstance(value, Mapping):
        raise TypeError(
            f"{name} must be a dict such as {{name: [items]}} or {{name: '{{a}} -> {{b}}'}}, got {value!r}."
        )
    return {
        key: definition
        if isinstance(definition, str) and definition.lstrip().startswith("{")
        else to_item_tuple(definition)
        for key, definition in value.items()
    } or None
