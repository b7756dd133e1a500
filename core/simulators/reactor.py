"""The van de Vusse reactor in closed loop: controller, valve, plant, instruments and estimator."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats, TagInfo
from plantwatch.core.simulators.base import Scenario
from plantwatch.core.simulators.estimator import Estimator
from plantwatch.core.simulators.nmpc import HIGHEST_INPUTS, HORIZONS, LOWEST_INPUTS, Controller
from plantwatch.core.simulators.van_de_vusse import PERIOD_H, Conditions, advance, on_arrays
from plantwatch.core.states import NORMAL, RECOVERING

Size = float | tuple[int, int]
"""A fault's size. That of "tuning" may also be both horizons: samples predicted and moves planned."""

TAGS = (
    TagInfo("CB", "mol/L", "Concentration of the product B"),
    TagInfo("T", "°C", "Reactor temperature"),
    TagInfo("F", "1/h", "Commanded feed flow over volume"),
    TagInfo("q", "K", "Commanded heat duty over the jacket's conductance"),
    TagInfo("CA", "mol/L", "Concentration of the reagent A"),
    TagInfo("Tk", "°C", "Jacket temperature"),
    TagInfo("CB_error", "mol/L", "Prediction error of CB"),
    TagInfo("T_error", "K", "Prediction error of T"),
    TagInfo("CA_error", "mol/L", "Prediction error of CA"),
    TagInfo("Tk_error", "K", "Prediction error of Tk"),
    TagInfo("CAin_estimate", "mol/L", "Estimated concentration of A in the feed"),
    TagInfo("F_meter", "1/h", "Metered feed flow over volume"),
)


class _Fault(NamedTuple):
    title: str
    size_title: str
    sizes: tuple[float, ...]
    usual: float
    least: float
    most: float


_FAULTS = {
    "stiction": _Fault("Sticking feed valve", "Dead band, % of range", tuple(range(1, 11)), 5, 0.1, 50),
    "tuning": _Fault("Horizons too short", "Samples predicted", (1, 2, 3, 4, 5), 3, 1, HORIZONS[0]),
    "cp-mismatch": _Fault(
        "Heat capacity differs from the model",
        "Times the model's Cp",
        (0.25, 0.3, 0.5, 0.75, 0.8, 1.2, 1.25, 2, 3, 4),
        *(0.5, 0.2, 10),
    ),
    "k01-mismatch": _Fault(
        "Reaction rate differs from the model",
        "Times the model's k01",
        (0.5, 0.6, 0.7, 0.9, 0.95, 1.05, 1.1, 1.5, 1.75, 2),
        *(0.7, 0.1, 10),
    ),
    "cold-feed": _Fault("Feed arrives cold", "Drop, K", (10, 20, 30), 20, 0.1, 50),
    "sensor-bias": _Fault("Jacket thermometer reads high", "Bias, K", (10, 20, 30), 20, 0.1, 50),
}
SCENARIOS = {
    name: Scenario(fault.title, "fault", lasting=True, sizes=fault.sizes, size_title=fault.size_title)
    for name, fault in _FAULTS.items()
}

STEADY_STATE = np.array([2.442164, 1.107269, 139.974893, 139.974893])
STEADY_COMMAND = np.array([85.5918, 0.0])
NOISE = np.array([0.02, 0.05, 0.02, 0.02, 0.01])
"""As shares of the reading: CA, CB, T, Tk and the flow meter."""
FEED_SPREAD = 0.02
FEED_SAMPLES = 80
"""The feed concentration is drawn anew after so many samples."""
WARM_UP_SAMPLES = 50
RECOVERY_SAMPLES = 100


