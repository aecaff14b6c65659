"""Epoch numbers, partial years and doubtful order columns, and what a model keeps of how they were read."""

import pickle
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import seqframe
from tests.support.tables import COLUMNS, parse_table

SYSLOG_FORMAT = "%b %d %H:%M:%S"


def build_pairs(*times):
    """Return a table with one group for each two of `times`, in which a has the first and b the second."""
    rows = np.arange(len(times))
    return pd.DataFrame({"group": rows // 2, "time": list(times), "item": np.array(["a", "b"])[rows % 2]})


def list_gaps(frame, **arguments):
    """Return the time from a to b in each group of `frame` in which b follows a."""
    matches = seqframe.find(frame, "{a} -> {b}", **COLUMNS | arguments)
    return matches.groupby("group")["time"].diff().dropna().tolist()


def list_copies(model):
    return [model, seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model))]


@pytest.fixture
def to_dask(monkeypatch):
    """Return a function that converts a frame to Dask, so that its groups are encoded in several tasks."""
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda _: 5)
    with dask.config.set(scheduler="sync"):
        yield lambda frame: dd.from_pandas(frame, npartitions=2)


@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64", "float64", "str", "int64[pyarrow]"])
def test_epoch_numbers_equal_datetimes(unit, scale, dtype):
    seconds = 1_700_000_000 + np.array([0, 1800, 0, 1802])
    expected = build_pairs(*pd.to_datetime(seconds, unit="s"))
    frame = build_pairs(*seconds * scale).astype({"time": dtype})
    arguments = COLUMNS | {"window": "30min", "freq": "2s"}
    assert_frame_equal(
        seqframe.find(frame, "{a} -> {b}", **arguments, epoch_unit=unit),
        seqframe.find(expected, "{a} -> {b}", **arguments),
    )


@pytest.mark.filterwarnings("ignore:Dropped 1 of 3 rows")
@pytest.mark.parametrize("dtype", ["float64", "Float64", "str"])
def test_epoch_fractions_and_missing_values(dtype):
    frame = build_pairs(1_700_000_000.123, 1_700_000_000.223, None).astype({"time": dtype})
    assert list_gaps(frame, epoch_unit="s", max_gap="100ms") == [pd.Timedelta("100ms")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": "30min"}, "pass their unit as epoch_unit"),
        ({"freq": "D"}, "pass epoch_unit"),
        ({"epoch_unit": "s"}, "not a time in the years 1 to 9999 with epoch_unit='s'.*13 in 'ms'"),
        ({"epoch_unit": "D"}, "epoch_unit must be 's' or"),
        ({"epoch_unit": "s", "order": None}, "epoch_unit needs order="),
        ({"epoch_unit": "s", "order": "date"}, "epoch_unit='s' requires numbers"),
    ],
)
def test_epoch_errors_name_the_remedy(arguments, message):
    frame = build_pairs(1_700_000_000_000, 1_700_000_000_001).assign(date=pd.Timestamp("2024"))
    with pytest.raises(ValueError, match=message):
        seqframe.mine(frame, **COLUMNS | arguments)


