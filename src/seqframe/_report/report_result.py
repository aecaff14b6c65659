"""`Report`, the result of `report`."""

import os

import pandas as pd

lazy from seqframe._report.blocks import Section
lazy from seqframe._report.page import Page


class Report:
    """A first look at an event table, as returned by `report`. A notebook displays it as a page.

    It contains totals only: no events and no group ids.

    Parameters
    ----------
    title, subtitle, sections
        The internal representation. Use `report` instead of this constructor.

    Examples
    --------
    >>> import seqframe
    >>> report = seqframe.examples.shop().seq.report("CUSTOMER_ID", "TRANSDATE", "ITEMID")
    >>> str(report).splitlines()[0]
    'Sequences of ITEMID by CUSTOMER_ID'
    """

    __module__ = "seqframe"

    def __init__(self, title: str, subtitle: str, sections: list[Section]) -> None:
        self._title = title
        self._subtitle = subtitle
        self._sections = sections

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the report as one self-contained HTML page, which makes no request and has no script.

        Parameters
        ----------
        path : str or path, optional
            The output file. An existing file is replaced atomically.

        Returns
        -------
        str or None
            The HTML text if `path` is omitted.

        Examples
        --------
        >>> import seqframe
        >>> seqframe.examples.shop().seq.report("CUSTOMER_ID", "TRANSDATE", "ITEMID").to_html("shop.html")
        """
        return self._build_page().export_document(path)

    def _build_page(self) -> Page:
        """Return the page that shows the sections."""
        return Page("report.html", self._title, {"subtitle": self._subtitle, "sections": self._sections})

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook displays."""
        return self._build_page().render_fragment()

    def __repr__(self) -> str:
        lines = [f"- {title}: {text}" for title, text in _list_headlines(self)]
        return "\n".join([self._title, self._subtitle, *lines])


def get_report_frames(report: Report) -> dict[str, pd.DataFrame]:
    """Return the headlines of `report` and the result frames behind its sections, by name."""
    return {
        "summary": pd.DataFrame(_list_headlines(report), columns=["section", "result"]),
        **{name: frame for section in report._sections for name, frame in section.frames.items()},
    }


def _list_headlines(report: Report) -> list[tuple[str, str]]:
    """Return the title of each section of `report` that has a headline, and that headline as plain text."""
    return [
        (section.title, "Left out: " * (not section.blocks) + "".join(section.headline))
        for section in report._sections
        if section.headline
    ]
