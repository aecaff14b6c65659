"""`session`, `outcome`, `first` and `collapse`, compared with naive preprocessing and naive mining."""

import pickle
import random
from functools import cache

import pandas as pd
import pytest

import seqframe
from seqframe import DataWarning
from seqframe.cli import main
from tests import naive, naive_application, naive_preprocessing
from tests.support import tables
from tests.support.assertions import assert_model, get_sequence_counts, list_rows
from tests.support.tables import COLUMNS, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def draw_preprocessing(rng, frame):
    """Return a random non-empty subset of the preprocessing arguments, with values that suit `frame`."""
    items = sorted(set(frame["item"].dropna()))
    choices = {
        "session": rng.choice([0, 1, 2, 2, 3, 5]),
        "outcome": rng.choice([rng.choice(items), rng.sample(items, min(2, len(items))), items[-1]]),
        "first": rng.choice([0, 1, 2, 4, 7]),
        "collapse": True,
    }
    return {name: choices[name] for name in rng.sample(sorted(choices), rng.choice([1, 1, 2, 2, 3, 4]))}


def preprocess_naively(frame, preprocessing):
    """Return the preprocessed `frame` as a table for `naive`, with (group, session) as the group id."""
    preprocessed = naive_preprocessing.preprocess_table(frame, **preprocessing)
    preprocessed["group"] = list_rows(preprocessed, ["group", "session"])
    return preprocessed.assign(label=preprocessed["outcome"]) if "outcome" in preprocessing else preprocessed


@cache
def build_case(seed):
    """Return a random table, its preprocessing arguments, its other arguments and the expected model."""
    rng = random.Random(seed)
    while True:
        frame = (tables.draw_small_table if seed % 8 else tables.draw_many_groups_table)(rng)
        preprocessing = draw_preprocessing(rng, frame)
        if "session" in preprocessing and rng.random() < 0.5:  # a class for each session
            sessions = naive_preprocessing.preprocess_table(frame, session=preprocessing["session"])[
                "session"
            ]
            frame["label"] = ((frame["group"] + sessions) % 2).map({0: "x", 1: "y"})
        preprocessed = preprocess_naively(frame, preprocessing)
        if len(preprocessed):
            break
    arguments = tables.draw_arguments(rng, preprocessed, 4)
    classes = {"label": "label"} if "outcome" in preprocessing else {}
    if classes and not arguments.keys() & {"min_count", "min_support", "top"}:
        arguments["min_count"] = 2
    expected = naive.Model(preprocessed, **arguments | classes)
    return (
        frame,
        preprocessing,
        {name: arguments[name] for name in arguments if name not in classes},
        expected,
    )


def mine_case(seed, data=None):
    """Mine the case `build_case(seed)`, on `data` instead of its table if given."""
    frame, preprocessing, arguments, _ = build_case(seed)
    print(preprocessing, arguments)  # shown if the test fails
    return seqframe.mine(frame if data is None else data, **COLUMNS, **preprocessing, **arguments)


@pytest.mark.parametrize("seed", range(150))
def test_random_preprocessing_matches_the_reference(seed):
    assert_model(mine_case(seed), build_case(seed)[3])


TIME_UNITS = {
    "tenths": (lambda time: time * 0.1 + 7, lambda span: span / 10),
    "huge": (lambda time: time * 2**57, lambda span: span * 2**57),
    "days": (lambda time: pd.Timestamp("2024-02-27") + pd.to_timedelta(time, unit="D"), "{}D".format),
}


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("unit", TIME_UNITS)
def test_result_is_independent_of_the_time_unit(seed, unit):
    frame, preprocessing, _, _ = build_case(seed)
    to_time, to_span = TIME_UNITS[unit]
    spans = {name: to_span(preprocessing[name]) for name in preprocessing.keys() & {"session", "first"}}
    common = COLUMNS | preprocessing | {"min_count": 1, "max_items": 3}
    model = frame.assign(time=to_time(frame["time"])).seq.mine(**common | spans)
    pd.testing.assert_frame_equal(model.sequences, frame.seq.mine(**common).sequences)


ROUND_TRIPS = {
    "mined": lambda model: model,
    "pmml": lambda model: seqframe.read_pmml(model.to_pmml()),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
}


