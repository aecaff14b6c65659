"""Input formats that could be silently misparsed: each parses correctly, or raises with a working remedy."""

import uuid
import warnings
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import seqframe
from seqframe._encoding.order.time_encoding import TimeEncoding
from tests.support import tables
from tests.support.encoding import (
    ARROW_LAYOUTS,
    BERLIN,
    decode_event_times,
    encode_columns,
    list_groups,
    make_arrow_array,
    round_trip_times,
)
from tests.support.pmml_checks import assert_round_trips, edit_foreign_pmml

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def mine_counts(frame, **arguments):
    """Mine `frame`, by default with min_count=1, and return `{pattern text: count}`."""
    model = seqframe.mine(frame, **{"group": "g", "order": "t", "item": "i", "min_count": 1} | arguments)
    return dict(zip(model.sequences["sequence"], model.sequences["count"], strict=True))


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        *(
            (["31012024", "13022024"], invalid)
            for invalid in ("30022024", "32012024", "00000000", "0", "?", "1.5")
        ),
        *(
            (["20240131", "20240213"], invalid)
            for invalid in ("20240230", "20241301", "99999999", "2024021", "13022024")
        ),
        (["20240131235959", "20240213000000"], "20240230000000"),
        (["20240131235959", "20240213000000"], "20240213250000"),
        (["11.2023", "02.2024"], "13.2024"),
        (["31/01/2024", "13/02/2024"], "30/02/2024"),
        (["31/01/2024", "13/02/2024"], "02/14/2024"),
        (["31/01/24", "01/02/24"], "30/02/24"),
        (["31-Jan-24", "13-Feb-24"], "30-Feb-24"),
        (["2024-01-31", "2024-02-13"], "2023-02-29"),
        (["2024-01-31 10:00", "2024-02-13 11:00"], "2024-02-13 11:60"),
        (["1/31/2024 1:00 PM", "2/13/2024 11:00 AM"], "2/13/2024 13:00 PM"),
        (["2024-01-31 10:00Z", "2024-02-13 11:00Z"], "2024-02-13 12:00"),
        (["10:00:00.1", "10:00:00.2"], "10:00:00.1000000001"),
        (["1", "2.5"], "-"),
        (["1", "2"], "0x10"),
        (["2024Q1", "2024Q2"], "2024Q5"),
    ],
)
def test_error_names_the_value_that_mismatches_the_format(valid, invalid):
    for values in [*valid, invalid], [invalid, *valid], [*valid, *[invalid] * 50]:
        with pytest.raises(ValueError, match="order='t'") as caught:
            round_trip_times(values)
        assert repr(invalid) in str(caught.value)
    # The suggested remedy is to leave the value empty.
    assert round_trip_times([*valid, ""]) == round_trip_times(valid) == sorted(round_trip_times(valid))


@pytest.mark.parametrize(
    ("date_format", "days"),
    [
        ("%y/%m/%d", ["2022-12-01", "2023-01-01", "2023-11-01", "2024-02-01"]),
        ("%y/%m/%d", pd.date_range("2005-01-01", "2024-12-01", freq="MS")),
        ("%y-%m-%d", pd.date_range("2023-01-01", "2024-12-31")),
        ("%y-%b-%d", ["2022-12-01", "2023-01-01", "2023-11-01", "2024-02-01"]),
        ("%y-%b-%d", pd.date_range("2015-01-01", "2024-12-01", freq="MS")),
        ("%d.%m.%y", ["2024-01-13", "2024-01-15"]),
        ("%d/%m/%Y", ["2024-02-01", "2024-03-02"]),
        ("%m%d%Y", ["2024-02-01", "2024-03-02"]),
    ],
)
@pytest.mark.parametrize("time_format", ["", " %H:%M"])
def test_ambiguous_dates_raise_and_suggest_a_working_format(date_format, days, time_format):
    days = pd.DatetimeIndex(days)
    with pytest.raises(ValueError, match=f"match both.*'{date_format}'.*date_format"):
        round_trip_times(days.strftime(date_format + time_format))
    assert list(
        map(pd.Timestamp, round_trip_times(days.strftime(date_format + time_format), date_format=date_format))
    ) == list(days)


