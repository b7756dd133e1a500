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
@click.option("--k", type=int, help="The window, in samples. Default: from the alert budget.")
@click.option("--li", type=float, help="The percentage of the window that opens an event. Default: likewise.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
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
    options: ReadOptions,
) -> None:
    """Train a model on FILES, each a continuous run.

    A file's label column says which rows show what. A file without one counts as normal.
    """
    from plantwatch.core.detection.monitor import Monitor
    from plantwatch.core.tables.caveats import caveats
    from plantwatch.core.tables.reading import inspect_table

    check_outputs([output], [*files, *(path for _, path in examples)], overwrite)
    monitor = Monitor(method=method, k=k, li=li, seed=seed, false_events_per_week=false_events_per_week)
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
        monitor.fit(runs, labels, progress=part(progress, 0.2, 1))
    monitor.save(output)
    say(*caveats(tables), *_summary(monitor), f"Wrote {output}")


def _summary(monitor: "Monitor") -> Iterator[str]:
    yield f"Tags: {len(monitor.tags):,}"
    yield "Rows: " + ", ".join(f"{name} ({count:,})" for name, count in monitor.report["rows"].items())
    if test := monitor.report.get("test"):
        yield f"Macro-F1 on held-out rows: {test['macro_f1']:.3f}"
    yield f"An event opens when {monitor.li:g}% of {monitor.k} samples are not normal."
