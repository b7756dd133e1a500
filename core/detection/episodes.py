"""An episode, and how its samples add up to it."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.samples import Floats
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, UNKNOWN

QUIET = (NORMAL, RECOVERING, BAD_DATA)
OPENING_ROWS, SIGNATURE_ROWS = 70, 30  # the abnormal rows that give an episode its name, and its signature
MARGINAL = 1.3  # as a mean novelty
MOST_OUTLIERS = 1000  # listed for one episode


@dataclass
class Episode:
    first: int
    """The first abnormal row. Rows count from the start of the Watch."""
    last: int
    """The last abnormal row, so far."""
    raised: int
    """The row at which it opened."""
    label: str
    closest: str
    confidence: float
    outliers: list[int] = field(default_factory=list)
    """Rows that are no part of its pattern."""
    signature: list[float] = field(default_factory=list)


class Sample(NamedTuple):
    row: int
    label: str
    closest: str
    novelty: float
    confidence: float
    outlier: bool
    echo: bool
    """Flagged only because the features remember earlier rows."""
    departure: Floats
    place: Floats

    @property
    def is_abnormal(self) -> bool:
        return self.label not in QUIET and not self.outlier


class Tally:
    """What is kept of an open episode, however long it lasts."""

    def __init__(self, first: int, raised: int, samples: Iterable[Sample]) -> None:
        self.first, self.last, self.raised = first, first, raised
        self._rows = 0
        self._novelty = 0.0
        self._labels: Counter[str] = Counter()
        self._opening: Counter[str] = Counter()
        self._closest: Counter[str] = Counter()
        self._confidence: dict[str, float] = {}
        self._outliers: tuple[int, ...] = ()
        self._departure: Floats | float = 0.0
        for sample in samples:
            self.add(sample)

    @property
    def label(self) -> str:
        """The known class that it began as, which a fault may outgrow. Or else its commonest label."""
        began_as = self._opening.most_common(1)[0][0]
        return self._labels.most_common(1)[0][0] if began_as == UNKNOWN else began_as

    @property
    def is_marginal(self) -> bool:
        """Whether it is unknown, and only just beyond the limits, as a slow drift is at first."""
        return self.label == UNKNOWN and self._novelty < MARGINAL * self._rows

    def add(self, sample: Sample) -> None:
        if sample.outlier and len(self._outliers) < MOST_OUTLIERS:
            self._outliers += (sample.row,)
        if not sample.is_abnormal:
            return
        self.last = sample.row
        self._rows += 1
        self._novelty += sample.novelty
        self._labels[sample.label] += 1
        self._closest[sample.closest] += 1
        self._confidence[sample.closest] = self._confidence.get(sample.closest, 0) + sample.confidence
        if self._rows <= OPENING_ROWS:
            self._opening[sample.label] += 1
        if self._rows <= SIGNATURE_ROWS:
            self._departure = self._departure + sample.departure

    def copy(self) -> Self:
        twin = copy.copy(self)
        vars(twin).update({name: part.copy() for name, part in vars(self).items() if isinstance(part, dict)})
        return twin

    def episode(self) -> Episode:
        closest = label = self.label
        if label == UNKNOWN:
            closest = max(self._closest, key=lambda name: (name != RECOVERING, self._closest[name]))
        confidence = self._confidence[closest] / (self._rows if label == UNKNOWN else self._closest[closest])
        signature = np.divide(self._departure, min(self._rows, SIGNATURE_ROWS)).tolist()
        return Episode(
            self.first, self.last, self.raised, label, closest, confidence, list(self._outliers), signature
        )
