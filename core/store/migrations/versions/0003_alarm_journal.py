"""Alarms become a journal with a row for each change.

The first format kept each alarm's present state, a row for each time that it was raised, and audit entries
for shelving. Their rows are put in order here. It never stored an earlier name or priority, or the times
of repeats, so those rows carry the last name and priority, and the number of repeats.
"""

import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SYSTEM = "Plantwatch"
SILENCED = ("shelved", "out of service")
AUDITED = {
    "shelve alarm": "shelved",
    "take alarm out of service": "taken out of service",
    "restore alarm": "restored",
    "shelf expired": "restored",
}
Row = dict[str, Any]


def upgrade() -> None:
    def columns(kind: Any, names: str, nullable: bool = False) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=nullable) for name in names.split()]

    journal = op.create_table(
        "alarm_journal",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        *columns(sa.BigInteger, "number alarm_id plant_id call repeats"),
        *columns(sa.BigInteger, "event_id", nullable=True),
        *columns(sa.Double, "at raised_at"),
        *columns(sa.Double, "cleared_at shelved_until", nullable=True),
        *columns(sa.Boolean, "active"),
        *columns(sa.String, "change actor reason plant mode what occurrence kind name priority"),
        *columns(sa.String, "response detail state answered_by silenced_for"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alarm_journal")),
        sqlite_autoincrement=True,
    )
    for names, unique in ((["at"], False), (["plant_id", "number"], True), (["plant_id", "alarm_id"], False)):
        op.create_index(op.f(f"ix_alarm_journal_{'_'.join(names)}"), "alarm_journal", names, unique=unique)
    if rows := _carried_over():
        op.bulk_insert(journal, rows)
    op.drop_table("annunciations")
    op.drop_table("alarms")


def _carried_over() -> list[Row]:
    def read(query: str) -> list[Row]:
        return [dict(row) for row in op.get_bind().execute(sa.text(query)).mappings()]

    calls, audit = defaultdict(list), defaultdict(list)
    for call in read("SELECT * FROM annunciations ORDER BY id"):
        calls[call["alarm_id"]].append(call)
    for entry in read(
        "SELECT * FROM audit WHERE action LIKE '%alarm%' OR action = 'shelf expired' ORDER BY id"
    ):
        audit[entry["plant_id"]].append(entry)
    events = read("SELECT id, recording_id, raised FROM events WHERE id IN (SELECT event_id FROM alarms)")
    identities = {event["id"]: f"{event['recording_id']}@{float(event['raised'])!r}" for event in events}
    ordered = []
    for alarm in read("SELECT a.*, p.name AS plant FROM alarms a JOIN plants p ON p.id = a.plant_id"):
        if calls[alarm["id"]]:
            reached = -float("inf")  # an alarm's rows keep their order even if the clock went back
            for row in _rows_of(alarm, calls[alarm["id"]], audit[alarm["plant_id"]], identities):
                reached = max(reached, row["at"])
                ordered.append((reached, row))
    rows = [row for _, row in sorted(ordered, key=lambda item: item[0])]
    firsts: dict[int, int] = {}
    latest_calls: dict[int, int] = {}
    for number, row in enumerate(rows, 1):
        old_id = row["alarm_id"]
        if row["change"] == "raised":
            latest_calls[old_id] = number
        row.update(number=number, alarm_id=firsts.setdefault(old_id, number), call=latest_calls[old_id])
    return rows


def _rows_of(alarm: Row, calls: list[Row], audit: list[Row], identities: dict[int, str]) -> list[Row]:
    now = {name: alarm[name] for name in ("plant_id", "plant", "mode", "kind", "name", "priority")}
    now |= {"response": alarm["response"], "detail": alarm["detail"], "what": alarm["cause"]}
    now |= {"alarm_id": alarm["id"], "occurrence": "", "silenced_for": "", "shelved_until": None}
    rows: list[Row] = []

    def add(at: float, change: str, actor: str = SYSTEM, **new: Any) -> None:
        now.update(new)
        if now["state"] not in SILENCED:
            now.update(silenced_for="", shelved_until=None)
        reason = now["silenced_for"] if change in ("shelved", "taken out of service") else ""
        rows.append(now | {"at": at, "change": change, "actor": actor, "reason": reason})

    def in_service(waiting: bool, active: bool) -> str:
        return [["normal", "acknowledged"], ["returned", "unacknowledged"]][waiting][active]

    silencings = _silencings(alarm, audit)
    for call, following in zip(calls, [*calls[1:], None], strict=True):
        fresh = {"active": True, "cleared_at": None, "answered_by": "", "raised_at": call["raised_at"]}
        fresh |= {"event_id": call["event_id"], "repeats": call["repeats"]}
        add(call["raised_at"], "raised", state="unacknowledged", **fresh)
        steps = [s for s in silencings if following is None or _comes_before(s, following["raised_at"])]
        silencings = silencings[len(steps) :]
        if call["acknowledged_at"] is not None and all(s[0] != call["acknowledged_at"] for s in steps):
            change = "withdrawn" if call["acknowledged_by"] == SYSTEM else "acknowledged"
            steps.append((call["acknowledged_at"], change, call["acknowledged_by"], {}))
        if call["cleared_at"] is not None:
            steps.append((call["cleared_at"], "cleared", SYSTEM, {}))
        for at, change, actor, new in sorted(steps, key=lambda step: (step[0], step[1] != "cleared")):
            silenced, waiting = now["state"] in SILENCED, now["state"] in ("unacknowledged", "returned")
            if change == "cleared":
                state = now["state"] if silenced else in_service(waiting, False)
                add(at, change, state=state, active=False, cleared_at=at)
            elif new:
                add(at, change, actor, answered_by=actor, **new)
            elif silenced or change != "restored":
                add(at, change, actor, state=in_service(False, now["active"]), answered_by=actor)

    # The alarm's own row has the last word, also where its audit entries could not be told by their words.
    active, at = bool(alarm["active"]), rows[-1]["at"]
    if alarm["out_of_service"] or alarm["shelved_until"] is not None:
        state = SILENCED[bool(alarm["out_of_service"])]
        final = {"state": state, "silenced_for": alarm["reason"], "answered_by": alarm["silenced_by"]}
        if now["state"] != state:
            change = "taken out of service" if alarm["out_of_service"] else "shelved"
            add(at, change, alarm["silenced_by"], **final)
        rows[-1] |= final | {"shelved_until": alarm["shelved_until"]}
    else:
        state = in_service(calls[-1]["acknowledged_at"] is None, active)
        if now["state"] in SILENCED:
            add(at, "restored", state=state)
        rows[-1]["state"] = state
    rows[-1] |= {"active": active, "event_id": alarm["event_id"]}
    rows[-1]["occurrence"] = identities.get(alarm["event_id"], "")
    return rows


def _comes_before(step: tuple[Any, ...], raised_at: float) -> bool:
    """The end of a silence raises the alarm in the same instant."""
    return bool(step[0] < raised_at or (step[0] == raised_at and step[1] == "restored"))


def _silencings(alarm: Row, audit: list[Row]) -> list[tuple[float, str, str, Row]]:
    """The audit log names an alarm in words: "Pump: Leak for 60 min. Reason: Fitter on the way"."""
    title = re.escape(alarm["name"] + ("" if alarm["mode"] == "live" else f" ({alarm['mode']})"))
    words = re.compile(rf".*?: {title}(?: for ([\d.]+) min)?(?:\. Reason: (.*)|, which was .*)?", re.DOTALL)
    steps = []
    for entry in audit:
        if (change := AUDITED.get(entry["action"])) and (found := words.fullmatch(entry["detail"])):
            until = entry["at"] + 60 * float(found[1]) if found[1] else None
            silence = {
                "state": SILENCED[until is None],
                "silenced_for": found[2] or "",
                "shelved_until": until,
            }
            steps.append((entry["at"], change, entry["actor"], {} if change == "restored" else silence))
    return steps
