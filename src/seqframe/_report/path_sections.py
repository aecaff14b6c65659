"""The sections of the report on whole events: journeys, paths from the start, and transitions."""

import pandas as pd

from seqframe._report.blocks import Bar, BarChart, Block, Section
from seqframe._report.charts import (
    add_sizes,
    build_paths_figure,
    build_transitions_figure,
    build_variants_chart,
    list_rows,
    select_event_transitions,
)
from seqframe._report.step_text import (
    MARKER_NAMES,
    describe_journey,
    describe_next_step,
    describe_step,
    describe_transition,
    format_duration,
    format_quantity,
)
from seqframe._results import Strong, format_count_with_share, format_share

JOURNEYS_TITLE = "The commonest journeys"
PATHS_TITLE = "Paths from the start"
TRANSITIONS_TITLE = "What follows what"
N_JOURNEYS = 8
_N_BARS = 6
# A section is left out if what it can show is a smaller share of the table than this.
_MIN_COVERAGE = 0.05
_MIN_START_COVERAGE = 0.1
_N_GRAPH_TRANSITIONS = 30
# A wait is listed only if its transition is common enough for a median to mean something.
_MIN_WAIT_COUNT = 5
_MIN_WAIT_SHARE = 0.002


def build_journeys_section(variants: pd.DataFrame) -> Section:
    """Return the section on those of the top `variants` that several groups share."""
    shared = variants[variants["count"] > 1]
    coverage = shared["share"].sum()
    if shared.empty:
        return Section(JOURNEYS_TITLE, "no two groups have the same journey.")
    if coverage < _MIN_COVERAGE:
        return Section(
            JOURNEYS_TITLE,
            f"journeys vary too much. The commonest is shared by {shared['count'].iloc[0]:,} groups "
            f"({format_share(shared['share'].iloc[0])}).",
        )
    headline = (
        f"The commonest whole journey, that of {format_share(shared['share'].iloc[0])} of groups, is ",
        *describe_journey(shared["sequence"].iloc[0]),
        f". The {len(shared)} commonest cover {format_share(coverage)}." if len(shared) > 1 else ".",
    )
    return Section(JOURNEYS_TITLE, headline, [build_variants_chart(shared)], {"variants": shared})


def build_paths_section(paths: pd.DataFrame) -> Section:
    """Return the section on `paths`, the tree of the groups' first events."""
    first_steps = paths[(paths["depth"] == 1) & ~paths["item"].isin([*MARKER_NAMES])]
    first = list_rows(first_steps)[0]
    if first.count == 1 or first_steps["share"].sum() < _MIN_START_COVERAGE:
        return Section(
            PATHS_TITLE,
            f"groups start in too many ways. The commonest start is shared by {format_share(first.share)}.",
        )
    children = paths[paths["path"] == f"{first.path} -> " + paths["item"]]
    second = list_rows(children[children["item"] != "(other)"].nlargest(1, "share"))[0]
    headline = (
        f"{format_share(first.share)} of groups start with ",
        *describe_step(first.item),
        f", and {format_share(second.share)} of those ",
        *(
            ("end there",)
            if second.item == "$"
            else ("go on to ", *describe_next_step(first.item, second.item))
        ),
        ".",
    )
    return Section(PATHS_TITLE, headline, [build_paths_figure(paths)], {"paths": paths})


def build_transitions_section(transitions: pd.DataFrame) -> Section:
    """Return the section with the graph of `transitions`, the longest waits, and the last events."""
    between_events = select_event_transitions(transitions)
    if between_events.empty:
        return Section(TRANSITIONS_TITLE, "every group has a single event.")
    counts = between_events["count"]
    commonest = list_rows(between_events.head(1))[0]
    if commonest.count == 1 or counts.head(_N_GRAPH_TRANSITIONS).sum() < _MIN_COVERAGE * counts.sum():
        return Section(
            TRANSITIONS_TITLE,
            f"events vary too much. The commonest of {len(counts):,} different transitions occurs "
            f"{'once' if commonest.count == 1 else f'{commonest.count:,} times'}.",
        )
    is_common = counts >= max(_MIN_WAIT_COUNT, _MIN_WAIT_SHARE * counts.sum())
    waits = between_events[is_common].dropna().sort_values("median_gap", ascending=False).head(_N_BARS)
    changes = list_rows(between_events[between_events["source"] != between_events["target"]].head(1))
    featured = changes[0] if changes else commonest
    headline: tuple[str, ...] = (
        f"The commonest {'change of event' if changes else 'transition'} is ",
        *describe_transition(featured.source, featured.target),
        f", {format_quantity(featured.count, 'time')}.",
    )
    blocks: list[Block] = [build_transitions_figure(transitions)]
    if waits["median_gap"].nunique() > 1:
        longest = list_rows(waits)[0]
        headline += (
            " The longest common wait is ",
            *describe_transition(longest.source, longest.target),
            f", a median of {format_duration(longest.median_gap)}.",
        )
        blocks.append(_build_waits_chart(waits, int(counts[is_common].min())))
    endings = add_sizes(transitions[transitions["target"] == "$"])
    if len(last_steps := endings[(endings["count"] > 1) & (endings["size"] > 0)]):
        blocks.append(_build_endings_chart(last_steps, endings["size"].sum()))
    return Section(TRANSITIONS_TITLE, headline, blocks, {"transitions": transitions})


def _build_waits_chart(waits: pd.DataFrame, min_count: int) -> BarChart:
    """Return the median gaps of the transitions `waits`, the longest of those with at least `min_count`."""
    rows = list_rows(waits)
    bars = [
        Bar(
            describe_transition(row.source, row.target),
            row.median_gap / rows[0].median_gap,
            (Strong(format_duration(row.median_gap)),),
            f"{row.count:,} times",
        )
        for row in rows
    ]
    note = (
        f"The median time from an event to the next, for transitions that occur {min_count:,} times or more."
    )
    return BarChart("The longest waits", bars, [note], is_half_width=True)


def _build_endings_chart(last_steps: pd.DataFrame, total_size: float) -> BarChart:
    """Return the commonest of `last_steps`, the transitions to the end of a group, out of `total_size`."""
    rows = list_rows(last_steps.head(_N_BARS))
    bars = [
        Bar(
            describe_step(row.source),
            row.size / rows[0].size,
            format_count_with_share(row.count, row.size / total_size),
            f"the last event in {format_share(row.rate)} of its occurrences",
        )
        for row in rows
    ]
    note = "The groups whose last event this is. Some may go on after the table ends."
    return BarChart("Where groups end", bars, [note], is_half_width=True)
