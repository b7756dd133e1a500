"""The state of one stream: verdicts on its samples, and the episodes that they add up to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.episodes import Episode, Sample
from plantwatch.core.detection.inputs import positive_number, whole_number
from plantwatch.core.detection.scoring import Scorer
from plantwatch.core.detection.window import Window
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats

if TYPE_CHECKING:
    from plantwatch.core.detection.monitor import Monitor

MOST_K = 100_000


@dataclass(frozen=True)
class Scores:
    """An entry for each row that was pushed."""

    label: NDArray[np.object_]
    closest: NDArray[np.object_]
    novelty: Floats
    confidence: Floats
    aop: Floats
    """The percentage of the last k samples that are unknown."""
    view: Floats
    """(rows, 2) the place in `Monitor.boundary()`."""
    masked: list[str]
    """The tags that are dead at the last row, and worked around."""


class Watch:
    """However the rows are split into pushes, the result is the same."""

    def __init__(self, monitor: Monitor) -> None:
        self.rows = 0
        self._scorer = Scorer(monitor.model, detailed=True)
        self._window = Window(monitor.k, monitor.li, monitor.model.gate.spacing)

    @property
    def k(self) -> int:
        return self._window.k

    @k.setter
    def k(self, k: int) -> None:
        self._window.k = whole_number("k", k, 1, MOST_K)

    @property
    def li(self) -> float:
        return self._window.li

    @li.setter
    def li(self, li: float) -> None:
        self._window.li = positive_number("Li", li, 100)

    @property
    def open(self) -> Episode | None:
        return self._window.open

    def push(self, values: Floats) -> Scores:
        """Judge the next rows (rows, tags), in which NaN marks a bad value."""
        values, model = np.asarray(values, float), self._scorer.model
        if values.shape[1:] != (len(model.tags),):
            raise InputError(f"Expected rows of {len(model.tags)} tags, not the shape {values.shape}.")
        scored = self._scorer.score(values)
        label, closest = model.names[scored.label], model.names[scored.closest]
        samples = map(
            Sample,
            range(self.rows, self.rows + len(values)),
            label,
            closest,
            scored.novelty.tolist(),
            scored.confidence.tolist(),
            scored.outlier.tolist(),
            scored.echo.tolist(),
            scored.departure,
            scored.place,
        )
        aop = np.array([self._window.add(sample) for sample in samples])
        view = model.view.show(scored.place, scored.closest, scored.novelty)
        self.rows += len(values)
        return Scores(
            label,
            closest,
            scored.novelty,
            scored.confidence,
            aop,
            view,
            self._scorer.masked,
        )

    def take_closed(self) -> list[Episode]:
        """The episodes that have ended since the last call."""
        closed, self._window.closed = self._window.closed, []
        return closed

    def finish(self) -> None:
        """The stream breaks off here: close the open episode, and forget the past."""
        self._window.finish()
        self._scorer = Scorer(self._scorer.model, detailed=True)

    def switch(self, monitor: Monitor, recent: Floats) -> None:
        """Go on with another model, warmed on the rows (rows, tags) that were pushed last."""
        if monitor.tags != self._scorer.model.tags:
            self._window.finish()
        self._scorer = Scorer(monitor.model, detailed=True)
        self._scorer.score(np.asarray(recent, float).reshape(-1, len(monitor.tags)))
        self._window.spacing = monitor.model.gate.spacing
