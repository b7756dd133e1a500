"""Keeps the settings that a report shows, as they were before each change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.store.schema import FormerSettings, Plant, PlantClass


class ShownSettings(NamedTuple):
    name: str
    stopped_tag_id: int | None
    stopped_below: float | None
    classes: list[list[Any]]
    """An id, a name and a kind for each."""


def present(db: Session, plant_id: int) -> ShownSettings:
    own = select(Plant.name, Plant.stopped_tag_id, Plant.stopped_below).where(Plant.id == plant_id)
    classes = select(PlantClass.id, PlantClass.name, PlantClass.kind).where(PlantClass.plant_id == plant_id)
    name, tag_id, below = db.execute(own).one()
    return ShownSettings(name, tag_id, below, [list(row) for row in db.execute(classes)])


@contextmanager
def keeping(db: Session, plant_id: int, now: float) -> Iterator[None]:
    """Around a change to the plant. A new class replaces nothing."""
    before = present(db, plant_id)
    yield
    after = present(db, plant_id)
    if before._replace(classes=[]) != after._replace(classes=[]) or any(
        state not in after.classes for state in before.classes
    ):
        db.add(FormerSettings(plant_id=plant_id, until=now, settings=before._asdict()))


def since(db: Session, plant_id: int, time: float) -> list[tuple[float, ShownSettings]]:
    """Those in force at that time, then all later ones, each with the time until which it was."""
    later = FormerSettings.plant_id == plant_id, FormerSettings.until >= time
    former = db.scalars(
        select(FormerSettings).where(*later).order_by(FormerSettings.until, FormerSettings.id)
    )
    found = [(each.until, ShownSettings(**each.settings)) for each in former]
    return [*found, (float("inf"), present(db, plant_id))]
