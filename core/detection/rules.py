"""The numbers that shape a verdict, each with its reason. A model file keeps those that it was made with.

Numbers of rows stand for amounts of evidence. What matters to people is in seconds.
"""

from dataclasses import dataclass
from math import ceil

HOUR_S, DAY_S, WEEK_S = 3600.0, 86_400.0, 604_800.0


@dataclass(frozen=True)
class Rules:
    # Reading a stream
    short_gap: int = 5
    """Rows for which a tag may be missing before it is dead: a few lost messages."""
    frozen: float = 4.0
    """Times the square of its longest rest, after which a tag is frozen: long rests vary the most."""
    coarse: tuple[float, float] = (0.05, 2.0)
    """Spreads. A finer step of rounding does not matter, and a larger one is no rounding."""
    jump: float = 2.0
    """Times a large usual step. A row that jumps further waits for the next ones to confirm it."""
    confirming: float = 0.8
    """The cosine between two such rows from which they are one change. Wild values point anywhere."""
    scatter: int = 50
    """Wild rows on end that are the plant's own behaviour: more than paper 1's window holds."""

    # What was taught
    exactness: float = 0.03
    """Spreads. No tag is trusted further, or a relation that held by luck would raise events."""
    drift: float = 100.0
    """Times its variance: the most that a tag which wanders in a short history may yet move in a day."""
    curved: float = 0.5
    """A curve replaces a straight relation if it leaves at most this much of the error on held-out rows."""
    upset: float = 2.0
    """Times what the history reaches again and again. A stretch beyond that is left out of it."""
    tail: float = 0.995
    """The quantile that is "large but usual". A few hundred rows still show it."""
    spreads: float = 5.0
    """A limit lies so far above a channel's mean size, which is all that a short history tells well."""
    tail_margin: float = 1.3
    """And so far beyond the tail that a long one shows."""
    level_margin: float = 1.6
    """Levels and mismatches move slowly, so a history shows less of them than of surprises."""
    slow_margin: float = 0.5
    """At most so much more for a channel that has shown few independent values."""
    slow_event_margin: float = 1.0
    """And so much more before such a channel raises an event."""
    smooth_margin: float = 4.0
    """Likewise for a surprise that persists, as in a tag that a historian has smoothed."""
    steady: float = 0.6
    """A channel whose limit would be this much tighter without starts and stops gets that while steady."""
    lof_margin: float = 2.0
    """Times the outlier factor that held-out rows reach."""

    # Change against the recent past
    fast: int = 4
    """Rows that are "now": enough to quieten noise, and few enough for the shortest incidents."""
    reference: int = 32
    """Rows that are "before". Windows of 8 or 128 rows beside it found nothing more."""
    rare: float = 0.999
    """The quantile of a contrast that is its scale."""
    transients: float = 3.0
    """A scale is at most this times the 90th percentile, so that starts and stops do not blind it."""
    least_change: float = 0.15
    """Spreads. A smaller change is the historian's interpolation, or a flicker of a tag that mostly rests."""
    noisy: float = 0.3
    """Of its scale: a little more than the mean size of plain noise. Beyond that, the scale grows."""
    noise_memory: float = 1000.0
    """Rows over which a scale follows a tag that has grown noisier. An incident is far shorter."""
    known_changes: int = 500
    """The most rows of recurring normal changes that are kept to compare with."""

    # The budget
    rank: int = 4
    """A threshold is extrapolated from the history's fourth highest peak: the highest are down to chance."""
    slope: float = 0.8
    """What it gains for each factor e by which the budget is rarer than that."""

    departure_margin: float = 2.0
    """Times the lasting departures of the history, which the limits were fitted to."""
    chance: float = 2.0
    """Standard deviations by which the trial forward in time may exceed the budget."""
    gross: float = 4.0
    """Times the limits. A lasting departure beyond that is an event, whatever the budget."""
    least_strength: float = 2.5
    """No threshold is lower: one tag that moves by about twice its scale."""

    # Events
    apart: float = 4.0
    """Times what an open event has been doing. Only that much begins another during it."""
    echo: float = 20.0
    """The longer window counts for at most this times the shorter, or a blip would seem to last."""
    holding: float = 0.4
    """Of its greatest size: an event lasts while its tags stay so far from where they came from."""
    least_held: float = 1.5
    """Scales. Nearer than that, a tag is where noise and wandering take it anyway."""
    patience: int = 8
    """Windows of k rows for which an event that hovers at its limit may rest, and still be the same."""
    deadband: float = 0.8
    """Of a limit. What hovers around it is one event or shift, not a string of them."""
    settling_s: float = HOUR_S
    """An unknown event hands over once two such periods on end agree."""
    creep_s: float = DAY_S / 2
    """The memory of the recent past, so that what takes a day to reach a limit is a shift."""
    growth: float = 2.0
    """A shift that has grown by this factor says so again."""

    # Names
    ages: tuple[int, ...] = (3, 6, 12, 24, 48, 96)
    """The rows after which an event is compared with the examples. A fault's beginning tells most."""
    alike: float = 0.92
    """The cosine from which two signatures are the same pattern, with nothing else to go by."""
    named: float = 0.8
    """That from which an event gets the name of a class with one example. More examples ask for more."""
    rival: float = 0.4
    """Of the way to the likest other class: no further from its own may an event be."""
    stronger: float = 10.0
    """How much stronger or weaker than that one example it may be. More examples allow less."""

    def settling_rows(self, period_s: float) -> int:
        return max(ceil(self.settling_s / period_s), 2 * self.reference)


DEFAULT = Rules()
