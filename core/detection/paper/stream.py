"""The paper's method on one stream: the gate, the classifier, and a sliding window of k samples."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.events.episodes import Episode, ShiftEpisode
from plantwatch.core.detection.events.explanation import explain
from plantwatch.core.detection.events.signature import Onset, clearest
from plantwatch.core.detection.model import UNKNOWN_CODE
from plantwatch.core.detection.paper.cluster import in_cluster
from plantwatch.core.detection.paper.model import PaperModel
from plantwatch.core.detection.scoring.chances import Chances
from plantwatch.core.detection.scoring.intake import Taken
from plantwatch.core.detection.verdicts import Verdicts, WatchSetting
from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL, RECOVERING, UNKNOWN

CLOSING = 1 / 3  # of Li: an event that opened at 60% ends below 20%


class Sample(NamedTuple):
    row: int
    label: str
    closest: str
    confidence: float
    values: Floats
    place: Floats

    @property
    def is_abnormal(self) -> bool:
        return self.label not in (NORMAL, RECOVERING)


@dataclass
class PaperStream:
    """An event opens when Li percent of the last k samples are abnormal, and the unknown ones cluster."""

    chances: Chances
    window: deque[Sample] = field(default_factory=deque)
    abnormal: int = 0
    ended: int = -1
    members: list[Sample] = field(default_factory=list)
    """The first samples of the open event."""
    open: list[Episode] = field(default_factory=list)
    closed: list[Episode] = field(default_factory=list)
    shift: ShiftEpisode | None = None

    @classmethod
    def start(cls, model: PaperModel) -> Self:
        return cls(Chances.start(model))

    def judge(self, taken: Taken, setting: WatchSetting[PaperModel]) -> Verdicts:
        model, gate = setting.model, setting.model.paper_gate
        places, values = gate.place(taken.z), model.baseline.in_units(taken.z)
        chances, novelty = (
            self.chances.of(model, places, values),
            gate.reference.factor(places) / gate.reference.limits[0],
        )
        closest, confidence = chances.argmax(axis=1), chances.max(axis=1)
        label = np.where(novelty > 1, UNKNOWN_CODE, closest)
        columns = (
            taken.rows.tolist(),
            model.names[label],
            model.names[closest],
            confidence.tolist(),
            values,
            places,
        )
        for sample in map(Sample, *columns):
            self._add(sample, setting)
        return Verdicts(label, closest, novelty, confidence, chances, places)

    def pause(self, number: int, setting: WatchSetting[PaperModel]) -> None:
        if self.open and number - self.open[0].last > setting.k:
            self.finish()

    def dismiss(self, raised: int) -> None:
        if self.open and self.open[0].raised == raised:
            self.finish()

    def take_closed(self) -> list[Episode]:
        closed, self.closed = self.closed, []
        return closed

    def take_closed_shifts(self) -> list[ShiftEpisode]:
        return []

    def finish(self) -> None:
        if self.open:
            self.closed.append(self.open.pop())
            self.ended = self.closed[-1].last

    def tidy(self) -> None:
        """Nothing here grows a row at a time."""

    def borrow(self, model: PaperModel) -> None:
        """The paper's method names by its classifier alone."""

    def switched(self, recent: list[Taken], setting: WatchSetting[PaperModel]) -> Self:
        return self

    def _add(self, sample: Sample, setting: WatchSetting[PaperModel]) -> None:
        model, needed = setting.model, setting.li * setting.k / 100
        self.window.append(sample)
        self.abnormal += sample.is_abnormal
        while len(self.window) > setting.k:
            self.abnormal -= self.window.popleft().is_abnormal
        if not self.open:
            if (
                sample.is_abnormal
                and self.abnormal >= needed
                and len(members := self._pattern(model)) >= needed
            ):
                self.open, self.members = [Episode(members[0].row, members[-1].row, sample.row)], members
                self._describe(model)
        elif self.abnormal < CLOSING * needed:
            self.finish()
        elif sample.is_abnormal and (members := self._pattern(model)) and members[-1] is sample:
            self.open[0].last = sample.row
            if len(self.members) < model.rules.ages[-1]:
                self.members.append(sample)
                self._describe(model)

    def _pattern(self, model: PaperModel) -> list[Sample]:
        """The abnormal samples since the last event, without those that the cluster test calls outliers."""
        samples = [sample for sample in self.window if sample.row > self.ended and sample.is_abnormal]
        places = np.array([sample.place for sample in samples if sample.label == UNKNOWN])
        is_member = iter(in_cluster(places, model.paper_gate.spacing))
        return [sample for sample in samples if sample.label != UNKNOWN or next(is_member)]

    def _describe(self, model: PaperModel) -> None:
        episode, members = self.open[0], self.members
        episode.label = Counter(each.label for each in members).most_common(1)[0][0]
        commonest = Counter(each.closest for each in members).most_common(1)[0][0]
        episode.closest = commonest if episode.label == UNKNOWN else episode.label
        episode.confidence = float(
            np.mean([each.confidence * (each.closest == episode.closest) for each in members])
        )
        rows = np.array([each.values for each in members])
        onset = Onset(rows[:0], rows, np.zeros(len(model.tags), bool))
        departure = clearest(model.signatures.departures(model.baseline, model.rules, onset))
        episode.signature, episode.evidence = departure.signature().tolist(), explain(model, onset, departure)
