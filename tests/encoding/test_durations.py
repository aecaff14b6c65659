"""The grammar of durations, in every argument that takes one."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import seqframe
from seqframe._encoding.order.durations import parse_duration
from seqframe._options import ARGUMENTS, ValueKind
from seqframe.cli._mining_commands import run_mine as mine_command
from tests.support.tables import COLUMNS, parse_table

LOG = parse_table("a@0 b@90; a@0 b@91").assign(time=lambda frame: pd.to_datetime(frame["time"], unit="m"))


def count_pairs(frame, **arguments):
    return seqframe.evaluate(frame, "{a} -> {b}", **COLUMNS, **arguments).sequences["count"].item()


@pytest.mark.parametrize(
    "value",
    [
        *(
            "90min",
            "90 Minutes",
            "90m",
            "1.5h",
            "1.5H",
            " 1h 30min ",
            "1h30m",
            ".0625D",
            "5400s",
            "5400000ms",
        ),
        *("PT1.5H", "P0DT1H30M0S", "P0.0625D", "01:30:00", "0 days 01:30:00", "+90min"),
        *(dt.timedelta(minutes=90), pd.Timedelta(minutes=90), np.timedelta64(90, "m")),
        *(pd.offsets.Minute(90), pd.DateOffset(hours=1, minutes=30)),
    ],
    ids=repr,
)
def test_spellings_of_90_minutes(value):
    assert count_pairs(LOG, max_gap=value) == 1
    assert count_pairs(LOG, min_gap=value) == 2


def test_printed_timedeltas_are_parsed_exactly():
    for microseconds in np.random.default_rng(0).integers(-(10**13), 10**13, 200).tolist():
        duration = pd.Timedelta(microseconds=microseconds)
        texts = [str(duration), str(duration.to_pytimedelta())] + [duration.isoformat()] * (microseconds > 0)
        assert {parse_duration(text) for text in texts} == {microseconds * 1000}


@pytest.mark.parametrize(
    "value",
    [
        *(
            "1,5h",
            "1,000s",
            "P1M",
            "P1Y",
            "1MS",
            "1M",
            "1 month",
            "1h30",
            "1 5h",
            "30min 1h",
            "1h1h",
            "1.2.3h",
        ),
        *("1-2h", "1:30", "1:75:00", "", "-", "P", "PT", "P1H", "h", "1e3s", "NaT"),
        *(np.timedelta64(1, "M"), pd.NaT, pd.DateOffset(months=1), pd.DateOffset(hour=5)),
        *(pd.offsets.Week(weekday=0), pd.offsets.BDay()),
    ],
    ids=repr,
)
def test_other_values_are_refused(value):
    with pytest.raises(ValueError, match=r"max_gap=.* is not a fixed duration\. Pass .*'1h30min'"):
        count_pairs(LOG, max_gap=value)


@pytest.mark.parametrize(
    "name", ["freq", *(name for name, spec in ARGUMENTS.items() if spec.kind is ValueKind.DURATION)]
)
def test_every_argument_uses_the_grammar(name):
    required = {"horizon": {"outcome": "b"}, "churn": {"first": "1min"}}.get(name, {})
    with pytest.raises(ValueError, match=f"{name}='1,5h'"):
        seqframe.mine(LOG, **COLUMNS, **required, **{name: "1,5h"})


def test_freq_and_at_use_the_grammar():
    assert count_pairs(LOG, freq="PT1.5H", max_gap="90min") == 2
    frame = LOG.assign(time=LOG["time"] - pd.Timestamp(0))
    model = seqframe.mine(frame, **COLUMNS)
    assert model.predict(frame, at="PT1.5H")["group"].tolist() == [2]
    with pytest.raises(ValueError, match="at='1,5h'"):
        model.predict(frame, at="1,5h")


def test_command_line_uses_the_grammar(tmp_path):
    LOG.to_csv(tmp_path / "log.csv")
    arguments = [str(tmp_path / "log.csv"), "--group=group", "--order=time", "--item=item", "--max-gap=1,5h"]
    with pytest.raises(ValueError, match="not a fixed duration"):
        CliRunner().invoke(mine_command, arguments, catch_exceptions=False)


@pytest.mark.parametrize("offset", [pd.offsets.Day(1), pd.DateOffset(days=1), pd.offsets.Week()], ids=repr)
def test_calendar_days_across_a_clock_change(offset):
    days = pd.to_datetime(["2024-10-27", "2024-10-28"])
    frame = parse_table("a@0 b@1").assign(time=days.tz_localize("Europe/Berlin"))
    with pytest.raises(ValueError, match=r"counts calendar days.*freq='D'"):
        count_pairs(frame, max_gap=offset)
    assert count_pairs(frame.assign(time=days), max_gap=offset) == 1
    stored = seqframe.evaluate(frame.assign(time=days), "{a} -> {b}", **COLUMNS, max_gap=offset).to_pmml()
    with pytest.raises(ValueError, match="counts calendar days"):
        seqframe.read_pmml(stored).transform(frame)
    model = seqframe.evaluate(frame, "{a} -> {b}", **COLUMNS, freq="D", max_gap=offset)
    for copy in model, seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model)):
        assert copy.transform(frame).to_numpy().tolist() == [[True]]


@pytest.mark.parametrize("stored_text", ["PT1.5H", "0,5h", "5h"])
def test_format_2_keeps_the_duration_that_it_was_counted_with(stored_text):
    frame = parse_table("a@0 b@5; a@0 b@6").assign(time=lambda rows: pd.to_datetime(rows["time"], unit="h"))
    text = seqframe.evaluate(frame, "{a} -> {b}", **COLUMNS, max_gap="300min").to_pmml()
    model = seqframe.read_pmml(
        text.replace('"format" value="3"', '"format" value="2"').replace("300min", stored_text)
    )
    for copy in model, seqframe.read_pmml(model.to_pmml()):
        assert copy.transform(frame).to_numpy().tolist() == [[True], [False]]