class Reactor:
    """The second demo plant. One fault acts at a time, until another one or "normal" is injected."""

    period_s = PERIOD_H * 3600
    scenarios: Mapping[str, Scenario] = SCENARIOS

    def __init__(self, seed: int = 0, flow_meter: bool = True) -> None:
        self.tags = TAGS if flow_meter else TAGS[:-1]
        self.state = STEADY_STATE
        """The true (CA, CB, T, Tk)."""
        self.controller = Controller(STEADY_COMMAND)
        self._estimator = Estimator(np.append(STEADY_STATE, Conditions().feed_concentration))
        self._advance = on_arrays(_plant())
        self._random = np.random.default_rng(seed)
        self._flow = STEADY_COMMAND[0]
        self._feed = Conditions().feed_concentration
        self._fault: dict[str, float] = {}
        self._samples = self._recovered_at = 0
        for _ in range(WARM_UP_SAMPLES):
            self.step()

    def inject(self, scenario: str, size: Size | None = None) -> None:
        """Start a fault with the next step, at its usual size unless told. "normal" repairs it."""
        fault, horizons = {}, HORIZONS
        if scenario != NORMAL:
            fault = {scenario: _checked_size(scenario, size)}
        if scenario == "tuning":
            predicted = round(fault[scenario])
            horizons = (predicted, int(size[1]) if isinstance(size, tuple) else min(predicted, 2))
        if horizons != self.controller.horizons:
            self.controller = Controller(self.controller.command, horizons)
        if self._fault:
            self._recovered_at = self._samples + RECOVERY_SAMPLES
        self._fault = fault

    def step(self) -> tuple[Floats, str]:
        """Advance by one period. Gives the readings (tags,) and the name of the true state."""
        nominal, fault = Conditions(), self._fault
        if self._samples % FEED_SAMPLES == 0:
            self._feed = nominal.feed_concentration * (1 + FEED_SPREAD * self._random.normal())
        conditions = Conditions(
            self._feed,
            nominal.feed_temperature - fault.get("cold-feed", 0),
            fault.get("cp-mismatch", 1),
            fault.get("k01-mismatch", 1),
        )

        flow, duty = command = self.controller.step(self._estimator.estimate)
        if abs(flow - self._flow) >= fault.get("stiction", 0) / 100 * (HIGHEST_INPUTS[0] - LOWEST_INPUTS[0]):
            self._flow = flow
        [self.state] = self._advance(self.state, (self._flow, duty), conditions)
        readings = np.append(self.state, self._flow) * (1 + NOISE * self._random.normal(size=len(NOISE)))
        readings[3] += fault.get("sensor-bias", 0)
        errors = readings[:4] - self._estimator.step(command, readings[:4])

        a, b, temperature, jacket, meter = readings
        feed = self._estimator.estimate[4]
        row = np.array([b, temperature, flow, duty, a, jacket, *errors[[1, 2, 0, 3]], feed, meter])
        self._samples += 1
        healthy = NORMAL if self._samples > self._recovered_at else RECOVERING
        return row[: len(self.tags)], next(iter(fault), healthy)


def _checked_size(scenario: str, size: Size | None) -> float:
    if scenario not in _FAULTS:
        raise InputError(
            f"The reactor has no scenario {scenario!r}. Choose from: normal, {', '.join(_FAULTS)}."
        )
    fault = _FAULTS[scenario]
    if size is None:
        return fault.usual
    if scenario == "tuning" and isinstance(size, tuple) and len(size) == 2:
        size, moves = size
        if moves not in range(1, round(_checked_size(scenario, size)) + 1):
            raise InputError(f"The controller can plan from 1 to {size} moves, not {moves!r}.")
    if not isinstance(size, int | float | np.number) or not fault.least <= size <= fault.most:
        span = f"from {fault.least} to {fault.most}"
        raise InputError(f"The size of {scenario} ({fault.size_title}) must be {span}, not {size!r}.")
    return float(size)


@cache
def _plant() -> ca.Function:
    state, inputs, conditions = ca.SX.sym("x", 4), ca.SX.sym("u", 2), ca.SX.sym("conditions", 4)
    later = advance(state, inputs, Conditions(*ca.vertsplit(conditions)), substeps=8)
    return ca.Function("plant", [state, inputs, conditions], [later])
