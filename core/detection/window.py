"""The sliding window of k samples that turns verdicts on samples into episodes."""

from collections import deque
from itertools import accumulate

import numpy as np

from plantwatch.core.detection.cluster import in_cluster
from plantwatch.core.detection.episodes import Episode, Sample, Tally
from plantwatch.core.states import NORMAL, RECOVERING, UNKNOWN

CLOSING = 1 / 3  # of Li: an episode that opened at 60% ends below 20%
DEADBAND = 0.8  # as a novelty
REST_WINDOWS = (6, 60)  # the least and the most that a marginal episode waits for its return
TAKEOVER_ROWS = 50  # in a row with another label, which start an episode of their own
SUDDEN_ROWS, SUDDEN_NOVELTY = 5, 1.8


class Window:
    """An episode opens when Li percent of the last k samples are abnormal and form a pattern."""

    def __init__(self, k: int, li: float, spacing: float | None) -> None:
        self.k, self.li = k, li
        self.spacing = spacing
        """The yardstick of the cluster test, or None where the samples come with their outliers marked."""
        self.closed: list[Episode] = []
        self._samples: deque[Sample] = deque()
        self._unknown = self._abnormal = self._firm = 0
        self._ended = -1
        self._tally: Tally | None = None
        self._resting = False
        self._streak: list[Sample] = []
        self._before_streak = Tally(0, 0, [])

    @property
    def open(self) -> Episode | None:
        return self._tally.episode() if self._tally else None

    def add(self, sample: Sample) -> float:
        """Gives the AOP: the percentage of the window that is unknown."""
        self._samples.append(sample)
        self._count(sample, 1)
        while len(self._samples) > self.k:
            self._count(self._samples.popleft(), -1)
        if self._tally and not self._resting:
            self._go_on(self._tally, self._tested()[-1] if self.spacing and sample.is_abnormal else sample)
        elif sample.is_abnormal and self._is_enough(self._firm):
            self._try_to_open(sample.row)
        elif self._tally and sample.row - self._tally.last > self._longest_rest(self._tally):
            self._close(self._tally)
        return 100 * self._unknown / self.k

    def finish(self) -> None:
        if self._tally:
            self._close(self._tally)
        self._samples.clear()
        self._unknown = self._abnormal = self._firm = 0

    def _count(self, sample: Sample, sign: int) -> None:
        self._unknown += sign * (sample.label == UNKNOWN)
        if sample.is_abnormal:
            self._abnormal += sign
            self._firm += sign * (not sample.echo)

    def _is_enough(self, samples: float) -> bool:
        return 100 * samples >= self.li * self.k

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
        if not self._is_enough(sum(sample.is_abnormal for sample in samples)):
            return
        if self.spacing is None:
            samples = _from_onset(samples)
        first = samples[0] if self.spacing is None else next(each for each in samples if each.is_abnormal)
        tally = Tally(first.row, row, samples)
        if self._tally and tally.is_marginal:
            tally = self._tally
            for sample in samples:
                tally.add(sample)
        elif self._tally:
            self._close(self._tally)
        self._tally, self._streak, self._resting = tally, [], False

    def _go_on(self, tally: Tally, sample: Sample) -> None:
        if sample.is_abnormal and self.spacing is None:
            if not self._streak or self._streak[0].label != sample.label:
                self._streak, self._before_streak = [], tally.copy()
            if len(self._streak) < TAKEOVER_ROWS:
                self._streak.append(sample)
                if len(self._streak) == TAKEOVER_ROWS and _takes_over(self._streak, self._before_streak):
                    self._close(self._before_streak)
                    tally = self._tally = Tally(self._streak[0].row, sample.row, self._streak[:-1])
        tally.add(sample)
        # The start of a tail may pass for several things in turn, and is still the same event.
        is_early_tail = sample.label == RECOVERING and sample.row - tally.last < 2 * self.k
        # An alarm's deadband: a signal that hovers at its limit is one event, not a string of them.
        is_hovering = self.spacing is None and sample.label == NORMAL and sample.novelty > DEADBAND
        if self._is_enough(self._abnormal / CLOSING) or is_early_tail or is_hovering:
            return
        if self.spacing is None and tally.is_marginal:
            self._ended, self._resting = tally.last, True
        else:
            self._close(tally)

    def _longest_rest(self, tally: Tally) -> int:
        """A drift that swings with the load crosses its limit again and again, and is one episode."""
        shortest, longest = (windows * self.k for windows in REST_WINDOWS)
        return min(max(tally.last - tally.first, shortest), longest)

    def _close(self, tally: Tally) -> None:
        self.closed.append(tally.episode())
        self._ended, self._tally, self._resting = tally.last, None, False


def _from_onset(samples: list[Sample]) -> list[Sample]:
    """Without stray flags ahead of the pattern, but with the jump that a sudden change begins with."""
    leads = list(accumulate(2 if sample.is_abnormal else -1 for sample in reversed(samples)))
    start = len(samples) - 1 - int(np.argmax(leads))
    return samples[start - 1 if start and samples[start - 1].outlier else start :]


def _takes_over(streak: list[Sample], tally: Tally) -> bool:
    """Whether something else has begun during a known event.

    A fault that slowly outgrows its examples is still that fault, so the unknown must come suddenly.
    """
    label, before = streak[0].label, tally.label
    is_sudden = max(sample.novelty for sample in streak[:SUDDEN_ROWS]) > SUDDEN_NOVELTY
    return before not in (label, UNKNOWN) and (label != UNKNOWN or is_sudden)
