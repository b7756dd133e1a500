"""The reactor's closed loop against do-mpc with IPOPT.

Both solve the same problem on the same noise. Only the controller differs, so do-mpc gets our fast plant
and estimator for free.
"""

import time
import warnings
from collections.abc import Iterator

import casadi as ca
import numpy as np

from benchmarks.speed.measuring import Figure, Setup
from plantwatch.core.simulators import nmpc
from plantwatch.core.simulators.reactor import Reactor
from plantwatch.core.simulators.van_de_vusse import PERIOD_H, Conditions, advance


class DoMpcController:
    def __init__(self, command, state):
        import do_mpc

        model = do_mpc.model.Model("discrete")
        x, u = model.set_variable("_x", "x", (4, 1)), model.set_variable("_u", "u", (2, 1))
        model.set_rhs("x", advance(x, u, Conditions(model.set_variable("_p", "feed")), substeps=1))
        model.setup()

        predicted, moves = nmpc.HORIZONS
        self.mpc = mpc = do_mpc.controller.MPC(model)
        mpc.set_param(n_horizon=predicted, t_step=PERIOD_H, store_lagr_multiplier=False)
        mpc.settings.supress_ipopt_output()
        errors = ca.dot(nmpc.ERROR_WEIGHTS, (model.x["x"][1:3] - nmpc.SET_POINTS) ** 2)
        mpc.set_objective(mterm=errors, lterm=errors)
        mpc.set_rterm(u=nmpc.MOVE_WEIGHTS)
        mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = (
            nmpc.LOWEST_INPUTS,
            nmpc.HIGHEST_INPUTS,
        )
        self.parameters = mpc.get_p_template(1)
        mpc.set_p_fun(lambda _: self.parameters)

        mpc.prepare_nlp()
        before = mpc.opt_p["_u_prev"]
        for sample in range(predicted):
            largest = nmpc.LARGEST_MOVES * (sample < moves)
            mpc.nlp_cons.append(mpc.opt_x["_u", sample, 0] - before)
            mpc.nlp_cons_lb.append(-largest)
            mpc.nlp_cons_ub.append(largest)
            before = mpc.opt_x["_u", sample, 0]
        mpc.create_nlp()
        mpc.x0, mpc.u0 = state, command
        mpc.set_initial_guess()

    def step(self, estimate):
        self.parameters["_p", 0] = estimate[4]
        return self.mpc.make_step(estimate[:4]).ravel()


def measure(setup: Setup) -> Iterator[Figure]:
    rows, ours, theirs = setup.size(50, 5), Reactor(0), Reactor(0)
    with warnings.catch_warnings(action="ignore"):  # do-mpc's, about its optional features
        theirs.controller = DoMpcController(ours.controller.command, ours.state)
    product, milliseconds = np.empty((2, rows)), []
    for side, reactor in enumerate((ours, theirs)):
        began = time.process_time()
        for row in range(rows):
            reactor.step()
            product[side, row] = reactor.state[1]
        milliseconds.append(1000 * (time.process_time() - began) / rows)
    size, gap = f"{rows:,} steps", np.sqrt(np.mean((product[0] - product[1]) ** 2))
    yield Figure("A step of the closed loop", size, milliseconds[0], "CPU ms", milliseconds[1], times=25)
    yield Figure("The gap between the two in CB", size, float(gap), "mol/L, RMS")
