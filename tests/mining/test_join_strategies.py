"""The join strategies compared with each other, on tables too large for the naive reference."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import seqframe
from seqframe._mining import searcher
from seqframe._mining.closed_patterns import closure_strategies
from seqframe._mining.joins import cost_model
from seqframe._mining.joins.workspace import Int32, make_record_dtype
from seqframe._mining.planning import database_reduction
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.scheduling import scheduler, workspace_allocation
from seqframe._mining.scheduling.search_monitor import SearchMonitor

# (BITMAP_BIAS, PACKED_BIAS) that force a strategy wherever it applies, or mix scans with block bitmaps.
SCANS = (0, 0)
BLOCKS = (1e9, 0)
PACKED = (1e9, 1e9)
MOSTLY_SCANS = (0.5, 0)
MOSTLY_BLOCKS = (3, 0)


def force_strategy(monkeypatch, biases, slice_work=10**7):
    """Set the cost model's biases and the work per kernel call."""
    monkeypatch.setattr(cost_model, "BITMAP_BIAS", biases[0])
    monkeypatch.setattr(cost_model, "PACKED_BIAS", biases[1])
    monkeypatch.setattr(scheduler, "SLICE_WORK", slice_work)


def observe_batches(monkeypatch, measure):
    """Return a list that receives `measure(n_nodes, workspace)` after each kernel call."""
    measurements = []
    record_batch = SearchMonitor.record_batch

    def record_and_measure(monitor, n_nodes, workspace):
        measurements.append(measure(n_nodes, workspace))
        record_batch(monitor, n_nodes, workspace)

    monkeypatch.setattr(SearchMonitor, "record_batch", record_and_measure)
    return measurements


def draw_table(seed):
    """Return a labelled table of up to 10,000 rows, with random dimensions and skewed item frequencies."""
    choose = random.Random(seed).choice
    rng = np.random.default_rng(seed)
    n_groups = choose([3, 20, 300])
    length = choose([4, 12, 30, 70, 200])
    n_items = choose([2, 5, 20, 200])
    width = choose([1, 2, 5])
    n_rows = min(n_groups * length * width // 2 + 5, 10_000)
    frame = pd.DataFrame(
        {
            "group": rng.integers(0, n_groups, n_rows),
            "time": rng.integers(0, length * choose([1, 3]), n_rows),
            "item": (n_items * rng.random(n_rows) ** 2).astype(int),
        }
    )
    if width == 1:
        frame = frame.drop_duplicates(["group", "time"])
    return frame.assign(label=frame["group"] % 3)


def draw_arguments(seed):
    """Return a random subset of the time bounds and `label`, as arguments of `mine`."""
    rng = random.Random(-seed - 1)
    choices = {
        "min_gap": [2, 5],
        "max_gap": [5, 20, 80],
        "window": [3, 10, 40, 100],
        "max_skip": [0, 2, 70],
        "label": ["label"],
    }
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.3}


