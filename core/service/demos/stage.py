"""The demo plants while a tour has hold of them: each moves only by the rows that it is granted."""

from contextlib import suppress

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants import demos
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


class TourStage:
    """Plants go by the names of their definitions."""

    def __init__(self, monitoring: Monitoring, alarms: Alarms, plant_ids: dict[str, int]) -> None:
        self.plant_ids = plant_ids
        self._monitoring, self._alarms = monitoring, alarms
        self._held: dict[str, tuple[Stream, Simulation, Rationed]] = {}

    def hold(self) -> None:
        """Take hold of the plants that have begun to run."""
        for name, plant_id in self.plant_ids.items():
            stream = self._monitoring.streams.get(plant_id)
            if name not in self._held and stream and isinstance(stream.source, Simulation):
                with stream.lock:
                    pace = stream.source.pace = Rationed(stream.plant.period_s)
                    pace.left = max(HELD_AT_ROW - stream.rows, 0)
                    pace.hurry()
                self._held[name] = stream, stream.source, pace

    def stream(self, name: str) -> Stream | None:
        """None while the plant does not run."""
        self.hold()
        return self._held[name][0] if name in self._held else None

    def is_behind(self, plant: Plant) -> bool:
        """Whether the monitoring has yet to take up the plant's latest change."""
        followed = self._monitoring.plants.get(plant.id)
        return followed is None or followed.revision < plant.revision

    def grant(self, name: str, rows: int, seconds: float) -> None:
        stream, _, pace = self._held[name]
        with stream.lock:
            pace.set_speed(rows * pace.period_s / seconds)
            pace.left, pace.playing = rows, True
            pace.skip(1)  # so that the data is fresh at once

    def arrived(self, name: str, hurry: bool = False) -> bool:
        """Whether the granted rows have been scored and stored."""
        stream, _, pace = self._held[name]
        if self._monitoring.streams.get(self.plant_ids[name]) is not stream:
            raise InputError("This demo plant was changed or removed during the tour.")
        if problem := stream.problem or self._monitoring.storage_problem:
            raise InputError(problem)
        with stream.lock:
            if hurry:
                pace.hurry()
            return not pace.left and stream.unsaved() is None

    def acknowledge(self, name: str, actor: str) -> None:
        self._alarms.check()
        for alarm in self._alarms.board.rehearsed:
            if alarm.plant_id == self.plant_ids[name]:
                with suppress(InputError):  # it has been acknowledged already
                    self._alarms.acknowledge(actor, alarm.latest.id)

    def play(self, playing: bool) -> None:
        for stream, _, pace in self._held.values():
            with stream.lock:
                pace.playing = playing and pace.left > 0

    def release(self) -> None:
        """Each plant is repaired, and runs on at its usual speed."""
        for name, (stream, source, pace) in self._held.items():
            with stream.lock:
                source.pace = Pace(pace.period_s, demos.definitions()[name].speed)
                source.pace.skip(1)
                stream.inject(NORMAL)
