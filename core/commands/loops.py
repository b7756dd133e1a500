"""`plantwatch loops`: the health of the control loops in an export."""

from itertools import zip_longest
from pathlib import Path

import click

from plantwatch.core.errors import InputError
from plantwatch.core.loops.naming import LoopTags, find_loops
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, say

COLUMNS = ["loop", "pv", "op", "sp", "verdict", "cause", "severity", "evidence", "advice"]


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--pv", multiple=True, metavar="TAG", help="A loop's measurement. Repeat for more loops.")
@click.option("--op", multiple=True, metavar="TAG", help="Its controller output, one for each --pv.")
@click.option(
    "--sp", multiple=True, metavar="TAG", help='Its set point: none, or one for each --pv ("" skips).'
)
@click.option("--output", "-o", type=OUTPUT, help="A CSV file for the verdicts and indices.")
@overwrite_option
@reading_options
def command(
    files: tuple[Path, ...],
    pv: tuple[str, ...],
    op: tuple[str, ...],
    sp: tuple[str, ...],
    output: Path | None,
    overwrite: bool,
    options: ReadOptions,
) -> None:
    """Rank the control loops in one plant's FILES, worst first.

    Without --pv and --op, loops are found by tag endings such as .PV, .OP, .MV, .SP and .SV.
    """
    import pandas as pd

    from plantwatch.core.learning.files import replacing
    from plantwatch.core.loops.assessment import rank_loops
    from plantwatch.core.spreadsheets import write_csv
    from plantwatch.core.tables.caveats import caveats
    from plantwatch.core.tables.reading import inspect_table

    if len(pv) != len(op) or len(sp) not in (0, len(pv)):
        raise InputError('Give one --op for each --pv, and either no --sp or one for each ("" for none).')
    check_outputs([output], files, overwrite)
    table = inspect_table(files, options)
    named = [LoopTags(tag, tag, moved, aim or None) for tag, moved, aim in zip_longest(pv, op, sp)]
    loops = named or find_loops(table.frame.columns)
    if not loops:
        raise InputError(
            "No two tags share a name and end like a loop's (.PV with .OP or .MV). "
            "Name them with --pv and --op; `plantwatch inspect` lists the tags."
        )
    ranked = rank_loops(table.frame, loops)
    if output:
        rows = [
            vars(loop)
            | vars(result)
            | result.indices
            | {"loop": loop.name, "evidence": " ".join(result.evidence)}
            for loop, result in ranked
        ]
        indices = sorted({name for _, result in ranked for name in result.indices})
        with replacing(output) as draft:
            write_csv(pd.DataFrame(rows, columns=COLUMNS + indices), draft, index=False)
    say(*caveats([table]))
    for rank, (loop, result) in enumerate(ranked, start=1):
        say(
            f"{rank}. {loop.name}: {result.verdict}" + (f" ({result.cause})" if result.cause else ""),
            *(f"   {sentence}" for sentence in result.evidence),
            f"   Next: {result.advice}",
        )
