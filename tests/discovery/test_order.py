"""`p_order` and `kind`: placebos without order, planted order among them, and a slow reference."""

import pickle
import re
import shlex
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import seqframe
from seqframe.cli import main
from tests.support import order_tables
from tests.support.order_tables import build_table, plant_pairs
from tests.support.tables import COLUMNS


def list_sequences(frame, **arguments):
    return frame.seq.discover(**COLUMNS, **arguments).sequences["sequence"].tolist()


@pytest.fixture(scope="module")
def mixed_frame():
    """Preferences, 6 ordered pairs, 8 baskets and a repeated item."""
    frame, _ = plant_pairs(order_tables.generate_preferences(0, n_groups=1000), 0)
    rng = np.random.default_rng(0)
    parts = [frame]
    for items, delay in [*(([f"p{k}", f"q{k}"], 0) for k in range(8)), (["r", "r"], 1)]:
        groups = rng.choice(1000, 50, replace=False)
        days = rng.uniform(0, 350, 50)
        parts += [build_table(groups, days + delay * k, [item] * 50) for k, item in enumerate(items)]
        parts.append(build_table(groups[:2], days[2:4], items))  # so that neither item implies the other
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    ("generate", "arguments"),
    [
        (order_tables.generate_preferences, {}),
        (order_tables.generate_launches, {}),
        (order_tables.generate_launches, {"max_gap": "30D"}),
        (order_tables.generate_cycles, {}),
        (partial(order_tables.generate_cycles, cycle_days=7), {}),
        (order_tables.generate_bursts, {}),
    ],
)
def test_items_that_go_together_without_order_are_only_affinities(generate, arguments):
    for seed in range(2):
        model = generate(seed).seq.discover(**COLUMNS, **arguments)
        assert model.sequences.empty
        assert "affinities" in model.summary()
        assert "in no significant order" in model._repr_html_()


@pytest.mark.parametrize(
    ("generate", "arguments"),
    [(order_tables.generate_copies, {}), (order_tables.generate_habits, {"session": "30min"})],
)
def test_copies_and_sessions_of_one_user_are_one_trial(generate, arguments):
    frame = generate(0)
    model = frame.seq.discover(**COLUMNS, **arguments, kind=["ordered", "affinity"])
    assert model.sequences.empty
    assert ("each group as one trial" in model.summary()) == ("session" in arguments)
    assessed = frame.seq.mine(**COLUMNS, **arguments, top=50, min_length=3, max_skip=0).assess(frame)
    assert assessed["lift"].median() > 10
    assert assessed[["p_adjusted", "p_order"]].min(axis=None) > 0.05


