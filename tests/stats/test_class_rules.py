"""`p_adjusted` in the class rules of any model, and the view and the plot that depend on it."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests.support.labelled_tables import add_random_labels, generate_noise, plant_class_pattern
from tests.support.tables import COLUMNS

SEARCHES = [{}, {"top": 5}, {"min_support": 0.1, "only": "maximal"}, {"min_count": 3, "max_skip": 1}]


@pytest.fixture(scope="module")
def frame():
    return plant_class_pattern(add_random_labels(generate_noise(0), 0), 0, ["i05", "i06"], 1, 0.5)


def mine_with_labels(frame, **arguments):
    return frame.seq.mine(**COLUMNS, label="label", **arguments)


@pytest.mark.parametrize("arguments", SEARCHES)
def test_random_labels_give_no_significant_rule(arguments):
    frames = [
        mine_with_labels(add_random_labels(generate_noise(seed, 150), seed), **arguments).class_rules
        for seed in range(20)
    ]
    assert sum(rules["p_adjusted"].min() <= 0.05 for rules in frames) <= 1
    assert any(rules["p_value"].min() <= 0.05 for rules in frames)


def test_p_adjusted_is_independent_of_the_search_arguments(frame):
    text = "{i05} -> {i06}"
    models = [
        mine_with_labels(frame),
        mine_with_labels(frame, top=40),
        mine_with_labels(frame, min_support=0.2, only="closed", starts_with="i05"),
    ]
    models.append(frame.seq.evaluate(text, **COLUMNS, label="label"))
    p_values = [
        model.class_rules.set_index(["sequence", "label"]).loc[(text, 1), "p_adjusted"] for model in models
    ]
    assert p_values == [p_values[0]] * 4
    assert p_values[0] < 1e-6


def test_class_rules_round_trip_through_pmml_and_pickle(frame):
    model = mine_with_labels(frame, top=40)
    for loaded in seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(loaded.class_rules, model.class_rules)
    subset = seqframe.read_pmml(model.to_pmml(sequences=[7, 30], rules=[])).class_rules
    expected = model.class_rules.query("sequence_id in (7, 30)")
    pd.testing.assert_frame_equal(subset.reset_index(drop=True), expected.reset_index(drop=True))
    assert model.sequences.loc[subset["sequence_id"], "sequence"].tolist() == subset["sequence"].tolist()


def test_notebook_view_shows_only_significant_rules(frame):
    html = mine_with_labels(frame, max_items=2)._repr_html_().split("Significant class rules")[1]
    assert "i05, then i06" in re.sub("<[^>]*>", "", html)
    assert "95% interval" in html
    assert "No significant class rules" in mine_with_labels(add_random_labels(frame, 5))._repr_html_()


def test_class_plot_shows_only_significant_rules(frame):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    stats = pytest.importorskip("scipy.stats")
    model = mine_with_labels(frame, max_items=1)
    ax = model.plot.classes()
    assert sorted(label.get_text() for label in ax.get_yticklabels()) == ["{i05}", "{i06}"]
    rule = model.class_rules.query("sequence == '{i05}' and label == 0").iloc[0]
    expected = stats.binomtest(rule["count"], round(rule["count"] / rule["support"])).proportion_ci(
        method="wilson"
    )
    ax = model.plot.classes(["{i05}", "{i00}"])
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], expected)
    assert [
        patch.get_extents().transformed(ax.transData.inverted()).y0 for patch in ax.patches
    ] == pytest.approx([1], abs=0.51)
    assert "shaded rows are not significant" in ax.get_xlabel()
    ax = mine_with_labels(add_random_labels(frame, 5)).plot.classes()
    assert not ax.collections
    assert ax.texts[0].get_text().startswith("No significant class rules")
    pyplot.close("all")
