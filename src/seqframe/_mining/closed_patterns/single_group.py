"""The closed patterns of a database of one group. A search for them would take quadratic time."""

import numpy as np

from seqframe._core import I_STEP, S_STEP, SequenceDatabase
from seqframe._mining.joins.workspace import NodeBatch
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.scheduling.search_monitor import SearchMonitor
from seqframe._mining.scheduling.tree_assembly import pack_node_id


def outputs_whole_group(database: SequenceDatabase, plan: SearchPlan) -> bool:
    """Return whether the only pattern that `plan` can output is the whole of the only group of `database`."""
    has_item_constraints = plan.required_flags or plan.first_items is not None
    return plan.uses_backscan and database.n_groups == 1 and not has_item_constraints


def list_group_prefixes(database: SequenceDatabase, items: np.ndarray, plan: SearchPlan) -> NodeBatch:
    """Return the nodes that BackScan would find: the prefixes of the only group, restricted to `items`."""
    rows = np.flatnonzero(np.isin(database.items, items))
    SearchMonitor(plan).record_batch(len(rows))
    starts_itemset = np.diff(database.item_offsets.searchsorted(rows, "right"), prepend=-1) > 0
    n_items = np.arange(1, len(rows) + 1, dtype=np.int32)
    is_large_enough = starts_itemset.sum() >= plan.min_length and len(rows) >= plan.min_items
    counts = np.zeros((len(rows), database.n_classes), np.int32)
    counts[:, database.labels[0]] = 1
    first_node = pack_node_id(0, 1)
    return NodeBatch(
        parent=np.append(0, first_node + np.arange(len(rows) - 1)),
        extension_type=np.where(starts_itemset, S_STEP, I_STEP).astype(np.int8),
        item=items.searchsorted(database.items[rows]).astype(np.int32),
        n_items=n_items,
        is_output=(n_items == len(rows)) & is_large_enough,
        counts=counts,
        first_node=first_node,
    )
