"""A site in real time: many plants at 1 Hz through mosquitto, scored and stored while one retrains.

With `--scale 50` it is 1,000 plants for five minutes, or half as many with a message for each tag.
Each plant has its own copy of a model. Every value that was sent is compared with the
stored row of its second. The broker, the publisher and the worker are not in the server's CPU figure. A row
waits 1 s for late readings and is stored within the next half second, so an age of 2.5 s is no backlog.
"""

import json
import math
import time
from collections.abc import Iterator
from functools import cache

import numpy as np
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from sqlalchemy import select

from benchmarks.speed.measuring import ACTOR, Figure, Setup, alone, fresh_process
from benchmarks.speed.plants import add_recorded, call_normal, finish_jobs, related_tags
from plantwatch.core.samples import Block
from plantwatch.core.service.models import models
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources import relay
from plantwatch.core.sources.live import check_settings
from plantwatch.core.store import samples
from plantwatch.core.store.schema import ModelVersion, Plant, Recording
from tests.support.broker import Broker, wait_for

TAGS = 50
HISTORY_ROWS = 20_000
WARM_S = 2
"""Published before the count begins."""
LAG_S = 3
"""A row waits a second for late readings, and up to half a second for its transaction."""
LAYOUTS = {"a message a plant": False, "a message a tag": True}


def measure(setup: Setup) -> Iterator[Figure]:
    for layout in LAYOUTS:
        count = setup.size(10 if LAYOUTS[layout] else 20, 2)
        yield from alone(_run, setup, layout, count, setup.size(6, 3))


def _run(setup: Setup, layout: str, count: int, seconds: int) -> list[Figure]:
    by_tag = LAYOUTS[layout]
    with (
        Broker(setup.folder) as broker,
        Workspace(setup.folder / layout) as workspace,
        fresh_process() as pool,
    ):
        prepared = pool.submit(_prepare, count, WARM_S + seconds + 1)
        plants = add_plants(workspace, count, broker.url, by_tag)
        with Service(workspace, with_demos=False) as service:
            _await_subscriptions(service, count)
            prepared.result()
            first = math.ceil(time.time()) + WARM_S
            sending = pool.submit(publish, broker.port, count, by_tag, first - WARM_S, WARM_S + seconds + 1)
            time.sleep(first - time.time())
            began, lags, behind, retrainings = _cpu_s(), [], [], 0
            while time.time() < first + seconds:
                if retrainings < len(models.versions(workspace, plants[0].id)):
                    retrainings += 1
                    models.retrain(workspace, ACTOR, plants[0].id)
                lags.append(_lag_s(workspace, first - WARM_S))
                behind.append(_judged_lag_s(service, first - WARM_S))
                time.sleep(0.5)
            load = 100 * (_cpu_s() - began) / (time.time() - first)
            sent_after_s = sending.result()[:, WARM_S : WARM_S + seconds]
            wait_for(
                lambda: (
                    _lag_s(workspace, 0) <= time.time() - first - seconds
                    or time.time() > first + seconds + 60
                )
            )
            memory = sum(process.memory_info().rss for process in _processes())
        sent = _values(count, WARM_S + seconds + 1)[:, WARM_S : WARM_S + seconds]
        lost = sum(_lost(workspace, plant, own, first) for plant, own in zip(plants, sent, strict=True))
    size = f"{count} plants, {layout}"
    return [
        Figure("Values lost or in a later row", size, lost, f"of {sent.size:,}", most=0),
        Figure("Age of the newest stored row, worst", size, max(lags), "s", most=LAG_S),
        Figure("Age of the newest judged row, worst", size, max(behind), "s"),
        Figure(
            "Values that the publisher itself sent too late",
            size,
            TAGS * int((sent_after_s > 1).sum()),
            "values",
        ),
        Figure("The server's CPU", size, load, "% of a core"),
        Figure("The server's memory", size, memory / 1e6, "MB"),
    ]


