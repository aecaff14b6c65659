"""`paths`, `variants` and `transitions` against plain pandas."""

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive_paths

COLUMNS = frozendict(group="group", order="time", item="item")
SEEDS = range(12)

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def generate_table(seed):
    """Return shuffled rows. The seed selects baskets, missing items, classes and the type of the times."""
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(1, 150)
    group = rng.integers(0, 30, n_rows)
    time = rng.integers(0, 6, n_rows) ** 2 if seed % 4 else rng.permutation(n_rows)
    times = [time, time / 4, pd.Timestamp("2024-01-01") + pd.to_timedelta(time, "min")][seed % 3]
    item = pd.Series(rng.choice(["a", "b", "ab", "c"], n_rows, p=[0.5, 0.3, 0.1, 0.1]))
    item = item.mask((rng.random(n_rows) < 0.1) & (seed % 4 == 1))
    return pd.DataFrame({"group": group, "time": times, "item": item, "label": group % 3 * (seed % 2)})


def assert_same_rows(actual, expected):
    if "label" not in actual:
        expected = expected.drop(columns="label")
    if len(expected) and actual.dtypes.iloc[-1].kind == "m":
        durations = expected.iloc[:, -1].astype(object).astype(actual.dtypes.iloc[-1])
        expected = expected.assign(**{durations.name: durations})
    pd.testing.assert_frame_equal(
        actual.reset_index(drop=True), expected, check_dtype=False, check_index_type=False
    )


def get_arguments(seed):
    return {**COLUMNS, "label": "label" if seed % 2 else None}


@pytest.mark.parametrize("seed", SEEDS)
def test_transitions_equal_pandas(seed):
    table = generate_table(seed)
    expected = naive_paths.count_transitions(naive_paths.list_events(table))
    assert_same_rows(seqframe.transitions(table, **get_arguments(seed)), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_variants_equal_pandas(seed):
    table = generate_table(seed)
    events = naive_paths.list_events(table)
    for top in (3, None):
        actual = seqframe.variants(table, **get_arguments(seed), top=top)
        assert_same_rows(actual, naive_paths.count_variants(events, top))


@pytest.mark.parametrize("seed", [2, 3, 7])
def test_tiebreak_separates_tied_rows(seed):
    table = generate_table(seed).assign(rank=lambda rows: rows.index % 3)
    events = naive_paths.list_events(table, "rank")
    arguments = get_arguments(seed) | {"tiebreak": "rank"}
    assert_same_rows(seqframe.transitions(table, **arguments), naive_paths.count_transitions(events))
    assert_same_rows(seqframe.variants(table, **arguments), naive_paths.count_variants(events, 20))
    assert_same_rows(
        seqframe.paths(table, **arguments), naive_paths.build_path_tree(events, None, "after", 4, 5)
    )


def test_many_distinct_steps_equal_pandas():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": rng.integers(0, 40, 600), "time": rng.integers(0, 30, 600), "label": 0})
    table["item"] = rng.integers(100, 900, 600).astype(str)
    assert_same_rows(
        seqframe.transitions(table, **COLUMNS), naive_paths.count_transitions(naive_paths.list_events(table))
    )


@pytest.mark.parametrize("direction", ["after", "before"])
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.filterwarnings("ignore:A tie decides")
def test_paths_equal_pandas(seed, direction):
    table = generate_table(seed)
    events = naive_paths.list_events(table)
    shape = {"direction": direction, "depth": 1 + seed % 5, "top": 1 + seed // 4}
    actual = seqframe.paths(table, **get_arguments(seed), **shape)
    assert_same_rows(actual, naive_paths.build_path_tree(events, None, **shape))

    query = ["{a}", "{a} -> {a}", "{a} -> !{b}"][seed // 2 % 3]
    times = seqframe.find(table, query, **COLUMNS).groupby("group")["time"]
    origins = list((times.max() if direction == "after" else times.min()).items())
    actual = seqframe.paths(table, query, **get_arguments(seed), **shape)
    assert_same_rows(actual, naive_paths.build_path_tree(events, origins, **shape))
