"""Scheduling of the depth-first kernel on all threads, in time slices between which Python can cancel it."""

import threading
import traceback
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from seqframe import limits
from seqframe._jit import get_thread_count, run_in_background
from seqframe._mining.joins.cost_model import BitmapPolicy
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase
from seqframe._mining.joins.workspace import ARENA, NodeBatch, Workspace
from seqframe._mining.scheduling.depth_first import search_depth_first
from seqframe._mining.scheduling.node_store import NodeStore
from seqframe._mining.scheduling.tree_assembly import pack_node_id
from seqframe._mining.scheduling.work_sharing import count_shareable_tasks, transfer_tasks
from seqframe._mining.scheduling.workspace_allocation import (
    GROWTH_FACTOR,
    allocate_root_workspace,
    allocate_workspace,
    grow_buffers,
)
from seqframe.errors import LimitError

# Work is in estimated nanoseconds.
SLICE_WORK = 20_000_000  # per kernel call
_SINGLE_THREAD_WORK = 300_000  # a shorter search does not start other threads
_SCAN_ONLY_WORK = 3_000_000  # a shorter search of a small database does not load the bitmap kernel
_FREE_BYTES_PER_ROW = 128  # of idlists per thread, not counted toward `limits.IDLIST_BYTES`
_IDLIST_REMEDY = (
    "The groups are very long. Increase min_support or min_count, or set max_items, max_gap or window."
)


class SearchJob(NamedTuple):
    """The inputs that all threads of a search share. The first five are arguments of `search_depth_first`."""

    database: ProjectedDatabase
    constraints: KernelConstraints
    policy: BitmapPolicy | None
    only: int | None
    per_event: bool | None
    is_small: bool  # start with scans only


class Scheduler:
    """Runs one search. Each thread has its own workspace, and gives half of its tasks to an idle thread."""

    def __init__(
        self, job: SearchJob, batch_size: int, on_batch: Callable[[NodeBatch, Workspace], None]
    ) -> None:
        """Prepare to run `job`, passing the nodes to `on_batch` in batches of up to about `batch_size`.

        Calls of `on_batch` are serialized. An exception from it ends the search.
        """
        self._job = job
        self._batch_size = batch_size
        self._on_batch = on_batch
        self._batch_ids = count(1)
        self._condition = threading.Condition()
        self._idle_threads: list[int] = []
        self._n_idle = np.zeros(1, np.int64)  # `len(self._idle_threads)`, for running kernels to read
        self._workspaces: list[Workspace] = []
        self._error: BaseException | None = None

    def run_search(self) -> None:
        """Run the search to completion, and release its buffers even if it raises."""
        try:
            self._run_threads()
        except BaseException as error:
            # A notebook keeps the last exception, whose stack frames would keep every buffer alive.
            traceback.clear_frames(error.__traceback__)
            raise
        finally:
            self._workspaces = []
            self._error = None

    def _run_threads(self) -> None:
        """Search on the calling thread first, and start the other threads if tasks remain after that."""
        database = self._job.database
        self._workspaces = [allocate_root_workspace(database)]
        store = NodeStore(database, self._batch_size)
        state = self._workspaces[0].state
        work = _SINGLE_THREAD_WORK
        policy = self._job.policy
        if self._job.is_small:
            work = _SCAN_ONLY_WORK
            policy = None
        elif len(database.rows) > _SINGLE_THREAD_WORK:  # certain to take longer, so expand only the root
            work = 1
        work = min(work, SLICE_WORK)
        while state.n_tasks and work > 0:
            work -= self._run_slice(0, store, policy, work)
        if not state.n_tasks:
            return
        self._workspaces += [allocate_workspace(database) for _ in range(get_thread_count() - 1)]
        self._set_idle_threads(list(range(1, len(self._workspaces))))
        workers = [
            partial(self._run_worker, thread, NodeStore(database, self._batch_size))
            for thread in self._idle_threads
        ]
        with run_in_background(workers, self._cancel_search):
            self._run_worker(0, store)
        if self._error:
            raise self._error

    def _run_worker(self, thread: int, store: NodeStore) -> None:
        """Run time slices on the workspace of `thread` until the search ends."""
        while self._wait_for_tasks(thread):
            self._run_slice(thread, store, self._job.policy, SLICE_WORK)

    def _cancel_search(self, error: BaseException) -> None:
        """Record `error` if it is the first, and wake the idle threads so that all threads stop."""
        with self._condition:
            self._error = self._error or error
            self._condition.notify_all()

    def _wait_for_tasks(self, thread: int) -> bool:
        """Share the tasks of `thread` with idle threads or, if it has none, block until it receives some.

        Returns False once all threads are idle or one has failed.
        """
        workspaces = self._workspaces
        with self._condition:
            while self._idle_threads and count_shareable_tasks(workspaces[thread]):
                receiver = self._idle_threads[0]
                workspaces[receiver] = transfer_tasks(workspaces[thread], workspaces[receiver])
                self._set_idle_threads(self._idle_threads[1:])
                self._condition.notify_all()
            if not workspaces[thread].state.n_tasks and thread not in self._idle_threads:
                self._set_idle_threads([*self._idle_threads, thread])
                if len(self._idle_threads) == len(workspaces):
                    self._condition.notify_all()
            while (
                thread in self._idle_threads and len(self._idle_threads) < len(workspaces) and not self._error
            ):
                self._condition.wait()
            return thread not in self._idle_threads and not self._error

    def _set_idle_threads(self, threads: list[int]) -> None:
        """Replace the list of idle threads, and publish its length to the running kernels."""
        self._idle_threads = threads
        self._n_idle[0] = len(threads)

    def _run_slice(self, thread: int, store: NodeStore, policy: BitmapPolicy | None, max_work: int) -> int:
        """Call the kernel for `thread`, report its nodes, and grow its buffers. Returns the work done."""
        workspace = self._workspaces[thread]
        job = self._job
        nodes, max_nodes = store.reserve_batch(pack_node_id(0, next(self._batch_ids)))
        search_depth_first(
            job.database,
            job.constraints,
            workspace,
            nodes,
            policy,
            job.only,
            job.per_event,
            max_nodes,
            max_work,
            self._n_idle,
        )
        work = int(workspace.state.work)
        batch = store.commit_batch(workspace.state.n_nodes)
        with self._condition:
            self._on_batch(batch, workspace)
        workspace.state.n_nodes = workspace.state.work = 0
        self._workspaces[thread] = self._grow_within_limit(workspace)
        return work

    def _grow_within_limit(self, workspace: Workspace) -> Workspace:
        """Return `workspace` with the capacity that the kernel requested.

        Raises LimitError if all threads' idlists would exceed `limits.IDLIST_BYTES` or the available memory.
        """
        if workspace.requested_capacities[ARENA]:
            n_words = sum(
                int(max(other.requested_capacities[ARENA], other.capacities[ARENA] / GROWTH_FACTOR))
                for other in self._workspaces
            )
            free_bytes = _FREE_BYTES_PER_ROW * len(self._job.database.rows) * len(self._workspaces)
            limits.check_limit(
                "IDLIST_BYTES", 8 * n_words - free_bytes, "The idlist memory in bytes", _IDLIST_REMEDY
            )
        try:
            return grow_buffers(workspace)
        except MemoryError:
            raise LimitError(f"The search ran out of memory for idlists. {_IDLIST_REMEDY}") from None
