"""A table that is ready for matching a query: the database to match, and the way back to groups and rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from seqframe._core import SequenceDatabase, TimeBounds
from seqframe._encoding import (
    Codebook,
    EventEntries,
    PreprocessingOptions,
    gather_elements,
    list_segment_indices,
    preprocess_database,
)
from seqframe._jit import counting_argsort, split_range
from seqframe._matching import Query
from seqframe._options import Options
from seqframe._queries.regrouping import EntryOrder, regroup_entries
from seqframe._results import EncodedInput, apply_super_items, resolve_super_items

_MIN_PART_ENTRIES = 2**17
_MAX_PART_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class QueryTable:
    """An encoded table and an encoded query.

    The groups of `database` are called subgroups. With `same`, each has the rows of one group that agree in
    those columns; otherwise they are the groups of `source`. A unit is what a query counts: a group of
    `source`, or under per='event' an event of `source`.
    """

    source: EncodedInput
    frame_rows: (
        np.ndarray | None
    )  # the positions in `source.frame` of the rows that were encoded; None if all
    query: Query  # it has no steps if the call has no query
    options: Options
    last_time: float | None  # of the whole log, in ticks; None unless an occurrence can have a deadline
    database: SequenceDatabase  # includes the defined items and the super-items
    entries: EventEntries  # of the events of `database`
    source_events: np.ndarray | None = None  # of each event of `database`; None if they are the same
    same_ranks: np.ndarray | None = None  # per encoded row, until `split_by_same` applies them

    @property
    def codebook(self) -> Codebook:
        return self.source.encoded.codebook

    @property
    def bounds(self) -> TimeBounds:
        return self.source.bounds

    @property
    def n_units(self) -> int:
        return self.source.database.n_events if self.bounds.per_event else self.source.database.n_groups

    @cached_property
    def source_event_groups(self) -> np.ndarray:
        """The group of each event of `source`."""
        return list_segment_indices(self.source.database.group_offsets)

    @cached_property
    def event_subgroups(self) -> np.ndarray:
        """The subgroup of each event of `database`."""
        return (
            self.source_event_groups
            if self.source_events is None
            else list_segment_indices(self.database.group_offsets)
        )

    @cached_property
    def _event_groups(self) -> np.ndarray:
        """The group of `source` that has each event of `database`."""
        groups = self.source_event_groups
        return groups if self.source_events is None else gather_elements(groups, self.source_events)

    def get_source_events(self, events: np.ndarray) -> np.ndarray:
        """Return the event of `source` that each of the `events` of `database` is a part of."""
        return events if self.source_events is None else gather_elements(self.source_events, events)

    def get_groups(self, events: np.ndarray) -> np.ndarray:
        """Return the group of `source` that has each of the `events` of `database`."""
        return gather_elements(self._event_groups, events)

    def get_subgroups(self, occurrences: np.ndarray) -> np.ndarray:
        """Return the subgroup of each of `occurrences`, which are rows of events of `database`."""
        return gather_elements(self.event_subgroups, occurrences[:, 0])

    def get_units(self, occurrences: np.ndarray) -> np.ndarray:
        """Return the unit of each of `occurrences`."""
        starts = occurrences[:, 0]
        return self.get_source_events(starts) if self.bounds.per_event else self.get_groups(starts)

    def mark_units(self, occurrences: np.ndarray) -> np.ndarray:
        """Return the mask of the units that have one of `occurrences`."""
        mask = np.zeros(self.n_units, bool)
        mask[self.get_units(occurrences)] = True
        return mask

    def get_row_items(self, code: int) -> np.ndarray:
        """Return the codes that give a row the item `code`: itself, or the members of a super-item.

        The members of a sequence are those of its last event.
        """
        return self._super_item_members.get(code, np.array([code][: code >= 0], np.int32))

    @cached_property
    def _super_item_members(self) -> dict[int, np.ndarray]:
        return {
            code: definition
            if isinstance(definition, np.ndarray)
            else definition.item[np.flatnonzero(definition.extension_type)[-1] :]
            for code, definition in resolve_super_items(self.codebook, self.options)
        }

    def split_between_groups(self) -> list[QueryTable]:
        """Return parts of whole groups, about one per thread. Call it before `split_by_same`.

        The parts number their groups and events from 0, so `source.encoded` does not describe those.
        """
        offsets = self.database.group_offsets
        entry_offsets = self.entries.offsets.take(offsets)
        first_entries = [
            start for start, _ in split_range(entry_offsets[-1], _MIN_PART_ENTRIES, _MAX_PART_ENTRIES)
        ]
        boundaries = np.unique(np.append(entry_offsets.searchsorted(first_entries), self.database.n_groups))
        if len(boundaries) <= 2:
            return [self]
        parts = []
        for first, stop in pairwise(boundaries.tolist()):
            database = self.database.slice_groups(first, stop)
            entries = self.entries.slice_events(offsets[first], offsets[stop])
            source = self.source._replace(database=database)
            parts.append(replace(self, source=source, database=database, entries=entries))
        return parts

    def split_by_same(self) -> QueryTable:
        """Return the table with a subgroup for each group and value of `options.same`, in order of value."""
        if self.same_ranks is None:
            return self
        ranks = gather_elements(self.same_ranks, self.entries.rows)
        order = counting_argsort(ranks + 1)[np.count_nonzero(ranks < 0) :]
        events = gather_elements(self.entries.list_events(), order)
        return self.regroup(EntryOrder(order, events, gather_elements(ranks, order), splits_groups=True))

    def regroup(self, order: EntryOrder) -> QueryTable:
        """Return the table of the entries in `order`, with `collapse` and `super_items` applied anew."""
        database, entries, events = regroup_entries(self.database, self.entries, self.event_subgroups, order)
        if self.options.collapse:
            result = preprocess_database(database, PreprocessingOptions(collapse=True))
            database = result.database
            entries = entries.filter_events(result.lineage.event_mask)
            events = events[result.lineage.event_mask]
        table = replace(
            self,
            database=apply_super_items(database, self.codebook, self.options),
            entries=entries,
            source_events=self.get_source_events(events),
            same_ranks=None,
        )
        vars(table)["source_event_groups"] = self.source_event_groups  # which need not be computed again
        return table
