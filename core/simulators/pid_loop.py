"""A wide family of single PID loops, sick and well, on which the loop assessment is developed.

Time counts in scans of the controller. Outputs and measurements are in percent of their ranges.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from plantwatch.core.samples import Floats

KINDS = ("flow", "pressure", "level", "temperature")
CONDITIONS = ("healthy", "stiction", "limit cycle", "tight", "disturbed", "sluggish", "saturated", "manual")

# Ranges of the main lag, the second lag and the dead time. A level's lag is so long that it integrates.
_DYNAMICS = {
    "flow": ((1, 6), (0.2, 1), (1, 3)),
    "pressure": ((5, 40), (0.5, 3), (1, 4)),
    "level": ((5_000, 10_000), (1, 5), (1, 5)),
    "temperature": ((30, 120), (4, 25), (3, 15)),
}
_WARM_UP = 600


@dataclass(frozen=True)
class PidLoop:
    """Two lags and a dead time behind a valve, under PID control. The defaults are a healthy flow loop."""

    gain: float = 1.0
    lag: float = 3.0
    second_lag: float = 0.5
    dead_time: int = 1
    controller_gain: float = 0.3
    integral_time: float = 3.0
    derivative_time: float = 0.0
    stick_band: float = 0.0
    """How far the output must go back before the valve follows."""
    slip: float = 0.0
    """The valve's jump when it breaks free, as a share of the band. 0 is pure backlash."""
    slides: bool = True
    """Whether a freed valve follows until the output turns (Kano's model) or sticks again at once (He's)."""
    roughness: float = 0.0
    """How much the friction differs from one stop to the next, as a share of it."""
    curvature: float = 0.0
    """Of the valve's characteristic. 0 is linear."""
    output_limit: float = 100.0
    manual: bool = False
    noise: float = 0.05
    drift: float = 0.3
    """Standard deviation of the wandering load, in percent of output like the other loads."""
    drift_time: float = 500.0
    load_step: float = 0.0
    wave: float = 0.0
    """Amplitude of an oscillating load."""
    wave_period: float = 100.0
    wave_squareness: float = 0.0
    """0 is a sine; at 3 the load is nearly square, as from a sticking valve upstream."""
    set_point_step: float = 0.0
    set_point_drift: float = 0.0
    """Standard deviation of a set point that a master controller moves."""
    rows: int = 1_000
    scans_per_row: int = 1
    resolution: float = 0.0
    """The step in which the measurement is recorded."""
    compression: float = 0.0
    """A historian keeps a value only after a move of this share of its spread, and draws lines between."""

    def ultimate_gain(self) -> tuple[float, float]:
        """The controller gain at which the loop cycles by itself, and the period of that cycle."""
        frequency = np.geomspace(1e-3, np.pi, 1_000)
        back = np.exp(-1j * frequency)
        response = self.gain * back ** (self.dead_time + 1)
        response *= 1 + 1 / (self.integral_time * (1 - back)) + self.derivative_time * (1 - back)
        for pole in np.exp(-1 / np.array([self.lag, self.second_lag])):
            response *= (1 - pole) / (1 - pole * back)
        crossing = np.flatnonzero(np.unwrap(np.angle(response)) > -np.pi)[-1]
        return 1 / abs(response[crossing]), 2 * np.pi / frequency[crossing]


