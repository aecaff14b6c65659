"""Render a Jinja template as a fragment for a notebook, or as a complete HTML file."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from seqframe._io import open_atomic


class Page(NamedTuple):
    """The name of a file in `templates`, and the values that it shows."""

    template: str
    title: str
    values: Mapping[str, Any]

    def render_fragment(self) -> str:
        """Return the content as one element with its own styles, to embed in another document."""
        return self._render("fragment.html")

    def export_document(self, path: str | os.PathLike[str] | None) -> str | None:
        """Write a complete HTML document to `path` atomically, or return it if `path` is None."""
        document = self._render("document.html")
        if path is None:
            return document
        with open_atomic(path) as file:
            file.write(document.encode(errors="replace"))
        return None

    def _render(self, wrapper: str) -> str:
        """Render the template `wrapper`, which includes `template`."""
        template = _create_environment().get_template(wrapper)
        return template.render(self.values, content_template=self.template, title=self.title)


@cache
def _create_environment() -> Environment:
    """Return the Jinja environment, which escapes every value."""
    return Environment(
        loader=PackageLoader("seqframe._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
