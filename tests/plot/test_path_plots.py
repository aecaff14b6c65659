"""The plots of paths, transitions and variants show the frame's values, in labels that do not collide."""

from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import seqframe
from seqframe._diagrams.sankey_layout import layout_paths
from seqframe._diagrams.transition_layout import layout_transitions

matplotlib.use("Agg")

COLUMNS = frozendict(group="group", order="time", item="item")
ITEMS = ["$1 or $\\nope", "<b>&amp;</b>", "WWWWWMMMMM" * 9, "a name with many short words " * 3, "_x", "{"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def generate_table():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 300, 900)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 40, 900) ** 3, "s")
    item = rng.choice(ITEMS, 900, p=[0.4, 0.2, 0.15, 0.1, 0.1, 0.05])
    return pd.DataFrame({"group": group, "time": time, "item": item, "label": group % 2})


def list_texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("paths", {}),
        ("paths", {"query": "{_x}", "direction": "before", "label": "label"}),
        ("transitions", {"label": "label"}),
        ("variants", {"label": "label"}),
    ],
)
def test_labels_neither_overlap_nor_leave_the_figure(name, arguments):
    ax = getattr(seqframe.plot, name)(getattr(seqframe, name)(generate_table(), **COLUMNS, **arguments))
    ax.figure.draw_without_rendering()
    texts = [*ax.texts, *(ax.get_yticklabels() if ax.axison else [])]
    boxes = [text.get_window_extent().padded(-1) for text in texts]
    assert len(boxes) > 20
    assert not any(left.overlaps(right) for left, right in combinations(boxes, 2))
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_sankey_boxes_show_the_counts_of_their_paths():
    histories = ["ab"] * 5 + ["ac"] * 2 + ["a"] * 2 + ["b"]
    rows = [(group, 2 * k, item) for group, items in enumerate(histories) for k, item in enumerate(items)]
    frame = seqframe.paths(pd.DataFrame(rows, columns=[*COLUMNS.values()]), **COLUMNS, top=1, depth=2)
    assert [label.text for label in layout_paths(frame).labels] == [
        *("start", "10", "a", "9 · 90%", "other · 1 · 10%"),
        *("b", "5 · 56% · 2", "other · 2 · 22%", "end · 2 · 22%"),
    ]


def test_sankey_runs_backward_for_a_frame_from_a_file(tmp_path):
    frame = seqframe.paths(generate_table(), **COLUMNS, direction="before")
    frame.to_csv(tmp_path / "paths.csv")
    diagram = layout_paths(pd.read_csv(tmp_path / "paths.csv"))
    assert diagram.labels[0].x == max(label.x for label in diagram.labels)
    assert len(diagram.shapes) == len(layout_paths(frame).shapes)


def test_graph_shows_rates_gaps_and_repeats(capfd):
    table = pd.DataFrame({"group": [1, 1, 1, 2], "time": [0, 3, 10, 0], "item": list("aaba")})
    texts = [label.text for label in layout_transitions(seqframe.transitions(table, **COLUMNS)).labels]
    assert sorted(texts) == sorted(
        ["start", "2", "a", "3", "repeats 33% · 3", "b", "1", "end", "2", "100%", "33%", "7", "33%", "100%"]
    )
    assert not capfd.readouterr().err


def test_graph_of_few_steps_says_what_it_omits():
    frame = seqframe.transitions(generate_table(), **COLUMNS)
    assert f"2 of {frame['source'].nunique() - 1} kinds" in layout_transitions(frame, top=2).caption


@pytest.mark.parametrize("name", ["paths", "transitions", "variants"])
def test_plot_draws_any_selection_of_rows_on_given_axes(name):
    frame = getattr(seqframe, name)(generate_table(), **COLUMNS)
    for rows in (frame.head(1), frame.iloc[::3], frame.reset_index()):
        ax = pyplot.figure().add_subplot()
        assert getattr(seqframe.plot, name)(rows, ax=ax) is ax
        assert list_texts(ax)
    with pytest.raises(ValueError, match=f"rows of df.seq.{name}"):
        getattr(seqframe.plot, name)(frame.iloc[:0])
