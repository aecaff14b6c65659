"""Fitting the feature weights: the last events of some groups are held out and predicted from the rest."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from seqframe._core import SequenceDatabase
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._recommend.feature_extraction import PRIOR_WEIGHTS, FeatureBlock, FeatureExtractor
from seqframe._recommend.histories import (
    RecommendOptions,
    build_event_item_matrix,
    build_group_item_matrix,
    sort_items_by_frequency,
)
from seqframe._recommend.next_item_rules import MinedPatterns

_L2_PENALTY = 10  # toward the prior weights: many features are nearly collinear
_TARGET_SAMPLES = 500  # with few groups, several events of each are held out to approach this number
_MIN_SAMPLES = 200  # `_MAX_ROWS` does not reduce the samples below this number
_MAX_SAMPLES = 3000
_MAX_ROWS = 500_000  # in the samples' histories, and in their candidates
_MAX_HISTORY_EVENTS = 1000  # before a held-out event, so one long group can give many samples
_MAX_TWO_FOLD_ROWS = 100_000  # up to this table size both halves of the groups are held out, in turn


class _TrainingSet(NamedTuple):
    """The candidate items of each sample (a held-out event), concatenated. Each sample has a positive."""

    sizes: np.ndarray  # the number of candidates per sample
    is_positive: np.ndarray  # per candidate: 1.0 if the held-out event contains it, else 0.0
    features: np.ndarray  # features by candidates


def fit_weights(
    database: SequenceDatabase, patterns: list[MinedPatterns], options: RecommendOptions
) -> np.ndarray:
    """Return the feature weights, in the order of `PRIOR_WEIGHTS`, that best predict held-out last events.

    Only half of the groups are truncated at a time, so the rules still reflect how groups end. Without any
    usable sample, the prior weights are returned.
    """
    groups = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(database.group_offsets) > 1))
    folds = np.array_split(groups, 2)[: 2 if len(database.items) <= _MAX_TWO_FOLD_ROWS else 1]
    training_sets = [
        training_set
        for fold in folds
        if len(fold) and (training_set := _build_training_set(database, patterns, fold, options))
    ]
    prior = np.array([*PRIOR_WEIGHTS.values()])
    if not training_sets:
        return prior
    return _fit_conditional_logit(_TrainingSet(*map(np.hstack, zip(*training_sets, strict=True))), prior)


def _choose_holdout_sizes(database: SequenceDatabase, groups: np.ndarray) -> np.ndarray:
    """Return the number of last events to hold out from each group of `database`.

    It is 1 for as many of `groups` as the limits allow, or up to a fifth of their events if they are few,
    and 0 for all other groups.
    """
    stops = database.group_offsets[1:]
    lengths = np.diff(database.group_offsets)
    history_lengths = np.minimum(lengths, _MAX_HISTORY_EVENTS)
    n_rows = (database.item_offsets[stops] - database.item_offsets[stops - history_lengths]).astype(
        np.int64
    ) + history_lengths
    groups = groups[: np.clip(np.cumsum(n_rows[groups]).searchsorted(_MAX_ROWS), _MIN_SAMPLES, _MAX_SAMPLES)]
    max_per_group = min(_TARGET_SAMPLES // len(groups), _MAX_ROWS // n_rows[groups].sum())
    holdout_sizes = np.zeros(database.n_groups, np.int32)
    holdout_sizes[groups] = np.minimum(max_per_group, lengths[groups] // 5).clip(min=1)
    return holdout_sizes


def _build_training_set(
    database: SequenceDatabase, patterns: list[MinedPatterns], groups: np.ndarray, options: RecommendOptions
) -> _TrainingSet | None:
    """Hold out the last events of `groups`, and return their candidates with features learned without them.

    Samples in which no candidate is positive are dropped. Return None if none remains.
    """
    holdout_sizes = _choose_holdout_sizes(database, groups)
    training_stops = database.group_offsets[1:] - holdout_sizes
    training = database.take_event_ranges(database.group_offsets[:-1], training_stops)
    training_patterns = [mined.subtract_holdout(database, holdout_sizes) for mined in patterns]
    extractor = FeatureExtractor(training, training_patterns, options.n_candidates)
    sample_groups = np.repeat(groups, holdout_sizes[groups])
    target_events = training_stops[sample_groups] + compute_segment_positions(
        sizes_to_offsets(holdout_sizes[groups])
    )
    history_starts = np.maximum(database.group_offsets[sample_groups], target_events - _MAX_HISTORY_EVENTS)
    histories = database.take_event_ranges(history_starts, target_events)
    blocks = extractor.build_blocks(histories)
    n_entries = sum(block.activations.sign() @ np.diff(block.offsets) for block in blocks)
    n_samples = max(_MIN_SAMPLES, np.cumsum(np.minimum(n_entries, database.n_items)).searchsorted(_MAX_ROWS))
    blocks = [block._replace(activations=block.activations[:n_samples]) for block in blocks]

    samples, items = _list_candidates(
        sort_items_by_frequency(training)[: options.n_candidates], blocks, database.n_items
    )
    is_allowed = (
        _get_elements(build_group_item_matrix(histories), samples, items) == 0 if options.new_only else True
    )
    is_positive = _get_elements(build_event_item_matrix(database), target_events[samples], items) * is_allowed
    if not is_positive.any():
        return None
    is_kept = (np.bincount(samples, is_positive)[samples] > 0) & is_allowed
    samples = samples[is_kept]
    items = items[is_kept]
    block_features = [
        _get_elements(_compute_feature_matrix(block, entry_values, database.n_items), samples, items)
        for block in blocks
        for entry_values in block.features.T
    ]
    features = np.array([*extractor.popularity[items].T, *block_features], np.float32)
    return _TrainingSet(np.unique(samples, return_counts=True)[1], is_positive[is_kept], features)


def _compute_feature_matrix(block: FeatureBlock, entry_values: np.ndarray, n_items: int) -> csr_array:
    """Return a sparse matrix of groups by items: the block's `entry_values`, weighted by its activations."""
    return block.activations @ csr_array(
        (entry_values, block.items, block.offsets), (len(block.offsets) - 1, n_items)
    )


