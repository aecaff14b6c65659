"""`weight`, against repeated groups and against sums over the groups by brute force."""

import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive
from tests.support.stored_models import assert_frames_are_stored
from tests.support.tables import COLUMNS, draw_case, mine_table, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
SHOP_COLUMNS = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}


def add_weights(frame, draw_weight, group="group"):
    """Return `frame` with a column `w` that has `draw_weight()` for each group."""
    return frame.assign(w=frame[group].map({key: draw_weight() for key in frame[group].unique()}))


def repeat_groups(frame):
    """Return `frame` with each group repeated `w` times, under distinct ids."""
    codes = frame.assign(group=pd.factorize(frame["group"])[0])
    copies = [codes[codes["w"] > k].assign(group=codes["group"] * 100 + k) for k in range(frame["w"].max())]
    return pd.concat(copies, ignore_index=True)


def draw_support_case(seed, kind="small"):
    """Return a random table and arguments whose threshold is `min_support`."""
    frame, arguments = draw_case(seed, kind)
    if arguments.pop("min_count", None) or "min_support" not in arguments:
        arguments["min_support"] = random.Random(seed).choice([0.2, 0.25, 1 / 3, 0.5])
    return frame, arguments


@pytest.mark.parametrize(
    ("kind", "seed"), [*(("small", seed) for seed in range(80)), *(("long", seed) for seed in range(6))]
)
def test_whole_weights_equal_repeated_groups(kind, seed):
    frame, arguments = draw_support_case(seed, kind)
    rng = random.Random(seed)
    frame = add_weights(frame, lambda: rng.randint(1, 4))
    model = mine_table(frame, **arguments, weight="w")
    expected = mine_table(repeat_groups(frame), **arguments)
    for name in "sequences", "rules", "class_rules":
        columns = getattr(model, name).columns.difference(["count", "weight"], sort=False)
        columns = [column for column in columns if not column.endswith("_count")]
        pd.testing.assert_frame_equal(getattr(model, name)[columns], getattr(expected, name)[columns])
    assert model.sequences["weight"].tolist() == expected.sequences["count"].tolist()
    if len(model.sequences) and seed % 4 == 0:
        assert_frames_are_stored(model, check_exact=False)


@pytest.mark.parametrize(
    ("kind", "seed"), [*(("small", seed) for seed in range(60)), *(("long", seed) for seed in range(12))]
)
def test_weighted_bitmaps_equal_scans(kind, seed, monkeypatch):
    frame, arguments = draw_support_case(seed, kind)
    rng = random.Random(seed)
    frame = add_weights(frame, lambda: rng.choice([0, 1, round(rng.lognormvariate(0, 1), 3)]) + seed % 2)
    if not frame["w"].any():
        frame["w"] = 1
    results = []
    for bias in 0, 1e9:
        monkeypatch.setattr("seqframe._mining.joins.cost_model.BITMAP_BIAS", bias)
        results.append(mine_table(frame, **arguments, weight="w").sequences)
    pd.testing.assert_frame_equal(*results)


@pytest.mark.parametrize("seed", range(60))
def test_skewed_weights_equal_the_reference(seed, monkeypatch):
    monkeypatch.setattr("seqframe._core.fixed_point._MAX_SEARCH_UNITS", 16)  # so that rounding up matters
    frame, arguments = draw_support_case(seed)
    for name in "session", "outcome", "label", "only", "top", "prune_pure":
        arguments.pop(name, None)
    arguments["min_support"] = min_support = random.Random(seed).choice([0.2, 0.5])
    rng = random.Random(seed)
    frame = add_weights(frame, lambda: rng.choice([0, 0.001, round(rng.lognormvariate(0, 2), 3) + 1]))
    groups = naive.build_groups(frame, arguments)
    weights = {key: Fraction(str(weight)) for key, weight in frame.groupby("group")["w"].first().items()}
    if not (total := sum(weights[key] for key in groups)):
        return
    bounds = naive.Bounds.from_arguments(arguments)
    candidates = mine_table(frame, **arguments | {"min_support": None, "min_count": 1}).sequences
    expected = {}
    for text, count in zip(candidates["sequence"].head(400), candidates["count"], strict=False):
        pattern = naive.parse_pattern(text)
        weight = sum(weights[key] for key in groups if naive.contains_pattern(groups[key], pattern, bounds))
        if weight >= Fraction(str(min_support)) * total:
            expected[text] = count, pytest.approx(float(weight)), pytest.approx(float(weight / total))
    found = mine_table(frame, **arguments, weight="w").sequences
    assert found["weight"].is_monotonic_decreasing
    found = found[found["sequence"].isin(candidates["sequence"].head(400))]
    assert {row.sequence: (row.count, row.weight, row.support) for row in found.itertuples()} == expected


