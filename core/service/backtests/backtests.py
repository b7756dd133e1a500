"""What a backtest of a stored recording may know: its answers, and a model that has not seen them."""

import hashlib
from copy import deepcopy
from dataclasses import astuple, dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from plantwatch.core.detection.backtest import EXCUSED, NO_INCIDENT, Mask, check_horizon
from plantwatch.core.detection.periods import Period
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import borrowing, models, training
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import IGNORED, TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, flattened, paint, standing_spans
from plantwatch.core.service.plants.stretches import stretches
from plantwatch.core.service.plants.truth import kind_in_file, truth_periods
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant, PlantClass, Recording

BACKTEST, BLIND_SPOTS = "backtest", "blind_spots"
COMPARED_ROWS = 50
COMPARED_RUNS = 6
LEAST_UNLABELLED = 0.05
"""With less unlabelled time than this share of the normal time, half of the latter is held back."""


@dataclass(frozen=True)
class Candidate:
    """The model to test, and how it differs from the live one."""

    live: PlantModel | None
    runs: list[training.LabelledRun]
    """To train one on, where the live one will not do."""
    catalogue: Catalogue
    """The plant's, and any class that only this model has."""
    withheld_events: bool = False
    withheld_normal: bool = False


@dataclass(frozen=True)
class BacktestFindings:
    """A recording's latest backtest and blind-spot map, for its report."""

    plant: Plant
    recording: Recording
    catalogue: Catalogue
    job: Job
    blind_spots: dict[str, Any] | None
    outdated: list[str]
    """A sentence for each of the two that no longer stands for the plant."""


