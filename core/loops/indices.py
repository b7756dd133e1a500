"""Classic indices of one signal: Harris index, moving standard deviation, time at a limit."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats

_HARRIS_LAGS = 20
_HARRIS_ROWS = 50_000  # more rows than these, spread over the record, no longer change the second digit


def harris_index(error: ArrayLike, delay: int = 1) -> float:
    """The least variance that any controller could reach, as a share of the mean square of `error`.

    1 is minimum-variance control; near 0, almost all of the error was foreseeable. `delay` is the number
    of samples after which a move of the output first shows in the measurement. The least variance is what
    an autoregression cannot predict that far ahead. NaN when the error is constant or too short.
    """
    if delay < 1:
        raise InputError(f"The delay must be at least one sample, not {delay}.")
    values = np.asarray(error, dtype=float)
    lags = min(_HARRIS_LAGS, len(values) // 10)
    if lags < 2 or len(values) < lags + delay:
        return np.nan
    windows = sliding_window_view(values, lags + delay)[:: len(values) // _HARRIS_ROWS + 1]
    windows = windows[np.isfinite(windows).all(axis=1)]
    if len(windows) < 4 * lags or np.ptp(windows[:, -1]) == 0:
        return np.nan
    centred = windows - windows.mean(axis=0)
    past, now = centred[:, :lags], centred[:, -1]
    unforeseen = now - past @ np.linalg.lstsq(past, now)[0]
    least_variance = unforeseen @ unforeseen / (len(now) - lags - 1)
    return float(min(1.0, least_variance / np.mean(windows[:, -1] ** 2)))


def moving_std(values: ArrayLike, window: int) -> Floats:
    """The sample standard deviation of each row and the `window - 1` rows before it, in the input's shape.

    `values` is (rows,) or (rows, tags). NaNs are left out; a window with under two values gives NaN.
    """
    if window < 2:
        raise InputError(f"A standard deviation needs a window of at least two samples, not {window}.")
    array = np.asarray(values, dtype=float)
    return pd.DataFrame(array).rolling(window, min_periods=2).std().to_numpy().reshape(array.shape)


def time_at_limit(values: ArrayLike, low: float, high: float, margin: float = 0.001) -> tuple[float, float]:
    """The shares of the good samples at or past `low`, and at or past `high`.

    A sample within `margin` of the span from a limit is at that limit. NaN when no sample is good.
    """
    if not low < high:
        raise InputError(f"The low limit ({low:g}) must be under the high limit ({high:g}).")
    array = np.asarray(values, dtype=float)
    good = array[np.isfinite(array)]
    if not len(good):
        return np.nan, np.nan
    near = margin * (high - low)
    return float(np.mean(good <= low + near)), float(np.mean(good >= high - near))
