"""From lessons to a model with the paper's method."""

from dataclasses import replace

import numpy as np

from plantwatch.core.detection.budget import Calibration
from plantwatch.core.detection.fitting import examples as taught
from plantwatch.core.detection.fitting.baseline import fit_baseline
from plantwatch.core.detection.fitting.signatures import without_examples
from plantwatch.core.detection.fitting.training import Training
from plantwatch.core.detection.paper.model import PaperGate, PaperModel
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.detection.view import View, labels_of

LEAST_ROWS = 3
POINTS = 2000  # in the reference set
FLOOR = 1e-3  # under LOF's distances, in spreads
LIMIT = 1.5  # of the outlier factor; the paper states none
SPACING = 2.5


def train_as_published(training: Training) -> PaperModel:
    lessons, rules = training.lessons, training.rules
    baseline, _ = fit_baseline(training.history(LEAST_ROWS), training.roles.having(Role.CONTEXT), rules)
    examples = training.complete(taught.standardised(lessons, baseline, rules, training.seed))
    origin, spread = examples.x.mean(axis=0), examples.x.std(axis=0)
    scale = np.where(spread > 1e-6, spread, 1)
    placed = replace(examples, x=(examples.x - origin) / scale)
    classifier = training.classifier(placed, baseline)[0] if len(lessons.classes) > 1 else None
    reference = training.reference(placed, len(origin), POINTS, FLOOR)
    reference.limits[:] = LIMIT
    gate = PaperGate(reference, origin, scale, max(SPACING, 2 * float(np.median(reference.lof.radii))))
    known = lessons.tags, lessons.classes, lessons.period_s, training.roles, rules, baseline
    signatures = without_examples(len(lessons.tags), len(lessons.classes), rules)
    return PaperModel(
        *known, signatures, Calibration.none(), classifier, view_of(gate, lessons.tags, lessons.classes), gate
    )


def view_of(gate: PaperGate, tags: list[str], classes: list[str]) -> View:
    reference = gate.reference
    labels = labels_of(reference.codes, classes)
    if len(tags) <= 2:
        return View.of_whole(reference.lof, LIMIT, labels, tags)
    return View.fit(
        reference.places, reference.factor(reference.places) / LIMIT, labels, np.eye(len(tags)), tags
    )
