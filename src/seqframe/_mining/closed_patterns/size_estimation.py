"""Predicting that a slow search will exceed `max_sequences`, which it might otherwise take hours to reach.

A probe follows one random path from the root, and weights each node by the inverse probability of reaching
it (Knuth's estimator). The mean over probes is unbiased, but one probe can dominate it, so two independent
means must agree. By Markov's inequality, for a search of n nodes both exceed m with a probability of at
most (n / m) ** 2.

Probes are seeded, and are due after a given amount of counted work. The total work of a BackScan search is
the same on any number of threads, so the same search always runs the same probes.
"""

from contextvars import copy_context
from dataclasses import replace

import numpy as np

from seqframe._core import UNBOUNDED
from seqframe._jit import add_checkpoint_hook, limit_threads
from seqframe._mining.joins.workspace import Workspace
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import TopK
from seqframe._mining.scheduling.pattern_limit import format_limit_message
from seqframe._mining.scheduling.workspace_allocation import get_pending_tasks
from seqframe._mining.searcher import LocalSearcher, Searcher, SearchResult
from seqframe.errors import TooManySequencesError

# Work is in estimated nanoseconds.
PROBE_DELAY_WORK = 10_000_000_000  # before the first probe; about five seconds on two threads
_PROBE_WORK_SHARE = 0.25  # of the work after that
_PROBE_WORK_SHARE_OVER_LIMIT = 0.8  # while the mean estimate exceeds `max_sequences`
_PROBE_ROW_COST = 20  # per row of the database, which each probe projects
_PROBE_CALL_COST = 200_000  # per kernel call of a probe
_MIN_PROBES_PER_MEAN = 50
_MAX_PROBES = 2000


class _RandomPathPolicy(TopK):
    """Restricts a search to one random path, and accumulates Knuth's estimate of the full search's size."""

    def __init__(self, plan: SearchPlan, seed: int) -> None:
        super().__init__(UNBOUNDED, plan.min_counts)
        self.batch_size = 1
        self.estimate = 0.0
        self.work = 0
        self._weight = 1.0
        self._rng = np.random.default_rng(seed)

    def prune_tasks(self, workspace: Workspace, n_nodes: int) -> None:
        """Add `n_nodes` to the estimate, and keep one random pending task in `workspace`.

        Tasks are drawn in proportion to their count above the threshold, which predicts their subtree size.
        """
        self.estimate += self._weight * n_nodes
        self.work += int(workspace.state.work) + _PROBE_CALL_COST
        tasks = get_pending_tasks(workspace)
        if len(tasks) > 1:
            margins = tasks["count"] - self.base_min_counts.min() + 1.0
            chosen = self._rng.choice(len(tasks), p=margins / margins.sum())
            self._weight *= margins.sum() / margins[chosen]
            tasks[0] = tasks[chosen]
            workspace.state.n_tasks = 1


def _run_probe(searcher: LocalSearcher, plan: SearchPlan, seed: int) -> tuple[float, int]:
    """Return an estimate of the number of nodes that `plan` visits, from one random path, and its work."""
    policy = _RandomPathPolicy(plan, seed)
    with limit_threads(1):
        searcher.mine_patterns(replace(plan, progress=False), policy)
    return policy.estimate, policy.work + _PROBE_ROW_COST * len(searcher.database.items)


def mine_with_size_estimate(searcher: Searcher, plan: SearchPlan) -> SearchResult:
    """Mine `plan`, but raise `TooManySequencesError` early if probes predict twice `max_sequences` nodes."""
    if not isinstance(searcher, LocalSearcher):
        return searcher.mine_patterns(plan)
    estimates: list[float] = []
    work_until_probe: float = PROBE_DELAY_WORK
    probe_context = copy_context()  # without the hook below, which would otherwise call itself

    def run_due_probes(work: int) -> None:
        """Run probes until they have used their share of the work, and raise if both means are too large."""
        nonlocal work_until_probe
        work_until_probe -= work
        while work_until_probe < 0 and len(estimates) < _MAX_PROBES:
            estimate, probe_work = probe_context.copy().run(_run_probe, searcher, plan, len(estimates))
            estimates.append(estimate)
            is_over_limit = sum(estimates) > plan.max_sequences * len(estimates)
            share = _PROBE_WORK_SHARE_OVER_LIMIT if is_over_limit else _PROBE_WORK_SHARE
            work_until_probe += probe_work * (1 - share) / share
            smaller_sum = min(sum(estimates[::2]), sum(estimates[1::2]))
            if smaller_sum / max(len(estimates) // 2, _MIN_PROBES_PER_MEAN) > 2 * plan.max_sequences:
                raise TooManySequencesError(format_limit_message(plan))

    with add_checkpoint_hook(run_due_probes):
        return searcher.mine_patterns(plan)
