"""`plot.classes` with `outcome` or `churn`: the hazard ratio of each pattern, with its interval."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from seqframe._results import (
    MAX_SHOWN_RATIO,
    ModelState,
    describe_outcome,
    format_hazard_ratio,
    format_lead,
    get_outcome_hazards,
)
from seqframe.plot._canvas import annotate_rows
from seqframe.plot._support_bars import prepare_pattern_axes


def draw_hazard_ratios(model: ModelState, positions: np.ndarray, ax: Axes | None) -> tuple[Axes, str]:
    """Draw the hazard ratios of the patterns at `positions`. Return the Axes and an x label."""
    hazards = get_outcome_hazards(model, positions)
    interval = hazards[["hazard_low", "hazard_ratio", "hazard_high"]].to_numpy().T
    low, ratios, high = interval.clip(1 / MAX_SHOWN_RATIO, MAX_SHOWN_RATIO)
    ax = prepare_pattern_axes(model, positions, ax, 0.34)
    rows = np.arange(len(positions))
    colors = np.where(ratios > 1, "C1", "C0").tolist()
    ax.hlines(rows, low, high, colors=colors, alpha=0.6)
    ax.scatter(ratios, rows, s=30, c=colors, zorder=3)
    ax.axvline(1, color="0.4", linewidth=0.8)
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlim(np.nanmin([*low, 0.6]) / 1.25, np.nanmax([*high, 1.7]) * 1.25)
    texts = []
    for ratio, lead in zip(hazards["hazard_ratio"], hazards["median_lead"], strict=True):
        lead_text = format_lead(model.context, lead) if ratio > 1 else ""
        texts.append(
            f"{format_hazard_ratio(ratio)} times" + (lead_text and f",\ntypically {lead_text} ahead")
        )
    annotate_rows(ax, "rate", texts)
    outcome = describe_outcome(model.context)
    return ax, f"rate at which they then {outcome},\nrelative to comparable groups (1 is no difference)"