def add_plants(workspace: Workspace, count: int, url: str, by_tag: bool) -> list[Plant]:
    """Only the first has a history and is trained. Each of the others loads a copy of its model."""
    history = Block(np.arange(HISTORY_ROWS, dtype=float), related_tags(HISTORY_ROWS, TAGS))
    first, recording = add_recorded(workspace, "Plant 0", history, 1.0, "file")
    call_normal(workspace, first.id, recording.id, 0, HISTORY_ROWS)
    finish_jobs(workspace)
    others = [add_recorded(workspace, f"Plant {n}", history[:0], 1.0, "file")[0] for n in range(1, count)]
    folder = workspace.folder("models")
    with workspace.store.write() as db:
        trained = db.scalars(select(ModelVersion)).one()
        for number, added in enumerate([first, *others]):
            plant = db.get(Plant, added.id)
            plant.source, plant.secrets = check_settings({"kind": "mqtt", "url": url}, {})
            for place, tag in enumerate(plant.tags):
                tag.address = f"site/{number}{'/' if by_tag else '#'}{place}"
            if number:
                (folder / f"{number}.npz").hardlink_to(folder / trained.file)
                model = ModelVersion(
                    plant_id=plant.id, version=1, file=f"{number}.npz", trained_at=0, reason=""
                )
                model.tag_ids, model.class_ids, model.trained_on = plant.tag_ids, {}, []
                model.report = trained.report
                db.add(model)
                db.flush()
                plant.model_id = model.id
    return [first, *others]


def _await_subscriptions(service: Service, count: int) -> None:
    wait_for(lambda: len(service.monitoring.streams) == count, 120)
    for stream in service.monitoring.streams.values():
        wait_for(lambda stream=stream: stream.source.link.message.startswith("Connected"))


@cache
def _values(plants: int, seconds: int) -> np.ndarray:
    """(plants, seconds, tags)"""
    return np.array([related_tags(seconds, TAGS, seed=1 + plant) for plant in range(plants)]).round(4)


def _prepare(plants: int, seconds: int) -> None:
    _values(plants, seconds)


def publish(port: int, plants: int, by_tag: bool, start: int, seconds: int) -> np.ndarray:
    """The plants take turns in half of each second. Gives (plants, seconds) how far into it each was sent."""
    values, sent_after_s = _values(plants, seconds), np.zeros((plants, seconds))
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port, keepalive=3600)
    client.loop(1)  # the broker's answer, which must not lie unread when this closes
    client.socket().setblocking(True)
    for second, plant in np.ndindex(seconds, plants):
        if (early_s := start + second + 0.1 + plant / plants / 2 - time.time()) > 0:
            time.sleep(early_s)  # even a sleep of 0 would give up the core
        row = dict(enumerate(values[plant, second].tolist()))
        if by_tag:
            client.socket().sendall(
                b"".join(_packet(f"site/{plant}/{tag}", str(v)) for tag, v in row.items())
            )
        else:
            client.publish(f"site/{plant}", json.dumps(row))
        sent_after_s[plant, second] = time.time() - start - second
    client.disconnect()
    return sent_after_s


def _packet(topic: str, payload: str) -> bytes:
    """A short PUBLISH. Through paho, sending them would take half of one of the machine's cores."""
    return bytes([0x30, 2 + len(topic) + len(payload), 0, len(topic)]) + (topic + payload).encode()


def _lag_s(workspace: Workspace, since: float) -> float:
    with workspace.store.read() as db:
        ends = db.scalars(select(Recording.end).where(Recording.kind == "live")).all()
    return time.time() - min(end or since for end in ends)


def _processes() -> list[psutil.Process]:
    """The server, and the one that receives for it if it has many plants."""
    server = psutil.Process()
    commands = {child: child.as_dict(["cmdline"])["cmdline"] or [] for child in server.children()}
    return [server, *(child for child, command in commands.items() if relay.__name__ in command)]


def _cpu_s() -> float:
    return sum(sum(process.cpu_times()[:2]) for process in _processes())


def _judged_lag_s(service: Service, since: float) -> float:
    buffers = (stream.buffer for stream in service.monitoring.streams.values())
    return time.time() - min(buffer.times[-1] if len(buffer) else since for buffer in buffers)


def _lost(workspace: Workspace, plant: Plant, sent: np.ndarray, first: int) -> int:
    """How many of the values (seconds, tags) are not stored in the row that follows their second."""
    with workspace.store.read() as db:
        live = db.scalar(select(Recording.id).where(Recording.plant_id == plant.id, Recording.kind == "live"))
        stored = samples.read(db, live, plant.tag_ids, first + 1, first + len(sent))
    return int(sent.size - (stored.values == sent[(stored.times - first - 1).astype(int)]).sum())
