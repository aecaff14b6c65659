"""Writing PMML files, and reading them back."""

import datetime
import decimal
import os
import pickle
import random
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lxml import etree

import seqframe
from seqframe._pmml import PMML_VERSIONS, bulk_markup
from tests.support.pmml_checks import (
    assert_consistent_pmml,
    assert_round_trips,
    parse_document,
    strip_timestamp,
)
from tests.support.tables import COLUMNS, PAPER, draw_case, parse_table

UNUSUAL_TEXTS = [
    "",
    " ",
    " a",
    "a ",
    "a",
    "A",
    "007",
    "7",
    "=1+1",
    "nan",
    "None",
    "true",
    "{",
    "a -> b",
    "SQL, managed",
]
UNUSUAL_TEXTS += ['"', "'", "<b>", "&amp;", "]]>", "\t", "a\nb", "a\r\nb", "\\", "\x7f\x85", "\u2028"]
UNUSUAL_TEXTS += ["é", "e\u0301", "牛乳", "🥛"]
DAY = pd.Timedelta(days=1)
START = pd.Timestamp("2024-03-20")


@cache
def load_xsd(path):
    return etree.XMLSchema(etree.parse(path))


def draw_unusual_case(seed):
    """Return a random table and arguments, with unusual item texts unless a super-item is a pattern."""
    frame, arguments = draw_case(seed)
    rng = random.Random(seed)
    items = sorted(set(frame["item"].dropna()))
    replacements = dict(zip(items, rng.sample(UNUSUAL_TEXTS, len(items)), strict=True))
    if any(isinstance(member, str) for member in arguments.get("super_items", {}).values()):
        replacements = {}

    def replace_items(value):
        if isinstance(value, dict):
            return {name: replace_items(member) for name, member in value.items()}
        return (
            [replacements.get(member, member) for member in value]
            if isinstance(value, list)
            else replacements.get(value, value)
        )

    for name in {"contains", "contains_all", "starts_with", "ends_with", "exclude", "super_items"} & {
        *arguments
    }:
        arguments[name] = replace_items(arguments[name])
    frame["item"] = frame["item"].map(lambda item: replacements.get(item, item))
    if seed % 3 == 0:
        frame["time"] = START + frame["time"] * DAY / 7
        for name in {"min_gap", "max_gap", "window", "min_window", "min_lead", "max_lead"} & {*arguments}:
            arguments[name] = arguments[name] * DAY / 7
    return frame, arguments


@pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
@pytest.mark.parametrize("seed", range(80))
def test_random_model_round_trips_at_any_batch_size(seed, monkeypatch):
    frame, arguments = draw_unusual_case(seed)
    model = frame.seq.mine(**COLUMNS, **arguments)
    if not len(model.sequences):
        with pytest.raises(ValueError, match="at least one sequence"):
            model.to_pmml()
        return
    assert_round_trips(model, frame, PMML_VERSIONS[seed % 4])
    unbatched = model.to_pmml()
    monkeypatch.setattr("seqframe._pmml.pmml_writer.BATCHES_PER_MEASUREMENT", 2)
    monkeypatch.setattr("seqframe._pmml.pmml_writer.BATCH_SIZE", 2 + len(model.rules) // 3)
    assert strip_timestamp(model.to_pmml()) == strip_timestamp(unbatched)


@pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
@pytest.mark.parametrize("version", PMML_VERSIONS)
def test_output_is_valid_against_the_xsd(shared, version):
    xsd = load_xsd(str(shared / f"pmml/xsd/pmml-{version.replace('.', '-')}.xsd"))
    models = [
        frame.seq.mine(**COLUMNS, **arguments) for frame, arguments in map(draw_unusual_case, range(30))
    ]
    models += [seqframe.read_pmml(path) for path in (shared / "pmml/samples").iterdir()]
    models += [mine_complex_model()[0]]
    for model in models:
        if len(model.sequences):
            xsd.assertValid(etree.fromstring(model.to_pmml(version=version).encode()))


def mine_complex_model():
    """Return a model with two item fields, a time zone, classes and a super-item, and its table."""
    frame = seqframe.examples.shop()
    frame["TRANSDATE"] = frame["TRANSDATE"].dt.tz_localize("Europe/Paris")
    frame["LOYAL"] = frame["CUSTOMER_ID"] % 3 == 0
    model = frame.seq.mine(
        group="CUSTOMER_ID",
        order="TRANSDATE",
        item=["ITEMID", "STOREID"],
        label="LOYAL",
        freq="D",
        min_support={True: 0.3, False: 0.25},
        max_gap="30D",
        min_lead="36h",
        super_items={"hot": ["tea", "coffee"]},
    )
    return model, frame


@pytest.mark.parametrize("version", ["4.2", "4.4"])
def test_fields_time_zones_classes_and_super_items_round_trip(version):
    model, frame = mine_complex_model()
    loaded = assert_round_trips(model, frame, version)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(loaded)).predict(frame), model.predict(frame))