def test_implausible_year_first_format_is_ignored():
    assert round_trip_times(["31-Jan-24"]) == round_trip_times(["1/31/24"]) == [date(2024, 1, 31)]
    assert round_trip_times(["13-Jan-24", "14-Jan-24"]) == [date(2024, 1, 13), date(2024, 1, 14)]
    assert round_trip_times(["31/01/24", "01/02/24"]) == [date(2024, 1, 31), date(2024, 2, 1)]


def test_dates_without_leading_zero_need_date_format():
    days = [date(2024, 1, 31), date(2024, 2, 1)]
    for values, mismatch in (["31012024", "1022024"], "1022024"), (["12.2023", "1.2024", "2.2024"], "1.2024"):
        with pytest.raises(ValueError, match=f"'{mismatch}'.*date_format"):
            round_trip_times(values)
    assert round_trip_times(["1.2024", "2.2024"], date_format="%m.%Y") == [date(2024, 1, 1), date(2024, 2, 1)]
    assert round_trip_times([31012024, 1022024], date_format="%d%m%Y") == days
    with pytest.raises(ValueError, match="'2024131' does not match"):
        round_trip_times([2024131], date_format="%Y%m%d")


@pytest.mark.parametrize("date_format", ["%d%m%y", "%m%d%y", "%m%Y"])
@pytest.mark.parametrize("zeros", ["", "0"])
def test_six_digit_dates_are_ambiguous(date_format, zeros):
    days = pd.DatetimeIndex(["2023-12-01", "2024-01-01"]) + pd.Timedelta(days=14 * ("%d" in date_format))
    values = days.strftime(date_format).str.lstrip(zeros)
    for column in values, [*values, "0"]:
        with pytest.raises(ValueError, match=r"numbers or dates.*date_format"):
            round_trip_times(column)
    assert round_trip_times(values, date_format=date_format) == list(days.date)


@pytest.mark.parametrize(
    "numbers", [[201101, 201212], range(100101, 100130), range(100101, 100400), [10101, 20101]]
)
def test_six_digit_counters_and_months_parse_as_numbers(numbers):
    assert round_trip_times(list(map(str, numbers))) == list(numbers)


def test_counter_that_includes_valid_dates_parses_as_numbers():
    numbers = list(range(20240001, 20242000))
    assert round_trip_times(list(map(str, numbers))) == numbers
    assert round_trip_times(pd.to_numeric(pd.Series(["20240131", "20240132"]))) == [20240131, 20240132]


@pytest.mark.parametrize(
    ("values", "date_format"),
    [(["1/2/2024", "13/2/2024"], "mixed"), (["now"], "%d/%m/%Y"), (["13/02/2024"], "%d/%M/%Y")],
)
def test_date_format_is_applied_strictly(values, date_format):
    with pytest.raises(ValueError, match="date_format"):
        round_trip_times(values, date_format=date_format)


@pytest.mark.parametrize("date_format", ["%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S %z", "%H.%M %d.%m.%Y"])
def test_date_format_accepts_any_directive_order(date_format):
    timestamps = pd.date_range(
        "2024-03-30 00:07", periods=9, freq="7h", tz=BERLIN if "%z" in date_format else None
    )
    assert round_trip_times(timestamps.strftime(date_format), date_format=date_format) == list(timestamps)


def test_date_format_falls_back_to_strptime():
    assert round_trip_times(["31/01/2024 9:5"], date_format="%d/%m/%Y %H:%M") == [
        pd.Timestamp("2024-01-31 09:05")
    ]


