"""Trains a candidate model on labelled history, and checks it against the live one."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from plantwatch.core.detection.monitor import Monitor, UpsetWarning
from plantwatch.core.detection.periods import CONTEXT_ROWS
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.errors import InputError
from plantwatch.core.learning.cascade import Cascade
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Block, Marks, stretches_of
from plantwatch.core.service.models.models import PlantModel, Upset
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, by_recording, paint, ranges
from plantwatch.core.service.plants.stretches import as_frame, stretches
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant

CHECKED_ROWS = 5000
"""Of each class in each run, the latest."""
TOLERANCE = 0.05
"""The share of a class's rows that a new model may lose and still go live by itself."""


@dataclass(frozen=True)
class LabelledRun:
    """One continuous stretch of a recording, in the plant's tags."""

    recording_id: int
    block: Block
    labels: np.ndarray
    """What to teach for each row, or None."""
    confirmed: Marks
    """The rows that an expert has looked at and called normal. Training leaves none of them out."""
    resumes: bool = False
    """Whether it is a further excerpt of the normal stretch that the run before ends in."""


def labelled_runs(
    db: Session, plant: Plant, catalogue: Catalogue, spans: Sequence[LabelSpan]
) -> Iterator[LabelledRun]:
    """The labelled rows with their context."""
    taught_as = {class_id: catalogue.taught_as(class_id) for class_id in catalogue.by_id}
    for recording_id, own in sorted(by_recording(spans).items()):
        taught = [span for span in own if taught_as[span.class_id]]
        for start, end in ranges(taught, CONTEXT_ROWS * plant.period_s):
            block = samples.read(db, recording_id, plant.tag_ids, start, end)
            class_ids, positions = np.unique(paint(block.times, own), return_inverse=True)
            labels = np.array([taught_as.get(class_id) for class_id in class_ids], dtype=object)[positions]
            vouched = [span for span in own if span.is_confirmed and taught_as[span.class_id] == NORMAL]
            confirmed = (paint(block.times, vouched) > 0) & (labels == NORMAL)
            for rows, running in stretches(plant, block):
                if running and pd.notna(labels[rows]).any():
                    yield LabelledRun(recording_id, block[rows], labels[rows], confirmed[rows])


def train(
    plant: Plant,
    catalogue: Catalogue,
    runs: Sequence[LabelledRun],
    live: PlantModel | None,
    progress: Progress = silent,
) -> PlantModel:
    return described(plant, catalogue, runs, fit(plant, runs, live, progress))


def fit(
    plant: Plant,
    runs: Sequence[LabelledRun],
    live: PlantModel | None,
    progress: Progress = silent,
    kept: PlantModel | None = None,
) -> Monitor:
    """It leaves out tags that have no value in half of the normal rows, as a new tag has not.

    With `kept`, the normal rows are a sample of those that this model has learned, or else confirmed.
    """
    normal_rows = sum(int((run.labels == NORMAL).sum()) for run in runs)
    if not normal_rows and (telling := [tag for tag in plant.tags if tag.id == plant.stopped_tag_id]):
        raise InputError(
            f"No running time is labelled as normal: the plant counts as stopped while {telling[0].name} is "
            f"below {plant.stopped_below:g}. Change that rule on the Data tab, or label a stretch in which "
            "it ran."
        )
    if not normal_rows:
        raise InputError("Nothing is labelled as normal yet. Mark a stretch of good operation first.")
    good = np.sum([np.isfinite(run.block.values)[run.labels == NORMAL].sum(axis=0) for run in runs], axis=0)
    tags = [tag for tag, usable in zip(plant.tags, good >= normal_rows / 2, strict=True) if usable]
    tags = [tag for tag in tags if tag.role != Role.RECORDED]
    if kept:
        tags = [tag for tag in plant.tags if tag.id in kept.tag_ids]
    if not tags:
        raise InputError("No watched tag has values in even half of the range that is labelled as normal.")
    tag_ids, names = [tag.id for tag in tags], [tag.name for tag in tags]
    frames = [frame_of(plant, run.block, tag_ids, names) for run in runs]
    labels = [
        pd.Series(run.labels, frame.index, dtype=object) for run, frame in zip(runs, frames, strict=True)
    ]
    classifier = _cascade(plant) if plant.classifier == "cascade" else None
    same_kind = (
        live
        and live.monitor.tags == names
        and isinstance(live.monitor.classifier, Cascade) == bool(classifier)
    )
    roles = {tag.name: tag.role for tag in tags if tag.role}
    monitor = Monitor(false_events_per_week=plant.false_events_per_week, classifier=classifier, roles=roles)
    previous = kept or (live if same_kind else None)
    with warnings.catch_warnings(action="ignore", category=UpsetWarning):  # the pages show them
        monitor.fit(
            frames,
            labels,
            confirmed=[run.confirmed for run in runs],
            progress=progress,
            previous=previous.monitor if previous else None,
            same_normal=kept is not None,
            resuming={number for number, run in enumerate(runs) if run.resumes},
        )
    monitor.report["budget"] = plant.false_events_per_week
    return monitor


