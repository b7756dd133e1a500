"""Loops that are off for a part of the time, and loops that only switch."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch import assess_loop
from plantwatch.core.commands.loops import command
from support.duties import air_handler, thermostat


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("sp", ["sp", None])
@pytest.mark.parametrize(
    "habit",
    [
        {},
        {"days": 30},
        {"parked": 100},
        {"parked": "auto", "rest": 8},
        {"parked": "auto", "rest": 25},
        {"parked": "auto", "lag": 1.5, "rest": 0, "rest_lag": 1.5, "gain": 1},
        {"ramp": 8},
        {"lag": 1.5, "rest": 0, "rest_lag": 1.5, "gain": 1},
        {"hours": np.random.default_rng(0).uniform([3, 14], [9, 22], (5, 2))},
    ],
    ids=[
        "nights",
        "a month",
        "fails open",
        "winds up",
        "winds down",
        "winds up fast",
        "ramps down",
        "fast",
        "no schedule",
    ],
)
def test_a_loop_is_judged_on_its_running_time(habit, sp, timed):
    frame = air_handler(**habit)
    result = assess_loop(frame if timed else frame.reset_index(drop=True), "pv", "op", sp)
    assert result.verdict == "healthy"
    assert 0.3 < result.indices["off"] < 0.65 and any("running time" in line for line in result.evidence)


@pytest.mark.parametrize("habit", [{"parked": None}, {"setback": 10}], ids=["holds its output", "set back"])
def test_a_schedule_gives_the_nights_away(habit):
    assert assess_loop(air_handler(**habit), "pv", "op", "sp").verdict == "healthy"


def test_one_stop_of_a_flow_is_no_saturation():
    frame = air_handler(days=1, parked="auto", lag=1.5, rest=0, rest_lag=1.5, gain=1)[420:]
    assert assess_loop(frame, "pv", "op", "sp").verdict == "healthy"


def test_a_daily_load_that_outgrows_the_valve_is_no_downtime():
    result = assess_loop(air_handler(setback=1e-9, demand=25), "pv", "op", "sp")
    assert result.verdict == "saturated" and "off" not in result.indices


@pytest.mark.parametrize("night", [{}, {"parked": "auto", "rest": 8}], ids=["parked", "wound up"])
@pytest.mark.parametrize(
    ("habit", "verdict"),
    [({"capacity": 0.07}, "saturated"), ({"stick": 8}, "stiction"), ({"wave": 2}, "oscillating")],
)
def test_nights_hide_no_trouble_of_the_days(habit, verdict, night):
    assert assess_loop(air_handler(**habit, **night), "pv", "op", "sp").verdict == verdict


@pytest.mark.parametrize("sp", ["sp", None])
@pytest.mark.parametrize("habit", [{}, {"on": 1}, {"drift": 3}, {"stages": 2, "drift": 3}, {"outside": 11}])
def test_on_off_control_is_named(habit, sp):
    result = assess_loop(thermostat(**habit), "pv", "op", sp)
    assert (result.verdict, result.cause) == ("oscillating", "tuning")
    assert "by design" in result.advice and "only switches" in result.evidence[0]


def test_a_thermostat_that_cannot_keep_up_is_saturated():
    frame = pd.concat([thermostat()[:600], thermostat(outside=5)], ignore_index=True)
    assert assess_loop(frame, "pv", "op", "sp").verdict == "saturated"


def test_through_the_command(tmp_path):
    unit = air_handler()
    room = thermostat(rows=len(unit)).set_axis(unit.index)
    unit.add_prefix("AHU.").join(room.add_prefix("Room.")).to_csv(tmp_path / "plant.csv")
    printed = CliRunner().invoke(command, [str(tmp_path / "plant.csv")]).output
    assert "1. Room: oscillating (tuning)" in printed and "2. AHU: healthy" in printed
