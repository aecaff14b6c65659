"""Parse order values given as text into numbers, dates, datetimes or durations."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding.order.durations import parse_duration
from seqframe._encoding.order.partial_years import parse_times, require_certain_order
from seqframe._encoding.order.text_formats import (
    DATE_FORMATS,
    DIGIT_DATE_FORMATS,
    FORMAT_REGEXES,
    NUMBER_FORMATS,
    YEAR_FIRST_FORMATS,
    all_match_format,
    find_mismatched_text,
    find_six_digit_date,
    nearly_all_match_format,
    pick_example,
    resemble_digit_dates,
)
from seqframe._encoding.order.time_of_day import parse_utc_offsets, split_date_and_time

_TIME_DIRECTIVES = re.compile(r"([ ,T_]+|,? at )%[HI]:%M(:%S([.,]%f)?)? ?(%p)? ?(%z)?$")
_MISPARSED_MONTH_SPAN = np.timedelta64(27 * 365, "D")  # the minimum span of a month's days parsed as years


class ParsedTexts(NamedTuple):
    """The parsed values of a column of texts."""

    kind: Literal["integer", "float", "date", "datetime", "timedelta"]
    values: np.ndarray  # datetimes are in local time
    utc_offsets: np.ndarray | None = None  # timedelta64, if the texts specify them
    text_format: str | None = None  # the key of `FORMAT_REGEXES` that was inferred, if any


class AmbiguousFormatError(ValueError):
    """The texts match two formats that give different values."""


def parse_order_texts(
    texts: pa.LargeStringArray, date_format: str | None, preferred_format: str | None = None
) -> ParsedTexts:
    """Parse the trimmed `texts` with the strptime `date_format`, or with one inferred format if it is None.

    Inference chooses `preferred_format`, the `text_format` of an earlier result, if all texts match it.
    Raises ValueError if a text does not match, and AmbiguousFormatError if inference is ambiguous.
    """
    if date_format in (None, "ISO8601"):
        return _parse_by_distinct_date(texts, None, preferred_format)
    date_format = str(date_format)
    day_format = _TIME_DIRECTIVES.sub("", date_format)
    if not re.search(":|%[cXTHIzZ]", day_format):
        with suppress(ValueError):  # same result as below, but strptime parses each date only once
            return _parse_by_distinct_date(texts, day_format)
    times = _parse_with_strptime(texts, date_format)
    if not re.search("%[zZ]", date_format):
        return ParsedTexts("datetime", times)
    if "%z" in date_format[:-2]:  # the offset is not at the end, so extract it
        prefix, suffix = (re.sub("%.", ".*?", re.escape(side)) for side in date_format.split("%z", 1))
        texts = pc.replace_substring_regex(texts, rf"(?i)^{prefix}(Z|[+-]\d\d:?\d\d){suffix}$", r"\1")
    utc_offsets = parse_utc_offsets(texts)
    return ParsedTexts("datetime", times + utc_offsets, utc_offsets)


def _parse_by_distinct_date(
    texts: pa.Array, day_format: str | None, preferred_format: str | None = None
) -> ParsedTexts:
    """Parse `texts` by splitting off any time of day and parsing each distinct date once.

    `day_format` is the strptime format of the dates. If it is None, the format is inferred, and the texts
    may also be numbers or durations.
    """
    if day_format in (None, "%Y-%m-%d") and len(texts) and (parsed := _parse_iso8601(texts)):
        return parsed
    time_of_day = utc_offsets = None
    if any(pc.match_substring(sample, ":").true_count for sample in (texts[:1], texts)):
        date_texts, time_of_day, utc_offsets = split_date_and_time(texts)
    elif day_format is None and (number_format := _infer_number_format(texts, preferred_format)):
        return _parse_numbers(texts, number_format)._replace(text_format=number_format)
    else:
        date_texts = texts.dictionary_encode()
    dates, text_format = (
        _infer_and_parse_dates(date_texts.dictionary, preferred_format)
        if day_format is None
        else (_parse_with_strptime(date_texts.dictionary, day_format), None)
    )
    if text_format:
        require_certain_order(dates, text_format)
    times = dates[date_texts.indices.to_numpy()]
    if time_of_day is not None:
        times = (pd.Index(times) + time_of_day).to_numpy()  # unlike numpy, pandas checks for overflow
    if dates.dtype.kind == "M":
        is_date = time_of_day is None and (dates == dates.astype("M8[D]")).all()
        return ParsedTexts("date" if is_date else "datetime", times, utc_offsets, text_format)
    if utc_offsets is not None and (utc_offsets != utc_offsets[0]).any():
        raise ValueError("the times have different UTC offsets but no dates. Prefix each time with its date.")
    return ParsedTexts("timedelta", times)


def _parse_iso8601(texts: pa.Array) -> ParsedTexts | None:
    """Parse ISO 8601 `texts` with Arrow's fast cast. Return None if any has another format."""
    for arrow_type in (pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("us", "ns")):
        with suppress(pa.ArrowInvalid, OverflowError):
            texts[:1000].cast(arrow_type)  # fail fast
            times = texts.cast(arrow_type).to_numpy()
            if arrow_type.tz:
                utc_offsets = parse_utc_offsets(texts)
                return ParsedTexts("datetime", times + utc_offsets, utc_offsets)
            return ParsedTexts("datetime" if pc.max(pc.binary_length(texts)).as_py() > 10 else "date", times)
    return None


