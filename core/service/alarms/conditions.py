"""What can be wrong with a plant."""

from dataclasses import dataclass, field

from plantwatch.core.states import UNKNOWN
from plantwatch.core.store.alarms import Cause

LOST_DATA = "lost data"
KINDS = ("attack", "fault", UNKNOWN, LOST_DATA)
ADVISORY = "advisory"
BY_URGENCY = ("high", "medium", "low", ADVISORY)
NO_DATA, NOT_JUDGED, SHIFT = "no data", "not judged", "shift"


@dataclass(frozen=True)
class EventFacts:
    """What a message says of the event behind an alarm. The times are the plant's."""

    class_name: str | None
    technique: str | None
    origin: str | None
    tags: tuple[str, ...]
    start: float
    raised: float
    end: float
    going_on: bool


@dataclass(frozen=True)
class Condition:
    """Something that is wrong at this moment. Those of one cause differ in their `occurrence`."""

    cause: Cause
    kind: str
    name: str
    priority: str
    response: str
    detail: str = ""
    occurrence: str = ""
    event_id: int | None = None
    facts: EventFacts | None = field(default=None, compare=False)
    """Not kept in the journal."""


def shifted(plant_id: int, mode: str, occurrence: str, detail: str, event_id: int | None = None) -> Condition:
    """A plant's one standing advisory of a shift. A new `occurrence` calls for the operator again."""
    response = "Ask an expert to accept the shift as normal, or to name it."
    cause = Cause(plant_id, mode, SHIFT)
    return Condition(cause, UNKNOWN, "Shift from normal", ADVISORY, response, detail, occurrence, event_id)
