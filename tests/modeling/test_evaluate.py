"""Counting given sequences, and selecting rows by their items."""

import io
import random

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests import naive
from tests.support.assertions import get_sequence_counts, list_rows
from tests.support.tables import COLUMNS, PAPER, draw_bounds, draw_case, draw_small_table, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")


@pytest.mark.parametrize("seed", range(30))
def test_evaluating_on_the_mined_table_reproduces_the_model(seed):
    rng = random.Random(seed)
    frame = draw_small_table(rng)
    bounds = draw_bounds(rng) | {"min_lead": None, "max_lead": None}
    model = frame.seq.mine(**COLUMNS, **bounds, min_count=1, max_items=4)
    evaluated = frame.seq.evaluate(model.sequences.sample(frac=1, random_state=0), **COLUMNS, **bounds)
    assert_frame_equal(evaluated.sequences, model.sequences)
    assert_frame_equal(evaluated.timings(), model.timings())
    assert_frame_equal(evaluated.rules.query("count > 0"), model.rules)


@pytest.mark.parametrize("seed", range(40))
def test_counts_in_another_table_match_brute_force(seed):
    frame, arguments = draw_case(seed)
    texts = frame.seq.mine(**COLUMNS, **arguments).sequences["sequence"][:30]
    bounds = {
        name: value for name, value in arguments.items() if name in (*naive.Bounds._fields, "super_items")
    }
    new_frame = draw_small_table(random.Random(seed))
    model = new_frame.seq.evaluate(texts, **COLUMNS, **bounds)
    expected = naive.Model(new_frame, min_count=1, **bounds)
    assert get_sequence_counts(model) == {
        text: expected.count_pattern(naive.parse_pattern(text)) for text in texts
    }
    for rule in model.rules.itertuples():
        antecedent = naive.parse_pattern(rule.antecedent)
        consequent = naive.parse_pattern(rule.consequent)
        assert rule.count == expected.count_pattern(antecedent + consequent, len(antecedent))
        assert (rule.antecedent_count, rule.consequent_count) == (
            expected.count_pattern(antecedent),
            expected.count_pattern(consequent),
        )


def test_items_with_special_characters_round_trip_through_csv():
    items = ["SQL, managed", "a -> b", "{", "=1+1"]
    frame = pd.DataFrame({"group": 1, "time": [1, 1, 2, 3], "item": items})
    model = frame.seq.mine(**COLUMNS)
    saved = pd.read_csv(io.StringIO(model.sequences.to_csv(index=False)))
    assert_frame_equal(frame.seq.evaluate(saved, **COLUMNS).sequences, model.sequences)


def test_missing_items_have_count_zero_and_the_column_dtype():
    frame = pd.DataFrame({"group": 1, "time": [1, 2], "item": [5, 20]})
    model = frame.seq.evaluate(["{20, 7}", "{5} -> {20}", "{5}->{20}", "{7}"], **COLUMNS)
    assert list_rows(model.sequences, ["sequence", "count"]) == [
        ("{5} -> {20}", 1),
        ("{7}", 0),
        ("{7, 20}", 0),
    ]
    assert model.elements["item"].dtype == frame["item"].dtype
    assert model.timings("{7}")["mean"].isna().all()
    assert model.transform(frame.assign(item=7), "{7}").to_numpy().tolist() == [[True]]
    assert get_sequence_counts(frame.seq.evaluate(["{x}", "{007}", "{5}"], **COLUMNS)) == {
        "{5}": 1,
        "{007}": 0,
        "{x}": 0,
    }


def test_missing_items_of_several_fields():
    frame = pd.DataFrame({"group": 1, "time": [1, 2], "a": [1, 2], "b": ["x", "y"]})
    arguments = {"group": "group", "order": "time", "item": ["a", "b"]}
    model = frame.seq.evaluate(["{a=0} -> {b=w}", "{a=1} -> {b=y}"], **arguments)
    assert get_sequence_counts(model) == {"{a=1} -> {b=y}": 1, "{a=0} -> {b=w}": 0}
    with pytest.raises(ValueError, match="'c=1' names no item column"):
        frame.seq.evaluate("{c=1}", **arguments)


def test_id_suffix_resolves_when_the_name_is_no_longer_ambiguous():
    frame = pd.DataFrame({"group": 1, "time": [1, 2], "item": [12, 13], "name": "milk"})
    model = frame.seq.mine(**COLUMNS, names="name")
    evaluated = frame[:1].seq.evaluate(model.sequences, **COLUMNS, names="name")
    assert get_sequence_counts(evaluated) == {
        "{milk [12]}": 1,
        "{milk [13]}": 0,
        "{milk [12]} -> {milk [13]}": 0,
    }


def test_classes_are_counted():
    frame = parse_table("A@1 B@2; A@1 B@2; B@1 A@2", labels="xxy")
    model = frame.seq.evaluate("{A} -> {B}", **COLUMNS, label="label")
    assert list_rows(model.class_rules, ["label", "count", "confidence"]) == [("x", 2, 1)]


def test_no_sequences_give_an_empty_model():
    model = parse_table(PAPER).seq.evaluate([], **COLUMNS)
    assert (len(model.sequences), len(model.rules), model.n_groups) == (0, 0, 4)


@pytest.mark.parametrize(
    ("sequences", "arguments", "error", "message"),
    [
        ("{A}", {"min_count": 2}, TypeError, "takes no min_count"),
        (pd.DataFrame({"text": ["{A}"]}), {}, ValueError, "no column 'sequence'"),
        ("A -> B", {}, ValueError, "Cannot read the sequence"),
        ([3], {}, TypeError, "given as text"),
    ],
)
def test_evaluate_errors_name_the_invalid_argument(sequences, arguments, error, message):
    with pytest.raises(error, match=message):
        parse_table(PAPER).seq.evaluate(sequences, **COLUMNS, **arguments)


@pytest.mark.parametrize("seed", range(20))
def test_selection_by_items_matches_brute_force(seed):
    rng = random.Random(seed)
    frame = draw_small_table(rng)
    model = frame.seq.mine(**COLUMNS, min_count=1, max_items=4)
    items = sorted(set(frame["item"].dropna()))
    names = rng.sample(["contains", "contains_all", "starts_with", "ends_with"], 2)
    filters = {name: rng.sample(items, rng.randint(1, min(2, len(items)))) for name in names}
    meets_filters = naive.Model(frame, min_count=1, **filters).meets_output_constraints

    expected = [
        row_id
        for row_id, text in model.sequences["sequence"].items()
        if meets_filters(naive.parse_pattern(text))
    ]
    assert_frame_equal(model.sequences_with(**filters), model.sequences.loc[expected], check_index_type=False)
    side = rng.choice(["antecedent", "consequent"])
    item = rng.choice(items)
    assert model.rules_with(**filters, **{side: item}).index.tolist() == [
        rule.Index
        for rule in model.rules.itertuples()
        if meets_filters(naive.parse_pattern(f"{rule.antecedent} -> {rule.consequent}"))
        and item in getattr(rule, side)
    ]


def test_item_filters_match_whole_items_not_substrings():
    model = parse_table("milk@1 buttermilk@2").seq.mine(**COLUMNS)
    assert model.sequences_with("milk")["sequence"].tolist() == ["{milk}", "{milk} -> {buttermilk}"]
    with pytest.raises(ValueError, match=r"ends_with: there is no item 'mlk'. Did you mean 'milk'"):
        model.rules_with(ends_with="mlk")
    with pytest.raises(ValueError, match="contains is empty"):
        model.sequences_with([])
