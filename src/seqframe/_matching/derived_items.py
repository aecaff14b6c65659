"""Items that are computed and added to a database: super-items, and markers for sets of events."""

import numpy as np

from seqframe._core import FlatPatterns, SequenceDatabase, TimeBounds, build_tree
from seqframe._jit import sizes_to_offsets
from seqframe._matching.match_collection import collect_matches
from seqframe._matching.match_reports import REPORT_ENDS


def add_super_items(
    database: SequenceDatabase, definitions: list[tuple[int, np.ndarray | FlatPatterns]], bounds: TimeBounds
) -> SequenceDatabase:
    """Return `database` with super-items added. Each of `definitions` is `(item code, definition)`.

    An array of items adds the code to every event that contains any of them. A pattern adds it to every
    event at which an occurrence within `bounds` ends. If `database` has values, a super-item gets the sum of
    its members' values in the event, or 0 if it is a pattern.
    """
    # The key of a row is `event * n_items + item`.
    event_keys = np.arange(database.n_events + 1, dtype=np.int64) * database.n_items
    row_event_keys = np.repeat(event_keys[:-1], np.diff(database.item_offsets))
    keys = [row_event_keys + database.items]
    valued_rows: list[slice | np.ndarray] = [slice(None)]  # the rows from which each array of `keys` comes
    # Super-items with disjoint members share one lookup table, and so one pass over the rows.
    lookup_tables: list[np.ndarray] = []
    pattern_keys = []
    for code, definition in definitions:
        if isinstance(definition, FlatPatterns):
            _, start_end_pairs = collect_matches(database, *build_tree(definition), bounds, REPORT_ENDS)
            pattern_keys.append(event_keys[start_end_pairs[1::2]] + code)
            continue
        lookup_table = next((table for table in lookup_tables if (table[definition] < 0).all()), None)
        if lookup_table is None:
            lookup_tables.append(lookup_table := np.full(database.n_items, -1, np.int32))
        lookup_table[definition] = code
    for lookup_table in lookup_tables:
        super_items = lookup_table[database.items]
        valued_rows.append(super_items >= 0)
        keys.append((row_event_keys + super_items)[valued_rows[-1]])
    sorted_keys = np.sort(np.concatenate(keys + pattern_keys), kind="stable")
    unique_keys = sorted_keys[np.diff(sorted_keys, prepend=-1) > 0]
    values = database.values
    if values is not None:
        row_values = np.concatenate([values[rows] for rows in valued_rows])
        values = np.bincount(unique_keys.searchsorted(np.concatenate(keys)), row_values, len(unique_keys))
    return database._replace(
        values=values,
        item_offsets=np.searchsorted(unique_keys, event_keys).astype(np.int32),
        items=(unique_keys % database.n_items).astype(np.int32),
    )


def add_marker_items(database: SequenceDatabase, event_masks: list[np.ndarray]) -> SequenceDatabase:
    """Return `database` with the new item `n_items + k` in each event where `event_masks[k]` is true."""
    if not event_masks:
        return database
    events, markers = np.nonzero(np.column_stack(event_masks))
    added_offsets = sizes_to_offsets(np.bincount(events, minlength=database.n_events))
    return database._replace(
        item_offsets=(database.item_offsets + added_offsets).astype(np.int32),
        items=np.insert(database.items, database.item_offsets[events + 1], database.n_items + markers),
        n_items=database.n_items + len(event_masks),
        values=None,
    )
