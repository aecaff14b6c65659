"""Encode a DataFrame as a `SequenceDatabase`, and map groups and events back to its rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import SequenceDatabase
from seqframe._encoding.assembly import assemble_events
from seqframe._encoding.class_labels import encode_class_labels
from seqframe._encoding.codebook import Codebook
from seqframe._encoding.column_lookup import find_columns
from seqframe._encoding.dropped_rows import DroppedRowCounts
from seqframe._encoding.event_entries import EventEntries, assemble_entries
from seqframe._encoding.factorization import Factorized, factorize_argument
from seqframe._encoding.group_weights import read_group_weights
from seqframe._encoding.items.display_names import NameCounts
from seqframe._encoding.items.taxonomy import LineageCounts, warn_about_conflicts
from seqframe._encoding.order.durations import NANOS_PER_UNIT
from seqframe._encoding.order.sort_keys import convert_to_ticks
from seqframe._encoding.preprocessing.resolution import (
    add_derived_fields,
    has_preprocessing,
    resolve_preprocessing,
    validate_preprocessed_groups,
)
from seqframe._encoding.preprocessing.transforms import (
    Lineage,
    PreprocessingOptions,
    drop_empty_classes,
    preprocess_database,
)
from seqframe._encoding.result_names import UserColumn
from seqframe._encoding.row_encoding import EncodedRows, encode_rows
from seqframe._encoding.row_values import read_finite_numbers
from seqframe._encoding.values import Field
from seqframe._options import Options
from seqframe._warnings import emit_data_warning


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """The `SequenceDatabase` of a frame, with the mappings back to the frame's group ids and rows."""

    database: SequenceDatabase
    codebook: Codebook
    options: Options  # with `item` resolved
    dropped_counts: DroppedRowCounts
    name_counts: NameCounts | None
    lineage_counts: LineageCounts | None
    _frame: pd.DataFrame
    _model_codebook: Codebook | None
    _source_group_ids: pd.Index  # before preprocessing
    _lineage: Lineage | None = None  # None without preprocessing
    _kept_entries: EventEntries | None = None  # before preprocessing; see `encode_table`

    @cached_property
    def group_ids(self) -> pd.Index:
        """The sorted id of each group, with the names and dtypes of the group columns.

        `session` adds a level with the session number. Without either, the only id is an unnamed 0.
        """
        ids = self._source_group_ids
        if self._lineage:
            ids = ids.take(self._lineage.get_source_groups())
        levels = [
            ids.get_level_values(level).astype(column.dtype).rename(column.name)
            for level, column in enumerate(self.get_columns("group"))
        ]
        if self._lineage and self.options.session is not None:
            levels.append(pd.Index(self._lineage.get_session_numbers(), name=self.codebook.group[-1].name))
        return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0] if levels else ids

    @property
    def frame(self) -> pd.DataFrame:
        """The frame that was encoded."""
        return self._frame

    @cached_property
    def entries(self) -> EventEntries:
        """The rows and items that each event of `database` was assembled from."""
        return self._source_entries.filter_events(self._lineage.event_mask if self._lineage else None)

    def get_columns(self, role: str) -> list[pd.Series]:
        """Return the columns of the encoded frame that have the `role`, which is one of `COLUMN_ROLES`."""
        return find_columns(self._frame, self.options)[role]

    def get_group_columns(self, groups: np.ndarray) -> dict[Hashable, Any]:
        """Return the ids of the group indices `groups` as columns for `build_frame`."""
        ids = self.group_ids.take(groups)
        return {
            UserColumn(name): ids.get_level_values(level).array
            for level, name in enumerate(ids.names)
            if name is not None
        }

    def find_source_rows(self, events: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the position of the first row of the frame that has `items[k]` in `events[k]`, for each k.

        If there is no such row, as for a super-item, it is the first row of the event.
        """
        first_rows, pair_keys, pair_rows = self._row_index
        events = self._lineage.get_source_events()[events] if self._lineage else np.asarray(events, np.int64)
        requested_keys = events << 32 | np.add(items, 1)
        indices = pair_keys.searchsorted(requested_keys).clip(max=len(pair_keys) - 1)
        return np.where(pair_keys[indices] == requested_keys, pair_rows[indices], first_rows[events])

    def sum_row_values(self) -> np.ndarray:
        """Return for each of `database.items` the sum of the `value` column over its rows in the frame."""
        _, pair_keys, pair_rows = self._row_index
        events = np.repeat(np.arange(self.database.n_events), np.diff(self.database.item_offsets))
        keys = (self._lineage.get_source_events()[events] if self._lineage else events) << 32
        keys |= self.database.items + 1
        indices = keys.searchsorted(pair_keys)
        is_kept = np.append(keys, -1)[indices] == pair_keys
        (column,) = self.get_columns("value")
        numbers = read_finite_numbers(column, "value", pair_rows[is_kept])
        return np.bincount(indices[is_kept], numbers, len(keys)).astype(np.float64, copy=False)

    @cached_property
    def _row_index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first row of each event, the sorted keys `event << 32 | item + 1`, and the row of each key.

        Events are numbered as before preprocessing.
        """
        entries = self._source_entries
        pair_keys = entries.list_events().astype(np.int64) << 32 | entries.items + 1
        order = pair_keys.argsort(kind="stable")
        return entries.rows[entries.offsets[:-1]], pair_keys[order], entries.rows[order]

    @cached_property
    def _source_entries(self) -> EventEntries:
        """`entries` before preprocessing. Unless they were kept, the frame is encoded again."""
        if self._kept_entries is not None:
            return self._kept_entries
        return assemble_entries(encode_rows(self._frame, self.options, self._model_codebook))[1]


def encode_table(
    frame: pd.DataFrame,
    options: Options,
    *,
    codebook: Codebook | None = None,
    is_partition: bool = False,
    keep_entries: bool = False,
    keep_incomplete: bool = False,
    log_end: float | None = None,
) -> EncodedTable:
    """Encode and preprocess the columns of `frame` that `options` names, and warn about dropped rows.

    Given the `codebook` of a model, the result uses its item and class codes. It uses the model's time unit
    only if that loses no precision, so encode time bounds with the `time_encoding` of the result.

    With `is_partition`, `frame` is part of a larger table: it may be empty, and the caller must validate
    the whole table and report `dropped_counts`.

    `keep_entries` computes the `entries` of the result in the same pass, instead of on demand in a second.

    Unless `keep_incomplete`, groups whose `horizon` or `churn` passes the table's last time are dropped. For
    a partition, pass that time as `log_end`: in nanoseconds for times, and otherwise in ticks.
    """
    rows = encode_rows(frame, options, codebook)
    is_training_table = not is_partition and codebook is None
    if is_training_table:
        rows.dropped_counts.require_rows()
    weights = None
    if options.weight is not None:
        weights = read_group_weights(find_columns(frame, options)["weight"][0], rows)
    events, entries = (
        assemble_entries(rows)
        if keep_entries
        else (assemble_events(rows.group, rows.sort_keys, rows.tie_keys, rows.item_codes, rows.n_codes), None)
    )
    group_ids, group_offsets, item_offsets, items, sort_keys = events
    if rows.codebook.time_encoding.kind == "positions":
        sort_keys = np.arange(len(sort_keys), dtype=np.int64)
        sort_keys -= np.repeat(group_offsets[:-1], np.diff(group_offsets))
    times, time_encoding = convert_to_ticks(
        sort_keys, rows.codebook.time_encoding, codebook.time_encoding if codebook else None
    )
    labels = np.zeros(len(group_ids), np.int32) if rows.class_codes is None else rows.class_codes
    n_classes = 1 if rows.codebook.classes is None else len(rows.codebook.classes)
    encoded = EncodedTable(
        database=SequenceDatabase(group_offsets, item_offsets, items, times, labels, rows.n_codes, n_classes),
        codebook=replace(rows.codebook, time_encoding=time_encoding),
        options=rows.options,
        dropped_counts=rows.dropped_counts._replace(n_kept_groups=len(group_ids)),
        name_counts=rows.name_counts,
        lineage_counts=rows.lineage_counts,
        _frame=frame,
        _model_codebook=codebook,
        _source_group_ids=group_ids,
        _kept_entries=entries,
    )
    if has_preprocessing(options):
        use_display_names = not is_partition or codebook is not None
        preprocessing = resolve_preprocessing(
            encoded.codebook, options, use_display_names, has_events=len(times) > 0
        )
        if log_end is not None and time_encoding.is_time:
            log_end //= NANOS_PER_UNIT[time_encoding.unit]
        encoded = _preprocess_table(
            encoded, rows, preprocessing._replace(log_end=log_end, keep_incomplete=keep_incomplete)
        )
    if is_training_table:
        validate_preprocessed_groups(encoded.codebook, encoded.dropped_counts, options)
    if weights is not None:
        weights = weights[encoded._lineage.get_source_groups()] if encoded._lineage else weights
        encoded = replace(encoded, database=encoded.database._replace(weights=weights))
    if options.value is not None:
        encoded = replace(encoded, database=encoded.database._replace(values=encoded.sum_row_values()))
    if not is_partition:
        emit_data_warning(encoded.dropped_counts.format_warning())
        warn_about_conflicts(rows.lineage_counts, rows.codebook.items)
    return encoded


def _preprocess_table(
    encoded: EncodedTable, rows: EncodedRows, preprocessing: PreprocessingOptions
) -> EncodedTable:
    """Apply `preprocessing` to `encoded`, whose arrays are overwritten. It was assembled from `rows`."""
    options = encoded.options
    codebook = add_derived_fields(encoded.codebook, options)
    result = preprocess_database(encoded.database, preprocessing)
    n_items = len(codebook.items)  # higher codes are temporary, for items that the model lacks
    database = result.database.drop_items(np.arange(n_items, rows.n_codes))._replace(n_items=n_items)
    counts = encoded.dropped_counts._replace(
        n_kept_groups=database.n_groups,
        n_early_outcomes=result.n_early_outcomes,
        n_incomplete_groups=result.n_incomplete_sessions,
        n_empty_groups=encoded.dropped_counts.n_empty_groups + result.n_empty_sessions,
    )
    encoded = replace(encoded, codebook=codebook, dropped_counts=counts, _lineage=result.lineage)
    if options.session is not None and options.label is not None:
        labels, classes = _encode_session_classes(encoded, rows, result.lineage)
        database = database._replace(labels=labels, n_classes=len(classes))
        codebook = replace(codebook, label=Field(options.label, str(classes.dtype)), classes=classes)
    if codebook.classes is not None and encoded._model_codebook is None:
        database, is_class_used = drop_empty_classes(database)
        codebook = replace(codebook, classes=codebook.classes[is_class_used])
    return replace(encoded, database=database, codebook=codebook)


def _encode_session_classes(
    encoded: EncodedTable, rows: EncodedRows, lineage: Lineage
) -> tuple[np.ndarray, pd.Index]:
    """Return the class code of each session of `encoded`, and the classes that the codes index.

    The label keys of `rows` are assembled into events like items. Each session is then reduced to its
    minimum and maximum key, which `encode_class_labels` requires to be equal.
    """
    (column,) = encoded.get_columns("label")
    labels = factorize_argument("label", column).select_rows(rows.row_mask).select_rows(rows.entry_rows)
    label_events = assemble_events(
        rows.group, rows.sort_keys, rows.tie_keys, labels.keys.copy(), len(labels.values)
    )
    min_keys, max_keys = lineage.find_code_ranges(label_events.item_offsets, label_events.items)
    is_valid = ((min_keys == max_keys) & (min_keys >= 0)).all()
    ids = pd.RangeIndex(len(min_keys)) if is_valid else encoded.group_ids  # only an error needs the real ids
    return encode_class_labels(
        column.name,
        labels._replace(keys=np.concatenate([min_keys, max_keys]), is_complete=False),
        Factorized(np.tile(np.arange(len(ids), dtype=np.int32), 2), ids, ids.dtype),
        encoded._model_codebook.classes if encoded._model_codebook else None,
    )
