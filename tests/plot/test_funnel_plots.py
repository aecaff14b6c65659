"""`plot.funnel` with segments, periods and pending groups."""

import pandas as pd
import pytest
from matplotlib.figure import Figure

import seqframe
import seqframe.plot
from tests.support.tables import COLUMNS, parse_table


def draw_funnel(frame):
    """Return the Axes of the rendered plot of `frame`."""
    ax = seqframe.plot.funnel(frame, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    return ax


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture
def weeks():
    """Two groups start in each of two weeks. The last one is pending under a window of two days."""
    frame = parse_table("a@0 b@5; a@1; a@170 b@171; a@175", ["web", "app", "web", "app"])
    return frame.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["time"], "h"))


def test_all_sixteen_months_are_drawn_in_order():
    months = [str(month) for month in pd.period_range("2023-01", periods=16, freq="M")]
    frame = parse_table("; ".join(["a@1 b@2"] * 16), months)
    ax = draw_funnel(frame.seq.funnel("{a} -> {b}", **COLUMNS, label="label"))
    assert len(ax.patches) == 32
    assert [text.get_text().split(":")[0] for text in ax.texts[::2]] == months


def test_missing_value_is_a_segment(weeks):
    weeks["device"] = weeks["label"].replace("app", None)
    ax = draw_funnel(weeks.seq.funnel("{a} -> {b}", **COLUMNS, by="device"))
    assert get_legend_texts(ax) == ["web", "(missing)"]


@pytest.mark.parametrize(("query", "expected"), [("{a} -> {b}", (0.5, 0.25)), ("{a} -> !{b}", (0.25, 0.25))])
def test_pending_groups_are_apart_from_those_that_dropped_out(weeks, query, expected):
    ax = draw_funnel(weeks.seq.funnel(query, **COLUMNS, window="2D"))
    assert [(bar.get_x(), bar.get_width()) for bar in ax.patches if bar.get_hatch() and bar.get_width()] == [
        expected
    ]
    assert get_legend_texts(ax) == ["pending", "dropped out"]
    assert ax.texts[1].get_text().endswith("1 pending")


def test_trend_has_a_line_per_step_or_per_segment(weeks):
    arguments = COLUMNS | {"query": "{a} -> {b}", "window": "2D", "period": "W"}
    ax = draw_funnel(weeks.seq.funnel(**arguments))
    assert [line.get_ydata().tolist() for line in ax.lines] == [[0.5, 0.5]]
    interval, pending_range, _ = ax.collections
    assert interval.get_paths()[0].vertices[:, 1].min() == pytest.approx(0.0945, abs=1e-4)
    assert [segment[:, 1].tolist() for segment in pending_range.get_segments()] == [[0.5, 1]]

    ax = draw_funnel(weeks.seq.funnel(**arguments, label="label"))
    assert get_legend_texts(ax)[:2] == ["app", "web"]
    assert [line.get_ydata().tolist() for line in ax.lines] == [[0, 0], [1, 1]]
    weighted = weeks.assign(weight=weeks["group"]).seq.funnel(**arguments, label="label", weight="weight")
    assert draw_funnel(weighted).get_ylabel() == "conversion"
    with pytest.raises(ValueError, match="Add a step"):
        draw_funnel(weeks.seq.funnel("{a}", **COLUMNS, period="W"))
