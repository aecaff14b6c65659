"""`timings`: statistics of the gaps and the span of each pattern, or the lead and the span of each rule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from seqframe import limits
from seqframe._core import LEAD_STEP, S_STEP, LocalDatabase, PartitionedDatabase, PrefixTree, extract_subtree
from seqframe._encoding import Codebook
from seqframe._jit import compute_segment_positions, limit_threads, sizes_to_offsets
from seqframe._options import Options, to_item_tuple, validate_fraction
from seqframe._results.frame_building import TEXT_DTYPE, build_frame, mask_unknown_counts
from seqframe._results.model_records import TIMING_STATISTICS, ModelContext, Timings
from seqframe._results.model_state import ModelState
from seqframe._results.row_selection import resolve_patterns_or_rules
from seqframe._results.rule_derivation import join_rule_sides
lazy from seqframe._matching import collect_gap_samples, compute_gap_statistics
lazy from seqframe._results.encoded_input import NO_OVERRIDES, InputOverrides, encode_input

_BATCH_ROWS = 2**19  # the result rows accumulated at once, at about 300 bytes each
_BATCH_GAPS = 2**22  # the gaps sorted at once, at about 60 bytes each
# The columns of measured timings are TIMING_STATISTICS, then the count, then the quantiles.
_COUNT_COLUMN = len(TIMING_STATISTICS)


def bind_database(
    context: ModelContext, database: PartitionedDatabase, codebook: Codebook, options: Options
) -> ModelContext:
    """Return a copy of `context` for `database`, another table encoded with `codebook` and `options`."""
    return replace(
        context, database=database, codebook=codebook, bounds=codebook.time_encoding.encode_bounds(options)
    )


def bind_input_local(
    context: ModelContext, data: Any, overrides: InputOverrides = NO_OVERRIDES
) -> ModelContext:
    """Return a copy of `context` whose database is `data`, encoded with the model's item codes."""
    _, encoded, database, _ = encode_input(context, data, overrides)
    return bind_database(context, LocalDatabase(database), encoded.codebook, encoded.options)


def get_pattern_timings(model: ModelState, positions: np.ndarray) -> Timings:
    """Return the timings of the model's patterns at `positions`: the stored ones, or else measured."""
    if model.stored_timings:
        return model.stored_timings[0].take(positions)
    offsets, statistics = _measure_patterns(model, positions, model.context)
    return Timings(offsets, statistics[:, :_COUNT_COLUMN])


def get_rule_timings(model: ModelState, positions: np.ndarray) -> Timings:
    """Return the timings of the model's rules at `positions`: the stored ones, or else measured."""
    if model.stored_timings and model.stored_timings[1]:
        return model.stored_timings[1].take(positions)
    offsets, statistics = _measure_rules(model, positions, model.context)
    return Timings(offsets, statistics[:, :_COUNT_COLUMN])


def build_timings_frame(
    model: ModelState, sequences: Any, rules: Any, quantiles: Any = None, context: ModelContext | None = None
) -> pd.DataFrame:
    """Return a row for each gap or lead, and each span, of the selected `sequences` or `rules`.

    They are measured in the database of `context`, which defaults to that of `model`.
    """
    fractions = [
        validate_fraction("quantiles", value)
        for value in to_item_tuple(() if quantiles is None else quantiles)
    ]
    quantile_columns = {f"q{100 * fraction:.12g}": float(fraction) for fraction in fractions}
    kind, positions, ids = resolve_patterns_or_rules(model, sequences, rules)
    context = context or model.context
    if context.database is not None:
        measure = _measure_rules if kind == "rule" else _measure_patterns
        offsets, statistics = measure(model, positions, context, list(quantile_columns.values()))
        count = statistics[:, _COUNT_COLUMN]
    elif quantile_columns:
        raise ValueError(
            "quantiles need the original data, which a model from a PMML file or a pickle does not store. "
            "Pass a table as data=."
        )
    else:
        offsets, statistics = (get_rule_timings if kind == "rule" else get_pattern_timings)(model, positions)
        rows = model.pattern_rows
        counts = model.rule_rows.count if kind == "rule" else rows.pattern_tree.total_counts[rows.nodes]
        count = np.repeat(counts[positions], np.diff(offsets))
    is_span = np.zeros(len(statistics), np.int8)
    is_span[offsets[1:] - 1] = 1
    intervals = pd.Index(["lead" if kind == "rule" else "gap", "span"], dtype=TEXT_DTYPE).array
    columns = {f"{kind}_id": np.repeat(ids, np.diff(offsets)), "interval": intervals.take(is_span)}
    if kind == "sequence":
        columns["from_position"] = np.where(is_span, 0, compute_segment_positions(offsets))
        columns["to_position"] = compute_segment_positions(offsets) + 1 - is_span
    columns["count"] = mask_unknown_counts(count)
    for index, name in (*enumerate(TIMING_STATISTICS), *enumerate(quantile_columns, _COUNT_COLUMN + 1)):
        columns[name] = context.codebook.time_encoding.decode_durations(
            np.ascontiguousarray(statistics[:, index])
        )
    return build_frame(columns, "id")


