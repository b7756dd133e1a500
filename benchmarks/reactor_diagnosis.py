"""How well the reactor's controller is diagnosed: python -m benchmarks.reactor_diagnosis

Every figure is from runs of seeds that were not taught. A row that `Monitor` calls "unknown" counts as wrong.
"""

import time

import numpy as np
import pandas as pd

from plantwatch import Monitor, simulate
from plantwatch.core.learning.metrics import confusion, macro_f1
from plantwatch.core.loops.reactor_training import (
    CLASSES,
    FAULTS,
    PAPER_SIZES,
    confusion_on,
    demo_runs,
    paper_runs,
    reactor_cascade,
    taught,
)

OTHER_SIZES = {
    "normal": [None] * 4,
    "stiction": [2.5, 4.5, 7.5, 12],
    "tuning": [(4, 1), (4, 4), (5, 3), (6, 2)],
    "cp-mismatch": [0.4, 0.65, 1.5, 2.5],
    "k01-mismatch": [0.55, 0.8, 1.25, 1.9],
}
UNTAUGHT = ("cold-feed", "sensor-bias")
ONSET = 300
STEADY_ROWS = 10
WEEK_ROWS = 67_200


def fitted(runs, classifier):
    return Monitor(classifier=classifier).fit(
        [run.drop(columns="label") for run in runs], [run["label"] for run in runs]
    )


def score(monitor, runs):
    truth = pd.concat([run["label"] for run in runs])
    found = pd.concat([monitor.predict(run[monitor.tags])["label"] for run in runs])
    truth, found = (pd.Index(CLASSES).get_indexer(labels) % (len(CLASSES) + 1) for labels in (truth, found))
    return macro_f1(confusion(truth, found, len(CLASSES) + 1))


def accuracy(runs, fresh, other):
    """Macro-F1 with the fault there from the start, as in the paper."""
    rows = []
    for flow_meter in (False, True):
        lessons = [run.drop(columns=[] if flow_meter else "F_meter") for run in runs]
        alone = taught(reactor_cascade(flow_meter), lessons)
        rows.append(
            ("cascade alone", flow_meter, *(macro_f1(confusion_on(alone, r)) for r in (fresh, other)))
        )
        for name, classifier in (("cascade in Monitor", reactor_cascade(flow_meter)), ("Monitor()", None)):
            monitor = fitted(lessons, classifier)
            rows.append((name, flow_meter, score(monitor, fresh), score(monitor, other)))
    return pd.DataFrame(rows, columns=["model", "flow meter", "fresh runs", "other sizes"]).round(3)


def onsets(monitor):
    """Faults that start mid-run, at every size: the rows until ten in a row get the right label."""
    rows = []
    for name in FAULTS + UNTAUGHT:
        right, delays, events = name if name in FAULTS else "unknown", [], []
        for seed, size in enumerate(PAPER_SIZES.get(name, (10, 20, 30)), start=100):
            run = simulate("reactor", name, seed, rows=2 * ONSET, onset=ONSET, size=size)[monitor.tags]
            hits = monitor.predict(run)["label"].iloc[ONSET:] == right
            steady = np.flatnonzero(hits.rolling(STEADY_ROWS).sum() == STEADY_ROWS)
            delays.append(steady[0] + 1 if len(steady) else np.inf)
            events.append([event.label for event in monitor.events(run)] == [right])
        rows.append((name, np.median(delays), max(delays), f"{sum(events)} of {len(events)}"))
    return pd.DataFrame(rows, columns=["scenario", "median rows", "most rows", "one event, rightly named"])


def false_events(monitor):
    """Events in a week of normal operation."""
    return len(monitor.events(simulate("reactor", seed=200, rows=WEEK_ROWS)[monitor.tags]))


def main():
    print(accuracy(paper_runs(0), paper_runs(1), paper_runs(2, OTHER_SIZES)).to_string(index=False))
    started = time.process_time()
    live = fitted(demo_runs(), reactor_cascade())
    print(f"\nThe live demo's model: simulated and trained in {time.process_time() - started:.0f} s of CPU")
    print(onsets(live).to_string(index=False))
    print(f"False events in a normal week: {false_events(live)}")


if __name__ == "__main__":
    main()
