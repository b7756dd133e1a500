"""The alarms that stand, their journal, and acknowledging."""

from datetime import datetime

from pydantic import Field

from plantwatch.callbacks.api.endpoints import endpoint
from plantwatch.callbacks.api.shapes import (
    ApiAnswer,
    ApiPage,
    ApiPaging,
    ApiRequest,
    Id,
    Mode,
    Words,
    instant_if,
    paged,
    seconds_if,
)
from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.site import Site
from plantwatch.core.service.alarms import journal
from plantwatch.core.store.alarms import Alarm, AlarmChange, AlarmState


class ApiAlarm(ApiAnswer):
    """An alarm as one change left it."""

    alarm_id: int
    call: int = Field(description="New each time that it is raised. An acknowledgement answers one call.")
    plant_id: int
    plant: str
    mode: Mode
    event_id: int | None
    kind: str = Field(description='"attack", "fault", "unknown" or "lost data".')
    name: str
    priority: str = Field(description='"high", "medium", "low" or "advisory".')
    response: str = Field(description="What to do.")
    detail: str
    state: AlarmState
    active: bool = Field(description="Whether its cause is there.")
    raised_at: datetime
    cleared_at: datetime | None
    shelved_until: datetime | None
    answered_by: str
    change: AlarmChange
    at: datetime = Field(description="Of the change.")
    actor: str
    reason: str = Field(description="For the change, or the comment of an acknowledgement.")


class ApiAlarmQuery(ApiRequest):
    plant_id: Id | None = None
    mode: Mode | None = None


class ApiAlarms(ApiAnswer):
    items: list[ApiAlarm]


class ApiJournalQuery(ApiPaging):
    mode: Mode | None = None


class ApiJournal(ApiPage):
    items: list[ApiAlarm]


class ApiAcknowledgement(ApiRequest):
    call: int = Field(
        description="As you saw it. If the alarm has been raised again since, it stays as it is."
    )
    comment: Words = ""


def register(site: Site) -> None:
    workspace, alarms = site.service.workspace, site.service.alarms

    @endpoint(site, "GET /alarms", role="viewer")
    def list_alarms(query: ApiAlarmQuery) -> ApiAlarms:
        """The alarms that are not normal: the live ones first, and the most pressing of those."""
        own = [alarm for alarm in alarms.board.standing if query.plant_id in (None, alarm.plant_id)]
        return ApiAlarms(items=[_alarm(alarm) for alarm in own if query.mode in (None, alarm.mode)])

    @endpoint(site, "GET /alarms/journal", role="viewer")
    def read_journal(query: ApiJournalQuery) -> ApiJournal:
        """Every change of every alarm. Rows are only ever added."""
        with workspace.store.read() as db:
            found = journal.after(
                db, query.after, query.limit + 1, query.plant_id, query.mode, seconds_if(query.since)
            )
        return ApiJournal(items=[*map(_alarm, found.values())][: query.limit], **paged([*found], query))

    @endpoint(site, "POST /alarms/acknowledge", role="operator")
    def acknowledge(json: ApiAcknowledgement) -> ApiAlarms:
        """Acknowledge an alarm. Gives those that still stand."""
        alarms.acknowledge(actor(), json.call, json.comment)
        return list_alarms(ApiAlarmQuery())


def _alarm(alarm: Alarm) -> ApiAlarm:
    times = {
        name: instant_if(getattr(alarm, name)) for name in ("at", "raised_at", "cleared_at", "shelved_until")
    }
    return ApiAlarm.model_validate(vars(alarm) | times)
