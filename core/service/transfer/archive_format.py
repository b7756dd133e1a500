"""What a plant archive holds. It is a zip of:

- `plantwatch-plant.json`, a `Manifest`, whose ids mean something only within it;
- `samples/<recording id>`, rows of little-endian float64: the time, then a value for each of the tags;
- `truth/<recording id>`, where the recording has one: JSON pairs of a name and a number of rows;
- `models/<model id>.npz`, as `Monitor.save` writes them;
- `alarms.jsonl`, the alarm journal, from format 2 on;
- `SHA256SUMS`, the checksums of all these, from format 2 on.

Only the fields named here leave a workspace, so no secret can. The cases that a plant shares with its type
are measured again from its labels.
"""

from collections.abc import Iterable
from itertools import chain, count
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    model_validator,
)

from plantwatch.core.detection.first_format import RENAMED
from plantwatch.core.detection.origin.signs import Sign
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.service.configuring.plant_settings import LONGEST_GROUP, check_zone
from plantwatch.core.service.configuring.tags import LONGEST_NAME, check_names
from plantwatch.core.service.plants import settings
from plantwatch.core.service.plants.classes import BUILT_IN
from plantwatch.core.service.review.notes import Status
from plantwatch.core.states import SHIFTED
from plantwatch.core.tables.limits import MAX_COLUMNS

FORMAT = 2
MANIFEST = "plantwatch-plant.json"
SAMPLES, TRUTH, MODEL = "samples/{}", "truth/{}", "models/{}.npz"
ALARMS = "alarms.jsonl"
NUMBER = "<f8"
EARLIEST, LATEST = -1e10, 2e11
"""The years 1653 to 8307, which every page can show."""

Time = Annotated[float, Field(ge=EARLIEST, le=LATEST)]
Figure = Annotated[float, Field(allow_inf_nan=True)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, StringConstraints(max_length=1_000_000, pattern=r"^[^\x00]*$")]
GroupName = Annotated[Text, StringConstraints(min_length=1, max_length=LONGEST_GROUP)]
Item = TypeVar("Item")
Many = Annotated[list[Item], Field(fail_fast=True)]
"""A complaint about each of a million wrong items would take gigabytes."""
Truth: TypeAdapter[list[tuple[str | None, int]]] = TypeAdapter(Many[tuple[str | None, Count]])


class Archived(BaseModel):
    model_config = ConfigDict(from_attributes=True, allow_inf_nan=False, protected_namespaces=())


class Numbered(Archived):
    id: int


class SourceRecord(Archived):
    """Without `allow_unencrypted` and `rebirth`, which the importing site's admin must decide afresh."""

    kind: Text
    url: Text
    username: Text = ""
    certificate: Text = ""
    hold_s: float | None = None
    time_field: Text = ""
    good_quality: Text = ""
    history: bool = False
    wait_s: float | None = None
    table: Text = ""
    time_column: Text = ""
    tag_column: Text = ""
    value_column: Text = ""
    quality_column: Text = ""
    time_zone: Text = ""


class LoopRecord(Archived):
    name: Text
    pv: int
    op: int
    sp: int | None = None


class PlantRecord(Archived):
    name: Text
    period_s: settings.PeriodS
    zone: Annotated[str, AfterValidator(check_zone)] | None
    area: GroupName | None = None
    type: GroupName | None = None
    demo: Text | None
    false_events_per_week: settings.FalseEventsPerWeek
    k: settings.WindowRows | None
    li: settings.LimitPercent | None
    stopped_tag_id: int | None
    stopped_below: float | None
    retention_days: settings.RetentionDays | None
    loops: Many[LoopRecord] | None
    classifier: Literal["network", "cascade"]
    model_id: int | None


class TagRecord(Numbered):
    name: Text
    unit: Text
    description: Text
    address: Text | None
    dropped: bool
    role: Role | None = None
    type_tag: Text | None = None

    @model_validator(mode="after")
    def _shorten(self) -> Self:
        """The first release took names of any length from files. The id keeps two such names apart."""
        if len(self.name) > LONGEST_NAME:
            self.name = f"{self.name[: LONGEST_NAME - 20]}… {self.id}"[:LONGEST_NAME]
        return self


