"""Whether a model still raises the faults and attacks that the plant was ever taught."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from plantwatch.core.samples import Block
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import BUILT_IN, SILENT, TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, all_spans, paint
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.states import BAD_DATA
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant

CASES_PER_CLASS = 25
"""The latest, so that the check does not slow down as the years go by."""
CASE_ROWS = 5000
"""Of a longer case, the first."""
NOTICED = 0.05
"""A model that raised a smaller share of a case's rows had not caught it: normal data gives as much."""
KEPT = 0.5
"""A case is lost when fewer than this share as many of its rows are raised as before."""


@dataclass(frozen=True)
class Case:
    """One taught occurrence of a fault or attack, with rows before it to warm the features up."""

    class_id: int
    name: str
    block: Block
    tag_ids: list[int]
    labelled: np.ndarray

    def column(self, tag_id: int) -> np.ndarray:
        return self.block.values[:, self.tag_ids.index(tag_id)]

    def raised(self, model: PlantModel, watched_ids: list[int] | None = None) -> np.ndarray:
        """For each row, whether it is labelled and the model, given only those tags, finds it abnormal."""
        values = samples.align(self.block.values, self.tag_ids, model.tag_ids).copy()
        if watched_ids is not None:
            values[:, ~np.isin(model.tag_ids, watched_ids)] = np.nan
        said = model.monitor.predict(as_frame(Block(self.block.times, values), model.monitor.tags))["label"]
        return self.labelled & ~said.isin([*SILENT, BAD_DATA]).to_numpy()

    def is_lost(self, raised_before: np.ndarray, raised_after: np.ndarray) -> bool:
        was_caught = raised_before.sum() > NOTICED * self.labelled.sum()
        return bool(was_caught and raised_after.sum() < KEPT * raised_before.sum())


def cases(
    db: Session, plant: Plant, catalogue: Catalogue, model: PlantModel, tag_ids: list[int]
) -> Iterator[Case]:
    """Also those whose label was undone or covered, or whose class the model still knows as trouble.

    They hold the model's tags, dropped or not, and `tag_ids`.
    """
    known = set(_trouble_known(model).values())
    occurrences: dict[int, dict[object, list[LabelSpan]]] = {}
    for span in all_spans(db, plant.id):
        is_trouble = catalogue[span.class_id].kind in TROUBLE
        if is_trouble or known.intersection(catalogue.lineage(span.class_id)):
            occurrences.setdefault(span.class_id, {}).setdefault(span.event_id or span, []).append(span)
    read_ids, lead_s = sorted({*model.tag_ids, *tag_ids}), model.monitor.memory * plant.period_s
    for class_id, of_class in occurrences.items():
        state = catalogue[class_id] if catalogue[class_id].kind in TROUBLE else catalogue.by_id[class_id]
        for spans in list(of_class.values())[-CASES_PER_CLASS:]:
            start, end = min(span.start for span in spans), max(span.end for span in spans)
            block = samples.read(
                db, spans[0].recording_id, read_ids, start - lead_s, end, model.monitor.memory + CASE_ROWS
            )
            if (labelled := paint(block.times, spans) > 0).any():
                yield Case(class_id, state.name, block, read_ids, labelled)


def lost(
    db: Session, plant: Plant, catalogue: Catalogue, live: PlantModel, candidate: PlantModel
) -> list[str]:
    """A sentence for each fault or attack that `live` raises and the candidate does not, or may not."""
    sentences, checked = [], set()
    for case in cases(db, plant, catalogue, live, candidate.tag_ids):
        checked.update(catalogue.lineage(case.class_id))
        if case.is_lost(case.raised(live), case.raised(candidate)):
            sentences.append(
                f'It passes a case of "{case.name}" as normal, which model {live.version} raises.'
            )
    still_known = set(_trouble_known(candidate).values())
    for name, class_id in _trouble_known(live).items():
        if class_id not in checked and catalogue[class_id].id not in still_known:
            sentences.append(f'It does not know "{name}", and no sample of that is left to try it on.')
    return list(dict.fromkeys(sentences))


def _trouble_known(model: PlantModel) -> dict[str, int]:
    """All normal modes are one to a model, so its other classes were faults or attacks in training."""
    return {name: class_id for name, class_id in model.class_ids.items() if name not in BUILT_IN}