@pytest.mark.parametrize("number_type", [str, Decimal])
def test_numbers_that_collide_as_floats_raise(number_type):
    values = pd.Series([number_type("1700000000.123456800"), number_type("1700000000.123456700")])
    with pytest.raises(ValueError, match="less than a float can represent") as caught:
        round_trip_times(values)
    remedy = str(caught.value).partition("as with ")[2].rstrip(".")
    assert [str(value)[:17] for value in round_trip_times(eval(f"values{remedy}"))] == [
        "17000000001234567",
        "17000000001234568",
    ]
    assert (
        len(
            round_trip_times(
                [number_type("1700000000.123456700"), number_type("1700000000.1234567"), number_type("5")]
            )
        )
        == 2
    )
    with pytest.raises(ValueError, match="less than a float"):
        round_trip_times([number_type(2**60), number_type(2**60 + 1), number_type("0.5")])


def test_both_remedies_for_an_ambiguous_comma_work():
    values = pd.Series(["1,250", "999"])
    assert round_trip_times(values.str.replace(",", ".").astype(float)) == [1.25, 999]
    assert round_trip_times(values.str.replace(",", "")) == [999, 1250]


@pytest.mark.parametrize("freq", ["100ns", "ms", "h", "D", "7D", "W", "M", "Q", "Y", "1000Y"])
@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Asia/Tokyo"])
def test_flooring_preserves_order_of_extreme_timestamps(freq, zone):
    values = pd.DatetimeIndex([pd.Timestamp.max, "2024-01-01", None, pd.Timestamp.min]).tz_localize(
        zone and "UTC"
    )
    frame = {"g": 1, "t": values.tz_convert(zone) if zone else values, "i": list("zmxa")}
    try:
        actual = [item for _, items in list_groups(encode_columns(frame, freq=freq))[0][1] for item in items]
    except ValueError:
        assert freq == "100ns"
    else:
        assert actual == ["a", "m", "z"]


def test_nanosecond_overflow_raises():
    with pytest.raises(ValueError, match="9999-12-31"):
        round_trip_times(["2024-01-01 00:00:00", "9999-12-31 23:59:59.9999999"])
    with pytest.raises(ValueError, match="order='t'"):
        round_trip_times(["2024-01-01 00:00Z", "2262-04-11 23:47:16.854775807-05:00"])
    with pytest.raises(ValueError, match="order='t'"):  # in range as UTC, but not as local time
        round_trip_times(["2024-01-01 00:00Z", "2262-04-12 01:00:00.000000001+05:00"])


def test_high_cardinality_path_gives_the_same_times(monkeypatch):
    timestamps = pd.date_range("2024-01-01", periods=400, freq="1567min")
    for values in (
        timestamps.strftime("%d/%m/%Y %I:%M %p"),
        timestamps.astype(str),
        timestamps.asi8.astype(str),
    ):
        values = [*values, None, " NA"]
        expected = round_trip_times(values)
        with monkeypatch.context() as patch:
            patch.setattr("seqframe._encoding.order.dtype_conversion._CARDINALITY_SAMPLE_SIZE", 20)
            assert round_trip_times(values) == expected


def test_period_model_infers_one_format_for_date_texts():
    months = encode_columns({"g": 1, "t": pd.PeriodIndex(["2024-01"], freq="M"), "i": 1}).codebook
    assert round_trip_times(["01/02/2024", "13/03/2024"], months) == [
        pd.Period("2024-02"),
        pd.Period("2024-03"),
    ]


TIMESTAMPS = pd.DatetimeIndex(
    ["2024-01-31 10:00", "2024-01-31 09:00", "2024-02-01 00:30", "2024-01-30 23:00"]
)
DATE_COLUMNS = [
    TIMESTAMPS.strftime("%m/%d/%Y"),
    TIMESTAMPS.date,
    TIMESTAMPS.normalize(),
    make_arrow_array(TIMESTAMPS.date),
]
TIME_COLUMNS = [
    ["10:00 AM", "9:00 AM", "12:30 AM", "11:00 PM"],
    TIMESTAMPS.strftime("%H:%M:%S,000"),
    TIMESTAMPS.time,
    make_arrow_array(TIMESTAMPS.time),
    TIMESTAMPS - TIMESTAMPS.normalize(),
    pd.to_datetime(TIMESTAMPS.strftime("%H:%M"), format="%H:%M"),
]


