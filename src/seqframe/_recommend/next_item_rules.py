"""Mining rules that predict one next item, and matching their antecedents to the end of each history.

There are three families of patterns, all with one item per event: bigrams of two consecutive events, longer
n-grams of consecutive events, and skip-grams of two events with a few events between them.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from seqframe._core import PrefixTree, SequenceDatabase, TimeBounds, extract_subtree
from seqframe._jit import compute_segment_positions, sizes_to_offsets
from seqframe._matching import REPORT_ENDS, collect_matches, count_partition_support
from seqframe._mining import LocalSearcher, SearchPlan, TopK
from seqframe._recommend.histories import compute_event_ages, count_bigram_occurrences, get_event_groups
from seqframe.errors import TooManySequencesError

MAX_ANTECEDENT_LENGTH = 4  # events in the antecedent of an n-gram
MAX_SKIP = 3  # events between the two items of a skip-gram
PSEUDOCOUNT = 5  # added to each antecedent's count, so that 1 of 1 is not a confidence of 1
_MAX_BIGRAMS = 1_000_000
_MAX_VISITS_PER_PATTERN = 20  # the patterns that a search may visit, as a multiple of `max_patterns`


class PatternFamily(NamedTuple):
    """The constraints of one family of patterns."""

    bounds: TimeBounds
    min_length: int
    max_length: int
    max_event_width: int  # wider events count as empty, because the work grows as a power of the width

    def empty_wide_events(self, database: SequenceDatabase) -> SequenceDatabase:
        """Return `database` without the items of the events that have more than `max_event_width` items."""
        widths = np.diff(database.item_offsets)
        return database.filter_rows(np.repeat(widths <= self.max_event_width, widths))


_BIGRAMS = PatternFamily(TimeBounds(max_skip=0, per_event=True), 2, 2, 1000)
_NGRAMS = PatternFamily(TimeBounds(max_skip=0, per_event=True), 3, MAX_ANTECEDENT_LENGTH + 1, 32)
_SKIPGRAMS = PatternFamily(TimeBounds(max_skip=MAX_SKIP, per_event=True), 2, 2, 500)


class MinedPatterns(NamedTuple):
    """The patterns `nodes` of one family, each of which starts at `min_count` or more events."""

    family: PatternFamily
    tree: PrefixTree
    nodes: np.ndarray
    counts: np.ndarray  # for every node of the tree
    min_count: int

    def subtract_holdout(self, database: SequenceDatabase, holdout_sizes: np.ndarray) -> MinedPatterns:
        """Return the patterns and counts without the last `holdout_sizes[g]` events of each group g.

        Only the ends of the affected groups are recounted.
        """
        groups = np.flatnonzero(holdout_sizes)
        stops = database.group_offsets[groups + 1]
        training_stops = stops - holdout_sizes[groups]
        starts = np.maximum(
            database.group_offsets[groups], training_stops - max(MAX_ANTECEDENT_LENGTH, MAX_SKIP + 1)
        )
        tails = (
            self.family.empty_wide_events(database.take_event_ranges(starts, stop))
            for stop in (stops, training_stops)
        )
        with_holdout, without_holdout = (
            count_partition_support(tail, self.tree, self.family.bounds)[:, 0] for tail in tails
        )
        counts = self.counts - (with_holdout - without_holdout)
        return self._replace(nodes=self.nodes[counts[self.nodes] >= self.min_count], counts=counts)


class NextItemRules(NamedTuple):
    """Rules with one consequent item. `antecedents[k]` has the rules `offsets[k]` to `offsets[k + 1] - 1`."""

    tree: PrefixTree
    antecedents: np.ndarray  # nodes, in ascending order
    offsets: np.ndarray
    nodes: np.ndarray  # per rule: the node of the whole pattern
    items: np.ndarray  # per rule: the consequent
    counts: np.ndarray
    confidence: np.ndarray  # smoothed with PSEUDOCOUNT


def mine_pattern_families(database: SequenceDatabase) -> list[MinedPatterns]:
    """Return the most frequent bigrams, n-grams and skip-grams of `database`, in that order.

    The number kept of each grows with the table. It is largest for bigrams: even rare ones are informative.
    """
    max_bigrams = min(20_000 + len(database.items) // 2, _MAX_BIGRAMS)
    max_others = 10_000 + len(database.items) // 32
    # With wide events, too many bigrams occur exactly once.
    min_count = 1 if count_bigram_occurrences(database) <= 2 * max_bigrams else 2
    bigrams = _mine_family(database, _BIGRAMS, min_count, max_bigrams)
    min_count = max(bigrams.min_count, 2)
    return [
        bigrams,
        *(_mine_family(database, family, min_count, max_others) for family in (_NGRAMS, _SKIPGRAMS)),
    ]


def _mine_family(
    database: SequenceDatabase, family: PatternFamily, min_count: int, max_patterns: int
) -> MinedPatterns:
    """Return the most frequent patterns of `family`, fewer than `max_patterns`, with at least `min_count`.

    Patterns with equal counts are all kept or all dropped.
    """
    plan = SearchPlan(
        np.array([min_count], np.int32),
        family.bounds,
        max_sequences=_MAX_VISITS_PER_PATTERN * max_patterns,
        min_length=family.min_length,
        max_length=family.max_length,
        max_width=1,
    )
    try:  # in one pass: `select_patterns` makes several, and for patterns this short each costs the same
        result = LocalSearcher(family.empty_wide_events(database)).mine_patterns(
            plan, TopK(max_patterns, plan.min_counts)
        )
    except TooManySequencesError:  # whole baskets recur, so very many patterns have equal counts
        return _mine_family(database, family, 4 * min_count, max_patterns)
    counts = result.pattern_tree.total_counts
    if np.count_nonzero(result.is_output) >= max_patterns:
        min_count = int(np.partition(counts[result.is_output], -max_patterns)[-max_patterns]) + 1
    nodes = np.flatnonzero(result.is_output & (counts >= min_count))
    tree, new_indices = extract_subtree(result.pattern_tree.tree, nodes)
    return MinedPatterns(family, tree, new_indices[nodes], counts[new_indices >= 0], min_count)


def select_top_rules(patterns: MinedPatterns, max_per_antecedent: int) -> NextItemRules:
    """Split each pattern before its last item. Keep the `max_per_antecedent` most confident rules of each."""
    _, tree, nodes, counts, _ = patterns
    nodes = nodes[np.lexsort((-counts[nodes], tree.parent[nodes]))]
    antecedents, sizes = np.unique(tree.parent[nodes], return_counts=True)
    nodes = nodes[compute_segment_positions(sizes_to_offsets(sizes)) < max_per_antecedent]
    offsets = sizes_to_offsets(np.minimum(sizes, max_per_antecedent))
    confidence = counts[nodes] / (counts[tree.parent[nodes]] + PSEUDOCOUNT)
    return NextItemRules(tree, antecedents, offsets, nodes, tree.item[nodes], counts[nodes], confidence)


def match_item_antecedents(rules: NextItemRules, group_items: csr_array) -> csr_array:
    """Return activations, groups by one-item antecedents: those columns of `group_items`, with row sums 1."""
    activations = group_items[:, rules.tree.item[rules.antecedents]]
    activations.data /= np.repeat(activations.sum(axis=1), np.diff(activations.indptr))
    return activations


def match_suffix_antecedents(rules: NextItemRules, histories: SequenceDatabase) -> csr_array:
    """Return activations, groups by antecedents, that are nonzero where the antecedent ends the history.

    A group's activations for the antecedents of one length are equal and sum to 1.
    """
    tree, new_indices = extract_subtree(rules.tree, rules.antecedents)
    antecedents = new_indices[rules.antecedents]
    max_length = int(tree.length.max())
    stops = histories.group_offsets[1:]
    tails = histories.take_event_ranges(np.maximum(histories.group_offsets[:-1], stops - max_length), stops)
    offsets, pairs = collect_matches(tails, tree, antecedents, TimeBounds(max_skip=0), REPORT_ENDS)
    is_suffix = compute_event_ages(tails)[pairs[1::2]] == 0
    groups = get_event_groups(tails)[pairs[1::2][is_suffix]]
    nodes = np.repeat(np.arange(tree.n_nodes), np.diff(offsets) // 2)[is_suffix]
    group_length_keys = groups * max_length + tree.length[nodes] - 1
    weights = 1 / np.bincount(group_length_keys)[group_length_keys]
    return csr_array(
        (weights, (groups, antecedents.searchsorted(nodes))), (histories.n_groups, len(antecedents))
    )
