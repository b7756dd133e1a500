"""How large each channel may be in normal operation."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.samples import Floats, Marks


@dataclass
class Limits:
    usual: Floats
    """(2, channels) of the energies in the two shorter windows."""
    lenience: Floats
    """(channels,) times its limit that a slow or smooth channel's energy must reach for an event."""
    steady: Floats | None = None
    """Like `usual`, while nothing changes. None unless starts and stops have widened those."""
    calm: Floats | None = None
    """(contrasts,) within which nothing changes."""

    def at(self, contrasts: Floats) -> Floats:
        """Those that hold for each row: (rows, 2, channels), or (2, channels) if they are all the same."""
        if self.steady is None or self.calm is None:
            return self.usual
        return np.where(is_steady(contrasts, self.calm)[:, None, None], self.steady, self.usual)


def is_steady(contrasts: Floats, calm: Floats) -> Marks:
    """A row without contrasts has no past to tell."""
    greatest = (np.abs(contrasts) / calm).max(axis=1)
    return (greatest > 0) & (greatest <= 1)
