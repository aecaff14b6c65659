"""Random mixes of `define`, `same`, bounds by arrow, `*n`, `?`, `by` and `value`, against the brute force."""

import random

import pandas as pd
import pytest

from tests import naive_queries
from tests.naive_row_queries import Reference, to_list
from tests.queries.test_queries import to_rows

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")

CONDITIONS = {"high": "price > 2", "cheap_a": "item == 'a' and price < 4", "web": "device == 'web'"}
FUNNEL_COLUMNS = ["step", "count", "conversion", "median_gap", "median_span", "pending", "value"]


def draw_table(rng):
    """Return shuffled rows with many ties, and missing values in every column but group and time."""
    last_time = rng.choice([4, 10, 25])
    rows = [
        {
            "group": group,
            "time": rng.randint(0, last_time),
            "item": rng.choice([*"aaabbbcc", None]),
            "product": rng.choice([*"pppqqr", None]),
            "size": rng.choice([1, 1, 1, 2]),
            "device": rng.choice(["web", "app", "tv", None]),
            "price": rng.choice([0.5, 1, 3, 8, None]),
        }
        for group in range(rng.randint(3, 14))
        for _ in range(rng.randint(2, 14))
    ]
    return pd.DataFrame(rng.sample(rows, len(rows)))


def draw_case(seed):
    """Return a table, a query as a list of steps, and the arguments of `find`."""
    rng = random.Random(seed)
    frame = draw_table(rng)
    arguments = {"group": "group", "order": "time", "item": "item"}
    items = list("abc")
    if rng.random() < 0.6:
        arguments["define"] = CONDITIONS
        items = rng.choice([list(CONDITIONS), [*items, *CONDITIONS]])
        if "a" not in items and rng.random() < 0.5:
            del arguments["item"]
    query = [
        step._replace(n_events=rng.choice([1, 1, 1, 1, 2, 3]), is_optional=index > 0 and rng.random() < 0.25)
        if step.alternatives
        else step
        for index, step in enumerate(naive_queries.generate_query(rng, items, 3))
    ]
    n_arrows = sum(bool(step.alternatives) for step in query) - 1
    for name, values in ("min_gap", [None, 0, 1, 2]), ("max_gap", [None, 2, 3, 5, 9]):
        bounds = rng.choices(values, k=n_arrows) or None
        arguments[name] = rng.choice([None, rng.choice(values), bounds])
    choices = {
        "window": [None, None, 0, 3, 8],
        "max_skip": [*[None] * 8, 0, 2],
        "same": [None, None, "product", "product", ["product", "size"]],
        "by": [None, "device", ["size", "device"]],
        "collapse": [*[False] * 9, True],
        "tiebreak": [None, None, True, "size"],
    }
    arguments |= {name: rng.choice(values) for name, values in choices.items()}
    if (arguments["window"] is not None or arguments["max_gap"] is not None) and rng.random() < 0.4:
        arguments["per"] = "event"
    return frame, query, arguments


@pytest.mark.parametrize("seed", range(100))
def test_random_row_queries_match_brute_force(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
        monkeypatch.setattr("seqframe._queries.row_partition._MAX_START_SHARE", 1)
        monkeypatch.setattr("seqframe._queries.row_partition._MAX_PART_ROWS", 2**20 if seed % 4 == 1 else 40)
        monkeypatch.setattr("seqframe._queries.simple_conditions._MIN_ROWS", 0)
    if seed % 3 == 0:
        monkeypatch.setattr("seqframe._queries.query_table._MAX_PART_ENTRIES", 20)
    frame, query, arguments = draw_case(seed)
    text = naive_queries.format_query(query)
    print(text, arguments)  # shown if the test fails
    reference = Reference(frame, query, arguments)
    by = to_list(arguments["by"])

    funnel = frame.seq.funnel(text, **arguments, value="price")
    assert to_rows(funnel[by + FUNNEL_COLUMNS]) == reference.compute_funnel()
    matches = frame.seq.find(text, **arguments)
    columns = ["group", "item", "time", "row", *by, *matches.columns.intersection(["pending"])]
    assert to_rows(matches[columns]) == reference.find_matched_items()


@pytest.mark.parametrize("seed", range(6))
def test_random_row_queries_give_the_same_result_on_dask(seed, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 2000)
    frame, query, arguments = draw_case(seed)
    text = naive_queries.format_query(query)
    dask_frame = dd.from_pandas(frame, 3)
    funnels = [table.seq.funnel(text, **arguments, value="price") for table in (frame, dask_frame)]
    assert to_rows(funnels[0]) == to_rows(funnels[1])
    matches = frame.seq.find(text, **arguments), dask_frame.seq.find(text, **arguments).compute()
    assert sorted(to_rows(matches[0]), key=str) == sorted(to_rows(matches[1]), key=str)
