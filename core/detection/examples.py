"""The taught rows as a classifier and a gate learn from them, split 70/10/20 by blocks of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.core.detection.baseline import Baseline
from plantwatch.core.detection.features import LONG_WINDOW, MEMORY, WINDOWS, Running
from plantwatch.core.detection.history import History
from plantwatch.core.detection.inputs import UNTAUGHT, Lessons
from plantwatch.core.detection.intake import Intake, Taken, jumps
from plantwatch.core.detection.limits import excess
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
MOST_ROWS_DESCRIBED = 20_000  # of a class, for a classifier that brings its own features
SETTLED_ROWS = 300  # into a stretch, from where all rows are as likely to be chosen
LONG_STRETCH = 10_000  # rows; a longer one gives no more examples
WANDERING_VARIANCE = 2.0
LEAST_JUMP, JUMP_MARGIN = 6.0, 1.5


@dataclass
class Examples:
    x: Floats
    y: Ints
    part: Ints
    """TRAINING, VALIDATION or TEST for each row."""

    def of(self, *parts: int) -> tuple[Floats, Ints]:
        chosen = np.isin(self.part, parts)
        return self.x[chosen], self.y[chosen]


def choose(lessons: Lessons, most: int, seed: int) -> list[Ints]:
    """The runs' codes, with all but `most` rows of each class untaught.

    The first rows of each stretch are the likeliest to stay. A plant changes fastest there, and so a
    short new example is not lost among long old ones.
    """
    codes, random = np.concatenate(lessons.codes), np.random.default_rng(seed)
    ends = np.cumsum([len(run) for run in lessons.runs])[:-1]
    for code in range(len(lessons.classes)):
        rows = np.flatnonzero(codes == code)
        starts = (np.diff(rows, prepend=-np.inf) > MEMORY) | np.isin(rows, ends)
        ages = rows - np.maximum.accumulate(rows * starts)
        urns = random.exponential(size=len(rows)) * (np.minimum(ages, SETTLED_ROWS) + MEMORY)
        stretch = np.cumsum(starts)
        urns *= np.maximum(np.bincount(stretch)[stretch] / LONG_STRETCH, 1)
        codes[rows[urns.argsort()[most:]]] = UNTAUGHT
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
    lessons: Lessons, baseline: Baseline, jump_limits: Floats, limits: Floats, windows: list[int], seed: int
) -> tuple[Examples, Floats]:
    """The default method's features, and the share of each class that is within the normal `limits`."""
    chosen = choose(lessons, min(MOST_ROWS, MOST_VALUES // (12 * len(lessons.tags))), seed)
    features, codes, passes = [], [], []
    for run, run_codes in zip(lessons.runs, chosen, strict=True):
        running = Running(run.shape[1], windows)
        for taken, taught in _taken(run, run_codes, Intake(baseline, jump_limits)):
            _, stuck, missing = taken.of_kept()
            statistics = running.push(baseline.relations.channels(taken.lagged), missing)
            taught = taught if taken.kept is None else taught[taken.kept]
            if (wanted := taught != UNTAUGHT).any():
                statistics = statistics.of(wanted)
                features.append(statistics.features().astype(np.float32))
                codes.append(taught[wanted])
                passes.append((excess(statistics.energies, limits) <= 1) & (stuck[wanted] <= 1).all(axis=1))
    if not codes:
        raise InputError("No row has enough good values to learn from.")
    y = np.concatenate(codes)
    passing = np.bincount(y, np.concatenate(passes)) / np.bincount(y).clip(1)
    return Examples(np.concatenate(features), y, split(y)), passing


def standardised(lessons: Lessons, baseline: Baseline, seed: int) -> Examples:
    """Single samples, as in the paper."""
    z, y = [], []
    for run, codes in zip(lessons.runs, choose(lessons, MOST_ROWS, seed), strict=True):
        for taken, taught in _taken(run, codes, Intake(baseline)):
            z.append(taken.z[taught != UNTAUGHT])
            y.append(taught[taught != UNTAUGHT])
    return Examples(np.concatenate(z), np.concatenate(y), split(np.concatenate(y), shuffle=seed))


def described(lessons: Lessons, baseline: Baseline, classifier: Any, seed: int) -> Examples:
    """The features of a classifier that brings its own."""
    classifier.prepare(lessons.tags, lessons.classes)
    x, y = [], []
    for run, codes in zip(lessons.runs, choose(lessons, MOST_ROWS_DESCRIBED, seed), strict=True):
        if z := [taken.z for taken, _ in _taken(run, codes, Intake(baseline))]:
            values = baseline.in_units(np.concatenate(z))
            taught = codes[: len(values)] != UNTAUGHT
            x.append(classifier.describe(values)[taught])
            y.append(codes[: len(values)][taught])
    return Examples(np.concatenate(x), np.concatenate(y), split(np.concatenate(y)))


def jump_limits(lessons: Lessons, history: History, baseline: Baseline, seed: int) -> Floats:
    """How far a level or a mismatch must jump to be an outlier: further than it does in any class."""
    static = baseline.relations.static
    rows = np.arange(1, len(history.z), len(history.z) // (3 * MOST_ROWS) + 1)
    normal = jumps(*(baseline.sample.complete(history.z[at]) @ static for at in (rows, rows - 1)))
    sizes, y = [], []
    for run, codes in zip(lessons.runs, choose(lessons, MOST_ROWS, seed), strict=True):
        rows = np.flatnonzero(codes[1:] > 0) + 1
        now, before = (
            baseline.sample.complete(baseline.standardise(run[at])) @ static for at in (rows, rows - 1)
        )
        sizes.append(jumps(now, before))
        y.append(codes[rows])
    size, code = np.concatenate(sizes), np.concatenate(y)
    usual = [np.quantile(size[code == each], 0.99, axis=0, method="higher") for each in np.unique(code)]
    return np.maximum(JUMP_MARGIN * np.max([np.quantile(normal, 0.998, axis=0), *usual], axis=0), LEAST_JUMP)


def occurrences(lessons: Lessons) -> Ints:
    """(classes,) how many separate examples there are of each."""
    counts = np.zeros(len(lessons.classes), int)
    for codes in lessons.codes:
        for code in np.unique(codes[codes != UNTAUGHT]):
            counts[code] += 1 + (np.diff(np.flatnonzero(codes == code)) > MEMORY).sum()
    return counts


def windows_for(lessons: Lessons) -> list[int]:
    """A long window helps to name faint, lasting faults, but would blur short events."""
    lengths = lessons.rows() / occurrences(lessons)
    events = [length for name, length in zip(lessons.classes, lengths, strict=True) if name not in RESERVED]
    return [*WINDOWS, LONG_WINDOW] if events and min(events) >= 4 * LONG_WINDOW else list(WINDOWS)


def unsure(baseline: Baseline, features: int) -> Floats:
    """(features,) added variance: where a wandering tag stood during an example says little."""
    wanders = np.isfinite(baseline.leap_limits)
    return WANDERING_VARIANCE * np.resize([wanders, wanders, np.zeros_like(wanders)], features)


def _taken(run: Floats, codes: Ints, intake: Intake) -> Iterator[tuple[Taken, Ints]]:
    """A run up to its last taught row, a chunk at a time."""
    for rows in intake.pieces(np.flatnonzero(codes != UNTAUGHT).max(initial=-1) + 1):
        yield intake.take(run[rows]), codes[rows]
