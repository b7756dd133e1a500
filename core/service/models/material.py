"""What a training reads. That is bounded, however long the normal history has grown.

After most verdicts the candidate keeps what its foundation knows of that history, and only its classifier
sees a sample of it. Otherwise the history is learned afresh: all of it, or excerpts of a very long one.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.progress import Progress, silent
from plantwatch.core.service.models import excerpts, training
from plantwatch.core.service.models.foundation import Foundation, NormalLabels, lineage, occasions
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.models.training import LabelledRun
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, by_recording, flattened, ranges, within, without
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant, Recording

MOST_VALUES = 100_000_000  # rows × tags of normal history that are learned: about 2.5 GB of memory
BLOCKS, BLOCK_ROWS = 50, 400  # of the classifier's sample
VOUCHED_BLOCKS, VOUCHED_ROWS = 10, 2000  # shared by the verdicts since the foundation. Each has a block
OLDER_VERDICTS = 100  # the latest, whose first rows are in that sample


@dataclass(frozen=True)
class Material:
    runs: list[LabelledRun]
    checked: list[LabelledRun]
    """Those on which a candidate is held against the live model."""
    normal: NormalLabels
    foundation: Foundation | None = None
    stands_for: Sequence[LabelSpan] = ()
    """Normal time of which the runs hold only a part."""

    @classmethod
    def read(
        cls,
        db: Session,
        workspace: Workspace,
        plant: Plant,
        catalogue: Catalogue,
        spans: Sequence[LabelSpan],
        live: PlantModel | None,
    ) -> Self:
        """Without a `live` model, the history is learned afresh."""

        def runs_of(chosen: Sequence[LabelSpan]) -> list[LabelledRun]:
            return list(training.labelled_runs(db, plant, catalogue, chosen))

        flat, period_s = _stored(db, spans), plant.period_s
        normal = NormalLabels.of(plant, _normal(catalogue, flat, spans))
        others = [span for span in flat if catalogue.taught_as(span.class_id) != NORMAL]
        trouble = [span for span in others if catalogue[span.class_id].kind in TROUBLE]
        foundation = live and Foundation.find(db, workspace, plant, catalogue, live, normal, trouble)
        if not foundation:
            most_rows = MOST_VALUES // len(plant.tag_ids)
            chosen = [
                *excerpts.of_history(db, plant, without(normal.spans, normal.confirmed), most_rows),
                *_of_each(normal.confirmed, most_rows // 2 // VOUCHED_ROWS, period_s),
            ]
            unread = without(normal.spans, chosen)
            runs = [replace(run, resumes=_resumes(run, unread, period_s)) for run in runs_of(chosen + others)]
            return cls(runs, runs, normal, stands_for=normal.spans if unread else ())

        # It is tried on the same latest rows as its foundation was.
        latest_rows = max(foundation.model.monitor.model.calibration.trial_rows, training.CHECKED_ROWS)
        latest = excerpts.latest(foundation.learned, latest_rows * period_s)
        sample = excerpts.spread(without(foundation.learned, latest), BLOCKS, BLOCK_ROWS * period_s)
        for older in occasions(without(normal.confirmed, foundation.vouched), period_s)[-OLDER_VERDICTS:]:
            sample += excerpts.spread(older, 1, BLOCK_ROWS * period_s)
        vouched = _of_each(foundation.vouched, VOUCHED_BLOCKS, period_s)
        checked = [*runs_of(others), *runs_of(vouched), *runs_of(latest)]
        stands_for = [*normal.confirmed, *foundation.added, *within(normal.spans, _taught(foundation.model))]
        return cls([*runs_of(sample), *checked], checked, normal, foundation, stands_for)

    def train(
        self,
        plant: Plant,
        catalogue: Catalogue,
        live: PlantModel | None,
        progress: Progress = silent,
        fitted: Monitor | None = None,
    ) -> PlantModel:
        """`fitted` is a monitor that has been trained on material with the same `digest`."""
        kept = self.foundation.model if self.foundation else None
        monitor = fitted or training.fit(plant, self.runs, live, progress, kept)
        candidate = training.described(plant, catalogue, self.runs, monitor)
        if kept:
            monitor.report["normal"] = lineage(live)
            candidate = replace(candidate, upsets=[u for u in kept.upsets if self.normal.is_unanswered(u)])
        else:
            learned = [each for run in self.runs for each in training.ranges_of(run, run.labels == NORMAL)]
            monitor.report["normal"] = self.normal.record(learned, live)
        if not self.stands_for:
            return candidate
        trained_on = [
            (recording_id, start, end)
            for recording_id, own in sorted(by_recording([*self.stands_for, *_taught(candidate)]).items())
            for start, end in ranges(own, 0)
        ]
        return replace(candidate, trained_on=trained_on)

    @property
    def names(self) -> list[str]:
        """Of the classes, in the order in which the runs show them."""
        return [*dict.fromkeys(name for run in self.runs for name in pd.unique(run.labels) if name)]

    def digest(self, plant: Plant, catalogue: Catalogue) -> str:
        """Of all that a monitor is fitted from. To a network, faults' names are no part of that."""
        names = self.names
        is_nameless = [
            plant.classifier == "network" and state is not None and state.kind in TROUBLE
            for state in map(catalogue.named, names)
        ]
        classes = [None if nameless else name for name, nameless in zip(names, is_nameless, strict=True)]
        kept = self.foundation and self.foundation.model.monitor.report
        shapes = [(len(run.block), run.resumes) for run in self.runs]
        digest = hashlib.sha256(json.dumps([self.normal.settings, classes, kept, shapes]).encode())
        for run in self.runs:
            codes = pd.Index(names, object).get_indexer(pd.Index(run.labels, object))
            for part in run.block.times, run.block.values, codes, run.confirmed:
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()


