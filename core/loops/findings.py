"""Runs the tests on a loop's windows and keeps what enough of the windows show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.core.loops.controller import LoopPace, measure_pace, output_lag
from plantwatch.core.loops.indices import time_at_limit
from plantwatch.core.loops.oscillation import Oscillation, find_oscillation
from plantwatch.core.loops.record import LoopRows
from plantwatch.core.loops.stiction import Stiction, find_stiction, is_mostly_noise

_SLOW_INTEGRAL_TIMES = 4
_SLOW_ROWS = 20
_OFFSET = 1.5
_WAVERING = 0.7  # of the error's variance, near one period
_TRACKING = 0.25  # an error under this share of the set point's own movement is good tracking


@dataclass(frozen=True)
class Findings:
    """Of one window."""

    window: LoopRows
    oscillation: Oscillation | None
    lag: float
    """Degrees between error and output in that oscillation."""
    stiction: Stiction
    pace: LoopPace

    @property
    def swing(self) -> float:
        """How much of the error is a sustained oscillation, 0 to 1."""
        found = self.oscillation
        return found.share * found.persistence if found and found.sustained else 0.0

    @property
    def bangs(self) -> bool:
        """Whether the oscillation drives the output against both of its limits."""
        op = self.window.op
        return (
            self.swing > 0 and len(np.unique(op)) > 20 and min(time_at_limit(op, op.min(), op.max())) > 0.08
        )

    @property
    def slowness(self) -> float:
        """Above 1 the loop is sluggish."""
        window = self.window
        if window.coarse or np.sqrt(np.mean(window.error**2)) < _TRACKING * window.sp.std():
            return 0.0
        return max(self.lingering, self.pace.offset / _OFFSET)

    @property
    def lingering(self) -> float:
        """Above 1, errors outlast the controller's integral time by far more than a sound gain allows."""
        if np.isnan(self.pace.integral_rows):
            return 0.0
        return self.pace.fading_rows / max(_SLOW_INTEGRAL_TIMES * self.pace.integral_rows, _SLOW_ROWS)

    @property
    def too_short(self) -> bool:
        """Whether a real error swings or fades so slowly that the window holds too few instances of it."""
        found = self.oscillation
        swings = found is not None and found.cycles < 4 and min(found.persistence, found.share) > 0.7
        fades = self.pace.fading_rows > len(self.window) / 10
        return self.window.has_sp and self.slowness > 0 and (swings or fades)

    @property
    def doubt(self) -> str | None:
        """Why the window cannot clear the valve, although it shows no stiction."""
        if self.stiction.is_unproven:
            return "one step"
        if self.stiction.is_hinted and self.oscillation and self.oscillation.share > _WAVERING:
            return "wavering"
        return "noise" if is_mostly_noise(self.window) else None

    @property
    def cause(self) -> str | None:
        """Of the oscillation: "set point", "tuning", "disturbance", or None where the signs disagree."""
        assert self.oscillation is not None
        master = find_oscillation(self.window.sp)
        if master and master.sustained and abs(master.period / self.oscillation.period - 1) < 0.15:
            return "set point"
        # A loop that rings is kicked by noise, so its swings wax and wane; a driven one keeps time.
        if self.oscillation.persistence < 0.88:
            return "tuning"
        # A loop cycles by itself where P action leads, because I action has faded at that frequency.
        return "disturbance" if self.lag > 30 and self.oscillation.persistence > 0.92 else None


def examine(window: LoopRows) -> Findings:
    oscillation = find_oscillation(window.error)
    lag, hunting = 0.0, False
    if oscillation:
        lag = output_lag(window, oscillation.period)
        hunting = (
            lag > 25
            and oscillation.cycles > 4
            and oscillation.share > 0.4
            and 0.15 < oscillation.persistence < 0.9
        )
    return Findings(window, oscillation, lag, find_stiction(window, hunting), measure_pace(window))


def typical(zooms: Sequence[Sequence[Findings]], strength: Callable[[Findings], float]) -> Findings:
    """The strongest finding that more than a third of one zoom's windows reach."""
    return max((sorted(zoom, key=strength, reverse=True)[len(zoom) // 3] for zoom in zooms), key=strength)
