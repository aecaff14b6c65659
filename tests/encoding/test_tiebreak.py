"""`tiebreak`: rows with equal times as separate events."""

import pickle
import random

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import seqframe
from seqframe._encoding.encoder import encode_table
from seqframe._options import Options
from seqframe.cli._mining_commands import run_mine as mine_command
from seqframe.sklearn import SequenceFeatures, by_group
from tests import naive, naive_queries
from tests.support.tables import COLUMNS, draw_bounds, draw_many_groups_table, draw_ties, parse_table


@pytest.mark.parametrize("tiebreak", [True, "tie"])
@pytest.mark.parametrize(("n_groups", "n_times"), [(300, 3), (3, 200), (2, 2)])
@pytest.mark.parametrize("sort_by", [[], ["group"], ["group", "time"], ["group", "time", "tie"]], ids=str)
@pytest.mark.parametrize("item", ["item", ["item", "other"]], ids=str)
def test_events_equal_those_of_a_stable_sort(tiebreak, n_groups, n_times, sort_by, item):
    sizes = {"group": n_groups, "time": n_times, "tie": 4, "item": 5, "other": 2}
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(size, size=1500) for name, size in sizes.items()})
    frame = frame.sort_values(sort_by, ignore_index=True)
    original = frame.copy()
    keys = frame.assign(tie=frame.index) if tiebreak is True else frame
    events = keys.groupby(["group", "time", "tie"])
    expected = encode_table(frame.assign(time=events.ngroup()), Options("group", "time", item)).database
    actual = encode_table(frame, Options("group", "time", item, tiebreak=tiebreak)).database
    for name in "group_offsets", "item_offsets", "items":
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))
    np.testing.assert_array_equal(actual.times, events["time"].first())
    pd.testing.assert_frame_equal(frame, original)


def test_a_tie_beside_a_longer_gap_is_not_mistaken_for_unit_gaps():
    frame = parse_table("a@0 b@0 c@2")
    model = seqframe.mine(frame, **COLUMNS, tiebreak=True, max_gap=1, min_count=1, min_length=2)
    assert model.sequences["sequence"].tolist() == ["{a} -> {b}"]


def list_sequences(data, **arguments):
    return seqframe.mine(data, **COLUMNS | arguments, min_count=1, min_items=2).sequences["sequence"].tolist()


@pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
@pytest.mark.parametrize("seed", range(60))
def test_queries_match_brute_force(seed, monkeypatch):
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0 if seed % 2 else 2**31)
    rng = random.Random(seed)
    frame, tiebreak = draw_ties(rng, draw_many_groups_table(rng))
    drawn = draw_bounds(rng, 0.35)
    arguments = {name: drawn[name] for name in ("min_gap", "max_gap", "window", "max_skip") if name in drawn}
    per = "event" if arguments.keys() - {"min_gap"} and seed % 3 == 0 else "group"
    query = naive_queries.generate_query(rng, list("abc"))
    matches = seqframe.find(
        frame, naive_queries.format_query(query), **COLUMNS, **arguments, **tiebreak, per=per
    )
    assert matches[["group", "position", "item", "time"]].to_numpy().tolist() == (
        naive_queries.find_matched_items(
            naive.build_groups(frame, tiebreak), query, naive.Bounds(**arguments), per
        )
    )


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("name", ["max_gap", "window", "session", "first"])
def test_tied_events_are_0_apart(name, dtype):
    frame = parse_table("b@0 a@0 c@1").astype({"time": dtype})
    assert list_sequences(frame, tiebreak=True, **{name: 0}) == ["{b} -> {a}"]
    assert list_sequences(frame, tiebreak=True, min_gap=1) == ["{a} -> {c}", "{b} -> {c}"]


def test_outcome_and_collapse_follow_the_tiebreak():
    frame = parse_table("b@0 b@0 a@0 paid@0 c@0; a@0")
    assert list_sequences(frame, tiebreak=True, outcome="paid", collapse=True) == ["{b} -> {a}"]


@pytest.mark.parametrize(
    "values",
    [
        ["10", "9"],
        [0.5, -1.5],
        [None, 7],
        pd.to_datetime(["2024-02", "2024-01"]),
        pd.Categorical(["high", "low"], ["low", "high"], ordered=True),
    ],
    ids=str,
)
def test_column_takes_the_values_of_an_order_column(values):
    assert list_sequences(parse_table("a@0 b@0").assign(tie=values), tiebreak="tie") == ["{b} -> {a}"]


def test_order_column_breaks_the_ties_that_freq_creates():
    frame = parse_table("a@0 b@0").assign(time=["01/02/2024 10:00", "01/02/2024 09:00"])
    assert list_sequences(frame, date_format="%d/%m/%Y", freq="D", tiebreak="time") == ["{b} -> {a}"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"tiebreak": "item"}, ValueError, "tiebreak='item' must contain numbers.*tiebreak=True"),
        ({"tiebreak": "tme"}, KeyError, "tiebreak='tme' is not a column"),
        ({"tiebreak": ["time", "item"]}, ValueError, "tiebreak must name one column"),
        ({"tiebreak": True, "order": None}, ValueError, "tiebreak needs order="),
    ],
)
def test_invalid_tiebreak_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        list_sequences(parse_table("a@0 b@0"), **arguments)


@pytest.mark.parametrize("tiebreak", [True, "tie"])
def test_models_and_interfaces_keep_the_tiebreak(tiebreak, tmp_path):
    frame = parse_table("b@0 a@0; b@0 a@0").assign(tie=[1, 2, 1, 2])
    frame.to_csv(tmp_path / "log.csv")
    flags = ["--group=group", "--order=time", "--item=item", "--tiebreak", *["tie"] * (tiebreak == "tie")]
    command = [str(tmp_path / "log.csv"), *flags, "-o", str(tmp_path / "model.pmml")]
    CliRunner().invoke(mine_command, command, catch_exceptions=False)
    stored = seqframe.read_pmml(tmp_path / "model.pmml")
    features = SequenceFeatures("time", "item", tiebreak=tiebreak, min_length=2).fit(by_group(frame, "group"))
    assert features.get_feature_names_out().tolist() == ["{b} >> {a}"]
    assert features.transform(by_group(frame, "group")).sum() == 2
    for model in stored, pickle.loads(pickle.dumps(stored)):
        assert model.transform(frame, "{b} -> {a}").to_numpy().all()
        assert not model.transform(frame, "{b} -> {a}", tiebreak=False).to_numpy().any()
        assert model.match(frame, "{b} -> {a}")["row"].tolist() == [0, 1, 2, 3]
    assert list_sequences(frame.groupby("group").agg(list), tiebreak=tiebreak) == ["{b} -> {a}"]


@pytest.mark.parametrize("tiebreak", [True, "tie"])
def test_dask_keeps_the_order_of_ties_across_partitions(tiebreak, monkeypatch):
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda _: 3)
    frame = pd.DataFrame(
        np.random.default_rng(0).integers(4, size=(60, 4)), columns=[*COLUMNS.values(), "tie"]
    )
    arguments = COLUMNS | {"tiebreak": tiebreak, "max_gap": 0, "min_count": 2}
    expected = seqframe.mine(frame, **arguments)
    with dask.config.set(scheduler="sync"):
        partitioned = dd.from_pandas(frame, npartitions=5)
        pd.testing.assert_frame_equal(seqframe.mine(partitioned, **arguments).sequences, expected.sequences)
        pd.testing.assert_frame_equal(
            expected.transform(partitioned).compute().sort_index(), expected.transform(frame)
        )
