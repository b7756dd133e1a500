"""Events and shifts, and their notes."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from plantwatch.callbacks.api.endpoints import endpoint
from plantwatch.callbacks.api.shapes import (
    ApiAnswer,
    ApiPage,
    ApiPaging,
    ApiRequest,
    Mode,
    Words,
    instant,
    paged,
    seconds_if,
)
from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.site import Site
from plantwatch.core.detection.origin.signs import Origin
from plantwatch.core.service.live.origin import origin_of
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue, catalogue
from plantwatch.core.service.plants.techniques import technique_of
from plantwatch.core.service.review import history, notes
from plantwatch.core.service.review.notes import FollowUp, Status
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.notes import Note
from plantwatch.core.store.schema import Event, Plant


class ApiEvidence(ApiAnswer):
    name: str
    unit: str
    weight: float | None
    seen: float | None
    expected: float | None


class ApiVerdict(ApiAnswer):
    id: int
    actor: str
    given_at: datetime


class ApiEvent(ApiAnswer):
    """An event or a shift. The two share their ids."""

    id: int
    plant_id: int
    mode: Mode
    is_shift: bool
    start: datetime
    raised: datetime
    end: datetime = Field(description="Of its last row so far.")
    open: bool
    settled: bool = Field(description="It ended because the plant settled there, not because it came back.")
    learned_on: str | None = Field(description="The other plant of its type whose case gave the diagnosis.")
    found_late: bool = Field(description="It was found in rows that a historian gave afterwards.")
    size: float | None = Field(description="How far out a shift has been, as a multiple of the limits.")
    kind: str = Field(description='Its class\'s, or "unknown" or "shifted". Only a verdict proves "attack".')
    class_id: int | None = Field(description="The expert's word, or else the model's.")
    class_name: str | None = Field(alias="class")
    confidence: float | None = Field(description="The model's, in the class that it gave.")
    priority: str | None
    technique: str | None = Field(description="Of MITRE ATT&CK for ICS.")
    origin: Origin | None = Field(description="Where it comes from. Null: undecided.")
    tags: list[ApiEvidence] = Field(description="Those behind it, the most telling first.")
    verdict: ApiVerdict | None
    status: Status | None
    owner: str | None
    work_order: str | None


class ApiEventQuery(ApiPaging):
    mode: Mode | None = None
    unfinished: bool = Field(False, description="Only those whose follow-up is open or in progress.")


class ApiEvents(ApiPage):
    items: list[ApiEvent]


class ApiNewNote(ApiRequest):
    """What is null stays as it is, and "" empties it. A first owner or work order opens the follow-up."""

    text: Words = ""
    status: Status | None = None
    owner: Words | None = None
    work_order: Words | None = None


class ApiNote(ApiAnswer):
    """What it left as it was is null."""

    id: int
    event_id: int
    at: datetime
    actor: str
    text: str
    status: Status | None
    owner: str | None
    work_order: str | None


class ApiNotes(ApiAnswer):
    items: list[ApiNote]


def register(site: Site) -> None:
    workspace = site.service.workspace

    def listed(query: ApiEventQuery, *, shifts: bool) -> ApiEvents:
        found = history.events_after(
            workspace,
            query.after,
            query.limit + 1,
            shifts=shifts,
            plant_id=query.plant_id,
            mode=query.mode,
            since=seconds_if(query.since),
            unfinished=query.unfinished,
        )
        items = described(workspace, found[: query.limit])
        return ApiEvents(items=items, **paged([event.id for event in found], query))

    @endpoint(site, "GET /events", role="viewer")
    def list_events(query: ApiEventQuery) -> ApiEvents:
        """Events, in the order in which they were stored."""
        return listed(query, shifts=False)

    @endpoint(site, "GET /shifts", role="viewer")
    def list_shifts(query: ApiEventQuery) -> ApiEvents:
        """Shifts: stays outside what was taught, into which a plant has crept or settled."""
        return listed(query, shifts=True)

    @endpoint(site, "GET /events/<int:event_id>", role="viewer")
    def get_event(event_id: int) -> ApiEvent:
        """One event or shift."""
        return one_event(workspace, event_id)

    @endpoint(site, "GET /events/<int:event_id>/notes", role="viewer")
    def list_notes(event_id: int) -> ApiNotes:
        """The notes on an event or a shift, oldest first."""
        follow_up = notes.of_events(workspace, [workspace.store.get(Event, event_id).id])[event_id]
        return ApiNotes(items=[_note(note) for note in follow_up.notes])

    @endpoint(site, "POST /events/<int:event_id>/notes", role="operator", status=201)
    def add_note(event_id: int, json: ApiNewNote) -> ApiNote:
        """Add a note, or set the status, the owner or the work order."""
        return _note(notes.add_note(workspace, actor(), event_id, **json.model_dump()))


def one_event(workspace: Workspace, event_id: int) -> ApiEvent:
    return described(workspace, [workspace.store.get(Event, event_id)])[0]


def described(workspace: Workspace, events: Sequence[Event]) -> list[ApiEvent]:
    follow_ups = notes.of_events(workspace, (event.id for event in events))
    plants = {
        plant_id: (workspace.store.get(Plant, plant_id), catalogue(workspace, plant_id))
        for plant_id in {event.plant_id for event in events}
    }
    return [_event(event, *plants[event.plant_id], follow_ups[event.id]) for event in events]


def _event(event: Event, plant: Plant, known: Catalogue, follow_up: FollowUp) -> ApiEvent:
    state, verdict = known[event.named_id] if event.named_id else None, event.verdict
    tags = {tag.id: tag for tag in plant.tags}
    return ApiEvent.model_validate(
        {
            **{
                name: getattr(event, name)
                for name in ("id", "plant_id", "is_shift", "open", "settled", "size")
            },
            **{name: instant(getattr(event, name)) for name in ("start", "raised", "end")},
            **{name: getattr(follow_up, name) or None for name in notes.FIELDS},
            "mode": event.mode,
            "learned_on": event.learned_on,
            "found_late": event.found_at is not None,
            "kind": known.kind_of(event),
            "class_id": state and state.id,
            "class": state and state.name,
            "confidence": event.confidence if event.class_id else None,
            "priority": state.priority if state and state.kind in TROUBLE else None,
            "technique": technique_of(state),
            "origin": origin_of(event),
            "tags": [
                item | {"name": tag.name, "unit": tag.unit}
                for item in event.evidence or ()
                if (tag := tags.get(item["tag_id"]))
            ],
            "verdict": verdict and vars(verdict) | {"given_at": instant(verdict.given_at)},
        }
    )


def _note(note: Note) -> ApiNote:
    fields = {name: getattr(note, name) for name in ApiNote.model_fields}
    return ApiNote.model_validate(fields | {"at": instant(note.at)})
