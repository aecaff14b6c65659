"""Build a model from a table: by mining it, or by counting given patterns in it."""

lazy from seqframe._modeling.model_evaluation import evaluate_local
lazy from seqframe._modeling.model_mining import mine_database, mine_local
lazy from seqframe._modeling.option_resolution import (
    build_search_plan,
    resolve_constraints,
    resolve_min_counts,
)
lazy from seqframe._modeling.value_ranking import attach_values

__all__ = [
    "attach_values",
    "build_search_plan",
    "evaluate_local",
    "mine_database",
    "mine_local",
    "resolve_constraints",
    "resolve_min_counts",
]
