"""From lessons to a model."""

import copy
from typing import Any

import numpy as np

from plantwatch.core.detection.baseline import Baseline
from plantwatch.core.detection.features import Features
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.lof import Lof
from plantwatch.core.detection.model import Model
from plantwatch.core.errors import InputError
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.learning.metrics import evaluate
from plantwatch.core.progress import Progress, part


def train(
    lessons: Lessons,
    *,
    paper: bool,
    neighbours: int | None,
    slot: Any,
    earlier: Any,
    seed: int,
    progress: Progress,
) -> tuple[Model, dict[str, Any]]:
    values, y, classes = np.vstack(lessons.runs), np.concatenate(lessons.codes), lessons.classes
    if (y == 0).sum() < (3 if paper else 30):
        raise InputError(f"There are too few rows of {classes[0]!r} to learn from: {(y == 0).sum()}.")
    normal = y >= 0 if paper else y == 0
    before = np.vstack([np.vstack([run[:1], run[:-1]]) for run in lessons.runs])
    mean, scale = np.nan_to_num(np.nanmean(values[normal], axis=0)), np.nanstd(values[normal], axis=0)
    scale = np.where(scale > 1e-9 * abs(mean), scale, np.where(mean, abs(mean), 1) * 0.01)
    baseline = Baseline.fit(values[normal], before[normal], mean, scale)
    pushed = [Features(baseline, paper).push(run)[:2] for run in lessons.runs]
    x, statistics = (np.vstack(both) for both in zip(*pushed, strict=True))
    limits = 1.3 * np.quantile(statistics[y == 0], 0.995, axis=0)
    flags = (statistics[y == 0] > limits).any(axis=1) & (not paper)
    tenth = np.full(len(y), -1)
    for code in range(len(classes)):
        rows = np.flatnonzero(y == code)
        tenth[rows] = np.arange(len(rows)) * 20 // len(rows) % 10 if len(rows) >= 10 else 0
    training, validation, test = np.isin(tenth, (0, 1, 3, 4, 6, 8, 9)), tenth == 5, np.isin(tenth, (2, 7))
    projection = np.eye(x.shape[1])
    if not paper:
        centres = np.array([x[y == code].mean(axis=0) for code in range(len(classes))])
        within = np.cov((x - centres[y])[y >= 0].T) + 0.05 * projection
        root = np.linalg.inv(np.linalg.cholesky(within)).T
        projection = root @ np.linalg.svd(centres @ root, full_matrices=False)[2].T
    x = x @ projection
    report: dict[str, Any] = {
        "rows": {name: int((y == code).sum()) for code, name in enumerate(classes)},
        "classifier": {},
    }
    classifier = None
    if len(classes) > 1:
        slot = slot or (earlier if earlier and earlier.kind != "mlp" else None)
        classifier = copy.deepcopy(slot) or EvolvedNetwork(
            start=earlier.report["hidden"] if earlier else None
        )
        given = x
        if hasattr(classifier, "describe"):
            classifier.prepare(lessons.tags, classes)
            given = np.vstack([classifier.describe(np.where(np.isfinite(r), r, mean)) for r in lessons.runs])
        held = given[validation], y[validation]
        classifier.fit(
            given[training], y[training], validation=held, seed=seed, progress=part(progress, 0.1, 0.9)
        )
        report["classifier"] = classifier.report
        for name, chosen in ("train", training), ("test", test if test.any() else training):
            report[name] = evaluate(y[chosen], classifier.probabilities(given[chosen]), classes)
    random = np.random.default_rng(seed)
    picks = [
        random.permutation(np.flatnonzero(training & (y == c)))[: 1500 // len(classes)]
        for c in range(len(classes))
    ]
    points = np.concatenate(picks)
    lof = Lof.fit(x[points], neighbours or 10, 1e-3)
    factors = [lof.factor(x[y == code][-3000:]) for code in range(len(classes))]
    lof_limits = np.array([1.5 if paper else 1.2 * np.quantile(each, 0.98) for each in factors])
    report["neighbours"] = {
        "tried": [lof.neighbours],
        "scores": [float(np.mean(factors[0] <= lof_limits[0]))],
        "chosen": lof.neighbours,
    }
    band = np.nanquantile(values[y == 0], (0.005, 0.995), axis=0)
    spacing = max(1.0, 2 * float(np.median(lof.radii))) if paper else None
    model = Model(
        lessons.tags,
        classes,
        lessons.period_s,
        band,
        baseline,
        limits,
        projection,
        lof,
        y[points],
        lof_limits,
        classifier,
        spacing,
        flags,
    )
    return model, report
