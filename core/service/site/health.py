"""Which plants are not being judged, stored or alarmed, and why. It is all read from memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.alarms.conditions import NO_DATA
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import all_tables

Duty = Literal["judging", "storing", "alarming", "jobs"]
_FAILED: dict[str, Duty] = {"Scoring": "judging", "Storing": "storing"}


@dataclass(frozen=True)
class Outage:
    duty: Duty
    cause: str
    plant_id: int | None = None
    """None: every plant."""


def outages(monitoring: Monitoring, alarms: Alarms) -> Iterator[Outage]:
    """Those of live and simulated plants. One that has no model yet is not expected to be judged."""
    if monitoring.storage_problem:
        yield Outage("storing", monitoring.storage_problem)
    streams, problems = monitoring.streams, monitoring.problems
    for plant in monitoring.plants.values():
        stream, problem = streams.get(plant.id), problems.get(plant.id)
        if problem and plant.is_fed:
            yield Outage("judging", problem, plant.id)
            if stream is None:
                yield Outage("storing", problem, plant.id)
        for activity, cause in stream.failures.items() if stream else ():
            yield Outage(_FAILED[activity], cause, plant.id)
    # The alarm rides out a short break. Shelving it says that the plant is meant to be off.
    for alarm in alarms.board.live:
        if alarm.what == NO_DATA and alarm.active and alarm.plant_id in streams:
            yield Outage("judging", f"No data. {alarm.detail}", alarm.plant_id)


def read_tables(workspace: Workspace) -> None:
    """Read each table where its next row would go, so that damage shows before an event has to be stored."""
    with workspace.store.engine.connect() as connection:
        for table in all_tables().sorted_tables:
            connection.scalar(select(table.c.id).order_by(table.c.id.desc()).limit(1))
