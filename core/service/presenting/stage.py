"""The demo plants while a tour has hold of them: each moves only by the rows that it is granted."""

from contextlib import suppress

from plantwatch.core.errors import InputError
from plantwatch.core.service.alerting.alarms import Alarms
from plantwatch.core.service.knowledge import demos
from plantwatch.core.service.running.feed import Feed
from plantwatch.core.service.running.monitoring import Monitoring
from plantwatch.core.sources.pace import Pace
from plantwatch.core.sources.simulation import Simulation
from plantwatch.core.states import NORMAL
from plantwatch.core.store.schema import Plant

HELD_AT_ROW = demos.WARM_ROWS + 30
"""A little past the rows that a demo starts with, since it may get a few more before the tour takes hold."""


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


class Stage:
    """Plants go by the names of their definitions."""

    def __init__(self, monitoring: Monitoring, alarms: Alarms, plant_ids: dict[str, int]) -> None:
        self.plant_ids = plant_ids
        self._monitoring, self._alarms = monitoring, alarms
        self._held: dict[str, tuple[Feed, Simulation, Rationed]] = {}

    def hold(self) -> None:
        """Take hold of the plants that have begun to run."""
        for name, plant_id in self.plant_ids.items():
            feed = self._monitoring.feeds.get(plant_id)
            if name not in self._held and feed and isinstance(feed.source, Simulation):
                with feed.lock:
                    pace = feed.source.pace = Rationed(feed.plant.period_s)
                    pace.left = max(HELD_AT_ROW - feed.rows, 0)
                    pace.hurry()
                self._held[name] = feed, feed.source, pace

    def feed(self, name: str) -> Feed | None:
        """None while the plant does not run."""
        self.hold()
        return self._held[name][0] if name in self._held else None

    def is_behind(self, plant: Plant) -> bool:
        """Whether the monitoring has yet to take up the plant's latest change."""
        followed = self._monitoring.plants.get(plant.id)
        return followed is None or followed.revision < plant.revision

    def grant(self, name: str, rows: int, seconds: float) -> None:
        feed, _, pace = self._held[name]
        with feed.lock:
            pace.set_speed(rows * pace.period_s / seconds)
            pace.left, pace.playing = rows, True
            pace.skip(1)  # so that the data is fresh at once

    def arrived(self, name: str, hurry: bool = False) -> bool:
        """Whether the granted rows have been scored and stored."""
        feed, _, pace = self._held[name]
        if self._monitoring.feeds.get(self.plant_ids[name]) is not feed:
            raise InputError("This demo plant was changed or removed during the tour.")
        if problem := feed.problem or self._monitoring.storage_problem:
            raise InputError(problem)
        with feed.lock:
            if hurry:
                pace.hurry()
            return not pace.left and feed.unsaved() is None

    def acknowledge(self, name: str, actor: str) -> None:
        self._alarms.check()
        for alarm in self._alarms.board.rehearsed:
            if alarm.plant_id == self.plant_ids[name]:
                with suppress(InputError):  # it has been acknowledged already
                    self._alarms.acknowledge(actor, alarm.latest.id)

    def play(self, playing: bool) -> None:
        for feed, _, pace in self._held.values():
            with feed.lock:
                pace.playing = playing and pace.left > 0

    def release(self) -> None:
        """Each plant is repaired, and runs on at its usual speed."""
        for name, (feed, source, pace) in self._held.items():
            with feed.lock:
                source.pace = Pace(pace.period_s, demos.definitions()[name].speed)
                source.pace.skip(1)
                feed.inject(NORMAL)
