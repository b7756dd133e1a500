"""Tags and blocks of timed samples, as they pass from a source through the service to the store."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Marks = NDArray[np.bool_]
Columns = TypeVar("Columns", bound=tuple[Any, ...])

MOST_TAGS = 1000
"""Of a model, and so of a plant, a table and a source."""


def greatest(table: Floats) -> Floats:
    """(rows,) of each row. An array's own `max` takes half as long again on a single row."""
    return np.maximum.reduce(table, 1)


def total(table: Floats) -> Floats:
    """(rows,) likewise."""
    return np.add.reduce(table, 1)


def medians(table: Floats) -> Floats:
    """Of each column. On a few rows, NumPy's own spends most of its time on checks."""
    ranked = np.sort(table, axis=0)
    return (ranked[len(table) // 2] + ranked[(len(table) - 1) // 2]) / 2


def joined(parts: Sequence[Columns]) -> Columns:
    """One named tuple of arrays from at least one."""
    return parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def stretches_of(marked: Marks) -> NDArray[np.intp]:
    """(stretches, 2) the start of each run of marked rows, and the row after its end."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


@dataclass(frozen=True)
class TagInfo:
    name: str
    unit: str = ""
    description: str = ""


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one plant."""

    times: Floats
    """(rows,) seconds since 1970 in UTC, rising."""
    values: Floats
    """(rows, tags), NaN where a value is missing or of bad quality."""
    truth: NDArray[np.object_] | None = None
    """(rows,) the true state's name, where a simulator or a benchmark knows it. No model sees it."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Block:
        return Block(self.times[rows], self.values[rows], None if self.truth is None else self.truth[rows])

    def between(self, start: float, end: float) -> Block:
        """The rows from `start` to `end`, both included."""
        return self[np.searchsorted(self.times, start) : np.searchsorted(self.times, end, side="right")]

    @classmethod
    def empty(cls, tags: int) -> Block:
        return cls(np.empty(0), np.empty((0, tags)))

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Block:
        """One block from at least one. Rows without a truth get None where others have one."""
        truth = None
        if any(block.truth is not None for block in blocks):
            truth = np.concatenate([np.full(len(b), None) if b.truth is None else b.truth for b in blocks])
        return cls(
            np.concatenate([b.times for b in blocks]), np.concatenate([b.values for b in blocks]), truth
        )