def draw_similar_groups(seed):
    """Return noisy copies of one group, where many patterns share their end events, and a `min_count`."""
    rng = np.random.default_rng(seed)
    length = rng.choice([12, 17])
    n_groups = rng.choice([6, 400])
    time = np.sort(rng.integers(0, length, length)) if seed % 3 == 0 else np.arange(length)
    template = pd.DataFrame({"time": time, "item": rng.integers(0, rng.choice([5, 60]), length)})
    frame = pd.concat([template.assign(group=k, label=k % 2) for k in range(n_groups)], ignore_index=True)
    return frame[(rng.random(len(frame)) < 0.7) | (frame["time"] < length // 2)], n_groups // 3


def mine_model(frame, **arguments):
    """Mine a table with the columns group, time and item."""
    return seqframe.mine(frame, "group", "time", "item", progress=False, **arguments)


def mine_sequences(frame, **arguments):
    """Return the `sequences` of `mine_model`."""
    return mine_model(frame, **arguments).sequences


@pytest.mark.parametrize("seed", range(120))
def test_all_join_strategies_give_the_same_result(seed, monkeypatch):
    frame = draw_table(seed)
    arguments = draw_arguments(seed) | {"max_items": 4}
    expected = mine_sequences(frame, top=1500, **arguments)
    if "label" in arguments:
        arguments["top"] = 1500
    else:  # very many patterns may tie with the last row
        arguments["min_count"] = int(expected["count"].min()) + 1
        expected = expected[expected["count"] >= arguments["min_count"]]
    for setting in (SCANS,), (BLOCKS,), (PACKED,), (MOSTLY_SCANS, 3000), (MOSTLY_BLOCKS, 3000):
        force_strategy(monkeypatch, *setting)
        assert_frame_equal(mine_sequences(frame, threads=3, **arguments), expected)


@pytest.mark.parametrize("seed", range(36))
def test_subtree_cache_does_not_change_the_result(seed, monkeypatch):
    frame, min_count = draw_similar_groups(seed)
    arguments = draw_arguments(seed)
    arguments["min_count"] = min_count // 2 + 1 if "label" in arguments else min_count
    cache_positions = observe_batches(monkeypatch, lambda _, workspace: workspace.state.cache_position)
    with monkeypatch.context() as patch:
        patch.setattr(SearchPlan, "has_prefix_independent_subtrees", False)
        expected = mine_sequences(frame, **arguments)
    assert not any(cache_positions)
    for setting in (SCANS,), (BLOCKS,), (PACKED,), (MOSTLY_SCANS, 20_000):
        force_strategy(monkeypatch, *setting)
        assert_frame_equal(mine_sequences(frame, threads=3, **arguments), expected)


def test_subtree_cache_expands_identical_groups_once_per_item(monkeypatch):
    frame = pd.DataFrame({"group": np.arange(42) // 14, "time": np.arange(42), "item": np.arange(42) % 14})
    cache_positions = observe_batches(monkeypatch, lambda _, workspace: workspace.state.cache_position)
    assert len(mine_sequences(frame, min_count=3)) == 2**14 - 1
    assert 0 < max(cache_positions) < 14 * 20


@pytest.mark.parametrize("seed", range(60))
def test_minimum_size_pruning_is_exact_and_independent_of_thread_count(seed, monkeypatch):
    frame = draw_table(seed)
    arguments = draw_arguments(seed) | {"max_items": 6}
    arguments.pop("label", None)
    arguments["min_count"] = int(mine_sequences(frame, top=4000, **arguments)["count"].min()) + 1
    name, minimum = random.Random(seed).choice([("length", 2), ("length", 3), ("length", 5), ("items", 5)])
    unpruned = mine_sequences(frame, **arguments)
    expected = unpruned[unpruned["length" if name == "length" else "n_items"] >= minimum]
    batch_sizes = observe_batches(monkeypatch, lambda n_nodes, _: n_nodes)
    for biases in SCANS, BLOCKS, PACKED, MOSTLY_SCANS:
        force_strategy(monkeypatch, biases, 3000)
        visited_counts = set()
        for threads in 1, 3:
            batch_sizes.clear()
            actual = mine_sequences(frame, threads=threads, **arguments, **{f"min_{name}": minimum})
            assert_frame_equal(actual.reset_index(drop=True), expected.reset_index(drop=True))
            visited_counts.add(sum(batch_sizes))
        assert len(visited_counts) == 1


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("only", ["closed", "maximal"])
def test_backscan_equals_postfilter(seed, only, monkeypatch):
    frame = draw_table(seed).query("group < 25").groupby("group").head(14)
    arguments = {"only": only, "min_count": 2, **random.Random(seed).choice([{}, {"label": "label"}])}
    used_backscan = []
    search_depth_first = scheduler.search_depth_first

    def record_strategy(database, constraints, workspace, nodes, policy, only, *rest):
        used_backscan.append(only is not None)
        search_depth_first(database, constraints, workspace, nodes, policy, only, *rest)

    monkeypatch.setattr(scheduler, "search_depth_first", record_strategy)
    monkeypatch.setattr(closure_strategies, "run_first_completed", lambda postfilter, *_: postfilter())
    expected = mine_sequences(frame, **arguments)
    assert not any(used_backscan)
    n_postfilter_calls = len(used_backscan)
    monkeypatch.setattr(closure_strategies, "run_first_completed", lambda _, backscan, __: backscan())
    assert_frame_equal(mine_sequences(frame, **arguments), expected)
    assert all(used_backscan[n_postfilter_calls:])


@pytest.mark.parametrize("arguments", [{}, {"max_gap": 3}, {"label": "label"}, {"contains": 1}])
def test_threshold_estimated_from_a_biased_sample_gives_an_exact_result(arguments):
    rng = np.random.default_rng(0)
    group = np.arange(120_000) // 12
    items = (40 * rng.random(len(group)) ** 2).astype(int)
    items[group % 8 == 0] %= 5  # the sampled groups differ from the rest
    frame = pd.DataFrame(
        {"group": group, "time": np.arange(len(group)), "item": items, "label": group % 3 == 0}
    )
    model = mine_model(frame, **arguments)
    assert_frame_equal(model.sequences, mine_sequences(frame, min_count=model.min_count, **arguments))
    assert 8_000 < (model.sequences["n_items"] > 1).sum() <= 10_000
    if "label" not in arguments:
        assert (
            mine_sequences(frame, min_count=model.min_count - 1, **arguments)["n_items"] > 1
        ).sum() > 10_000
        assert_frame_equal(mine_sequences(frame, top=500, **arguments), model.sequences.head(500))


@pytest.mark.parametrize("arguments", [{}, {"max_gap": 3}, {"window": 9, "label": "label"}, {"ends_with": 1}])
def test_sorting_groups_by_length_does_not_change_the_result(arguments, monkeypatch):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(30_000), rng.geometric(0.12, 30_000))
    items = rng.integers(0, 30, len(group))
    frame = pd.DataFrame(
        {"group": group, "time": np.arange(len(group)) // 2, "item": items, "label": group % 2}
    )
    mined = mine_sequences(frame, min_count=100, threads=2, **arguments)
    bounds = {name: arguments[name] for name in {"max_gap", "window"} & set(arguments)}
    recounted = frame.seq.evaluate(mined, group="group", order="time", item="item", **bounds)
    assert recounted.sequences["count"].tolist() == mined["count"].tolist()
    monkeypatch.setattr(database_reduction, "_MIN_EVENTS_TO_SORT", len(frame))
    assert_frame_equal(mine_sequences(frame, min_count=100, threads=1, **arguments), mined)


@pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")  # some tables have rows without a group
def test_public_tables_match_the_checksums_of_reference_cspade(shared):
    workloads = json.loads((shared / "bench/workloads.json").read_text())
    for name, workload in workloads.items():
        if "data" in workload:
            mined = seqframe.mine(
                shared / f"data/{workload['data']}.parquet", progress=False, **workload["mine"]
            ).sequences
            count = mined["count"]
            checksums = [len(count), count.sum(), count @ mined["length"], count @ mined["n_items"]]
            assert checksums == workload["answer"], name


def test_item_counters_are_reset_before_they_overflow(monkeypatch):
    frame = draw_table(3)
    allocate_workspace = workspace_allocation.allocate_workspace

    def allocate_near_overflow(database):
        workspace = allocate_workspace(database)
        workspace.state.counter_base = 2**31 - 2_000
        return workspace

    monkeypatch.setattr(cost_model, "BITMAP_BIAS", 0)
    expected = mine_sequences(frame, top=3000)
    monkeypatch.setattr(workspace_allocation, "allocate_workspace", allocate_near_overflow)
    assert_frame_equal(mine_sequences(frame, top=3000), expected)


@pytest.mark.parametrize("threshold", [{"min_count": 2}, {"top": 50}, {}])
def test_counting_items_by_class_in_batches_does_not_change_the_result(threshold, monkeypatch):
    rng = np.random.default_rng(0)
    group = np.arange(3_000) // 5
    items = np.where(rng.random(len(group)) < 0.5, rng.integers(0, 40, len(group)), 40 + group // 2)
    frame = pd.DataFrame({"group": group, "time": np.arange(len(group)), "item": items, "label": group % 20})
    expected = mine_model(frame, label="label", **threshold).class_rules
    monkeypatch.setattr(searcher, "_MAX_COUNT_CELLS", 100)
    assert_frame_equal(mine_model(frame, label="label", **threshold).class_rules, expected)


def test_record_dtype_has_the_declared_field_widths():
    class Record:
        wide: int
        narrow: Int32

    dtype = make_record_dtype(Record)
    assert [(name, dtype[name]) for name in dtype.names] == [("wide", np.int64), ("narrow", np.int32)]


@pytest.mark.parametrize("field_type", [float, bool, np.int16, str])
def test_record_dtype_rejects_an_unsupported_field_type(field_type):
    class Record:
        weight: field_type

    with pytest.raises(TypeError, match=r"Record\.weight must be annotated as int or Int32"):
        make_record_dtype(Record)
