"""Makes what an expert has vouched for pass as normal, however small a share of the history it is.

Each stretch is replayed after the rows that led up to it, since a false alarm is often raised by its onset.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.fitting.history import longest_rests, plausible, rest_limits
from plantwatch.core.detection.fitting.known_changes import also_vouched
from plantwatch.core.detection.fitting.limits import Normal, lasting, margins_of
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import Baseline
from plantwatch.core.detection.scoring.changes import Contrasts, summed_evidence
from plantwatch.core.detection.scoring.features import WINDOWS, Running
from plantwatch.core.detection.scoring.intake import Intake
from plantwatch.core.detection.scoring.limits import Limits, is_steady
from plantwatch.core.samples import Floats, stretches_of

PIECE_ROWS = 4096  # of a long stretch, that are held at once


class Vouched(NamedTuple):
    before: Floats
    rows: Floats
    after: Floats
    """The way back to where the plant came from. What really followed may be a fault that nobody has seen."""


def with_vouched(normal: Normal, lessons: Lessons, rules: Rules) -> Normal:
    baseline, limits, changes = normal.baseline, normal.limits, []
    for stretch in _stretches(lessons, rules):
        baseline = _allowing(baseline, stretch.rows, rules)
        for sizes, contrasts in _replayed(stretch, normal, rules):
            limits = _widened(limits, sizes, contrasts, rules)
            scaled = contrasts / normal.changes.scales
            changes.append(scaled[summed_evidence(scaled) > rules.least_strength / 2].astype(np.float32))
    if not changes:
        return normal
    known = also_vouched(normal.changes, np.concatenate(changes), rules)
    return replace(normal, baseline=baseline, limits=limits, changes=known)


def _stretches(lessons: Lessons, rules: Rules) -> Iterator[Vouched]:
    for run, codes, confirmed in zip(lessons.runs, lessons.codes, lessons.confirmed, strict=True):
        rows = np.flatnonzero(confirmed & (codes == 0))
        is_vouched = np.zeros(len(run), bool)
        for part in np.split(rows, np.flatnonzero(np.diff(rows) > rules.fast) + 1) if len(rows) else ():
            is_vouched[part[0] : part[-1] + 1] = True  # with the wild rows within, which no label covers
        for start, end in stretches_of(is_vouched):
            for first in range(start, end, PIECE_ROWS):
                before = run[:first][-2 * rules.reference :]
                back = before[-rules.reference - 2 * rules.fast :] if end - start <= PIECE_ROWS else run[:0]
                yield Vouched(before, run[first : min(first + PIECE_ROWS, end)], back)


def _replayed(stretch: Vouched, normal: Normal, rules: Rules) -> Iterator[tuple[Floats, Floats]]:
    """The sizes (rows, 2, channels) and the contrasts from its first row on, if any passes the intake."""
    baseline, tags, parts = normal.baseline, stretch.rows.shape[1], []
    running, contrasts = Running.start(tags, WINDOWS[:2]), Contrasts.start(2 * tags, rules)
    for taken in Intake.start(baseline).take_all(np.vstack(stretch), baseline, rules, normal.changes.jumps):
        energies = running.push(baseline.channels(taken.lagged)).energies
        energies[:, 1] *= energies[:, 1] <= rules.echo * energies[:, 0]
        at = taken.rows - len(stretch.before)
        sizes = np.sqrt(energies) * (at < len(stretch.rows))[:, None, None]
        parts.append((sizes[at >= 0], contrasts.push(taken, rules)[1][at >= 0]))
    if any(len(sizes) for sizes, _ in parts):
        yield np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _widened(limits: Limits, sizes: Floats, contrasts: Floats, rules: Rules) -> Limits:
    usual = _holding(limits.usual, limits.lenience, sizes, rules)
    if limits.steady is None or limits.calm is None:
        return replace(limits, usual=usual)
    while_steady = sizes * is_steady(contrasts, limits.calm)[:, None, None]
    steady = _holding(limits.steady, limits.lenience, while_steady, rules)
    return replace(limits, usual=np.maximum(usual, steady), steady=steady)


def _holding(limits: Floats, lenience: Floats, sizes: Floats, rules: Rules) -> Floats:
    """Wider only for what lasts long enough to raise an event, so that a blip does not blind its tag."""
    near, peaks, reached = rules.deadband * np.sqrt(limits), sizes.max(axis=0), np.zeros(limits.shape)
    for window, channel in np.argwhere(peaks > near):
        reached[window, channel] = lasting(sizes[:, window, channel]).max()
    margins = rules.tail_margin * margins_of(sizes.shape[2], rules)
    limits = np.maximum(limits, (margins * reached * (reached > near)) ** 2)

    # Channels may also take turns at being beyond their limits. That may be many, so they get less margin.
    raising = np.sqrt(limits * lenience)
    in_turns = lasting((sizes / raising).max(axis=(1, 2))).max()
    takes_turns = (in_turns > 1) & (peaks > raising)
    return np.maximum(limits, (rules.tail_margin * takes_turns * np.minimum(peaks, in_turns * raising)) ** 2)


def _allowing(baseline: Baseline, values: Floats, rules: Rules) -> Baseline:
    """With these rows' rests and range."""
    z = baseline.standardised(values)[0]
    rests = longest_rests(z)
    is_frozen = rests > rules.deadband * baseline.still_limits
    low, high = baseline.bounds
    ends = np.fmin(low, np.fmin.reduce(z)), np.fmax(high, np.fmax.reduce(z))
    return replace(
        baseline,
        still_limits=np.where(is_frozen, rest_limits(rests, rules), baseline.still_limits),
        bounds=np.where(ends != baseline.bounds, plausible(*ends), baseline.bounds),
    )
