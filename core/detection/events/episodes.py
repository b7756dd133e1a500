"""Events and shifts, as far as they have got. Rows count from the start of the stream."""

from dataclasses import dataclass, field

from plantwatch.core.detection.events.explanation import TagEvidence
from plantwatch.core.states import UNKNOWN


@dataclass
class Episode:
    """An event. Its `raised` row identifies it."""

    first: int
    """The first abnormal row."""
    last: int
    """The last abnormal row, so far."""
    raised: int
    """The row at which it opened."""
    label: str = UNKNOWN
    closest: str = ""
    confidence: float = 0.0
    signature: list[float] = field(default_factory=list)
    evidence: list[TagEvidence] = field(default_factory=list)
    peaks: tuple[float, float] = (0.0, 0.0)
    """The highest that it has reached against each of the budget's two thresholds."""
    settled: bool = False
    """It has ended because the plant has settled there, not because it came back."""


@dataclass
class ShiftEpisode:
    """A stay outside what was taught, into which the plant has crept or settled."""

    first: int
    last: int
    raised: int
    renewed: int
    """The row at which it last said so: when it was raised, or had grown much further."""
    size: float = 0.0
    """How far out it has been at most, as a multiple of the limits."""
    signature: list[float] = field(default_factory=list)
    evidence: list[TagEvidence] = field(default_factory=list)
    """The tags that are or have been outside, the farthest first."""
