"""timings, match, transform and predict, against brute force and on edge cases."""

import pickle
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import seqframe
from seqframe._core.prefix_tree import ADJACENT_FLAG, I_STEP, LEAD_STEP
from seqframe._results.model_state import ModelState
from tests import naive, naive_application
from tests.support.assertions import list_rows
from tests.support.tables import (
    COLUMNS,
    PAPER,
    draw_bounds,
    draw_case,
    draw_small_table,
    draw_ties,
    parse_table,
)

STATISTICS = ["min", "max", "mean", "std"]


def mine_random_case(seed, kind="small"):
    frame, arguments = draw_case(seed, kind)
    return frame, arguments, frame.seq.mine(**COLUMNS, **arguments)


def sample_rows(frame, max_rows=25):
    return frame.sample(min(max_rows, len(frame)), random_state=0)


def iterate_selections(model):
    """Yield a selection of sequences and one of rules, each with (id, pattern, split) for its rows."""
    sequences = sample_rows(model.sequences)
    rules = sample_rows(model.rules)
    yield (
        {"sequences": sequences},
        [(row_id, naive.parse_pattern(text), None) for row_id, text in sequences["sequence"].items()],
    )
    sides = [
        (rule.Index, naive.parse_pattern(rule.antecedent), naive.parse_pattern(rule.consequent))
        for rule in rules.itertuples()
    ]
    yield (
        {"rules": rules},
        [(row_id, antecedent + consequent, len(antecedent)) for row_id, antecedent, consequent in sides],
    )


pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
CASES = [*((seed, "small") for seed in range(60)), *((seed, "crowded") for seed in range(4)), (0, "long")]


def check_timings_and_matches(frame, arguments, model):
    groups = naive.build_groups(frame, arguments)
    bounds = naive.Bounds.from_arguments(arguments)
    per = arguments.get("per")
    quantiles = [0, 0.5, 0.9]
    for selection, patterns in iterate_selections(model):
        timings = model.timings(**selection, quantiles=quantiles)
        expected = [
            [row_id, *row]
            for row_id, pattern, split in patterns
            for row in naive_application.compute_timings(
                groups.values(), pattern, bounds, split, per, quantiles
            )
        ]
        actual = timings[[timings.columns[0], *STATISTICS, "count", "q0", "q50", "q90"]].to_numpy()
        np.testing.assert_allclose(actual, np.reshape(expected, (-1, 9)), rtol=1e-12)

        matches = model.match(frame, **selection)
        assert list_rows(matches, [matches.columns[0], "group", "position", "item", "time"]) == [
            (row_id, key, position, item, group.times[event])
            for row_id, pattern, split in patterns
            for key, group in groups.items()
            for occurrence in naive_application.select_counted_occurrences(
                naive.find_occurrences(group, pattern, bounds, split), per
            )
            for position, event in enumerate(occurrence)
            for item in pattern[position]
        ]
        table_items = matches[matches["item"].isin(frame["item"])]
        columns = list(COLUMNS.values())
        assert list_rows(frame.loc[table_items["row"]], columns) == list_rows(table_items, columns)


