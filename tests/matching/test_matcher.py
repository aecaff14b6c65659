"""The matcher on arrays, with every extension type, against a brute-force reference."""

import random
from functools import reduce

import numpy as np
import pytest

from seqframe import limits
from seqframe._core.constraints import TimeBounds
from seqframe._core.database import SequenceDatabase
from seqframe._core.flat_patterns import FlatPatterns, build_tree
from seqframe._core.partitioned_database import LocalDatabase
from seqframe._core.prefix_tree import ADJACENT_FLAG, I_STEP, LEAD_STEP, S_STEP
from seqframe._jit.parallel import limit_threads
from seqframe._matching.derived_items import add_super_items
from seqframe._matching.gap_quantiles import collect_gap_samples
from seqframe._matching.gap_statistics import compute_gap_statistics
from seqframe._matching.match_collection import collect_matches
from seqframe._matching.match_reports import REPORT_GROUPS, REPORT_OCCURRENCES
from seqframe._matching.matcher import Matcher
from seqframe._matching.support_counting import count_consequent_support, count_support
from seqframe.errors import LimitError
from tests import naive, naive_application
from tests.support.tables import draw_bounds

N_ITEMS = 7


def build_offsets(sizes, dtype=np.int32):
    """Return the CSR offsets of segments with these `sizes`."""
    return np.cumsum([0, *sizes]).astype(dtype)


def build_database(groups, dtype=np.int64):
    """Return a two-class database of the `naive.Group` objects `groups`, with times of `dtype`."""
    baskets = [sorted(event) for group in groups for event in group.events]
    return SequenceDatabase(
        build_offsets(len(group.times) for group in groups),
        build_offsets(map(len, baskets)),
        np.array([item for basket in baskets for item in basket], np.int32),
        np.array([time for group in groups for time in group.times], dtype),
        np.array([group.label or 0 for group in groups], np.int32),
        N_ITEMS,
        2,
    )


def build_flat_patterns(patterns):
    """Flatten `patterns`, each of which is a list of (extension type, itemset)."""
    extensions = [
        [
            (I_STEP if k else extension_type, item)
            for extension_type, itemset in pattern
            for k, item in enumerate(itemset)
        ]
        for pattern in patterns
    ]
    extension_types, items = zip(
        *(extension for pattern_extensions in extensions for extension in pattern_extensions), strict=True
    )
    return FlatPatterns(
        build_offsets(map(len, extensions), np.int64),
        np.array(extension_types, np.int8),
        np.array(items, np.int32),
    )


def draw_groups(rng, lengths):
    """Return random groups with `lengths` events each. Long groups have skewed item frequencies."""
    groups = []
    for length in lengths:
        times = np.cumsum([rng.choice([1, 1, 1, 2, 3]) for _ in range(length)]).tolist()
        weights = [9, 5, 1, 0.3, 0.3] if length > 20 else None
        baskets = [set(rng.choices(range(5), weights, k=rng.choice([0, 1, 1, 2, 3]))) for _ in times]
        groups.append(naive.Group(times, baskets, rng.randrange(2)))
    return groups


def draw_pattern(rng, max_length):
    """Return a random list of up to `max_length` (extension type, itemset) pairs."""
    extension_types = [S_STEP] * rng.randint(1, max_length)
    if len(extension_types) > 1 and rng.random() < 0.5:
        extension_types[rng.randrange(1, len(extension_types))] = LEAD_STEP
    return [
        (
            extension_type + ADJACENT_FLAG * (k > 0 and rng.random() < 0.15),
            rng.choices(range(5), k=rng.choice([1, 1, 1, 2])),
        )
        for k, extension_type in enumerate(extension_types)
    ]


def to_naive_bounds(bounds):
    """Convert `TimeBounds` to `naive.Bounds`."""
    return naive.Bounds.from_arguments(bounds._asdict())


def find_all_occurrences(group, pattern, bounds):
    """Return every occurrence of `pattern` in `group` by brute force, as tuples of event indices."""
    antecedent_length = next(
        (k for k, (extension_type, _) in enumerate(pattern) if extension_type & LEAD_STEP), len(pattern)
    )
    adjacent_positions = [
        k for k, (extension_type, _) in enumerate(pattern) if extension_type & ADJACENT_FLAG
    ]
    occurrences = naive.find_occurrences(
        group, [itemset for _, itemset in pattern], to_naive_bounds(bounds), antecedent_length
    )
    return [
        occurrence
        for occurrence in occurrences
        if all(occurrence[k] == occurrence[k - 1] + 1 for k in adjacent_positions)
    ]


