"""`plot.sequences`: a bar for the support or the value of each pattern."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seqframe._options import validate_integer
from seqframe._results import ModelState, resolve_selection, select_top_patterns
from seqframe.plot._canvas import (
    MAX_ROWS,
    PLAIN_TEXT,
    format_pattern_label,
    format_percent,
    get_itemset_labels,
    prepare_row_axes,
)


def draw_sequences(model: ModelState, sequences: Any, top: int, ax: Axes | None) -> Axes:
    """Draw a bar, labelled with its count, for the first `top` of the selected `sequences`.

    The bars show the support, or the value if the model is ranked by it.
    """
    positions = select_plot_rows(model, sequences, validate_integer("top", top, 1, MAX_ROWS))
    rows = model.get_frame("sequences").take(positions)
    ax = prepare_pattern_axes(model, positions, ax)
    options = model.context.options
    bars = ax.barh(range(len(rows)), rows["value" if options.rank_by == "value" else "support"], height=0.65)
    ax.bar_label(
        bars,
        [f"{count:,}" if count >= 0 else "" for count in rows["count"].fillna(-1)],
        padding=3,
        fontsize=8,
    )
    if options.rank_by == "value":
        ax.xaxis.set_major_formatter("{x:,.10g}")
        measure = f"total {options.value}"
    else:
        ax.xaxis.set_major_formatter(format_percent)
        measure = "weighted support" if model.context.weighting else "support"
    ax.set_xmargin(0.1)
    ax.set_xlabel(f"{measure}, and number of {options.per}s", **PLAIN_TEXT)
    return ax


def select_plot_rows(model: ModelState, sequences: Any, top: int) -> np.ndarray:
    """Return the positions of the first `top` of `sequences`, or of the default patterns; at least one."""
    positions = (
        select_top_patterns(model.pattern_rows, top)
        if sequences is None
        else resolve_selection(model, sequences, "sequences")[:top]
    )
    if not len(positions):
        raise ValueError("There is no sequence to plot. Select more rows, or mine with a lower threshold.")
    return positions


def prepare_pattern_axes(
    model: ModelState, positions: np.ndarray, ax: Axes | None, min_row_height: float = 0.28
) -> Axes:
    """Return Axes with a row for each of the model's patterns at `positions`, labelled with its text."""
    rows = model.pattern_rows
    labels = [
        format_pattern_label(get_itemset_labels(model.context, rows.tree, node))
        for node in rows.nodes[positions]
    ]
    return prepare_row_axes(ax, labels, min_row_height)
