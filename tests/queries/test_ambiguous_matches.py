"""The warnings about results that rest on rows with equal times."""

import random
import re
import warnings
from itertools import permutations, product

import pandas as pd
import pytest

import seqframe
from tests import naive, naive_queries
from tests.support.tables import COLUMNS, parse_table


def count_warned_groups(frame, query, pattern, call="funnel", **arguments):
    """Return the number in the warning that matches `pattern`, or 0 if the call does not warn."""
    with warnings.catch_warnings(record=True, action="always", category=seqframe.DataWarning) as records:
        getattr(frame.seq, call)(query, **COLUMNS | arguments)
    return sum(int(match[1]) for record in records if (match := re.search(pattern, str(record.message))))


def count_tied_groups(frame, query, **arguments):
    return count_warned_groups(frame, query, r"A tie decides the result for (\d+) .*tiebreak", **arguments)


@pytest.mark.parametrize("call", ["funnel", "find"])
@pytest.mark.parametrize(
    ("table", "query", "arguments", "expected"),
    [
        ("{a,b}@1; {a,b}@1; a@1 b@2; {a,b}@1 b@2; {a,x}@1", "{a} -> {b}", {}, 2),
        ("{a,b}@1", "{a} -> {b}", {"tiebreak": True}, 0),
        ("{a,b}@1", "{a} -> {b}", {"min_gap": 1}, 0),
        ("{a,b}@1; {a,b}@1 b@2", "{a} -> !{b}", {}, 1),
        ("{a,x}@1 b@2; a@1 {x,b}@2; a@1 x@2 {x,b}@3", "{a} -> !{x} -> {b}", {}, 2),
        ("{a,a}@1; a@1", "{a}*2", {}, 1),
        ("{a,x}@1 b@2", "{a} >> {b}", {}, 1),
        ("{a,b}@1 c@2", "{a, b} -> {c}", {}, 0),
        ("{a,b}@1 {a,b}@9", "{a} -> {b}", {"per": "event", "window": 2}, 2),
    ],
)
def test_warning_counts_the_groups_that_a_tie_decides(table, query, arguments, expected, call):
    assert count_tied_groups(parse_table(table), query, call=call, **arguments) == expected


def test_ties_count_only_within_the_same_value_and_between_rows():
    frame = parse_table("{a,b}@1; {a,b}@1; {a,b}@1 a@2 b@3").assign(product=list("pqppppqq"))
    assert count_tied_groups(frame, "{a} -> {b}", same="product") == 1
    baskets = pd.DataFrame({"group": [1], "time": [1], "item": [["a", "b"]]})
    assert count_tied_groups(baskets, "{a} -> {b}") == 0


def test_dask_adds_up_the_tied_groups(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 200)
    frame = dd.from_pandas(parse_table("; ".join(["{a,b}@1"] * 7 + ["a@1 b@2"])), 3)
    assert [count_tied_groups(frame, "{a} -> {b}", call=call) for call in ("funnel", "find")] == [7, 7]


@pytest.mark.parametrize("seed", range(40))
def test_tied_groups_are_those_for_which_some_order_changes_the_result(seed):
    rng = random.Random(seed)
    is_plain = seed % 2
    items = rng.sample("abc", 3) if is_plain else rng.choices("abc", k=rng.randint(2, 3))
    query = [naive_queries.Step([[item]], [["x"]] * (not is_plain and rng.random() < 0.4)) for item in items]
    groups = [[rng.choices("abcx", k=rng.randint(1, 2)) for _ in range(4)] for _ in range(12)]
    bounds = naive.Bounds.from_arguments({})

    def has_match(events):
        group = naive.Group(list(range(len(events))), list(map(set, events)))
        return bool(naive_queries.find_occurrences(group, query, bounds))

    expected = sum(
        any(
            has_match([[item] for rows in orders for item in rows]) != has_match(events)
            for orders in product(*map(permutations, events))
        )
        for events in groups
    )
    table = "; ".join(
        " ".join(f"{{{','.join(rows)}}}@{time}" for time, rows in enumerate(events)) for events in groups
    )
    counted = count_tied_groups(parse_table(table), naive_queries.format_query(query), call="find")
    assert counted == expected if is_plain else counted <= expected


@pytest.mark.parametrize(
    ("query", "arguments", "expected"),
    [
        ("{tool=forum, act=submitted}", {}, 1),
        ("{tool=forum, act=submitted}", {"tiebreak": True}, 0),
        ("{act=opened} -> !{tool=forum, act=submitted}", {}, 1),
        ("{tool=forum, late}", {"define": {"late": "act == 'submitted'"}}, 1),
        ("{tool=forum, tool=quiz}", {}, 0),
    ],
)
def test_warning_counts_the_groups_whose_match_spans_rows(query, arguments, expected):
    spanning = [(0, "quiz", "opened"), (1, "quiz", "submitted"), (1, "forum", "viewed")]
    rows = [(1, *row) for row in spanning] + [(2, *row) for row in [*spanning, (2, "forum", "submitted")]]
    frame = pd.DataFrame(rows, columns=["group", "time", "tool", "act"])
    pattern = r"spans rows in (\d+) .*define.*tiebreak"
    assert count_warned_groups(frame, query, pattern, item=["tool", "act"], **arguments) == expected