@pytest.mark.parametrize("seed", range(9))
def test_per_event_timings_and_matches_match_brute_force(seed):
    frame, drawn = draw_case(seed, "long")
    arguments = {"per": "event", ("window", "max_gap", "max_skip")[seed % 3]: 2 + seed // 3}
    arguments["tiebreak"] = drawn.get("tiebreak")
    sequences = ["{a}", "{a} -> {b}", "{b} -> {a} -> {c}", "{c} -> {c} -> {a} -> {b}"]
    model = frame.seq.evaluate(sequences, **COLUMNS, **arguments)
    actual = model.sequences.query("count > 0")
    check_timings_and_matches(frame, arguments, frame.seq.evaluate(actual, **COLUMNS, **arguments))


@pytest.mark.parametrize(("seed", "kind"), CASES)
def test_timings_matches_and_features_match_brute_force(seed, kind):
    frame, arguments, model = mine_random_case(seed, kind)
    check_timings_and_matches(frame, arguments, model)
    groups = naive.build_groups(frame, arguments)
    features = model.transform(frame)
    assert features.index.tolist() == list(groups)
    assert features.columns.tolist() == model.sequences["sequence"].tolist()
    assert [len(column.array.sp_values) for _, column in features.items()] == model.sequences[
        "count"
    ].tolist()


@pytest.mark.parametrize("seed", range(30))
def test_features_of_new_data_match_brute_force(seed):
    _, arguments, model = mine_random_case(seed)
    new_frame = draw_small_table(random.Random(seed)).assign(tie=lambda rows: rows.index % 2)
    groups = naive.build_groups(new_frame, arguments | {"label": None})
    selected = sample_rows(model.sequences)
    assert model.transform(new_frame.drop(columns="label"), selected).to_numpy().tolist() == [
        [
            naive.contains_pattern(group, naive.parse_pattern(text), naive.Bounds.from_arguments(arguments))
            for text in selected["sequence"]
        ]
        for group in groups.values()
    ]


@pytest.mark.parametrize("seed", range(120))
def test_predictions_match_brute_force(seed, monkeypatch):
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr("seqframe._matching.open_rules._BATCH_CELLS", 1)
        monkeypatch.setattr("seqframe._matching.matcher._THREAD_WORK", 1)
        monkeypatch.setattr("seqframe._matching.matcher._REPORT_CAPACITY", 2)
    frame = draw_small_table(rng)
    frame, tiebreak = draw_ties(rng, frame) if seed % 3 == 0 else (frame, {})
    bounds = draw_bounds(rng, 0.5)
    sequences = [
        naive.format_pattern(rng.choices(["a", "b", "c", "ab"], [4, 4, 2, 1], k=length))
        for length in (2, 2, 2, 3, 3, 3)
    ]
    model = frame.seq.evaluate(sequences, **COLUMNS, **bounds, **tiebreak, threads=3)
    top = rng.choice([1, 2, 3, 50])
    at = rng.choice([None, None, 0, 3, 6, 10])
    rules = dict(zip(model.rules.index, list_rows(model.rules, ["antecedent", "consequent"]), strict=True))

    actual = model.predict(frame, top=top, at=at)
    expected = naive_application.compute_predictions(
        naive.build_groups(frame, tiebreak), rules, naive.Bounds(**bounds), top, at, bool(tiebreak)
    )
    assert list_rows(actual, ["group", "rank", "rule_id"]) == expected
    columns = ["consequent", "confidence", "lift", "pmml_lift"]
    np.testing.assert_equal(
        list_rows(actual, columns), list_rows(model.rules.loc[actual["rule_id"]], columns)
    )


def evaluate_rule(frame, text="{A} -> {B}", **arguments):
    return frame.seq.evaluate(text, **COLUMNS, **arguments)


def test_rule_is_open_until_completed_or_expired():
    model = parse_table("A@1 B@2").seq.mine(**COLUMNS, max_gap=7)
    actual = model.predict(parse_table("A@10; A@10 B@11; A@1; A@10 B@13; A@5; A@13"), at=12)
    assert list(actual.columns) == [
        "group",
        "rank",
        "consequent",
        "confidence",
        "lift",
        "pmml_lift",
        "rule_id",
    ]
    assert list_rows(actual, ["group", "rank", "consequent"]) == [(1, 1, "{B}"), (4, 1, "{B}")]
    assert model.predict(parse_table("A@1"), at=-(10**30)).empty
    assert model.predict(parse_table("A@1"), at=10**30).empty


def test_earlier_antecedent_stays_open_when_the_latest_exceeds_the_window():
    frame = parse_table("A@0 B@1 B@5")
    model = evaluate_rule(frame, "{A} -> {B} -> {C}", min_lead=6, window=8)
    actual = model.predict(frame, rules=model.rules_with(antecedent="B"))
    assert actual["consequent"].tolist() == ["{C}"]


def test_float_times_allow_arbitrarily_close_future_events():
    frame = pd.DataFrame({"group": [1, 2], "time": [0.1, 0.11], "item": "A"})
    model = evaluate_rule(frame, "{A} -> {B} -> {C}", window=0.2)
    assert list_rows(model.predict(frame, at=0.3), ["group", "consequent"]) == [(2, "{B} -> {C}")]


@pytest.mark.parametrize(("freq", "expected"), [(None, 1), ("h", 1), ("D", 0)])
def test_future_events_are_aligned_to_freq(freq, expected):
    frame = pd.DataFrame({"group": 1, "time": pd.to_datetime(["2024-03-01"]).tz_localize("CET"), "item": "A"})
    model = evaluate_rule(frame, "{A} -> {B} -> {C}", window="3D", freq=freq)
    assert len(model.predict(frame, at="2024-03-02")) == 1
    assert len(model.predict(frame, at="2024-03-03")) == expected


def test_max_skip_bounds_future_gaps_without_an_order_column():
    frame = pd.DataFrame({"group": [1, 2, 2], "item": ["A", "A", "x"]})
    model = frame.seq.evaluate("{A} -> {B}", group="group", max_skip=0)
    assert model.predict(frame)["group"].tolist() == [1]
    assert frame.seq.evaluate("{A} -> {B}", group="group", max_skip=0, min_lead=2).predict(frame).empty


def test_consequents_rank_in_the_order_of_the_selection():
    model = parse_table("A@1 B@2; A@1 B@2; A@1 C@2").seq.mine(**COLUMNS, min_count=1)
    assert model.predict(parse_table("A@1"))["consequent"].tolist() == ["{B}", "{C}"]
    assert model.predict(parse_table("A@1"), rules=model.rules[::-1])["consequent"].tolist() == ["{C}", "{B}"]


def test_timings_of_datetimes_are_timedeltas():
    frame = parse_table("call@1 close@4; call@1 close@8; call@1")
    frame["time"] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(frame["time"], unit="D")
    model = frame.seq.mine(**COLUMNS, ends_with="close", min_count=2)
    days = tuple(pd.Timedelta(days=n) for n in (3, 7, 5, 2))
    assert list_rows(model.timings(rules=model.rules), ["interval", *STATISTICS]) == [
        ("lead", *days),
        ("span", *days),
    ]
    assert model.match(frame, "{close}")["time"].tolist() == frame["time"][[1, 3]].tolist()


def test_timings_report_event_positions_and_are_independent_of_batching(monkeypatch):
    model = parse_table("A@0 B@1 C@5").seq.mine(**COLUMNS)
    actual = model.timings(["{A} -> {B} -> {C}", "{A}"])
    expected = [("gap", 0, 1, 1), ("gap", 1, 2, 4), ("span", 0, 2, 5), ("span", 0, 0, 0)]
    assert list_rows(actual, ["interval", "from_position", "to_position", "mean"]) == expected
    unbatched = model.timings(quantiles=0.5)
    monkeypatch.setattr("seqframe._results.timings._BATCH_GAPS", 2)
    monkeypatch.setattr("seqframe._results.timings._BATCH_ROWS", 2)
    assert_frame_equal(model.timings(quantiles=0.5), unbatched)


def test_timings_in_another_table():
    frame = parse_table("A@0 B@1; A@0 B@2; A@0 B@9; A@0")
    model = frame.seq.mine(**COLUMNS)
    stored = seqframe.read_pmml(model.to_pmml())
    assert stored.timings("{A} -> {B}")["count"].tolist() == [3, 3]
    with pytest.raises(ValueError, match="data="):
        stored.timings(quantiles=[0.5])
    original = model.timings(quantiles=[0.025, 0.5])
    assert original.columns[-2:].tolist() == ["q2.5", "q50"]
    assert_frame_equal(stored.timings(quantiles=[0.025, 0.5], data=frame), original)

    other = parse_table("A@0 B@4; A@1 B@7").rename(columns={"time": "when"})
    dd = pytest.importorskip("dask.dataframe")
    for data in other, dd.from_pandas(other, 2):
        actual = stored.timings(["{A}", "{A} -> {B}"], quantiles=0.5, data=data, order="when")
        assert list_rows(actual, ["count", "max", "q50"]) == [(2, 0, 0), (2, 6, 5), (2, 6, 5)]
    with pytest.raises(ValueError, match=r"quantiles must be a number in \[0, 1\]"):
        model.timings(quantiles=[50])
    with pytest.raises(TypeError, match="data="):
        model.timings(order="when")


def test_match_rows_are_positions_after_resetting_a_duplicate_index():
    frame = pd.concat([parse_table("A@1 B@2"), parse_table("C@5 D@6")])
    numbered = frame.reset_index(drop=True)
    matches = frame.seq.mine(**COLUMNS).match(numbered, "{A} -> {D}")
    assert frame.iloc[matches["row"]]["item"].tolist() == ["A", "D"]


def test_results_are_independent_of_row_order_and_threads(monkeypatch):
    monkeypatch.setattr("seqframe._matching.matcher._THREAD_WORK", 1)
    frame = seqframe.examples.shop()
    frame = frame.assign(TRANSDATE=np.random.default_rng(0).random(len(frame)) * 1e3)
    columns = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID", "top": 200, "window": 400}
    results = []
    for threads, data in (1, frame), (3, frame.sample(frac=1, random_state=0)):
        model = data.seq.mine(**columns, threads=threads)
        results.append([model.timings(), model.match(data), model.transform(data), model.predict(data)])
    for expected, actual in zip(*results, strict=True):
        assert len(expected)
        assert_frame_equal(expected, actual, check_exact=True)


def apply_all_methods(model, data, **names):
    return model.match(data, **names), model.transform(data, **names), model.predict(data, **names)


def test_renamed_columns_pickling_and_arrow_input_give_equal_results():
    frame = parse_table(PAPER)
    model = frame.seq.mine(**COLUMNS, min_count=2, max_gap=15)
    before = frame.copy()
    renamed = frame.rename(columns={"time": "when", "item": "what"})
    for results in (
        apply_all_methods(pickle.loads(pickle.dumps(model)), frame),
        apply_all_methods(model, renamed, order="when", item="what"),
        apply_all_methods(model, pa.table(frame)),
    ):
        for actual, expected in zip(results, apply_all_methods(model, frame), strict=True):
            assert_frame_equal(actual, expected)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).timings(), model.timings())
    assert_frame_equal(frame, before)
    with pytest.raises(KeyError, match=r"order='time' is not a column.*group=, order= and item="):
        model.predict(renamed)


