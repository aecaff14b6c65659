"""Conversion of the codebook's columns and time encoding to and from the DataDictionary and MiningSchema."""

import re
from collections.abc import Hashable, Mapping
from fractions import Fraction
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe._encoding import NANOS_PER_DAY, NANOS_PER_UNIT, Field, TimeEncoding, format_value
from seqframe._pmml.typed_json import build_index
from seqframe._pmml.xml_elements import (
    Element,
    PMMLParseError,
    add_element_context,
    make_element,
    make_extension,
    read_extensions,
    require_attribute,
    require_child,
)
from seqframe._results import Epoch, ModelContext

_DAYS_UNTIL_1970 = frozendict({1970: 0, 0: 719_528, 1960: 3_653, 1980: -3_652})  # by the epoch's year
EPOCHS = frozendict(
    {f"dateDaysSince[{year}]": Epoch("D", days) for year, days in _DAYS_UNTIL_1970.items()}
    | {f"dateTimeSecondsSince[{year}]": Epoch("s", days * 86_400) for year, days in _DAYS_UNTIL_1970.items()}
    | {"date": Epoch("D", 0), "dateTime": Epoch("s", 0)}  # PMML defines no unit for these two
)
_DTYPE_PATTERNS = frozendict(boolean="bool", integer="u?int(?!erval)", double="float|double")  # by dataType
_DTYPES = frozendict(
    {"integer": "int64", "float": "float64", "double": "float64", "boolean": "bool"}
    | {name: name for name in EPOCHS if "Since" in name}  # such a column may contain times or numbers
)
# The key of each `TimeEncoding` field in PMML files and pickles. The keys and their order must not change.
_TIME_ENCODING_FIELDS = frozendict(
    kind="kind",
    unit="unit",
    zone="timezone",
    freq="freq",
    wall="is_local_time",
    dates="is_date",
    categories="categories",
    origin="origin",
    textFormat="text_format",
)


class ModelSchema(NamedTuple):
    """The fields of a model by PMML usage type, and the time unit of its file."""

    group: tuple[Field, ...]
    order: Field | None
    active: tuple[Field, ...]  # the item fields
    label: Field | None
    classes: pd.Index | None
    time_encoding: TimeEncoding
    epoch: Epoch | None
    time_of_day: Field | None

    @property
    def ticks_per_unit(self) -> Fraction:
        """The number of ticks in the file's time unit, which is a day or a second for times."""
        nanos = NANOS_PER_DAY if self.epoch and self.epoch.unit == "D" else NANOS_PER_UNIT["s"]
        encoding = self.time_encoding
        return Fraction(nanos, NANOS_PER_UNIT[encoding.unit]) if encoding.is_time else Fraction(1)


def build_schema(context: ModelContext) -> ModelSchema:
    """Return the schema to write for a model. A model that was read from a file keeps that file's epoch."""
    codebook = context.codebook
    encoding = codebook.time_encoding
    unit = "D" if encoding.is_date or encoding.is_local_time else "s"
    default_epoch = Epoch(unit, 0) if encoding.kind == "datetime" else None
    return ModelSchema(
        codebook.group,
        codebook.order,
        codebook.items.fields,
        codebook.label,
        codebook.classes,
        encoding,
        (context.pmml_metadata and context.pmml_metadata.epoch) or default_epoch,
        codebook.time_of_day,
    )


@cache
def get_data_type(dtype: str) -> str:
    """Return the PMML dataType for the name of a pandas dtype."""
    return next(
        (name for name, regex in _DTYPE_PATTERNS.items() if re.match(regex, dtype, re.IGNORECASE)), "string"
    )


def serialize_time_encoding(encoding: TimeEncoding) -> dict[str, Any]:
    """Return the non-empty fields of `encoding` under their stored keys."""
    return {key: value for key, name in _TIME_ENCODING_FIELDS.items() if (value := getattr(encoding, name))}


def deserialize_time_encoding(data: Mapping[str, Any]) -> TimeEncoding:
    """Return the time encoding for a result of `serialize_time_encoding`."""
    return TimeEncoding(**{_TIME_ENCODING_FIELDS[key]: value for key, value in data.items()})


def write_schema(
    schema: ModelSchema, taxonomy: Element | None, tiebreak: Hashable
) -> tuple[Element, Element]:
    """Return the DataDictionary and MiningSchema elements. `taxonomy` is attached to the item fields.

    `tiebreak` is the value of that argument. Its column is declared unless it has another role.
    """
    dictionary = make_element("DataDictionary")
    mining_schema = make_element("MiningSchema")

    def add_field(field: Field, usage_type: str, *children: Element, **overrides: str | None) -> None:
        """Declare `field` in both elements. `children` and `overrides` go into its DataField."""
        defaults = {"name": str(field.name), "optype": "categorical", "dataType": get_data_type(field.dtype)}
        column = make_extension("column", [field.name, field.dtype])
        dictionary.append(make_element("DataField", column, *children, **defaults | overrides))
        mining_schema.append(make_element("MiningField", name=str(field.name), usageType=usage_type))

    for field in schema.group:
        add_field(field, "group")
    if schema.order:
        add_field(
            schema.order,
            "order",
            make_extension("clock", serialize_time_encoding(schema.time_encoding)),
            *(make_element("Value", value=format_value(value)) for value in schema.time_encoding.categories),
            optype="ordinal" if schema.time_encoding.kind == "category" else "continuous",
            dataType=_get_order_data_type(schema),
        )
    if schema.time_of_day:
        add_field(schema.time_of_day, "supplementary", make_extension("timeOfDay", True))
    for field in schema.active:
        add_field(field, "active", taxonomy=None if taxonomy is None else taxonomy.get("name"))
    if schema.label and schema.classes is not None:
        classes = make_extension("classes", list(schema.classes))
        # The label column may also be a group or item column, and is then declared already.
        if declared := [element for element in dictionary if element.get("name") == str(schema.label.name)]:
            declared[0].insert(1, classes)
        else:
            add_field(schema.label, "supplementary", classes)
    if tiebreak is not None and tiebreak is not True and str(tiebreak) not in dictionary.xpath("*/@name"):
        add_field(Field(tiebreak, "float64"), "supplementary", optype="continuous")  # only its order matters
    dictionary.set("numberOfFields", str(len(dictionary)))
    dictionary.extend([] if taxonomy is None else [taxonomy])
    return dictionary, mining_schema


