"""Previewing, giving and undoing verdicts, under the same guards as on the Review page."""

from typing import Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from plantwatch.callbacks.api.endpoints import endpoint
from plantwatch.callbacks.api.events import ApiEvent, one_event
from plantwatch.callbacks.api.shapes import ApiAnswer, ApiRequest, Id, Words, seconds_if
from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.site import Site
from plantwatch.core.errors import NotFoundError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import previews, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.harmless import call_harmless
from plantwatch.core.service.review.review import Answer
from plantwatch.core.store.schema import Event, Verdict


class ApiNewClass(ApiRequest):
    name: Words
    kind: Literal["fault", "attack", "normal"]
    advice: Words = ""
    technique: Words = ""
    priority: Literal["low", "medium", "high"] = "medium"


class ApiNaming(ApiRequest):
    class_id: Id | None = None
    new_class: ApiNewClass | None = None
    start: AwareDatetime | None = Field(None, description="With `end`, trims what is taught.")
    end: AwareDatetime | None = None

    @model_validator(mode="after")
    def _has_one_class(self) -> Self:
        if (self.class_id is None) == (self.new_class is None):
            raise ValueError("give either class_id or new_class")
        return self

    @property
    def answer(self) -> Answer:
        return Description(**self.new_class.model_dump()) if self.new_class else self.class_id or 0

    def picks(self, event_id: int, replaces: int | None = None) -> list[Pick]:
        return [Pick(event_id, replaces, seconds_if(self.start), seconds_if(self.end))]


class ApiConfirmation(ApiRequest):
    confirmed: list[str] = Field(
        [], description="The `warnings` of a refusal, once a person has accepted them."
    )


class ApiCorrection(ApiConfirmation):
    replaces: Id | None = Field(None, description="The id of the verdict that the event has, if it has one.")


class ApiNewVerdict(ApiNaming, ApiCorrection):
    preview_id: Id | None = Field(
        None, description="A verdict that teaches normal needs its finished preview."
    )
    accept_preview: bool = Field(
        False, description="Needed if that preview failed, or has anything in `hides`."
    )


class ApiPreview(ApiAnswer):
    id: int
    state: str = Field(description='"queued", "running", "done", "failed" or "cancelled".')
    error: str | None
    hides: list[str] | None = Field(description="Signs that a known fault or attack would go unnoticed.")
    losses: list[str] | None = Field(description="Why the new model would be held back.")
    renamed_event_ids: list[int] | None = Field(description="Past events that it would name differently.")


class ApiUndone(ApiAnswer):
    id: int
    undone: bool


def register(site: Site) -> None:
    service, workspace = site.service, site.service.workspace

    def plant_of(event_id: int) -> int:
        return workspace.store.get(Event, event_id).plant_id

    @endpoint(site, "POST /events/<int:event_id>/previews", role="expert", status=202)
    def start_preview(event_id: int, json: ApiNaming) -> ApiPreview:
        """Work out what a verdict would do. It decides nothing."""
        return get_preview(
            previews.start(workspace, actor(), plant_of(event_id), json.picks(event_id), json.answer)
        )

    @endpoint(site, "GET /previews/<int:preview_id>", role="viewer")
    def get_preview(preview_id: int) -> ApiPreview:
        """A preview. Its findings are null until it is done."""
        job, found = jobs.status(workspace, preview_id), previews.result(workspace, preview_id)
        if job.kind != previews.KIND:
            raise NotFoundError("There is no such preview.")
        return ApiPreview(
            id=job.id,
            state=job.state,
            error=job.error,
            hides=found.hides if found else None,
            losses=found.losses if found else None,
            renamed_event_ids=[change["event_id"] for change in found.changes] if found else None,
        )

    @endpoint(site, "POST /events/<int:event_id>/verdict", role="expert")
    def give_verdict(event_id: int, json: ApiNewVerdict) -> ApiEvent:
        """Name an event or a shift, and retrain."""
        previews.give_previewed(
            workspace,
            actor(),
            plant_of(event_id),
            json.picks(event_id, json.replaces),
            json.answer,
            json.preview_id,
            accepted=json.accept_preview,
            confirmed=json.confirmed,
        )
        return one_event(workspace, event_id)

    @endpoint(site, "POST /events/<int:event_id>/harmless", role="expert")
    def call_event_harmless(event_id: int, json: ApiCorrection) -> ApiEvent:
        """Call an event a false alarm, or accept a shift as normal. It ends at once, with its alarm."""
        picks = [Pick(event_id, json.replaces)]
        call_harmless(workspace, service.monitoring, service.alarms, actor(), picks, json.confirmed)
        return one_event(workspace, event_id)

    @endpoint(site, "POST /verdicts/<int:verdict_id>/undo", role="expert")
    def undo_verdict(verdict_id: int, json: ApiConfirmation) -> ApiUndone:
        """Take a verdict back, and retrain."""
        review.undo(
            workspace, actor(), workspace.store.get(Verdict, verdict_id).plant_id, verdict_id, json.confirmed
        )
        return ApiUndone.model_validate(workspace.store.get(Verdict, verdict_id))