class Exam:
    """One recording's answers: its labels over the file's own, and what the plant's other labels teach."""

    def __init__(self, workspace: Workspace, plant_id: int, recording_id: int) -> None:
        self.plant, self.recording = (
            workspace.store.get(Plant, plant_id),
            recordings.get(workspace, plant_id, recording_id),
        )
        self.start, self.end = recordings.extent(self.recording)
        with workspace.store.read() as db:
            self.catalogue, self._spans = Catalogue(db, plant_id), standing_spans(db, plant_id)
            self._same = _same_time(db, self.plant, self.recording)
            from_file = truth_periods(db, recording_id)
        self._own = [span for span in self._spans if self._is_here(span.recording_id, span.start, span.end)]
        labelled = [Period(span.start, span.end, self._truth(span)) for span in _whole_events(self._own)]
        self.explained = [p for p in labelled if p.name not in (NORMAL, RECOVERING)]
        """What the user has labelled as an event, or as to be ignored."""
        periods = [*map(self._renamed, from_file), *labelled]
        self.foreign_names = {p.name for p in periods} - {state.name for state in self.catalogue.classes}
        """The file's labels that are no class of the plant."""
        self._names = np.array([None, *(period.name for period in periods)], object)
        self._answers = [
            LabelSpan(recording_id, p.start, p.end, number) for number, p in enumerate(periods, 1)
        ]
        self._bounds = np.array([[p.start, p.end] for p in periods]).reshape(-1, 2)

    def answers(self, block: Block, model: PlantModel) -> tuple[np.ndarray, Mask, Mask]:
        """For each row: what was true, whether the model was trained on it, and whether the plant stood."""
        near = (self._bounds[:, 0] <= block.times[-1]) & (self._bounds[:, 1] >= block.times[0])
        truth = self._names[paint(block.times, [self._answers[i] for i in np.flatnonzero(near)])]
        stopped = np.zeros(len(block), bool)
        for rows, running in stretches(self.plant, block):
            stopped[rows] = not running
        return truth, paint(block.times, self._seen_by(model)) > 0, stopped

    def candidate(self, workspace: Workspace, *, teach_first: bool = False) -> Candidate:
        """The live model if it is up to date and has seen none of the answers, or else a new one.

        With `teach_first`, a new one that is taught the first case of each name.
        """
        events = [span for span in self._own if self.catalogue[span.class_id].kind in (*TROUBLE, RECOVERING)]
        later_normal = self._later_normal()
        live = models.live_model(workspace, self.plant)
        retraining = jobs.recent(workspace, self.plant.id, ("train",), limit=1)
        is_out_of_date = any(job.state in jobs.UNFINISHED for job in retraining)
        needs_other_labels = teach_first or bool(later_normal)
        if live and not (is_out_of_date or needs_other_labels):
            seen = self._seen_by(live)
            knows_an_answer = any(overlap(event, taught) for event in events for taught in seen)
            if not knows_an_answer:
                return Candidate(live, [], self.catalogue)
        ignored = self.catalogue.built_in(IGNORED).id
        hidden = [
            LabelSpan(recording_id, span.start, span.end, ignored)
            for span in (*flattened(self._own), *later_normal)
            if span in later_normal or self.catalogue[span.class_id].kind != NORMAL
            for recording_id in self._same
        ]
        known, firsts = self._first_cases() if teach_first else (self.catalogue, [])
        with workspace.store.read() as db:
            runs = list(training.labelled_runs(db, self.plant, known, [*self._spans, *hidden, *firsts]))
        return Candidate(None, runs, known, bool(events), bool(later_normal))

    def _first_cases(self) -> tuple[Catalogue, list[LabelSpan]]:
        """With a catalogue in which the file's own names are classes too. None of them is stored."""
        firsts: dict[str, LabelSpan] = {}
        names: list[str] = self._names.tolist()
        for name, pieces in groupby(flattened(self._answers), key=lambda span: names[span.class_id]):
            if name not in NO_INCIDENT:
                first, *others = pieces
                for piece in others:  # a label on part of a file's incident cuts it up
                    if piece.start <= first.end + self.plant.period_s:
                        first = replace(first, end=piece.end)
                firsts.setdefault(name, first)
        if not 0 < len(firsts) <= recordings.MOST_CLASSES:
            raise InputError(
                f"The first case of 1 to {recordings.MOST_CLASSES} names can be taught, and this recording "
                f"has {len(firsts):,}."
            )
        known, spans = deepcopy(self.catalogue), []
        for name, first in firsts.items():
            state = known.named(name) or PlantClass(
                id=max(known.by_id) + 1, name=name, kind=kind_in_file(known, name)
            )
            known.by_id[state.id] = state
            spans.append(replace(first, class_id=state.id))
        return known, spans

    def _later_normal(self) -> list[LabelSpan]:
        """Where everything is labelled, the time that is held back to count false events on."""
        flat = flattened(self._own)
        normal = [span for span in flat if self.catalogue[span.class_id].kind == NORMAL]
        elapsed = np.cumsum([span.end - span.start for span in normal])
        unlabelled_s = self.end - self.start - sum(s.end - s.start + self.plant.period_s for s in flat)
        if not normal or unlabelled_s >= LEAST_UNLABELLED * elapsed[-1]:
            return []
        middle = int(elapsed.searchsorted(elapsed[-1] / 2))
        cut = normal[middle].end - float(elapsed[middle] - elapsed[-1] / 2)
        return [replace(normal[middle], start=cut), *normal[middle + 1 :]]

    def _seen_by(self, model: PlantModel) -> list[LabelSpan]:
        return [LabelSpan(*taught, class_id=1) for taught in model.trained_on if self._is_here(*taught)]

    def _is_here(self, recording_id: int, start: float, end: float) -> bool:
        return recording_id in self._same and start <= self.end and end >= self.start

    def _truth(self, span: LabelSpan) -> str:
        return self.catalogue.taught_as(span.class_id) or EXCUSED

    def _renamed(self, period: Period) -> Period:
        """An event of the file's that the user has labelled too is one event, under the user's name."""
        if state := self.catalogue.named(period.name):
            period = replace(period, name=self.catalogue.taught_as(state.id) or EXCUSED)
        elif kind_in_file(self.catalogue, period.name) == IGNORED:
            period = replace(period, name=EXCUSED)
        same = [p.name for p in self.explained if p.name != EXCUSED and overlap(p, period)]
        return replace(period, name=same[-1]) if same and period.name not in NO_INCIDENT else period


def start(
    workspace: Workspace, actor: str, plant_id: int, recording_id: int, kind: str, **params: float | None
) -> int:
    """Queue a backtest or a blind-spot map, and give the job's id."""
    recording = recordings.get(workspace, plant_id, recording_id)
    check_horizon(params.get("horizon_s") or 0.0)
    if not has_normal(workspace, plant_id):
        raise InputError("Label a stretch of good operation as normal first, on the Data tab.")
    title = f"{'Backtest' if kind == BACKTEST else 'Blind-spot map'} of {recording.name}"
    return jobs.submit(workspace, actor, kind, title, plant_id, recording_id=recording_id, **params)


def compare_budgets(workspace: Workspace, actor: str, plant_id: int, recording_id: int) -> int:
    """Queue the latest backtest again, at several budgets."""
    last = latest(workspace, plant_id, recording_id, BACKTEST)
    params = (last.params if last else {"recording_id": recording_id}) | {"other_budgets": True}
    return start(workspace, actor, plant_id, kind=BACKTEST, **params)


def has_normal(workspace: Workspace, plant_id: int) -> bool:
    with workspace.store.read() as db:
        known = Catalogue(db, plant_id)
        return any(known[span.class_id].kind == NORMAL for span in standing_spans(db, plant_id))