def test_model_keeps_the_epoch_unit():
    frame = build_pairs(0, 60_000, 0, 61_000)
    model = seqframe.evaluate(frame, "{a} -> {b}", **COLUMNS, epoch_unit="ms", max_gap="1min")
    tables = [
        (frame, None),
        (frame.assign(time=pd.to_datetime(frame["time"], unit="ms")), None),
        (frame.assign(time=frame["time"] // 1000), "s"),
    ]
    for copy in list_copies(model):
        for table, unit in tables:
            assert copy.transform(table, epoch_unit=unit).to_numpy().tolist() == [[True], [False]]
        for at in 59_000, "59000", "1970-01-01 00:00:59":
            assert copy.predict(frame, at=at)["group"].tolist() == [0, 1]
        assert copy.predict(frame, at=60_000).empty


@pytest.mark.parametrize(
    ("times", "date_format", "expected"),
    [
        (["Jun 30 23:59:58", "Jul  1 00:00:01"], SYSLOG_FORMAT, "3s"),
        (["Feb 28 12:00:00", "Mar 1 12:00:00"], SYSLOG_FORMAT, "1D"),
        (["Feb 29 12:00:00", "Mar 1 12:00:00"], SYSLOG_FORMAT, "1D"),
        (["10.30 16:49:06", "10.31 16:49:06"], "%m.%d %H:%M:%S", "1D"),
        (["0317 161338", "0317 161340"], "%m%d %H%M%S", "2s"),
        (["12/31/99 00:00", "01/01/00 00:00"], "%m/%d/%y %H:%M", "1D"),
    ],
)
def test_partial_years_are_read(times, date_format, expected):
    assert list_gaps(build_pairs(*times), date_format=date_format) == [pd.Timedelta(expected)]


def test_at_without_a_year_is_in_the_year_of_the_table():
    frame = build_pairs("Feb 29 12:00:00", "Mar 2 12:00:00")
    model = seqframe.evaluate(frame, "{a} -> {b}", **COLUMNS, date_format=SYSLOG_FORMAT)
    assert len(model.predict(frame, at="Mar 1 00:00:00")) == 1
    assert model.predict(frame, at="Mar 3 00:00:00").empty


@pytest.mark.parametrize(
    ("times", "arguments", "message"),
    [
        (["Dec 31 23:59:58", "Jan 1 00:00:01"], {"date_format": SYSLOG_FORMAT}, "may cross New Year"),
        (["1231 235958", "0101 000001"], {"date_format": "%m%d %H%M%S"}, "may cross New Year"),
        (["Jun 1 00:00:00", "Jun 2 00:00:00"], {"date_format": SYSLOG_FORMAT, "freq": "W"}, "on the year"),
        (["10.30 16:49:06", "10.31 16:49:06"], {}, "cannot parse '10.3.*times without a year"),
        (["01/25/68", "01/26/70"], {}, "two-digit years 70 and 68"),
        (["680125", "700126"], {"date_format": "%y%m%d"}, "two-digit years 70 and 68"),
        (["1 days 1,5h", "2 days"], {}, "'1 days 1,5h' is not a duration"),
        (["999", "1.250"], {}, "the point in '1.250' could separate decimals or thousands"),
    ],
)
def test_doubtful_texts_are_refused_also_across_partitions(times, arguments, message, to_dask):
    frame = build_pairs(*np.repeat(times, 2))
    for table in frame, to_dask(frame):
        with pytest.raises(ValueError, match=message):
            seqframe.mine(table, **COLUMNS, **arguments)


@pytest.mark.parametrize(("times", "expected"), [(["1.125", "2.375"], 1.25), (["0.125", "2"], 1.875)])
def test_a_point_that_leaves_no_doubt_about_the_order_is_decimal(times, expected):
    assert list_gaps(build_pairs(*times)) == [expected]


@pytest.mark.parametrize(
    ("times", "max_gap"),
    [
        (["01/02/2024", "03/02/2024", "13/02/2024", "27/02/2024"], "2D"),
        (["01.02.24 10:00", "03.02.24 09:00", "13.02.24 10:00", "31.03.24 10:00"], "2D"),
        (["999", "1.001", "1.000,5", "2.000"], 2),
    ],
)
def test_one_group_is_read_as_the_whole_table_was(times, max_gap, to_dask):
    frame = build_pairs(*times)
    arguments = COLUMNS | {"max_gap": max_gap, "min_count": 1, "min_length": 2}
    with pytest.raises(ValueError, match=r"match both|could separate"):
        seqframe.mine(frame[:2], **arguments)
    for model in (
        *list_copies(seqframe.mine(frame, **arguments)),
        seqframe.mine(to_dask(frame), **arguments),
    ):
        assert model.transform(frame[:2]).to_numpy().tolist() == [[True]]
    assert model.transform(to_dask(frame[:2])).compute().to_numpy().tolist() == [[True]]


def test_one_group_is_read_in_the_leap_year_of_the_whole_table(to_dask):
    frame = build_pairs("Feb 28 12:00:00", "Mar 1 12:00:00", "Feb 28 12:00:00", "Feb 29 12:00:00")
    arguments = COLUMNS | {"date_format": SYSLOG_FORMAT, "max_gap": "1D"}
    for table in frame, to_dask(frame):
        for model in list_copies(seqframe.mine(table, **arguments, min_count=1, min_length=2)):
            assert model.sequences["count"].item() == 1
            assert model.transform(frame[:2]).to_numpy().tolist() == [[False]]


def test_weekly_periods_need_a_year():
    with pytest.raises(ValueError, match="period='W' depend on the year"):
        build_pairs("Jun 1 00:00:00").seq.funnel("{a}", **COLUMNS, date_format=SYSLOG_FORMAT, period="W")


@pytest.mark.parametrize("date_format", [None, "%d/%m/%Y"])
@pytest.mark.parametrize("tiebreak", ["time", "received"])
def test_a_tiebreak_of_one_group_is_read_in_the_format_of_the_order(tiebreak, date_format):
    frame = build_pairs("02/01/2024", "01/02/2024", "13/02/2024", "27/02/2024")
    frame["received"] = frame["time"]
    arguments = COLUMNS | {"freq": "Y", "tiebreak": tiebreak, "date_format": date_format}
    model = seqframe.evaluate(frame, "{a} -> {b}", **arguments)
    assert model.to_pmml().count(f'<MiningField name="{tiebreak}"') == 1
    for copy in list_copies(model):
        assert copy.transform(frame[:2]).to_numpy().tolist() == [[True]]


def test_format_3_sample_reads_a_table_as_it_was_fitted():
    """Never regenerate the sample: users have files like it."""
    model = seqframe.read_pmml(Path(__file__).parents[1] / "data" / "format-3-tiebreak.pmml")
    assert model.sequences[["sequence", "count"]].to_numpy().tolist() == [["{a} -> {b}", 2]]
    frame = build_pairs("01/02/2024", "03/02/2024", "01/02/2024", "01/02/2024", "01/02/2024", "01/02/2024")
    frame["meta"] = [{"number": number} for number in (0, 0, 1, 2, 2, 1)]
    for copy in list_copies(model):
        assert copy.transform(frame).to_numpy().tolist() == [[True], [True], [False]]


@pytest.mark.parametrize("durations", [["3D", "1h"], ["1D", "0s"]])
def test_a_duration_of_days_is_not_a_time_of_day(durations):
    frame = build_pairs(*pd.date_range("2024", periods=2)).assign(duration=pd.to_timedelta(durations))
    with pytest.raises(ValueError, match="not a time of day"):
        list_gaps(frame, order=["time", "duration"])


def test_24_00_is_a_time_of_day():
    frame = build_pairs("2024-01-01", "2024-01-01").assign(hour=["23:00", "24:00"])
    assert list_gaps(frame, order=["time", "hour"]) == [pd.Timedelta("1h")]


@pytest.mark.parametrize(
    ("first", "second", "column_type", "max_gap"),
    [
        ("3", "1", "ENUM('3', '1')", 1),
        ("low", "high", "ENUM('low', 'high')", 1),
        ("23 hours", "1 day 1 hour", "INTERVAL", "2h"),
    ],
)
def test_duckdb_types_keep_their_order(first, second, column_type, max_gap):
    with pytest.importorskip("duckdb").connect() as connection:
        relation = connection.sql(
            f'SELECT 0 AS "group", text::{column_type} AS "time", item '
            f"FROM (VALUES ('{second}', 'b'), ('{first}', 'a')) AS log(text, item)"
        )
        model = seqframe.mine(relation, **COLUMNS, max_gap=max_gap, min_length=2)
    assert model.sequences["sequence"].tolist() == ["{a} -> {b}"]


def test_a_column_per_month_gets_a_hint_to_melt():
    frame = pd.DataFrame({"id": [1], "Jan": ["a"], "Feb": ["b"], "Mar": ["c"]})
    with pytest.raises(ValueError, match=r"df\.melt"):
        seqframe.mine(frame, "id", ["Jan", "Feb", "Mar"])
    with pytest.warns(seqframe.DataWarning, match=r"df\.melt"):
        seqframe.mine(frame, "id", item=["Jan", "Feb", "Mar"])


@pytest.mark.parametrize("arguments", [{}, {"session": 5}, {"first": 5}])
def test_groups_without_a_true_flag_count(arguments, to_dask):
    frame = parse_table("a@1; a@1; a@1; a@1").assign(paid=[True, False, False, False], called=False)
    for table in frame, to_dask(frame):
        model = seqframe.mine(table, "group", "time", ["paid", "called"], min_count=1, **arguments)
        assert model.sequences["support"].tolist() == [0.25]
        assert model.transform(frame).to_numpy().ravel().tolist() == [True, False, False, False]
