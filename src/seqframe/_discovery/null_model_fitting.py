"""The null model and the test of order of an encoded table, with the calendar that its codebook describes."""

from typing import NamedTuple

import numpy as np

from seqframe._core import PartitionedDatabase, Pattern, TimeBounds
from seqframe._encoding import Codebook
from seqframe._stats import (
    CopyCounts,
    CycleBins,
    NullModel,
    OrderTest,
    PatternStatistics,
    compute_pattern_statistics,
    count_copies,
    fit_null_model,
    list_cycles,
    measure_time_extent,
)


class FittedTable(NamedTuple):
    """A database, with all that its tests need and that does not depend on the time bounds."""

    database: PartitionedDatabase
    null_model: NullModel
    copies: CopyCounts
    cycles: list[CycleBins]
    is_collapsed: bool

    def build_order_test(self, bounds: TimeBounds) -> OrderTest:
        """Return the test of order under `bounds`."""
        return OrderTest(self.database, bounds, self.copies, self.null_model.period_starts, self.cycles)

    def compute_statistics(
        self, bounds: TimeBounds, patterns: list[Pattern], n_bounds: int
    ) -> PatternStatistics:
        """Test `patterns` against the null model under `bounds`, which was one of `n_bounds` choices."""
        return compute_pattern_statistics(
            self.database, self.null_model, self.copies, bounds, patterns, n_bounds, self.is_collapsed
        )


def fit_table(database: PartitionedDatabase, codebook: Codebook, is_collapsed: bool) -> FittedTable:
    """Fit the null model to `database`, with one field for each item column of `codebook`.

    Flag columns form a single field, and super-items belong to the last field. Only dates have cycles.
    Equal groups are copies only with dates too, and not in a panel, whose groups share them by design.
    """
    items = codebook.items
    unit = codebook.time_encoding.unit if codebook.time_encoding.kind == "datetime" else None
    field_sizes = [] if items.has_flag_fields else [len(level) for level in items.levels[:-2]]
    null_model = fit_null_model(
        database,
        field_offsets=[0, *np.cumsum(field_sizes, dtype=int).tolist(), len(items)],
        is_base_item=items.field_indices >= 0,
        unit=unit,
    )
    if unit is None:
        return FittedTable(database, null_model, CopyCounts(), [], is_collapsed)
    extent = measure_time_extent(database)
    copies = CopyCounts() if extent.is_panel else count_copies(database)
    return FittedTable(database, null_model, copies, list_cycles(extent, unit), is_collapsed)
