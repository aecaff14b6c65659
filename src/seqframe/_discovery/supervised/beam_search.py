"""Beam search that extends the best candidates item by item, since a predictive pattern may be rare."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np

from seqframe._core import Pattern, TimeBounds, insert_item, list_items, patterns_to_tree, tree_to_patterns
from seqframe._discovery.finding_constraints import FindingConstraints
from seqframe._discovery.supervised.candidate_generation import CandidateGenerator, Candidates
from seqframe._matching import count_partition_support

_MIN_GAIN = 3.0  # over every subsequence; under the null hypothesis its probability is about 0.01
_MAX_SEEDS = 600
_BEAM_WIDTH = 40
_N_UNCONDITIONAL = 8  # the best patterns, which enter the beam even if they have no new item
_MAX_PARTNERS = 10  # items tried in each pattern of the beam
_MAX_ROUNDS = 12


class ScoredPattern(NamedTuple):
    """A candidate pattern, with its Bonferroni-adjusted score and its counts by class."""

    adjusted_score: float
    pattern: Pattern
    counts: np.ndarray


def select_seeds(candidates: Candidates) -> Candidates:
    """Return the best `_MAX_SEEDS` of the `candidates` that improve on their subsequences, best first."""
    rows = np.flatnonzero(candidates.gain >= _MIN_GAIN)
    return candidates.select_rows(
        rows[np.argsort(-candidates.adjusted_score[rows], kind="stable")[:_MAX_SEEDS]]
    )


def run_beam_search(
    generator: CandidateGenerator,
    seeds: list[Candidates],
    bounds: TimeBounds,
    constraints: FindingConstraints,
) -> list[ScoredPattern]:
    """Return the patterns of `seeds` and their extensions that score higher still, best first."""
    scored_seeds = chain.from_iterable(
        map(
            ScoredPattern,
            pool.adjusted_score.tolist(),
            tree_to_patterns(pool.tree, pool.nodes),
            pool.counts,
            strict=True,
        )
        for pool in seeds
    )
    ranked = frontier = sorted({seed.pattern: seed for seed in scored_seeds}.values(), key=_get_sort_key)
    visited = {seed.pattern for seed in ranked}
    for _ in range(_MAX_ROUNDS):
        partners = _rank_partners(ranked)
        parents = {}
        for parent in islice(_select_beam(frontier), _BEAM_WIDTH):
            for pattern in _generate_extensions(parent.pattern, partners, bounds, constraints):
                if pattern not in visited:
                    visited.add(pattern)
                    parents[pattern] = parent
        if not parents:
            break
        frontier = _select_improvements(generator, parents, bounds)
        ranked = sorted(ranked + frontier, key=_get_sort_key)
    return ranked


def _get_sort_key(scored: ScoredPattern) -> tuple[float, Pattern]:
    """Return a key that sorts by decreasing adjusted score, and breaks ties by pattern."""
    return -scored.adjusted_score, scored.pattern


def _select_beam(frontier: list[ScoredPattern]) -> Iterator[ScoredPattern]:
    """Yield the multi-item patterns of the sorted `frontier` that rank among the first or have a new item.

    This keeps the variants of one strong pattern from filling the beam.
    """
    seen_items: set[int] = set()
    for rank, scored in enumerate(frontier):
        items = list_items(scored.pattern)
        if len(items) > 1 and (rank < _N_UNCONDITIONAL or not seen_items.issuperset(items)):
            seen_items.update(items)
            yield scored


def _rank_partners(ranked: list[ScoredPattern]) -> dict[int, dict[int, int]]:
    """Map each two items, equal or not, to the index of the first pattern of `ranked` that has both."""
    partners: dict[int, dict[int, int]] = defaultdict(dict)
    for rank, scored in enumerate(ranked):
        for item, other in product(set(list_items(scored.pattern)), repeat=2):
            partners[item].setdefault(other, rank)
    return partners


def _generate_extensions(
    pattern: Pattern, partners: dict[int, dict[int, int]], bounds: TimeBounds, constraints: FindingConstraints
) -> Iterator[Pattern]:
    """Yield `pattern` with one of its items' best `partners` inserted, at each slot that is allowed.

    Under a maximum gap no event is inserted in the interior, since a group could then contain the result
    without containing `pattern`.
    """
    ranked = sorted(
        (rank, other) for item in set(list_items(pattern)) for other, rank in partners[item].items()
    )
    items = list(dict.fromkeys(other for _, other in ranked))[:_MAX_PARTNERS]
    for slot in constraints.list_slots(pattern):
        extensions = (
            insert_item(pattern, slot, item)
            for item in items
            if not (slot.is_i_step and item in pattern[slot.position])
        )
        is_at_end = not slot.is_i_step and slot.position in (0, len(pattern))
        if is_at_end and constraints.required_items:
            yield from (
                extension for extension in extensions if not constraints.count_missing_items(extension)
            )
        elif is_at_end or slot.is_i_step or not bounds.has_max_gap:
            yield from extensions


def _select_improvements(
    generator: CandidateGenerator, parents: dict[Pattern, ScoredPattern], bounds: TimeBounds
) -> list[ScoredPattern]:
    """Count and score the keys of `parents`, and return those that improve on their parent, best first."""
    patterns = list(parents)
    parent_scores, _, parent_counts = zip(*parents.values(), strict=True)
    tree, nodes = patterns_to_tree(patterns)
    counts = count_partition_support(generator.database, tree, bounds, nodes=nodes)[nodes]
    scored = generator.score_patterns(tree, nodes, counts, np.arange(len(nodes)), np.array(parent_counts))
    scores = scored.adjusted_score
    improved = np.flatnonzero((scored.gain >= _MIN_GAIN) & (scores > parent_scores))
    return sorted(
        (ScoredPattern(float(scores[row]), patterns[row], counts[row]) for row in improved), key=_get_sort_key
    )
