"""Compute the support, confidence and lift of rules."""

from typing import NamedTuple

import numpy as np

from seqframe._jit import as_kernel_array, as_pointer, jit_kernel, parallel_map, split_range
from seqframe._results.model_records import ModelContext, RuleRows

_OVERFLOW_LENGTH = 520  # with this many events on both sides, the number of interleavings overflows float64


class _Measures(NamedTuple):
    """The numeric columns of `model.rules`."""

    count: np.ndarray  # type: ignore[assignment]
    support: np.ndarray
    confidence: np.ndarray
    lift: np.ndarray
    pmml_lift: np.ndarray
    antecedent_count: np.ndarray
    consequent_count: np.ndarray


def compute_rule_measures(context: ModelContext, rules: RuleRows) -> dict[str, np.ndarray]:
    """Return the numeric columns of `rules` by name. Values stored in a PMML file take precedence."""
    measures = _Measures(
        *(np.empty(len(rules.count), np.int64 if "count" in name else float) for name in _Measures._fields)
    )
    antecedent, consequent, counts = (
        as_kernel_array(column, np.int32) for column in (rules.antecedent, rules.consequent, rules.count)
    )
    node_table = np.column_stack([rules.pattern_tree.total_counts, rules.tree.length]).astype(
        np.int32, copy=False
    )
    interleavings = _count_interleavings(int(rules.tree.length.max()))
    n_units = float(context.n_units or np.nan)
    base_counts = (
        node_table[consequent, 0]
        if rules.followed_count is None
        else as_kernel_array(rules.followed_count, np.int32)
    )
    parallel_map(
        lambda chunk: _fill_measures(
            antecedent, consequent, counts, base_counts, node_table, interleavings, n_units, measures, *chunk
        ),
        split_range(len(counts), 50_000),
    )
    return measures._asdict() | (rules.stored_measures or {})


@jit_kernel
def _fill_measures(
    antecedent: np.ndarray,
    consequent: np.ndarray,
    counts: np.ndarray,
    base_counts: np.ndarray,
    node_table: np.ndarray,
    interleavings: np.ndarray,
    n_units: float,
    measures: _Measures,
    start: int,
    stop: int,
) -> None:
    """Write the measures of the rules `start` to `stop - 1` to `measures`.

    `node_table` has each node's count and length, and `base_counts` the consequent counts that lift uses.
    Each ratio is a single division of integers, so that a value exactly at a threshold compares equal to it.
    """
    output = as_pointer(measures)
    for rule in range(start, stop):
        count = counts[rule]
        antecedent_count = node_table[antecedent[rule], 0]
        consequent_count = node_table[consequent[rule], 0]
        lengths = node_table[antecedent[rule], 1], node_table[consequent[rule], 1]
        factor = interleavings[min(lengths), max(lengths)] if min(lengths) < len(interleavings) else np.inf
        observed = count * n_units
        expected = float(antecedent_count) * base_counts[rule]
        output[0][rule] = count
        output.antecedent_count[rule] = antecedent_count
        output.consequent_count[rule] = consequent_count
        output.support[rule] = count / n_units
        output.confidence[rule] = count / antecedent_count
        output.pmml_lift[rule] = observed * factor / expected
        output.lift[rule] = observed / expected


def _count_interleavings(max_length: int) -> np.ndarray:
    """Return a table whose entry [m, n] counts the interleavings of m and n events: PMML's factor in lift."""
    table = np.ones((min(max_length + 1, _OVERFLOW_LENGTH), max_length + 1))
    with np.errstate(over="ignore"):
        for length in range(1, len(table)):
            np.cumsum(table[length - 1], out=table[length])
    return table
