"""From lessons to a model."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plantwatch.core.detection import examples as ex
from plantwatch.core.detection.baseline import Baseline, fit_baseline
from plantwatch.core.detection.classes import Extents, Space
from plantwatch.core.detection.examples import TEST, TRAINING, VALIDATION, Examples
from plantwatch.core.detection.gate import Gate, PaperGate, Reference
from plantwatch.core.detection.history import History
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.limits import HeldOut
from plantwatch.core.detection.lof import SWEEP, Lof, sweep
from plantwatch.core.detection.model import Model
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Classifier, Ints
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.learning.metrics import evaluate
from plantwatch.core.progress import Progress, part
from plantwatch.core.samples import Floats

LEAST_ROWS, PAPER_LEAST_ROWS = 30, 3
POINTS, PAPER_POINTS = 600, 2000  # in the reference set
FLOOR, PAPER_FLOOR = 0.25, 1e-3  # under LOF's distances, in normal spreads
PAPER_LIMIT = 1.5
PAPER_SPACING = 2.5
LOF_MARGIN, LEAST_LOF_LIMIT = 2.0, 3.0
CLASS_LOF = 4.0
SUBTLE = 0.3
CONFIDENT = 0.9


@dataclass
class Training:
    lessons: Lessons
    neighbours: int | None
    slot: Classifier | None
    earlier: Classifier | None
    seed: int
    progress: Progress
    report: dict[str, Any] = field(default_factory=dict)

    def default(self) -> Model:
        lessons = self.lessons
        history = self._history(LEAST_ROWS)
        baseline, others = fit_baseline(history)
        self.progress(0.05, "Setting the limits on held-out time")
        held_out = HeldOut(history, baseline, others)
        limits = held_out.limits()
        flags = held_out.flags(limits)
        jump_limits = ex.jump_limits(lessons, history, baseline, self.seed)
        self.progress(0.15, "Working out the features")
        examples = ex.featured(lessons, baseline, jump_limits, self.seed)
        self._require_every_class(examples.y)

        tags = len(lessons.tags)
        unsure = ex.unsure(baseline)
        space = Space.fit(*examples.of(TRAINING), unsure, tags)
        placed = replace(examples, x=space.place(examples.x))
        classifier, judged = self._classifier(placed, baseline)
        needed = np.full(len(lessons.classes), 2.0)
        extents = None
        if classifier:
            x, y = judged.of(VALIDATION, TEST)
            claims = np.quantile(classifier.probabilities(x[y == 0]), 0.995, axis=0)
            features = examples.x.reshape(len(examples.x), 4, -1).astype(float)
            energies = np.exp(features[:, 2]) + np.sinh(features[:, 1]) ** 2
            passes = (energies <= limits[1]).all(axis=1)
            subtle = np.bincount(examples.y, passes) / np.bincount(examples.y) > SUBTLE
            needed = np.where(subtle, np.maximum((1 + claims) / 2, CONFIDENT), 2.0)
            if isinstance(classifier, EvolvedNetwork):
                self.progress(0.75, "Training on all rows")
                space = Space.fit(examples.x, examples.y, unsure, tags)
                placed = replace(examples, x=space.place(examples.x))
                final = EvolvedNetwork([(units, units) for units in classifier.report["hidden"]])
                final.fit(placed.x, placed.y, validation=(placed.x, placed.y), seed=self.seed)
                classifier.network = final.network
            extents = Extents.fit(
                examples.x, examples.y, space.separations(placed.x), ex.occurrences(lessons), unsure
            )
        self.progress(0.9, "Fitting the gate")
        reference = self._reference(placed, POINTS, FLOOR)
        reference.limits[1:] *= CLASS_LOF
        gate = Gate(reference, space, limits, jump_limits, extents, needed)
        return Model(lessons.tags, lessons.classes, lessons.period_s, baseline, gate, classifier, flags)

    def paper(self) -> Model:
        lessons = self.lessons
        baseline, _ = fit_baseline(self._history(PAPER_LEAST_ROWS))
        examples = ex.standardised(lessons, baseline, self.seed)
        origin, spread = examples.x.mean(axis=0), examples.x.std(axis=0)
        scale = np.where(spread > 1e-6, spread, 1)
        placed = replace(examples, x=(examples.x - origin) / scale)
        classifier, _ = self._classifier(placed, baseline)
        reference = self._reference(placed, PAPER_POINTS, PAPER_FLOOR)
        reference.limits[:] = PAPER_LIMIT
        x, y = placed.of(VALIDATION, TEST)
        flags = reference.lof.factor(x[y == 0]) > PAPER_LIMIT
        spacing = max(PAPER_SPACING, 2 * float(np.median(reference.lof.radii)))
        gate = PaperGate(reference, origin, scale, spacing)
        return Model(lessons.tags, lessons.classes, lessons.period_s, baseline, gate, classifier, flags)

    def _history(self, least_rows: int) -> History:
        self.progress(0.0, "Learning normal operation")
        lessons = self.lessons
        counts = np.bincount(np.concatenate(lessons.codes) + 1)[1:].tolist()
        if counts[0] < least_rows:
            raise InputError(
                f"There are too few rows of {lessons.classes[0]!r} to learn from: {counts[0]}, "
                f"and it takes at least {least_rows}."
            )
        history = History.of(lessons)
        self.report["rows"] = dict(zip(lessons.classes, counts, strict=True))
        self.report["unwatched"] = [lessons.tags[tag] for tag in np.flatnonzero(np.isinf(history.scale))]
        return history

    def _require_every_class(self, y: Ints) -> None:
        if lacking := [name for code, name in enumerate(self.lessons.classes) if code not in y]:
            raise InputError(f"The class {lacking[0]!r} has no row with enough good values to learn from.")

    def _classifier(self, examples: Examples, baseline: Baseline) -> tuple[Classifier | None, Examples]:
        """Trained on 70% of the rows, with the examples as it saw them."""
        self.report["classifier"] = {}
        if len(self.lessons.classes) == 1:
            return None, examples
        classifier = copy.deepcopy(self.slot or self.earlier)
        if classifier is None or (not self.slot and isinstance(classifier, EvolvedNetwork)):
            classifier = EvolvedNetwork(start=classifier.report["hidden"] if classifier else None)
        if hasattr(classifier, "describe"):
            examples = ex.described(self.lessons, baseline, classifier, self.seed)
        training, test = examples.of(TRAINING), examples.of(TEST if TEST in examples.part else TRAINING)
        progress = part(self.progress, 0.25, 0.75)
        classifier.fit(*training, validation=examples.of(VALIDATION), seed=self.seed, progress=progress)
        self.report["classifier"] = classifier.report
        for name, (x, y) in ("train", training), ("test", test):
            self.report[name] = evaluate(y, classifier.probabilities(x), self.lessons.classes)
        return classifier, examples

    def _reference(self, placed: Examples, most: int, floor: float) -> Reference:
        """The gate's LOF, on a bounded choice of the rows, with limits from rows that were held out."""
        classes = len(self.lessons.classes)
        points, _ = _thinned(*placed.of(TRAINING), most)
        held, held_y = _thinned(
            *(placed.of(VALIDATION, TEST) if TEST in placed.part else placed.of(TRAINING)), most
        )
        tried = [self.neighbours] if self.neighbours else SWEEP
        self.report["neighbours"] = swept = sweep(points, held, floor, tried, self.seed)
        factors = Lof.fit(points, swept["chosen"], floor).factor(held)
        rare = [
            np.quantile(factors[held_y == code], 0.99) if code in held_y else 1 for code in range(classes)
        ]
        points, codes = _thinned(placed.x, placed.y, most)
        plane = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][:2].T
        if points.shape[1] <= 2:
            plane = np.eye(points.shape[1], 2)
        limits = np.maximum(LOF_MARGIN * np.array(rare, float), LEAST_LOF_LIMIT)
        return Reference(Lof.fit(points, swept["chosen"], floor), codes, limits, plane)


def _thinned(x: Floats, y: Ints, most: int) -> tuple[Floats, Ints]:
    """At most so many rows, in equal shares for the classes, and twice that for the first."""
    codes, random = np.unique(y), np.random.default_rng(0)
    share = max(most // (len(codes) + 1), 25)
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(y == code))[: share * (1 + (code == 0))] for code in codes]
    )
    return x[rows].astype(float), y[rows]
