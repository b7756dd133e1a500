"""Whether an episode repeats an earlier one.

A signature is the mean direction in which an episode first left normal. It is stated in normal spreads,
which a retraining hardly moves, so signatures of different models with the same tags can be compared.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.core.samples import Floats

ALIKE = 0.9
NOISE = 2.0  # spreads
SLIGHT = 3.0  # spreads beyond the noise; a smaller departure counts for less


def departure(channels: Floats, stuck: Floats) -> Floats:
    """What each row adds to a signature: the direction of each kind of channel, and the frozen tags.

    The direction is also given without its signs, since those of an oscillation cancel.
    """
    beyond = (channels - channels.clip(-NOISE, NOISE)).reshape(len(channels), -1, stuck.shape[1])
    direction = (beyond / np.sqrt(np.vecdot(beyond, beyond)[:, :, None] + SLIGHT**2)).reshape(channels.shape)
    return np.concatenate((direction, np.abs(direction), stuck > 1), axis=1)


def likeness(a: Sequence[float], b: Sequence[float]) -> float:
    """From 0 to 1: the cosine between two signatures, so that a stronger case of a pattern is like it."""
    if len(a) != len(b) or not (lengths := np.linalg.norm(a) * np.linalg.norm(b)):
        return 0.0
    return float(np.clip(np.dot(a, b) / lengths, 0, 1))


def alike(a: Sequence[float], b: Sequence[float]) -> bool:
    return likeness(a, b) >= ALIKE
