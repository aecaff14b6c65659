"""`transitions`: the count, the rate and the median gap of each pair of neighbouring events."""

from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import PartitionedDatabase, SequenceDatabase
from seqframe._encoding import Codebook
from seqframe._jit import limit_threads
from seqframe._matching import as_subtractable
from seqframe._options import Options
from seqframe._paths.key_counts import KeyedDurations, group_durations, rank_by_score
from seqframe._paths.segments import (
    build_segment_frame,
    count_classes,
    encode_local,
    get_class_keys,
)
from seqframe._paths.step_vocabulary import END, START, StepVocabulary, build_vocabulary
from seqframe._results import to_text_array
from seqframe.errors import LimitError


def transitions_local(data: Any, options: Options) -> pd.DataFrame:
    """Return the result of `transitions` on `data`, which is not a Dask DataFrame."""
    with limit_threads(options.threads):
        return build_transitions_frame(*encode_local(data, options))


def build_transitions_frame(partitions: PartitionedDatabase, codebook: Codebook) -> pd.DataFrame:
    """Return one row per class and pair of neighbouring steps, the most frequent first within a class."""
    vocabulary = build_vocabulary(partitions, codebook.items)
    n_steps = len(vocabulary.texts)
    pairs = partitions.map_reduce(_group_gaps, KeyedDurations.merge, vocabulary, count_classes(codebook))
    class_sources, targets = np.divmod(pairs.keys, n_steps)
    classes, sources = np.divmod(class_sources, n_steps)
    frequencies = pairs.frequencies
    medians = np.where((sources == START) | (targets == END), np.nan, pairs.compute_medians())
    rates = frequencies.compute_shares(pd.factorize(class_sources)[0])
    order, _ = rank_by_score(classes, frequencies.scores)
    columns = {
        "source": to_text_array(vocabulary.format_steps(sources[order])),
        "target": to_text_array(vocabulary.format_steps(targets[order])),
        **frequencies.build_columns(order),
        "rate": rates[order],
        "median_gap": codebook.time_encoding.decode_durations(medians[order]),
    }
    return build_segment_frame(get_class_keys(codebook), classes[order], columns)


def _group_gaps(database: SequenceDatabase, vocabulary: StepVocabulary, n_classes: int) -> KeyedDurations:
    """Return the gaps of `database` by `(class * n_steps + source) * n_steps + target`.

    The gaps from START and to END are placeholders.
    """
    n_steps = len(vocabulary.texts)
    steps = vocabulary.encode_events(database)
    times = as_subtractable(database.times)
    n_events = database.n_events
    first_events = database.group_offsets[:-1]
    last_events = database.group_offsets[1:] - 1
    n_keys = n_classes * n_steps**2
    if n_keys >= 2**63:
        raise LimitError(
            f"{n_classes:,} classes of {n_steps:,} distinct events are too many. Merge rare classes."
        )
    key_type = np.int32 if n_keys < 2**31 else np.int64
    # Element e is the pair that ends at event e. One more element per group is the pair that ends at END.
    keys: np.ndarray = np.empty(n_events + database.n_groups, key_type)
    np.multiply(steps[:-1], key_type(n_steps), out=keys[1:n_events])
    keys[first_events] = START * n_steps
    keys[:n_events] += steps
    keys[n_events:] = steps[last_events] * np.int64(n_steps) + END
    if n_classes > 1:
        keys += _repeat_for_pairs(database, (database.labels * np.int64(n_steps**2)).astype(key_type))
    weights = None if database.weights is None else _repeat_for_pairs(database, database.weights)
    gaps = np.zeros(len(keys), times.dtype)
    np.subtract(times[1:], times[:-1], out=gaps[1:n_events])
    return group_durations(keys, n_keys, gaps, weights)


def _repeat_for_pairs(database: SequenceDatabase, group_values: np.ndarray) -> np.ndarray:
    """Return the element of `group_values` for each pair: one per event, and then one more per group."""
    return np.concatenate([np.repeat(group_values, np.diff(database.group_offsets)), group_values])
