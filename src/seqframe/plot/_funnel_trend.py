"""A funnel over periods: conversion as lines, with intervals and the range that pending groups leave open."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from seqframe._stats import compute_wilson_interval
from seqframe.plot._canvas import PLAIN_TEXT, add_legend, format_percent, prepare_axes, wrap_label
from seqframe.plot._funnel_rows import FunnelSegments, is_final_negation, is_optional, split_segments

_MAX_LINES = 20


def draw_funnel_trend(frame: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a line for each step's conversion or, with segments, for each one's share at the last step."""
    segments = split_segments(frame, _MAX_LINES)
    stages = [_number_stages(rows) for rows in segments.frames]
    steps = stages[0].drop_duplicates("stage")["step"].tolist()
    if len(segments.names) > 1 and len(steps) > 1:
        lines = segments._replace(frames=[_summarize_last_step(rows) for rows in stages])
        last_step = next(step for step in reversed(steps) if not is_optional(step))
        title = f"From {wrap_label(steps[0], 50)} to {wrap_label(last_step, 50)}"
    elif len(segments.names) > 1:
        lines = segments._replace(frames=stages)
        title = f"Conversion to {wrap_label(steps[0], 80)}"
    else:
        frames = [rows for _, rows in stages[0].groupby("stage") if rows["conversion"].notna().any()]
        lines = FunnelSegments([rows["step"].iloc[0] for rows in frames], frames, "step")
        title = "Conversion from the step before"
    if not any(rows["conversion"].notna().any() for rows in lines.frames):
        raise ValueError("A trend needs the conversion of a step after the first. Add a step to the query.")

    ax = prepare_axes(ax, 9.5, 4.8)
    handles = [
        _draw_line(ax, rows, color) for rows, color in zip(lines.frames, lines.list_colors(), strict=True)
    ]
    labels = [wrap_label(name, 24) for name in lines.names]
    if any(rows["pending"].any() for rows in lines.frames):
        handles.append(Line2D([], [], color="0.4", linestyle=":", marker="o", markerfacecolor="white"))
        labels.append("has pending groups:\nit may still move\nalong the dotted line")
    add_legend(ax, handles, labels, title=lines.title, loc="upper left", bbox_to_anchor=(1.01, 1))
    if frame["period"].dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.yaxis.set_major_formatter(format_percent)
    ax.grid(axis="y", alpha=0.3)
    ax.set_title(title, loc="left", fontsize=10, **PLAIN_TEXT)
    y_label = "conversion" + ", with 95% interval" * ("conversion_low" in frame.columns)
    ax.set(ylim=(0, None), xlabel="period of the first step", ylabel=y_label)
    return ax


def _number_stages(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one segment's `rows` by period, with `stage`, since steps may have equal texts, and `n_trials`.

    That is the denominator of `conversion`. Without the step before in `rows`, it comes from `count`.
    """
    rows = rows.reset_index(drop=True)
    periods = rows["period"]
    previous_counts = rows["count"].mask(rows["step"].map(is_optional).astype(bool)).groupby(periods).ffill()
    n_trials = previous_counts.groupby(periods).shift().fillna(rows["count"] / rows["conversion"])
    rows = rows.assign(stage=rows.groupby(periods).cumcount(), n_trials=n_trials)
    return rows.sort_values(["period", "stage"])


def _summarize_last_step(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the last required step of each period of `rows`, as a conversion from the first step.

    `pending` includes the groups that are pending at earlier steps, unless the last is a negation.
    """
    required = rows[~rows["step"].map(is_optional).astype(bool)]
    last = required.drop_duplicates("period", keep="last")
    if not is_final_negation(last["step"].iloc[0]):
        last = last.assign(pending=required.groupby("period")["pending"].sum().to_numpy())
    n_trials = required.drop_duplicates("period")["count"].to_numpy()
    last = last.assign(conversion=last["share"], n_trials=n_trials)
    if "conversion_low" not in rows.columns:
        return last
    with np.errstate(invalid="ignore", divide="ignore"):
        low, high = compute_wilson_interval(last["share"].to_numpy(), n_trials)
    return last.assign(conversion_low=low, conversion_high=high)


def _draw_line(ax: Axes, rows: pd.DataFrame, color: Any) -> Line2D:
    """Draw the `conversion` of `rows` by period, with its interval and its pending range. Return the line."""
    periods = rows["period"]
    x = (periods.dt.tz_localize(None) if periods.dtype.kind == "M" else periods).to_numpy()
    x = x / np.timedelta64(1, "D") if x.dtype.kind == "m" else x
    conversion = rows["conversion"].to_numpy(float)
    (line,) = ax.plot(x, conversion, color=color, marker="o", markersize=4, clip_on=False)
    if "conversion_low" in rows.columns:
        bounds = rows["conversion_low"].to_numpy(float), rows["conversion_high"].to_numpy(float)
        ax.fill_between(x, *bounds, color=color, alpha=0.15, linewidth=len(x) == 1 and 8)
    if (has_pending := rows["pending"].to_numpy() > 0).any():
        sign = -1 if is_final_negation(rows["step"].iloc[0]) else 1
        limits = conversion + sign * rows["pending"].to_numpy() / rows["n_trials"].to_numpy()
        ax.vlines(x[has_pending], conversion[has_pending], limits[has_pending], color, ":")
        ax.scatter(x[has_pending], conversion[has_pending], 36, "white", edgecolors=[color], zorder=3)
    return line
