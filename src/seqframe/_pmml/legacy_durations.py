"""Durations in files of formats 1 and 2, which were counted as pandas' lenient parser read them."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd

from seqframe._encoding import get_calendar_period, normalize_units, parse_duration, to_nanos
from seqframe._options import ARGUMENTS, ValueKind


def convert_legacy_duration(name: str, value: Any) -> Any:
    """Return the stored `value` of the argument `name`, respelled if it is a duration now read otherwise."""
    is_duration = name == "freq" or ARGUMENTS[name].kind is ValueKind.DURATION
    if not (is_duration and isinstance(value, str) and re.search("[A-Za-z:]", value)):
        return value
    if name == "freq" and get_calendar_period(value):
        return value
    try:
        duration = pd.Timedelta(value if value.startswith("P") else normalize_units(value))
    except ValueError, OverflowError:  # such as a bare unit, which is read as before
        return value
    with suppress(ValueError):
        if parse_duration(value) == to_nanos(duration):
            return value
    return str(duration)
