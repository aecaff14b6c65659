"""A funnel on the parts of a prefiltered table equals the funnel on the whole table."""

import warnings

import numpy as np
import pandas as pd
import pytest

import seqframe

N_ROWS = 600
QUERY = "{a} -> {b} -> {rare}"
ARGUMENTS = {"group": "group", "order": "time", "item": "item", "window": "20D"}


def generate_log():
    rng = np.random.default_rng(0)
    groups = rng.integers(-30, 30, N_ROWS)
    return pd.DataFrame(
        {
            "group": groups,
            "time": pd.to_datetime(rng.permutation(N_ROWS) * 4, unit="h").as_unit("us"),
            "item": ["rare", *rng.choice(list("abcd"), N_ROWS - 1)],
            "product": rng.choice(["x", "y", None], N_ROWS),
            "label": np.where(groups == 7, "small", "large"),
            "weight": groups % 3 + 0.5,
        }
    )


def run_funnel(frame, arguments):
    """Return the result of the funnel, and the texts of its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = seqframe.funnel(frame, QUERY, **ARGUMENTS | arguments)
    return result, [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("columns", "arguments"),
    [
        ({}, {}),
        ({}, {"window": "1h"}),  # no window contains the row of "rare"
        ({}, {"label": "label", "weight": "weight"}),
        ({}, {"same": "product", "by": "label"}),
        ({}, {"same": "group", "label": "group"}),
        ({}, {"group": ["label", "group"]}),
        ({"group": lambda rows: rows["group"] * 2**57}, {}),
        ({"group": lambda rows: rows["group"].astype(np.uint64)}, {}),
        ({"group": lambda rows: rows["group"].astype("Int8")}, {}),
        ({"group": lambda rows: rows["group"] / 4}, {}),
        ({"group": lambda rows: rows["group"].map(str)}, {}),
        ({"group": lambda rows: rows["group"].map(str).astype(object)}, {}),
        ({"group": lambda rows: rows["group"].astype("category")}, {}),
        ({"time": lambda rows: rows["time"].dt.tz_localize("Asia/Tokyo")}, {}),
        (
            {
                "time": lambda rows: rows["time"].mask(
                    rows["group"] == 3, rows["time"] + np.timedelta64(150_000, "D")
                )
            },
            {},
        ),
    ],
)
def test_parts_give_the_result_of_the_whole_table(columns, arguments, monkeypatch):
    frame = generate_log().assign(**columns)
    expected, expected_warnings = run_funnel(frame, arguments)
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    monkeypatch.setattr("seqframe._queries.row_partition._MAX_PART_ROWS", 50)
    monkeypatch.setattr("seqframe._queries.row_prefilter.MIN_ROWS_PER_THREAD", 50)
    result, emitted_warnings = run_funnel(frame, arguments | {"threads": 3})
    pd.testing.assert_frame_equal(result, expected)
    assert emitted_warnings == expected_warnings


@pytest.mark.parametrize("role", ["group", "order"])
def test_parts_report_their_dropped_rows_in_one_warning(role, monkeypatch):
    frame = generate_log()
    is_missing = frame.index % 9 == 1
    frame[ARGUMENTS[role]] = frame[ARGUMENTS[role]].mask(is_missing)
    expected, _ = run_funnel(frame, {})
    monkeypatch.setattr("seqframe._queries.row_prefilter._MIN_ROWS", 0)
    monkeypatch.setattr("seqframe._queries.row_partition._MAX_PART_ROWS", 50)
    result, (message,) = run_funnel(frame, {})
    pd.testing.assert_frame_equal(result, expected)
    is_read = frame["item"].isin(["a", "b", "rare"])
    assert message.startswith(f"Dropped {is_read[is_missing].sum()} of {is_read.sum()} rows")
