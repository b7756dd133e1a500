"""Does a sticking valve predict the measurement better than one that follows the output?

Both models are linear regressions on the recent past, so the process may have any gain, sign and lags, and
may integrate. One is fed the output, the other the position of the best of many candidate valves.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.loops.record import LoopRows, trailing_mean
from plantwatch.core.samples import Floats

_BANDS = (0.1, 0.15, 0.2, 0.27, 0.35, 0.43, 0.52, 0.6, 0.7, 0.8, 0.88, 0.95)  # of the output's range
# The slip as a share of the band, and whether a freed valve slides on until the output turns.
_MANNERS = ((0, True), (0.3, True), (0.6, True), (0.15, False), (0.3, False), (0.6, False), (1, False))
_HORIZONS = (1, 2, 4, 8, 16, 32)
_OLDER = ((1, 4), (2, 5), (2, 7), (4, 9))  # length and lag, in horizons, of the measurement's older means
_FEWEST_FORECASTS = 45
_LUCK = 5  # the best of so many candidates gains about this many forecasts' worth of error by chance
_NEGLIGIBLE = 0.02  # of the measurement's spread; errors this small are not worth explaining


@dataclass(frozen=True)
class ValveFit:
    improvement: float
    """The share by which the sticking valve cuts the mean forecast error, beyond what luck would."""
    significance: float
    """That cut in standard errors."""
    band: float
    """In the output's units."""
    strokes: float
    """How many times the valve travels the length of its own range."""


def fit_valve(window: LoopRows) -> list[ValveFit]:
    """The best sticking valve for each forecast horizon that the window is long enough for."""
    pv, sp = ((signal - window.pv.mean()) / window.pv.std() for signal in (window.pv, window.sp))
    op = (window.op - window.op.mean()) / window.op.std()
    positions, bands = _candidates(op)
    fits = []
    shortest = _rows_per_bend(pv) / 2
    for horizon in (h for h in _HORIZONS if shortest <= h <= len(pv) / _FEWEST_FORECASTS):
        overlap = min(horizon, 2)
        rows = np.arange(5 * horizon - 1, len(pv), horizon // overlap)
        target = trailing_mean(pv, horizon)[rows]
        older = [trailing_mean(pv, size * horizon)[(rows - lag * horizon).clip(0)] for size, lag in _OLDER]
        aims = [trailing_mean(sp, horizon)[rows - lag * horizon] for lag in (0, 1)]
        shared = np.column_stack([np.ones(len(rows)), _past(pv, rows, horizon), *older, *aims])
        valve_pasts = _past(positions, rows, horizon)
        best = _best_candidate(shared, valve_pasts, target)
        free, sticking = (
            _held_out_errors(np.column_stack([shared, past]), target, overlap)
            for past in (_past(op, rows, horizon), valve_pasts[:, best])
        )
        cuts = (free - sticking)[: len(rows) // overlap * overlap].reshape(-1, overlap).mean(axis=1)
        improvement = cuts.mean() / (free.mean() + _NEGLIGIBLE) - _LUCK / len(cuts)
        significance = cuts.mean() / (cuts.std() + 1e-12) * np.sqrt(len(cuts))
        strokes = np.abs(np.diff(positions[:, best])).sum() / (np.ptp(positions[:, best]) + 1e-12)
        fits.append(ValveFit(improvement, significance, bands[best] * window.op.std(), strokes))
    return fits


def _rows_per_bend(values: Floats) -> float:
    """About 1 for raw values; for a historian's straight lines, the rows between the values that it kept."""
    bends = np.abs(np.diff(values, 2))
    return 1 / np.mean(bends >= max(0.05 * np.quantile(bends, 0.98), 1e-6 * bends.max()))


def _candidates(op: Floats) -> tuple[Floats, Floats]:
    """The positions (rows, candidates) that valves would take under this output, and their bands."""
    span = np.ptp(np.quantile(op, [0.01, 0.99])) or np.ptp(op)
    band, slip, slides, side = np.array(
        [(share * span, *manner, side) for share in _BANDS for manner in _MANNERS for side in (-1, 1)]
    ).T
    grip, drag = band * (1 + slip) / 2, band * (1 - slip) / 2
    position, direction = op[0] + side * drag * 0.999, np.zeros(len(band))
    positions = np.empty((len(op), len(band)))
    for row, output in enumerate(op):
        pull = output - position
        moves = (np.abs(pull) > grip) | (pull * direction > drag)
        direction = np.sign(pull) * moves
        positions[row] = position = np.where(moves, output - direction * drag, position)
        direction *= slides
    return positions, band


def _past(values: Floats, rows: NDArray[np.intp], horizon: int) -> Floats:
    """Means over the three spans before each forecast and the latest half span, along a new last axis."""
    means = trailing_mean(values, horizon)
    past = [means[rows - lag * horizon] for lag in (1, 2, 3)]
    if horizon > 1:
        past.append(trailing_mean(values, horizon // 2)[rows - horizon])
    return np.stack(past, axis=-1)


def _basis(regressors: Floats) -> Floats:
    directions, sizes, _ = np.linalg.svd(regressors, full_matrices=False)
    return directions[:, sizes > 1e-6 * sizes[0]]


def _best_candidate(shared: Floats, candidates: Floats, target: Floats) -> int:
    """Which of `candidates` (rows, candidates, terms) explains most of what `shared` leaves of the target."""
    basis = _basis(shared)
    flat = candidates.reshape(len(target), -1)
    left: Floats = (flat - basis @ (basis.T @ flat)).reshape(candidates.shape).transpose(1, 2, 0)
    products = left @ target
    gram = left @ left.mT + 1e-6 * np.eye(candidates.shape[-1])
    weights = np.linalg.solve(gram, products[..., None])[..., 0]
    return int(np.argmax((weights * products).sum(axis=1)))


def _held_out_errors(regressors: Floats, target: Floats, overlap: int) -> Floats:
    """The size of each row's error, had it and the rows that overlap it been left out of the fit."""
    basis = _basis(regressors)
    leverage = overlap * (basis**2).sum(axis=1)
    return np.abs(target - basis @ (basis.T @ target)) / np.maximum(1 - leverage, 0.2)
