"""The memory layout of a bitmap projection: the events that can follow one pattern, as bit sets.

The items that are frequent after the pattern (its prefix) become columns, and the events are renumbered. In
the block layout, each group is cut from its end into blocks of 64 events; see `block_idlists`. In the packed
layout, used where groups are short and most of them support each pattern, a block is one word that holds
several groups; see `packed_idlists`.

An item mask has one bit per column, in `n_mask_words` words.
"""

from typing import NamedTuple

import numpy as np

from seqframe._jit import as_records, jit_inline, offset_pointer
from seqframe._mining.joins.search_inputs import ProjectedDatabase, ProjectionSize
from seqframe._mining.joins.workspace import Int32, make_record_dtype

FIRST_EVENT = 64  # events are numbered from here, because a group's first block may start before the group


class BitmapHeader:
    """The dimensions of a bitmap projection, stored at the start of its memory."""

    n_columns: int  # its items, the most frequent first
    n_blocks: int  # an upper bound
    n_events: int  # an upper bound; 0 in the packed layout, which has no per-event arrays
    max_idlist_words: int
    prefix_length: int  # itemsets in the pattern that it was built for
    prefix_n_items: int
    lane_width: int  # bits per group in the packed layout; 0 in the block layout
    max_distance: int  # packed layout with gaps: the largest distance from an event to a successor


class Block:
    """Up to 64 consecutive events of one group."""

    first_event: Int32  # the event at bit 0
    group_stop: Int32


class EventSuccessors:
    """The range of events that may follow an event, under the gaps and a window that starts at it."""

    first: Int32
    stop: Int32


HEADER = make_record_dtype(BitmapHeader)
_BLOCK = make_record_dtype(Block)
_EVENT_SUCCESSORS = make_record_dtype(EventSuccessors)
_HEADER_WORDS = HEADER.itemsize // 8


class BitmapProjection(NamedTuple):
    """Pointers to the sections of a bitmap projection, in memory order."""

    header: np.ndarray  # one BitmapHeader; the next five fields are copies for the inner loops
    n_columns: int
    n_mask_words: int
    n_blocks: int
    n_events: int
    lane_width: int
    items: np.ndarray  # per column: its item code
    class_stop: np.ndarray  # per class: one past its last event or, in the packed layout, its last block
    greater_masks: np.ndarray  # per column: a mask of the items with a greater code
    candidate_masks: np.ndarray  # per column: masks of its possibly frequent S-extensions, then I-extensions
    blocks: np.ndarray  # of Block
    item_bits: np.ndarray  # columns by blocks: the events that contain the item
    successor_masks: np.ndarray  # mask words by events: the items that may follow the event
    basket_masks: np.ndarray  # with baskets, mask words by events: the event's own items
    units: np.ndarray  # with weights, per event: what its group counts as
    successors: np.ndarray  # with bounds: an EventSuccessors per event
    distance_bits: (
        np.ndarray
    )  # packed with gaps, distances by blocks: the events with a successor that far on


@jit_inline
def compute_bitmap_words(
    database: ProjectedDatabase, n_columns: int, size: ProjectionSize, n_distances: int
) -> int:
    """Return an upper bound on the 64-bit words of a bitmap projection with `n_columns` items."""
    n_mask_words = (n_columns + 63) // 64
    per_event = n_mask_words * (1 + database.has_baskets) + database.is_weighted + database.has_bounds
    fixed = _HEADER_WORDS + n_columns * (1 + 3 * n_mask_words) + database.n_classes
    return fixed + (1 + n_columns + n_distances) * size.n_blocks + per_event * (FIRST_EVENT + size.n_events)


@jit_inline
def view_bitmap(database: ProjectedDatabase, memory: np.ndarray) -> BitmapProjection:
    """Return pointers to the sections of the bitmap projection in `memory`, computed from its header."""
    header = as_records(memory, HEADER)[0]
    n_columns = header.n_columns
    n_blocks = header.n_blocks
    n_events = header.n_events
    n_mask_words = (n_columns + 63) >> 6
    items = offset_pointer(memory, _HEADER_WORDS)
    class_stop = offset_pointer(items, n_columns)
    greater_masks = offset_pointer(class_stop, database.n_classes)
    candidate_masks = offset_pointer(greater_masks, n_columns * n_mask_words)
    blocks = offset_pointer(candidate_masks, 2 * n_columns * n_mask_words)
    item_bits = offset_pointer(blocks, n_blocks)
    successor_masks = offset_pointer(item_bits, n_columns * n_blocks)
    basket_masks = offset_pointer(successor_masks, n_mask_words * n_events)
    units = offset_pointer(basket_masks, n_mask_words * n_events * database.has_baskets)
    successors = offset_pointer(units, n_events * database.is_weighted)
    return BitmapProjection(
        header=as_records(memory, HEADER),
        n_columns=n_columns,
        n_mask_words=n_mask_words,
        n_blocks=n_blocks,
        n_events=n_events,
        lane_width=header.lane_width,
        items=items,
        class_stop=class_stop,
        greater_masks=greater_masks,
        candidate_masks=candidate_masks,
        blocks=as_records(blocks, _BLOCK),
        item_bits=item_bits,
        successor_masks=successor_masks,
        basket_masks=basket_masks,
        units=units,
        successors=as_records(successors, _EVENT_SUCCESSORS),
        distance_bits=offset_pointer(successors, n_events),
    )
