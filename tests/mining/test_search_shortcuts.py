"""The prunings and shortcuts that avoid slow searches, each compared with the reference."""

import random

import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe._jit.cancellation import add_checkpoint_hook
from seqframe._mining.planning import long_groups, threshold_search
from seqframe._mining.searcher import LocalSearcher
from tests import naive
from tests.mining.test_closed_patterns import (
    RUN_FIRST_COMPLETED,
    build_leave_one_out_table,
    run_backscan_first,
)
from tests.support.assertions import assert_model, assert_sequences
from tests.support.tables import COLUMNS, mine_table, repeat_group

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def draw_table(seed, group_sizes, n_times, n_items):
    """Return random rows, with `group_sizes[k]` of them in group k."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    times = rng.integers(0, np.repeat(np.broadcast_to(n_times, len(group_sizes)), group_sizes))
    items = [f"i{item:02}" for item in rng.integers(0, n_items, len(groups))]
    return pd.DataFrame({"group": groups, "time": times, "item": items, "label": groups % 2})


@pytest.fixture
def searched_plans(monkeypatch):
    """The plan and the number of groups of each search."""
    searches = []
    search = LocalSearcher._search_all_groups

    def record_search(searcher, plan, policy):
        searches.append((plan, searcher.database.n_groups))
        return search(searcher, plan, policy)

    monkeypatch.setattr(LocalSearcher, "_search_all_groups", record_search)
    return searches


@pytest.fixture
def splits_long_groups(monkeypatch):
    for name, value in {"MIN_LONG_GROUP_ROWS": 13, "MIN_LENGTH_RATIO": 1, "MIN_JOIN_RATIO": 0}.items():
        monkeypatch.setattr(long_groups, name, value)


@pytest.mark.parametrize("seed", range(40))
def test_short_runs_are_dropped_without_changing_sequences_or_rules(seed):
    rng = random.Random(seed)
    frame = draw_table(seed, [2, 3, 9, 9, 12, 12], 14, 3)
    arguments = {"min_length": rng.choice([2, 3, 4]), "min_count": 2, "max_items": 5}
    arguments |= rng.choice([{}, {"max_gap": 1}, {"max_gap": 2, "max_skip": 0}, {"window": 3}])
    arguments |= rng.choice(
        [{}, {"only": "closed"}, {"label": "label"}, {"max_lead": 5}, {"contains": ["i01"]}]
    )
    model, expected = mine_table(frame, **arguments), naive.Model(frame, **arguments)
    assert_sequences(model, expected)
    assert_model(model, expected)


@pytest.mark.parametrize("seed", range(60))
def test_long_groups_are_matched_instead_of_searched(seed, splits_long_groups, searched_plans, monkeypatch):
    rng = random.Random(seed)
    frame = draw_table(seed, [5] * 12 + [22, 22], [4] * 12 + [18, 18], 4)
    arguments = {"max_items": 3} | rng.choice([{"min_count": 4}, {"top": 9}, {"top": 25, "min_count": 4}, {}])
    arguments |= rng.choice([{}, {"max_gap": 2}, {"window": 3}, {"min_gap": 2}])
    arguments |= rng.choice(
        [{}, {"label": "label"}, {"min_length": 2}, {"ends_with": ["i01"]}, {"only": "closed"}]
    )
    if "label" in arguments and "top" not in arguments:  # the reference chooses no thresholds by class
        arguments["min_count"] = 4
    monkeypatch.setattr("seqframe._mining.automatic_selection.AUTO_MAX_PATTERNS", 20)
    assert_sequences(mine_table(frame, **arguments), naive.Model(frame, 20, **arguments))
    assert "min_count" not in arguments or 12 in [n_groups for _, n_groups in searched_plans]


@pytest.mark.parametrize("threshold", [{"min_support": 0.4}, {"top": 12}])
def test_a_long_group_adds_its_weight(threshold, request):
    frame = draw_table(0, [5] * 12 + [22], [4] * 12 + [18], 4).assign(
        weight=lambda rows: rows["group"] % 5 + 1
    )
    expected = mine_table(frame, weight="weight", max_items=3, **threshold).sequences
    request.getfixturevalue("splits_long_groups")
    pd.testing.assert_frame_equal(
        mine_table(frame, weight="weight", max_items=3, **threshold).sequences, expected
    )


@pytest.mark.parametrize("threshold", [{"min_count": 7}, {"top": 1}])
def test_a_relaxed_search_that_finds_too_many_patterns_is_replaced(threshold, splits_long_groups):
    """The long group lacks nearly all that the six other groups share."""
    frame = pd.concat([repeat_group(6, np.arange(12)), repeat_group(1, [3] * 30).assign(group=9)])
    assert mine_table(frame, max_sequences=100, **threshold).sequences["count"].tolist() == [7]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("unit", [{}, {"per": "event", "window": 1}], ids=["group", "event"])
def test_scans_of_large_baskets_skip_only_what_cannot_extend(seed, unit):
    frame = draw_table(seed, [75] * 5, 3, 30)
    arguments = {"min_count": 5 + 4 * bool(unit), "max_items": 3, "max_length": 1 + seed % 2, **unit}
    assert_sequences(mine_table(frame, **arguments), naive.Model(frame, **arguments))


@pytest.mark.parametrize("seed", range(30))
def test_the_closed_pattern_of_one_group_needs_no_search(seed, monkeypatch):
    monkeypatch.setattr(RUN_FIRST_COMPLETED, run_backscan_first)
    rng = random.Random(seed)
    frame = draw_table(seed, [7], 5, 4)
    arguments = {"only": rng.choice(["closed", "maximal"]), "min_count": 1}
    arguments |= rng.choice(
        [{}, {"exclude": [frame["item"][0]]}, {"min_length": 4}, {"min_items": 7}, {"max_items": 3}]
    )
    assert_sequences(mine_table(frame, **arguments), naive.Model(frame, **arguments))


def test_only_a_wide_closed_search_is_abandoned_for_its_work(monkeypatch):
    monkeypatch.setattr("seqframe._mining.automatic_selection._MAX_CLOSED_WORK", -(10**12))
    monkeypatch.setattr("seqframe._mining.scheduling.scheduler.SLICE_WORK", 1)
    monkeypatch.setattr("seqframe._mining.automatic_selection.AUTO_MAX_PATTERNS", 50)
    arguments = {"only": "closed", "max_sequences": 1_000}
    assert mine_table(repeat_group(3, np.arange(35)), **arguments).sequences["length"].tolist() == [35]
    blocks = np.arange(144).reshape(12, 12)
    frame = pd.concat(
        [repeat_group(1, blocks.ravel()), repeat_group(1, blocks[::-1].ravel()).assign(group=1)]
    )
    assert "max_items=1, chosen automatically" in repr(mine_table(frame, **arguments))
    monkeypatch.setattr("seqframe._mining.automatic_selection._MAX_CLOSED_WORK", 10**12)
    assert mine_table(frame, **arguments).sequences["length"].tolist() == [12] * 12


@pytest.mark.parametrize("seed", range(30))
def test_abandoned_searches_do_not_change_the_chosen_threshold(seed, monkeypatch):
    monkeypatch.setattr(threshold_search, "_choose_max_visits", lambda *_: 15)
    monkeypatch.setattr("seqframe._mining.automatic_selection.AUTO_MAX_PATTERNS", 20)
    frame = draw_table(seed, [8] * 20, 6, 4)
    arguments = {"max_items": 4, "min_length": 1 + seed % 3} | ({"top": 15} if seed % 5 < 2 else {})
    assert_sequences(mine_table(frame, **arguments), naive.Model(frame, 20, **arguments))


def test_the_work_of_backscan_does_not_depend_on_threads_or_time_slices(monkeypatch):
    monkeypatch.setattr(RUN_FIRST_COMPLETED, run_backscan_first)
    frame = build_leave_one_out_table(30, 10)

    def count_work(threads, slice_work):
        monkeypatch.setattr("seqframe._mining.scheduling.scheduler.SLICE_WORK", slice_work)
        work = []
        with add_checkpoint_hook(work.append):
            mine_table(frame, min_count=2, only="closed", threads=threads)
        return sum(work)

    assert count_work(1, 10**9) == count_work(3, 10**4) == count_work(2, 1) > 0


def test_discover_chooses_max_skip_without_a_long_group_but_counts_it():
    frame = draw_table(0, [10] * 300 + [4_000], 1, 30).assign(time=lambda rows: np.arange(len(rows)))
    frame.loc[(frame["item"].shift(2) == "i00") & (frame["group"].diff(2) == 0), "item"] = "effect"
    with_group, without_group = (
        seqframe.discover(table, **COLUMNS) for table in (frame, frame[frame["group"] < 300])
    )
    assert "max_skip=1" in repr(with_group)
    assert "max_skip=1" in repr(without_group)
    counts = [model.sequences.set_index("sequence")["count"] for model in (with_group, without_group)]
    assert counts[0]["{i00} -> {effect}"] == counts[1]["{i00} -> {effect}"] + 1
