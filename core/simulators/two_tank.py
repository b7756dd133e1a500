"""The two-tank benchmark: a pump under PI control fills tank 1, an on-off valve passes water to tank 2."""

from collections import deque
from collections.abc import Mapping
from math import copysign, sqrt

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats, TagInfo
from plantwatch.core.simulators.base import Scenario
from plantwatch.core.states import NORMAL, RECOVERING

AREA = 0.0154  # m², each tank
HEIGHT = 0.6  # m
VALVE_COEFFICIENT = 1.5938e-4  # m^2.5/s, between the tanks
OUTLET_COEFFICIENT = 1.5964e-4  # m^2.5/s
PUMP_LIMIT = 0.01  # m³/s
SET_POINT = 0.5  # m, tank 1
GAIN, INTEGRAL_GAIN = 1e-3, 5e-6  # m²/s, m²/s²
OPEN_AT, SHUT_AT = 0.09, 0.11  # m, tank 2
LEAK = 1e-4  # m³/s
PRESSURE_PER_METRE = 9810.0  # Pa/m
REPLAY_DELAY_S = 50

# What the plant keeps to in normal operation. After an event it is recovering until it has kept to
# all three for one cycle of the valve. The controller's integral is the last to come back.
USUAL_LEVEL_1 = (0.485, 0.515)
USUAL_LEVEL_2 = (0.086, 0.114)
USUAL_INTEGRAL = (5.015e-5, 5.058e-5)
CYCLE_S = 14

# Every signal, with the amplitude of its uniform noise.
SIGNALS = {
    TagInfo("Qp", "m³/s", "Pump flow into tank 1"): 1e-7,
    TagInfo("l1", "m", "Level in tank 1"): 5e-4,
    TagInfo("l2", "m", "Level in tank 2"): 3e-4,
    TagInfo("Qo", "m³/s", "Outflow to the consumers"): 1e-6,
    TagInfo("Up", "m³/s", "Output of the level controller"): 1e-7,
    TagInfo("Ub", "", "Command to the valve between the tanks (1 is open)"): 0.0,
    TagInfo("P1", "Pa", "Pressure at the bottom of tank 1"): 4.905,
    TagInfo("P2", "Pa", "Pressure at the bottom of tank 2"): 2.943,
    TagInfo("Qf1", "m³/s", "Flow lost from tank 1"): 1e-6,
    TagInfo("Qf2", "m³/s", "Flow lost from tank 2"): 1e-6,
}
# Positions in SIGNALS. The paper's set meters the leaks themselves, which no real plant does.
VARIABLES = {"instruments": [0, 1, 2, 3, 4, 5, 6, 7], "paper": [0, 1, 2, 3, 8, 9]}

SCENARIOS = {
    "F-1": Scenario("Leak in tank 1", "fault"),
    "A-1": Scenario("Theft from tank 1, hidden by a false level", "attack"),
    "F-2": Scenario("Leak in tank 2", "fault"),
    "A-2": Scenario("Theft from tank 1, hidden by replayed readings", "attack"),
    "F-3": Scenario("Pump stopped", "fault"),
    "F-4": Scenario("Valve stuck shut", "fault"),
    "F-5": Scenario("Valve stuck open", "fault"),
    "A-3": Scenario("False low level overfills tank 1", "attack"),
    "A-4": Scenario("False high level empties tank 2", "attack"),
    "A-5": Scenario("Theft from tank 2, hidden by a false level", "attack"),
}
SHORT_S, LONG_S = 40, 80
PAPER_SCENARIOS = ("F-1", "A-1", "F-2", "A-2")  # these are the short ones


def flow(h1: float, h2: float, gain_1: float, gain_2: float, valve: float) -> tuple[float, float]:
    """The levels one second later. The gains (m³/s) are what each tank gets from pump and leaks."""

    def rates(a: float, b: float) -> tuple[float, float]:
        across = VALVE_COEFFICIENT * valve * copysign(sqrt(abs(a - b)), a - b)
        return (gain_1 - across) / AREA, (gain_2 + across - OUTLET_COEFFICIENT * sqrt(max(b, 0.0))) / AREA

    # One Runge-Kutta step is exact enough, except where a square root is steep.
    steps = 1 if min(h2, h1 - h2) > 0.05 else 10
    dt = 1 / steps
    for _ in range(steps):
        a1, a2 = rates(h1, h2)
        b1, b2 = rates(h1 + dt / 2 * a1, h2 + dt / 2 * a2)
        c1, c2 = rates(h1 + dt / 2 * b1, h2 + dt / 2 * b2)
        d1, d2 = rates(h1 + dt * c1, h2 + dt * c2)
        h1 = min(max(h1 + dt / 6 * (a1 + 2 * b1 + 2 * c1 + d1), 0.0), HEIGHT)
        h2 = min(max(h2 + dt / 6 * (a2 + 2 * b2 + 2 * c2 + d2), 0.0), HEIGHT)
    return h1, h2


