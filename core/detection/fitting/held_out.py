"""Goes through a normal history as a stream would, judging each row by relations fitted without it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.fitting.baseline import fit_baseline, folds_of
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.quantiles import quantiles
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.changes import Contrasts
from plantwatch.core.detection.scoring.features import WINDOWS, Running
from plantwatch.core.detection.scoring.intake import Intake
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

MOST_VALUES = 500_000  # rows × tags that quantiles are taken from


class Judged(NamedTuple):
    rows: Ints
    """Of the history."""
    channels: Floats
    means: Floats
    energies: Floats
    contrasts: Floats


class HeldOut:
    def __init__(self, history: History, context: Marks, rules: Rules) -> None:
        self.history, self.rules = history, rules
        self.baseline, self._others = fit_baseline(history, context, rules)
        self.stride = -(-history.z.size // MOST_VALUES)
        self._sample: list[tuple[np.ndarray, ...]] = []
        self._is_sampled = False
        rows = np.arange(1, len(history.z), self.stride)
        steps = np.abs(self.baseline.tracks(history.z[rows]) - self.baseline.tracks(history.z[rows - 1]))
        whole = steps[~np.isnan(steps).any(axis=1)]
        self.jumps = rules.jump * scale_of(
            whole if 2 * len(whole) > len(steps) else np.nan_to_num(steps), rules
        )

    def __iter__(self) -> Iterator[Judged]:
        """A chunk at a time. The first pass takes the sample too."""
        is_first, self._is_sampled = not self._is_sampled, True
        for judged in self._judged():
            if is_first:
                at = judged.rows % self.stride == 0
                sizes, contrasts = np.sqrt(judged.energies[at]), np.abs(judged.contrasts[at])
                floats = judged.channels[at], judged.means[at, 1], sizes, contrasts
                self._sample.append((judged.rows[at], *(each.astype(np.float32) for each in floats)))
            yield judged

    def sample(self) -> list[np.ndarray]:
        """Of evenly spread rows: their numbers, channels, means, sizes and the sizes of their contrasts.

        It is handed out once.
        """
        deque(() if self._is_sampled else self, maxlen=0)
        parts, self._sample = self._sample, []
        if sum(len(part[0]) for part in parts) < 3:
            raise InputError("Too few of the normal rows have enough good values to learn from.")
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def _judged(self) -> Iterator[Judged]:
        z, folds, rules = self.history.z, folds_of(len(self.history.z)), self.rules
        unit = np.where(np.isinf(self.baseline.scale), np.inf, 1)  # the history is standardised already
        baseline, tags = replace(self.baseline, mean=np.zeros_like(unit), scale=unit), z.shape[1]
        for stretch in self.history.stretches():
            intake, running = Intake.start(baseline), Running.start(tags, WINDOWS[:2])
            contrasts = Contrasts.start(2 * tags, rules)
            for piece in intake.pieces(stretch.stop - stretch.start):
                values = self.history.as_read(stretch.start + piece.start, stretch.start + piece.stop)
                taken = intake.take(values, baseline, rules, self.jumps)
                if not len(rows := stretch.start + taken.rows):
                    continue
                own = folds[rows]
                cuts = [0, *np.flatnonzero(own[1:] != own[:-1]) + 1, len(own)]
                channels = np.concatenate(
                    [baseline.channels(taken.lagged[a:b], self._others[own[a]]) for a, b in pairwise(cuts)]
                )
                yield Judged(rows, channels, *running.push(channels), contrasts.push(taken, rules)[1])


def scale_of(sizes: Floats, rules: Rules) -> Floats:
    """For each column of sizes, one that is large but usual."""
    if not len(sizes):
        return np.ones(sizes.shape[1])
    bulk, tail = quantiles(sizes, (0.9, rules.rare))
    return np.maximum(np.minimum(tail, rules.transients * bulk), rules.least_change).astype(float)