def draw_loop(kind: str, condition: str, rng: np.random.Generator) -> PidLoop:
    """A random loop of one of `KINDS` in one of `CONDITIONS`."""

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def sometimes(share: float, value: float) -> float:
        return value if rng.random() < share else 0.0

    lag, second_lag, dead_time = (between(*limits) for limits in _DYNAMICS[kind])
    gain = lag / between(20, 150) if kind == "level" else between(0.5, 2.5)
    delay = round(dead_time) + second_lag + 1
    # Skogestad's rules, from brisk to as calm as plants are commonly tuned.
    response_time = delay * between(2, 5) + (0 if kind == "level" else lag * between(0.1, 1))
    integral_time = min(lag, 4 * response_time) * between(0.7, 1.4)
    controller_gain = min(lag, integral_time if kind == "flow" else lag) / (gain * response_time)
    reach = gain * min(1, response_time / lag)  # how far one percent of load moves the measurement
    noise = reach * between(0.01, 0.25)
    rows = round(between(300, 1_500))
    loop = PidLoop(
        gain=gain,
        lag=lag,
        second_lag=second_lag,
        dead_time=round(dead_time),
        controller_gain=controller_gain,
        integral_time=integral_time,
        derivative_time=sometimes(0.4 * (kind == "temperature"), second_lag / 3),
        curvature=sometimes(0.5, rng.uniform(-0.02, 0.02)),
        noise=noise,
        drift=between(0.05, 1),
        drift_time=response_time * between(2, 100),
        load_step=sometimes(0.25, between(0.5, 3)),
        set_point_step=sometimes(0.3, reach * between(1, 5)),
        set_point_drift=sometimes(0.2, reach * between(0.5, 3)),
        rows=rows,
        scans_per_row=int(np.clip(response_time * between(0.08, 1), 1, 12_000 // rows)),
        resolution=sometimes(0.25, noise * between(0.5, 4)),
        compression=sometimes(0.15, between(0.1, 0.8)),
    )
    sticky = replace(
        loop,
        stick_band=between(1, 6),
        slides=rng.random() < 0.5,
        roughness=rng.uniform(0, 0.3),
        drift=between(0.05, 0.6),
    )
    match condition:
        case "stiction":
            return replace(sticky, slip=sometimes(0.85, rng.uniform(0.1, 1.1)))
        case "limit cycle":
            # A hard slip and brisk integral action, in a loop that is otherwise left in peace.
            hasty = replace(sticky, integral_time=integral_time / between(1, 2), slip=rng.uniform(0.4, 1.2))
            return replace(hasty, set_point_step=0, set_point_drift=0, load_step=0, noise=2 * noise)
        case "tight" if kind == "level" and rng.random() < 0.5:
            # Too much integral action for the gain: the slow swing that is common in level loops.
            return replace(
                loop, controller_gain=controller_gain / 6, integral_time=integral_time / between(1, 2)
            )
        case "tight":
            return replace(loop, controller_gain=loop.ultimate_gain()[0] * rng.uniform(0.85, 1.03))
        case "disturbed":
            period = max(response_time * between(2, 20), 6 * loop.scans_per_row)
            squareness = sometimes(0.25, between(0.5, 3))
            return replace(loop, wave=between(1.5, 5), wave_period=period, wave_squareness=squareness)
        case "sluggish":
            return replace(loop, controller_gain=controller_gain / between(10, 40), drift=between(0.5, 2))
        case "saturated":
            return replace(loop, output_limit=50 - rng.uniform(0, 1.5), drift=between(0.5, 2))
        case "manual":
            return replace(loop, manual=True)
    return loop


def run_loops(loops: Sequence[PidLoop], seed: int = 0) -> list[pd.DataFrame]:
    """Each loop's record, with columns pv, op, sp and valve. The loops advance together, for speed."""
    rng = np.random.default_rng(seed)
    count, each = len(loops), np.arange(len(loops))
    p = SimpleNamespace(**{f.name: np.array([getattr(x, f.name) for x in loops]) for f in fields(PidLoop)})
    length = p.rows * p.scans_per_row
    record = np.empty((_WARM_UP + length.max(), 4, count), dtype=np.float32)
    in_transit = np.zeros((p.dead_time.max() + 1, count))
    first, second, integral, last_pv, drift, load, steps, aim, master, phase = np.zeros((10, count))
    first_rate, second_rate = -np.expm1(-1 / p.second_lag), -np.expm1(-1 / p.lag)
    master_time = 3 * p.lag / (p.gain * p.controller_gain).clip(p.lag / 100)
    valves = _Valves(p)
    for scan in range(len(record)):
        shocks = rng.standard_normal((7, count))
        load_steps, set_point_steps = rng.random((2, count)) < 3 / length
        drift += p.drift * np.sqrt(2 / p.drift_time) * shocks[0] - drift / p.drift_time
        load = np.where(load_steps, p.load_step * shocks[1], load)
        steps = np.where(set_point_steps, p.set_point_step * shocks[2], steps)
        aim += p.set_point_drift * np.sqrt(2 / master_time) * shocks[3] - aim / master_time
        master += 5 * (aim - master) / master_time.clip(5)
        phase += 2 * np.pi / p.wave_period * (1 + 0.3 * shocks[4])

        pv, sp = second + p.noise * shocks[5], steps + master
        error = sp - pv
        action = p.controller_gain * (error - p.derivative_time * (pv - last_pv))
        integral += p.controller_gain * error / p.integral_time
        integral = integral.clip(-50, p.output_limit - 50)
        op = np.where(p.manual, steps / p.gain, (integral + action).clip(-50, p.output_limit - 50))
        valve, last_pv = valves.follow(op, shocks[6]), pv
        record[scan] = pv, op, sp, valve

        flow = valve * (1 + p.curvature * valve / 2)
        wave = p.wave * (np.sin(phase) * (1 + p.wave_squareness)).clip(-1, 1)
        in_transit[scan % len(in_transit)] = flow + drift + load + wave
        first += first_rate * (p.gain * in_transit[(scan - p.dead_time) % len(in_transit), each] - first)
        second += second_rate * (first - second)
    return [_recorded(loop, record[_WARM_UP:, :, i]) for i, loop in enumerate(loops)]


class _Valves:
    """Valves with static and moving friction."""

    def __init__(self, loops: SimpleNamespace) -> None:
        self.loops = loops
        self.position, self.direction = np.zeros((2, len(loops.slip)))
        self.friction = loops.stick_band * (1 + loops.slip) / 2
        self.drag = loops.stick_band * (1 - loops.slip) / 2
        self.grip = self.friction

    def follow(self, op: Floats, shock: Floats) -> Floats:
        pull = op - self.position
        sliding = self.loops.slides & (pull * self.direction > self.drag) & (self.direction != 0)
        free = ~sliding & (np.abs(pull) > self.grip)
        self.direction = np.where(free, np.sign(pull), self.direction * sliding)
        self.position = np.where(free | sliding, op - self.direction * self.drag, self.position)
        grip = np.maximum(self.friction * (1 + self.loops.roughness * shock), self.drag)
        self.grip = np.where(free, grip, self.grip)
        return self.position


def _recorded(loop: PidLoop, scans: Floats) -> pd.DataFrame:
    rows = scans[:: loop.scans_per_row][: loop.rows].astype(float) + 50
    if loop.resolution:
        rows[:, 0] = np.round(rows[:, 0] / loop.resolution) * loop.resolution
    for signal in rows.T[:2]:
        if band := loop.compression * signal.std():
            moved = np.diff(signal // band) != 0
            kept = np.flatnonzero(np.r_[True, moved] | np.r_[moved, True])
            signal[:] = np.interp(np.arange(len(signal)), kept, signal[kept])
    return pd.DataFrame(rows, columns=["pv", "op", "sp", "valve"])
