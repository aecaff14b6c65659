"""`match`: the rows of a table at which each pattern or rule occurs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqframe import limits
from seqframe._core import extract_subtree, flatten_patterns
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._matching import REPORT_OCCURRENCES, collect_matches
from seqframe._results.encoded_input import EncodedInput, InputOverrides, encode_input
from seqframe._results.frame_building import build_frame, decode_item_column
from seqframe._results.model_state import ModelState
from seqframe._results.pattern_frames import compute_event_positions
from seqframe._results.row_selection import resolve_patterns_or_rules
from seqframe._results.rule_derivation import join_rule_sides


class MatchedItems(NamedTuple):
    """Parallel arrays with one entry for each item of each occurrence."""

    start_event: np.ndarray  # the index in the database of the occurrence's first event
    position: np.ndarray  # the index of the item's event within the pattern
    event: np.ndarray  # the index in the database of the matching event
    item: np.ndarray


def match_local(
    model: ModelState, data: Any, overrides: InputOverrides, sequences: Any, rules: Any
) -> pd.DataFrame:
    """Return a row for each item of each occurrence in `data` of the selected `sequences` or `rules`."""
    kind, positions, ids = resolve_patterns_or_rules(model, sequences, rules)
    if kind == "rule":
        tree, nodes = join_rule_sides(model.rule_rows, positions)
    else:
        tree, node_map = extract_subtree(model.pattern_rows.tree, model.pattern_rows.nodes[positions])
        nodes = node_map[model.pattern_rows.nodes[positions]]
    encoded_input = encode_input(model.context, data, overrides)
    offsets, events = collect_matches(
        encoded_input.database,
        tree,
        nodes,
        encoded_input.bounds,
        REPORT_OCCURRENCES,
        _check_row_count,
        as_rules=kind == "rule",
    )

    # `events` has one entry for each event of an occurrence. Expand it to one for each item.
    row_counts = (offsets[nodes + 1] - offsets[nodes]) // tree.length[nodes] * tree.n_items[nodes]
    _check_row_count(int(row_counts.sum()))
    patterns = flatten_patterns(tree, nodes)
    occurrence, item_index = np.divmod(
        compute_segment_positions(sizes_to_offsets(row_counts)), np.repeat(tree.n_items[nodes], row_counts)
    )
    item_index += np.repeat(patterns.offsets[:-1], row_counts)
    position = compute_event_positions(patterns)[item_index]
    start = np.repeat(offsets[nodes], row_counts) + occurrence * np.repeat(tree.length[nodes], row_counts)
    matched = MatchedItems(events[start], position, events[start + position], patterns.item[item_index])
    return build_frame(
        {f"{kind}_id": np.repeat(ids, row_counts), **build_match_columns(encoded_input, matched)}, "id"
    )


def build_match_columns(
    encoded_input: EncodedInput, matched: MatchedItems, rows: np.ndarray | None = None
) -> dict[Any, Any]:
    """Return the result columns for `matched`: the group, `position`, `item`, `time` and the source `row`.

    `rows` are the positions of the source rows. By default, each is the first with the item in its event.
    """
    frame, encoded, database, bounds = encoded_input
    rows = encoded.find_source_rows(matched.event, matched.item) if rows is None else rows
    decode_times = encoded.codebook.time_encoding.decode_times
    groups = np.repeat(np.arange(database.n_groups), np.diff(database.group_offsets))[matched.event]
    start = {"start": decode_times(database.times[matched.start_event]).array} if bounds.per_event else {}
    return {
        **encoded.get_group_columns(groups),
        **start,
        "position": matched.position,
        "item": decode_item_column(encoded.codebook.items, matched.item),
        "time": decode_times(database.times[matched.event]).array,
        "row": frame.index.take(rows).to_flat_index().array,
    }


def _check_row_count(n_rows: int) -> None:
    """Raise LimitError if `n_rows`, the size of the result of `match`, exceeds `limits.FRAME_ROWS`."""
    limits.check_limit(
        "FRAME_ROWS",
        n_rows,
        "The rows of match",
        "Select fewer with sequences= or rules=, or use transform to get only the groups of each.",
    )
