"""Each function of the Python library, on a plant with recurring faults. None pays for its imports."""

from collections.abc import Iterator

from benchmarks.speed.measuring import Figure, Setup, cpu_s
from benchmarks.speed.plants import PLANT_ROWS, PLANT_TAGS, troubled_plant
from plantwatch import Monitor, assess_loop, find_similar, read_table


def measure(setup: Setup) -> Iterator[Figure]:
    for work in _works(setup, 3_000).values():
        work()
    rows = setup.size(PLANT_ROWS, 3_000)
    for name, work in _works(setup, rows).items():
        yield Figure(name, f"{rows:,} rows × {len(PLANT_TAGS)} tags", 1000 * cpu_s(work), "CPU ms")


def _works(setup: Setup, rows: int) -> dict:
    """In the order in which they must run."""
    frame, monitor, taught = troubled_plant(rows), Monitor(), Monitor()
    export, file, first = setup.folder / "run.csv", setup.folder / "model", rows // 2 + 100
    frame.to_csv(export)
    normal, example = frame[: rows // 2], frame[first - 100 : first + 200]
    return {
        "`read_table`": lambda: read_table(export),
        "`fit` on the first half": lambda: monitor.fit(normal),
        "`predict`": lambda: monitor.predict(frame),
        "`events`": lambda: monitor.events(frame),
        "`shifts`": lambda: monitor.shifts(frame),
        "`explain`": lambda: monitor.explain(frame, first, first + 59),
        "`lesson` and `fit`": lambda: taught.fit(
            [normal, example], ["normal", monitor.lesson(example, 100, 159, "fault")]
        ),
        "`save` and `load`": lambda: (taught.save(file), Monitor.load(file)),
        "`find_similar`": lambda: find_similar(frame, *frame.index[[first, first + 59]]),
        "`assess_loop`": lambda: assess_loop(frame, "FIC1.PV", "FIC1.OP"),
    }
