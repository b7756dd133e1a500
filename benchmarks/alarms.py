"""What alarms cost with many plants and browsers: `python -m benchmarks.alarms`."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from tempfile import TemporaryDirectory

import numpy as np

from plantwatch.app import create_app
from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.alerting.alarm_conditions import DELAY_S
from plantwatch.core.service.knowledge.classes import catalogue
from plantwatch.core.service.knowledge.plants import add_plant, add_recording
from plantwatch.core.service.running.feed import Feed
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.base import Link

TAGS = 20


class Steady:
    link = Link()

    def read(self, now: float) -> Block:
        return Block(np.array([now]), np.ones((1, TAGS))) if self.link.up else Block.empty(TAGS)

    def close(self) -> None:
        pass


def measure(plants: int = 200) -> dict[str, float]:
    """CPU milliseconds, by what was done."""
    now = [time.time()]
    with (
        TemporaryDirectory() as folder,
        Workspace(folder, lambda: now[0]) as workspace,
        closing(Service(workspace, with_demos=False)) as service,
    ):
        tags, source = [TagInfo(f"tag {number}") for number in range(TAGS)], Steady()
        with workspace.store.write() as db:
            added = [add_plant(db, f"Plant {number}", tags, 1.0, "UTC") for number in range(plants)]
            recordings = [add_recording(db, plant.id, "Live data", "live") for plant in added]
        service.monitoring.refresh()
        service.monitoring.feeds = {
            plant.id: Feed(plant, catalogue(workspace, plant.id), None, source, recording)
            for plant, recording in zip(added, recordings, strict=True)
        }
        client = create_app(service).server.test_client()

        def round_ms() -> float:
            now[0] += 1
            service.monitoring.tick()
            return _cpu_ms(service.alarms.check)

        def poll_ms(name: str) -> float:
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
            return _median(lambda: _cpu_ms(lambda: client.post("/_dash-update-component", json=asked)))

        figures = {"a round, all normal": _median(round_ms)}
        source.link = Link(False, "The broker does not answer.")
        figures["the round that raises an alarm on every plant"] = max(
            round_ms() for _ in range(int(DELAY_S) + 1)
        )
        if len(service.alarms.board.live) != plants:
            raise RuntimeError("Not every plant raised its alarm.")
        figures["a round, all in alarm"] = _median(round_ms)
        figures["one browser's banner, all in alarm"] = poll_ms("alarms-banner")
        figures["one browser's alarm list, all in alarm"] = poll_ms("alarms-lists")
    return {name: round(milliseconds, 1) for name, milliseconds in figures.items()}


def _cpu_ms(work: Callable[[], object]) -> float:
    before = time.process_time()
    work()
    return 1000 * (time.process_time() - before)


def _median(timing: Callable[[], float]) -> float:
    return float(np.median([timing() for _ in range(21)]))


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
