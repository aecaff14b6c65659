"""Pickles name only public entry points, preserve every model, and load in later releases."""

import copy
import enum
import pickle
import pickletools
from pathlib import Path

import pandas as pd
import pytest

import seqframe
from seqframe.model import get_model_state
from tests.support.pmml_checks import FOREIGN_PMML, assert_models_equal, strip_timestamp
from tests.support.tables import COLUMNS, PAPER, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
SHOP_COLUMNS = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}


class Color(enum.Enum):
    """An item type that PMML can store only as text."""

    RED = 1
    BLUE = 2


def find_seqframe_globals(value):
    """Return the "module name" of each seqframe class or function that a pickle of `value` refers to."""
    # Unlike later protocols, protocol 3 has the module and the name in one argument.
    operations = pickletools.genops(pickle.dumps(value, protocol=3))
    names = {argument for opcode, argument, _ in operations if opcode.name == "GLOBAL"}
    return {name for name in names if name.startswith("seqframe")}


def copy_by_pickle(value, protocol=None):
    """Return `value` after pickling and unpickling it."""
    return pickle.loads(pickle.dumps(value, protocol))


def build_shop_table():
    """Return the example table with a class per customer and a display name per item."""
    frame = seqframe.examples.shop()
    return frame.assign(LOYAL=frame["CUSTOMER_ID"] % 3 == 0, NAME=frame["ITEMID"].str.upper())


MODEL_FACTORIES = {
    "mined": lambda frame: frame.seq.mine(**SHOP_COLUMNS, names="NAME", min_count=30, max_lead="9D"),
    "classes": lambda frame: frame.seq.mine(
        **SHOP_COLUMNS, label="LOYAL", min_support={True: 0.3, False: 0.25}, super_items={"hot": ["tea"]}
    ),
    "empty": lambda frame: frame.seq.mine(**SHOP_COLUMNS, min_count=10**6),
    "evaluated": lambda frame: frame.seq.evaluate(["{bread} -> {jam}"], **SHOP_COLUMNS),
    "discovered": lambda frame: frame.seq.discover(**SHOP_COLUMNS),
    "discovered by class": lambda frame: frame.seq.discover(**SHOP_COLUMNS, label="LOYAL"),
    "foreign": lambda _: seqframe.read_pmml(FOREIGN_PMML),
}


@pytest.mark.parametrize("name", MODEL_FACTORIES)
def test_model_pickle_names_only_the_public_class_and_round_trips(name):
    model = MODEL_FACTORIES[name](build_shop_table())
    assert find_seqframe_globals(model) == {"seqframe SequenceModel"}
    assert_models_equal(copy_by_pickle(copy_by_pickle(model)), model, None)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_every_binary_protocol_round_trips(protocol):
    frame = parse_table(PAPER)
    model = frame.seq.mine(**COLUMNS, min_count=3)
    assert_models_equal(copy_by_pickle(model, protocol), model, frame)


def test_result_frames_name_no_seqframe_class():
    frame = build_shop_table()
    model = frame.seq.mine(**SHOP_COLUMNS, names="NAME", label="LOYAL", min_count=20)
    results = [
        model.sequences,
        model.rules,
        model.class_rules,
        model.elements,
        model.timings(),
        model.match(frame),
        model.transform(frame),
        model.predict(frame),
        model.assess(frame),
        model.compare(frame),
        frame.seq.describe(**SHOP_COLUMNS),
        frame.seq.find("{bread} -> {jam}", **SHOP_COLUMNS),
        frame.seq.funnel("{bread} -> {jam}", **SHOP_COLUMNS),
        frame.seq.recommend(**SHOP_COLUMNS),
    ]
    assert find_seqframe_globals(results) == set()
    assert copy_by_pickle(model.sequences).attrs == model.sequences.attrs != {}


