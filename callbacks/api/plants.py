"""Plants and their states, and pushing samples."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, Field

from plantwatch.callbacks.api.endpoints import endpoint
from plantwatch.callbacks.api.shapes import ApiAnswer, ApiRequest, Mode, Words, instant_if
from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.site import Site
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import push_setup
from plantwatch.core.service.live import pushing, status
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants.classes import NOT_MONITORED, catalogue
from plantwatch.core.service.plants.plants import all_plants
from plantwatch.core.service.plants.techniques import technique_of
from plantwatch.core.store.schema import Plant

MOST_SAMPLES = 10_000
_EVERY = "How often you will push, if that is less often than each period. Three misses raise No data."


class ApiTag(ApiAnswer):
    name: str
    unit: str
    description: str


class ApiPlant(ApiAnswer):
    id: int
    name: str
    area: str | None
    type: str | None
    period_s: float
    zone: str | None = Field(description="Null: its times are a file's own clock, given as if it were UTC.")
    source: str | None = Field(description='Such as "opcua", "mqtt" or "push".')
    mode: Mode | None = Field(description="Null while nothing runs. A replay is left out.")
    state: str = Field(description='A class, or such as "normal", "unknown", "stale" and "not monitored".')
    kind: str = Field(description='Of that state, such as "normal", "fault", "attack" and "bad data".')
    latest_sample: datetime | None
    open_event_ids: list[int]
    shift_id: int | None
    troubles: list[str] = Field(description="What keeps it from being monitored in full.")
    tags: list[ApiTag]


class ApiPlants(ApiAnswer):
    items: list[ApiPlant]


class ApiClass(ApiAnswer):
    id: int
    name: str
    kind: str
    priority: str
    advice: str
    technique: str | None


class ApiClasses(ApiAnswer):
    items: list[ApiClass]


class ApiNewTag(ApiRequest):
    name: Words
    unit: Words = ""
    description: Words = ""


class ApiPushSettings(ApiRequest):
    every_s: float | None = Field(None, description=_EVERY)


class ApiNewPlant(ApiPushSettings):
    name: Words
    period_s: float = Field(description="One row is stored and judged each period.")
    zone: Words = "UTC"
    tags: list[ApiNewTag] = Field(fail_fast=True)


class ApiSample(ApiRequest):
    time: AwareDatetime
    values: dict[Words, Annotated[float, Field(strict=True)] | bool | None] = Field(
        description="By the tag's name. One that is null or left out is missing."
    )


class ApiSamples(ApiRequest):
    samples: list[ApiSample] = Field(min_length=1, max_length=MOST_SAMPLES, fail_fast=True)


class ApiReceipt(ApiAnswer):
    taken: int
    skipped: int = Field(description="Those whose row had been given already, as after a repeated request.")
    stored_until: datetime | None = Field(description="Later samples are only in memory so far.")


def register(site: Site) -> None:
    workspace, monitoring = site.service.workspace, site.service.monitoring

    def described(plant: Plant, snapshots: dict[int, Snapshot]) -> ApiPlant:
        snapshot = snapshots.get(plant.id)
        state = status.steady_state(snapshot, workspace.clock()) if snapshot else NOT_MONITORED
        stored = status.open_records(workspace, snapshot).values() if snapshot else ()
        latest = float(snapshot.buffer.times[-1]) if snapshot and len(snapshot.buffer) else None
        own: dict[str, Any] = {
            name: getattr(plant, name) for name in ("id", "name", "area", "type", "period_s", "zone", "tags")
        }
        return ApiPlant(
            **own,
            source=plant.source["kind"] if plant.source else None,
            mode=snapshot and snapshot.mode,  # type: ignore[arg-type]
            state=state,
            kind=status.kind_of(snapshot.catalogue if snapshot else catalogue(workspace, plant.id), state),
            latest_sample=instant_if(latest),
            open_event_ids=[event.id for event in stored if not event.is_shift],
            shift_id=next((event.id for event in stored if event.is_shift), None),
            troubles=status.problems(monitoring, plant.id, snapshot),
        )

    def as_it_runs(plant_id: int) -> ApiPlant:
        monitoring.refresh()
        return described(workspace.store.get(Plant, plant_id), monitoring.snapshots())

    @endpoint(site, "GET /plants", role="viewer")
    def list_plants() -> ApiPlants:
        """All plants, with their states."""
        plants, snapshots = all_plants(workspace), monitoring.snapshots()
        return ApiPlants(items=[described(plant, snapshots) for plant in plants])

    @endpoint(site, "GET /plants/<int:plant_id>", role="viewer")
    def get_plant(plant_id: int) -> ApiPlant:
        """One plant, with its state."""
        return described(workspace.store.get(Plant, plant_id), monitoring.snapshots())

    @endpoint(site, "GET /plants/<int:plant_id>/classes", role="viewer")
    def list_classes(plant_id: int) -> ApiClasses:
        """The classes that a verdict can choose from."""
        states = catalogue(workspace, workspace.store.get(Plant, plant_id).id).classes
        return ApiClasses(
            items=[
                ApiClass.model_validate(vars(state) | {"technique": technique_of(state)}) for state in states
            ]
        )

    @endpoint(site, "POST /plants", role="admin", status=201)
    def add_plant(json: ApiNewPlant) -> ApiPlant:
        """Add a plant whose samples are pushed.

        It is recorded from the first push, and monitored once a stretch has been called normal.
        """
        tags = [TagInfo(tag.name, tag.unit, tag.description) for tag in json.tags]
        plant_id = push_setup.add_plant(
            workspace, actor(), json.name, tags, json.period_s, json.zone, json.every_s
        )
        return as_it_runs(plant_id)

    @endpoint(site, "PUT /plants/<int:plant_id>/push", role="admin")
    def take_pushes(plant_id: int, json: ApiPushSettings) -> ApiPlant:
        """Have a plant take pushed samples.

        It keeps its tags and its model. Another live source must be disconnected first.
        """
        push_setup.connect(workspace, actor(), plant_id, json.every_s)
        return as_it_runs(plant_id)

    @endpoint(site, "POST /plants/<int:plant_id>/samples", role="expert", status=202)
    def push_samples(plant_id: int, json: ApiSamples) -> ApiReceipt:
        """Push samples, to be stored and judged as live data.

        A sample fills the first row at or after its time, and up to two more if the next sample is that
        near. Rows only go forward, so a repeated request does no harm, and samples that were kept during
        an outage can follow it. One wrong sample refuses the whole request.
        """
        samples = [(sample.time.timestamp(), sample.values) for sample in json.samples]
        taken, stored_until = pushing.push(workspace, monitoring, plant_id, samples)
        return ApiReceipt(taken=taken, skipped=len(samples) - taken, stored_until=instant_if(stored_until))
