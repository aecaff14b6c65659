"""`predict`: the consequents of the rules that each group can still complete."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe import limits
from seqframe._core import TimeBounds
from seqframe._encoding import (
    LEAP_YEAR,
    AmbiguousFormatError,
    EncodedTable,
    convert_epoch_value,
    get_tick_resolution,
    lacks_year,
    parse_order_texts,
)
from seqframe._matching import FutureTimes, find_top_open_rules, truncate_at_time
from seqframe._results.encoded_input import InputOverrides, encode_input
from seqframe._results.frame_building import build_frame, format_pattern_column
from seqframe._results.model_records import ModelContext
from seqframe._results.model_state import ModelState
from seqframe._results.row_selection import resolve_selection
from seqframe._results.rule_measures import compute_rule_measures

_MEASURE_COLUMNS = ("confidence", "lift", "pmml_lift")
_LIMIT_ADVICE = "Decrease top, or pass fewer groups."


def predict_local(
    model: ModelState, data: Any, overrides: InputOverrides, top: int, at: Any, rules: Any
) -> pd.DataFrame:
    """Return the `top` consequents of the selected `rules` that each group of `data` can reach after `at`.

    Consequents are ranked in the order of `rules`. If `at` is None, it is each group's last event.
    """
    context = model.context
    if context.options.per == "event":
        raise ValueError(
            "predict returns the next items of groups, so it cannot use a model with per='event'. "
            "Use model.rules to see what follows an event, or mine by group or session."
        )
    if context.pmml_metadata and not context.pmml_metadata.scorable:
        raise ValueError('Cannot predict: the model\'s PMML file has isScorable="false".')
    _, encoded, database, bounds = encode_input(context, data, overrides)
    time_encoding = encoded.codebook.time_encoding
    rows = model.rule_rows
    positions = resolve_selection(model, rules, "rules")
    if time_encoding.kind == "positions" and not context.options.collapse:  # every tick is an event
        bounds = _convert_max_skip_to_gaps(bounds)
    consequents = rows.consequent[positions]
    top = max(1, min(top, len(pd.unique(consequents))))
    limits.check_limit("CELLS", database.n_groups * top, "The groups times top", _LIMIT_ADVICE)
    can_tie = encoded.options.tiebreak is not None
    # All events at the time `at` are past, whereas another may still tie with a group's last event.
    future = FutureTimes(get_tick_resolution(time_encoding), can_tie, can_tie_now=can_tie and at is None)
    best_rules = find_top_open_rules(
        truncate_at_time(database, None if at is None else _encode_prediction_time(at, context, encoded)),
        rows.tree,
        rows.antecedent[positions],
        rows.extension_type[positions],
        consequents,
        bounds,
        future,
        top,
    )

    is_open = best_rules < len(positions)
    limits.check_limit("FRAME_ROWS", int(is_open.sum()), "The predictions", _LIMIT_ADVICE)
    groups, ranks = np.nonzero(is_open)
    predicted = positions[best_rules[is_open]]
    measures = compute_rule_measures(context, rows.take(predicted))
    columns: dict[Any, Any] = {
        "rank": ranks + 1,
        "consequent": format_pattern_column(context, rows.tree, rows.consequent[predicted]),
        **{name: measures[name] for name in _MEASURE_COLUMNS},
        "rule_id": predicted if rows.ids is None else rows.ids[predicted],
    }
    return build_frame(encoded.get_group_columns(groups) | columns, "id")


def _convert_max_skip_to_gaps(bounds: TimeBounds) -> TimeBounds:
    """Return `bounds` with `max_gap` and `max_lead` capped at `max_skip + 1`, for positional times."""
    if bounds.max_skip is None:
        return bounds
    cap = bounds.max_skip + 1
    max_gap, max_lead = (
        cap if bound is None else min(bound, cap) for bound in (bounds.max_gap, bounds.lead_range[1])
    )
    return bounds._replace(max_gap=max_gap, min_lead=bounds.lead_range[0], max_lead=max_lead)


def _encode_prediction_time(at: Any, context: ModelContext, encoded: EncodedTable) -> Any:
    """Return the time `at` in the ticks of the table `encoded`. An ambiguous date text raises ValueError."""
    time_encoding = encoded.codebook.time_encoding
    date_format = encoded.options.date_format
    if encoded.options.epoch_unit:
        at = convert_epoch_value(at, encoded.options.epoch_unit)
    elif context.epoch:
        at = context.epoch.convert_value(at)
    if isinstance(at, str) and time_encoding.kind in ("datetime", "period"):
        if lacks_year(date_format):  # `at` is in the year that the table's times were given
            times = pd.DatetimeIndex(time_encoding.decode_times(encoded.database.times[:1]))
            at, date_format = f"{max(times.year, default=LEAP_YEAR)} {at}", f"%Y {date_format}"
        at = _parse_date(at, date_format)
    return time_encoding.encode_time(at)


def _parse_date(at: str, date_format: str | None) -> Any:
    """Return the text `at` parsed with `date_format`, or else unchanged after checking it is unambiguous.

    pandas would silently parse 03/02/2024 with the month first.
    """
    if date_format:
        with suppress(ValueError):
            return pd.to_datetime(at, format=date_format)
    try:
        parse_order_texts(pa.array([at.strip()], pa.large_string()), None)
    except ValueError as error:
        if isinstance(error, AmbiguousFormatError):
            raise ValueError(
                f"at={at!r} may mean two dates. Use the ISO format, as in '2024-03-31'."
            ) from None
    return at
