"""The command `report`."""

from typing import Any

import click

import seqframe
from seqframe.cli._command_factory import define_command
from seqframe.cli._output import REPORT_SUFFIXES, Output


@define_command("Write a first look at a table as one HTML page.", seqframe.report, suffixes=REPORT_SUFFIXES)
@click.option(
    "--query", metavar="QUERY", help="Add the funnel of this query, and what its dropouts did next."
)
@click.option("--title", help="The heading of the page; by default it names the item and group columns.")
def run_report(table: Any, output: Output, **arguments: Any) -> None:
    """Summarize TABLE: its sizes, journeys, paths, transitions and significant sequences.

    -o takes .html for the page, or .xlsx for the figures behind it. Without -o, the main results are printed.

    \b
      seqframe report shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID -o shop.html
      seqframe report clicks.csv --group user --order time --query '{cart} -> {paid}' -o clicks.html
    """
    output.emit_report(seqframe.report(table, **arguments))
