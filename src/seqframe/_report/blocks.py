"""The elements of a page. `templates/blocks.html` has a macro for each, and for `DisplayTable`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from seqframe._results import DisplayTable, RichText
lazy from seqframe._diagrams import Diagram


class Fields(NamedTuple):
    """Named texts, one below the other."""

    texts: Mapping[str, RichText]


class Tile(NamedTuple):
    """One large figure."""

    value: str
    caption: str


class Tiles(NamedTuple):
    """A grid of figures."""

    tiles: Sequence[Tile]


class Bar(NamedTuple):
    """One row of a `BarChart`."""

    label: RichText
    length: float  # from 0 to 1
    value: RichText
    detail: RichText = ""
    indent: int = 0


class BarChart(NamedTuple):
    """Horizontal bars. They are HTML rather than SVG, so their labels wrap to any width."""

    title: RichText
    bars: Sequence[Bar]
    notes: Sequence[RichText] = ()
    is_half_width: bool = False


class ColumnChart(NamedTuple):
    """Counts over time, by the name of each period."""

    title: str
    counts: Mapping[str, int]


class Figure(NamedTuple):
    """A diagram, and the chart that replaces it on a screen too narrow for its labels."""

    diagram: Diagram
    narrow_chart: BarChart
    title: str = ""


type Block = Fields | Tiles | BarChart | ColumnChart | Figure | DisplayTable


class Section(NamedTuple):
    """A part of the report. One without `blocks` is left out, and its `headline` says why."""

    title: str
    headline: RichText = ""  # its main result, which the top of the page repeats
    blocks: Sequence[Block] = ()
    frames: Mapping[str, pd.DataFrame] = frozendict()  # the results behind `blocks`, for a workbook
