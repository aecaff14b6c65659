"""The findings of `discover(per="event")` in words, for the summary, the HTML views, the plot and the CLI."""

from typing import Any

import numpy as np
import pandas as pd

from seqframe._results.display_table import (
    DisplayTable,
    RichText,
    Strong,
    describe_pattern,
    format_count_with_share,
    format_share,
)
from seqframe._results.duration_format import format_gap
from seqframe._results.model_records import ModelContext
from seqframe._results.model_state import ModelState

_MAX_ROWS = 50
_MIN_INCIDENTS = 10  # among fewer, only a rare pattern before nearly every incident is significant


def has_precursors(context: ModelContext) -> bool:
    """Return whether the rows of a model are the precursors of an outcome in a stream."""
    return context.discovery.get("by") == "incidents"


def describe_incidents(context: ModelContext) -> str:
    """Return the number of incidents and their definition, and say so if they are too few to tell."""
    count = context.discovery["incidents"]
    text = (
        f"{count:,} of {_format_outcome(context)}, each with none in the {_format_window(context)} before it"
    )
    return text if count >= _MIN_INCIDENTS else f"{text}; too few to tell any but the clearest precursor"


def describe_no_precursors(context: ModelContext) -> str:
    """Return the text that is shown when no precursor is significant."""
    count = context.discovery["incidents"]
    if count < _MIN_INCIDENTS:
        return f"No precursor: with {count} incident{'s' * (count != 1)}, there are too few to tell."
    return f"No precursor: no sequence precedes significantly more of the {count:,} incidents than expected."


def describe_incident_count(context: ModelContext) -> str:
    """Return what `incident_count` counts, as the label of an axis."""
    return f"incidents with it in the {_format_window(context)} before, of {context.discovery['incidents']:,}"


def describe_warnings(model: ModelState) -> list[str]:
    """Return two lines for each row of `model`: how early it would warn, and how often it would be right."""
    return [
        f"typically {lead} ahead\nright {format_share(precision)} of the time"
        for lead, precision in zip(
            _format_leads(model), model.get_frame("sequences")["precision"], strict=True
        )
    ]


def _format_leads(model: ModelState) -> list[str]:
    """Return the `median_lead` of each row of `model` as text, such as "4 minutes"."""
    is_time = model.context.codebook.time_encoding.is_time
    leads = model.get_frame("sequences")["median_lead"]
    return [format_gap(lead, is_time) for lead in (leads.dt.total_seconds() if is_time else leads)]


def build_precursors_table(model: ModelState) -> DisplayTable:
    """Return the first precursors of `model` in words, with a legend."""
    context = model.context
    frame = model.get_frame("sequences")
    if frame.empty:
        return DisplayTable(notes=[describe_no_precursors(context)])
    shown = frame.head(_MAX_ROWS)
    n_incidents = context.discovery["incidents"]
    leads = _format_leads(model)
    rows = [
        {
            "What comes first": describe_pattern(model, index),
            "Incidents preceded": format_count_with_share(
                row.incident_count, row.incident_count / n_incidents
            ),
            "By chance": f"{row.expected:,.0f}" if row.expected >= 1 else "under 1",
            "An incident follows": f"{format_share(row.precision)} of {row.count:,} times",
            "Typically ahead by": leads[index],
        }
        for index, row in enumerate(list[Any](shown.itertuples()))
    ]
    notes: list[RichText] = [
        f"The first {len(shown)} of {len(frame):,} precursors." if len(shown) < len(frame) else "",
        (
            Strong("Incidents preceded"),
            f" is how many of the {n_incidents:,} incidents had this in the {_format_window(context)} before "
            "them. Repeats of the outcome within that time are one incident.",
        ),
        (Strong("By chance"), " is how many would have had it anyway, judged by comparable moments."),
        (Strong("An incident follows"), " is how often a warning would be right; the rest are false alarms."),
        "A precursor need not be a cause.",
    ]
    return DisplayTable(
        f"Precursors of {_format_outcome(context)}, the strongest first",
        pd.DataFrame(rows, shown.index),
        notes,
        ("What comes first",),
    )


def _format_outcome(context: ModelContext) -> str:
    """Return the items of the outcome as text, such as "crash or timeout"."""
    return " or ".join(context.discovery["outcome"])


def _format_window(context: ModelContext) -> str:
    """Return the model's `window` as text, such as "10 minutes"."""
    time_encoding = context.codebook.time_encoding
    if not time_encoding.is_time:
        return f"window of {context.options.window}"
    (window,) = time_encoding.decode_durations(np.array([context.bounds.window], float))
    return format_gap(window / np.timedelta64(1, "s"), in_seconds=True)
