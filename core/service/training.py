"""Trains a candidate model on labelled history, and checks it against the live one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.errors import InputError
from plantwatch.core.learning.cascade import Cascade
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Block
from plantwatch.core.service import demos
from plantwatch.core.service.classes import Catalogue
from plantwatch.core.service.labels import Span, paint
from plantwatch.core.service.models import Model
from plantwatch.core.service.stretches import as_frame, stretches
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant

CONTEXT_ROWS = 400
"""Read before each label, to warm the features up."""
CHECKED_ROWS = 5000
"""Of each run, the latest."""
TOLERANCE = 0.05
"""The share of a class's rows that a new model may lose and still go live by itself."""


@dataclass(frozen=True)
class Run:
    """One continuous stretch of a recording, in the plant's tags."""

    recording_id: int
    block: Block
    labels: np.ndarray
    """What to teach for each row, or None."""


def labelled_runs(
    db: Session, plant: Plant, spans: Sequence[Span], taught_as: Mapping[int, str | None]
) -> Iterator[Run]:
    """The labelled rows with their context. `taught_as` gives the label of each class id."""
    by_recording = attrgetter("recording_id")
    for recording_id, group in groupby(sorted(spans, key=by_recording), key=by_recording):
        own = list(group)
        taught = [span for span in own if taught_as[span.class_id]]
        for start, end in _ranges(taught, CONTEXT_ROWS * plant.period_s):
            block = samples.read(db, recording_id, plant.tag_ids, start, end)
            class_ids, positions = np.unique(paint(block.times, own), return_inverse=True)
            labels = np.array([taught_as.get(class_id) for class_id in class_ids], dtype=object)[positions]
            for rows, running in stretches(plant, block):
                if running and pd.notna(labels[rows]).any():
                    yield Run(recording_id, block[rows], labels[rows])


def train(
    plant: Plant, catalogue: Catalogue, runs: Sequence[Run], live: Model | None, progress: Progress = silent
) -> Model:
    """A candidate. It leaves out tags that have no value in half of the normal rows, as a new tag has not."""
    normal_rows = sum(int((run.labels == NORMAL).sum()) for run in runs)
    if not normal_rows:
        raise InputError("Nothing is labelled as normal yet. Mark a stretch of good operation first.")
    good = sum(np.isfinite(run.block.values)[run.labels == NORMAL].sum(axis=0) for run in runs)
    tags = [tag for tag, usable in zip(plant.tags, good >= normal_rows / 2, strict=True) if usable]
    if not tags:
        raise InputError("No tag has values in even half of the range that is labelled as normal.")
    tag_ids, names = [tag.id for tag in tags], [tag.name for tag in tags]
    frames = [_frame(plant, run.block, tag_ids, names) for run in runs]
    labels = [
        pd.Series(run.labels, frame.index, dtype=object) for run, frame in zip(runs, frames, strict=True)
    ]
    classifier = _cascade(plant) if plant.classifier == "cascade" else None
    same_kind = (
        live
        and live.monitor.tags == names
        and isinstance(live.monitor.classifier, Cascade) == bool(classifier)
    )
    monitor = Monitor(false_events_per_week=plant.false_events_per_week, classifier=classifier)
    monitor.fit(frames, labels, progress=progress, previous=live.monitor if live and same_kind else None)
    class_ids = {state.name: state.id for state in catalogue.classes if state.name in monitor.classes}
    return Model(monitor, tag_ids, class_ids, [taught for run in runs for taught in _taught_ranges(run)])


def losses(
    plant: Plant, catalogue: Catalogue, runs: Sequence[Run], live: Model, candidate: Model
) -> list[str]:
    """A sentence for each class that the candidate knows worse, judged on rows the live model was taught."""
    outcomes = []
    for run in runs:
        block, truth = run.block[-CHECKED_ROWS:], run.labels[-CHECKED_ROWS:]
        old = [Span(*taught, class_id=1) for taught in live.trained_on if taught[0] == run.recording_id]
        rows = (paint(block.times, old) > 0) & pd.notna(truth) & (truth != RECOVERING)
        if rows.any():
            before, after = (verdicts(plant, catalogue, model, block) == truth for model in (live, candidate))
            outcomes.append(pd.DataFrame({"truth": truth, "before": before, "after": after})[rows])
    recalls = pd.concat(outcomes).groupby("truth").mean().itertuples() if outcomes else []
    return [
        f'It recognises {after:.0%} of the samples of "{name}", and model {live.version} {before:.0%}.'
        for name, before, after in recalls
        if after < before - TOLERANCE
    ]


def verdicts(plant: Plant, catalogue: Catalogue, model: Model, block: Block) -> np.ndarray:
    """The model's label for each row, in today's names. Recovering raises nothing, so it counts as normal."""
    names = {name: catalogue.taught_as(class_id) for name, class_id in model.class_ids.items()}
    names[RECOVERING] = NORMAL
    labels = model.monitor.predict(_frame(plant, block, model.tag_ids, model.monitor.tags))["label"]
    return np.array([names.get(label, label) for label in labels], dtype=object)


def _cascade(plant: Plant) -> Cascade:
    builder = demos.definitions()[plant.demo].cascade if plant.demo else None
    return resolve_name(builder)() if builder else Cascade()


def _frame(plant: Plant, block: Block, tag_ids: list[int], names: list[str]) -> pd.DataFrame:
    return as_frame(Block(block.times, samples.align(block.values, plant.tag_ids, tag_ids)), names)


def _ranges(spans: Sequence[Span], lead_s: float) -> list[list[float]]:
    """The spans with a lead before each, joined where they touch."""
    ranges: list[list[float]] = []
    for span in sorted(spans, key=attrgetter("start")):
        if ranges and span.start - lead_s <= ranges[-1][1]:
            ranges[-1][1] = max(ranges[-1][1], span.end)
        else:
            ranges.append([span.start - lead_s, span.end])
    return ranges


def _taught_ranges(run: Run) -> list[tuple[int, float, float]]:
    edges = np.flatnonzero(np.diff(pd.notna(run.labels), prepend=False, append=False)).reshape(-1, 2)
    return [(run.recording_id, float(run.block.times[a]), float(run.block.times[b - 1])) for a, b in edges]
