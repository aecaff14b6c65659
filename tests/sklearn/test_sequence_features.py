"""The scikit-learn transformer."""

import importlib
import pickle
import pickletools
import sys

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive
from tests.support.labelled_tables import add_random_labels, generate_noise, plant_class_pattern
from tests.support.tables import COLUMNS, parse_table

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array, estimator_checks
from sklearn.utils.validation import validate_data

from seqframe._options import ARGUMENTS, Role, get_argument_names
from seqframe.sklearn import SequenceFeatures, by_group


@pytest.fixture(scope="module")
def frame():
    """All groups have the same items. Only their order tells the class."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(list("abcde")).tolist() for _ in range(90)]
    labels = ["yes" if order.index("a") < order.index("b") else "no" for order in orders]
    notation = ";".join(" ".join(f"{item}@{time}" for time, item in enumerate(order)) for order in orders)
    return parse_table(notation, labels).sample(frac=1, random_state=0)


def build_pipeline(**arguments):
    return make_pipeline(SequenceFeatures("time", "item", **arguments), LogisticRegression())


def test_cross_validation_finds_the_discriminative_order(frame):
    X, y = by_group(frame, "group", "label")
    assert X.index.tolist() == y.index.tolist() == list(range(1, 91))
    assert cross_val_score(build_pipeline(), X, y, cv=3).tolist() == [1, 1, 1]
    features = SequenceFeatures("time", max_features=2).fit(X, y)
    assert set(features.get_feature_names_out()) == {"{a} -> {b}", "{b} -> {a}"}


def test_grid_search_sets_mining_arguments(frame):
    grid = {"sequencefeatures__max_gap": [1, 9], "sequencefeatures__max_features": [2]}
    search = GridSearchCV(build_pipeline(min_support=0.2), grid, cv=3, error_score="raise")
    X, y = by_group(frame, "group", "label")
    search.fit(X, y)
    assert search.best_params_["sequencefeatures__max_gap"] == 9
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == y.tolist()
    assert clone(search.best_estimator_[0]).get_params()["min_support"] == 0.2


def test_nothing_leaks_across_folds(frame):
    X, y = by_group(frame, "group", "label")
    shuffled = np.random.default_rng(1).permutation(y.to_numpy())
    assert cross_val_score(build_pipeline(min_count=2), X, shuffled, cv=3).mean() < 0.65
    assert SequenceFeatures("time").fit(X[:30], y[:30]).model_.n_groups == 30


def test_rows_of_the_output_are_the_rows_of_x(frame):
    X, y = by_group(frame, "group", "label")
    features = SequenceFeatures("time", "item", sparse_output=False).set_output(transform="pandas").fit(X, y)
    expected = frame.seq.evaluate(features.features_, **COLUMNS).transform(frame, features.features_)
    subset = X.iloc[[7, 3, 3, 80]]
    actual = features.transform(subset)
    assert actual.columns.tolist() == expected.columns.tolist()
    np.testing.assert_array_equal(actual, expected.loc[subset.index].to_numpy())


def test_plain_lists_and_samples_without_events():
    X = pd.DataFrame({"item": [["a", "b"], [], ["a", "b"], ["z"]], "age": [1, 2, 3, 4]})
    columns = ColumnTransformer(
        [("seq", SequenceFeatures(), ["item"])], remainder="passthrough", sparse_threshold=0
    )
    assert columns.fit_transform(X).tolist() == [[1, 1], [0, 2], [1, 3], [0, 4]]  # {b} would repeat {a}
    assert columns.get_feature_names_out().tolist() == ["seq__{a}", "remainder__age"]


@pytest.mark.parametrize(
    ("times", "max_gap"),
    [
        (pd.date_range("2024-03-30", periods=5, tz="CET"), "25h"),
        (pd.period_range("2024-01", periods=5, freq="M"), 1),
        (pd.Categorical(list("vwxyz"), list("vwxyz"), ordered=True), 1),
        (pd.Index(["13/01/2024", "14/01/2024", "15/01/2024", "16/01/2024", "17/01/2024"]), "1D"),
    ],
)
def test_by_group_preserves_every_order_dtype(frame, times, max_gap):
    def compute_matrix(data, gap):
        X, y = by_group(data.set_index("group"), "group", "label")
        return SequenceFeatures("time", max_gap=gap).fit(X, y).transform(X[10:]).toarray()

    timed = frame.assign(time=times.take(frame["time"].to_numpy()), item=frame["item"].astype("category"))
    np.testing.assert_array_equal(compute_matrix(timed, max_gap), compute_matrix(frame, 1))


@pytest.fixture(scope="module")
def planted_log():
    """Three classes: one has a contiguous sequence, one a pair far apart, and a small one an item."""
    log = add_random_labels(generate_noise(0, 600, mean_length=12), 0, n_classes=2)
    log["label"] = log["label"].where(log["group"] >= 12, 2)
    log = plant_class_pattern(log, 0, ["i03", "i00", "i01"], 0, 0.7)
    return plant_class_pattern(
        plant_class_pattern(log, 0, ["i08", "i09"], 1, 0.7, spread=True), 0, ["rare"], 2, 1
    )


def test_defaults_cover_every_class_and_feature_kind_without_duplicate_columns(planted_log):
    X, y = by_group(planted_log, "group", "label")
    features = SequenceFeatures("time", "item", sparse_output=False).fit(X, y)
    first_by_class = features.features_.head(3).set_index("label")["sequence"].to_dict()
    assert first_by_class == {0: "{i03} >> {i00} >> {i01}", 1: "{i08} -> {i09}", 2: "{rare}"}
    matrix = features.transform(X)
    assert np.unique(matrix, axis=1).shape == matrix.shape
    assert matrix.std(axis=0).min() > 0
    by_class = pd.DataFrame(matrix).groupby(y.to_numpy()).sum().to_numpy()
    assert (
        by_class[features.features_["label"], range(matrix.shape[1])].tolist()
        == features.features_["count"].tolist()
    )
    groups = naive.build_groups(planted_log, {}).values()
    contiguous = naive.parse_pattern("{i03} -> {i00} -> {i01}")
    column = features.get_feature_names_out().tolist().index(first_by_class[0])
    assert matrix[:, column].tolist() == [
        naive.contains_pattern(group, contiguous, naive.Bounds(max_skip=0)) for group in groups
    ]


def test_samples_with_nothing_in_common_still_get_columns():
    X = pd.DataFrame({"item": [["a", "b"], ["c"]]})
    assert SequenceFeatures(sparse_output=False).fit_transform(X, [0, 1]).tolist() == [[1, 0], [0, 1]]


def test_long_identical_groups_give_one_feature():
    X = pd.DataFrame({"time": [np.arange(300) // 30] * 40, "item": [np.arange(300) % 45] * 40})
    assert SequenceFeatures("time", "item").fit_transform(X, np.arange(40) % 2).shape == (40, 1)


@pytest.mark.parametrize(
    ("arguments", "predicate"),
    [
        ({"min_support": 0.3}, lambda rows: rows["support"].max() >= 0.3),
        ({"max_items": 1}, lambda rows: rows["n_items"].max() == 1),
        ({"min_length": 3}, lambda rows: rows["length"].min() >= 3),
        ({"max_skip": 0}, lambda rows: ">>" not in rows["sequence"].iloc[0]),
        ({"starts_with": "i03", "max_gap": 150}, lambda rows: rows["sequence"].iloc[0].startswith("{i03}")),
    ],
)
def test_explicit_arguments_keep_their_meaning(planted_log, arguments, predicate):
    X, y = by_group(planted_log, "group", "label")
    features = SequenceFeatures("time", "item", max_features=40, **arguments).fit(X, y)
    skip = seqframe.model.get_model_state(features.model_).context.options.max_skip
    assert skip == arguments.get("max_skip", None if "max_gap" in arguments else skip)
    counted = planted_log.seq.evaluate(
        features.features_, **COLUMNS, label="label", max_skip=skip, max_gap=arguments.get("max_gap")
    )
    np.testing.assert_array_equal(
        features.transform(X).toarray(), counted.transform(planted_log, features.features_)
    )
    rules = counted.class_rules.join(counted.sequences[["length", "n_items"]], on="sequence_id")
    assert all(predicate(rows) for _, rows in rules.groupby("sequence"))


@pytest.mark.parametrize("target", ["classes", "numbers", "none"])
def test_pmml_round_trip_keeps_feature_order_and_column_names(planted_log, target):
    log = planted_log.rename(columns={"group": "customer", "label": "segment"}).assign(
        shop=lambda rows: rows["customer"] % 2 == 0
    )
    X, y = by_group(log, ["shop", "customer"], "segment")
    y = {"classes": y, "numbers": y + np.linspace(0, 1, len(y)), "none": None}[target]
    features = SequenceFeatures("time", "item", max_features=60).fit(X, y)
    for fitted in features, pickle.loads(pickle.dumps(features)):
        text = fitted.model_.to_pmml()
        assert "__" not in text
        reloaded = seqframe.read_pmml(text).transform(log)
        assert reloaded.columns.tolist() == features.get_feature_names_out().tolist()
        assert reloaded.index.equals(X.index)
        np.testing.assert_array_equal(reloaded, fitted.transform(X).toarray())


def test_pickle_contains_no_group_data(planted_log):
    def pickle_transformer(copies):
        log = pd.concat(
            [
                planted_log.assign(group=planted_log["group"].map(f"person {k} {{}}".format))
                for k in range(copies)
            ]
        )
        log.loc[log.index[-1:], "item"] = "secret"
        return pickle.dumps(
            SequenceFeatures("time", "item", max_features=3).fit(*by_group(log, "group", "label"))
        )

    assert b"person" not in pickle_transformer(1)
    assert b"secret" not in pickle_transformer(1)
    assert len(pickle_transformer(5)) < 1.1 * len(pickle_transformer(1))


@pytest.mark.parametrize("is_integer", [False, True])
def test_continuous_target_gives_predictive_features(frame, is_integer):
    X, y = by_group(frame, "group", "label")
    y = 100 * (y == "yes") + np.random.default_rng(0).normal(0, 10, len(y))
    model = make_pipeline(SequenceFeatures("time", "item"), Ridge())
    assert cross_val_score(model, X, y.astype(int) if is_integer else y, cv=3).min() > 0.85


OUTCOME_LOG = parse_table(
    "a@1 a@2 b@3 X@9 c@10; a@1 b@2 X@9 c@10; b@1 a@2 a@3 d@8; b@1 a@2 d@9; X@1 c@2; a@1 X@2"
)
PREPROCESSING = {"order": "time", "item": "item", "outcome": "X", "first": 4, "collapse": True}


@pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")
def test_by_group_truncates_groups_at_their_outcome():
    X, y = by_group(OUTCOME_LOG, "group", **PREPROCESSING)
    assert y.to_dict() == {1: True, 2: True, 3: False, 4: False}
    assert X["item"].map(list).tolist() == [["a", "b"], ["a", "b"], ["b", "a"], ["b", "a"]]


@pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")
@pytest.mark.parametrize("y", [None, list("ppqqpp")])
def test_transformer_and_its_pmml_apply_the_same_preprocessing(y):
    X = by_group(OUTCOME_LOG, "group")
    features = SequenceFeatures(**PREPROCESSING | {"first": 7}, sparse_output=False).fit(X, y)
    assert features.get_feature_names_out().tolist() == ["{a}"]  # not {c}, which only follows the outcome
    assert features.transform(X).ravel().tolist() == [1, 1, 1, 1, 0, 0]
    assert seqframe.read_pmml(features.model_.to_pmml()).transform(OUTCOME_LOG).index.tolist() == [1, 2, 3, 4]


def test_every_parameter_is_an_attribute(frame):
    X, y = by_group(frame, "group", "label")
    features = SequenceFeatures("time", "item")
    features.max_length = 1
    assert features.get_params()["max_length"] == 1
    assert repr(features) == "SequenceFeatures(item='item', max_length=1, order='time')"
    assert features.fit(X, y).model_.sequences["length"].max() == 1
    with pytest.raises(ValueError, match="Invalid parameter 'maxgap'"):
        features.set_params(maxgap=1)
    assert features.feature_names_in_.tolist() == ["time", "item"]
    with pytest.raises(ValueError, match="feature names should match"):
        features.transform(X.rename(columns={"item": "what"}))
    with pytest.raises(ValueError, match="not equal to feature_names_in_"):
        features.get_feature_names_out(["item", "time"])


class ArrayInputFeatures(SequenceFeatures):
    """Takes each row of numbers as a sequence, so that scikit-learn's checks can feed it."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags

    def fit(self, X, y=None):
        X = check_array(X, dtype=float)
        super().fit(pd.DataFrame({"item": list(X.round())}), y)
        self.n_features_in_ = X.shape[1]
        del self.feature_names_in_
        return self

    def transform(self, X):
        X = validate_data(self, X, dtype=float, reset=False)
        return super().transform(pd.DataFrame({"item": list(X.round())}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_estimator_checks_pass():
    results = estimator_checks.check_estimator(ArrayInputFeatures(sparse_output=False))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_invalid_input_raises_with_the_cause(frame):
    X, y = by_group(frame, "group", "label")
    with pytest.raises(ValueError, match=r"scalar values.*by_group"):
        SequenceFeatures("time", "item").fit(frame, frame["label"])
    with pytest.raises(TypeError, match="takes no group"):
        SequenceFeatures("time", group="group").fit(X, y)
    with pytest.raises(TypeError, match="Did you mean max_gap"):
        SequenceFeatures("time", maxgap=1).fit(X, y)
    with pytest.raises(KeyError, match="Did you mean 'time'"):
        SequenceFeatures("tme", "item").fit(X, y)
    with pytest.raises(TypeError, match="takes no session"):
        SequenceFeatures("time", session=5)
    with pytest.raises(TypeError, match=r"by_group\(\) takes no max_gap"):
        by_group(frame, "group", max_gap=1)
    with pytest.raises(ValueError, match="y is missing for 1"):
        SequenceFeatures("time").fit(X, [*y[1:], None])
    with pytest.raises(ValueError, match="No sequence is frequent"):
        SequenceFeatures("time", min_count=91).fit(X, y)
    with pytest.raises(ValueError, match="varies or is missing in group 1"):
        by_group(frame, "group", "item")
    with pytest.raises(NotFittedError):
        SequenceFeatures().transform(X)


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    for name in "seqframe.sklearn", "seqframe.sklearn._transformer":
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[sklearn\]"'):
        importlib.import_module("seqframe.sklearn")


def test_parameters_are_the_arguments_that_can_affect_features():
    rejected = {"group", "label", "session", "per"}
    rejected.update(get_argument_names(Role.RULES, Role.VALUE, Role.TAXONOMY, Role.QUERY))
    assert SequenceFeatures().get_params() == {
        name: spec.default for name, spec in ARGUMENTS.items() if name not in rejected
    } | {"max_features": 2000, "sparse_output": True, "progress": False}
    for name in rejected:
        with pytest.raises(seqframe.UnsupportedArgumentError, match=f"takes no {name}"):
            SequenceFeatures(**{name: 1})


@pytest.mark.parametrize(
    ("value", "error"), [(0, ValueError), (2.5, ValueError), ("3", TypeError), (True, TypeError)]
)
def test_invalid_max_features_raises_like_any_other_count(frame, value, error):
    with pytest.raises(error, match="max_features must be an integer"):
        SequenceFeatures("time", max_features=value).fit(by_group(frame, "group"))


def test_pickle_references_only_public_names(frame):
    features = SequenceFeatures("time", "item").fit(*by_group(frame, "group", "label"))
    opcodes = pickletools.genops(pickle.dumps([features, by_group], protocol=3))
    references = {argument for opcode, argument, _ in opcodes if opcode.name == "GLOBAL"}
    assert {name for name in references if name.startswith("seqframe")} == {
        "seqframe SequenceModel",
        "seqframe.sklearn SequenceFeatures",
        "seqframe.sklearn by_group",
    }


def test_parameter_missing_from_a_pickle_gets_its_default():
    features = SequenceFeatures("time", max_gap=2)
    del features.collapse
    assert (
        pickle.loads(pickle.dumps(features)).get_params() == SequenceFeatures("time", max_gap=2).get_params()
    )
