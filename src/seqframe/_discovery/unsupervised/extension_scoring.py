"""Scoring of all items at a pattern's extension sites against the null model.

An item's score is the binomial log-likelihood ratio of the number of groups that contain it at a site.
All items are scored in one pass, so the expected counts are approximate: groups are binned by their
draws, and an item's draw probability is averaged over the periods. This overestimates them slightly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from seqframe._jit import as_pointer, find_highest_bit, jit_internal, jit_kernel, parallel_map, split_range
from seqframe._matching import EventBounds, InvertedIndex, write_successors
from seqframe._stats import (
    MAX_PROBABILITY,
    ConditionalModel,
    NullModel,
    assign_periods,
    binomial_log_likelihood_ratio,
    compute_field_widths,
    compute_log_null_probability,
)

MIN_GROUPS = 4  # an extension that fewer groups contain is ignored, however improbable it is
_N_BINS = 64  # groups are binned by the binary logarithm of their draws
_HASH_MULTIPLIER = 2654435761  # Knuth's, so that sampling does not follow a periodicity in the group indices
_ROWS_PER_CHUNK = 2**14  # sampled rows of the seed items of one call of `_score_seed_pairs`

# The columns of an array of extensions. SCORE is of the added item, and PATTERN_SCORE of the whole pattern.
ITEM, COUNT, LOG_PROBABILITY, SCORE, PATTERN_SCORE = range(5)
N_COLUMNS = 5

_log_likelihood_ratio = jit_internal(binomial_log_likelihood_ratio)
_log_null_probability = jit_internal(compute_log_null_probability)


class BinomialTrials(NamedTuple):
    """A pattern as a binomial experiment, with one trial for each group that contains its seed item."""

    trials: float
    successes: float  # the number of groups that contain the pattern
    log_probability: float  # of a success under the null model


class SeedPairs(NamedTuple):
    """Pairs of items that each score above a threshold. One item of each is its seed."""

    seeds: np.ndarray
    firsts: np.ndarray  # the earlier item, if the pair lies in two events
    seconds: np.ndarray
    scores: np.ndarray

    @classmethod
    def from_rows(cls, blocks: list[np.ndarray]) -> Self:
        """Return the pairs of `blocks`, which are float matrices with one column for each field."""
        *items, scores = np.concatenate([np.empty((0, len(cls._fields))), *blocks]).T
        return cls._make([*(column.astype(np.intp) for column in items), scores])

    def select(self, mask: np.ndarray) -> Self:
        """Return the pairs for which `mask` is True."""
        return type(self)(*(column[mask] for column in self))

    def drop_diluted(self, parents: np.ndarray) -> Self:
        """Return the pairs that score at least as high as each pair with a child in place of one item."""
        keys = pd.Index(self.firsts << 32 | self.seconds)
        is_kept = np.ones(len(keys), bool)
        for firsts, seconds in (parents[self.firsts], self.seconds), (self.firsts, parents[self.seconds]):
            best_scores = pd.Series(self.scores).groupby(firsts.astype(np.int64) << 32 | seconds).max()
            is_kept &= self.scores >= best_scores.reindex(keys, fill_value=0).to_numpy()
        return self.select(is_kept)

    def compute_best_scores(self, n_items: int) -> np.ndarray:
        """Return, by item, the best score of a pair with that seed, or 0."""
        best_scores = np.zeros(n_items)
        np.maximum.at(best_scores, self.seeds, self.scores)
        return best_scores


class _FieldArrays(NamedTuple):
    """The database and the null model, for scoring the item codes `start` to `stop - 1` of one field."""

    item_offsets: np.ndarray
    items: np.ndarray  # `InvertedIndex.masked_items`
    event_groups: np.ndarray
    periods: np.ndarray  # by event
    widths: np.ndarray  # by event: its number of base items in this field
    probability: np.ndarray
    surprisal: np.ndarray
    is_base_item: np.ndarray
    start: int
    stop: int


class _Scratch(NamedTuple):
    """The buffers of one thread. Arrays by item have one more entry, for masked rows."""

    is_fixed: np.ndarray  # by item: 1 if the null model is conditioned on it
    counts: np.ndarray  # by item: its groups; 0 between calls
    last_group: np.ndarray  # by item: the last group in which it was seen; -1 between calls
    touched: np.ndarray  # the items seen
    period_draws: np.ndarray
    bin_groups: np.ndarray
    bin_draws: np.ndarray
    extensions: np.ndarray  # the output


class _PairTask(NamedTuple):
    """The arguments of `ExtensionScorer.list_seed_pairs` for one chunk of seed items, and its buffers."""

    seeds: np.ndarray
    offsets: np.ndarray  # of the inverted index
    postings: np.ndarray
    seed_events: np.ndarray  # a buffer for the events of one item
    sites: np.ndarray  # a buffer for all events
    pairs: np.ndarray  # the output: rows of `SeedPairs`, with room for those of any one seed
    is_i_step: bool
    repeats: bool
    stride: int
    threshold: float


class ExtensionScorer:
    """Scores the items at given events of `index` against `null_model`."""

    def __init__(self, index: InvertedIndex, null_model: NullModel) -> None:
        self._index = index
        self._null_model = null_model
        periods = assign_periods(index.database, null_model.period_starts)
        self._field_arrays = [
            _FieldArrays(
                index.database.item_offsets,
                index.masked_items,
                index.event_groups,
                periods,
                compute_field_widths(index.database, field.start, field.stop, null_model.is_base_item),
                null_model.probability,
                null_model.surprisal,
                null_model.is_base_item,
                field.start,
                field.stop,
            )
            for field in null_model.fields
        ]
        self._scratch = _allocate_scratch(*null_model.probability.shape)
        self._conditional_models: dict[tuple[tuple[int, ...], int], ConditionalModel] = {}

    def score_extensions(
        self, sites: np.ndarray, fixed_items: tuple[int, ...], threshold: float, binomial: BinomialTrials
    ) -> np.ndarray:
        """Return a row for each item whose score at `sites` exceeds `threshold` plus its surprisal.

        The null model is conditioned on `fixed_items`, which are not scored. `binomial` describes the
        pattern that is extended. The columns are `ITEM` to `PATTERN_SCORE`.
        """
        results = []
        for arrays, field in zip(self._field_arrays, self._null_model.fields, strict=True):
            fixed = self._null_model.select_base_items(field, fixed_items)
            key = fixed_items, field.start
            if key not in self._conditional_models:
                self._conditional_models[key] = self._null_model.condition_on_items(field, fixed)
            self._scratch.is_fixed[fixed] = 1
            size = _score_pattern_extensions(
                arrays, sites, self._conditional_models[key], threshold, binomial, self._scratch
            )
            self._scratch.is_fixed[fixed] = 0
            results.append(self._scratch.extensions[:size].copy())
        return results[0] if len(results) == 1 else np.concatenate(results)

    def list_seed_pairs(
        self,
        bounds: EventBounds,
        seeds: np.ndarray,
        is_i_step: bool,
        repeats: bool,
        stride: int,
        threshold: float,
        on_progress: Callable[[], object],
    ) -> SeedPairs:
        """Return the pairs of one of the items `seeds` and an item after it, or in its event.

        Only about one group in `stride` is used. A pair's score must exceed `threshold` plus the surprisals
        of both items. With `repeats`, a seed may follow itself. `on_progress` is called after each chunk of
        seeds.
        """
        index = self._index
        row_counts = np.diff(index.offsets)
        cumulative_rows = np.cumsum(row_counts[seeds])
        max_rows = int(row_counts.max(initial=0))

        def score_chunk(row_range: tuple[int, int]) -> list[np.ndarray]:
            """Return blocks of the pairs of the seeds whose last row is in `row_range`."""
            span = slice(*cumulative_rows.searchsorted(row_range, "right"))
            scratch = _allocate_scratch(*self._null_model.probability.shape)
            task = _PairTask(
                seeds[span],
                index.offsets,
                index.postings,
                np.empty(max_rows, np.int32),
                np.empty(index.database.n_events, np.int32),
                np.empty((2 * index.database.n_items, len(SeedPairs._fields))),
                is_i_step,
                repeats,
                stride,
                threshold,
            )
            blocks = []
            for arrays, field in zip(self._field_arrays, self._null_model.fields, strict=True):
                model = ConditionalModel(field.draws, np.empty_like(field.total_probability))
                start = 0
                while start < len(task.seeds):
                    start, n_pairs = _score_seed_pairs(
                        arrays, bounds, field.total_probability, model, task, scratch, start
                    )
                    blocks.append(task.pairs[:n_pairs].copy())
            on_progress()
            return blocks

        chunk_rows = _ROWS_PER_CHUNK * stride
        chunks = split_range(int(cumulative_rows.max(initial=0)), chunk_rows, chunk_rows)
        return SeedPairs.from_rows(
            [block for blocks in parallel_map(score_chunk, chunks) for block in blocks]
        )


def _allocate_scratch(n_items: int, n_periods: int) -> _Scratch:
    """Return the buffers for one thread, in the state that the kernels expect between calls."""
    return _Scratch(
        is_fixed=np.zeros(n_items + 1, np.int8),
        counts=np.zeros(n_items + 1, np.int32),
        last_group=np.full(n_items + 1, -1, np.int32),
        touched=np.empty(n_items + 2, np.int32),
        period_draws=np.empty(n_periods),
        bin_groups=np.empty(_N_BINS),
        bin_draws=np.empty(_N_BINS),
        extensions=np.empty((n_items + 1, N_COLUMNS)),
    )


@jit_kernel
def _score_seed_pairs(
    field: _FieldArrays,
    bounds: EventBounds,
    total_probability: np.ndarray,
    model: ConditionalModel,
    task: _PairTask,
    scratch: _Scratch,
    start: int,
) -> tuple[int, int]:
    """Write to `task.pairs` the items of `field` that extend each of `task.seeds[start:]`, until it is full.

    Return the index of the next seed and the number of pairs. `model.probability_scale` is overwritten.
    """
    n_pairs = 0
    for index in range(start, len(task.seeds)):
        if n_pairs + field.stop - field.start > len(task.pairs):
            return index, n_pairs
        seed = task.seeds[index]
        size = 0
        for posting in range(task.offsets[seed], task.offsets[seed + 1]):
            task.seed_events[size] = task.postings[posting]
            size += (
                task.stride == 1
                or (field.event_groups[task.postings[posting]] * _HASH_MULTIPLIER >> 20) % task.stride == 0
            )
        if size < MIN_GROUPS:
            continue
        is_fixed = (
            field.start <= seed < field.stop
            and field.is_base_item[seed]
            and (task.is_i_step or not task.repeats)
        )
        for period in range(len(total_probability)):
            remaining = total_probability[period] - is_fixed * field.probability[seed, period]
            model.probability_scale[period] = total_probability[period] / max(remaining, 1 - MAX_PROBABILITY)
        sites = task.seed_events
        if not task.is_i_step:
            sites = task.sites
            size = write_successors(bounds, task.seed_events, task.seed_events, size, task.sites)
        scratch.is_fixed[seed] = is_fixed
        size = _score_items(field, sites, size, model, task.threshold + field.surprisal[seed], scratch)
        for row in range(size):
            task.pairs[n_pairs, 0] = task.pairs[n_pairs, 1] = seed
            task.pairs[n_pairs, 2] = scratch.extensions[row, ITEM]
            task.pairs[n_pairs, 3] = scratch.extensions[row, SCORE]
            n_pairs += 1
        scratch.is_fixed[seed] = 0
    return len(task.seeds), n_pairs


@jit_kernel
def _score_pattern_extensions(
    field: _FieldArrays,
    sites: np.ndarray,
    model: ConditionalModel,
    threshold: float,
    binomial: BinomialTrials,
    scratch: _Scratch,
) -> int:
    """Write the rows of `score_extensions` for one field to `scratch.extensions`; return their number."""
    size = _score_items(field, sites, len(sites), model, threshold, scratch)
    extensions = scratch.extensions
    for row in range(size):
        extensions[row, LOG_PROBABILITY] = _log_null_probability(
            extensions[row, LOG_PROBABILITY], binomial.successes
        )
        extensions[row, PATTERN_SCORE] = _log_likelihood_ratio(
            extensions[row, COUNT],
            binomial.trials,
            binomial.log_probability + extensions[row, LOG_PROBABILITY],
        )
    return size


@jit_internal
def _score_items(
    field: _FieldArrays,
    sites: np.ndarray,
    n_sites: int,
    model: ConditionalModel,
    threshold: float,
    scratch: _Scratch,
) -> int:
    """Write a row for each item whose score at `sites[:n_sites]` exceeds `threshold` plus its surprisal.

    Return the number of rows in `scratch.extensions`. Their `LOG_PROBABILITY` column holds the expected
    count.
    """
    n_touched, trials, total_draws, squared_draws = _count_items_at_sites(
        field, sites, n_sites, model.draws, scratch
    )
    for period in range(len(model.probability_scale)):
        scratch.period_draws[period] *= model.probability_scale[period] / total_draws
    size = 0
    max_score_per_group = math.log(1.0 + len(field.items))
    for index in range(n_touched):
        item = scratch.touched[index]
        count = scratch.counts[item]
        scratch.counts[item] = 0
        scratch.last_group[item] = -1
        if count < MIN_GROUPS or not field.start <= item < field.stop or scratch.is_fixed[item]:
            continue
        min_score = threshold + field.surprisal[item]
        if count * max_score_per_group < min_score:
            continue
        probability = 0.0
        for period in range(len(model.probability_scale)):
            probability += field.probability[item, period] * scratch.period_draws[period]
        # Most items are rejected by a lower bound on the expected count and upper bounds on the score.
        min_expected = probability * total_draws * total_draws / (total_draws + probability * squared_draws)
        if (
            count <= min_expected
            or (count - min_expected) ** 2 < min_score * min_expected * (1 - min_expected / trials)
            or count * math.log(count / min_expected) < min_score
        ):
            continue
        expected = _estimate_expected_count(-math.log1p(-min(probability, MAX_PROBABILITY)), scratch)
        score = _log_likelihood_ratio(float(count), trials, _log_null_probability(expected, trials))
        if score > min_score:
            scratch.extensions[size, ITEM] = item
            scratch.extensions[size, COUNT] = count
            scratch.extensions[size, LOG_PROBABILITY] = expected
            scratch.extensions[size, SCORE] = score
            size += 1
    return size


@jit_internal
def _count_items_at_sites(
    field_arrays: _FieldArrays,
    site_array: np.ndarray,
    n_sites: int,
    draws: np.ndarray,
    scratch_arrays: _Scratch,
) -> tuple[int, float, float, float]:
    """Count each item's groups at the first `n_sites` sites, and sum the draws by period and by bin.

    The counts and sums go to the scratch arrays. Return the number of distinct items, the number of groups
    with any draws, and the sums of the groups' draws and of their squares.
    """
    field = as_pointer(field_arrays)
    sites = as_pointer(site_array)
    scratch = as_pointer(scratch_arrays)
    for period in range(len(scratch_arrays.period_draws)):
        scratch.period_draws[period] = 0
    for bin_index in range(_N_BINS):
        scratch.bin_groups[bin_index] = scratch.bin_draws[bin_index] = 0
    n_touched = 0
    trials = total_draws = squared_draws = group_draws = 0.0
    for index in range(n_sites):
        event = sites[index]
        group = field.event_groups[event]
        width = field.widths[event]
        for row in range(field.item_offsets[event], field.item_offsets[event + 1]):
            item = field.items[row]
            width -= scratch.is_fixed[item]
            scratch.touched[n_touched] = item
            n_touched += scratch.last_group[item] < 0
            scratch.counts[item] += scratch.last_group[item] != group
            scratch.last_group[item] = group
        group_draws += draws[width]
        scratch.period_draws[field.periods[event]] += draws[width]
        if group_draws and (index + 1 == n_sites or field.event_groups[sites[index + 1]] != group):
            bin_index = find_highest_bit(int(group_draws) | 1)
            scratch.bin_groups[bin_index] += 1
            scratch.bin_draws[bin_index] += group_draws
            trials += 1
            total_draws += group_draws
            squared_draws += group_draws**2
            group_draws = 0.0
    return n_touched, trials, total_draws, squared_draws


@jit_internal
def _estimate_expected_count(hazard: float, scratch: _Scratch) -> float:
    """Return the expected number of groups that draw an item of `hazard`, from each bin's mean draws."""
    expected = 0.0
    for bin_index in range(_N_BINS):
        n_groups = scratch.bin_groups[bin_index]
        if n_groups:
            expected -= n_groups * math.expm1(-hazard * scratch.bin_draws[bin_index] / n_groups)
    return expected
