"""The occurrences of a query in a `QueryTable`, and the one that counts for each unit."""

import numpy as np

from seqframe import limits
from seqframe._jit import jit_kernel
from seqframe._matching import StageMatches, match_query, match_stages
from seqframe._queries.query_table import QueryTable


def find_occurrences(table: QueryTable) -> np.ndarray:
    """Return the occurrences of the whole query, as rows of events: one per subgroup, or per start in it."""
    return match_query(table.database, table.query, table.bounds, check_event_count)


def find_stage_matches(table: QueryTable) -> list[StageMatches]:
    """Return the matches of the query up to each of its stages."""
    return match_stages(table.database, table.query, table.bounds, check_event_count)


def find_counted_occurrences(table: QueryTable) -> np.ndarray:
    """Return one occurrence of the whole query for each unit that has one, in order of unit."""
    return select_counted_occurrences(table, find_occurrences(table))


def select_counted_occurrences(table: QueryTable, occurrences: np.ndarray) -> np.ndarray:
    """Return the representative of the `occurrences` of each unit, in order of unit.

    As within a subgroup, it ends first. Ties go to the latest earlier events, or under per='event' to the
    earliest ones, and then to the first subgroup, which has the lowest value of `same`.
    """
    if table.source_events is None:
        return occurrences
    events = table.get_source_events(occurrences.ravel()).reshape(occurrences.shape)
    best = np.full(table.n_units, -1, np.int32)
    _select_representatives(events, table.get_units(occurrences), table.bounds.per_event, best)
    return occurrences.take(best[best >= 0], axis=0)


@jit_kernel
def _select_representatives(events: np.ndarray, units: np.ndarray, per_event: bool, best: np.ndarray) -> None:
    """Store in `best[unit]`, which starts as -1, the index of the unit's representative row of `events`."""
    width = events.shape[1]
    for row in range(len(units)):
        other = best[units[row]]
        difference = -1 if other < 0 else events[row, width - 1] - events[other, width - 1]
        column = 0
        while difference == 0 and column < width - 1:
            if per_event:
                difference = events[row, column] - events[other, column]
            else:
                difference = events[other, width - 2 - column] - events[row, width - 2 - column]
            column += 1
        if difference < 0:
            best[units[row]] = row


def check_event_count(n_events: int) -> None:
    """Raise LimitError if storing `n_events` matched events exceeds `limits.CELLS`."""
    limits.check_limit(
        "CELLS", n_events, "The events matched by the query", "Use fewer steps, or a Dask DataFrame."
    )
