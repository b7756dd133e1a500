"""A plant's named states: looking them up, adding, editing and merging them."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.text import clean_name, clean_note
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, RECOVERING, RESERVED, SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Event, Plant, PlantClass, SharedCase

IGNORED = "ignored"
"""Maintenance or bad data: kept, and never taught."""
STOPPED = "stopped"
NOT_MONITORED = "not monitored"
STALE = "stale"

BUILT_IN = (NORMAL, RECOVERING, IGNORED)
"""The classes that every plant has. Each is named after its kind."""
TAKEN_NAMES = (*RESERVED, IGNORED, STOPPED, NOT_MONITORED, STALE)
TROUBLE = ("fault", "attack")
SILENT = (NORMAL, RECOVERING)
"""The kinds that a model learns to raise no event for."""
PRIORITIES = ("low", "medium", "high")


@dataclass(frozen=True)
class Description:
    """What an expert says of a class."""

    name: str
    kind: str
    """"fault", "attack", or "normal" for a further normal mode."""
    advice: str = ""
    technique: str = ""
    priority: str = "medium"


class Catalogue:
    """The classes of one plant, with merges followed."""

    def __init__(self, db: Session, plant_id: int) -> None:
        query = select(PlantClass).where(PlantClass.plant_id == plant_id).order_by(PlantClass.id)
        self.plant_id = plant_id
        self.by_id = {state.id: state for state in db.scalars(query)}

    def __getitem__(self, class_id: int) -> PlantClass:
        if class_id not in self.by_id:
            raise InputError("Choose one of this plant's classes.")
        state = self.by_id[class_id]
        return state if state.merged_into is None else self[state.merged_into]

    @property
    def classes(self) -> list[PlantClass]:
        """Those that were not merged away, built-in ones included."""
        return [state for state in self.by_id.values() if state.merged_into is None]

    def named(self, name: str) -> PlantClass | None:
        return next((state for state in self.classes if state.name.casefold() == name.casefold()), None)

    def trouble_called(self, name: str) -> PlantClass | None:
        """The fault or attack that another plant's class of this name is here, also after a merge."""
        namesakes = (state for state in self.by_id.values() if state.name.casefold() == name.casefold())
        state = self.named(name) or next(namesakes, None)
        return self[state.id] if state and self[state.id].kind in TROUBLE else None

    def built_in(self, name: str) -> PlantClass:
        return next(state for state in self.classes if state.name == name)

    def name(self, class_id: int | None) -> str:
        return UNKNOWN if class_id is None else self[class_id].name

    def kind_of(self, event: Event) -> str:
        """That of its class, or else "unknown" or "shifted"."""
        return self[event.named_id].kind if event.named_id else SHIFTED if event.is_shift else UNKNOWN

    def ids_of(self, class_id: int) -> set[int]:
        """Its own id, and those of the classes that were merged into it."""
        state = self[class_id]
        return {other for other in self.by_id if self[other] is state}

    def lineage(self, class_id: int) -> list[int]:
        """Its own id, then those of the classes that it was merged into, one after another."""
        into = self.by_id[class_id].merged_into
        return [class_id] if into is None else [class_id, *self.lineage(into)]

    def taught_as(self, class_id: int) -> str | None:
        """The label that a model learns for it. All normal modes are one to a model."""
        state = self[class_id]
        return None if state.kind == IGNORED else state.name if state.kind in TROUBLE else state.kind


def catalogue(workspace: Workspace, plant_id: int) -> Catalogue:
    with workspace.store.read() as db:
        return Catalogue(db, plant_id)


def shared_names(db: Session, plant_id: int) -> set[str]:
    """Of the classes that another plant of its type has a case of, in lower case."""
    own_type = select(Plant.type).where(Plant.id == plant_id).scalar_subquery()
    cases = select(PlantClass.name).join(SharedCase, SharedCase.class_id == PlantClass.id)
    cases = cases.join(Plant, Plant.id == SharedCase.plant_id).where(
        Plant.type == own_type, Plant.id != plant_id
    )
    return {name.casefold() for name in db.scalars(cases.distinct())}


def add_class(db: Session, plant_id: int, description: Description) -> PlantClass:
    """A new class. One whose verdicts were all undone, on every plant of the type, is used again."""
    known = Catalogue(db, plant_id)
    state = known.named(clean_name(description.name, "class"))
    labelled = {known[span.class_id].id for span in standing_spans(db, plant_id)} if state else set()
    if state is None or state.id in labelled or state.name.casefold() in shared_names(db, plant_id):
        state = PlantClass(plant_id=plant_id)
    describe_class(state, description, known)
    state.learned_on = None
    db.add(state)
    db.flush()
    return state


def describe_class(state: PlantClass, description: Description, known: Catalogue) -> None:
    name = clean_name(description.name, "class")
    check_class_name(state, name, known)
    if description.kind not in (*TROUBLE, NORMAL):
        raise InputError("A class is a fault, an attack or a normal mode.")
    if description.priority not in PRIORITIES:
        raise InputError(f"The priority is one of {', '.join(PRIORITIES)}.")
    state.name, state.kind, state.priority = name, description.kind, description.priority
    state.advice = clean_note(description.advice)
    if description.kind == "attack":  # another kind keeps it unseen, so that a slip loses nothing
        state.technique = clean_note(description.technique, 200)


def check_class_name(state: PlantClass, name: str, known: Catalogue) -> None:
    if name.casefold() in TAKEN_NAMES:
        raise InputError(f'"{name}" is a built-in state. Choose another name.')
    if (other := known.named(name)) not in (None, state):
        raise InputError(f'There is already a class "{other.name}". Add this to it, or choose another name.')