def combine_columns(days, times_of_day, **arguments):
    """Return the event times for an order of the date column `days` and the time column `times_of_day`."""
    encoded = encode_columns({"g": 1, "d": days, "t": times_of_day, "i": 1}, order=["d", "t"], **arguments)
    return decode_event_times(encoded)


@pytest.mark.parametrize("days", DATE_COLUMNS)
@pytest.mark.parametrize("times_of_day", TIME_COLUMNS)
def test_date_and_time_columns_are_combined(days, times_of_day):
    assert combine_columns(days, times_of_day) == sorted(TIMESTAMPS)
    assert combine_columns(days, times_of_day, freq="D", date_format="%m/%d/%Y") == sorted(
        set(TIMESTAMPS.normalize())
    )


def test_date_and_time_columns_support_digits_missing_values_and_zones():
    digits = [TIMESTAMPS.strftime(date_format).astype(int) for date_format in ("%y%m%d", "%H%M%S")]
    with pytest.raises(ValueError, match="date_format such as '%y%m%d %H%M%S'"):
        combine_columns(*digits)
    assert combine_columns(*digits, date_format="%y%m%d %H%M%S") == sorted(TIMESTAMPS)
    assert combine_columns(DATE_COLUMNS[0], TIME_COLUMNS[0], date_format="%m/%d/%Y %I:%M %p") == sorted(
        TIMESTAMPS
    )
    assert combine_columns(["2024-01-31", None, "2024-01-31"], [None, "9:00", "24:00"]) == [
        pd.Timestamp("2024-02-01")
    ]
    assert combine_columns([pd.Timestamp("2024-03-31", tz=BERLIN)], [time(12)]) == [
        pd.Timestamp("2024-03-31 12:00", tz=BERLIN)
    ]


@pytest.mark.parametrize(
    ("days", "times_of_day", "message"),
    [
        (TIME_COLUMNS[0], DATE_COLUMNS[0], "a date and then a time"),
        (DATE_COLUMNS[0], [1, 2, 3, 4], "a date and then a time"),
        (TIMESTAMPS, TIME_COLUMNS[0], "already has a time of day"),
        (DATE_COLUMNS[0], TIMESTAMPS, "not a time of day"),
        (["2024-01-31"] * 2, ["10:00+01:00", "10:00Z"], "offsets"),
        (["2024-01-31"], [pd.Timedelta("-1h")], "not a time of day"),
    ],
)
def test_invalid_order_column_pairs_raise(days, times_of_day, message):
    with pytest.raises(ValueError, match=message):
        combine_columns(days, times_of_day)


def test_remedies_for_multi_column_order_work():
    frame = pd.DataFrame(
        {"g": 1, "year": 2024, "month": ["10", "9", None], "day": [1, 2, 3], "i": list("bax")}
    )
    for order in ["month", "day"], ["year", "month", "day"]:
        with pytest.raises(ValueError, match=r"to_datetime.*not text.*ngroup"):
            mine_counts(frame, order=order)
    frame["month"] = pd.to_numeric(frame["month"])
    dates = pd.to_datetime(frame[["year", "month", "day"]])
    for order in dates, frame.groupby(["month", "day"]).ngroup():
        assert mine_counts(frame.assign(t=order)) == {"{a}": 1, "{b}": 1, "{a} -> {b}": 1}


