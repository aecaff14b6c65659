"""Closed and maximal patterns by postfilter, by BackScan and by both in time slices."""

import random
from functools import cache

import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe import TooManySequencesError
from seqframe._mining.scheduling.search_monitor import SearchMonitor
from tests import naive
from tests.support import tables
from tests.support.assertions import assert_sequences
from tests.support.tables import mine_table, repeat_group

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")

RUN_FIRST_COMPLETED = "seqframe._mining.closed_patterns.closure_strategies.run_first_completed"


def run_backscan_first(postfilter, backscan, recoverable):
    try:
        return backscan()
    except recoverable:
        return postfilter()


@pytest.fixture(params=["postfilter", "backscan", "time_sliced"])
def closure_strategy(request, monkeypatch):
    """Force a strategy, because a small search would finish within the first time slice."""
    if request.param == "backscan":
        monkeypatch.setattr(RUN_FIRST_COMPLETED, run_backscan_first)
    else:
        monkeypatch.setattr(
            "seqframe._jit.time_slicing.TIME_SLICE_WORK", 1e18 if request.param == "postfilter" else 0
        )


@cache
def build_case(seed):
    rng = random.Random(seed)
    frame, arguments = tables.draw_case(seed, "small" if seed % 12 else "crowded")
    unsupported = {*naive.Bounds._fields, "prune_pure", "prune_implied", "per"}
    arguments = {name: value for name, value in arguments.items() if name not in unsupported}
    arguments["only"] = "closed" if "top" in arguments else rng.choice(["closed", "maximal"])
    return frame, arguments, naive.Model(frame, **arguments)


@pytest.mark.parametrize("seed", range(120))
def test_each_strategy_matches_the_reference(seed, closure_strategy):
    frame, arguments, expected = build_case(seed)
    assert_sequences(mine_table(frame, **arguments), expected)


@pytest.mark.parametrize("seed", range(30))
def test_preemption_and_work_sharing_do_not_change_the_result(seed, closure_strategy, interrupted):
    frame, arguments, expected = build_case(seed)
    assert_sequences(mine_table(frame, **arguments, **interrupted), expected)


@pytest.mark.parametrize("seed", range(12))
def test_the_strategies_agree_on_tables_too_large_for_the_reference(seed, monkeypatch):
    """The groups are noisy copies of one pattern, so BackScan prunes much of the search."""
    rng = np.random.default_rng(seed)
    pattern = pd.DataFrame(
        {"time": np.sort(rng.integers(0, 4 + 3 * seed, 16)), "item": rng.integers(0, 9, 16)}
    )
    frame = pd.concat([pattern.assign(group=k, label=k % 2) for k in range(14)]).sample(
        frac=0.9, random_state=seed
    )
    frame.loc[rng.random(len(frame)) < 0.1, "item"] = 3
    arguments = {
        "min_count": 3,
        "only": ("closed", "maximal")[seed % 2],
        "label": "label" if seed % 3 else None,
    }
    monkeypatch.setattr(RUN_FIRST_COMPLETED, lambda first, *_: first())
    expected = mine_table(frame, **arguments).sequences
    monkeypatch.setattr(
        RUN_FIRST_COMPLETED,
        lambda _, second, __: second(),
    )
    pd.testing.assert_frame_equal(mine_table(frame, **arguments).sequences, expected)


INACTIVE_BOUNDS = {
    "max_gap": 39,
    "max_skip": 38,
    "window": 39,
    "min_gap": 1,
    "max_length": 40,
    "max_items": 40,
    "max_width": 1,
}


@pytest.mark.parametrize("only", ["closed", "maximal"])
@pytest.mark.parametrize(
    "bounds",
    [{name: value} for name, value in INACTIVE_BOUNDS.items()]
    + [INACTIVE_BOUNDS, INACTIVE_BOUNDS | {"top": 5}],
)
def test_an_inactive_bound_does_not_change_the_result(only, bounds):
    actual = mine_table(
        repeat_group(3, np.arange(40)), min_count=2, only=only, max_sequences=10**4, **bounds
    ).sequences
    assert actual[["count", "length"]].to_numpy().tolist() == [[3, 40]]


@pytest.mark.parametrize("bound", ["max_length", "max_items", "max_width"])
@pytest.mark.parametrize("limit", [20, 39])
def test_backscan_never_outputs_a_pattern_that_exceeds_a_size_limit(bound, limit):
    frame = repeat_group(3, np.arange(40), 0 if bound == "max_width" else None)
    with pytest.raises(TooManySequencesError, match="10,000"):
        mine_table(frame, min_count=2, only="closed", max_sequences=10**4, **{bound: limit})


@pytest.mark.parametrize("threshold", [{"min_count": 2}, {"top": 2}, {}])
def test_infrequent_items_are_not_tested_for_implications(threshold, monkeypatch):
    monkeypatch.setattr(seqframe.limits, "STEPS", 10_000)
    frame = pd.concat([repeat_group(9, [-1, -2], 0), repeat_group(1, np.arange(500), 1)])
    assert mine_table(frame, prune_implied=True, **threshold).sequences["n_items"].tolist() == [1, 1]


def build_leave_one_out_table(n_groups, n_items):
    """Return groups that each omit a different item, so that every subset of the items is closed."""
    return pd.concat(
        repeat_group(1, np.delete(np.arange(n_items), k % n_items)).assign(group=k) for k in range(n_groups)
    )


def test_probes_abort_only_a_search_that_exceeds_max_sequences(monkeypatch):
    monkeypatch.setattr("seqframe._mining.closed_patterns.size_estimation.PROBE_DELAY_WORK", -1e18)
    monkeypatch.setattr("seqframe._mining.closed_patterns.size_estimation._MAX_PROBES", 200)
    monkeypatch.setattr(
        RUN_FIRST_COMPLETED,
        lambda _, second, __: second(),
    )
    with pytest.raises(TooManySequencesError) as caught:
        mine_table(build_leave_one_out_table(40, 40), min_count=2, only="closed", max_sequences=20_000)
    assert caught.traceback[-1].path.name == "size_estimation.py"
    assert (
        len(
            mine_table(
                build_leave_one_out_table(12, 12), min_count=1, only="closed", max_sequences=4094
            ).sequences
        )
        == 4094
    )


def test_top_closed_patterns_are_found_without_searching_at_low_thresholds(monkeypatch):
    rng = np.random.default_rng(0)
    batch_sizes = []
    record_batch = SearchMonitor.record_batch
    frame = pd.DataFrame(
        {"group": np.arange(6000) // 60, "time": np.arange(6000), "item": rng.integers(0, 4, 6000)}
    )
    monkeypatch.setattr("seqframe._jit.time_slicing.TIME_SLICE_WORK", 1e18)
    monkeypatch.setattr(
        SearchMonitor,
        "record_batch",
        lambda monitor, n, *rest: batch_sizes.append(n) or record_batch(monitor, n, *rest),
    )
    actual = mine_table(frame, top=5000, only="closed").sequences
    assert sum(batch_sizes) < 10**6
    expected = mine_table(frame, min_count=int(actual["count"].min()), only="closed").sequences
    pd.testing.assert_frame_equal(actual, expected.head(5000))
