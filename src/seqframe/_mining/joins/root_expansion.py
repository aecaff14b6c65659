"""Expansion of the empty pattern into the frequent single items."""

from seqframe._core import S_STEP
from seqframe._jit import copy_elements, jit_inline, offset_pointer
from seqframe._mining.joins.bitmaps.bitmap_builder import pack_column_key
from seqframe._mining.joins.bitmaps.bitmap_layout import view_bitmap
from seqframe._mining.joins.bitmaps.bitmap_setup import create_bitmap
from seqframe._mining.joins.cost_model import BitmapPolicy
from seqframe._mining.joins.search_inputs import KernelConstraints, ProjectedDatabase
from seqframe._mining.joins.workspace import NEEDS_CAPACITY, NO_BITMAP, Workspace


@jit_inline
def expand_root(
    database: ProjectedDatabase,
    constraints: KernelConstraints,
    workspace: Workspace,
    policy: BitmapPolicy | None,
) -> int:
    """Write the frequent single items to `workspace.extensions`. Returns their number, or NEEDS_CAPACITY.

    If `policy.covers_database`, also builds the bitmap projection that the whole search will use.
    """
    extensions = workspace.extensions
    n_extensions = database.n_first_items
    n_classes = database.n_classes
    workspace.state.arena_top = 0
    workspace.state.sibling_masks = NO_BITMAP
    # The most frequent item is last, so expanded first: no thread is left alone with the largest subtree.
    for k in range(n_extensions):
        extensions[k].item = database.first_items[k]
    if policy is not None and policy.covers_database:
        for k in range(n_extensions):
            item = extensions[k].item
            n_entries = database.idlist_offsets[item + 1] - database.idlist_offsets[item]
            workspace.column_keys[k] = pack_column_key(item, n_entries)
        end = create_bitmap(
            database,
            constraints,
            workspace,
            policy,
            workspace.arena,
            0,
            n_extensions,
            policy.database_size,
            0,
        )
        if end == NEEDS_CAPACITY:
            return NEEDS_CAPACITY
        items = view_bitmap(database, workspace.bitmap).items
        for column in range(n_extensions):
            extension = extensions[column]
            extension.item = items[column]
            extension.column = column
            extension.begin = 0
            extension.end = end
    for k in range(n_extensions):
        extensions[k].extension_type = S_STEP
        extensions[k].empty_scans = 0
        counts = offset_pointer(database.counts, extensions[k].item * n_classes)
        copy_elements(offset_pointer(workspace.counts, k * n_classes), counts, n_classes)
    return n_extensions