def test_model_accepts_date_and_time_columns_in_new_data():
    frame = pd.DataFrame(
        {"g": 1, "d": DATE_COLUMNS[0], "c": TIME_COLUMNS[0], "t": TIMESTAMPS, "i": list("cbda")}
    )
    one_column_model, two_column_model = (
        frame.seq.mine("g", order, "i", min_count=1, max_gap="12h") for order in ("t", ["d", "c"])
    )
    for actual in (
        two_column_model.match(frame),
        one_column_model.match(frame, order=["d", "c"]),
        two_column_model.match(frame, order="t"),
    ):
        pd.testing.assert_frame_equal(actual, one_column_model.match(frame))
    pd.testing.assert_frame_equal(two_column_model.predict(frame[1:]), one_column_model.predict(frame[1:]))


LONG_FRAME = pd.DataFrame(
    {"g": [1, 1, 1, 2, 2], "t": [3, 1, 1, 5, 9], "i": [7, 10, 9, 10, 7], "y": list("aaabb")}
)


@pytest.mark.parametrize("container", [list, tuple, np.array, "arrow"])
@pytest.mark.parametrize("unit", [None, "text", "M8[s]"])
def test_parallel_lists_equal_the_exploded_table(container, unit):
    order_values = LONG_FRAME["t"].to_numpy().astype({None: int, "text": str}.get(unit, unit))
    long = LONG_FRAME.assign(t=order_values, n="no. " + LONG_FRAME["i"].astype(str))
    wide = pd.DataFrame({"g": [1, 2], "y": ["a", "b"]}, index=["p", "q"])
    for name in "tin":
        column = np.split(long[name].to_numpy(), [3])
        wide[name] = (
            make_arrow_array(column) if container == "arrow" else [container(values) for values in column]
        )
    assert mine_counts(wide, label="y", names="n") == mine_counts(long, label="y", names="n")
    assert mine_counts(wide[["g", "t", "i"]], item=None) == mine_counts(long)
    actual = long.seq.mine("g", "t", "i", min_count=2).match(wide)
    assert actual["row"].tolist() == actual["g"].map({1: "p", 2: "q"}).tolist()


def test_parallel_lists_may_be_empty_or_contain_baskets():
    wide = {"g": [1, 2, 3], "t": [[2**60 + 1, 2**60], [], None], "i": [[["b", "c"], ["a"]], [], None]}
    for table in wide, {name: make_arrow_array(column) for name, column in wide.items()}:
        assert list_groups(encode_columns(table)) == [(1, [(2**60, ["a"]), (2**60 + 1, ["b", "c"])])]


@pytest.mark.parametrize("items", [[["a"], ["b", "c"]], [{"a", "b"}, {"c"}], ["a", ["c"]]])
def test_parallel_lists_of_unequal_length_raise(items):
    with pytest.raises(ValueError, match="same length"):
        encode_columns({"g": [1, 2], "t": [[1, 2], [3]], "i": items})


@pytest.mark.parametrize("item", ["i", None])
def test_order_tuples_without_item_lists_raise(item):
    with pytest.raises(ValueError, match="contains lists, but the item column does not"):
        encode_columns({"g": 1, "t": [(2024, 1), (2023, 12)], "i": ["b", "a"]}, item=item)


def test_one_list_per_group_is_a_basket_with_a_warning():
    wide = pd.DataFrame({"g": [1, 2], "i": [["b", "a"], ["b"]]})
    with pytest.warns(seqframe.DataWarning, match="one basket.*explode"):
        assert mine_counts(wide, order=None) == {"{b}": 2, "{a}": 1, "{a, b}": 1}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert mine_counts(wide.explode("i"), order=None) == {"{b}": 2, "{a}": 1, "{b} -> {a}": 1}
        assert "{a, b} -> {b}" in mine_counts(wide.assign(g=1), order=None)


