"""The joins for `per="event"`, compared with an enumeration of the occurrences from each start event."""

import random

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import seqframe
from seqframe._core.constraints import TimeBounds
from seqframe._core.database import SequenceDatabase
from seqframe._core.prefix_tree import I_STEP, LEAD_STEP, S_STEP
from seqframe._jit.parallel import limit_threads
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.scheduling import scheduler
from seqframe._mining.searcher import LocalSearcher


def draw_case(seed):
    """Return random groups, each a list of (time, item set), the number of item codes, and a plan."""
    rng = random.Random(seed)
    n_items = rng.choice([2, 4, 9])
    widths = rng.choice([[1], [0, 1, 1], [0, 1, 2, 3]])
    weights = [0.5**item for item in range(n_items)]
    groups = []
    for _ in range(rng.choice([1, 1, 4])):
        times = sorted(rng.sample(range(90), rng.choice([1, 10, 45])))
        groups.append([(t, set(rng.choices(range(n_items), weights, k=rng.choice(widths)))) for t in times])
    requires_lead = seed % 4 == 0
    choices = {"min_gap": [2, 5], "max_gap": [5, 12], "window": [6, 20, 200], "max_skip": [0, 3]}
    choices |= {"min_lead": [4], "max_lead": [7, 30]} if requires_lead else {}
    bounds = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.45}
    rarest = np.array([n_items - 1])
    item_constraints = rng.choice([{}, {}, {"ends_with": rarest}, {"contains": rarest}])
    min_counts = np.array([rng.choice([1, 2, 5])], np.int32)
    plan = SearchPlan(
        min_counts,
        TimeBounds(**bounds, per_event=True),
        max_items=4,
        requires_lead=requires_lead,
        **item_constraints,
    )
    return groups, n_items, plan


def build_database(groups, n_items):
    """Return `groups` as an unlabelled SequenceDatabase."""
    events = [event for group in groups for event in group]
    return SequenceDatabase(
        group_offsets=np.cumsum([0, *map(len, groups)], dtype=np.int32),
        item_offsets=np.cumsum([0, *(len(items) for _, items in events)], dtype=np.int32),
        items=np.array([item for _, items in events for item in sorted(items)], np.int32),
        times=np.array([time for time, _ in events], np.int64),
        labels=np.zeros(len(groups), np.int32),
        n_items=n_items,
        n_classes=1,
    )


def count_starts_naively(groups, plan):
    """Map each pattern, a tuple of (extension type, item), to its number of start events."""
    bounds = plan.bounds
    occurrences = {}

    def visit_occurrence(group, start, pattern, end):
        if (id(group), start, end) in occurrences.setdefault(pattern, set()):
            return
        occurrences[pattern].add((id(group), start, end))
        if len(pattern) == plan.max_items:
            return
        for item in group[end][1]:
            if item > pattern[-1][1]:
                visit_occurrence(group, start, (*pattern, (I_STEP, item)), end)
        allows_lead = plan.requires_lead and not has_lead(pattern)
        for successor in range(end + 1, len(group)):
            gap = group[successor][0] - group[end][0]
            duration = group[successor][0] - group[start][0]
            within_max_skip = bounds.max_skip is None or successor - end - 1 <= bounds.max_skip
            for extension_type, (min_gap, max_gap) in (
                (S_STEP, bounds.gap_range),
                (LEAD_STEP, bounds.lead_range),
            ):
                if (
                    (extension_type == S_STEP or allows_lead)
                    and within_max_skip
                    and (min_gap or 0) <= gap <= (max_gap or 999)
                    and duration <= (bounds.window or 999)
                ):
                    for item in group[successor][1]:
                        visit_occurrence(group, start, (*pattern, (extension_type, item)), successor)

    for group in groups:
        for start, (_, items) in enumerate(group):
            for item in items:
                visit_occurrence(group, start, ((S_STEP, item),), start)
    return {pattern: len({occurrence[:2] for occurrence in found}) for pattern, found in occurrences.items()}


def has_lead(pattern):
    """Return whether `pattern` has a LEAD_STEP."""
    return any(extension_type == LEAD_STEP for extension_type, _ in pattern)


def meets_constraints(pattern, plan):
    """Return whether `pattern` satisfies `ends_with`, `contains` and `requires_lead` of `plan`."""
    last_itemset = pattern[
        max(k for k, (extension_type, _) in enumerate(pattern) if extension_type != I_STEP) :
    ]
    return plan.requires_lead == has_lead(pattern) and all(
        not len(required) or any(item in required for _, item in extensions)
        for required, extensions in ((plan.ends_with, last_itemset), (plan.contains, pattern))
    )


def mine_counts(database, plan):
    """Map each output pattern of the real search, a tuple of (extension type, item), to its count."""
    result = LocalSearcher(database).mine_patterns(plan)
    tree, counts = result.pattern_tree
    patterns = [()]
    for node in range(1, tree.n_nodes):
        patterns.append(
            (*patterns[tree.parent[node]], (int(tree.extension_type[node]), int(tree.item[node])))
        )
    return {patterns[node]: counts[node, 0] for node in np.flatnonzero(result.is_output)}


@pytest.mark.parametrize("seed", range(80))
def test_count_is_the_number_of_start_events(seed, monkeypatch):
    groups, n_items, plan = draw_case(seed)
    if not (plan.bounds.has_max_gap or plan.bounds.window in (6, 20)):
        groups = [group[:14] for group in groups]  # keeps the enumeration fast
    expected = {
        pattern: count
        for pattern, count in count_starts_naively(groups, plan).items()
        if count >= plan.min_counts[0] and meets_constraints(pattern, plan)
    }
    if seed % 5 == 0:
        monkeypatch.setattr(scheduler, "SLICE_WORK", 1)
    with limit_threads(3):
        assert mine_counts(build_database(groups, n_items), plan) == expected


def test_item_that_occurs_once_can_end_a_frequent_pattern():
    stream = [*((time, {0}) for time in range(5)), (5, {1})]
    plan = SearchPlan(
        np.array([4], np.int32), TimeBounds(window=4, per_event=True), ends_with=np.array([1]), max_items=2
    )
    assert mine_counts(build_database([stream], 2), plan) == {((S_STEP, 0), (S_STEP, 1)): 4}


def test_threshold_estimated_from_segments_of_a_stream_gives_an_exact_result():
    rng = np.random.default_rng(0)
    stream = pd.DataFrame({"time": np.arange(800_000), "item": (30 * rng.random(800_000) ** 2).astype(int)})
    arguments = {"order": "time", "item": "item", "per": "event", "window": 3}
    top = seqframe.mine(stream, top=300, **arguments).sequences
    all_frequent = seqframe.mine(stream, min_count=int(top["count"].min()), **arguments).sequences
    pd.testing.assert_frame_equal(top, all_frequent.head(300))


def test_dask_counts_per_event_unless_the_table_is_too_large_for_one_worker(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, [5, 200, 8], (600, 3)), columns=["group", "time", "item"])
    dask_frame = dd.from_pandas(frame, npartitions=3)
    arguments = {"per": "event", "window": 4, "min_count": 8}
    with dask.config.set(scheduler="sync"):
        actual = seqframe.mine(dask_frame, *frame.columns, **arguments).sequences
        pd.testing.assert_frame_equal(actual, seqframe.mine(frame, *frame.columns, **arguments).sequences)
        monkeypatch.setattr("seqframe._dask.shuffle.MAX_REPLICATED_BYTES", 2**12)
        with pytest.raises(ValueError, match=r"per='event'.*worker"):
            seqframe.mine(dask_frame, *frame.columns, **arguments)
