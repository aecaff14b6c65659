"""Printing a DataFrame or a model, or writing it to the file that -o names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

from seqframe._dask import is_dask
from seqframe._io import Source, require_writable, resolve_source
from seqframe._pmml import PMML_VERSIONS
from seqframe.cli._table_writer import TABLE_SUFFIXES, write_table
from seqframe.cli._terminal_text import escape_control_characters, format_display_table, format_table
from seqframe.model import SequenceModel, get_model_state
lazy from seqframe._report import Report, build_frame_page, get_report_frames
lazy from seqframe._results import list_model_tables
lazy from seqframe.cli._workbook_writer import write_workbook

MODEL_FRAMES = ("sequences", "rules", "class_rules", "elements")
REPORT_SUFFIXES = (".html", ".xlsx")
FRAME_SUFFIXES = (*TABLE_SUFFIXES, *REPORT_SUFFIXES)
_PMML_SUFFIXES = (".pmml", ".xml", ".pmml.gz", ".xml.gz")


@dataclass(frozen=True)
class Output:
    """The values of a command's output flags, and the methods that emit its result accordingly."""

    path: Path | None = None
    row_count: int | None = None
    frame_name: str | None = None
    pmml_version: str = PMML_VERSIONS[-1]
    model_name: str | None = None

    @property
    def is_pmml(self) -> bool:
        """Whether `path` has the suffix of a PMML file."""
        return self._has_suffix(*_PMML_SUFFIXES)

    def _has_suffix(self, *suffixes: str) -> bool:
        """Return whether `path` ends with any of `suffixes`, in any case."""
        return self.path is not None and self.path.name.lower().endswith(suffixes)

    def validate_path(
        self,
        inputs: Iterable[Source] = (),
        suffixes: tuple[str, ...] = FRAME_SUFFIXES,
        *,
        allow_pmml: bool = False,
    ) -> None:
        """Raise if `path` would modify one of `inputs`, has an unsupported suffix or is not writable."""
        if self.path is None:
            return
        for source in inputs:
            if _overlaps_source(self.path, source):
                raise ValueError(
                    f"Writing {self.path} would change the input {source.path}. Choose another path."
                )
        if not (self._has_suffix(*suffixes) or (allow_pmml and self.is_pmml)):
            choices = " or ".join(_PMML_SUFFIXES[:1] * allow_pmml + suffixes)
            raise ValueError(
                f"Cannot infer the output format from the name {self.path}. End it with {choices}."
            )
        require_writable(self.path)

    def emit_frame(self, frame: Any, row_noun: str, default_row_count: int | None = 10) -> None:
        """Write the pandas or Dask `frame` to `path`, or print its head. A named index becomes a column.

        `row_noun` is the plural noun for a row. `default_row_count` (None for all) applies without --rows.
        """
        frame = _move_index_to_columns(frame.compute() if is_dask(frame) else frame)
        if self.path:
            if self._has_suffix(".html"):
                command_name = str(click.get_current_context().info_name)
                build_frame_page(frame, command_name, row_noun).export_document(self.path)
            elif self._has_suffix(".xlsx"):
                write_workbook({row_noun: frame}, self.path)
            else:
                write_table(frame, self.path)
            click.echo(f"Wrote {len(frame):,} {row_noun} to {self.path}", err=True)
            return
        head = frame.iloc[: default_row_count if self.row_count is None else self.row_count]
        truncation = f", of which the first {len(head):,}" if len(head) < len(frame) else ""
        click.echo(f"{row_noun}: {len(frame):,}{truncation}")
        if len(head):
            click.echo(format_table(head) + "\n")

    def emit_model(
        self,
        model: SequenceModel,
        frame_names: Sequence[str] = MODEL_FRAMES[:2],
        default_row_count: int | None = 10,
    ) -> None:
        """Write `model` as PMML or a page, or the first of `frame_names` as a table; or print them all.

        --frame selects one frame instead.
        """
        if self.is_pmml:
            model.to_pmml(self.path, version=self.pmml_version, model_name=self.model_name)
            click.echo(f"Wrote {len(model.sequences):,} sequences and their rules to {self.path}", err=True)
            return
        if self._has_suffix(".html") and not self.frame_name:
            model.to_html(self.path)
            click.echo(f"Wrote a page on {len(model.sequences):,} sequences to {self.path}", err=True)
            return
        if not (self.path or self.frame_name):
            click.echo(escape_control_characters(f"{model}\n"))
        for name in [self.frame_name] if self.frame_name else frame_names[: 1 if self.path else None]:
            self.emit_frame(getattr(model, name), name, default_row_count)

    def emit_findings(self, model: SequenceModel) -> None:
        """Print the findings of `model` in the words of its notebook view, unless a flag selects a frame."""
        if not (self.path or self.frame_name or model.sequences.empty):
            for table in list_model_tables(get_model_state(model), len(model.sequences)):
                click.echo(format_display_table(table, self.row_count))

    def emit_report(self, report: Report) -> None:
        """Write `report` as a page or its frames as a workbook, or print its headlines."""
        if self.path is None:
            click.echo(escape_control_characters(str(report)))
            return
        if self._has_suffix(".html"):
            report.to_html(self.path)
        else:
            frames = get_report_frames(report)
            write_workbook({name: _move_index_to_columns(frame) for name, frame in frames.items()}, self.path)
        click.echo(f"Wrote the report to {self.path}", err=True)


def _move_index_to_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its index as columns if that has a name, and otherwise without it."""
    return frame.reset_index(drop=all(name is None for name in frame.index.names))


def _overlaps_source(path: Path, source: Source) -> bool:
    """Return whether `path` is one of the files of `source`, or is inside a directory that `source` reads."""
    root, files, _, _ = resolve_source(source)
    directories = (
        [root] if Path(source.path).expanduser() == root else {file.parent for file in files} - {root}
    )
    is_input = path.exists() and any(file.exists() and path.samefile(file) for file in files)
    return is_input or any(path.resolve().is_relative_to(directory.resolve()) for directory in directories)