def _infer_number_format(texts: pa.Array, preferred_format: str | None) -> str | None:
    """Return the one of `NUMBER_FORMATS` that `texts` have, or None if they are not numbers."""
    has_only_digits = not pc.ascii_is_decimal(texts).false_count
    if preferred_format in NUMBER_FORMATS and (has_only_digits or all_match_format(texts, preferred_format)):
        return preferred_format
    if resemble_digit_dates(texts):
        return None
    if example := find_six_digit_date(texts):
        raise AmbiguousFormatError(
            f"values such as {example!r} could be numbers or dates. Pass date_format, such as '%d%m%y', or "
            "convert the column to numbers."
        )
    return "integer" if has_only_digits else _infer_decimal_separator(texts)


def parse_number_texts(texts: pa.Array) -> np.ndarray | None:
    """Return `texts` as float64, or None unless they are numbers in one of `NUMBER_FORMATS`.

    Raises AmbiguousFormatError if a separator could mark decimals or thousands.
    """
    number_format = _infer_decimal_separator(texts)
    return _normalize_numbers(texts, number_format).cast(pa.float64()).to_numpy() if number_format else None


def _infer_decimal_separator(texts: pa.Array) -> str | None:
    """Return "decimal point" or "decimal comma", whichever `texts` have, or None if they are not numbers."""
    if not all_match_format(texts, "decimal point"):
        return "decimal comma" if all_match_format(texts, "decimal comma") else None
    has_comma = pc.match_substring(texts, ",")
    has_point = pc.match_substring(texts, ".")
    # If every text has a point, both readings give the same order, and it is taken as a decimal point.
    is_point_doubtful = has_point.true_count and has_point.false_count
    if (has_comma.true_count or is_point_doubtful) and all_match_format(texts, "decimal comma"):
        raise AmbiguousFormatError(
            f"the comma in {pick_example(texts, has_comma)!r} could separate decimals or thousands. "
            "Remove it if it separates thousands, or else replace it with a point and use astype(float)."
            if has_comma.true_count
            else f"the point in {pick_example(texts, has_point)!r} could separate decimals or thousands. "
            "Remove it if it separates thousands, or else convert the column with astype(float)."
        )
    return "decimal point"


def _normalize_numbers(texts: pa.Array, number_format: str) -> pa.Array:
    """Return `texts`, which match `number_format`, with a decimal point and no thousands separators."""
    if number_format == "decimal comma":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
    if pc.match_substring_regex(texts, r"[^\d.eE-]").true_count:
        texts = pc.replace_substring_regex(texts, r"[^\d.eE-]", "")
    return texts


