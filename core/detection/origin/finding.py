"""An event's origin in words: whom to call, what speaks for and against it, and how to settle it."""

from collections.abc import Mapping
from dataclasses import dataclass

from plantwatch.core.detection.origin.signs import POINTING, Origin, Sign, origin_from

NAMED_TAGS = 3
DEEDS = {
    Sign.REPEATS: "repeated an earlier stretch, noise included",
    Sign.OSCILLATES: "began to oscillate with its measurement",
    Sign.STICKS: "began to move as it does with a sticking valve",
    Sign.AT_LIMIT: "went to its limit and stayed there",
    Sign.JUMPED: "jumped from one row to the next",
    Sign.DRIFTS: "drifted steadily",
    Sign.FROZEN: "stood still",
    Sign.NOISY: "grew noisy",
    Sign.MOVED: "changed together",
    Sign.SETTLED: "moved gradually and came to rest",
    Sign.ALONE: "changed alone",
}


@dataclass(frozen=True)
class Advice:
    what: str
    call: str
    doubt: str
    check: str


ADVICE: dict[Origin, Advice] = {
    "sensor": Advice(
        "a failed or falsified reading",
        "Instruments",
        "A real change that no other tag measures would look the same.",
        "Compare {tags} with a local gauge or a sample.",
    ),
    "process": Advice(
        "a change in the process",
        "Operations",
        "A false reading that a controller acts on also moves other tags.",
        "Look at the equipment around {tags}, and ask what was changed.",
    ),
    "control": Advice(
        "a control loop",
        "Control engineering",
        "A disturbance from elsewhere can drive a sound loop.",
        "Put the loop of {tags} in manual and move it by hand. If the trouble stops, it is the loop's own.",
    ),
    "tampering": Advice(
        "replayed readings",
        "Security",
        "A gateway that sends its buffer again would look the same.",
        "Read {tags} at the instrument, and compare with the screen.",
    ),
}


@dataclass(frozen=True)
class OriginFinding:
    origin: Origin | None
    sentence: str
    supporting: str
    against: str
    check: str
    """The last three are empty if the evidence does not decide."""


def whom_to_call(origin: Origin) -> str:
    return f"Probably {ADVICE[origin].what}: call {ADVICE[origin].call}."


def finding_of(signs: Mapping[str, str | None]) -> OriginFinding:
    """From the signs by the tags' names, the most telling first."""
    if not (origin := origin_from(signs.values())):
        return OriginFinding(None, "The evidence does not say where it comes from.", "", "", "")
    advice, sign = ADVICE[origin], next(Sign(each) for each in signs.values() if each in POINTING[origin])
    tags = [tag for tag, own in signs.items() if own == sign]
    named = ", ".join(tags[:NAMED_TAGS]) + (" and others" if len(tags) > NAMED_TAGS else "")
    is_alone = origin == "sensor" or sign == Sign.SETTLED
    supporting = f"{named} {DEEDS[sign]}" + (
        ", while the other tags stayed as they were." if is_alone else "."
    )
    against = "No other tag confirms it." if sign == Sign.SETTLED else advice.doubt
    return OriginFinding(origin, whom_to_call(origin), supporting, against, advice.check.format(tags=named))
