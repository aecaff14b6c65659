"""The notebook view and the plots show the model's values, and render users' text literally."""

import io
import subprocess
import sys
from functools import cache

import matplotlib
import numpy as np
import pandas as pd
import pytest
from lxml import html
from matplotlib import pyplot
from matplotlib.text import Text

import seqframe
from seqframe._results.display_rows import truncate_middle
from seqframe.plot._canvas import format_pattern_label
from tests.support.tables import COLUMNS, parse_table

matplotlib.use("Agg")

SPECIAL_TEXTS = ["$1 or $\\nope", "<b>&amp;</b>", "_x"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def mine_paper(**arguments):
    table = seqframe.examples.paper().assign(half=lambda rows: rows["group"] > 2)
    return table.seq.mine("group", "time", "item", **{"min_count": 3} | arguments)


@cache
def mine_special_texts():
    rows = [
        (group, time, item, SPECIAL_TEXTS[(group + 1) % 3])
        for group in range(60)
        for time, item in enumerate(SPECIAL_TEXTS[group % 3 == 2 :])
    ]
    return pd.DataFrame(rows, columns=["g", "t", "i", SPECIAL_TEXTS[0]]).seq.mine(
        "g", "t", "i", label=SPECIAL_TEXTS[0], min_count=1
    )


def parse_view(model):
    """Return the text of the notebook view of `model`, and its table rows as lists of texts."""
    page = html.fromstring(model._repr_html_())
    return page.text_content(), [[cell.text_content() for cell in row] for row in page.iter("tr")]


def render_texts(ax):
    """Render the figure of `ax`, and return all texts in it."""
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in ax.figure.findobj(Text)]


def get_row_labels(ax):
    return [label.get_text().replace("→", "->") for label in ax.get_yticklabels()]


def test_view_shows_the_summary_and_the_top_rows():
    text, rows = parse_view(mine_paper(max_gap=20))
    assert ["Constraints", "max_gap=20"] in rows
    assert ["2", "{A} -> {B}", "4", "1"] in rows
    assert ["{A, B}", "{B}", "3", "1.000", "1.00"] in [row[1:] for row in rows]
    assert "Hint" not in text


@pytest.mark.parametrize(
    ("arguments", "hint"), [({"min_count": 5}, "No sequence is frequent"), ({"max_gap": 1}, "relax max_gap")]
)
def test_view_shows_a_hint_for_a_trivial_result(arguments, hint):
    assert hint in parse_view(mine_paper(**arguments))[0]


def test_view_escapes_html():
    text, rows = parse_view(mine_special_texts())
    assert all(item in text for item in SPECIAL_TEXTS)
    assert any(SPECIAL_TEXTS[1] in row for row in rows)  # as a class
    assert "<b>&" not in mine_special_texts()._repr_html_()


def test_view_defers_expensive_rules(monkeypatch):
    monkeypatch.setattr("seqframe._results.model_view._MAX_ITEMS", 1)
    for model in mine_paper(), mine_paper(min_lead=5), mine_paper(label="half", min_count=2):
        assert "first use of model.rules" in parse_view(model)[0]
        assert "rule_rows" not in vars(model._state)
        assert f"of {len(model.rules)}" in parse_view(model)[0].split("Top rules")[1]


def test_view_reports_a_limit_instead_of_failing(monkeypatch):
    model = mine_paper(label="half", min_count=2)
    monkeypatch.setattr(seqframe.limits, "FRAME_ROWS", 1)
    assert parse_view(model)[0].count("seqframe.limits.FRAME_ROWS") == 2


def test_model_from_pmml_has_the_same_view_and_plots():
    model = mine_paper()
    loaded = seqframe.read_pmml(model.to_pmml())
    assert parse_view(loaded)[1][4:] == parse_view(model)[1][4:]
    for name in "sequences", "rules":
        assert render_texts(getattr(loaded.plot, name)()) == render_texts(getattr(model.plot, name)())
    assert render_texts(loaded.plot.flow("A")) == [
        text.split("\n")[0] for text in render_texts(model.plot.flow("A"))
    ]


