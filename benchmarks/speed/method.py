"""`Monitor` from Python, beside scikit-learn's scaler, LOF and MLP.

Scoring is wall time, with the libraries' default threads.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.speed.measuring import Cost, Figure, Setup, alone, cost, cpu_s, in_turns, wall_s
from benchmarks.speed.plants import related_tags
from plantwatch import Monitor
from plantwatch.core.detection.inputs import MOST_CLASSES
from plantwatch.core.samples import MOST_TAGS
from plantwatch.core.tables.public import read_public

FIT_TAGS = 50
MOST_PEER_ROWS = 100_000
"""LOF's fit is quadratic: ten times these rows would take half an hour."""


class PlainMonitor:
    def __init__(self, values, labels):
        self.scaler = StandardScaler().fit(values)
        scaled = self.scaler.transform(values)
        self.gate = LocalOutlierFactor(novelty=True).fit(scaled)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.network = MLPClassifier((20,), max_iter=20, random_state=0).fit(scaled, labels)

    def predict(self, values):
        scaled = self.scaler.transform(values)
        return self.gate.decision_function(scaled), self.network.predict(scaled)


def scoring(setup: Setup) -> Iterator[Figure]:
    runs, labels, unseen = _tennessee_eastman(setup) if setup.data else _stand_in(setup)
    ours, peer = Monitor().fit(runs, labels), PlainMonitor(np.vstack(runs), np.concatenate(labels))
    frame = unseen.iloc[np.arange(setup.size(2_000, 100)) % len(unseen)].reset_index(drop=True)
    values, rows = frame.to_numpy(), "rows" if setup.data else "stand-in rows"

    stepped = values[: setup.size(100, 20)]
    times = in_turns(
        lambda: [ours.step(row) for row in stepped],
        lambda: [peer.predict(row[None]) for row in stepped],
        rounds=7,
        timed=wall_s,
    )
    mine, theirs = (1e6 * seconds / len(stepped) for seconds in times)
    yield Figure("`step`", f"{len(stepped):,} {rows}", mine, "µs a row", theirs, times=10)

    times = in_turns(
        lambda: ours.predict(frame),
        lambda: ours.events(frame),
        lambda: peer.predict(values),
        rounds=7,
        timed=wall_s,
    )
    predicted, evented, theirs = (1e6 * seconds / len(frame) for seconds in times)
    yield Figure("`predict`", f"{len(frame):,} {rows}", predicted, "µs a row", theirs, times=4)
    yield Figure("`events`", f"{len(frame):,} {rows}", evented, "µs a row", theirs, times=3)


def fit(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(100_000, 2_000)
    size, spent = f"{rows:,} rows × {FIT_TAGS} tags", alone(_fit, rows)
    peer = None
    if rows <= MOST_PEER_ROWS:
        values = StandardScaler().fit_transform(related_tags(rows, FIT_TAGS))
        peer = cpu_s(lambda: LocalOutlierFactor(novelty=True).fit(values))
    yield Figure("`fit`", size, spent.cpu_s, "CPU s", peer, times=4)
    yield Figure("Its peak memory", size, spent.peak_bytes / (8 * rows * FIT_TAGS), "× the data", most=4)
    if peer is None:
        growth = spent.cpu_s / alone(_fit, rows // 10).cpu_s
        yield Figure("Its growth", size, growth, "× the time of a tenth", most=12)


def largest(setup: Setup) -> Iterator[Figure]:
    """At `--scale 10`, the most tags and the most classes that a model can have."""
    tags, classes = min(setup.size(100), MOST_TAGS), min(setup.size(20), MOST_CLASSES)
    spent, size = alone(_fit_and_save, tags, 1, setup.folder)
    yield Figure("`fit`, many tags", f"5,000 rows × {tags:,} tags", spent.cpu_s, "CPU s", most=5)
    yield Figure("Its model file", f"{tags:,} tags", size / 1e6, "MB", most=20)
    spent, _ = alone(_fit_and_save, tags, 2, setup.folder)
    yield Figure("`fit`, many tags and a fault", f"5,300 rows × {tags:,} tags", spent.cpu_s, "CPU s")
    spent, _ = alone(_fit_and_save, FIT_TAGS, classes, setup.folder)
    yield Figure("`fit`, many classes", f"{classes} of 300 rows", spent.peak_bytes / 1e6, "MB", most=1000)


def _fit_and_save(tags: int, classes: int, folder: Path) -> tuple[Cost, int]:
    random, monitor = np.random.default_rng(0), Monitor().fit(related_tags(300, 5))  # the imports
    runs = [related_tags(5000, tags)]
    for number in range(1, classes):
        runs.append(related_tags(300, tags, number))
        runs[-1][:, random.choice(tags, 3)] += random.choice([-10, 10], 3)
    spent = cost(lambda: monitor.fit(runs, ["normal", *(f"fault {n}" for n in range(1, classes))]))
    monitor.save(folder / "model")
    return spent, (folder / "model").stat().st_size


def _fit(rows: int) -> Cost:
    frame = pd.DataFrame(related_tags(rows, FIT_TAGS), copy=False).add_prefix("tag ")
    Monitor().fit(frame[:300])  # the imports
    return cost(lambda: Monitor().fit(frame))


def _tennessee_eastman(setup: Setup):
    """The 22 training runs, their labels, and the test runs joined."""
    runs = read_public("tep", setup.data).runs.values()
    training = [run for run in runs if run.training_rows]
    unseen = pd.concat([run.frame for run in runs if not run.training_rows][1:])
    return [run.frame for run in training], [run.truth for run in training], unseen


def _stand_in(setup: Setup):
    """The same shapes. Each fault shifts two tags."""
    names = ["normal", *(f"fault {number}" for number in range(1, setup.effort(22, 3)))]
    values = related_tags(2 * 480 * len(names), 52).reshape(2, len(names), 480, 52)
    spread = values.std(axis=(0, 1, 2))
    for number in range(1, len(names)):
        values[:, number, :, [number, -number]] += 3 * spread[[number, -number], None, None]
    runs, unseen = ([pd.DataFrame(run).add_prefix("tag ") for run in half] for half in values)
    return runs, [pd.Series(name, range(480)) for name in names], pd.concat(unseen)
