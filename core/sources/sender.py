"""What a tag's readings reveal of their sender: how its clock stands to ours, and how often it reports."""

import math

SLOWEST_GUESS_S = 120.0
"""A sender may be this slow without having shown that it is regular."""
INTERVALS = 3
REGULAR = 1.25
"""Times the shortest interval, within which the next must lie for that."""


class Sender:
    """Times are seconds since 1970: `stamp` on the sender's clock, all others on ours."""

    def __init__(self, period_s: float) -> None:
        self.pace_s = period_s
        """The usual time from one reading to the next. At least the period."""
        self.behind_s = 0.0
        """How far its clock has been found to be behind ours."""
        self._period_s = period_s
        self._intervals: tuple[float, ...] = ()
        self._prompt_ones = 0
        self._heard = -math.inf
        self._stamp = -math.inf
        self._previous = (math.nan, math.nan)
        self._stray: tuple[float, float] | None = None

    def place(
        self, value: float, stamp: float | None, now: float, patience_s: float
    ) -> tuple[str, float | None]:
        """A reading's fate ("good", "late", "duplicate") and time. No time if a newer one has been here."""
        if stamp is None:
            return "good", now
        previous_stamp, previous_value = self._previous
        self._previous = (stamp, value)
        if stamp == previous_stamp:
            if value == previous_value or (math.isnan(value) and math.isnan(previous_value)):
                return "duplicate", now if stamp >= self._stamp else None  # it still stands
            if stamp >= self._stamp:
                return "good", now  # a coarse or stopped clock
        age_s = now - stamp - self.behind_s
        if abs(age_s) <= patience_s and stamp > self._stamp:
            self._stray = None
        elif self._clock_differs(stamp, now, patience_s):
            self.behind_s, self._stray, age_s = now - stamp, None, 0.0
        elif stamp <= self._stamp:
            return "late", None
        elif age_s < 0:
            return "good", now  # one stamp from the future must not make all that follow look old
        self._stamp = stamp
        return "good" if age_s <= patience_s else "late", now - max(age_s, 0.0)

    def _clock_differs(self, stamp: float, now: float, patience_s: float) -> bool:
        """Stray stamps that advance in step with our clock are another clock. A backlog comes faster."""
        if self._stray is not None:
            first_stamp, first_arrival = self._stray
            waited_s = now - first_arrival
            if abs(stamp - first_stamp - waited_s) <= max(waited_s, self._period_s) / 2:
                return waited_s >= patience_s / 2
        self._stray = (stamp, now)
        return False

    @property
    def paced(self) -> bool:
        """Whether `pace_s` has been seen, and is not merely the period."""
        return bool(self._intervals)

    def hear(self, now: float) -> None:
        """Learn the pace from the last three intervals, so that one outage teaches nothing."""
        interval_s = now - self._heard
        if 0 <= interval_s < self._period_s / 2:
            return
        self._heard = now
        is_prompt = 0 < interval_s <= REGULAR * self._period_s
        self._prompt_ones = self._prompt_ones + 1 if is_prompt else 0
        if self._prompt_ones > INTERVALS:  # as nearly all are: they would teach nothing new
            return
        if 0 < interval_s < math.inf:
            self._intervals = (*self._intervals, interval_s)[-INTERVALS:]
            ranked = sorted(self._intervals)
            if len(ranked) > 1 and ranked[1] <= REGULAR * ranked[0]:
                usual_s = ranked[1]
            elif (usual_s := ranked[(len(ranked) - 1) // 2]) > SLOWEST_GUESS_S:
                usual_s = SLOWEST_GUESS_S
            self.pace_s = usual_s if usual_s > self._period_s else self._period_s
