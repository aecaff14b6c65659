"""How an extension changes a pattern, and which extensions a plan allows.

Kernels call these rules on scalars. The level-wise search on Dask calls their Python functions on arrays.
"""

from typing import Any

import numpy as np

from seqframe._core import I_STEP, LEAD_STEP
from seqframe._jit import int64, jit_inline
from seqframe._mining.joins.bit_packing import pack_pair
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase
from seqframe._mining.planning.search_plan import ENDS_WITH_FLAG, HAS_LEAD_FLAG, STARTS_WITH_FLAG, SearchPlan


def build_kernel_constraints(plan: SearchPlan, items: np.ndarray, n_items: int) -> KernelConstraints:
    """Convert `plan` for a search in which `items`, a sorted subset of `n_items` codes, are coded from 0."""
    pairs = plan.excluded_pairs
    if len(pairs):
        pairs = pairs[np.isin(pairs, items).all(axis=1)]
    lesser, greater = np.sort(np.searchsorted(items, pairs), axis=1).astype(np.int64).T
    # These postfilters look up the subsequences of output patterns, whichever item those start with.
    needs_all_subsequences = plan.prune_pure or (bool(plan.only) and plan.bounds.has_max_gap)
    return KernelConstraints(
        thresholds=plan.create_thresholds(),
        item_flags=plan.compute_item_flags(n_items)[items],
        excluded_pairs=np.sort(get_python_function(pack_pair)(greater, lesser)),
        n_excluded_pairs=len(pairs),
        required_flags=plan.required_flags,
        min_length=plan.min_length,
        max_length=plan.max_length,
        max_width=plan.max_width,
        min_items=plan.min_items,
        max_items=plan.max_items,
        requires_start_item=len(plan.starts_with) > 0 and not needs_all_subsequences,
        prunes_by_flags=plan.trims_by_items and plan.inherits_candidates,
        defers_i_extensions=plan.defers_i_extensions,
        prunes_by_remaining_events=plan.prunes_by_remaining_events,
        caches_subtrees=plan.has_prefix_independent_subtrees,
        prune_pure=plan.prune_pure,
        has_leads=plan.requires_lead,
    )


def get_python_function(jitted: Any) -> Any:
    """Return the uncompiled form of `jitted`, which must not call another jitted function."""
    return jitted.py_func


@jit_inline
def extend_shape(length: Any, width: Any, extension_type: Any) -> tuple[Any, Any]:
    """Return a pattern's number of itemsets and the size of its last itemset after one extension."""
    return length + (extension_type != I_STEP), width * (extension_type == I_STEP) + 1


@jit_inline
def extend_flags(flags: Any, extension_type: Any, item_flags: Any, length: Any) -> Any:
    """Return a pattern's constraint flags after adding an item with `item_flags`; `length` is the new one.

    A new itemset clears the `ends_with` flag, and only the first itemset can set the `starts_with` flag.
    """
    inherited = flags & ~(ENDS_WITH_FLAG * (extension_type != I_STEP))
    added = item_flags & ~(STARTS_WITH_FLAG * (length > 1))
    return inherited | added | HAS_LEAD_FLAG * (extension_type == LEAD_STEP)


@jit_inline
def meets_output_constraints(constraints: KernelConstraints, flags: Any, length: Any, n_items: Any) -> Any:
    """Return whether a pattern reaches `min_length` and `min_items` and has all the required flags."""
    is_large_enough = (length >= constraints.min_length) & (n_items >= constraints.min_items)
    return is_large_enough & (constraints.required_flags & ~flags == 0)


@jit_inline
def count_missing_events(constraints: KernelConstraints, has_baskets: bool, length: int, n_items: int) -> int:
    """Return how many more events a pattern needs for `min_length` and `min_items`; 0 if pruning is off."""
    missing_items = (constraints.min_items - n_items) * (not has_baskets)
    return max(constraints.min_length - length, missing_items) * constraints.prunes_by_remaining_events


@jit_inline
def get_lowest_min_count(database: ProjectedDatabase, constraints: KernelConstraints) -> int:
    """Return the smallest per-class `min_count`."""
    lowest = int64(constraints.thresholds.min_counts[0])
    for label in range(1, database.n_classes):
        lowest = min(lowest, constraints.thresholds.min_counts[label])
    return lowest


@jit_inline
def can_extend(constraints: KernelConstraints, n_items: Any, n_classes: Any) -> Any:
    """Return whether `max_items` and `prune_pure` allow extending a pattern found in `n_classes` classes."""
    return (n_items < constraints.max_items) & ((n_classes > 1) | (not constraints.prune_pure))


@jit_inline
def can_i_extend(constraints: KernelConstraints, width: Any) -> Any:
    """Return whether `max_width` allows adding an item to a last itemset that has `width` items."""
    return width < constraints.max_width


@jit_inline
def can_s_extend(constraints: KernelConstraints, length: Any, flags: Any) -> Any:
    """Return whether `max_length` and `starts_with` allow appending an itemset to a pattern."""
    return (length < constraints.max_length) & (
        (flags & STARTS_WITH_FLAG != 0) | (not constraints.requires_start_item)
    )


@jit_inline
def can_lead_extend(constraints: KernelConstraints, flags: Any) -> Any:
    """Return whether the next itemset may start a rule's consequent: a pattern has at most one LEAD_STEP."""
    return constraints.has_leads & (flags & HAS_LEAD_FLAG == 0)