def _stored(db: Session, spans: Sequence[LabelSpan]) -> list[LabelSpan]:
    """In time order, where no newer label covers them, and as far as their recordings have got."""
    flat = []
    for recording_id, own in sorted(by_recording(spans).items()):
        end = fetch(db, Recording, recording_id).end or 0.0
        flat += [replace(span, end=min(span.end, end)) for span in flattened(own) if span.start <= end]
    return flat


def _normal(catalogue: Catalogue, flat: list[LabelSpan], given: Sequence[LabelSpan]) -> list[LabelSpan]:
    """An expert's word on some rows stands under a later normal label."""
    normal, given = ([s for s in each if catalogue.taught_as(s.class_id) == NORMAL] for each in (flat, given))
    vouched = within(normal, [span for span in given if span.is_confirmed])
    return without([*normal, *(replace(span, vouched=True) for span in vouched)], [])


def _of_each(confirmed: Sequence[LabelSpan], blocks: int, period_s: float) -> list[LabelSpan]:
    """Every verdict's rows. The long ones, such as accepted shifts, share so many blocks."""
    if excerpts.rows_in(confirmed, period_s) <= blocks * VOUCHED_ROWS:
        return list(confirmed)
    found = occasions(confirmed, period_s)
    share = max(blocks // max(sum(excerpts.rows_in(own, period_s) > VOUCHED_ROWS for own in found), 1), 1)
    return [
        span
        for own in found
        for span in within(
            own, excerpts.spread([replace(own[0], end=own[-1].end)], share, VOUCHED_ROWS * period_s)
        )
    ]


def _resumes(run: LabelledRun, unread: Sequence[LabelSpan], period_s: float) -> bool:
    """Whether normal rows were skipped just before its first."""
    first = run.block.times[(run.labels == NORMAL).argmax()] if unread else 0
    return any(s.recording_id == run.recording_id and 0 < first - s.end <= period_s for s in unread)


def _taught(model: PlantModel) -> list[LabelSpan]:
    return [LabelSpan(*each, class_id=0) for each in model.trained_on]
