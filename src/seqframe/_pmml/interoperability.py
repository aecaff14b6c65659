"""The Header's description, of what readers that ignore seqframe's Extensions would otherwise miss."""

from typing import Any

from seqframe._results import ModelContext

# These texts are written to the Header, and use PMML's terms: a transaction is an event.
_ARGUMENT_DESCRIPTIONS = frozendict(
    freq="times were floored to {!r}, and rows with one floored time are one transaction",
    epoch_unit="the order column holds times since 1970 in the unit {!r}",
    session="a pause longer than {!r} starts a new transaction group",
    outcome="each group is cut just before its first transaction with any of {!r}",
    first="only transactions within {!r} of a group's first are kept",
    collapse="a transaction with the same items as the one before it is dropped",
    max_skip="at most {} transactions may lie between neighbouring sets",
    per="occurrence and support count the transactions at which a sequence starts",
)


def describe_counting(context: ModelContext) -> str | None:
    """Return a sentence on the arguments that change the counts and have no PMML element, if any is set."""
    arguments: dict[str, Any] = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in context.options.get_specified().items()
    }
    clauses = [
        f"{template.format(arguments[name])} ({name})"
        for name, template in _ARGUMENT_DESCRIPTIONS.items()
        if arguments.get(name)
    ]
    if (tiebreak := context.options.tiebreak) is not None:
        criterion = "row" if tiebreak is True else f"the column {tiebreak!r}"
        clauses.append(f"rows with equal times are separate transactions, ordered by {criterion} (tiebreak)")
    if context.codebook.time_of_day:
        clauses.append(f"the order is a date plus the time of day in {context.codebook.time_of_day.name!r}")
    for name, members in arguments.get("super_items", {}).items():
        condition = (
            f"at which {members!r} ends"
            if isinstance(members, str)
            else "with one of its children in the Taxonomy"
        )
        clauses.append(f"the item {name!r} is added to each transaction {condition} (super_items)")
    if context.options.taxonomy is not None:
        clauses.append("the ancestors of its items in the Taxonomy are added to each transaction (taxonomy)")
    return f"To reproduce the counts: {'; '.join(clauses)}." if clauses else None
