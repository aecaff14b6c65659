"""The internal state of a `SequenceModel`, which all operations on a model take."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from seqframe._jit import limit_threads
from seqframe._results.model_records import ModelContext, PatternRows, RuleRows, Timings
from seqframe._results.pattern_frames import build_sequences_frame
from seqframe._results.rule_derivation import build_rules_frame, derive_rules
from seqframe._results.session_statistics import measure_session_statistics
lazy from seqframe._results.class_statistics import attach_class_statistics


class ModelState:
    """A model's rows and their DataFrames. Rules are derived on first use, unless they are passed."""

    def __init__(
        self,
        context: ModelContext,
        pattern_rows: PatternRows,
        rules: RuleRows | RuntimeError | None = None,  # or the error that deriving them raised
        stored_timings: tuple[Timings, Timings | None] | None = None,  # of the patterns and the rules
    ) -> None:
        self.context = replace(context, used_items=pattern_rows.tree.item[1:])
        self.pattern_rows = pattern_rows
        self.stored_timings = stored_timings
        self._rules_error = rules if isinstance(rules, RuntimeError) else None
        if isinstance(rules, RuleRows):
            self.rule_rows = rules
        self._sequences_frame = build_sequences_frame(context, pattern_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows without their frames, to send the model to a Dask worker."""
        rules = vars(self).get("rule_rows", self._rules_error)
        return ModelState, (self.context, self.pattern_rows, rules, self.stored_timings)

    @cached_property
    def rule_rows(self) -> RuleRows:
        """The model's rules, derived from its patterns on first use."""
        if self._rules_error:
            raise self._rules_error
        with limit_threads(self.context.options.threads):
            return derive_rules(self.context, self.pattern_rows)

    @cached_property
    def stored_statistics(self) -> dict[str, np.ndarray]:
        """The statistics of the patterns that a PMML file or a pickle stores, some measured on first use."""
        rows = self.tested_rows
        return (rows.statistics or {}) | measure_session_statistics(self.context, rows)

    @cached_property
    def tested_rows(self) -> PatternRows:
        """`pattern_rows` with the further statistics that class rules need, measured on first use."""
        if self.context.codebook.classes is None:
            return self.pattern_rows
        with limit_threads(self.context.options.threads):
            return attach_class_statistics(self.context, self.pattern_rows)

    @cached_property
    def _rules_frame(self) -> pd.DataFrame:
        """The DataFrame of `rule_rows`, built on first use."""
        with limit_threads(self.context.options.threads):
            return build_rules_frame(self.context, self.rule_rows)

    def get_frame(self, kind: Literal["sequences", "rules"]) -> pd.DataFrame:
        """Return the internal frame `kind`, which edits of the public one do not affect. Do not modify it."""
        return self._sequences_frame if kind == "sequences" else self._rules_frame
