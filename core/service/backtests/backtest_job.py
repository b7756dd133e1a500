"""Runs a recording through the live pipeline, judges the events, and puts the unknown ones up for review."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from sqlalchemy import select

from plantwatch.core.detection.backtest import BUDGETS, EXCUSED, Alert, Backtest, Ledger
from plantwatch.core.detection.periods import Period, Runs
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.samples import Block
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.backtests.backtests import Candidate, Exam, overlap
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.live import events
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.detections import Detection
from plantwatch.core.service.models import training
from plantwatch.core.service.models.borrowing import Lent
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings.recordings import blocks
from plantwatch.core.states import NORMAL
from plantwatch.core.store.notes import Note
from plantwatch.core.store.schema import Event, Plant

MODE = "backtest"
MOST_LISTED = 300
"""Events beyond this are counted, but neither listed nor stored."""
MOST_DRAWN = 1000


@dataclass(frozen=True)
class Sitting:
    """All that a backtest needs, so that it can be done on a machine without the workspace."""

    exam: Exam
    candidate: Candidate
    lent: Lent
    """By the others of its type. Its own cases would give the answers away."""
    blocks: Iterable[Block]
    params: dict[str, Any]
    basis: str

    @classmethod
    def read(cls, task: Task, *, whole: bool = False) -> Self:
        """The rows are read as they are needed, unless `whole`."""
        workspace, params = task.workspace, task.params
        exam = Exam(workspace, task.plant_id, params["recording_id"])
        basis = backtests.fingerprint(workspace, exam.plant)
        candidate = exam.candidate(workspace, teach_first=params.get("teach_first", False))
        with workspace.store.read() as db:
            lent = Lent.read(db, exam.plant.id, with_own=False)
        rows = blocks(workspace, exam.plant.tag_ids, TimeRange(exam.recording.id, exam.start, exam.end))
        return cls(exam, candidate, lent, list(rows) if whole else rows, params, basis)

    def work(self, progress: Progress = silent) -> "Marked":
        exam, candidate, plant = self.exam, self.candidate, self.exam.plant
        known, own = candidate.catalogue, plant.false_events_per_week
        model = candidate.live or training.train(plant, known, candidate.runs, None, part(progress, 0, 0.3))
        model = replace(model, borrowed=self.lent.to(model.tag_ids, model.class_ids))
        budgets = sorted({own, *BUDGETS}) if self.params.get("other_budgets") else [own]
        assessors = {budget: Assessor(_with_budget(plant, budget), known, model) for budget in budgets}
        ledger, rows = Ledger(plant.period_s), 0
        for block in self.blocks:
            progress(0.3 + 0.6 * rows / exam.recording.rows, "Running the history through the model")
            ledger.add(block.times, block.values, *exam.answers(block, model))
            for assessor in assessors.values():
                assessor.push(block)
            rows += len(block)

        class_ids = *model.class_ids.values(), *model.borrowed.class_ids.values()
        classes = sorted({known.taught_as(class_id) or NORMAL for class_id in class_ids})
        foreign = exam.foreign_names - set(classes)
        results, found, shifted = {}, {}, {}
        for budget, assessor in assessors.items():
            assessor.finish()
            found[budget], shifted[budget] = assessor.take_detections(), assessor.take_shifts()
            alerts = [
                Alert(d.start, d.end, d.raised, known.name(d.class_id), tags=_tag_ids(d))
                for d in found[budget]
            ]
            shifts = [Period(d.start, d.end, events.telling_tags(plant, d)) for d in shifted[budget]]
            horizon_s = self.params.get("horizon_s") or 0.0
            results[budget] = ledger.judge(alerts, shifts, horizon_s, classes, foreign)
        result, detections = results[own], {detection.raised: detection for detection in found[own]}
        listed = _listed(result)
        counted = {(shift.start, shift.end) for shift in result.shifts[:MOST_LISTED]}
        kept = [(detections[alert.raised], _is_explained(exam, alert)) for alert in listed]
        kept += [(d, _is_labelled(exam, d)) for d in shifted[own] if (d.start, d.end) in counted]
        figures = {
            **asdict(result),
            **_figures(own, result),
            "periods": [asdict(period) for period in _drawable(result.periods)],
            "curve": [_figures(*each) for each in results.items()],
            "events": len(result.alerts),
            "cautions": result.cautions,
            "borrowed": sorted({(known.name(d.class_id), d.learned_on) for d in found[own] if d.learned_on}),
            "model_id": model.id,
            "version": model.version,
            "withheld_events": candidate.withheld_events,
            "withheld_normal": candidate.withheld_normal,
            "teach_first": self.params.get("teach_first", False),
            "basis": self.basis,
        }
        return Marked(exam, figures, listed, kept)


@dataclass(frozen=True)
class Marked:
    exam: Exam
    figures: dict[str, Any]
    listed: list[Alert]
    kept: list[tuple[Detection, bool]]
    """Those of `listed` and then the shifts, each with whether it needs no review."""

    def store(self, task: Task) -> dict[str, Any]:
        listed = self.listed
        # A model that was taught for this test has names that the plant may lack: its events are not stored.
        ids = [None] * len(listed) if self.figures["teach_first"] else _store(task, self.exam, self.kept)
        alerts = [asdict(alert) | {"event_id": each} for alert, each in zip(listed, ids, strict=False)]
        return self.figures | {"alerts": alerts}


def run(task: Task) -> dict[str, Any]:
    return Sitting.read(task).work(task.progress).store(task)


def _with_budget(plant: Plant, budget: float) -> Plant:
    """A copy that is never stored."""
    other = deepcopy(plant)
    other.false_events_per_week = budget
    return other


def _tag_ids(detection: Detection) -> tuple[Any, ...]:
    return tuple(reason["tag_id"] for reason in detection.evidence[:3])


def _figures(budget: float, result: Backtest) -> dict[str, Any]:
    names = "caught", "median_delay_s", "false_events", "false_events_per_week", "alarmed", "shifts_per_week"
    return {"budget": budget} | {name: getattr(result, name) for name in names}


def _drawable(periods: list[Period]) -> list[Period]:
    """Where there are too many for a figure, what holds at evenly spaced moments."""
    if len(periods) <= MOST_DRAWN:
        return periods
    moments, step = np.linspace(periods[0].start, periods[-1].end, MOST_DRAWN, retstep=True)
    latest = [periods[at - 1] for at in np.searchsorted([p.start for p in periods], moments, "right")]
    runs, covered = Runs(1.5 * float(step)), moments <= np.array([p.end for p in latest]) + step
    runs.add(moments[covered], np.array([p.name for p in latest])[covered])
    return runs.periods


def _listed(result: Backtest) -> list[Alert]:
    ranked = sorted(result.alerts, key=lambda alert: (alert.outcome != "caught", alert.start - alert.end))
    return sorted(ranked[:MOST_LISTED], key=lambda alert: alert.start)


def _store(task: Task, exam: Exam, found: list[tuple[Detection, bool]]) -> list[int | None]:
    """Replace the unanswered events of earlier backtests. Any other event stays as it is, and stands in."""
    store, recording_id = task.workspace.store, exam.recording.id
    again = {(d.start, d.end, d.raised, d.class_id, d.model.id) for d, _ in found}
    replaceable = Event.recording_id == recording_id, Event.mode == MODE, Event.verdict_id.is_(None)
    with store.write() as db:
        for old in db.scalars(
            select(Event).where(*replaceable, Event.id.not_in(select(Note.event_id)))
        ).all():
            if (old.start, old.end, old.raised, old.class_id, old.model_id) not in again:
                db.delete(old)
    stored: list[int | None] = []
    for detection, is_explained in found:
        task.progress(0.9 + 0.1 * len(stored) / len(found), "Storing the events")
        with store.write() as db:
            event = events.record_of(db, recording_id, MODE, detection) or events.record(
                db, exam.plant, recording_id, MODE, detection
            )
            if event.mode == MODE and event.verdict_id is None:
                if is_explained:
                    event.card_id = None
                elif event.card_id is None:
                    events.file_on_card(db, event)
            stored.append(event.id)
    with store.write() as db:
        events.drop_empty_cards(db, exam.plant.id)
    return stored


def _is_labelled(exam: Exam, shift: Detection) -> bool:
    """For most of its time. A short trip in it does not say what a shift is."""
    shared = (min(p.end, shift.end) - max(p.start, shift.start) for p in exam.explained)
    return sum(seconds for seconds in shared if seconds > 0) > (shift.end - shift.start) / 2


def _is_explained(exam: Exam, alert: Alert) -> bool:
    """The user has said already what it was, so it needs no review."""
    period = Period(alert.start, alert.end, alert.label)
    return alert.outcome == EXCUSED or any(p.name != EXCUSED and overlap(p, period) for p in exam.explained)
