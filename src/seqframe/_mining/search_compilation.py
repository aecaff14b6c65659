"""Compiling the search kernel before a table is encoded, while a second process compiles the others.

The search kernel takes about as long to compile as all other kernels of `mine` and `to_pmml` together.
"""

from typing import Any, cast

import numpy as np

from seqframe._core import SequenceDatabase, TimeBounds
from seqframe._jit import compile_in_background
from seqframe._mining.joins.cost_model import is_small_table
from seqframe._mining.joins.item_counts import count_items
from seqframe._mining.planning.database_reduction import trim_and_sort_groups
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.scheduling.depth_first import search_depth_first
from seqframe._mining.scheduling.node_store import NodeStore
from seqframe._mining.scheduling.scheduler import Scheduler
from seqframe._mining.scheduling.tree_assembly import assemble_tree
from seqframe._mining.searcher import build_search_job


def is_search_loaded() -> bool:
    """Return whether this process has loaded or compiled any variant of the search kernel."""
    return bool(cast(Any, search_depth_first).signatures)


def precompile_search(n_rows: int, per_event: bool) -> None:
    """Load or compile the variant of the search kernel that a table of `n_rows` rows needs first.

    To get arguments of the right types, it searches a database of one row.
    """
    offsets = np.arange(2, dtype=np.int32)
    zeros = np.zeros(1, np.int32)
    database = SequenceDatabase(offsets, offsets, zeros, np.zeros(1, np.int64), zeros, n_items=1, n_classes=1)
    plan = SearchPlan(min_counts=np.ones(1, np.int32), bounds=TimeBounds(per_event=per_event))
    with compile_in_background("seqframe._precompile:warm_up_around_search"):
        job = build_search_job(count_items(database), np.arange(1), plan, has_policy=False)
        job = job._replace(is_small=is_small_table(n_rows))
        Scheduler(job, batch_size=1, on_batch=lambda *_: None).run_search()


def precompile_search_stages(database: SequenceDatabase) -> None:
    """Load or compile the kernels that prepare `database` for a search and that assemble its result."""
    plan = SearchPlan(min_counts=np.ones(1, np.int32))
    items = np.arange(database.n_items)
    job = build_search_job(count_items(trim_and_sort_groups(database, plan)), items, plan, has_policy=False)
    assemble_tree([NodeStore(job.database, batch_size=1).commit_batch(0)], items, database.n_classes)
