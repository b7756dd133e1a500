"""What the Data and Backtest pages do with a large export. Each job runs in a process of its own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.files import TAGS, read_plainly, write_export
from benchmarks.speed.measuring import ACTOR, Cost, Figure, Setup, alone, cost, cpu_s
from benchmarks.speed.plants import call_normal, finish_jobs
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.plants import plants
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.transfer import file_imports, uploads
from plantwatch.core.service.workspace import Workspace

NORMAL_ROWS = 20_000
VIEWS = (1, 0.3, 0.1, 0.07, 0.03, 0.001)
"""Shares of the recording."""


def measure(setup: Setup) -> Iterator[Figure]:
    rows, path = setup.size(100_000, 2_000), setup.folder / "export.csv"
    size, table_bytes = f"{rows:,} rows × {TAGS} tags", 8 * rows * (TAGS + 1)
    write_export(path, "plain", rows, TAGS)
    peer = alone(read_plainly, path)
    with Workspace(setup.folder / "workspace") as workspace:
        key = uploads.announce(workspace, [{"name": path.name, "size": path.stat().st_size}])
        path.replace(uploads.find(workspace, key).folder / "0")
        preview_id = file_imports.start_preview(workspace, ACTOR, key, None)
        read = alone(_work, workspace.path)
        file_imports.start_import(workspace, ACTOR, preview_id, "Plant")
        stored = alone(_work, workspace.path)
        yield Figure("Preview and import", size, read.cpu_s + stored.cpu_s, "CPU s", peer.cpu_s, times=0.5)
        peak_bytes = max(read.peak_bytes, stored.peak_bytes)
        yield Figure("Import, peak memory", size, peak_bytes / table_bytes, "× the table", most=3)

        (plant,) = plants.all_plants(workspace)
        (recording,) = plants.recordings(workspace, plant.id)
        start, end = recordings.extent(recording)
        view = partial(recordings.sweep, workspace, plant, recording.id, plant.tag_ids[:8], start)
        slowest = max(cpu_s(partial(view, start + share * (end - start))) for share in VIEWS)
        yield Figure("The slowest view of 8 trends", size, 1000 * slowest, "CPU ms")

        normal_rows = min(NORMAL_ROWS, rows // 5)
        call_normal(workspace, plant.id, recording.id, start, start + normal_rows * plant.period_s)
        yield Figure(f"Training on {normal_rows:,} rows", size, alone(_work, workspace.path).cpu_s, "CPU s")
        backtests.start(workspace, ACTOR, plant.id, recording.id, backtests.BACKTEST)
        yield Figure("Backtest of the rest", size, alone(_work, workspace.path).cpu_s, "CPU s")


def _work(folder: Path) -> Cost:
    with Workspace(folder) as workspace:
        return cost(lambda: finish_jobs(workspace))
