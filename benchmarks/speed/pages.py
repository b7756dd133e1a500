"""In Chromium: from launch to the first live picture, and opening each page of a plant with a long past.

A page counts as open, at its first visit, once its callbacks have answered and its graphs or cards are drawn.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from benchmarks.speed import servers
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.past import DAYS, add_past
from plantwatch.components.shared.frame import PAGE
from plantwatch.core.service.plants import demos
from plantwatch.core.service.workspace import Workspace
from tests.support.browser import chromium

PATIENCE_MS = 120_000
LAUNCHES = 5
JUDGED = "document.querySelector('[data-plot=trends]')?.data?.at(-1).text.includes('normal')"
"""For a browser: whether the band of states over the trends shows the model's word."""
PAGES = {
    "Overview": "/",
    "Monitor": "/plants/1",
    "Review": "/plants/1/review",
    "History": "/plants/1/history",
    "Event": "/events/1",
    "Data": "/plants/1/data",
    "Backtest": "/plants/1/backtest",
    "Models": "/plants/1/models",
    "Loops": "/plants/1/loops",
    "Settings": "/plants/1/settings",
    "Alarms": "/alarms",
    "Reports": "/reports",
    "Experiments": "/experiments",
    "Admin": "/admin",
}
DOWNLOADS = {
    "A report on the whole time": "/reports/period?plant=1&from={start}",
    "All events as CSV": "/plants/1/events.csv",
}
# Follows a link as dcc.Link does. Gives the milliseconds until the page is there, the callbacks that fill it
# have been answered, and its graphs are drawn. It has to stay so for 200 ms, which are not counted.
FOLLOW = """async ([path, id]) => {
  const page = document.getElementById(id), old = page.firstElementChild, plainFetch = fetch;
  let began = performance.now(), busyAt = began, unanswered = 0;
  window.fetch = (url, options) => {
    const causes = options?.body && JSON.parse(options.body).changedPropIds;
    if (!causes || causes[0]?.endsWith("-asked.data")) return plainFetch(url, options); // a poll
    unanswered++;
    return plainFetch(url, options).finally(() => unanswered--);
  };
  history.pushState({}, "", path);
  dispatchEvent(new CustomEvent("_dashprivate_pushstate"));
  const graphs = () => [...page.querySelectorAll(".dash-graph, [data-plot=trends]")];
  const awaitsCards = () => page.querySelector(".overview:not([data-plants])");
  const drawn = () => graphs().every((g) => g.querySelector(".main-svg")) && !awaitsCards();
  while (performance.now() - busyAt < 200) {
    const before = performance.now(), busy = unanswered || page.firstElementChild === old || !drawn();
    await new Promise(requestAnimationFrame);
    if (busy || performance.now() - before > 50) busyAt = performance.now(); // a long frame is drawing
  }
  window.fetch = plainFetch;
  return busyAt - began;
}"""


def launch(setup: Setup) -> Iterator[Figure]:
    """Medians of launches that take turns, each in a browser with an empty cache.

    A first start has an empty workspace and nothing compiled, and shows its demo plants before they have
    a model. A later one has them trained, and also a plant with a past.
    """
    used = setup.folder / "used"
    with Workspace(used) as workspace:
        demos.add_once(workspace)
        size = add_past(workspace, setup)
    with chromium() as browser:

        def seconds(server, path: str, *pictures: str) -> Iterator[float]:
            with browser.new_context() as context:
                page, began = context.new_page(), time.perf_counter()
                with server as (address, _):
                    page.goto(address + path)
                    for picture in pictures:
                        page.wait_for_function(picture, timeout=PATIENCE_MS)
                        yield time.perf_counter() - began

        def one_of_each(new: Path) -> list[float]:
            first = servers.plantwatch(new / "workspace", NUMBA_CACHE_DIR=str(new / "compiled"))
            return [
                *seconds(servers.plain_dash(), "/", servers.DRAWN),
                *seconds(servers.plantwatch(used), "/plants/1", JUDGED),
                *(seconds(first, "/plants/1", servers.DRAWN, JUDGED) if setup.scale <= 1 else ()),
            ]

        rounds = [one_of_each(setup.folder / f"new-{number}") for number in range(setup.effort(LAUNCHES))]
    peer, later, *first = np.median(rounds, axis=0).tolist()
    if first:
        yield Figure("First start to live picture", "an empty workspace", first[0], "s", peer, times=1 / 1.5)
        yield Figure("First start to judged picture", "an empty workspace", first[1], "s", peer)
    yield Figure("Later start to judged picture", size, later, "s", peer, times=1 / 1.5)


def opening(setup: Setup) -> Iterator[Figure]:
    with Workspace(setup.folder) as workspace:
        size = add_past(workspace, setup)
    with servers.plantwatch(setup.folder) as (address, _), chromium() as browser:
        page = browser.new_page()
        page.goto(f"{address}/events/2")  # which loads Plotly
        page.wait_for_function(servers.DRAWN, timeout=PATIENCE_MS)
        for title, path in PAGES.items():
            yield Figure(title, size, open_page(page, path), "ms", most=1000)
        start = datetime.now(UTC) - timedelta(days=setup.size(DAYS))
        for title, path in DOWNLOADS.items():
            began = time.perf_counter()
            with urlopen(address + path.format(start=start.date())) as reply:
                reply.read()
            yield Figure(title, size, 1000 * (time.perf_counter() - began), "ms")


def open_page(page, path: str) -> float:
    """The milliseconds that it takes."""
    waited = page.evaluate(FOLLOW, [path, PAGE])
    if page.title().startswith(("Not available", "Not found")):
        raise RuntimeError(f"{path} cannot be shown.")
    return waited
