"""Early detection of a search that must be abandoned, and the error message for `max_sequences`."""

import numpy as np

from seqframe._core import I_STEP, UNBOUNDED
from seqframe._mining.joins.bit_packing import get_extension_item, get_extension_type
from seqframe._mining.joins.extension_rules import get_python_function
from seqframe._mining.joins.workspace import Workspace
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.scheduling.workspace_allocation import get_pending_tasks

_MAX_CHECKED_ITEMS = 2_000
_FREE_WORK_PER_PATTERN = 1_500  # a search that is this fast soon reaches `max_sequences` instead
_MIN_WIDE_PATHS = 8  # a search for a few long patterns has fewer


def visits_all_subsequences(plan: SearchPlan) -> bool:
    """Return whether `plan`, at a fixed threshold, visits every subsequence of a frequent pattern."""
    return not (
        # These skip some frequent patterns.
        plan.trims_database
        or plan.prune_pure
        or plan.uses_backscan
        or plan.first_items is not None
        or plan.prunes_by_remaining_events
        or plan.defers_i_extensions
        # Under these, a subsequence of a frequent pattern can be infrequent.
        or plan.bounds.has_max_gap
        or plan.bounds.per_event
        or plan.requires_lead
    )


def has_too_many_subsequences(workspace: Workspace, max_patterns: int) -> bool:
    """Return whether the current pattern of `workspace` provably has over `max_patterns` subsequences.

    Two lower bounds are used: the distinct subsequences of the itemsets' first items, and the subsets of
    one itemset.
    """
    tasks = get_pending_tasks(workspace)
    n_items = tasks[-1].n_items - 1 if len(tasks) else 0
    if n_items < max_patterns.bit_length():
        return False
    n_subsequences = 1  # including the empty one
    count_before_item: dict[int, int] = {}  # `n_subsequences` before the item's latest occurrence
    width = 0
    path = workspace.path[: min(n_items, _MAX_CHECKED_ITEMS)]
    for extension_type, item in zip(
        get_python_function(get_extension_type)(path).tolist(),
        get_python_function(get_extension_item)(path).tolist(),
        strict=True,
    ):
        width = width + 1 if extension_type == I_STEP else 1
        if width == 1:
            n_subsequences, count_before_item[item] = (
                2 * n_subsequences - count_before_item.get(item, 0),
                n_subsequences,
            )
        if max(n_subsequences, 2**width) - 1 > max_patterns:
            return True
    return False


def reaches_size_bound(workspace: Workspace, plan: SearchPlan) -> bool:
    """Return whether the top task is at `max_length` or `max_width`, or its extensions are at `max_items`."""
    tasks = get_pending_tasks(workspace)
    return len(tasks) > 0 and (
        tasks[-1].length >= plan.max_length
        or tasks[-1].width >= plan.max_width
        or tasks[-1].n_items + 1 >= plan.max_items
    )


def exceeds_wide_work(
    workspace: Workspace, plan: SearchPlan, work: int, n_patterns: int, max_depth: int
) -> bool:
    """Return whether a search that has found `n_patterns` is wide, and its `work` exceeds `max_wide_work`.

    A search is wide if it has many pending tasks, or enough patterns for many paths of `max_depth` items.
    """
    if plan.max_wide_work is None or work <= plan.max_wide_work + _FREE_WORK_PER_PATTERN * n_patterns:
        return False
    n_unstarted = np.count_nonzero(get_pending_tasks(workspace)["n_processed"] == 0)
    return max(int(n_unstarted), n_patterns // (max_depth + 1)) >= _MIN_WIDE_PATHS


def format_limit_message(plan: SearchPlan) -> str:
    """Return the message for exceeding `plan.max_sequences`, with the remedies that apply to `plan`."""
    min_count = plan.min_counts.squeeze().tolist()  # a list only if there are several classes
    unset = [name for name in ("max_items", "max_length", "max_width") if getattr(plan, name) == UNBOUNDED]
    remedies = [
        f"increase min_support or min_count (now min_count={min_count})",
        f"set {' or '.join(unset)}" if unset else "decrease max_items",
        "set or decrease max_gap or window",
        *([] if plan.only or plan.requires_lead else ["pass only='closed' or top=1000"]),
    ]
    return (
        f"More than {plan.max_sequences:,} sequences are frequent, which exceeds max_sequences. "
        f"To find fewer, {'; '.join(remedies)}. To find them all, increase max_sequences."
    )
