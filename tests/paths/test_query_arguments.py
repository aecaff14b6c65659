"""The query arguments of `paths`, against `find` and plain pandas."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive_paths
from tests.paths.test_frames import COLUMNS, assert_same_rows, generate_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def generate_orders(seed):
    table = generate_table(seed)
    rng = np.random.default_rng(seed)
    return table.assign(product=rng.integers(0, 2, len(table)), price=rng.integers(1, 9, len(table)))


@pytest.mark.parametrize("direction", ["after", "before"])
@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        ("{a} -> {b}", {"same": "product"}),
        ("{a} -> {a} -> {b}", {"max_gap": [None, 9]}),
        ("{a}*2", {"window": 9}),
        ("{a} -> {b}? -> {a}", {}),
        ("{any}", {"super_items": {"any": ["b", "c"]}}),
    ],
)
def test_paths_begin_at_the_occurrence_that_find_lists(query, arguments, direction):
    table = generate_orders(6).assign(group=lambda rows: rows["group"] % 12)
    times = seqframe.find(table, query, **COLUMNS, **arguments).groupby("group")["time"]
    origins = list((times.max() if direction == "after" else times.min()).items())
    assert len(origins) > 1
    actual = seqframe.paths(table, query, **COLUMNS, **arguments, direction=direction)
    assert_same_rows(
        actual, naive_paths.build_path_tree(naive_paths.list_events(table), origins, direction, 4, 5)
    )


def test_defined_items_are_part_of_the_steps():
    table = generate_orders(6)
    actual = seqframe.paths(table, "{a}", **COLUMNS, define={"pricey": "price > 4"})
    added = pd.concat([table, table[table["price"] > 4].assign(item="pricey")], ignore_index=True)
    pd.testing.assert_frame_equal(actual, seqframe.paths(added, "{a}", **COLUMNS))


@pytest.mark.parametrize("query", [None, "{a}"])
def test_by_splits_the_groups_like_a_label(query):
    table = generate_orders(3)
    expected = seqframe.paths(table, query, **COLUMNS, label="label")
    pd.testing.assert_frame_equal(seqframe.paths(table, query, **COLUMNS, by="label"), expected)


def test_period_is_that_of_the_first_step_and_value_that_of_the_node():
    days = pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-01", "2024-02-02"])
    table = pd.DataFrame({"group": [1, 1, 1, 2], "time": days, "item": list("abca"), "price": [1, 2, 4, 8]})
    rows = seqframe.paths(table, "{a}", **COLUMNS, period="M", value="price", depth=1)
    assert rows["period"].dt.month.tolist() == [1, 2]
    assert rows["item"].tolist() == ["{b, c}", "$"]
    np.testing.assert_equal(rows["value"].to_numpy(), [6, np.nan])
    assert seqframe.paths(table, **COLUMNS, value="price", depth=1)["value"].tolist() == [9]


def test_query_without_occurrences_gives_no_segments():
    assert seqframe.paths(generate_orders(3), "{missing}", **COLUMNS, by="product", value="price").empty


def test_dask_equals_pandas(monkeypatch):
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    table = generate_orders(3)
    arguments = {
        **COLUMNS,
        "define": {"pricey": "price > 4"},
        "same": "product",
        "by": "price",
        "value": "price",
    }
    with dask.config.set(scheduler="sync"):
        actual = seqframe.paths(dd.from_pandas(table, npartitions=2), "{pricey} -> {a}", **arguments)
    pd.testing.assert_frame_equal(actual, seqframe.paths(table, "{pricey} -> {a}", **arguments))


@pytest.mark.parametrize(
    ("query", "arguments"),
    [
        (None, {"same": "product"}),
        ("{a}", {"per": "event", "window": 1, "weight": "label"}),
        (None, {"super_items": {"any": ["a"]}}),
        ("{a}", {"same": "product", "collapse": True}),
    ],
)
def test_arguments_that_cannot_apply_are_refused(query, arguments):
    with pytest.raises(seqframe.UnsupportedArgumentError):
        seqframe.paths(generate_orders(0), query, **COLUMNS, **arguments)
