"""The protocols for Tennessee Eastman, SKAB and BATADAL. Scores are per sample, with no point adjustment.

Each function takes `new`, which makes an untrained monitor, and the public set.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

from plantwatch.core.samples import stretches_of
from plantwatch.core.tables.public import TEP_ONSET

ALL_FAULTS = range(1, 22)
VISIBLE_FAULTS = [fault for fault in ALL_FAULTS if fault not in (3, 9, 15)]
NAMED_ROWS = 100


class Tally:
    """Samples and events over the test runs of one set."""

    def __init__(self):
        self.flags, self.truth, self.delays, self.false_events, self.anomalies = [], [], [], 0, 0

    def add(self, monitor, run, first=0):
        """Score a run from row `first`. Gives the flags of all its rows."""
        flags = (monitor.predict(run.frame)["label"] != "normal").to_numpy()
        truth, at = (run.truth != "normal").to_numpy(), run.frame.index.get_loc
        self.flags.append(flags[first:])
        self.truth.append(truth[first:])
        events = [(at(e.start), at(e.end), at(e.raised)) for e in monitor.events(run.frame)]
        self.false_events += sum(
            end >= first and not truth[start : end + 1].any() for start, end, _ in events
        )
        for onset, end in stretches_of(truth):
            self.anomalies += 1
            if raised := [raised for start, last, raised in events if start < end and last >= onset]:
                self.delays.append(max(raised[0] - onset, 0))
        return flags

    def figures(self):
        flags, truth = np.concatenate(self.flags), np.concatenate(self.truth)
        return {
            "detected": flags[truth].mean(),
            "false alarms": flags[~truth].mean(),
            "F1": f1_score(truth, flags),
            "events found": f"{len(self.delays)} of {self.anomalies}",
            "false events": self.false_events,
            "median delay, rows": int(np.median(self.delays)) if self.delays else None,
        }


def tep_detection(new, tep):
    monitor, tally = new().fit(tep.runs["d00"].frame), Tally()
    for fault in (0, *ALL_FAULTS):
        tally.add(monitor, tep.runs[f"d{fault:02}_te"])
    return tally.figures()


def tep_naming(new, tep):
    figures = {}
    for faults in VISIBLE_FAULTS, ALL_FAULTS:
        result = tep_tested(tep_trained(new, tep, faults), tep, faults)
        figures[f"macro-F1, {len(faults) + 1} classes"] = f1_score(
            result["truth"], result["closest"], average="macro"
        )
    return figures


def tep_unknown(new, tep):
    turns = []
    for left_out in VISIBLE_FAULTS:
        monitor = tep_trained(new, tep, [fault for fault in VISIBLE_FAULTS if fault != left_out])
        result = tep_tested(monitor, tep, VISIBLE_FAULTS)
        is_new, unknown = result["truth"] == f"fault {left_out}", result["label"] == "unknown"
        turns.append(
            (roc_auc_score(is_new, result["novelty"]), unknown[is_new].mean(), unknown[~is_new].mean())
        )
    return dict(
        zip(("AUROC", "new called unknown", "known called unknown"), np.mean(turns, axis=0), strict=True)
    )


def tep_learn_once(new, tep):
    runs, labels = [tep.runs["d00"].frame], ["normal"]
    monitor = new().fit(runs, labels)
    for fault in VISIBLE_FAULTS:
        frame = tep.runs[f"d{fault:02}"].frame
        if event := longest([event for event in monitor.events(frame) if event.label == "unknown"]):
            runs.append(frame[event.start : event.end].iloc[:NAMED_ROWS])
            labels.append(f"fault {fault}")
            monitor = new().fit(runs, labels)
    events = {
        f"fault {fault}": longest(monitor.events(tep.runs[f"d{fault:02}_te"].frame))
        for fault in VISIBLE_FAULTS
    }
    missed = [name.split()[1] for name, event in events.items() if not event or event.label != name]
    return {"raised": len(runs) - 1, "named": len(events) - len(missed), "not named": " ".join(missed)}


def tep_trained(new, tep, faults):
    runs = [tep.runs[f"d{fault:02}"] for fault in (0, *faults)]
    return new().fit([run.frame for run in runs], [run.truth for run in runs])


def tep_tested(monitor, tep, faults):
    runs = [tep.runs[f"d{fault:02}_te"] for fault in (0, *faults)]
    results = [monitor.predict(run.frame).assign(truth=run.truth).iloc[TEP_ONSET:] for run in runs]
    return pd.concat(results, ignore_index=True)


def longest(events):
    return max(events, key=lambda event: event.end - event.start, default=None)


def skab(new, rig):
    tally = Tally()
    for run in rig.runs.values():
        if run.training_rows < len(run.frame):
            tally.add(new().fit(run.frame.iloc[: run.training_rows]), run, run.training_rows)
    return tally.figures()


def batadal(new, town):
    monitor, run, tally = new().fit(town.runs["dataset03"].frame), town.runs["dataset04"], Tally()
    flags, attacks = tally.add(monitor, run), stretches_of((run.truth != "normal").to_numpy())
    lateness = np.mean([flags[a:b].argmax() / (b - a) if flags[a:b].any() else 1 for a, b in attacks])
    figures = tally.figures()
    true_negatives = 1 - figures["false alarms"]
    score = (1 - lateness + (figures["detected"] + true_negatives) / 2) / 2

    events, explained = monitor.events(run.frame), 0
    for start, end in attacks:
        during = [
            e for e in events if e.start <= run.frame.index[end - 1] and e.end >= run.frame.index[start]
        ]
        targets = town.states[run.truth.iloc[start]].targets
        explained += bool(during) and any(tag.endswith(targets) for tag in longest(during).tags[:3])
    return {"S": score, "TNR": true_negatives, **figures, "target in first 3 tags": explained}


def skab_story(new, rig):
    """Name the event of one closing of the inlet valve, and replay another closing."""
    example = rig.runs["valve1/1"].frame
    normal = example.iloc[:400]
    monitor = new().fit(normal)
    if not (events := monitor.events(example)):
        return {"events in valve1/1": 0}
    first, last = example.index.get_indexer([longest(events).start, longest(events).end])
    monitor = new().fit([normal, example], ["normal", monitor.lesson(example, first, last, "valve")])
    later = monitor.events(rig.runs["valve1/3"].frame)
    return {
        "events in valve1/1": len(events),
        "events in valve1/3": ", ".join(event.label for event in later),
    }
