"""The accepted forms of thresholds, row selections and dates."""

from fractions import Fraction

import pandas as pd
import pytest

import seqframe
from seqframe._options import Options
from seqframe._results.epoch import Epoch
from tests.support.assertions import get_sequence_counts
from tests.support.tables import COLUMNS, PAPER, parse_table


@pytest.fixture
def paper():
    return parse_table(PAPER)


@pytest.fixture
def model(paper):
    return seqframe.mine(data=paper, **COLUMNS, min_count=3)


def test_min_support_as_fraction_is_exact():
    model = parse_table("A@1; A@1; A@1; A@1; A@1; B@1").seq.mine(**COLUMNS, min_support=Fraction(5, 6))
    assert get_sequence_counts(model) == {"{A}": 5}


@pytest.mark.parametrize("classes", [(0, 1), (0.0, 1.0), (False, True)])
@pytest.mark.parametrize("min_count", [{0: 2, 1: 1}, {False: 2, True: 1}, pd.Series({0.0: 2, 1.0: 1})])
def test_class_thresholds_match_classes_by_value(classes, min_count):
    model = parse_table(PAPER, classes * 2).seq.mine(**COLUMNS, label="label", min_count=min_count)
    assert model.min_count == {0: 2, 1: 1}


def test_missing_class_threshold_raises():
    with pytest.raises(ValueError, match="min_count has no value for the class 'x'"):
        parse_table(PAPER, "xyxy").seq.mine(**COLUMNS, label="label", min_count={})


def test_selection_accepts_a_set_or_a_frame_indexed_by_text(model, paper):
    for selection in {"{B}", "{A}"}, model.sequences.head(2).set_index("sequence"):
        assert model.transform(paper, selection).columns.tolist() == ["{A}", "{B}"]


def test_invalid_selection_raises(model):
    for selection, message in (
        (model.sequences["count"], "must be rows of model.sequences"),
        ([True, False], "mask of 2 rows"),
        (model.rules, "Pass rules as rules="),
        ("{C} -> {B}", "df.seq.evaluate"),
    ):
        with pytest.raises(ValueError, match=message):
            model.timings(selection)


def test_freq_ms_means_month_start_not_milliseconds():
    frame = parse_table("A@0 B@40; A@0").assign(time=lambda rows: pd.to_datetime(rows["time"], unit="D"))
    model = frame.seq.mine(**COLUMNS, freq="MS", min_count=1)
    assert model.predict(frame)[["group", "consequent"]].to_numpy().tolist() == [[2, "{B}"]]


def test_date_format_parses_new_tables_and_at():
    old = pd.DataFrame({"group": 1, "time": ["20/01/2024", "22/01/2024"], "item": ["A", "B"]})
    new = pd.DataFrame({"group": [2], "time": "01/02/2024", "item": "A"})
    model = old.seq.mine(**COLUMNS, max_gap="7D")
    for at, expected in ("03/02/2024", ["{B}"]), ("2024-02-03", ["{B}"]), ("02/03/2024", []):
        assert model.predict(new, at=at, date_format="%d/%m/%Y")["consequent"].tolist() == expected
    assert model.match(new, date_format="%d/%m/%Y")["time"].astype(str).tolist() == ["2024-02-01"]
    assert model.transform(new, "{A}", date_format="%d/%m/%Y").to_numpy().tolist() == [[True]]
    with pytest.raises(ValueError, match="at='03/02/2024' may mean two dates"):
        model.predict(old, at="03/02/2024")


def test_day_numbers_may_be_fractional_and_far_from_1970():
    frame = pd.DataFrame({"group": 1, "time": [366.5, None, 719_529], "item": "A"})
    times = Epoch("D", 719_528).convert_order_column(frame, Options(**COLUMNS))["time"]
    assert times.to_numpy("M8[h]").astype(str).tolist() == ["0001-01-01T12", "NaT", "1970-01-02T00"]
    with pytest.raises(ValueError, match="counts time in days"):
        Epoch("D", 0).convert_value(1.7e9)


def test_evaluate_warns_if_the_table_has_none_of_the_items(paper):
    with pytest.warns(seqframe.DataWarning, match="names=") as caught:
        assert get_sequence_counts(paper.seq.evaluate("{tea} -> {jam}", **COLUMNS)) == {"{tea} -> {jam}": 0}
    assert [warning.filename for warning in caught] == [__file__]


def test_an_empty_result_names_the_constraints_to_relax(paper):
    assert "relax min_length or contains." in paper.seq.mine(**COLUMNS, min_length=4, contains="A").summary()


@pytest.mark.parametrize("call", ["discover", "recommend", "backtest"])
def test_unsupported_per_is_reported_before_the_missing_window(paper, call):
    with pytest.raises(ValueError, match="takes no per"):
        getattr(paper.seq, call)(**COLUMNS, per="event")


def test_super_items_do_not_count_toward_group_size():
    frame = parse_table("; ".join(["a@1 x@2 x@3"] * 50 + ["b@1 x@2 x@3"] * 50), [0] * 50 + [1] * 50)
    assert len(frame.seq.discover(**COLUMNS, label="label", super_items={"S": ["a"]}).class_rules) == 1


@pytest.mark.parametrize(
    ("size_constraints", "expected"),
    [({"min_length": 2}, "{a} >> {b}"), ({"min_items": 3}, "{a} >> {b} >> {c}")],
)
def test_features_are_not_displaced_by_subsequences_below_the_minimum_size(size_constraints, expected):
    seqframe_sklearn = pytest.importorskip("seqframe.sklearn")
    frame = parse_table("; ".join(["a@1 b@2 c@3"] * 4 + ["d@1 e@2 f@3"] * 4), "xxxxyyyy")
    features = seqframe_sklearn.SequenceFeatures("time", "item", **size_constraints).fit(
        *seqframe_sklearn.by_group(frame, "group", "label")
    )
    assert expected in features.get_feature_names_out()
