"""`paths`: the tree of the events that directly follow or precede an origin in each group."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._core import LocalDatabase, PartitionedDatabase, SequenceDatabase
from seqframe._encoding import Codebook
from seqframe._jit import limit_threads
from seqframe._matching import as_subtractable
from seqframe._options import Options
from seqframe._paths.key_counts import (
    Frequencies,
    factorize_keys,
    group_durations,
    rank_by_score,
    sum_weights,
)
from seqframe._paths.path_windows import PathWindows, TreeShape, collect_windows, take_boundary_windows
from seqframe._paths.segments import build_segment_frame, get_class_keys
from seqframe._paths.step_vocabulary import (
    ARROW,
    END,
    OTHER,
    START,
    StepVocabulary,
    build_vocabulary,
    check_text_size,
    join_texts,
)
from seqframe._queries import load_query_table
from seqframe._results import to_text_array


class _Level(NamedTuple):
    """The nodes at one depth of the tree. Siblings are in the order of the result's rows."""

    parents: np.ndarray  # indices into the previous level; segment codes at depth 1
    steps: np.ndarray
    frequencies: Frequencies
    median_gaps: np.ndarray  # in ticks
    values: np.ndarray  # empty without `value`


def paths_local(data: Any, text: Any, options: Options, **shape_arguments: Any) -> pd.DataFrame:
    """Return the result of `paths` for the query `text` or None on `data`, which is not a Dask frame."""
    shape = TreeShape(**shape_arguments)
    with limit_threads(options.threads):
        table = load_query_table(data, text, options, keep_all_rows=True)
        return build_tree_frame(collect_windows(table, shape), shape)


def build_paths_frame(
    partitions: PartitionedDatabase, codebook: Codebook, **shape_arguments: Any
) -> pd.DataFrame:
    """Return the result of `paths` without a query on the encoded table `partitions`."""
    shape = TreeShape(**shape_arguments)
    database = partitions.map_reduce(take_boundary_windows, SequenceDatabase.concat, shape)
    return build_tree_frame(PathWindows(database, codebook, get_class_keys(codebook)), shape)


def build_tree_frame(windows: PathWindows, shape: TreeShape) -> pd.DataFrame:
    """Return one row per segment and node of the tree of `windows`, in preorder."""
    windows.ambiguous_matches.emit_warnings()
    vocabulary = build_vocabulary(LocalDatabase(windows.database), windows.codebook.items)
    levels = _build_levels(windows, vocabulary, shape)
    items = [vocabulary.format_steps(level.steps) for level in levels]
    segments = [levels[0].parents]
    for level in levels[1:]:
        segments.append(segments[-1][level.parents])
    order = _find_preorder(levels)

    def arrange_rows(arrays: Iterable[np.ndarray]) -> np.ndarray:
        """Return `arrays`, one for each level, as one column in preorder."""
        return np.concatenate([*arrays])[order]

    frequencies = [level.frequencies.build_columns() for level in levels]
    median_gaps = arrange_rows(level.median_gaps for level in levels)
    columns = {
        "path": to_text_array(_format_paths(levels, items, shape.is_forward).take(order)),
        "depth": arrange_rows(np.full(len(level.steps), depth) for depth, level in enumerate(levels, 1)),
        "item": to_text_array(pa.concat_arrays(items).take(order)),
        **{name: arrange_rows(level[name] for level in frequencies) for name in frequencies[0]},
        "share": arrange_rows(level.frequencies.compute_shares(level.parents) for level in levels),
        "median_gap": windows.codebook.time_encoding.decode_durations(median_gaps),
    }
    if windows.values is not None:
        columns["value"] = arrange_rows(level.values for level in levels)
    frame = build_segment_frame(windows.segment_keys, arrange_rows(segments), columns)
    frame.attrs = {"query": windows.query_text, "direction": shape.direction}  # for the plot
    return frame


