"""What the service and `simulate` expect of a simulated plant."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from plantwatch.core.samples import Floats, TagInfo


@dataclass(frozen=True)
class Scenario:
    """Something that can be injected."""

    title: str
    kind: str
    """"fault" or "attack"."""
    lasting: bool = False
    """Whether it stays until "normal" is injected. Others end by themselves."""
    sizes: tuple[float, ...] = ()
    """The sizes on offer, where it has a size."""
    size_title: str = ""


class Simulator(Protocol):
    """Built as `Simulator(seed=...)`, warm and in normal operation."""

    @property
    def tags(self) -> tuple[TagInfo, ...]: ...

    @property
    def period_s(self) -> float: ...

    @property
    def scenarios(self) -> Mapping[str, Scenario]: ...

    def inject(self, scenario: str, size: float | None = None) -> None:
        """Start a scenario with the next step. "normal" ends the current one."""

    def step(self) -> tuple[Floats, str]:
        """Advance by one period. Gives the readings (tags,) and the name of the true state."""
