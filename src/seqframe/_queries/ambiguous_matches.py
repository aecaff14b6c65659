"""Warnings about results that rest on rows with equal times, which the encoder merges into one event."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from seqframe._encoding import find_run_offsets
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._matching import QueryItemset, add_marker_items, contains_itemset, match_stages
from seqframe._queries.event_rows import EventRows
from seqframe._queries.occurrences import check_event_count, find_occurrences
from seqframe._queries.query_table import QueryTable
from seqframe._queries.regrouping import EntryOrder
from seqframe._warnings import emit_data_warning

# The occurrences of the query up to each stage whose result the call reports. None is the whole query.
type StageOccurrences = Mapping[int | None, np.ndarray]


class AmbiguousMatches(NamedTuple):
    """Counts of the units whose result rests on rows with equal times. They add up over partitions."""

    n_tied: int = 0  # another result under some order of those rows
    n_spanning: int = 0  # another result if each itemset that one row could meet had to be in one row
    spanning_step: str = ""  # the text of a step with such an itemset
    unit_name: str = "group"

    def __add__(self, other: AmbiguousMatches) -> AmbiguousMatches:  # type: ignore[override]
        return other._replace(
            n_tied=self.n_tied + other.n_tied,
            n_spanning=self.n_spanning + other.n_spanning,
            spanning_step=self.spanning_step or other.spanning_step,
        )

    def emit_warnings(self) -> None:
        """Emit a DataWarning for each count that is not zero."""
        if self.n_tied:
            emit_data_warning(
                f"A tie decides the result for {self.n_tied:,} {self.unit_name}(s): rows with equal times "
                "are one event, so neither is before the other. To order them, pass tiebreak=True for the "
                "order of the rows, or tiebreak= with a column."
            )
        if self.n_spanning:
            emit_data_warning(
                f"The match of {self.spanning_step} spans rows in {self.n_spanning:,} {self.unit_name}(s): "
                "its items are in different rows with equal times. To require them in one row, write one "
                "condition in define, or make each row an event with tiebreak=True."
            )


def count_ambiguous_matches(table: QueryTable, results: StageOccurrences | None = None) -> AmbiguousMatches:
    """Return the ambiguous units in `results`. By default, the result is that of the whole query."""
    counts = AmbiguousMatches(unit_name="start" if table.bounds.per_event else "group")
    if not table.query.steps or not len(tied_events := _find_tied_events(table)):
        return counts
    results = {None: find_occurrences(table)} if results is None else results
    n_spanning, spanning_step = _count_spanning_units(table, results, tied_events)
    # With these arguments, the user has decided which rows are simultaneous.
    is_deliberate = bool(table.options.get_specified().keys() & {"tiebreak", "freq"})
    n_tied = 0 if is_deliberate else _count_tied_units(table, results, tied_events)
    return counts._replace(n_tied=n_tied, n_spanning=n_spanning, spanning_step=spanning_step)


def _find_tied_events(table: QueryTable) -> np.ndarray:
    """Return the events that consist of more than one row."""
    offsets, rows, _ = table.entries
    events = np.flatnonzero(np.diff(offsets) > 1) if len(rows) > len(offsets) - 1 else offsets[:0]
    return events[rows.take(offsets.take(events)) != rows.take(offsets.take(events + 1) - 1)]


def _count_spanning_units(
    table: QueryTable, results: StageOccurrences, tied_events: np.ndarray
) -> tuple[int, str]:
    """Return the number of units for which one of `results` needs an itemset to span rows, and a step."""
    itemsets = [
        itemset for itemset in dict.fromkeys(table.query.list_itemsets()) if _fits_one_row(table, itemset)
    ]
    if not itemsets:
        return 0, ""
    rows = EventRows(table, tied_events)
    masks = {}
    for itemset in itemsets:
        mask = contains_itemset(table.database, itemset)
        is_spanning = mask[tied_events] & ~rows.mark_owners(rows.mark_complete_rows(itemset))
        if is_spanning.any():
            mask[tied_events[is_spanning]] = False
            masks[itemset] = mask
    if not masks:
        return 0, ""
    markers = {itemset: (table.database.n_items + index,) for index, itemset in enumerate(masks)}
    query = table.query.map_itemsets(lambda itemset: markers.get(itemset, itemset))
    database = add_marker_items(table.database, list(masks.values()))
    stage_matches = match_stages(database, query, table.bounds, check_event_count)
    is_changed = np.zeros(table.n_units, bool)
    for stage, occurrences in results.items():
        matches = stage_matches[query.last_stage if stage is None else stage].occurrences
        is_changed |= table.mark_units(occurrences) != table.mark_units(matches)
    step = next(
        step for step in table.query.list_stages() if masks.keys() & {*step.negated, *step.alternatives}
    )
    return int(np.count_nonzero(is_changed)), step.text


def _fits_one_row(table: QueryTable, itemset: QueryItemset) -> bool:
    """Return whether `itemset` has several items, no two of which come from one item column."""
    if len(itemset) < 2 or min(itemset) < 0:
        return False
    fields = table.codebook.items.field_indices[[table.get_row_items(code)[0] for code in itemset]]
    return len(np.unique(fields[fields >= 0])) == np.count_nonzero(fields >= 0)


def _count_tied_units(table: QueryTable, results: StageOccurrences, tied_events: np.ndarray) -> int:
    """Return the number of units for which one of `results` changes if the tied rows are put in an order.

    Only the orders of `_list_item_rankings` are tried, so the count is a lower bound.
    """
    query = table.query
    rankings = _list_item_rankings(table)
    if len(rankings) == 1:  # each item has one step, so a tie matters only between two steps
        tied_entries = table.entries.take_events(tied_events)
        ranks = rankings[0].take(tied_entries.items)
        lowest = np.minimum.reduceat(ranks, tied_entries.offsets[:-1])
        highest = np.maximum.reduceat(np.where(ranks < rankings[0][-1], ranks, -1), tied_entries.offsets[:-1])
        tied_events = tied_events[lowest < highest]
    if not len(tied_events):
        return 0
    group_offsets = table.database.group_offsets
    subgroups = np.unique(group_offsets.searchsorted(tied_events.astype(np.int32), "right") - 1)
    starts = table.entries.offsets.take(group_offsets.take(subgroups))
    sizes = table.entries.offsets.take(group_offsets.take(subgroups + 1)) - starts
    entries = np.repeat(starts, sizes) + compute_segment_positions(sizes_to_offsets(sizes))
    is_tied_subgroup = np.zeros(table.database.n_groups, bool)
    is_tied_subgroup[subgroups] = True

    is_changed = np.zeros(table.n_units, bool)
    for item_ranks in rankings:
        ordered = _order_tied_rows(table, entries, item_ranks)
        stage_matches = match_stages(ordered.database, query, table.bounds, check_event_count)
        for stage, occurrences in results.items():
            matches = stage_matches[query.last_stage if stage is None else stage].occurrences
            is_tied = is_tied_subgroup.take(table.get_subgroups(occurrences))
            differs = table.mark_units(occurrences.compress(is_tied, axis=0)) != ordered.mark_units(matches)
            if table.source_events is not None and differs.any():  # another subgroup may decide the result
                differs &= ~table.mark_units(occurrences.compress(~is_tied, axis=0))
            is_changed |= differs
    return int(np.count_nonzero(is_changed))


def _list_item_rankings(table: QueryTable) -> list[np.ndarray]:
    """Return ranks of the item codes, with a last element for -1, that order rows for or against a match.

    The first ranking follows the query. Where it can matter, a second reverses it and a third puts negated
    items last. The items of an itemset share one odd rank, which keeps their rows in one event.
    """
    query = table.query
    itemsets = query.list_itemsets()
    positive = [itemset for step in query.steps for itemset in step.alternatives]
    orders = [[*itemsets, None]]
    is_plain = len(query.list_items()) == len(itemsets) == len(positive) and not table.query.suffix
    if (
        not is_plain
        or not all(step == step.relax() for step in query.steps)
        or table.bounds.max_skip is not None
    ):
        orders.append([None, *reversed(itemsets)])
    if len(positive) < len(itemsets):
        orders.append([*positive, *itemsets, None])

    rankings = []
    for order in orders:
        ranks = np.full(table.database.n_items + 1, 2 * order.index(None))
        members: list[Any] = [
            np.concatenate([*map(table.get_row_items, itemset)]) if itemset else [] for itemset in order
        ]
        for index in reversed(range(len(order))):
            ranks[members[index]] = 2 * index
        for itemset, codes in zip(order, members, strict=True):
            if itemset and len(itemset) > 1 and len(codes):
                is_linked = np.isin(ranks, ranks[codes][ranks[codes] % 2 > 0])
                is_linked[codes] = True
                ranks[is_linked] = ranks[is_linked].min() | 1
        rankings.append(ranks)
    return rankings


def _order_tied_rows(table: QueryTable, entries: np.ndarray, item_ranks: np.ndarray) -> QueryTable:
    """Return the table of `entries`, with the rows of each event as separate events in order of rank.

    The rank of a row is the lowest of `item_ranks` among its items of the query, if it has any.
    """
    events = table.entries.offsets.searchsorted(entries.astype(np.int32), "right").astype(np.int32) - 1
    rows = table.entries.rows.take(entries)
    ranks = item_ranks.take(table.entries.items.take(entries))
    row_offsets = find_run_offsets(events, rows)
    if len(row_offsets) <= len(entries):
        priorities = np.where(ranks == item_ranks[-1], 2**20, np.where(ranks % 2, 0, 2**19)) + ranks
        ranks = np.repeat(np.minimum.reduceat(priorities, row_offsets[:-1]) % 2**19, np.diff(row_offsets))
    order = np.argsort(events.astype(np.int64) << 32 | ranks, kind="stable")
    ranks = ranks.take(order)
    rows = np.where(ranks % 2, 0, rows.take(order))
    is_event_start = np.zeros(len(order), np.int32)
    is_event_start[find_run_offsets(ranks, rows)[:-1]] = 1
    return table.regroup(
        EntryOrder(entries.take(order), events, is_event_start.cumsum(), splits_groups=False)
    )