def test_empty_results_have_the_same_columns_and_dtypes():
    frame = parse_table(PAPER)
    model = frame.seq.mine(**COLUMNS, min_count=2)
    empty_model = frame.seq.mine(**COLUMNS, min_count=9)
    for empty, full in (
        (model.match(frame[:0]), model.match(frame)),
        (empty_model.match(frame), model.match(frame)),
        (model.predict(frame[:0]), model.predict(frame)),
        (empty_model.predict(frame), model.predict(frame)),
        (empty_model.timings(), model.timings()),
        (empty_model.timings(rules=empty_model.rules), model.timings(rules=model.rules)),
        (model.transform(frame[:0]), model.transform(frame)),
    ):
        assert_frame_equal(empty, full[:0])
    assert empty_model.transform(frame).shape == (4, 0)


def test_transform_keeps_ids_and_groups_of_unseen_items():
    model = parse_table("A@1 B@2").seq.mine(**COLUMNS)
    new_frame = pd.DataFrame({"group": ["007", "007", "7"], "time": [1, 2, 1], "item": ["A", "B", "unseen"]})
    features = model.transform(new_frame)
    assert features.index.tolist() == ["007", "7"]
    assert set(features.dtypes) == {pd.SparseDtype(bool, False)}
    assert features.sparse.to_dense().to_numpy().tolist() == [[True] * 3, [False] * 3]