class ListedPartitions:
    """A `PartitionedDatabase` of the given databases."""

    def __init__(self, *partitions):
        self.partitions = partitions

    def map_reduce(self, function, merge, *args):
        return reduce(merge, (function(partition, *args) for partition in self.partitions))


@pytest.fixture(params=["default", "tiny", "sparse"])
def buffer_sizes(request, monkeypatch):
    """Run on three threads with default sizes, with tiny batches and buffers, and with sparse slots."""
    if request.param == "sparse":
        monkeypatch.setattr("seqframe._matching.matcher._BATCH_WORDS", 2)
    if request.param == "tiny":
        sizes = {
            "_BATCH_BLOCKS": 2,
            "_SMALL_TREE_NODES": 1,
            "_THREAD_WORK": 1,
            "_INITIAL_STACK_CAPACITY": 1,
            "_REPORT_CAPACITY": 2,
        }
        for name, size in sizes.items():
            monkeypatch.setattr(f"seqframe._matching.matcher.{name}", size)
    with limit_threads(3):
        yield


@pytest.mark.usefixtures("buffer_sizes")
@pytest.mark.parametrize("seed", range(70))
def test_counts_groups_and_occurrences_match_brute_force(seed):
    rng = random.Random(seed)
    is_long = seed % 5 == 0
    lengths = [rng.randint(1, 14) for _ in range(8)] + is_long * [64, 65, rng.randint(120, 140)]
    groups = draw_groups(rng, rng.sample(lengths, len(lengths)))
    scale = rng.choice([1, 15]) if is_long else 1  # so that bounds span several blocks
    bounds = TimeBounds(**{name: value * scale for name, value in draw_bounds(rng, 0.45).items()})
    bounds = TimeBounds(min_window=bounds.min_window) if seed % 3 == 0 else bounds
    patterns = [draw_pattern(rng, 3 if is_long else 5) for _ in range(20 if is_long else 80)]
    database = build_database(groups)
    tree, nodes = build_tree(build_flat_patterns(patterns))

    counts = count_support(LocalDatabase(database), tree, bounds, as_rules=True)
    supporting_groups, occurrences = (
        collect_matches(database, tree, nodes, bounds, report_kind, as_rules=True)
        for report_kind in (REPORT_GROUPS, REPORT_OCCURRENCES)
    )
    for pattern, node in zip(patterns, nodes, strict=True):
        all_occurrences = [find_all_occurrences(group, pattern, bounds) for group in groups]
        selected = {
            index: naive_application.select_occurrence(group_occurrences)
            for index, group_occurrences in enumerate(all_occurrences)
            if group_occurrences
        }
        assert counts[node].tolist() == [
            sum(groups[index].label == label for index in selected) for label in (0, 1)
        ]
        selected_events = [
            database.group_offsets[index] + event
            for index, occurrence in selected.items()
            for event in occurrence
        ]
        for (offsets, values), expected in (
            (supporting_groups, list(selected)),
            (occurrences, selected_events),
        ):
            assert values[offsets[node] : offsets[node + 1]].tolist() == expected


