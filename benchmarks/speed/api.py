"""The JSON API of a running server, on a plant with a long past: from request to the whole answer."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import urllib3

from benchmarks.speed import servers
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.past import add_past
from benchmarks.speed.plants import related_tags
from plantwatch.core.service.workspace import Workspace

READINGS = [
    "/plants",
    "/events?limit=1000",
    "/events/1",
    "/shifts",
    "/alarms",
    "/alarms/journal",
    "/openapi.json",
]
ID = r"/\d+"
PUSHED_TAGS = [f"tag {number}" for number in range(50)]


def measure(setup: Setup) -> Iterator[Figure]:
    with Workspace(setup.folder) as workspace:
        size = add_past(workspace, setup)
    with servers.plantwatch(setup.folder) as (address, _):
        waits = {}

        def call(path: str, body: dict | None = None, prefix: str = "/api/v1"):
            method, began = "GET" if body is None else "POST", time.perf_counter()
            answer = urllib3.request(method, address + prefix + path, json=body, timeout=300)
            waits[f"`{method} {re.sub(ID, '/ID', path)}`"] = 1000 * (time.perf_counter() - began)
            if answer.status >= 300:
                raise RuntimeError(f"{path} answers {answer.status}: {answer.data!r}")
            return answer

        for path in READINGS * 2:  # the second counts, once the start is over
            call(path)
        call("/healthz", prefix=""), call("/metrics", prefix="")
        call("/events/1/notes", {"work_order": "WO-7"})
        last = call("/events?limit=1000").json()["items"][-1]["id"]  # well after the normal day
        named = call(f"/events/{last}/verdict", {"new_class": {"name": "Leak", "kind": "fault"}}).json()
        call(f"/verdicts/{named['verdict']['id']}/undo", {})
        call(f"/events/{last - 4}/harmless", {})
        tags = [{"name": name} for name in PUSHED_TAGS]
        plant = call("/plants", {"name": "Pushed", "period_s": 1, "tags": tags}).json()
        yield from (Figure(work, size, waited, "ms", most=1000) for work, waited in waits.items())

        waits.clear()
        call(f"/plants/{plant['id']}/samples", {"samples": _samples(rows := min(setup.size(500), 5_000))})
        ((work, waited),) = waits.items()
        yield Figure(work, f"{rows:,} rows × {len(PUSHED_TAGS)} tags", waited, "ms", most=1000)


def _samples(rows: int) -> list[dict]:
    values, now = related_tags(rows, len(PUSHED_TAGS)).round(3).tolist(), int(time.time())
    times = (datetime.fromtimestamp(second, UTC).isoformat() for second in range(now - rows, now))
    return [
        {"time": at, "values": dict(zip(PUSHED_TAGS, row, strict=True))}
        for at, row in zip(times, values, strict=True)
    ]
