"""The sliding window of k samples that turns verdicts on samples into episodes."""

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.cluster import in_cluster
from plantwatch.core.samples import Floats
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, UNKNOWN

CLOSING = 1 / 3  # of Li: an episode that opened at 60% ends below 20%
QUIET = (NORMAL, RECOVERING, BAD_DATA)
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
    confidence: float
    outlier: bool
    departure: Floats
    place: Floats


class Window:
    """An episode opens when Li percent of the last k samples are abnormal and form a pattern."""

    def __init__(self, k: int, li: float, spacing: float | None) -> None:
        self.k, self.li = k, li
        self.spacing = spacing
        """The yardstick of the cluster test, or None where the samples come with their outliers marked."""
        self.closed: list[Episode] = []
        self._samples: deque[Sample] = deque()
        self._unknown = self._abnormal = 0
        self._ended = -1
        self._tally: _Tally | None = None

    @property
    def open(self) -> Episode | None:
        return self._tally.episode() if self._tally else None

    def add(self, sample: Sample) -> float:
        """Gives the AOP: the percentage of the window that is unknown."""
        self._samples.append(sample)
        self._count(sample, 1)
        while len(self._samples) > self.k:
            self._count(self._samples.popleft(), -1)
        share = 100 * self._abnormal / self.k
        if self._tally:
            self._tally.add(self._tested()[-1] if self.spacing and sample.label == UNKNOWN else sample)
            if share < CLOSING * self.li:
                self._close(self._tally)
        elif share >= self.li and _is_abnormal(sample):
            self._try_to_open(sample.row)
        return 100 * self._unknown / self.k

    def finish(self) -> None:
        if not self._tally and self._samples and 100 * self._abnormal >= self.li * self.k:
            self._try_to_open(self._samples[-1].row)
        if self._tally:
            self._close(self._tally)
        self._samples.clear()
        self._unknown = self._abnormal = 0

    def _count(self, sample: Sample, sign: int) -> None:
        self._unknown += sign * (sample.label == UNKNOWN)
        self._abnormal += sign * _is_abnormal(sample)

    def _tested(self) -> list[Sample]:
        """The samples since the last episode, with their outliers marked."""
        samples = [sample for sample in self._samples if sample.row > self._ended]
        if self.spacing is not None:
            unknown = [at for at, sample in enumerate(samples) if sample.label == UNKNOWN]
            members = in_cluster(np.array([samples[at].place for at in unknown]), self.spacing)
            for at, is_member in zip(unknown, members, strict=True):
                samples[at] = samples[at]._replace(outlier=not is_member)
        return samples

    def _try_to_open(self, row: int) -> None:
        samples = self._tested()
        # Stray flags ahead of the pattern are no part of it: start where the abnormal rows begin to prevail.
        leads = list(accumulate(2 if _is_abnormal(sample) else -1 for sample in reversed(samples)))
        if 100 * sum(map(_is_abnormal, samples)) < self.li * self.k:
            return
        start = len(samples) - 1 - int(np.argmax(leads)) if self.spacing is None else 0
        while start and samples[start - 1].outlier:  # a sudden change begins with a jump
            start -= 1
        samples = samples[start:]
        first = next(s for s in samples if _is_abnormal(s) or (self.spacing is None and s.outlier))
        self._tally = _Tally(first.row, row)
        for sample in samples:
            self._tally.add(sample)

    def _close(self, tally: "_Tally") -> None:
        self.closed.append(tally.episode())
        self._ended, self._tally = tally.last, None


def _is_abnormal(sample: Sample) -> bool:
    return sample.label not in QUIET and not sample.outlier


class _Tally:
    """What is kept of an open episode, however long it lasts."""

    def __init__(self, first: int, raised: int) -> None:
        self.first, self.last, self.raised = first, first, raised
        self._labels: Counter[str] = Counter()
        self._closest: Counter[str] = Counter()
        self._confidence: dict[str, float] = {}
        self._outliers: list[int] = []
        self._departure: Floats | float = 0.0

    def add(self, sample: Sample) -> None:
        if sample.outlier and len(self._outliers) < MOST_OUTLIERS:
            self._outliers.append(sample.row)
        if _is_abnormal(sample):
            self.last = sample.row
            self._labels[sample.label] += 1
            self._closest[sample.closest] += 1
            self._confidence[sample.closest] = self._confidence.get(sample.closest, 0) + sample.confidence
            self._departure = self._departure + sample.departure

    def episode(self) -> Episode:
        label = self._labels.most_common(1)[0][0]
        closest = label
        if label == UNKNOWN:
            closest = max(self._closest, key=lambda name: (name != RECOVERING, self._closest[name]))
        rows = self._labels.total()
        confidence = self._confidence[closest] / (rows if label == UNKNOWN else self._closest[closest])
        signature = np.divide(self._departure, rows).tolist()
        return Episode(
            self.first, self.last, self.raised, label, closest, confidence, list(self._outliers), signature
        )
