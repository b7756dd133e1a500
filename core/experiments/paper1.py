"""Paper 1 again: the Diamond set and the two tanks, with our figures beside the printed ones."""

from collections.abc import Sequence

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.experiments.paper1_trials import (
    BELOW_LI,
    DATABASES,
    GATED,
    NEW_CLASS,
    SCATTER,
    STATES,
    Trial,
    WindowOutcome,
    judge,
    trained,
    trial,
)
from plantwatch.core.experiments.results import Json, chart, matrix, result, section, table
from plantwatch.core.learning.metrics import evaluate
from plantwatch.core.learning.parallel import spread
from plantwatch.core.progress import Progress, silent
from plantwatch.core.simulators.diamond import OUTLIER, diamond, diamond_windows
from plantwatch.core.states import UNKNOWN

REPEATS = {"quick": 5, "full": 30}

# As printed. Diamond: AOP (%), the decision, and the size of the new class.
PRINTED_DIAMOND = [(20, BELOW_LI, 0), (60, SCATTER, 0), (100, NEW_CLASS, 4)]
# Table 3, by scenario: anomalous samples, and accuracy (%).
PRINTED_GATE: dict[str, list[tuple[float, float]]] = {
    "TDB1": [(10, 100), (38, 96), (50, 100)],
    "TDB2": [(10, 96), (39, 98), (49, 98)],
}
# Table 4, scenarios 2 and 3: samples put in the new class, and accuracy (%).
PRINTED_CLUSTER: dict[str, list[tuple[float, float]]] = {
    "TDB1": [(0, 100), (39, 98)],
    "TDB2": [(0, 100), (38, 97.96)],
}
# Table 5, in the order of STATES (%).
PRINTED_SCORES: dict[str, tuple[float, ...]] = {
    "precision": (100, 100, 97.5, 97.4, 100),
    "recall": (100, 95.24, 100, 100, 100),
    "f1": (100, 97.54, 98.73, 98.68, 100),
}
PRINTED_UNITS = {"Diamond": 2, "TDB1": 10, "TDB2": 10}

NOTES = [
    "Two of the paper's six variables are the leak flows themselves. They give the answer away, and no real "
    "plant meters its own leaks.",
    "Every run starts from empty tanks, and A-2 alone comes after the start-up. So the time of an event "
    "tells A-2 from A-1, and all runs of a state are nearly copies of one another.",
    "Outliers lie outside the range of every variable at once, which is the easiest kind to reject.",
    "Each window holds one event exactly, and ends with it. The plant then takes a quarter of an hour to "
    "recover, which the paper never meets.",
    "The other classifiers cannot reject a sample, so each outlier counts against them. Behind the same gate "
    "they would lose that handicap.",
    "LOF alone cannot tell a cluster from scatter, since it has no scale. Our cluster test takes its "
    "yardstick from the spacing within the known classes.",
    "The paper prints neither the Diamond's online points nor how its outliers were drawn, nor which normal "
    "rows it took (here 40 to 80 s). Its comparison is drawn, not tabulated, so it has no printed figures "
    "here.",
]


def run(*, budget: str = "quick", progress: Progress = silent) -> Json:
    """The Diamond experiments once, and those on the two tanks as often as the budget says."""
    if budget not in REPEATS:
        raise InputError(f"The budget is {' or '.join(REPEATS)}, not {budget!r}.")
    repeats, trials = REPEATS[budget], []
    progress(0, f"Two tanks, repeat 1 of {repeats}")
    for done, outcome in enumerate(spread(trial, range(repeats)), 1):
        trials.append(outcome)
        progress(0.95 * done / repeats, f"Two tanks, {done} of {repeats} repeats done")
    return report(trials)


def report(trials: Sequence[Trial]) -> Json:
    sections = [
        _diamond(),
        _training(trials[0]),
        _online(trials),
        _learned(trials),
        _peers(trials),
        _set_ups(trials),
    ]
    return result("Paper 1: finding and learning new faults and attacks", sections, NOTES)