def test_sequences_are_bars_of_support():
    model = mine_paper()
    expected = model.sequences.query("length > 1").head(3)
    ax = model.plot(top=3)
    assert get_row_labels(ax) == expected["sequence"].tolist()
    assert [bar.get_width() for bar in ax.patches] == expected["support"].tolist()

    given_ax = pyplot.figure().add_subplot()
    assert model.plot.sequences(["{B}", "{A}"], ax=given_ax) is given_ax
    assert get_row_labels(given_ax) == ["{B}", "{A}"]


def test_rules_are_points_coloured_by_lift():
    model = mine_paper(min_count=2)
    markers = model.plot.rules().collections[0]
    points = np.column_stack([markers.get_offsets(), markers.get_array()]).tolist()
    expected = model.rules[["support", "confidence", "lift"]].to_numpy().tolist()
    assert sorted(points) == sorted(expected)


def test_many_rules_are_downsampled_to_the_highest_lift(monkeypatch):
    monkeypatch.setattr("seqframe.plot._rule_scatter._MAX_POINTS", 1)
    model = mine_paper(min_count=1)
    markers = model.plot.rules(top=0).collections[0]
    max_lift = model.rules.groupby(["support", "confidence"])["lift"].max()
    assert dict(zip(map(tuple, markers.get_offsets().tolist()), markers.get_array(), strict=True)) == dict(
        max_lift
    )


@pytest.mark.parametrize(
    ("arguments", "item", "direction", "expected"),
    [
        ({}, "B", "after", ["B (4)", "A (3)", "B (3)"]),
        ({}, "B", "before", ["B (4)", "A (4)", "B (3)"]),
        (
            {"min_count": 2, "min_length": 3},
            "A",
            "after",
            ["A", "A (≥ 2)", "B (2)", "B (≥ 2)", "A (2)", "B (2)"],
        ),
    ],
)
def test_flow_has_the_counts_of_its_sequences(arguments, item, direction, expected):
    texts = mine_paper(**arguments).plot.flow(item, direction).texts
    assert [text.get_text().split("\n")[0] for text in texts] == expected


@pytest.mark.parametrize(
    ("arguments", "item", "direction", "expected"),
    [
        ({}, "a", "after", ["a (4)\n2 stop here", "b (2)\n1 stop here"]),
        ({}, "b", "before", ["b (3)\n1 start here", "a (2)\n2 start here"]),
        ({"per": "event"}, "a", "after", ["a (5)\n2 stop here", "b (2)\n1 stop here"]),
    ],
)
def test_flow_counts_the_groups_that_stop_or_start_at_each_node(arguments, item, direction, expected):
    frame = parse_table("a@1 b@2 a@3; a@1 b@2; a@1 rare@2; a@1 b@9")
    model = frame.seq.evaluate(["{a}", "{b}", "{a} -> {b}"], **COLUMNS, max_gap=3, **arguments)
    assert [text.get_text() for text in model.plot.flow(item, direction).texts] == expected


def test_adjacent_events_have_a_distinct_arrow():
    model = parse_table("a@1 b@2 c@3; a@1 c@2 b@3").seq.evaluate(
        ["{a} >> {b} -> {c}", "{a} -> {b}"], **COLUMNS
    )
    assert get_row_labels(model.plot.sequences()) == ["{a} -> {b}", "{a} » {b} -> {c}"]
    assert [text.get_text().split("\n")[0] for text in model.plot.flow("a").texts] == ["a", "b (2)"]


def test_flow_limit_applies_to_the_drawn_branches(monkeypatch):
    assert len(mine_paper(min_count=1).plot.flow("A", depth=9, top=9).texts) > 5
    monkeypatch.setattr("seqframe.plot._flow.MAX_ROWS", 3)
    with pytest.raises(ValueError, match="over 3 branches"):
        mine_paper(min_count=1).plot.flow("A", top=3)


def test_funnel_has_a_bar_for_each_step_and_class():
    frame = parse_table("$a$@1 b@3; $a$@1; $a$@1 b@2", [SPECIAL_TEXTS[0], SPECIAL_TEXTS[0], SPECIAL_TEXTS[2]])
    steps = frame.seq.funnel("{$a$} -> {b}", **COLUMNS, label="label")
    ax = seqframe.plot.funnel(steps)
    assert get_row_labels(ax) == ["{$a$}", "{b}"]
    assert [bar.get_width() for bar in ax.patches] == [1, 0.5, 1, 1]
    assert [text.get_text() for text in ax.texts] == ["2", "1 · 50% · 2", "1", "1 · 100% · 1"]
    assert {SPECIAL_TEXTS[0], SPECIAL_TEXTS[2]} <= {*render_texts(ax)}
    with pytest.raises(ValueError, match="same steps"):
        seqframe.plot.funnel(steps[1:])


