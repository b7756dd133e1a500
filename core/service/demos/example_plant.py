"""The boiler house: a simulated history on which to try all that otherwise takes a file of one's own."""

from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.plants import add_plant, add_recording, unused_name
from plantwatch.core.service.review import review
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.simulators import boiler_house
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples
from plantwatch.core.tables.grid import on_grid

TITLE = "Boiler house (simulated)"


def add(workspace: Workspace, actor: str) -> int:
    """As if imported, with its quiet first weeks labelled normal. Gives the plant's id."""
    frame = boiler_house.history()
    block = on_grid(frame.drop(columns="label"), boiler_house.PERIOD_S, frame["label"])
    with workspace.store.change(actor, "add example plant") as (db, entry):
        plant = add_plant(db, unused_name(db, TITLE), list(boiler_house.TAGS), boiler_house.PERIOD_S, "UTC")
        next(tag for tag in plant.tags if tag.name == "T_outside").role = "context"
        recording = add_recording(db, plant.id, "Eight simulated weeks", "file")
        samples.append(db, recording.id, plant.tag_ids, block)
        entry.plant_id, entry.detail = plant.id, plant.name
        normal = Catalogue(db, plant.id).built_in(NORMAL)
    first, last = block.times[[0, boiler_house.QUIET_DAYS * boiler_house.DAY_ROWS - 1]].tolist()
    review.label_range(workspace, actor, plant.id, recording.id, first, last, normal.id)
    return plant.id
