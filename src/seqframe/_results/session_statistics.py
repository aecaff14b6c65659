"""What `compare` needs to know of the users of a model's table, measured or stored with the model."""

import numpy as np

from seqframe._results.model_records import ModelContext, PatternRows
lazy from seqframe._stats import SessionCounts, measure_design_effects

# Keys of `PatternRows.statistics`, which PMML files and pickles store.
_DESIGN_EFFECT_KEY = "_design_effect"
_CLUSTER_SIZE_KEY = "_cluster_size"


def has_users(context: ModelContext) -> bool:
    """Return whether the groups that a model counts are the sessions of users."""
    return context.options.has_users and not context.bounds.per_event


def get_session_counts(
    context: ModelContext, rows: PatternRows, positions: np.ndarray
) -> SessionCounts | None:
    """Return the counts and design effects of the `positions` of `rows`, or None if they were not stored."""
    nodes = rows.nodes[positions]
    if context.database is not None:
        return measure_design_effects(context.database, rows.tree, nodes, context.bounds)
    if not rows.statistics or _DESIGN_EFFECT_KEY not in rows.statistics:
        return None
    return SessionCounts(
        rows.pattern_tree.total_counts[nodes].astype(np.int64),
        context.n_units or 0,
        rows.statistics[_DESIGN_EFFECT_KEY][positions],
        float(rows.statistics[_CLUSTER_SIZE_KEY].max(initial=1)),
    )


def measure_session_statistics(context: ModelContext, rows: PatternRows) -> dict[str, np.ndarray]:
    """Return the further statistics of `rows` to store, so that `get_session_counts` needs no database."""
    if context.database is None or not has_users(context) or context.weighting:
        return {}
    sessions = measure_design_effects(context.database, rows.tree, rows.nodes, context.bounds)
    return {
        _DESIGN_EFFECT_KEY: sessions.design_effects,
        _CLUSTER_SIZE_KEY: np.full(len(rows.nodes), sessions.cluster_size),
    }
