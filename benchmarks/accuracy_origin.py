"""Where events come from: made sensor faults and replays in real normal time, real faults, and scenarios.

A case is its group, its true origin, a monitor, a frame, and the rows in which its event must be raised.
"""

from collections import Counter

import numpy as np

from benchmarks import accuracy_field as field
from benchmarks.accuracy_public import VISIBLE_FAULTS
from plantwatch import Monitor, simulate
from plantwatch.core.loops.naming import LoopTags
from plantwatch.core.simulators.runs import simulator, training_runs
from plantwatch.core.tables.public import TEP_ONSET

BEFORE, DURING = 500, 150  # rows
CASES = 8  # of each kind in each record
SPREADS = 4.0
TANKS = {"F": "process", "A": "sensor", "A-2": "tampering"}
REACTOR = {"sensor-bias": "sensor", "stiction": "control", "tuning": "control"}
LOOPS = {"reactor": [LoopTags("product", "CB", "F"), LoopTags("temperature", "T", "q")]}

MADE = {
    "bias": lambda own, earlier, size, _: own + size,
    "drift": lambda own, earlier, size, _: own + 2 * size * np.linspace(0, 1, DURING),
    "freeze": lambda own, earlier, size, _: np.full(DURING, own[0]),
    "noise": lambda own, earlier, size, random: own + random.normal(0, abs(size) / 2, DURING),
    "replay": lambda own, earlier, size, _: earlier[100 : 100 + DURING],
}


def normal_times(data):
    """A monitor, and later normal rows."""
    water = field.records(data.folder, "water")[0]
    yield water.taught(Monitor, 20_000), water.frame[water.truth == "normal"][20_000:]
    for well in field.records(data.folder, "wells-quiet")[:2]:
        yield well.taught(Monitor, 17_280), well.frame[17_280:]
    server = field.records(data.folder, "servers", "*_train")[-1]
    yield server.taught(Monitor, 15_000), server.frame[15_000:]
    for name, history, later in ("tep", "d00", "d00_te"), ("batadal", "dataset03", "dataset04"):
        runs = data(name).runs
        yield Monitor().fit(runs[history].frame), runs[later].frame[:1700]


def made(data, seed):
    random = np.random.default_rng(seed)
    for monitor, normal in normal_times(data):
        spreads = normal.std()[normal.nunique() > 20]
        for kind, spoiled in [*MADE.items()] * CASES:
            start, tag = random.integers(len(normal) - BEFORE - DURING), random.choice(spreads.index)
            frame = normal.iloc[start : start + BEFORE + DURING].copy()
            values, size = frame[tag].to_numpy(copy=True), random.choice([-1, 1]) * SPREADS * spreads[tag]
            values[BEFORE:] = spoiled(values[BEFORE:], values[:BEFORE], size, random)
            frame[tag] = values
            yield kind, "tampering" if kind == "replay" else "sensor", monitor, frame, BEFORE


def real(data):
    runs = data("tep").runs
    monitor = Monitor().fit(runs["d00"].frame)
    for fault in VISIBLE_FAULTS:
        yield "Tennessee Eastman", "process", monitor, runs[f"d{fault:02}_te"].frame, TEP_ONSET
    for run in data("skab").runs.values():
        if len(faulty := np.flatnonzero(run.truth != "normal")):
            yield "SKAB", "process", Monitor().fit(run.frame[: run.training_rows]), run.frame, faulty[0]
    for well in field.records(data.folder, "wells-faults"):
        onset = well.incidents[0][0]
        monitor = well.taught(Monitor, int(0.6 * onset))
        yield "wells", "process", monitor, well.frame[: onset + 10_000], onset - field.EARLY


def simulated(seed):
    monitor = Monitor().fit(training_runs("two-tank", ["normal"]))
    for name in sorted(set(simulator("two-tank").scenarios) - {"normal"}) * 2:
        frame = simulate("two-tank", name, seed=(seed := seed + 1), onset=200)
        yield "two tanks", TANKS.get(name, TANKS[name[0]]), monitor, frame, 200
    monitor = Monitor().fit(simulate("reactor", rows=3000, seed=seed))
    for name in sorted(set(simulator("reactor").scenarios) - {"normal"}):
        frame = simulate("reactor", name, seed=(seed := seed + 1), rows=600, onset=200)
        yield "reactor", REACTOR.get(name, "process"), monitor, frame, 200


def confusion(data, seed=1):
    """For each group and true origin, what the first event was put down to."""
    counts = {}
    for group, truth, monitor, frame, onset in (*made(data, seed), *real(data), *simulated(seed)):
        own = [
            event for event in monitor.events(frame, LOOPS.get(group)) if event.raised >= frame.index[onset]
        ]
        counts.setdefault((group, truth), Counter())[str(own[0].origin) if own else "no event"] += 1
    said = "sensor", "process", "control", "tampering", "None", "no event"
    table = {
        f"{group} ({truth})": {each: own[each] for each in said} for (group, truth), own in counts.items()
    }
    raised = sum(own.total() - own["no event"] for own in counts.values())
    right = sum(own[truth] for (_, truth), own in counts.items()) / raised
    undecided = sum(own["None"] for own in counts.values()) / raised
    return table, {"right": right, "wrong": 1 - right - undecided, "undecided": undecided}
