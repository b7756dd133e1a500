"""The equations of the van de Vusse reactor, in hours, litres, mol, kJ and °C.

The reactions are A → B → C and 2A → D. The state is (CA, CB, T, Tk): two concentrations and the
temperatures of reactor and jacket. The inputs are (F, q): feed flow over volume in 1/h, and heat duty
over the jacket's conductance in K. The functions take numbers or CasADi symbols.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from plantwatch.core.samples import Floats

PERIOD_H = 0.0025

K01 = K02 = 1.287e12  # 1/h
K03 = 9.043e9  # L/(mol·h)
E12, E3 = 9758.3, 8560.0  # K
DH1, DH2, DH3 = 4.2, -11.0, -41.85  # kJ/mol
DENSITY = 0.9342  # kg/L
CP = 3.01  # kJ/(kg·K)
CONDUCTANCE = 4032 * 0.215  # kJ/(h·K)
VOLUME = 10.01  # L
JACKET_CAPACITY = 5 * 2.0  # kJ/K


class Conditions(NamedTuple):
    """What the controller cannot set. The defaults are what its model assumes."""

    feed_concentration: Any = 5.1
    feed_temperature: Any = 130.0
    cp_factor: Any = 1.0
    k01_factor: Any = 1.0


def derivatives(state: Any, inputs: Any, conditions: Conditions) -> Any:
    """The state's change per hour."""
    a, b, temperature, jacket = (state[i] for i in range(4))
    flow, duty = inputs[0], inputs[1]
    coldness = 1 / (temperature + 273.15)
    arrhenius = ca.exp(-E12 * coldness)
    a_to_b = conditions.k01_factor * K01 * arrhenius * a
    b_to_c = K02 * arrhenius * b
    a_to_d = K03 * ca.exp(-E3 * coldness) * a**2
    heat = CONDUCTANCE / VOLUME * (jacket - temperature) - (a_to_b * DH1 + b_to_c * DH2 + a_to_d * DH3)
    return ca.vertcat(
        flow * (conditions.feed_concentration - a) - a_to_b - a_to_d,
        a_to_b - flow * b - b_to_c,
        flow * (conditions.feed_temperature - temperature) + heat / (DENSITY * CP * conditions.cp_factor),
        CONDUCTANCE / JACKET_CAPACITY * (duty + temperature - jacket),
    )


def advance(state: Any, inputs: Any, conditions: Conditions, substeps: int) -> Any:
    """The state one period later, by fourth-order Runge-Kutta."""
    h = PERIOD_H / substeps
    for _ in range(substeps):
        k1 = derivatives(state, inputs, conditions)
        k2 = derivatives(state + h / 2 * k1, inputs, conditions)
        k3 = derivatives(state + h / 2 * k2, inputs, conditions)
        k4 = derivatives(state + h * k3, inputs, conditions)
        state = state + h / 6 * (k1 + k4 + 2 * (k2 + k3))
    return state


def on_arrays(function: ca.Function) -> Callable[..., list[Floats]]:
    """A function of dense vectors, called through buffers. Converting types would cost more than the call."""
    buffer: Any  # its stubs ask for sizes that the calls do not take
    buffer, evaluate = function.buffer()
    arguments = [np.zeros(function.nnz_in(i)) for i in range(function.n_in())]
    results = [np.zeros(function.nnz_out(i)) for i in range(function.n_out())]
    for i, argument in enumerate(arguments):
        buffer.set_arg(i, argument.data)
    for i, result in enumerate(results):
        buffer.set_res(i, result.data)

    def call(*values: Any) -> list[Floats]:
        for argument, value in zip(arguments, values, strict=True):
            argument[:] = value
        evaluate()
        if buffer.ret():
            raise ArithmeticError(f"{function.name()} failed")
        return [result.copy() for result in results]

    return call


def quadratic_program(unknowns: int, constraints: int) -> ca.Function:
    """A solver for a small dense problem: the least of x'hx/2 + g'x within bounds on x and on a·x."""
    shapes = {"h": ca.Sparsity.dense(unknowns, unknowns), "a": ca.Sparsity.dense(constraints, unknowns)}
    return ca.conic("program", "daqp", shapes, {"error_on_fail": False})
