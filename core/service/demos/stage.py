"""The demo plants while a tour has hold of them: each moves only by the rows that it is granted."""

from contextlib import suppress

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants import demos
from plantwatch.core.states import NORMAL
from plantwatch.core.store.schema import Plant

HELD_AT_ROW = demos.WARM_ROWS + 30
"""A little past the rows that a demo starts with, since it may get a few more before the tour takes hold."""


class TourStage:
    """Plants go by the names of their definitions."""

    def __init__(self, monitoring: Monitoring, alarms: Alarms, plant_ids: dict[str, int]) -> None:
        self.plant_ids = plant_ids
        self._monitoring, self._alarms = monitoring, alarms
        self._held: dict[str, Stream] = {}

    def hold(self) -> None:
        """Take hold of the plants that have begun to run with a model."""
        running = {key for key, snapshot in self._monitoring.snapshots().items() if snapshot.model}
        for name, plant_id in self.plant_ids.items():
            if name not in self._held and plant_id in running:
                self._held[name] = self._monitoring.stream(plant_id)
                self._held[name].hold(HELD_AT_ROW)

    def stream(self, name: str) -> Stream | None:
        """None while the plant does not run with a model."""
        self.hold()
        return self._held.get(name)

    def is_behind(self, plant: Plant) -> bool:
        """Whether the monitoring has yet to take up the plant's latest change."""
        followed = self._monitoring.plants.get(plant.id)
        return followed is None or followed.revision < plant.revision

    def arrived(self, name: str, hurry: bool = False) -> bool:
        """Whether the granted rows have been scored and stored."""
        stream = self._held[name]
        snapshot, running = stream.snapshot, self._monitoring.snapshots().get(self.plant_ids[name])
        if running is None or running.recording.id != snapshot.recording.id:
            raise InputError("This demo plant was changed or removed during the tour.")
        if problem := snapshot.problem or self._monitoring.storage_problem:
            raise InputError(problem)
        if hurry:
            stream.hurry()
        return not snapshot.granted and snapshot.all_stored

    def acknowledge(self, name: str, actor: str) -> None:
        self._alarms.check()
        for alarm in self._alarms.board.rehearsed:
            if alarm.plant_id == self.plant_ids[name]:
                with suppress(InputError):  # it has been acknowledged already
                    self._alarms.acknowledge(actor, alarm.call)

    def play(self, playing: bool) -> None:
        for stream in self._held.values():
            stream.set_paused(not playing)

    def release(self) -> None:
        """Each plant is repaired, and runs on at its usual speed."""
        for name, stream in self._held.items():
            stream.inject(NORMAL)
            stream.release(demos.definitions()[name].speed)
