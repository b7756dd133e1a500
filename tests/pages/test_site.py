"""The door through which callbacks and routes join, and the helpers that pages share."""

import socket

import numpy as np
import pytest
from dash import Dash, Input, Output, html, no_update

from plantwatch.app import listen
from plantwatch.callbacks.shared import access
from plantwatch.callbacks.shared.polling import Poll
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared import formats
from plantwatch.components.shared.trends import StateSpan, Trend, plot_seconds, plot_times, trends
from plantwatch.core.errors import InputError


def failing(error):
    def fail(*_):
        raise error

    return fail


def answers(monkeypatch, function, role):
    """What an expert's callback and route say to a user of that role."""
    monkeypatch.setattr(access, "current_role", lambda: role)
    site = Site(Dash("test"), None)
    site.app.layout = html.Div()
    site.callback(Output("out", "children"), Input("in", "n_clicks"), role="expert")(function)
    site.route("/file.csv", role="expert")(function)
    call = {
        "output": "out.children",
        "outputs": {"id": "out", "property": "children"},
        "inputs": [{"id": "in", "property": "n_clicks", "value": 1}],
        "changedPropIds": ["in.n_clicks"],
    }
    client = site.app.server.test_client()
    return client.post("/_dash-update-component", json=call), client.get("/file.csv")


@pytest.mark.parametrize(
    ("function", "role", "status", "said"),
    [
        (lambda *_: "secret", "admin", 200, "secret"),
        (lambda *_: "secret", "operator", 403, "This needs the expert role."),
        (failing(InputError("Name it first.")), "expert", 400, "Name it first."),
        (failing(KeyError("secret")), "expert", 500, "Something went wrong"),
    ],
)
def test_roles_are_enforced_and_failures_are_put_in_words(monkeypatch, function, role, status, said):
    callback, route = answers(monkeypatch, function, role)
    assert (callback.status_code, route.status_code) == (200, status)
    for answer in (callback, route):
        assert said in answer.text
        assert ("secret" in answer.text) == (status == 200)


def test_a_polled_part_is_sent_only_when_it_has_changed():
    poll = Poll("part", lambda word: html.Div(word), 1)
    _, digest, _ = poll.answer(1, ["same"], "")
    assert poll.answer(2, ["same"], digest) == (no_update, no_update, 2)
    assert poll.answer(3, ["other"], digest)[0].children == "other"


def test_a_busy_port_is_one_clear_line():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        listen("127.0.0.1", taken.getsockname()[1])


def test_names_stay_text_in_figures():
    name, times = "<a href=x>%{y}", np.arange(2.0)
    spans = [StateSpan(0, 1, "fault", name)]
    drawn = str(
        trends(
            times, [Trend(name, name, times, others=[(name, times, times)])], None, states=spans, shaded=spans
        )
    )
    assert "&lt;a" in drawn
    assert "<a" not in drawn
    assert "%{" not in drawn


def test_times_are_the_plants_own():
    summer = 1_814_400_000.5
    assert formats.moment(summer, "Europe/Berlin") == "2027-07-01 02:00:00 CEST"
    assert formats.moment(-86400, None) == "1969-12-31 00:00:00"
    assert plot_times([summer], "Europe/Berlin") == ["2027-07-01T02:00:00.500"]
    assert plot_seconds("2027-07-01 02:00:00.5", "Europe/Berlin") == summer


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.25, "0.2 s"), (59.7, "1 min"), (200, "3 min 20 s"), (187_200, "2 d 4 h")]
)
def test_durations(seconds, text):
    assert formats.duration(seconds) == text
