"""Regular expressions for the supported number and date formats.

The format of a column is inferred only from which of these its texts match.
"""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# No decision depends on more than this many matching and non-matching texts per format, so a sample of
# that size gives each Dask partition the same format as the whole column.
FORMAT_SAMPLE_SIZE = 500
_MAX_MISMATCHES = 3

NUMBER_FORMATS = ("integer", "decimal point", "decimal comma")
# In a date format, " " stands for any separator and "_" for an optional one.
YEAR_FIRST_FORMATS = ("%y %m %d", "%y_%b_%d")  # never inferred, but they can make another format ambiguous
_DIGIT_DAY_FORMATS = ("%Y%m%d", "%d%m%Y", "%m%d%Y")
DIGIT_DATE_FORMATS = (  # their texts are also valid numbers
    *_DIGIT_DAY_FORMATS,
    *(f"{day_format}%H%M%S" for day_format in _DIGIT_DAY_FORMATS),
    *("%d%m%Y%H%M", "%m%d%Y%H%M", "%m.%Y"),
)
DATE_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y", *DIGIT_DATE_FORMATS),
    *("%Y_%b_%d", "%d_%b_%Y", "%b_%d %Y", "%d_%b_%y", "%b_%d %y", "%b_%Y", "%Y_%b"),
)

# T and D are placeholders for the thousands separator and the decimal separator.
_NUMBER = r"[+-]?(([1-9]\d\d?\d?|[1-9])((T\d{3})+|([\pZ'\x{2019}]\d{3})+)(D\d*)?|\d+(D\d*)?|D\d+)(e[+-]?\d+)?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_MONTH = r"(0?[1-9]|1[0-2])"
_OPTIONAL_WEEKDAY = r"(?:[,.\s\pZ]*\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b)?[,.\s\pZ]*"
_DIRECTIVE_REGEXES = frozendict(
    {
        "%Y": r"(\d{4})",
        "%y": r"(\d\d)",
        "%m": _MONTH,
        "%d": _DAY + r"(?:st|nd|rd|th)?(?: of)?",
        "%b": r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|[ety]|ust|t?ember|ober)?",
        **dict.fromkeys(("%H", "%M", "%S"), r"([0-5]\d)"),
        " ": r"[-/.,\s\pZ]+",
        "_": r"[-/.,\s\pZ]*",
        ".": r"\.",
    }
)


def _build_date_regex(date_format: str) -> str:
    """Return a regex for `date_format` with one capture group per directive."""
    regex = "".join(_DIRECTIVE_REGEXES[directive] for directive in re.findall("%?.", date_format))
    if date_format in DIGIT_DATE_FORMATS:  # require zero padding and a plausible year
        return regex.replace("0?", "0").replace(r"\d{4}", r"19\d\d|20\d\d")
    return _OPTIONAL_WEEKDAY + regex + _OPTIONAL_WEEKDAY


FORMAT_REGEXES = frozendict(
    {
        "decimal point": _NUMBER.replace("T", ",").replace("D", r"\."),
        "decimal comma": _NUMBER.replace("T", r"\.").replace("D", ","),
        "integer": r"[+-]?\d+",
        "duration": r"(-?\d+ days?\b.*)?",
        "quarter": r"\d{4}-?Q[1-4]",
        **{date_format: _build_date_regex(date_format) for date_format in DATE_FORMATS + YEAR_FIRST_FORMATS},
        # %d%m%y or %m%d%y; a month and year such as 012024 matches too
        "six-digit date": rf"({_DAY}(0[1-9]|1[0-2])|{_MONTH}(0[1-9]|[12]\d|3[01]))[0-37-9]\d",
        # any of DIGIT_DATE_FORMATS, with or without its leading zero
        "digit date": "|".join(
            re.sub(r"^\(0", "(0?", _build_date_regex(date_format)) for date_format in DIGIT_DATE_FORMATS
        ),
    }
)


def match_format(texts: pa.Array, format_name: str) -> pa.BooleanArray:
    """Return a mask of the `texts` that fully match `FORMAT_REGEXES[format_name]`, ignoring case."""
    return pc.match_substring_regex(texts, f"(?i)^(?:{FORMAT_REGEXES[format_name]})$")


def all_match_format(texts: pa.Array, format_name: str) -> bool:
    """Return whether all `texts` match `format_name`. The first is tried alone, to fail fast."""
    return not any(match_format(sample, format_name).false_count for sample in (texts[:1], texts))


def nearly_all_match_format(texts: pa.Array, format_name: str) -> bool:
    """Return whether at least half of `texts` match `format_name`, and at most `_MAX_MISMATCHES` do not."""
    matches = match_format(texts, format_name)
    return matches.false_count <= min(matches.true_count, _MAX_MISMATCHES)


def resemble_digit_dates(texts: pa.Array) -> bool:
    """Return whether `texts` are dates such as 20240131 rather than numbers. Some may be invalid."""
    if not match_format(texts[:FORMAT_SAMPLE_SIZE], "digit date").true_count:
        return False
    matches = match_format(texts, "digit date")
    return matches.false_count <= min(matches.true_count, FORMAT_SAMPLE_SIZE - 1)


def find_six_digit_date(texts: pa.Array) -> str | None:
    """Return an example if nearly all `texts` could be six-digit dates such as 310124, and otherwise None.

    Counters, which share their first four digits, and months such as 201201 do not count as such dates.
    """
    if match_format(texts[:FORMAT_SAMPLE_SIZE], "six-digit date").false_count > _MAX_MISMATCHES:
        return None
    dates = texts.filter(match_format(texts, "six-digit date")).to_pylist()
    prefixes = {text.zfill(6)[:4] for text in dates}
    if len(texts) - len(dates) > min(len(dates) // 2, _MAX_MISMATCHES) or len(prefixes) < 2:
        return None
    return min((text for text in dates if len(text) == 6 and text[:2] not in ("19", "20")), default=None)


def find_mismatched_text(texts: pa.Array) -> str:
    """Return one of `texts` that does not match the format that most of them match."""
    formats = (
        DIGIT_DATE_FORMATS
        if resemble_digit_dates(texts)
        else ("decimal point", "decimal comma", "duration", "quarter", *DATE_FORMATS)
    )
    candidates = [name for name in formats if match_format(texts[:FORMAT_SAMPLE_SIZE], name).true_count]
    matches = max(
        (match_format(texts, name) for name in candidates or formats[:1]), key=lambda mask: mask.true_count
    )
    # All may match a number format, as the date in "10.30 16:49" does.
    return pick_example(texts, pc.invert(matches) if matches.false_count else matches)


def pick_example(texts: pa.Array, mask: Any) -> str:
    """Return the smallest of the `texts` that `mask` selects, so that errors do not depend on row order."""
    return pc.min(texts.filter(mask)).as_py()
