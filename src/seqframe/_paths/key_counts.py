"""Grouping by an integer key: the count and the median duration of each, and the order of the result rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from seqframe._jit import (
    allocate_like,
    as_kernel_array,
    as_pointer,
    compute_bucket_layout,
    compute_segment_positions,
    jit_kernel,
    parallel_map,
    sizes_to_offsets,
    split_range,
    take_elements,
)
from seqframe._matching import GapSamples

_MIN_DENSE_KEYS = 2**16  # up to this many possible keys, a histogram is faster than a hash table at any size
_MIN_DURATIONS_PER_THREAD = 50_000
_RANKED_BITS = 36  # of a sum of weights; the lower bits depend on the order of summation


class Frequencies(NamedTuple):
    """The number of observations of each key, and with the option `weight` the sum of their weights."""

    counts: np.ndarray
    weights: np.ndarray | None = None

    @property
    def totals(self) -> np.ndarray:
        """What shares follow: the weights if there are any, and otherwise the counts."""
        return self.counts if self.weights is None else self.weights

    @property
    def scores(self) -> np.ndarray:
        """What the order of the rows follows: `totals`, rounded so that equal sums are tied."""
        if self.weights is None:
            return self.counts
        mantissas, exponents = np.frexp(self.weights)
        return np.ldexp(np.rint(np.ldexp(mantissas, _RANKED_BITS)), exponents - _RANKED_BITS)

    def compute_shares(self, parents: np.ndarray) -> np.ndarray:
        """Return each total's share among the keys with its element of `parents`; NaN if they weigh 0."""
        with np.errstate(invalid="ignore"):
            return self.totals / np.bincount(parents, self.totals)[parents]

    def build_columns(self, rows: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Return the result columns `count` and, if there are weights, `weight` for the keys `rows`."""
        return {"count": self.counts[rows]} | ({} if self.weights is None else {"weight": self.weights[rows]})


class KeyedDurations(NamedTuple):
    """Durations in ticks, grouped by key. There is one duration for each observation of a key."""

    keys: np.ndarray  # int64, distinct and ascending
    samples: GapSamples  # one row per key
    weights: np.ndarray | None = None  # the sum for each key

    @property
    def frequencies(self) -> Frequencies:
        """The count and the weight of each key."""
        return Frequencies(np.diff(self.samples.offsets), self.weights)

    def compute_medians(self) -> np.ndarray:
        """Return the median duration of each key."""
        offsets, values = self.samples

        def compute_chunk(chunk: tuple[int, int]) -> np.ndarray:
            """Return the medians of the keys whose first duration is in `values[slice(*chunk)]`."""
            first, stop = offsets.searchsorted(chunk)
            return GapSamples(offsets[first : stop + 1], values).compute_quantiles([0.5])[:, 0]

        return np.concatenate(
            parallel_map(compute_chunk, split_range(len(values), _MIN_DURATIONS_PER_THREAD))
        )

    def merge(self, other: KeyedDurations) -> KeyedDurations:
        """Return the observations of both `self` and `other`."""
        keys = np.union1d(self.keys, other.keys)
        weights = None
        if self.weights is not None and other.weights is not None:
            indices = keys.searchsorted(np.concatenate([self.keys, other.keys]))
            weights = sum_weights(indices, np.concatenate([self.weights, other.weights]))
        return KeyedDurations(keys, self._reindex(keys).merge_rows(other._reindex(keys)), weights)

    def _reindex(self, keys: np.ndarray) -> GapSamples:
        """Return the samples with one row for each of `keys`, an ascending superset of `self.keys`."""
        offsets = self.samples.offsets
        return self.samples._replace(offsets=np.append(offsets[self.keys.searchsorted(keys)], offsets[-1]))


def factorize_keys(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ascending distinct values of `keys`, their counts, and each key's index among them.

    The keys are in `range(n_keys)`.
    """
    if not _is_dense(keys, n_keys):
        indices, distinct = pd.factorize(keys, sort=True)
        return distinct.astype(np.int64), np.bincount(indices), indices
    counts = np.bincount(keys)
    distinct = np.flatnonzero(counts)
    return distinct, counts[distinct], take_elements(np.cumsum(counts > 0, dtype=np.int32) - 1, keys)


def group_durations(
    keys: np.ndarray, n_keys: int, durations: np.ndarray, weights: np.ndarray | None = None
) -> KeyedDurations:
    """Return `durations`, and any `weights`, grouped by their `keys`, which are in `range(n_keys)`."""
    if not _is_dense(keys, n_keys):
        distinct, _, indices = factorize_keys(keys, n_keys)
        return group_durations(indices, len(distinct), durations, weights)._replace(keys=distinct)
    keys = as_kernel_array(keys, np.int32)
    chunks, cursors, offsets = compute_bucket_layout(keys, n_keys)
    values = allocate_like(durations)
    bits = as_kernel_array(durations.view(np.int64), np.int64)
    parallel_map(
        lambda k: _scatter_values(keys[chunks[k]], bits[chunks[k]], cursors[k], values.view(np.int64)),
        range(len(chunks)),
    )
    distinct = np.flatnonzero(np.diff(offsets))
    samples = GapSamples(np.append(offsets[distinct], len(keys)), values)
    sums = sum_weights(keys, weights)
    return KeyedDurations(distinct, samples, None if sums is None else sums[distinct])


def sum_weights(indices: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
    """Return the sum of `weights` for each value of `indices`, or None without weights."""
    return None if weights is None else np.bincount(indices, weights).astype(float)


def rank_by_score(parents: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order of rows by parent and descending score, and in it each rank within a parent."""
    order = np.lexsort((-scores, parents))
    return order, compute_segment_positions(sizes_to_offsets(np.bincount(parents)))


def _is_dense(keys: np.ndarray, n_keys: int) -> bool:
    """Return whether a histogram of `n_keys` bins suits `keys` better than a hash table."""
    return n_keys <= max(len(keys), _MIN_DENSE_KEYS)


@jit_kernel
def _scatter_values(
    keys: np.ndarray, values: np.ndarray, cursor_array: np.ndarray, output: np.ndarray
) -> None:
    """Store `values[k]` in `output` at the cursor of `keys[k]`, and advance that cursor, for each k."""
    cursors = as_pointer(cursor_array)
    for k in range(len(keys)):
        key = as_pointer(keys)[k]
        as_pointer(output)[cursors[key]] = as_pointer(values)[k]
        cursors[key] += 1