@pytest.mark.parametrize("seed", range(45))
def test_model_preprocesses_new_data(seed):
    """The new table has items that the model lacks, and may not contain the outcome."""
    _, preprocessing, arguments, _ = build_case(seed)
    model = mine_case(seed)
    if model.sequences.empty:
        return
    model = list(ROUND_TRIPS.values())[seed % 3](model)
    rng = random.Random(f"new {seed}")
    new_frame = tables.draw_small_table(rng)
    new_frame["item"] = new_frame["item"].replace(dict(zip(rng.sample("abcde", 2), "yz", strict=True)))
    preprocessed = preprocess_naively(new_frame, preprocessing)
    groups = naive.build_groups(preprocessed, arguments)
    bounds = naive.Bounds.from_arguments(arguments)
    keys = ["group", "session"][: 1 + ("session" in preprocessing)]
    patterns = model.sequences.head(12)

    features = model.transform(new_frame, patterns)
    assert list_rows(features.index.to_frame(), keys) == [key[: len(keys)] for key in groups]
    expected = []
    for pattern_id, text in patterns["sequence"].items():
        occurrences = [
            naive_application.find_occurrence(group, naive.parse_pattern(text), bounds)
            for group in groups.values()
        ]
        assert features[text].tolist() == [bool(occurrence) for occurrence in occurrences]
        for (key, group), events in zip(groups.items(), occurrences, strict=True):
            for itemset, event_index in zip(naive.parse_pattern(text), events or (), strict=False):
                event = preprocessed[
                    preprocessed["group"].isin([key]) & (preprocessed["time"] == group.times[event_index])
                ]
                for item in itemset:
                    row = min(event.index[event["item"] == item], default=event.index.min())
                    expected.append((pattern_id, *key[: len(keys)], item, group.times[event_index], row))
    assert (
        list_rows(model.match(new_frame, patterns), ["sequence_id", *keys, "item", "time", "row"]) == expected
    )


@pytest.mark.parametrize("seed", range(20))
def test_pmml_preserves_preprocessing_and_classes(seed):
    model = mine_case(seed)
    if not model.sequences.empty:
        reloaded = seqframe.read_pmml(model.to_pmml())
        assert reloaded.summary().splitlines()[2:4] == model.summary().splitlines()[2:4]
        if build_case(seed)[3].get("label"):
            pd.testing.assert_frame_equal(reloaded.class_rules, model.class_rules)


@pytest.fixture
def to_dask(monkeypatch):
    """Yield a function that converts a frame to three Dask partitions, computed in this process."""
    dask = pytest.importorskip("dask")
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("seqframe._dask.shuffle._choose_partition_count", lambda *_: 3)
    with dask.config.set(scheduler="sync"):
        yield lambda frame: dd.from_pandas(frame, npartitions=3)


@pytest.mark.parametrize("seed", range(14))
def test_random_preprocessing_on_dask_matches_the_reference(seed, to_dask):
    frame, _, _, expected = build_case(seed)
    model = mine_case(seed, to_dask(frame))
    assert_model(model, expected)
    if seed < 5:
        dask_matches, local_matches = (
            model.match(data, model.sequences.head(5)) for data in (to_dask(frame), frame)
        )
        assert sorted(list_rows(dask_matches.compute(), local_matches.columns)) == sorted(
            list_rows(local_matches, local_matches.columns)
        )


def test_outcome_matches_the_display_name_of_the_whole_table(to_dask):
    frame = parse_table("; ".join(["a@1 p@2"] * 9 + ["a@1 b@2"] * 3))
    frame["name"] = frame["item"].replace({"p": "Paid"}).mask(frame["group"] < 5, frame["item"] + "?")
    for data in frame, to_dask(frame):
        model = data.seq.mine(**COLUMNS, names="name", outcome="Paid", min_count=1)
        actual = model.class_rules.query("sequence == '{a}'")
        assert dict(list_rows(actual, ["label", "count"])) == {True: 9, False: 3}
        for round_trip in ROUND_TRIPS.values():
            assert round_trip(model).match(parse_table("p@1 a@2; a@1 p@2"), "{a}")["group"].tolist() == [2]


def test_invalid_outcome_raises(to_dask):
    frame = parse_table("a@1 paid@2; a@1 b@2")
    for data in frame, to_dask(frame):
        with pytest.raises(ValueError, match=r"outcome: there is no item 'payed'. Did you mean 'paid'"):
            data.seq.mine(**COLUMNS, outcome="payed")
        with pytest.raises(ValueError, match="not super-items"):
            data.seq.mine(**COLUMNS, outcome="either", super_items={"either": ["b", "paid"]})
        with pytest.raises(ValueError, match=r"No groups remain to mine. Dropped 2 group.* first event"):
            data.seq.mine(**COLUMNS, outcome="a")


def test_groups_that_start_with_the_outcome_are_dropped():
    frame = parse_table("x@1 a@2; {a,x}@1; a@1 {b,x}@2 c@3; a@1 b@2")
    with pytest.warns(DataWarning, match=r"Dropped 2 group\(s\) whose outcome occurs in their first"):
        model = frame.seq.mine(**COLUMNS, outcome="x", min_count=1)
    assert (model.n_groups, get_sequence_counts(model)) == (2, {"{a}": 2, "{b}": 1, "{a} -> {b}": 1})
    assert "outcome=['x']" in model.summary()


