"""Conversion of the arguments of `mine` to and from the Constraints element and its Extension."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from seqframe._encoding import NANOS_PER_DAY, NANOS_PER_UNIT
from seqframe._options import ARGUMENTS, Options, ValueKind
from seqframe._pmml.data_dictionary import ModelSchema
from seqframe._pmml.legacy_durations import convert_legacy_duration
from seqframe._pmml.typed_json import encode_json
from seqframe._pmml.xml_elements import (
    Element,
    add_element_context,
    make_element,
    make_extension,
    read_extensions,
    read_float,
)
from seqframe._results import ModelContext

_ATTRIBUTES = frozendict(  # by argument name
    {name: argument.pmml_attribute for name, argument in ARGUMENTS.items() if argument.pmml_attribute}
)
_DURATION_UNITS = frozendict(D=NANOS_PER_DAY, h=3_600 * 10**9, min=60 * 10**9, **NANOS_PER_UNIT)
_UNBOUNDED_TICKS = 2**64
_DECIMAL_CONTEXT = decimal.Context(prec=28)  # enough digits to preserve every tick, unlike a float


def write_constraints(context: ModelContext, schema: ModelSchema) -> Element:
    """Return the Constraints element, whose attributes are the effective bounds.

    The arguments that a reader cannot recover from those attributes or from `schema` go into an Extension.
    """
    bounds = context.bounds
    tick_bounds = {
        "min_gap": bounds.min_gap,
        "max_gap": bounds.max_gap,
        "min_window": bounds.min_window,
        "window": bounds.window,
        "min_lead": bounds.lead_range[0],
        "max_lead": bounds.lead_range[1],
    }
    effective = (
        {name: getattr(context.options, name) for name in _ATTRIBUTES}
        | {name: _convert_to_file_units(ticks, schema) for name, ticks in tick_bounds.items()}
        | {"min_support": _compute_min_support(context)}
    )
    element = make_element(
        "Constraints", **{attribute: effective[name] for name, attribute in _ATTRIBUTES.items()}
    )
    implied = _get_column_arguments(schema) | _read_attribute_arguments(element, schema)
    specified = context.options.get_specified()
    overrides = {
        name: specified.get(name)
        for name in ARGUMENTS
        if encode_json(specified.get(name)) != encode_json(implied.get(name))
    }
    if overrides:
        element.append(make_extension("arguments", overrides))
    return element


def read_options(model: Element, schema: ModelSchema, extension_format: int | None) -> Options:
    """Return the arguments of `model`, from `schema`, its Constraints and their Extension."""
    element = next(model.iterchildren("{*}Constraints"), model)  # PMML 3.0 has the attributes on the model
    with add_element_context(element, "has invalid constraints"):
        overrides = read_extensions(element).get("arguments", {})
        if extension_format == 1 and "min_lift" in overrides:  # format 1 used this name for PMML's lift
            overrides["min_pmml_lift"] = overrides.pop("min_lift")
        if extension_format in (1, 2):
            overrides = {name: convert_legacy_duration(name, value) for name, value in overrides.items()}
        options = Options(
            **_get_column_arguments(schema)
            | _read_attribute_arguments(element, schema)
            | {name: value for name, value in overrides.items() if ARGUMENTS[name].affects_result}
        )
        schema.time_encoding.encode_bounds(options)  # raises if a duration does not suit the order field
    return options


def _compute_min_support(context: ModelContext) -> float | None:
    """Return the threshold as a fraction of all groups (the lowest, with classes), or None if unknown."""
    min_count = context.min_count
    if weighting := context.weighting:
        if weighting.min_supports and context.options.has_classes:
            return min(weighting.min_weights) / sum(weighting.class_weights)
        return weighting.min_supports[0] if weighting.min_supports else None
    if isinstance(context.options.min_support, float) and not context.options.has_classes:
        return context.options.min_support
    if not min_count or not context.n_units:
        return None
    return min((min(min_count.values()) if isinstance(min_count, dict) else min_count) / context.n_units, 1.0)


def _convert_to_file_units(ticks: float | None, schema: ModelSchema) -> float | str | None:
    """Return a bound of `ticks` in the time unit of the file, or None if it is absent or infinite."""
    if ticks is None or ticks >= (math.inf if isinstance(ticks, float) else _UNBOUNDED_TICKS):
        return None
    if not schema.time_encoding.is_time:
        return ticks
    return f"{_DECIMAL_CONTEXT.divide(Decimal(ticks), int(schema.ticks_per_unit)):f}"


def _get_column_arguments(schema: ModelSchema) -> dict[str, Any]:
    """Return the `group`, `order`, `item` and `label` arguments that name the fields of `schema`."""
    fields_by_role = {
        "group": schema.group,
        "order": [schema.order, schema.time_of_day],
        "item": schema.active,
        "label": [schema.label],
    }
    names_by_role = {
        role: [field.name for field in fields if field] for role, fields in fields_by_role.items()
    }
    return {role: names if len(names) > 1 else names[0] for role, names in names_by_role.items() if names}


def _read_attribute_arguments(element: Element, schema: ModelSchema) -> dict[str, Any]:
    """Return the arguments of `mine` that are equivalent to the constraint attributes of `element`."""
    arguments: dict[str, Any] = {}
    for name, attribute in _ATTRIBUTES.items():
        value = read_float(element, attribute)
        kind = ARGUMENTS[name].kind
        if math.isnan(value) or value == (0 if name.startswith("min_") else math.inf):
            continue
        if kind is ValueKind.DURATION and math.isfinite(value):
            units = _DECIMAL_CONTEXT.create_decimal(element.attrib[attribute].strip() if value else 0)
            arguments[name] = _convert_to_duration(units, schema)
        else:
            arguments[name] = int(value) if kind is ValueKind.POSITIVE_INTEGER and value % 1 == 0 else value
    # Absent leads are unbounded in PMML, whereas `mine` defaults them to the gaps.
    leads = arguments.get("min_lead"), arguments.get("max_lead")
    if leads == (arguments.get("min_gap"), arguments.get("max_gap")):
        return {name: value for name, value in arguments.items() if not name.endswith("_lead")}
    if leads == (None, None):
        arguments["min_lead"] = _convert_to_duration(Decimal(), schema)
    return arguments


def _convert_to_duration(units: Decimal, schema: ModelSchema) -> float | str:
    """Return `units` of the file's time unit as a duration argument: a number, or a text such as "36h"."""
    if not schema.time_encoding.is_time:
        return int(units) if units == int(units) and abs(units) < _UNBOUNDED_TICKS else float(units)
    nanos = round(Fraction(units) * schema.ticks_per_unit) * NANOS_PER_UNIT[schema.time_encoding.unit]
    return next(f"{nanos // size}{unit}" for unit, size in _DURATION_UNITS.items() if nanos % size == 0)
