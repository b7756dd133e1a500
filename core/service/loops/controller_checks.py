"""A running plant's controller, judged by its cascade and by the classic indices."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.learning.cascade import Cascade
from plantwatch.core.loops.indices import harris_index, moving_std, time_at_limit
from plantwatch.core.loops.oscillation import Oscillation, find_oscillation
from plantwatch.core.loops.pca import Pca
from plantwatch.core.loops.reactor_diagnosis import Diagnosis, diagnose
from plantwatch.core.loops.reactor_training import CLASSES
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Tag

INDEX_ROWS = 300
SPREAD_ROWS = 20
PCA_ROWS = 20_000


@dataclass(frozen=True)
class ControlSignal:
    """A controlled variable with its set point, a manipulated one with its limits, or a prediction error."""

    tag: Tag
    values: Floats
    set_point: float | None = None
    limits: tuple[float, float] | None = None

    @property
    def harris(self) -> float | None:
        return None if self.set_point is None else harris_index(self.values - self.set_point)

    @property
    def oscillation(self) -> Oscillation | None:
        found = find_oscillation(self.values)
        return found if found and found.sustained else None

    @property
    def spread(self) -> float:
        """The moving standard deviation, now."""
        return float(moving_std(self.values[-SPREAD_ROWS:], SPREAD_ROWS)[-1])

    @property
    def at_limit(self) -> float | None:
        return None if self.limits is None else sum(time_at_limit(self.values, *self.limits))


@dataclass(frozen=True)
class Statistic:
    """T² or SPE, as a mean over the latest rows."""

    value: float
    limit: float
    shares: list[tuple[str, float]]
    """Each tag's contribution, the largest first."""


@dataclass(frozen=True)
class ControllerChecks:
    times: Floats
    diagnosis: Diagnosis | None
    """None where the model is no cascade."""
    signals: list[ControlSignal]
    statistics: dict[str, Statistic]


def check_controller(workspace: Workspace, snapshot: Snapshot) -> ControllerChecks | None:
    """None until the stream has a model and some rows."""
    plant, model, buffer = snapshot.plant, snapshot.model, snapshot.buffer
    if model is None or model.id is None or not len(buffer):
        return None
    recent = as_frame(
        Block(buffer.times, samples.align(buffer.values, plant.tag_ids, model.tag_ids)), model.monitor.tags
    )
    diagnosis = diagnose(model.monitor, recent) if isinstance(model.monitor.classifier, Cascade) else None
    if diagnosis and diagnosis.label in model.class_ids.keys() - {*CLASSES, RECOVERING}:
        note = snapshot.catalogue[model.class_ids[diagnosis.label]].advice
        diagnosis = replace(diagnosis, action=note or diagnosis.action)
    buffer, signals = buffer[-INDEX_ROWS:], []
    if plant.demo and (controller := demos.definitions()[plant.demo].controller):
        by_name = {tag.name: (tag, values) for tag, values in zip(plant.tags, buffer.values.T, strict=True)}
        signals = [
            *(
                ControlSignal(*by_name[name], set_point=value)
                for name, value in controller.set_points.items()
            ),
            *(ControlSignal(*by_name[name], limits=limits) for name, limits in controller.limits.items()),
            *(ControlSignal(*by_name[name]) for name in controller.prediction_errors),
        ]
    statistics = {}
    if (pca := _normal_pca(workspace, plant.id, model.id)) and len(good := recent[-SPREAD_ROWS:].dropna()):
        scores = pca.score(good)
        statistics = {
            "T²": _statistic(scores.t2_contributions, pca.t2_limit, model.monitor.tags),
            "SPE": _statistic(scores.spe_contributions, pca.spe_limit, model.monitor.tags),
        }
    return ControllerChecks(buffer.times, diagnosis, signals, statistics)


def _statistic(contributions: Floats, limit: float, names: list[str]) -> Statistic:
    means = contributions.mean(axis=0)
    shares = zip(names, (means / (means.sum() or 1)).tolist(), strict=True)
    return Statistic(float(means.sum()), limit, sorted(shares, key=lambda share: -share[1]))


@lru_cache(maxsize=16)
def _normal_pca(workspace: Workspace, plant_id: int, model_id: int) -> Pca | None:
    """Of the rows that are labelled normal. It is fitted again for each model, which follows the labels."""
    tag_ids = models.load(workspace, model_id).tag_ids
    with workspace.store.read() as db:
        known = Catalogue(db, plant_id)
        spans = [span for span in standing_spans(db, plant_id) if known[span.class_id].kind == NORMAL]
        blocks = [
            samples.read(db, span.recording_id, tag_ids, span.start, span.end, PCA_ROWS // len(spans) + 1)
            for span in spans
        ]
    try:
        return Pca.fit(np.vstack([block.values for block in blocks])) if blocks else None
    except InputError:  # too few tags or rows
        return None
