"""Reading PMML files: native, foreign and invalid."""

import copy
import io
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lxml import etree

import seqframe
from tests.support.pmml_checks import FOREIGN_PMML, assert_round_trips, edit_foreign_pmml, strip_timestamp
from tests.support.tables import COLUMNS, PAPER, parse_table

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1.pmml"


def find_matching_groups(text, notation):
    """Return the groups of the table `notation` that contain the first Sequence in the PMML `text`."""
    model = seqframe.read_pmml(text)
    features = model.transform(parse_table(notation), sequences=model.sequences.loc[[0]])
    return [group for group, is_contained in features.iloc[:, 0].items() if is_contained]


def test_format_1_sample_loads():
    model = seqframe.read_pmml(FORMAT_1)
    assert model.sequences[["sequence", "count"]].to_numpy().tolist() == [
        ["{hot}", 4],
        ["{tea}", 3],
        ["{jam}", 2],
        ["{hot} -> {jam}", 2],
    ]
    assert (model.n_groups, model.min_count) == (4, {"new": 2, "old": 2})
    assert model.class_rules.query("confidence == 1")["label"].tolist() == ["new", "new"]
    assert model.timings(rules=model.rules)["mean"].tolist() == [pd.Timedelta(days=2)] * 2
    today = pd.DataFrame({"who": ["x"], "when": pd.Timestamp("2025-01-01", tz="Europe/Paris"), "sku": 2})
    assert model.predict(today)["consequent"].tolist() == ["{jam}"]


def test_format_2_samples_load():
    findings = seqframe.read_pmml(FORMAT_1.with_name("format-2-findings.pmml"))
    assert findings.sequences[["sequence", "count"]].to_numpy().tolist() == [["{bread, milk} -> {jam}", 64]]
    assert findings.sequences["lift"].tolist() == (64 / findings.sequences["expected"]).tolist()
    assert findings.transform(seqframe.examples.shop()).index.names == ["CUSTOMER_ID", "session"]
    stream = seqframe.read_pmml(FORMAT_1.with_name("format-2-stream.pmml"))
    columns = ["antecedent", "consequent", "count", "support", "lift"]
    assert stream.rules[columns].to_numpy().tolist() == [["{alarm}", "{failure}", 2, 0.5, 2]]


def test_foreign_file_loads_and_round_trips():
    model = seqframe.read_pmml(FOREIGN_PMML)
    assert model.sequences.to_numpy().tolist() == [["{crème}", 5, 0.5, 1, 1], ["{B} -> {A}", 4, 0.4, 2, 2]]
    assert model.rules.loc[7].tolist() == ["{B} -> {A}", "{crème}", 3, 0.3, 0.75, 1.5, 4.5, 4, 5]
    assert model.min_count == 3
    np.testing.assert_equal(model.timings()[["min", "max", "mean"]].to_numpy()[1], [1, np.nan, 2.5])
    assert_round_trips(model, parse_table("B@1 A@2; B@1 A@2 C@3"))


@pytest.mark.parametrize(
    "content",
    [
        edit_foreign_pmml("http:", "https:").encode(),
        edit_foreign_pmml("PMML-4_2", "PMML-3_1").encode(),
        edit_foreign_pmml(' xmlns="http://www.dmg.org/PMML-4_2"', "").encode(),
        re.sub(r"<(/?)(?=[A-Z])", r"<\1p:", edit_foreign_pmml("xmlns", "xmlns:p")).encode(),
        edit_foreign_pmml("UTF-8", "UTF-16", "\n", "\r\n").encode("utf-16"),
        edit_foreign_pmml("UTF-8", "ISO-8859-1").encode("latin-1"),
        FOREIGN_PMML.encode("utf-8-sig"),
        edit_foreign_pmml("<Set", '<!-- c --><Extension name="x"><Sequence/></Extension><Set').encode(),
        edit_foreign_pmml('occurrence="4" support="0.4"', 'occurrence="4.0" support=" 4E-1"').encode(),
        edit_foreign_pmml(
            "<SequenceModel", '<AssociationModel><Item id="i"/></AssociationModel><SequenceModel'
        ).encode(),
    ],
    ids=range(10),
)
def test_equivalent_serializations_give_the_same_model(content):
    assert strip_timestamp(seqframe.read_pmml(io.BytesIO(content)).to_pmml()) == strip_timestamp(
        seqframe.read_pmml(FOREIGN_PMML).to_pmml()
    )


