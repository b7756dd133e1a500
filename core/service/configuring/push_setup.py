"""Having a plant take its samples from the API."""

from collections.abc import Sequence

from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, tags
from plantwatch.core.service.configuring.plant_settings import check_zone
from plantwatch.core.service.plants import plants
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.live import MAX_PERIOD_S
from plantwatch.core.sources.pushed import PUSH
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant


def add_plant(
    workspace: Workspace,
    actor: str,
    name: str,
    infos: Sequence[TagInfo],
    period_s: float,
    zone: str,
    every_s: float | None = None,
) -> int:
    """`every_s` is how often samples will be pushed, if less often than each period. Gives the plant's id."""
    tags.check_count(len(infos))
    infos = [tags.cleaned(info) for info in infos]
    tags.check_names(info.name for info in infos)
    with workspace.store.change(actor, "add live plant") as (db, entry):
        plant = plants.add_plant(db, name, infos, period_s, check_zone(zone))
        entry.plant_id, entry.detail = plant.id, _switch_on(plant, every_s)
        return plant.id


def connect(workspace: Workspace, actor: str, plant_id: int, every_s: float | None = None) -> None:
    with workspace.store.change(actor, "connect source", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        if plant.demo:
            raise InputError("A demo plant runs on its simulator. Add a new plant for live data.")
        if plant.source and plant.source["kind"] != PUSH:
            raise InputError(f"{plant.name} has a live source. Disconnect that first.")
        connections.forget_parked(db, plant_id)
        entry.detail = _switch_on(plant, every_s)


def _switch_on(plant: Plant, every_s: float | None) -> str:
    connections.check_period(plant.period_s)
    if every_s is not None and not 0 < every_s <= MAX_PERIOD_S:
        raise InputError("Samples must be pushed at least once a day.")
    every_s = max(every_s or 0, plant.period_s)
    plant.source = {"kind": PUSH, "url": f"/api/v1/plants/{plant.id}/samples", "every_s": every_s}
    plant.zone = plant.zone or "UTC"
    return f"pushed every {every_s:g} s, {len(plant.tags):,} tags"
