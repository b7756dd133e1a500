"""Goes through a normal history as a stream would, judging each row by relations fitted without it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.fitting.baseline import fit_baseline, folds_of
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.changes import Contrasts
from plantwatch.core.detection.scoring.features import WINDOWS, Running
from plantwatch.core.detection.scoring.intake import Intake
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
        rows = np.arange(1, len(history.z), self.stride)
        steps = np.abs(self.baseline.tracks(history.z[rows]) - self.baseline.tracks(history.z[rows - 1]))
        whole = steps[~np.isnan(steps).any(axis=1)]
        self.jumps = rules.jump * scale_of(
            whole if 2 * len(whole) > len(steps) else np.nan_to_num(steps), rules
        )

    def __iter__(self) -> Iterator[Judged]:
        """A chunk at a time."""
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
                channels = np.empty_like(taken.lagged)
                for fold in np.unique(own := folds[rows]):
                    channels[own == fold] = baseline.channels(taken.lagged[own == fold], self._others[fold])
                yield Judged(rows, channels, *running.push(channels), contrasts.push(taken, rules)[1])


def scale_of(sizes: Floats, rules: Rules) -> Floats:
    """For each column of sizes, one that is large but usual."""
    if not len(sizes):
        return np.ones(sizes.shape[1])
    bulk, tail = np.quantile(sizes, (0.9, rules.rare), axis=0)
    return np.maximum(np.minimum(tail, rules.transients * bulk), rules.least_change).astype(float)
