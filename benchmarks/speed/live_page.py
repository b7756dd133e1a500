"""What an open Monitor page costs the server, beside a Dash app that rebuilds its figures on every tick.

A tab in Chromium shows which requests there are. Scripted browsers then make those requests, in their rhythm.
The CPU figure is the server's, less what it uses with no browser; bytes are those of the replies' bodies.
The peer has one browser, and no model, store or login.
"""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection
from operator import attrgetter
from urllib.parse import urlsplit

import numpy as np
import psutil

from benchmarks.speed import servers
from benchmarks.speed.measuring import Figure, Setup
from plantwatch.callbacks.monitor.monitor import UNPROMPTED_S
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import put_setting
from tests.support.browser import chromium
from tests.support.plants import add_two_tanks

SETTLING_S = 2
PEER_S = 2


@dataclass(frozen=True)
class Request:
    at_s: float
    path: str
    body: bytes | None


@dataclass
class Visit:
    waits: list[float] = field(default_factory=list)
    received: int = 0
    """The bytes of the replies' bodies."""
    row_times: list[float] = field(default_factory=list)


def measure(setup: Setup) -> Iterator[Figure]:
    browsers, seconds = setup.size(5, 2), setup.effort(8, 2)
    with Workspace(setup.folder) as workspace:
        add_two_tanks(workspace)
        with workspace.store.write() as db:
            put_setting(db, "demos added", True)
    with servers.plantwatch(setup.folder) as (address, server):
        cycle_s = setup.effort(UNPROMPTED_S, 2)  # in which each panel asks once
        requests = _recorded(f"{address}/plants/1", cycle_s)
        idle = _cpu_s(server, lambda: time.sleep(seconds / 2))[0] * 2
        busy, visits = _cpu_s(server, lambda: _crowd(address, requests, cycle_s, browsers, seconds))
    with servers.plain_dash() as (address, server):
        requests = _recorded(address, PEER_S)
        peer_cpu, (peer,) = _cpu_s(server, lambda: _crowd(address, requests, PEER_S, 1, PEER_S))

    size, shared = f"{browsers} browsers", browsers * seconds
    received = sum(visit.received for visit in visits)
    yield Figure(
        "Server CPU a browser",
        size,
        1000 * (busy - idle) / shared,
        "ms a second",
        1000 * peer_cpu / PEER_S,
        times=10,
    )
    yield Figure(
        "Sent to a browser", size, received / shared, "bytes a second", peer.received / PEER_S, times=50
    )
    waits = [wait for visit in visits for wait in visit.waits]
    yield Figure(
        "Wait for a reply, p95",
        size,
        1000 * np.percentile(waits, 95),
        "ms",
        1000 * np.percentile(peer.waits, 95),
    )
    behind = sum(max(visit.waits) > 1 or not (np.diff(visit.row_times) == 1).all() for visit in visits)
    yield Figure("Browsers that missed a row or waited 1 s", size, behind, "", most=0)


def _recorded(url: str, seconds: float) -> list[Request]:
    """Everything that a tab asks for once its page is drawn."""
    requests = []

    def note(request) -> None:
        path = urlsplit(request.url)._replace(scheme="", netloc="").geturl()
        requests.append(Request(time.monotonic() - began, path, request.post_data_buffer))

    with chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        page.wait_for_function(servers.DRAWN, timeout=120_000)
        page.wait_for_timeout(1000 * SETTLING_S)
        began = time.monotonic()
        page.on("request", note)
        page.wait_for_timeout(1000 * seconds)
    return [request for request in requests if request.at_s < seconds]


def _crowd(
    address: str, requests: list[Request], cycle_s: float, browsers: int, seconds: float
) -> list[Visit]:
    """Each browser enters the cycle of requests at another point."""
    began = time.monotonic()

    def visit(entry_s: float) -> Visit:
        own = sorted(
            (replace(r, at_s=(r.at_s - entry_s) % cycle_s) for r in requests), key=attrgetter("at_s")
        )
        return _visit(address, [request for request in own if request.at_s < seconds], began)

    with ThreadPoolExecutor(browsers) as crowd:
        visits = list(crowd.map(visit, np.linspace(0, cycle_s, browsers, endpoint=False)))
    time.sleep(max(began + seconds - time.monotonic(), 0))
    return visits


def _visit(address: str, requests: list[Request], began: float) -> Visit:
    """The feed's cursor moves on as in a tab."""
    connection, visit = HTTPConnection(urlsplit(address).netloc), Visit()
    for request in requests:
        time.sleep(max(began + request.at_s - time.monotonic(), 0))
        path, cursor, _ = request.path.partition("&after=")
        path = f"{path}{cursor}{visit.row_times[-1]}" if cursor and visit.row_times else request.path
        asked = time.perf_counter()
        connection.request(
            "POST" if request.body else "GET", path, request.body, {"Content-Type": "application/json"}
        )
        reply = connection.getresponse()
        body = reply.read()
        if reply.status >= 400:
            raise RuntimeError(f"{path} was answered with {reply.status}.")
        visit.waits.append(time.perf_counter() - asked)
        visit.received += len(body)
        if cursor:
            visit.row_times += [row[0] for row in json.loads(body).get("rows", [])]
    connection.close()
    return visit


def _cpu_s(server: psutil.Process, work):
    before = servers.cpu_s_of(server)
    result = work()
    return servers.cpu_s_of(server) - before, result
