"""`discover` with `label` or `outcome`."""

import random

import numpy as np
import pandas as pd
import pytest

import seqframe
from tests import naive
from tests.support import tables
from tests.support.labelled_tables import add_random_labels, generate_noise, plant_class_pattern
from tests.support.tables import COLUMNS

PLANTED = {"{i01} -> {i04} -> {i02}": 1, "{i06} -> {i03}": 0}


def discover_with_labels(frame, **arguments):
    return frame.seq.discover(**COLUMNS, label="label", **arguments)


def get_finding_labels(model):
    return dict(zip(model.class_rules["sequence"], model.class_rules["label"], strict=True))


def generate_labelled_table(seed, spread=False, **noise_arguments):
    frame = add_random_labels(generate_noise(seed, 1500, **noise_arguments), seed)
    for text, label in PLANTED.items():
        frame = plant_class_pattern(
            frame, seed, naive.list_items(naive.parse_pattern(text)), label, 0.4, spread
        )
    return frame


@pytest.fixture(scope="module")
def frame():
    return generate_labelled_table(0)


@pytest.mark.parametrize(("seed", "spread", "width"), [(1, False, 1), (2, True, 1), (3, False, 3)])
def test_planted_patterns_are_found_with_at_most_one_other(seed, spread, width):
    findings = get_finding_labels(discover_with_labels(generate_labelled_table(seed, spread, width=width)))
    assert findings.items() >= PLANTED.items()
    assert len(findings) <= len(PLANTED) + 1


def test_beam_search_finds_a_rare_long_pattern():
    items = ["i00", "i02", "i01", "i03", "i04"]
    frame = plant_class_pattern(
        add_random_labels(generate_noise(4, 4000, n_items=80, mean_length=25), 4), 4, items, 1, 0.15
    )
    assert list(get_finding_labels(discover_with_labels(frame, max_skip=5))) in [
        [naive.format_pattern([item] for item in variant)] for variant in (items, items[1:], items[:-1])
    ]


