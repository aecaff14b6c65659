"""`model.compare`."""

import re

import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe.cli import main
from tests.support.labelled_tables import add_random_labels, generate_noise, plant_class_pattern
from tests.support.tables import COLUMNS, parse_table


def split_by_label(frame):
    return (frame[frame["label"] == label] for label in (0, 1))


@pytest.fixture(scope="module")
def periods():
    """An old and a new table, each with a planted pattern that the other lacks."""
    frame = plant_class_pattern(add_random_labels(generate_noise(0, 1200), 0), 0, ["i20", "i21"], 0, 0.2)
    return tuple(split_by_label(plant_class_pattern(frame, 0, ["i07", "i03"], 1, 0.2)))


@pytest.fixture(scope="module")
def model(periods):
    return periods[0].seq.mine(**COLUMNS, min_count=4, max_skip=0)


def test_changes_are_sorted_by_significance_and_have_exact_counts(model, periods):
    changes = model.compare(periods[1])
    assert changes.columns.tolist() == [
        "sequence",
        "count",
        "support",
        "new_count",
        "new_support",
        "change",
        "p_adjusted",
    ]
    assert set(changes["sequence"].head(2)) == {"{i20} -> {i21}", "{i07} -> {i03}"}
    assert changes["p_adjusted"].is_monotonic_increasing
    assert changes["p_adjusted"].iloc[1] < 1e-10
    pd.testing.assert_frame_equal(
        changes.sort_index().iloc[:, :3], model.sequences.iloc[:, :3], check_index_type=False
    )
    counted = periods[1].seq.evaluate(changes, **COLUMNS, max_skip=0).sequences.set_index("sequence")
    counted = counted.loc[changes["sequence"]]
    assert changes["new_count"].tolist() == counted["count"].tolist()
    np.testing.assert_allclose(changes["change"], counted["support"].to_numpy() - changes["support"])


@pytest.mark.parametrize("arguments", [{"top": 10}, {"top": 300}, {"min_count": 8, "only": "maximal"}])
def test_random_halves_do_not_differ_despite_selection_bias(arguments):
    """All items are equally frequent, so the model's rows are selected by sampling noise alone."""
    n_false_positives = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rows = {"group": np.arange(6000) // 10, "time": np.arange(6000), "item": rng.integers(40, size=6000)}
        old, new = split_by_label(add_random_labels(pd.DataFrame(rows), seed))
        changes = old.seq.mine(**COLUMNS, min_length=2, **arguments).compare(new)
        assert changes["change"].mean() < 0
        n_false_positives += changes["p_adjusted"].min() <= 0.05
    assert n_false_positives <= 1


@pytest.mark.filterwarnings("ignore:The groups of the new table are less active")
def test_disappearance_of_a_pattern_at_min_count_is_significant():
    old = parse_table("; ".join(["a@1 b@2"] * 60 + ["c@1"] * 60))
    new = parse_table("; ".join(["c@1"] * 120))
    changes = old.seq.mine(**COLUMNS, min_count=60).compare(new).set_index("sequence")
    assert changes.loc["{a} -> {b}", "p_adjusted"] < 1e-10


def test_selection_keeps_its_ids_and_statistics(model, periods):
    selection = model.sequences.query("length == 2").iloc[::7]
    all_changes = model.compare(periods[1])
    pd.testing.assert_frame_equal(
        model.compare(periods[1], selection), all_changes[all_changes.index.isin(selection.index)]
    )
    assert model.compare(periods[1], []).empty


def test_pmml_model_and_cli_give_the_same_result(periods, tmp_path):
    model = periods[0].seq.mine(**COLUMNS, min_count=120)  # the file omits the infrequent items
    new = periods[1].rename(columns={"group": "user"})
    expected = model.compare(periods[1])
    paths = [str(tmp_path / name) for name in ("old.pmml", "new.parquet", "changes.parquet")]
    model.to_pmml(paths[0])
    new.to_parquet(paths[1])
    pd.testing.assert_frame_equal(seqframe.read_pmml(paths[0]).compare(new, group="user"), expected)
    assert main(["compare", *paths[:2], "--group", "user", "-o", paths[2]]) == 0
    pd.testing.assert_frame_equal(pd.read_parquet(paths[2]), expected.reset_index(), check_dtype=False)


def test_dask_result_equals_local_result(model, periods):
    dask = pytest.importorskip("dask")
    dd = pytest.importorskip("dask.dataframe")
    with dask.config.set(scheduler="sync"):
        found = model.compare(dd.from_pandas(periods[1], npartitions=3))
    pd.testing.assert_frame_equal(found, model.compare(periods[1]))


def test_empty_table_missing_counts_and_per_event_are_rejected(model, periods):
    with pytest.raises(ValueError, match="no group"):
        model.compare(periods[1].head(0))
    uncounted = seqframe.read_pmml(re.sub(r' occurrence="\d+"', "", model.to_pmml(rules=[])))
    with pytest.raises(ValueError, match="omits"):
        uncounted.compare(periods[1])
    with pytest.raises(ValueError, match="per='event'"):
        periods[0].seq.evaluate("{i00}", **COLUMNS, per="event", max_skip=0).compare(periods[1])
