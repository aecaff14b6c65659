"""`plot.rules`: a scatter plot of rules by support, confidence and lift."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullFormatter

from seqframe._options import validate_integer
from seqframe._results import ModelState, compute_rule_measures, resolve_selection
from seqframe.plot._canvas import (
    MAX_ROWS,
    PLAIN_TEXT,
    format_pattern_label,
    format_percent,
    get_itemset_labels,
    prepare_axes,
)

_MAX_POINTS = 5_000
_GRID_SIZE = 120  # cells along each axis, each about as wide as a point


def draw_rules(model: ModelState, rules: Any, top: int, ax: Axes | None) -> Axes:
    """Draw the selected `rules` by support and confidence, coloured by lift, and list the first `top`."""
    validate_integer("top", top, 0, MAX_ROWS)
    positions = resolve_selection(model, rules, "rules")
    measures = compute_rule_measures(model.context, model.rule_rows)
    positions = positions[np.isfinite(measures["support"][positions] + measures["confidence"][positions])]
    if not len(positions):
        raise ValueError("There is no rule to plot. Select more rows, or mine with lower thresholds.")
    x, y = (measures[name][positions] for name in ("support", "confidence"))
    lift = np.nan_to_num(measures["lift"][positions], nan=1, posinf=1)  # a PMML file may omit it
    caption = "\n".join(
        f"{number}. {_format_rule(model, position)}" for number, position in enumerate(positions[:top], 1)
    )
    ax = prepare_axes(ax, 9, 5.2 + 0.16 * caption.count("\n"))

    is_log_scale = x.max() > 20 * x.min() > 0
    drawn = (
        np.argsort(lift)
        if len(x) <= _MAX_POINTS
        else _downsample_points(np.log(x) if is_log_scale else x, y, lift)
    )
    max_lift = max(2.0, lift.max())
    points = ax.scatter(
        x[drawn],
        y[drawn],
        c=lift[drawn].clip(1 / max_lift),
        s=30 if len(drawn) < 300 else 12,
        cmap="coolwarm",
        norm=LogNorm(1 / max_lift, max_lift),
        edgecolors="0.4",
        linewidths=0.2,
    )
    ticks = LogLocator(subs=(1, 2, 5) if max_lift <= 100 else (1,), numticks=20)
    ax.figure.colorbar(points, ax=ax, label="lift", ticks=ticks, format="{x:g}").minorticks_off()
    if is_log_scale:
        ax.set_xscale("log")
        ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter(format_percent)
    ax.yaxis.set_major_formatter(format_percent)
    ax.set(xlabel="support", ylabel="confidence", xmargin=0.08, ymargin=0.08)
    ax.grid(alpha=0.3)
    note = "; where points overlap, the one with the highest lift" if len(drawn) < len(x) else ""
    ax.set_title(f"{len(x):,} rules{note}", loc="left", fontsize=10)
    _number_points(ax, x[:top], y[:top])
    ax.annotate(
        caption,
        (0, 0),
        (0, -40),
        xycoords="axes fraction",
        textcoords="offset points",
        va="top",
        size=9,
        **PLAIN_TEXT,
    )
    return ax


def _downsample_points(x: np.ndarray, y: np.ndarray, lift: np.ndarray) -> np.ndarray:
    """Return the index of the point with the highest `lift` in each cell of a grid, by increasing lift."""
    column, row = (
        ((values - values.min()) / (np.ptp(values) or 1) * _GRID_SIZE).astype(np.int32) for values in (x, y)
    )
    indices = pd.Series(lift).groupby(column * (_GRID_SIZE + 1) + row).idxmax().to_numpy()
    return indices[np.argsort(lift[indices])]


def _number_points(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Circle the points (`x`, `y`) and number them from 1. Points that are close together share a label."""
    ax.scatter(x, y, s=70, facecolors="none", edgecolors="black", linewidths=0.8)
    ax.autoscale_view()
    coordinates = (ax.transData - ax.transAxes).transform(np.column_stack([x, y]))
    clusters: dict[int, list[str]] = {}
    for index, point in enumerate(coordinates):
        anchor = next(
            (other for other in clusters if (abs(coordinates[other] - point) < (0.06, 0.04)).all()), index
        )
        clusters.setdefault(anchor, []).append(str(index + 1))
    for anchor, numbers in clusters.items():
        text = ", ".join(numbers if len(numbers) <= 5 else [*numbers[:4], "…"])
        ax.annotate(text, (x[anchor], y[anchor]), (0, 7), textcoords="offset points", ha="center", size=9)


def _format_rule(model: ModelState, position: int) -> str:
    """Return the model's rule at `position` as 'antecedent ⇒ consequent', wrapped at 80 characters."""
    rules = model.rule_rows
    antecedent, consequent = (
        format_pattern_label(get_itemset_labels(model.context, rules.tree, side[position]), 80, 2).replace(
            "\n", "\n     "
        )
        for side in (rules.antecedent, rules.consequent)
    )
    return antecedent + (" " if len(antecedent + consequent) <= 80 else "\n     ") + f"⇒ {consequent}"
