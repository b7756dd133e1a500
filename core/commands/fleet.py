"""`plantwatch fleet`: many plants at once, whether or not the workspace's server is running."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.service.fleets import fleets
from plantwatch.core.service.site.accounts import COMMAND_LINE
from plantwatch.core.service.transfer.foreground import finish
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.spreadsheets import write_csv
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.table import counted
from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, progress_bar, say
from plantwatch.core.terminal_plants import in_workspace


@click.group("fleet")
def command() -> None:
    """Add, train and backtest many plants at once."""


@command.command()
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@reading_options
@in_workspace
def add(workspace: Workspace, table: Path, options: ReadOptions) -> None:
    """Add the plants that TABLE lists, and give those that exist their area and type.

    Its columns are plant, type, area, then file or source, and one for each tag of the type.
    The options say how the files of history are read.
    """
    job_id = fleets.add_from_file(workspace, COMMAND_LINE, table, options)
    _see_through(workspace, job_id)


@command.command()
@click.option("--type", "plant_type", help="Only the plants of this type.")
@click.option("--area", help="Only those of this area.")
@click.option(
    "--normal",
    nargs=2,
    metavar="FROM TO",
    help="First label this period as normal: times, whole days or rows. Earlier labels stay.",
)
@click.option("--out", type=OUTPUT, help="Also save the table as CSV.")
@overwrite_option
@in_workspace
def train(
    workspace: Workspace,
    plant_type: str | None,
    area: str | None,
    normal: tuple[str, str] | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Train every plant, backtest its longest recording, and show one table."""
    check_outputs([out], [], overwrite)
    _see_through(workspace, fleets.train(workspace, COMMAND_LINE, plant_type, area, normal), out)


@command.command("types")
@in_workspace
def list_types(workspace: Workspace) -> None:
    """Show the types, and the classes that each shares."""
    for each in fleets.types(workspace):
        say(f"{each.name} | {counted(each.plants, 'plant')}")
        say(*(f"  {name}, learned on {', '.join(plants)}" for name, plants in each.classes.items()))


def _see_through(workspace: Workspace, job_id: int, out: Path | None = None) -> None:
    """Ends with an error if any plant had a problem, so that a script notices."""
    with progress_bar() as progress:
        finish(workspace, job_id, progress)
    frame = fleets.outcome_frame(workspace, job_id)
    if out:
        write_csv(frame, out, index=False)
    _show(frame.drop(columns=["problem", "note"]))
    for column in ("problem", "note"):
        for remark, plants in frame[frame[column] != ""].groupby(column, sort=False)["plant"]:
            is_common = column == "note" and len(plants) > max(len(frame) / 2, 1)
            whose = counted(len(plants), "plant") if is_common else ", ".join(plants)
            say(f"{whose}: {remark}")
    if failed := frame["problem"].count():
        raise InputError(f"{failed:,} of {counted(len(frame), 'plant')} had a problem. The others are done.")


def _show(frame: pd.DataFrame) -> None:
    def text(cell: Any) -> str:
        return "" if cell is None else f"{round(cell, 3):g}" if isinstance(cell, float) else str(cell)

    lines = [list(frame.columns), *([text(cell) for cell in row] for row in frame.itertuples(index=False))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say(*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
