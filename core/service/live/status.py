"""How each plant is doing right now, for the pages that show it."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import defer

from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live.detections import Detection, Key
from plantwatch.core.service.live.events import records_of
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants.classes import NOT_MONITORED, STALE, STOPPED, Catalogue
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import BAD_DATA, SHIFTED, UNKNOWN
from plantwatch.core.store import samples
from plantwatch.core.store.samples import DamagedSamples
from plantwatch.core.store.schema import Event, Job

STEADYING_ROWS = 3
_KINDS = {
    UNKNOWN: UNKNOWN,
    SHIFTED: SHIFTED,
    BAD_DATA: BAD_DATA,
    STALE: BAD_DATA,
    STOPPED: STOPPED,
    NOT_MONITORED: "waiting",
}


@dataclass(frozen=True)
class Freshness:
    """What a browser needs to tell for itself whether the data has gone stale."""

    age_s: float | None
    limit_s: float | None
    """None while paused."""
    up: bool


def freshness(snapshot: Snapshot, now: float) -> Freshness:
    age = None if snapshot.arrived_at is None else round(abs(now - snapshot.arrived_at), 1)
    return Freshness(age, None if snapshot.paused else round(snapshot.stale_after_s, 1), snapshot.link.up)


def steady_state(snapshot: Snapshot, now: float) -> str:
    """The commonest of the last few labels, so that a spike does not flash. Lost data shows at once."""
    latest = snapshot.state(now)
    if latest in (STALE, BAD_DATA, STOPPED, NOT_MONITORED):
        return latest
    return Counter([latest, *snapshot.buffer.label[-STEADYING_ROWS:-1]]).most_common(1)[0][0]


def gravest(snapshot: Snapshot) -> Detection:
    """Of its open events: an attack before a fault before an unknown one, and of equals the latest."""

    def gravity(event: Detection) -> tuple[bool, bool, float]:
        kind = snapshot.catalogue[event.class_id].kind if event.class_id else UNKNOWN
        return kind == "attack", kind == "fault", event.raised

    return max(snapshot.open, key=gravity)


def kind_of(known: Catalogue, label: str) -> str:
    """The kind of state that a label stands for. The former name of a class counts as a fault."""
    if label in _KINDS:
        return _KINDS[label]
    state = known.named(label)
    return state.kind if state else "fault"


def recent_kinds(snapshot: Snapshot, rows: int) -> list[tuple[str, int]]:
    """The kinds of the latest labels in order, each with the number of rows that it lasted."""
    known = snapshot.catalogue
    return [(kind_of(known, label), len(list(run))) for label, run in groupby(snapshot.buffer.label[-rows:])]


def problems(monitoring: Monitoring, plant_id: int, snapshot: Snapshot | None) -> list[str]:
    """What keeps a plant from being monitored in full, in an operator's words."""
    found = [monitoring.problems.get(plant_id), monitoring.storage_problem]
    found.append(monitoring.lost.notice(plant_id))
    if snapshot:
        masked = [tag.name for tag in snapshot.plant.tags if tag.id in snapshot.masked_ids]
        found += [snapshot.problem, snapshot.link.message]
        if masked:
            found.append(f"No good values from {', '.join(masked)}. The diagnosis does without.")
    return [text for text in found if text]


def latest_events(workspace: Workspace, limit: int, plant_id: int | None = None) -> list[Event]:
    """Newest first: those of a plant, or else those that any plant has raised as they happened."""
    wanted = Event.mode.in_(("live", "simulation")) if plant_id is None else Event.plant_id == plant_id
    query = select(Event).options(defer(Event.signature), defer(Event.evidence)).where(wanted)
    with workspace.store.read() as db:
        return list(db.scalars(query.order_by(Event.raised.desc(), Event.id.desc()).limit(limit)))


def open_records(workspace: Workspace, snapshot: Snapshot) -> dict[Key, Event]:
    with workspace.store.read() as db:
        return records_of(db, snapshot)


def rows_before_start(workspace: Workspace, snapshot: Snapshot, rows: int) -> Block:
    """What a live plant stored before its stream began, of so many periods up to its latest row."""
    plant, buffer, end = snapshot.plant, snapshot.buffer, snapshot.recording.end
    if snapshot.mode != "live" or end is None or snapshot.rows >= rows:
        return Block.empty(len(plant.tags))
    start = (float(buffer.times[-1]) if len(buffer) else end) - rows * plant.period_s
    with workspace.store.read() as db, suppress(DamagedSamples, DBAPIError):  # the live rows need neither
        return samples.read(db, snapshot.recording.id, plant.tag_ids, start, end)
    return Block.empty(len(plant.tags))


def running_jobs(workspace: Workspace) -> dict[int | None, jobs.JobStatus]:
    """By plant id."""
    with workspace.store.read() as db:
        running = list(
            db.scalars(select(Job.id).where(Job.state == "running", Job.kind.not_in(jobs.LOOKING)))
        )
    return {job.plant_id: job for job in (jobs.status(workspace, job_id) for job_id in running)}
