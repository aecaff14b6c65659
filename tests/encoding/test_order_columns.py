"""Encoding of order columns of every dtype, and conversion of times and durations to and from ticks."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from seqframe._encoding.encoder import encode_table
from seqframe._encoding.order.time_encoding import TimeEncoding
from seqframe._options import Options
from tests.support.encoding import BERLIN, encode_order_values, make_arrow_array, round_trip_times

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


EARLY = datetime(2024, 1, 5, 9)
LATE = datetime(2024, 2, 1)
TIMESTAMPS = pd.DatetimeIndex([LATE, None, EARLY])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2**63 - 1, -(2**63)], [-(2**63), 2**63 - 1]),
        (np.array([2**64 - 1, 0], np.uint64), [0, 2**64 - 1]),
        (pd.array([2**60 + 1, None, 2**60], "Int64"), [2**60, 2**60 + 1]),
        (make_arrow_array([2**60 + 1, None, 2**60]), [2**60, 2**60 + 1]),
        (pd.Series([2**60 + 1, None, 2**60], dtype=object), [2**60, 2**60 + 1]),
        ([0.5, -0.0, np.nan, 0.0, -2.5, -1e300], [-1e300, -2.5, 0, 0.5]),
        (np.array([0.8, np.nan, 0.1], np.float32), [0.1, 0.8]),
        (make_arrow_array([0.8, np.nan, None, 0.1], pa.float32()), [0.1, 0.8]),
        ([Decimal("10.5"), Decimal("9")], [9, 10.5]),
        (make_arrow_array([Decimal("10.5"), Decimal("9")]), [9, 10.5]),
        *((TIMESTAMPS.as_unit(unit), [EARLY, LATE]) for unit in ("s", "ms", "us", "ns")),
        (TIMESTAMPS.tz_localize(BERLIN), [pd.Timestamp(EARLY, tz=BERLIN), pd.Timestamp(LATE, tz=BERLIN)]),
        (
            make_arrow_array(TIMESTAMPS.tz_localize(BERLIN)),
            [pd.Timestamp(EARLY, tz=BERLIN), pd.Timestamp(LATE, tz=BERLIN)],
        ),
        (pd.Series([LATE, None, EARLY], dtype=object), [EARLY, LATE]),
        (pd.Categorical(TIMESTAMPS), [EARLY, LATE]),
        (np.array(["9999-12-31", "1500-01-01"], "M8[s]"), [datetime(1500, 1, 1), datetime(9999, 12, 31)]),
        ([date(9999, 12, 31), None, date(2024, 1, 5)], [date(2024, 1, 5), date(9999, 12, 31)]),
        (make_arrow_array([date(2024, 2, 1), None, date(2024, 1, 5)]), [date(2024, 1, 5), date(2024, 2, 1)]),
        (
            [pd.Timestamp("2024-01-01 09:00Z"), pd.Timestamp("2024-01-01 10:00+02:00")],
            [pd.Timestamp("2024-01-01 08:00Z"), pd.Timestamp("2024-01-01 09:00Z")],
        ),
        (pd.to_timedelta(["2h", None, "-1h"]), [pd.Timedelta("-1h"), pd.Timedelta("2h")]),
        (make_arrow_array([timedelta(2), timedelta(1)]), [pd.Timedelta("1D"), pd.Timedelta("2D")]),
        ([time(10), time(9, 30)], [pd.Timedelta("9.5h"), pd.Timedelta("10h")]),
        (
            pd.PeriodIndex(["2024-03", None, "2023-12"], freq="M"),
            [pd.Period("2023-12"), pd.Period("2024-03")],
        ),
        (pd.Categorical(["high", None, "low"], ["low", "mid", "high"], ordered=True), ["low", "high"]),
        (pd.Categorical(["10", "9"], ["10", "9", "unused"]), [9, 10]),
        (["10", " 9 ", "", "NA", None, "-1", "+3", "007"], [-1, 3, 7, 9, 10]),
        ([str(2**64 - 1), "1"], [1, 2**64 - 1]),
        (["10.5", "9", "1e3", ".5", "0.125"], [0.125, 0.5, 9, 10.5, 1000]),
        (["10,5", "9", "1,250", "1.000,5"], [1.25, 9, 10.5, 1000.5]),
        (["1,234,567", "1,000", "999"], [999, 1000, 1234567]),
        (["20241301", "20240001"], [20240001, 20241301]),
        (["1 days 02:00:00", "0 days 03:00:00"], [pd.Timedelta("3h"), pd.Timedelta("26h")]),
        (["1/13/2024,\u00a0 1:05\u202fPM"], [pd.Timestamp("2024-01-13 13:05")]),
        (["1:05 PM", "12:30 am"], [pd.Timedelta("30min"), pd.Timedelta("785min")]),
        (["02.2024", "11.2023"], [date(2023, 11, 1), date(2024, 2, 1)]),
        (["Feb 2024", "Nov 2023"], [date(2023, 11, 1), date(2024, 2, 1)]),
        (["2024Q1", "2023Q4"], [date(2023, 10, 1), date(2024, 1, 1)]),
        (["21st of Sept. 2024", "2nd of May 2024"], [date(2024, 5, 2), date(2024, 9, 21)]),
        (["1/13/2024 9:05", "1/2/2024"], [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-13 09:05")]),
        (["01/01/2024", "02/02/2024"], [date(2024, 1, 1), date(2024, 2, 2)]),
        (["2024-01-01 00:00:00.000000001+01:00"], [pd.Timestamp("2024-01-01 00:00:00.000000001+01:00")]),
        (
            ["2024-10-27T02:10+01:00", "2024-10-27T02:30+02:00"],
            [pd.Timestamp("2024-10-27 00:30Z"), pd.Timestamp("2024-10-27 01:10Z")],
        ),
    ],
)
def test_order_values_sort_by_parsed_value(values, expected):
    assert round_trip_times(values) == expected


SAMPLE_TIMES = pd.date_range("2023-11-20 00:07", periods=40, freq="83h")
DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%y",
    "%m/%d/%y",
    "%d %B %Y",
]
DATE_FORMATS += ["%b %d, %Y", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y", "%d. %m. %Y", "%Y%m%d", "%d%m%Y"]


@pytest.mark.parametrize("day", DATE_FORMATS)
@pytest.mark.parametrize("time_format", ["", " %H:%M", "T%H:%M:%S.%f", ", %I:%M:%S %p", " %H:%M:%S %z"])
def test_common_date_formats_are_inferred(day, time_format):
    timestamps = SAMPLE_TIMES.tz_localize(BERLIN) if "%z" in time_format else SAMPLE_TIMES
    expected = list(timestamps if time_format else timestamps.date)
    assert round_trip_times(timestamps.strftime(day + time_format)[::-1]) == expected
    assert (
        round_trip_times(timestamps.strftime(day + time_format)[::-1], date_format=day + time_format)
        == expected
    )


@pytest.mark.parametrize(
    "date_format",
    ["%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S", "%d%b%y:%H:%M:%S", "%Y%m%d%H%M%S", "%d%m%Y%H%M"],
)
def test_log_timestamp_formats_are_inferred(date_format):
    assert round_trip_times(SAMPLE_TIMES.strftime(date_format)) == list(SAMPLE_TIMES)


@pytest.mark.parametrize("freq", ["M", "W", "15min", "2D"])
def test_consecutive_periods_differ_by_one_tick(freq):
    assert (
        np.diff(encode_order_values(pd.period_range("2024-01-02", periods=2, freq=freq)).database.times) == 1
    )


def test_date_format_resolves_ambiguity():
    assert round_trip_times([date(2024, 1, 2)], date_format="%d/%m/%Y") == [date(2024, 1, 2)]
    assert round_trip_times(["01/02/2024", "02/01/2024"], date_format="%d/%m/%Y") == [
        date(2024, 1, 2),
        date(2024, 2, 1),
    ]
    assert round_trip_times([20240201, None, 20240131], date_format="%Y%m%d") == [
        date(2024, 1, 31),
        date(2024, 2, 1),
    ]


@pytest.mark.parametrize(
    ("values", "arguments", "message"),
    [
        (["01/02/2024", "03/02/2024"], {}, "'%d/%m/%Y' and '%m/%d/%Y'.*date_format"),
        (["24-01-15", "24-01-20", "24-02-03"], {}, "'%d-%m-%y' and '%y-%m-%d'.*date_format"),
        (["13/01/2024", "01/13/2024"], {}, "date_format"),
        (["2024-01-05", "2024-01-06", "13/01/2024"], {}, "'13/01/2024'.*date_format"),
        (["2024-01-05", "2024-02-30"], {}, "'2024-02-30'"),
        (["1", "2", "two"], {}, "'two'"),
        (["low", "high"], {}, "ordered categorical"),
        (["Jan 24", "Feb 03"], {}, "date_format"),
        (["1,250", "999"], {}, "decimals or thousands"),
        (["2024-01-05 10:00Z", "2024-01-05 11:00"], {}, "no UTC offset"),
        (["2024-01-05 25:00"], {}, "hour"),
        (["2024-01-05", "x"], {"date_format": "%Y-%m-%d"}, "'x' does not match date_format"),
        (["2024-01-05"], {"date_format": "%Q"}, "date_format='%Q'"),
        (pd.PeriodIndex(["2024-01-01", "2024-01-02"], freq="2D"), {}, "overlap"),
        ([1, 2**70], {}, "64 bits"),
        ([1, np.inf], {}, "infinite"),
        (["1", "1e999"], {}, "infinite"),
        ([{"a": 1}], {}, "unhashable"),
        ([1, 2], {"freq": "D"}, "freq='D' requires times"),
        *(
            (TIMESTAMPS, {"freq": freq}, "cannot floor the times to freq=")
            for freq in ("B", "0D", "-1h", "5", "", 5, "W-XYZ")
        ),
    ],
)
def test_invalid_order_raises_descriptive_error(values, arguments, message):
    with pytest.raises(ValueError, match=f"order='t': .*{message}"):
        encode_order_values(values, **arguments)


@pytest.mark.parametrize(
    ("freq", "expected"),
    [
        ("15min", "2024-05-15 13:45"),
        ("H", "2024-05-15 13:00"),
        ("250ms", "2024-05-15 13:47:10"),
        ("d", "2024-05-15"),
        (timedelta(1), "2024-05-15"),
        ("7D", "2024-05-09"),
        ("W", "2024-05-13"),
        ("W-SAT", "2024-05-12"),
        *((freq, "2024-05-01") for freq in ("M", "MS", "ME", pd.offsets.MonthBegin(), "QS-FEB")),
        ("Q", "2024-04-01"),
        ("6MS", "2024-01-01"),
        ("Y", "2024-01-01"),
    ],
)
@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_freq_floors_in_local_time(freq, expected, zone):
    values = pd.DatetimeIndex(["2024-05-15 13:47:10", None], tz=zone).as_unit("s")
    assert round_trip_times(values, freq=freq) == [pd.Timestamp(expected, tz=zone)]


def test_only_daily_freq_ignores_dst_transitions():
    values = pd.DatetimeIndex(["2024-10-21 00:30", "2024-10-28 00:30"], tz=BERLIN)
    for column in values, values.astype(str):
        assert np.diff(encode_order_values(column, freq="D").database.times) == pd.Timedelta("7D").value
        assert np.diff(encode_order_values(column, freq="h").database.times) == pd.Timedelta("7D1h").value


def test_flooring_handles_ambiguous_and_nonexistent_times():
    repeated = pd.DatetimeIndex(["2024-10-27 00:30Z", "2024-10-27 01:30Z"]).tz_convert(BERLIN)
    assert [timestamp.value for timestamp in round_trip_times(repeated, freq="h")] == [
        timestamp.value for timestamp in repeated - pd.Timedelta("30min")
    ]
    skipped = pd.DatetimeIndex(["2018-11-04 12:00"], tz="America/Sao_Paulo")
    assert round_trip_times(skipped, freq="D") == [pd.Timestamp("2018-11-04 01:00", tz="America/Sao_Paulo")]


def test_new_data_uses_the_model_time_encoding_if_exact():
    seconds_codebook = encode_order_values(TIMESTAMPS.as_unit("s").tz_localize(BERLIN)).codebook
    precise_time = pd.Timestamp("2024-01-01 00:00:00.000000001", tz=BERLIN)
    for values in (
        [precise_time],
        [precise_time.tz_convert("UTC")],
        [precise_time.tz_localize(None)],
        [str(precise_time)],
    ):
        assert (
            encode_order_values(values, seconds_codebook).codebook.time_encoding
            == seconds_codebook.time_encoding
        )
        assert round_trip_times(values, seconds_codebook) == [precise_time]
    far_future_codebook = encode_order_values([date(9999, 1, 1)]).codebook
    assert (
        encode_order_values(TIMESTAMPS.as_unit("ns"), far_future_codebook).codebook.time_encoding.unit
        == far_future_codebook.time_encoding.unit
        == "us"
    )
    assert round_trip_times([precise_time], far_future_codebook) == [precise_time]
    assert encode_order_values([1, 2], encode_order_values([0.5]).codebook).database.times.dtype == np.float64
    assert round_trip_times([0.5], encode_order_values([1]).codebook) == [0.5]
    category_codebook = encode_order_values(
        pd.Categorical(["low"], ["low", "mid", "high"], ordered=True)
    ).codebook
    assert encode_order_values(["high", "low"], category_codebook).database.times.tolist() == [0, 2]
    period_codebook = encode_order_values(pd.PeriodIndex(["2024-01"], freq="M")).codebook
    assert (
        round_trip_times(TIMESTAMPS, period_codebook)
        == round_trip_times(["2024-02", "2024-01"], period_codebook)
        == list(TIMESTAMPS[::-2].to_period("M"))
    )
    with pytest.raises(TypeError, match="model's time bounds"):
        encode_order_values([1], seconds_codebook, max_gap="1D")


@pytest.mark.parametrize(
    "day",
    [
        "1D",
        "1d",
        "24H",
        "1 day",
        "P1D",
        "24:00:00",
        pd.Timedelta(days=1),
        timedelta(1),
        np.timedelta64(1, "D"),
    ],
)
def test_equivalent_durations_encode_equally(day):
    assert TimeEncoding("datetime", "s").encode_bounds(Options("g", max_gap=day)).max_gap == 86_400


def test_lower_bounds_round_up_and_upper_bounds_down():
    def encode_gaps(encoding, min_gap, max_gap):
        return encoding.encode_bounds(Options("g", min_gap=min_gap, max_gap=max_gap)).gap_range

    assert encode_gaps(TimeEncoding("integer"), 0.5, "2.5") == (1, 2)
    assert encode_gaps(TimeEncoding("integer"), 2**60 + 1, np.inf) == (2**60 + 1, 2**64)
    assert encode_gaps(TimeEncoding("float"), np.float32(0.1), Decimal("0.3")) == (0.1, 0.3)
    assert encode_gaps(TimeEncoding("datetime", "s"), "1 week", pd.offsets.Day(8)) == (7 * 86_400, 8 * 86_400)
    assert encode_gaps(TimeEncoding("timedelta", "s"), "1ns", "2999ms") == (1, 2)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        *(("datetime", {"max_gap": unitless}, "max_gap=.* needs a unit") for unitless in (7, "7", 0.5)),
        *(
            ("datetime", {"window": invalid}, "window=.* not a fixed duration")
            for invalid in ("1M", "soon", pd.NaT, True)
        ),
        *(
            ("integer", {"max_gap": invalid}, "max_gap=.* must be a number")
            for invalid in ("7D", pd.Timedelta("1D"), np.nan, True)
        ),
        ("positions", {"max_gap": "7D"}, "no order is given"),
        ("datetime", {"min_lead": "-1D"}, "min_lead must be 0 or more"),
        ("float", {"min_gap": np.inf}, "min_gap must be finite"),
        ("datetime", {"min_gap": "2D", "max_gap": "47h"}, "min_gap='2D' exceeds max_gap"),
    ],
)
def test_invalid_bounds_raise_descriptive_error(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        TimeEncoding(kind).encode_bounds(Options("g", **arguments))


@pytest.mark.parametrize(
    ("values", "arguments"),
    [
        ([5, 9], {}),
        ([0.1, 0.2], {}),
        (np.array([1, 2**64 - 1], np.uint64), {}),
        (TIMESTAMPS, {}),
        (TIMESTAMPS.tz_localize(BERLIN), {}),
        (TIMESTAMPS.tz_localize(BERLIN), {"freq": "D"}),
        (TIMESTAMPS.dropna().date, {}),
        (TIMESTAMPS - EARLY, {}),
        (TIMESTAMPS.to_period("M"), {}),
        (pd.period_range("2024-01-02", periods=3, freq="2D"), {}),
        (pd.Categorical(["a", "b"], ["b", "a"], ordered=True), {}),
    ],
)
def test_encode_time_inverts_decode_times(values, arguments):
    encoded = encode_order_values(values, **arguments)
    encoding = encoded.codebook.time_encoding
    ticks = encoded.database.times.tolist()
    assert [encoding.encode_time(value) for value in encoding.decode_times(encoded.database.times)] == ticks
    assert [
        encoding.encode_time(str(value)) for value in encoding.decode_times(encoded.database.times)
    ] == ticks
    with pytest.raises(ValueError, match="at='never'"):
        encoding.encode_time("never")


def test_decode_durations_handles_nan_and_overflow():
    assert list(pd.Index(TimeEncoding("datetime", "s").decode_durations(np.array([1.5, np.nan])))) == [
        pd.Timedelta("1.5s"),
        pd.NaT,
    ]
    assert pd.Index(TimeEncoding("datetime").decode_durations(np.array([1e19])))[0] == timedelta(
        seconds=10**10
    )
    assert TimeEncoding("integer").decode_durations(np.array([2.5])).tolist() == [2.5]


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("freq", ["3h", "6h", "12h"])
def test_interval_containing_a_dst_transition_is_one_event(day, freq):
    timestamps = pd.date_range(day, f"{day} 23:59", freq="20min", tz=BERLIN)
    starts = pd.date_range(day, f"{day} 23:59", freq=freq).tz_localize(BERLIN)
    assert round_trip_times(timestamps.insert(0, pd.NaT), freq=freq) == starts.tolist()


@pytest.mark.parametrize("zone", [BERLIN, "America/Sao_Paulo", "Australia/Lord_Howe"])
@pytest.mark.parametrize("freq", ["20min", "h", "2h", "5h", "8h"])
@pytest.mark.parametrize("as_text", [False, True])
def test_flooring_is_monotonic(zone, freq, as_text):
    timestamps = pd.date_range("2018-01-01", "2019-01-01", freq="50min", tz=zone)
    frame = pd.DataFrame(
        {"t": timestamps.astype(str) if as_text else timestamps, "g": range(len(timestamps))}
    )
    floors = encode_table(frame.assign(i="a"), Options("g", "t", "i", freq=freq)).database.times
    assert (np.diff(floors) >= 0).all()


def test_spaces_and_apostrophes_separate_thousands():
    assert round_trip_times(["0,5", "1\N{NO-BREAK SPACE}200,25", "-3 000"]) == [-3000, 0.5, 1200.25]
    assert round_trip_times(["1'200", "900"]) == [900, 1200]


def test_fixed_length_date_offsets_are_durations():
    def encode_max_gap(value):
        return TimeEncoding("datetime").encode_bounds(Options("g", max_gap=value)).max_gap

    assert (
        encode_max_gap(pd.offsets.Week(2))
        == encode_max_gap(2 * pd.DateOffset(days=7))
        == pd.Timedelta("14D").value
    )
    with pytest.raises(ValueError, match="not a fixed duration"):
        encode_max_gap(pd.DateOffset(months=1))


def test_texts_with_utc_offsets_floor_in_the_model_timezone():
    codebook = encode_order_values(TIMESTAMPS.tz_localize(BERLIN), freq="D").codebook
    assert round_trip_times(["2024-07-01T23:00Z"], codebook, freq="D") == [
        pd.Timestamp("2024-07-02", tz=BERLIN)
    ]
