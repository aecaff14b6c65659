"""The default rows of the notebook view and the plots, and the texts that both use."""

import numpy as np
import pandas as pd

from seqframe._results.model_records import ModelContext, PatternRows

_DEFAULT_ALPHA = 0.05


def select_top_patterns(rows: PatternRows, top: int) -> np.ndarray:
    """Return the positions of the first `top` patterns of two or more events; if there are none, of any."""
    multi_event = np.flatnonzero(rows.tree.length[rows.nodes] > 1)
    return multi_event[:top] if len(multi_event) else np.arange(min(top, len(rows.nodes)))


def get_significance_level(context: ModelContext) -> float:
    """Return the largest `p_adjusted` at which a class rule is shown as significant."""
    return float(context.discovery.get("alpha", _DEFAULT_ALPHA))


def select_significant_class_rules(context: ModelContext, class_rules: pd.DataFrame) -> pd.DataFrame:
    """Return the significant `class_rules`, one for each pattern.

    A model from `discover` keeps its order. Otherwise the classes are interleaved, each by `p_adjusted`.
    """
    significant = class_rules[class_rules["p_adjusted"] <= get_significance_level(context)]
    if context.discovery:
        return significant
    ranked = significant.sort_values("p_adjusted", kind="stable")
    rank_in_class = ranked.groupby("label", observed=True).cumcount().to_numpy()
    return ranked.take(np.argsort(rank_in_class, kind="stable")).drop_duplicates("sequence_id")


def format_no_class_rules_message(context: ModelContext) -> str:
    """Return the text that is shown when no class rule is significant."""
    return f"No significant class rules: no sequence has p_adjusted ≤ {get_significance_level(context):g}."


def truncate_middle(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length` characters with an ellipsis in the middle, keeping both ends."""
    head = max_length // 2
    return text if len(text) <= max_length else f"{text[:head]}…{text[head - max_length + 1 :]}"
