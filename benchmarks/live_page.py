"""What the Monitor page costs the server, beside a Dash callback that rebuilds its figures on every tick.

python -m benchmarks.live_page
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import urlencode

import numpy as np
import plotly.graph_objects as go
from dash import Dash, Input, Output, html
from waitress import create_server

from plantwatch.app import THREADS, create_app
from plantwatch.callbacks.monitor_feed import SHOWN_ROWS
from plantwatch.core.service.knowledge import demos
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace

TICKS = 100
TICK_S = 0.5
BROWSERS = 50
CROWD_S = 10


class Browser:
    """Asks as assets/js/monitor.js does, for all eight tags."""

    def __init__(self, get):
        self.get, self.query, self.times = get, {"tag": list(range(1, 9))}, []

    def tick(self):
        body = self.get(f"/plants/1/feed?{urlencode(self.query, doseq=True)}")
        reply = json.loads(body)
        if "scene" in reply:
            self.query["epoch"] = reply["scene"]["epoch"]
        self.times += [row[0] for row in reply.get("rows", [])]
        self.query["after"] = self.times[-1]
        return len(body)


def rebuilding(feed):
    """The usual way: a graph per tag and one for the boundary. The boundary itself is computed once."""
    app, view = Dash("rebuilding"), feed.assessor.model.monitor.boundary()
    app.layout = html.Div()
    outputs = [{"id": f"graph-{number}", "property": "figure"} for number in range(len(feed.plant.tags) + 1)]

    @app.callback([Output(*output.values()) for output in outputs], Input("timer", "n_intervals"))
    def draw(_):
        tape = feed.tape[-SHOWN_ROWS:]
        times = tape.times.astype("datetime64[s]")
        marks = [go.Scatter(x=points[:, 0], y=points[:, 1]) for points in (view.points, tape.view[-60:])]
        boundary = go.Figure([go.Contour(x=view.x, y=view.y, z=view.novelty), *marks])
        return [*(go.Figure(go.Scatter(x=times, y=values)) for values in tape.values.T), boundary]

    call = {
        "output": next(iter(app.callback_map)),
        "outputs": outputs,
        "inputs": [{"id": "timer", "property": "n_intervals", "value": 1}],
    }
    client = app.server.test_client()
    return lambda: len(client.post("/_dash-update-component", json=call).data)


def cost(tick, feed):
    """CPU milliseconds and bytes of a tick that brings one new row."""
    tick()
    seconds = size = 0
    for _ in range(TICKS):
        with feed.lock:
            feed.pace.skip(1)
            feed.tick(time.time())
        began = time.thread_time()
        size += tick()
        seconds += time.thread_time() - began
    return 1000 * seconds / TICKS, size / TICKS


def visit(port, number):
    """One of the crowd. Gives its waits, and whether it got every row."""
    connection = HTTPConnection("127.0.0.1", port)

    def get(path):
        connection.request("GET", path)
        return connection.getresponse().read()

    browser, waits = Browser(get), []
    time.sleep(number * TICK_S / BROWSERS)
    for _ in range(round(CROWD_S / TICK_S)):
        began = time.perf_counter()
        browser.tick()
        waits.append(time.perf_counter() - began)
        time.sleep(TICK_S)
    return waits[1:], bool((np.diff(browser.times) == 1).all())


def main():
    with TemporaryDirectory() as folder, Workspace(folder) as workspace:
        with workspace.store.change("benchmark", "add plant") as (db, _):
            demos.add_demo(db, workspace, "benchmark", "two-tank")
        with Service(workspace, with_demos=False) as service:
            while not (feed := service.monitoring.feeds.get(1)) or not len(feed.tape):
                time.sleep(0.2)
            app = create_app(service).server
            client = app.test_client()
            ours, theirs = (
                cost(Browser(lambda path: client.get(path).data).tick, feed),
                cost(rebuilding(feed), feed),
            )
            for name, mine, other in zip(("CPU ms", "Bytes"), ours, theirs, strict=True):
                print(f"{name} a tick: {mine:,.1f}; rebuilding: {other:,.1f} ({other / mine:.0f} times)")

            server = create_server(app, host="127.0.0.1", port=0, threads=THREADS)
            Thread(target=server.run, daemon=True).start()
            with ThreadPoolExecutor(BROWSERS) as crowd:
                waits, whole = zip(
                    *crowd.map(visit, [server.effective_port] * BROWSERS, range(BROWSERS)), strict=True
                )
            median, slow = 1000 * np.percentile(waits, [50, 95])
            print(f"{sum(whole)} of {BROWSERS} scripted browsers got every row")
            print(f"They waited {median:.1f} ms (median), {slow:.1f} ms (p95)")


if __name__ == "__main__":
    main()
