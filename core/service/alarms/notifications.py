"""Who is told of which alarms, and what they are told. `outbox` delivers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import receivers
from plantwatch.core.service.alarms.conditions import ADVISORY, KINDS
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Alarm, Message, Route
from plantwatch.core.store.database import fetch, get_setting, put_setting
from plantwatch.core.store.schema import Plant

LONGEST_LINE = 400
"""So that a message fits one syslog datagram, and the shortest limit of a chat."""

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
    )


def all_routes(workspace: Workspace) -> list[Route]:
    with workspace.store.read() as db:
        return list(db.scalars(select(Route).order_by(Route.id)))


def save_route(workspace: Workspace, actor: str, routing: Routing, route_id: int | None = None) -> int:
    """Add a route, or change one. What waits for it is tried again at once."""
    name, url = clean_name(routing.name, "route"), routing.url.strip()
    if not routing.kinds or any(kind not in KINDS for kind in routing.kinds):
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
        db.add(route)
        db.flush()
        waiting = Message.route_id == route.id, Message.state == "waiting"
        db.execute(update(Message).where(*waiting).values(due_at=entry.at))
        entry.detail = (
            f"{name} ({route.receiver}{', a new URL' if receiver and route_id else ''}): "
            f"{', '.join(route.kinds)} of {', '.join(plant.name for plant in plants) or 'every plant'}"
            f"{', simulations and replays too' if route.rehearsals else ''}"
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
        body = _line(f"This is a test of the route {entry.detail}, sent by {actor}. It is not an alarm.")
        if address := public_url(db):
            body += f"\nOpen: {address}/alarms"
        db.add(
            Message(
                route_id=route_id, title="Plantwatch test", body=body, written_at=entry.at, due_at=entry.at
            )
        )


def send_again(workspace: Workspace, actor: str, message_id: int) -> None:
    with workspace.store.change(actor, "send notification again") as (db, entry):
        message = fetch(db, Message, message_id)
        if message.state == "sent":
            raise InputError("That message has been sent meanwhile.")
        message.state, message.due_at, message.attempts = "waiting", entry.at, 0
        entry.detail = message.title


def latest_messages(workspace: Workspace, limit: int) -> list[tuple[Message, str]]:
    """Newest first, each with its route's name."""
    query = select(Message, Route.name).join(Route).order_by(Message.id.desc()).limit(limit)
    with workspace.store.read() as db:
        return [(message, name) for message, name in db.execute(query)]


def count_waiting(workspace: Workspace) -> int:
    with workspace.store.read() as db:
        return db.scalar(select(func.count()).where(Message.state == "waiting")) or 0


def wording(alarm: Alarm, zone: str | None, address: str) -> tuple[str, str]:
    """The title and the body of its message. `address` is where users reach the pages, if that is known."""
    live = alarm.mode == "live"
    level = "Advisory" if alarm.priority == ADVISORY else f"{alarm.priority.capitalize()} alarm"
    title = (
        f"{'' if live else f'{alarm.mode.upper()}, not a real alarm. '}{level}, {alarm.plant}: {alarm.name}"
    )
    facts = {
        "Kind": alarm.kind,
        "Data": alarm.mode.upper(),
        "Raised": f"{datetime.fromtimestamp(alarm.at, ZoneInfo(zone or 'UTC')):%Y-%m-%d %H:%M:%S %Z}",
        "Event": alarm.event_id,
        "Detail": alarm.detail,
        "What to do": alarm.response,
        "Open": address and address + (f"/events/{alarm.event_id}" if alarm.event_id else "/alarms"),
    }
    return _line(title), "\n".join(_line(f"{name}: {value}") for name, value in facts.items() if value)


def _line(text: str) -> str:
    """A note cannot begin a header or a log entry of its own."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…"
