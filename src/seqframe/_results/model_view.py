"""Choose the tables that show a model, in a notebook and on its HTML page."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from seqframe._core import LocalDatabase
from seqframe._results.class_findings_view import build_class_findings_table
from seqframe._results.class_rules import build_class_rules_frame
from seqframe._results.class_statistics import needs_class_statistics
from seqframe._results.display_rows import select_top_patterns, truncate_middle
from seqframe._results.display_table import DisplayTable
from seqframe._results.findings_view import build_findings_table, has_null_model_statistics
from seqframe._results.model_state import ModelState
from seqframe._results.precursors_view import build_precursors_table, has_precursors
from seqframe._results.rule_derivation import build_rules_frame
from seqframe.errors import LimitError

_MAX_TEXT_LENGTH = 300
# Displaying a model must not start a long computation. Work up to these limits takes under a second.
_MAX_ITEMS = 2_000_000
_MAX_VISITS = 500_000_000
_MAX_MATCHES = 3_000_000
_NUMBER_FORMATS = frozendict(
    count=",",
    weight=",.6g",
    support=".3g",
    confidence=".3f",
    lift=".2f",
    value=",.2f",
    consequent_value=",.2f",
)
_RULES_NOTE = (
    "confidence is how often the consequent follows the antecedent. lift is that over how common the "
    "consequent is anyway."
)
_VALUE_NOTE = (
    "value sums, over the groups, the highest total of the sequence's items in one occurrence. Sequences "
    "share rows, so their values do not add up."
)
_WEIGHT_NOTE = "count is a number of groups. Support, confidence and lift follow their weight."
_DISCOVER_NOTE = (
    "These sequences are frequent. To find the statistically significant ones, use df.seq.discover."
)


def list_model_tables(model: ModelState, max_rows: int) -> list[DisplayTable]:
    """Return the findings of a `model` from `discover`, or else its top `max_rows` patterns and rules."""
    if model.context.discovery:
        if has_precursors(model.context):
            return [build_precursors_table(model)]
        if has_null_model_statistics(model):
            return [build_findings_table(model)]
        return [_try_build_table(_build_class_table, model, len(model.pattern_rows.nodes))]
    if not len(model.pattern_rows.nodes):
        return []
    builders = (_build_patterns_table, _build_rules_table, _build_class_table)
    return [
        *(_try_build_table(build, model, max_rows) for build in builders),
        DisplayTable(notes=[_VALUE_NOTE] if model.context.options.value is not None else []),
        DisplayTable(
            notes=[_WEIGHT_NOTE]
            if model.context.weighting
            else []
            if model.context.bounds.per_event
            else [_DISCOVER_NOTE]
        ),
    ]


def _try_build_table(
    build: Callable[[ModelState, int], DisplayTable], model: ModelState, max_rows: int
) -> DisplayTable:
    """Return `build(model, max_rows)`, or a note with the message if that exceeds a limit."""
    try:
        return build(model, max_rows)
    except LimitError as error:
        return DisplayTable(notes=[str(error)])


def _build_patterns_table(model: ModelState, max_rows: int) -> DisplayTable:
    """Return the top patterns of `model`, preferring those of two or more events."""
    top_rows = model.get_frame("sequences").take(select_top_patterns(model.pattern_rows, max_rows))
    title = "Top sequences of two or more events" if top_rows["length"].min() > 1 else "Top sequences"
    units = (
        "events at which the sequence starts"
        if model.context.bounds.per_event
        else "groups that have the sequence"
    )
    note = f"count is the number of {units}, and support is their share."
    return _format_table(title, top_rows.filter(["sequence", "count", "weight", "support", "value"]), note)


def _build_rules_table(model: ModelState, max_rows: int) -> DisplayTable:
    """Return the top rules of `model`, or a note if they are expensive to derive."""
    if "rule_rows" not in vars(model) and not _are_rules_cheap(model):
        return DisplayTable(notes=["The rules are computed on first use of model.rules."])
    top_rules = build_rules_frame(model.context, model.rule_rows.take(slice(max_rows)))
    columns = ["antecedent", "consequent", "count", "confidence", "lift", "consequent_value"]
    return _format_table(
        f"Top rules, of {len(model.rule_rows.count):,}", top_rules.filter(columns), _RULES_NOTE
    )


def _are_rules_cheap(model: ModelState) -> bool:
    """Return whether deriving the rules of `model` is local, and estimated to take under a second."""
    context = model.context
    if context.lead_search or context.bounds.min_window or not isinstance(context.database, LocalDatabase):
        return False
    # In the worst case, every suffix of a pattern is built, and counted in the groups that contain it.
    rows = model.pattern_rows
    suffix_items = (rows.tree.length[rows.nodes] - 1.0) * rows.tree.n_items[rows.nodes]
    return bool(
        suffix_items.sum() <= _MAX_ITEMS
        and suffix_items @ rows.pattern_tree.total_counts[rows.nodes] <= _MAX_VISITS
    )


def _build_class_table(model: ModelState, max_rows: int) -> DisplayTable:
    """Return the significant class rules of `model`, if it has classes, or a note if they are expensive."""
    classes = model.context.codebook.classes
    rows = model.pattern_rows
    if classes is None:
        return DisplayTable()
    if int(rows.tree.n_items[rows.nodes].sum()) * len(classes) > _MAX_ITEMS or not _are_class_tests_cheap(
        model
    ):
        return DisplayTable(notes=["The class rules are computed on first use of model.class_rules."])
    if model.context.weighting:
        columns = ["sequence", "label", "weight", "confidence", "lift"]
        return _format_table("Top class rules", build_class_rules_frame(model).head(max_rows)[columns])
    return build_class_findings_table(model, max_rows)


def _are_class_tests_cheap(model: ModelState) -> bool:
    """Return whether the statistics of the class rules are known, or local and estimated to take a second."""
    context = model.context
    rows = model.pattern_rows
    if context.discovery or "tested_rows" in vars(model) or not needs_class_statistics(context, rows):
        return True
    n_matches = int(rows.pattern_tree.total_counts[rows.nodes].sum(dtype=np.int64))
    return isinstance(context.database, LocalDatabase) and n_matches <= _MAX_MATCHES


def _format_table(title: str, frame: pd.DataFrame, note: str = "") -> DisplayTable:
    """Return the result `frame` with its numbers formatted and its long texts truncated, above `note`."""
    columns = {name: [_format_cell(value, str(name)) for value in values] for name, values in frame.items()}
    text_columns = [name for name in frame.columns if name not in _NUMBER_FORMATS]
    return DisplayTable(title, pd.DataFrame(columns, frame.index), [note] if len(frame) else [], text_columns)


def _format_cell(value: object, column: str) -> str:
    """Return `value` in the number format of `column`, if it has one, and otherwise as truncated text."""
    if column not in _NUMBER_FORMATS:
        return truncate_middle(str(value), _MAX_TEXT_LENGTH)
    return "" if value is pd.NA or value != value else format(value, _NUMBER_FORMATS[column])
