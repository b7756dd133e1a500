"""Copies the audit log into the outbox, for the routes that carry it. Each keeps its place in the log."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from plantwatch.core.service.alarms import fields
from plantwatch.core.service.text import one_line
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Message, Route
from plantwatch.core.store.schema import AuditEntry, Plant

MOST_WAITING = 200
"""For one route. While its receiver is away, further entries wait in the log itself."""
GAP_AWAITED_S = 30
LONGEST_DETAIL = 5000


def forward(workspace: Workspace) -> None:
    with workspace.store.read() as db:
        routes = db.scalars(select(Route).where(Route.audited_to.is_not(None))).all()
        due = [(route, _next_entries(db, route, workspace.clock())) for route in routes]
    for route, entries in due:
        if entries:
            with workspace.store.write() as db:
                unchanged = update(Route).where(Route.id == route.id, Route.audited_to == route.audited_to)
                if db.connection().execute(unchanged.values(audited_to=entries[-1][0].id)).rowcount:
                    db.add_all(_message(route.id, entry, plant) for entry, plant in entries)


def _next_entries(db: Session, route: Route, now: float) -> list[tuple[AuditEntry, str | None]]:
    """A missing id may be a transaction's that is about to commit, so it is waited for."""
    waiting = db.scalar(select(func.count()).where(Message.route_id == route.id, Message.state == "waiting"))
    query = select(AuditEntry, Plant.name).outerjoin(Plant, Plant.id == AuditEntry.plant_id)
    query = query.where(AuditEntry.id > route.audited_to).order_by(AuditEntry.id)
    found: list[tuple[AuditEntry, str | None]] = []
    last_id = route.audited_to or 0
    for entry, plant in db.execute(query.limit(max(MOST_WAITING - (waiting or 0), 0))).all():
        if entry.id > last_id + 1 and abs(now - entry.at) < GAP_AWAITED_S:
            break
        found.append((entry, plant))
        last_id = entry.id
    return found


def _message(route_id: int, entry: AuditEntry, plant: str | None) -> Message:
    return Message(
        route_id=route_id,
        title=one_line(f"Audit: {entry.action} by {entry.actor}"),
        body=one_line(entry.detail, LONGEST_DETAIL),
        priority=fields.AUDIT,
        written_at=entry.at,
        due_at=entry.at,
        fields=fields.of_audit(entry, plant),
    )
