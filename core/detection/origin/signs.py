"""What a tag has done in an event, and which origin that points to."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

Origin = Literal["sensor", "process", "control", "tampering"]


class Sign(StrEnum):
    """The values are stored with an event's evidence."""

    REPEATS = "repeats"
    OSCILLATES = "oscillates"
    STICKS = "sticks"
    AT_LIMIT = "at limit"
    JUMPED = "jumped"
    DRIFTS = "drifts"
    FROZEN = "frozen"
    NOISY = "noisy"
    MOVED = "moved"
    """With other tags."""
    SETTLED = "settled"
    """Alone, but it took its time and came to rest, as a plant does and a broken instrument seldom."""
    ALONE = "alone"
    """In a way that tells nothing."""


# The first that has a sign decides. A replay or a sick loop also makes tags jump and move.
POINTING: dict[Origin, tuple[Sign, ...]] = {
    "tampering": (Sign.REPEATS,),
    "control": (Sign.OSCILLATES, Sign.STICKS, Sign.AT_LIMIT),
    "sensor": (Sign.JUMPED, Sign.DRIFTS, Sign.FROZEN, Sign.NOISY),
    "process": (Sign.MOVED, Sign.SETTLED),
}


def origin_from(signs: Iterable[object]) -> Origin | None:
    """None if they do not decide."""
    found = set(signs)
    return next((origin for origin, own in POINTING.items() if found.intersection(own)), None)