def _get_order_data_type(schema: ModelSchema) -> str:
    """Return the PMML dataType of the order field."""
    if schema.epoch:
        return next(name for name, epoch in EPOCHS.items() if epoch == schema.epoch)
    if schema.time_encoding.kind == "category":
        return get_data_type(str(pd.Index(schema.time_encoding.categories, tupleize_cols=False).dtype))
    return {"timedelta": "timeSeconds", "float": "double"}.get(schema.time_encoding.kind, "integer")


def get_declared_fields(model: Element) -> tuple[dict[str, Element], dict[str, Element]]:
    """Return the DataField elements and the DerivedField elements that `model` can use, each by name."""
    root = model.getroottree().getroot()
    data_fields = require_child(root, "DataDictionary").iterchildren("{*}DataField")
    derived_fields = chain(
        root.iterfind("{*}TransformationDictionary/{*}DerivedField"),
        model.iterfind("{*}LocalTransformations/{*}DerivedField"),
    )
    return (
        {require_attribute(field, "name"): field for field in data_fields},
        {require_attribute(field, "name"): field for field in derived_fields},
    )


def read_schema(model: Element, declared_fields: dict[str, Element], is_native: bool) -> ModelSchema:
    """Return the schema in the MiningSchema of `model`. `is_native` says that seqframe wrote the file."""
    mining_schema = require_child(model, "MiningSchema")
    fields_by_usage: dict[str, list[Element]] = {"group": [], "order": [], "active": []}
    unused_fields = dict(declared_fields)
    for element in mining_schema.iterchildren("{*}MiningField"):
        if (name := require_attribute(element, "name")) not in unused_fields:
            problem = "is used twice" if name in declared_fields else "is not in the DataDictionary"
            raise PMMLParseError(element, f"has name={name[:80]!r}, which {problem}.")
        fields_by_usage.setdefault(element.get("usageType", "active"), []).append(unused_fields.pop(name))
    if not (fields_by_usage["group"] or is_native):
        raise PMMLParseError(mining_schema, 'has no field with usageType="group", which is required.')
    if len(fields_by_usage["order"]) > 1:
        raise PMMLParseError(mining_schema, 'has more than one field with usageType="order".')

    label = classes = time_of_day = None
    for element in chain.from_iterable(fields_by_usage.values()):
        if read_extensions(element).get("timeOfDay"):
            time_of_day = read_field(element)
        if class_values := read_extensions(element).get("classes"):
            label = read_field(element)
            with add_element_context(element, "has an invalid classes Extension"):
                classes = build_index(class_values, label.dtype)
    order = next(iter(fields_by_usage["order"]), None)
    return ModelSchema(
        group=tuple(map(read_field, fields_by_usage["group"])),
        order=None if order is None else read_field(order),
        active=tuple(map(read_field, fields_by_usage["active"])),
        label=label,
        classes=classes,
        time_encoding=TimeEncoding("positions") if order is None else _read_time_encoding(order),
        epoch=None if order is None else EPOCHS.get(order.get("dataType", "")),
        time_of_day=time_of_day,
    )


def read_field(element: Element) -> Field:
    """Return the column name and dtype of a field element, from its Extension or else its attributes."""
    default = [element.attrib["name"], _DTYPES.get(element.get("dataType", ""), "str")]
    with add_element_context(element, "has an invalid column Extension"):
        name, dtype = read_extensions(element).get("column", default)
        hash(name)  # a column name must be hashable
    return Field(name, str(dtype))


def _read_time_encoding(element: Element) -> TimeEncoding:
    """Return the time encoding of the order field `element`, from its Extension or else its dataType."""
    data_type = element.get("dataType", "")
    kinds = {"integer": "integer", "time": "timedelta", "timeSeconds": "timedelta"}
    default: dict[str, Any] = {"kind": "datetime" if data_type in EPOCHS else kinds.get(data_type, "float")}
    with add_element_context(element, "has an invalid clock Extension"):
        categories = tuple(
            value.attrib["value"]
            for value in element.iterchildren("{*}Value")
            if value.get("property", "valid") == "valid"
        )
        if categories and (element.get("optype"), data_type) == ("ordinal", "string"):
            default = {"kind": "category", "categories": categories}
        encoding = deserialize_time_encoding(read_extensions(element).get("clock", default))
        if encoding.unit not in NANOS_PER_UNIT or (encoding.kind == "datetime") != (data_type in EPOCHS):
            raise ValueError(f"its kind or unit does not match dataType={data_type!r}.")
        encoding.decode_times(np.zeros(1, np.int64))  # an unknown time zone or frequency raises here
    return encoding
