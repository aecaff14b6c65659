"""The sections of the report on how the table was read, and on its sizes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from seqframe._encoding import EncodedTable, Field, count_groups_per_item, summarize_sizes
from seqframe._options import ARGUMENTS, Role
from seqframe._report.blocks import Bar, BarChart, Block, ColumnChart, Fields, Section, Tile, Tiles
from seqframe._report.step_text import format_duration, format_quantity
from seqframe._results import Muted, RichText, Strong, describe_itemset, format_count_with_share

_N_TOP_ITEMS = 8
_MAX_PERIODS = 64
# The frequency, approximate length and strftime format of each period of the activity chart.
_PERIODS = frozendict(
    second=("s", pd.Timedelta(seconds=1), "%d %b %Y, %H:%M:%S"),
    minute=("min", pd.Timedelta(minutes=1), "%d %b %Y, %H:%M"),
    hour=("h", pd.Timedelta(hours=1), "%d %b %Y, %H:00"),
    day=("D", pd.Timedelta(days=1), "%d %b %Y"),
    week=("W", pd.Timedelta(days=7), "%d %b %Y"),
    month=("M", pd.Timedelta(days=30), "%b %Y"),
    year=("Y", pd.Timedelta(days=365), "%Y"),
)
_ORDER_KINDS = frozendict(
    integer="numbers, the unit of all gaps",
    float="numbers, the unit of all gaps",
    datetime="dates and times",
    timedelta="durations",
    period="periods, the unit of all gaps",
    category="ordered categories",
)
_LISTED_ROLES = (Role.COLUMNS, Role.PREPROCESSING, Role.TAXONOMY)
_DESCRIBED_ARGUMENTS = ("group", "order", "item", "names", "label")


def build_reading_section(table: EncodedTable, is_item_inferred: bool) -> Section:
    """Return the section that defines a group, an event and an item, and counts the dropped rows."""
    codebook = table.codebook
    options = table.options
    item_notes = [
        ", which was chosen automatically" * is_item_inferred,
        *(() if options.names is None else (", shown by its ", Strong(str(options.names)))),
    ]
    texts: dict[str, RichText] = {
        "A group": _describe_group(table),
        "An event": _describe_event(table),
        "An item": ("is a value of ", *_list_fields(codebook.items.fields, " or "), *item_notes, "."),
    }
    if options.label is not None:
        texts["A class"] = ("is a set of groups, by their ", Strong(str(options.label)), ".")
    for name, value in options.get_specified().items():
        if name not in _DESCRIBED_ARGUMENTS and ARGUMENTS[name].role in _LISTED_ROLES:
            value_text = ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
            texts[name.replace("_", " ").capitalize()] = (
                Strong(value_text),
                Muted(f" · {ARGUMENTS[name].help}"),
            )
    if options.weight is not None:
        texts["A weight"] = (
            "is a group's ",
            Strong(str(options.weight)),
            ". The diagrams, and the percentages of journeys, paths, transitions and the funnel, follow the "
            "weights. Counts, sizes and findings take each group once.",
        )
    if options.outcome is not None or options.first is not None:
        texts["The end"] = "of a group, on this page, is where it was cut or else its last event."
    counts = table.dropped_counts
    texts["Left out"] = counts.format_warning() or f"Nothing: all {counts.n_rows:,} rows were usable."
    return Section("How the table was read", blocks=[Fields(texts)])


def build_sizes_section(table: EncodedTable, has_gaps: bool) -> Section:
    """Return the section with the counts of `table`, its events over time and its commonest items."""
    sizes = summarize_sizes(table)
    item_counts = count_groups_per_item(table.database)
    n_groups = table.database.n_groups
    tiles = [
        Tile(f"{n_groups:,}", "groups" if n_groups != 1 else "group"),
        Tile(f"{table.database.n_events:,}", "events"),
        Tile(f"{np.count_nonzero(item_counts):,}", "different items"),
    ]
    if n_groups > 1:
        tiles.append(Tile(f"{sizes['events per group, median']:,}", "events in a group (median)"))
    if sizes["items per event, 90%"] > 1:
        mean_width = len(table.database.items) / table.database.n_events
        tiles.append(Tile(f"{mean_width:,.1f}", "items in an event (mean)"))
    if has_gaps:
        tiles += [
            Tile(format_duration(sizes["gap, median"]), "between events (median)"),
            Tile(format_duration(sizes["span of a group, median"]), "from first to last event (median)"),
        ]
    blocks: list[Block] = [
        Tiles(tiles),
        _build_item_chart(table, item_counts),
        *_build_activity_charts(table),
    ]
    return Section("What is in it", blocks=blocks)


def describe_extent(table: EncodedTable) -> str:
    """Return the numbers of events and groups of `table` and, if it has dates, the first and the last."""
    database = table.database
    text = f"{format_quantity(database.n_events, 'event')} in {format_quantity(database.n_groups, 'group')}"
    if not (time_range := _find_time_range(table)):
        return text
    first, last = (f"{time.day} {time.month_name()} {time.year}" for time in time_range)
    return f"{text}, on {first}" if first == last else f"{text}, from {first} to {last}"


def _describe_group(table: EncodedTable) -> RichText:
    """Return the predicate of a sentence that defines a group of `table`."""
    has_sessions = table.options.session is not None
    fields = table.codebook.group[: -1 if has_sessions else None]
    source = ("the rows with the same ", *_list_fields(fields, " and ")) if fields else ("the whole table",)
    return ("is one session of " if has_sessions else "is ", *source, ".")


def _describe_event(table: EncodedTable) -> RichText:
    """Return the predicate of a sentence that defines an event of `table`."""
    codebook = table.codebook
    encoding = codebook.time_encoding
    if codebook.order is None:
        return "is one row. Events are in the order of the table."
    kind = "dates" if encoding.is_date else _ORDER_KINDS[encoding.kind]
    zone = f" in {encoding.timezone}" if encoding.timezone else ""
    columns = _list_fields(filter(None, (codebook.order, codebook.time_of_day)), " and ")
    tiebreak = ", unless the tiebreak separates them" * (table.options.tiebreak is not None)
    baskets = " Items joined by + are in one event." * (len(table.database.items) > table.database.n_events)
    return ("is a group's rows with the same ", *columns, f" (read as {kind}{zone}){tiebreak}.{baskets}")


def _list_fields(fields: Iterable[Field], conjunction: str) -> tuple[str, ...]:
    """Return the names of `fields` in bold, separated by `conjunction`."""
    return tuple(part for field in fields for part in (conjunction, Strong(str(field.name))))[1:]


def _build_item_chart(table: EncodedTable, group_counts: np.ndarray) -> BarChart:
    """Return the items that the most groups contain or, for a single group, the most events."""
    database = table.database
    if database.n_groups > 1:
        noun, counts, total = "groups", group_counts, database.n_groups
    else:
        noun, counts, total = "events", np.bincount(database.items), database.n_events
    items = np.argsort(-counts, kind="stable")[: min(_N_TOP_ITEMS, np.count_nonzero(counts))]
    bars = [
        Bar(describe_itemset([label]), count / counts.max(), format_count_with_share(count, count / total))
        for label, count in zip(
            table.codebook.items.labels.take(items).to_pylist(), counts[items], strict=True
        )
    ]
    return BarChart(f"The items that the most {noun} contain", bars, is_half_width=True)


def _build_activity_charts(table: EncodedTable) -> list[ColumnChart]:
    """Return a chart of the events per calendar period, or none if no length of period suits `table`."""
    if not (time_range := _find_time_range(table)):
        return []
    first, last = time_range
    has_time_of_day = any(time != time.normalize() for time in time_range)
    for name, (frequency, length, period_format) in _PERIODS.items():
        if 2 <= (last - first) / length <= _MAX_PERIODS and (length.days or has_time_of_day):
            starts = pd.period_range(first, last, freq=frequency).start_time
            edges = [table.codebook.time_encoding.encode_time(start) for start in starts[1:]]
            periods = np.searchsorted(edges, table.database.times, "right")
            counts = np.bincount(periods, minlength=len(starts)).tolist()
            return [
                ColumnChart(
                    f"Events per {name}", dict(zip(starts.strftime(period_format), counts, strict=True))
                )
            ]
    return []


def _find_time_range(table: EncodedTable) -> list[pd.Timestamp]:
    """Return the first and the last local time of `table`, or an empty list if its order is not dates."""
    encoding = table.codebook.time_encoding
    if encoding.kind != "datetime":
        return []
    times = table.database.times
    return [
        pd.Timestamp(time).tz_localize(None)
        for time in encoding.decode_times(np.array([times.min(), times.max()]))
    ]
