"""Time Plantwatch beside its peers, and print a Markdown table for each part named (default: all)."""

import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click

from benchmarks.speed.measuring import Setup, alone
from benchmarks.speed.report import PARTS, figures_of, medians, table

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
"""For the parts that count CPU time, of which a waiting thread would use much."""


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--scale",
    "scales",
    multiple=True,
    default=(1.0, 10.0),
    show_default=True,
    type=click.FloatRange(0, min_open=True),
    help="The size, as a multiple of the usual one. May be repeated.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the Tennessee Eastman files. Without it, random runs of that shape stand in.",
)
@click.option(
    "--runs", default=3, show_default=True, type=click.IntRange(1), help="Each figure is their median."
)
@click.option("--json", "output", type=click.File("w", lazy=False), help="Also write the figures there.")
def main(parts, scales, data, runs, output):
    os.environ.pop("PLANTWATCH_DATABASE_URL", None)  # the parts fill workspaces of their own
    results, failed = {}, []
    for part in parts or PARTS:
        figures, began = [], time.monotonic()
        for scale in scales:
            try:
                figures += medians([_run(part, scale, data) for _ in range(runs)])
            except Exception as error:
                click.echo(error.__cause__ or error, err=True)
                failed.append(f"{part} at scale {scale:g}")
        click.echo(f"## {part} ({time.monotonic() - began:.0f} s)\n\n{table(figures)}\n")
        results[part] = [asdict(figure) | {"ratio": figure.ratio, "met": figure.met} for figure in figures]
    if output:
        json.dump(results, output, indent=1)
    if failed:
        sys.exit(f"Not measured: {', '.join(failed)}.")


def _run(part, scale, data):
    with TemporaryDirectory() as folder, patch.dict(os.environ, {} if part == "scoring" else ONE_THREAD):
        return alone(figures_of, part, Setup(scale, Path(folder), data))


if __name__ == "__main__":
    main()
