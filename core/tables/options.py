"""What a user can correct about the way a file is read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any
from zoneinfo import ZoneInfo

from plantwatch.core.errors import InputError

CHOICES: dict[str, tuple[Any, ...]] = {
    "day_first": (True, False),
    "hold": (True, False),
    "decimal": (".", ","),
    "layout": ("wide", "long", "pairs", "transposed"),
    "duplicates": ("first", "last", "spread"),
}
_TYPES = {"str": str, "bool": bool, "int": int, "float": (int, float), "list": (list, tuple), "dict": dict}


class OptionNeeded(InputError):
    """Input that the named field of `ReadOptions` settles, with the values to offer if there are few."""

    def __init__(self, problem: str, option: str = "", choices: Sequence[Any] = ()) -> None:
        self.problem, self.option = problem, option
        self.choices = list(choices or CHOICES.get(option, ()))
        super().__init__(problem, option, self.choices)

    def __str__(self) -> str:
        offer = " to " + " or ".join(map(repr, self.choices[:8])) if self.choices else ""
        return f"{self.problem} Set the option {self.option}{offer}."


@dataclass(frozen=True)
class ReadOptions:
    """None means: work it out from the file. Rows count from 1, as in an editor or a spreadsheet."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    """One character. A space stands for any run of white space."""
    decimal: str | None = None
    header_row: int | None = None
    """The row with the names; 0 if there is none."""
    layout: str | None = None
    time_column: str | None = None
    """"" keeps the rows in file order, without times."""
    day_first: bool | None = None
    year_first: bool = False
    """For dates such as 26/03/12."""
    zone: str | None = None
    """The zone of times that name none, and the zone of the result."""
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    """"" ignores quality."""
    good_quality: list[str] = field(default_factory=list)
    label_column: str | None = None
    """"" reads columns that look like labels as tags."""
    states: dict[str, float] = field(default_factory=dict)
    """The number for a state word."""
    missing: list[float] = field(default_factory=list)
    """Numbers that stand for a missing value."""
    units: dict[str, str] = field(default_factory=dict)
    drop: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    """Columns that are tags, whatever they look like."""
    duplicates: str | None = None
    """What becomes of rows with one time and different values."""
    hold: bool | None = None
    """Whether a tag keeps its last value where it was not logged."""
    period_s: float | None = None
    """Put the rows on a grid of this period. For a file without times, the period of its rows."""
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        for option in fields(self):
            value, kind = getattr(self, option.name), str(option.type)
            if value is None and option.default is None:
                continue
            if not isinstance(value, _TYPES[kind.split("[")[0].split()[0]]):  # type: ignore[arg-type]
                raise InputError(f"The option {option.name} takes {kind}, not {value!r}.")
            if option.name in CHOICES and value not in CHOICES[option.name]:
                raise OptionNeeded(f"{value!r} is not a choice.", option.name)
        if self.delimiter is not None and not (len(self.delimiter) == 1 and self.delimiter.isascii()):
            raise OptionNeeded(f"The delimiter {self.delimiter!r} is not one plain character.", "delimiter")
        if self.header_row is not None and self.header_row < 0:
            raise OptionNeeded("Rows count from 1, and 0 means no header.", "header_row")
        if self.period_s is not None and not 1e-6 <= self.period_s <= 1e9:
            raise OptionNeeded(f"{self.period_s} is not a period in seconds.", "period_s")
        for name, numbers in (("states", self.states.values()), ("missing", self.missing)):
            if not all(isinstance(number, int | float) and math.isfinite(number) for number in numbers):
                raise OptionNeeded("Only numbers will do.", name)
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise OptionNeeded(f"{self.encoding!r} is not an encoding.", "encoding") from None
        try:
            ZoneInfo("UTC" if self.zone is None else self.zone)
        except (KeyError, ValueError, OSError):
            raise OptionNeeded(f"{self.zone!r} is not a time zone such as Europe/Berlin.", "zone") from None

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> ReadOptions:
        known = [option.name for option in fields(cls)]
        if unknown := sorted(set(values) - set(known)):
            raise InputError(f"There is no option {unknown[0]!r}. The options are: {', '.join(known)}.")
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
