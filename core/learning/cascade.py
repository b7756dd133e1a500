"""A cascade of yes-or-no questions, asked in the order in which an operator would ask them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Arrays, Examples, Ints
from plantwatch.core.learning.single import OwnFeatures, SingleModel
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL, RECOVERING

ABNORMAL = "abnormal"


@dataclass
class Stage:
    """One question. It is taught on, and bears on, only the classes on its two sides."""

    name: str
    question: str
    yes: list[str]
    no: list[str]
    model: SingleModel
    odds: float = 1.0
    """Multiplies the learner's odds of yes. Below 1 where yes is rarer in the plant than in the training."""
    answer: bool | None = None
    """Set where the stage is skipped, because its answer is known."""


class Cascade(OwnFeatures):
    """A class's probability is the product of the answers on the way to it.

    With `hard`, as published, each stage decides for good, and no later stage can make up for its doubt.
    Without `stages`, the first asks whether anything is wrong and each further one asks for one class.
    A class that no stage knows gets a stage in front of the others, so that they stay right as they are.
    Stages that are made in these ways get copies of `model`.
    """

    kind = "cascade"

    def __init__(
        self, stages: Sequence[Stage] = (), *, model: SingleModel | None = None, hard: bool = False
    ) -> None:
        self.stages, self.hard = list(stages), hard
        self.model = model or (self.stages[0].model if self.stages else SingleModel())
        self.terms, self.tags, self.classes = [], [], list[str]()
        self.report: dict[str, Any] = {}

    def prepare(self, tags: Sequence[str], classes: Sequence[str]) -> None:
        """Fit the stages to these tags and classes. A stage with nothing left to decide is dropped."""
        self.tags, self.classes = list(tags), list(classes)
        planned = [
            replace(
                stage, yes=[n for n in stage.yes if n in classes], no=[n for n in stage.no if n in classes]
            )
            for stage in self.stages or self._chain()
        ]
        self.stages = [stage for stage in planned if stage.yes and stage.no]
        known = [name for name in classes if any(name in stage.yes + stage.no for stage in planned)]
        for name in classes:
            if name not in known:
                if known:
                    self.stages.insert(0, self._asking_for(name, list(known)))
                known.append(name)
        self._gather_terms()

    def fit(
        self, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> Self:
        if not self.classes:  # the features are the caller's, and the classes have no names
            self.prepare([], [NORMAL, *map(str, range(1, int(y.max()) + 1))])
        self.report = {}
        for number, stage in enumerate(self.stages):
            share = part(progress, number / len(self.stages), (number + 1) / len(self.stages))
            self.retrain(stage.name, x, y, validation=validation, seed=seed, progress=share)
        return self

    def retrain(
        self, name: str, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> None:
        """Train one stage, and leave the others as they are."""
        stage = self.stage(name)
        own_x, own_y = self.examples(stage, x, y)
        if not 0 < own_y.sum() < len(own_y):
            missing = stage.no if own_y.any() else stage.yes
            raise InputError(f"The stage {name!r} cannot be trained without rows of {' or '.join(missing)}.")
        held = self.examples(stage, *validation)
        stage.model.fit(own_x, own_y, validation=held, seed=seed, progress=progress)
        self.report.setdefault("stages", {})[name] = stage.model.report

    def add(self, name: str, model: SingleModel | None = None) -> None:
        """Give a new class the next number and a stage of its name. Then `describe` and `retrain` it."""
        if name in self.classes:
            raise InputError(f"The cascade already knows {name!r}.")
        self.stages.insert(0, self._asking_for(name, list(self.classes)))
        self.classes.append(name)
        self.exchange(self.stages[0].name, model or self.stages[0].model)

    def exchange(self, name: str, model: SingleModel) -> None:
        """Give a stage another learner or other features. Then `describe` and `retrain` it."""
        self.stage(name).model = model
        self.report.get("stages", {}).pop(name, None)
        self._gather_terms()

    def skip(self, name: str, answer: bool | None) -> None:
        """Take a stage's answer as given. None lets it decide again."""
        self.stage(name).answer = answer

    def stage(self, name: str) -> Stage:
        for stage in self.stages:
            if stage.name == name:
                return stage
        raise InputError(f"There is no stage {name!r}. There are: {', '.join(s.name for s in self.stages)}.")

    def sides(self, stage: Stage, y: Ints) -> list[NDArray[Any]]:
        """Which rows are on a stage's yes side, and which on its no side."""
        return [np.isin(self.classes, side)[y] for side in (stage.yes, stage.no)]

    def examples(self, stage: Stage, x: Floats, y: Ints) -> Examples:
        """The rows that concern a stage, with its own features, and 1 for yes."""
        yes, no = self.sides(stage, y)
        return self._own(stage, x[yes | no]), yes[yes | no].astype(int)

    def stage_probabilities(self, x: Floats) -> Floats:
        """(rows, stages): the probability of each stage's yes, supposing that the stage is reached."""
        result = np.empty((len(x), len(self.stages)))
        for column, stage in zip(result.T, self.stages, strict=True):
            if stage.answer is not None:
                column[:] = stage.answer
            elif stage.name in self.report.get("stages", {}):
                no, yes = stage.model.probabilities(self._own(stage, x)).T
                column[:] = stage.odds * yes / (stage.odds * yes + no)
            else:
                raise InputError(f"The stage {stage.name!r} has not been trained.")
        return result

    def combine(self, answers: Floats) -> Floats:
        """(rows, classes) from the stages' probabilities (rows, stages)."""
        result = np.ones((len(answers), len(self.classes)))
        for stage, answer in zip(self.stages, answers.T, strict=True):
            yes = (answer > 0.5 if self.hard else answer)[:, None].astype(float)
            result[:, [name in stage.yes for name in self.classes]] *= yes
            result[:, [name in stage.no for name in self.classes]] *= 1 - yes
        return result

    def probabilities(self, x: Floats) -> Floats:
        return self.combine(self.stage_probabilities(x))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        stages, arrays = [], Arrays()
        for number, stage in enumerate(self.stages):
            model, own = stage.model.state()
            stages.append({**vars(stage), "model": model})
            arrays |= {f"{number}.{name}": array for name, array in own.items()}
        return {"stages": stages, "hard": self.hard, "tags": self.tags, "classes": self.classes}, arrays

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        stages = []
        for number, stage in enumerate(settings["stages"]):
            prefix = f"{number}."
            own = {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
            stages.append(Stage(**{**stage, "model": SingleModel.restore(stage["model"], own)}))
        cascade = cls(stages, hard=settings["hard"])
        cascade.prepare(settings["tags"], settings["classes"])
        cascade.report = {"stages": {stage.name: stage.model.report for stage in stages}}
        return cascade

    def _chain(self) -> list[Stage]:
        faults = [name for name in self.classes if name not in (NORMAL, RECOVERING)]
        return [
            *opening_stages(faults, self.model),
            *(self._asking_for(name, faults[number + 1 :]) for number, name in enumerate(faults[:-1])),
        ]

    def _asking_for(self, name: str, others: list[str]) -> Stage:
        own, taken = name, {ABNORMAL, *(stage.name for stage in self.stages)}
        while own in taken:
            own += "′"
        return Stage(own, f"Is it {name}?", [name], others, deepcopy(self.model))

    def _gather_terms(self) -> None:
        """The cascade's features are all those of its stages, each once."""
        for stage in self.stages:
            stage.model.prepare(self.tags, ["no", "yes"])
        self.terms = list(dict.fromkeys(term for stage in self.stages for term in stage.model.terms))
        places = {term: place for place, term in enumerate(self.terms)}
        self._columns = {stage.name: [places[term] for term in stage.model.terms] for stage in self.stages}

    def _own(self, stage: Stage, x: Floats) -> Floats:
        return x[:, self._columns[stage.name]] if self.terms else x


def opening_stages(faults: Sequence[str], model: SingleModel) -> list[Stage]:
    """Is anything wrong, and if not, is the plant still on its way back?"""
    return [
        Stage(ABNORMAL, "Is anything abnormal?", list(faults), [NORMAL, RECOVERING], deepcopy(model)),
        Stage(RECOVERING, "Is it still settling?", [RECOVERING], [NORMAL], deepcopy(model)),
    ]
