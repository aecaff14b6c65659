"""`discover` with a continuous `label`."""

import numpy as np
import pandas as pd
import pytest

import seqframe
from benchmarks.placebo_tables import COLUMNS, generate_cases


@pytest.fixture(scope="module")
def table():
    """Cases with a `spend` from 0.5 to 399.5, of which the highest quarter contain "gold"."""
    table = generate_cases(0, 400).assign(spend=lambda rows: rows["group"] + 0.5)
    return table.assign(item=table["item"].mask((table["spend"] > 300) & (table["item"] == "open"), "gold"))


@pytest.mark.parametrize("dtype", [float, "Float32", int, "m8[s]"])
def test_perfect_predictor_of_the_top_quartile_is_found(table, dtype):
    spend = table["spend"] if "loat" in str(dtype) else table["group"]
    model = table.assign(spend=spend.astype(dtype)).seq.discover(**COLUMNS, label="spend")
    assert model.class_rules[["sequence", "label", "count"]].iloc[0].tolist() == ["{gold}", "quarter 4", 100]


def test_summary_pmml_and_dask_have_the_quartiles(table):
    model = table.seq.discover(**COLUMNS, label="spend")
    with pytest.importorskip("dask").config.set(scheduler="sync"):
        lazy_table = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
        for other in (
            seqframe.read_pmml(model.to_pmml()),
            seqframe.discover(lazy_table, **COLUMNS, label="spend"),
        ):
            pd.testing.assert_frame_equal(other.class_rules, model.class_rules)
            assert "quartiles of the continuous 'spend'" in other.summary()
            assert "quarter 4 from 300.5" in other.summary()


@pytest.mark.parametrize("values", [[0.5, 1.5], np.arange(25)])
def test_repeated_discrete_values_stay_classes(table, values):
    labelled = table.assign(spend=np.take(values, table["group"], mode="wrap"))
    assert "quartiles" not in labelled.seq.discover(**COLUMNS, label="spend").summary()
