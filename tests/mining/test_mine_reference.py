"""`mine` against the reference implementation, on seeded random tables and arguments."""

import random
from functools import cache

import pandas as pd
import pytest

from tests import naive
from tests.support import tables
from tests.support.assertions import assert_model, assert_sequences, list_rows
from tests.support.tables import mine_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.errors.DataWarning")


def parametrize_cases(**seeds):
    return pytest.mark.parametrize(
        ("kind", "seed"), [(k, seed) for k, n in seeds.items() for seed in range(n)]
    )


@cache
def build_case(kind, seed):
    frame, arguments = tables.draw_case(seed, kind)
    return frame, arguments, naive.Model(frame, **arguments)


@parametrize_cases(small=250, crowded=12, long=12, wide=8)
def test_random_arguments_match_the_reference(kind, seed, strategy):
    frame, arguments, expected = build_case(kind, seed)
    assert_model(mine_table(frame, **arguments), expected)


@parametrize_cases(small=50, crowded=4, long=4, wide=2)
def test_preemption_and_work_sharing_do_not_change_the_result(kind, seed, strategy, interrupted):
    frame, arguments, expected = build_case(kind, seed)
    assert_sequences(mine_table(frame, **arguments, **interrupted), expected)


@parametrize_cases(small=15, crowded=2, long=2, wide=2)
@pytest.mark.parametrize("only", [None, "closed", "maximal"])
def test_mining_without_time_bounds_matches_the_reference(kind, seed, only, strategy):
    """The most optimizations apply without bounds, and random arguments rarely omit all of them."""
    frame, _, _ = build_case(kind, seed)
    arguments, expected = build_unbounded_case(kind, seed, only)
    assert_sequences(mine_table(frame, **arguments), expected)


@cache
def build_unbounded_case(kind, seed, only):
    arguments = {"min_count": 2, "only": only, "max_items": {"long": 3, "wide": 3}.get(kind)}
    return arguments, naive.Model(build_case(kind, seed)[0], **arguments)


@parametrize_cases(small=20)
def test_elements_list_the_items_of_each_sequence(kind, seed):
    frame, arguments, expected = build_case(kind, seed)
    model = mine_table(frame, **arguments)
    actual = list_rows(model.elements, ["sequence_id", "position", "item"])
    assert actual == expected.elements


TIME_UNITS = {
    "tenths": (lambda time: time * 0.1, lambda duration: duration / 10),
    "huge": (lambda time: time * 3 + 2**62, lambda duration: duration * 3),
    "days": (lambda time: pd.Timestamp("2024-02-27") + pd.to_timedelta(time, unit="D"), "{}D".format),
}


@parametrize_cases(small=30)
@pytest.mark.parametrize("unit", TIME_UNITS)
def test_the_time_unit_does_not_change_the_result(kind, seed, unit):
    frame, arguments, expected = build_case(kind, seed)
    to_time, to_duration = TIME_UNITS[unit]
    duration_names = set(arguments) & set(naive.Bounds._fields) - {"max_skip"}
    arguments = arguments | {name: to_duration(arguments[name]) for name in duration_names}
    assert_model(mine_table(frame.assign(time=to_time(frame["time"])), **arguments), expected)


@pytest.mark.parametrize("seed", range(20))
def test_the_automatic_min_count_by_class_reproduces_the_result(seed):
    frame = tables.draw_small_table(random.Random(seed))
    model = mine_table(frame, label="label")
    assert_model(model, naive.Model(frame, label="label", min_count=model.min_count))


def test_the_automatic_threshold_is_the_lowest_within_10_000_sequences():
    rng = random.Random(0)
    frame = tables.parse_table(
        "; ".join(" ".join(f"{rng.choice('abcd')}@{t}" for t in range(22)) for _ in range(12))
    )
    model = mine_table(frame)
    at_threshold, below_threshold = (
        mine_table(frame, min_count=model.min_count - decrement).sequences for decrement in (0, 1)
    )
    assert model.min_count > 2
    assert (at_threshold["n_items"] > 1).sum() <= 10_000 < (below_threshold["n_items"] > 1).sum()
    pd.testing.assert_frame_equal(model.sequences, at_threshold)
