"""Format durations and other numbers for display."""

_SECONDS_PER_UNIT = frozendict(days=86_400, hours=3_600, minutes=60, seconds=1)


def choose_time_unit(seconds: float) -> tuple[str, int]:
    """Return the name and the length in seconds of the largest unit in which `seconds` is at least 2."""
    return next(
        ((name, size) for name, size in _SECONDS_PER_UNIT.items() if seconds >= 2 * size), ("seconds", 1)
    )


def format_gap(value: float, in_seconds: bool) -> str:
    """Return `value` rounded for display; if `in_seconds`, converted to a suitable unit, as in '3.5 days'."""
    unit, size = choose_time_unit(value) if in_seconds else ("", 1)
    value /= size
    return f"{value:{',.0f' if value >= 100 else '.3g'}} {unit}".strip()


def format_float(value: float) -> str:
    """Format `value` with four significant digits, or with all its integer digits, since it may be an id."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e16 else f"{value:.4g}"
