"""A file as it was read, with all that a preview says about it."""

from dataclasses import dataclass, field

import pandas as pd

from plantwatch.core.samples import TagInfo


@dataclass(frozen=True)
class Finding:
    kind: str
    """"assumed", "left out", "bad cells", "states", "duplicates", "order", "aligned", "gaps", "missing",
    "empty", "constant", "frozen" or "counter"."""
    message: str
    tags: tuple[str, ...] = ()
    count: int = 0
    option: str = ""
    """The field of `ReadOptions` that changes this, if there is one."""


@dataclass
class Understood:
    """How one file or sheet was read. A field that is named like an option holds the value that was used."""

    file: str
    format: str = "text"
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int = 0
    columns: list[str] = field(default_factory=list)
    layout: str = "wide"
    time_column: str | None = None
    time_format: str | None = None
    day_first: bool | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    label_column: str | None = None


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    """A float column per tag, and never a label."""
    labels: pd.Series | None
    """On the frame's index: "normal", another name, or None."""
    tags: list[TagInfo]
    period_s: float | None
    zone: str | None
    """None for clock times of an unknown zone, and without times."""
    understood: list[Understood]
    """One for each file or sheet."""
    findings: list[Finding]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str] | tuple[str, ...], most: int = 6) -> str:
    """The first few names, for a message of one line."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + more


def quoted(text: str) -> str:
    """A user's text, made short and free of control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
