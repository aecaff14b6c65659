"""Run functions as Dask tasks: on a cluster if a client is active, otherwise on the local scheduler."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import batched
from math import inf
from typing import Any
from weakref import WeakSet

import dask
import dask.dataframe as dd
import pandas as pd
from dask.base import get_scheduler
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed, delayed
from distributed import Client, Future, as_completed, futures_of, get_client, get_worker
from tqdm.auto import tqdm

from seqframe._jit import (
    DISPLAY_DELAY_SECONDS,
    add_checkpoint_hook,
    can_display_progress,
    get_thread_count,
    limit_threads,
)

POLL_SECONDS = 0.5  # the minimum interval at which a running task checks for its cancellation
_FAN_IN = 8  # the number of results that one task of a tree reduction merges
# The futures submitted within each enclosing `cancel_on_failure` block.
_tracked_futures: ContextVar[tuple[WeakSet[Future], ...]] = ContextVar("tracked_futures", default=())


def get_active_client() -> Client | None:
    """Return the client that runs Dask's tasks, or None if a local scheduler does, even beside a client."""
    client = getattr(get_scheduler(), "__self__", None)
    return client if isinstance(client, Client) else None


def count_worker_threads() -> int:
    """Return the number of tasks that can run concurrently."""
    client = get_active_client()
    return max(sum(client.nthreads().values()), 1) if client else get_thread_count()


def get_worker_memory_limit() -> float:
    """Return the smallest memory limit among the workers in bytes, or infinity if there is none."""
    client = get_active_client()
    workers = client.scheduler_info()["workers"].values() if client else ()
    return min((worker["memory_limit"] or inf for worker in workers), default=inf)


def serialize_call(function: Callable[..., Any], *trailing_args: Any) -> Delayed:
    """Return `function` and `trailing_args` pickled into one task, which is sent to each worker once.

    Pickling prevents Dask from traversing tuples. Unlike scattered data, a task survives a lost worker.
    """
    return delayed(bytes)(pickle.dumps((function, trailing_args), pickle.HIGHEST_PROTOCOL))


def create_task(call: Delayed, *leading_args: Any) -> Delayed:
    """Return a task that runs `call`, a result of `serialize_call`, with `leading_args`."""
    return delayed(run_call)(call, *leading_args)


def map_tasks(function: Callable[..., Any], partitions: Sequence[Delayed], *args: Any) -> list[Delayed]:
    """Return a task of `function(partition, *args)` for each of `partitions`."""
    call = serialize_call(function, *args)
    return [create_task(call, partition) for partition in partitions]


def map_call(frame: dd.DataFrame, meta: pd.DataFrame, call: Delayed, *dependencies: Delayed) -> dd.DataFrame:
    """Map the serialized `call` over the partitions of `frame`, passing it the results of `dependencies`."""
    return frame.map_partitions(_run_on_partition, call, *dependencies, meta=meta, enforce_metadata=False)


def _run_on_partition(partition: pd.DataFrame, call: bytes, *args: Any) -> pd.DataFrame:
    """Run the serialized `call` on `partition` and `args`. `map_partitions` passes the partition first."""
    return run_call(call, partition, *args)


def reduce_tasks(merge: Callable[[Any, Any], Any], tasks: Sequence[Delayed]) -> Delayed:
    """Return a task that combines the results of `tasks` with `merge`, as a tree that keeps their order."""
    while len(tasks) > 1:
        batches = batched(tasks, _FAN_IN, strict=False)
        tasks = [delayed(partial(reduce, merge))(list(batch)) for batch in batches]
    return tasks[0]


def compute_map_reduce[R](
    function: Callable[..., R], merge: Callable[[R, R], R], partitions: Sequence[Delayed], *args: Any
) -> R:
    """Run `function(partition, *args)` on all `partitions`, and return the results combined with `merge`."""
    return compute_tasks([reduce_tasks(merge, map_tasks(function, partitions, *args))])[0]


def compute_tasks(tasks: Sequence[Delayed], progress_title: str = "") -> list[Any]:
    """Run `tasks` and return their results. A non-empty `progress_title` shows a progress bar."""
    if client := get_active_client():
        with cancel_on_failure():
            return client.gather([futures_of(task)[0] for task in persist_tasks(tasks, progress_title)])
    return list(dask.compute(*tasks))


def compute_first_partition(frame: dd.DataFrame) -> pd.DataFrame:
    """Return the first partition of `frame` that has rows, or else an empty frame of its columns."""
    partitions = (partition.compute() for partition in frame.partitions)
    return next((partition for partition in partitions if len(partition)), make_meta(frame))


def persist_tasks(tasks: Sequence[Delayed], progress_title: str = "") -> list[Delayed]:
    """Run `tasks` to completion, and return handles that keep their results in the workers' memory."""
    # Candidate trees are task arguments, so large task graphs are expected.
    with cancel_on_failure(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        tasks = list(dask.persist(*tasks))
        futures = futures_of(tasks)
        for tracked in _tracked_futures.get():
            tracked.update(futures)
        if futures:
            is_shown = progress_title and can_display_progress()
            bar_options = {"leave": False, "disable": not is_shown, "delay": DISPLAY_DELAY_SECONDS}
            for future in tqdm(as_completed(futures), progress_title, len(futures), **bar_options):
                if future.status in ("error", "cancelled"):
                    future.result()  # raises
        return tasks


@contextmanager
def cancel_on_failure() -> Iterator[None]:
    """On an exception or Ctrl-C, cancel the futures of the block, which the traceback would keep alive."""
    tracked: WeakSet[Future] = WeakSet()
    with _tracked_futures.set((*_tracked_futures.get(), tracked)):
        try:
            yield
        except BaseException:
            if futures := list(tracked):
                futures[0].client.cancel(futures)
            raise


def run_call(call: bytes, *leading_args: Any) -> Any:
    """Run the pickled `call` with `leading_args` on one thread. Cancellation stops it at a checkpoint."""
    function, trailing_args = pickle.loads(call)
    with limit_threads(1), add_checkpoint_hook(_create_cancellation_check()):
        return function(*leading_args, *trailing_args)


def _create_cancellation_check() -> Callable[[int], None]:
    """Return a function that raises CancelledError once the scheduler has cancelled the current task.

    Dask does not interrupt a running task, so a long task must poll. Outside a worker it is a no-op.
    """
    try:
        worker = get_worker()
    except ValueError:
        return lambda _work: None
    task_key = worker.get_current_task()
    last_poll = time.monotonic()

    def check_cancellation(_work: int) -> None:
        """Raise CancelledError if the task was cancelled. Polls at most once per `POLL_SECONDS`."""
        nonlocal last_poll
        if time.monotonic() - last_poll > POLL_SECONDS:
            if task_key not in get_client().processing([worker.address])[worker.address]:
                raise CancelledError
            last_poll = time.monotonic()

    return check_cancellation
