"""`plot.findings`: the observed and the expected count of each significant pattern."""

from itertools import batched
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from seqframe._options import validate_integer
from seqframe._results import (
    UNBOUNDED_COUNT_KEY,
    ModelState,
    describe_incident_count,
    describe_no_findings,
    describe_no_precursors,
    describe_warnings,
    format_expected,
    format_typical_gaps,
    get_unit_name,
    has_null_model_statistics,
    has_precursors,
    resolve_selection,
)
from seqframe.plot._canvas import MAX_ROWS, PLAIN_TEXT, add_legend, annotate_rows, draw_message
from seqframe.plot._class_support import draw_classes
from seqframe.plot._support_bars import prepare_pattern_axes

_MAX_GAPS = 4  # listed beside one bar


def draw_findings(model: ModelState, sequences: Any, top: int, ax: Axes | None) -> Axes:
    """Draw the count, expected count and gaps of the first `top` of `sequences`, from `discover`."""
    if model.context.discovery and model.context.codebook.classes is not None:
        return draw_classes(model, sequences, top, ax)
    if not (has_null_model_statistics(model) or has_precursors(model.context)):
        raise ValueError("The model has no findings. Build it with df.seq.discover, or use plot.sequences.")
    positions = resolve_selection(model, sequences, "sequences")[: validate_integer("top", top, 1, MAX_ROWS)]
    if not len(positions) and sequences is not None:
        raise ValueError("There is no sequence to plot. Select more rows.")
    if has_precursors(model.context):
        return _draw_precursors(model, positions, ax)
    if not len(positions):
        return draw_message(ax, describe_no_findings(model))
    ax = _draw_counts(model, positions, "count", f"number of {get_unit_name(model)}", ax)
    statistic, gaps = format_typical_gaps(model, positions)
    if any(gaps):
        annotate_rows(ax, f"{statistic} gaps", map(_format_gap_list, gaps))
    return ax


def _draw_precursors(model: ModelState, positions: np.ndarray, ax: Axes | None) -> Axes:
    """Draw the incidents that the precursors at `positions` precede, with their leads and precision."""
    if not len(positions):
        return draw_message(ax, describe_no_precursors(model.context))
    ax = _draw_counts(model, positions, "incident_count", describe_incident_count(model.context), ax)
    descriptions = describe_warnings(model)
    annotate_rows(ax, "as a warning", (descriptions[position] for position in positions))
    return ax


def _draw_counts(model: ModelState, positions: np.ndarray, column: str, xlabel: str, ax: Axes | None) -> Axes:
    """Draw a bar for `column` and one for `expected`, for the rows of `model` at `positions`.

    If a chosen `max_skip` excludes any groups, a pale bar shows the count without it.
    """
    rows = model.get_frame("sequences").take(positions)
    ax = prepare_pattern_axes(model, positions, ax, 0.34)
    bars = {
        "count": ax.barh(range(len(rows)), rows[column], height=0.65, color="C0"),
        "expected by chance": ax.barh(range(len(rows)), rows["expected"], height=0.3, color="0.75"),
    }
    longest = bars["count"]
    labels = [
        f"{count:,} (by chance {format_expected(expected)}){', in either order' * (kind == 'affinity')}"
        for count, expected, kind in rows.reindex(columns=[column, "expected", "kind"]).itertuples(
            index=False
        )
    ]
    unbounded_counts = (model.pattern_rows.statistics or {}).get(UNBOUNDED_COUNT_KEY)
    if unbounded_counts is not None and (unbounded_counts[positions] > rows["count"]).any():
        longest = bars[f"with more events between than max_skip={model.context.bounds.max_skip}"] = ax.barh(
            range(len(rows)), unbounded_counts[positions], height=0.65, color="C0", alpha=0.25, zorder=0.9
        )
    ax.bar_label(longest, labels, padding=3, fontsize=8)
    ax.set_xmargin(0.65)
    ax.set_xlabel(xlabel, **PLAIN_TEXT)
    add_legend(
        ax,
        [container[0] for container in bars.values()],
        list(bars),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
    )
    return ax


def _format_gap_list(gaps: list[str]) -> str:
    """Return the first `_MAX_GAPS` of `gaps`, two on each line, or 'together' if there are none."""
    gaps = gaps if len(gaps) <= _MAX_GAPS else [*gaps[: _MAX_GAPS - 1], "…"]
    return ",\n".join(map(", ".join, batched(gaps, 2, strict=False))) or "together"
