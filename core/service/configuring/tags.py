"""Adding, editing, dropping and bringing back tags. Labels are ranges of time, so none of it touches them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.errors import InputError
from plantwatch.core.samples import MOST_TAGS, TagInfo
from plantwatch.core.service.models import models
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.text import clean_name, clean_note
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.pushed import PUSH
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant, Tag
from plantwatch.core.tables.limits import LONGEST_NAME
from plantwatch.core.tables.table import listed, quoted

AUTOMATIC = "automatic"
"""What users choose in place of a role."""
LONGEST_UNIT, LONGEST_DESCRIPTION = 60, 1000


def all_tags(db: Session, plant_id: int) -> list[Tag]:
    """Dropped ones included."""
    return list(db.scalars(select(Tag).where(Tag.plant_id == plant_id).order_by(Tag.id)))


def find_tags(workspace: Workspace, plant_id: int, text: str = "") -> list[Tag]:
    """Those with `text` in their name, description or address, dropped ones included."""
    with workspace.store.read() as db:
        tags, wanted = all_tags(db, plant_id), text.strip().casefold()
    return [tag for tag in tags if wanted in f"{tag.name}\n{tag.description}\n{tag.address or ''}".casefold()]


def tags_named(workspace: Workspace, plant_id: int, names: Sequence[str]) -> list[Tag]:
    known = {tag.name: tag for tag in find_tags(workspace, plant_id)}
    if lacking := [name for name in names if name not in known]:
        raise InputError(f"The plant has no tag {listed(lacking)}.")
    return [known[name] for name in names]


def as_type_calls(tag: Tag) -> str:
    """Words for a list of tags, where the plant's type has another name for it."""
    return f"the type's {tag.type_tag}" if tag.type_tag not in (None, tag.name) else ""


def cleaned(info: TagInfo) -> TagInfo:
    unit, description = (" ".join(clean_note(text).split()) for text in (info.unit, info.description))
    if len(unit) > LONGEST_UNIT or len(description) > LONGEST_DESCRIPTION:
        raise InputError(
            f"A unit has at most {LONGEST_UNIT} characters, and a description {LONGEST_DESCRIPTION:,}."
        )
    return TagInfo(clean_name(info.name, "tag", LONGEST_NAME), unit, description)


def check_names(names: Iterable[str]) -> None:
    """Those of all of a plant's tags."""
    counts = Counter(names)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"There is already a tag {quoted(twice[0])}. Dropped tags keep their names too.")


def check_count(watched: int) -> None:
    if watched > MOST_TAGS:
        raise InputError(
            f"A plant can watch {MOST_TAGS:,} tags, not {watched:,}. Drop some, or split the plant."
        )


def add_tag(workspace: Workspace, actor: str, plant_id: int, info: TagInfo) -> int:
    """A tag for later files to fill. A training takes it in once half of the normal rows have it."""
    info = cleaned(info)
    with workspace.store.change(actor, "add tag", plant_id) as (db, entry):
        if (plant := _own_plant(db, plant_id)).source:
            raise InputError("A live plant's new tag needs a signal. Add it where the source is set up.")
        check_names([*(tag.name for tag in all_tags(db, plant_id)), info.name])
        check_count(len(plant.tags) + 1)
        db.add(tag := Tag(plant_id=plant_id, **vars(info)))
        db.flush()
        entry.detail = tag.name
        return tag.id


def edit_tag(workspace: Workspace, actor: str, plant_id: int, tag_id: int, info: TagInfo) -> None:
    """Models know a tag by its id, so they need no retraining. A new unit converts nothing."""
    info = cleaned(info)
    with workspace.store.change(actor, "edit tag", plant_id) as (db, entry):
        tag = fetch(db, Tag, tag_id, plant_id)
        if info.name != tag.name:
            _own_plant(db, plant_id)
            check_names([*(other.name for other in all_tags(db, plant_id)), info.name])
        entry.detail = f"{tag.name} is now {info.name} ({info.unit or 'no unit'})"
        tag.name, tag.unit, tag.description = info.name, info.unit, info.description


def set_dropped(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    tag_ids: Sequence[int],
    dropped: bool,
    confirmed: Confirmed = (),
) -> None:
    """Stop watching tags, or watch them again, and queue a retraining. Their samples stay."""
    action = "drop tags" if dropped else "bring back tags"
    with teach(workspace, actor, action, plant_id, confirmed) as (db, change):
        plant, chosen = _own_plant(db, plant_id), set(tag_ids)
        tags = [tag for tag in all_tags(db, plant_id) if tag.id in chosen and tag.dropped != dropped]
        if not tags:
            raise InputError("No tag was chosen that is " + ("being watched." if dropped else "dropped."))
        if dropped:
            check_droppable(plant, tags)
            if len(tags) == len(plant.tags):
                raise InputError("A plant needs at least one tag.")
        elif (unwired := [tag.name for tag in tags if not tag.address]) and _needs_addresses(plant):
            raise InputError(f"Give {listed(unwired)} a signal where the source is set up.")
        else:
            check_count(len(plant.tags) + len(tags))
        for tag in tags:
            tag.dropped = dropped
        change.detail = listed([tag.name for tag in tags], most=50)
        change.reason = (
            f"{listed([tag.name for tag in tags], most=3)} {'dropped' if dropped else 'brought back'}"
        )


def set_role(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    tag_ids: Sequence[int],
    role: str | None,
    confirmed: Confirmed = (),
) -> None:
    """Say what tags are for, and queue a retraining. With None, training recognises it."""
    if role not in (None, *Role):
        raise InputError(f"There is no role {quoted(str(role))}. Choose from {', '.join(Role)}.")
    if all(workspace.store.get(Tag, tag_id).role == role for tag_id in tag_ids):
        return
    with teach(workspace, actor, "set role", plant_id, confirmed) as (db, change):
        plant, tags = _own_plant(db, plant_id), [fetch(db, Tag, tag_id, plant_id) for tag_id in tag_ids]
        for tag in tags:
            tag.role = role
        if all(tag.role in (Role.CONTEXT, Role.RECORDED) for tag in plant.tags):
            raise InputError("A plant needs at least one tag that can raise an event.")
        names = [tag.name for tag in tags]
        change.detail, change.reason = (
            f"Role of {listed(names, most=most)} set to {role or AUTOMATIC}" for most in (50, 3)
        )


def roles_in_use(workspace: Workspace, plant: Plant) -> dict[int, str]:
    """By tag id: what the live model does with each tag that it has, as given or recognised."""
    live = models.live_model(workspace, plant)
    return dict(zip(live.tag_ids, live.monitor.roles.values(), strict=True)) if live else {}


def check_droppable(plant: Plant, tags: Iterable[Tag]) -> None:
    for tag in tags:
        if tag.id == plant.stopped_tag_id:
            raise InputError(f"{quoted(tag.name)} tells when the plant is stopped. Change that rule first.")


def _own_plant(db: Session, plant_id: int) -> Plant:
    if (plant := fetch(db, Plant, plant_id)).demo:
        raise InputError("A demo plant's tags are its simulator's: only units and descriptions can change.")
    return plant


def _needs_addresses(plant: Plant) -> bool:
    return bool(plant.source) and plant.source["kind"] != PUSH
