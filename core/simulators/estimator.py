"""The reactor's constrained extended Kalman filter."""

from functools import cache

import casadi as ca
import numpy as np

from plantwatch.core.samples import Floats
from plantwatch.core.simulators.van_de_vusse import Conditions, advance, on_arrays, quadratic_program

# In the order CA, CB, T, Tk, CAin. The feed concentration is a random walk and is not measured.
LOWEST = np.array([0.0, 0.0, 50.0, 50.0, 0.1])
HIGHEST = np.array([4.0, 3.0, 200.0, 200.0, 6.1])
INITIAL_VARIANCE = 1000.0
PROCESS_VARIANCES = np.array([3e-6, 5e-6, 1e-3, 1e-3, 1e-3])
READING_VARIANCES = np.array([3e-2, 5e-3, 0.3, 0.8])


class Estimator:
    """Estimates (CA, CB, T, Tk, CAin) from commands and readings."""

    def __init__(self, estimate: Floats) -> None:
        self.estimate = np.array(estimate, dtype=float)
        self._covariance: Floats = INITIAL_VARIANCE * np.eye(5).ravel()
        self._update = on_arrays(_update())
        self._nearest_inside = on_arrays(_nearest_inside())

    def step(self, command: Floats, readings: Floats) -> Floats:
        """Take in the readings (CA, CB, T, Tk) that followed a command. Gives what was predicted for them."""
        estimate, self._covariance, predicted = self._update(
            self.estimate, self._covariance, command, readings
        )
        if ((estimate < LOWEST) | (estimate > HIGHEST)).any():
            [estimate] = self._nearest_inside(estimate, self._covariance)
        self.estimate = estimate
        return predicted


@cache
def _update() -> ca.Function:
    estimate, covariance = ca.SX.sym("estimate", 5), ca.SX.sym("covariance", 5, 5)
    command, readings = ca.SX.sym("command", 2), ca.SX.sym("readings", 4)
    predicted = ca.vertcat(advance(estimate[:4], command, Conditions(estimate[4]), substeps=2), estimate[4])
    transition = ca.jacobian(predicted, estimate)
    spread = transition @ covariance @ transition.T + ca.diag(PROCESS_VARIANCES)
    gain = ca.solve(spread[:4, :4] + ca.diag(READING_VARIANCES), spread[:4, :]).T
    # Joseph's form keeps the covariance symmetric and positive.
    kept = ca.SX.eye(5) - ca.horzcat(gain, ca.SX(5, 1))
    return ca.Function(
        "update",
        [estimate, covariance, command, readings],
        [
            predicted + gain @ (readings - predicted[:4]),
            ca.densify(kept @ spread @ kept.T + gain @ ca.diag(READING_VARIANCES) @ gain.T),
            predicted[:4],
        ],
    )


@cache
def _nearest_inside() -> ca.Function:
    """The point within the bounds that is nearest to an estimate, as measured by its inverse covariance."""
    estimate, covariance = ca.MX.sym("estimate", 5), ca.MX.sym("covariance", 5, 5)
    solve = quadratic_program(5, 0)
    shift = solve(h=ca.inv(covariance, "qr"), lbx=LOWEST - estimate, ubx=HIGHEST - estimate)["x"]
    return ca.Function(
        "nearest", [estimate, covariance], [ca.fmin(ca.fmax(estimate + shift, LOWEST), HIGHEST)]
    )