def described(
    plant: Plant, catalogue: Catalogue, runs: Sequence[LabelledRun], monitor: Monitor
) -> PlantModel:
    """A candidate, from a monitor that was fitted on these runs."""
    ids = {tag.name: tag.id for tag in plant.tags}
    class_ids = {state.name: state.id for state in catalogue.classes if state.name in monitor.classes}
    trained_on = [taught for run in runs for taught in ranges_of(run, pd.notna(run.labels))]
    upsets = [
        Upset(
            runs[each["run"]].recording_id,
            float(runs[each["run"]].block.times[each["first"]]),
            float(runs[each["run"]].block.times[each["last"]]),
            tag_ids=[ids[name] for name in each["tags"]],
        )
        for each in monitor.report["upsets"]
    ]
    return PlantModel(monitor, [ids[name] for name in monitor.tags], class_ids, trained_on, upsets=upsets)


def outcomes(
    plant: Plant,
    catalogue: Catalogue,
    runs: Sequence[LabelledRun],
    live: PlantModel | None,
    candidate: PlantModel,
) -> pd.DataFrame:
    """A row per labelled sample: its "truth", what the live model says ("before"), what the candidate says
    ("after"), and whether the live model was taught on it ("old").

    The candidate's upsets are not among them.
    """
    parts = []
    for run in runs:
        taught_before = live.trained_on if live else []
        old = [LabelSpan(*taught, class_id=1) for taught in taught_before if taught[0] == run.recording_id]
        upsets = [LabelSpan(*each[:3], 1) for each in candidate.upsets if each[0] == run.recording_id]
        for rows in _checked(run, candidate.monitor.memory):
            block, truth = run.block[rows], run.labels[rows]
            part = {
                "truth": truth,
                "before": verdicts(plant, catalogue, live, block) if live else None,
                "after": verdicts(plant, catalogue, candidate, block),
                "old": paint(block.times, old) > 0,
            }
            is_taught = pd.notna(truth) & (paint(block.times, upsets) == 0)
            parts.append(pd.DataFrame(part)[is_taught & (truth != RECOVERING)])
    return pd.concat(parts, ignore_index=True)


def losses(scored: pd.DataFrame, live: PlantModel) -> list[str]:
    """From `outcomes`, a sentence for each class that the candidate knows worse than the live model.

    A model knows its only example of a fault by heart. So a fault may lose on its old samples what it
    gains on a further example.
    """
    right = scored[["before", "after"]].eq(scored["truth"], axis="index")
    overall = right.groupby(scored["truth"]).mean()
    on_old = right[scored["old"]].groupby(scored["truth"]).mean()
    gained = set(overall.index[overall["after"] >= overall["before"]]) - {NORMAL}
    return [
        f'It recognises {after:.0%} of the samples of "{name}", and model {live.version} {before:.0%}.'
        for name, before, after in on_old.itertuples()
        if after < before - TOLERANCE and name not in gained
    ]


def verdicts(plant: Plant, catalogue: Catalogue, model: PlantModel, block: Block) -> np.ndarray:
    """The model's label for each row, in today's names. Recovering raises nothing, so it counts as normal."""
    names = {name: catalogue.taught_as(class_id) for name, class_id in model.class_ids.items()}
    names[RECOVERING] = NORMAL
    labels = model.monitor.predict(frame_of(plant, block, model.tag_ids, model.monitor.tags))["label"]
    return np.array([names.get(label, label) for label in labels], dtype=object)


def _checked(run: LabelledRun, lead_rows: int) -> list[slice]:
    """The parts of a run to check on. However long it is, they hold some of each of its classes."""
    kept = np.zeros(len(run.labels), dtype=bool)
    for label in set(run.labels) - {None, RECOVERING}:
        kept[np.flatnonzero(run.labels == label)[-CHECKED_ROWS:]] = True
    parts = [LabelSpan(run.recording_id, first, after, 1) for first, after in stretches_of(kept)]
    return [slice(max(int(first), 0), int(after)) for first, after in ranges(parts, lead_rows)]


def _cascade(plant: Plant) -> Cascade:
    builder = demos.definitions()[plant.demo].cascade if plant.demo else None
    return resolve_name(builder)() if builder else Cascade()


def frame_of(plant: Plant, block: Block, tag_ids: list[int], names: list[str]) -> pd.DataFrame:
    return as_frame(Block(block.times, samples.align(block.values, plant.tag_ids, tag_ids)), names)


def ranges_of(run: LabelledRun, marked: Marks) -> list[tuple[int, float, float]]:
    edges = stretches_of(marked)
    return [(run.recording_id, float(run.block.times[a]), float(run.block.times[b - 1])) for a, b in edges]
