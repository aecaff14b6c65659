"""Running kernels on threads. A pool lasts for one API call, so forks and concurrent calls share nothing."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import Any

from seqframe._jit.cancellation import add_checkpoint_hook, run_checkpoint
from seqframe._jit.interrupts import defer_interrupts

_MAX_POOL_SIZE = 2**16  # effectively unlimited: a pool starts a thread only when none is idle

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_pool: ContextVar[ThreadPoolExecutor] = ContextVar("pool")


def get_thread_count() -> int:
    """Return the number of threads that the current call may use: its limit, or else the usable CPUs."""
    return _thread_limit.get() or os.process_cpu_count() or 1


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Make `get_thread_count` return `threads` within the block; None keeps the current limit.

    The outermost block owns the thread pool, and shuts it down on exit.
    """
    with _thread_limit.set(threads or _thread_limit.get()):
        if _pool.get(None):
            yield
        else:
            with ThreadPoolExecutor(_MAX_POOL_SIZE) as pool, _pool.set(pool):
                yield


def limit_threads_if_small(max_serial_size: int, size: int) -> AbstractContextManager[None]:
    """Return a context manager that allows only one thread if `size` is at most `max_serial_size`."""
    return limit_threads(None if size > max_serial_size else 1)


def split_range(size: int, min_size: int, max_size: int = 2**22) -> list[tuple[int, int]]:
    """Split `range(size)` into equal (start, stop) chunks of about `min_size` to `max_size` elements.

    There is one chunk per thread, or fewer to reach `min_size`, or a multiple to stay within `max_size`.
    """
    n_chunks = max(1, min(get_thread_count(), size // min_size))
    n_chunks *= -(-size // (n_chunks * max_size)) or 1
    return list(pairwise(size * k // n_chunks for k in range(n_chunks + 1)))


@contextmanager
def run_in_background(
    jobs: Sequence[Callable[[], None]], on_error: Callable[[BaseException], None]
) -> Iterator[None]:
    """Run each of `jobs` on its own thread while the block runs, and wait for all of them on exit.

    An exception in a job or in the block, including Ctrl-C, is not raised but passed to `on_error`, which
    must make the other jobs and the block finish soon.
    """

    def run_job(job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as error:
            on_error(error)

    with limit_threads(None):
        futures: list[Future[None]] = []
        try:
            with defer_interrupts():  # Ctrl-C inside `submit` could start a job and lose its future
                futures += (_pool.get().submit(copy_context().run, run_job, job) for job in jobs)
        except BaseException as error:  # the block must still run: a context manager cannot skip it
            on_error(error)
        try:
            yield
            for future in futures:
                future.result()
        except BaseException as error:
            on_error(error)
            wait(futures)


def parallel_map[T, R](function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """Return `[function(task) for task in tasks]`, computed on the available threads.

    The calling thread also takes tasks: if it slept, the OS might wake all the workers on its core.
    An exception or Ctrl-C stops each thread at its next checkpoint; there is one before each task.
    """
    n_workers = min(get_thread_count(), len(tasks)) - 1 if len(tasks) > 1 else 0
    pending_indices = iter(range(len(tasks)))
    results: list[Any] = [None] * len(tasks)
    errors: list[BaseException] = []

    def cancel_after_error(_work: int) -> None:
        """Raise `CancelledError` if any thread has failed."""
        if errors:
            raise CancelledError

    def process_tasks() -> None:
        """Take tasks from the shared iterator and store their results, until none is left."""
        for k in pending_indices:
            run_checkpoint()
            results[k] = function(tasks[k])

    with limit_threads(1):
        if not n_workers:
            process_tasks()
            return results
        with (
            add_checkpoint_hook(cancel_after_error),
            run_in_background([process_tasks] * n_workers, errors.append),
        ):
            process_tasks()
    if errors:
        try:
            raise errors[0]
        finally:
            errors.clear()  # breaks the reference cycle between the exception and this stack frame
    return results


def run_concurrently(*jobs: Callable[[], Any]) -> list[Any]:
    """Call `jobs` on the available threads, and return their results in order."""
    return parallel_map(lambda job: job(), jobs)
