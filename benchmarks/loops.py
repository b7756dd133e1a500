"""How well `assess_loop` does on simulated loops and on real ones, and how fast.

python -m benchmarks.loops [FOLDER]

FOLDER holds the real records and an index.csv with the columns file, loop and stiction (0 or 1).
"""

import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

from plantwatch import assess_loop, read_table
from plantwatch.core.loops.naming import find_loops
from plantwatch.core.simulators.pid_loop import CONDITIONS, KINDS, draw_loop, run_loops

SEED = 1  # the thresholds were set on seeds 0 and 7
LOOPS_PER_CASE = 25


def simulated() -> list[pd.DataFrame]:
    rng = np.random.default_rng(SEED)
    cases = pd.DataFrame(
        [(k, c) for k in KINDS for c in CONDITIONS] * LOOPS_PER_CASE, columns=["kind", "truth"]
    )
    records = run_loops([draw_loop(kind, truth, rng) for kind, truth in cases.to_numpy()], SEED)
    sticky = cases["truth"].isin(["stiction", "limit cycle"])
    working = ~cases["truth"].isin(["saturated", "manual"])
    for sp in ("sp", None):
        results = [assess_loop(record, "pv", "op", sp) for record in records]
        cases["verdict"] = [result.verdict for result in results]
        cases["cause"] = [result.cause or "not told" for result in results]
        found = cases["verdict"] == "stiction"
        print(f"\n{len(cases)} simulated loops, {'with' if sp else 'without'} the set point")
        print(pd.crosstab(cases["truth"], cases["verdict"], normalize="index").round(2).to_string())
        swinging = cases[(cases["verdict"] == "oscillating") & cases["truth"].isin(["tight", "disturbed"])]
        print(pd.crosstab(swinging["truth"], swinging["cause"]).to_string())
        print("Stiction found:", found[sticky].groupby(cases["kind"]).mean().round(2).to_dict())
        passed = (cases["verdict"] == "healthy")[sticky]
        print("Sticky and called healthy:", passed.groupby(cases["kind"]).mean().round(2).to_dict())
        print(f"Balanced accuracy: {(found == sticky)[working].groupby(sticky).mean().mean():.3f}")
    return records


def real(folder: Path) -> None:
    index = pd.read_csv(folder / "index.csv")
    frames = [read_table(folder / name) for name in index["file"]]
    loops = [find_loops(frame.columns)[0] for frame in frames]
    for with_sp in (True, False):
        verdicts = pd.Series(
            assess_loop(frame, loop.pv, loop.op, loop.sp if with_sp else None).verdict
            for frame, loop in zip(frames, loops, strict=True)
        )
        found = verdicts == "stiction"
        right = (index["stiction"] == found).groupby([index["stiction"], index["loop"]]).mean()
        free, sticky = right.groupby("stiction").mean()
        print(f"\n{len(right)} real loops, {'with' if with_sp else 'without'} the set point")
        print(f"Sticky found {sticky:.3f}, others cleared {free:.3f}, balanced {(sticky + free) / 2:.3f}")
        print(pd.crosstab(index["stiction"], verdicts).to_string())
        print("Share of records right, where not all:", right[right < 1].round(2).to_dict())


def speed(records: list[pd.DataFrame]) -> None:
    joined = pd.concat(records * 3, ignore_index=True)
    print()
    for rows in (100, 1_000, 10_000, 1_000_000):
        frame = joined[:rows].assign(
            op=lambda f: f["op"] + 1e-6 * np.sin(f.index)
        )  # never held: all is examined
        start = time.process_time()
        assess_loop(frame, "pv", "op", "sp")
        print(f"{rows:>9,} rows: {time.process_time() - start:.3f} CPU seconds")


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path | None) -> None:
    if folder:
        real(folder)
    speed(simulated())


if __name__ == "__main__":
    main()
