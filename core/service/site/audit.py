"""Reads the audit log. Every change writes its own entry, and nothing edits or removes one."""

from sqlalchemy import or_, select

from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import AuditEntry, Plant


def entries(workspace: Workspace, search: str = "", limit: int | None = None) -> list[tuple[AuditEntry, str]]:
    """Newest first, each with its plant's name. `search` is looked for in who, what, plant and detail."""
    query = select(AuditEntry, Plant.name).outerjoin(Plant, Plant.id == AuditEntry.plant_id)
    if search := search.strip():
        columns = (AuditEntry.actor, AuditEntry.action, AuditEntry.detail, Plant.name)
        query = query.where(or_(*(column.icontains(search, autoescape=True) for column in columns)))
    with workspace.store.read() as db:
        return [
            (entry, name or (f"removed plant {entry.plant_id}" if entry.plant_id else ""))
            for entry, name in db.execute(query.order_by(AuditEntry.id.desc()).limit(limit))
        ]
