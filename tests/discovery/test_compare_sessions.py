"""`model.compare` with users as the unit, and its warning about activity."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import seqframe
from benchmarks.placebo_tables import COLUMNS, generate_visits
from seqframe.model import get_model_state


def mine_sessions(table):
    return table.seq.mine(**COLUMNS, session=30, min_support=0.01)


@pytest.mark.parametrize("n_users", [1, 10, 150])
def test_other_users_of_the_same_population_do_not_differ(n_users):
    for seed in range(5):
        changes = mine_sessions(generate_visits(seed, n_users)).compare(generate_visits(100 + seed, n_users))
        assert changes["p_adjusted"].min() > 0.05


def test_stored_models_and_dask_find_the_same_planted_change():
    model = mine_sessions(generate_visits(0))
    new = generate_visits(1, planted_share=0.5)
    expected = model.compare(new)
    assert expected.iloc[0]["sequence"] == "{p0}"
    assert expected.iloc[0]["p_adjusted"] < 0.01
    text = model.to_pmml()
    for stored in seqframe.read_pmml(seqframe.read_pmml(text).to_pmml()), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(stored.compare(new), expected)
    without_figures = seqframe.read_pmml(re.sub(r'<Extension [^>]*name="figures"[^>]*/>', "", text))
    assert expected["p_adjusted"].min() < without_figures.compare(new)["p_adjusted"].min() < 1
    with pytest.importorskip("dask").config.set(scheduler="sync"):
        found = model.compare(pytest.importorskip("dask.dataframe").from_pandas(new, npartitions=3))
    pd.testing.assert_frame_equal(found, expected)


def test_design_effects_equal_those_from_the_indicator_matrix(monkeypatch):
    monkeypatch.setattr("seqframe._stats.design_effects._BATCH_MATCHES", 500)
    table = generate_visits(2, 40)
    model = mine_sessions(table)
    indicators = model.transform(table).astype(float)
    indicators = pd.DataFrame(indicators.to_numpy(), indicators.index)
    residuals = indicators - indicators.mean()
    expected = (residuals.groupby("group").sum() ** 2).sum() / (residuals**2).sum()
    np.testing.assert_allclose(get_model_state(model).stored_statistics["_design_effect"], expected.clip(1))


def test_warning_says_that_groups_are_more_active():
    table = generate_visits(0, 1_000)
    half = table.sample(frac=0.5, random_state=0)
    with pytest.warns(seqframe.DataWarning, match="new table are more active"):
        half.seq.mine(**COLUMNS, top=5).compare(table)
    assert len(table.seq.mine(**COLUMNS, top=5).compare(generate_visits(1, 1_000))) == 5
