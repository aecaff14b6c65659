"""The commands `recommend` and `backtest`."""

from typing import Any

import click

import seqframe
from seqframe.cli._command_factory import define_command
from seqframe.cli._output import Output

_add_top_flag = click.option("--top", type=int, metavar="N", help="Items per group; 10 by default.")
_add_new_only_flag = click.option(
    "--new-only", is_flag=True, help="Omit items that a group already contains."
)


@define_command("Rank items for each group's next event.", seqframe.recommend)
@_add_top_flag
@_add_new_only_flag
def run_recommend(table: Any, output: Output, **arguments: Any) -> None:
    """Rank items for each group's next event, by rules, the group's own history and popularity.

    \b
      seqframe recommend shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID -o next.csv
    """
    output.emit_frame(seqframe.recommend(table, **arguments).reset_index(drop=True), "recommendations")


@define_command("Score recommend and baselines on each group's last event.", seqframe.backtest)
@_add_top_flag
@_add_new_only_flag
def run_backtest(table: Any, output: Output, **arguments: Any) -> None:
    """Hold out each group's last event, and measure how often recommend and three baselines predict it.

    \b
      seqframe backtest shop.parquet --group CUSTOMER_ID --order TRANSDATE --item ITEMID --top 3
    """
    output.emit_frame(seqframe.backtest(table, **arguments), "methods", default_row_count=None)
