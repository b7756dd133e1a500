"""The reactor's training runs, and the classifiers that diagnose its controller."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from plantwatch.core.learning.cascade import Cascade, Stage, opening_stages
from plantwatch.core.learning.classifier import Examples, Ints
from plantwatch.core.learning.metrics import confusion
from plantwatch.core.learning.single import SingleModel
from plantwatch.core.loops.reactor_features import windowed_terms
from plantwatch.core.progress import Progress, silent
from plantwatch.core.simulators.reactor import SCENARIOS, Reactor
from plantwatch.core.simulators.runs import record, simulate
from plantwatch.core.states import NORMAL

Diagnoser = TypeVar("Diagnoser", Cascade, SingleModel)

FAULTS = STICTION, TUNING, CP, K01 = ("stiction", "tuning", "cp-mismatch", "k01-mismatch")
CLASSES = (NORMAL, *FAULTS)

PAPER_SIZES: dict[str, Sequence[Any]] = {
    NORMAL: [None] * 10,
    STICTION: SCENARIOS[STICTION].sizes,
    TUNING: [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2), (3, 3), (4, 2), (5, 1), (5, 2), (5, 5)],
    CP: SCENARIOS[CP].sizes,
    K01: SCENARIOS[K01].sizes,
}

FAULT_ODDS = 0.5
"""A plant is healthy most of the time, so the default asks for two to one before it says otherwise."""

DEMO_OPENING_ROWS, DEMO_FAULT_ROWS, DEMO_REPAIRED_ROWS = 1500, 500, 300
# A fault's first rows look normal, and a repair's first rows look faulty, so they are not taught.
_UNTAUGHT_AT_FAULT, _UNTAUGHT_AT_REPAIR = 3, 30


def reactor_cascade(
    flow_meter: bool = True, *, model: SingleModel | None = None, hard: bool = False
) -> Cascade:
    """The paper's four questions. Each gets a copy of `model`, by default a forest on windowed features."""
    odds = 1 if model else FAULT_ODDS
    model = model or SingleModel(terms=windowed_terms(flow_meter))
    stages = [
        *opening_stages(FAULTS, model),
        Stage("valve", "Is the valve sticking?", [STICTION], [TUNING, CP, K01], deepcopy(model)),
        Stage("tuning", "Is it the tuning, not the model?", [TUNING], [CP, K01], deepcopy(model)),
        Stage("parameter", "Is it heat capacity, not reaction rate?", [CP], [K01], deepcopy(model)),
    ]
    stages[0].odds = odds
    return Cascade(stages, hard=hard)


def paper_runs(
    seed: int,
    sizes: Mapping[str, Sequence[Any]] = PAPER_SIZES,
    *,
    rows: int = 1000,
    progress: Progress = silent,
) -> list[pd.DataFrame]:
    """A run for each size of each class, with the fault there from the start. Seeds share no run."""
    plan = [(name, size) for name in sizes for size in sizes[name]]
    runs = []
    for number, (name, size) in enumerate(plan):
        progress(number / len(plan), f"Simulating {name}")
        runs.append(simulate("reactor", name, _run_seed(seed, number), rows=rows, size=size))
    return runs


def demo_runs(seed: int = 0, progress: Progress = silent) -> list[pd.DataFrame]:
    """What the live reactor is first taught: ten runs with a "label" column, in which faults come and go.

    Each run has every fault at one of its sizes. One of them follows another without a repair.
    """
    random, runs = np.random.default_rng(seed), list[pd.DataFrame]()
    count = len(PAPER_SIZES[NORMAL])
    for number in range(count):
        progress(number / count, "Simulating the reactor")
        reactor = Reactor(_run_seed(seed, count * len(CLASSES) + number))
        pieces = [record(reactor, DEMO_OPENING_ROWS, {})]
        for place, name in enumerate(random.permutation(FAULTS).tolist()):
            pieces.append(_stretch(reactor, name, PAPER_SIZES[name][number]))
            if place != 1:
                pieces.append(_stretch(reactor, NORMAL))
        run, first = pd.concat(pieces), pieces[0].index
        runs.append(run.set_axis(pd.date_range(first[0], periods=len(run), freq=first.freq, name=first.name)))
    return runs


def prepared(classifier: Diagnoser, runs: Sequence[pd.DataFrame]) -> Diagnoser:
    """The classifier, told of the runs' tags and of the paper's five classes."""
    classifier.prepare(list(runs[0].columns.drop("label")), CLASSES)
    return classifier


def taught(classifier: Diagnoser, runs: Sequence[pd.DataFrame], seed: int = 0) -> Diagnoser:
    """The classifier trained on labelled runs by itself, outside a `Monitor`."""
    x, y = examples_of(prepared(classifier, runs), runs)
    return classifier.fit(x, y, validation=(x[:0], y[:0]), seed=seed)


def confusion_on(classifier: Cascade | SingleModel, runs: Sequence[pd.DataFrame]) -> Ints:
    x, y = examples_of(classifier, runs)
    return confusion(y, classifier.probabilities(x).argmax(axis=1), len(classifier.classes))


def examples_of(classifier: Cascade | SingleModel, runs: Sequence[pd.DataFrame]) -> Examples:
    """A prepared classifier's features and class numbers, for the rows that are of its classes."""
    x = np.vstack([classifier.describe(run[classifier.tags].to_numpy()) for run in runs])
    y = np.concatenate([pd.Index(classifier.classes).get_indexer(run["label"]) for run in runs])
    return x[y >= 0], y[y >= 0]


def _stretch(reactor: Reactor, scenario: str, size: Any = None) -> pd.DataFrame:
    repair = scenario == NORMAL
    stretch = record(reactor, DEMO_REPAIRED_ROWS if repair else DEMO_FAULT_ROWS, {0: scenario}, size)
    stretch.loc[stretch.index[: _UNTAUGHT_AT_REPAIR if repair else _UNTAUGHT_AT_FAULT], "label"] = None
    return stretch


def _run_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
