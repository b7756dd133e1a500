"""Whether an episode repeats an earlier one.

A signature is an episode's mean departure from normal, tag by tag. It is stated in normal spreads, which a
retraining hardly moves, so signatures of different models with the same tags can be compared.
"""

from collections.abc import Sequence

import numpy as np

from plantwatch.core.samples import Floats

ALIKE = 0.8
NOISE = 3.0  # spreads


def departure(channels: Floats, stillness: Floats) -> Floats:
    """What each row adds to a signature: where each channel lies, how far out, and which tags are frozen."""
    compressed = np.arcsinh(channels / NOISE)
    return np.concatenate(
        (compressed, np.maximum(np.abs(compressed) - 0.5, 0), 2.0 * (stillness > 1)), axis=1
    )


def likeness(a: Sequence[float], b: Sequence[float]) -> float:
    """From 0 to 1: the cosine between two signatures, so that a stronger case of a pattern is like it."""
    if len(a) != len(b) or not (lengths := np.linalg.norm(a) * np.linalg.norm(b)):
        return 0.0
    return float(np.clip(np.dot(a, b) / lengths, 0, 1))


def alike(a: Sequence[float], b: Sequence[float]) -> bool:
    return likeness(a, b) >= ALIKE
