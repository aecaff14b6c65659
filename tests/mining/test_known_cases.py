"""The example of Zaki's paper, small inputs that miners often get wrong, and invalid arguments."""

import pandas as pd
import pytest

import seqframe
from seqframe.errors import DataWarning, TooManySequencesError
from tests import naive
from tests.support.assertions import get_sequence_counts, list_rows
from tests.support.tables import COLUMNS, PAPER, parse_table

PAPER_COUNTS = {
    "{A}": 4,
    "{B}": 4,
    "{A} -> {A}": 4,
    "{A} -> {B}": 4,
    "{A, B}": 3,
    "{B} -> {A}": 3,
    "{B} -> {B}": 3,
    "{A, B} -> {B}": 3,
}


def mine_notation(notation, labels=None, **arguments):
    return parse_table(notation, labels).seq.mine(**COLUMNS, **arguments)


def join_groups(*notations):
    return "; ".join(notations)


def format_group(items):
    return " ".join(f"{item}@{time}" for time, item in enumerate(items))


def get_rule(model, antecedent, consequent):
    return model.rules.set_index(["antecedent", "consequent"]).loc[antecedent, consequent]


def test_the_example_of_zakis_paper_gives_its_published_counts(strategy):
    assert list(get_sequence_counts(mine_notation(PAPER, min_support=0.75)).items()) == list(
        PAPER_COUNTS.items()
    )
    assert set(get_sequence_counts(mine_notation(PAPER, min_support=0.75, only="maximal"))) == {
        "{A} -> {A}",
        "{B} -> {A}",
        "{A, B} -> {B}",
    }
    assert get_sequence_counts(mine_notation(PAPER, min_count=1, max_gap=15))["{A} -> {B}"] == 3


def test_the_reference_gives_the_counts_of_zakis_paper():
    reference = naive.Model(parse_table(PAPER), min_support=0.75)
    assert {row[0]: row[1] for row in reference.sequences} == PAPER_COUNTS


def test_a_rule_has_both_lift_and_pmml_lift():
    actual = get_rule(mine_notation(PAPER, min_support=0.75), "{A, B}", "{B}")
    assert actual.to_dict() == {
        "count": 3,
        "support": 0.75,
        "confidence": 1,
        "pmml_lift": pytest.approx(2),
        "lift": 1,
        "antecedent_count": 3,
        "consequent_count": 4,
    }


def test_max_gap_may_need_a_later_event(strategy):
    assert "{A} -> {B} -> {C}" not in get_sequence_counts(mine_notation("A@0 B@1 C@6", max_gap=3))
    assert "{A} -> {B} -> {C}" in get_sequence_counts(mine_notation("A@0 B@1 B@3 C@6", max_gap=3))


def test_bounds_are_inclusive(strategy):
    assert "{A} -> {B}" in get_sequence_counts(mine_notation("A@0 B@5", min_gap=5, max_gap=5, window=5))


def test_a_window_spans_all_gaps(strategy):
    actual = get_sequence_counts(mine_notation("A@0 B@4 C@8", max_gap=4, window=7, min_length=2))
    assert set(actual) == {"{A} -> {B}", "{B} -> {C}"}


@pytest.mark.parametrize("arguments", [{"min_count": 2}, {"min_count": 1, "exclude": ["RARE", "OTHER"]}])
def test_infrequent_and_excluded_items_still_count_toward_max_skip(arguments, strategy):
    assert get_sequence_counts(mine_notation("A@1 RARE@2 B@3; A@1 OTHER@2 B@3", max_skip=0, **arguments)) == {
        "{A}": 2,
        "{B}": 2,
    }


@pytest.mark.parametrize("extra_bounds", [{}, {"min_window": 1}, {"max_lead": 5}])
def test_confidence_obeys_the_gaps(extra_bounds):
    assert (
        get_rule(mine_notation("A@1 B@2; A@1 B@50", max_gap=5, min_count=1, **extra_bounds), "{A}", "{B}")[
            "confidence"
        ]
        == 0.5
    )


def test_a_basket_between_two_events_yields_every_subsequence(strategy):
    assert len(mine_notation(join_groups(*["D@1 {B,F}@2 A@3"] * 2), min_count=2).sequences) == 15


def test_repeated_rows_count_once():
    assert get_sequence_counts(mine_notation("A@1 A@1 A@1")) == {"{A}": 1}


@pytest.mark.parametrize(
    ("n_supporting", "n_groups", "support", "is_frequent"), [(7, 100, 0.07, True), (2, 10, 0.25, False)]
)
def test_support_is_exact(n_supporting, n_groups, support, is_frequent):
    model = mine_notation(
        join_groups(*["A@1"] * n_supporting, *["B@1"] * (n_groups - n_supporting)), min_support=support
    )
    assert ("{A}" in get_sequence_counts(model)) == is_frequent


def test_closed_under_max_gap_keeps_non_contiguous_subsequences(strategy):
    model = mine_notation(join_groups(*["A@1 B@2 C@3", "A@1 C@2"] * 2), max_gap=1, min_count=2, only="closed")
    assert get_sequence_counts(model) == {"{A}": 4, "{C}": 4, "{A} -> {C}": 2, "{A} -> {B} -> {C}": 2}


def test_an_occurrence_may_skip_any_number_of_events(strategy):
    notation = join_groups(
        *(format_group(["A", *(f"{prefix}{n}" for n in range(30)), "B"]) for prefix in "xy")
    )
    assert get_sequence_counts(mine_notation(notation, min_count=2)) == {"{A}": 2, "{B}": 2, "{A} -> {B}": 2}


def test_pattern_length_is_unlimited():
    model = mine_notation(join_groups(*[format_group("A" * 3000)] * 2), min_count=2)
    assert model.sequences["length"].tolist() == list(range(1, 3001))