@pytest.mark.usefixtures("buffer_sizes")
@pytest.mark.parametrize("seed", range(30))
def test_per_event_counts_and_occurrences_match_brute_force(seed):
    rng = random.Random(seed)
    groups = draw_groups(rng, rng.sample([1, 5, 9, 64, rng.randint(200, 330)], 5))
    bound_values = {rng.choice(["window", "max_gap", "max_skip"]): rng.randint(1, 6)} | draw_bounds(rng, 0.35)
    scale = 12 if seed % 5 == 0 else 1  # so that batches overlap by several blocks
    bounds = TimeBounds(**{name: value * scale for name, value in bound_values.items()}, per_event=True)
    patterns = [draw_pattern(rng, 2 if scale > 1 else 3) for _ in range(8)]
    database = build_database(groups, rng.choice([np.int64, float]))
    tree, nodes = build_tree(build_flat_patterns(patterns))

    counts = count_support(LocalDatabase(database), tree, bounds, as_rules=True)
    assert counts[0].tolist() == [
        sum(len(group.times) for group in groups if group.label == k) for k in (0, 1)
    ]
    offsets, values = collect_matches(database, tree, nodes, bounds, REPORT_OCCURRENCES, as_rules=True)
    for pattern, node in zip(patterns, nodes, strict=True):
        expected = [
            (group.label, [first + event for event in occurrence])
            for group, first in zip(groups, database.group_offsets, strict=False)
            for occurrence in naive_application.select_occurrences_by_start(
                find_all_occurrences(group, pattern, bounds)
            )
        ]
        assert counts[node].tolist() == [sum(label == k for label, _ in expected) for k in (0, 1)]
        assert values[offsets[node] : offsets[node + 1]].tolist() == [
            event for _, occurrence in expected for event in occurrence
        ]

    consequents = [[(S_STEP, itemset) for _, itemset in pattern[:2]] for pattern in patterns[:3]]
    tree, nodes = build_tree(build_flat_patterns(consequents))
    consequent_counts = count_consequent_support(
        ListedPartitions(build_database(groups[:2]), build_database(groups[2:])), tree, bounds
    )
    assert (
        count_consequent_support(LocalDatabase(database), tree, bounds, nodes).tolist()
        == consequent_counts[nodes].tolist()
    )
    for ((_, first), *rest), node in zip(consequents, nodes, strict=True):
        rule = [(S_STEP, []), (LEAD_STEP, first), *rest]
        assert consequent_counts[node] == sum(
            len({occurrence[0] for occurrence in find_all_occurrences(group, rule, bounds)})
            for group in groups
        )


def test_min_window_can_be_satisfied_by_a_middle_start():
    database = build_database([naive.Group([0, 5, 9, 10], [{0}, {0}, {0}, {1}])])
    tree, (node,) = build_tree(build_flat_patterns([[(S_STEP, [0]), (S_STEP, [1])]]))
    for min_window, window, expected in ((4, 6, 1), (2, 4, 0), (6, 9, 0)):
        bounds = TimeBounds(min_window=min_window, window=window)
        assert count_support(LocalDatabase(database), tree, bounds, as_rules=True)[node, 0] == expected
        assert count_support(LocalDatabase(database), tree, bounds)[node, 0] == 1


@pytest.mark.parametrize("bounds", [TimeBounds(), TimeBounds(max_gap=2), TimeBounds(window=2500)])
def test_tree_of_depth_3000_is_counted(bounds):
    database = build_database([naive.Group(list(range(3000)), [{0}] * 3000)] * 2)
    tree, _ = build_tree(build_flat_patterns([[(S_STEP, [0])] * 3001]))
    max_length = 2501 if bounds.window else 3000
    assert count_support(LocalDatabase(database), tree, bounds)[1:, 0].tolist() == [2] * max_length + [0] * (
        3001 - max_length
    )


@pytest.mark.usefixtures("buffer_sizes")
@pytest.mark.parametrize(("dtype", "unit"), [(np.int64, 1), (np.int64, 10**17), (np.float64, 0.1)])
def test_gap_statistics_are_exact_and_independent_of_partitioning(dtype, unit):
    rng = random.Random(0)
    groups = draw_groups(rng, [rng.randint(1, 14) for _ in range(40)])
    groups = [group._replace(times=[(time - 20) * unit * 4 for time in group.times]) for group in groups]
    patterns = [((0,), (1,)), ((0, 1), (2,), (0,)), ((3,), (3,), (1,), (4,)), ((2,),), ((5,), (0,))]
    tree, nodes = build_tree(
        build_flat_patterns([[(S_STEP, itemset) for itemset in pattern] for pattern in patterns])
    )

    statistics = compute_gap_statistics(
        LocalDatabase(build_database(groups, dtype)), tree, nodes, TimeBounds(), False
    )
    expected = [
        row
        for pattern in patterns
        for row in naive_application.compute_timings(groups, pattern, naive.Bounds())
    ]
    np.testing.assert_allclose(
        statistics, np.array([*expected, *[[np.nan] * 4 + [0]] * 2], float), rtol=1e-14
    )
    partitions = ListedPartitions(
        *(build_database(subset, dtype) for subset in (groups[25:], [], groups[:25]))
    )
    np.testing.assert_array_equal(
        compute_gap_statistics(partitions, tree, nodes, TimeBounds(), False), statistics
    )
    medians = [
        row[5:]
        for pattern in patterns
        for row in naive_application.compute_timings(groups, pattern, naive.Bounds(), quantiles=[0.5])
    ]
    samples = collect_gap_samples(partitions, tree, nodes, TimeBounds(), False)
    np.testing.assert_allclose(samples.compute_quantiles([0.5]), [*medians, [np.nan], [np.nan]], rtol=1e-14)
    np.testing.assert_array_equal(
        count_support(partitions, tree, TimeBounds()),
        count_support(ListedPartitions(build_database(groups)), tree, TimeBounds()),
    )


