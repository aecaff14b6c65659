"""`model.assess` on selections, new items, stored models and unsupported patterns."""

import pickle

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests.support import tables
from tests.support.planted_tables import generate_planted_table
from tests.support.tables import COLUMNS


def test_assess_accepts_a_selection_renamed_columns_and_absent_items():
    shop = seqframe.examples.shop()
    model = shop.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_count=20, max_gap="14D")
    rows = model.sequences_with("tent").iloc[::-1]
    result = seqframe.read_pmml(model.to_pmml()).assess(shop.rename(columns={"ITEMID": "x"}), rows, item="x")
    pd.testing.assert_frame_equal(result, model.assess(shop).loc[rows.index])
    pd.testing.assert_frame_equal(result[["sequence", "count"]], rows[["sequence", "count"]])
    absent = model.assess(shop[shop["ITEMID"] != "tent"], rows)
    assert (absent["count"] == 0).all()
    assert (absent["p_adjusted"] == 1).all()
    assert model.assess(shop, []).empty
    assert (model.assess(shop.head(0))["count"] == 0).all()


@pytest.mark.parametrize("item", ["item", "text", ["item", "aisle"]])
def test_unseen_items_count_toward_event_width(item):
    frame, _ = generate_planted_table(5, n_groups=300, n_items=40, width=3, n_patterns=2)
    frame = frame.assign(aisle=frame["item"] // 8, text="i" + frame["item"].astype(str))
    members = ["i3", "i4"] if item == "text" else [5, 6]
    arguments = {
        "group": "group",
        "order": "time",
        "item": item,
        "super_items": {"i2x": members},
        "max_skip": 1,
    }
    model = frame[frame["aisle"] % 2 == 0].query("item < 35").seq.mine(**arguments, top=40, min_items=2)
    reference = frame.seq.evaluate(model.sequences, **arguments).assess(frame).set_index("sequence")
    result = model.assess(frame).set_index("sequence")
    pd.testing.assert_frame_equal(result, reference.loc[result.index])


def test_adjacent_patterns_use_max_skip_zero_and_mixed_arrows_are_rejected():
    frame, _ = generate_planted_table(7, n_groups=300, n_items=30, width=2, n_patterns=0)
    texts = ["{0} >> {1}", "{0} -> {1}", "{0, 2} >> {1} >> {3}", "{0, 1}"]
    model = frame.seq.evaluate(texts, **COLUMNS)
    result = model.assess(frame)
    assert result["count"].equals(model.sequences["count"])
    for text, row in result.set_index("sequence").drop(columns="p_order").iterrows():
        single = frame.seq.evaluate(text.replace(">>", "->"), **COLUMNS, max_skip=0 if ">>" in text else None)
        assert row.tolist() == pytest.approx(single.assess(frame).iloc[0, 1:-1].tolist())
    with pytest.raises(ValueError, match="both '>>' and '->'"):
        frame.seq.evaluate("{0} >> {1} -> {2}", **COLUMNS).assess(frame)


@pytest.fixture(params=["pandas", "dask"])
def convert_frame(request):
    if request.param == "pandas":
        yield lambda frame: frame
        return
    with pytest.importorskip("dask").config.set(scheduler="sync"):
        yield lambda frame: pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)


def test_flag_columns_absent_from_a_stored_model_count_toward_event_width(convert_frame):
    frame, _ = generate_planted_table(8, n_groups=300, n_items=20, n_patterns=1, max_skip=0, support=0.3)
    flags = pd.get_dummies(frame, columns=["item"])
    model = flags.seq.discover("group", "time", list(flags.filter(like="item")))
    assert model.sequences["lift"].min() > 5
    for stored in (seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(stored.assess(convert_frame(flags)), model.assess(flags))


@pytest.mark.parametrize("label", [None, "label"])
def test_stored_empty_model_gives_empty_assess_and_compare_frames(convert_frame, label):
    frame = seqframe.examples.paper().eval("label = group > 2")
    stored = pickle.loads(pickle.dumps(frame.seq.discover(**COLUMNS, label=label)))
    non_empty = frame.seq.mine(**COLUMNS).assess(frame)
    pd.testing.assert_frame_equal(
        stored.assess(convert_frame(frame)), non_empty.head(0), check_index_type=False
    )
    assert stored.compare(convert_frame(frame)).empty


def test_assess_rejects_a_per_event_model():
    frame = tables.parse_table("A@1 B@2 A@3 B@4")
    with pytest.raises(TypeError, match="per='event'"):
        frame.seq.mine(**COLUMNS, per="event", max_skip=0, min_count=1).assess(frame)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.8, 0.1, 0.1], [0.4, 0.3, 0.2, 0.1]])
@pytest.mark.parametrize("max_skip", [0, None])
def test_collapse_does_not_make_random_items_significant(shares, max_skip):
    items = np.random.default_rng(0).choice(len(shares), 20_000, p=shares)
    frame = pd.DataFrame({"group": np.arange(20_000) // 8, "item": items})
    model = frame.seq.mine(group="group", item="item", collapse=True, max_skip=max_skip, top=40)
    assert model.assess(frame)["p_adjusted"].min() > 0.05
