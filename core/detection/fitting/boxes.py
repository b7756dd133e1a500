"""Finds the classes whose box describes the day of the example, and not the fault.

That happens where a plant had crept before the example. The rows before the onset are then outside
normal operation, or even in the box.
"""

import numpy as np

from plantwatch.core.detection.events.signature import FROM_BEFORE
from plantwatch.core.detection.fitting.signatures import Example
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.intake import Intake, Taken
from plantwatch.core.detection.scoring.scorer import Scorer
from plantwatch.core.samples import Marks

CONTEXT_ROWS = 160
MOST_STRAYS = 0.2  # of the rows before a class's onsets


def vague_boxes(model: Model, lessons: Lessons, examples: list[Example]) -> list[int]:
    strays: dict[int, list[Marks]] = {}
    for example in examples:
        if example.origin == FROM_BEFORE:
            rows = lessons.runs[example.run][: example.first][-CONTEXT_ROWS:]
            intake = Intake.start(model.baseline)
            if parts := list(intake.take_all(rows, model.baseline, model.rules)):
                scored = Scorer.start(model).score(_as_one(parts), model)
                is_own = (scored.claim == example.code) | ((scored.claim == 0) & (scored.outside > 1))
                strays.setdefault(example.code, []).append(is_own)
    return [code for code, marks in strays.items() if np.concatenate(marks).mean() > MOST_STRAYS]


def _as_one(parts: list[Taken]) -> Taken:
    """A stream begins in many small pieces, each of which costs a classifier as much as all together."""
    rows, known, z, frozen, tracks, lagged = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("rows", "known", "z", "frozen", "tracks", "lagged")
    )
    missing = np.vstack([np.zeros(p.z.shape, bool) if p.missing is None else p.missing for p in parts])
    return Taken(rows, known, z, frozen, missing if missing.any() else None, tracks, lagged, None, None)
