"""The class rules of a model with `outcome` or `churn` in words, for the HTML views, the plot and the CLI.

They state rates among groups at risk together. Shares of the classes are omitted, because groups with the
outcome are truncated, so that shares can point the opposite way.
"""

from typing import Any

import numpy as np
import pandas as pd

from seqframe._options import to_item_tuple
from seqframe._results.display_rows import truncate_middle
from seqframe._results.display_table import DisplayTable, Muted, RichText, Strong, describe_pattern
from seqframe._results.duration_format import format_gap
from seqframe._results.findings_view import get_unit_name
from seqframe._results.model_records import ModelContext
from seqframe._results.model_state import ModelState
from seqframe._results.skip_limit_view import describe_skip_limit, describe_skipped_groups

MAX_SHOWN_RATIO = 100  # a larger ratio rests on too few outcomes on one side to state
_MAX_OUTCOME_LENGTH = 60


def get_outcome_hazards(model: ModelState, positions: np.ndarray) -> pd.DataFrame:
    """Return `hazard_low`, `hazard_ratio` and `hazard_high` of the outcome, and `median_lead`, as numbers.

    There is a row for each pattern at `positions`. A lead is in seconds if the order column has times.
    """
    statistics = model.tested_rows.statistics or {}
    names = "hazard_low", "hazard_ratio", "hazard_high", "median_lead"
    unknown = np.full(len(model.pattern_rows.nodes), np.nan)
    hazards = pd.DataFrame({name: statistics.get(f"_{name}", unknown)[positions] for name in names})
    time_encoding = model.context.codebook.time_encoding
    if time_encoding.is_time:
        leads = time_encoding.decode_durations(hazards["median_lead"].to_numpy())
        hazards["median_lead"] = leads / np.timedelta64(1, "s")
    return hazards


def describe_outcome(context: ModelContext) -> str:
    """Return what the groups of the class True do, as a verb phrase such as "reach paid" or "churn"."""
    if context.options.churn is not None:
        return "churn"
    items = context.codebook.items
    codes = items.find_all_codes(to_item_tuple(context.options.outcome))
    return f"reach {truncate_middle(' or '.join(items.labels.take(codes).to_pylist()), _MAX_OUTCOME_LENGTH)}"


def format_hazard_ratio(ratio: float) -> str:
    """Return `ratio` with two significant digits, or as a bound if it is beyond `MAX_SHOWN_RATIO`."""
    if ratio > MAX_SHOWN_RATIO:
        return f"over {MAX_SHOWN_RATIO}"
    if ratio < 1 / MAX_SHOWN_RATIO:
        return f"under {1 / MAX_SHOWN_RATIO:g}"
    return f"{ratio:.{0 if ratio >= 9.95 else 1 if ratio >= 1.15 else 2}f}"


def format_lead(context: ModelContext, lead: float) -> str:
    """Return a `median_lead` of `get_outcome_hazards` as text, or "" if it is unknown or has no meaning."""
    if np.isnan(lead) or context.options.churn is not None:
        return ""
    return format_gap(lead, context.codebook.time_encoding.is_time)


def build_outcome_findings_table(model: ModelState, rules: pd.DataFrame) -> DisplayTable:
    """Return the significant class `rules` of `model` in words, with a legend."""
    context = model.context
    sequences = model.get_frame("sequences")
    positions = sequences.index.get_indexer(pd.Index(rules["sequence_id"]))
    hazards = get_outcome_hazards(model, positions)
    outcome = describe_outcome(context)
    unit = get_unit_name(model)
    rows = [
        {
            "What happens first": describe_pattern(model, position),
            unit.capitalize(): (
                Strong(f"{sequences['count'].iloc[position]:,}"),
                describe_skipped_groups(model, position),
            ),
            "From then on they": (
                f"{outcome} at ",
                Strong(f"{format_hazard_ratio(row.hazard_ratio)} times"),
                f" the rate of comparable {unit}",
                Muted(_describe_interval(row.hazard_low, row.hazard_high)),
            ),
            "Typically ahead by": format_lead(context, row.median_lead) if row.hazard_ratio > 1 else "",
        }
        for position, row in zip(positions.tolist(), list[Any](hazards.itertuples()), strict=True)
    ]
    frame = pd.DataFrame(rows, rules.index)
    has_leads = any(row["Typically ahead by"] for row in rows)
    comparison = (
        "started at about the same time and were as active"
        if context.options.churn is not None
        else "had come as far without the outcome, at about the same time"
    )
    notes: list[RichText] = [
        _describe_periods(context),
        (Strong(f"Comparable {unit}"), f" {comparison}, but had not done this."),
        "The rate is the most cautious of several comparisons, with its 95% interval. It is not a share.",
        (
            Strong("Typically ahead by"),
            f" is the median time from doing this to the outcome, in the {unit} that had it.",
        )
        if has_leads
        else "",
        describe_skip_limit(model),
        "A finding need not be a cause.",
    ]
    return DisplayTable(
        f"Which {unit} {outcome}, the strongest sign first",
        frame if has_leads else frame.drop(columns="Typically ahead by"),
        notes,
        ("What happens first", "From then on they"),
    )


def _describe_periods(context: ModelContext) -> str:
    """Return sentences on the periods that `first`, `horizon` and `churn` set, or "" without them."""
    options = context.options
    if options.first is None:
        return "" if options.horizon is None else f"Only the first {options.horizon} of each history counts."
    opening = f"Only what happens in the first {options.first} counts as a sign"
    if options.churn is not None:
        return f"{opening}. To churn is to have no event in the next {options.churn}."
    period = "later" if options.horizon is None else f"in the next {options.horizon}"
    return f"{opening}, and only an outcome {period} counts."


def _describe_interval(low: float, high: float) -> str:
    """Return the interval from `low` to `high` in parentheses, or "" if both ends are the same bound."""
    low_text, high_text = format_hazard_ratio(low), format_hazard_ratio(high)
    return "" if low_text == high_text else f" ({low_text} to {high_text})"
