"""What a training reads. A long normal history that the live model has learned is not gone through again.

Naming a fault changes nothing about normal operation. The candidate then keeps the live model's knowledge
of it, and its classifier sees a sample of those rows.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.progress import Progress, silent
from plantwatch.core.service.models import training
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, by_recording, flattened, ranges
from plantwatch.core.states import NORMAL
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant, Recording

LONG_VALUES = 4_000_000  # rows × tags of normal history. A shorter one is learned again in seconds
BLOCKS, BLOCK_ROWS = 100, 200  # of the sample


@dataclass(frozen=True)
class Material:
    runs: list[training.LabelledRun]
    checked: list[training.LabelledRun]
    """Those on which a candidate is held against the live model."""
    fingerprint: str
    """Of all that the knowledge of normal operation depends on."""
    is_sample: bool = False

    @classmethod
    def read(
        cls,
        db: Session,
        plant: Plant,
        catalogue: Catalogue,
        spans: Sequence[LabelSpan],
        live: PlantModel | None,
        *,
        is_preview: bool = False,
    ) -> "Material":
        flat = [span for own in by_recording(spans).values() for span in flattened(own)]
        normal = [span for span in flat if catalogue.taught_as(span.class_id) == NORMAL]
        fingerprint = _fingerprint(db, plant, normal)

        def runs_of(chosen: Sequence[LabelSpan]) -> list[training.LabelledRun]:
            return list(training.labelled_runs(db, plant, catalogue, chosen))

        if not (live and _has_learned(live, fingerprint)):
            return cls(runs := runs_of(spans), runs, fingerprint)
        # A model that may go live is tried on the same latest rows as the live one was.
        latest_rows = max(
            0 if is_preview else live.monitor.model.calibration.trial_rows, training.CHECKED_ROWS
        )
        learned = _learned(live, normal[0].class_id)
        earlier, latest = _split(learned, latest_rows * plant.period_s)
        sample = runs_of(_blocks(earlier, [span for span in normal if span.is_confirmed], plant.period_s))
        others = runs_of([span for span in flat if catalogue.taught_as(span.class_id) != NORMAL])
        checked = [*others, *runs_of(latest)]
        return cls([*sample, *checked], checked, fingerprint, is_sample=True)

    def train(
        self, plant: Plant, catalogue: Catalogue, live: PlantModel | None, progress: Progress = silent
    ) -> PlantModel:
        candidate = training.train(plant, catalogue, self.runs, live, progress, same_normal=self.is_sample)
        if not (live and self.is_sample):
            taught = [each for run in self.runs for each in training.ranges_of(run, run.labels == NORMAL)]
            candidate.monitor.report["normal"] = {"fingerprint": self.fingerprint, "ranges": taught}
            return candidate
        known = candidate.monitor.report["normal"] = live.monitor.report["normal"]
        spans = _spans([*known["ranges"], *candidate.trained_on], class_id=1)
        trained_on = [
            (recording_id, start, end)
            for recording_id, own in sorted(by_recording(spans).items())
            for start, end in ranges(own, 0)
        ]
        return replace(candidate, trained_on=trained_on, upsets=live.upsets)


def _has_learned(live: PlantModel, fingerprint: str) -> bool:
    report = live.monitor.report
    is_same = report.get("normal", {}).get("fingerprint") == fingerprint
    return is_same and report["rows"][NORMAL] * len(live.tag_ids) > LONG_VALUES


def _fingerprint(db: Session, plant: Plant, normal: Sequence[LabelSpan]) -> str:
    ends = {key: fetch(db, Recording, key).end or 0.0 for key in by_recording(normal)}
    rows = sorted((s.recording_id, s.start, min(s.end, ends[s.recording_id]), s.is_confirmed) for s in normal)
    tags = [(tag.id, tag.name, tag.role) for tag in plant.tags]
    settings = (
        plant.period_s,
        plant.stopped_tag_id,
        plant.stopped_below,
        plant.false_events_per_week,
        plant.classifier,
    )
    return hashlib.sha256(
        repr((rows, tags, settings, Monitor.rules, version("plantwatch"))).encode()
    ).hexdigest()


def _learned(live: PlantModel, class_id: int) -> list[LabelSpan]:
    """The running time that it was taught as normal, without its upsets."""
    taught, upsets = _spans(live.monitor.report["normal"]["ranges"], class_id), _spans(live.upsets, 0)
    flat = (span for _, own in sorted(by_recording([*taught, *upsets]).items()) for span in flattened(own))
    return [span for span in flat if span.class_id]


def _spans(found: Iterable[Sequence[Any]], class_id: int) -> list[LabelSpan]:
    return [LabelSpan(recording_id, start, end, class_id) for recording_id, start, end, *_ in found]


def _split(spans: list[LabelSpan], latest_s: float) -> tuple[list[LabelSpan], list[LabelSpan]]:
    earlier, latest = [*spans], []
    while earlier and latest_s > 0:
        span = earlier.pop()
        if (cut := span.end - latest_s) > span.start:
            earlier.append(replace(span, end=cut))
        latest.append(replace(span, start=max(span.start, float(np.nextafter(cut, np.inf)))))
        latest_s -= span.end - span.start
    return earlier, latest


def _blocks(spans: list[LabelSpan], confirmed: list[LabelSpan], period_s: float) -> list[LabelSpan]:
    """Evenly spread over the spans, and one of each that an expert has confirmed, however small its share."""
    blocks, length_s = [], BLOCK_ROWS * period_s
    ends = np.cumsum([span.end - span.start for span in spans])
    for at in (np.arange(BLOCKS) * ends[-1] / BLOCKS).tolist() if spans else ():
        span = spans[place := int(ends.searchsorted(at))]
        start = span.end - (float(ends[place]) - at)
        blocks.append(replace(span, start=start, end=min(start + length_s, span.end)))
    return blocks + [replace(span, end=min(span.start + length_s, span.end)) for span in confirmed[-BLOCKS:]]