class TwoTank:
    """The plant with its controllers and instruments, a second at a time.

    `variables` is "instruments" or "paper". `start` is "settled" (somewhere in the normal cycle),
    "warm" (both levels at their set points) or "cold" (empty tanks, as in the paper).
    """

    period_s = 1.0
    scenarios: Mapping[str, Scenario] = SCENARIOS

    def __init__(
        self, seed: int = 0, *, variables: str = "instruments", start: str = "settled", noise: bool = True
    ) -> None:
        if variables not in VARIABLES:
            raise InputError(f"The variables are 'instruments' or 'paper', not {variables!r}.")
        if start not in ("settled", "warm", "cold"):
            raise InputError(f"The start is 'settled', 'warm' or 'cold', not {start!r}.")
        self._shown = VARIABLES[variables]
        self.tags = tuple(list(SIGNALS)[position] for position in self._shown)
        self._random = np.random.default_rng(seed)
        self._amplitudes = np.array(list(SIGNALS.values())) * noise

        self.levels = (0.0, 0.0) if start == "cold" else (SET_POINT, 0.1)
        self._integral = 0.0 if start == "cold" else OUTLET_COEFFICIENT * sqrt(0.1)
        self._pump, self._valve = 0.0, 1.0
        self._recorded: deque[tuple[float, float, float, float]] = deque(maxlen=REPLAY_DELAY_S)
        self._event = NORMAL
        self._remaining_s = 0
        self._hidden = 0.0  # m, how far an attacker has moved a level reading
        self._unsettled_s = 0
        self._read_and_control(0.0, 0.0)
        if start == "settled":
            for _ in range(self._random.integers(200, 300)):
                self.step()

    def inject(self, scenario: str, size: float | None = None) -> None:
        """Start a scenario with the next step, in place of any other. "normal" ends the current one."""
        if scenario != NORMAL and scenario not in SCENARIOS:
            raise InputError(
                f"The two tanks have no scenario {scenario!r}. Choose from {', '.join(SCENARIOS)}."
            )
        if size is not None:
            raise InputError("The scenarios of the two tanks have no size.")
        self._event, self._hidden = scenario, 0.0
        self._remaining_s = SHORT_S if scenario in PAPER_SCENARIOS else LONG_S

    def step(self) -> tuple[Floats, str]:
        """Advance by a second. Gives the readings (tags,) and the name of the true state."""
        if self._remaining_s == 0:
            self._event = NORMAL
        self._remaining_s -= 1
        event = self._event
        lost_1 = LEAK if event in ("F-1", "A-1", "A-2") else 0.0
        lost_2 = LEAK if event in ("F-2", "A-5") else 0.0
        pump = 0.0 if event == "F-3" else self._pump
        valve = 0.0 if event == "F-4" else 1.0 if event == "F-5" else self._valve
        self.levels = flow(*self.levels, pump - lost_1, -lost_2, valve)
        return self._read_and_control(lost_1, lost_2)[self._shown], self._truth()

    def _read_and_control(self, lost_1: float, lost_2: float) -> Floats:
        """Take all SIGNALS, and set pump and valve from the levels as they were read."""
        noise = (2 * self._random.random(len(SIGNALS)) - 1) * self._amplitudes
        _, n1, n2, _, _, _, n3, n4, _, _ = noise.tolist()
        h1, h2 = self.levels
        outflow = OUTLET_COEFFICIENT * sqrt(h2)
        honest = h1 + n1, h2 + n2, PRESSURE_PER_METRE * h1 + n3, PRESSURE_PER_METRE * h2 + n4
        l1, l2, p1, p2 = read = self._tamper(honest, outflow)
        self._recorded.append(read)

        self._integral += INTEGRAL_GAIN * (SET_POINT - l1)
        demand = GAIN * (SET_POINT - l1) + self._integral
        self._pump = min(max(demand, 0.0), PUMP_LIMIT)
        self._valve = 0.0 if l2 >= SHUT_AT else 1.0 if l2 <= OPEN_AT else self._valve

        pumped = 0.0 if self._event == "F-3" else self._pump
        signals = noise + np.array([pumped, 0, 0, outflow, demand, self._valve, 0, 0, lost_1, lost_2])
        signals[1], signals[2], signals[6], signals[7] = l1, l2, p1, p2
        return signals

    def _tamper(
        self, honest: tuple[float, float, float, float], outflow: float
    ) -> tuple[float, float, float, float]:
        """The two levels and two pressures as the current attack, if any, reports them."""
        l1, l2, p1, p2 = honest
        if self._event == "A-2":
            return self._recorded[0]
        if self._event in ("A-1", "A-3"):
            self._hidden += (LEAK if self._event == "A-1" else -LEAK) / AREA
            return l1 + self._hidden, l2, p1, p2
        if self._event in ("A-4", "A-5"):
            self._hidden += (LEAK if self._event == "A-5" else outflow) / AREA
            return l1, l2 + self._hidden, p1, p2
        return honest

    def _truth(self) -> str:
        if self._event != NORMAL:
            self._unsettled_s = CYCLE_S
            return self._event
        if not self._unsettled_s:
            return NORMAL
        usual = zip(
            (*self.levels, self._integral), (USUAL_LEVEL_1, USUAL_LEVEL_2, USUAL_INTEGRAL), strict=True
        )
        settled = all(low <= value <= high for value, (low, high) in usual)
        self._unsettled_s = self._unsettled_s - 1 if settled else CYCLE_S
        return RECOVERING