@pytest.mark.parametrize(
    "items",
    [
        pd.Series([10, 9, -(2**63)]),
        pd.Series([2**64 - 1, 1, 2], dtype="uint64"),
        pd.Series([1, 2, 3], dtype="Int8"),
        pd.Series([0.1, 2.0, np.inf], dtype="float32"),
        pd.Series([0.1, 2.0, 1e-9]),
        pd.Series([True, False, True]),
        pd.Series(["x", "y", "z"], dtype="category"),
        pd.Series(["x", "y", "z"], dtype="string"),
        pd.Series([1, 2, 3], dtype="int32[pyarrow]"),
        pd.Series([1, "1", 2.5], dtype=object),
        pd.Series([b"a", b"\xff", b"c"]),
        pd.Series([decimal.Decimal("1.50"), decimal.Decimal(2), decimal.Decimal(3)]),
        pd.Series([datetime.date(2024, 1, day) for day in (1, 2, 3)]),
        pd.Series(pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo")),
        pd.Series(pd.to_timedelta([1, 2, 3], unit="h")),
        pd.Series(pd.period_range("2024-01", periods=3, freq="M")),
        pd.Series(pd.cut([1, 5, 9], [0, 2, 6, 10])),
    ],
    ids=lambda items: f"{items.dtype}-{type(items[0]).__name__}",
)
def test_items_and_classes_keep_their_types(items):
    frame = parse_table("0@1 1@2 2@3; 0@1 2@2; 1@5")
    frame["item"] = items.take(frame["item"].astype(int)).array
    frame["label"] = items.take(frame["group"] % 2).array
    assert_round_trips(frame.seq.mine(**COLUMNS, label="label", min_count=1), frame)


@pytest.mark.parametrize(
    ("times", "bound", "data_type", "attribute"),
    [
        (lambda t: t, 25.5, "integer", "25"),
        (lambda t: t / 100, 0.25, "double", "0.25"),
        (lambda t: START + t * DAY, "25D", "dateTimeSecondsSince[1970]", "2160000"),
        (lambda t: START + t * DAY, "9000000000000001ns", "dateTimeSecondsSince[1970]", "9000000.000000001"),
        (lambda t: (START + t * DAY).dt.date, "25D", "dateDaysSince[1970]", "25"),
        (lambda t: (START + t * DAY).dt.date, "601h", "dateDaysSince[1970]", "25.04166666666666666666666667"),
        (lambda t: (START + t * DAY).dt.strftime("%Y-%m-%d %H:%M+02:00"), "P25D", None, "2160000"),
        (lambda t: t * DAY, np.timedelta64(25, "D"), "timeSeconds", "2160000"),
        (lambda t: (START + t * DAY).dt.to_period("W"), 3, "integer", "3"),
        (lambda t: pd.cut(t, [0, 15, 35, 60]), 1, "string", "1"),
        (lambda t: t, np.inf, "integer", None),
    ],
)
def test_every_order_type_round_trips(times, bound, data_type, attribute):
    frame = parse_table(PAPER)
    frame["time"] = times(frame["time"])
    model = frame.seq.mine(**COLUMNS, min_count=2, max_gap=bound)
    assert_round_trips(model, frame)
    document = parse_document(model.to_pmml())
    assert data_type in (None, document.find(".//DataField[@name='time']").get("dataType"))
    assert document.find(".//Constraints").get("maximumItemsetSeparationTime") == attribute


def test_display_names_tuple_columns_and_no_order_round_trip():
    frame = parse_table("1@1 2@2; 1@1 2@2; 3@1; 4@1").astype({"item": int})
    frame["name"] = frame["item"].map({1: "tea", 2: "jam", 3: "tea"})
    frame = frame.rename(columns={"group": 0, "item": ("a", 1)}).assign(shop="x")
    model = frame.seq.mine(group=[0, "shop"], item=("a", 1), names="name", min_count=2)
    assert "{tea [1]} -> {jam}" in assert_round_trips(model, frame).sequences["sequence"].tolist()


def test_output_has_the_counts_of_the_cspade_paper():
    document = parse_document(
        parse_table(PAPER).seq.mine(**COLUMNS, min_support=0.75, max_gap=30).to_pmml(model_name="Zaki")
    )
    model = document.find("SequenceModel")
    assert dict(model.attrib) == {
        "modelName": "Zaki",
        "functionName": "sequences",
        "algorithmName": "cSPADE",
        "numberOfTransactions": "12",
        "maxNumberOfItemsPerTransaction": "3",
        "avgNumberOfItemsPerTransaction": "1.5",
        "numberOfTransactionGroups": "4",
        "maxNumberOfTAsPerTAGroup": "3",
        "avgNumberOfTAsPerTAGroup": "3",
    }
    assert dict(model.find("Constraints").attrib) == {
        "minimumSupport": "0.75",
        "maximumItemsetSeparationTime": "30",
        "maximumAntConsSeparationTime": "30",
    }
    value = {element.get("id"): element.get("value") for element in model.iter("Item")}
    sets = {
        element.get("id"): "".join(value[ref.get("itemRef")] for ref in element)
        for element in model.iter("Itemset")
    }
    support = {sets[element.get("id")]: float(element.get("support")) for element in model.iter("Itemset")}
    assert support == {"A": 8 / 12, "AB": 4 / 12, "B": 8 / 12}
    by_text = {
        " ".join(sets[set_id] for set_id in element.xpath("*/@setId")): element
        for element in model.iter("Sequence")
    }
    gap, span = by_text["AB B"].findall("Time")  # 10, 20 and 20
    assert gap.attrib == span.attrib
    assert [float(element) for element in gap.values()] == pytest.approx(
        [10, 20, 50 / 3, np.std([10, 20, 20])]
    )
    (rule,) = model.xpath("SequenceRule[AntecedentSequence/*/@seqId = $id]", id=by_text["AB"].get("id"))
    assert [rule.get(name) for name in ("occurrence", "support", "confidence", "lift")] == [
        "3",
        "0.75",
        "1",
        "2",
    ]
    assert [time.attrib for time in rule.findall("Time")] == [gap.attrib, gap.attrib]


def test_only_max_skip_0_writes_gap_false():
    for max_skip, gap in (None, "true"), (1, "true"), (0, "false"):
        document = parse_document(
            parse_table(PAPER).seq.mine(**COLUMNS, min_count=2, max_skip=max_skip).to_pmml()
        )
        assert set(document.xpath("//Delimiter/@gap")) == {gap}


def test_selection_includes_the_sides_of_its_rules(tmp_path):
    model = seqframe.examples.shop().seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_count=20)
    sequences = model.sequences.query("length == 3")
    rules = model.rules.query("confidence > 0.8")
    rules.to_parquet(tmp_path / "rules.parquet")
    text = model.to_pmml(sequences=sequences[::-1], rules=pd.read_parquet(tmp_path / "rules.parquet"))
    assert_consistent_pmml(text)
    loaded = seqframe.read_pmml(text)
    pd.testing.assert_frame_equal(loaded.sequences, sequences)
    pd.testing.assert_frame_equal(loaded.rules, rules)
    assert strip_timestamp(loaded.to_pmml()) == strip_timestamp(text)
    assert seqframe.read_pmml(loaded.to_pmml(rules=rules[:0])).rules.empty