def _diamond() -> Json:
    classes = dict(list(diamond().groupby("label")))
    monitor = trained(list(classes.values()), seed=0, k=5, li=50, neighbours=2)
    windows = [judge(monitor, rows) for rows in diamond_windows()]
    rows, charts = [], []
    for number, (window, printed) in enumerate(zip(windows, PRINTED_DIAMOND, strict=True), 1):
        aop, decision, members = printed
        rows.append([number, window.aop, aop, window.decision, decision, window.in_cluster.sum(), members])
        verdicts = np.where(
            window.in_cluster, NEW_CLASS, np.where(window.found == UNKNOWN, OUTLIER, window.found)
        )
        points = classes | {f"arrived: {name}": part for name, part in window.rows.groupby(verdicts)}
        series = {name: (part["x1"], part["x2"]) for name, part in points.items()}
        charts.append(chart(f"Experiment {number}: {window.decision}", "x1", "x2", "scatter", series))
    columns = ["Experiment", "AOP (%)", "Printed", "Decision", "Printed", "In the new class", "Printed"]
    text = (
        "Two classes of five points, and three windows of five arrivals, with h = 2, k = 5 and Li = 50%. "
        f"The search chose {monitor.report['classifier']['hidden'][0]} hidden units (printed: "
        f"{PRINTED_UNITS['Diamond']}): among sizes that make no mistake, it takes the one with the least "
        "loss."
    )
    return section("The Diamond set", text, tables=[table("Decisions", columns, rows)], charts=charts)


def _training(first: Trial) -> Json:
    reports = {name: monitor.report for name, monitor in first.monitors.items()}
    rows = [
        [
            name,
            DATABASES[name][-1].state,
            r["classifier"]["hidden"][0],
            PRINTED_UNITS[name],
            _percent(r["test"]["accuracy"]),
        ]
        for name, r in reports.items()
    ]

    def curves(key: str, start: int) -> dict[str, tuple[range, list[float]]]:
        values = {name: r["classifier"][key] for name, r in reports.items()}
        return {name: (range(start, start + len(curve)), curve) for name, curve in values.items()}

    return section(
        "Two tanks: training",
        "200 observations of each of four states, split 70/10/20, with h = 5. The first repeat is shown. The "
        "search stops at its target, which the initial population often meets already.",
        tables=[
            table(
                "The two databases",
                ["Database", "Withheld", "Hidden units", "Printed", "Test accuracy (%)"],
                rows,
            )
        ],
        matrices=[
            matrix(f"{name}, training rows", r["train"]["classes"], r["train"]["confusion"])
            for name, r in reports.items()
        ],
        charts=[
            chart("The search", "Generation", "Best objective", "scatter", curves("search", 0)),
            chart("Training loss", "Epoch", "Cross-entropy", "line", curves("loss", 1)),
        ],
    )


def _online(trials: Sequence[Trial]) -> Json:
    decisions, gate, cluster = [], [], []
    for name, scenarios in DATABASES.items():
        for number, scenario in enumerate(scenarios):
            windows = [each.windows[name][number] for each in trials]
            title, withheld = f"{name}, scenario {number + 1}", scenarios[-1].state
            agreeing = sum(window.decision == scenario.decision for window in windows)
            content = f"{scenario.rows} {scenario.state}, {len(windows[0].rows) - scenario.rows} outliers"
            decisions.append([title, content, scenario.decision, f"{agreeing} of {len(windows)}"])
            gate.append(
                [title, *_beside([_gate_scores(w, withheld) for w in windows], PRINTED_GATE[name][number])]
            )
            if number:
                scores = [_cluster_scores(window, withheld) for window in windows]
                cluster.append([title, *_beside(scores, PRINTED_CLUSTER[name][number - 1])])
    return section(
        "Two tanks: online",
        f"Windows of k = 50 fresh samples, with Li = 60%. Figures are means of {len(trials)} repeats, each "
        "with its own runs, outliers and training.",
        tables=[
            table(
                "Outliers or a new class",
                ["Scenario", "Window", "Printed decision", "Repeats that agree"],
                decisions,
            ),
            table(
                "Gate and classifier (Table 3)",
                ["Scenario", "Anomalous", "Printed", "Accuracy (%)", "Printed"],
                gate,
            ),
            table(
                "Cluster test (Table 4)",
                ["Scenario", "In the new class", "Printed", "Accuracy (%)", "Printed"],
                cluster,
            ),
        ],
    )


