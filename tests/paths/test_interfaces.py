"""The arguments, commands and Dask paths of `paths`, `variants` and `transitions`."""

import dask
import dask.dataframe as dd
import pandas as pd
import pytest

import seqframe
from seqframe.cli import main
from tests.paths.test_frames import COLUMNS, generate_table

CALLS = ("paths", "variants", "transitions")

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_dask_equals_pandas(seed, monkeypatch):
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    table = generate_table(seed)
    lazy_table = dd.from_pandas(table, npartitions=2)
    for name, arguments in (
        ("transitions", {}),
        ("variants", {"top": 4}),
        ("paths", {"top": 2}),
        ("paths", {"query": "{a} -> !{c}", "direction": "before"}),
    ):
        arguments |= {**COLUMNS, "label": "label"}
        with dask.config.set(scheduler="sync"):
            actual = getattr(seqframe, name)(lazy_table, **arguments)
        pd.testing.assert_frame_equal(actual, getattr(seqframe, name)(table, **arguments))


@pytest.mark.parametrize("name", CALLS)
def test_command_writes_the_frame_of_its_call(name, tmp_path):
    table = generate_table(2)
    table.to_parquet(tmp_path / "log.parquet")
    flags = [f"--{role}={column}" for role, column in COLUMNS.items()]
    arguments = {"paths": {"direction": "before", "depth": 2, "top": 1}, "variants": {"top": 2}}.get(name, {})
    flags += [f"--{key}={value}" for key, value in arguments.items()]
    assert main([name, str(tmp_path / "log.parquet"), *flags, "-o", str(tmp_path / "out.parquet")]) == 0
    expected = getattr(seqframe, name)(table, **COLUMNS, **arguments).reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_preprocessing_precedes_counting():
    table = pd.DataFrame({"group": 1, "time": [0, 1, 2, 10, 11, 12], "item": list("aabaxb")})
    rows = seqframe.variants(table, **COLUMNS, session=5, collapse=True, outcome="x")
    assert rows[["label", "sequence", "median_span"]].to_numpy().tolist() == [
        [False, "{a} -> {b}", 2],
        [True, "{a}", 0],
    ]


def test_paths_per_event_count_every_occurrence():
    table = pd.DataFrame({"time": range(6), "item": list("abacab")})
    rows = seqframe.paths(table, "{a}", order="time", item="item", per="event", window=1, depth=1)
    assert rows[["item", "count"]].to_numpy().tolist() == [["{b}", 2], ["{c}", 1]]


def test_query_without_occurrences_gives_no_rows():
    rows = seqframe.paths(generate_table(2), "{missing}", **COLUMNS)
    assert rows.empty
    assert rows.dtypes.equals(seqframe.paths(generate_table(2), **COLUMNS).dtypes)


def test_items_that_look_like_markers_stay_items():
    table = pd.DataFrame({"group": 1, "time": range(3), "item": ["^", "(other)", "$"]})
    rows = seqframe.transitions(table, **COLUMNS)
    assert rows["source"].is_unique
    assert rows["target"].is_unique


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"window": 5}, seqframe.UnsupportedArgumentError, "without a query takes no window"),
        ({"direction": "up"}, ValueError, "direction"),
        ({"depth": 0}, ValueError, "depth"),
        ({"top": "5"}, TypeError, "top"),
    ],
)
def test_paths_reject_invalid_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        seqframe.paths(generate_table(0), **COLUMNS, **arguments)


@pytest.mark.parametrize("name", CALLS)
def test_text_beyond_the_limit_is_refused(name, monkeypatch):
    monkeypatch.setattr("seqframe.limits.TEXT_BYTES", 10)
    with pytest.raises(seqframe.LimitError, match="TEXT_BYTES"):
        getattr(seqframe, name)(generate_table(0), **COLUMNS)
