"""`plantwatch train`: a model file from a plant's history."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.core.progress import part
from plantwatch.core.states import NORMAL
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, progress_bar, say
from plantwatch.core.terminal_training import fit_and_remark, role_option

if TYPE_CHECKING:
    from plantwatch.core.detection.monitor import Monitor


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--output", "-o", required=True, type=OUTPUT, help="The model file to write.")
@overwrite_option
@click.option(
    "--example",
    "examples",
    multiple=True,
    type=(str, click.Path(path_type=Path)),
    metavar="NAME FILE",
    help="A file whose rows all show one fault or attack. May be repeated.",
)
@click.option("--join", is_flag=True, help="Read FILES as one table, such as a file per tag or per day.")
@click.option("--rows", type=click.IntRange(1), help="Use only so many rows from the start of each of FILES.")
@click.option("--method", type=click.Choice(["default", "paper"]), default="default", show_default=True)
@click.option("--false-events-per-week", type=float, default=1.0, show_default=True, help="The alert budget.")
@click.option("--k", type=int, help="The window for a faint departure, in samples.")
@click.option("--li", type=float, help="The percentage of the window that opens an event.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--keep-upsets", is_flag=True, help="Teach even normal rows that look abnormal.")
@role_option
@reading_options
def command(
    files: tuple[Path, ...],
    output: Path,
    overwrite: bool,
    examples: tuple[tuple[str, Path], ...],
    join: bool,
    rows: int | None,
    method: str,
    false_events_per_week: float,
    k: int | None,
    li: float | None,
    seed: int,
    keep_upsets: bool,
    roles: tuple[tuple[str, str], ...],
    options: ReadOptions,
) -> None:
    """Train a model on FILES, each a continuous run.

    A file's label column says which rows show what. A file without one counts as normal.
    """
    from plantwatch.core.detection.monitor import Monitor
    from plantwatch.core.tables.caveats import caveats
    from plantwatch.core.tables.reading import inspect_table

    check_outputs([output], [*files, *(path for _, path in examples)], overwrite)
    monitor = Monitor(
        method=method, k=k, li=li, seed=seed, false_events_per_week=false_events_per_week, roles=dict(roles)
    )
    sources = [list(files)] if join else [[path] for path in files]
    with progress_bar() as progress:
        progress(0, "Reading")
        tables = [inspect_table(source, options) for source in sources]
        runs = [table.frame.iloc[:rows] for table in tables]
        labels = [NORMAL if table.labels is None else table.labels.iloc[:rows] for table in tables]
        for name, path in examples:
            tables.append(inspect_table(path, options))
            runs.append(tables[-1].frame)
            labels.append(name)
        names = [source[0].name for source in sources] if len(sources) > 1 else []
        names += [path.name for _, path in examples] if names else []
        remarks = fit_and_remark(
            monitor, runs, labels, part(progress, 0.2, 1), sources=names, keep_upsets=keep_upsets
        )
    monitor.save(output)
    if monitor.report.get("upsets"):
        remarks.append("If they are normal, train again with --keep-upsets.")
    say(*caveats(tables), *_summary(monitor), *remarks, f"Wrote {output}")


def _summary(monitor: "Monitor") -> Iterator[str]:
    yield f"Tags: {len(monitor.tags):,}"
    yield "Rows: " + ", ".join(f"{name} ({count:,})" for name, count in monitor.report["rows"].items())
    if trial := monitor.report.get("trial"):
        yield (
            f"Trial on the last {trial['seconds'] / 3600:,.1f} h of normal rows: {trial['events']:,} false "
            f"events, in alarm {trial['alarmed']:.1%} of the time, {trial['shifts']:,} shifts"
        )
    if test := monitor.report.get("test"):
        yield f"Macro-F1 on held-out rows: {test['macro_f1']:.3f} (the classifier alone)"
    sudden = "" if monitor.method == "paper" else "at a sudden change, or "
    yield f"An event opens {sudden}when {monitor.li:g}% of {monitor.k} samples are not normal."
