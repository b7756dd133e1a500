"""What the record tells of the controller: when it stood still, how it is tuned, how fast it works."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.loops.record import LoopRows, trailing_mean
from plantwatch.core.samples import Floats, stretches_of

_LIMIT_MARGIN = 0.005  # of the output's range


@dataclass(frozen=True)
class Standing:
    """Where the output was not seen at work, each as a mask over the rows."""

    held: NDArray[np.bool_]
    """It kept one value for long while the measurement moved."""
    frozen: NDArray[np.bool_]
    """It went back and forth while the recorded measurement kept one value."""
    low: NDArray[np.bool_]
    high: NDArray[np.bool_]


@dataclass(frozen=True)
class LoopPace:
    fading_rows: float
    """How long an error takes to fall to a third."""
    integral_rows: float
    """The controller's integral time. NaN when no PI law explains the output."""
    offset: float
    """The mean error over its standard deviation."""


def find_standing(record: LoopRows) -> Standing:
    """A signal that keeps its value while the other does too is at rest, and counts as neither."""
    good = np.flatnonzero(np.isfinite(record.op))
    pv, op = record.pv[good], record.op[good]
    held, frozen = np.zeros((2, len(record)), dtype=bool)
    for first, end in _long_repeats(op):
        moving = np.mean(np.diff(pv[first:end]) != 0)
        held[good[first:end]] = moving > 0.1 or end - first == len(op)
    for first, end in _long_repeats(pv):
        # Against a measurement that truly stands, the output pushes one way.
        moves = np.diff(op[first:end])
        frozen[good[first:end]] = np.mean(moves != 0) > 0.1 and abs(moves.sum()) < 0.3 * np.abs(moves).sum()
    low, high = _at_limit(record, held, op.min(), (-10, 0)), _at_limit(record, held, op.max(), (100, 110))
    return Standing(held, frozen, low, high)


def _long_repeats(values: Floats) -> NDArray[np.intp]:
    """(runs, 2) the first row and the end of each long run of one value."""
    repeats = stretches_of(np.diff(values) == 0)
    return repeats[repeats[:, 1] - repeats[:, 0] >= np.clip(len(values) / 20, 30, 1_000)] + np.array([0, 1])


def near_extreme(op: Floats, extreme: float) -> NDArray[np.bool_]:
    return np.abs(op - extreme) <= _LIMIT_MARGIN * (np.nanmax(op) - np.nanmin(op))


def _at_limit(
    record: LoopRows, held: NDArray[np.bool_], extreme: float, end_of_scale: tuple[float, float]
) -> NDArray[np.bool_]:
    """The rows at this extreme of the output, if it is a limit: one at which control is lost."""
    levels = np.unique(record.op[np.isfinite(record.op)])
    near = near_extreme(record.op, extreme)
    # An operator's settings, and a coarsely recorded output, have few levels and dwell on all of them.
    if len(levels) <= 20 and not end_of_scale[0] <= extreme <= end_of_scale[1]:
        return np.zeros_like(near)
    error, spread = record.error[near], np.nanstd(record.error)
    if record.has_sp:
        return near & (abs(error.mean()) > 0.2 * spread)
    return near & (error.std() > 0.7 * spread or held[near].mean() > 0.5)


def output_lag(window: LoopRows, period: float) -> float:
    """The angle, 0 to 90 degrees, between error and output in a cycle: 0 is all P action, 90 all I."""
    near = np.abs(np.log(np.fft.rfftfreq(len(window))[1:] * period)) < 0.35
    error, op = (np.fft.rfft(signal)[1:][near] for signal in (window.error, window.op))
    product = np.vdot(op, error)
    return float(np.degrees(np.arctan2(abs(product.imag), abs(product.real))))


def measure_pace(window: LoopRows) -> LoopPace:
    """Times the error by its autocorrelation about zero, and fits a PI law at that time scale."""
    error = window.error / np.abs(window.error).max()
    correlation = np.fft.irfft(np.abs(np.fft.rfft(error, 2 * len(error))) ** 2)[: len(error)]
    # Lag 1 is the yardstick, because lag 0 also holds the noise, which no controller removes.
    fading = int(np.argmax(np.r_[correlation[1:] < correlation[1] / 3, True])) + 1
    if correlation[1] < 0.3 * correlation[0]:
        fading = 1
    span = int(np.clip(fading // 4, 1, len(error) // 30))
    mean_error, mean_op = (trailing_mean(signal, span)[span:] for signal in (error, window.op))
    moves = mean_op[span:] - mean_op[:-span]
    terms = np.column_stack([mean_error[span:] - mean_error[:-span], trailing_mean(mean_error, span)[span:]])
    weights = np.linalg.lstsq(terms, moves)[0]
    explained = np.sum((moves - terms @ weights) ** 2) < 0.2 * np.sum(moves**2)
    integral_rows = (
        span * abs(weights[0]) / max(abs(weights[1]), 1e-9 * abs(weights[0])) if explained else np.nan
    )
    return LoopPace(fading, float(integral_rows), float(abs(error.mean()) / max(error.std(), 1e-9)))