FLAG_FRAME = pd.DataFrame(
    {
        "g": [1, 1, 1, 2, 2],
        "t": [1, 2, 3, 1, 2],
        "bread": [1, 0, 0, 1, 0],
        "cheese": [0, 0, 1, 0, 1],
        "jam": 0,
    }
).astype(dict.fromkeys(["bread", "cheese", "jam"], bool))
FLAG_COLUMNS = ["bread", "cheese", "jam"]


@pytest.mark.parametrize("dtype", [bool, "boolean", "bool[pyarrow]", object, "category", "Sparse[bool]"])
def test_boolean_columns_are_flags(dtype):
    frame = FLAG_FRAME.astype(dict.fromkeys(FLAG_COLUMNS, dtype))
    expected = {"{bread}": 2, "{cheese}": 2, "{bread} -> {cheese}": 2}
    assert (
        mine_counts(frame, item=FLAG_COLUMNS)
        == mine_counts(frame.assign(jam=None), item=FLAG_COLUMNS)
        == expected
    )
    assert mine_counts(frame.assign(jam=[None, False] * 2 + [None]), item=FLAG_COLUMNS) == expected
    assert (
        mine_counts(frame, item=FLAG_COLUMNS, max_skip=0)["{bread} -> {cheese}"] == 1
    )  # an empty event counts as skipped


def test_flags_support_constraints_and_super_items():
    model = FLAG_FRAME.seq.mine(
        "g", "t", FLAG_COLUMNS, min_count=2, ends_with="cheese", super_items={"food": ["bread"]}
    )
    assert "{food} -> {cheese}" in model.sequences["sequence"].tolist()
    assert set(model.elements["item"]) == set(model.match(FLAG_FRAME)["item"]) == {"bread", "cheese", "food"}
    for dtype in int, float, str:
        pd.testing.assert_frame_equal(
            model.match(FLAG_FRAME.astype(dict.fromkeys(FLAG_COLUMNS, dtype))), model.match(FLAG_FRAME)
        )
    with pytest.raises(ValueError, match="'jam' is a flag in the model, but contains 2"):
        model.match(FLAG_FRAME.assign(jam=2))
    with pytest.raises(ValueError, match="already an item"):
        mine_counts(FLAG_FRAME, item=FLAG_COLUMNS, super_items={"jam": ["bread"]})


def test_single_or_mixed_boolean_columns_are_not_flags():
    assert "{False}" in mine_counts(FLAG_FRAME, item="bread")
    mixed = FLAG_FRAME.assign(jam="no").seq.mine("g", "t", ["bread", "jam"], min_count=2, max_items=1)
    assert mixed.transform(FLAG_FRAME)["{bread=False}"].all()