def test_single_item_is_found_when_frequent_patterns_exceed_the_budget():
    rows = np.arange(40 * 200)
    frame = pd.DataFrame({"group": rows // 200, "time": 0, "item": rows % 400, "label": rows // 200 % 2})
    assert get_finding_labels(discover_with_labels(frame)) == {"{0}": 0}


def test_products_of_counts_do_not_overflow_int32():
    group = np.arange(200_000)
    frame = pd.DataFrame({"group": group, "time": 0, "item": group % 5 < 2 + group % 2, "label": group % 2})
    assert get_finding_labels(discover_with_labels(frame.astype({"item": int}))) in ({"{0}": 0}, {"{1}": 1})


def test_classes_that_differ_only_in_order_are_distinguished():
    frame = generate_noise(5, 600)
    for label, items in enumerate([["a", "b"], ["b", "a"]]):
        frame = plant_class_pattern(add_random_labels(frame, 5), 5, items, label, 1, spread=True)
    assert get_finding_labels(discover_with_labels(frame)) in (
        {"{a} -> {b}": 0},
        {"{b} -> {a}": 1},
    )  # each is redundant given the other


@pytest.mark.parametrize("kind", ["random", "rare", "events", "rows", "odds by rows"])
def test_labels_that_are_random_or_depend_on_size_give_no_findings(kind):
    n_false_positives = 0
    for seed in range(20):
        frame = generate_noise(seed, 400, n_items=8, width=2)
        groups = frame.groupby("group")
        uniform = np.random.default_rng(seed).random(400)
        events, rows = (size.rank(pct=True).to_numpy() for size in (groups["time"].nunique(), groups.size()))
        classes = {
            "random": uniform < 0.5,
            "rare": uniform < 0.03,
            "events": events > 0.6,
            "rows": rows > 0.4,
        }
        label = classes.get(kind, uniform < rows)[frame["group"]]
        n_false_positives += (
            len(discover_with_labels(frame.assign(label=label), max_items=2, max_skip=3).sequences) > 0
        )
    assert n_false_positives <= 1


@pytest.mark.parametrize("seed", range(6))
def test_findings_match_the_reference(seed):
    rng = random.Random(seed)
    bounds = rng.choice([{}, {"max_skip": 1}, {"max_gap": 3}, {"window": 6}])
    frame = tables.draw_many_groups_table(rng).dropna()
    groups = naive.build_groups(frame, {})
    frequent_items = frame["item"].value_counts().index
    planted = (frequent_items[0],), (rng.choice(frequent_items[:2]),)
    frame["label"] = frame["group"].map(
        {
            key: naive.contains_pattern(events, planted, naive.Bounds(**bounds))
            for key, events in groups.items()
        }
    )
    model = discover_with_labels(frame, **bounds)
    if not bounds:
        bounds = {"max_skip": seqframe.model.get_model_state(model).context.options.max_skip}
    expected = naive.Model(frame, label="label", min_count=1, **bounds)
    assert (
        model.class_rules["sequence"].tolist()
        == model.sequences["sequence"].tolist()
        == [naive.format_pattern(planted)]
    )
    for rule in model.class_rules.itertuples():
        sequence = naive.parse_pattern(rule.sequence)
        assert rule.count == expected.count_by_class(sequence)[rule.label]
        assert (
            rule.p_value / expected.compute_bonferroni_weight(sequence)
            <= rule.p_adjusted * (1 + 1e-9)
            <= 0.05
        )
        for subsequence in naive.list_subsequences(sequence, expected.bounds.has_max_gap):
            assert rule.confidence > expected.count_by_class(subsequence)[
                rule.label
            ] / expected.count_pattern(subsequence)


def test_duplicated_item_adds_no_finding(frame):
    copies = frame[frame["item"] == "i06"].assign(item="copy")
    assert len(get_finding_labels(discover_with_labels(pd.concat([frame, copies])))) == 2


def test_no_finding_contains_an_item_and_its_category(frame):
    model = frame.assign(kind=frame["item"].str[-1] < "5").seq.discover(
        "group", "time", ["item", "kind"], label="label"
    )
    for _, rows in model.elements.groupby("sequence_id"):
        kinds = {str(item[-1] < "5") for item in rows.query("field == 'item'")["item"]}
        assert kinds.isdisjoint(rows.query("field == 'kind'")["item"].map(str))
    assert len(model.sequences)


@pytest.mark.parametrize(
    ("arguments", "predicate"),
    [
        ({"max_items": 1}, lambda pattern: len(pattern) == 1),
        ({"max_length": 2}, lambda pattern: len(pattern) <= 2),
        ({"min_length": 3}, lambda pattern: len(pattern) >= 3),
        ({"starts_with": "i04"}, lambda pattern: "i04" in pattern[0]),
        ({"ends_with": "i04"}, lambda pattern: "i04" in pattern[-1]),
        ({"contains": "i06"}, lambda pattern: "i06" in naive.list_items(pattern)),
        ({"exclude": "i04"}, lambda pattern: "i04" not in naive.list_items(pattern)),
    ],
)
def test_findings_satisfy_the_constraints(frame, arguments, predicate):
    findings = get_finding_labels(discover_with_labels(frame, **arguments))
    assert findings
    assert all(predicate(naive.parse_pattern(text)) for text in findings)


def test_top_truncates_and_alpha_filters(frame):
    all_rules = discover_with_labels(frame).class_rules
    pd.testing.assert_frame_equal(discover_with_labels(frame, top=1).class_rules, all_rules.head(1))
    assert discover_with_labels(frame, alpha=1e-300).class_rules.empty


def test_outcome_is_predicted_only_from_earlier_events(frame):
    ends = frame[frame["label"] == 1].groupby("group", as_index=False)["time"].max()
    later = [
        ends.assign(time=ends["time"] + delay, item=item) for delay, item in ((1, "paid"), (2, "thanks"))
    ]
    model = pd.concat([frame, *later]).seq.discover(**COLUMNS, outcome="paid")
    assert get_finding_labels(model) == {text: bool(label) for text, label in PLANTED.items()}


def test_findings_round_trip_through_pmml(frame):
    model = discover_with_labels(frame)
    loaded = seqframe.read_pmml(model.to_pmml())
    pd.testing.assert_frame_equal(loaded.class_rules, model.class_rules)
    pd.testing.assert_frame_equal(loaded.sequences, model.sequences, check_index_type=False)


def test_dask_result_equals_local_result(frame, monkeypatch):
    dask = pytest.importorskip("dask")
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    with dask.config.set(scheduler="sync"):
        pd.testing.assert_frame_equal(
            discover_with_labels(dd.from_pandas(frame, npartitions=4)).class_rules,
            discover_with_labels(frame).class_rules,
        )
        monkeypatch.setattr(
            "seqframe._dask.dask_discovery.get_max_replicated_bytes", lambda: 100_000
        )  # candidates from a sample
        assert get_finding_labels(discover_with_labels(dd.from_pandas(frame, npartitions=4))) == PLANTED