def _parse_numbers(texts: pa.Array, number_format: str) -> ParsedTexts:
    """Parse `texts`, which match `number_format`, as integers or floats."""
    if pc.ascii_is_decimal(texts).false_count:
        texts = _normalize_numbers(texts, number_format)
        if not all_match_format(texts, "integer"):
            return ParsedTexts("float", _parse_floats(texts))
    for arrow_type in pa.int64(), pa.uint64():
        with suppress(pa.ArrowInvalid):
            return ParsedTexts("integer", texts.cast(arrow_type).to_numpy())
    raise ValueError(
        "the integers do not fit in 64 bits. Subtract their minimum, or replace them with ranks."
    )


def _parse_floats(texts: pa.Array) -> np.ndarray:
    """Parse `texts` as float64. Raises ValueError if two different numbers round to the same float."""
    floats = texts.cast(pa.float64()).to_numpy()
    if pc.max(pc.binary_length(texts)).as_py() > 15:  # float64 distinguishes all numbers of up to 15 digits
        pairs = pd.DataFrame({"float": floats, "text": texts.to_pandas()})
        pairs = pairs[pairs.duplicated("float", keep=False)].drop_duplicates()
        first_texts: dict[float, str] = {}
        for number, text in pairs[pairs.duplicated("float", keep=False)].itertuples(index=False):
            if Decimal(first_texts.setdefault(number, text)) != Decimal(text):
                n_decimals = pc.max(pc.binary_length(pc.replace_substring_regex(texts, r"^[^.]*\.?", "")))
                raise ValueError(
                    f"{first_texts[number]} and {text} differ by less than a float can represent. Convert "
                    f"them to integers in a finer unit, as with "
                    f".map(lambda x: int(Decimal(x) * 10**{n_decimals}))."
                )
    return floats


def _infer_and_parse_dates(texts: pa.Array, preferred_format: str | None) -> tuple[np.ndarray, str | None]:
    """Parse `texts` as durations, quarters, or dates in the first of `DATE_FORMATS` that they all match.

    Returns the values and their date format, if any. Unless the texts match `preferred_format`, raises
    AmbiguousFormatError if another matching format gives different, plausible dates.
    """
    if all_match_format(texts, "duration"):
        return _parse_day_counts(texts), None
    if all_match_format(texts, "quarter"):
        return pd.PeriodIndex(texts.to_pylist(), freq="Q").start_time.to_numpy(), None
    if preferred_format in DATE_FORMATS and all_match_format(texts, preferred_format):
        return _require_valid_dates(texts, _parse_known_format(texts, preferred_format)), preferred_format
    # Year-first formats tolerate mismatches, or one invalid date would silently select another format.
    dates_by_format = {
        name: _parse_known_format(texts, name)
        for name in (DIGIT_DATE_FORMATS if resemble_digit_dates(texts) else DATE_FORMATS + YEAR_FIRST_FORMATS)
        if (nearly_all_match_format if name in YEAR_FIRST_FORMATS else all_match_format)(texts, name)
    }
    date_format = next((name for name in dates_by_format if name in DATE_FORMATS), None)
    if date_format is None:
        raise ValueError(
            f"cannot parse {find_mismatched_text(texts)!r}: no number or date format matches both it and "
            "the other values. Correct it, pass date_format (such as '%d/%m/%Y', or '%b %d %H:%M:%S' for "
            "times without a year), or convert the column to numbers or an ordered categorical."
        )
    dates = _require_valid_dates(texts, dates_by_format.pop(date_format))
    for other_format, other_dates in dates_by_format.items():
        differs = dates != other_dates
        if differs.any() and _is_plausible_alternative(other_format, other_dates, dates):
            differs_validly = differs & ~np.isnat(other_dates)
            example = pick_example(texts, differs_validly if differs_validly.any() else differs)
            separator = [*re.findall(r"\W+", example), ""][0]
            first, second = (
                name.replace("_", " ").replace(" ", separator) for name in (date_format, other_format)
            )
            raise AmbiguousFormatError(
                f"dates such as {example!r} match both {first!r} and {second!r}. Pass one as date_format."
            )
    return dates, date_format


