"""Adding plants and recordings, and the settings that govern a plant's events."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session, raiseload

from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.plants import settings
from plantwatch.core.service.plants.classes import BUILT_IN
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant, PlantClass, Recording, Tag


def add_plant(db: Session, name: str, tags: Sequence[TagInfo], period_s: float, zone: str | None) -> Plant:
    """A plant with its tags and built-in classes, within a change."""
    period_s = settings.checked(settings.PeriodS, period_s)
    if not tags:
        raise InputError("A plant needs at least one tag.")
    plant = Plant(name=free_name(db, name), period_s=period_s, zone=zone)
    db.add(plant)
    db.flush()
    db.add_all(Tag(plant_id=plant.id, name=t.name, unit=t.unit, description=t.description) for t in tags)
    db.add_all(PlantClass(plant_id=plant.id, name=name, kind=name) for name in BUILT_IN)
    db.flush()
    db.refresh(plant)
    return plant


def free_name(db: Session, name: str, plant_id: int | None = None) -> str:
    """The name, cleaned, if no other plant has it."""
    name = clean_name(name, "plant")
    if name.casefold() in map(str.casefold, db.scalars(select(Plant.name).where(Plant.id != plant_id))):
        raise InputError(f'There is already a plant "{name}". Choose another name.')
    return name


def unused_name(db: Session, name: str) -> str:
    """The name, with a number after it if a plant has it already."""
    name, taken = clean_name(name, "plant"), set(map(str.casefold, db.scalars(select(Plant.name))))
    numbered = (f"{name[:70]} ({number})" for number in range(2, len(taken) + 2))
    return next(choice for choice in (name, *numbered) if choice.casefold() not in taken)


def add_recording(db: Session, plant_id: int, name: str, kind: str, *, ready: bool = True) -> Recording:
    recording = Recording(plant_id=plant_id, name=name, kind=kind, ready=ready)
    db.add(recording)
    db.flush()
    return recording


def revisions_in_total(db: Session) -> tuple[int, ...]:
    """Changes whenever a plant is added, changed or removed. One row is quicker to poll than a thousand."""
    return tuple(db.execute(select(func.count(), func.sum(Plant.id), func.sum(Plant.revision))).one())


def all_plants(workspace: Workspace, *, with_tags: bool = True) -> list[Plant]:
    """The tags of a thousand plants take a second to read."""
    query = select(Plant).order_by(Plant.id)
    with workspace.store.read() as db:
        return list(db.scalars(query if with_tags else query.options(raiseload(Plant.tags))))


def recordings(workspace: Workspace, plant_id: int) -> list[Recording]:
    """Those that hold samples, newest first."""
    query = select(Recording).where(Recording.plant_id == plant_id, Recording.ready, Recording.rows > 0)
    with workspace.store.read() as db:
        return list(db.scalars(query.order_by(Recording.id.desc())))


def set_window(workspace: Workspace, actor: str, plant_id: int, k: int, li: float) -> None:
    """Set k and Li by hand."""
    k, li = settings.checked(settings.WindowRows, k), settings.checked(settings.LimitPercent, li)
    with workspace.store.change(actor, "set window", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        plant.k, plant.li = k, li
        entry.detail = f"k = {k:g}, Li = {li:g}%"


def set_budget(workspace: Workspace, actor: str, plant_id: int, false_events_per_week: float) -> None:
    """Let the thresholds follow from the false events that the user accepts."""
    false_events_per_week = settings.checked(settings.FalseEventsPerWeek, false_events_per_week)
    with workspace.store.change(actor, "set alert budget", plant_id) as (db, entry):
        fetch(db, Plant, plant_id).false_events_per_week = false_events_per_week
        entry.detail = f"{false_events_per_week:g} false events a week"
