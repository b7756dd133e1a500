"""Gives the other plants of a type what one plant has been taught of faults and attacks.

Only trouble travels, and it only names events that would have been unknown. No other plant's labels, limits
or model are touched, so nothing here can make a fault pass as normal there.
`share` and `leave` belong within a `store.change` that `shares`.
"""

from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, delete, or_, select, update
from sqlalchemy.orm import Session, defer

from plantwatch.core.detection.events.onsets import CONTEXT_ROWS
from plantwatch.core.detection.events.shared import look_at
from plantwatch.core.detection.fitting.signatures import MOST_EXAMPLES
from plantwatch.core.samples import Floats
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models.borrowing import NUMBER, type_tags
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue, Description
from plantwatch.core.service.plants.labels import by_recording, flattened, standing_spans
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import former, samples
from plantwatch.core.store.schema import Event, Plant, PlantClass, SharedCase, Verdict

Descriptions = dict[int, dict[str, Any]]
"""Of faults and attacks, by class id."""
OPEN_TO_NAMES = and_(
    Event.mode == "backtest",
    Event.verdict_id.is_(None),
    ~Event.is_shift,
    or_(Event.card_id.is_not(None), Event.learned_on.is_not(None)),
)
"""The events of backtests that wait for review, on a card or under a borrowed name."""


class Occurrence(NamedTuple):
    recording_id: int
    start: float
    end: float
    class_id: int | None


def descriptions(db: Session, plant: Plant) -> Descriptions:
    """To be taken before a change, for `share`."""
    states = Catalogue(db, plant.id).classes if plant.type else []
    return {state.id: _described(state) for state in states if state.kind in TROUBLE}


def share(
    db: Session, plant: Plant, live: PlantModel | None, now: float, before: Descriptions | None = None
) -> bool:
    """Bring the plant and its type up to date with each other. Says whether the others have news."""
    if not plant.type:
        return False
    has_edits = _pass_on_edits(db, plant, before or {}, now)
    has_news = _measure(db, plant, live) or has_edits
    _add_classes(db, plant.type, Plant.type == plant.type if has_news else Plant.id == plant.id)
    if has_news:
        _tell_others(db, plant)
    return has_news


def leave(db: Session, plant: Plant) -> None:
    """The plant takes its cases with it."""
    if db.connection().execute(delete(SharedCase).where(SharedCase.plant_id == plant.id)).rowcount:
        _tell_others(db, plant)
    plant.type = None


def revisit(db: Session, workspace: Workspace, actor: str, plant_type: str | None) -> None:
    """After a type's cases or plants have changed: queue the naming of what its backtests have found."""
    waiting = select(Event.id).join(Plant).where(OPEN_TO_NAMES, Plant.type == plant_type)
    cases = select(SharedCase.id).join(Plant).where(Plant.type == plant_type).limit(1)
    if plant_type and not db.scalar(cases):
        waiting = waiting.where(Event.learned_on.is_not(None))
    if plant_type and db.scalar(waiting.limit(1)):
        title = f"Naming what backtests have found on the type {plant_type}"
        jobs.enqueue(db, workspace, actor, "fleet_name", title, None, type=plant_type)


def opening_rows(
    db: Session, plant: Plant, live: PlantModel, recording_id: int, start: float, end: float
) -> tuple[Floats, int]:
    """The values around the beginning of a range, and the row at which it begins."""
    context_s = CONTEXT_ROWS * plant.period_s
    rows = samples.read(db, recording_id, live.tag_ids, start - context_s, min(end, start + context_s))
    return rows.values, int(rows.times.searchsorted(start))


def _measure(db: Session, plant: Plant, live: PlantModel | None) -> bool:
    """Keep a case for each occurrence and no other, and say whether that took a change."""
    wanted, has_changed = _occurrences(db, plant), False
    names = type_tags(db, plant.id)
    tags = [names[tag_id] for tag_id in live.tag_ids] if live else None
    own = select(SharedCase).options(defer(SharedCase.signatures)).where(SharedCase.plant_id == plant.id)
    for case in db.scalars(own).all():
        occurrence = Occurrence(case.recording_id, case.start, case.end, case.class_id)
        if occurrence in wanted and tags in (None, case.tags):
            wanted.remove(occurrence)
        else:
            db.delete(case)
            has_changed = True
    if live and wanted:
        db.add_all([_case(db, plant, live, each, tags) for each in wanted])
        has_changed = True
    db.flush()
    return has_changed