def test_small_standard_deviation_of_large_gaps_is_exact():
    database = build_database([naive.Group([0, 10**15 + deviation], [{0}, {1}]) for deviation in (-1, 1)])
    tree, nodes = build_tree(build_flat_patterns([[(S_STEP, [0]), (S_STEP, [1])]]))
    statistics = compute_gap_statistics(LocalDatabase(database), tree, nodes, TimeBounds(), False)
    assert statistics.tolist() == [[10**15 - 1, 10**15 + 1, 10**15, 1, 2]] * 2


@pytest.mark.parametrize("seed", range(20))
def test_super_items_match_brute_force(seed):
    rng = random.Random(seed)
    groups = draw_groups(rng, [3, 9, 70, 12])
    bounds = TimeBounds(**draw_bounds(rng))
    definitions = [(6, build_flat_patterns([[(S_STEP, [1]), (S_STEP, [2])]])), (5, np.array([1, 3]))]
    extended = add_super_items(build_database(groups), definitions, bounds)
    for group in groups:
        for event in group.events:
            event.update([5] if event & {1, 3} else [])
        for occurrence in list(naive.find_occurrences(group, [[1], [2]], to_naive_bounds(bounds))):
            group.events[occurrence[-1]].add(6)
    np.testing.assert_equal(tuple(extended), tuple(build_database(groups)))


def test_long_group_of_rare_items_uses_sparse_slots(monkeypatch):
    monkeypatch.setattr(limits, "MATCH_BYTES", 200_000)
    monkeypatch.setattr("seqframe._matching.matcher._BATCH_WORDS", 10_000)
    n_events = 3000
    database = build_database([naive.Group(list(range(n_events)), [{0}] * n_events)])._replace(
        items=np.arange(n_events, dtype=np.int32), n_items=n_events
    )
    tree, nodes = build_tree(
        build_flat_patterns([[(S_STEP, [k]), (S_STEP, [k * 7 % n_events])] for k in range(n_events)])
    )
    counts = count_support(LocalDatabase(database), tree, TimeBounds())
    assert counts[nodes, 0].tolist() == [int(k < k * 7 % n_events) for k in range(n_events)]


def test_idlists_over_match_bytes_raise_limit_error(monkeypatch):
    monkeypatch.setattr(limits, "MATCH_BYTES", 100_000)
    database = build_database([naive.Group(list(range(3000)), [{0}] * 3000)])
    tree, _ = build_tree(build_flat_patterns([[(S_STEP, [0])] * 500]))
    with pytest.raises(LimitError, match=r"MATCH_BYTES.*fewer or shorter"):
        count_support(LocalDatabase(database), tree, TimeBounds())


def test_interrupt_stops_every_thread_at_its_next_report(monkeypatch):
    for name in "_THREAD_WORK", "_BATCH_BLOCKS", "_SMALL_TREE_NODES":
        monkeypatch.setattr(f"seqframe._matching.matcher.{name}", 1)
    database = build_database([naive.Group([0], [{0}])] * 20_000)
    tree, _ = build_tree(build_flat_patterns([[(S_STEP, [0])]]))
    seen_groups = []

    def consume_reports(thread_reports):
        for reports in thread_reports:
            seen_groups.append(reports.values[0])
            if reports.values[0] == 10:
                raise KeyboardInterrupt

    with limit_threads(3), pytest.raises(KeyboardInterrupt):
        Matcher(database, tree, TimeBounds(), REPORT_GROUPS).scan_batches(consume_reports)
    assert len(seen_groups) < 10_000
    assert count_support(LocalDatabase(database), tree, TimeBounds())[1, 0] == 20_000
