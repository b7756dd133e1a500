"""What the service expects of a source."""

from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from plantwatch.core.samples import Block


@dataclass(frozen=True)
class Link:
    """The status of a source."""

    up: bool = True
    message: str = ""
    """Why the link is down, in an operator's words. Never holds a password."""
    counts: dict[str, int] = field(default_factory=dict)
    """Messages so far by fate: "good", "bad", "late", "duplicate"."""
    interval_s: float = 0.0
    """How long the source itself takes from one delivery of rows to the next, if it has said so."""
    awaited: frozenset[int] = frozenset()
    """The positions of tags whose next reading is not due yet on a new connection. They are not dead."""
    timely_s: float = field(default=inf, kw_only=True)
    """A row that is older when it comes has been fetched afterwards, from a historian."""
    skipped_rows: int = 0
    """Rows so far that had arrived, and that were not read in time."""


class Source(Protocol):
    def read(self, now: float) -> Block:
        """The rows that have come due since the last call, on the plant's regular grid. Never blocks.

        `now` is the wall clock in seconds since 1970. While the link is down there are no rows.
        """

    @property
    def link(self) -> Link: ...

    def close(self) -> None: ...