def test_delimiters_constrain_matching():
    groups = "B@1 A@2; B@1 X@2 A@3; {A,B}@1"
    assert find_matching_groups(FOREIGN_PMML, groups) == [1, 2]
    assert find_matching_groups(edit_foreign_pmml('gap="true"', 'gap="false"'), groups) == [1]
    assert find_matching_groups(
        edit_foreign_pmml('"acrossTimeWindows" gap="true"', '"sameTimeWindow" gap="true"'), groups
    ) == [3]


def test_absent_leads_are_unbounded_whatever_the_gaps():
    frame = parse_table("B@1 A@2; B@1 A@9")
    for leads, groups in ("", [1]), (' maximumAntConsSeparationTime="2"', []):
        model = seqframe.read_pmml(
            edit_foreign_pmml('minimumSupport="0.25"', 'maximumItemsetSeparationTime="2"' + leads)
        )
        assert model.predict(frame, at=50)["group"].tolist() == groups


@pytest.mark.parametrize(
    ("data_type", "day_zero", "day"),
    [
        ("dateDaysSince[0]", 719_528, 1),
        ("dateDaysSince[1980]", -3652, 1),
        ("dateTimeSecondsSince[1970]", 0, 86_400),
    ],
)
def test_times_may_be_dates_or_epoch_offsets(data_type, day_zero, day):
    bound = f'maximumAntConsSeparationTime="{3 * day}"'
    text = edit_foreign_pmml(
        '"continuous" dataType="integer"',
        f'"continuous" dataType="{data_type}"',
        'minimumSupport="0.25"',
        bound,
    )
    model = seqframe.read_pmml(text)
    frame = parse_table("B@1 A@2; B@1 A@9")
    numbers = day_zero + frame["time"] * day
    dates = pd.to_datetime(frame["time"], unit="D")
    for times in numbers, numbers.astype(str), dates, dates.astype(str):
        for at in "1970-01-11", day_zero + 10 * day, str(day_zero + 10 * day):
            assert model.predict(frame.assign(time=times), at=at)["group"].tolist() == [2]
    assert data_type in model.to_pmml()


def test_a_model_that_is_not_scorable_does_not_predict():
    model = seqframe.read_pmml(edit_foreign_pmml("functionName", 'isScorable="false" functionName'))
    for loaded in model, seqframe.read_pmml(model.to_pmml()):
        with pytest.raises(ValueError, match="isScorable"):
            loaded.predict(parse_table("B@1 A@2"))


def test_derived_items_need_their_column():
    derived = '<LocalTransformations><DerivedField name="kind" dataType="string"/></LocalTransformations>'
    model = seqframe.read_pmml(
        edit_foreign_pmml("<Constraints", derived + "<Constraints", "<Item ", '<Item field="kind" ')
    )
    with pytest.raises((KeyError, ValueError), match="DerivedField"):
        model.predict(parse_table("B@1 A@2"))
    assert model.predict(parse_table("B@1 A@2"), item="item")["consequent"].tolist() == ["{crème}"]


def test_set_predicates_of_pmml_3_0_are_itemsets():
    text = re.sub(r"<Constraints.*</Itemset>", "SETS", edit_foreign_pmml("4_2", "3_0"), flags=re.DOTALL)
    arrays = {"a": "A", "b": "B", "c": r'"rye bread" "12\" pizza" jam'}
    sets = [
        f'<SetPredicate id="{key}" field="till"><Array>{content}</Array></SetPredicate>'
        for key, content in arrays.items()
    ]
    model = seqframe.read_pmml(
        text.replace("SETS", "".join(sets)).replace("functionName", 'minimumSupport="0.3" f')
    )
    assert model.rules["consequent"].tolist() == [r'{"12\" pizza", jam, rye bread}']
    assert (model.min_count, set(model.elements["field"])) == (3, {"till"})


def test_specification_example_loads_and_predicts(shared):
    model = seqframe.read_pmml(shared / "pmml/samples/spec-example-4-1.pmml")
    assert model.sequences.sort_index()[["sequence", "count", "support"]].to_numpy().tolist() == [
        ["{Cognac}", 5, 0.02],
        ["{Cognac} -> {Cider, Scotch Whisky, Vodka}", 6, 0.25],
        ["{Cream, Tonic water}", 5, 0.45],
        ["{Root Beer}", 15, 0.2],
    ]
    assert model.rules["confidence"].to_dict() == {3: 0.73684, 1: 0.66667, 0: 0.55556, 2: 0.55556}
    assert model.rules.loc[0, "support"] == 0.20833
    assert model.timings(rules=model.rules.loc[[0]])["max"].iloc[0] == pd.Timedelta(days=8)
    rows = [(1, 730_000, 177, "s", "t1"), (2, 730_000, 129, "s", "t2"), (2, 730_000, 144, "s", "t2")]
    frame = pd.DataFrame(rows, columns=["CUSTOMER_ID", "TRANSDATE", "ITEMID", "STOREID", "TRANSID"])
    assert model.predict(frame)["consequent"].tolist() == ["{Cream, Tonic water}", "{Root Beer}"]