def test_an_exponential_result_raises_an_error_that_names_max_sequences():
    with pytest.raises(TooManySequencesError, match="max_sequences"):
        mine_notation(join_groups(*[format_group(range(40))] * 2), min_count=2)


@pytest.mark.parametrize("only", ["closed", "maximal"])
def test_closed_and_maximal_mining_avoids_an_exponential_search(only, strategy):
    model = mine_notation(
        join_groups(*[format_group(range(40))] * 2), min_count=2, only=only, max_sequences=100_000
    )
    assert get_sequence_counts(model) == {" -> ".join(f"{{{n}}}" for n in range(40)): 2}


def test_gaps_on_dates_need_a_unit():
    frame = parse_table("A@1 B@8; A@1 B@9")
    frame["time"] = pd.to_datetime([f"2024-01-{day:02}" for day in frame["time"]])
    assert get_sequence_counts(frame.seq.mine(**COLUMNS, max_gap="7D", min_count=1))["{A} -> {B}"] == 1
    with pytest.raises((TypeError, ValueError), match=r"(?s)max_gap.*unit"):
        frame.seq.mine(**COLUMNS, max_gap=7)


def test_confidence_counts_an_antecedent_that_is_filtered_out():
    model = mine_notation("call@1 close@4; call@1 close@8; call@1", ends_with="close", min_count=2)
    assert "{call}" not in get_sequence_counts(model)
    assert get_rule(model, "{call}", "{close}")["confidence"] == 2 / 3


def test_leads_replace_the_gaps_between_antecedent_and_consequent():
    model = mine_notation(join_groups(*["A@0 B@1 R@200"] * 2), max_gap=1, min_lead=168, min_count=2)
    assert set(list_rows(model.rules, ["antecedent", "consequent"])) == {
        ("{A}", "{R}"),
        ("{B}", "{R}"),
        ("{A} -> {B}", "{R}"),
    }


def test_a_small_class_has_its_own_threshold(strategy):
    notation = join_groups(*["N@1 N@2"] * 3, *["N@1 Y@2"] * 97)
    labels = ["churn"] * 3 + ["stay"] * 97
    actual = mine_notation(notation, labels, label="label", min_support=0.5).class_rules.set_index("sequence")
    assert actual.loc["{N} -> {N}", ["label", "count", "confidence"]].tolist() == ["churn", 3, 1]


def test_a_label_may_not_vary_within_a_group():
    with pytest.raises(ValueError, match="label"):
        parse_table("A@1 B@2").assign(outcome=["x", "y"]).seq.mine(**COLUMNS, label="outcome")


def test_an_empty_result_has_the_usual_columns():
    full = mine_notation(PAPER, min_count=3)
    empty = mine_notation(PAPER, min_count=5)
    for name in ("sequences", "rules", "elements"):
        assert getattr(empty, name).empty
        pd.testing.assert_series_equal(getattr(empty, name).dtypes, getattr(full, name).dtypes)


def test_the_input_frame_is_not_modified():
    frame = parse_table(PAPER).iloc[::-1]
    original = frame.copy(deep=True)
    assert len(frame.seq.mine(**COLUMNS, super_items={"any": ["A", "C"]}).rules)
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group": "grop"}, r"grop.*group"),
        ({"group": None}, "group"),
        ({"order": "tim"}, r"tim.*time"),
        ({"item": "product"}, r"item.*product|product.*item"),
        ({"minsupport": 0.5}, "min_support"),
        ({"min_support": 0}, "min_support"),
        ({"min_support": 5}, r"min_support.*min_count"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_support": "0.5"}, "min_support"),
        ({"min_count": 0.5}, r"min_count.*min_support"),
        ({"min_count": True}, "min_count"),
        ({"min_count": 2, "min_support": 0.5}, "not both"),
        ({"min_count": {"x": 2}}, "label"),
        ({"min_gap": 5, "max_gap": 4}, r"min_gap.*max_gap"),
        ({"min_lead": 5, "max_lead": 4}, r"min_lead.*max_lead"),
        ({"min_window": 5, "window": 4}, r"min_window.*window"),
        ({"min_length": 3, "max_length": 2}, r"min_length.*max_length"),
        ({"max_gap": -1}, "max_gap"),
        ({"max_gap": "7D"}, "max_gap"),
        ({"max_skip": -1}, "max_skip"),
        ({"max_width": 0}, "max_width"),
        ({"min_confidence": 80}, "min_confidence"),
        ({"only": "close"}, r"only.*closed"),
        ({"only": "maximal", "top": 5}, "threshold"),
        ({"prune_pure": True}, "label"),
        ({"contains": []}, "contains"),
        ({"contains": "AA"}, r"contains.*AA|AA.*contains"),
        ({"ends_with": ["A", "D"]}, "ends_with"),
        ({"super_items": ["A"]}, "super_items"),
        ({"super_items": {"S": ["A", "D"]}}, "super_items"),
        ({"super_items": {"A": ["B"]}}, "super_items"),
        ({"threads": 0}, "threads"),
    ],
    ids=str,
)
def test_the_error_for_an_invalid_argument_names_it(arguments, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=f"(?s){message}"):
        seqframe.mine(parse_table(PAPER), **COLUMNS | arguments)


def test_excluding_an_absent_item_only_warns():
    with pytest.warns(DataWarning, match="exclude"):
        model = mine_notation(PAPER, min_support=0.75, exclude="D")
    assert get_sequence_counts(model) == PAPER_COUNTS


def test_an_empty_table_raises_an_error():
    with pytest.raises(ValueError, match=r"empty|no rows"):
        parse_table(PAPER).head(0).seq.mine(**COLUMNS)
