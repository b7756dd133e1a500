"""The pace of a stream that is held, as by the tour."""

from plantwatch.core.sources.pace import Pace


class Rationed(Pace):
    """Pauses when the rows that are `left` have been given. No button of a page takes it further."""

    def __init__(self, period_s: float) -> None:
        super().__init__(period_s)
        self.left = 0

    def due(self, now: float) -> int:
        rows = min(super().due(now), self.left)
        self.left -= rows
        if not self.left:
            self.playing, self._owed = False, 0.0
        return rows

    def hurry(self) -> None:
        self._owed = float(self.left)
