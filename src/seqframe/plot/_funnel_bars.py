"""`seqframe.plot.funnel`: a bar for each step of a funnel and for each segment, or a trend over periods."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from seqframe._results import format_gap, truncate_middle
from seqframe.plot._canvas import (
    MAX_CLASSES,
    MAX_ROWS,
    PLAIN_TEXT,
    add_legend,
    format_percent,
    prepare_row_axes,
    wrap_label,
)
from seqframe.plot._funnel_rows import is_final_negation, is_optional, split_segments, validate_funnel_frame
from seqframe.plot._funnel_trend import draw_funnel_trend

_MAX_SEGMENTS = 60
_LABEL_COLUMNS = ["count", "conversion", "median_gap", "pending"]
_PENDING_STYLE: frozendict[str, Any] = frozendict(facecolor="white", hatch="/////", linewidth=0)
_DROPPED_STYLE: frozendict[str, Any] = frozendict(facecolor="0.9", linewidth=0)


def funnel(frame: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a funnel: a bar for each step's share of the first, with its count, conversion and median gap.

    Each segment has its own bars. Pending groups are hatched, apart from those that dropped out. A frame with
    `period` is drawn as a trend with 95% intervals: a line for each step, or with segments a line for each
    segment's conversion from the first step to the last.

    Parameters
    ----------
    frame : DataFrame
        The result of `df.seq.funnel`. Of more than 60 segments, or 20 in a trend, the largest are drawn.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes with the plot.

    Examples
    --------
    >>> steps = seqframe.examples.paper().seq.funnel("{A} -> {A} -> {A}", "group", "time", "item")
    >>> [float(bar.get_width()) for bar in seqframe.plot.funnel(steps).patches]
    [1.0, 1.0, 0.0]
    """
    frame = validate_funnel_frame(frame)
    if "period" in frame.columns:
        return draw_funnel_trend(frame, ax)
    segments = split_segments(frame, _MAX_SEGMENTS)
    n_segments = len(segments.names)
    steps = segments.frames[0]["step"].tolist()
    if len(steps) > MAX_ROWS or any(rows["step"].tolist() != steps for rows in segments.frames):
        raise ValueError(f"frame must have the same steps for each segment, and at most {MAX_ROWS} of them.")

    labels = [wrap_label(truncate_middle(step, 80), 40) for step in steps]
    ax = prepare_row_axes(ax, labels, 0.25 + 0.2 * n_segments)
    height = max(0.75, 1 - 1.5 / n_segments) / n_segments
    has_pending = bool(frame["pending"].any())
    is_labelled_in_place = n_segments > MAX_CLASSES  # so many colours cannot be told apart in a legend
    handles = []
    for index, (name, rows, color) in enumerate(zip(*segments[:2], segments.list_colors(), strict=True)):
        y = np.arange(len(steps)) + (index - (n_segments - 1) / 2) * height
        ends = rows["share"].fillna(0).to_numpy(float)
        handles.append(ax.barh(y, ends, height=0.9 * height, color=color)[0])
        if has_pending:
            ends = _draw_remainders(ax, rows, y, 0.9 * height, color)
        prefix = f"{truncate_middle(name, 24)}:  " * is_labelled_in_place
        for point, row in zip(
            zip(ends, y, strict=True), rows[_LABEL_COLUMNS].itertuples(index=False), strict=True
        ):
            text = prefix + _format_bar_label(*row)
            ax.annotate(
                text, point, (4, 0), textcoords="offset points", va="center", fontsize=8, **PLAIN_TEXT
            )

    entries = (
        [] if is_labelled_in_place or not segments.title else [*zip(handles, segments.names, strict=True)]
    )
    if has_pending:
        entries += (
            (Patch(edgecolor="0.4", **_PENDING_STYLE), "pending"),
            (Patch(**_DROPPED_STYLE), "dropped out"),
        )
    if entries:
        legend_labels = [wrap_label(name, 24) for _, name in entries]
        title = "" if is_labelled_in_place else segments.title
        add_legend(
            ax,
            [handle for handle, _ in entries],
            legend_labels,
            title=title,
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
        )
    if is_labelled_in_place:
        ax.set_title("by " + segments.title.replace("\n", ": the "), loc="left", fontsize=10, **PLAIN_TEXT)
    ax.xaxis.set_major_formatter(format_percent)
    label_space = 0.4 + 0.3 * has_pending + 0.2 * is_labelled_in_place
    ax.set(xlim=(0, (1 + label_space) * max(1, frame["share"].fillna(0).max())), xticks=np.linspace(0, 1, 6))
    ax.set_xlabel("share of the first step, with the count, the share of the step before and the median gap")
    return ax


def _draw_remainders(ax: Axes, rows: pd.DataFrame, y: np.ndarray, height: float, color: Any) -> np.ndarray:
    """Extend the bars of one segment's `rows` by the pending groups, and then by those that dropped out.

    The pending groups of a final negation are part of its bar. Return the end of each extended bar.
    """
    sizes = rows[["share", "count"]].astype(float).fillna(0)
    previous = sizes.mask(rows["step"].map(is_optional).astype(bool), axis=0).ffill().shift().fillna(0)
    ends = np.maximum(sizes["share"].to_numpy(), previous["share"].to_numpy())
    is_negation = rows["step"].map(is_final_negation).astype(bool)
    enclosing = sizes.where(is_negation, previous - sizes, axis=0)  # the part that has the pending groups
    widths = (enclosing["share"] * rows["pending"] / enclosing["count"]).fillna(0).to_numpy(float)
    lefts = sizes["share"].to_numpy() - widths * is_negation.to_numpy()
    ax.barh(y, ends - lefts - widths, height, lefts + widths, **_DROPPED_STYLE)
    ax.barh(y, widths, height, lefts, edgecolor=color, **_PENDING_STYLE)
    return ends


def _format_bar_label(count: int, conversion: float, gap: Any, pending: int) -> str:
    """Return a step's `count`, `conversion`, median `gap` and `pending` as one label, if they apply."""
    texts = [f"{count:,}"]
    if pd.notna(conversion):
        texts.append(f"{100 * conversion:.3g}%")
    if isinstance(gap, pd.Timedelta):
        texts.append(format_gap(gap.total_seconds(), in_seconds=True))
    elif pd.notna(gap):
        texts.append(gap if isinstance(gap, str) else format_gap(gap, in_seconds=False))
    if pending:
        texts.append(f"{pending:,} pending")
    return " · ".join(texts)
