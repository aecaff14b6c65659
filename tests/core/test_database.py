"""The methods of `SequenceDatabase`, against the same operations on nested lists."""

from itertools import pairwise

import numpy as np
import pytest

from seqframe._core.database import SequenceDatabase
from seqframe._jit.parallel import limit_threads

N_ITEMS = 5
N_CLASSES = 3

pytestmark = pytest.mark.parametrize("seed", range(20))


def draw_groups(rng):
    """Return a list of (label, [(time, items), ...]). Groups and events may be empty."""
    return [
        (
            int(rng.integers(N_CLASSES)),
            [
                (time, np.flatnonzero(rng.random(N_ITEMS) < 0.3).tolist())
                for time in np.cumsum(rng.integers(1, 4, rng.integers(6))).tolist()
            ],
        )
        for _ in range(rng.integers(1, 12))
    ]


def build_database(groups, seed):
    """Encode `groups`, with float times for an odd `seed`."""
    events = [event for _, group_events in groups for event in group_events]
    return SequenceDatabase(
        np.cumsum([0, *(len(group_events) for _, group_events in groups)], dtype=np.int32),
        np.cumsum([0, *(len(items) for _, items in events)], dtype=np.int32),
        np.array([item for _, items in events for item in items], np.int32),
        np.array([time for time, _ in events], np.float64 if seed % 2 else np.int64),
        np.array([label for label, _ in groups], np.int32),
        N_ITEMS,
        N_CLASSES,
    )


def assert_databases_equal(actual, expected):
    for actual_array, expected_array in zip(actual[:5], expected[:5], strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)
        assert actual_array.flags.c_contiguous
        assert actual_array.flags.writeable
    assert actual[5:] == expected[5:]


def test_take_copies_groups_in_any_order_and_truncates_them_at_stops(seed, monkeypatch):
    monkeypatch.setattr("seqframe._core.database._MIN_ROWS_PER_THREAD", 2)
    rng = np.random.default_rng(seed)
    groups = draw_groups(rng)
    database = build_database(groups, seed)
    indices = rng.integers(len(groups), size=seed)
    lengths = rng.integers(np.diff(database.group_offsets)[indices] + 1)
    truncated = [(groups[k][0], groups[k][1][:length]) for k, length in zip(indices, lengths, strict=True)]
    with limit_threads(3):
        assert_databases_equal(database.take(indices), build_database([groups[k] for k in indices], seed))
        stops = database.group_offsets[indices] + lengths
        assert_databases_equal(database.take(indices, stops), build_database(truncated, seed))


def test_take_event_ranges_makes_an_unlabelled_group_of_each_range(seed):
    rng = np.random.default_rng(seed)
    groups = draw_groups(rng)
    database = build_database(groups, seed)
    events = [event for _, group_events in groups for event in group_events]
    ranges = np.sort([rng.integers(start, stop + 1, 2) for start, stop in pairwise(database.group_offsets)])
    ranges = ranges[rng.integers(len(ranges), size=9)]
    expected = build_database([(0, events[start:stop]) for start, stop in ranges], seed)
    assert_databases_equal(database.take_event_ranges(*ranges.T), expected._replace(n_classes=1))


def test_drop_items_keeps_every_event(seed):
    rng = np.random.default_rng(seed)
    groups = draw_groups(rng)
    codes = rng.integers(N_ITEMS, size=seed % 4)
    expected = [
        (label, [(time, [item for item in items if item not in codes]) for time, items in events])
        for label, events in groups
    ]
    assert_databases_equal(build_database(groups, seed).drop_items(codes), build_database(expected, seed))


def test_concat_appends_groups(seed):
    rng = np.random.default_rng(seed)
    partitions = [draw_groups(rng) for _ in range(1 + seed % 3)]
    actual = SequenceDatabase.concat(*(build_database(groups, seed) for groups in partitions))
    assert_databases_equal(actual, build_database([group for groups in partitions for group in groups], seed))


def test_reverse_preserves_time_differences_and_is_its_own_inverse(seed):
    groups = draw_groups(np.random.default_rng(seed))
    database = build_database(groups, seed)
    origin = 0 if seed % 2 else -1
    expected = [
        (label, [(origin - time, items[::-1]) for time, items in events[::-1]])
        for label, events in groups[::-1]
    ]
    assert_databases_equal(database.reverse(), build_database(expected, seed))
    assert_databases_equal(database.reverse().reverse(), database)
