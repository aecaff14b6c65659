"""`report`: encode a table once, run each analysis on it, and arrange the results as sections."""

from dataclasses import replace
from typing import Any

import numpy as np

from seqframe._core import LocalDatabase
from seqframe._discovery import discover_in_database
from seqframe._encoding import EncodedTable, encode_table
from seqframe._io import load_frame
from seqframe._jit import limit_threads
from seqframe._mining import LocalSearcher
from seqframe._modeling import mine_database
from seqframe._options import Options
from seqframe._paths import build_paths_frame, build_transitions_frame, build_variants_frame
from seqframe._queries import encode_query, parse_query
from seqframe._report.blocks import Section
from seqframe._report.charts import mask_durations
from seqframe._report.finding_sections import (
    FINDINGS_TITLE,
    N_FINDINGS,
    build_classes_section,
    build_findings_section,
    build_value_section,
)
from seqframe._report.funnel_section import build_funnel_section
from seqframe._report.overview_sections import build_reading_section, build_sizes_section, describe_extent
from seqframe._report.path_sections import (
    JOURNEYS_TITLE,
    N_JOURNEYS,
    PATHS_TITLE,
    build_journeys_section,
    build_paths_section,
    build_transitions_section,
)
from seqframe._report.report_result import Report
from seqframe._results import ModelState, apply_super_items

_ALPHA = 0.05
_SINGLE_GROUP_REASON = "the table is a single group. Set group, or split it with session."


def report_local(data: Any, text: Any, options: Options, title: str | None) -> Report:
    """Return the report on the local table `data`, with a funnel if the query `text` is not None."""
    if options.label is not None and options.group in (options.label, [options.label], (options.label,)):
        raise ValueError(
            f"label={options.label!r} is the group column, so the report would show group ids as classes. "
            "Pass a column whose values many groups share."
        )
    query = None if text is None else parse_query(text)
    keep_entries = query is not None or options.value is not None  # Both refer to the rows of events.
    with limit_threads(options.threads):
        table = encode_table(load_frame(data, options), options, keep_entries=keep_entries)
        pooled = _pool_classes(table)
        has_gaps = _has_informative_gaps(table)
        sections = [
            build_reading_section(table, is_item_inferred=options.item is None),
            build_sizes_section(table, has_gaps),
            *_build_path_sections(pooled, has_gaps),
            build_findings_section(_discover_findings(pooled))
            if table.database.n_groups > 1
            else Section(FINDINGS_TITLE, _SINGLE_GROUP_REASON),
        ]
        if options.has_classes:
            sections.append(build_classes_section(_discover_findings(table)))
        if options.value is not None:
            sections.append(build_value_section(_mine_valuable_patterns(pooled)))
        if query:
            query = encode_query(query, table.codebook.items, table.options)
            sections.append(build_funnel_section(pooled, query, has_gaps))
    return Report(title or _choose_title(table), describe_extent(table), sections)


def _pool_classes(table: EncodedTable) -> EncodedTable:
    """Return `table` with all its groups in one class."""
    return replace(
        table,
        database=table.database._replace(
            labels=np.zeros_like(table.database.labels), n_classes=1, follow_up=None
        ),
        codebook=replace(table.codebook, label=None, classes=None),
        options=replace(table.options, label=None, outcome=None, horizon=None, churn=None),
    )


def _has_informative_gaps(table: EncodedTable) -> bool:
    """Return whether `table` has gaps that measure something, unlike those of ranks or row positions."""
    database = table.database
    encoding = table.codebook.time_encoding
    if database.n_events == database.n_groups or encoding.kind == "category":
        return False
    return encoding.is_time or bool(
        (np.delete(np.diff(database.times), database.group_offsets[1:-1] - 1) != 1).any()
    )


def _build_path_sections(table: EncodedTable, has_gaps: bool) -> list[Section]:
    """Return the sections on the journeys, the paths and the transitions of `table`, which has no classes."""
    partitions = LocalDatabase(table.database)
    codebook = table.codebook
    transitions = build_transitions_section(
        mask_durations(build_transitions_frame(partitions, codebook), has_gaps)
    )
    if table.database.n_groups == 1:
        return [
            Section(JOURNEYS_TITLE, _SINGLE_GROUP_REASON),
            Section(PATHS_TITLE, _SINGLE_GROUP_REASON),
            transitions,
        ]
    return [
        build_journeys_section(
            mask_durations(build_variants_frame(partitions, codebook, N_JOURNEYS), has_gaps)
        ),
        build_paths_section(mask_durations(build_paths_frame(partitions, codebook), has_gaps)),
        transitions,
    ]


def _discover_findings(table: EncodedTable) -> ModelState:
    """Return the model of the strongest findings of `table`. Their tests ignore weights."""
    options = replace(table.options, weight=None)
    database = apply_super_items(table.database, table.codebook, options)
    return discover_in_database(
        LocalDatabase(database), table.codebook, options, lambda: database, top=N_FINDINGS, alpha=_ALPHA
    )


def _mine_valuable_patterns(table: EncodedTable) -> ModelState:
    """Return the model of the most valuable frequent patterns of two events in `table`.

    Longer ones would fill the list with repetitions of the dearest item.
    """
    options = replace(table.options, weight=None, rank_by="value", top=N_FINDINGS, min_length=2, max_length=2)
    database = apply_super_items(table.database, table.codebook, options)
    return mine_database(LocalDatabase(database), LocalSearcher(database), table.codebook, options)


def _choose_title(table: EncodedTable) -> str:
    """Return a title made of the names of the item and group columns of `table`."""
    items = " and ".join(str(field.name) for field in table.codebook.items.fields[:2])
    groups = " and ".join(str(field.name) for field in table.codebook.group)
    return f"Sequences of {items}" + f" by {groups}" * bool(groups)