def _parse_day_counts(texts: pa.Array) -> np.ndarray:
    """Parse `texts`, which are empty or start with a number of days, to timedelta64."""
    for text in texts.filter(pc.match_substring_regex(texts, r"(?i)days?.*\d")).to_pylist():
        try:
            parse_duration(text)  # pandas would ignore what it does not understand
        except ValueError:
            raise ValueError(f"{text!r} is not a duration. Write it as in '1 days 01:30:00'.") from None
    return pd.to_timedelta(texts.to_pandas().replace("", "0s")).to_numpy()


def _require_valid_dates(texts: pa.Array, dates: np.ndarray) -> np.ndarray:
    """Return `dates`, which were parsed from `texts`. Raises ValueError if one is NaT."""
    if np.isnat(dates).any():
        raise ValueError(
            f"{pick_example(texts, np.isnat(dates))!r} is not a valid date. Correct it, or leave it empty."
        )
    return dates


def _is_plausible_alternative(other_format: str, other_dates: np.ndarray, dates: np.ndarray) -> bool:
    """Return whether `other_dates`, parsed with `other_format`, could be the intended values of `dates`.

    Any text like 31/01/24 also matches a year-first format. That is implausible if it spreads the dates over
    a much longer span, unless they all fall on the first or last day of a month.
    """
    index = pd.DatetimeIndex(other_dates)
    if other_format not in YEAR_FIRST_FORMATS or (index.is_month_start | index.is_month_end).all():
        return True
    min_implausible_span = max(1.5 * np.ptp(dates), _MISPARSED_MONTH_SPAN * ("%b" not in other_format))
    return not np.fmax.reduce(other_dates) - np.fmin.reduce(other_dates) >= min_implausible_span


def _parse_known_format(texts: pa.Array, date_format: str) -> np.ndarray:
    """Parse `texts` with `date_format`, a key of `FORMAT_REGEXES`, to datetime64. Invalid dates are NaT."""
    directives = re.findall("%.", date_format)
    backreferences = " ".join(f"\\{index + 1}" for index in range(len(directives)))
    normalized = pc.replace_substring_regex(texts, f"(?i)^{FORMAT_REGEXES[date_format]}$", backreferences)
    return pd.to_datetime(normalized.to_pandas(), format=" ".join(directives), errors="coerce").to_numpy(
        "M8[s]"
    )


def _parse_with_strptime(texts: pa.Array, date_format: str) -> np.ndarray:
    """Parse `texts` with the user's `date_format` to datetime64, in UTC if the format has a time zone."""
    strings = texts.to_pandas()
    try:
        if "%" not in date_format:  # pandas' "mixed" would guess a format for each text
            raise ValueError("it has no directive such as %d")
        if "%M" in date_format and not re.search("%[HIS]", date_format):
            raise ValueError("%M is the minute, and %m is the month")
        if re.fullmatch("(%[YymdHMS])+", date_format):  # restore leading zeros lost in a numeric column
            strings = strings.str.zfill(len(date_format) + 2 * date_format.count("%Y"))
        times = parse_times(strings, date_format)
    except (ValueError, re.error) as error:
        raise ValueError(f"date_format={date_format!r} is not a valid strptime format ({error}).") from None
    is_invalid = times.isna() | strings.isin(["now", "today"])  # pandas accepts these under any format
    if is_invalid.any():
        raise ValueError(
            f"{pick_example(texts, is_invalid.to_numpy())!r} does not match date_format={date_format!r}. "
            "Correct the value or the format."
        )
    require_certain_order(times.to_numpy(), date_format)
    return times.to_numpy()
