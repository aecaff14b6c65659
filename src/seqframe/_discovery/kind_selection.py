"""The `kind` argument of `discover`: its validation against the other arguments, and its default."""

from typing import Any

from seqframe._options import Options, to_item_tuple, validate_choice
from seqframe._results import FINDING_KINDS
from seqframe.errors import UnsupportedArgumentError


def resolve_kinds(kind: Any, options: Options, repeats: bool | None) -> frozenset[str]:
    """Return the kinds of finding that `kind` selects and `options` allow; all but "affinity" for None.

    Raises if `kind` is invalid, is passed with classes, or selects only kinds that other arguments rule out.
    """
    if options.has_classes:
        if kind is not None:
            raise UnsupportedArgumentError(
                "discover() takes no kind with label, outcome or churn: only findings without classes have "
                "one. Omit kind, or use min_length and max_length."
            )
        return frozenset()
    if kind is None:
        selected = [name for name in FINDING_KINDS if name != "affinity"]
    elif not (selected := [validate_choice("kind", name, FINDING_KINDS) for name in to_item_tuple(kind)]):
        raise ValueError("kind is empty. Pass at least one kind, or omit it.")
    conflicts = {name: _find_conflict(name, options, repeats) for name in selected}
    if kind is not None and all(conflicts.values()):
        raise ValueError(f"kind={kind!r} cannot have a finding {conflicts[selected[0]]}.")
    return frozenset(name for name, conflict in conflicts.items() if not conflict)


def _find_conflict(kind: str, options: Options, repeats: bool | None) -> str | None:
    """Return the phrase that names the argument which rules out findings of `kind`, or None."""
    if kind == "basket":
        if (options.min_length or 1) > 1:
            return f"with min_length={options.min_length}: a basket has one event"
        return "with max_width=1: a basket has two or more items" if options.max_width == 1 else None
    if options.max_length == 1:
        return "with max_length=1: only a basket has one event"
    return "without repeats=True" if kind == "repeat" and not repeats else None
