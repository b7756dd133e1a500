"""A plant's name, time zone and retention."""

from functools import cache
from zoneinfo import available_timezones

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants import settings
from plantwatch.core.service.plants.plants import all_plants, free_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.table import quoted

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


def set_retention(workspace: Workspace, actor: str, plant_id: int, days: float | None) -> None:
    """How long unlabelled live or simulated samples are kept. None keeps them for ever."""
    days = None if days is None else settings.checked(settings.RetentionDays, days)
    with workspace.store.change(actor, "set retention", plant_id) as (db, entry):
        fetch(db, Plant, plant_id).retention_days = days
        entry.detail = "for ever" if days is None else f"{days:g} days"
