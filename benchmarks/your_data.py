"""Importing, browsing and backtesting a large export: python -m benchmarks.your_data --help"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import pandas as pd

from benchmarks.tables import cost, write_export
from plantwatch.core.service.analysis import backtests, recordings
from plantwatch.core.service.background import jobs
from plantwatch.core.service.background.worker import run_job
from plantwatch.core.service.knowledge import plants
from plantwatch.core.service.knowledge.classes import catalogue
from plantwatch.core.service.reviewing import review
from plantwatch.core.service.transfer import uploads
from plantwatch.core.service.transfer.file_imports import IMPORT
from plantwatch.core.service.workspace import Workspace

ACTOR = "benchmark"
NORMAL_ROWS = 20_000


def _read(path: Path) -> dict[str, float]:
    return cost(lambda: pd.read_csv(path).memory_usage().sum())


def _run(folder: Path, job_id: int, table_bytes: int) -> dict[str, float]:
    def work() -> int:
        if error := run_job(workspace, job_id).error:
            raise RuntimeError(error)
        return table_bytes

    with Workspace(folder) as workspace:
        return cost(work)


def _alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(rows: int = 1_000_000, tags: int = 100, with_map: bool = False) -> dict[str, dict[str, float]]:
    """For each step, in a process of its own: seconds, and peak memory as a multiple of the table's size."""
    with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder) / "workspace") as workspace:
        write_export(path := Path(folder) / "export.csv", "plain", rows, tags)
        results = {"pandas.read_csv": _alone(_read, path)}

        def run(step: str, job_id: int) -> None:
            results[step] = _alone(_run, workspace.path, job_id, 8 * rows * (tags + 1))

        key = uploads.announce(workspace, [{"name": path.name, "size": path.stat().st_size}])
        path.replace(uploads.find(workspace, key).folder / "0")
        run("import", jobs.submit(workspace, ACTOR, IMPORT, "Import", None, upload=key, options={}, name="P"))
        (plant,) = plants.all_plants(workspace)
        (recording,) = plants.recordings(workspace, plant.id)
        start, end = recordings.extent(recording)

        views = []
        for share in (1, 0.3, 0.1, 0.07, 0.03, 0.001):
            began = time.process_time()
            recordings.sweep(
                workspace, plant, recording.id, plant.tag_ids[:8], start, start + share * (end - start)
            )
            views.append(time.process_time() - began)
        results["slowest view"] = {"cpu_s": max(views)}

        normal, until = (
            catalogue(workspace, plant.id).built_in("normal"),
            start + NORMAL_ROWS * plant.period_s,
        )
        review.label_range(workspace, ACTOR, plant.id, recording.id, start, until, normal.id)
        run("training", jobs.recent(workspace, plant.id)[0].id)
        for kind in [backtests.BACKTEST, backtests.BLIND_SPOTS][: 1 + with_map]:
            run(kind, backtests.start(workspace, ACTOR, plant.id, recording.id, kind))
    return results


@click.command()
@click.option("--rows", default=1_000_000)
@click.option("--tags", default=100)
@click.option("--blind-spots", "with_map", is_flag=True)
def main(rows: int, tags: int, with_map: bool) -> None:
    for step, result in measure(rows, tags, with_map).items():
        click.echo(f"{step:16}" + "".join(f"  {name} {value:6.2f}" for name, value in result.items()))


if __name__ == "__main__":
    main()
