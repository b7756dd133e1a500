"""Paper 2 again: three learners in two arrangements diagnose the reactor's controller."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.experiments.paper2_trials import ARRANGEMENTS, SPLITS, Counts, Study, study
from plantwatch.core.experiments.results import Json, chart, matrix, result, section, table
from plantwatch.core.experiments.tuning import BUDGETS, LEARNERS
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.learning.metrics import macro_f1
from plantwatch.core.loops.indices import moving_std
from plantwatch.core.loops.reactor_training import CLASSES, confusion_on, paper_runs, reactor_cascade, taught
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.states import NORMAL

REPEATS = 10
ROWS = {"quick": 10_000, "full": 50_000}
"""How many rows of the training runs, and of the fresh runs, a repeat uses."""
SPREAD_WINDOW = 100
SPREAD_TAGS = {"F": "1/h", "q": "K", "CB": "mol/L", "T": "K"}

DEPARTURES = [
    "The estimator does not estimate k01 and Cp. With the paper's covariances that spoils normal operation, "
    "so a wrong model shows as a lasting prediction error.",
    "The paper's tables were not available. Weights and nominal horizons are those of the implementation "
    "that it follows (Lima et al. 2023). The dead bands and the short horizons are ours.",
    "Two errors in the paper's equations are corrected: the sign of F·CB, and a factor on the heat duty.",
    "F is the commanded flow, as a controller logs it. The paper seems to use the real, stuck flow, which "
    "makes stiction much easier to see.",
    "CA and Tk are read with 2 % noise, and the estimator has run for 50 samples before a run begins.",
    "The shuffled split is the paper's. It puts neighbouring rows on both sides and flatters any model that "
    "looks back. Fresh runs show what to expect of a plant.",
    "Each search starts from a sound guess, and a network keeps its best epoch on the validation rows.",
]


def run(*, budget: str = "quick", progress: Progress = silent) -> Json:
    """Simulate, search, and train ten times. The full budget takes many hours."""
    if budget not in BUDGETS:
        raise InputError(f"The budget is {' or '.join(BUDGETS)}, not {budget!r}.")
    runs = paper_runs(seed=0, progress=part(progress, 0, 0.07))
    fresh = paper_runs(seed=1, progress=part(progress, 0.07, 0.14))
    return compare(runs, fresh, budget, REPEATS, part(progress, 0.14, 1))


def compare(
    runs: Sequence[pd.DataFrame], fresh: Sequence[pd.DataFrame], budget: str, repeats: int, progress: Progress
) -> Json:
    """The experiment on given runs."""
    shares = np.linspace(0, 0.95, len(LEARNERS) + 1)
    studies = {
        title: study(kind, runs, fresh, budget, ROWS[budget], repeats, part(progress, *shares[n : n + 2]))
        for n, (kind, title) in enumerate(LEARNERS.items())
    }
    progress(0.95, "Training the default diagnosis")
    limits = BUDGETS[budget]
    method = (
        f"{len(runs)} runs of {len(runs[0]):,} rows, and {len(fresh)} fresh ones from other seeds. "
        f"Figures are the mean ± standard deviation of {repeats} trainings, each with its own split of "
        f"{ROWS[budget]:,} rows. The {budget} budget has {limits.trials} trials a search and "
        f"{limits.epochs} epochs."
    )
    sections = [
        _overview(studies, method),
        _default(runs, fresh),
        *(_learner(title, outcome) for title, outcome in studies.items()),
        _moving_spread(runs, fresh),
    ]
    return result("Paper 2: diagnosing a predictive controller", sections, DEPARTURES)


def _overview(studies: dict[str, Study], method: str) -> Json:
    rows = [
        [title, name, *_scores(outcome.counts, name)]
        for title, outcome in studies.items()
        for name in ARRANGEMENTS
    ]
    bars = {
        name: (list(studies), [round(np.mean(_f1s(s.counts[name, SPLITS[1]])), 3) for s in studies.values()])
        for name in ARRANGEMENTS
    }
    return section(
        "Learners and arrangements, on the paper's features",
        f"{method} The hard cascade is as published; the soft one multiplies its stages' probabilities.",
        tables=[table("All five classes", ["Learner", "Arrangement", *_SCORE_TITLES], rows)],
        charts=[chart("Fresh runs", "Learner", "Macro-F1", "bar", bars)],
    )


def _default(runs: Sequence[pd.DataFrame], fresh: Sequence[pd.DataFrame]) -> Json:
    counts = {
        title: confusion_on(taught(reactor_cascade(flow_meter), runs), fresh)
        for title, flow_meter in (("Without a flow meter", False), ("With a flow meter", True))
    }
    rows = [[title, round(_accuracy(c), 3), round(macro_f1(c), 3)] for title, c in counts.items()]
    return section(
        "Plantwatch's default",
        "A soft cascade of random forests on windowed features, trained once, with no search.",
        tables=[table("Fresh runs", ["Instruments", "Accuracy", "Macro-F1"], rows)],
        matrices=[matrix(title, CLASSES, _normalised(c)) for title, c in counts.items()],
    )


def _learner(title: str, outcome: Study) -> Json:
    searches = [
        [
            name,
            ", ".join(
                f"{key} {f'{v:.2g}' if isinstance(v, float) else v}" for key, v in tuned.settings.items()
            ),
            len(tuned.scores),
            tuned.scores.count(None),
        ]
        for name, tuned in outcome.searches.items()
    ]
    return section(
        title,
        "A stage is scored on the rows that truly concern it, whatever the stages before it said.",
        tables=[
            table(
                "Each model",
                ["Model", *_SCORE_TITLES],
                [[n, *_scores(outcome.counts, n)] for n in outcome.searches],
            ),
            table("Settings found", ["Model", "Settings", "Trials", "Pruned"], searches),
        ],
        matrices=[
            matrix(f"{name}, {split}", CLASSES, _normalised(np.sum(outcome.counts[name, split], axis=0)))
            for split in SPLITS
            for name in ARRANGEMENTS
        ],
    )


def _moving_spread(runs: Sequence[pd.DataFrame], fresh: Sequence[pd.DataFrame]) -> Json:
    low, high = np.percentile(_spreads(runs)[NORMAL], (0.5, 99.5), axis=0)
    spreads = _spreads(fresh)
    outside = {name: (values < low) | (values > high) for name, values in spreads.items()}
    rows = [[name, *o.mean(axis=0).round(2), o.any(axis=1).mean().round(2)] for name, o in outside.items()]
    charts = []
    for column, (tag, unit) in enumerate(SPREAD_TAGS.items()):
        series, start = {}, 0
        for name, values in spreads.items():
            series[name] = (start + np.arange(len(values))[::50], values[::50, column].round(4))
            start += len(values)
        charts.append(chart(f"Spread of {tag}", "Row, class after class", unit, "line", series))
    return section(
        "The moving standard deviation",
        f"The usual tool, over {SPREAD_WINDOW} rows of the fresh runs. It can show that something changed, "
        "but not what. The normal range holds 99 % of the normal training rows.",
        tables=[table("Share of rows outside the normal range", ["Class", *SPREAD_TAGS, "Any"], rows)],
        charts=charts,
    )


def _spreads(runs: Sequence[pd.DataFrame]) -> dict[str, np.ndarray]:
    """Each class's moving standard deviations (rows, tags), over full windows only."""
    return {
        name: np.vstack(
            [
                moving_std(run[list(SPREAD_TAGS)].to_numpy(), SPREAD_WINDOW)[SPREAD_WINDOW - 1 :]
                for run in runs
                if run["label"].iloc[-1] == name
            ]
        )
        for name in CLASSES
    }


_SCORE_TITLES = [f"{score}, {split}" for split in SPLITS for score in ("Accuracy", "Macro-F1")]


def _scores(counts: Counts, name: str) -> list[str]:
    return [
        f"{np.mean(values):.3f} ± {np.std(values):.3f}"
        for split in SPLITS
        for values in ([_accuracy(c) for c in counts[name, split]], _f1s(counts[name, split]))
    ]


def _f1s(repeats: Sequence[Ints]) -> list[float]:
    return [macro_f1(counts) for counts in repeats]


def _accuracy(counts: Ints) -> float:
    return float(counts.trace() / counts.sum())


def _normalised(counts: Ints) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True).clip(1)
