"""Add the `value` of each pattern to a model's rows, and filter and rank the rows by it."""

import numpy as np

from seqframe._results import ModelContext, PatternRows
lazy from seqframe._matching import compute_pattern_values


def attach_values(context: ModelContext, rows: PatternRows) -> PatternRows:
    """Return `rows` with the statistic "value" if the model has the option `value`, and otherwise as is."""
    if context.options.value is None:
        return rows
    assert context.database is not None
    values = compute_pattern_values(context.database, rows.tree, rows.nodes, context.bounds)
    return rows._replace(statistics={**(rows.statistics or {}), "value": values})


def select_by_value(context: ModelContext, rows: PatternRows) -> PatternRows:
    """Apply `min_value`, `rank_by` and then `top` to `rows`, which have values. Ties keep their order."""
    options = context.options
    if not options.selects_by_value:
        return rows
    assert rows.statistics is not None
    values = rows.statistics["value"]
    positions = np.argsort(-values, kind="stable") if options.rank_by == "value" else np.arange(len(values))
    if options.min_value is not None:
        positions = positions[values[positions] >= options.min_value]
    return rows.take(positions[: options.top]).prune_tree()
