"""Greedy growth of one candidate finding from a pair of items.

A pattern grows by one item at a time, at any slot. The item must score above a threshold by itself, which
keeps out items that are merely frequent, and it must raise the score of the whole pattern, which joins
fragments. The rows that the final pattern covers are then masked, so that they support no later pattern.

The threshold is lower than that of the final test, since a weak pair may grow into a strong pattern.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    InsertionPoint,
    Pattern,
    get_adjacent_items,
    insert_item,
    is_subsequence,
    list_items,
)
from seqframe._discovery.finding_constraints import FindingConstraints
from seqframe._discovery.unsupervised.extension_scoring import (
    ITEM,
    MIN_GROUPS,
    N_COLUMNS,
    PATTERN_SCORE,
    BinomialTrials,
    ExtensionScorer,
    SeedPairs,
)
from seqframe._discovery.unsupervised.item_implications import ItemImplications
from seqframe._discovery.unsupervised.order_screening import ExtensionFilter
from seqframe._matching import InvertedIndex, SiteFinder
from seqframe._stats import NullModel, binomial_log_likelihood_ratio

_MIN_LIFT = 1.5  # of an extension that no constraint requires; a weaker one would dilute the pattern's lift
_MAX_REJECTIONS = 12  # of extensions of one pattern by the filter, after which its growth stops


class ScoredPattern(NamedTuple):
    """A pattern after some number of greedy extensions."""

    pattern: Pattern
    binomial: BinomialTrials
    score: float  # the log-likelihood ratio of `binomial`, which counts unmasked rows only


class GreedyGrower:
    """Grows patterns in `index`, and masks the rows of each result there.

    An extension's score must exceed `threshold` plus its item's surprisal. `on_progress` is called after
    each unit of work.
    """

    def __init__(
        self,
        index: InvertedIndex,
        null_model: NullModel,
        constraints: FindingConstraints,
        threshold: float,
        on_progress: Callable[[], object],
    ) -> None:
        self._index = index
        self._null_model = null_model
        self._constraints = constraints
        self._threshold = threshold
        self._on_progress = on_progress
        self._scorer = ExtensionScorer(index, null_model)
        self._implications = ItemImplications(
            index, [field.stop - field.start for field in null_model.fields], constraints.related_items
        )
        self._paired_items: dict[int, set[int]] = defaultdict(set)  # by item: partners not to try again
        self._results_by_item: dict[int, list[Pattern]] = defaultdict(list)
        # If every item is a seed, a pair is found from its first item, so no seed is extended backwards.
        self._seed_slots = [
            slot
            for slot in self._list_slots(((0,),))
            if (constraints.required_items or slot != InsertionPoint(0, False))
            and not (slot.is_i_step and constraints.min_length > 1)
        ]
        self.reset()

    def reset(self) -> None:
        """Forget all results and tried pairs, and mask only the rows of excluded items."""
        self._paired_items.clear()
        self._results_by_item.clear()
        self._index.unmask_rows()
        if len(self._constraints.exclude):
            self._index.mask_rows(self._constraints.exclude, np.ones(self._index.database.n_groups, bool))

    def list_seed_pairs(
        self, site_finder: SiteFinder, seeds: np.ndarray, is_i_step: bool, stride: int, threshold: float
    ) -> SeedPairs:
        """Return the high-scoring pairs that contain one of the items `seeds`, in one event or in two.

        See `ExtensionScorer.list_seed_pairs` for the arguments. With required items, `stride` is ignored.
        """
        slots = [slot for slot in self._seed_slots if slot.is_i_step == is_i_step]
        if slots and not self._constraints.required_items:
            pairs = self._scorer.list_seed_pairs(
                site_finder.forward_bounds,
                seeds,
                is_i_step,
                self._constraints.repeats,
                stride,
                threshold,
                self._on_progress,
            )
            is_allowed = (pairs.firsts != pairs.seconds) | (self._constraints.repeats and not is_i_step)
            pairs = pairs.select(is_allowed & ~self._constraints.are_related(pairs.firsts, pairs.seconds))
            return pairs if (parents := self._constraints.parents) is None else pairs.drop_diluted(parents)
        blocks = []
        for slot, seed in product(slots, seeds.tolist()):
            rows, _ = self._list_extensions(
                site_finder, _create_seed_stage(site_finder, seed), [slot], threshold
            )
            pair = (seed, rows[:, ITEM]) if slot.position else (rows[:, ITEM], seed)
            blocks.append(np.column_stack(np.broadcast_arrays(seed, *pair, rows[:, PATTERN_SCORE])))
        return SeedPairs.from_rows(blocks)

    def find_best_pair(
        self, site_finder: SiteFinder, seed: int, is_i_step: bool, accepts: ExtensionFilter | None
    ) -> ScoredPattern | None:
        """Return the best untried pair with the item `seed` that `accepts` allows, in one event or in two."""
        slots = [slot for slot in self._seed_slots if slot.is_i_step == is_i_step]
        return self._extend_stage(site_finder, _create_seed_stage(site_finder, seed), slots, 0.0, accepts)

    def grow_pair(
        self, site_finder: SiteFinder, pair: ScoredPattern, accepts: ExtensionFilter | None
    ) -> list[ScoredPattern]:
        """Extend `pair` as far as `accepts` allows, and return the stages that satisfy the constraints.

        The rows that the last of them covers are masked.
        """
        self._record_pairs(pair.pattern)
        stages = [pair]
        while extended := self._extend_stage(
            site_finder, stages[-1], self._list_slots(stages[-1].pattern), self._threshold, accepts
        ):
            stages.append(extended)
        stages = [stage for stage in stages if not self._constraints.count_missing_items(stage.pattern)]
        if stages:
            self._mask_covered_rows(site_finder, stages[-1].pattern)
        return stages

    def _list_slots(self, pattern: Pattern) -> list[InsertionPoint]:
        """Return the slots of `pattern` that the constraints allow; no I-steps if no event has two items."""
        return [
            slot
            for slot in self._constraints.list_slots(pattern)
            if self._null_model.max_width > 1 or not slot.is_i_step
        ]

    def _extend_stage(
        self,
        site_finder: SiteFinder,
        stage: ScoredPattern,
        slots: list[InsertionPoint],
        threshold: float,
        accepts: ExtensionFilter | None,
    ) -> ScoredPattern | None:
        """Return `stage` with one more item at the best of the insertion points `slots`, or None.

        The item's own log-likelihood ratio must exceed `threshold`. The whole pattern's score must rise too,
        unless the pattern still lacks items that the constraints require.
        """
        while best := self._choose_extension(
            stage, *self._list_extensions(site_finder, stage, slots, threshold), accepts
        ):
            extended, slot = best
            if slot.is_i_step or slot.position in (0, len(stage.pattern)):
                return extended
            # Recount: an inner event changes which occurrences satisfy max_gap, max_skip and window.
            binomial = extended.binomial._replace(
                successes=float(len(site_finder.find_groups(extended.pattern)))
            )
            score = binomial_log_likelihood_ratio(
                binomial.successes, binomial.trials, binomial.log_probability
            )
            if binomial.successes >= MIN_GROUPS and (
                score > stage.score or self._constraints.count_missing_items(stage.pattern)
            ):
                return ScoredPattern(extended.pattern, binomial, score)
            slots = [other for other in slots if other != slot]
        return None

    def _choose_extension(
        self,
        stage: ScoredPattern,
        extensions: np.ndarray,
        slots: list[InsertionPoint],
        accepts: ExtensionFilter | None,
    ) -> tuple[ScoredPattern, InsertionPoint] | None:
        """Return the extended stage and the slot of the best row of `extensions`, or None if none qualifies.

        The best leaves the fewest items missing for the constraints, and then has the highest pattern score.
        Once none is missing, an extension must raise the score and have `_MIN_LIFT`. `slots` is by row.
        """
        best = None
        n_rejections = 0
        min_missing = self._constraints.count_missing_items(stage.pattern)
        for row in np.argsort(-extensions[:, PATTERN_SCORE], kind="stable").tolist():
            item, count, log_probability, _, score = extensions[row].tolist()
            if not min_missing and (best or score <= stage.score):
                break
            if not min_missing and count < _MIN_LIFT * stage.binomial.successes * math.exp(log_probability):
                continue
            if slots[row].is_i_step and item in stage.pattern[slots[row].position]:
                continue
            pattern = insert_item(stage.pattern, slots[row], int(item))
            n_missing = self._constraints.count_missing_items(pattern)
            if n_missing > min_missing - bool(best) or any(
                is_subsequence(result, pattern) for result in self._results_by_item[int(item)]
            ):
                continue
            if accepts and not accepts(pattern, slots[row]):
                n_rejections += len(list_items(pattern)) > 2  # the verdict on a pair is only looked up
                if n_rejections == _MAX_REJECTIONS:
                    break
                continue
            binomial = BinomialTrials(
                stage.binomial.trials, count, stage.binomial.log_probability + log_probability
            )
            best = ScoredPattern(pattern, binomial, score), slots[row]
            min_missing = n_missing
        return best

    def _list_extensions(
        self, site_finder: SiteFinder, stage: ScoredPattern, slots: list[InsertionPoint], threshold: float
    ) -> tuple[np.ndarray, list[InsertionPoint]]:
        """Return the rows of `score_extensions` for the allowed items at `slots`, and the slot of each row.

        For a single item, `threshold` is raised by its surprisal, since it was chosen too.
        """
        items = list_items(stage.pattern)
        repeats = self._constraints.repeats
        is_excluded = np.zeros(len(self._null_model.surprisal), bool)
        is_excluded[items] = not repeats
        for item in items if self._null_model.max_width > 1 else ():
            is_excluded[self._implications.find_related_items(item).excluded] = True
        if len(items) == 1:
            is_excluded[list(self._paired_items[items[0]])] = True
            threshold += self._null_model.surprisal[items[0]]
        results = [np.empty((0, N_COLUMNS))]
        row_slots = []
        for slot, sites in zip(slots, site_finder.find_sites(stage.pattern, slots), strict=True):
            if len(sites) >= MIN_GROUPS:
                fixed_items = (
                    () if repeats and not slot.is_i_step else get_adjacent_items(stage.pattern, slot)
                )
                extensions = self._scorer.score_extensions(sites, fixed_items, threshold, stage.binomial)
                results.append(extensions[~is_excluded[extensions[:, ITEM].astype(np.intp)]])
                row_slots += [slot] * len(results[-1])
        self._on_progress()
        return np.concatenate(results), row_slots

    def _record_pairs(self, pattern: Pattern) -> None:
        """Exclude every pair of items of `pattern` from being the start of a later pattern."""
        for item, other in permutations(list_items(pattern), 2):
            self._paired_items[item].add(other)

    def _mask_covered_rows(self, site_finder: SiteFinder, pattern: Pattern) -> None:
        """Record `pattern` as a result, and mask its items in the groups that contain it.

        Items that are redundant with them are masked too. Required items are never masked.
        """
        is_supporting = np.zeros(self._index.database.n_groups, bool)
        is_supporting[site_finder.find_groups(pattern)] = True
        covered = set(list_items(pattern))
        for item in list_items(pattern):
            self._results_by_item[item].append(pattern)
            covered.update(
                self._implications.find_related_items(item).redundant.tolist()
                if self._null_model.max_width > 1
                else ()
            )
        self._index.mask_rows(covered - self._constraints.required_items, is_supporting)
        self._record_pairs(pattern)


def _create_seed_stage(site_finder: SiteFinder, item: int) -> ScoredPattern:
    """Return the stage of the single `item`, in which every group that contains it is a success."""
    n_groups = float(len(site_finder.find_groups(((item,),))))
    return ScoredPattern(((item,),), BinomialTrials(n_groups, n_groups, 0.0), 0.0)
