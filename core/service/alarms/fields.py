"""What a message says to a machine. docs/api.md lists the fields."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from plantwatch.core.service.alarms.conditions import SHIFT, Condition, EventFacts
from plantwatch.core.store.alarms import Alarm
from plantwatch.core.store.schema import AuditEntry

Fields = dict[str, Any]

ALARM, AUDIT, TEST = "alarm", "audit", "test"
_OF_ALARM = (
    "change",
    "alarm_id",
    "call",
    "plant",
    "plant_id",
    "mode",
    "priority",
    "kind",
    "name",
    "event_id",
)
_OF_EVENT = ("class", "origin", "technique", "tags", "start", "raised", "end", "going_on")


class FactSheet:
    """The facts behind each active alarm, kept until it has cleared."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, str], EventFacts] = {}

    def take(self, conditions: Iterable[Condition], alarms: Iterable[Alarm]) -> None:
        active = {_key(alarm) for alarm in alarms if alarm.active}
        gone = {key: replace(facts, going_on=False) for key, facts in self._known.items() if key in active}
        self._known = gone | {_key(each): each.facts for each in conditions if each.facts}

    def of(self, alarm: Alarm) -> EventFacts | None:
        return self._known.get(_key(alarm))


def of_alarm(alarm: Alarm, facts: EventFacts | None, link: str) -> Fields:
    found = _blank(ALARM, alarm.at, link) | {name: getattr(alarm, name) for name in _OF_ALARM}
    if facts:
        found |= {name: getattr(facts, name) for name in ("origin", "technique", "going_on")}
        found |= {"class": facts.class_name, "tags": list(facts.tags)}
        found |= {"start": _time(facts.start), "raised": _time(facts.raised)}
        found["end"] = None if facts.going_on else _time(facts.end)
    return found | {"change": str(alarm.change)}


def of_test(at: float, link: str) -> Fields:
    """With all of an alarm's, so that a receiver can be built against it."""
    return _blank(TEST, at, link)


def of_audit(entry: AuditEntry, plant: str | None) -> Fields:
    own = {name: getattr(entry, name) for name in ("id", "actor", "action", "plant_id")}
    return {"about": AUDIT, "at": _time(entry.at), **own, "plant": plant}


def as_text(value: Any) -> str:
    """For a format that has nothing but text."""
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _blank(about: str, at: float, link: str) -> Fields:
    empty = dict.fromkeys((*_OF_ALARM, *_OF_EVENT))
    return {"about": about, "at": _time(at), **empty, "tags": [], "link": link or None}


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _key(found: Alarm | Condition) -> tuple[int, str]:
    """A shift that grows is raised under another occurrence, and is the same shift."""
    plant_id, _, what = found.cause
    return plant_id, found.occurrence.rpartition(" ")[0] if what == SHIFT else found.occurrence
