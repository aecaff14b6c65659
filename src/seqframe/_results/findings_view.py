"""The findings of `discover` without classes in words, for the HTML views and the plot."""

from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import LocalDatabase
from seqframe._results.display_table import (
    DisplayTable,
    Remark,
    RichText,
    Strong,
    describe_pattern,
    format_count_with_share,
)
from seqframe._results.duration_format import format_gap
from seqframe._results.finding_kinds import AFFINITIES_KEY
from seqframe._results.model_state import ModelState
from seqframe._results.skip_limit_view import describe_skip_limit, describe_skipped_groups
from seqframe._results.timings import build_timings_frame

_MAX_ROWS = 50
_ORDER_VERDICTS = frozendict(
    ordered="in this order", basket="at the same time", repeat="repeated", affinity="in either order"
)


def has_null_model_statistics(model: ModelState) -> bool:
    """Return whether the rows of `model` have the columns that `discover` adds without classes."""
    return {"expected", "lift", "reverse_count"} <= set(model.pattern_rows.statistics or ())


def format_typical_gaps(model: ModelState, rows: np.ndarray) -> tuple[str, list[list[str]]]:
    """Return "median" or "mean", and that statistic as text for each gap of each of `rows`.

    A model without a database has only means. The lists are empty if the gaps are unknown or uninformative.
    """
    time_encoding = model.context.codebook.time_encoding
    name, column, quantiles = (
        ("mean", "mean", None) if model.context.database is None else ("median", "q50", [0.5])
    )
    frame = model.get_frame("sequences").take(rows)
    timings = build_timings_frame(model, frame, None, quantiles)
    gaps = timings.loc[timings["interval"] == "gap", column]
    is_time = time_encoding.is_time
    values = (gaps.dt.total_seconds() if is_time else gaps).to_numpy(float)
    if np.isnan(values).any() or time_encoding.kind == "category" or (not is_time and (values == 1).all()):
        return name, [[] for _ in rows]
    values_by_row = np.split(values, np.cumsum(frame["length"].to_numpy() - 1)[:-1])
    return name, [[format_gap(value, is_time) for value in row_values] for row_values in values_by_row]


def format_expected(expected: float) -> str:
    """Return the count `expected` as a whole number, or as "under 1"."""
    return f"{expected:,.0f}" if expected >= 1 else "under 1"


def get_unit_name(model: ModelState) -> str:
    """Return the plural noun for what the counts of `model` count."""
    return "groups" if model.context.options.session is None else "sessions"


def build_findings_table(model: ModelState) -> DisplayTable:
    """Return the first findings of `model` in words, with a legend."""
    context = model.context
    frame = model.get_frame("sequences")
    shown = frame.head(_MAX_ROWS)
    if shown.empty:
        return DisplayTable(notes=[describe_no_findings(model)])
    # Displaying a model must not start a job on a cluster.
    is_local = context.database is None or isinstance(context.database, LocalDatabase)
    statistic, gaps = (
        format_typical_gaps(model, np.arange(len(shown))) if is_local else ("", [[]] * len(shown))
    )
    units = get_unit_name(model)
    rows = [
        {
            "What happens": describe_pattern(model, index, gaps[index]),
            units.capitalize(): (
                *format_count_with_share(row.count, row.support),
                describe_skipped_groups(model, index),
            ),
            "By chance": format_expected(row.expected),
            "Order": _describe_order(row),
        }
        for index, row in enumerate(list[Any](shown.itertuples()))
    ]
    notes: list[RichText] = [
        f"The first {len(shown)} of {len(frame):,} findings." if len(shown) < len(frame) else "",
        (
            Strong("By chance"),
            f" is how many {units} would do this anyway, given how active each is and how common each item "
            "is at that time. It compares counts, and is not the risk of the last step.",
        ),
        describe_skip_limit(model) if shown["length"].max() > 1 else "",
        f"Gaps are {statistic}s." if any(gaps) else "",
        _describe_affinities(model),
        f"Of tables with nothing to find, at most {100 * context.discovery.get('alpha', 1):g}% get any row.",
        "A finding need not be a cause.",
    ]
    return DisplayTable("Findings", pd.DataFrame(rows, shown.index), notes, ("What happens", "Order"))


def describe_no_findings(model: ModelState) -> str:
    """Return the text that is shown in place of the findings of an empty `model`."""
    return f"No significant sequences. {_describe_affinities(model)}".rstrip()


def _describe_affinities(model: ModelState) -> str:
    """Return a sentence on the affinities that the search left out, or "" if there are none."""
    if not (count := model.context.discovery.get(AFFINITIES_KEY)):
        return ""
    sets = "1 set of items goes" if count == 1 else f"{count:,} sets of items go"
    return f"Left out: at least {sets} together, but in no significant order."


def _describe_order(row: Any) -> RichText:
    """Return what the order of a `row` of `model.sequences` means, and how often it is reversed.

    A row from a PMML file of format 2 has no kind, since its order was never tested.
    """
    kind = getattr(row, "kind", "basket" if row.length == 1 else "")
    verdict = _ORDER_VERDICTS.get(kind, "not tested")
    if kind in ("basket", "repeat"):
        return verdict
    return verdict, Remark(f" ({row.reverse_count:,} reversed)" if row.reverse_count else " (never reversed)")
