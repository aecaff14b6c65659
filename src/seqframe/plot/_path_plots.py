"""`seqframe.plot.paths`, `.transitions` and `.variants`."""

import re
import textwrap
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from seqframe._diagrams import (
    assign_step_colors,
    format_statistics,
    get_size_noun,
    layout_paths,
    layout_transitions,
)
from seqframe._options import validate_integer
from seqframe._results import truncate_middle
from seqframe.plot._canvas import (
    MAX_CLASSES,
    MAX_ROWS,
    PLAIN_TEXT,
    add_legend,
    format_percent,
    prepare_row_axes,
    wrap_label,
)
from seqframe.plot._diagram_panels import draw_diagrams
from seqframe.plot._result_segments import split_segments, validate_result

_MAX_GRAPH_STEPS = 40
_HISTORY_LINE_CHARACTERS = 70
_MAX_HISTORY_CHARACTERS = 250
_STEP = re.compile(r'\{(?:"(?:\\.|[^"\\])*"|[^"}])*\}')  # a quoted item may contain braces


def paths(frame: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a Sankey diagram of the largest branches of a tree of paths, up to a depth of 8.

    Parameters
    ----------
    frame : DataFrame
        The result of `df.seq.paths`. If it has segments, each of the 6 largest is a panel.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on, to which the diagram is scaled. The default is a new figure sized to fit.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes with the plot.

    Examples
    --------
    >>> tree = seqframe.examples.paper().seq.paths(group="group", order="time", item="item")
    >>> [text.get_text() for text in seqframe.plot.paths(tree).texts[:2]]
    ['start', '4']
    """
    validate_result(frame, "paths", ("path", "depth", "item", "count", "share", "median_gap"))
    return draw_diagrams(frame, "path", partial(layout_paths, colors=assign_step_colors(frame)), ax)


def transitions(frame: Any, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """Draw a graph of the most frequent steps and the main transitions between them.

    Parameters
    ----------
    frame : DataFrame
        The result of `df.seq.transitions`. If it has segments, each of the 6 largest is a panel.
    top : int, default 12
        The maximum number of steps besides the start and the end, from 1 to 40. Each adds about two arrows.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on, to which the graph is scaled. The default is a new figure sized to fit.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes with the plot.

    Examples
    --------
    >>> pairs = seqframe.examples.paper().seq.transitions("group", "time", "item")
    >>> {"start", "end"} <= {text.get_text() for text in seqframe.plot.transitions(pairs).texts}
    True
    """
    validate_result(frame, "transitions", ("source", "target", "count", "rate", "median_gap"))
    layout = partial(layout_transitions, top=validate_integer("top", top, 1, _MAX_GRAPH_STEPS))
    return draw_diagrams(frame, "source", layout, ax)


def variants(frame: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw a bar for each history's share of the groups, with its count and median span.

    Parameters
    ----------
    frame : DataFrame
        The result of `df.seq.variants`. If it has segments, each of the 10 largest has its own bars.
    top : int, default 15
        The maximum number of histories, from 1 to 100. Those with the highest share in a segment are drawn.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes with the plot.

    Examples
    --------
    >>> histories = seqframe.examples.paper().seq.variants("group", "time", "item")
    >>> [float(bar.get_width()) for bar in seqframe.plot.variants(histories, top=2).patches]
    [0.25, 0.25]
    """
    validate_result(frame, "variants", ("sequence", "count", "share", "median_span"))
    segments, note = split_segments(frame, "sequence", MAX_CLASSES)
    drawn_rows = pd.concat([rows for _, rows in segments]).sort_values(
        "share", ascending=False, kind="stable"
    )
    sequences = pd.Index(drawn_rows["sequence"].unique()[: validate_integer("top", top, 1, MAX_ROWS)])
    ax = prepare_row_axes(ax, [*map(_format_history, sequences)], 0.12 + 0.18 * len(segments))
    height = 0.75 / len(segments)
    noun = get_size_noun(frame)
    handles = []
    for index, (_, rows) in enumerate(segments):
        rows = rows[rows["sequence"].isin(sequences)]
        y = sequences.get_indexer(rows["sequence"]) + (index - (len(segments) - 1) / 2) * height
        bars = ax.barh(y, rows["share"], height=0.9 * height, color=f"C{index}")
        statistics = map(format_statistics, rows[noun], rows["share"], rows["median_span"], strict=True)
        ax.bar_label(bars, [*map(" · ".join, statistics)], padding=4, fontsize=8, **PLAIN_TEXT)
        handles.append(Patch(color=f"C{index}"))
    if segments[0][0]:
        titles = [wrap_label(title, 24) for title, _ in segments]
        add_legend(ax, handles, titles, loc="upper left", bbox_to_anchor=(1.01, 1))
    ax.xaxis.set_major_formatter(format_percent)
    max_share = drawn_rows["share"].fillna(0).max() or 1
    ax.set_xlim(0, 1.6 * max_share)
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1, 1.6 * max_share)])
    ax.set_xlabel(f"share of the groups, with the {noun} and the median span\n{note}".strip())
    return ax


def _format_history(sequence: str) -> str:
    """Return the text `sequence` as a label of a few lines, with each run of equal steps written once."""
    runs = [(step, len([*run])) for step, run in groupby(_STEP.findall(sequence))]
    steps = [
        truncate_middle(step, _HISTORY_LINE_CHARACTERS - 8)
        + f"\N{MULTIPLICATION SIGN}{length}" * (length > 1)
        for step, length in runs
    ]
    text = " → ".join(step.replace(" ", "\N{NO-BREAK SPACE}") for step in steps)
    return textwrap.fill(
        truncate_middle(text, _MAX_HISTORY_CHARACTERS), _HISTORY_LINE_CHARACTERS, break_on_hyphens=False
    )
