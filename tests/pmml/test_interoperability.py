"""Compatibility of PMML files with other readers, releases and platforms."""

import gzip
import re
from datetime import timedelta

import pandas as pd
import pytest

import seqframe
from tests.support.assertions import get_sequence_counts
from tests.support.pmml_checks import assert_round_trips, parse_document, strip_timestamp
from tests.support.tables import COLUMNS, PAPER, parse_table


def write_without_extensions(model, **arguments):
    """Return the PMML of `model` without its Extension elements."""
    return re.sub(r"<Extension [^>]*/>", "", model.to_pmml(**arguments))


@pytest.mark.parametrize("version", ["4.1", "4.2"])
def test_item_values_have_a_field_prefix_before_4_3(version):
    frame = parse_table("1@1 2@2").astype({"item": int}).assign(shop=[2, 1])
    model = frame.seq.mine(**COLUMNS | {"item": ["item", "shop"]})
    values = [element.get("value") for element in parse_document(model.to_pmml(version=version)).iter("Item")]
    assert values == ["item=1", "item=2", "shop=1", "shop=2"]
    assert_round_trips(model, frame, version)


def test_ordered_categories_are_an_ordinal_field():
    stages = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"group": 1, "time": stages, "item": [*"ABC"]})
    model = frame.seq.mine(**COLUMNS, max_gap=1)
    field = parse_document(model.to_pmml()).find("DataDictionary/DataField[@name='time']")
    assert (field.get("optype"), field.get("dataType")) == ("ordinal", "string")
    assert [element.get("value") for element in field.iter("Value")] == ["low", "mid", "high"]
    assert seqframe.read_pmml(write_without_extensions(model)).transform(
        frame
    ).sum().to_dict() == get_sequence_counts(model)


def test_super_items_are_a_taxonomy():
    frame = parse_table("tea@1 jam@2; coffee@1 jam@2; <b>@1")
    model = frame.seq.mine(**COLUMNS, min_count=2, super_items={"hot": ["tea", "coffee", "<b>"]})
    rows = parse_document(model.to_pmml()).iterfind("DataDictionary/Taxonomy/ChildParent/InlineTable/row")
    assert [[cell.text for cell in row] for row in rows] == [
        [member, "hot"] for member in ("tea", "coffee", "<b>")
    ]
    assert seqframe.read_pmml(write_without_extensions(model)).transform(
        frame
    ).sum().to_dict() == get_sequence_counts(model)


@pytest.mark.parametrize(
    "arguments",
    [
        {"freq": "D"},
        {"max_skip": 2},
        {"super_items": {"then": "{A} -> {B}"}},
        {"collapse": True},
        {"first": "9D"},
    ],
    ids=str,
)
def test_header_describes_nonstandard_arguments(arguments):
    frame = parse_table(PAPER).assign(time=lambda rows: pd.to_datetime(rows["time"], unit="h"))
    header = parse_document(frame.seq.mine(**COLUMNS, min_count=3, **arguments).to_pmml()).find("Header")
    assert f"({next(iter(arguments))})" in header.get("description")
    assert (
        parse_document(frame.seq.mine(**COLUMNS, max_skip=0).to_pmml()).find("Header").get("description")
        is None
    )


def test_gzip_file_round_trips_and_truncation_is_rejected(tmp_path):
    model = parse_table(PAPER).seq.mine(**COLUMNS, min_count=3)
    model.to_pmml(path := tmp_path / "model.PMML.GZ")
    assert strip_timestamp(gzip.decompress(path.read_bytes()).decode()) == strip_timestamp(model.to_pmml())
    assert get_sequence_counts(seqframe.read_pmml(path)) == get_sequence_counts(model)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match=r"Cannot read .*ended before"):
        seqframe.read_pmml(path)


@pytest.mark.parametrize("gap", [timedelta(days=200_000, microseconds=1), timedelta(days=3, seconds=5)])
def test_long_gap_round_trips(gap):
    frame = parse_table(PAPER).assign(time=lambda rows: pd.to_datetime(rows["time"], unit="D"))
    assert_round_trips(frame.seq.mine(**COLUMNS, max_gap=gap, min_count=3), frame)


def test_each_lift_bounds_its_own_column():
    frame = parse_table("A@1 B@2; A@1 B@2; B@1 A@2; A@1 C@2; D@1")
    all_rules = frame.seq.mine(**COLUMNS, min_count=1).rules
    for column in "lift", "pmml_lift":
        model = frame.seq.mine(**COLUMNS, min_count=1, **{f"min_{column}": 1})
        assert model.rules[column].tolist() == all_rules.query(f"{column} >= 1")[column].tolist()
        attribute = parse_document(model.to_pmml()).find("SequenceModel/Constraints").get("minimumLift")
        assert attribute == ("1" if column == "pmml_lift" else None)
        assert_round_trips(model)


@pytest.mark.parametrize("min_lift", [0, 1.5])
def test_min_lift_of_format_1_is_read_as_min_pmml_lift(min_lift):
    model = parse_table(PAPER).seq.mine(**COLUMNS, min_count=3, min_pmml_lift=min_lift)
    format_1_text = (
        model.to_pmml()
        .replace('"format" value="3"', '"format" value="1"')
        .replace("min_pmml_lift", "min_lift")
    )
    loaded = seqframe.read_pmml(format_1_text)
    assert f"min_pmml_lift={float(min_lift)}" in loaded.summary()
    pd.testing.assert_frame_equal(loaded.rules, model.rules)
