"""The states of all alarms, and the changes between them. It follows ISA-18.2, and needs no database."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms.conditions import SHIFT, Condition
from plantwatch.core.states import UNKNOWN
from plantwatch.core.store.alarms import Alarm, AlarmChange, AlarmState, Cause
from plantwatch.core.store.database import SYSTEM, Clock

QUIET_S = 600
"""An alarm that comes back this soon after clearing, still unanswered, is counted and not notified again."""
LONGEST_SHELF_S = 86_400

_UNSILENCED: dict[str, Any] = {"silenced_for": "", "shelved_until": None}


class Annunciator:
    """Holds every alarm that is not normal, and the latest of each cause. Each change goes to `on_change`."""

    def __init__(
        self, alarms: Iterable[Alarm], last_number: int, clock: Clock, on_change: Callable[[Alarm], None]
    ) -> None:
        self._by_cause: defaultdict[Cause, dict[int, Alarm]] = defaultdict(dict)
        for alarm in alarms:
            self._by_cause[alarm.cause][alarm.alarm_id] = alarm
        self._number, self._clock, self._on_change = last_number, clock, on_change
        self._inherited = {alarm.alarm_id for alarm in self if alarm.active and alarm.occurrence}
        self._cleared_before = {alarm.call for alarm in self if not alarm.active and alarm.occurrence}
        self.version = 0
        """Rises with everything that a page would show."""

    def __iter__(self) -> Iterator[Alarm]:
        return iter([alarm for alarms in self._by_cause.values() for alarm in alarms.values()])

    def follow(
        self,
        present: Sequence[Condition],
        ended: Sequence[Condition],
        plants: Mapping[int, str],
        warming_up: Callable[[Cause], bool],
    ) -> None:
        """Raise and clear alarms. `ended` are conditions that have come and gone, and `plants` has the names.

        An event's alarm from before a restart stands until its plant is no longer `warming_up`.
        """
        found = [(c, going_on) for cs, going_on in ((ended, False), (present, True)) for c in cs]
        found = [(condition, going_on) for condition, going_on in found if condition.cause.plant_id in plants]
        found = [(condition, going_on) for condition, going_on in found if not self._is_stale(condition)]
        owned = {own.alarm_id for condition, _ in found if (own := self._own(condition))}
        self._inherited -= owned
        named = {c.occurrence: c.name for c, _ in found if c.occurrence and c.kind != UNKNOWN}
        for alarm in self:
            has_cause = alarm.alarm_id in owned or alarm.alarm_id in self._inherited
            if alarm.active and not has_cause:
                alarm = self._clear(alarm)
                was_named_meanwhile = alarm.what == UNKNOWN and alarm.occurrence in named
                if alarm.waiting and was_named_meanwhile:
                    self.withdraw(alarm, SYSTEM, f"Its event is now {named[alarm.occurrence]}.")
        for alarm in self:
            if alarm.shelved_until is not None and self._is_over(alarm.shelved_until):
                self.restore(alarm, SYSTEM, "Its time on the shelf is over.")
        still = {(condition.cause, condition.occurrence) for condition in present}
        for condition, going_on in found:
            raised = self._raise(condition, plants[condition.cause.plant_id])
            is_over = not going_on and (condition.cause, condition.occurrence) not in still
            if raised and is_over:
                self._clear(raised)
        self._inherited &= {a.alarm_id for a in self if a.alarm_id in self._inherited and warming_up(a.cause)}
        self._forget_normal()

    def acknowledge(self, alarm: Alarm, actor: str, comment: str = "") -> None:
        state = AlarmState.ACKNOWLEDGED if alarm.active else AlarmState.NORMAL
        self._change(alarm, AlarmChange.ACKNOWLEDGED, actor, comment, state=state, answered_by=actor)

    def shelve(self, alarm: Alarm, actor: str, seconds: float, reason: str) -> None:
        if not 0 < seconds <= LONGEST_SHELF_S:
            raise InputError(
                "An alarm can be shelved for up to 24 hours. For longer, take it out of service."
            )
        if alarm.state == AlarmState.OUT_OF_SERVICE:
            raise InputError("That alarm is out of service. Return it to service first.")
        self._silence(alarm, AlarmChange.SHELVED, AlarmState.SHELVED, actor, reason, self._clock() + seconds)

    def take_out_of_service(self, alarm: Alarm, actor: str, reason: str) -> None:
        if not reason:
            raise InputError("Give a reason for taking the alarm out of service.")
        self._silence(alarm, AlarmChange.TAKEN_OUT, AlarmState.OUT_OF_SERVICE, actor, reason, None)

    def restore(self, alarm: Alarm, actor: str, reason: str = "") -> None:
        if not alarm.silenced:
            raise InputError("That alarm is in service already.")
        state = AlarmState.ACKNOWLEDGED if alarm.active else AlarmState.NORMAL
        alarm = self._change(alarm, AlarmChange.RESTORED, actor, reason, state=state, **_UNSILENCED)
        if alarm.active:
            self._call(alarm)

    def withdraw(self, alarm: Alarm, actor: str, reason: str) -> None:
        if alarm.state != AlarmState.NORMAL:
            alarm = self._clear(alarm) if alarm.active else alarm
            self._change(alarm, AlarmChange.WITHDRAWN, actor, reason, state=AlarmState.NORMAL, **_UNSILENCED)

    def _own(self, condition: Condition) -> Alarm | None:
        alarms = self._by_cause[condition.cause].values()
        return next((alarm for alarm in alarms if alarm.occurrence == condition.occurrence), None)

    def _is_stale(self, condition: Condition) -> bool:
        """A crash can lose an event's end after its alarm has cleared. Only a later row may call again."""
        alarm, facts = self._own(condition), condition.facts
        if not (alarm and facts and alarm.call in self._cleared_before and alarm.cleared_at):
            return False
        return facts.end <= alarm.cleared_at

    def _raise(self, condition: Condition, plant: str) -> Alarm | None:
        """Gives its alarm, or None while another of its cause silences it."""
        said: dict[str, Any] = vars(condition) | {"plant": plant}
        del said["cause"], said["facts"]
        siblings = self._by_cause[condition.cause].values()
        alarm = self._own(condition)
        if alarm and alarm.active:
            return self._update(alarm, said | {"event_id": condition.event_id or alarm.event_id})
        # Two unknown events need not have one cause, so neither stands in for the other.
        alike = [a for a in siblings if a.what != UNKNOWN or a.state == AlarmState.OUT_OF_SERVICE]
        alike.sort(key=lambda other: (other.silenced, other.number), reverse=True)
        if alarm is None and (heir := next((a for a in alike if a.alarm_id in self._inherited), None)):
            self._inherited.remove(heir.alarm_id)
            return self._update(heir, said)
        cause_is_silenced, has_own_silence = alike and alike[0].silenced, alarm and alarm.silenced
        if cause_is_silenced and not has_own_silence:
            alarm = alike[0]
            if alarm.active:
                return None
        alarm = alarm or next((other for other in alike if not other.active), None)
        if alarm is None:
            return self._call(self._blank(condition.cause, said))
        alarm = replace(alarm, **said)
        soon = abs(self._clock() - (alarm.cleared_at or 0)) <= QUIET_S and alarm.what != SHIFT
        is_chatter = alarm.waiting and soon
        if not (alarm.silenced or is_chatter):
            return self._call(alarm)
        state = alarm.state if alarm.silenced else AlarmState.UNACKNOWLEDGED
        back: dict[str, Any] = {
            "state": state,
            "active": True,
            "cleared_at": None,
            "repeats": alarm.repeats + 1,
        }
        return self._change(alarm, AlarmChange.CAME_BACK, SYSTEM, **back)

    def _update(self, alarm: Alarm, said: dict[str, Any]) -> Alarm:
        differing = {name for name, value in said.items() if getattr(alarm, name) != value}
        if differing - {"response", "detail", "plant"}:
            return self._change(alarm, AlarmChange.CHANGED, SYSTEM, **said)
        return self._keep(replace(alarm, **said)) if differing else alarm

    def _blank(self, cause: Cause, said: dict[str, Any]) -> Alarm:
        unset: dict[str, Any] = {"number": 0, "at": 0, "change": "", "actor": "", "call": 0, "raised_at": 0}
        return Alarm(alarm_id=0, state=AlarmState.NORMAL, active=False, **unset, **cause._asdict(), **said)

    def _call(self, alarm: Alarm) -> Alarm:
        fresh: dict[str, Any] = {"active": True, "cleared_at": None, "repeats": 0, "answered_by": ""}
        return self._change(alarm, AlarmChange.RAISED, SYSTEM, state=AlarmState.UNACKNOWLEDGED, **fresh)

    def _clear(self, alarm: Alarm) -> Alarm:
        state = alarm.state if alarm.silenced else AlarmState.RETURNED if alarm.waiting else AlarmState.NORMAL
        gone: dict[str, Any] = {"state": state, "active": False, "cleared_at": self._clock()}
        return self._change(alarm, AlarmChange.CLEARED, SYSTEM, **gone)

    def _silence(
        self, alarm: Alarm, change: str, state: str, actor: str, reason: str, until: float | None
    ) -> None:
        silence = {"state": state, "answered_by": actor, "silenced_for": reason, "shelved_until": until}
        self._change(alarm, change, actor, reason, **silence)

    def _change(self, alarm: Alarm, change: str, actor: str, reason: str = "", **new: Any) -> Alarm:
        now = self._clock()
        # Microseconds, so that a page from before a crash cannot answer a later call by the same number.
        number = self._number = max(self._number + 1, int(now * 1e6))
        if change == AlarmChange.RAISED:
            new |= {"call": number, "raised_at": now, "alarm_id": alarm.alarm_id or number}
        alarm = self._keep(
            replace(alarm, number=number, at=now, change=change, actor=actor, reason=reason, **new)
        )
        self._on_change(alarm)
        return alarm

    def _keep(self, alarm: Alarm) -> Alarm:
        self._by_cause[alarm.cause][alarm.alarm_id] = alarm
        self.version += 1
        return alarm

    def _forget_normal(self) -> None:
        for alarms in self._by_cause.values():
            for alarm in sorted(alarms.values(), key=lambda alarm: alarm.call)[:-1]:
                if alarm.state == AlarmState.NORMAL:
                    del alarms[alarm.alarm_id]

    def _is_over(self, shelved_until: float) -> bool:
        """A clock that is set far back must not keep an alarm on the shelf."""
        return not 0 < shelved_until - self._clock() <= LONGEST_SHELF_S + QUIET_S
