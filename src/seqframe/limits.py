"""Size limits that make a job raise `LimitError` before it exhausts memory. Assign to one to change it.

Examples
--------
>>> import seqframe
>>> seqframe.limits.QUERY_STEPS
64
"""

from seqframe.errors import LimitError

__all__ = [
    "CELLS",
    "FRAME_COLUMNS",
    "FRAME_ROWS",
    "IDLIST_BYTES",
    "MATCH_BYTES",
    "PMML_BYTES",
    "PMML_HELD_BYTES",
    "PMML_ITEMS",
    "QUERY_CHARACTERS",
    "QUERY_STEPS",
    "SEGMENTS",
    "STEPS",
    "TABLE_ROWS",
    "TEXT_BYTES",
]

IDLIST_BYTES = 2**28
"""Bytes of idlists in one search, in addition to 128 bytes per table row and thread."""

MATCH_BYTES = 2**30
"""Bytes of the matcher's tables on one thread."""

TEXT_BYTES = 2**30
"""Bytes of sequence texts in one column of a DataFrame."""

STEPS = 200_000_000
"""Total items in all the sequences that one call formats or compares."""

FRAME_ROWS = 20_000_000
"""Rows of a derived DataFrame, such as `rules` or `elements`."""

FRAME_COLUMNS = 1_000_000
"""Sequences in one call of `transform`."""

CELLS = 200_000_000
"""Cells that `transform` stores, groups times `top` in `predict`, and events stored by a funnel."""

QUERY_CHARACTERS = 20_000
"""Characters in a query."""

QUERY_STEPS = 64
"""Events of a query, counting n for `{a}*n`."""

SEGMENTS = 100_000
"""Combinations of class, `by` and `period` in the result of a query."""

TABLE_ROWS = 2**31 - 2**10
"""Rows of one table, counting one per item. Row indices are 32-bit integers, so do not increase it."""

PMML_BYTES = 2**31
"""Bytes of a PMML file that is written or read."""

PMML_ITEMS = 30_000_000
"""Total items in the sequences of a PMML file that is read. A small file can reference very many."""

PMML_HELD_BYTES = 2**24
"""Bytes of a PMML file outside its items, sequences and rules, plus the largest of those elements."""


def check_limit(name: str, needed: int, what: str, advice: str) -> None:
    """Raise LimitError if `needed`, the size of `what`, exceeds the limit `name`. `advice` is the remedy."""
    if needed > globals()[name]:
        raise LimitError(
            f"{what} would total {needed:,}, "
            f"which exceeds seqframe.limits.{name}={globals()[name]:,}. {advice}"
        )
