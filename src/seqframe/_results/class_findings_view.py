"""The significant class rules of a model in words, for the HTML views."""

from typing import Any

import pandas as pd

from seqframe._results.class_rules import build_class_rules_frame
from seqframe._results.display_rows import format_no_class_rules_message, select_significant_class_rules
from seqframe._results.display_table import (
    DisplayTable,
    Remark,
    RichText,
    Strong,
    describe_pattern,
    format_count_with_share,
    format_share,
)
from seqframe._results.findings_view import get_unit_name
from seqframe._results.model_state import ModelState
from seqframe._results.outcome_findings_view import build_outcome_findings_table
from seqframe._results.skip_limit_view import describe_skip_limit, describe_skipped_groups


def build_class_findings_table(model: ModelState, max_rows: int) -> DisplayTable:
    """Return the first `max_rows` significant class rules of `model` in words, or a note if it has none."""
    context = model.context
    rules = select_significant_class_rules(context, build_class_rules_frame(model))
    if rules.empty:
        return DisplayTable(notes=[format_no_class_rules_message(context)])
    rules = rules.head(max_rows)
    if "hazard_ratio" in rules:
        return build_outcome_findings_table(model, rules)
    sequences = model.get_frame("sequences")
    positions = sequences.index.get_indexer(pd.Index(rules["sequence_id"]))
    other_counts = sequences["count"].to_numpy()[positions] - rules["count"]
    other_sizes = (context.n_units or 0) - rules["count"] / rules["support"]
    rows = [
        {
            "What happens": (*describe_pattern(model, position), describe_skipped_groups(model, position)),
            "Class": str(rule.label),
            "In the class": format_count_with_share(rule.count, rule.support),
            "In the rest": format_share(other_support),
            "Odds ratio (95% interval)": (
                Strong(_format_odds(rule.odds_ratio)),
                Remark(f" ({_format_odds(rule.odds_low)} to {_format_odds(rule.odds_high)})"),
            ),
        }
        for rule, position, other_support in zip(
            list[Any](rules.itertuples()), positions.tolist(), other_counts / other_sizes, strict=True
        )
    ]
    units = get_unit_name(model)
    notes: list[RichText] = [
        describe_skip_limit(model),
        (
            Strong("In the class"),
            f" counts the {units} of that class that do this, and ",
            Strong("In the rest"),
            f" is the share of all other {units} that do.",
        ),
        "An odds ratio of 1 means no difference. It is a ratio of odds, and overstates the ratio of shares.",
        "A finding need not be a cause.",
    ]
    label = context.options.label
    return DisplayTable(
        "Significant class rules" + ("" if label is None else f", by {label}"),
        pd.DataFrame(rows, rules.index),
        notes,
        ("What happens", "Class"),
    )


def _format_odds(ratio: float) -> str:
    """Return `ratio` with three significant digits, or all its integer digits in place of an exponent."""
    return f"{ratio:{',.0f' if ratio >= 100 else '.3g'}}"
