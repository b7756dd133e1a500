"""From lessons to a model."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plantwatch.core.detection import examples as taught
from plantwatch.core.detection.baseline import Baseline, fit_baseline
from plantwatch.core.detection.classes import FEW_AND_MANY, Extents, Space
from plantwatch.core.detection.examples import TEST, TRAINING, VALIDATION, Examples
from plantwatch.core.detection.gate import NEVER, Gate, PaperGate
from plantwatch.core.detection.history import History
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.intake import Marks
from plantwatch.core.detection.limits import HeldOut
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.reference import Reference, fit_reference
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Classifier
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.learning.metrics import evaluate
from plantwatch.core.progress import Progress, part
from plantwatch.core.samples import Floats
from plantwatch.core.states import RECOVERING

LEAST_ROWS, PAPER_LEAST_ROWS = 30, 3
POINTS, PAPER_POINTS = 450, 2000  # in the reference set
FLOOR, PAPER_FLOOR = 0.25, 1e-3  # under LOF's distances, in spreads
PAPER_LIMIT, PAPER_SPACING = 1.5, 2.5
LOF_MARGIN, LEAST_LOF_LIMIT = 2.0, 3.0
CLASS_LOF_MARGINS = (4.0, 1.0)  # on top, for classes with few examples and with many
FAINT = 0.05  # the share of a class that passes as normal
CONFIDENT = 0.9


@dataclass
class Training:
    lessons: Lessons
    neighbours: int | None
    slot: Classifier | None
    earlier: Classifier | None
    seed: int
    progress: Progress
    report: dict[str, Any] = field(default_factory=lambda: {"classifier": {}})

    def default(self) -> Model:
        lessons = self.lessons
        baseline, limits, flags, jump_limits = self._normal()
        self.progress(0.15, "Working out the features")
        windows = taught.windows_for(lessons)
        examples, passing = taught.featured(lessons, baseline, jump_limits, limits, windows, self.seed)
        self._require_every_class(examples)
        counts, unsure = taught.occurrences(lessons), taught.unsure(baseline, examples.x.shape[1])

        space = Space.fit(*examples.of(TRAINING), counts, unsure, len(lessons.tags))
        classifier, extents, needed = None, None, np.full(len(counts), NEVER)
        if len(counts) > 1:
            classifier, given, claims = self._classifier(
                replace(examples, x=space.place(examples.x)), baseline, space
            )
            needed = np.maximum((1 + claims) / 2, CONFIDENT)
            # With one example, what sets a class apart from normal may be only the day that it was seen on.
            needed[(passing <= FAINT) | ((claims > 0.5) & (counts <= FEW_AND_MANY[0]))] = NEVER
            if hasattr(classifier, "describe"):  # it sees evidence that the gate does not
                needed[:] = 0
            recovering = lessons.classes.index(RECOVERING) if RECOVERING in lessons.classes else None
            extents = Extents.fit(examples.x, examples.y, counts, unsure, recovering)
            # The split has served to choose the classifier and to judge it. A short example cannot spare 30%.
            self.progress(0.75, "Training on all rows")
            if isinstance(classifier, EvolvedNetwork):
                space = Space.fit(examples.x, examples.y, counts, unsure, len(lessons.tags))
                everything = space.place(examples.x), examples.y
                final = EvolvedNetwork([(units, units) for units in classifier.report["hidden"]])
                classifier.network = final.fit(*everything, validation=everything, seed=self.seed).network
            else:
                classifier.fit(given.x, given.y, validation=given.of(VALIDATION), seed=self.seed)

        # LOF sees only the recent levels. The discriminants remember an event long after its end.
        placed = replace(examples, x=space.place(examples.x))
        reference = self._reference(placed, placed.x.shape[1] - len(counts) + 1, POINTS, FLOOR)
        reference.limits = np.maximum(LOF_MARGIN * reference.limits, LEAST_LOF_LIMIT)
        reference.limits[1:] *= np.interp(counts[1:], FEW_AND_MANY, CLASS_LOF_MARGINS)
        faint = (passing > FAINT) & (np.array(lessons.classes) != RECOVERING)
        gate = Gate(reference, windows, space, limits, jump_limits, extents, needed, faint)
        return Model(lessons.tags, lessons.classes, lessons.period_s, baseline, gate, classifier, flags)

    def paper(self) -> Model:
        lessons = self.lessons
        baseline, _ = fit_baseline(self._history(PAPER_LEAST_ROWS))
        examples = taught.standardised(lessons, baseline, self.seed)
        self._require_every_class(examples)
        origin, spread = examples.x.mean(axis=0), examples.x.std(axis=0)
        scale = np.where(spread > 1e-6, spread, 1)
        placed = replace(examples, x=(examples.x - origin) / scale)
        classifier = self._classifier(placed, baseline)[0] if len(lessons.classes) > 1 else None
        reference = self._reference(placed, len(origin), PAPER_POINTS, PAPER_FLOOR)
        reference.limits[:] = PAPER_LIMIT
        # Rows that are in the reference set pass by themselves, so here the budget is only a rough guide.
        flags = reference.lof.factor(placed.x[placed.y == 0]) > PAPER_LIMIT
        spacing = max(PAPER_SPACING, 2 * float(np.median(reference.lof.radii)))
        gate = PaperGate(reference, origin, scale, spacing)
        return Model(lessons.tags, lessons.classes, lessons.period_s, baseline, gate, classifier, flags)

    def _normal(self) -> tuple[Baseline, Floats, Marks, Floats]:
        """The baseline, the limits of its energies, the held-out rows beyond them, and the jump limits."""
        history = self._history(LEAST_ROWS)
        baseline, others = fit_baseline(history)
        self.progress(0.05, "Setting the limits on held-out time")
        limits, flags = HeldOut(history, baseline, others).limits_and_flags()
        return baseline, limits, flags, taught.jump_limits(self.lessons, history, baseline, self.seed)

    def _history(self, least_rows: int) -> History:
        self.progress(0.0, "Learning normal operation")
        lessons, counts = self.lessons, self.lessons.rows().tolist()
        if counts[0] < least_rows:
            raise InputError(
                f"There are too few rows of {lessons.classes[0]!r} to learn from: {counts[0]}, "
                f"and it takes at least {least_rows}."
            )
        history = History.of(lessons)
        self.report["rows"] = dict(zip(lessons.classes, counts, strict=True))
        self.report["unwatched"] = [lessons.tags[tag] for tag in np.flatnonzero(np.isinf(history.scale))]
        return history

    def _require_every_class(self, examples: Examples) -> None:
        for code, name in enumerate(self.lessons.classes):
            if np.count_nonzero(examples.y == code) < (1 if code else PAPER_LEAST_ROWS):
                raise InputError(f"Too few rows of {name!r} have enough good values to learn from.")

    def _classifier(
        self, examples: Examples, baseline: Baseline, space: Space | None = None
    ) -> tuple[Classifier, Examples, Floats]:
        """Trained on 70% of the rows. Also its inputs, and how sure it gets on held-out normal rows."""
        classifier = copy.deepcopy(self.slot or self.earlier)
        if classifier is None or (not self.slot and isinstance(classifier, EvolvedNetwork)):
            classifier = EvolvedNetwork(start=classifier.report["hidden"] if classifier else None)
        if hasattr(classifier, "describe"):
            examples, space = taught.described(self.lessons, baseline, classifier, self.seed), None
        training, progress = examples.of(TRAINING), part(self.progress, 0.25, 0.75)
        classifier.fit(*training, validation=examples.of(VALIDATION), seed=self.seed, progress=progress)

        chances = classifier.probabilities(examples.x)
        if space:
            chances = space.pooled(chances, space.separations(examples.x))
        judged = replace(examples, x=chances)
        self.report["classifier"] = classifier.report
        for name, which in ("train", TRAINING), ("test", TEST):
            if which in judged.part:
                self.report[name] = evaluate(*judged.of(which)[::-1], self.lessons.classes)
        held, y = judged.of(VALIDATION, TEST)
        return classifier, examples, np.quantile(held[y == 0] if 0 in y else chances, 0.995, axis=0)

    def _reference(self, placed: Examples, dimensions: int, most: int, floor: float) -> Reference:
        self.progress(0.9, "Fitting the gate")
        reference, self.report["neighbours"] = fit_reference(
            placed, dimensions, most, floor, self.neighbours, self.seed
        )
        return reference
