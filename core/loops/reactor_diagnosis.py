"""The cascade's answers as an operator's decision path, with a verdict and the next action."""

from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.learning.cascade import Cascade
from plantwatch.core.loops.reactor_training import CP, K01, STICTION, TUNING
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, UNKNOWN

STEADY_ROWS = 10
"""A verdict speaks for so many rows, so that it does not flicker."""

_WORDS = {
    NORMAL: ("The controller is healthy.", "Nothing needs doing."),
    RECOVERING: (
        "The loop is settling after a fault.",
        "Wait. It takes about a quarter of an hour.",
    ),
    STICTION: (
        "The feed valve sticks: the flow does not follow small moves of the controller.",
        "Have the valve and its positioner checked. Retuning the controller will not cure this.",
    ),
    TUNING: (
        "The valve and the model are sound, but the controller looks too short a way ahead.",
        "Lengthen the prediction horizon until it covers the settling time, about 40 samples.",
    ),
    CP: (
        "The model's heat capacity, Cp, no longer matches the mixture.",
        "Check what is being fed, then estimate Cp again. The rest of the model can stay.",
    ),
    K01: (
        "The model's rate of the main reaction, k01, no longer matches the reactor.",
        "Check the catalyst and the feed, then estimate k01 again. The rest of the model can stay.",
    ),
    UNKNOWN: (
        "This is like nothing that has been taught, so the questions cannot be trusted.",
        "Look at the signals, and name the event in the review.",
    ),
    BAD_DATA: (
        "Readings are missing or bad, so the controller cannot be judged.",
        "Check the instruments and the connection.",
    ),
}


@dataclass(frozen=True)
class Step:
    """One question of the path."""

    name: str
    question: str
    probability: float | None
    """Of yes, supposing that the question is reached. None on bad data."""
    answer: bool | None
    """The branch that leads to the verdict. None where the path does not pass this question."""
    yes: list[str]
    no: list[str]
    """The classes down each branch."""
    skipped: bool


@dataclass(frozen=True)
class Diagnosis:
    label: str
    """A class, "unknown" or "bad data"."""
    verdict: str
    action: str
    confidence: float | None
    """The cascade's probability of `label`, where that is a class."""
    steps: list[Step]


class Trained(Protocol):
    """What is needed of a `Monitor`."""

    @property
    def classifier(self) -> object: ...
    @property
    def memory(self) -> int: ...
    @property
    def tags(self) -> list[str]: ...
    def predict(self, frame: pd.DataFrame) -> pd.DataFrame: ...


def diagnose(monitor: Trained, recent: pd.DataFrame) -> Diagnosis:
    """The controller's health at the last row. Pass `monitor.memory` rows or more, if there are."""
    cascade = monitor.classifier
    if not isinstance(cascade, Cascade):
        raise InputError("This plant's model is not a cascade, so it has no decision path.")
    recent = recent.iloc[-(monitor.memory + STEADY_ROWS) :]
    labels = monitor.predict(recent)["label"].iloc[-STEADY_ROWS:] if len(recent) else pd.Series([BAD_DATA])
    values = recent[monitor.tags].ffill().dropna().to_numpy(float)
    if labels.iloc[-1] == BAD_DATA or not len(values):
        steps = [
            Step(s.name, s.question, None, None, s.yes, s.no, s.answer is not None) for s in cascade.stages
        ]
        return Diagnosis(BAD_DATA, *_WORDS[BAD_DATA], None, steps)

    label = str(labels[labels != BAD_DATA].iloc[::-1].value_counts().idxmax())  # the newer wins a tie
    features = cascade.describe(values, last=min(STEADY_ROWS, len(values)))
    answers = cascade.stage_probabilities(features).mean(axis=0, keepdims=True)
    chances = dict(zip(cascade.classes, cascade.combine(answers)[0].tolist(), strict=True))
    steps = []
    for stage, chance in zip(cascade.stages, answers[0].tolist(), strict=True):
        answer = label in stage.yes if label in stage.yes + stage.no else None
        steps.append(
            Step(stage.name, stage.question, chance, answer, stage.yes, stage.no, stage.answer is not None)
        )
    named = (
        f"This looks like “{label}”, which was named in a review.",
        "See how its earlier events were handled.",
    )
    return Diagnosis(label, *_WORDS.get(label, named), chances.get(label), steps)