def test_sample_files_round_trip(shared):
    for path in (shared / "pmml/samples").iterdir():
        model = seqframe.read_pmml(path)
        assert len(model.rules)
        assert_round_trips(model)


EXPANDING_ENTITIES = '<!ENTITY e0 "ha">' + "".join(
    f'<!ENTITY e{key + 1} "{f"&e{key};" * 10}">' for key in range(9)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not XML"),
        ("group,item\n", "not XML"),
        (FOREIGN_PMML[:-40], "truncated"),
        ("<html><body/></html>", "root element is html"),
        (edit_foreign_pmml("4_2", "2_1"), "3.0 to 4.4"),
        (edit_foreign_pmml("SequenceModel", "AssociationModel"), "AssociationModel"),
        (edit_foreign_pmml("</PMML>", "<SequenceModel/></PMML>"), "second"),
        (edit_foreign_pmml('itemRef="j"', 'itemRef="x"'), "line 22: ItemRef refers to the Item 'x'"),
        (edit_foreign_pmml('setId="b"', 'setId="x"'), "the Itemset 'x'"),
        (edit_foreign_pmml('seqId="c"', 'seqId="x"'), "the Sequence 'x'"),
        (edit_foreign_pmml('Item id="j"', 'Item id="i"'), "repeats the id 'i'"),
        (edit_foreign_pmml('<ItemRef itemRef="k"/>', ""), "no items"),
        (edit_foreign_pmml('occurrence="4"', 'occurrence="-4"'), "occurrence=-4"),
        (edit_foreign_pmml('support="0.4"', 'support="0,4"'), "'0,4', which is not a number"),
        (edit_foreign_pmml('gap="true"', 'gap="yes"'), "gap='yes'"),
        (edit_foreign_pmml('usageType="group"', ""), 'usageType="group"'),
        (edit_foreign_pmml('minimumSupport="0.25"', 'minimumSupport="25"'), "min_support"),
        (edit_foreign_pmml('<Itemset id="a"', '<Constraints/><Itemset id="a"'), "does not belong"),
        (
            edit_foreign_pmml(
                "<MiningSchema>", '<Extension extender="seqframe" name="format" value="4"/><MiningSchema>'
            ),
            "Upgrade",
        ),
        (edit_foreign_pmml("<Header/>", "<a>" * 300 + "</a>" * 300), "depth"),
        (
            edit_foreign_pmml("<PMML", f"<!DOCTYPE PMML [{EXPANDING_ENTITIES}]><PMML", '"A"', '"&e9;"'),
            "DOCTYPE|amplification",
        ),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_invalid_file_error_names_the_cause(tmp_path, text, message):
    (path := tmp_path / "bad.pmml").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=f"Cannot read .*bad.pmml: .*({message})"):
        seqframe.read_pmml(path)