@pytest.mark.parametrize("max_units", [64, 2**30])
@pytest.mark.parametrize("only", [None, "closed", "maximal"])
def test_top_only_and_min_count_select_among_weighed_sequences(only, max_units, monkeypatch):
    monkeypatch.setattr("seqframe._core.fixed_point._MAX_SEARCH_UNITS", max_units)
    rng = random.Random(0)
    frame = add_weights(seqframe.examples.shop(), lambda: rng.choice([0, rng.random()]), "CUSTOMER_ID")
    arguments = SHOP_COLUMNS | {"weight": "w", "max_items": 3}
    every = frame.seq.mine(**arguments, min_count=1).sequences
    expected = every[every["support"] >= 0.1]
    if only == "closed":
        closed = frame.seq.mine(**SHOP_COLUMNS, max_items=3, min_count=1, only=only).sequences
        expected = expected[expected["sequence"].isin(closed["sequence"])]
    elif only == "maximal":
        patterns = list(map(naive.parse_pattern, expected["sequence"]))
        covered = {
            part for whole in patterns for part in naive.list_subsequences(whole, False) if part != whole
        }
        expected = expected[[pattern not in covered for pattern in patterns]]
    else:
        assert frame.seq.mine(**arguments, top=25).sequences.equals(every.head(25))
        by_count = frame.seq.mine(**arguments, min_count=40, top=25)
        assert by_count.sequences.to_dict("records") == every.query("count >= 40").head(25).to_dict("records")
        assert (by_count.min_count, by_count.min_support) == (40, None)
    for top in None, 7:
        found = frame.seq.mine(**arguments, min_support=0.1, only=only, top=top).sequences
        assert found.to_dict("records") == expected[:top].to_dict("records")


@pytest.mark.parametrize("arguments", [{}, {"weight": "w"}, {"weight": "w", "label": "is_heavy"}])
def test_chosen_min_support_reproduces_the_model(arguments):
    rng = random.Random(1)
    frame = add_weights(seqframe.examples.shop(), lambda: rng.lognormvariate(0, 1), "CUSTOMER_ID")
    frame["is_heavy"] = frame["w"] > 1
    model = frame.seq.mine(**SHOP_COLUMNS, **arguments)
    repeated = frame.seq.mine(**SHOP_COLUMNS, **arguments, min_support=model.min_support)
    assert len(model.sequences) > 100
    pd.testing.assert_frame_equal(model.sequences, repeated.sequences)
    assert "chosen automatically" in model.summary()
    assert_frames_are_stored(model, check_exact=False)


def test_evaluate_weighs_sessions_by_their_group():
    frame = parse_table("A@1 B@2 A@50 B@51; A@1 C@2").assign(w=[1.5] * 4 + [1, 1])
    model = seqframe.evaluate(frame, ["{A} -> {B}", "{B} -> {A}"], **COLUMNS, weight="w", session=10)
    assert model.sequences[["count", "weight", "support"]].to_numpy().tolist() == [[2, 3, 0.75], [0, 0, 0]]
    assert model.rules["confidence"].tolist() == [0.75, 0]
    assert_frames_are_stored(model, check_exact=False)


@pytest.mark.parametrize("max_replicated_bytes", [2**12, 2**30])
def test_dask_gives_the_local_result(max_replicated_bytes, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", max_replicated_bytes)
    rng = random.Random(2)
    frame = add_weights(seqframe.examples.shop(), lambda: rng.lognormvariate(0, 1), "CUSTOMER_ID")
    arguments = SHOP_COLUMNS | {"weight": "w", "min_support": 0.06, "max_gap": "60D"}
    expected = frame.seq.mine(**arguments)
    model = dd.from_pandas(frame, npartitions=3).seq.mine(**arguments)
    pd.testing.assert_frame_equal(model.sequences, expected.sequences)
    pd.testing.assert_frame_equal(model.rules, expected.rules)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, np.nan, 2], "must be a finite number.* in row 'y'"),
        ([1, 1, np.inf], "must be a finite number.* in row 'z'"),
        ([1, 2, 2], "must be constant within a group.* in row 'y'"),
        ([1, 1, -2], "must be >= 0.* in row 'z'"),
        ([0, 0, 0], "is 0 for every group"),
    ],
)
def test_invalid_weight_names_its_row(weights, message):
    frame = parse_table("A@1 B@2; A@1").assign(w=weights).set_axis(["x", "y", "z"])
    with pytest.raises(ValueError, match=f"weight='w' {message}"):
        mine_table(frame, weight="w")


def test_significance_tests_refuse_weights():
    frame = parse_table("A@1 B@2; A@1").assign(w=1, segment=["x", "x", "y"])
    model = mine_table(frame, weight="w", label="segment", min_support=0.5)
    assert not {"p_value", "p_adjusted", "odds_ratio"} & {*model.class_rules}
    for call in (
        lambda: seqframe.discover(frame, **COLUMNS, weight="w"),
        lambda: model.assess(frame),
        lambda: model.compare(frame),
    ):
        with pytest.raises(seqframe.UnsupportedArgumentError, match="takes no weight"):
            call()


def test_view_and_plots_follow_the_weights():
    pytest.importorskip("matplotlib")
    frame = parse_table("A@1 B@2; A@1; B@1").assign(w=[1500, 1500, 500, 2000], segment=["x", "x", "x", "y"])
    model = mine_table(frame, weight="w", label="segment", min_support=0.5)
    assert "1,500" in model._repr_html_()
    assert [bar.get_width() for bar in model.plot.sequences().patches] == [0.375]
    points = model.plot.classes("{A} -> {B}").collections[1:4:2]
    assert [collection.get_offsets()[0, 0] for collection in points] == [0.75, 0]