def test_single_class_emits_a_warning():
    with pytest.warns(DataWarning, match="occurs in all of the remaining groups"):
        parse_table("a@1 x@2; b@1 x@5").seq.mine(**COLUMNS, outcome="x")


def test_labels_are_assigned_per_session():
    frame = parse_table("a@1 b@2 a@9; a@1").assign(device=["phone", None, "desk", "desk"])
    model = frame.seq.mine(**COLUMNS, session=3, label="device", min_count=1, max_items=1)
    actual = set(list_rows(model.class_rules, ["sequence", "label", "count"]))
    assert actual == {("{a}", "desk", 2), ("{a}", "phone", 1), ("{b}", "phone", 1)}
    with pytest.raises(ValueError, match=r"label='device' varies within group \(1, 0\)"):
        frame.seq.mine(**COLUMNS, session=10, label="device")
    with pytest.raises(ValueError, match=r"label='device' is missing for 1 group\(s\), such as \(1, 1\)"):
        frame.seq.mine(**COLUMNS, session=0, label="device")


@pytest.mark.parametrize("round_trip", ROUND_TRIPS)
def test_session_works_without_group(round_trip):
    log = parse_table("a@1 b@2 a@10 b@11 b@30").drop(columns="group")
    model = ROUND_TRIPS[round_trip](log.seq.mine(order="time", item="item", session=5, min_count=2))
    assert (model.n_groups, get_sequence_counts(model)) == (3, {"{b}": 3, "{a}": 2, "{a} -> {b}": 2})
    assert model.transform(log)["{a}"].to_dict() == {0: True, 1: True, 2: False}
    assert list_rows(model.match(log, "{a}"), ["session", "time", "row"]) == [(0, 1, 0), (1, 10, 2)]
    assert list_rows(model.predict(log.head(3)), ["session", "consequent"]) == [(1, "{b}")]


@pytest.mark.parametrize("round_trip", ROUND_TRIPS)
def test_columns_named_session_and_outcome_keep_their_names(round_trip):
    frame = parse_table("a@1 x@2 a@9; b@1").rename(columns={"group": "session", "item": "outcome"})
    model = ROUND_TRIPS[round_trip](
        frame.seq.mine("session", "time", "outcome", session=3, outcome="x", min_count=1)
    )
    assert list_rows(model.match(frame, "{a}"), ["session", "session_", "time"]) == [(1, 0, 1), (1, 1, 9)]
    assert set(model.class_rules["label"]) == {False, True}


def test_preprocessing_applies_after_freq():
    times = pd.to_datetime(["2024-01-01 08:00", "2024-01-02 23:00", "2024-01-03 09:00", "2024-01-03 10:00"])
    frame = pd.DataFrame({"group": 1, "time": times, "item": list("aaab")})
    model = frame.seq.mine(**COLUMNS, freq="D", session="1D", collapse=True, min_count=1, only="maximal")
    assert get_sequence_counts(model) == {"{a} -> {a, b}": 1}


def test_collapsed_run_keeps_the_position_of_its_first_row():
    frame = parse_table("a@1 a@2 a@3 b@4 c@5")
    model = frame.seq.mine("group", item="item", collapse=True, first=3, min_count=1)
    assert model.match(frame, "{a} -> {b}")["time"].tolist() == [0, 3]
    assert "{c}" not in get_sequence_counts(model)
    with pytest.raises(ValueError, match="session needs order="):
        frame.seq.mine("group", item="item", session=2)


def test_input_frame_is_not_modified():
    frame = pd.DataFrame({"group": 0, "time": range(4), "item": [0, 0, 1, 1]}).astype({"item": "int32"})
    original = frame.copy(deep=True)
    frame.seq.mine(**COLUMNS, collapse=True, min_count=1)
    pd.testing.assert_frame_equal(frame, original)


def test_evaluate_and_cli_apply_preprocessing(tmp_path):
    frame = parse_table("a@1 a@2 b@3 x@4 a@20 b@21; a@1 b@9")
    preprocessing = {"session": 5, "outcome": "x", "collapse": True}
    model = frame.seq.evaluate(["{a} -> {b}", "{a} -> {a}", "{x}"], **COLUMNS, **preprocessing)
    assert (model.n_groups, get_sequence_counts(model)) == (4, {"{a} -> {b}": 2, "{a} -> {a}": 0, "{x}": 0})
    frame.to_csv(tmp_path / "log.csv", index=False)
    flags = "--group group --order time --item item --session 5 --outcome x --collapse --min-count 1"
    main(["mine", str(tmp_path / "log.csv"), *flags.split(), "-o", str(tmp_path / "model.pmml")])
    expected = frame.seq.mine(**COLUMNS, **preprocessing, min_count=1)
    assert get_sequence_counts(seqframe.read_pmml(tmp_path / "model.pmml")) == get_sequence_counts(expected)
