"""Mining with per="event", against the reference implementation."""

import random
from functools import cache

import pandas as pd
import pytest

import seqframe
from tests import naive
from tests.support import tables
from tests.support.assertions import assert_model, assert_sequences, list_rows
from tests.support.pmml_checks import assert_round_trips, parse_document
from tests.support.tables import COLUMNS, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")
PER_GROUP_ARGUMENTS = {
    "label": "label",
    "outcome": "B",
    "only": "closed",
    "min_lead": 1,
    "max_lead": 1,
    "min_window": 1,
}


@cache
def build_case(kind, seed):
    frame, arguments = tables.draw_case(seed, kind)
    rng = random.Random(seed)
    arguments = {
        name: value for name, value in arguments.items() if name not in (*PER_GROUP_ARGUMENTS, "prune_pure")
    }
    if not {"window", "max_gap", "max_skip"} & {*arguments}:
        arguments[rng.choice(["window", "max_gap"])] = rng.choice([7, 9])
    if not arguments.get("top") or rng.random() < 0.5:
        arguments.pop("min_support", None)
        arguments["min_count"] = rng.choice([2, 3, 4] if kind == "small" else [5, 20])
    elif {"min_count", "min_support"} & {*arguments}:
        arguments |= {"min_count": None, "min_support": rng.choice([0.02, 0.1])}
    arguments |= {"per": "event"}
    return frame, arguments, naive.Model(frame, **arguments)


CASES = [(kind, seed) for kind, n in {"small": 100, "crowded": 3, "long": 2}.items() for seed in range(n)]


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_random_arguments_match_the_reference(kind, seed):
    frame, arguments, expected = build_case(kind, seed)
    assert_model(frame.seq.mine(**COLUMNS, **arguments), expected)


@pytest.mark.parametrize(("kind", "seed"), CASES[::5])
def test_preemption_and_work_sharing_do_not_change_the_result(kind, seed, interrupted):
    frame, arguments, expected = build_case(kind, seed)
    assert_sequences(frame.seq.mine(**COLUMNS, **arguments, **interrupted), expected)


@pytest.mark.parametrize("seed", range(15))
def test_evaluate_pmml_and_pickles_reproduce_the_counts(seed):
    frame, arguments, _ = build_case("small", seed)
    model = frame.seq.mine(**COLUMNS, **arguments)
    counting_arguments = {
        name: value
        for name, value in arguments.items()
        if name in (*naive.Bounds._fields, "per", "super_items", "tiebreak")
    }
    pd.testing.assert_frame_equal(
        frame.seq.evaluate(model.sequences, **COLUMNS, **counting_arguments).sequences, model.sequences
    )
    if len(model.sequences):
        assert_round_trips(model)


def test_a_rare_item_may_end_a_frequent_sequence():
    log = parse_table("A@1 A@2 A@3 F@4 B@20 B@30 B@40 A@50").drop(columns="group")
    model = log.seq.mine(order="time", item="item", per="event", window=5, min_count=3)
    rule = model.rules.set_index(["antecedent", "consequent"]).loc["{A}", "{F}"]
    assert rule[["count", "antecedent_count", "consequent_count"]].tolist() == [3, 4, 1]
    assert rule[["support", "confidence", "lift"]].tolist() == [3 / 8, 3 / 4, 2]
    assert "(per)" in parse_document(model.to_pmml()).find("Header").get("description")
    assert_round_trips(model)


def test_adjacent_events_give_transition_probabilities():
    frame = parse_table("A@1 B@2 A@3 A@4 B@5; B@1 A@2 B@3")
    rules = frame.seq.mine(**COLUMNS, per="event", max_skip=0, max_length=2, min_count=1).rules
    assert list_rows(rules, ["antecedent", "consequent", "confidence"]) == [
        ("{A}", "{B}", 0.75),
        ("{B}", "{A}", 0.5),
        ("{A}", "{A}", 0.25),
    ]


def test_the_chosen_threshold_is_a_count_of_events():
    frame = parse_table(" ".join(f"{'ABC'[time % 3]}@{time}" for time in range(30)))
    assert_model(frame.seq.mine(**COLUMNS, per="event", window=3), naive.Model(frame, per="event", window=3))


@pytest.mark.parametrize("name", PER_GROUP_ARGUMENTS)
def test_an_argument_that_requires_group_counts_is_rejected_by_name(name):
    with pytest.raises(ValueError, match=f"takes no {name}"):
        parse_table("A@1 B@2", "x").seq.mine(
            **COLUMNS, per="event", window=3, **{name: PER_GROUP_ARGUMENTS[name]}
        )


def test_per_event_requires_a_bound_and_does_not_support_transform():
    frame = parse_table("A@1 B@2")
    with pytest.raises(ValueError, match="needs window, max_gap or max_skip"):
        frame.seq.mine(**COLUMNS, per="event")
    with pytest.raises(ValueError, match="transform"):
        frame.seq.mine(**COLUMNS, per="event", window=3).transform(frame)


def test_a_rule_in_a_server_log_has_its_known_counts(shared):
    log = pd.read_csv(shared / "data/csv/zookeeper.csv")
    model = seqframe.mine(
        log, order=["Date", "Time"], item="EventId", per="event", window="10min", min_count=5, max_items=2
    )
    rule = model.rules.set_index(["antecedent", "consequent"]).loc["{E42}", "{E49}"]
    assert (rule["count"], rule["antecedent_count"]) == (9, 261)
