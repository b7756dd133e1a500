"""What the record tells of the controller: when it stood still, how it is tuned, how fast it works."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.loops.record import Record, runs, trailing_mean

_LIMIT_MARGIN = 0.005  # of the output's range


@dataclass(frozen=True)
class Standing:
    """Where the output did not work, each as a mask over the rows."""

    held: NDArray[np.bool_]
    """It kept one value for long."""
    low: NDArray[np.bool_]
    high: NDArray[np.bool_]


@dataclass(frozen=True)
class Pace:
    fading_rows: float
    """How long an error takes to fall to a third."""
    integral_rows: float
    """The controller's integral time. NaN when no PI law explains the output."""
    offset: float
    """The mean error over its standard deviation."""


def find_standing(record: Record) -> Standing:
    """The limits are not known, so a limit is the output's extreme value, where it dwells there."""
    op, good = record.op, np.isfinite(record.op)
    held = np.zeros(len(op), dtype=bool)
    repeats = runs(np.diff(op[good]) == 0)
    rows = np.flatnonzero(good)
    for first, last in repeats[repeats[:, 1] - repeats[:, 0] >= np.clip(len(rows) / 20, 30, 1_000)]:
        held[rows[first : last + 1]] = True

    lowest, highest = op[good].min(), op[good].max()
    levels = np.unique(op[good])
    at_limit = []
    for limit, end_of_scale in ((lowest, lowest <= 0), (highest, 100 <= highest <= 110)):
        near = np.abs(op - limit) <= _LIMIT_MARGIN * (highest - lowest)
        # An operator's settings, and a coarsely recorded output, have few levels and dwell on all of them.
        is_limit = len(levels) > 20 or (end_of_scale and limit >= -10)
        if is_limit and record.has_sp:
            error = record.error[near]
            is_limit = abs(error.mean()) > 0.3 * error.std()
        at_limit.append(near & is_limit)
    return Standing(held, *at_limit)


def output_lag(window: Record, period: float) -> float:
    """The angle, 0 to 90 degrees, between error and output in a cycle: 0 is all P action, 90 all I."""
    near = np.abs(np.log(np.fft.rfftfreq(len(window))[1:] * period)) < 0.35
    error, op = (np.fft.rfft(signal)[1:][near] for signal in (window.error, window.op))
    product = np.vdot(op, error)
    return float(np.degrees(np.arctan2(abs(product.imag), abs(product.real))))


def measure_pace(window: Record) -> Pace:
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
    return Pace(fading, float(integral_rows), float(abs(error.mean()) / max(error.std(), 1e-9)))
