"""Where an event comes from, as the API and the notifications give it."""

from typing import Literal

from plantwatch.core.service.live.detections import Detection
from plantwatch.core.store.schema import Event

Origin = Literal["sensor", "process", "control", "tampering"]


def origin_of(event: Event | Detection) -> Origin | None:
    """None: undecided. No model decides it yet."""
    return None