def _list_candidates(
    popular_items: np.ndarray, blocks: list[FeatureBlock], n_items: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return sorted `(samples, items)`: each sample with `popular_items` and with its items in any block."""
    n_samples = blocks[0].activations.shape[0]
    candidates = csr_array(
        (np.ones(len(popular_items)), popular_items, [0, len(popular_items)]), (1, n_items)
    )[[0] * n_samples]
    for block in blocks:
        candidates += _compute_feature_matrix(block, np.ones(len(block.items)), n_items)
    candidates.sort_indices()
    return np.repeat(np.arange(n_samples), np.diff(candidates.indptr)), candidates.indices


def _get_elements(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `matrix[rows[k], columns[k]]` for each k, as a dense array."""
    return matrix.sorted_indices()[rows, columns] if len(rows) else np.zeros(0)


def _fit_conditional_logit(training_set: _TrainingSet, prior: np.ndarray) -> np.ndarray:
    """Return the maximum-likelihood weights of a conditional logit model, with an L2 penalty toward `prior`.

    Within a sample, each candidate's probability is proportional to `exp(weights @ features)`.
    """
    sizes, is_positive, features = training_set
    starts = sizes_to_offsets(sizes)[:-1]
    observed = features.astype(float) @ (is_positive / np.repeat(np.add.reduceat(is_positive, starts), sizes))

    @lru_cache(maxsize=1)
    def compute_softmax(*weights: float) -> tuple[np.ndarray, float]:
        """Return each candidate's probability, and the sum of the samples' log normalizers."""
        scores = np.array(weights, np.float32) @ features
        max_scores = np.maximum.reduceat(scores, starts)
        exponentials = np.exp(scores - np.repeat(max_scores, sizes))
        normalizers = np.add.reduceat(exponentials, starts)
        return exponentials / np.repeat(normalizers, sizes), np.sum(
            max_scores + np.log(normalizers), dtype=float
        )

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalized negative log-likelihood at `weights`, and its gradient."""
        probabilities, log_normalizer = compute_softmax(*weights)
        deviation = weights - prior
        return (
            log_normalizer - weights @ observed + _L2_PENALTY * deviation @ deviation / 2,
            features @ probabilities - observed + _L2_PENALTY * deviation,
        )

    def compute_hessian(weights: np.ndarray) -> np.ndarray:
        """Return the Hessian matrix of the loss at `weights`."""
        weighted = features * compute_softmax(*weights)[0]
        means = np.add.reduceat(weighted, starts, axis=1)
        return weighted @ features.T - means @ means.T + _L2_PENALTY * np.eye(len(prior))

    solver_options = {"gtol": 1e-3 * len(starts), "maxiter": 30}
    return minimize(
        compute_loss, prior, jac=True, hess=compute_hessian, method="trust-exact", options=solver_options
    ).x
