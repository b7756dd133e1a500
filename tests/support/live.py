"""A live plant whose source is worked by hand, a second at a time."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from plantwatch.core.samples import Block
from plantwatch.core.service.live.detections import Detection
from plantwatch.core.service.live.events import record
from plantwatch.core.service.plants.classes import Description, add_class
from plantwatch.core.sources.base import Link
from plantwatch.core.store.schema import Plant
from support.plants import add_pump, by_hand, pump_rows

NORMAL_ROWS = pump_rows(4000, seed=1).values


class Wire:
    """A pump's source. It gives a row for each second since the last."""

    def __init__(self, tags=3):
        self.link, self.dead, self.flow_drop, self._last = Link(), [], 0, None
        self.pressure_drop, self._tags = 0, tags

    def cut(self):
        self.link = Link(False, "The broker does not answer.")

    def mend(self):
        self.link = Link()

    def read(self, now):
        times = np.arange((self._last or int(now) - 1) + 1, int(now) + 1, dtype=float)
        self._last = int(now)
        values = NORMAL_ROWS[times.astype(int) % len(NORMAL_ROWS)] - [self.flow_drop, self.pressure_drop, 0]
        values[:, self.dead] = np.nan
        return Block(times, values[:, : self._tags]) if self.link.up else Block.empty(self._tags)

    def close(self):
        pass


def add_live_pump(workspace, name="Pump", *, trained=False, zone="UTC"):
    plant_id, _ = add_pump(workspace, pump_rows(600), name, normal_rows=600 if trained else 0)
    with workspace.store.change("test", "connect", plant_id) as (db, _):
        plant = db.get(Plant, plant_id)
        plant.source, plant.zone = {"kind": "mqtt", "url": "mqtt://127.0.0.1"}, zone
    return plant_id


def add_trouble(workspace, plant_id, name, kind="fault", **more):
    with workspace.store.change("test", "add class", plant_id) as (db, _):
        return add_class(db, plant_id, Description(name, kind, **more)).id


def wired():
    """While it lasts, live plants get a Wire."""
    return patch(
        "plantwatch.core.service.live.monitoring.open_source",
        lambda _settings, _secrets, names, *_: Wire(len(names)),
    )


@contextmanager
def live_service(workspace):
    with wired(), by_hand(workspace) as service:
        yield service


@contextmanager
def watched_pump(workspace):
    """A service whose one live plant has a model."""
    add_live_pump(workspace, trained=True)
    with live_service(workspace) as service:
        yield service


def run(service, seconds, step=1):
    """Moves the clock, with a round of every chore after each step."""
    for _ in range(seconds // step):
        service.workspace.clock.now += step
        service.monitoring.refresh()
        service.monitoring.tick()
        service.monitoring.save()
        service.alarms.check()


def sight(service, plant_id, class_id, start, end=None, signature=(1.0, 0.0, 0.0)):
    """Stores an event as if the plant's model had seen it. Without an `end` it is going on."""
    stream = service.monitoring.streams[plant_id]
    model = stream.assessor.model
    seen = Detection(start, end or start, start, end is None, class_id, class_id, 0.9, list(signature), model)
    with service.store.write() as db:
        return record(db, stream.plant, stream.recording.id, stream.mode, seen, service.workspace.clock()).id
