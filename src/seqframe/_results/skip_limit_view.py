"""Words for the groups that an automatically chosen `max_skip` excludes from the count of a finding."""

from seqframe._results.display_table import Remark
from seqframe._results.model_state import ModelState

UNBOUNDED_COUNT_KEY = "_unbounded_count"  # of `PatternRows.statistics`: the count without that `max_skip`


def describe_skipped_groups(model: ModelState, position: int) -> Remark:
    """Return how many more groups contain the pattern at `position` without `max_skip`, or "" if none do."""
    rows = model.pattern_rows
    counts = (rows.statistics or {}).get(UNBOUNDED_COUNT_KEY)
    n_skipped = (
        0 if counts is None else counts[position] - rows.pattern_tree.total_counts[rows.nodes[position]]
    )
    return Remark(f" ({n_skipped:,} more with other events between)" if n_skipped else "")


def describe_skip_limit(model: ModelState) -> str:
    """Return a sentence that says what the model's `max_skip` means for its counts, or "" if it has none."""
    max_skip = model.context.bounds.max_skip
    if max_skip is None:
        return ""
    limit = f"at most {max_skip} other event{'s' * (max_skip > 1)}" if max_skip else "no other event"
    return f'"Then" means with {limit} between (max_skip={max_skip}).'
