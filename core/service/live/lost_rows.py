"""Counts the rows that arrived and could not be stored, and tells of them: in the log, on pages, for good."""

import logging
from collections import Counter
from dataclasses import dataclass
from math import inf

from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import SYSTEM
from plantwatch.core.store.schema import AuditEntry

log = logging.getLogger(__name__)

ACTION = "lose rows"
TOLD_EVERY_S = 60
SHOWN_S = 86_400


@dataclass(frozen=True)
class Loss:
    plant: str
    rows: int
    """Since the service began."""
    latest_at: float
    of: str

    def __str__(self) -> str:
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        return f"{self.plant} has lost {rows}{self.of} that could not be stored."


class LostRows:
    """One thread at a time may `add` and `tell`. Any may read."""

    def __init__(self, workspace: Workspace, of: str = "") -> None:
        """`of` says which rows, unless they are samples."""
        self.by_plant: dict[int, Loss] = {}
        self._workspace, self._of = workspace, of
        self._unlogged: set[int] = set()
        self._unaudited: Counter[int] = Counter()
        self._logged_at = self._audited_at = -inf

    def notice(self, plant_id: int) -> str:
        loss = self.by_plant.get(plant_id)
        return str(loss) if loss and self._workspace.clock() - loss.latest_at < SHOWN_S else ""

    def add(self, plant_id: int, plant: str, rows: int) -> None:
        if rows:
            before = self.by_plant[plant_id].rows if plant_id in self.by_plant else 0
            loss = Loss(plant, before + rows, self._workspace.clock(), self._of)
            self.by_plant = self.by_plant | {plant_id: loss}
            self._unlogged.add(plant_id)
            self._unaudited[plant_id] += rows

    def tell(self, *, storing: bool, at_once: bool = False) -> None:
        """Write what is new to the log and, if the database is `storing`, to the audit log."""
        now = self._workspace.clock()
        if self._unlogged and (at_once or abs(now - self._logged_at) >= TOLD_EVERY_S):
            for plant_id in self._unlogged:
                log.error("%s", self.by_plant[plant_id])
            self._unlogged, self._logged_at = set(), now
        is_audit_due = at_once or abs(now - self._audited_at) >= TOLD_EVERY_S
        if self._unaudited and storing and is_audit_due:
            with self._workspace.store.write() as db:
                for plant_id, rows in self._unaudited.items():
                    detail = f"{rows:,}{self._of} could not be stored"
                    db.add(AuditEntry(at=now, actor=SYSTEM, action=ACTION, plant_id=plant_id, detail=detail))
            self._unaudited, self._audited_at = Counter(), now
