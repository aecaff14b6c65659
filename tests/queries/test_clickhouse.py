"""`funnel` against ClickHouse's `windowFunnel`."""

import random

import pandas as pd
import pytest

from tests.queries.test_row_queries import CONDITIONS, draw_table

chdb = pytest.importorskip("chdb")
pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")


def count_levels(frame, conditions, window, modes="'strict_increase', 'strict_once'", keys="id"):
    """Return the number of groups of `frame` that reach each of `conditions`. chdb finds `frame` by name."""
    counts = ", ".join(f"countIf(level > {index})" for index in range(len(conditions)))
    tests = ", ".join(f"ifNull({condition}, 0)" for condition in conditions)
    levels = f"""
        SELECT id, windowFunnel({window}, {modes})(toUInt32(time), {tests}) AS level
        FROM Python(frame) WHERE {keys.split()[-1]} IS NOT NULL GROUP BY {keys}"""
    result = chdb.query(
        f"SELECT {counts} FROM (SELECT max(level) AS level FROM ({levels}) GROUP BY id)", "CSV"
    )
    return [int(count) for count in result.bytes().split(b",")]


@pytest.mark.parametrize("seed", range(20))
def test_funnel_with_conditions_and_same_equals_window_funnel(seed):
    rng = random.Random(seed)
    frame = draw_table(rng).rename(columns={"group": "id"})
    names = rng.choices(list(CONDITIONS), k=rng.randint(2, 3))
    window = rng.choice([2, 5, 30])
    same = rng.choice([None, "product"])
    query = " -> ".join(f"{{{name}}}" for name in names)
    funnel = frame.seq.funnel(query, "id", "time", define=CONDITIONS, same=same, window=window)
    conditions = [CONDITIONS[name] for name in names]
    assert funnel["count"].tolist() == count_levels(
        frame, conditions, window, keys="id, product" if same else "id"
    )


@pytest.mark.parametrize(
    ("items", "expected", "clickhouse"),
    [("abbc", 3, 3), ("abxc", 2, 2), ("xaabc", 3, 3), ("axabc", 3, 1), ("abac", 2, 3)],
)
def test_strict_order_differs_only_as_documented(items, expected, clickhouse):
    frame = pd.DataFrame({"id": 1, "time": range(len(items)), "item": list(items)})
    funnel = frame.seq.funnel("{a} -> {b} -> {c}", "id", "time", "item", max_skip=0, collapse=True)
    levels = count_levels(frame, [f"item = '{item}'" for item in "abc"], 10, "'strict_order'")
    assert (funnel["count"].sum(), sum(levels)) == (expected, clickhouse)
