"""In Chromium: opening the pages of a whole site, while its plants run and after all have lost their data.

The plants and their messages are those of `site`, in areas of fifty. `--scale 10` makes them 1,000.
Each figure is the median of a few visits, timed as in `pages`.
"""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from sqlalchemy import select

from benchmarks.speed import servers, site
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.pages import open_page
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import put_setting
from plantwatch.core.store.schema import Plant
from tests.support.broker import Broker, wait_for
from tests.support.browser import chromium

PAGES = {
    "Overview": "/",
    "Monitor": "/plants/1",
    "Alarms": "/alarms",
    "Fleet": "/fleet",
    "Reports": "/reports",
}
AREA_PLANTS, VISITS, PATIENCE_S = 50, 3, 300


def measure(setup: Setup) -> Iterator[Figure]:
    count = setup.size(100, 2)
    with Broker(setup.folder) as broker:
        _add_site(setup, count, broker.url)
        with servers.plantwatch(setup.folder / "site") as (address, _), chromium() as browser:
            page = browser.new_page(base_url=address)
            page.goto("/admin")

            def all_run() -> bool:
                states = [plant["state"][1] for plant in page.request.get("/overview.json").json()]
                time.sleep(1)
                return len(states) == count and not {"stale", "starting"} & set(states)

            def figures(size: str) -> Iterator[Figure]:
                rounds = [[open_page(page, path) for path in PAGES.values()] for _ in range(VISITS)]
                for title, waits in zip(PAGES, zip(*rounds, strict=True), strict=True):
                    yield Figure(title, size, median(waits), "ms", most=1000)

            with _publishing(broker.port, count):
                wait_for(all_run, PATIENCE_S)
                yield from figures(f"{count:,} plants running")
            banner = page.locator(".alarms-totals", has_text=f"{count} live")
            banner.wait_for(timeout=1000 * PATIENCE_S)
            yield from figures(f"{count:,} plants in alarm")


def _add_site(setup: Setup, count: int, url: str) -> None:
    with Workspace(setup.folder / "site") as workspace:
        site.add_plants(workspace, count, url, by_tag=False)
        with workspace.store.write() as db:
            put_setting(db, "demos added", True)
            for plant in db.scalars(select(Plant)):
                plant.area = f"Area {plant.id // AREA_PLANTS}"


@contextmanager
def _publishing(port: int, count: int) -> Iterator[None]:
    arguments = port, count, False, round(time.time()), PATIENCE_S
    publisher = multiprocessing.get_context("spawn").Process(target=site.publish, args=arguments)
    publisher.start()
    try:
        yield
    finally:
        publisher.kill()
        publisher.join()
