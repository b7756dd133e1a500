"""A list of known incidents from a spreadsheet, as labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import TimeRange, standing_spans
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant, Recording
from plantwatch.core.tables.files import File
from plantwatch.core.tables.incidents import ListedIncident, read_incidents


@dataclass(frozen=True)
class PlacedIncident:
    row: int
    """In the list."""
    name: str
    start: float
    end: float
    places: list[TimeRange]
    """Its rows in each recording that has some, unless they have that label already."""
    left_out: str
    """Why it has no places."""


def place(
    workspace: Workspace, plant_id: int, recording_id: int, file: File, day_first: bool | None = None
) -> list[PlacedIncident]:
    """Where the incidents lie, in any of the plant's recordings. Row numbers are those of the one given."""
    plant, shown = workspace.store.get(Plant, plant_id), recordings.get(workspace, plant_id, recording_id)
    dated = [
        each
        for each in plants.recordings(workspace, plant_id)
        if recordings.is_dated(each) and (each.kind in ("file", "live") or each.id == shown.id)
    ]

    with workspace.store.read() as db:
        known, spans = Catalogue(db, plant_id), standing_spans(db, plant_id)
    labelled = {
        (TimeRange(span.recording_id, span.start, span.end), known.name(span.class_id).casefold())
        for span in spans
    }

    def placed(incident: ListedIncident) -> PlacedIncident:
        start, end = incident.start, incident.end
        try:
            name = clean_name(incident.name, "incident")
            if incident.by_rows:
                start, end = recordings.typed_range(workspace, plant, shown, f"{start:.0f}", f"{end:.0f}")
        except InputError as error:
            raise InputError(f"Row {incident.row}: {error}") from None
        found = (_rows(workspace, each, start, end) for each in ([shown] if incident.by_rows else dated))
        places = [each for each in found if each]
        new = [each for each in places if (each, name.casefold()) not in labelled]
        return PlacedIncident(
            incident.row, name, start, end, new, "labelled already" if places else "no data"
        )

    return [placed(incident) for incident in read_incidents(file, plant.zone, day_first)]


def label(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    file_name: str,
    incidents: Sequence[PlacedIncident],
    confirmed: Confirmed = (),
) -> None:
    """A verdict for each name. One that is no class yet becomes a fault, or an attack if it says so."""
    by_name: dict[str, list[TimeRange]] = {}
    spellings: dict[str, str] = {}
    for incident in incidents:
        for where in incident.places:
            by_name.setdefault(spellings.setdefault(incident.name.casefold(), incident.name), []).append(
                where
            )
    if not by_name:
        raise InputError("Each of the incidents is labelled already, or lies outside the plant's recordings.")
    with teach(workspace, actor, "import incidents", plant_id, confirmed) as (db, change):
        recordings.label_by_name(db, workspace, actor, plant_id, by_name)
        change.detail = f"{', '.join(by_name)} from {clean_name(file_name[-80:], 'file')}"
        change.reason = "Known incidents imported"


def _rows(workspace: Workspace, recording: Recording, start: float, end: float) -> TimeRange | None:
    first, last = recordings.extent(recording)
    if start > last or end < first:
        return None
    with workspace.store.read() as db:
        inside = samples.read(db, recording.id, [], start, end, limit=1)
    return TimeRange(recording.id, float(inside.times[0]), min(end, last)) if len(inside) else None
