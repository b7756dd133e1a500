"""Quantiles as `np.quantile` gives them, for values without NaN.

NumPy sorts with vector instructions, and selects several ranks without, so this is several times faster.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.core.samples import Floats


def quantiles(values: Floats, shares: float | Sequence[float]) -> Floats:
    """Along the first axis. For several shares, the result has them as its first."""
    ordered = values.T.copy()
    ordered.sort()
    places = np.multiply(shares, len(values) - 1)
    below = places.astype(int)
    low, high = ordered.take(below, axis=-1), ordered.take(below + 1, axis=-1, mode="clip")
    return (low + (high - low) * (places - below)).T
