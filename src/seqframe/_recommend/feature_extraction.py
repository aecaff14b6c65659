"""The features of a (group, item) pair from which the score of the item as the group's next is computed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, eye_array

from seqframe._core import (
    ADJACENT_FLAG,
    S_STEP,
    FlatPatterns,
    PrefixTree,
    SequenceDatabase,
    build_tree,
    format_patterns,
)
from seqframe._recommend.histories import build_group_item_matrix, compute_event_ages, get_event_groups
from seqframe._recommend.next_item_rules import (
    MAX_ANTECEDENT_LENGTH,
    MAX_SKIP,
    PSEUDOCOUNT,
    MinedPatterns,
    match_item_antecedents,
    match_suffix_antecedents,
    select_top_rules,
)

_RECENT_FRACTION = 0.15  # the latest fraction of all events, which defines the recent popularity
_RECENT_PSEUDOCOUNT = 50  # events at the overall rate that are added to the recent ones
# The kinds of reason are bigram, n-gram, skip-gram and repeat. A reason is `node * _N_REASON_KINDS + kind`,
# with the item in place of the node for a repeat.
_N_REASON_KINDS = 4

# The weight of each feature before fitting, in order: `FeatureExtractor.popularity`, then each block.
PRIOR_WEIGHTS = frozendict(
    {
        "log_event_rate": 1.0,
        "log_recent_event_rate": 0.0,
        "log_group_count": 0.0,
        "is_in_history": 0.5,
        "log_history_count": 0.5,
        "is_in_last_event": 0.0,
        "short_decay_count": 0.0,
        "log_long_decay_count": 0.0,
        "log_repeat_rate": 0.0,
        "bigram_log_count": 0.8,
        "bigram_sqrt_confidence": 0.0,  # separates weak rules
        "bigram_confidence": 0.0,  # multiplied by 3, so that its weight has the same scale as the others
        **{f"{length + 1}gram_log_count": 0.3 for length in range(2, MAX_ANTECEDENT_LENGTH + 1)},
        "skipgram_log_lift_from_last_event": 0.1,
        "skipgram_log_lift_from_earlier_events": 0.1,
    }
)


class FeatureBlock(NamedTuple):
    """Sparse features that groups receive through sources, such as antecedents.

    Source k has the entries `offsets[k]` to `offsets[k + 1] - 1`. Each entry adds its row of `features`,
    multiplied by the group's activation of the source, to the features of its item.
    """

    activations: csr_array  # groups by sources
    offsets: np.ndarray
    items: np.ndarray
    features: np.ndarray  # entries by features
    reasons: np.ndarray  # per entry: the code of the pattern that explains it
    probabilities: np.ndarray  # of the item given the reason alone; 0 unless above the item's overall rate


class FeatureExtractor:
    """Item statistics and rules learned from one database, which give the features for any histories."""

    def __init__(
        self, database: SequenceDatabase, patterns: list[MinedPatterns], max_per_antecedent: int
    ) -> None:
        """Compute `popularity` (items by 3 features), and the features of the top rules in `patterns`."""
        event_counts = np.bincount(database.items, minlength=database.n_items)
        group_counts = np.bincount(build_group_item_matrix(database).indices, minlength=database.n_items)
        rates = self._rates = (event_counts + 0.5) / (database.n_events + 1)
        self.popularity = np.log(
            np.column_stack([rates, _compute_recent_rates(database, rates), group_counts + 0.5])
        )
        self._log_repeat_rates = np.log((event_counts - group_counts + 0.5) / (group_counts + 1.5))
        self._is_repeated = event_counts > group_counts

        bigrams, ngrams, skipgrams = self._rules = [
            select_top_rules(mined, max_per_antecedent) for mined in patterns
        ]
        bigram_log_counts, ngram_log_counts = (
            np.log1p(rules.counts / (PSEUDOCOUNT * rates[rules.items])) for rules in (bigrams, ngrams)
        )
        antecedent_lengths = ngrams.tree.length[ngrams.nodes] - 1
        features = [
            [bigram_log_counts, np.sqrt(bigrams.confidence), 3 * bigrams.confidence],
            [
                ngram_log_counts * (antecedent_lengths == length)
                for length in range(2, MAX_ANTECEDENT_LENGTH + 1)
            ],
            [np.log1p(skipgrams.confidence / rates[skipgrams.items])],
        ]
        ages = compute_event_ages(database)
        self._rule_entries = []  # per family: the fields of a `FeatureBlock` after `activations`
        for kind, (rules, horizon) in enumerate([(bigrams, 1), (ngrams, 1), (skipgrams, MAX_SKIP + 1)]):
            probabilities = rules.confidence / np.minimum(ages, horizon).mean()  # for a single next event
            probabilities *= probabilities > rates[rules.items]
            reasons = rules.nodes * _N_REASON_KINDS + kind
            self._rule_entries.append(
                (rules.offsets, rules.items, np.column_stack(features[kind]), reasons, probabilities)
            )

    def build_blocks(self, histories: SequenceDatabase) -> list[FeatureBlock]:
        """Return the feature blocks for the groups of `histories`, in the order of `PRIOR_WEIGHTS`."""
        bigrams, ngrams, skipgrams = self._rules
        bigram_entries, ngram_entries, skipgram_entries = self._rule_entries
        ages = compute_event_ages(histories)
        last_items = build_group_item_matrix(histories, ages == 0)
        earlier_items = build_group_item_matrix(
            histories, np.where((ages > 0) & (ages <= MAX_SKIP + 2), _compute_decay(ages, 2), 0)
        )
        return [
            self._build_history_block(histories, ages),
            FeatureBlock(match_item_antecedents(bigrams, last_items), *bigram_entries),
            FeatureBlock(match_suffix_antecedents(ngrams, histories), *ngram_entries),
            FeatureBlock(match_item_antecedents(skipgrams, last_items), *skipgram_entries),
            FeatureBlock(match_item_antecedents(skipgrams, earlier_items), *skipgram_entries),
        ]

    def _build_history_block(self, histories: SequenceDatabase, ages: np.ndarray) -> FeatureBlock:
        """Return the frequency and recency features of the items in each group's own history."""
        widths = np.diff(histories.item_offsets)
        row_keys = np.repeat(get_event_groups(histories) * histories.n_items, widths) + histories.items
        entry_keys, row_entries = np.unique(row_keys, return_inverse=True)
        counts, in_last_event, short_decay, long_decay = (
            np.bincount(row_entries, np.repeat(weights, widths))
            for weights in (np.ones(len(ages)), ages == 0, _compute_decay(ages, 2), _compute_decay(ages, 10))
        )
        groups, items = np.divmod(entry_keys, histories.n_items)
        probabilities = counts / (np.diff(histories.group_offsets)[groups] + PSEUDOCOUNT)
        return FeatureBlock(
            activations=eye_array(histories.n_groups, format="csr"),
            offsets=groups.searchsorted(np.arange(histories.n_groups + 1)),
            items=items,
            features=np.column_stack(
                [
                    np.ones(len(items)),
                    np.log(counts),
                    in_last_event,
                    short_decay,
                    np.log1p(long_decay),
                    self._log_repeat_rates[items],
                ]
            ),
            reasons=items * _N_REASON_KINDS + _N_REASON_KINDS - 1,
            probabilities=probabilities * ((probabilities > self._rates[items]) & self._is_repeated[items]),
        )

    def format_reasons(self, reasons: np.ndarray, item_texts: pa.LargeStringArray) -> pa.LargeStringArray:
        """Return the pattern text for each code in `reasons`, or null for -1."""
        distinct = np.flatnonzero(np.bincount(reasons + 1)[1:])
        reasons_by_kind = [distinct[distinct % _N_REASON_KINDS == kind] for kind in range(_N_REASON_KINDS)]
        *nodes_by_kind, repeated_items = (codes // _N_REASON_KINDS for codes in reasons_by_kind)
        bigrams, ngrams, skipgrams = (rules.tree for rules in self._rules)
        item_pairs = np.repeat(repeated_items, 2)
        repeats = build_tree(
            FlatPatterns(np.arange(0, len(item_pairs) + 1, 2), np.full(len(item_pairs), S_STEP), item_pairs)
        )
        patterns = [
            *zip([_mark_adjacent(bigrams), _mark_adjacent(ngrams), skipgrams], nodes_by_kind, strict=True),
            repeats,
        ]
        texts = pa.concat_arrays([format_patterns(tree, nodes, item_texts) for tree, nodes in patterns])
        text_indices = np.zeros(reasons.max(initial=0) + 1, np.int32)
        text_indices[np.concatenate(reasons_by_kind)] = np.arange(len(distinct))
        return texts.take(pa.array(text_indices[reasons], mask=reasons < 0))


def _mark_adjacent(tree: PrefixTree) -> PrefixTree:
    """Return `tree` with ADJACENT_FLAG on every node after the first event, so it is formatted with `>>`."""
    return tree._replace(extension_type=tree.extension_type | (tree.length > 1) * np.int8(ADJACENT_FLAG))


def _compute_decay(ages: np.ndarray, half_life: float) -> np.ndarray:
    """Return the exponential decay `0.5 ** (ages / half_life)`, but at least `2 ** -60`."""
    return np.exp2(np.maximum(ages / -half_life, -60))


def _compute_recent_rates(database: SequenceDatabase, rates: np.ndarray) -> np.ndarray:
    """Return the fraction of the table's latest events that contain each item, smoothed toward `rates`."""
    is_recent = database.times >= np.quantile(database.times, 1 - _RECENT_FRACTION, method="lower")
    counts = np.bincount(
        database.items[np.repeat(is_recent, np.diff(database.item_offsets))], minlength=len(rates)
    )
    return (counts + _RECENT_PSEUDOCOUNT * rates) / (np.count_nonzero(is_recent) + _RECENT_PSEUDOCOUNT)
