"""The memory of the server and of a tab while the two tanks run for days, with a fault every hour or so.

The figures are resident memory, and the tab's heap after a collection, as medians over quarters of the run.
"""

import time
from collections.abc import Iterator
from itertools import cycle

import numpy as np
import psutil

from benchmarks.speed import servers
from benchmarks.speed.measuring import Figure, Setup
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.pace import FASTEST
from tests.support.broker import wait_for
from tests.support.browser import chromium, serving
from tests.support.plants import add_two_tanks

WEEK_ROWS = 7 * 86_400
FAULT_ROWS = 4000
SCENARIOS = ("F-1", "F-2", "A-1", "F-5")
READINGS = 12
LEVEL_MB = 5
"""The most that the second half may add."""
# The tab asks and draws as fast as it can, and counts its requests.
HURRY = """{
  const { fetch, setInterval, setTimeout } = window;
  window.setTimeout = (work, ms, ...rest) => setTimeout(work, ms / 20, ...rest);
  window.setInterval = (work, ms, ...rest) => setInterval(work, ms / 20, ...rest);
  window.fetch = (...request) => ((window.requests = (window.requests ?? 0) + 1), fetch(...request));
}"""


def measure(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(WEEK_ROWS // 10, 6000)
    with Workspace(setup.folder) as workspace:
        plant_id = add_two_tanks(workspace)
        with (
            Service(workspace, with_demos=False) as service,
            serving(service) as address,
            chromium() as browser,
        ):
            page = browser.new_page()
            page.add_init_script(HURRY)
            page.goto(f"{address}/plants/{plant_id}")
            page.wait_for_function(servers.DRAWN)
            stream = wait_for(lambda: service.monitoring.streams.get(plant_id))
            readings = np.array(list(_run(service, stream, page, rows)))
            size = f"{rows / 86_400:.1f} days, {page.evaluate('requests'):,} requests"
    second, last = np.median(np.split(readings, 4)[1::2], axis=1)
    for name, before, after in zip(("The server's memory", "The tab's heap"), second, last, strict=True):
        yield Figure(f"{name} at the end", size, after, "MB")
        yield Figure(f"{name}, last quarter less second", size, after - before, "MB", most=LEVEL_MB)


def _run(service: Service, stream, page, rows: int) -> Iterator[tuple[float, float]]:
    """Megabytes of the server and the tab, at even steps of plant time."""
    tab, scenarios, next_fault = page.context.new_cdp_session(page), cycle(SCENARIOS), FAULT_ROWS
    stream.set_speed(FASTEST)
    for reading in range(1, READINGS + 1):
        while stream.rows < rows * reading / READINGS:
            if stream.snapshot.problem:
                raise RuntimeError(stream.snapshot.problem)
            if stream.rows >= next_fault:
                stream.inject(next(scenarios))
                next_fault += FAULT_ROWS
            service.monitoring.tick()  # more often than the service's own thread does
            time.sleep(0.02)
        tab.send("HeapProfiler.collectGarbage")
        heap = tab.send("Runtime.getHeapUsage")
        in_tab = heap["usedSize"] + heap.get("embedderHeapUsedSize", 0) + heap.get("backingStorageSize", 0)
        yield psutil.Process().memory_info().rss / 1e6, in_tab / 1e6
