"""The commands from start to exit, beside the shortest script that does a plain version of the job."""

import subprocess
import sys
import time
from collections.abc import Iterator

import pandas as pd

from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.plants import related_tags
from benchmarks.speed.servers import PLANTWATCH

TAGS = ["FIC1.PV", "FIC1.OP", "LIC2.PV", "LIC2.OP", *(f"TI{number}" for number in range(16))]
READ = "import pandas; x = pandas.read_csv('run.csv', index_col=0, parse_dates=True); "
GATE = READ + "from sklearn.neighbors import LocalOutlierFactor as L; x = ((x - x.mean()) / x.std()).values; "


def measure(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(3_000, 1_000)
    times = pd.date_range("2026-01-01", periods=rows, freq="10s", name="time")
    pd.DataFrame(related_tags(rows, len(TAGS)).round(4), times, TAGS).to_csv(setup.folder / "run.csv")
    commands = {
        "--help": ("", None),
        "inspect": ("run.csv", READ + "print(x.describe())"),
        "train": ("run.csv -o model.npz", GATE + "L(novelty=True).fit(x)"),
        "score": ("model.npz run.csv", GATE + "L(novelty=True).fit(x[:3000]).predict(x)"),
        "backtest": (f"run.csv --normal 1 {rows // 2}", None),
        "loops": ("run.csv", None),
        "simulate": (f"--rows {rows} -o simulated.csv", None),
        "plant add": ("Plant run.csv --workspace old", None),
        "plant export": ("Plant plant.zip --workspace old", None),
        "backup": ("backup.zip --workspace old", None),
        "restore": ("backup.zip --workspace new", None),
    }

    def seconds(*command: str) -> float:
        began = time.perf_counter()
        subprocess.run(command, cwd=setup.folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    for name, (arguments, script) in commands.items():
        ours = seconds(*PLANTWATCH, *name.split(), *arguments.split())
        peer = seconds(sys.executable, "-c", script) if script else None
        yield Figure(f"`plantwatch {name}`", f"{rows:,} rows × {len(TAGS)} tags", ours, "s", peer)
