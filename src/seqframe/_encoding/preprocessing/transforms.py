"""Split and truncate the groups of a `SequenceDatabase`, and record where the results came from."""

from typing import NamedTuple

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._encoding.preprocessing.boundaries import find_session_offsets, find_span_stops
from seqframe._encoding.preprocessing.compaction import compact_events
from seqframe._encoding.preprocessing.outcomes import (
    OutcomeLabeling,
    SessionSplit,
    find_incomplete_groups,
    find_log_end,
    label_churn,
    label_outcomes,
)


class PreprocessingOptions(NamedTuple):
    """The preprocessing arguments, with durations in the unit of `SequenceDatabase.times`."""

    session: float | None = None
    outcome: np.ndarray | None = None  # item codes
    first: float | None = None
    collapse: bool = False
    has_users: bool = False  # whether `session` splits the groups of a `group` column
    is_churn: bool = False
    max_age: float | None = None  # from a group's first event to the end of `horizon` or `churn`
    log_end: float | None = None  # of the whole table; by default the last time of this database
    keep_incomplete: bool = False  # whether to keep the groups that reach `max_age` after `log_end`
    keep_empty: bool = False  # whether to keep the groups without an item, as when items are flags


class Lineage(NamedTuple):
    """The mapping from preprocessed groups and events to those of the source database.

    Each preprocessed group comes from one session. Without `session`, each source group is one session.
    """

    group_offsets: np.ndarray  # of the source groups, in source events
    session_offsets: np.ndarray  # of all sessions including the dropped ones, in source events
    kept_sessions: np.ndarray  # the session index of each preprocessed group
    event_mask: np.ndarray | None  # selects the kept source events; None selects all

    def get_source_groups(self) -> np.ndarray:
        """Return the index of the source group of each preprocessed group."""
        return self.group_offsets.searchsorted(self.session_offsets[self.kept_sessions], "right") - 1

    def get_session_numbers(self) -> np.ndarray:
        """Return the 0-based number of each preprocessed group among the sessions of its source group."""
        return (
            self.kept_sessions
            - self.session_offsets.searchsorted(self.group_offsets)[self.get_source_groups()]
        )

    def get_source_events(self) -> np.ndarray:
        """Return the index of the source event of each preprocessed event."""
        return (
            np.arange(self.group_offsets[-1]) if self.event_mask is None else np.flatnonzero(self.event_mask)
        )

    def get_source_indices(self, group_offsets: np.ndarray) -> np.ndarray:
        """Return each preprocessed event's index in its source session, given the new `group_offsets`."""
        starts = np.repeat(self.session_offsets[self.kept_sessions], np.diff(group_offsets))
        return (self.get_source_events() - starts).astype(np.int32)

    def find_code_ranges(self, code_offsets: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return two rows: the minimum and the maximum of `codes` in each kept session, or -1 if it has none.

        Source event `e` has the codes `codes[code_offsets[e] : code_offsets[e + 1]]`.
        """
        offsets = code_offsets[self.session_offsets]
        non_empty = np.flatnonzero(np.diff(offsets))
        ranges = np.full((2, len(offsets) - 1), -1, np.int32)
        ranges[:, non_empty] = [
            ufunc.reduceat(codes, offsets[non_empty]) for ufunc in (np.minimum, np.maximum)
        ]
        return ranges[:, self.kept_sessions]


class PreprocessingResult(NamedTuple):
    """A preprocessed database, its lineage, and the numbers of dropped sessions."""

    database: SequenceDatabase  # with `outcome`, the labels say whether it occurred; else they are inherited
    lineage: Lineage
    n_early_outcomes: int  # sessions whose outcome is in their first event, or within `first`
    n_incomplete_sessions: int  # sessions that reach `max_age` after the log's end
    n_empty_sessions: int  # sessions with no item left


def preprocess_database(database: SequenceDatabase, options: PreprocessingOptions) -> PreprocessingResult:
    """Apply `session`, `outcome` or `churn`, `first` and `collapse` to `database`, in that order.

    The arrays of `database` are overwritten, so nothing else may refer to them.
    """
    sessions = database
    if options.session is not None:
        offsets = find_session_offsets(database, options.session)
        sessions_per_group = np.diff(offsets.searchsorted(database.group_offsets))
        sessions = database._replace(
            group_offsets=offsets, labels=np.repeat(database.labels, sessions_per_group)
        )
    starts = sessions.group_offsets[:-1]
    ends = sessions.group_offsets[1:]
    stops = ends if options.first is None else find_span_stops(sessions, options.first)
    labeling = _label_sessions(sessions, database.group_offsets, options, stops)
    has_early_outcome = is_incomplete = np.zeros(len(starts), bool)
    log_end = find_log_end(database) if labeling and options.log_end is None else options.log_end or 0
    if labeling:
        sessions = sessions._replace(labels=labeling.labels, n_classes=2)
        stops, has_early_outcome = labeling.stops, labeling.has_early_outcome
        if options.max_age is not None and not options.keep_incomplete:
            is_incomplete = find_incomplete_groups(sessions, options.max_age, log_end) & ~has_early_outcome
    has_items = (database.item_offsets[stops] > database.item_offsets[starts]) | options.keep_empty
    kept = np.flatnonzero(~has_early_outcome & ~is_incomplete & has_items)
    compacted = sessions
    event_mask = None
    if options.collapse or len(kept) < len(starts) or (stops < ends).any():
        compacted, event_mask = compact_events(sessions, starts[kept], stops[kept], options.collapse)
    lineage = Lineage(database.group_offsets, sessions.group_offsets, kept, event_mask)
    users = lineage.get_source_groups().astype(np.int32) if options.has_users else None
    follow_up = labeling and labeling.build_follow_up(
        kept, log_end, lineage.get_source_indices(compacted.group_offsets) if options.collapse else None
    )
    n_early_outcomes, n_incomplete = int(has_early_outcome.sum()), int(is_incomplete.sum())
    return PreprocessingResult(
        database=compacted._replace(labels=sessions.labels[kept], users=users, follow_up=follow_up),
        lineage=lineage,
        n_early_outcomes=n_early_outcomes,
        n_incomplete_sessions=n_incomplete,
        n_empty_sessions=len(starts) - len(kept) - n_early_outcomes - n_incomplete,
    )


def _label_sessions(
    sessions: SequenceDatabase, group_offsets: np.ndarray, options: PreprocessingOptions, stops: np.ndarray
) -> OutcomeLabeling | None:
    """Return the classes by `outcome` or `churn`, or None without either.

    `group_offsets` are those before the split into `sessions`, and `stops` are those of `first`.
    """
    if options.outcome is None:
        return (
            label_churn(sessions, stops, options.first or 0, options.max_age or 0)
            if options.is_churn
            else None
        )
    split = None
    if options.session is not None:
        split = SessionSplit(options.session, sessions.group_offsets.searchsorted(group_offsets))
    first_stops = None if options.first is None else stops
    return label_outcomes(sessions, options.outcome, first_stops, options.max_age, split)


def drop_empty_classes(database: SequenceDatabase) -> tuple[SequenceDatabase, np.ndarray]:
    """Renumber the classes of `database` that have a group. Return the result and a mask of those classes."""
    is_used = np.bincount(database.labels, minlength=database.n_classes) > 0
    labels = database.labels if is_used.all() else (np.cumsum(is_used, dtype=np.int32) - 1)[database.labels]
    return database._replace(labels=labels, n_classes=int(is_used.sum())), is_used
