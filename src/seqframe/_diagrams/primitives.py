"""The shapes and labels of a diagram. Lengths are in pixels, and y points down."""

from typing import Literal, NamedTuple

type Point = tuple[float, float]
# An SVG path command, "M", "L", "Q", "C" or "Z", followed by its points.
type PathCommand = tuple[str, *tuple[Point, ...]]

TEXT_COLOR = "#1c2530"
MUTED_COLOR = "#4d5866"


class Shape(NamedTuple):
    """A filled or stroked path."""

    path: tuple[PathCommand, ...]
    fill: str | None = None
    stroke: str | None = None
    stroke_width: float = 1.0
    opacity: float = 1.0
    tooltip: str = ""

    @property
    def svg_path(self) -> str:
        """The value of the `d` attribute of an SVG path."""
        return "".join(
            command + " ".join(f"{round(x, 1):g} {round(y, 1):g}" for x, y in points)
            for command, *points in self.path
        )


class Label(NamedTuple):
    """One line of plain text, whose vertical centre is at `y`."""

    text: str
    x: float
    y: float
    size: float
    color: str = TEXT_COLOR
    anchor: Literal["start", "middle", "end"] = "start"
    is_bold: bool = False


class Diagram(NamedTuple):
    """Shapes in drawing order, the labels on top of them, and a caption that explains their numbers."""

    width: float
    height: float
    shapes: list[Shape]
    labels: list[Label]
    caption: str


def build_rectangle(
    x: float, y: float, width: float, height: float, radius: float = 0
) -> tuple[PathCommand, ...]:
    """Return the path of a rectangle with its top left at (`x`, `y`), with corners rounded by `radius`."""
    right = x + width
    bottom = y + height
    if not radius:
        return ("M", (x, y)), ("L", (right, y)), ("L", (right, bottom)), ("L", (x, bottom)), ("Z",)
    return (
        ("M", (x + radius, y)),
        ("L", (right - radius, y)),
        ("Q", (right, y), (right, y + radius)),
        ("L", (right, bottom - radius)),
        ("Q", (right, bottom), (right - radius, bottom)),
        ("L", (x + radius, bottom)),
        ("Q", (x, bottom), (x, bottom - radius)),
        ("L", (x, y + radius)),
        ("Q", (x, y), (x + radius, y)),
        ("Z",),
    )
