"""`variants`: the most frequent whole histories."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._core import PartitionedDatabase, SequenceDatabase
from seqframe._encoding import Codebook
from seqframe._jit import limit_threads
from seqframe._matching import as_subtractable
from seqframe._options import Options
from seqframe._paths.key_counts import (
    Frequencies,
    factorize_keys,
    group_durations,
    rank_by_score,
    sum_weights,
)
from seqframe._paths.segments import (
    build_segment_frame,
    count_classes,
    encode_local,
    get_class_keys,
    get_group_classes,
)
from seqframe._paths.step_vocabulary import (
    ARROW,
    StepVocabulary,
    build_vocabulary,
    join_rows,
    pack_rows,
    unpack_rows,
)
from seqframe._results import to_text_array


def variants_local(data: Any, options: Options, top: int | None) -> pd.DataFrame:
    """Return the result of `variants` on `data`, which is not a Dask DataFrame."""
    with limit_threads(options.threads):
        return build_variants_frame(*encode_local(data, options), top)


def build_variants_frame(
    partitions: PartitionedDatabase, codebook: Codebook, top: int | None = 20
) -> pd.DataFrame:
    """Return the `top` most frequent histories of each class, or all of them if `top` is None."""
    vocabulary = build_vocabulary(partitions, codebook.items)
    n_classes = count_classes(codebook)
    groups = partitions.map_reduce(_list_histories, _merge_histories, vocabulary, n_classes)
    history_column = groups["history"].combine_chunks()
    histories = history_column.dictionary
    group_classes = groups["class"].to_numpy()
    keys, counts, group_variants = factorize_keys(
        group_classes * len(histories) + history_column.indices.to_numpy(), n_classes * len(histories)
    )
    classes, history_indices = np.divmod(keys, len(histories))
    group_weights = groups["weight"].to_numpy() if "weight" in groups.column_names else None
    frequencies = Frequencies(counts, sum_weights(group_variants, group_weights))
    rows = _select_top_variants(classes, frequencies.scores, histories.take(history_indices), top)

    is_selected = np.isin(group_variants, rows, kind="table")
    spans = group_durations(group_variants[is_selected], len(keys), groups["span"].to_numpy()[is_selected])
    medians = spans.compute_medians()[spans.keys.searchsorted(rows)]
    offsets, steps = unpack_rows(histories.take(history_indices[rows]))
    totals = pd.Series(frequencies.totals[rows])
    class_totals = np.bincount(classes, frequencies.totals)[classes[rows]]
    columns = {
        "sequence": to_text_array(join_rows(offsets, vocabulary.format_steps(steps), ARROW)),
        **frequencies.build_columns(rows),
        "share": (totals / class_totals).to_numpy(),
        "cumulative_share": (totals.groupby(classes[rows]).cumsum() / class_totals).to_numpy(),
        "median_span": codebook.time_encoding.decode_durations(medians),
    }
    return build_segment_frame(get_class_keys(codebook), classes[rows], columns)


def _select_top_variants(
    classes: np.ndarray, scores: np.ndarray, histories: pa.LargeBinaryArray, top: int | None
) -> np.ndarray:
    """Return the indices of each class's `top` variants, by class, descending score and history."""
    max_rows = top or len(scores)
    order, ranks = rank_by_score(classes, scores)
    min_scores = np.zeros(classes.max() + 1, scores.dtype)
    last_rows = order[ranks == max_rows - 1]
    min_scores[classes[last_rows]] = scores[last_rows]
    candidates = np.flatnonzero(scores >= min_scores[classes])  # only these need the slow sort by history
    candidates = candidates[pc.sort_indices(histories.take(candidates)).to_numpy()]
    order, ranks = rank_by_score(classes[candidates], scores[candidates])
    return candidates[order[ranks < max_rows]]


def _list_histories(database: SequenceDatabase, vocabulary: StepVocabulary, n_classes: int) -> pa.Table:
    """Return the class, packed steps, span and any weight of each group. Equal histories are stored once."""
    times = as_subtractable(database.times)
    offsets = database.group_offsets
    return pa.table(
        {
            "class": get_group_classes(database, n_classes),
            "history": pack_rows(offsets, vocabulary.encode_events(database)).dictionary_encode(),
            "span": times[offsets[1:] - 1] - times[offsets[:-1]],
            **({} if database.weights is None else {"weight": database.weights}),
        }
    )


def _merge_histories(left: pa.Table, right: pa.Table) -> pa.Table:
    """Return the groups of two partitions, with one dictionary of histories."""
    return pa.concat_tables([left, right]).combine_chunks()