def test_column_sums_are_the_counts():
    frame = parse_table(PAPER)
    model = frame.seq.mine(**COLUMNS, min_count=1)
    features = model.transform(frame)
    assert features.sum().tolist() == model.sequences["count"].tolist()
    assert features.mean().tolist() == model.sequences["support"].tolist()


def test_composite_groups_row_labels_and_column_name_collisions():
    frame = pd.DataFrame({"rank": [1, 1], "row": ["x", "x"], "t": [1, 2], "what": ["A", "B"]}, ["p", "q"])
    model = frame.seq.mine(group=["rank", "row"], order="t", item="what")
    assert list_rows(model.match(frame, "{A} -> {B}"), ["rank", "group_row", "row"]) == [
        (1, "x", "p"),
        (1, "x", "q"),
    ]
    assert list_rows(model.predict(frame, at=1), ["group_rank", "row", "rank"]) == [(1, "x", 1)]
    assert model.transform(frame).index.names == ["rank", "row"]


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        ("FRAME_ROWS", lambda model, frame: model.match(frame)),
        ("FRAME_ROWS", lambda model, frame: model.timings()),
        ("FRAME_ROWS", lambda model, frame: model.timings(rules=model.rules)),
        ("FRAME_ROWS", lambda model, frame: model.predict(frame)),
        ("CELLS", lambda model, frame: model.predict(frame)),
        ("CELLS", lambda model, frame: model.transform(frame)),
        ("FRAME_COLUMNS", lambda model, frame: model.transform(frame)),
    ],
)
def test_each_call_enforces_its_limit(limit, call, monkeypatch):
    frame = parse_table(PAPER)
    model = frame.seq.mine(**COLUMNS, min_count=2)
    assert len(model.rules)
    monkeypatch.setattr(seqframe.limits, limit, 3)
    with pytest.raises(seqframe.LimitError, match=rf"{limit}.*\. (Select|Decrease)"):
        call(model, frame)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"top": 0}, ValueError, "top must be an integer >= 1"),
        ({"top": "3"}, TypeError, "top must be an integer"),
        ({"at": "soon"}, ValueError, "at='soon'"),
        ({"item": ["item", "label"]}, ValueError, "item names 2 column"),
    ],
)
def test_predict_errors_name_the_invalid_argument(arguments, error, message):
    frame = parse_table("A@1 B@2", labels=["x"])
    with pytest.raises(error, match=message):
        frame.seq.mine(**COLUMNS).predict(frame, **arguments)


def test_sequences_and_rules_are_mutually_exclusive():
    model = parse_table("A@1 B@2").seq.mine(**COLUMNS)
    with pytest.raises(ValueError, match="not both"):
        model.timings(model.sequences, rules=model.rules)


@pytest.mark.parametrize(
    ("extension_type", "matching_groups", "open_groups"),
    [(LEAD_STEP, [1, 2], [3, 4, 5]), (LEAD_STEP + ADJACENT_FLAG, [1], [3, 4]), (I_STEP, [3], [])],
)
def test_rules_with_other_producers_extension_types(extension_type, matching_groups, open_groups):
    frame = parse_table("A@1 B@2; A@1 x@2 B@3; {A,B}@1; A@1; A@1 x@2")
    original = evaluate_rule(frame)
    rules = original._state.rule_rows._replace(extension_type=np.array([extension_type], np.int8))
    model = seqframe.SequenceModel(ModelState(original._state.context, original._state.pattern_rows, rules))
    assert model.match(frame, rules=model.rules)["group"].unique().tolist() == matching_groups
    assert model.predict(frame)["group"].tolist() == open_groups
    assert len(model.rules_with(starts_with="B", ends_with="A")) == (extension_type == I_STEP)
