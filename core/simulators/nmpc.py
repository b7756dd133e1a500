"""The reactor's nonlinear model predictive controller.

It minimises the weighted squares of the predicted errors of CB and T and of its own moves. Each sample
takes two Gauss-Newton iterations from the previous plan, each one a small quadratic program in the moves.
"""

from functools import cache

import casadi as ca
import numpy as np

from plantwatch.core.samples import Floats
from plantwatch.core.simulators.van_de_vusse import Conditions, advance, on_arrays, quadratic_program

SET_POINTS = np.array([1.1, 140.0])  # CB, T
ERROR_WEIGHTS = np.array([5.0, 0.05])
MOVE_WEIGHTS = np.array([1e-5, 9e-3])  # F, q
LOWEST_INPUTS = np.array([10.0, -10.0])
HIGHEST_INPUTS = np.array([400.0, 0.0])
LARGEST_MOVES = np.array([50.0, 0.15])
HORIZONS = (40, 10)
"""How many samples are predicted, and how many moves are planned."""


class Controller:
    """Turns state estimates into commands (F, q)."""

    def __init__(self, command: Floats, horizons: tuple[int, int] = HORIZONS) -> None:
        self.command = np.array(command, dtype=float)
        self.horizons = horizons
        self.cost = np.nan
        self._plan: Floats = np.zeros(2 * horizons[1])
        self._improve = on_arrays(_iteration(*horizons))

    def step(self, estimate: Floats, iterations: int = 2) -> Floats:
        """The next command, given an estimate of (CA, CB, T, Tk, CAin)."""
        plan = self._plan
        for _ in range(iterations):
            plan, cost = self._improve(plan, estimate, self.command)
        self.cost = cost[0]
        self.command = (self.command + plan[:2] * LARGEST_MOVES).clip(LOWEST_INPUTS, HIGHEST_INPUTS)
        self._plan = np.append(plan[2:], (0.0, 0.0))
        return self.command


@cache
def _iteration(predicted: int, moves: int) -> ca.Function:
    """(plan, estimate, last command) → (a better plan, the cost of the given plan).

    A plan holds the moves of F and q in turn, as shares of the largest move.
    """
    plan, estimate, command = ca.MX.sym("plan", 2 * moves), ca.MX.sym("estimate", 5), ca.MX.sym("u", 2)
    residuals, jacobian = _residuals(predicted, moves)(plan, estimate, command)
    better = quadratic_program(2 * moves, 2 * moves)(
        h=jacobian.T @ jacobian,
        g=jacobian.T @ (residuals - jacobian @ plan),
        a=np.kron(np.tri(moves), np.eye(2)),  # moves add up to inputs
        lba=ca.repmat((LOWEST_INPUTS - command) / LARGEST_MOVES, moves),
        uba=ca.repmat((HIGHEST_INPUTS - command) / LARGEST_MOVES, moves),
        lbx=-1,
        ubx=1,
    )["x"]
    return ca.Function("nmpc", [plan, estimate, command], [better, ca.sumsqr(residuals)])


def _residuals(predicted: int, moves: int) -> ca.Function:
    """(plan, estimate, last command) → (the terms whose squares make the cost, their Jacobian)."""
    state, inputs, feed = ca.SX.sym("x", 4), ca.SX.sym("u", 2), ca.SX.sym("feed")
    later = advance(state, inputs, Conditions(feed), substeps=1)
    predict = ca.Function(
        "predict",
        [state, inputs, feed],
        [later, ca.jacobian(later, state), ca.jacobian(later, inputs)],
        {"cse": True},
    )

    plan, estimate, command = ca.SX.sym("plan", 2 * moves), ca.SX.sym("estimate", 5), ca.SX.sym("u", 2)
    scaled_moves = plan * np.tile(LARGEST_MOVES * np.sqrt(MOVE_WEIGHTS), moves)
    residuals, rows = [scaled_moves], [ca.jacobian(scaled_moves, plan)]
    state, inputs, sensitivity = estimate[:4], command, ca.SX(4, 2 * moves)
    for sample in range(predicted):
        if sample < moves:
            inputs = inputs + plan[2 * sample : 2 * sample + 2] * LARGEST_MOVES
            input_sensitivity = ca.jacobian(inputs, plan)
        state, by_state, by_inputs = predict(state, inputs, estimate[4])
        # Chaining the steps' own small Jacobians takes far fewer operations than differentiating the whole.
        sensitivity = by_state @ sensitivity + by_inputs @ input_sensitivity
        residuals.append((state[1:3] - SET_POINTS) * np.sqrt(ERROR_WEIGHTS))
        rows.append(ca.diag(np.sqrt(ERROR_WEIGHTS)) @ sensitivity[1:3, :])
    return ca.Function("residuals", [plan, estimate, command], [ca.vertcat(*residuals), ca.vertcat(*rows)])
