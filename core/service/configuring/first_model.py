"""A plant has no model until the user says "that was normal", of its live rows or its imported history."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import TimeRange, paint, standing_spans
from plantwatch.core.service.review.review import label_range
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples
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
    """Label all live rows so far as normal, or else all imported ones, and say how many rows that is."""
    plant, found = workspace.store.get(Plant, plant_id), plants.recordings(workspace, plant_id)
    if plant.model_id:
        raise InputError(f"{plant.name} has a model already. Label further ranges on its Data tab.")
    live = [each for each in found if each.kind == "live"]
    ranges = [TimeRange(each.id, each.start or 0, each.end or 0) for each in live or found]
    return label_normal(
        workspace, actor, plant_id, ranges, confirmed, f"{'live ' * bool(live)}rows are recorded"
    )


def label_normal(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    ranges: Sequence[TimeRange],
    confirmed: Confirmed,
    what: str,
) -> int:
    """Label ranges, queue the training, and say how many rows that is. `what` names those in an error.

    Incidents that a file marks are left out, and no range is labelled twice.
    """
    with workspace.store.read() as db:
        normal, spans = Catalogue(db, plant_id).built_in(NORMAL), standing_spans(db, plant_id)
        times = {each: samples.read(db, each.recording_id, [], each.start, each.end).times for each in ranges}
    if (rows := sum(map(len, times.values()))) < FEWEST_ROWS:
        raise InputError(f"Only {rows:,} {what}. Training needs {FEWEST_ROWS}.")
    for each, at in times.items():
        earlier = [s for s in spans if (s.recording_id, s.class_id) == (each.recording_id, normal.id)]
        if not paint(at, earlier).all():
            label_range(workspace, actor, plant_id, *each, normal.id, confirmed, spare_incidents=True)
    return rows
