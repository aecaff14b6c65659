"""Ranking the items of each group, one group at a time, so no dense matrix of groups by items is needed."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from seqframe._core import SequenceDatabase
from seqframe._jit import as_kernel_array, as_pointer, jit_inline, jit_kernel, parallel_map, sizes_to_offsets
from seqframe._recommend.feature_extraction import FeatureBlock
from seqframe._recommend.histories import RecommendOptions, build_group_item_matrix, sort_items_by_frequency

_BATCH_SIZE = 2**18  # the rows plus events of the groups that are ranked at once


class Ranking(NamedTuple):
    """Arrays of groups by ranks. If a group has too few candidates, its last ranks have the item -1."""

    items: np.ndarray
    probabilities: np.ndarray  # the softmax of the scores of the group's candidates
    reasons: np.ndarray  # that of the most probable entry that increases the score, or -1


class _ScoreMatrices(NamedTuple):
    """Two CSR matrices whose product is the groups' scores: groups by sources, and sources by items."""

    group_offsets: np.ndarray
    sources: np.ndarray
    activations: np.ndarray
    source_offsets: np.ndarray
    items: np.ndarray  # this and the next three are per entry, as in `FeatureBlock`
    scores: np.ndarray
    reasons: np.ndarray
    probabilities: np.ndarray


class _ItemPriors(NamedTuple):
    """The inputs of a ranking that are the same for all groups."""

    base_scores: np.ndarray  # per item
    popular_items: np.ndarray  # the items that occur, most frequent first
    n_popular_items: int
    n_candidates: int  # every group's candidates include this many popular items that it may be offered


class _Accumulator(NamedTuple):
    """A sparse accumulator. All arrays except `candidates` are per item, and valid only for `group[item]`."""

    group: np.ndarray
    reason: np.ndarray
    candidates: np.ndarray  # the items of the current group
    score: np.ndarray
    reason_probability: np.ndarray


def rank_items(
    database: SequenceDatabase,
    base_scores: np.ndarray,
    build_blocks: Callable[[SequenceDatabase], list[FeatureBlock]],
    options: RecommendOptions,
) -> Ranking:
    """Return each group's `options.top` items with the highest scores.

    An item's score is its `base_scores` value plus the single feature of each block that `build_blocks`
    returns for a batch of groups. The candidates are the items in those blocks and the most frequent items.
    """
    popular_items = as_kernel_array(sort_items_by_frequency(database), np.int32)
    priors = _ItemPriors(base_scores, popular_items, len(popular_items), options.n_candidates)

    def rank_batch(group_range: tuple[int, int]) -> Ranking:
        """Return the ranking for the groups `range(*group_range)`."""
        histories = database.take(np.arange(*group_range))
        # The last block is empty unless `new_only` excludes the items of each history.
        blocks = [
            *build_blocks(histories),
            build_history_count_block(histories, -np.inf if options.new_only else 0),
        ]
        accumulator = _Accumulator(
            *np.full((3, database.n_items), -1, np.int32), *np.empty((2, database.n_items))
        )
        shape = histories.n_groups, min(options.top, len(popular_items))
        ranking = Ranking(np.full(shape, -1, np.int32), np.full(shape, -np.inf), np.full(shape, -1, np.int32))
        _rank_groups(_concatenate_blocks(blocks), priors, accumulator, ranking)
        return ranking

    cumulative_sizes = database.item_offsets[database.group_offsets].astype(np.int64) + database.group_offsets
    boundaries = cumulative_sizes.searchsorted(np.arange(0, cumulative_sizes[-1], _BATCH_SIZE))
    rankings = parallel_map(rank_batch, list(pairwise(np.union1d(boundaries, database.n_groups))))
    return Ranking(*map(np.concatenate, zip(*rankings, strict=True)))


def build_product_block(activations: csr_array, source_items: csr_array) -> FeatureBlock:
    """Return a block without reasons whose single feature is the matrix `activations @ source_items`."""
    reasons, probabilities = np.zeros((2, source_items.nnz), int)
    return FeatureBlock(
        activations,
        source_items.indptr,
        source_items.indices,
        source_items.data[:, None],
        reasons,
        probabilities,
    )


def build_history_count_block(histories: SequenceDatabase, weight: float) -> FeatureBlock:
    """Return a block whose single feature is `weight` times the group's count of events with the item."""
    return build_product_block(
        eye_array(histories.n_groups, format="csr"), build_group_item_matrix(histories, weight)
    )


