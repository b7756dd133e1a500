"""Scored rows, as the live pages draw them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.samples import Block, Floats

SPARE_ROWS = 64


@dataclass(frozen=True)
class ScoredRows:
    """Every field has a row per sample. It never changes, so any thread may read it."""

    times: Floats
    values: Floats
    """(rows, the plant's tags)"""
    truth: NDArray[np.object_]
    """None where it is not known."""
    label: NDArray[np.object_]
    """A class's current name, a built-in label, "stopped" or "not monitored"."""
    closest: NDArray[np.object_]
    novelty: Floats
    confidence: Floats
    aop: Floats
    view: Floats
    """(rows, 2) where each lies in the model's `boundary()`."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> ScoredRows:
        return ScoredRows(*(column[rows] for column in vars(self).values()))

    def after(self, time: float) -> ScoredRows:
        return self[np.searchsorted(self.times, time, "right") :]

    @classmethod
    def unscored(cls, block: Block, label: str) -> ScoredRows:
        truth = np.full(len(block), None) if block.truth is None else block.truth
        labels, nothing = np.full(len(block), label, dtype=object), np.full((len(block), 2), np.nan)
        unset = nothing[:, 0]
        return cls(block.times, block.values, truth, labels, labels, unset, unset, unset, nothing)

    @classmethod
    def join(cls, parts: Sequence[ScoredRows]) -> ScoredRows:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(buffer).values() for buffer in parts), strict=True)))


class RowBuffer:
    """A stream's latest `rows`. A new one goes into spare room, so it neither copies nor changes them."""

    def __init__(self, rows: ScoredRows, kept: int) -> None:
        self.rows = self._room = rows
        self._end, self._kept = len(rows), kept

    def add(self, new: ScoredRows) -> None:
        """More than are kept stay until the next call."""
        older = min(len(self.rows), max(self._kept - len(new), 0))
        if self._end + len(new) <= len(self._room):
            for column, values in zip(vars(self._room).values(), vars(new).values(), strict=True):
                column[self._end : self._end + len(new)] = values
        else:
            spare = new[np.zeros(SPARE_ROWS, int)]
            self._room, self._end = ScoredRows.join([self.rows[len(self.rows) - older :], new, spare]), older
        self._end += len(new)
        self.rows = self._room[self._end - len(new) - older : self._end]
