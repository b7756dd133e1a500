"""Pumps of one type, as files and the table that lists them."""

import pandas as pd

from plantwatch.core.service.fleets import fleets
from plantwatch.core.service.transfer.foreground import finish
from support.plants import pump_rows

NORMAL = "2026-03-01 00:00", "2026-03-01 00:09"


def write_fleet(folder, count=3, rows=900):
    """Each has its own tag names and size, and a logged drop of flow from row 701. Gives the table's path."""
    lines = ["Plant;Type;Area;File;flow;pressure;current"]
    for n in range(1, count + 1):
        times = pd.date_range("2026-03-01", periods=rows, freq="s", name="time")
        frame = pd.DataFrame(
            n * pump_rows(rows, [(700, 780)], seed=n).values, times, [f"F{n}", f"P{n}", f"I{n}"]
        )
        frame["label"] = ["normal"] * 700 + ["Low flow"] * 80 + ["normal"] * (rows - 780)
        frame.assign(spare=1.0).iloc[:, ::-1].to_csv(folder / f"pump{n}.csv")
        lines.append(f"Pump {n};Feed pump;{('South', 'North')[n % 2]};pump{n}.csv;F{n};P{n};I{n}")
    (table := folder / "plants.csv").write_text("\n".join(lines), "utf-8-sig")
    return table


def added(workspace, table):
    return finish(workspace, fleets.add_from_file(workspace, "ann", table))


def trained(workspace, normal=NORMAL, **which):
    return finish(workspace, fleets.train(workspace, "ann", normal=normal, **which))
