"""Count the rows and groups that encoding drops, and report them to the user."""

from typing import NamedTuple


class DroppedRowCounts(NamedTuple):
    """Counts of the dropped and kept rows and groups of a table. They are additive across partitions."""

    n_rows: int  # in the table
    n_kept_rows: int
    n_missing_key: int  # rows with a missing group or order
    n_missing_group: int
    n_missing_order: int
    n_missing_items: int  # in the rows that have a group and an order
    n_empty_groups: int = 0  # groups without any item
    n_early_outcomes: int = 0  # groups whose outcome is in their first event, or within `first`
    n_incomplete_groups: int = 0  # groups whose `horizon` or `churn` passes the log's last time
    n_kept_groups: int = 0
    n_single_basket_groups: int = 0  # `n_kept_rows` if there is no order and each group is one list; else 0

    def format_warning(self) -> str:
        """Return a message that reports the non-zero counts, or "" if there is nothing to report."""
        missing_counts = {"group": self.n_missing_group, "order": self.n_missing_order}
        causes = ", ".join(
            f"{count:,} with a missing {role} value" for role, count in missing_counts.items() if count
        )
        sentences = [
            (self.n_missing_key, f"Dropped {self.n_missing_key:,} of {self.n_rows:,} rows: {causes}."),
            (self.n_missing_items, f"Skipped {self.n_missing_items:,} missing item(s)."),
            (self.n_empty_groups, f"Dropped {self.n_empty_groups:,} group(s) with no items."),
            (
                self.n_early_outcomes,
                f"Dropped {self.n_early_outcomes:,} group(s) whose outcome occurs in their first event or "
                "within the period set by first.",
            ),
            (
                self.n_incomplete_groups,
                f"Dropped {self.n_incomplete_groups:,} group(s) that start too late: the log ends within the "
                "period set by horizon or churn.",
            ),
            (
                0 < self.n_kept_rows == self.n_single_basket_groups,
                "Each group has one row, so its list of items is treated as one basket, which is unordered. "
                "If the lists are sequences, use df.explode(item), or pass a column of time lists as order. "
                "If each column is one period, use df.melt(id_vars=group).",
            ),
        ]
        return " ".join(sentence for applies, sentence in sentences if applies)

    def require_rows(self) -> None:
        """Raise ValueError if the table is empty or all its rows were dropped."""
        if not self.n_rows:
            raise ValueError("The table has no rows. Check the filter or the file that produced it.")
        if not self.n_kept_rows:
            raise ValueError(
                f"No rows remain to mine. {self.format_warning()} Fill in the missing values, or choose "
                "other columns."
            )
