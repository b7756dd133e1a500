"""In Chromium: from launch to the first live picture, and opening each page of a plant with a long past.

A page counts as open, at its first visit, once its callbacks have answered and its graphs or cards are drawn.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from sqlalchemy import insert

from benchmarks.speed import servers
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.plants import add_recorded, call_normal, finish_jobs, related_tags
from plantwatch.components.shared.frame import PAGE
from plantwatch.core.samples import Block
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import Description, add_class
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import put_setting
from plantwatch.core.store.schema import Card, Event, Plant
from tests.support.browser import chromium

TAGS, PERIOD_S, DAY_ROWS, DAYS = 20, 10.0, 8640, 36.5
EVENT_ROWS, CARDS, CLASSES = 40, 50, 10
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
        size = _add_past(workspace, setup)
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
        size = _add_past(workspace, setup)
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


def _add_past(workspace: Workspace, setup: Setup) -> str:
    """A trained plant with its samples and events, a fifth of which await review. Gives the size in words."""
    days, events = setup.size(DAYS), setup.size(1000, 10)
    times = round(time.time() - days * 86_400, -1) + PERIOD_S * np.arange(days * DAY_ROWS)
    day = Block(times[:DAY_ROWS], related_tags(DAY_ROWS, TAGS))
    plant, recording = add_recorded(workspace, "Plant", day, PERIOD_S, "live")
    with workspace.store.write() as db:
        put_setting(db, "demos added", True)
        for seed, later in enumerate(np.split(times, days)[1:], 1):
            samples.append(db, recording.id, plant.tag_ids, Block(later, related_tags(DAY_ROWS, TAGS, seed)))
    call_normal(workspace, plant.id, recording.id, day.times[0], day.times[-1])
    finish_jobs(workspace)
    with workspace.store.write() as db:
        classes = [add_class(db, plant.id, Description(f"Fault {n}", "fault")).id for n in range(CLASSES)]
        cards = db.scalars(insert(Card).returning(Card.id), [{"plant_id": plant.id}] * CARDS).all()
        common = {"plant_id": plant.id, "recording_id": recording.id, "mode": "live", "open": False}
        common |= {
            "confidence": 0.9,
            "model_id": db.get(Plant, plant.id).model_id,
            "signature": [0.1] * 5 * TAGS,
        }
        common["evidence"] = [
            {"tag_id": tag, "weight": 0.1, "seen": 1, "expected": 2} for tag in plant.tag_ids[:10]
        ]
        rows = [
            common
            | {"start": start, "raised": start, "end": start + EVENT_ROWS * PERIOD_S}
            | {
                "class_id": classes[n % CLASSES] if n % 5 else None,
                "card_id": None if n % 5 else cards[n // 5 % CARDS],
            }
            for n, start in enumerate(np.linspace(times[500], times[-500], events).round(-1).tolist())
        ]
        db.execute(insert(Event), rows)
    return f"{days} days, {events:,} events"
