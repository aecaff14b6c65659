"""Parse the time of day and the UTC offset in date-time texts.

Each text is split at its first colon. Both sides have few distinct values, which are parsed only once.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.order.text_formats import pick_example

_LOG_FORMAT_REWRITES = frozendict(
    {
        r"^(\d+[/-]?\pL{3}[/-]?\d+|\d{4}-\d\d-\d\d):": r"\1 ",  # Apache and SAS: a colon after the date
        r"^(.*) (\d+:\d\d:\d\d.*) (\d{4})$": r"\1 \3 \2",  # ctime: the year after the time
    }
)
_BEFORE_COLON = r"^(?P<date>.*?)(?:^|[,T_\s\pZ]+|,? at )(?P<hour>\d{1,6})$"
_AFTER_COLON = (
    r"(?i)^(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,9})0*)?)?[\s\pZ]*"
    r"(?:(?P<meridiem>[ap])\.?m\.?)?[\s\pZ]*(?P<zone>(?:Z|UTC|GMT)?(?:[+-]\d\d?:?(?:\d\d)?)?)$"
)
_UTC_OFFSET = r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"


def split_date_and_time(texts: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray, np.ndarray | None]:
    """Return the unparsed date, the time of day and the UTC offset (or None) of each of `texts`.

    The last two are timedelta64 arrays. A text without a time means midnight. Raises ValueError if a time
    is invalid, or if only some texts have an offset.
    """
    for regex, replacement in _LOG_FORMAT_REWRITES.items():
        if pc.match_substring_regex(texts[:1], regex).true_count:
            texts = pc.replace_substring_regex(texts, regex, replacement)
    sides = pc.split_pattern(texts, ":", max_splits=1)
    if len(sides.values) < 2 * len(texts):
        suffixes = pa.array([" 0:00", ""], texts.type).take(pc.subtract(pc.list_value_length(sides), 1))
        return split_date_and_time(pc.binary_join_element_wise(texts, suffixes, pa.scalar("", texts.type)))
    left, left_keys = _extract_fields(pc.list_element(sides, 0), _BEFORE_COLON)
    right, right_keys = _extract_fields(pc.list_element(sides, 1), _AFTER_COLON)
    hours = _parse_integer_field(left, "hour")[left_keys]
    is_12_hour = _has_field(right, "meridiem")[right_keys]
    is_duration = ~_has_field(left, "date")[left_keys] & _has_field(right, "second")[right_keys]
    is_invalid = (
        ~_has_field(left, "hour")[left_keys]
        | ~_has_field(right, "minute")[right_keys]
        | ((hours > 12) & is_12_hour)
        | ((hours > 24) & ~is_duration)
    )
    if is_invalid.any():
        raise ValueError(
            f"{pick_example(texts, is_invalid)!r} has no valid hour and minute. "
            "Correct it, or pass date_format."
        )
    has_offset = _has_field(right, "zone")
    if has_offset.any() and not has_offset.all():
        raise ValueError(
            f"{pick_example(texts, ~has_offset[right_keys])!r} has no UTC offset, but other values do. "
            "Add the offset."
        )
    nanos = pc.utf8_rpad(right.field("fraction"), 9, "0").cast(pa.int64()).to_numpy()
    past_hour = nanos.astype("m8[ns]") if (nanos % 1000).any() else (nanos // 1000).astype("m8[us]")
    past_hour += (60 * _parse_integer_field(right, "minute") + _parse_integer_field(right, "second")).astype(
        "m8[s]"
    )
    hours = hours - 12 * ((hours == 12) & is_12_hour) + 12 * _has_field(right, "meridiem", "p")[right_keys]
    return (
        left.field("date").dictionary_encode().take(left_keys),
        hours.astype("m8[h]") + past_hour[right_keys],
        parse_utc_offsets(right.field("zone"))[right_keys] if has_offset.any() else None,
    )


def parse_utc_offsets(texts: pa.Array) -> np.ndarray:
    """Return the UTC offset at the end of each of `texts` as timedelta64, or 0 if it has none."""
    fields, keys = _extract_fields(pc.utf8_slice_codeunits(texts, -6), _UTC_OFFSET)
    minutes = 60 * _parse_integer_field(fields, "hours") + _parse_integer_field(fields, "minutes")
    return np.where(_has_field(fields, "sign", "-"), -minutes, minutes).astype("m8[m]")[keys]


def _extract_fields(texts: pa.Array, regex: str) -> tuple[pa.StructArray, np.ndarray]:
    """Return the named groups of `regex` for each distinct text, and the index of each of `texts` into them.

    All groups are empty for a text that does not match.
    """
    encoded = texts.dictionary_encode()
    distinct = pc.replace_substring(
        encoded.dictionary, "days +", "days "
    )  # pandas prints "-1 days +23:00:00"
    return pc.extract_regex(distinct, regex), encoded.indices.to_numpy()


def _parse_integer_field(fields: pa.StructArray, name: str) -> np.ndarray:
    """Return the regex group `name` of `fields` as int64, with 0 where it is empty."""
    return pc.utf8_lpad(fields.field(name), 1, "0").cast(pa.int64()).to_numpy()


def _has_field(fields: pa.StructArray, name: str, expected: str | None = None) -> np.ndarray:
    """Return where the lowercased regex group `name` equals `expected`, or by default is non-empty."""
    field = fields.field(name)
    return np.asarray(pc.equal(pc.ascii_lower(field), expected) if expected else pc.not_equal(field, ""))