def _gate_scores(window: WindowOutcome, withheld: str) -> tuple[float, float]:
    wanted = np.where(np.isin(window.truth, [OUTLIER, withheld]), UNKNOWN, window.truth)
    return np.sum(window.found == UNKNOWN), 100 * np.mean(window.found == wanted)


def _cluster_scores(window: WindowOutcome, withheld: str) -> tuple[float, float]:
    right = window.in_cluster == (window.truth == withheld)
    return window.in_cluster.sum(), 100 * right[window.found == UNKNOWN].mean()


def _learned(trials: Sequence[Trial]) -> Json:
    truth = np.concatenate([each.test["label"].map(STATES.index) for each in trials])
    chances = np.vstack([each.learned.probabilities(each.test)[list(STATES)] for each in trials])
    scores = evaluate(truth, chances, STATES)
    rows = [
        [
            state,
            *(
                cell
                for key, printed in PRINTED_SCORES.items()
                for cell in (_percent(scores[key][n]), printed[n])
            ),
        ]
        for n, state in enumerate(STATES)
    ]
    overall = [["200 observations of every state", _percent(scores["accuracy"]), "over 99"]]
    overall += [
        [f"{name} and the one cluster that was found", _percent([each.from_one[name] for each in trials]), ""]
        for name in DATABASES
    ]
    curves = {
        f"{name} (AUC {roc['auc']:.4f})": (roc["fpr"], roc["tpr"]) for name, roc in scores["roc"].items()
    }
    columns = ["State", "Precision (%)", "Printed", "Recall (%)", "Printed", "F1 (%)", "Printed"]
    return section(
        "Two tanks: after learning",
        f"The classifier's names for {len(truth):,} rows of fresh runs, once F-2 and A-2 are in the "
        "database. What the gate costs is in the next section.",
        tables=[
            table("Accuracy", ["Trained on", "Accuracy (%)", "Printed"], overall),
            table("By state (Table 5)", columns, rows),
        ],
        matrices=[matrix("Fresh runs", STATES, scores["confusion"])],
        charts=[chart("ROC curves", "False positive rate", "True positive rate", "line", curves)],
    )


def _peers(trials: Sequence[Trial]) -> Json:
    names = list(trials[0].scores)
    clean, spoiled = ([_percent([each.scores[name][n] for each in trials]) for name in names] for n in (0, 1))
    ahead = sum(score > clean[names.index(GATED)] for score in clean[2:])
    series = {"Without outliers": (names, clean), "With 20% outliers": (names, spoiled)}
    return section(
        "Ten other classifiers",
        "scikit-learn's equivalents, on the same rows. The paper finds its LOF-MLP the best. Without "
        f"outliers, {ahead} of the ten are ahead of it here, since its gate also rejects some genuine "
        "samples.",
        tables=[table("Accuracy (%)", ["Classifier", *series], zip(names, clean, spoiled, strict=True))],
        charts=[chart("Accuracy", "Classifier", "Accuracy (%)", "bar", series)],
    )


def _set_ups(trials: Sequence[Trial]) -> Json:
    rows = [[name, _percent([each.set_ups[name] for each in trials])] for name in trials[0].set_ups]
    return section(
        "Where the set-up flatters the method",
        "The same method and amount of data, as the plant gets more realistic. Real instruments are Qp, l1, "
        "l2, Qo, Up and Ub. With random timing, an event may begin anywhere in the cycle of a settled plant.",
        tables=[table("Naming five states", ["Set-up", "Accuracy (%)"], rows)],
    )


def _beside(ours: Sequence[Sequence[float]], printed: Sequence[float]) -> list[float]:
    """The mean of each of our figures, followed by the printed one."""
    return [cell for pair in zip(np.mean(ours, axis=0).round(1), printed, strict=True) for cell in pair]


def _percent(shares: float | Sequence[float]) -> float:
    return round(100 * float(np.mean(shares)), 2)
