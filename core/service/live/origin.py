"""Where an event comes from, by the signs in its evidence."""

from plantwatch.core.detection.origin.signs import Origin, origin_from
from plantwatch.core.service.live.detections import Detection
from plantwatch.core.store.schema import Event


def origin_of(event: Event | Detection) -> Origin | None:
    """None: undecided, as for a shift or an event of release 0.1.0."""
    return origin_from(item.get("sign") for item in event.evidence or ())
