"""The model whose knowledge of a long normal history a training builds on, in place of learning it again.

That is the latest one which has learned the history itself, so a verdict that is undone leaves no trace. It
serves while normal operation has changed only by what experts have vouched for, by rows in which it finds
nothing new, and by a few rows taken out.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.detection.periods import CONTEXT_ROWS
from plantwatch.core.errors import InputError
from plantwatch.core.service.models import models, training
from plantwatch.core.service.models.excerpts import rows_in
from plantwatch.core.service.models.models import PlantModel, Upset
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, by_recording, ranges, within, without
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples
from plantwatch.core.store.schema import ModelVersion, Plant

LONG_VALUES = 4_000_000  # rows × tags of normal history. A shorter one is learned again in seconds
MOST_ADDED = 0.25  # of the history. More would change how its tags relate
MOST_REMOVED = (1 - Monitor.rules.tail) / 2  # likewise. So few rows have set no limit
MOST_VERDICTS = 100  # on top of one foundation, of either kind
TRIED_ROWS = 1000  # of a case of trouble, the first
REMEMBERED = 3  # foundations, for when a long label is undone


@dataclass(frozen=True)
class NormalLabels:
    """All that the knowledge of normal operation depends on."""

    settings: str
    spans: list[LabelSpan]
    """In time order, and without overlaps."""

    @classmethod
    def of(cls, plant: Plant, spans: list[LabelSpan]) -> Self:
        tags = [(tag.id, tag.name, tag.role) for tag in plant.tags]
        stopped = plant.stopped_tag_id, plant.stopped_below
        own = plant.period_s, stopped, plant.false_events_per_week, plant.classifier
        described = repr((tags, own, Monitor.rules, version("plantwatch")))
        return cls(hashlib.sha256(described.encode()).hexdigest(), spans)

    @property
    def confirmed(self) -> list[LabelSpan]:
        return [span for span in self.spans if span.is_confirmed]

    def is_unanswered(self, upset: Upset) -> bool:
        return bool(without(within(self.spans, _spans([upset], 0)), self.confirmed))

    def record(self, learned: Sequence[Sequence[Any]], live: PlantModel | None) -> dict[str, Any]:
        """For the report of a model that has learned these ranges of them."""
        labels = [[span.recording_id, span.start, span.end, span.is_confirmed] for span in self.spans]
        return {"settings": self.settings, "labels": labels, "ranges": learned} | lineage(live)


@dataclass(frozen=True)
class Foundation:
    model: PlantModel
    learned: list[LabelSpan]
    """The running time that it has learned, that is still normal, and that nobody has vouched for."""
    vouched: list[LabelSpan]
    added: list[LabelSpan]
    """Each since it was trained: with an expert's word on those very rows, and without."""

    @classmethod
    def find(
        cls,
        db: Session,
        workspace: Workspace,
        plant: Plant,
        catalogue: Catalogue,
        live: PlantModel,
        normal: NormalLabels,
        trouble: Sequence[LabelSpan],
    ) -> Self | None:
        for model in _candidates(db, workspace, plant, live) if normal.spans else ():
            record = model.monitor.report.get("normal", {})
            if record.get("settings") != normal.settings:
                continue
            class_id = normal.spans[0].class_id
            labels = [LabelSpan(key, a, b, class_id, vouched=word) for key, a, b, word in record["labels"]]
            then = NormalLabels(normal.settings, labels)
            learned = without(_spans(record["ranges"], class_id), _spans(model.upsets, class_id))
            removed = without(learned, normal.spans)
            cases = [span for span in trouble if within([span], removed)] if removed else []
            added = without(without(normal.spans, normal.confirmed), then.spans)
            is_quick = rows_in(added, plant.period_s) * len(model.tag_ids) <= LONG_VALUES
            if not (is_quick and _is_near(then, normal, learned, plant.period_s)):
                continue
            added_runs = training.labelled_runs(db, plant, catalogue, added)
            if _raises(db, plant, model, cases) and all(
                _is_familiar(plant, model, run) for run in added_runs
            ):
                plain = without(within(learned, normal.spans), normal.confirmed)
                return cls(model, plain, without(normal.confirmed, then.confirmed), added)
        return None


def lineage(live: PlantModel | None) -> dict[str, list[int]]:
    """For the report of the next model: the versions that may serve as foundations, the latest first."""
    report = live.monitor.report if live else {}
    record = report.get("normal", {})
    is_one = live and "labels" in record and report["rows"][NORMAL] * len(live.tag_ids) > LONG_VALUES
    own = [live.version] if live and live.version and is_one else []
    return {"foundations": [*own, *record.get("foundations", [])][:REMEMBERED]}


def occasions(spans: Sequence[LabelSpan], period_s: float) -> list[list[LabelSpan]]:
    """The spans, which are in time order, in groups that are read together."""
    return [
        [span for span in own if start <= span.start <= end]
        for own in by_recording(spans).values()
        for start, end in ranges(own, CONTEXT_ROWS * period_s)
    ]


def _candidates(db: Session, workspace: Workspace, plant: Plant, live: PlantModel) -> Iterator[PlantModel]:
    for number in lineage(live)["foundations"]:
        stored = select(ModelVersion.id).where(
            ModelVersion.plant_id == plant.id, ModelVersion.version == number
        )
        with suppress(InputError):  # it is gone or damaged
            yield models.read(db, workspace, db.scalar(stored) or 0)


def _is_near(then: NormalLabels, now: NormalLabels, learned: list[LabelSpan], period_s: float) -> bool:
    vouched, removed = without(now.confirmed, then.confirmed), without(learned, now.spans)
    has_withdrawn_word = bool(without(then.confirmed, now.confirmed))
    # A stretch of its own was made to pass, however short.
    has_lost_a_stretch = bool(removed) and any(
        2 * rows_in(within(removed, [span]), period_s) > rows_in([span], period_s) for span in learned
    )
    is_little = (
        rows_in(without(now.spans, then.spans), period_s) <= MOST_ADDED * rows_in(then.spans, period_s)
        and rows_in(removed, period_s) <= MOST_REMOVED * rows_in(learned, period_s)
        and max(len(occasions(each, period_s)) for each in (vouched, removed)) <= MOST_VERDICTS
    )
    return is_little and not (has_withdrawn_word or has_lost_a_stretch)


def _raises(db: Session, plant: Plant, model: PlantModel, cases: Sequence[LabelSpan]) -> bool:
    """Whether it finds each of them abnormal, although it was taught them as normal."""
    for case in occasions(cases, plant.period_s):
        start, end = case[0].start, min(case[-1].end, case[0].start + TRIED_ROWS * plant.period_s)
        lead_s = model.monitor.memory * plant.period_s
        block = samples.read(db, case[0].recording_id, model.tag_ids, start - lead_s, end)
        if not model.monitor.events(as_frame(block, model.monitor.tags), loops=[]):
            return False
    return True


def _is_familiar(plant: Plant, model: PlantModel, run: training.LabelledRun) -> bool:
    """Otherwise it holds a new mode or an upset, and only the whole history can tell which."""
    frame = training.frame_of(plant, run.block, model.tag_ids, model.monitor.tags)
    findings = model.monitor.findings(frame)
    return not (findings.shifts() or findings.events(loops=[]))


def _spans(found: Iterable[Sequence[Any]], class_id: int) -> list[LabelSpan]:
    return [LabelSpan(recording_id, start, end, class_id) for recording_id, start, end, *_ in found]
