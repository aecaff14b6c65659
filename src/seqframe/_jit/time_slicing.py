"""Running two algorithms for the same result in alternating time slices, until one of them finishes."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context

from seqframe._jit.cancellation import add_checkpoint_hook

TIME_SLICE_WORK = 400_000_000  # the weighted work by which the first job may get ahead of the second
_WORK_WEIGHTS = (2, 3)  # per job, so that the first does three fifths of the work


def run_first_completed[R](
    first: Callable[[], R], second: Callable[[], R], recoverable: type[Exception]
) -> R:
    """Run `first` and `second` in alternating time slices, and return the result of the one that finishes.

    They switch at checkpoints, by the work that they report there and not by the clock. If one raises
    `recoverable`, the other continues alone; if both do, the exception of `first` is raised. Any other
    exception cancels the other job and propagates.
    """
    slicer = _TimeSlicer()
    with ThreadPoolExecutor(1) as pool:
        second_future = pool.submit(copy_context().run, slicer.run_job, 1, second, recoverable)
        try:
            return slicer.run_job(0, first, recoverable)
        except CancelledError:
            if slicer.finished_job != 1:
                raise
        except recoverable:
            if isinstance(second_future.exception(), recoverable):
                raise
        finally:
            slicer.mark_finished(0)
        return second_future.result()


class _TimeSlicer:
    """A cooperative scheduler that lets only one of two jobs, numbered 0 and 1, run at a time."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._running_job = 0
        self._weighted_work = [0, 0]
        self._has_failed_job = False
        self.finished_job: int | None = None

    def run_job[R](self, job: int, function: Callable[[], R], recoverable: type[Exception]) -> R:
        """Return `function()`, run in the time slices of `job`. On `recoverable`, resume the other job."""
        try:
            with add_checkpoint_hook(lambda work: self._wait_for_slice(job, work)):
                self._wait_for_slice(job, 0)
                result = function()
        except recoverable:
            with self._condition:
                self._running_job = 1 - job
                self._has_failed_job = True
                self._condition.notify_all()
            raise
        except BaseException:
            self.mark_finished(job)
            raise
        self.mark_finished(job)
        return result

    def mark_finished(self, job: int) -> None:
        """Record that `job` finished first, unless the other already has, and cancel the other."""
        with self._condition:
            if self.finished_job is None:
                self.finished_job = job
            self._condition.notify_all()

    def _wait_for_slice(self, job: int, work: int) -> None:
        """Add `work` to `job`, yield to the other job if the slice has expired, and block until the next.

        Raises `CancelledError` once either job has finished.
        """
        with self._condition:
            self._weighted_work[job] += _WORK_WEIGHTS[job] * work
            lead = self._weighted_work[job] - self._weighted_work[1 - job]
            is_ahead = lead > (TIME_SLICE_WORK if job == 0 else 0)
            if is_ahead and self._running_job == job and not self._has_failed_job:
                self._running_job = 1 - job
                self._condition.notify_all()
            self._condition.wait_for(lambda: self._running_job == job or self.finished_job is not None)
            if self.finished_job is not None:
                raise CancelledError