def test_timeline_draws_events_at_their_median_gaps():
    frame = parse_table("a@0 b@1 c@73; a@0 b@6 c@78; a@0 b@101 c@173")
    frame["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["time"], "h")
    model = frame.seq.mine(**COLUMNS)
    sequence = "{a} -> {b} -> {c}"
    stored = seqframe.read_pmml(model.to_pmml())
    for ax in model.plot.timeline(sequence), stored.plot.timeline(sequence, data=frame):
        assert get_row_labels(ax) == ["{a}", "{b}", "{c}"]
        assert ax.get_xlabel() == "days from the first event"
        assert ax.lines[0].get_xdata().tolist() == [0, 0.25, 3.25]
        assert [text.get_text() for text in ax.texts] == ["6 hours (2 hours to 3.42 days)", "3 days"]
    ax = stored.plot.timeline(sequence)
    assert ax.texts[0].get_text() == "36 hours (60 minutes to 4.21 days)"
    assert "mean gap" in render_texts(ax)


def test_class_plot_shows_the_support_in_each_class():
    ax = mine_paper(label="half", min_count=1).plot.classes(["{C}", "{B} -> {B}"])
    assert [markers.get_offsets()[:, 0].tolist() for markers in ax.collections[1:4:2]] == [[0.5, 1], [0, 0.5]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["False (2)", "True (2)"]


def test_plots_do_not_parse_item_text_as_math():
    plot = mine_special_texts().plot
    first = mine_special_texts().sequences.query("length == 3").iloc[0]
    for ax in (
        plot.sequences(),
        plot.rules(),
        plot.flow(SPECIAL_TEXTS[0]),
        plot.timeline(first),
        plot.classes(first),
    ):
        texts = "\n".join(render_texts(ax))  # as a formula, the first item would fail to render
        assert all(item in texts for item in SPECIAL_TEXTS)


def test_long_sequences_fit_and_keep_their_ends():
    assert truncate_middle("abcdefghij", 6) == "abc…ij"
    for events in [["first"], *[["x" * 500]] * 10_000, ["last"]], [["first", *"abcdefgh" * 50, "last"]]:
        lines = format_pattern_label(events, 40, 3).split("\n")
        assert len(lines) == 3
        assert max(map(len, lines)) <= 42
        assert lines[0].startswith("{first")
        assert lines[-1].endswith("last}")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: mine_paper(min_count=5).plot.sequences(), "no sequence to plot"),
        (lambda: mine_paper(max_length=1).plot.rules(), "no rule to plot"),
        (lambda: mine_paper().plot.sequences(top=1000), "top must be"),
        (lambda: mine_paper().plot.classes(), "label="),
        (lambda: mine_paper().plot.flow("a"), "Did you mean 'A'"),
        (lambda: mine_paper().plot.flow("C"), "anything after 'C'"),
        (lambda: mine_paper().plot.flow("A", "up"), "direction"),
        (lambda: seqframe.plot.funnel(mine_paper().sequences), "rows of df.seq.funnel"),
        (lambda: mine_paper().plot.timeline("{A}"), "2 to 100 events"),
        (lambda: mine_paper().plot.timeline([2, 3]), "one sequence"),
    ],
)
def test_invalid_arguments_raise_before_a_figure_is_created(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert pyplot.get_fignums() == []


def test_missing_extra_error_has_the_install_command():
    code = "import sys; sys.modules['matplotlib'] = None; import seqframe.plot"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in process.stderr


def test_flow_counts_a_group_that_stops_at_a_later_occurrence():
    frame = parse_table("cart@1 x@2 cart@3")
    texts = frame.seq.mine(**COLUMNS, min_count=1).plot.flow("cart").texts
    assert texts[0].get_text() == "cart (1)\n1 stop here"
    assert frame.seq.funnel("{cart} -> $", **COLUMNS)["count"].tolist() == [1, 1]
