"""Items are identified by id, not by display name, and a selection resolves to its source rows."""

import io
import pickle

import pandas as pd
import pytest

import seqframe
from tests.support.assertions import get_sequence_counts
from tests.support.pmml_checks import assert_round_trips
from tests.support.tables import COLUMNS, PAPER, parse_table

SHOP = "1@1 2@2; 1@1 2@2; 1@1 3@2"


def build_shop_table(notation=SHOP, **names):
    frame = parse_table(notation).astype({"item": int})
    return frame.assign(name=frame["item"].map({item_id: name for name, item_id in names.items()}))


@pytest.mark.parametrize(
    "renamed",
    [{"chai": 1, "jam": 2, "oil": 3}, {"jam": 1, "tea": 2, "oil": 3}, {"oil": 1, "tea": 3}, None],
    ids=["new name", "names swapped", "name moved", "no names"],
)
@pytest.mark.parametrize("source", ["frame", "column", "parquet", "pmml", "classes", "compare", "assess"])
def test_evaluate_matches_items_by_id_after_renaming(renamed, source):
    old = build_shop_table(tea=1, jam=2, oil=3).assign(label=1)
    model = old.seq.mine(**COLUMNS, names="name", label="label", min_count=1)
    selection = {
        "classes": lambda: model.class_rules,
        "compare": lambda: model.compare(old),
        "assess": lambda: model.assess(old),
        "frame": lambda: model.sequences.query("count > 0"),
        "column": lambda: model.sequences["sequence"],
        "parquet": lambda: pd.read_parquet(io.BytesIO(model.sequences.to_parquet())),
        "pmml": lambda: seqframe.read_pmml(model.to_pmml()).sequences,
    }[source]()
    evaluated = build_shop_table(**renamed or {}).seq.evaluate(
        selection, **COLUMNS, names="name" if renamed else None
    )
    assert get_sequence_counts(evaluated) == get_sequence_counts(model)
    assert evaluated.elements["item"].tolist() == model.elements["item"].tolist()


def test_name_reassigned_to_another_id_does_not_match():
    model = build_shop_table(tea=1, jam=2, oil=3).seq.mine(**COLUMNS, names="name", min_count=2, min_length=2)
    with pytest.warns(seqframe.DataWarning, match="no item 'jam'"):
        evaluated = build_shop_table("1@1 9@2", tea=1, jam=9).seq.evaluate(
            model.sequences, **COLUMNS, names="name"
        )
    assert get_sequence_counts(evaluated) == {"{tea} -> {jam}": 0}


def test_text_with_an_outdated_name_warns():
    with pytest.warns(seqframe.DataWarning, match="no item 'tea'"):
        build_shop_table(chai=1, jam=2).seq.evaluate("{tea} -> {jam}", **COLUMNS, names="name")


def test_misspelled_item_warns_with_suggestions():
    frame = parse_table("cart@1 payment_done@2")
    with pytest.warns(seqframe.DataWarning, match="no item 'payment_dnoe'. Did you mean 'payment_done'"):
        assert get_sequence_counts(frame.seq.evaluate("{cart} -> {payment_dnoe}", **COLUMNS)) == {
            "{cart} -> {payment_dnoe}": 0
        }
    with pytest.warns(seqframe.DataWarning, match="exclude: .*'crat'. Did you mean 'cart'"):
        frame.seq.mine(**COLUMNS, exclude=["crat", "payment_done"])


@pytest.mark.parametrize("call", ["match", "transform", "predict"])
@pytest.mark.parametrize("new", ["MILK@1 JAM@2", "rare@1"])
def test_table_without_model_items_warns(call, new):
    model = parse_table("milk@1 jam@2 rare@3; milk@1 jam@2").seq.mine(**COLUMNS, min_count=2)
    with pytest.warns(seqframe.DataWarning, match="None of the model's items .* 'jam'"):
        getattr(model, call)(parse_table(new))


@pytest.fixture
def paper():
    return parse_table(PAPER, "xxyy")


@pytest.fixture
def model(paper):
    return paper.seq.mine(**COLUMNS, label="label", min_count=2)


def test_index_selects_the_rows_of_its_source_frame(model, paper):
    other = paper.seq.mine(**COLUMNS, min_count=3, min_length=2)
    for rows in model.class_rules.head(3), model.sequences[4:7].copy(), other.sequences.head(3):
        assert model.transform(paper, rows.index).columns.tolist() == rows["sequence"].unique().tolist()
    mask = model.class_rules["lift"] > 1
    expected = model.class_rules.loc[mask, "sequence"].unique().tolist()
    assert model.transform(paper, mask).columns.tolist() == expected


def test_ids_of_other_frames_are_rejected(model, paper):
    merged = model.class_rules.merge(model.sequences, on="sequence")
    leads = model.timings(rules=model.rules.head(2))
    for selection in (
        model.rules.index[:2],
        model.elements.index[:2],
        merged.index[:2],
        merged["lift"] > 1,
        leads["rule_id"],
    ):
        with pytest.raises(ValueError, match="rows"):
            model.transform(paper, selection)
    with pytest.raises(ValueError, match=r"rows of model\.rules"):
        model.timings(rules=model.sequences.index[:2])


def test_index_name_behaves_as_a_plain_string(model):
    frame = model.sequences
    assert pickle.loads(pickle.dumps(frame)).index.name == "id"
    assert pd.read_parquet(io.BytesIO(frame[frame["count"] > 2].to_parquet())).index.name == "id"
    assert frame.to_csv().startswith("id,sequence")
    assert frame.query("id == 1").groupby("id")["count"].sum().to_dict() == {1: frame["count"][1]}
    assert frame.reset_index().merge(frame, on="id")["id"].tolist() == frame.index.tolist()
    assert b"{A}" not in pickle.dumps(frame.index)


def test_features_can_be_combined(model, paper):
    features = model.transform(paper)
    assert (features["{A} -> {B}"] & ~features["{A, B}"]).tolist() == [False, False, True, False]
    assert features.sum().tolist() == model.sequences["count"].tolist()


def test_flag_that_is_never_true_has_count_zero():
    frame = pd.DataFrame(
        {"group": 1, "time": [1, 2], "bread": [True, False], "jam": False, "tea": [False, True]}
    )
    columns = COLUMNS | {"item": ["bread", "jam", "tea"]}
    model = frame.seq.evaluate(["{bread} -> {jam}", "{bread} -> {tea}"], **columns)
    assert get_sequence_counts(model) == {"{bread} -> {tea}": 1, "{bread} -> {jam}": 0}
    for version in "4.1", "4.4":
        assert_round_trips(model, frame, version)