def test_nyoka_parses_the_output(tmp_path):
    nyoka = pytest.importorskip("nyoka")
    model, _ = mine_complex_model()
    model.to_pmml(tmp_path / "model.pmml")
    parsed = nyoka.PMML44.parse(str(tmp_path / "model.pmml"), silence=True).SequenceModel[0]
    assert [element.occurrence for element in parsed.Sequence][: len(model.sequences)] == model.sequences[
        "count"
    ].tolist()
    assert [element.confidence for element in parsed.SequenceRule] == model.rules["confidence"].tolist()


def test_numbers_are_positional_and_exact():
    rng = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-30, 30)
    numbers = np.concatenate([[0], powers, np.nextafter(powers, 0), rng.random(60) * powers])
    assert bulk_markup.format_numbers(numbers).to_pylist() == [
        np.format_float_positional(number, trim="-") for number in numbers
    ]


def test_infinite_lift_is_omitted_and_round_trips():
    frame = pd.DataFrame({"group": 1, "time": range(1100), "item": "a"})
    model = frame.seq.mine(
        **COLUMNS, min_count=1, min_length=1100, min_antecedent_items=550, min_consequent_items=550
    )
    assert model.rules["pmml_lift"].tolist() == [np.inf]
    assert_round_trips(model)


def test_no_group_and_no_rare_item_is_written():
    frame = parse_table("A@1 B@2; A@1 B@2 secret@3").assign(
        group=lambda rows: "person" + rows["group"].astype(str)
    )
    text = frame.seq.mine(**COLUMNS, min_count=2).to_pmml()
    assert "person" not in text
    assert "secret" not in text


