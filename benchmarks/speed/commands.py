"""The commands from start to exit, beside the shortest script that does a plain version of the job."""

import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.method import MOST_PEER_ROWS
from benchmarks.speed.plants import PLANT_ROWS, PLANT_TAGS, troubled_plant
from benchmarks.speed.servers import PLANTWATCH

PUMPS = 3
READ = "import pandas; x = pandas.read_csv('run.csv', index_col=0, parse_dates=True); "
GATE = READ + "from sklearn.neighbors import LocalOutlierFactor as L; x = ((x - x.mean()) / x.std()).values; "


def measure(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(PLANT_ROWS, 3_000)
    troubled_plant(rows).to_csv(setup.folder / "run.csv")
    table = "".join(f"Pump {number},Pump,run.csv\n" for number in range(PUMPS))
    (setup.folder / "fleet.csv").write_text(f"plant,type,file\n{table}", "utf-8")
    commands = {
        "--help": ("", None),
        "inspect": ("run.csv", READ + "print(x.describe())"),
        "train": (
            "run.csv -o model.npz",
            GATE + "L(novelty=True).fit(x)" if rows <= MOST_PEER_ROWS else None,
        ),
        "score": ("model.npz run.csv", GATE + "L(novelty=True).fit(x[:3000]).predict(x)"),
        "backtest": (f"run.csv --normal 1 {rows // 2}", None),
        "loops": ("run.csv", None),
        "simulate": (f"--rows {rows} -o simulated.csv", None),
        "plant add": ("Plant run.csv --workspace old", None),
        "plant normal": (f"Plant --period 1 {rows // 2} --workspace old", None),
        "plant export": ("Plant plant.zip --workspace old", None),
        "plant import": ("plant.zip --workspace other", None),
        "fleet add": ("fleet.csv --workspace fleet", None),
        "fleet train": (f"--normal 1 {rows // 2} --workspace fleet", None),
        "backup": ("backup.zip --workspace old", None),
        "restore": ("backup.zip --workspace new", None),
    }

    def seconds(*command: str) -> float:
        began = time.perf_counter()
        subprocess.run(command, cwd=setup.folder, check=True, capture_output=True)
        return time.perf_counter() - began

    for name, (arguments, script) in commands.items():
        ours = seconds(*PLANTWATCH, *name.split(), *arguments.split())
        peer = seconds(sys.executable, "-c", script) if script else None
        yield Figure(f"`plantwatch {name}`", f"{rows:,} rows × {len(PLANT_TAGS)} tags", ours, "s", peer)
