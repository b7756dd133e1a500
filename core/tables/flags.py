"""`ReadOptions` on the command line, for every command that reads files."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from plantwatch.core.errors import InputError
from plantwatch.core.tables.options import CHOICES, OptionNeeded, ReadOptions


def _assignments(kind: click.ParamType) -> Callable[..., dict[str, Any]]:
    def parse(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
        pairs = [text.rpartition("=") for text in given]
        if not all(name for name, _, _ in pairs):
            raise click.BadParameter(f"write it as {option.metavar}")
        return {name: kind(value, option, context) for name, _, value in pairs}

    return parse


_FLAGS = [
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--encoding", help="Such as cp1250 or big5."),
    click.option("--delimiter", help=r"One character; \t for a tab."),
    click.option("--decimal", type=click.Choice(CHOICES["decimal"]), help="The decimal mark."),
    click.option("--header-row", type=int, help="The row with the names, from 1; 0 for none."),
    click.option("--layout", type=click.Choice(CHOICES["layout"]), help="How tags are arranged."),
    click.option("--time-column", help="The column with the time; '' for none."),
    click.option("--day-first/--month-first", default=None, help="How to read 04/03/2026."),
    click.option("--year-first", is_flag=True, help="Read 26/03/12 as 12 March 2026."),
    click.option("--zone", help="The time zone, such as Europe/Berlin."),
    click.option("--tag-column", help="In a long table, the column with the tags' names."),
    click.option("--value-column", help="In a long table, the column with the values."),
    click.option("--quality-column", help="The column with the quality; '' to ignore quality."),
    click.option("--good-quality", multiple=True, help="A quality that means good."),
    click.option("--label-column", help="The column with labels; '' for none."),
    click.option(
        "--states",
        multiple=True,
        metavar="WORD=NUMBER",
        callback=_assignments(click.FLOAT),
        help="The number for a state word.",
    ),
    click.option("--missing", multiple=True, type=float, help="A number that stands for a missing value."),
    click.option(
        "--units",
        multiple=True,
        metavar="TAG=UNIT",
        callback=_assignments(click.STRING),
        help="A tag's unit.",
    ),
    click.option("--drop", multiple=True, metavar="TAG", help="Leave a tag out."),
    click.option(
        "--keep", multiple=True, metavar="COLUMN", help="Read a column as a tag, whatever it looks like."
    ),
    click.option(
        "--duplicates", type=click.Choice(CHOICES["duplicates"]), help="For rows that share a time."
    ),
    click.option("--hold/--no-hold", default=None, help="Keep a tag's last value where it was not logged."),
    click.option("--period-s", type=float, help="Put the rows on a grid of this many seconds."),
    click.option("--skip-bad-rows", is_flag=True, help="Leave out rows with a bad time or too many cells."),
]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command a flag for each option. It receives them as `options: ReadOptions`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in ReadOptions.model_fields}
        if given["delimiter"] == r"\t":
            given["delimiter"] = "\t"
        try:
            command(options=ReadOptions(**given), **arguments)
        except OptionNeeded as error:
            raise InputError(f"{error.problem} Use {_flag(error)}.") from None

    for flag in reversed(_FLAGS):
        run = flag(run)
    return run


def _flag(error: OptionNeeded) -> str:
    if error.option == "day_first":
        return "--day-first or --month-first"
    choices = [
        choice[0] if isinstance(choice, list) else choice
        for choice in error.choices[:8]
        if choice is not True
    ]
    return f"--{error.option.replace('_', '-')} {' or '.join(map(repr, choices))}".strip()
