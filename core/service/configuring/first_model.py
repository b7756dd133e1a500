"""A live plant with no history records until the user says "that was normal"."""

from dataclasses import dataclass

from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.review.review import label_range
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store.schema import Plant, Recording

FEWEST_ROWS = 100
ADVISED_ROWS, ADVISED_ROWS_PER_TAG = 500, 10
"""A rule of thumb: how the tags move together is estimated from these rows, with some held out."""


@dataclass(frozen=True)
class Recorded:
    recording: Recording | None
    rows: int
    advised_rows: int


def recorded(workspace: Workspace, plant: Plant) -> Recorded:
    """The plant's live rows so far."""
    with workspace.store.read() as db:
        live = db.scalar(select(Recording).where(Recording.plant_id == plant.id, Recording.kind == "live"))
    return Recorded(live, live.rows if live else 0, max(ADVISED_ROWS, ADVISED_ROWS_PER_TAG * len(plant.tags)))


def call_normal(workspace: Workspace, actor: str, plant_id: int, confirmed: Confirmed = ()) -> int:
    """Label all live rows so far as normal, queue the first training, and say how many rows that is."""
    plant = workspace.store.get(Plant, plant_id)
    if plant.model_id:
        raise InputError(f"{plant.name} has a model already. Label further ranges on its Data tab.")
    so_far = recorded(workspace, plant)
    if (recording := so_far.recording) is None or so_far.rows < FEWEST_ROWS:
        raise InputError(f"Only {so_far.rows:,} live rows are recorded. Training needs {FEWEST_ROWS}.")
    normal = catalogue(workspace, plant_id).built_in(NORMAL)
    label_range(
        workspace,
        actor,
        plant_id,
        recording.id,
        recording.start or 0,
        recording.end or 0,
        normal.id,
        confirmed,
    )
    return so_far.rows
