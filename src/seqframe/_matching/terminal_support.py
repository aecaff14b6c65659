"""Counting the occurrences of a pattern that no event follows, or precedes, within the time bounds."""

import numpy as np

from seqframe._core import PartitionedDatabase, SequenceDatabase, TimeBounds
from seqframe._matching.derived_items import add_marker_items
from seqframe._matching.query_matching import match_query
from seqframe._matching.query_records import Query, QueryStep


def count_terminal_support(
    partitions: PartitionedDatabase, paths: list[np.ndarray], bounds: TimeBounds, *, after: bool
) -> np.ndarray:
    """Return the support of each of `paths` with no event `after` it, or before it, within `bounds`.

    A path is a pattern with one item code per event. Without bounds, this is the query `path -> $`.
    """
    return partitions.map_reduce(_count_in_partition, np.add, paths, bounds, after)


def _count_in_partition(
    database: SequenceDatabase, paths: list[np.ndarray], bounds: TimeBounds, after: bool
) -> np.ndarray:
    """Return `count_terminal_support` for one `database`, by negating an item that every event has."""
    any_event = ((database.n_items,),)
    database = add_marker_items(database, [np.ones(database.n_events, bool)])
    counts = []
    for path in paths:
        first, *others = (QueryStep("", ((item,),)) for item in path.tolist())
        if after:
            query = Query((first, *others), QueryStep("", (), negated=any_event))
        else:
            query = Query((first._replace(negated=any_event), *others))
        counts.append(len(match_query(database, query, bounds, lambda _: None)))
    return np.array(counts)
