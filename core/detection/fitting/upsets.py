"""Stretches of "normal" history that look abnormal. Taught, they would widen the limits until they pass."""

from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.fitting.held_out import HeldOut
from plantwatch.core.detection.scoring.baseline import CHANNELS
from plantwatch.core.samples import stretches_of

CELL = 16  # rows
SHORTEST = 3 * CELL  # with its echo. Anything shorter moves no limit, and is left to the budget
PARTS, RECURRING = 16, 4  # what the history reaches in so many of its parts is how the plant runs
MOST = 0.1  # of the history. More is a way of running too


class UpsetRows(NamedTuple):
    first: int
    after: int
    """Rows of the history."""
    tags: list[int]
    size: float
    """As a multiple of what the history reaches again and again."""


def find_upsets(held: HeldOut) -> list[UpsetRows]:
    """The greatest first. None is most of its stretch, or touches rows that an expert has vouched for."""
    history = held.history
    rows, tags = history.z.shape
    if rows < 2 * PARTS * CELL or np.isinf(held.rules.upset):
        return []
    energies = np.zeros((-(-rows // CELL), CHANNELS * tags), np.float32)
    for judged in held:
        # A stream starts as if each channel had been at 1, which a very quiet one never is.
        ages = judged.rows - history.starts[history.starts.searchsorted(judged.rows, "right") - 1]
        found = judged.energies[:, 1] * (ages >= CELL)[:, None]
        cells, starts = np.unique(judged.rows // CELL, return_index=True)
        energies[cells] = np.maximum(energies[cells], np.maximum.reduceat(found, starts))
    reached = np.sort([part.max(axis=0) for part in np.array_split(energies, PARTS)], axis=0)[-RECURRING]
    sizes = np.sqrt(energies / np.maximum(reached, held.rules.least_change))

    is_odd = np.zeros(len(sizes), bool)
    for channel in np.flatnonzero(sizes.max(axis=0) > held.rules.upset):
        for start, end in stretches_of(sizes[:, channel] > 1):
            if sizes[start:end, channel].max() > held.rules.upset:
                is_odd[start:end] = True
    upsets, taught_rows = [], np.diff(history.taught_starts, append=rows)
    for stretch in history.stretches():
        longest = taught_rows[history.taught_starts.searchsorted(stretch.start, "right") - 1] / 2
        cells = np.arange(stretch.start, stretch.stop) // CELL
        marks = is_odd[cells]
        if stretch.start not in history.taught_starts:  # an excerpt may begin within an upset
            marks[: 2 * CELL] |= marks[: 2 * CELL].any()
        for first, after in (stretch.start + stretches_of(marks)).tolist():
            if SHORTEST <= after - first < longest and not history.confirmed[first:after].any():
                by_tag = sizes[first // CELL : (after - 1) // CELL + 1].max(axis=0).reshape(CHANNELS, -1)
                ranked = np.argsort(-np.log(by_tag + 1).sum(axis=0))[:3]
                own = [tag for tag in ranked.tolist() if by_tag[:, tag].max() > held.rules.upset]
                upsets.append(
                    UpsetRows(
                        max(first - CELL // 4, stretch.start),
                        after,
                        own or ranked[:1].tolist(),
                        float(by_tag.max()),
                    )
                )
    chosen, room = [], MOST * rows
    for upset in sorted(upsets, key=lambda upset: -upset.size):
        if upset.after - upset.first <= room:
            chosen.append(upset)
            room -= upset.after - upset.first
    return chosen