@pytest.mark.parametrize(
    ("item", "arguments", "error", "message"),
    [
        ("bell\x07", {}, ValueError, r"'bell\\x07'.*not allowed in XML"),
        ("a\ufffe", {}, ValueError, "not allowed in XML"),
        ("a", {"version": "3.2"}, ValueError, "version must be"),
        ("a", {"sequences": []}, ValueError, "sequences selects none"),
        ("a", {"sequences": ["{a} -> {a}"]}, ValueError, "not a row"),
        ("a", {"model_name": "\0"}, ValueError, "modelName"),
    ],
)
def test_write_error_keeps_the_old_file(tmp_path, item, arguments, error, message):
    (path := tmp_path / "model.pmml").write_text("old")
    with pytest.raises(error, match=message):
        parse_table("a@1").assign(item=item).seq.mine(**COLUMNS).to_pmml(path, **arguments)
    assert (os.listdir(tmp_path), path.read_text()) == (["model.pmml"], "old")


def test_interrupt_and_size_limit_keep_the_old_file(tmp_path, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    (path := tmp_path / "model.pmml").write_text("old")
    model = parse_table(PAPER).seq.mine(**COLUMNS)
    monkeypatch.setattr(bulk_markup, "format_rules", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.to_pmml(path)
    monkeypatch.setattr(seqframe.limits, "PMML_BYTES", 1000)
    with pytest.raises(seqframe.LimitError, match="Select fewer"):
        model.to_pmml(path)
    assert (os.listdir(tmp_path), path.read_text()) == (["model.pmml"], "old")
