"""The steps of the guided tour, which data/tour.toml holds, and the test of what their captions claim."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from plantwatch.core.service.plants.classes import Description


@dataclass(frozen=True)
class TourStep:
    title: str
    plant: str
    """The name of a demo's definition."""
    page: str
    """An address, where `{plant}` is that plant's id and `{event}` that of the tour's latest event."""
    look: str
    """A CSS selector for what to highlight."""
    doing: str
    """The caption while it runs. It claims nothing of how Plantwatch will respond."""
    seconds: float
    rows: int = 0
    """The samples that the plant moves on by, spread over `seconds`."""
    inject: str | None = None
    outliers: int = 0
    shows_verdict: bool = False
    gives_verdict: bool = False
    finds_similar: bool = False
    """Whether it searches the history for the like of the tour's latest event."""
    acknowledges: bool = False
    """Whether it ends by acknowledging the plant's alarms, as its operator would."""
    found: str = ""
    """The caption afterwards, with the fields of `Facts` in braces. It is shown only if `expect` holds."""
    expect: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Script:
    steps: list[TourStep]
    verdict: Description
    """What the expert says of the unknown event."""


@dataclass(frozen=True)
class Facts:
    """What Plantwatch has made of a step."""

    state: str
    """The diagnosis on the Monitor page."""
    path: str | None
    """Where the decision path on the Loops page ends."""
    events: list[str]
    """The diagnoses of the events that were raised during the step."""
    delay_s: float | None
    """Plant time from the step's beginning to the first of them."""
    aop: float
    li: float | None
    crossed: bool
    """Whether the AOP stands at Li or above."""
    waiting: bool
    """Whether the tour's latest event is under review."""
    model: int | None
    """The version that is live."""
    origin: str | None
    """Where the tour's latest event comes from."""
    best_match: str | None
    """What the best match of the step's search is labelled as."""
    likeness: float | None
    """That match's score."""

    def surprises(self, expect: dict[str, Any]) -> list[str]:
        """A sentence for each expectation that is not met."""
        return [
            _surprise(name, got, want) for name, want in expect.items() if (got := vars(self)[name]) != want
        ]


@cache
def script() -> Script:
    fields = tomllib.loads((files("plantwatch") / "data" / "tour.toml").read_text(encoding="utf-8"))
    return Script([TourStep(**step) for step in fields["steps"]], Description(**fields["verdict"]))


def _surprise(name: str, got: Any, want: Any) -> str:
    match name:
        case "events":
            return f"Plantwatch raised {_listed(got)}, where the story has {_listed(want)}."
        case "state" | "path":
            return f"The diagnosis is “{got}”, where the story has “{want}”."
        case "origin":
            return f"The origin is “{got or 'undecided'}”, where the story has “{want}”."
        case "best_match":
            return f"The best match is “{got or 'unlabelled'}”, where the story has “{want}”."
        case "crossed":
            return f"The AOP is {'at or above' if got else 'below'} Li, unlike in the story."
        case "waiting":
            return f"The event is {'still' if got else 'not'} under review, unlike in the story."
    return f"The live model is version {got}, where the story has version {want}. The Models page says why."


def _listed(events: list[str]) -> str:
    return " and ".join(f"the event “{name}”" for name in events) or "no event"
