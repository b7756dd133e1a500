"""What a plant's model borrows from the other plants of its type: names for events that it does not know."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.detection.events.shared import LENT, NO_CASES, CaseLook, LentCase, LentCases
from plantwatch.core.detection.events.signature import signature_length
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.store.schema import Plant, PlantClass, SharedCase, Tag

MOST_CASES = 24
"""Of a class, the latest in all of a type."""
NUMBER = "<f4"


class Borrowed(NamedTuple):
    cases: LentCases
    class_ids: dict[str, int]
    learned_on: dict[str, str]
    """By the label that a case gives an event: the plant's own class, and the other plant's name."""


NOTHING_BORROWED = Borrowed(NO_CASES, {}, {})


class _Offer(NamedTuple):
    case: tuple[int, bytes, tuple[str, ...]]
    """Its origin, signatures and tags."""
    state: PlantClass | None
    plant_id: int
    plant: str


class Lent(NamedTuple):
    """The cases of a plant's type, under the plant's own classes."""

    plant_id: int
    tags: dict[int, str]
    offers: list[_Offer]

    @classmethod
    def read(cls, db: Session, plant_id: int, *, with_own: bool = True) -> "Lent":
        """The plant's own cases name nothing, but speak against a wrong name."""
        plant_type = db.scalar(select(Plant.type).where(Plant.id == plant_id))
        if not plant_type or not (found := _latest(db, plant_type, None if with_own else plant_id)):
            return cls(plant_id, {}, [])
        known = Catalogue(db, plant_id)
        states = {name: known.trouble_called(name) for name in {row.name for row in found} if name}
        offers = [
            _Offer(
                (row.origin, row.signatures, tuple(row.tags)),
                states.get(row.name),
                row.plant_id,
                row.plant,
            )
            for row in found
        ]
        return cls(plant_id, type_tags(db, plant_id), offers)

    def to(self, tag_ids: Sequence[int], own_classes: Mapping[str, int]) -> Borrowed:
        """For a model of these tags, and of these classes by their names in training."""
        if not self.offers:
            return NOTHING_BORROWED
        tags, cases, class_ids, learned_on = tuple(self.tags[tag_id] for tag_id in tag_ids), [], {}, {}
        taught_as = {class_id: name for name, class_id in own_classes.items()}
        for case, state, plant_id, plant in self.offers:
            label = None
            if state and plant_id != self.plant_id:
                label = f"{LENT}{state.id} {plant_id}"
                class_ids[label], learned_on[label] = state.id, plant
            name = taught_as.get(state.id, f"{LENT}{state.id}") if state else None
            cases.append(LentCase(_look(*case, tags), name, label))
        return Borrowed(LentCases(cases), class_ids, learned_on)


def type_tags(db: Session, plant_id: int) -> dict[int, str]:
    """By tag id: what the plant's type calls it."""
    own = db.execute(select(Tag.id, Tag.name, Tag.type_tag).where(Tag.plant_id == plant_id))
    return {tag.id: (tag.type_tag or tag.name).casefold() for tag in own}


def case_ids(db: Session, plant: Plant) -> list[int]:
    """Those that the others of its type have shared."""
    others = select(SharedCase.id).join(Plant).where(Plant.type == plant.type, Plant.id != plant.id)
    return list(db.scalars(others.order_by(SharedCase.id))) if plant.type else []


def _latest(db: Session, plant_type: str, without_plant_id: int | None) -> list[Any]:
    named = (
        select(SharedCase.id, PlantClass.name)
        .join(Plant, Plant.id == SharedCase.plant_id)
        .outerjoin(PlantClass, PlantClass.id == SharedCase.class_id)
        .where(Plant.type == plant_type, Plant.id != without_plant_id, SharedCase.signatures != b"")
        .order_by(SharedCase.id.desc())
    )
    counts: Counter[str] = Counter()
    kept = []
    for case_id, name in db.execute(named):
        counts[(name or "").casefold()] += 1
        kept += [case_id] * (counts[(name or "").casefold()] <= MOST_CASES)
    details = SharedCase.plant_id, SharedCase.tags, SharedCase.origin, SharedCase.signatures
    whole = named.add_columns(Plant.name.label("plant"), *details).where(SharedCase.id.in_(kept))
    return list(db.execute(whole)) if kept else []


@lru_cache(maxsize=4096)
def _look(origin: int, signatures: bytes, tags: tuple[str, ...], wanted: tuple[str, ...]) -> CaseLook:
    """Kept, so that a thousand plants with the same tags hold each case once."""
    stored = np.frombuffer(signatures, NUMBER).reshape(-1, signature_length(len(tags)))
    return CaseLook(origin, stored).in_tags(tags, wanted)
