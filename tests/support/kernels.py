"""Puts data of every layout and type through the compiled loops."""

import sys

import numpy as np
from numba.extending import is_jitted

from plantwatch import Monitor, simulate


def layouts_compiled(folder):
    """By kernel, the types of the arguments that it has been compiled for."""
    runs = [simulate("two-tank", scenario, seed=1) for scenario in ("normal", "F-1", "F-2")]
    for method in "default", "paper":
        fitted = Monitor(method).fit(runs, [run["label"] for run in runs])
        fitted.save(folder / method)
        frame = simulate("two-tank", "A-1", seed=2)[fitted.tags]
        frame.iloc[50:53, 0], frame.iloc[80, 1] = np.nan, 1e6
        for monitor in fitted, Monitor.load(folder / method):
            monitor.events(frame), monitor.boundary(), monitor.predict(frame.astype("float32"))
            monitor.step(frame.iloc[0]), monitor.explain(frame, 100, 200)
            watch = monitor.watch()
            watch.push(frame.to_numpy()[::2])
            monitor.watch(watch.snapshot()).push(np.asfortranarray(frame))
    modules = [module for name, module in sys.modules.items() if name.startswith("plantwatch.core.detection")]
    kernels = [each for module in modules for each in vars(module).values() if is_jitted(each)]
    return {each.__name__: list(map(str, each.signatures)) for each in kernels}
