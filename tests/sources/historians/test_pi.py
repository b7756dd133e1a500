import time
from math import nan

import pytest

from plantwatch.core.errors import InputError
from plantwatch.core.sources.historians import pi, web
from plantwatch.core.sources.historians.base import opened
from plantwatch.core.sources.historians.polling import Polled
from plantwatch.core.sources.live import probe
from plantwatch.core.sources.settings import connection
from support.historians import T0, fetched, same
from support.pi_server import LOGIN, PiServer, path_of, state
from support.plants import Clock

SECRETS = {"password": LOGIN[1]}


@pytest.fixture
def server(tmp_path):
    with PiServer(tmp_path) as running:
        running.add("FT1", EngineeringUnits="m3/h", Descriptor="Feed")
        running.add("Pump", "Digital")
        running.add("Recipe", "String")
        yield running


def read(server, names, last):
    return fetched(server.settings, [*map(path_of, names)], T0, T0 + last, password=LOGIN[1])


def test_points_are_searched_page_by_page(server, monkeypatch):
    monkeypatch.setattr(pi, "POINTS_PER_PAGE", 2)
    server.record("FT1", time.time() - 5, 1.5)
    signals = probe(server.settings, SECRETS).signals
    assert [(one.name, one.unit, one.value, one.readable) for one in signals] == [
        ("FT1", "m3/h", 1.5, True),
        ("Pump", "", None, True),
        ("Recipe", "", None, False),
    ]
    assert [one.address for one in probe(server.settings, SECRETS, "um").signals] == [path_of("Pump")]


def test_flags_and_digital_states(server):
    server.record("Pump", T0 - 1e7, state("Running", 1))
    server.record("Pump", T0 + 3.5, state("Stopped", 0))
    server.record("FT1", T0, 1)
    server.record("FT1", T0 + 1, 2, Questionable=True)
    server.record("FT1", T0 + 2, state("I/O Timeout", 246, is_system=True), Good=False)
    server.record("FT1", T0 + 3, 4, Substituted=True)
    rows = [[0, 1, 1, nan], [1, nan, 1, nan], [2, nan, 1, nan], [3, 4, 1, nan], [4, 4, 0, nan]]
    same(read(server, ["FT1", "Pump", "Mistyped"], 9), rows)


def test_values_beyond_a_page_follow(server, monkeypatch):
    monkeypatch.setattr(pi, "VALUES_PER_REQUEST", 14)
    for second in range(40):
        server.record("FT1", T0 + second, second)
        server.record("Pump", T0 + second, state("On", second % 2))
    same(read(server, ["FT1", "Pump"], 99), [[second, second, second % 2] for second in range(40)])


def test_a_point_with_an_error_is_missing_and_named_until_it_recovers(server):
    checked = connection(server.settings | {"addresses": [path_of("FT1"), path_of("Pump")]}, SECRETS)
    source, rows = Polled(checked, ["flow", "pump"], 1.0, T0, clock := Clock(T0)), {}
    server.record("Pump", T0 - 99, state("Running", 1))
    with opened(checked) as historian:
        for second in range(5, 200, 5):
            server.broken, clock.now = {"Pump"} if 60 <= second < 100 else set(), T0 + second
            server.record("FT1", clock.now, second)
            list(source.poll(historian))
            block = source.read(clock.now)
            rows |= {
                at - T0: (str(row[1]), source.link.message)
                for at, row in zip(block.times, block.values, strict=True)
            }
    assert rows[20] == rows[150] == ("1.0", "")
    assert rows[50] == (
        "nan",
        "No value for pump (PI Web API says: [-10401] No Read Access - Secure Object).",
    )


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (
            (200, {"Items": [], "WebException": {"StatusCode": 500, "Errors": ["Broke off."]}}),
            "says: Broke off",
        ),
        ((502, {"Errors": [f"No archive for {LOGIN[1]}."]}), r"says: No archive for \*\*\*\.$"),
        ((200, b"<html>"), "does not answer as PI Web API does"),
        ((302, b""), "HTTP 302"),
        ((504, b""), "does not answer."),
    ],
)
def test_a_failure_is_never_taken_for_an_empty_range(server, answer, cause):
    server.answer = answer
    with pytest.raises(InputError, match=cause):
        read(server, ["FT1"], 9)


def test_a_wrong_login_an_unknown_authority_and_a_slow_server(server, monkeypatch):
    with pytest.raises(InputError, match="refused the user name or password"):
        probe(server.settings, {"password": "wrong"})
    with pytest.raises(InputError, match=r"is not trusted.*Give its certificate authority"):
        probe(server.settings | {"certificate": ""}, SECRETS)
    with pytest.raises(InputError, match="unencrypted"):
        probe(server.settings | {"url": "http://localhost/piwebapi", "certificate": ""}, SECRETS)
    monkeypatch.setattr(web, "ANSWER_S", 0.05)
    server.delay_s = 0.5
    with pytest.raises(InputError, match=r"does not answer\.$"):
        probe(server.settings, SECRETS)
