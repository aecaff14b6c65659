"""`outcome`, `horizon`, `churn` and `session` in class tests: placebos, power and storage."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests.support.outcome_tables import (
    MECHANISMS,
    OUTCOME,
    SECONDS_PER_DAY,
    add_outcome,
    find_completion_times,
    generate_cases,
    generate_sessions,
)
from tests.support.tables import COLUMNS

pytestmark = pytest.mark.filterwarnings("ignore:Dropped:seqframe.DataWarning")
PAIR = "{a} -> {b}"
DESIGNS = [
    {"outcome": OUTCOME},
    {"outcome": OUTCOME, "collapse": True, "horizon": 3 * SECONDS_PER_DAY},
    {"outcome": OUTCOME, "first": 20_000, "session": 50_000},
    {"first": 20_000, "churn": 10_000},
]


@pytest.fixture(scope="module")
def planted():
    return add_outcome(generate_cases(0), "per_event", 0, ("a", "b"), 6)


def has_significant_rule(table, **arguments):
    models = (
        table.seq.discover(**COLUMNS, max_items=2, max_skip=3, **arguments),
        table.seq.mine(**COLUMNS, top=50, **arguments),
    )
    return any((model.class_rules["p_adjusted"] <= 0.05).any() for model in models)


def build_log(times_by_group):
    """Return a log of the item "x". A negative time stands for an outcome at its absolute value."""
    rows = [
        (group, abs(time), OUTCOME if time < 0 else "x")
        for group, times in times_by_group.items()
        for time in times
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS.values()))


def get_group_classes(log, **arguments):
    """Return the class of each group that is fitted, by giving each group an item of its own."""
    log = log.assign(item=log["item"].where(log["item"] == OUTCOME, log["group"]))
    rules = log.seq.mine(**COLUMNS, min_count=1, max_items=1, **arguments).class_rules
    return dict(zip(rules["sequence"].str.strip("{}"), rules["label"], strict=True))


@pytest.mark.parametrize("first", [None, 20_000])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_random_outcomes_give_no_findings(mechanism, first):
    tables = (
        add_outcome(
            generate_cases(seed, 1500, max_width=6 if mechanism == "per_item" else 1), mechanism, seed
        )
        for seed in range(4)
    )
    assert not any(has_significant_rule(table, outcome=OUTCOME, first=first) for table in tables)


@pytest.mark.parametrize("kind", ["per user", "rare", "per session", "outcome"])
def test_classes_that_depend_only_on_the_user_give_no_findings(kind):
    n_false_positives = 0
    for seed in range(10):
        table = generate_sessions(seed)
        rng = np.random.default_rng(seed)
        session = table["time"] // 1000
        odds = rng.random(80)[table["group"]]
        label = {"per user": odds < 0.5, "rare": odds < 0.1}.get(
            kind, rng.random(len(table))[session] < odds**3
        )
        if kind == "outcome":
            ends = table[label].groupby(session).tail(1)
            table = pd.concat([table, ends.assign(time=ends["time"] + 1, item=OUTCOME)])
            n_false_positives += has_significant_rule(table, outcome=OUTCOME, session=100)
        else:
            n_false_positives += has_significant_rule(table.assign(label=label), label="label", session=100)
    assert n_false_positives <= 1


def generate_users(seed):
    """Return users whose first session starts with "open", or with "guest" if it is their only one."""
    table = generate_cases(seed, 2_000)
    table.loc[(table["item"] == "open") & (table["group"] % 2 == 0), "item"] = "guest"
    positions = table.groupby("group").cumcount()
    return table.assign(time=10 * positions + 1_000 * (positions // 4) * (table["group"] % 2))


def test_outcome_at_a_random_time_of_a_user_gives_no_findings():
    table = add_outcome(generate_users(0), "any_time", 0)
    assert not has_significant_rule(table, outcome=OUTCOME, session=100)


def test_label_that_depends_on_the_activity_of_the_user_gives_no_findings():
    table = generate_users(0)
    table["label"] = table.groupby("group")["time"].transform("max") > 1_000
    assert table.seq.discover(**COLUMNS, label="label", session=100).sequences.empty


def test_last_item_does_not_seem_to_prevent_an_outcome_that_replaces_an_item():
    table = generate_cases(0, 3_000)
    is_last = table["item"] == "close"
    late = table[is_last & (table["group"] % 3 == 0)].assign(item="return")
    table = pd.concat([table, late.assign(time=late["time"] + 30 * SECONDS_PER_DAY)], ignore_index=True)
    assert not has_significant_rule(add_outcome(table, "in_place", 0), outcome=OUTCOME)


def test_item_before_large_baskets_does_not_explain_an_outcome_that_replaces_an_item():
    table = generate_cases(0, 2_000)
    is_large = table["item"].shift() == "a"
    table = pd.concat([table, *(table[is_large].assign(item=item) for item in "uvwxyz")], ignore_index=True)
    assert not has_significant_rule(add_outcome(table, "in_place", 0), outcome=OUTCOME)


def test_effect_within_users_is_found_and_its_p_value_is_stored():
    table = generate_sessions(0)
    session = table["time"] // 1000
    has_item = (table["item"] == "i3").groupby(session).transform("any")
    table["label"] = np.random.default_rng(0).random(len(table))[session] < np.where(has_item, 0.8, 0.2)
    arguments = {**COLUMNS, "label": "label", "session": 100}
    assert table.seq.discover(**arguments).sequences["sequence"].tolist() == ["{i3}"]
    model = table.seq.mine(**arguments, top=20)
    pd.testing.assert_frame_equal(seqframe.read_pmml(model.to_pmml()).class_rules, model.class_rules)
    independent = table.assign(group=session).seq.mine(**arguments, top=20).class_rules
    assert (model.class_rules["p_value"] >= independent["p_value"] * (1 - 1e-9)).all()
    assert model.class_rules["p_value"].min() > independent["p_value"].min()
    assert (model.class_rules["odds_low"] < 0.95 * independent["odds_low"]).any()
    assert "sessions of that class" in model._repr_html_()
    assert f"{session.nunique():,} sessions" in str(model)


def test_planted_pair_is_among_the_first_two_findings():
    tables = (add_outcome(generate_cases(seed), "per_event", seed, ("a", "b"), 6) for seed in range(5))
    findings = [
        table.seq.discover(**COLUMNS, outcome=OUTCOME).sequences["sequence"][:2].tolist() for table in tables
    ]
    assert sum(PAIR in sequences for sequences in findings) >= 4


def test_hazard_ratio_and_lead_describe_the_planted_effect(planted):
    rules = planted.seq.evaluate(PAIR, **COLUMNS, outcome=OUTCOME).class_rules.set_index("label")
    reached, others = rules.loc[True], rules.loc[False]
    assert 2 < reached["hazard_low"] < reached["hazard_ratio"] < reached["hazard_high"] < 10
    assert others["hazard_ratio"] == pytest.approx(1 / reached["hazard_ratio"])
    assert others["hazard_low"] == pytest.approx(1 / reached["hazard_high"])
    assert reached["p_adjusted"] < 1e-6 < 0.5 < others["p_value"]
    outcome_times = planted[planted["item"] == OUTCOME].set_index("group")["time"]
    leads = outcome_times - find_completion_times(planted, "a", "b")
    assert reached["median_lead"] == leads[leads > 0].median()


@pytest.mark.parametrize("first", [None, 10])
def test_outcome_long_after_all_activity_is_explained(first):
    rng = np.random.default_rng(0)
    items = rng.choice(list("abcdef"), (600, 4))
    table = pd.DataFrame({"group": np.arange(2400) // 4, "time": np.arange(2400) % 4, "item": items.ravel()})
    groups = np.flatnonzero(rng.random(600) < np.where((items == "a").any(axis=1), 0.6, 0.15))
    outcomes = pd.DataFrame({"group": groups, "time": rng.integers(50, 99, len(groups)), "item": OUTCOME})
    rules = pd.concat([table, outcomes]).seq.discover(**COLUMNS, outcome=OUTCOME, first=first).class_rules
    assert rules[["sequence", "label"]].to_numpy().tolist() == [["{a}", True]]


def test_horizon_limits_the_outcome_and_drops_late_groups():
    log = build_log({"in": [0, -15], "out": [0, 12, -16], "never": [85, 100], "late": [86, -95]})
    with pytest.warns(seqframe.DataWarning, match="Dropped 1 group.* start too late"):
        assert get_group_classes(log, outcome=OUTCOME, horizon=15) == {
            "in": True,
            "out": False,
            "never": False,
        }
    assert get_group_classes(log, outcome=OUTCOME, first=5, horizon=10) == {
        "in": True,
        "out": False,
        "never": False,
    }
    model = log.seq.mine(**COLUMNS, outcome=OUTCOME, horizon=11, min_count=1)
    assert model.sequences["sequence"].tolist() == ["{x}"]  # every group is cut at the horizon


def test_churn_is_silence_after_first():
    log = build_log({"gone": [0, 5], "back": [0, 15], "too late": [0, 16], "new": [86, 100]})
    assert get_group_classes(log, first=5, churn=10) == {"gone": True, "back": False, "too late": True}


@pytest.mark.parametrize("arguments", [{"first": 5, "churn": 10}, {"outcome": OUTCOME, "horizon": 15}])
def test_late_groups_are_transformed_but_not_compared(arguments):
    log = build_log({"a": [0, 5, -9], "b": [0, 16], "new": [86, 100]})
    model = log.seq.mine(**COLUMNS, min_count=1, max_items=1, **arguments)
    assert model.transform(log).index.tolist() == ["a", "b", "new"]
    assert model.compare(log)["new_count"].tolist() == model.sequences["count"].tolist() == [2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 5}, "horizon needs outcome"),
        ({"churn": 5}, "churn needs first"),
        ({"churn": 5, "first": 1, "outcome": OUTCOME}, "outcome or churn, not both"),
        ({"churn": 5, "first": 1, "session": 3}, "churn or session, not both"),
        ({"churn": 0, "first": 1}, "churn must be at least"),
        ({"horizon": 500, "outcome": OUTCOME}, "No groups remain.*Decrease the period 500"),
    ],
)
def test_contradictory_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        build_log({"a": [0, -9], "b": [0, 15]}).seq.discover(**COLUMNS, **arguments)


@pytest.mark.parametrize("arguments", DESIGNS)
def test_class_rules_round_trip_through_pmml_and_pickle(planted, arguments):
    model = planted.seq.mine(**COLUMNS, top=30, **arguments)
    for loaded in pickle.loads(pickle.dumps(model)), seqframe.read_pmml(model.to_pmml()):
        pd.testing.assert_frame_equal(loaded.class_rules, model.class_rules)
        assert "Refit" not in str(loaded)


def test_older_formats_keep_their_figures_and_ask_for_a_refit(planted):
    stats = pytest.importorskip("scipy.stats")
    text = planted.seq.mine(**COLUMNS, outcome=OUTCOME, top=5).to_pmml()
    text, n_replaced = re.subn(r'(name="format"[^>]*value=")3', r"\g<1>2", text)
    assert n_replaced == 1
    stored = seqframe.read_pmml(text)
    for model in stored, seqframe.read_pmml(stored.to_pmml()), pickle.loads(pickle.dumps(stored)):
        assert "Refit" in str(model)
        assert "hazard_ratio" not in model.class_rules
        rule = model.class_rules.iloc[0]
        sizes = round(rule["count"] / rule["support"]), round(rule["count"] / rule["confidence"])
        assert rule["p_value"] == pytest.approx(stats.hypergeom.sf(rule["count"] - 1, 800, *sizes))


@pytest.mark.parametrize("arguments", [*DESIGNS, {"label": "label", "session": 50_000}])
def test_dask_result_equals_local_result(planted, arguments, monkeypatch):
    dask = pytest.importorskip("dask")
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    table = planted.assign(label=planted["group"] % 3)
    with dask.config.set(scheduler="sync"):
        partitioned = dd.from_pandas(table, npartitions=2)
        for call in seqframe.mine, seqframe.discover:
            local, distributed = (call(data, **COLUMNS, top=8, **arguments) for data in (table, partitioned))
            pd.testing.assert_frame_equal(distributed.class_rules, local.class_rules)


def test_view_and_plot_state_rates_and_no_shares(planted):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    model = planted.assign(time=pd.to_datetime(planted["time"], unit="s")).seq.discover(
        **COLUMNS, outcome=OUTCOME
    )
    rule = model.class_rules.iloc[0]
    text = re.sub("<style.*?</style>|<.*?>", "", model._repr_html_(), flags=re.DOTALL)
    assert f"reach outcome at {rule['hazard_ratio']:.1f} times the rate of comparable groups" in text
    assert text.count("%") == text.count("95% interval")
    ax = model.plot.findings()
    assert ax.collections[1].get_offsets()[0, 0] == pytest.approx(rule["hazard_ratio"])
    assert "reach outcome" in ax.get_xlabel()
    pyplot.close("all")


def test_view_says_what_churn_means():
    table = generate_cases(0)
    html = table.seq.discover(**COLUMNS, first=20_000, churn=10_000)._repr_html_()
    assert "first 20000 counts as a sign. To churn is to have no event in the next 10000." in html


def test_view_counts_the_groups_that_a_chosen_max_skip_omits():
    table = generate_cases(0)
    is_adjacent = (table["item"] == "a") & (table["item"].shift(-1) == "b")
    model = table.assign(label=is_adjacent.groupby(table["group"]).transform("any")).seq.discover(
        **COLUMNS, label="label"
    )
    n_omitted = len(find_completion_times(table, "a", "b")) - model.sequences["count"].iloc[0]
    assert n_omitted > 0
    assert f"{n_omitted} more" in model._repr_html_()


@pytest.mark.parametrize("pair", [("main", "delivery_choice"), ("cart", "product1")])
def test_longer_variant_under_max_skip_does_not_replace_a_slow_pair(shared, pair):
    clicks = pd.read_parquet(shared / "data/clicks.parquet").set_axis(["group", "item", "time"], axis=1)
    table = add_outcome(clicks.astype({"time": "int64"}), "per_event", 0, pair, 6)
    findings = table.seq.discover(**COLUMNS, outcome=OUTCOME).sequences["sequence"]
    assert findings.iloc[0] == " -> ".join(f"{{{item}}}" for item in pair)
