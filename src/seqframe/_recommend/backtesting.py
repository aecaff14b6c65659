"""`backtest`: how well `recommend` and three baselines predict each group's last event from the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from seqframe import limits
from seqframe._core import SequenceDatabase
from seqframe._jit import limit_threads
from seqframe._options import Options
from seqframe._recommend.feature_extraction import FeatureBlock
from seqframe._recommend.histories import (
    RecommendOptions,
    build_event_item_matrix,
    build_group_item_matrix,
    compute_event_ages,
    count_bigram_occurrences,
)
from seqframe._recommend.item_ranking import (
    Ranking,
    build_history_count_block,
    build_product_block,
    rank_items,
)
from seqframe._recommend.recommender import encode_recommend_input, rank_next_items

_TIE_BREAK_SCALE = 1e-9  # the maximum that popularity adds to a baseline's score


def run_backtest(data: Any, options: Options, top: int, new_only: bool) -> pd.DataFrame:
    """Hold out each group's last event, and return each method's hit rate and recall in its `top` items."""
    with limit_threads(options.threads):
        _, database, recommend_options = encode_recommend_input(data, options, top, new_only)
        first_events = database.group_offsets[:-1]
        last_events = database.group_offsets[1:] - 1
        has_history = database.item_offsets[last_events] > database.item_offsets[first_events]
        training = database.take_event_ranges(first_events[has_history], last_events[has_history])
        targets = build_event_item_matrix(database)[last_events[has_history]]
        if new_only:
            targets -= targets * build_group_item_matrix(training).sign()
        target_sizes = targets.sum(axis=1, dtype=float)
        tested_groups = np.flatnonzero(target_sizes)
        if not len(tested_groups):
            item, remedy = ("a new item", "Omit new_only, or check") if new_only else ("an item", "Check")
            raise ValueError(
                f"No group has {item} in its last event and an item in an earlier event, so there is nothing "
                f"to test. {remedy} group={options.group!r} and order={options.order!r}."
            )
        metrics = {}
        for method, ranking in _rank_with_each_method(training, recommend_options):
            groups, ranks = np.nonzero(ranking.items >= 0)
            predicted = csr_array(
                (np.ones(len(groups)), (groups, ranking.items[groups, ranks])), targets.shape
            )
            hits = (predicted * targets).sum(axis=1)[tested_groups]
            metrics[method] = (
                np.mean(hits > 0),
                np.mean(hits / target_sizes[tested_groups]),
                len(tested_groups),
            )
    return pd.DataFrame(
        [*metrics.values()], pd.Index([*metrics], name="method"), ["hit_rate", "recall", "groups"]
    )


def _rank_with_each_method(
    training: SequenceDatabase, options: RecommendOptions
) -> Iterator[tuple[str, Ranking]]:
    """Yield the name and the ranking of `recommend`, then of the popular, repeat and Markov baselines.

    Each baseline uses popularity to break ties and to fill the remaining ranks.
    """
    transitions = _estimate_transition_matrix(training)
    counts = np.bincount(training.items, minlength=training.n_items)
    base_scores = counts * (_TIE_BREAK_SCALE / counts.max())

    def build_markov_blocks(histories: SequenceDatabase) -> list[FeatureBlock]:
        """Return a block that sums the transition probabilities from the items of each last event."""
        return [
            build_product_block(
                build_event_item_matrix(histories)[histories.group_offsets[1:] - 1], transitions
            )
        ]

    yield "recommend", rank_next_items(training, options)[0]
    for method, build_blocks in (
        ("popular", lambda _: []),
        ("repeat", lambda histories: [build_history_count_block(histories, 1)]),
        ("markov", build_markov_blocks),
    ):
        yield method, rank_items(training, base_scores, build_blocks, options)


def _estimate_transition_matrix(training: SequenceDatabase) -> csr_array:
    """Return items by items: at (a, b), the fraction of non-final events with a whose next event has b."""
    n_pairs = min(count_bigram_occurrences(training), training.n_items**2)
    limits.check_limit("CELLS", n_pairs, "The item pairs of the Markov baseline", "Test fewer groups.")
    followed_events = np.flatnonzero(compute_event_ages(training))
    event_items = build_event_item_matrix(training).astype(float)
    current = event_items[followed_events]
    return csr_array(
        diags_array(1 / current.sum(axis=0).clip(min=1)) @ (current.T @ event_items[followed_events + 1])
    )
