"""One stream of rows under a monitor: verdicts on its samples, and its events and shifts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.budget import LI, Budget, K
from plantwatch.core.detection.events.episodes import Episode, ShiftEpisode
from plantwatch.core.detection.events.shared import LentCases
from plantwatch.core.detection.events.stream import DefaultStream
from plantwatch.core.detection.inputs import MOST_FALSE_EVENTS, MOST_K, positive_number, whole_number
from plantwatch.core.detection.model import BAD_DATA_CODE, SHIFTED_CODE, UNKNOWN_CODE, Model
from plantwatch.core.detection.paper.model import PaperModel
from plantwatch.core.detection.paper.stream import PaperStream
from plantwatch.core.detection.scoring.intake import Gaps, Intake, Taken
from plantwatch.core.detection.storage import from_bytes, to_bytes
from plantwatch.core.detection.verdicts import Verdicts, WatchSetting
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats, Marks, joined

if TYPE_CHECKING:
    from plantwatch.core.detection.monitor import Monitor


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


@dataclass
class WatchState:
    """All that a watch remembers."""

    intake: Intake
    stream: DefaultStream | PaperStream
    last: Verdicts
    """On the last row that passed the intake. A row that does not pass starts from it."""
    unknown: Marks
    """Which of the last k rows were."""
    previous: Floats | None = None
    dead: Marks | None = None

    @classmethod
    def start(cls, model: Model | PaperModel, first_row: int = 0) -> WatchState:
        stream = DefaultStream.start(model) if isinstance(model, Model) else PaperStream.start(model)
        intake, zero = Intake.start(model.baseline), np.zeros(1, int)
        intake.skipped = first_row
        chances, place = np.eye(1, len(model.classes)), np.zeros((1, len(model.view.plane)))
        return cls(
            intake, stream, Verdicts(zero, zero, np.zeros(1), np.zeros(1), chances, place), np.empty(0, bool)
        )


class Watch:
    """However the rows are split into pushes, and across a snapshot, the result is the same."""

    def __init__(
        self, model: Model | PaperModel, snapshot: bytes | None = None, explains: bool = True
    ) -> None:
        """A snapshot must come from a watch of the same model. One that cannot be read raises InputError.

        Unless it `explains`, events and shifts come without their tags, and sooner.
        """
        self._model, self._explains = model, explains
        self._state = (
            WatchState.start(model) if snapshot is None else from_bytes(snapshot, WatchState, "snapshot")
        )
        if (self._state.last.chances.shape[1], self._state.intake.before.shape[1]) != (
            len(model.classes),
            len(model.tags),
        ):
            raise InputError("The snapshot is of another model.")
        self.tune(K, LI, 1.0)

    def tune(self, k: int, li: float, false_events_per_week: float, period_s: float | None = None) -> None:
        """Go on with another window or budget. The period is that of the training rows by default."""
        model, k, li = self._model, whole_number("k", k, 1, MOST_K), positive_number("Li", li, 100)
        period_s = period_s or model.period_s or 1.0
        self._per_week = positive_number("The alert budget", false_events_per_week, MOST_FALSE_EVENTS)
        self.budget: Budget = model.calibration.budget(self._per_week, period_s, k, li, model.rules)
        self._setting: WatchSetting[Any] = WatchSetting(
            model,
            k,
            li,
            self.budget.thresholds,
            period_s,
            model.rules.settling_rows(period_s),
            self._explains,
        )

    def borrow(self, lent: LentCases) -> None:
        """Go on with these cases of other plants. They may name an open event, or take its name away."""
        if lent is not self._model.lent:
            self._model = self._model.borrowing(lent)
            self._setting = replace(self._setting, model=self._model)
        self._state.stream.borrow(self._setting.model)

    @property
    def rows(self) -> int:
        """So far, skipped ones included: the number that the next row gets."""
        return self._state.intake.rows + self._state.intake.skipped

    @property
    def open(self) -> list[Episode]:
        """The open events, the oldest first. They go on changing."""
        return self._state.stream.open

    @property
    def shift(self) -> ShiftEpisode | None:
        return self._state.stream.shift

    def push(self, values: Floats) -> Scores:
        """Judge the next rows (rows, tags), in which NaN marks a bad value."""
        values, model, state, k = np.asarray(values, float), self._model, self._state, self._setting.k
        if values.shape[1:] != (len(model.tags),):
            raise InputError(f"Expected rows of {len(model.tags)} tags, not the shape {values.shape}.")
        judged = self.judge(values)
        unknown = np.concatenate((np.zeros(k, bool), state.unknown, judged.label == UNKNOWN_CODE))[
            -k - len(values) :
        ]
        state.unknown, counts = unknown[-k:], unknown.cumsum()
        return Scores(
            model.names[judged.label],
            model.names[judged.closest],
            judged.novelty,
            judged.confidence,
            100 * (counts[k:] - counts[: len(values)]) / k,
            model.view.show(judged.places, judged.novelty),
            [] if state.dead is None else [model.tags[tag] for tag in np.flatnonzero(state.dead)],
        )

    def judge(self, values: Floats) -> Verdicts:
        """Like `push`, without what only a page needs."""
        state = self._state
        if not len(values):
            return state.last.of(slice(0))
        signals, state.previous = self._model.roles.signals(values, state.previous), values[-1:]
        if len(signals) == 1:
            return self._judge(signals)
        return joined([self._judge(signals[rows]) for rows in state.intake.pieces(len(signals))])

    def skip(self, rows: int) -> None:
        """So many rows never came. Events outlast a short gap, and a shift any."""
        self._state.intake.skipped += rows
        self._state.previous = None
        self._state.stream.pause(self.rows - 1, self._setting)

    def dismiss(self, raised: int) -> None:
        """Close the event that was raised at this row, and take the plant as it stands."""
        self._state.stream.dismiss(raised)

    def take_closed(self) -> list[Episode]:
        """The events that have ended since the last call, in the order in which they did."""
        return self._state.stream.take_closed()

    def take_closed_shifts(self) -> list[ShiftEpisode]:
        return self._state.stream.take_closed_shifts()

    def finish(self) -> None:
        """The stream ends here: close what is open."""
        self._state.stream.finish()

    def switch(self, monitor: Monitor, recent: Floats) -> None:
        """Go on with another model of the same tags, warmed on the rows (rows, tags) that were pushed last.

        Open events stay open, and are named anew.
        """
        model, old = monitor.model, self._state
        if model.tags != self._model.tags or type(model) is not type(self._model):
            raise InputError("A watch can only switch to a model with the same tags and method.")
        model = model.borrowing(self._model.lent) if self._model.lent.cases else model
        recent = np.asarray(recent, float).reshape(-1, len(model.tags))
        self._model, self._state = model, WatchState.start(model, self.rows - len(recent))
        self.tune(self._setting.k, self._setting.li, self._per_week, self._setting.period_s)
        signals, state = model.roles.signals(recent), self._state
        taken = list(state.intake.take_all(signals, model.baseline, model.rules, model.jumps))
        state.stream = old.stream.switched(taken, self._setting)
        state.unknown, state.previous = old.unknown, old.previous

    def snapshot(self) -> bytes:
        """All that `Monitor.watch` needs to go on from here."""
        self._state.stream.tidy()
        return to_bytes(self._state)

    def _judge(self, signals: Floats) -> Verdicts:
        model, state, last = self._model, self._state, self._state.last
        taken = state.intake.take(signals, model.baseline, model.rules, model.jumps)
        state.dead = taken.gaps.dead[-1] if taken.gaps else None
        if len(taken.rows):
            state.last = state.stream.judge(taken, self._setting)
        judged = state.last
        if taken.arrived is not None:
            state.stream.pause(self.rows - 1, self._setting)
            judged = self._of_all_rows(taken, taken.arrived, last)
        return self._with_bad_data(judged, taken.gaps) if taken.gaps else judged

    def _of_all_rows(self, taken: Taken, arrived: Floats, last: Verdicts) -> Verdicts:
        """A held row is unknown if it is plainly abnormal."""
        model, numbers = self._model, np.arange(self.rows - len(arrived), self.rows)
        judged = joined([last.of(slice(-1, None)), self._state.last])
        judged = judged.of(taken.known.searchsorted(numbers, "right"))
        is_held = np.ones(len(numbers), bool)
        is_held[taken.known - numbers[0]] = False
        if np.count_nonzero(is_held := is_held & (judged.label <= 0)):
            beyond = model.beyond(arrived[is_held])
            wild = is_held.nonzero()[0][beyond > 0]
            judged.label[wild], judged.novelty[wild] = UNKNOWN_CODE, 1 + beyond[beyond > 0]
        return judged

    def _with_bad_data(self, judged: Verdicts, gaps: Gaps) -> Verdicts:
        """With a dead tag, nothing is plainly normal."""
        label, seeing = judged.label, ~gaps.blind
        is_quiet = (label == 0) | (label == self._model.recovering) | (label == SHIFTED_CODE)
        return judged._replace(
            label=np.where(gaps.blind | (gaps.dead.any(axis=1) & is_quiet), BAD_DATA_CODE, label),
            novelty=judged.novelty * seeing,
            confidence=judged.confidence * seeing,
        )
