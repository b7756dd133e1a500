"""A part of a page that keeps itself up to date.

The browser asks only when its last request has been answered or has timed out, so a slow server is not
flooded and a restarted one is found again. The part is sent and drawn only when it has changed.
"""

import hashlib
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from dash import Input, Output, State, dcc, html, no_update, set_props
from plotly.io.json import to_json_plotly

from plantwatch.callbacks.shared.feedback import explain
from plantwatch.components.shared.widgets import notice


class Poll:
    """Made by `Site.poll`. A page holds at most one view of it."""

    def __init__(self, name: str, render: Callable[..., Any], every_s: float) -> None:
        self.name, self._render, self._every_s = name, render, every_s
        self._timer, self.asked, self._answered, self._digest, self._arguments = (
            f"{name}-{part}" for part in ("timer", "asked", "answered", "digest", "arguments")
        )
        """A script has the part updated by setting the store `asked` to the time."""
        self.changed = Input(self._digest, "data")
        """Triggers another callback whenever the content has changed."""
        self.gate_dependencies = (
            Output(self.asked, "data"),
            Input(self._timer, "n_intervals"),
            State(self.asked, "data"),
            State(self._answered, "data"),
            State(name, "id"),
        )
        self.dependencies = (
            Output(name, "children"),
            Output(self._digest, "data"),
            Output(self._answered, "data"),
            Input(self.asked, "data"),
            Input(self._arguments, "data"),
            State(self._digest, "data"),
        )

    def view(self, *arguments: Any) -> html.Div:
        """The part, already filled. The function's `arguments` are JSON, and pass through the browser."""
        content, digest = self._content(list(arguments))
        return html.Div(
            [
                html.Div(content, id=self.name, className="pw-contents"),
                dcc.Interval(self._timer, interval=self._every_s * 1000),
                dcc.Store(self.asked),
                dcc.Store(self._answered),
                dcc.Store(self._digest, data=digest),
                dcc.Store(self._arguments, data=list(arguments)),
            ],
            className="pw-contents",
        )

    def refresh(self, *arguments: Any) -> None:
        """From a callback: update the part now, and from now on with these arguments if any are given."""
        if arguments:
            set_props(self._arguments, {"data": list(arguments)})
        set_props(self.asked, {"data": uuid4().hex})

    def answer(self, asked: Any, arguments: list[Any], shown: str) -> tuple[Any, Any, Any]:
        content, digest = self._content(arguments)
        return (no_update, no_update, asked) if digest == shown else (content, digest, asked)

    def _content(self, arguments: list[Any]) -> tuple[Any, str]:
        try:
            content = self._render(*arguments)
        except Exception as error:
            content = notice(explain(error), "problem")
        return content, hashlib.blake2b(to_json_plotly(content).encode(), digest_size=8).hexdigest()
