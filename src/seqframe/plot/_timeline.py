"""`plot.timeline`: the events of one pattern on a time axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seqframe._results import (
    ModelState,
    bind_input_local,
    build_timings_frame,
    choose_time_unit,
    format_gap,
    resolve_selection,
)
from seqframe.plot._canvas import (
    MAX_ROWS,
    add_legend,
    format_pattern_label,
    get_itemset_labels,
    prepare_row_axes,
)

_MAX_AXIS_FACTOR = 4  # the longest time axis, as a multiple of the sum of the typical gaps


def draw_timeline(model: ModelState, sequence: Any, data: Any, ax: Axes | None) -> Axes:
    """Draw the events of the pattern `sequence` at its typical gaps, measured in `data` if that is given."""
    positions = resolve_selection(model, sequence, "sequences")
    if len(positions) != 1:
        raise ValueError(
            f"sequence must select one sequence, got {len(positions):,}. Pass its text, id or row."
        )
    row = model.get_frame("sequences").take(positions)
    length = row["length"].iloc[0]
    if not 2 <= length <= MAX_ROWS:
        raise ValueError(f"A timeline shows 2 to {MAX_ROWS} events, but sequence has {length:,}.")
    context = model.context if data is None else bind_input_local(model.context, data)
    if context.database is None:  # a stored model has no quantiles
        gaps = build_timings_frame(model, row, None).iloc[:-1][["min", "mean", "max"]]
        legend_labels = ["mean gap", "range (for the median, pass data=)"]
    else:
        gaps = build_timings_frame(model, row, None, [0.1, 0.5, 0.9], context).iloc[:-1][
            ["q10", "q50", "q90"]
        ]
        legend_labels = ["median gap", "middle 80%"]
    if gaps.isna().any(axis=None):
        raise ValueError("sequence has no timings: no group contains it, or its PMML file omits them.")
    is_time = gaps.dtypes.iloc[0].kind == "m"
    values = np.array([gaps[name].dt.total_seconds() if is_time else gaps[name] for name in gaps])
    unit, unit_size = choose_time_unit(values[1].sum()) if is_time else ("distance", 1)
    low, typical, high = values / unit_size

    itemsets = get_itemset_labels(
        model.context, model.pattern_rows.tree, model.pattern_rows.nodes[positions[0]]
    )
    ax = prepare_row_axes(
        ax, [format_pattern_label([itemset], 40) for itemset in itemsets], min_row_height=0.55
    )
    times = np.concatenate([[0], np.cumsum(typical)])
    starts = times[:-1]
    y = np.arange(length)
    bars = ax.barh(y[1:], typical, left=starts, height=0.3, color="C0", alpha=0.45)
    ranges = ax.hlines(y[1:], starts + low, starts + high, color="0.25", linewidth=1)
    ax.vlines(starts, y[:-1], y[1:], color="0.6", linewidth=0.8, linestyle=":")
    ax.plot(times, y, "o", color="C0", clip_on=False)
    for index in range(length - 1):
        low_text, typical_text, high_text = (format_gap(value, is_time) for value in values[:, index])
        text = f"{typical_text} ({low_text} to {high_text})" if high[index] > low[index] else typical_text
        ax.annotate(text, (starts[index], index + 1), (4, 9), textcoords="offset points", size=9)
    add_legend(ax, [bars[0], ranges], legend_labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    x_max = _MAX_AXIS_FACTOR * times[-1]
    if (starts + high).max() > x_max > 0:  # clip long tails, which would make the bars too small
        ax.set_xlim(0, x_max)
        clipped = y[1:][starts + high > x_max]
        ax.plot(np.full(len(clipped), x_max), clipped, ">", color="0.25", markersize=4, clip_on=False)
    ax.set_xlabel(f"{unit} from the first event")
    return ax
