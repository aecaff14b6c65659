"""Known cases of `define`, `period`, `weight` and the other arguments of queries, with their errors."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import seqframe
from seqframe._queries.simple_conditions import evaluate_simple_conditions
from seqframe.cli._query_commands import run_funnel as funnel_command
from tests.queries.test_queries import to_rows
from tests.support.tables import COLUMNS, parse_table

KEYS = {"group": "group", "order": "time"}


@pytest.fixture
def orders():
    """Group 1 has a large quantity and a high price in different rows. Group 2 has both in one."""
    return pd.DataFrame(
        {
            "group": [1, 1, 2, 2, 3],
            "time": [1, 1, 1, 2, 1],
            "quantity": [30, 1, 24, -1, 2],
            "unit price": [0.5, 9.5, 6.5, 6.5, np.nan],
            "shop": ["a", "a", "b", "b", "b"],
        },
        index=list("vwxyz"),
    )


@pytest.mark.parametrize(
    "form", ["text", "variable", "function", "series", "reordered", "nullable", "array", "polars"]
)
def test_every_form_of_condition_applies_to_single_rows(orders, form):
    min_quantity = 24
    mask = (orders["quantity"] >= min_quantity) & (orders["unit price"] > 5)
    conditions = {
        "text": "quantity >= 24 and `unit price` > 5",
        "variable": "quantity >= @min_quantity and `unit price` > 5",
        "function": lambda rows: (rows["quantity"] >= 24) & (rows["unit price"] > 5),
        "series": mask,
        "reordered": mask[::-1],
        "nullable": mask.astype("boolean").where(mask),
        "array": mask.to_numpy(),
        "polars": pl.Series([None, False, True, False, None]),
    }
    original = orders.copy()
    matches = orders.seq.find("{large}", **KEYS, define={"large": conditions[form]})
    assert to_rows(matches[["group", "item", "row"]]) == [[2, "large", "x"]]
    pd.testing.assert_frame_equal(orders, original)


@pytest.mark.parametrize(
    ("condition", "error", "message"),
    [
        ("quantty > 1", KeyError, "uses 'quantty', which is not a column. Did you mean 'quantity'"),
        (lambda rows: rows["cost"] > 1, KeyError, "uses 'cost', which is not a column"),
        (lambda rows: rows.cost > 1, KeyError, "uses 'cost', which is not a column"),
        ("shop > 3", ValueError, r"on 'shop' \(str\): TypeError"),
        ("quantity >", ValueError, "on 'quantity'.*SyntaxError"),
        ("quantity", TypeError, "True or False for each row, got int64"),
        ("quantity = 3", TypeError, "write == instead of ="),
        (pd.Series([True, False]), ValueError, "index does not match"),
        (["a", "b"], TypeError, "use super_items"),
    ],
)
def test_failing_condition_is_named_with_its_column(orders, condition, error, message):
    with pytest.raises(error, match=rf"define\['large'\].*{message}"):
        orders.seq.funnel("{large}", **KEYS, define={"large": condition})


@pytest.mark.parametrize("min_rows", [0, 100])
def test_defined_name_must_not_be_an_item(orders, min_rows, monkeypatch):
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", min_rows)
    with pytest.raises(ValueError, match="'a' is already an item"):
        orders.seq.funnel("{a}", **KEYS, item="shop", define={"a": "quantity > 1"})


def test_defined_item_can_be_the_outcome(orders):
    conditions = {"bought": "quantity > 0", "returned": "quantity < 0"}
    funnel = orders.seq.funnel("{bought}", **KEYS, define=conditions, outcome="returned")
    assert to_rows(funnel[["label", "count"]]) == [[False, 2], [True, 1]]


def test_simple_conditions_equal_eval(monkeypatch):
    monkeypatch.setattr("seqframe._queries.simple_conditions._MIN_ROWS", 0)
    monkeypatch.setattr("seqframe._queries.simple_conditions._CHUNK_ROWS", 64)
    rng = np.random.default_rng(0)
    texts = pd.Series(rng.choice(["a", "b", "", None], 300), dtype="str")
    frame = pd.DataFrame(
        {
            "small": rng.integers(0, 5, 300, np.uint8),
            "real": rng.choice([-1, 0.1, 2, np.nan], 300),
            "text": texts,
            "kind": texts.astype("category"),
        }
    )
    simple = [
        *(f"real {operator} 0.1" for operator in ("==", "!=", "<", "<=", ">", ">=")),
        "small > -1 and small < 2.5 and text == 'a'",
        "(text == '') & (kind == 'b')",
        "text == 'absent'",
        "kind == 'a' and real > -1",
    ]
    others = [
        "small == 1 & real > 0",
        "text != 'a'",
        "small < real",
        "small > 1 or real > 1",
        "0 < small < 3",
    ]
    masks = evaluate_simple_conditions(frame, {text: text for text in simple + others})
    assert {text: mask.tolist() for text, mask in masks.items()} == {
        text: frame.eval(text).tolist() for text in simple
    }


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_period_is_the_local_start_of_the_period_of_the_first_step(zone):
    frame = parse_table("x@0 a@30 b@200; a@167 a@169 b@170; a@168; b@5")
    frame["time"] = pd.Timestamp("2024-01-01", tz=zone) + pd.to_timedelta(frame["time"], "h")
    weeks = pd.to_datetime(["2024-01-01", "2024-01-08"]).tz_localize(zone)
    funnel = frame.seq.funnel("{a} -> {b}", **COLUMNS, period="W", window="2D")
    assert funnel["period"].tolist() == weeks.repeat(2).tolist()
    assert to_rows(funnel[["count", "pending"]]) == [[2, 0], [1, 0], [1, 0], [0, 1]]
    by_start = frame.seq.funnel("{a} -> {b}", **COLUMNS, period="W", window="2D", per="event")
    assert by_start["count"].tolist() == [2, 1, 2, 1]


def test_segments_keep_category_order_and_avoid_result_names():
    frame = parse_table("a@1 b@2; a@1; a@1", ["x", "y", "x"])
    frame["count"] = pd.Categorical(["low", "low", "high", None], ["low", "high"], ordered=True)
    funnel = frame.seq.funnel("{a}", **COLUMNS, label="label", by="count")
    assert to_rows(funnel[["label", "by_count", "count"]]) == [
        ["x", "low", 1],
        ["x", None, 1],
        ["y", "high", 1],
    ]
    assert frame.seq.funnel("{a}", **COLUMNS, by="count")["by_count"].tolist()[:2] == ["low", "high"]
    mixed = frame.assign(code=[1, 1, "a", None]).seq.funnel("{a}", **COLUMNS, by="code")
    assert to_rows(mixed[["code"]]) == [["1"], ["a"], [None]]


def test_same_applies_within_sessions_and_to_super_items():
    frame = parse_table("a@1 b@2 c@20; a@1 c@2 b@3").assign(
        product=list("pqpppq"), price=[1, 2, 4, 8, 16, 32]
    )
    arguments = COLUMNS | {"same": "product", "super_items": {"paid": ["b", "c"]}, "value": "price"}
    assert to_rows(frame.seq.funnel("{a} -> {paid}", **arguments)[["count", "value"]]) == [[2, 9], [2, 20]]
    assert frame.seq.funnel("{a} -> {paid}", **arguments, session=5)["count"].tolist() == [2, 1]


def test_whole_weights_equal_repeated_groups():
    frame = parse_table("a@1 b@2 c@3; a@1 b@5; a@2; b@1").assign(price=range(7))
    frame["weight"] = frame["group"].map({1: 3, 2: 0, 3: 2, 4: 5})
    repeated = frame.loc[frame.index.repeat(frame["weight"])]
    repeated = repeated.assign(group=repeated["group"] * 10 + repeated.groupby(level=0).cumcount())
    arguments = COLUMNS | {"query": "{a} -> {b}? -> {c}", "value": "price"}
    weighted = frame.seq.funnel(**arguments, weight="weight")
    expected = repeated.seq.funnel(**arguments)
    assert weighted["count"].tolist() == [3, 2, 1]
    assert to_rows(weighted[["weight", "share", "conversion"]]) == to_rows(
        expected[["count", "share", "conversion"]]
    )
    assert "conversion_low" not in weighted.columns
    assert weighted["value"].equals(frame.seq.funnel(**arguments)["value"])


@pytest.mark.parametrize(
    ("query", "arguments", "error", "message"),
    [
        ("{a} -> !{x} -> {b} -> $", {"max_gap": [1, 2]}, ValueError, "lists 2 bound.* has 1 arrow"),
        ("{a} -> {b}", {"min_gap": [3], "max_gap": 2}, ValueError, "min_gap=3 exceeds max_gap=2"),
        ("{a} -> {b}", {"max_gap": [1], "super_items": {"s": "{a} -> {b}"}}, ValueError, "super_items"),
        ("{a}", {"period": "W"}, ValueError, "period='W' needs an order column of dates or times"),
        ("{a}", {"by": "devise"}, KeyError, "by='devise' is not a column"),
        ("{a}", {"value": "item"}, ValueError, "value='item' must be a finite number"),
        ("{a}", {"weight": "time", "per": "event", "window": 1}, TypeError, "takes no weight"),
        (
            "{a}",
            {"item": None, "names": "item", "define": {"a": "time > 0"}},
            ValueError,
            "names needs a single",
        ),
        ("{a}*65", {}, seqframe.LimitError, "QUERY_STEPS"),
        ("{a}? -> {b}", {}, ValueError, "character 4: the first step cannot be optional"),
        ("{a}*0", {}, ValueError, "character 5: expected a number of events"),
        ("{a}*2 | {b}", {}, ValueError, r"character 7: '\|' cannot follow"),
        ("{a} -> !{b}*2", {}, ValueError, "character 12: .* cannot follow a negation"),
    ],
)
def test_invalid_combinations_are_rejected(query, arguments, error, message):
    with pytest.raises(error, match=message):
        parse_table("a@1 b@2 x@3").seq.funnel(query, **COLUMNS | arguments)


def test_number_of_segments_is_limited(monkeypatch):
    monkeypatch.setattr(seqframe.limits, "SEGMENTS", 2)
    with pytest.raises(seqframe.LimitError, match=r"would total 3.*SEGMENTS=2"):
        parse_table("a@1; a@2; a@3").seq.funnel("{a}", **COLUMNS, by="time")


def test_dask_applies_a_function_to_the_whole_frame_and_refuses_such_text(orders):
    dask_frame = pytest.importorskip("dask.dataframe").from_pandas(orders, 3)
    above_mean = {"large": lambda rows: rows["quantity"] > rows["quantity"].mean()}
    assert dask_frame.seq.funnel("{large}", **KEYS, define=above_mean)["count"].tolist() == [2]
    with pytest.raises(ValueError, match="each partition separately"):
        dask_frame.seq.funnel("{large}", **KEYS, define={"large": "quantity > quantity.mean()"})
    with pytest.raises(KeyError, match="uses 'cost'"):
        dask_frame.seq.funnel("{large}", **KEYS, define={"large": "cost > 1"})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_command_reads_the_columns_of_conditions(orders, suffix, tmp_path):
    path = tmp_path / f"orders.{suffix}"
    getattr(orders, f"to_{suffix}")(path, index=False)
    arguments = [
        *(str(path), "{large} -> {returned} -> {large}?", "-o", str(tmp_path / "funnel.csv")),
        *("--define", "large=quantity >= 24 and `unit price` > 5", "--define", "returned=quantity == -1"),
        *"--group group --order time --same shop --by shop --max-gap 1 --max-gap none".split(),  # noqa: SIM905
        *("--value", "unit price"),
    ]
    assert CliRunner().invoke(funnel_command, arguments, catch_exceptions=False).exit_code == 0
    funnel = pd.read_csv(tmp_path / "funnel.csv")
    assert to_rows(funnel[["shop", "count", "value"]]) == [["b", 1, 6.5], ["b", 1, 6.5], ["b", 0, 0]]
    assert "NAME=CONDITION" in CliRunner().invoke(funnel_command, [*arguments, "--define", "a == 1"]).output


@pytest.mark.filterwarnings("ignore:Dropped .* rows")
def test_online_retail_has_the_known_counts(shared):
    retail = pd.read_parquet(shared / "data" / "online_retail.parquet")
    keys = {"group": "CustomerID", "order": "InvoiceDate"}
    large = retail.seq.funnel("{large}", **keys, define={"large": "Quantity >= 24 and UnitPrice > 5"})
    conditions = {"bought": "Quantity > 0", "returned": "Quantity < 0"}
    returns = retail.seq.funnel(
        "{bought} -> {returned}", **keys, define=conditions, same="StockCode", window="30D"
    )
    assert [*large["count"], *returns["count"]] == [183, 4339, 1319]


def test_invalid_weight_is_found_in_a_row_without_the_items_of_the_query():
    frame = pd.DataFrame({"group": range(40_000), "time": 0, "item": "a", "weight": 1.0})
    frame.loc[1_000:, "item"] = "b"
    frame.loc[39_000, "weight"] = -1
    with pytest.raises(ValueError, match="in row 39000"):
        frame.seq.funnel("{a}", **COLUMNS, weight="weight")
