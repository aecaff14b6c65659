"""The section of the report on a query: its funnel, and what the groups that dropped out did next."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqframe._core import LocalDatabase, SequenceDatabase
from seqframe._encoding import EncodedTable
from seqframe._matching import Query, match_stages
from seqframe._paths import build_paths_frame
from seqframe._queries import build_encoded_funnel, check_event_count
from seqframe._report.blocks import Bar, BarChart, Section
from seqframe._report.charts import build_funnel_chart, list_rows, mask_durations
from seqframe._report.step_text import describe_query_step, describe_step, format_quantity
from seqframe._results import Muted, apply_super_items, format_count_with_share, format_share

_TITLE = "The funnel"
_N_NEXT_STEPS = 4


class _Dropouts(NamedTuple):
    """The groups that meet one step of a funnel, and not the next required one."""

    reached_step: str
    missed_step: str
    events: np.ndarray  # for each group, the event at which it meets `reached_step`


def build_funnel_section(table: EncodedTable, query: Query, has_gaps: bool) -> Section:
    """Return the section on the encoded `query` in `table`, which has no classes."""
    funnel = build_encoded_funnel(table, query)
    rows = list_rows(funnel)
    first_step = describe_query_step(rows[0].step)
    if not rows[0].count:
        return Section(_TITLE, ("no group reaches its first step, ", *first_step, "."))
    required = [index for index, stage in enumerate(query.list_stages()) if not stage.is_optional]
    all_dropouts = _list_dropouts(table, query, required)
    headline = (
        f"Of the {format_quantity(rows[0].count, 'group')} at ",
        *first_step,
        f", {format_share(rows[required[-1]].share)} complete the funnel.",
    )
    if len(all_dropouts) > 1:
        largest = max(all_dropouts, key=lambda dropouts: len(dropouts.events))
        headline += (
            f" The largest loss, {format_quantity(len(largest.events), 'group')}, is just before ",
            *describe_query_step(largest.missed_step),
            ".",
        )
    blocks = [
        build_funnel_chart(mask_durations(funnel, has_gaps)),
        *(_build_dropout_chart(table, dropouts) for dropouts in all_dropouts),
    ]
    return Section(_TITLE, headline, blocks, {"funnel": funnel})


def _list_dropouts(table: EncodedTable, query: Query, required: list[int]) -> list[_Dropouts]:
    """Return the dropouts between each two consecutive `required` stages of `query`, if there are any."""
    database = apply_super_items(table.database, table.codebook, table.options)
    stages = query.list_stages()
    bounds = table.codebook.time_encoding.encode_bounds(table.options)
    last_events = [
        stage.occurrences[:, -1] for stage in match_stages(database, query, bounds, check_event_count)
    ]
    groups = [_find_groups(database, events) for events in last_events]
    return [
        _Dropouts(stages[reached].text, stages[missed].text, last_events[reached][is_dropout])
        for reached, missed in pairwise(required)
        if (is_dropout := ~np.isin(groups[reached], groups[missed])).any()
    ]


def _find_groups(database: SequenceDatabase, events: np.ndarray) -> np.ndarray:
    """Return the group of each of `events`."""
    return database.group_offsets.searchsorted(events, "right") - 1


def _build_dropout_chart(table: EncodedTable, dropouts: _Dropouts) -> BarChart:
    """Return the commonest events that directly follow the last step that `dropouts` meet."""
    events = dropouts.events
    database = table.database
    groups = _find_groups(database, events)
    stops = np.minimum(events + 2, database.group_offsets[groups + 1])
    weights = None if database.weights is None else database.weights[groups]
    following = LocalDatabase(database.take_event_ranges(events + 1, stops)._replace(weights=weights))
    next_steps = build_paths_frame(following, table.codebook, depth=1, top=_N_NEXT_STEPS)
    bars = [
        Bar(
            (Muted("nothing more"),) if row.item == "$" else describe_step(row.item),
            row.share,
            format_count_with_share(row.count, row.share),
        )
        for row in list_rows(next_steps)
    ]
    note = (
        "The event directly after ",
        *describe_query_step(dropouts.reached_step),
        f" in the {format_quantity(len(events), 'group')} that went no further.",
    )
    return BarChart(
        ("Instead of ", *describe_query_step(dropouts.missed_step)), bars, [note], is_half_width=True
    )