def _measure_patterns(
    model: ModelState, positions: np.ndarray, context: ModelContext, quantiles: Sequence[float] = ()
) -> Timings:
    """Return the timings, counts and `quantiles` of the patterns at `positions`, in `context.database`."""
    rows = model.pattern_rows
    nodes = rows.nodes[positions]
    lengths = rows.tree.length[nodes]
    counts = rows.pattern_tree.total_counts[nodes]
    _check_row_count(int(lengths.sum()))
    statistics = np.zeros((lengths.sum(), _COUNT_COLUMN + 1 + len(quantiles)))
    statistics[:, _COUNT_COLUMN] = np.repeat(counts, lengths)
    # A single event that is known to occur has a span of 0.
    is_measured = (lengths > 1) | (counts == 0) | (context is not model.context)
    timings, entries = _measure_nodes(context, rows.tree, nodes[is_measured], quantiles, as_rules=False)
    statistics[np.repeat(is_measured, lengths)] = timings.take(entries).statistics
    return Timings(sizes_to_offsets(lengths), statistics)


def _measure_rules(
    model: ModelState, positions: np.ndarray, context: ModelContext, quantiles: Sequence[float] = ()
) -> Timings:
    """Return the lead and span timings, counts and `quantiles` of the rules at `positions`, in `context`."""
    _check_row_count(2 * len(positions))
    rules = model.rule_rows
    if context.bounds.lead_range == context.bounds.gap_range:  # all splits of a pattern share occurrences
        rules = rules._replace(
            extension_type=np.where(rules.extension_type == LEAD_STEP, S_STEP, rules.extension_type)
        )
    timings, entries = _measure_nodes(context, *join_rule_sides(rules, positions), quantiles, as_rules=True)
    lead_rows = timings.offsets[entries] + rules.tree.length[rules.antecedent[positions]] - 1
    rows = np.column_stack([lead_rows, timings.offsets[entries + 1] - 1]).ravel()
    return Timings(2 * np.arange(len(positions) + 1), timings.statistics[rows])


def _measure_nodes(
    context: ModelContext, tree: PrefixTree, nodes: np.ndarray, quantiles: Sequence[float], as_rules: bool
) -> tuple[Timings, np.ndarray]:
    """Return the timings of the distinct `nodes` in `context.database`, and the entry of each of `nodes`."""
    assert context.database is not None
    distinct, entries = np.unique(nodes, return_inverse=True)
    offsets = sizes_to_offsets(tree.length[distinct])
    _check_row_count(int(offsets[-1]))
    statistics = np.empty((offsets[-1], _COUNT_COLUMN + 1 + len(quantiles)))

    def iterate_batches(
        cost_offsets: np.ndarray, max_cost: int
    ) -> Iterator[tuple[slice, PrefixTree, np.ndarray]]:
        """Yield (result rows, subtree, nodes) for batches of about `max_cost` in `cost_offsets`."""
        boundaries = np.union1d(
            cost_offsets.searchsorted(np.arange(0, cost_offsets[-1] + 1, max_cost)), len(distinct)
        )
        for start, stop in pairwise(boundaries):
            subtree, node_map = extract_subtree(tree, distinct[start:stop])
            yield slice(offsets[start], offsets[stop]), subtree, node_map[distinct[start:stop]]

    with limit_threads(context.options.threads):
        for rows, subtree, batch in iterate_batches(offsets, _BATCH_ROWS):
            statistics[rows, : _COUNT_COLUMN + 1] = compute_gap_statistics(
                context.database, subtree, batch, context.bounds, as_rules
            )
        counts = statistics[:, _COUNT_COLUMN]
        for rows, subtree, batch in (
            iterate_batches(sizes_to_offsets(counts)[offsets], _BATCH_GAPS) if quantiles else ()
        ):
            advice = "Omit quantiles, or pass a subset of the groups as data=."
            limits.check_limit(
                "CELLS", int(counts[rows].sum()), "The gaps to sort for one sequence's quantiles", advice
            )
            samples = collect_gap_samples(context.database, subtree, batch, context.bounds, as_rules)
            statistics[rows, _COUNT_COLUMN + 1 :] = samples.compute_quantiles(quantiles)
    return Timings(offsets, statistics), entries


def _check_row_count(n_rows: int) -> None:
    """Raise LimitError if `n_rows`, the size of the result of `timings`, exceeds `limits.FRAME_ROWS`."""
    limits.check_limit(
        "FRAME_ROWS", n_rows, "The rows of timings", "Select fewer rows with sequences= or rules=."
    )
