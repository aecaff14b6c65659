"""`plot.classes`: the support of patterns in each class or, with an outcome, their hazard ratios."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seqframe._options import validate_integer
from seqframe._results import (
    ModelState,
    build_class_rules_frame,
    format_no_class_rules_message,
    get_class_weights,
    get_significance_level,
    resolve_selection,
    select_significant_class_rules,
)
from seqframe._stats import compute_wilson_interval
from seqframe.plot._canvas import (
    MAX_CLASSES,
    MAX_ROWS,
    PLAIN_TEXT,
    add_legend,
    draw_message,
    format_percent,
    wrap_label,
)
from seqframe.plot._hazard_ratios import draw_hazard_ratios
from seqframe.plot._support_bars import prepare_pattern_axes, select_plot_rows

_ROW_FRACTION = 0.6  # the part of a row's height over which its classes are spread


def draw_classes(model: ModelState, sequences: Any, top: int, ax: Axes | None) -> Axes:
    """Draw the supports or hazards of the first `top` of `sequences`, by default the most significant."""
    context = model.context
    if context.codebook.classes is None:
        raise ValueError("The model has no classes. Mine with label=, the column of each group's class.")
    validate_integer("top", top, 1, MAX_ROWS)
    class_rules = build_class_rules_frame(model)
    # A weighted model has no tests and no intervals.
    significant = class_rules if context.weighting else select_significant_class_rules(context, class_rules)
    if sequences is None:
        if significant.empty:
            return draw_message(ax, format_no_class_rules_message(context))
        top_rules = (
            significant.head(top)
            if context.discovery
            else significant.head(top).sort_values("label", kind="stable")
        )
        sequences = top_rules["sequence_id"].tolist()
    positions = select_plot_rows(model, sequences, top)
    draw_estimates = draw_hazard_ratios if "hazard_ratio" in significant else _draw_supports
    ax, xlabel = draw_estimates(model, positions, ax)
    is_significant = np.isin(
        positions, resolve_selection(model, significant["sequence_id"].tolist(), "sequences")
    )
    for row in np.flatnonzero(~is_significant):
        ax.axhspan(row - 0.5, row + 0.5, color="0.92", linewidth=0, zorder=0)
    borders = np.arange(1, len(positions)) - 0.5
    ax.hlines(borders, 0, 1, color="0.9", linewidth=0.6, transform=ax.get_yaxis_transform())
    lines = [
        xlabel if context.weighting else f"{xlabel}, with 95% intervals",
        ""
        if is_significant.all()
        else f"shaded rows are not significant (p_adjusted above {get_significance_level(context):g})",
        ""
        if context.bounds.max_skip is None
        else f"an arrow skips at most {context.bounds.max_skip} other event(s)",
    ]
    ax.set_xlabel("\n".join(filter(None, lines)), **PLAIN_TEXT)
    return ax


def _draw_supports(model: ModelState, positions: np.ndarray, ax: Axes | None) -> tuple[Axes, str]:
    """Draw the support by class of the patterns at `positions`. Return the Axes and an x label."""
    context = model.context
    rows = model.pattern_rows
    assert context.codebook.classes is not None
    sizes = np.array(context.dataset_statistics.class_sizes)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_CLASSES])
    if context.weighting:
        with np.errstate(invalid="ignore"):
            support = (get_class_weights(rows)[positions] / context.weighting.class_weights)[:, largest]
        intervals = support, support
    else:
        support = (rows.pattern_tree.counts[rows.nodes[positions]] / sizes)[:, largest]
        intervals = compute_wilson_interval(support, sizes[largest])
    ax = prepare_pattern_axes(model, positions, ax, max(0.28, 0.1 * len(largest)))
    handles = _draw_intervals(ax, support, intervals)
    labels = [f"{wrap_label(context.codebook.classes[index], 24)} ({sizes[index]:,})" for index in largest]
    title = wrap_label(context.codebook.label and context.codebook.label.name, 24)
    if len(largest) < len(sizes):
        title += f"\n{len(largest)} largest of {len(sizes):,}"
    add_legend(ax, handles, labels, title=title, loc="upper left", bbox_to_anchor=(1.01, 1))
    ax.xaxis.set_major_formatter(format_percent)
    ax.set_xlim(0, None)
    return ax, "weighted support in each class" if context.weighting else "support in each class"


def _draw_intervals(ax: Axes, support: np.ndarray, intervals: tuple[np.ndarray, np.ndarray]) -> list[Any]:
    """Draw `support`, patterns by classes, as points with their `intervals`. Return each class's artist."""
    low, high = intervals
    n_classes = support.shape[1]
    offsets = (np.arange(n_classes) - (n_classes - 1) / 2) * _ROW_FRACTION / n_classes
    rows = np.arange(len(support))
    handles = []
    for index, marker in zip(range(n_classes), cycle("osD^v")):
        y = rows + offsets[index]
        ax.hlines(y, low[:, index], high[:, index], color=f"C{index}", alpha=0.6)
        handles.append(
            ax.scatter(support[:, index], y, s=30, color=f"C{index}", marker=marker, clip_on=False, zorder=3)
        )
    return handles
