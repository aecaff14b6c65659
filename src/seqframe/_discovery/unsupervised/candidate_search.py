"""The search for candidate findings in one database: which `max_skip` to use, and which pairs to grow.

Both are decided on a sample of the groups first, and on larger samples only if that is inconclusive.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from seqframe._core import SequenceDatabase, TimeBounds
from seqframe._discovery.finding_constraints import FindingConstraints
from seqframe._discovery.max_skip_selection import (
    choose_null_model_max_skip,
    list_affordable_max_skips,
    score_max_skips,
)
from seqframe._discovery.null_model_fitting import FittedTable
from seqframe._discovery.unsupervised.extension_scoring import MIN_GROUPS, SeedPairs
from seqframe._discovery.unsupervised.greedy_growth import GreedyGrower, ScoredPattern
from seqframe._discovery.unsupervised.order_screening import ExtensionFilter, OrderScreen
from seqframe._matching import InvertedIndex, SiteFinder
from seqframe._mining import split_off_long_groups
from seqframe._stats import compute_structure_penalty

_MIN_SAMPLE_ROWS = 150_000
_MIN_SAMPLE_GROUPS = 200
_SAMPLE_GROWTH_FACTOR = 8
_MIN_LONG_GROUP_SHARE = (
    0.05  # of the rows; very long groups with more do not take part in choosing `max_skip`
)
_MAX_SKIP_SEEDS = 40  # the number of items whose best pairs decide `max_skip`
_CONCLUSIVE_SKIP_SCORE = 30  # a sample in which some `max_skip` scores this much decides it
_ORDERED_MAX_SKIPS = (0, 1, 3)  # tried if affinities, which gain from a large `max_skip`, have decided it
_RELIABLE_PAIR_SCORE = 50  # a pair with this score in a sample is almost never missed there
_MIN_PASS_FRACTION = 1 / 3  # of the maximum number of candidates, which each pass may add
_MAX_FAILURES_PER_CANDIDATE = 10  # pairs that grow into no pattern that satisfies the constraints

type PairLister = Callable[[int], SeedPairs]  # returns the pairs of a sample of one group in this many


class CandidateSearch:
    """Finds patterns of `database` that satisfy `constraints` and score high against the null model.

    `database` is that of `table`, or a sample of it. `alpha` is the significance level, which `n_bounds`
    choices of bounds share. `on_progress` is called after each unit of work.
    """

    def __init__(
        self,
        database: SequenceDatabase,
        table: FittedTable,
        constraints: FindingConstraints,
        alpha: float,
        n_bounds: int,
        on_progress: Callable[[], object],
    ) -> None:
        self._index = InvertedIndex(database)
        self._units = table.copies.assign_units(database)
        self._table = table
        self._create_search = partial(
            CandidateSearch,
            table=table,
            constraints=constraints,
            alpha=alpha,
            n_bounds=n_bounds,
            on_progress=on_progress,
        )
        self._alpha = alpha
        self._threshold = -math.log(alpha / n_bounds)
        self._pairs: dict[tuple[SiteFinder, bool, int], SeedPairs] = {}
        self._grower = GreedyGrower(self._index, table.null_model, constraints, self._threshold, on_progress)
        self._seeds = np.setdiff1d(
            np.flatnonzero(self._index.count_item_groups() >= MIN_GROUPS), constraints.exclude
        )
        # Each sample has about one group in `stride`; the last has all.
        self._strides = [
            max(min(len(database.items) // _MIN_SAMPLE_ROWS, database.n_groups // _MIN_SAMPLE_GROUPS), 1)
        ]
        if constraints.required_items:
            self._seeds = np.intersect1d(self._seeds, list(constraints.required_items))
            self._strides = [1]
        while self._strides[-1] > 1:
            self._strides.append(max(self._strides[-1] // _SAMPLE_GROWTH_FACTOR, 1))

    def build_screen(self, bounds: TimeBounds) -> OrderScreen:
        """Return the screen for `generate_candidates` under `bounds`."""
        test = self._table.build_order_test(bounds)
        return OrderScreen(test, SiteFinder(self._index, bounds), self._units, self._alpha)

    def choose_screen(self) -> OrderScreen:
        """Return the screen under the best `max_skip` for all pairs or, if few are ordered, for those."""
        database = self._index.database
        split = split_off_long_groups(database)
        chooser = self
        # A very long group is one trial like any other, but scoring reads all of it for each seed and skip.
        if split and len(split.long_groups.items) > _MIN_LONG_GROUP_SHARE * len(database.items):
            chooser = self._create_search(split.short_groups)
        max_skip = chooser._choose_max_skip(list_affordable_max_skips(database, len(self._seeds)))
        screen = self.build_screen(TimeBounds(max_skip=max_skip))
        smaller = [value for value in _ORDERED_MAX_SKIPS if max_skip is None or value < max_skip]
        if not smaller:
            return screen

        def list_pairs(screen: OrderScreen) -> SeedPairs:
            """Return the pairs in two events of the first sample, under the bounds of `screen`."""
            return self._list_reliable_pairs(screen.site_finder, False, self._strides[0])

        pairs = list_pairs(screen)
        if 2 * screen.select_ordered_pairs(pairs).scores.sum() >= pairs.scores.sum():
            return screen
        screens = [*(self.build_screen(TimeBounds(max_skip=value)) for value in smaller), screen]
        for other in screens:
            other.n_screens = len(screens)
        ordered_pairs = (other.select_ordered_pairs(list_pairs(other)) for other in screens)
        scores = [ordered.compute_best_scores(self._index.database.n_items) for ordered in ordered_pairs]
        return screens[choose_null_model_max_skip(np.array(scores))]

    def _choose_max_skip(self, max_skips: list[int | None]) -> int | None:
        """Return the one of `max_skips` under which the seed items' best successors score highest."""
        threshold = self._threshold + compute_structure_penalty([1, 1])
        for stride in self._strides:
            seeds = self._seeds
            if len(seeds) > _MAX_SKIP_SEEDS:
                probes = [max_skips[0], max_skips[len(max_skips) // 2], max_skips[-1]]
                scores = self._score_successors(seeds, probes, stride, 0.0)
                seeds = seeds[np.argsort(-scores.max(axis=0), kind="stable")[:_MAX_SKIP_SEEDS]]
            scores = self._score_successors(seeds, max_skips, stride, threshold)
            if score_max_skips(scores).max() >= _CONCLUSIVE_SKIP_SCORE:
                break
        return max_skips[choose_null_model_max_skip(scores)]

    def generate_candidates(
        self, screen: OrderScreen, kinds: frozenset[str], max_candidates: int
    ) -> Iterator[list[ScoredPattern]]:
        """Yield candidates for findings of `kinds`, each as its growth stages that satisfy the constraints.

        Three passes each have their own limit, so that none crowds out another. They grow the pairs whose
        order is significant, the other pairs in two events, and the pairs in one event. The first and the
        last add an event only if the result is ordered.
        """
        grow_candidates = partial(self._grow_candidates, screen.site_finder)
        list_pairs = partial(self._list_reliable_pairs, screen.site_finder)

        def list_ordered_pairs(stride: int) -> SeedPairs:
            """Return the pairs in two events that pass `screen`."""
            return screen.select_ordered_pairs(list_pairs(False, stride))

        n_ordered = 0
        for stages in grow_candidates(False, list_ordered_pairs, screen.keeps_order, max_candidates):
            n_ordered += 1
            yield stages
        limit = max(max_candidates - n_ordered, int(_MIN_PASS_FRACTION * max_candidates))
        unordered_limit = limit if kinds.isdisjoint({"affinity", "repeat"}) else max_candidates
        yield from grow_candidates(False, partial(list_pairs, False), None, unordered_limit)
        if "basket" in kinds:
            self._grower.reset()  # that items follow each other does not explain why they share events
            yield from grow_candidates(True, partial(list_pairs, True), screen.keeps_order, limit)

    def _score_successors(
        self, seeds: np.ndarray, max_skips: list[int | None], stride: int, threshold: float
    ) -> np.ndarray:
        """Return the score of the best S-step pair of each of `seeds`, with a row for each of `max_skips`."""
        finders = (SiteFinder(self._index, TimeBounds(max_skip=max_skip)) for max_skip in max_skips)
        pairs = (self._grower.list_seed_pairs(finder, seeds, False, stride, threshold) for finder in finders)
        n_items = self._index.database.n_items
        return np.array([listed.compute_best_scores(n_items)[seeds] for listed in pairs])

    def _list_reliable_pairs(self, site_finder: SiteFinder, is_i_step: bool, stride: int) -> SeedPairs:
        """Return the pairs, in one event or in two, that one group in `stride` reveals reliably."""
        if (key := (site_finder, is_i_step, stride)) not in self._pairs:
            pairs = self._grower.list_seed_pairs(site_finder, self._seeds, is_i_step, stride, 0.0)
            self._pairs[key] = pairs.select(pairs.scores > _RELIABLE_PAIR_SCORE) if stride > 1 else pairs
        return self._pairs[key]

    def _grow_candidates(
        self,
        site_finder: SiteFinder,
        is_i_step: bool,
        list_pairs: PairLister,
        accepts: ExtensionFilter | None,
        max_candidates: int,
    ) -> Iterator[list[ScoredPattern]]:
        """Grow pairs, best first, and yield their stages until `max_candidates` succeed or too many fail."""
        n_candidates = n_failures = 0
        for stride in self._strides:
            for pair in self._generate_pairs(site_finder, is_i_step, list_pairs(stride), stride, accepts):
                if stages := self._grower.grow_pair(site_finder, pair, accepts):
                    yield stages
                n_candidates += bool(stages)
                n_failures += not stages
                if (
                    n_candidates == max_candidates
                    or n_failures == _MAX_FAILURES_PER_CANDIDATE * max_candidates
                ):
                    return

    def _generate_pairs(
        self,
        site_finder: SiteFinder,
        is_i_step: bool,
        pairs: SeedPairs,
        stride: int,
        accepts: ExtensionFilter | None,
    ) -> Iterator[ScoredPattern]:
        """Yield the best remaining pair of a seed of `pairs`, as long as the sample detects it reliably.

        Masking only lowers scores, so the queue holds upper bounds and a seed is rescored when it is popped.
        """
        scores = pairs.compute_best_scores(self._index.database.n_items)
        seeds = np.flatnonzero(scores)
        min_score = _RELIABLE_PAIR_SCORE * stride if stride > 1 else 0
        queue = sorted(zip((-stride * scores[seeds]).tolist(), seeds.tolist(), strict=True))
        while queue and -queue[0][0] > min_score:
            _, seed = heapq.heappop(queue)
            if pair := self._grower.find_best_pair(site_finder, seed, is_i_step, accepts):
                if not queue or pair.score >= max(-queue[0][0], min_score):
                    yield pair
                heapq.heappush(queue, (-pair.score, seed))
