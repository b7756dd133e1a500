"""One model version: what it was trained on, how the training went, and how well it scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from dash import html

from plantwatch.components.models.models import standing
from plantwatch.components.shared.figures import Figure, chart, confusion_matrix, graph
from plantwatch.components.shared.formats import MISSING, count, duration, moment, percent, rate, zone_name
from plantwatch.components.shared.widgets import grid, hint, link_button, notice, panel, row, stat, table
from plantwatch.core.detection.budget import ENOUGH_EVENTS
from plantwatch.core.detection.rules import WEEK_S
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.store.schema import ModelVersion, Plant

Report = Mapping[str, Any]
CHART_HEIGHT = 220
LEGEND_LETTERS = 18
ALONE = (
    "These scores and the charts below are of the classifier alone, which names samples of classes that it "
    "was taught. Its held-out samples come from the same cases, so a new case is harder. The scores say "
    "nothing about false events, or about anything new."
)
LEAST_POINTS = 3
"""Fewer make no chart."""


def report(
    plant: Plant, catalogue: Catalogue, version: ModelVersion, recordings: Mapping[int, str]
) -> list[Any]:
    found = version.report
    # A rename carries over. A merge does not, because this model tells the two apart.
    names = {name: catalogue.by_id[class_id].name for name, class_id in version.class_ids.items()}
    matrices = [
        panel(
            title, confusion_matrix([names.get(c, c) for c in found[key]["classes"]], found[key]["confusion"])
        )
        for key, title in (
            ("test", "Classifier: what it called held-out samples (confusion)"),
            ("train", "Classifier: what it called its training samples"),
        )
        if key in found
    ]
    curves = [_roc(found["test"], names)] if found.get("test", {}).get("roc") else []
    charts = [
        each for each in (*_learning(found.get("classifier") or {}), _neighbours(found)) if each is not None
    ]
    return [
        panel(
            row(f"Model {version.version}", standing(plant, version)),
            _held(plant, version),
            *_trial(plant, found),
        ),
        panel("How it was trained", _figures(plant, version), hint(ALONE) if "test" in found else None),
        grid(_by_class(found, names), curves, least_rem=31) if len(found["rows"]) > 1 else None,
        grid(matrices, least_rem=31) if matrices else None,
        grid(charts, least_rem=22) if charts else None,
        _sources(plant, version, recordings),
    ]


def _held(plant: Plant, version: ModelVersion) -> html.Div | None:
    if not version.held:
        return None
    words = f"It did not go live by itself. {version.held}"
    if version.id != plant.model_id:
        words += (
            f" If the change behind it ({version.reason}) was a mistake, undo that, and a new model is "
            "trained. If you accept the loss, press Activate under Versions."
        )
    return notice(words, "problem")


def _trial(plant: Plant, found: Report) -> list[Any]:
    """The whole monitor on time that it had not seen, gate included."""
    backtest = link_button("Backtest", f"/plants/{plant.id}/backtest", symbol="arrow-right")
    if not (trial := found.get("trial")):
        why = (
            "Its normal history is too short for a trial"
            if "trial" in found
            else "It is of an earlier release"
        )
        return [
            notice(f"{why}, so nothing is known of its false events, or of what it catches."),
            row(backtest),
        ]
    weeks = trial["seconds"] / WEEK_S
    budget = f"; budget {found['budget']:g}" if "budget" in found else ""
    per_week, basis = rate(trial["events"] / weeks), "in that time" if weeks >= 1 else "extrapolated"
    if not trial["events"]:  # which a short trial shows of nearly any model
        per_week, basis = f"< {rate(ENOUGH_EVENTS / weeks)}", "all that so long a trial can show"
    figures = grid(
        stat(
            "False events", f"{trial['events']:,}", f"in {duration(trial['seconds'])} of unseen normal time"
        ),
        stat("False events a week", per_week, f"{basis}{budget}"),
        stat("Time in alarm", percent(trial["alarmed"], 1), "of that time"),
        stat("Shifts", f"{trial['shifts']:,}", "in that time"),
        least_rem=9,
    )
    method = (
        "From a trial: the whole monitor was fitted on the earlier normal history and watched the last "
        "third, except stretches that were left out. A trial that breaks the budget raises the thresholds, "
        "and is counted after that. A silent model would look perfect here: only a backtest shows what it "
        "catches."
    )
    return [figures, hint(method), row(backtest)]


def _figures(plant: Plant, version: ModelVersion) -> html.Div:
    found = version.report
    test, classifier = found.get("test", {}), found.get("classifier") or {}
    if "stages" in classifier:
        shape = ("Cascade", count(len(classifier["stages"]), "question"))
    elif "hidden" in classifier:
        shape = ("Network", f"{' + '.join(map(str, classifier['hidden']))} hidden units")
    else:
        shape = (MISSING, "One class needs none") if len(found["rows"]) == 1 else (MISSING, "")
    scores = (
        [
            stat("Classifier's macro-F1", f"{test['macro_f1']:.3f}", "mean score of the classes; 1 is best"),
            stat("Classifier's accuracy", percent(test["accuracy"], 1), "of held-out samples"),
        ]
        if test
        else []
    )
    return grid(
        stat(
            "Trained on",
            f"{sum(found['rows'].values()):,}",
            f"samples of {count(len(version.tag_ids), 'tag')}",
        ),
        stat("Classifier", *shape),
        stat("Training took", duration(found["seconds"]), moment(version.trained_at, plant.zone or "UTC")),
        scores,
        least_rem=9,
    )


def _by_class(found: Report, names: Mapping[str, str]) -> html.Section:
    test = found.get("test", {"classes": []})

    def line(name: str, rows: int) -> list[Any]:
        scores = [MISSING] * 4
        if name in test["classes"] and any(test["confusion"][place := test["classes"].index(name)]):
            held_out = f"{sum(test['confusion'][place]):,}"
            scores = [held_out, *(f"{test[key][place]:.3f}" for key in ("precision", "recall", "f1"))]
        return [html.Span(names.get(name, name), className="text-break"), f"{rows:,}", *scores]

    columns = ["Class", "Labelled", "Held out", "Precision", "Recall", "F1"]
    lines = [line(*pair) for pair in found["rows"].items()]
    about = "Precision: how often the name was right. Recall: how much of the class was found. F1 joins both."
    return panel(
        "Classifier: scores on held-out samples",
        table(columns, lines, range(1, 6)),
        html.Div(hint(about), className="pw-footnote"),
        flush=True,
    )


def _roc(test: Report, names: Mapping[str, str]) -> html.Section:
    def legend(name: str) -> str:
        return name if len(name) <= LEGEND_LETTERS else f"{name[: LEGEND_LETTERS - 1]}…"

    curves = [
        {
            "name": f"{legend(names.get(name, name))} ({curve['auc']:.3f})",
            "x": curve["fpr"],
            "y": curve["tpr"],
        }
        for name, curve in test["roc"].items()
    ]
    drawn = chart("line", curves, "Share of the rest taken for it", "Share of it found")
    drawn["layout"]["xaxis"]["range"] = [-0.02, 1.02]
    drawn["layout"]["legend"] = {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"}
    height = max(CHART_HEIGHT, 60 + 20 * len(curves))
    return _chart_panel(
        "Classifier: each class against the rest (ROC curves and areas)", drawn, height=height
    )


def _learning(classifier: Report) -> list[html.Section]:
    """A cascade has a learner, and so a curve, for each question."""
    learners = classifier.get("stages", {"": classifier})

    def curves(key: str, name: str) -> list[dict[str, Any]]:
        return [_numbered(stage or name, own[key]) for stage, own in learners.items() if own.get(key)]

    panels = []
    if search := [each for each in curves("search", "Best so far") if len(each["x"]) >= LEAST_POINTS]:
        drawn = _marked(chart("line", search, "Generation", "Best objective"))
        panels.append(
            _chart_panel(
                "Search for the network's size", drawn, "By differential evolution. Lower is better."
            )
        )
    tried = classifier.get("tried") or []
    if len({sum(each["hidden"]) for each in tried}) >= LEAST_POINTS:
        sizes = {
            "name": "Tried",
            "x": [sum(t["hidden"]) for t in tried],
            "y": [t["objective"] for t in tried],
        }
        drawn = _marked(chart("scatter", [sizes], "Hidden units", "Objective"))
        panels.append(_chart_panel("Sizes tried", drawn, "Each was trained once."))
    held_out = [] if "stages" in classifier else curves("validation_loss", "Validation")
    if loss := [each for each in curves("loss", "Training") + held_out if len(each["x"]) >= LEAST_POINTS]:
        panels.append(
            _chart_panel("Error while training (loss)", chart("line", loss, "Epoch", "Cross-entropy"))
        )
    return panels


def _neighbours(found: Report) -> html.Section | None:
    if not (sweep := found.get("neighbours")) or len(sweep["tried"]) < LEAST_POINTS:
        return None
    drawn = chart(
        "line",
        [{"name": "AUROC", "x": sweep["tried"], "y": sweep["scores"]}],
        "Neighbours",
        "Score (AUROC)",
    )
    return _chart_panel(
        "Neighbours that a sample is compared with (LOF)",
        _marked(drawn),
        f"{sweep['chosen']} were chosen. The score is for telling known samples from shuffled ones.",
    )


def _sources(plant: Plant, version: ModelVersion, recordings: Mapping[int, str]) -> html.Section:
    ranges: dict[int, list[tuple[float, float]]] = {}
    for recording_id, start, end in version.trained_on:
        ranges.setdefault(recording_id, []).append((start, end))
    lines = [
        [
            recordings.get(recording_id, "A recording that has been removed"),
            moment(own[0][0], plant.zone, named=False),
            moment(own[-1][1], plant.zone, named=False),
            duration(sum(end - start + plant.period_s for start, end in own)),
        ]
        for recording_id, own in reversed(ranges.items())
    ]
    columns = ["Recording", f"From ({zone_name(plant.zone)})", "To", "Labelled time"]
    unwatched = ", ".join(tag.name for tag in plant.tags if tag.id not in version.tag_ids)
    return panel(
        f"Trained on {count(len(lines), 'recording')}",
        unwatched and html.Div(f"It does not watch {unwatched}.", className="review-note"),
        html.Div(table(columns, lines, numeric=[3]), className="review-tall"),
        flush=True,
    )


def _numbered(name: str, values: Sequence[float]) -> dict[str, Any]:
    return {"name": name, "x": list(range(1, len(values) + 1)), "y": values}


def _marked(drawn: Figure) -> Figure:
    """For scores from 0 up at whole numbers, where a flat line must show too."""
    steps = sorted({x for trace in drawn["data"] for x in trace["x"]})
    highest = max(y for trace in drawn["data"] for y in trace["y"])
    drawn["layout"]["yaxis"]["range"] = [-0.05 * (highest or 1), 1.15 * (highest or 1)]
    if len(steps) <= 12:
        drawn["layout"]["xaxis"]["tickvals"] = steps
        for trace in drawn["data"]:
            trace["mode"] = trace["mode"].replace("lines", "lines+markers")
    return drawn


def _chart_panel(title: str, drawn: Figure, note: str = "", height: int = CHART_HEIGHT) -> html.Section:
    return panel(title, graph(drawn, title, height, tools=False), note and hint(note))
