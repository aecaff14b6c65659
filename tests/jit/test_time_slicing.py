"""Running two jobs in alternating time slices."""

import threading

import pytest

from seqframe import LimitError
from seqframe._jit.cancellation import run_checkpoint
from seqframe._jit.time_slicing import run_first_completed


def create_job(n_checkpoints, outcome):
    """Return a job that passes `n_checkpoints` checkpoints, and then returns or raises `outcome`."""

    def run_job():
        for _ in range(n_checkpoints):
            run_checkpoint(1)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    return run_job


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((10**12, 1), (9, 2), 2),
        ((9, 1), (10**12, 2), 1),
        ((0, LimitError()), (99, 2), 2),
        ((99, 1), (0, LimitError()), 1),
        ((99, LimitError("first")), (0, LimitError()), LimitError),
        ((0, LimitError("first")), (99, LimitError()), LimitError),
        ((10**12, 1), (9, KeyError("first")), KeyError),
        ((9, KeyboardInterrupt("first")), (10**12, 2), KeyboardInterrupt),
    ],
)
def test_the_first_result_or_unrecoverable_error_ends_both_jobs(first, second, expected, monkeypatch):
    monkeypatch.setattr("seqframe._jit.time_slicing.TIME_SLICE_WORK", 0)
    initial_thread_count = threading.active_count()
    if isinstance(expected, int):
        assert run_first_completed(create_job(*first), create_job(*second), LimitError) == expected
    else:
        with pytest.raises(expected, match="first"):
            run_first_completed(create_job(*first), create_job(*second), LimitError)
    assert threading.active_count() == initial_thread_count
