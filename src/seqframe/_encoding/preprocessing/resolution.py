"""Resolve the preprocessing arguments against a `Codebook`, and validate their result."""

from dataclasses import replace

import numpy as np
import pandas as pd

from seqframe._encoding.codebook import Codebook
from seqframe._encoding.dropped_rows import DroppedRowCounts
from seqframe._encoding.order.time_encoding import TimeEncoding
from seqframe._encoding.preprocessing.transforms import PreprocessingOptions
from seqframe._encoding.values import Field
from seqframe._options import Options, Role, get_argument_names, to_item_tuple
from seqframe._warnings import emit_data_warning


def has_preprocessing(options: Options) -> bool:
    """Return whether `options` specifies any argument that splits, labels or truncates groups."""
    return not options.get_specified().keys().isdisjoint(get_argument_names(Role.PREPROCESSING))


def resolve_preprocessing(
    codebook: Codebook, options: Options, use_display_names: bool, has_events: bool
) -> PreprocessingOptions:
    """Convert the preprocessing arguments in `options` to the ticks and item codes of `codebook`.

    Outcome items that `codebook` lacks are ignored. `use_display_names` lets `outcome` match display names,
    which is wrong for a partition, whose names can differ from the table's. Durations are ignored unless
    `has_events`, because an empty table has no time unit.
    """
    if options.session is not None and options.order is None:
        raise ValueError(
            f"session needs order=, the column that contains the times; got session={options.session!r}."
        )
    session, first = (
        None if span is None or not has_events else codebook.time_encoding.encode_duration(name, span)
        for name, span in (("session", options.session), ("first", options.first))
    )
    items = codebook.items if use_display_names else replace(codebook.items, names=None)
    outcome = None if options.outcome is None else items.find_all_codes(to_item_tuple(options.outcome))
    max_age = _resolve_max_age(codebook.time_encoding, options) if has_events else None
    return PreprocessingOptions(
        session,
        outcome,
        first,
        options.collapse,
        options.has_users,
        options.churn is not None,
        max_age,
        keep_empty=items.has_flag_fields,
    )


def _resolve_max_age(time_encoding: TimeEncoding, options: Options) -> float | None:
    """Return the ticks from a group's first event to the end of `horizon` or `churn`, if either is set."""
    if options.follow_up_span is None:
        return None
    name = "churn" if options.horizon is None else "horizon"
    span = time_encoding.encode_duration(name, options.follow_up_span)
    if not span:
        raise ValueError(
            f"{name} must be at least one step of the order column, got {options.follow_up_span!r}."
        )
    return span + (0 if options.first is None else time_encoding.encode_duration("first", options.first))


def add_derived_fields(codebook: Codebook, options: Options) -> Codebook:
    """Add to `codebook` the group field "session" and the label field "outcome" or "churn", if used."""
    fields = [*codebook.group, codebook.order, codebook.time_of_day, *codebook.items.fields]
    used_names = [options.label, *(field.name for field in fields if field)]

    def make_field(name: str, dtype: str) -> Field:
        """Return a field called `name`, with underscores appended until it is not in `used_names`."""
        return make_field(f"{name}_", dtype) if name in used_names else Field(name, dtype)

    if options.session is not None:
        codebook = replace(codebook, group=(*codebook.group, make_field("session", "int64")))
    if options.has_follow_up:
        label = make_field("outcome" if options.churn is None else "churn", "bool")
        codebook = replace(codebook, label=label, classes=pd.Index([False, True]))
    return codebook


def validate_outcome_items(codebook: Codebook, options: Options) -> np.ndarray:
    """Return the codes of `options.outcome`. Raise ValueError unless they are items of the table."""
    codes = codebook.items.require_codes("outcome", to_item_tuple(options.outcome))
    defined_codes = codebook.items.get_super_item_codes(options.define or ())
    if (codebook.items.field_indices[np.setdiff1d(codes, defined_codes)] < 0).any():
        raise ValueError(
            f"outcome must list items of the table, not super-items, got {options.outcome!r}. "
            "List the member items instead."
        )
    return codes


def validate_preprocessed_groups(codebook: Codebook, counts: DroppedRowCounts, options: Options) -> None:
    """Raise ValueError if `outcome` is not an item of the table, or if preprocessing dropped every group.

    Warns if `outcome` yields only one class. `codebook` and `counts` must describe the whole table.
    """
    if options.outcome is not None:
        validate_outcome_items(codebook, options)
    if not counts.n_kept_groups:
        remedy = "Choose a later outcome" if options.first is None else f"Change first={options.first!r}"
        if counts.n_incomplete_groups:
            remedy = f"Decrease the period {options.follow_up_span!r}"
        raise ValueError(
            f"No groups remain to mine. {counts.format_warning()} {remedy}, or check order={options.order!r}."
        )
    if options.has_follow_up and codebook.classes is not None and len(codebook.classes) == 1:
        argument = f"outcome={options.outcome!r}" if options.churn is None else f"churn={options.churn!r}"
        emit_data_warning(
            f"{argument} occurs in {'all' if codebook.classes[0] else 'none'} of the "
            "remaining groups, so there is only one class."
        )
