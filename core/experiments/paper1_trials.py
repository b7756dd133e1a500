"""The data and the steps of paper 1's experiments. paper1.py turns their outcomes into tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.experiments.paper1_peers import peer_guesses
from plantwatch.core.simulators.diamond import OUTLIER
from plantwatch.core.simulators.runs import simulate
from plantwatch.core.simulators.two_tank import PAPER_SCENARIOS, SHORT_S
from plantwatch.core.states import NORMAL, UNKNOWN

STATES = (NORMAL, *PAPER_SCENARIOS)
RUNS = 5  # of 40 rows each: the paper's 200 observations a state
K, LI, NEIGHBOURS = 50, 60, 5
BELOW_LI, SCATTER, NEW_CLASS = "outliers (below Li)", "outliers (not dense)", "new class"
GATED, UNGATED = "LOF-MLP", "MLP without the gate"

# Variables, whether the timing is the paper's, and tags to leave out.
SET_UPS = {
    "Leak flows metered, fixed timing (the paper)": ("paper", True, []),
    "Leak flows metered, random timing": ("paper", False, []),
    "Real instruments, fixed timing": ("instruments", True, ["P1", "P2"]),
    "Real instruments, random timing": ("instruments", False, ["P1", "P2"]),
    "Real instruments and pressures, random timing": ("instruments", False, []),
}


@dataclass(frozen=True)
class WindowMix:
    """A window of K rows: so many of one state, and outliers for the rest."""

    state: str
    rows: int
    decision: str
    """The paper's."""


# Each training database by the state that it lacks, with its three scenarios.
DATABASES = {
    "TDB1": (WindowMix(NORMAL, 40, BELOW_LI), WindowMix("F-1", 10, SCATTER), WindowMix("F-2", 40, NEW_CLASS)),
    "TDB2": (WindowMix("A-1", 40, BELOW_LI), WindowMix("F-2", 10, SCATTER), WindowMix("A-2", 40, NEW_CLASS)),
}


@dataclass(frozen=True)
class WindowOutcome:
    """What a monitor made of k rows."""

    rows: pd.DataFrame
    """The tags, and the truth in "label"."""
    found: NDArray[np.object_]
    """Each row's class, or "unknown"."""
    in_cluster: NDArray[np.bool_]
    decision: str

    @property
    def truth(self) -> NDArray[np.object_]:
        return self.rows["label"].to_numpy(object)

    @property
    def aop(self) -> float:
        return 100 * float(np.mean(self.found == UNKNOWN))


def judge(monitor: Monitor, rows: pd.DataFrame) -> WindowOutcome:
    """One turn of the paper's online stage: gate, classifier, AOP against Li, cluster test."""
    found = monitor.predict(rows[monitor.tags])["label"].to_numpy(object)
    anomalous, in_cluster = found == UNKNOWN, np.zeros(len(rows), bool)
    if reached := 100 * anomalous.sum() >= monitor.li * monitor.k:
        in_cluster[anomalous] = monitor.cluster(rows.loc[anomalous, monitor.tags])
    return WindowOutcome(
        rows, found, in_cluster, NEW_CLASS if in_cluster.any() else SCATTER if reached else BELOW_LI
    )


def trained(
    runs: Sequence[pd.DataFrame], seed: int, k: int = K, li: float = LI, neighbours: int = NEIGHBOURS
) -> Monitor:
    monitor = Monitor(method="paper", k=k, li=li, neighbours=neighbours, seed=seed)
    return monitor.fit([run.drop(columns="label") for run in runs], [run["label"] for run in runs])


