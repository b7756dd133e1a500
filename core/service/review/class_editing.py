"""Editing and merging a plant's classes."""

from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import (
    BUILT_IN,
    Catalogue,
    Description,
    check_class_name,
    describe_class,
)
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import PlantClass


def edit_class(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    class_id: int,
    new: Description,
    confirmed: Confirmed = (),
) -> None:
    """Rename a class, or change its kind, note, technique or priority."""
    with teach(workspace, actor, "edit class", plant_id, confirmed) as (db, change):
        state = _editable(db, plant_id, class_id)
        old_name = state.name
        describe_class(state, new, Catalogue(db, plant_id))
        change.detail = f"{old_name} is now {state.name} ({state.kind}, priority {state.priority})"
        change.reason = f"{state.name} became {state.kind}"


def merge_classes(
    workspace: Workspace, actor: str, plant_id: int, class_id: int, into_id: int, confirmed: Confirmed = ()
) -> None:
    with teach(workspace, actor, "merge classes", plant_id, confirmed) as (db, change):
        state, into = _editable(db, plant_id, class_id), Catalogue(db, plant_id)[into_id]
        if state.merged_into is not None:
            raise InputError(f"{state.name} has been merged already.")
        if into is state:
            raise InputError("Choose two different classes to merge.")
        state.merged_into = into.id
        change.detail = f"{state.name} merged into {into.name}"


def split_merged(
    workspace: Workspace, actor: str, plant_id: int, class_id: int, confirmed: Confirmed = ()
) -> None:
    """Take a merge back."""
    with teach(workspace, actor, "undo merge", plant_id, confirmed) as (db, change):
        state = _editable(db, plant_id, class_id)
        if state.merged_into is None:
            raise InputError(f"{state.name} is a class of its own already.")
        check_class_name(state, state.name, Catalogue(db, plant_id))
        state.merged_into = None
        change.detail = f"{state.name} is a class of its own again"


def _editable(db: Session, plant_id: int, class_id: int) -> PlantClass:
    state = fetch(db, PlantClass, class_id, plant_id)
    if state.name in BUILT_IN:
        raise InputError(f'"{state.name}" is built in and cannot be changed.')
    return state
