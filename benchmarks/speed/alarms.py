"""What alarms cost with many plants and browsers."""

import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

import numpy as np

from benchmarks.speed.measuring import Figure, Setup, cpu_s, in_turns
from plantwatch.app import create_app
from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.alarms.losses import DELAY_S
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.base import Link

TAGS = 20
ROUNDS = 21


class Steady:
    link = Link()

    def read(self, now: float) -> Block:
        return Block(np.array([now]), np.ones((1, TAGS))) if self.link.up else Block.empty(TAGS)

    def close(self) -> None:
        pass


def measure(setup: Setup) -> Iterator[Figure]:
    plants, now = setup.size(20), [time.time()]
    with (
        Workspace(setup.folder, lambda: now[0]) as workspace,
        closing(Service(workspace, with_demos=False)) as service,
    ):
        tags, source = [TagInfo(f"tag {number}") for number in range(TAGS)], Steady()
        with workspace.store.write() as db:
            added = [add_plant(db, f"Plant {number}", tags, 1.0, "UTC") for number in range(plants)]
            recordings = [add_recording(db, plant.id, "Live data", "live") for plant in added]
        service.monitoring.refresh()
        service.monitoring.streams = {
            plant.id: Stream(Assessor(plant, catalogue(workspace, plant.id), None), source, recording)
            for plant, recording in zip(added, recordings, strict=True)
        }
        client = create_app(service).server.test_client()

        def round_s() -> float:
            now[0] += 1
            service.monitoring.tick()
            return cpu_s(service.alarms.check)

        def poll_s(name: str) -> float:
            outputs = [(name, "children"), (f"{name}-digest", "data"), (f"{name}-answered", "data")]
            asked = {
                "output": f"..{'...'.join('.'.join(output) for output in outputs)}..",
                "outputs": [{"id": id, "property": part} for id, part in outputs],
                "inputs": [
                    {"id": f"{name}-{part}", "property": "data", "value": []}
                    for part in ("asked", "arguments")
                ],
                "state": [{"id": f"{name}-digest", "property": "data", "value": ""}],
                "changedPropIds": [f"{name}-asked.data"],
            }
            first = client.post("/_dash-update-component", json=asked).get_json()["response"]
            asked["state"] = [
                {"id": f"{name}-digest", "property": "data", "value": first[f"{name}-digest"]["data"]}
            ]
            return in_turns(lambda: client.post("/_dash-update-component", json=asked), rounds=ROUNDS)[0]

        figures = {"A round, all normal": median(round_s() for _ in range(ROUNDS))}
        source.link = Link(False, "The broker does not answer.")
        figures["The round that raises an alarm on every plant"] = max(
            round_s() for _ in range(int(DELAY_S) + 1)
        )
        if len(service.alarms.board.live) != plants:
            raise RuntimeError("Not every plant raised its alarm.")
        figures["A round, all in alarm"] = median(round_s() for _ in range(ROUNDS))
        figures["One browser's banner, all in alarm"] = poll_s("alarms-banner")
        figures["One browser's alarm list, all in alarm"] = poll_s("alarms-lists")
    for work, seconds in figures.items():
        yield Figure(work, f"{plants} plants", 1000 * seconds, "CPU ms")
