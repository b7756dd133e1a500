"""`plantwatch experiment`: rerun a paper, and show our figures beside the printed ones."""

import json
from importlib import import_module
from pathlib import Path

import click

from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, progress_bar, say


@click.command()
@click.argument("paper", type=click.Choice(["paper1", "paper2"]))
@click.option(
    "--budget",
    type=click.Choice(["quick", "full"]),
    default="quick",
    show_default=True,
    help="The full budget repeats and searches more. For paper2 it takes hours.",
)
@click.option("--output", "-o", type=OUTPUT, help="A JSON file for the whole result, curves included.")
@overwrite_option
def command(paper: str, budget: str, output: Path | None, overwrite: bool) -> None:
    """Rerun the experiments of paper1 (new events) or paper2 (controller health)."""
    from plantwatch.core.experiments.results import as_text
    from plantwatch.core.learning.files import replacing

    check_outputs([output], [], overwrite)
    with progress_bar() as progress:
        outcome = import_module(f"plantwatch.core.experiments.{paper}").run(budget=budget, progress=progress)
    say(*as_text(outcome).splitlines())
    if output:
        with replacing(output) as draft:
            draft.write_text(json.dumps(outcome), encoding="utf-8")
