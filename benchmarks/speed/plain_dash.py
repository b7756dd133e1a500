"""The pages' peer: a Dash app written the usual way, which rebuilds its figures on every tick.

It draws as much as the Monitor page of the two tanks, and has no model, store or login behind it.
"""

import logging
import sys

import numpy as np
import plotly.graph_objects as go
from dash import Dash, Input, Output, dcc, html
from waitress import create_server

TAGS, ROWS, GRID, KNOWN_POINTS, RECENT_POINTS = 8, 300, 60, 400, 60
TICK_S = 0.5


def create_app() -> Dash:
    app, random = Dash(__name__), np.random.default_rng(0)
    graphs = [f"graph-{number}" for number in range(TAGS + 1)]
    app.layout = html.Div([dcc.Interval("timer", interval=1000 * TICK_S), *(dcc.Graph(id) for id in graphs)])
    axis, known = np.linspace(-3, 3, GRID), random.normal(size=(KNOWN_POINTS, 2))

    @app.callback([Output(graph, "figure") for graph in graphs], Input("timer", "n_intervals"))
    def draw(tick):
        times = np.datetime64("2026-01-01T00:00:00") + np.arange(ROWS) + (tick or 0)
        values = random.normal(size=(TAGS, ROWS))
        marks = [go.Scatter(x=points[0], y=points[1]) for points in (known.T, values[:, -RECENT_POINTS:])]
        boundary = go.Figure([go.Contour(x=axis, y=axis, z=np.hypot(axis, axis[:, None])), *marks])
        return [*(go.Figure(go.Scatter(x=times, y=tag)) for tag in values), boundary]

    return app


if __name__ == "__main__":
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(create_app().server, host="127.0.0.1", port=int(sys.argv[1]))
    print("Listening", flush=True)
    server.run()