def latest(workspace: Workspace, plant_id: int, recording_id: int, kind: str) -> Job | None:
    """The newest job of that kind on a recording that was not cancelled."""
    return next(iter(_newest(workspace, plant_id, recording_id, kind, Job.state != "cancelled", 1)), None)


def runs(workspace: Workspace, plant_id: int, recording_id: int) -> list[Job]:
    """The latest backtests of a recording whose figures can be compared, newest first."""
    done = _newest(workspace, plant_id, recording_id, BACKTEST, Job.state == "done", COMPARED_RUNS)
    return [job for job in done if is_comparable(job.result)]


def findings(workspace: Workspace, plant_id: int, recording_id: int) -> BacktestFindings:
    plant, recording = workspace.store.get(Plant, plant_id), recordings.get(workspace, plant_id, recording_id)
    tested = runs(workspace, plant_id, recording_id)[:1]
    if not tested:
        raise InputError("This recording has no backtest to report on. Run one first.")
    mapped = _newest(workspace, plant_id, recording_id, BLIND_SPOTS, Job.state == "done", 1)
    outdated = [
        f"The labels, settings or model have changed since the {what} was made."
        for what, job in zip(("backtest", "map of blind spots"), [*tested, *mapped], strict=False)
        if is_outdated(workspace, plant, job.result)
    ]
    with workspace.store.read() as db:
        known = Catalogue(db, plant_id)
    return BacktestFindings(
        plant, recording, known, tested[0], mapped[0].result if mapped else None, outdated
    )


def is_comparable(result: dict[str, Any]) -> bool:
    """The first release counted an event that was open already as a catch."""
    return "budget" in result


def _newest(
    workspace: Workspace, plant_id: int, recording_id: int, kind: str, wanted: ColumnElement[bool], most: int
) -> list[Job]:
    tried = select(Job.id, Job.params).where(Job.plant_id == plant_id, Job.kind == kind, wanted)
    with workspace.store.read() as db:
        newest_first = db.execute(tried.order_by(Job.id.desc())).all()
        own = [job.id for job in newest_first if job.params["recording_id"] == recording_id]
        return [fetch(db, Job, job_id) for job_id in own[:most]]


def fingerprint(workspace: Workspace, plant: Plant) -> str:
    """Changes with every label and setting that a result depends on."""
    with workspace.store.read() as db:
        known = Catalogue(db, plant.id)
        spans = [(*astuple(span), known.taught_as(span.class_id)) for span in standing_spans(db, plant.id)]
        lent = borrowing.case_ids(db, plant)
    settings = plant.k, plant.li, plant.false_events_per_week, plant.stopped_tag_id, plant.stopped_below
    tags = [(tag.id, tag.role) for tag in plant.tags]
    return hashlib.blake2b(repr((spans, settings, tags, *lent)).encode(), digest_size=8).hexdigest()


def is_outdated(workspace: Workspace, plant: Plant, result: dict[str, Any]) -> bool:
    return result["basis"] != fingerprint(workspace, plant) or result["model_id"] not in (
        None,
        plant.model_id,
    )


def _same_time(db: Session, plant: Plant, recording: Recording) -> set[int]:
    """The recording and those that hold some of the same history, as two overlapping exports do."""
    overlapping = Recording.start <= recording.end, Recording.end >= recording.start, Recording.ready
    same = {recording.id}
    for other in db.scalars(select(Recording).where(Recording.plant_id == plant.id, *overlapping)).all():
        start = max(recording.start or 0, other.start or 0)
        ours, theirs = (
            samples.read(db, each.id, plant.tag_ids, start, limit=COMPARED_ROWS).values
            for each in (recording, other)
        )
        rows = min(len(ours), len(theirs))
        difference = ours[:rows] - theirs[:rows]
        compared = difference[np.isfinite(difference)]
        one_is_live = "live" in (recording.kind, other.kind)
        values_agree = len(compared) > 0 and not compared.any()
        if one_is_live or values_agree:
            same.add(other.id)
    return same


def _whole_events(spans: list[LabelSpan]) -> list[LabelSpan]:
    """The label of an event leaves its outliers out. To a backtest it is one range."""
    whole: dict[object, LabelSpan] = {}
    for number, span in enumerate(spans):
        key = number if span.event_id is None else (span.event_id, span.class_id)
        other = whole.get(key, span)
        whole[key] = replace(span, start=min(span.start, other.start), end=max(span.end, other.end))
    return list(whole.values())


def overlap(one: LabelSpan | Period, other: LabelSpan | Period) -> bool:
    return bool(one.start <= other.end and one.end >= other.start)