def test_no_entity_is_resolved(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden <")
    doctype = f'<!DOCTYPE PMML SYSTEM "{secret.as_uri()}" [<!ENTITY x SYSTEM "{secret.as_uri()}">]><PMML'
    with pytest.raises(ValueError, match="DOCTYPE"):
        seqframe.read_pmml(edit_foreign_pmml("<PMML", doctype, "<Header/>", "<Header>&x;</Header>"))


def test_size_limits_are_enforced(monkeypatch):
    monkeypatch.setattr("seqframe._pmml.stream_parser._CHUNK_BYTES", 2**16)
    monkeypatch.setattr(seqframe.limits, "PMML_HELD_BYTES", 150_000)
    filler = "<Extension/>" * 30_000
    with pytest.raises(seqframe.LimitError, match="PMML_HELD_BYTES"):
        seqframe.read_pmml(edit_foreign_pmml('<SetReference setId="a"/>', filler))
    with pytest.raises(ValueError, match="TreeModel"):
        seqframe.read_pmml(
            edit_foreign_pmml("SequenceModel", "TreeModel", "<MiningSchema>", filler + "<MiningSchema>")
        )
    many_items = edit_foreign_pmml(
        '<Item id="i"', "".join(f'<Item id="{key}" value="{key}"/>' for key in range(20_000)) + '<Item id="i"'
    )
    assert len(seqframe.read_pmml(many_items).sequences) == 2
    for name, limit in ("PMML_ITEMS", 2), ("PMML_BYTES", 1000):
        monkeypatch.setattr(seqframe.limits, name, limit)
        with pytest.raises(seqframe.LimitError, match=name):
            seqframe.read_pmml(FOREIGN_PMML)


FUZZ_VALUES = [
    "",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e999",
    "1e-999999999",
    "-INF",
    "NaN",
    "9" * 30,
    "x",
    "group",
    "null",
]
FUZZ_VALUES += [
    "[]",
    "{}",
    "[1, 2]",
    '"a"',
    "true",
    '{"kind": "period"}',
    '{"$date": []}',
    "[" * 5000,
    "[[1], [2]]",
]


def mutate_document(text, rng):
    """Return the XML `text` with one or two random changes to its elements or attributes."""
    root = etree.fromstring(text)
    for _ in range(rng.randint(1, 2)):
        elements = list(root.iter())[1:]
        element, other = rng.choices(elements, k=2)
        name = rng.choice(element.keys() or ["id"])
        match rng.randrange(8):
            case 0:
                element.getparent().remove(element)
            case 1:
                rng.choice([element, other]).addnext(copy.deepcopy(element))
            case 2:
                element.tag = other.tag
            case 3:
                element.attrib.pop(name, None)
            case 4:
                element.set(name, rng.choice(other.values() or FUZZ_VALUES))
            case 5 if tokens := list(re.finditer(r'"[^"]*"|[\w.]+', value := element.get("value", ""))):
                token = rng.choice(tokens)
                element.set("value", value[: token.start()] + rng.choice(FUZZ_VALUES) + value[token.end() :])
            case _:
                element.set(name, rng.choice(FUZZ_VALUES))
    return etree.tostring(root)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_file_is_rejected_or_gives_a_working_model(seed):
    rng = random.Random(seed)
    n_rejected = 0
    original = [FORMAT_1.read_bytes(), FOREIGN_PMML.encode()][seed % 2]
    for _ in range(150):
        try:
            model = seqframe.read_pmml(io.BytesIO(mutate_document(original, rng)))
        except ValueError as error:
            n_rejected += 1
            assert re.match(r"Cannot read the PMML: (line \d+:|it) ", str(error))  # noqa: PT017
            continue
        assert len(model.elements) == model.sequences["n_items"].sum()
        assert len(model.timings(rules=model.rules)) == 2 * len(model.rules)
        assert len(model.class_rules) <= 2 * len(model.sequences)
        assert len(seqframe.read_pmml(model.to_pmml()).rules) == len(model.rules)
    assert 30 < n_rejected < 140


@pytest.mark.parametrize(
    "convert",
    [
        lambda codes: pd.to_datetime(codes, unit="D", utc=True),
        lambda codes: pd.to_timedelta(codes, "s").astype("m8[s]"),
        lambda codes: (codes / 2).convert_dtypes(dtype_backend="pyarrow"),
        lambda codes: codes.map(chr).convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_temporal_and_arrow_item_dtypes_round_trip(convert):
    frame = parse_table(PAPER).assign(item=lambda rows: convert(rows["item"].map(ord)))
    assert_round_trips(frame.seq.mine(**COLUMNS, min_count=3), frame)


def test_integer_column_names_and_date_offsets_round_trip():
    frame = parse_table(PAPER).assign(time=lambda rows: pd.to_datetime(rows["time"], unit="D"))
    frame = frame.set_axis([0, 1, 2], axis=1)
    assert_round_trips(frame.seq.mine(0, 1, 2, max_gap=pd.DateOffset(days=20), window=pd.offsets.Day(25)))


@pytest.mark.parametrize("role", ["group", "item"])
def test_the_label_may_have_another_role_too(role):
    columns = COLUMNS | {role: [role, "label"]}
    assert_round_trips(parse_table(PAPER, "xyxy").seq.mine(**columns, label="label", min_count=2))


def test_rules_with_zero_count_round_trip():
    frame = parse_table(PAPER)
    with pytest.warns(seqframe.DataWarning, match="'Z'"):
        model = frame.seq.evaluate(["{Z} -> {A}", "{A} -> {Z}"], **COLUMNS)
    loaded = assert_round_trips(model, frame)
    assert loaded.rules["confidence"].fillna(-1).tolist() == [0, -1]