class Tanks:
    """Fresh observations of the two tanks: by default with the paper's variables, cold start and onsets."""

    def __init__(self, seed: int, variables: str = "paper", fixed_timing: bool = True) -> None:
        self._random = np.random.default_rng([seed, 3])
        self._variables, self._fixed_timing = variables, fixed_timing

    def observe(self, state: str) -> pd.DataFrame:
        """The 40 rows of one event, or as many normal ones."""
        onset = (160 if state == "A-2" else 40) if self._fixed_timing else int(self._random.integers(100))
        run = simulate(
            "two-tank",
            state,
            int(self._random.integers(2**32)),
            rows=onset + SHORT_S,
            onset=onset,
            variables=self._variables,
            start="cold" if self._fixed_timing else "settled",
        )
        return run.iloc[onset:].reset_index(drop=True)

    def database(self, states: Sequence[str] = STATES) -> list[pd.DataFrame]:
        return [self.observe(state) for state in states for _ in range(RUNS)]

    def with_outliers(self, rows: pd.DataFrame, count: int, measured: pd.DataFrame) -> pd.DataFrame:
        """Outliers at random places among the rows, each tag up to one span outside what was measured."""
        tags = measured.drop(columns="label")
        low, high = tags.min().to_numpy(), tags.max().to_numpy()
        beyond = self._random.uniform(-1, 1, (count, len(low))) * (high - low)
        outliers = pd.DataFrame(np.where(beyond < 0, low, high) + beyond, columns=tags.columns)
        places = self._random.permutation(len(rows) + count)
        mixed = pd.concat([rows, outliers.assign(label=OUTLIER)])
        return mixed.set_axis(np.append(np.sort(places[count:]), places[:count])).sort_index()


@dataclass(frozen=True)
class Trial:
    """The whole experiment on the two tanks, once."""

    monitors: dict[str, Monitor]
    """Before learning, by database."""
    windows: dict[str, list[WindowOutcome]]
    learned: Monitor
    """Trained on 200 observations of all five states."""
    from_one: dict[str, float]
    """The accuracy, by database, when only the cluster that was found is added to it."""
    test: pd.DataFrame
    scores: dict[str, tuple[float, float]]
    """Each classifier's accuracy on the test rows, and on those with one outlier added for every four."""
    set_ups: dict[str, float]
    """The accuracy of the paper's method in each of SET_UPS."""


def trial(seed: int) -> Trial:
    tanks = Tanks(seed)
    runs = tanks.database()
    training, test = pd.concat(runs, ignore_index=True), pd.concat(tanks.database(), ignore_index=True)
    monitors, windows, from_one = {}, {}, {}
    for name, scenarios in DATABASES.items():
        withheld = scenarios[-1].state
        known = [run for run in runs if run["label"].iloc[0] != withheld]
        monitors[name] = trained(known, seed)
        windows[name] = [
            judge(monitors[name], tanks.with_outliers(tanks.observe(s.state)[: s.rows], K - s.rows, training))
            for s in scenarios
        ]
        last = windows[name][-1]
        cluster = [last.rows[last.in_cluster].assign(label=withheld)] if last.in_cluster.any() else []
        from_one[name] = accuracy(trained(known + cluster, seed), test)

    learned = trained(runs, seed)
    spoiled = tanks.with_outliers(test, len(test) // 4, training)
    verdicts, truth = (
        learned.predict(spoiled[learned.tags]),
        spoiled["label"].replace(OUTLIER, UNKNOWN).to_numpy(),
    )
    guesses = {GATED: verdicts["label"].to_numpy(), UNGATED: verdicts["closest"].to_numpy()}
    right = {
        name: guess == truth for name, guess in (guesses | peer_guesses(training, spoiled, seed)).items()
    }
    scores = {name: (hits[truth != UNKNOWN].mean(), hits.mean()) for name, hits in right.items()}

    set_ups = {}
    for name, (variables, fixed_timing, dropped) in SET_UPS.items():
        other = Tanks(seed, variables, fixed_timing)
        monitor = trained([run.drop(columns=dropped) for run in other.database()], seed)
        set_ups[name] = accuracy(monitor, pd.concat(other.database(), ignore_index=True))
    return Trial(monitors, windows, learned, from_one, test, scores, set_ups)


def accuracy(monitor: Monitor, test: pd.DataFrame) -> float:
    """The share of the rows that the classifier names rightly."""
    return float(np.mean(monitor.predict(test[monitor.tags])["closest"] == test["label"]))
