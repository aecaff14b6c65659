"""The charts of the frames that `variants`, `paths`, `transitions` and `funnel` return, for one segment."""

from typing import Any

import pandas as pd

from seqframe._diagrams import get_size_noun, layout_paths, layout_transitions
from seqframe._report.blocks import Bar, BarChart, Figure
from seqframe._report.step_text import (
    MARKER_NAMES,
    describe_journey,
    describe_query_step,
    describe_step,
    describe_transition,
    format_amount,
    format_duration,
)
from seqframe._results import format_count_with_share, format_share

_MAX_JOURNEYS = 20
_MAX_TREE_ROWS = 16
_MAX_TRANSITIONS = 12


def list_rows(frame: pd.DataFrame) -> list[Any]:
    """Return the rows of `frame` as named tuples."""
    return list(frame.itertuples())


def add_sizes(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with the column `size`, which bars show: its `weight` if it has one, or else `count`."""
    return frame.assign(size=frame[get_size_noun(frame)])


def build_variants_chart(variants: pd.DataFrame) -> BarChart:
    """Return a bar for each of the first journeys of `variants`."""
    rows = list_rows(variants.head(_MAX_JOURNEYS))
    bars = [
        Bar(
            describe_journey(row.sequence),
            row.share / (rows[0].share or 1),
            format_count_with_share(row.count, row.share),
            _describe_median("takes", row.median_span) if row.median_span else "",
        )
        for row in rows
    ]
    notes = [
        "A journey is all the events of a group, from first to last. The figures count the groups that have "
        "exactly that journey.",
        "Times are medians." * any(bar.detail for bar in bars),
    ]
    return BarChart("", bars, notes)


def build_paths_figure(paths: pd.DataFrame) -> Figure:
    """Return the Sankey diagram of `paths`, which becomes an indented list on a narrow screen."""
    paths = add_sizes(paths)
    total = paths.loc[paths["depth"] == 1, "size"].sum()
    # A parent precedes its children and is at least as large, so the largest nodes form a tree.
    largest = paths[paths["item"] != "(other)"].nlargest(_MAX_TREE_ROWS, "size").sort_index()
    bars = [
        Bar(
            describe_step(row.item),
            row.size / total,
            format_count_with_share(row.count, row.share),
            indent=row.depth - 1,
        )
        for row in list_rows(largest)
    ]
    note = "The largest branches. Each percentage is of the groups in the step that it is indented under."
    return Figure(layout_paths(paths), BarChart("", bars, [note]))


def build_transitions_figure(transitions: pd.DataFrame) -> Figure:
    """Return the graph of `transitions`, which becomes a list of the commonest ones on a narrow screen."""
    rows = list_rows(add_sizes(select_event_transitions(transitions)).head(_MAX_TRANSITIONS))
    bars = [
        Bar(
            describe_transition(row.source, row.target),
            row.size / (rows[0].size or 1),
            format_count_with_share(row.count, row.rate),
            _describe_median("after", row.median_gap),
        )
        for row in rows
    ]
    notes = [
        "How many times one event directly follows another, and the share of the first event's occurrences.",
        "Times are medians." * any(bar.detail for bar in bars),
    ]
    return Figure(layout_transitions(transitions), BarChart("", bars, notes))


def select_event_transitions(transitions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `transitions` that lead from one event to another, not from a start or to an end."""
    return transitions[~transitions[["source", "target"]].isin([*MARKER_NAMES]).any(axis=1)]


def build_funnel_chart(funnel: pd.DataFrame) -> BarChart:
    """Return a bar for each step of `funnel`."""
    bars = [
        Bar(
            describe_query_step(row.step),
            row.share if row.count else 0,
            format_count_with_share(row.count, row.share) if row.count else "0",
            _describe_funnel_step(row),
        )
        for row in list_rows(funnel)
    ]
    notes = [
        "How many reach each step in this order, and their share of the first step.",
        "The step before is the last required one." * any(step.endswith("?") for step in funnel["step"]),
        "Times are medians." * bool(funnel["median_gap"].notna().any()),
    ]
    return BarChart("", bars, notes)


def _describe_funnel_step(row: Any) -> str:
    """Return the conversion, the median gap and the value of a `row` of a funnel, where it has them."""
    value = getattr(row, "value", float("nan"))
    texts = [
        "" if pd.isna(row.conversion) else f"{format_share(row.conversion)} of the step before",
        _describe_median("after", row.median_gap),
        "" if pd.isna(value) else f"total value {format_amount(value)}",
    ]
    return ", ".join(filter(None, texts))


def _describe_median(prefix: str, duration: Any) -> str:
    """Return `duration` after `prefix`, or "" if it is missing."""
    return f"{prefix} {text}" if (text := format_duration(duration)) else ""


def mask_durations(frame: pd.DataFrame, has_gaps: bool) -> pd.DataFrame:
    """Return `frame` if `has_gaps`, and otherwise with missing medians, so that no chart shows them."""
    return (
        frame
        if has_gaps
        else frame.assign(**{str(name): float("nan") for name in frame.filter(like="median_")})
    )
