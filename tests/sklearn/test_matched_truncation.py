"""`by_group(outcome=)`: samples whose length does not reveal their class."""

import numpy as np
import pandas as pd
import pytest

import seqframe
from benchmarks.placebo_tables import OUTCOME, generate_cases, insert_random_outcome
from seqframe.errors import UnsupportedArgumentError
from tests.support.tables import parse_table

pytest.importorskip("sklearn")
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from seqframe.sklearn import SequenceFeatures, by_group

ARGUMENTS = {"order": "time", "item": "item", "outcome": OUTCOME}


def measure_auc(X, y):
    pipeline = make_pipeline(SequenceFeatures("time", "item"), LogisticRegression())
    return cross_val_score(pipeline, X, y, cv=3, scoring="roc_auc").mean()


def build_table(case_lengths, control_lengths):
    histories = [["a"] * n + [OUTCOME] for n in case_lengths] + [["a"] * n for n in control_lengths]
    rows = [(group, *event) for group, items in enumerate(histories) for event in enumerate(items)]
    return pd.DataFrame(rows, columns=["group", "time", "item"])


@pytest.mark.parametrize("mechanism", ["per_group", "per_event"])
def test_random_outcome_cannot_be_predicted(mechanism):
    X, y = by_group(insert_random_outcome(generate_cases(0, 900), mechanism, 0), "group", **ARGUMENTS)
    assert measure_auc(X, y) < 0.6
    assert roc_auc_score(y, X["item"].list.len()) == pytest.approx(0.5, abs=0.02)
    assert roc_auc_score(y, X["time"].map(np.ptp).rank()) == pytest.approx(0.5, abs=0.02)


def test_real_predictor_survives():
    table = generate_cases(1)
    outcomes = table[(table["item"] == "a") & (table["group"] % 2 == 0)]
    outcomes = outcomes.assign(time=outcomes["time"] + pd.Timedelta("1ms"), item=OUTCOME)
    assert measure_auc(*by_group(pd.concat([table, outcomes]), "group", **ARGUMENTS)) > 0.75


def test_samples_are_prefixes_and_depend_only_on_the_seed():
    table = insert_random_outcome(generate_cases(2, 200), "per_group", 2).sort_values("time")
    X, y = by_group(table, "group", **ARGUMENTS)
    histories = table.groupby("group")["item"].agg(list)
    assert y.sum() == (table["item"] == OUTCOME).sum()
    for group, items in X["item"].map(list).items():
        assert items == histories[group][: len(items)]
        assert y[group] == (OUTCOME in histories[group]) == (histories[group][len(items) :][:1] == [OUTCOME])
    assert by_group(table.sample(frac=1, random_state=0), "group", **ARGUMENTS)[1].equals(y)
    assert not by_group(table, "group", **ARGUMENTS, random_state=1)[1].equals(y)


def test_cases_without_a_control_of_their_length_are_dropped():
    with pytest.warns(seqframe.DataWarning, match="Dropped 20 of the 40 groups"):
        X, y = by_group(build_table([2] * 20 + [9] * 20, [4] * 40), "group", **ARGUMENTS)
    assert set(X["item"].list.len()) == {2}
    assert set(y) == {False, True}
    with pytest.raises(ValueError, match="length alone reveals the class"):
        by_group(build_table([9] * 5, [4] * 5), "group", **ARGUMENTS)


def test_arguments_that_would_leak_or_have_no_effect_are_rejected():
    table = build_table([2, 3], [4, 4])
    with pytest.raises(UnsupportedArgumentError, match="Pass outcome to by_group"):
        SequenceFeatures(**ARGUMENTS).fit(by_group(table, "group"))
    with pytest.raises(UnsupportedArgumentError, match="takes no random_state"):
        by_group(table, "group", random_state=1)


@pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"churn": 5}, {1: False, 2: True, 3: False, 4: True}),
        ({"outcome": "X", "horizon": 5}, {1: True, 2: False, 3: False, 4: False}),
    ],
)
def test_horizon_and_churn_give_the_class_and_ignore_late_groups(arguments, expected):
    table = parse_table("a@0 X@4; b@0 X@30; a@0 c@5; b@0; a@28")
    arguments = {"order": "time", "item": "item", "first": 2, **arguments}
    X, y = by_group(table, "group", **arguments)
    assert y.to_dict() == expected
    assert X["item"].map(list).tolist() == [["a"], ["b"], ["a"], ["b"]]
    samples = by_group(table, "group")
    for target in None, list("qpqpq"):
        features = SequenceFeatures(**arguments).fit(samples, target)
        assert features.model_.n_groups == 4
        assert ("hazard_ratio" in features.features_) == (target is None)
        assert features.transform(samples).shape[0] == 5