def test_stored_model_with_false_items_does_not_use_flags(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("seqframe._encoding.row_encoding.are_flag_columns", lambda _: False)
        stored = FLAG_FRAME.seq.mine("g", "t", FLAG_COLUMNS, min_count=2, max_items=2).to_pmml()
    assert seqframe.read_pmml(stored).transform(FLAG_FRAME)["{bread=True} -> {bread=False}"].all()
    assert_round_trips(FLAG_FRAME.seq.mine("g", "t", FLAG_COLUMNS, min_count=2), FLAG_FRAME)


@pytest.mark.parametrize("layout", ARROW_LAYOUTS)
@pytest.mark.parametrize("as_frame", [False, True])
def test_result_is_independent_of_arrow_layout(layout, as_frame):
    plain_columns = {
        "g": ["x", "x", None, "y", "y", "y"],
        "t": ["9", "10", "1", None, "3", "3"],
        "i": [*"abab", None, "a"],
    }
    names = "ti" if "list" in layout else "gti"
    columns = plain_columns | {name: ARROW_LAYOUTS[layout](pa.array(plain_columns[name])) for name in names}
    table = pa.table(columns)
    if as_frame:
        table = pd.DataFrame({name: pd.arrays.ArrowExtensionArray(table[name]) for name in "gti"})
    assert (
        mine_counts(table)
        == mine_counts(pd.DataFrame(plain_columns))
        == {"{a}": 2, "{b}": 1, "{a} -> {b}": 1}
    )


def test_arrow_uuids_and_binary_views_are_supported():
    a = uuid.UUID(int=1)
    b = uuid.UUID(int=2)
    raw = [a.bytes, a.bytes, b.bytes, None]
    table = pa.table({"g": pa.array(raw, pa.binary_view()), "t": [1, 2, 1, 1], "i": pa.array(raw, pa.uuid())})
    expected = {f"{{{a}}}": 1, f"{{{b}}}": 1, f"{{{a}}} -> {{{a}}}": 1}
    assert (
        mine_counts(table)
        == mine_counts(table.rename_columns(["x", "t", "g"]).append_column("i", table["i"]))
        == expected
    )
    assert mine_counts(pd.DataFrame({"g": [a, a, b], "t": [1, 2, 1], "i": [a, a, b]})) == expected


def test_an_ordered_dictionary_with_a_null_keeps_its_order():
    dictionary = pa.DictionaryArray.from_arrays([2, 1, 0], ["low", None, "high"], ordered=True)
    assert round_trip_times(pd.arrays.ArrowExtensionArray(dictionary)) == ["low", "high"]


NUMBER_REPRESENTATIONS = [[7, 8], [7.0, 8.0], ["7", "8"], ["7.0", "8.00"], [Decimal("7.0"), Decimal(8)]]


@pytest.mark.parametrize("training_items", NUMBER_REPRESENTATIONS)
@pytest.mark.parametrize("new_items", NUMBER_REPRESENTATIONS)
def test_equal_numbers_match_across_types(training_items, new_items):
    model = pd.DataFrame({"g": 1, "t": [1, 2], "i": training_items}).seq.mine("g", "t", "i", min_count=1)
    is_match = training_items == new_items or not (
        isinstance(training_items[0], str) and isinstance(new_items[0], str)
    )  # "1.0" is not "1"
    assert len(model.predict(pd.DataFrame({"g": [1], "t": 1, "i": new_items[:1]}))) == is_match
    if is_match:
        assert (
            len(mine_counts(pd.DataFrame({"g": 1, "t": [1, 2], "i": training_items}), contains=new_items[0]))
            == 2
        )


@pytest.mark.parametrize(
    ("column", "date_format"),
    [
        (["20240131"], "%Y%m%d"),
        ([20240131], "%Y%m%d"),
        (["20240131"], None),
        (["19753"], None),
        ([19753], None),
    ],
)
def test_model_with_epoch_days_accepts_dates(column, date_format):
    model = seqframe.read_pmml(
        edit_foreign_pmml('"continuous" dataType="integer"', '"continuous" dataType="dateDaysSince[1970]"')
    )
    frame = tables.parse_table("B@1 A@2").assign(time=[type(column[0])(int(column[0]) - 1), *column])
    for at, n_rows in ("2024-01-30", 0), ("2024-01-31", 1), (str(column[0]), 1):
        assert len(model.predict(frame, date_format=date_format, at=at)) == n_rows
    with pytest.raises(ValueError, match="date_format='%Y%m%d'"):
        model.match(frame.assign(time=20240131))


@pytest.mark.parametrize("gap", [timedelta(days=200_000), "200000D", np.timedelta64(200_000, "D")])
def test_max_gap_may_exceed_the_nanosecond_range(gap):
    assert TimeEncoding("datetime", "s").encode_duration("max_gap", gap) == 200_000 * 86_400
    frame = pd.DataFrame({"g": 1, "t": [datetime(2024, 1, 1), datetime(2024, 1, 2)], "i": ["a", "b"]})
    model = frame.seq.mine("g", "t", "i", min_count=1, max_gap=gap)
    copy = seqframe.read_pmml(model.to_pmml())
    assert copy.transform(frame).all(axis=None)
    assert pd.Timedelta(days=1) in copy.timings()["max"].tolist()
