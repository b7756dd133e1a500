"""A plant's name, area, type, time zone and retention."""

from functools import cache
from typing import Any
from zoneinfo import available_timezones

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.models import sharing
from plantwatch.core.service.plants import settings
from plantwatch.core.service.plants.plants import all_plants, free_name
from plantwatch.core.service.review.teaching import teach
from plantwatch.core.service.text import clean_line
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.table import quoted

LONGEST_GROUP = 80
FILE_TIME = "file"
"""In place of a zone: the files' own clock."""


@cache
def zones() -> list[str]:
    return ["UTC", *sorted(available_timezones() - {"UTC", "localtime", "Factory"})]


def check_zone(zone: str) -> str:
    ReadOptions(zone=zone)  # which knows what a zone is
    return zone


def plant_called(workspace: Workspace, name_or_id: str) -> Plant | None:
    """By its name in any case, or else by its id."""
    plants = all_plants(workspace)
    known = {str(plant.id): plant for plant in plants} | {plant.name.casefold(): plant for plant in plants}
    return known.get(" ".join(name_or_id.split()).casefold())


def find_plant(workspace: Workspace, name_or_id: str) -> Plant:
    if (plant := plant_called(workspace, name_or_id)) is None:
        raise InputError(f"There is no plant {quoted(name_or_id)} in {workspace.path}.")
    return plant


def edit_plant(workspace: Workspace, actor: str, plant_id: int, name: str, zone: str | None) -> None:
    """The zone says how times are shown, and changes no stored time. None leaves it; "file" removes it."""
    with workspace.store.change(actor, "edit plant", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        old_name, plant.name = plant.name, free_name(db, name, plant_id)
        if zone == FILE_TIME and plant.is_fed:
            raise InputError("A running plant needs a time zone.")
        if zone:
            plant.zone = None if zone == FILE_TIME else check_zone(zone)
        entry.detail = f"{old_name} is now {plant.name}, shown in {plant.zone or 'file time'}"


def set_group(
    workspace: Workspace, actor: str, plant_id: int, area: str | None, plant_type: str | None
) -> None:
    """None leaves the area or the type as it is, and "" removes it."""
    plant = workspace.store.get(Plant, plant_id)
    if area in (None, plant.area or "") and plant_type in (None, plant.type or ""):
        return
    with teach(workspace, actor, "set area and type", plant_id) as (db, change):
        change.detail = put_in_group(db, fetch(db, Plant, plant_id), area, plant_type)


def put_in_group(db: Session, plant: Plant, area: str | None, plant_type: str | None) -> str:
    """Within `teach`, since a type shares what is taught. Gives words for the audit log."""
    if area is not None:
        plant.area = _as_others_spell(db, plant, Plant.area, clean_line(area, "area", LONGEST_GROUP))
    if plant_type is not None:
        spelt = _as_others_spell(db, plant, Plant.type, clean_line(plant_type, "type", LONGEST_GROUP))
        if spelt and plant.demo:
            raise InputError("A demo plant cannot have a type: what it is taught would reach real plants.")
        if spelt != plant.type:
            sharing.leave(db, plant)
            plant.type = spelt
        for tag in plant.tags if spelt else ():
            tag.type_tag = tag.type_tag or tag.name  # so that it can be renamed
    return f"area {plant.area or 'none'}, type {plant.type or 'none'}"


def _as_others_spell(db: Session, plant: Plant, column: Any, name: str) -> str | None:
    used = db.scalars(select(column).where(column.is_not(None), Plant.id != plant.id).distinct()).all()
    return next((each for each in used if each.casefold() == name.casefold()), name or None)


def set_retention(workspace: Workspace, actor: str, plant_id: int, days: float | None) -> None:
    """How long unlabelled live or simulated samples are kept. None keeps them for ever."""
    days = None if days is None else settings.checked(settings.RetentionDays, days)
    with workspace.store.change(actor, "set retention", plant_id) as (db, entry):
        fetch(db, Plant, plant_id).retention_days = days
        entry.detail = "for ever" if days is None else f"{days:g} days"
