"""Play, pause, step and speed, for sources that run on a clock of their own."""

from plantwatch.core.errors import InputError

FASTEST = 100_000.0
MOST_ROWS_AT_ONCE = 500


class Pace:
    def __init__(self, period_s: float, speed: float = 1.0) -> None:
        self.period_s = period_s
        self.playing = True
        self.speed = speed
        """Plant seconds per second."""
        self._owed = 0.0
        self._last: float | None = None

    def set_speed(self, speed: float) -> None:
        if not 0 < speed <= FASTEST:
            raise InputError(f"The speed must be above 0 and at most {FASTEST:,.0f}.")
        self.speed = speed

    def skip(self, rows: int) -> None:
        """Run that many rows as fast as they can be scored, also while paused."""
        if not 0 < rows <= FASTEST:
            raise InputError(f"Skip between 1 and {FASTEST:,.0f} samples at a time.")
        self._owed += rows

    def due(self, now: float) -> int:
        """The rows to give now."""
        if self.playing and self._last is not None:
            # Neither a jump of the clock nor a speed that the machine cannot hold runs up a debt.
            earned = min(max(now - self._last, 0.0), 5.0) * self.speed / self.period_s
            self._owed = min(self._owed + earned, max(self._owed, MOST_ROWS_AT_ONCE))
        self._last = now
        rows = min(int(self._owed), MOST_ROWS_AT_ONCE)
        self._owed -= rows
        return rows
