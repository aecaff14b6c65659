"""The sections of the report on significant sequences, with and without classes, and on valuable ones."""

import numpy as np
import pandas as pd

from seqframe._report.blocks import Bar, BarChart, Block, Section
from seqframe._report.charts import list_rows
from seqframe._report.step_text import format_amount, format_quantity
from seqframe._results import (
    DisplayTable,
    ModelState,
    RichText,
    Strong,
    build_class_rules_frame,
    describe_outcome,
    describe_pattern,
    format_count_with_share,
    format_expected,
    format_hazard_ratio,
    format_share,
    get_outcome_hazards,
    get_summary_fields,
    list_model_tables,
)

FINDINGS_TITLE = "What happens more than by chance"
_VALUE_TITLE = "The most valuable sequences"
N_FINDINGS = 10
_MAX_CLASSES = 8
_OUTCOME_CLASSES = frozendict({True: "Reach the outcome", False: "Do not reach the outcome"})
_CHURN_CLASSES = frozendict({True: "Churn", False: "Stay"})


def build_findings_section(model: ModelState) -> Section:
    """Return the section on the findings of `model`, which is from `discover` without classes."""
    sequences = model.get_frame("sequences")
    if sequences.empty:
        return Section(FINDINGS_TITLE, "no sequence or basket is significant.")
    strongest = sequences.iloc[0]
    headline = (
        "The leading finding is ",
        *describe_pattern(model, 0),
        f": {strongest['count']:,} groups, where chance would give {format_expected(strongest['expected'])}.",
    )
    return Section(FINDINGS_TITLE, headline, _list_tables(model), {"sequences": sequences})


def build_classes_section(model: ModelState) -> Section:
    """Return the section on the findings of `model`, which is from `discover` with classes."""
    class_rules = build_class_rules_frame(model)
    options = model.context.options
    sizes = pd.Series(model.context.dataset_statistics.class_sizes, model.context.codebook.classes)
    if options.has_follow_up:
        names = _OUTCOME_CLASSES if options.churn is None else _CHURN_CLASSES
        headline = _describe_outcome_finding(model, sizes.get(True, 0) / sizes.sum())
        sizes = sizes.rename(names)
    else:
        headline = _describe_label_finding(model, class_rules)
    # The label of a single group could identify it.
    largest = (sizes if options.has_follow_up else sizes[sizes > 1]).nlargest(_MAX_CLASSES)
    bars = [
        Bar((Strong(label),), size / sizes.max(), format_count_with_share(size, size / sizes.sum()))
        for label, size in largest.items()
    ]
    quartiles = get_summary_fields(model).get("Classes")
    notes = [
        f"The classes are the {quartiles}." if quartiles else "",
        f"The {len(bars)} largest of {len(sizes):,} classes." * (len(bars) < len(sizes)),
    ]
    blocks: list[Block] = (
        [BarChart("Groups in each class", bars, notes)]
        if bars
        else [DisplayTable(notes=["No two groups are in the same class."])]
    )
    if len(class_rules):
        blocks += _list_tables(model)
    return Section("What tells the classes apart", headline, blocks, {"class_rules": class_rules})


def _describe_label_finding(model: ModelState, class_rules: pd.DataFrame) -> tuple[str, ...]:
    """Return a sentence on the first of `class_rules`, which are those of a `model` with `label`."""
    column = Strong(model.context.options.label)
    if class_rules.empty:
        return "No sequence significantly distinguishes the classes of ", column, "."
    strongest = class_rules.iloc[0]
    return (
        "The clearest sign of a class is ",
        *describe_pattern(model, strongest["sequence_id"]),
        f": {format_share(strongest['confidence'])} of the groups that do this have ",
        Strong(strongest["label"]),
        " as their ",
        column,
        f", against {format_share(strongest['confidence'] / strongest['lift'])} of all.",
    )


def _describe_outcome_finding(model: ModelState, share: float) -> tuple[str, ...]:
    """Return sentences on the `share` of groups with the outcome of `model`, and on its first finding."""
    opening = f"{format_share(share)} of groups {describe_outcome(model.context)}. "
    if not len(model.pattern_rows.nodes):
        return opening, "No sequence significantly changes the rate at which they do."
    ratio = get_outcome_hazards(model, np.array([0]))["hazard_ratio"].iloc[0]
    return (
        opening,
        "The clearest sign is ",
        *describe_pattern(model, 0),
        f": after it they do so at {format_hazard_ratio(ratio)} times the rate of comparable groups.",
    )


def build_value_section(model: ModelState) -> Section:
    """Return the section on `model`, which has the most valuable sequences of two events."""
    sequences = model.get_frame("sequences").query("value > 0")
    if sequences.empty:
        return Section(_VALUE_TITLE, "no frequent sequence of two events has a positive value.")
    rows = list_rows(sequences)
    column = Strong(model.context.options.value)
    bars = [
        Bar(
            describe_pattern(model, position),
            row.value / rows[0].value,
            (Strong(format_amount(row.value)),),
            f"in {format_quantity(row.count, 'group')}",
        )
        for position, row in enumerate(rows)
    ]
    notes: list[RichText] = [
        ("Each figure is the ", column, " of the sequence's items, summed over the groups that have it."),
        "A group counts once, with its most valuable occurrence. Sequences overlap, so do not add them up.",
        f"Sequences of fewer than {model.context.min_counts[0]:,} groups are not ranked."
        * (model.context.min_count != 1),
    ]
    headline = (
        "The most valuable sequence is ",
        *describe_pattern(model, 0),
        ", with a total ",
        column,
        f" of {format_amount(rows[0].value)}.",
    )
    return Section(_VALUE_TITLE, headline, [BarChart("", bars, notes)], {"values": sequences})


def _list_tables(model: ModelState) -> list[DisplayTable]:
    """Return the tables of `model` without their row ids, which mean nothing apart from the model."""
    return [
        table if table.frame is None else table._replace(frame=table.frame.rename_axis(None))
        for table in list_model_tables(model, N_FINDINGS)
    ]
