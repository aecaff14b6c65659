"""`weight` in `paths`, `variants` and `transitions`: whole weights equal repeated groups."""

import dask
import dask.dataframe as dd
import pandas as pd
import pytest

import seqframe
from seqframe._diagrams.sankey_layout import layout_paths
from seqframe._diagrams.transition_layout import layout_transitions
from tests.paths.test_frames import COLUMNS, generate_table

CALLS = [
    ("transitions", {}),
    ("variants", {"top": 4}),
    ("paths", {"top": 1}),
    ("paths", {"query": "{a}", "direction": "before"}),
]

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def generate_tables(seed):
    """Return a table with whole weights, and one in which each group is repeated that many times."""
    table = generate_table(seed).assign(weight=lambda rows: rows["group"] % 4 + 1)
    copies = [
        table[table["weight"] > k].assign(group=lambda rows, k=k: rows["group"] + 100 * k) for k in range(4)
    ]
    return table, pd.concat(copies, ignore_index=True)


@pytest.mark.parametrize(("name", "arguments"), CALLS)
@pytest.mark.parametrize("seed", [3, 6])
def test_weights_equal_repeated_groups(seed, name, arguments):
    table, repeated = generate_tables(seed)
    call = getattr(seqframe, name)
    actual = call(
        table.assign(weight=table["weight"] / 10), **COLUMNS, **arguments, label="label", weight="weight"
    )
    expected = call(repeated, **COLUMNS, **arguments, label="label")
    actual = actual.assign(count=actual["weight"] * 10).drop(columns="weight")
    pd.testing.assert_frame_equal(actual.iloc[:, :-1], expected.iloc[:, :-1], check_dtype=False, rtol=1e-12)


@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_dask_equals_pandas_with_zero_weights(name, arguments, monkeypatch):
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    table = generate_table(3).assign(weight=lambda rows: rows["group"] % 4 / 10)
    call = getattr(seqframe, name)
    with dask.config.set(scheduler="sync"):
        actual = call(dd.from_pandas(table, npartitions=2), **COLUMNS, **arguments, weight="weight")
    pd.testing.assert_frame_equal(actual, call(table, **COLUMNS, **arguments, weight="weight"))


@pytest.mark.parametrize(("name", "layout"), [("paths", layout_paths), ("transitions", layout_transitions)])
def test_diagrams_follow_the_weights(name, layout):
    table, repeated = (frame.drop(columns="time") for frame in generate_tables(0))
    call = getattr(seqframe, name)
    diagram = layout(call(table, group="group", item="item", weight="weight"))
    assert diagram.labels == layout(call(repeated, group="group", item="item")).labels
    assert "its weight" in diagram.caption
