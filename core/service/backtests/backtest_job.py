"""Runs a recording through the live pipeline, judges the events, and puts the unknown ones up for review."""

from collections.abc import Iterator
from dataclasses import asdict
from math import inf, nextafter
from typing import Any

from sqlalchemy import delete, select

from plantwatch.core.detection.backtest import EXCUSED, Alert, Backtest, Ledger
from plantwatch.core.detection.periods import Period
from plantwatch.core.progress import part
from plantwatch.core.samples import Block
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.backtests.backtests import Exam, overlap
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.live import events
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.detections import Detection
from plantwatch.core.service.recordings.recordings import longest
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Card, Event

ORIGIN = "backtest"
MOST_LISTED = 300
"""Events beyond this are counted, but neither listed nor stored."""


def run(task: Task) -> dict[str, Any]:
    exam = Exam(task.workspace, task.plant_id, task.params["recording_id"])
    plant, basis = exam.plant, backtests.fingerprint(task.workspace, exam.plant)
    candidate = exam.candidate(part(task.progress, 0, 0.3))
    assessor, ledger = Assessor(plant, exam.catalogue, candidate.model), Ledger(plant.period_s)
    rows = 0
    for block in _blocks(task, exam):
        task.progress(0.3 + 0.6 * rows / exam.recording.rows, "Running the history through the model")
        ledger.add(block.times, block.values, *exam.answers(block, candidate.model))
        assessor.push(block)
        rows += len(block)
    assessor.finish()
    detections = {detection.raised: detection for detection in assessor.take_detections()}
    alerts = [Alert(s.start, s.end, s.raised, exam.catalogue.name(s.class_id)) for s in detections.values()]
    horizon_s = task.params.get("horizon_s")
    result = ledger.judge(alerts, (assessor.k or 1) * plant.period_s if horizon_s is None else horizon_s)
    listed = _listed(result)
    stored = _store(task, exam, [(alert, detections[alert.raised]) for alert in listed])
    return {
        **asdict(result),
        "alerts": [asdict(alert) | event for alert, event in zip(listed, stored, strict=True)],
        "periods": [asdict(period) for period in longest(result.periods)],
        "caught": result.caught,
        "events": len(result.alerts),
        "cautions": result.cautions,
        "model_id": candidate.model.id,
        "version": candidate.model.version,
        "withheld_events": candidate.withheld_events,
        "withheld_normal": candidate.withheld_normal,
        "k": assessor.k,
        "li": assessor.li,
        "basis": basis,
    }


def _blocks(task: Task, exam: Exam) -> Iterator[Block]:
    """Each in a read of its own: one long read would keep the database from tidying its log."""
    start = exam.start
    while True:
        with task.workspace.store.read() as db:
            block = samples.read(
                db, exam.recording.id, exam.plant.tag_ids, start, exam.end, samples.CHUNK_ROWS
            )
        if not len(block):
            return
        yield block
        start = nextafter(block.times[-1], inf)


def _listed(result: Backtest) -> list[Alert]:
    ranked = sorted(result.alerts, key=lambda alert: (alert.outcome != "caught", alert.start - alert.end))
    return sorted(ranked[:MOST_LISTED], key=lambda alert: alert.start)


def _store(task: Task, exam: Exam, found: list[tuple[Alert, Detection]]) -> list[dict[str, Any]]:
    """Replace the unanswered events of earlier backtests. Any other event stays as it is, and stands in."""
    store, here = task.workspace.store, Event.recording_id == exam.recording.id
    again = {(alert.start, alert.end) for alert, _ in found}
    replaceable = (Event.origin == ORIGIN) & Event.verdict_id.is_(None)
    with store.write() as db:
        for stale in db.scalars(select(Event).where(here, replaceable)).all():
            if (stale.start, stale.end) not in again:
                db.delete(stale)
    stored: list[dict[str, Any]] = []
    for alert, detection in found:
        task.progress(0.9 + 0.1 * len(stored) / len(found), "Explaining the events")
        meeting = select(Event).where(here, Event.start <= alert.end, Event.end >= alert.start)
        with store.write() as db:
            event = db.scalar(meeting.where(~replaceable).limit(1))
            if event is None:
                event = events.record(db, exam.plant, exam.recording.id, ORIGIN, detection)
                if _is_explained(exam, alert):
                    event.card_id = None
            tag_ids = [reason["tag_id"] for reason in event.evidence or ()]
            stored.append({"event_id": event.id, "tag_ids": tag_ids[:3]})
    with store.write() as db:
        in_use = select(Event.id).where(Event.card_id == Card.id).exists()
        db.execute(delete(Card).where(Card.plant_id == exam.plant.id, ~in_use))
    return stored


def _is_explained(exam: Exam, alert: Alert) -> bool:
    """The user has said already what it was, so it needs no review."""
    period = Period(alert.start, alert.end, alert.label)
    return alert.outcome == EXCUSED or any(p.name != EXCUSED and overlap(p, period) for p in exam.explained)
