"""The command-line flags of the shared arguments, generated from their declarations."""

import re
from contextlib import suppress
from typing import Any

import click

from seqframe._options import ARGUMENTS, ArgumentSpec, ValueKind

_NUMBER_TYPES: frozendict[ValueKind, click.ParamType] = frozendict(
    {
        ValueKind.POSITIVE_INTEGER: click.INT,
        ValueKind.NON_NEGATIVE_INTEGER: click.INT,
        ValueKind.SUPPORT: click.FLOAT,
        ValueKind.FRACTION: click.FLOAT,
        ValueKind.NUMBER: click.FLOAT,
        ValueKind.SIGNED_NUMBER: click.FLOAT,
    }
)
_METAVARS = frozendict(
    {
        ValueKind.COLUMN: "COLUMN",
        ValueKind.COLUMNS: "COLUMN...",
        ValueKind.COLUMN_OR_FLAG: "[COLUMN]",
        ValueKind.POSITIVE_INTEGER: "N",
        ValueKind.NON_NEGATIVE_INTEGER: "N",
        ValueKind.SUPPORT: "FRACTION",
        ValueKind.FRACTION: "FRACTION",
        ValueKind.NUMBER: "NUMBER",
        ValueKind.SIGNED_NUMBER: "NUMBER",
        ValueKind.DURATION: "TIME",
        ValueKind.ITEMS: "ITEM...",
        ValueKind.SUPER_ITEMS: "NAME=ITEM...",
        ValueKind.CONDITIONS: "NAME=CONDITION...",
    }
)


def format_flag(name: str) -> str:
    """Return the flag of the argument `name`: `--max-gap` for `max_gap`."""
    return "--" + name.replace("_", "-")


def build_flag(name: str, help_text: str, *, per_arrow: bool = False) -> click.Option:
    """Return the click option for the shared argument `name`. Its value is None if the flag is absent.

    With `per_arrow`, the flag may be repeated to give a value for each arrow of a query.
    """
    spec = ARGUMENTS[name]
    parse_values = _parse_arrow_values if per_arrow else _parse_flag_values
    help_text += " Repeat it to give one for each arrow; 'none' is no bound." * per_arrow
    if spec.kind is ValueKind.FLAG:
        negation = f"/{format_flag('no_' + name)}" if spec.default else ""
        return click.Option([format_flag(name) + negation], is_flag=True, default=None, help=help_text)
    metavar = _METAVARS.get(spec.kind, "|".join(spec.choices) or "TEXT")
    optional_value: dict[str, Any] = {"is_flag": False, "flag_value": "true"}
    return click.Option(
        [format_flag(name)],
        **(optional_value if spec.kind is ValueKind.COLUMN_OR_FLAG else {}),
        multiple=True,
        callback=lambda _context, _option, texts: parse_values(spec, texts) if texts else None,
        metavar=f"[CLASS=]{metavar}..." if spec.accepts_class_mapping else metavar,
        help=help_text,
    )


def _parse_flag_values(spec: ArgumentSpec, texts: tuple[str, ...]) -> Any:
    """Convert `texts`, one per occurrence of a flag, to the value of the argument that `spec` declares."""
    match spec.kind:
        case ValueKind.COLUMNS:
            return list(texts) if len(texts) > 1 else texts[0]
        case ValueKind.ITEMS:
            return texts
        case ValueKind.SUPER_ITEMS:
            return _parse_super_items(texts)
        case ValueKind.CONDITIONS:
            return _parse_conditions(texts)
        case _ if spec.accepts_class_mapping and all("=" in text for text in texts):
            pairs = (text.rsplit("=", 1) for text in texts)
            return {label: _NUMBER_TYPES[spec.kind](number) for label, number in pairs}
        case _ if len(texts) > 1:
            raise click.BadParameter("it takes one value, so pass it once.")
        case ValueKind.COLUMN_OR_FLAG:
            return {"true": True, "false": False}.get(texts[0].lower(), texts[0])
        case ValueKind.DURATION:
            for number_type in (int, float):
                with suppress(ValueError):
                    return number_type(texts[0])
    return _NUMBER_TYPES[spec.kind](texts[0]) if spec.kind in _NUMBER_TYPES else texts[0]


def _parse_arrow_values(spec: ArgumentSpec, texts: tuple[str, ...]) -> Any:
    """Convert `texts` to one value for all arrows of a query, or to a list with a value for each."""
    values = [None if text.lower() == "none" else _parse_flag_values(spec, (text,)) for text in texts]
    return values if len(values) > 1 else values[0]


def _parse_conditions(texts: tuple[str, ...]) -> dict[str, str]:
    """Convert `NAME=CONDITION` texts to a `define` dict."""
    conditions = {}
    for text in texts:
        if not (match := re.fullmatch(r"(?s)\s*([^=<>!]*[^=<>!\s])\s*=(?!=)\s*(.+)", text)):
            raise click.BadParameter(f"expected NAME=CONDITION, such as 'pricey=price > 100', got {text!r}.")
        if match[1] in conditions:
            raise click.BadParameter(
                f"{match[1]!r} is defined twice. Join its conditions with 'and' or 'or'."
            )
        conditions[match[1]] = match[2]
    return conditions


def _parse_super_items(texts: tuple[str, ...]) -> dict[str, Any]:
    """Convert `NAME=ITEM` texts to a `super_items` dict. A repeated NAME collects its items in a list."""
    members_by_name: dict[str, list[str]] = {}
    for text in texts:
        name, _, member = text.partition("=")
        if not (name and member):
            raise click.BadParameter(f"expected NAME=ITEM or 'NAME={{a}} -> {{b}}', got {text!r}.")
        members_by_name.setdefault(name, []).append(member)
    return {name: members if len(members) > 1 else members[0] for name, members in members_by_name.items()}
