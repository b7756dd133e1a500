"""The limits of normal operation, its usual changes, and how high both peak in the history."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.budget import LI, Calibration, K
from plantwatch.core.detection.fitting.held_out import HeldOut, scale_of
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.fitting.known_changes import LEAST, known_changes
from plantwatch.core.detection.quantiles import quantiles
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS, Baseline
from plantwatch.core.detection.scoring.changes import Changes, summed_evidence
from plantwatch.core.detection.scoring.features import excess
from plantwatch.core.detection.scoring.limits import Limits, is_steady
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

LEAST_LIMIT = 1.5  # times a channel's own noise
WILD = 10.0  # spreads
LEAST_STRETCH = 30  # rows
MOST_PEAKS = 2000


@dataclass
class Normal:
    baseline: Baseline
    limits: Limits
    changes: Changes
    calibration: Calibration


def fit_normal(held: HeldOut) -> Normal:
    history, rules = held.history, held.rules
    rows, channels, means, sizes, contrasts = held.sample()
    channels, means = channels.clip(-WILD, WILD), means.clip(-WILD, WILD)
    slowness = _slowness(channels)
    scales = scale_of(contrasts[contrasts.any(axis=1)], rules)

    def limits_of(chosen: Marks) -> Floats:
        found = _limits(sizes[chosen], _of_each_stretch(history, rows[chosen], sizes[chosen]), rules)
        return (found * (1 + rules.slow_margin * slowness)).astype(float) ** 2

    limits = Limits(limits_of(np.ones(len(rows), bool)), _lenience(channels, means, slowness, rules))
    # Twice what is large for noise, judged by the calmer three quarters of the time.
    calm = np.maximum(5 * quantiles(contrasts, 0.75), 2 * rules.least_change).astype(float)
    if (steady := is_steady(contrasts, calm)).mean() > 0.5:
        tighter = limits_of(steady)
        if (is_widened := tighter < rules.steady**2 * limits.usual).any():
            limits.steady, limits.calm = np.where(is_widened, tighter, limits.usual), calm

    outside, changing, changes = np.zeros(len(history.z), np.float32), [], []
    for judged in held:
        outside[judged.rows] = excess(judged.energies, limits.at(judged.contrasts) * limits.lenience, rules)
        is_changing = summed_evidence(scaled := judged.contrasts / scales) > LEAST
        changing.append(judged.rows[is_changing])
        changes.append(scaled[is_changing].astype(np.float32))
    known, strengths = known_changes(np.concatenate(changing), np.concatenate(changes), history, rules)
    peaks = _peaks(strengths, 0, rules), _peaks(lasting(outside), rules.deadband, rules)
    calibration = Calibration(len(history.z), *peaks, np.empty(0), 0, np.empty((0, 2)))
    return Normal(held.baseline, limits, Changes(held.jumps, scales, known), calibration)


def _of_each_stretch(history: History, rows: Ints, sizes: Floats) -> list[Floats]:
    """A stretch that was taught as normal must pass, however small a share of the history it is."""
    stretches = [(each.start, each.stop) for each in history.taught_stretches()]
    spans = rows.searchsorted([each for each in stretches if each[1] - each[0] >= LEAST_STRETCH]).reshape(
        -1, 2
    )
    return [quantiles(sizes[start:end], 0.8) for start, end in spans if end > start]


def _limits(sizes: Floats, usual: list[Floats], rules: Rules) -> Floats:
    """Far out by the spread, which a short history tells well, and beyond the tail that a long one shows."""
    rare = np.max([quantiles(sizes, rules.tail), *usual], axis=0)
    np.minimum(sizes, rare, out=sizes)
    limits = np.maximum(sizes.mean(axis=0) + rules.spreads * sizes.std(axis=0), rules.tail_margin * rare)
    # No channel is held to less than most others of its kind, nor to less than its own noise.
    limits = limits.reshape(2, CHANNELS, -1)
    limits = np.maximum(limits, np.median(limits, axis=2, keepdims=True).clip(LEAST_LIMIT))
    return limits.reshape(2, -1) * margins_of(sizes.shape[2], rules)


def margins_of(channels: int, rules: Rules) -> Floats:
    """(2, channels)"""
    by_kind = [[rules.level_margin, rules.level_margin, 1.15], [rules.level_margin, rules.level_margin, 1]]
    return np.repeat(by_kind, channels // CHANNELS, axis=1)


def _slowness(channels: Floats) -> Floats:
    """From 0 to 1: the spread of each channel's means over sixteenths of the history, beside its own."""
    rows = max(len(channels) // 16, 1)
    totals = np.cumsum(channels - channels.mean(axis=0), axis=0)
    return ((totals[rows:] - totals[:-rows]) / rows).std(axis=0) / np.maximum(channels.std(axis=0), 1e-4)


def _lenience(channels: Floats, means: Floats, slowness: Floats, rules: Rules) -> Floats:
    """How much further than its limit an energy must go for an event.

    A surprise has no margin, since it should be noise. In a tag that a historian has smoothed, it is not.
    """
    persistence = np.clip((means**2).mean(axis=0) / np.maximum((channels**2).mean(axis=0), 1e-6), 0, 1)
    persistence[: -len(persistence) // CHANNELS] = 0
    return (1 + rules.slow_event_margin * slowness**8 + rules.smooth_margin * persistence**2).astype(
        float
    ) ** 2


def lasting(outside: Floats) -> Floats:
    """For each row, the limit that Li percent of the k rows around it are beyond."""
    from scipy.ndimage import percentile_filter

    return percentile_filter(outside, 100 - LI, size=K, mode="constant")


def _peaks(strengths: Floats, floor: float, rules: Rules) -> Floats:
    """The highest first, each the greatest within the time that one event takes."""
    from scipy.ndimage import maximum_filter1d

    tops = np.flatnonzero(
        (strengths > floor) & (strengths == maximum_filter1d(strengths, 4 * rules.reference))
    )
    tops = tops[np.diff(tops, prepend=-np.inf) > rules.reference]
    return np.sort(strengths[tops])[::-1][:MOST_PEAKS].astype(float)
