"""From grown candidates to the rows of a result: testing them on the whole database, and ranking them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, permutations
from typing import NamedTuple

from seqframe._core import Pattern, is_subsequence, list_items
from seqframe._discovery.unsupervised.greedy_growth import ScoredPattern
from seqframe._results import FindingKind
from seqframe._stats import PatternStatistics

_ROWS_PER_UNORDERED_ROW = 4  # one row in this many is reserved for findings that are not ordered


class Finding(NamedTuple):
    """A growth stage that is significant against the null model."""

    stage: ScoredPattern
    statistics: PatternStatistics  # of scalars
    p_order: float  # adjusted; NaN without an arrow between different events
    kind: FindingKind


def select_findings(
    candidates: list[list[ScoredPattern]],
    test_stages: Callable[[list[ScoredPattern]], list[Finding]],
    kinds: Collection[str],
) -> tuple[list[Finding], int]:
    """Return the last significant stage of one of `kinds` of each of `candidates`.

    Also return the number of candidates that have none, but have an affinity. `test_stages` returns the
    significant ones of the stages that it is given.
    """
    significant: dict[ScoredPattern, Finding] = {}

    def list_findings(stages: list[ScoredPattern], allowed: Collection[str]) -> list[Finding]:
        """Return the findings so far among `stages` whose kind is `allowed`."""
        return [
            finding for stage in stages if (finding := significant.get(stage)) and finding.kind in allowed
        ]

    def record_findings(stages: list[ScoredPattern]) -> None:
        """Test `stages`, and add the significant ones to `significant`."""
        significant.update((finding.stage, finding) for finding in (test_stages(stages) if stages else ()))

    record_findings([stages[-1] for stages in candidates])
    record_findings(
        [stage for stages in candidates if not list_findings(stages, kinds) for stage in stages[:-1]]
    )
    selections = [list_findings(stages, kinds) for stages in candidates]
    n_affinities = sum(
        not selected and bool(list_findings(stages, ["affinity"]))
        for stages, selected in zip(candidates, selections, strict=True)
    )
    return [selected[-1] for selected in selections if selected], n_affinities


def rank_findings(findings: list[Finding], top: int) -> list[Finding]:
    """Return up to `top` of `findings`: the ordered ones, and then the others, which may take a quarter.

    Each part is sorted by decreasing score times the fraction of its item pairs that are new.
    """
    by_stage = {finding.stage: finding for finding in findings}
    selector = _DiverseSelector()
    ordered_stages = selector.select_stages(
        finding.stage for finding in findings if finding.kind == "ordered"
    )
    other_stages = selector.select_stages(finding.stage for finding in findings if finding.kind != "ordered")
    ordered = list(islice(ordered_stages, top - top // _ROWS_PER_UNORDERED_ROW))
    others = list(islice(other_stages, top - len(ordered)))
    ordered += islice(ordered_stages, top - len(ordered) - len(others))
    return [by_stage[stage] for stage in ordered + others]


class _DiverseSelector:
    """Selects findings one at a time, and discounts each by its overlap with those already selected."""

    def __init__(self) -> None:
        self._selected_by_item: dict[int, list[Pattern]] = defaultdict(list)
        self._covered_pairs: set[tuple[int, int]] = set()

    def select_stages(self, stages: Iterable[ScoredPattern]) -> Iterator[ScoredPattern]:
        """Record and yield the remaining one of `stages` with the best discounted score, repeatedly.

        Subsequences and supersequences of selected findings are discarded.
        """
        queue = sorted((-stage.score, stage) for stage in stages)
        while queue:
            _, stage = heapq.heappop(queue)
            items = list_items(stage.pattern)
            if any(
                is_subsequence(stage.pattern, selected) or is_subsequence(selected, stage.pattern)
                for item in items
                for selected in self._selected_by_item[item]
            ):
                continue
            pairs = set(permutations(items, 2))
            score = stage.score * len(pairs - self._covered_pairs) / len(pairs)
            if queue and score < -queue[0][0]:  # scores only decrease, so those in the queue are upper bounds
                heapq.heappush(queue, (-score, stage))
                continue
            self._covered_pairs |= pairs
            for item in items:
                self._selected_by_item[item].append(stage.pattern)
            yield stage
