"""`funnel` and `find` against a brute-force reference, and their errors and warnings."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import seqframe
from seqframe._queries import query_encoding
from seqframe.cli._query_commands import run_find as find_command
from seqframe.cli._query_commands import run_funnel as funnel_command
from tests import naive, naive_preprocessing, naive_queries
from tests.support.tables import (
    COLUMNS,
    draw_bounds,
    draw_long_table,
    draw_many_groups_table,
    draw_small_table,
    parse_table,
)

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")


def draw_query_case(seed, draw_table):
    """Return a generator seeded with `seed`, a table from `draw_table`, a query and time bounds."""
    rng = random.Random(seed)
    frame = draw_table(rng)
    is_long = draw_table is draw_long_table
    arguments = {
        name: value * (rng.choice([1, 12]) if is_long and name in ("window", "max_gap") else 1)
        for name, value in draw_bounds(rng, 0.35).items()
        if name in ("min_gap", "max_gap", "window", "max_skip")
    }
    if arguments.keys() - {"min_gap"} and rng.random() < 0.5:
        arguments["per"] = "event"
    items = [*sorted(set(frame["item"].dropna())) * 4, "absent"]
    return (
        rng,
        frame,
        naive_queries.generate_query(rng, items, 2 + (len(arguments) > 1) if is_long else 4),
        arguments,
    )


def to_rows(frame):
    """Return the rows of `frame` as lists, with None for missing values."""
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def assert_matches_reference(frame, query, arguments, groups):
    """Assert that `funnel` and `find` on `frame` equal the brute-force results on `groups`."""
    text = naive_queries.format_query(query)
    bounds = naive.Bounds.from_arguments(arguments)
    per = arguments.get("per")
    funnel = frame.seq.funnel(text, **COLUMNS, **arguments)
    assert to_rows(funnel[["step", "count", "median_gap"]]) == naive_queries.compute_funnel(
        groups.values(), query, bounds, per
    )
    matches = frame.seq.find(text, **COLUMNS, **arguments)
    assert to_rows(matches[["group", "position", "item", "time"]]) == naive_queries.find_matched_items(
        groups, query, bounds, per
    )
    assert to_rows(frame.loc[matches["row"], ["group", "item", "time"]]) == to_rows(
        matches[["group", "item", "time"]]
    )


@pytest.mark.parametrize("seed", range(150))
def test_random_queries_match_brute_force(seed, monkeypatch):
    if seed % 2:
        for name, size in {
            "_BATCH_BLOCKS": 1,
            "_SMALL_TREE_NODES": 1,
            "_THREAD_WORK": 1,
            "_INITIAL_STACK_CAPACITY": 1,
            "_REPORT_CAPACITY": 2,
        }.items():
            monkeypatch.setattr(f"seqframe._matching.matcher.{name}", size)
        monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    _, frame, query, arguments = draw_query_case(
        seed, (draw_small_table, draw_many_groups_table, draw_long_table)[seed % 3]
    )
    assert_matches_reference(frame, query, arguments | {"threads": 3}, naive.build_groups(frame, {}))


@pytest.mark.parametrize("seed", range(20))
def test_funnel_by_class_with_preprocessing_matches_brute_force(seed):
    rng, frame, query, arguments = draw_query_case(seed, draw_many_groups_table)
    preprocessing = {
        "session": rng.choice([2, 4]),
        "first": rng.choice([None, 3]),
        "collapse": rng.random() < 0.5,
    }
    preprocessed = naive_preprocessing.preprocess_table(frame, **preprocessing)
    groups = naive.build_groups(
        preprocessed.assign(group=preprocessed["group"] * 100 + preprocessed["session"]), {"label": "label"}
    )
    funnel = frame.seq.funnel(
        naive_queries.format_query(query), **COLUMNS, **arguments, **preprocessing, label="label"
    )
    bounds = naive.Bounds.from_arguments(arguments)
    per = arguments.get("per")
    assert to_rows(funnel[["label", "step", "count", "median_gap"]]) == [
        [label, *row]
        for label in sorted({group.label for group in groups.values()})
        for row in naive_queries.compute_funnel(
            [group for group in groups.values() if group.label == label], query, bounds, per
        )
    ]


def test_funnel_returns_expected_columns():
    frame = parse_table("a@1 b@3 d@4; a@1 x@2 c@5 a@6 c@10; a@1 x@2 b@3; {a,x}@1 {b,x}@7 d@8; b@1")
    frame["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["time"], "h")
    expected = {
        "step": ["{a}", "!{x} -> {b} | {c}", "!{d}"],
        "count": [4, 3, 1],
        "share": [1, 0.75, 0.25],
        "conversion": [None, 0.75, 1 / 3],
        "median_gap": [None, pd.Timedelta("4h"), None],
        "median_span": [None, pd.Timedelta("4h"), None],
        "conversion_low": [None, pytest.approx(0.30064, abs=1e-5), pytest.approx(0.06149, abs=1e-5)],
        "conversion_high": [None, pytest.approx(0.95441, abs=1e-5), pytest.approx(0.79234, abs=1e-5)],
        "pending": [0, 0, 0],
    }
    funnel = seqframe.funnel(pa.table(frame), "{a} -> !{x} -> {b} | {c} -> !{d}", **COLUMNS)
    assert dict(zip(funnel.columns, to_rows(funnel.T), strict=True)) == expected


def test_find_equals_match_for_a_plain_pattern():
    df = seqframe.examples.shop()
    columns = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}
    text = "{printer} -> {paper, ink}"
    for arguments in {"max_gap": "30D"}, {"window": "30D", "per": "event"}:
        matches = df.seq.evaluate(text, **columns, **arguments).match(df).drop(columns="sequence_id")
        assert len(matches) > 0
        pd.testing.assert_frame_equal(df.seq.find(text, **columns, **arguments), matches)


def test_per_event_query_works_without_group():
    stream = parse_table("a@1 a@2 b@4 a@9 a@20 b@21").drop(columns="group")
    arguments = {"order": "time", "item": "item", "per": "event", "window": 3}
    assert stream.seq.funnel("{a} -> {b}", **arguments)["count"].tolist() == [4, 3]
    matches = stream.seq.find("{a} -> {b}", **arguments)
    assert matches.columns.tolist() == ["start", "position", "item", "time", "row"]
    assert matches.groupby("start")["time"].max().to_dict() == {1: 4, 2: 4, 20: 21}


def test_operators_inside_braces_are_part_of_the_item():
    frame = pd.DataFrame({"group": 1, "time": range(4), "item": ["^", "!a|b", "x -> y", "$"]})
    assert (
        frame.seq.funnel('^->{^}->!{$}!{^}->{!a|b}>>{"x -> y"}->{$}->$', **COLUMNS)["count"].tolist()
        == [1] * 5
    )


def test_query_accepts_super_items_and_item_names():
    frame = parse_table("1@1 2@2; 1@1 3@2; 1@1 4@2").assign(name=lambda rows: "item " + rows["item"])
    funnel = frame.seq.funnel("{item 1} -> {paid}", **COLUMNS, names="name", super_items={"paid": ["2", "3"]})
    assert funnel["count"].tolist() == [3, 2]


ITEMS = ["", "a", "ab", "abc", "xbc", "aXbcd", "aYbcd", "é", None]  # some have equal hashes


@pytest.mark.parametrize(
    ("items", "query"),
    [
        *(
            (pd.Series(ITEMS, dtype=dtype), '{""} -> !{aYbcd} -> {aXbcd} | {é} -> {abc}')
            for dtype in (object, "string[pyarrow]", "category", pd.ArrowDtype(pa.string()))
        ),
        *(
            (pd.Series([-1, 1, 2, 3, 44, 7], dtype=dtype), "{1} -> !{-1} -> {44}")
            for dtype in ("int8", "int64", "category", "Int64", "int32[pyarrow]")
        ),
        (pd.Series(range(50)), " | ".join(f"{{{item}}}" for item in range(40, 20, -1)) + " -> {3} | {30}"),
    ],
)
def test_item_prefilter_preserves_results(items, query, monkeypatch):
    rng = np.random.default_rng(0)
    n_rows = 3000
    times = pd.to_datetime(rng.integers(0, 50, n_rows), unit="h", utc=True)
    frame = pd.DataFrame(
        {
            "group": rng.integers(0, 99, n_rows),
            "time": times,
            "item": items.sample(n_rows, replace=True, random_state=0).array,
        }
    )
    frame = pd.concat([frame[1000:], frame[:1000]]).set_index("group")
    unfiltered = [call(frame, query, **COLUMNS, window="20h") for call in (seqframe.funnel, seqframe.find)]
    assert unfiltered[0]["count"].min() > 0

    sizes = []
    encode_table = query_encoding.encode_table
    monkeypatch.setattr(
        query_encoding,
        "encode_table",
        lambda rows, *args, **kwargs: sizes.append(len(rows)) or encode_table(rows, *args, **kwargs),
    )
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    monkeypatch.setattr("seqframe._queries.item_lookup._CHUNK_ROWS", 700)
    for call, expected in zip((seqframe.funnel, seqframe.find), unfiltered, strict=True):
        pd.testing.assert_frame_equal(call(frame, query, **COLUMNS, window="20h"), expected)
    assert max(sizes) < 0.6 * n_rows


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_window_prefilter_handles_the_full_integer_range(dtype, monkeypatch):
    rng = np.random.default_rng(0)
    integer_range = np.iinfo(dtype)
    numbers = {
        name: rng.integers(integer_range.min, integer_range.max, 300, dtype) for name in ("group", "time")
    }
    frame = pd.DataFrame(numbers | {"item": rng.choice(list("abc"), 300)})
    frame["group"] = rng.choice(numbers["group"][:60], 300)
    unfiltered = frame.seq.funnel("{a} -> {b} -> {c}", **COLUMNS, window=2**62)
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    for sample_rows in 1, 1000:  # with 1, the time bins are fitted to a single time
        monkeypatch.setattr("seqframe._queries.row_prefilter._SAMPLE_ROWS", sample_rows)
        pd.testing.assert_frame_equal(
            frame.seq.funnel("{a} -> {b} -> {c}", **COLUMNS, window=2**62), unfiltered
        )


@pytest.mark.parametrize("labels", ["xxyyxx", "xxyyzz", ["x", None, "y", "y", "x", "x"], "xxyyxy"])
def test_prefilter_preserves_classes_and_label_errors(labels, monkeypatch):
    frame = parse_table("a@1 b@2; a@1 c@2; c@1 d@2").assign(
        label=list(labels), group=lambda rows: rows["group"].map(str)
    )

    def run_funnel():
        """Return the rows of the funnel by class, or the error message."""
        try:
            return to_rows(frame.seq.funnel("{a} -> {b}", **COLUMNS, label="label"))
        except ValueError as error:
            return str(error)

    unfiltered = run_funnel()
    assert ("varies within group '3'" in unfiltered) == (labels == "xxyyxy")
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    assert run_funnel() == unfiltered


@pytest.mark.parametrize(
    ("query", "position", "problem"),
    [
        ("", 1, "expected '{', '!'"),
        ("cart -> paid", 1, "expected '{', '!'"),
        ("{a} {b}", 5, r"expected '->', '\|' or the end"),
        ("{a} => {b}", 5, "expected '->'"),
        ("{a} ->", 7, "expected '{'"),
        ("{a} | -> {b}", 7, "expected '{'"),
        ("{a} | !{b}", 7, "expected '{'"),
        ("{a} -> {b", 10, "expected ',' or '}'.*double quotes"),
        ("{a} -> !{}", 10, "expected an item"),
        ("{a} -> !{x} | {y}", 13, "cannot follow a negation"),
        ("{a} -> ^ -> {b}", 8, "must be the first term"),
        ("{a} -> $ -> {b}", 8, "must be the last term"),
        ("^ -> !{x} -> {a}", 6, "next to an anchor"),
        ("{a} >> !{x}", 8, "between two events"),
        ("!{x}", 5, "no event to find"),
        ("^ -> $", 7, "no event to find"),
    ],
)
def test_syntax_error_reports_its_position(query, position, problem):
    with pytest.raises(ValueError, match=f"character {position}: .*{problem}") as error:
        parse_table("a@1").seq.funnel(query, **COLUMNS)
    assert str(error.value).splitlines()[1:] == [f"    {query}", " " * (3 + position) + "^"]


def test_invalid_queries_and_arguments_are_rejected():
    frame = parse_table("a@1 b@2", ["x"])
    with pytest.raises(seqframe.LimitError, match="QUERY_STEPS"):
        frame.seq.funnel(" -> ".join(["{a}"] * 65), **COLUMNS)
    with pytest.raises(seqframe.LimitError, match="QUERY_CHARACTERS"):
        frame.seq.find(" | ".join(["{a}"] * 5000), **COLUMNS)
    with pytest.raises(TypeError, match="query must be a string"):
        frame.seq.funnel(["a", "b"], **COLUMNS)
    for call, name, value in (
        (frame.seq.funnel, "min_count", 2),
        (frame.seq.funnel, "max_lead", 2),
        (frame.seq.find, "label", "label"),
    ):
        with pytest.raises(TypeError, match=f"takes no {name}"):
            call("{a}", **COLUMNS, **{name: value})
    for call in frame.seq.funnel, frame.seq.find:
        with pytest.raises(TypeError, match=r"takes no taxonomy.*define=.*super_items"):
            call("{a}", **COLUMNS, taxonomy="label")


@pytest.mark.parametrize("min_rows", [0, 100])
def test_unmatchable_items_emit_warnings(min_rows, monkeypatch):
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", min_rows)
    frame = parse_table("cart@1 payment_done@2; cart@1")
    with pytest.warns(seqframe.DataWarning, match="no item 'payment_dnoe'. Did you mean 'payment_done'"):
        assert frame.seq.funnel("{cart} -> {payment_dnoe}", **COLUMNS)["count"].tolist() == [2, 0]
    with pytest.warns(seqframe.DataWarning, match="no item 'nothing'"):
        assert frame.seq.find("{nothing}", **COLUMNS).empty
    with pytest.warns(seqframe.DataWarning, match="outcome truncates each group"):
        frame.seq.funnel("{cart} -> {payment_done}", **COLUMNS, outcome="payment_done")


@pytest.mark.parametrize("seed", range(6))
def test_dask_results_equal_pandas_results(seed, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 2000)
    _, frame, query, arguments = draw_query_case(seed, draw_many_groups_table)
    arguments |= COLUMNS | [{}, {"session": 3}, {"outcome": "c"}][seed % 3]
    text = naive_queries.format_query(query)
    dask_frame = dd.from_pandas(frame, 3)
    label = None if seed % 3 == 2 else "label"
    assert to_rows(dask_frame.seq.funnel(text, **arguments, label=label)) == to_rows(
        frame.seq.funnel(text, **arguments, label=label)
    )
    matches = dask_frame.seq.find(text, **arguments).compute()
    assert sorted(to_rows(matches)) == sorted(to_rows(frame.seq.find(text, **arguments)))


def test_funnel_and_find_commands_output_results(tmp_path):
    parse_table("a@1 b@3; a@1 x@2 b@3").to_csv(path := tmp_path / "log.csv", index=False)
    arguments = [str(path), "{a} -> !{x} -> {b}", "--group", "group", "--order", "time", "--item", "item"]
    output_lines = CliRunner().invoke(funnel_command, arguments).output.splitlines()
    assert output_lines[3].split()[:7] == ["!{x}", "->", "{b}", "1", "0.5", "0.5", "2"]
    assert CliRunner().invoke(find_command, [*arguments, "-o", str(tmp_path / "found.csv")]).exit_code == 0
    assert to_rows(pd.read_csv(tmp_path / "found.csv")) == [[1, 0, "a", 1, 0], [1, 1, "b", 3, 1]]


@pytest.mark.parametrize("seed", range(20))
def test_window_prefilter_preserves_results(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n_rows = 4000
    times = pd.to_datetime(rng.integers(0, 10 ** rng.integers(3, 7), n_rows), unit="m").as_unit(
        rng.choice(["s", "ns"])
    )
    frame = pd.DataFrame(
        {"group": rng.integers(-150, 150, n_rows), "time": times, "item": rng.choice(list("abcd"), n_rows)}
    )
    query = naive_queries.generate_query(random.Random(seed), list("abcd"))
    text = naive_queries.format_query(
        [
            step._replace(is_anchored=False, is_adjacent=False)
            for step in query
            if step.alternatives or step.negated
        ]
    )
    window = (times.max() - times.min()) * rng.choice([0.01, 0.06, 0.3])
    arguments = COLUMNS | {
        "window": window,
        "per": ("group", "event")[seed % 2],
        "freq": (None, None, "h")[seed % 3],
    }
    unfiltered = frame.seq.funnel(text, **arguments), frame.seq.find(text, **arguments)
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    monkeypatch.setattr("seqframe._queries.row_partition._MAX_START_SHARE", 1)
    monkeypatch.setattr("seqframe._queries.row_partition._MAX_PART_ROWS", 1_000)
    pd.testing.assert_frame_equal(frame.seq.funnel(text, **arguments), unfiltered[0])
    pd.testing.assert_frame_equal(frame.seq.find(text, **arguments), unfiltered[1])