def test_route_that_many_users_share_is_found_in_sessions():
    frame = order_tables.generate_habits(1)
    visits = np.flatnonzero(np.random.default_rng(0).random(len(frame) // 5) < 0.05)
    frame.loc[5 * visits, "item"] = "x"
    frame.loc[5 * visits + 1, "item"] = "y"
    assert list_sequences(frame, session="30min") == ["{x} -> {y}"]


def test_planted_pairs_are_found_among_preferences_and_launches():
    frame, planted = plant_pairs(order_tables.generate_launches(3), 3)
    assert sorted(list_sequences(frame)) == planted


def test_item_that_goes_with_an_ordered_pair_is_not_chained_to_it():
    assert list_sequences(order_tables.generate_accessories(0)) == ["{printer} -> {ink}"]


def test_step_that_a_nightly_job_logs_is_ordered():
    rng = np.random.default_rng(0)
    groups, days = order_tables.draw_events(rng, 1000, 6)
    order_days = rng.integers(350, size=600)
    frame = pd.concat(
        [
            build_table(
                groups, days.round() + rng.uniform(0.3, 0.9, len(days)), rng.integers(50, size=len(days))
            ),
            build_table(range(600), order_days + rng.uniform(0.3, 0.9, 600), ["ordered"] * 600),
            build_table(range(600), order_days + 1.1, ["shipped"] * 600),
        ]
    )
    assert list_sequences(frame) == ["{ordered} -> {shipped}"]


@pytest.mark.parametrize("seed", range(6))
def test_p_order_equals_a_sign_test_on_the_discordant_groups(monkeypatch, seed):
    monkeypatch.setattr("seqframe._stats.order_test._GROUPS_PER_BATCH", 100)
    rng = np.random.default_rng(seed)
    histories = [
        "".join(sorted(rng.choice(list("abcd"), 5), key=lambda item: ord(item) + rng.normal(0, 2)))
        for _ in range(120)
    ]
    frame = pd.DataFrame({"group": np.repeat(range(120), 5), "item": list("".join(histories))})
    max_skip = [None, 0, 1][seed % 3]

    def contains(history, pattern):
        return bool(re.search(f".{{0,{5 if max_skip is None else max_skip}}}".join(pattern), history))

    def compute_p_value(pattern, reversal):
        signs = [int(contains(history, pattern)) - int(contains(history, reversal)) for history in histories]
        forward, backward = signs.count(1), signs.count(-1)
        return binom.sf(forward - 1, forward + backward, 1.05 / 2.05) if forward > backward else 1

    reversals = {"ab": ["ba"], "da": ["ad"], "abd": ["bad", "bda", "adb", "dab"], "aac": ["aca", "caa"]}
    texts = {pattern: " -> ".join(f"{{{item}}}" for item in pattern) for pattern in [*reversals, "aa", "a"]}
    model = frame.seq.evaluate(list(texts.values()), "group", item="item", max_skip=max_skip)
    p_order = model.assess(frame).set_index("sequence")["p_order"]
    for pattern, others in reversals.items():
        expected = min(len(texts) * max(compute_p_value(pattern, other) for other in others), 1)
        assert p_order[texts[pattern]] == pytest.approx(expected)
    assert p_order[[texts["aa"], texts["a"]]].isna().all()


@pytest.mark.parametrize(
    ("arguments", "expected_kinds"),
    [
        ({}, {"ordered", "basket"}),
        ({"kind": "ordered"}, {"ordered"}),
        ({"kind": "basket"}, {"basket"}),
        ({"kind": "affinity"}, {"affinity"}),
        ({"kind": "repeat", "repeats": True}, {"repeat"}),
        ({"kind": ["affinity", "ordered"]}, {"ordered", "affinity"}),
    ],
)
def test_kind_selects_rows_and_agrees_with_p_order(mixed_frame, arguments, expected_kinds):
    rows = mixed_frame.seq.discover(**COLUMNS, **arguments).sequences
    assert set(rows["kind"]) == expected_kinds
    assert (rows["kind"] == "ordered").equals(rows["p_order"] <= 0.05)
    assert (rows["kind"] == "basket").equals(rows["length"] == 1)
    assert rows["kind"].isin(["basket", "repeat"]).equals(rows["p_order"].isna())


@pytest.mark.parametrize(("top", "n_ordered", "n_baskets"), [(3, 3, 0), (4, 3, 1), (8, 6, 2), (12, 6, 6)])
def test_ordered_rows_come_first_and_leave_a_quarter_of_top(mixed_frame, top, n_ordered, n_baskets):
    kinds = mixed_frame.seq.discover(**COLUMNS, top=top).sequences["kind"].tolist()
    assert kinds == ["ordered"] * n_ordered + ["basket"] * n_baskets


def test_kinds_and_omitted_affinities_survive_storage(mixed_frame):
    model = mixed_frame.seq.discover(**COLUMNS)
    omitted = model.summary().splitlines()[-1]
    assert "affinities" in omitted
    for stored in (seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(stored.sequences, model.sequences)
        pd.testing.assert_series_equal(stored.assess(mixed_frame)["p_order"], model.sequences["p_order"])
        assert omitted in stored.summary()


@pytest.mark.parametrize(
    ("generate", "arguments"),
    [(order_tables.generate_copies, {}), (order_tables.generate_habits, {"session": "30min"})],
)
def test_dask_finds_copies_and_users_across_partitions(monkeypatch, generate, arguments):
    dask = pytest.importorskip("dask")
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    frame = generate(0)
    model = frame.seq.mine(**COLUMNS, **arguments, top=60, min_length=2, max_skip=0)
    with dask.config.set(scheduler="sync"):
        assessed = model.assess(pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=4))
    pd.testing.assert_frame_equal(assessed, model.assess(frame))


@pytest.mark.parametrize(
    "arguments",
    [
        {"kind": "sorted"},
        {"kind": []},
        {"kind": "repeat"},
        {"kind": "basket", "min_length": 2},
        {"kind": "ordered", "max_length": 1},
        {"kind": "ordered", "outcome": "A"},
    ],
)
def test_kind_that_cannot_have_findings_is_rejected(arguments):
    with pytest.raises((TypeError, ValueError), match="kind"):
        seqframe.examples.paper().seq.discover(**COLUMNS, **arguments)


def test_repeats_with_classes_is_the_default_and_can_be_disabled():
    items = np.random.default_rng(0).choice(list("bcd"), (400, 6))
    items[:, 1] = items[1::2, 4] = "a"
    frame = pd.DataFrame(
        {"group": np.repeat(range(400), 6), "time": [*range(6)] * 400, "item": items.ravel()}
    )
    frame["label"] = frame["group"] % 2
    assert list_sequences(frame, label="label") == ["{a} -> {a}"]
    texts = list_sequences(frame, label="label", repeats=False)
    assert texts
    assert all(text.count(item) <= 1 for text in texts for item in "abcd")


def test_command_takes_kind_and_says_what_the_order_means(mixed_frame, tmp_path, capsys):
    mixed_frame.to_parquet(tmp_path / "log.parquet")
    line = f"discover {tmp_path}/log.parquet --group group --order time --item item"
    assert not main(shlex.split(f"{line} --kind affinity --kind ordered"))
    output = capsys.readouterr().out
    assert "in this order" in output
    assert "in either order" in output
    assert "basket" not in output


def test_view_and_plot_show_the_groups_that_a_chosen_max_skip_excludes():
    shop = seqframe.examples.shop()
    columns = ("CUSTOMER_ID", "TRANSDATE", "ITEMID")
    model = shop.seq.discover(*columns)
    unbounded = shop.seq.evaluate(model.sequences["sequence"].tolist(), *columns).sequences
    counts = unbounded.set_index("sequence")["count"][model.sequences["sequence"]].to_numpy()
    assert f"{(counts - model.sequences['count']).max()} more with other events" in model._repr_html_()
    ax = model.plot.findings(ax=pytest.importorskip("matplotlib.figure").Figure().add_subplot())
    assert [bar.get_width() for bar in ax.containers[-1]] == counts.tolist()


def test_affinities_do_not_choose_a_max_skip_that_hides_ordered_pairs():
    frame = order_tables.generate_preferences(0, mean_length=20).sort_values(
        ["group", "time"], ignore_index=True
    )
    is_planted = frame["group"].duplicated(keep="last") & (np.random.default_rng(0).random(len(frame)) < 0.12)
    for first, second in "01", "23", "45":
        frame.loc[frame.index[is_planted & (frame["item"] == first)] + 1, "item"] = second
    assert sorted(list_sequences(frame)) == ["{0} -> {1}", "{2} -> {3}", "{4} -> {5}"]
