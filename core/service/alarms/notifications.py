"""Who is told of which alarms, and what they are told. `outbox` delivers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import fields, receivers
from plantwatch.core.service.alarms.conditions import ADVISORY, KINDS, EventFacts
from plantwatch.core.service.text import clean_name, one_line
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Alarm, AlarmChange, Message, Route
from plantwatch.core.store.database import fetch, get_setting, put_setting
from plantwatch.core.store.schema import AuditEntry, Plant

_PUBLIC_URL = "public url"


@dataclass(frozen=True)
class Routing:
    """What an admin says of a route."""

    name: str
    url: str
    """Empty: the route keeps the one that it has."""
    kinds: Sequence[str] = KINDS
    plant_ids: Sequence[int] | None = None
    """None: every plant."""
    rehearsals: bool = False
    returns: bool = False
    audit: bool = False


def link_to(workspace: Workspace, address: str | None) -> None:
    """Say where users reach the pages. Without an address, messages carry no link."""
    with workspace.store.write() as db:
        put_setting(db, _PUBLIC_URL, (address or "").rstrip("/"))


def public_url(db: Session) -> str:
    return str(get_setting(db, _PUBLIC_URL, ""))


def wants(route: Route, alarm: Alarm) -> bool:
    return (
        alarm.kind in route.kinds
        and (route.plant_ids is None or alarm.plant_id in route.plant_ids)
        and (route.rehearsals or alarm.mode == "live")
        and (route.returns or alarm.change == AlarmChange.RAISED)
    )


def all_routes(workspace: Workspace) -> list[Route]:
    with workspace.store.read() as db:
        return list(db.scalars(select(Route).order_by(Route.id)))


def save_route(workspace: Workspace, actor: str, routing: Routing, route_id: int | None = None) -> int:
    """Add a route, or change one. What waits for it is tried again at once."""
    name, url = clean_name(routing.name, "route"), routing.url.strip()
    if not (routing.kinds or routing.audit) or any(kind not in KINDS for kind in routing.kinds):
        raise InputError(f"Choose at least one of: {', '.join(KINDS)}.")
    if routing.plant_ids is not None and not routing.plant_ids:
        raise InputError("Choose at least one plant, or every plant.")
    if not url and route_id is None:
        raise InputError("Give the receiver's URL.")
    receiver = receivers.describe(url) if url else None
    with workspace.store.change(actor, "edit route" if route_id else "add route") as (db, entry):
        route = Route() if route_id is None else fetch(db, Route, route_id)
        plants = [fetch(db, Plant, plant_id) for plant_id in routing.plant_ids or ()]
        route.name, route.kinds = name, [kind for kind in KINDS if kind in routing.kinds]
        route.plant_ids, route.rehearsals = [plant.id for plant in plants] or None, bool(routing.rehearsals)
        if receiver:
            route.url, route.receiver = url, receiver
        if routing.audit and route.receiver.partition("://")[0] not in receivers.SYSLOG:
            raise InputError("Only a syslog route can carry the audit log.")
        route.returns = bool(routing.returns)
        if not routing.audit:
            route.audited_to = None
        elif route.audited_to is None:  # from this change on
            route.audited_to = db.scalar(select(func.max(AuditEntry.id))) or 0
        db.add(route)
        db.flush()
        waiting = Message.route_id == route.id, Message.state == "waiting"
        db.execute(update(Message).where(*waiting).values(due_at=entry.at))
        entry.detail = (
            f"{name} ({route.receiver}{', a new URL' if receiver and route_id else ''}): "
            f"{', '.join(route.kinds) or 'no alarms'} of "
            f"{', '.join(plant.name for plant in plants) or 'every plant'}"
            f"{', simulations and replays too' if route.rehearsals else ''}"
            f"{', returns to normal' * route.returns}{', the audit log' * bool(routing.audit)}"
        )
    return route.id


def remove_route(workspace: Workspace, actor: str, route_id: int) -> None:
    with workspace.store.change(actor, "remove route") as (db, entry):
        route = fetch(db, Route, route_id)
        entry.detail = f"{route.name} ({route.receiver})"
        db.delete(route)


def send_test(workspace: Workspace, actor: str, route_id: int) -> None:
    """It takes the same way as an alarm, so its fate shows in the outbox."""
    with workspace.store.change(actor, "test route") as (db, entry):
        entry.detail = fetch(db, Route, route_id).name
        body = one_line(f"This is a test of the route {entry.detail}, sent by {actor}. It is not an alarm.")
        if address := link(public_url(db), None):
            body += f"\nOpen: {address}"
        said = {"title": "Plantwatch test", "body": body, "fields": fields.of_test(entry.at, address)}
        db.add(Message(route_id=route_id, written_at=entry.at, due_at=entry.at, **said))


def send_again(workspace: Workspace, actor: str, message_id: int) -> None:
    with workspace.store.change(actor, "send notification again") as (db, entry):
        message = fetch(db, Message, message_id)
        if message.state == "sent":
            raise InputError("That message has been sent meanwhile.")
        message.state, message.due_at, message.attempts = "waiting", entry.at, 0
        entry.detail = message.title


def latest_messages(workspace: Workspace, limit: int) -> list[tuple[Message, str]]:
    """Newest first, each with its route's name. Entries of the audit log show only when they fail."""
    shown = Message.priority.is_distinct_from(fields.AUDIT) | (Message.error != "")
    query = select(Message, Route.name).join(Route).where(shown).order_by(Message.id.desc()).limit(limit)
    with workspace.store.read() as db:
        return [(message, name) for message, name in db.execute(query)]


def count_waiting(workspace: Workspace) -> int:
    with workspace.store.read() as db:
        return db.scalar(select(func.count()).where(Message.state == "waiting")) or 0


def link(address: str, event_id: int | None) -> str:
    """`address` is where users reach the pages, if that is known."""
    return address and address + (f"/events/{event_id}" if event_id else "/alarms")


def wording(alarm: Alarm, known: EventFacts | None, zone: str | None, address: str) -> tuple[str, str]:
    """The title and the body of its message."""
    live = alarm.mode == "live"
    level = "Advisory" if alarm.priority == ADVISORY else f"{alarm.priority.capitalize()} alarm"
    is_raised, goes_on = alarm.change == AlarmChange.RAISED, known and known.going_on and not alarm.active
    level += "" if is_raised else f" {alarm.change}"
    title = (
        f"{'' if live else f'{alarm.mode.upper()}, not a real alarm. '}{level}, {alarm.plant}: {alarm.name}"
    )
    when = datetime.fromtimestamp(alarm.at, ZoneInfo(zone or "UTC"))
    facts = {
        "Kind": alarm.kind,
        "Data": alarm.mode.upper(),
        alarm.change.capitalize(): f"{when:%Y-%m-%d %H:%M:%S %Z}",
        "Event": alarm.event_id,
        "Detail": alarm.detail,
        "Not over": known and goes_on and f"It goes on as {known.class_name or 'an unknown event or shift'}.",
        "What to do": alarm.active and alarm.response,
        "Open": link(address, alarm.event_id),
    }
    return one_line(title), "\n".join(one_line(f"{name}: {value}") for name, value in facts.items() if value)
