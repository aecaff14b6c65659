"""JSON that preserves Python and pandas types, for items, classes, column names and arguments."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa


def encode_json(value: Any) -> str:
    """Return `value` as JSON text, with each type that JSON lacks as {"$type": [arguments]}."""
    return json.dumps(_encode_value(value))


def decode_json(text: str) -> Any:
    """Return the value for a result of `encode_json`."""
    return _DECODER.decode(text)


def _encode_value(value: Any) -> Any:
    """Convert `value` to JSON types. An unknown type becomes its text, by which an item can be found."""
    match value:
        case None | bool() | str():
            return value
        case np.bool_():
            return bool(value)
        case timedelta() | np.timedelta64():
            return _encode_tagged("timedelta", pd.Timedelta(value).isoformat())
        case Integral():
            return int(value)
        case Real():
            return float(str(value) if isinstance(value, np.floating) else value)
        case list():
            return [_encode_value(element) for element in value]
        case Mapping() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode_value(element) for key, element in value.items()}
        case Mapping():
            return _encode_tagged("dict", *map(list, value.items()))
        case tuple():
            return _encode_tagged("tuple", *value)
        case datetime() | np.datetime64():
            timestamp = pd.Timestamp(value)
            timezone = getattr(timestamp.tz, "key", getattr(timestamp.tz, "zone", None))  # zoneinfo or pytz
            return _encode_tagged("datetime", timestamp.isoformat(), timezone)
        case date() | time() | Decimal() | UUID():
            return _encode_tagged(type(value).__name__.lower(), str(value))
        case bytes():
            return _encode_tagged("bytes", value.hex())
        case pd.Period():
            return _encode_tagged("period", value.ordinal, value.freqstr)
        case pd.Interval():
            return _encode_tagged("interval", value.left, value.right, value.closed)
        case pd.offsets.Day():  # calendar days, unlike the text "1D"
            return _encode_tagged("days", value.n)
        case pd.offsets.BaseOffset():
            return value.freqstr
    return str(value)


def _encode_tagged(type_name: str, *arguments: Any) -> dict[str, Any]:
    """Return the JSON object that `_CONSTRUCTORS` decodes as a `type_name` built from `arguments`."""
    return {f"${type_name}": _encode_value(list(arguments))}


def _parse_timedelta(text: str) -> pd.Timedelta:
    """Parse an ISO 8601 duration, in microseconds if it is too long for nanoseconds."""
    days, _, time_part = text.removeprefix("P").partition("D")
    if abs(int(days)) < pd.Timedelta.max.days:
        return pd.Timedelta(text)
    return pd.Timedelta(timedelta(int(days)) + pd.Timedelta(f"P0D{time_part}").to_pytimedelta())


_CONSTRUCTORS: Mapping[str, Callable[..., Any]] = frozendict(
    {
        "$bytes": bytes.fromhex,
        "$date": date.fromisoformat,
        "$datetime": lambda text, zone: pd.Timestamp(text, tz=zone) if zone else pd.Timestamp(text),
        "$days": pd.offsets.Day,
        "$decimal": Decimal,
        "$dict": lambda *pairs: dict(pairs),
        "$interval": pd.Interval,
        "$period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
        "$time": time.fromisoformat,
        "$timedelta": _parse_timedelta,
        "$tuple": lambda *elements: elements,
        "$uuid": UUID,
    }
)


def _decode_object(mapping: dict[str, Any]) -> Any:
    """Return the value for a JSON object of the form {"$type": [arguments]}, and any other unchanged."""
    tag = next(iter(mapping), "")
    return _CONSTRUCTORS[tag](*mapping[tag]) if tag.startswith("$") else mapping


_DECODER = json.JSONDecoder(object_hook=_decode_object)


def build_index(values: list[Any], dtype: str) -> pd.Index:
    """Return `values` as an index of the named `dtype`, or of an inferred one if that name is ambiguous."""
    if dtype == "string[pyarrow]":  # pandas would resolve this name to StringDtype
        return pd.Index(values, dtype=pd.ArrowDtype(pa.string()))
    is_explicit = re.match(
        r"(?i)bool|u?int|float|double|str|large_string|datetime64|timedelta64|object", dtype
    )
    return pd.Index(values, dtype=dtype if is_explicit else None, tupleize_cols=False)