def _build_levels(windows: PathWindows, vocabulary: StepVocabulary, shape: TreeShape) -> list[_Level]:
    """Return up to `shape.depth` levels of the tree of each segment of `windows`. An origin has no node."""
    database = windows.database
    has_origin = windows.query_text is not None
    # A trailing placeholder makes the index just outside any window valid, including -1.
    event_steps = np.append(vocabulary.encode_events(database), np.int32(OTHER))
    times = np.pad(as_subtractable(database.times), (0, 1))
    starts = database.group_offsets[:-1]
    stops = database.group_offsets[1:]
    stride, terminal = (1, END) if shape.is_forward else (-1, START)
    events, boundaries = (starts, stops) if shape.is_forward else (stops - 1, starts - 1)
    events = events + stride * has_origin
    nodes = database.labels if windows.segment_keys else np.zeros_like(database.labels)
    weights = database.weights
    levels: list[_Level] = []
    while len(levels) < shape.depth and (len(nodes) or not levels):
        steps = np.where(events == boundaries, terminal, event_steps[events])
        parents, child_steps, nodes = _select_children(
            nodes, steps, weights, len(vocabulary.texts), terminal, shape.top
        )
        has_event = child_steps != terminal
        later_events = events if shape.is_forward else events + 1
        gaps = group_durations(nodes, len(parents), times[later_events] - times[later_events - 1], weights)
        median_gaps = np.where(has_event & (has_origin or bool(levels)), gaps.compute_medians(), np.nan)
        values = np.empty(0)
        if windows.values is not None:
            values = np.where(has_event, np.bincount(nodes, windows.values.take(events, mode="clip")), np.nan)
        levels.append(_Level(parents, child_steps, gaps.frequencies, median_gaps, values))
        continuing = np.flatnonzero((has_event & (child_steps != OTHER))[nodes])
        nodes = nodes[continuing]
        events = events[continuing] + stride
        boundaries = boundaries[continuing]
        weights = None if weights is None else weights[continuing]
    return levels


def _select_children(
    nodes: np.ndarray, steps: np.ndarray, weights: np.ndarray | None, n_steps: int, terminal: int, top: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the parent and the step of each child of `nodes`, and the child that each of `steps` leads to.

    The children of a node are its `top` most frequent itemsets, then OTHER for the rest, then `terminal`.
    """
    n_nodes = int(nodes.max(initial=0)) + 1
    keys, counts, pair_indices = factorize_keys(nodes * np.int64(n_steps) + steps, n_nodes * n_steps)
    parents, pair_steps = np.divmod(keys, n_steps)
    is_terminal = pair_steps == terminal
    scores = Frequencies(counts, sum_weights(pair_indices, weights)).scores
    order, ranks = rank_by_score(parents, np.where(is_terminal, -1, scores))
    top = min(top, n_steps)
    slots = np.empty_like(keys)
    slots[order] = np.where(is_terminal[order], top + 1, np.minimum(ranks, top))
    _, first_pairs, children = np.unique(parents * (top + 2) + slots, return_index=True, return_inverse=True)
    child_steps = np.where(slots == top, OTHER, pair_steps)[first_pairs]
    return parents[first_pairs], child_steps, children[pair_indices]


def _format_paths(
    levels: list[_Level], items: list[pa.LargeStringArray], is_forward: bool
) -> pa.LargeStringArray:
    """Return the path of each node of `levels`, in time order. `items` has the step texts of each level."""
    paths = items[:1]
    n_bytes = 0
    for level, level_items in zip(levels[1:], items[1:], strict=True):
        n_bytes += int(pc.binary_length(paths[-1]).to_numpy()[level.parents].sum()) + level_items.nbytes
        check_text_size(n_bytes)
        parts = (paths[-1].take(level.parents), ARROW, level_items)
        paths.append(join_texts(*(parts if is_forward else parts[::-1])))
    return pa.concat_arrays(paths)


def _find_preorder(levels: list[_Level]) -> np.ndarray:
    """Return the indices of the concatenated nodes of `levels`, in preorder.

    A node and its descendants cover one range of the counted windows, so nodes sort by its start and depth.
    """
    offsets = [np.cumsum(level.frequencies.counts) - level.frequencies.counts for level in levels]
    starts = offsets[:1]
    for level, level_offsets in zip(levels[1:], offsets[1:], strict=True):
        first_siblings = level.parents.searchsorted(level.parents)
        starts.append(starts[-1][level.parents] + level_offsets - level_offsets[first_siblings])
    return np.argsort(np.concatenate(starts), kind="stable")
