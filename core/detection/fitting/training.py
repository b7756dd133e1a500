"""What training does for both methods: it reads the lessons, and fits the classifier and LOF."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plantwatch.core.detection.fitting import examples as taught
from plantwatch.core.detection.fitting.examples import TEST, TRAINING, VALIDATION, Examples
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.fitting.reference import fit_reference
from plantwatch.core.detection.fitting.roles import fit_roles
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import Baseline
from plantwatch.core.detection.scoring.classes import Space
from plantwatch.core.detection.scoring.lof import Reference
from plantwatch.core.detection.scoring.roles import Role, Roles
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Classifier
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.learning.metrics import evaluate
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.samples import Floats


class Training:
    def __init__(
        self,
        lessons: Lessons,
        roles: Mapping[str, str] | Roles,
        rules: Rules,
        seed: int,
        *,
        neighbours: int | None = None,
        slot: Classifier | None = None,
        earlier: Classifier | None = None,
        progress: Progress = silent,
    ) -> None:
        """`roles` are those that the user gave, or all as they were fitted before. `earlier` is the
        classifier of the previous model, whose search this one's starts from.
        """
        self.given, self.rules, self.seed, self.progress = lessons, rules, seed, progress
        self.report: dict[str, Any] = {"classifier": {}}
        self._neighbours, self._slot, self._earlier = neighbours, slot, earlier
        if not isinstance(roles, Roles):
            roles = fit_roles(lessons.tags, lessons.normal(lessons.runs), roles, lessons.period_s or 1.0)
        self.roles, self.report["roles"] = roles, dict(zip(lessons.tags, roles.names, strict=True))
        self.lessons = replace(lessons, runs=[roles.signals(run) for run in lessons.runs])

    def history(self, least_rows: int) -> History:
        self.progress(0.0, "Learning normal operation")
        lessons, counts = self.lessons, self.lessons.rows().tolist()
        if counts[0] < least_rows:
            raise InputError(
                f"There are too few rows of {lessons.classes[0]!r} to learn from: {counts[0]}, "
                f"and it takes at least {least_rows}."
            )
        history = History.of(lessons)
        is_unwatched = np.isinf(history.scale)
        if (is_unwatched | self.roles.having(Role.CONTEXT)).all():
            raise InputError("No tag is left to watch: each is context, recorded only, or without values.")
        self.report["rows"] = dict(zip(lessons.classes, counts, strict=True))
        self.report["unwatched"] = [lessons.tags[tag] for tag in np.flatnonzero(is_unwatched)]
        return history

    def complete(self, examples: Examples) -> Examples:
        """The examples, if they hold every class."""
        for code, name in enumerate(self.lessons.classes):
            if np.count_nonzero(examples.y == code) < (1 if code else 3):
                raise InputError(f"Too few rows of {name!r} have enough good values to learn from.")
        return examples

    def classifier(
        self, examples: Examples, baseline: Baseline, space: Space | None = None
    ) -> tuple[Classifier, Examples, Floats]:
        """Trained on 70% of the rows. Also its inputs, and how sure it gets on held-out normal rows."""
        classifier = copy.deepcopy(self._slot or self._earlier)
        if classifier is None or (not self._slot and isinstance(classifier, EvolvedNetwork)):
            classifier = EvolvedNetwork(start=classifier.report["hidden"] if classifier else None)
        if hasattr(classifier, "describe"):
            examples, space = (
                taught.described(self.lessons, baseline, classifier, self.rules, self.seed),
                None,
            )
        training, progress = examples.of(TRAINING), part(self.progress, 0.25, 0.7)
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
        return classifier, examples, np.quantile(held[y == 0] if 0 in y else chances, self.rules.tail, axis=0)

    def reference(self, placed: Examples, dimensions: int, most: int, floor: float) -> Reference:
        self.progress(0.8, "Fitting the gate")
        reference, self.report["neighbours"] = fit_reference(
            placed, dimensions, most, floor, self._neighbours, self.seed
        )
        return reference