class RecordingRecord(Numbered):
    name: Text
    kind: Literal["live", "simulation", "file", "training"]


class ClassRecord(Numbered):
    name: Text
    kind: Literal["fault", "attack", "normal", "recovering", "ignored"]
    advice: Text
    technique: Text
    priority: Literal["low", "medium", "high"]
    merged_into: int | None
    learned_on: Text | None = None


class VerdictRecord(Numbered):
    class_id: int
    actor: Text
    given_at: Time
    undone: bool


class CardRecord(Numbered):
    unsure: bool


class ModelRecord(Numbered):
    version: Count
    trained_at: Time
    reason: Text
    held: Text | None
    tag_ids: Many[int]
    class_ids: dict[str, int]
    trained_on: Many[tuple[int, Time, Time]]
    upsets: Many[tuple[int, Time, Time, Many[int]]] | None = None


class EvidenceRecord(Archived):
    tag_id: int
    weight: Figure
    seen: float | None
    expected: float | None
    sign: Sign | None = None


class EventRecord(Numbered):
    recording_id: int
    mode: Literal["live", "simulation", "replay", "backtest"] = Field(
        validation_alias=AliasChoices("origin", "mode"), serialization_alias="origin"
    )
    start: Time
    end: Time
    raised: Time
    class_id: int | None
    closest_id: int | None
    confidence: float
    model_id: int | None
    card_id: int | None
    verdict_id: int | None
    found_at: Time | None = None
    signature: Many[Figure] | None
    evidence: Many[EvidenceRecord] | None
    is_shift: bool = False
    settled: bool = False
    size: float | None = None
    renewed: Time | None = None
    closed_at: Time | None = None
    learned_on: Text | None = None


class LabelRecord(Numbered):
    recording_id: int
    class_id: int
    verdict_id: int | None
    event_id: int | None
    start: Time
    end: Time
    vouched: bool = False


class NoteRecord(Numbered):
    event_id: int
    at: Time
    actor: Text
    about: Text
    text: Text
    status: Status | None
    owner: Text | None
    work_order: Text | None


class Manifest(Archived):
    """Each list is in the order in which its records were made: of two labels, the later one counts."""

    format: int
    plant: PlantRecord
    source: SourceRecord | None
    tags: Annotated[Many[TagRecord], Field(max_length=MAX_COLUMNS)]
    recordings: Many[RecordingRecord]
    classes: Many[ClassRecord]
    verdicts: Many[VerdictRecord]
    cards: Many[CardRecord]
    models: Many[ModelRecord]
    events: Many[EventRecord]
    labels: Many[LabelRecord]
    notes: Many[NoteRecord] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, records in self:
            if isinstance(records, list) and len({record.id for record in records}) < len(records):
                raise ValueError(f"two of its {name} have one id")
        check_names(tag.name for tag in self.tags)
        if all(tag.dropped for tag in self.tags):
            raise ValueError("it has no tag to watch")
        built_in = [(c.name, c.kind, c.merged_into) for c in self.classes if c.name in BUILT_IN]
        if built_in != [(name, name, None) for name in BUILT_IN]:
            raise ValueError("its built-in classes are not as they must be")
        _check_merges(self.classes)
        return self

    @model_validator(mode="after")
    def _rename_shifted(self) -> Self:
        """The first release let a class take the name that is now a built-in label."""
        for state in self.classes:
            if state.name.casefold() == SHIFTED:
                taken = {other.name.casefold() for other in self.classes}
                choices = chain([f"{state.name} (class)"], (f"{state.name} (class {n})" for n in count(2)))
                state.name = next(choice for choice in choices if choice.casefold() not in taken)
        for model in self.models:
            model.class_ids = {
                RENAMED if name == SHIFTED else name: key for name, key in model.class_ids.items()
            }
        return self


def _check_merges(classes: Iterable[ClassRecord]) -> None:
    merged = {state.id: state.merged_into for state in classes if state.merged_into is not None}
    while merged:
        last = [class_id for class_id, into in merged.items() if into not in merged]
        if not last:
            raise ValueError("its classes are merged in a circle")
        for class_id in last:
            del merged[class_id]
