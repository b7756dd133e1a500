"""What a monitor finds in a frame, in one pass: the verdict on each row, the events and the shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plantwatch.core.detection.events.episodes import Episode, ShiftEpisode
from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.detection.inputs import as_frame, tag_values
from plantwatch.core.detection.model import Knowledge
from plantwatch.core.detection.origin.record import signs_in
from plantwatch.core.detection.origin.signs import Origin, origin_from
from plantwatch.core.detection.scoring.baseline import chunks
from plantwatch.core.loops.naming import LoopTags, find_loops

PUSHED_ROWS = 4096


class Prediction(NamedTuple):
    """On one sample."""

    label: str
    closest: str
    novelty: float
    confidence: float


@dataclass(frozen=True)
class Event:
    start: Any
    """The index value of its first abnormal row."""
    end: Any
    """That of its last one."""
    label: str
    tags: list[str]
    """The most telling first."""
    closest: str
    raised: Any
    """The index value of the row at which it opened."""
    origin: Origin | None = None
    """Where it comes from. None if the evidence does not decide."""


@dataclass(frozen=True)
class Shift:
    """A stay outside what was taught, into which the plant has crept or settled."""

    start: Any
    end: Any
    tags: list[str]
    """Those that are outside, the farthest first."""
    raised: Any
    size: float
    """How far out it got, as a multiple of the limits."""


class FrameFindings:
    def __init__(self, watch: Watch, model: Knowledge, frame: pd.DataFrame) -> None:
        """The watch is a fresh one of that model."""
        self._model, self._values, self._index = model, tag_values(frame, model.tags), as_frame(frame).index
        self._codes, self._scores = np.empty((2, len(self._values)), int), np.empty((2, len(self._values)))
        for rows in chunks(len(self._values), PUSHED_ROWS):
            judged = watch.judge(self._values[rows])
            self._codes[:, rows] = judged.label, judged.closest
            self._scores[:, rows] = judged.novelty, judged.confidence
        watch.finish()
        self._events = sorted(watch.take_closed(), key=lambda each: each.raised)
        self._shifts = watch.take_closed_shifts()

    def samples(self) -> pd.DataFrame:
        columns = *self._model.names[self._codes], *self._scores
        return pd.DataFrame(dict(zip(Prediction._fields, columns, strict=True)), self._index)

    def events(self, loops: Sequence[LoopTags] | None = None) -> list[Event]:
        at, events = self._index, []
        loops = find_loops(self._model.tags) if loops is None else loops
        for each in self._events:
            tags, span = _tags(each), (at[each.first], at[each.last])
            later = signs_in(self._values, self._model.tags, each.first, each.last, tags, loops)
            origin = origin_from([*later.values(), *(evidence.sign for evidence in each.evidence)])
            events.append(Event(*span, each.label, tags, each.closest, at[each.raised], origin))
        return events

    def shifts(self) -> list[Shift]:
        at = self._index
        return [
            Shift(at[each.first], at[each.last], _tags(each), at[each.raised], each.size)
            for each in self._shifts
        ]


def _tags(episode: Episode | ShiftEpisode) -> list[str]:
    return [evidence.tag for evidence in episode.evidence]
