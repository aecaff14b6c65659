"""The checks between the time slices of a search: the pattern limit, cancellation and the progress bar."""

from typing import Self

from seqframe._jit import ProgressBar, run_checkpoint
from seqframe._mining.joins.workspace import Workspace
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.scheduling.pattern_limit import (
    exceeds_wide_work,
    format_limit_message,
    has_too_many_subsequences,
    reaches_size_bound,
    visits_all_subsequences,
)
from seqframe.errors import TooManySequencesError


class SearchMonitor:
    """A context manager that counts the patterns of one search and shows its progress."""

    def __init__(self, plan: SearchPlan, has_fixed_threshold: bool = False) -> None:
        """Monitor a search of `plan`. With `has_fixed_threshold`, exceeding the limit can be predicted."""
        self._plan = plan
        self._n_patterns = 0
        self._work = 0
        self._max_depth = 0
        self._progress = ProgressBar(plan.progress, desc="Mining", unit=" sequences", unit_scale=True)
        self._predicts_limit = has_fixed_threshold and visits_all_subsequences(plan)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.__exit__()

    def record_batch(self, n_nodes: int, workspace: Workspace | None = None) -> None:
        """Count `n_nodes` more patterns, check for cancellation, and advance the progress bar.

        Raises TooManySequencesError if the count exceeds `plan.max_sequences`, if the current pattern of
        `workspace` shows that it will, if that pattern reaches a size bound in a backscan search, or if the
        search exceeds `plan.max_wide_work`.
        """
        plan = self._plan
        work = int(workspace.state.work) if workspace else 0
        self._n_patterns += n_nodes
        self._work += work
        if workspace and plan.max_wide_work is not None:
            self._max_depth = max(self._max_depth, int(workspace.current_task[0].n_items))
        if (
            self._n_patterns > plan.max_sequences
            or (
                workspace
                and self._predicts_limit
                and has_too_many_subsequences(workspace, plan.max_sequences)
            )
            or (workspace and plan.uses_backscan and reaches_size_bound(workspace, plan))
            or (
                workspace
                and exceeds_wide_work(workspace, plan, self._work, self._n_patterns, self._max_depth)
            )
        ):
            raise TooManySequencesError(format_limit_message(plan))
        run_checkpoint(work)
        self._progress.add_completed(n_nodes)