def _occurrences(db: Session, plant: Plant) -> list[Occurrence]:
    """The latest of each fault and attack, and of the events that were wrongly given a shared name."""
    known, whole = Catalogue(db, plant.id), dict[object, Occurrence]()
    for recording_id, spans in by_recording(standing_spans(db, plant.id)).items():
        for span in flattened(spans):
            if (state := known[span.class_id]).kind in TROUBLE:
                key = (span.event_id, state.id) if span.event_id else span  # its outliers cut an event up
                start = whole[key].start if key in whole else span.start
                whole[key] = Occurrence(recording_id, start, span.end, state.id)
    judged = select(Event.recording_id, Event.start, Event.end, Verdict.class_id).join(Verdict)
    judged = judged.where(Event.plant_id == plant.id, Event.learned_on.is_not(None)).order_by(Event.id)
    refuted = [
        Occurrence(row.recording_id, row.start, row.end, None)
        for row in db.execute(judged)
        if known[row.class_id].kind not in TROUBLE
    ]
    by_class: dict[int | None, list[Occurrence]] = {}
    for each in (*whole.values(), *refuted):
        # Only the onset is looked at, so it is the same case however much longer it goes on.
        end = min(each.end, each.start + CONTEXT_ROWS * plant.period_s)
        by_class.setdefault(each.class_id, []).append(each._replace(end=end))
    return [each for own in by_class.values() for each in own[-MOST_EXAMPLES:]]


def _case(db: Session, plant: Plant, live: PlantModel, occurrence: Occurrence, tags: Any) -> SharedCase:
    values, first = opening_rows(db, plant, live, occurrence.recording_id, occurrence.start, occurrence.end)
    look = look_at(live.monitor.model, values, first, len(values) - 1)
    origin, signatures = (look.origin, look.signatures.astype(NUMBER).tobytes()) if look else (0, b"")
    return SharedCase(
        plant_id=plant.id, **occurrence._asdict(), tags=tags, origin=origin, signatures=signatures
    )


def _add_classes(db: Session, plant_type: str, members: ColumnElement[bool]) -> None:
    """Those that the type has cases of, to the members that lack them."""
    shared = select(PlantClass, Plant.name).join(Plant).where(Plant.type == plant_type)
    shared = shared.where(PlantClass.id.in_(select(SharedCase.class_id))).order_by(PlantClass.id.desc())
    if not (firsts := {state.name.casefold(): (state, source) for state, source in db.execute(shared)}):
        return
    present: dict[int, set[str]] = {}
    for plant_id, name in db.execute(select(PlantClass.plant_id, PlantClass.name).join(Plant).where(members)):
        present.setdefault(plant_id, set()).add(name.casefold())
    db.add_all(
        PlantClass(plant_id=plant_id, learned_on=source, **_described(state))
        for plant_id, names in present.items()
        for name, (state, source) in firsts.items()
        if name not in names
    )


def _pass_on_edits(db: Session, plant: Plant, before: Descriptions, now: float) -> bool:
    """From trouble to trouble only. A class that is made a normal mode here stays what it is elsewhere."""
    after = descriptions(db, plant)
    edited = [(old, after[key]) for key, old in before.items() if after.get(key, old) != old]
    others = select(Plant.id).where(Plant.type == plant.type, Plant.id != plant.id)
    for other_id in db.scalars(others).all() if edited else ():
        with former.keeping(db, other_id, now):
            known = Catalogue(db, other_id)
            for old, new in edited:
                if (state := known.named(old["name"])) and state.kind in TROUBLE:
                    name_is_free = known.named(new["name"]) in (None, state)
                    for field, value in new.items():
                        if value != old[field] and (field != "name" or name_is_free):
                            setattr(state, field, value)
    return bool(edited)


def _tell_others(db: Session, plant: Plant) -> None:
    others = update(Plant).where(Plant.type == plant.type, Plant.id != plant.id)
    db.connection().execute(others.values(revision=Plant.revision + 1))


def _described(state: PlantClass) -> dict[str, Any]:
    return {field.name: getattr(state, field.name) for field in fields(Description)}
