"""The taught rows as a classifier and a gate learn from them, split 70/10/20 by blocks of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.fitting.limits import Normal
from plantwatch.core.detection.inputs import UNTAUGHT, Lessons
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import Baseline
from plantwatch.core.detection.scoring.features import LONG_WINDOW, MEMORY, WINDOWS, Running, excess
from plantwatch.core.detection.scoring.intake import Intake, Taken
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats
from plantwatch.core.states import RESERVED

TRAINING, VALIDATION, TEST = range(3)
TENTHS = np.array(
    [TRAINING, TRAINING, TEST, TRAINING, TRAINING, VALIDATION, TRAINING, TEST, TRAINING, TRAINING]
)
MOST_ROWS = 3000  # of a class
MOST_VALUES = 4_000_000  # of a class: its rows × its features
ALL_VALUES = 20_000_000  # of all classes but the first
MOST_ROWS_DESCRIBED = 20_000  # of a class, for a classifier that brings its own features
SETTLED_ROWS = 300  # into a stretch, from where all rows are as likely to be chosen
LONG_STRETCH = 10_000  # rows; a longer one gives no more examples
WANDERING_VARIANCE = 2.0


@dataclass
class Examples:
    x: Floats
    y: Ints
    part: Ints
    """TRAINING, VALIDATION or TEST for each row."""

    def of(self, *parts: int) -> tuple[Floats, Ints]:
        chosen = np.isin(self.part, parts)
        return self.x[chosen], self.y[chosen]


def choose(lessons: Lessons, most: Ints | int, seed: int) -> list[Ints]:
    """The runs' codes, with all but `most` rows of each class untaught.

    The first rows of each stretch are the likeliest to stay. A plant changes fastest there, and so a
    short new example is not lost among long old ones.
    """
    codes, random = np.concatenate(lessons.codes), np.random.default_rng(seed)
    ends = np.cumsum([len(run) for run in lessons.runs])[:-1]
    for code, kept in enumerate(np.broadcast_to(most, len(lessons.classes))):
        rows = np.flatnonzero(codes == code)
        starts = (np.diff(rows, prepend=-np.inf) > MEMORY) | np.isin(rows, ends)
        ages = rows - np.maximum.accumulate(rows * starts)
        urns = random.exponential(size=len(rows)) * (np.minimum(ages, SETTLED_ROWS) + MEMORY)
        stretch = np.cumsum(starts)
        urns *= np.maximum(np.bincount(stretch)[stretch] / LONG_STRETCH, 1)
        codes[rows[urns.argsort()[kept:]]] = UNTAUGHT
    return np.split(codes, ends)


def split(y: Ints, shuffle: int | None = None) -> Ints:
    """The part of each row. `shuffle` is a seed: it leaks between neighbours, but the paper does it."""
    parts = np.full(len(y), TRAINING)
    for code in np.unique(y):
        rows = np.flatnonzero(y == code)
        if shuffle is not None:
            rows = np.random.default_rng(shuffle).permutation(rows)
        if len(rows) >= len(TENTHS):
            parts[rows] = TENTHS[np.arange(len(rows)) * len(TENTHS) // len(rows)]
    return parts


def featured(
    lessons: Lessons, normal: Normal, windows: list[int], rules: Rules, seed: int
) -> tuple[Examples, Floats]:
    """The default method's features, and how far outside the normal limits each row is."""
    values = np.full(len(lessons.classes), min(MOST_VALUES, ALL_VALUES // len(lessons.classes)))
    values[0] = MOST_VALUES
    chosen = choose(lessons, np.clip(values // (12 * len(lessons.tags)), MEMORY, MOST_ROWS), seed)
    features, codes, outside = [], [], []
    for run, run_codes in zip(lessons.runs, chosen, strict=True):
        running = Running.start(run.shape[1], windows)
        for taken, taught in _taken(run, run_codes, normal.baseline, rules, normal.changes.jumps):
            statistics = running.push(normal.baseline.channels(taken.lagged), taken.missing)
            if (wanted := taught != UNTAUGHT).any():
                statistics = statistics.of(wanted)
                features.append(statistics.features().astype(np.float32))
                codes.append(taught[wanted])
                outside.append(
                    np.maximum(
                        excess(statistics.energies, normal.limits.usual, rules),
                        taken.frozen[wanted].max(axis=1),
                    )
                )
    if not codes:
        raise InputError("No row has enough good values to learn from.")
    y = np.concatenate(codes)
    return Examples(np.concatenate(features), y, split(y)), np.concatenate(outside)


def standardised(lessons: Lessons, baseline: Baseline, rules: Rules, seed: int) -> Examples:
    """Single samples, as in the paper."""
    z, y = [], []
    for run, codes in zip(lessons.runs, choose(lessons, MOST_ROWS, seed), strict=True):
        for taken, taught in _taken(run, codes, baseline, rules):
            z.append(taken.z[taught != UNTAUGHT])
            y.append(taught[taught != UNTAUGHT])
    return Examples(np.concatenate(z), np.concatenate(y), split(np.concatenate(y), shuffle=seed))


def described(lessons: Lessons, baseline: Baseline, classifier: Any, rules: Rules, seed: int) -> Examples:
    """The features of a classifier that brings its own."""
    classifier.prepare(lessons.tags, lessons.classes)
    x, y = [], []
    for run, codes in zip(lessons.runs, choose(lessons, MOST_ROWS_DESCRIBED, seed), strict=True):
        if parts := [(taken.z, taught) for taken, taught in _taken(run, codes, baseline, rules)]:
            z, taught = map(np.concatenate, zip(*parts, strict=True))
            x.append(classifier.describe(baseline.in_units(z))[taught != UNTAUGHT])
            y.append(taught[taught != UNTAUGHT])
    return Examples(np.concatenate(x), np.concatenate(y), split(np.concatenate(y)))


def occurrences(lessons: Lessons) -> list[list[tuple[int, int, int]]]:
    """For each class, its separate examples: the run, and the first and the last row."""
    found: list[list[tuple[int, int, int]]] = [[] for _ in lessons.classes]
    for run, codes in enumerate(lessons.codes):
        for code in np.unique(codes[codes != UNTAUGHT]):
            rows = np.flatnonzero(codes == code)
            parts = np.split(rows, np.flatnonzero(np.diff(rows) > MEMORY) + 1)
            found[code] += [(run, int(part[0]), int(part[-1])) for part in parts]
    return found


def windows_for(lessons: Lessons, examples: Ints) -> list[int]:
    """A long window helps to name faint, lasting faults, but would blur short events."""
    lengths = lessons.rows() / examples
    events = [length for name, length in zip(lessons.classes, lengths, strict=True) if name not in RESERVED]
    return [*WINDOWS, LONG_WINDOW] if events and min(events) >= 4 * LONG_WINDOW else list(WINDOWS)


def unsure(history: History, rules: Rules, features: int) -> Floats:
    """(features,) added variance: where a wandering tag stood during an example says little."""
    wanders = history.drift(rules).diagonal() > 0
    return WANDERING_VARIANCE * np.resize([wanders, wanders, np.zeros_like(wanders)], features)


def _taken(
    run: Floats, codes: Ints, baseline: Baseline, rules: Rules, jumps: Floats | None = None
) -> Iterator[tuple[Taken, Ints]]:
    """The rows of a run that pass the intake, up to its last taught one, a chunk at a time."""
    rows = run[: np.flatnonzero(codes != UNTAUGHT).max(initial=-1) + 1]
    return (
        (each, codes[each.rows]) for each in Intake.start(baseline).take_all(rows, baseline, rules, jumps)
    )