def _concatenate_blocks(blocks: list[FeatureBlock]) -> _ScoreMatrices:
    """Concatenate the sources of one or more single-feature `blocks`, in the dtypes that the kernel takes."""
    block_activations, offsets, items, features, reasons, probabilities = zip(*blocks, strict=True)
    activations = hstack(block_activations, format="csr")
    return _ScoreMatrices(
        group_offsets=as_kernel_array(activations.indptr, np.int64),
        sources=as_kernel_array(activations.indices, np.int32),
        activations=as_kernel_array(activations.data, float),
        source_offsets=sizes_to_offsets(np.concatenate([*map(np.diff, offsets)])),
        items=np.concatenate(items, dtype=np.int32),
        scores=np.concatenate(features, dtype=float).ravel(),
        reasons=np.concatenate(reasons, dtype=np.int32),
        probabilities=np.concatenate(probabilities, dtype=float),
    )


@jit_kernel
def _rank_groups(
    matrix_arrays: _ScoreMatrices,
    prior_arrays: _ItemPriors,
    accumulator_arrays: _Accumulator,
    output: Ranking,
) -> None:
    """Score each group's candidate items, and write the best with their softmax probabilities to `output`."""
    matrices = as_pointer(matrix_arrays)
    priors = as_pointer(prior_arrays)
    accumulator = as_pointer(accumulator_arrays)
    ranking = as_pointer(output)
    n_groups, top = output.items.shape
    for group in range(n_groups):
        n_candidates = 0
        first = group * top
        last = first + top - 1
        for index in range(matrices.group_offsets[group], matrices.group_offsets[group + 1]):
            source = matrices.sources[index]
            for entry in range(matrices.source_offsets[source], matrices.source_offsets[source + 1]):
                item = matrices.items[entry]
                gain = matrices.activations[index] * matrices.scores[entry]
                n_candidates = _add_candidate(
                    accumulator, n_candidates, group, item, priors.base_scores[item]
                )
                accumulator.score[item] += gain
                if gain > 0 and matrices.probabilities[entry] > accumulator.reason_probability[item]:
                    accumulator.reason[item] = matrices.reasons[entry]
                    accumulator.reason_probability[item] = matrices.probabilities[entry]
        n_remaining = priors.n_candidates
        for k in range(priors.n_popular_items):
            item = priors.popular_items[k]
            n_candidates = _add_candidate(accumulator, n_candidates, group, item, priors.base_scores[item])
            n_remaining -= accumulator.score[item] > -np.inf
            if not n_remaining:
                break
        for k in range(n_candidates):
            item = accumulator.candidates[k]
            _insert_ranked_item(ranking, first, last, item, accumulator.score[item], accumulator.reason[item])
        max_score = ranking.probabilities[first]
        normalizer = 0.0
        for k in range(n_candidates):
            normalizer += np.exp(accumulator.score[accumulator.candidates[k]] - max_score)
        for index in range(first, last + 1):
            ranking.probabilities[index] = np.exp(ranking.probabilities[index] - max_score) / normalizer


@jit_inline
def _add_candidate(
    accumulator: _Accumulator, n_candidates: int, group: int, item: int, base_score: float
) -> int:
    """Add `item` with `base_score` to the candidates of `group`, if absent. Return their new number."""
    if accumulator.group[item] == group:
        return n_candidates
    accumulator.group[item] = group
    accumulator.score[item] = base_score
    accumulator.candidates[n_candidates] = item
    accumulator.reason[item] = -1
    accumulator.reason_probability[item] = 0.0
    return n_candidates + 1


@jit_inline
def _insert_ranked_item(
    ranking: Ranking, first: int, last: int, item: int, score: float, reason: int
) -> None:
    """Insert `item` into the elements `first` to `last` of `ranking`, by descending `score`, then by code.

    At this point `ranking.probabilities` still contains scores. An element pushed past `last` is dropped.
    """
    index = last + 1
    while index > first and (
        score > ranking.probabilities[index - 1]
        or (score == ranking.probabilities[index - 1] and item < ranking.items[index - 1])
    ):
        index -= 1
        if index < last:
            ranking.items[index + 1] = ranking.items[index]
            ranking.reasons[index + 1] = ranking.reasons[index]
            ranking.probabilities[index + 1] = ranking.probabilities[index]
    if index <= last:
        ranking.items[index] = item
        ranking.probabilities[index] = score
        ranking.reasons[index] = reason