def test_source_and_readers_are_pickled_by_their_public_names():
    values = [seqframe.Source("log.csv", sep=";"), seqframe.read_spmf, seqframe.read_baskets]
    assert find_seqframe_globals(values) == {"seqframe Source", "seqframe read_spmf", "seqframe read_baskets"}
    assert copy_by_pickle(values) == values


def test_fitted_pipeline_names_only_public_classes():
    pytest.importorskip("sklearn")
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    from seqframe.sklearn import SequenceFeatures, by_group

    samples, targets = by_group(build_shop_table(), "CUSTOMER_ID", label="LOYAL")
    features = SequenceFeatures("TRANSDATE", "ITEMID", max_features=20)
    pipeline = make_pipeline(features, LogisticRegression()).fit(samples, targets)
    assert find_seqframe_globals(pipeline) == {"seqframe SequenceModel", "seqframe.sklearn SequenceFeatures"}
    loaded = copy_by_pickle(pipeline)
    assert (loaded.predict_proba(samples) == pipeline.predict_proba(samples)).all()
    assert_models_equal(loaded[0].model_, features.model_, None)


@pytest.mark.parametrize("name", ["format-1", "format-2-findings", "format-2-stream"])
def test_version_1_sample_loads(name):
    """The sample has the models of the PMML samples. Never regenerate it: users have pickles like it."""
    model = pickle.loads((DATA_DIRECTORY / "pickle-version-1.pkl").read_bytes())[name]
    expected = seqframe.read_pmml(DATA_DIRECTORY / f"{name}.pmml")
    assert_models_equal(model, expected, None)
    # A pickle without a fitted format counts as format 2.
    expected_text = expected.to_pmml().replace('"fittedFormat" value="1"', '"fittedFormat" value="2"')
    assert strip_timestamp(model.to_pmml()) == strip_timestamp(expected_text)


@pytest.mark.parametrize(("name", "expected"), [("format-1", 1), ("format-2-findings", 2)])
def test_fitted_format_survives_rewriting(name, expected):
    model = copy_by_pickle(seqframe.read_pmml(DATA_DIRECTORY / f"{name}.pmml"))
    text = seqframe.read_pmml(model.to_pmml()).to_pmml()
    assert '"format" value="3"' in text
    assert f'"fittedFormat" value="{expected}"' in text


def test_later_version_is_rejected(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("seqframe._pmml.pickling.PICKLE_VERSION", 99)
        content = pickle.dumps(seqframe.read_pmml(FOREIGN_PMML))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade seqframe"):
        pickle.loads(content)


@pytest.mark.parametrize("items", [["a\x01", "b"], [Color.RED, Color.BLUE]], ids=str)
def test_items_that_pmml_cannot_store_are_preserved(items):
    frame = parse_table("a@1 b@2").assign(item=items)
    model = frame.seq.mine(**COLUMNS)
    assert_models_equal(copy_by_pickle(model), model, frame)


def test_empty_model_predicts_nothing_after_unpickling():
    empty = copy_by_pickle(parse_table(PAPER).seq.mine(**COLUMNS, min_count=9))
    assert (len(empty.sequences), len(empty.rules), len(empty.predict(parse_table(PAPER)))) == (0, 0, 0)


def test_rules_above_a_limit_still_raise_after_unpickling(monkeypatch):
    model = parse_table(PAPER).seq.mine(**COLUMNS, min_count=1)
    monkeypatch.setattr(seqframe.limits, "FRAME_ROWS", 3)
    assert find_seqframe_globals(model) == {"seqframe SequenceModel"}
    loaded = copy_by_pickle(copy_by_pickle(model))
    pd.testing.assert_frame_equal(loaded.sequences, model.sequences)
    with pytest.raises(seqframe.LimitError, match="FRAME_ROWS"):
        len(loaded.rules)


def test_deep_copy_keeps_the_events():
    model = parse_table(PAPER).seq.mine(**COLUMNS, min_count=3)
    assert get_model_state(copy.deepcopy(model)).context.database is get_model_state(model).context.database
