"""A parsed query: a pattern with alternatives, negations, anchors, repeated steps and optional steps."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from seqframe._core import S_STEP, GapRange

# Item labels after parsing; item codes after `Query.encode_items`, with -1 for an unknown item.
type QueryItemset = tuple[Any, ...]


class QueryStep(NamedTuple):
    """One step of a query, with the negations or the anchor that precede it."""

    text: str
    alternatives: tuple[QueryItemset, ...]  # the event contains one of these; empty for `Query.suffix`
    negated: tuple[QueryItemset, ...] = ()
    is_anchored: bool = False  # no event precedes the first step, or follows the last
    extension_type: int = S_STEP
    n_events: int = 1  # n in `{a}*n`
    is_optional: bool = False
    gap_range: GapRange | None = None  # before each of its events; None for that of the `TimeBounds`
    event_mask: np.ndarray | None = None  # the events of the database that it may match; None for all

    def relax(self) -> QueryStep:
        """Return a step that any one event with one of the `alternatives` matches."""
        return QueryStep(self.text, self.alternatives, gap_range=self.gap_range)


class Query(NamedTuple):
    """The steps of a query. A stage is a step or the suffix: each is one row of a funnel."""

    steps: tuple[QueryStep, ...]
    suffix: QueryStep | None = None  # the negations or the anchor after the last event

    @property
    def ends_in_negation(self) -> bool:
        """Whether the last term is a negation."""
        return bool(self.suffix and self.suffix.negated)

    @property
    def last_stage(self) -> int:
        """The index of the last stage that is not optional, whose matches are those of the whole query."""
        return len(self.steps) if self.suffix else self.find_previous_step(len(self.steps))

    def list_stages(self) -> list[QueryStep]:
        """Return the steps, followed by the suffix if there is one."""
        return [*self.steps, self.suffix] if self.suffix else [*self.steps]

    def list_itemsets(self) -> list[QueryItemset]:
        """Return the itemsets of the query, negated ones included, in order of appearance."""
        return [itemset for stage in self.list_stages() for itemset in (*stage.negated, *stage.alternatives)]

    def list_items(self) -> list[Any]:
        """Return the distinct items of the query, negated ones included, in order of appearance."""
        return list(dict.fromkeys(item for itemset in self.list_itemsets() for item in itemset))

    def find_previous_step(self, stage: int) -> int:
        """Return the index of the last required step before `stage`, or 0 for the first stage."""
        return max((index for index in range(stage) if not self.steps[index].is_optional), default=0)

    def expand(self, stage: int | None = None) -> Query:
        """Return the query up to `stage`, with one step per event, as the matcher takes it.

        The optional steps are left out, unless one is `stage` itself. By default the query is not truncated.
        """
        steps = [
            event_step
            for index, step in enumerate(self.steps if stage is None else self.steps[: stage + 1])
            if not step.is_optional or index == stage
            for event_step in (
                step._replace(n_events=1, is_optional=False),
                *[step.relax()] * (step.n_events - 1),
            )
        ]
        return Query(tuple(steps), self.suffix if stage in (None, len(self.steps)) else None)

    def restrict_step(self, index: int, event_mask: np.ndarray) -> Query:
        """Return the query with step `index` limited to the events in `event_mask`."""
        steps = list(self.steps)
        previous_mask = steps[index].event_mask
        event_mask = event_mask if previous_mask is None else event_mask & previous_mask
        steps[index] = steps[index]._replace(event_mask=event_mask)
        return self._replace(steps=tuple(steps))

    def encode_items(self, codes: Mapping[str, int]) -> Query:
        """Return the query with each item label replaced by `codes[label]`, and each itemset sorted."""
        return self.map_itemsets(lambda itemset: tuple(sorted({codes[item] for item in itemset})))

    def map_itemsets(self, function: Callable[[QueryItemset], QueryItemset]) -> Query:
        """Return the query with `function` applied to each itemset."""
        stages = [
            stage._replace(
                alternatives=tuple(map(function, stage.alternatives)),
                negated=tuple(map(function, stage.negated)),
            )
            for stage in self.list_stages()
        ]
        return Query(tuple(stages[: len(self.steps)]), stages[-1] if self.suffix else None)
