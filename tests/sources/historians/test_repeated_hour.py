"""Times without a zone, on the night when the clocks go back. Each value is its own true time."""

import os
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from plantwatch.core.service.configuring import past
from plantwatch.core.service.configuring.connections import Access, add_live_plant
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.sources.historians import sql
from plantwatch.core.sources.historians.base import opened
from plantwatch.core.sources.historians.polling import Poller
from plantwatch.core.sources.settings import connection
from support.historians import at, fetched
from support.plants import run_jobs

BERLIN, HOUR = "Europe/Berlin", 3600
TURNS = {
    BERLIN: "2023-10-29T01:00Z",
    "Australia/Lord_Howe": "2023-04-01T15:00Z",
    "America/Santiago": "2023-04-02T03:00Z",
}
TURN = datetime.fromisoformat(TURNS[BERLIN]).timestamp()


def night(step_s, turn=TURN):
    return np.arange(turn - 3 * HOUR, turn + 3 * HOUR + 1, step_s).tolist()


def clock(time, zone=BERLIN):
    return at(time).astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def settings(site, table="log", zone=BERLIN):
    return site.settings | {"table": table, "time_zone": zone}


def assert_true(block, times):
    assert block.times.tolist() == block.values[:, 0].tolist() == times


@pytest.mark.parametrize(
    ("zone", "step_s"), [*((zone, 600) for zone in TURNS), (BERLIN, 1800), (BERLIN, HOUR)]
)
def test_the_order_of_writing_tells_the_two_passes_apart(site, zone, step_s):
    times = night(step_s, datetime.fromisoformat(TURNS[zone]).timestamp())
    site.run("CREATE TABLE log (time timestamp, flow float8); CREATE INDEX ON log (time)")
    site.insert("log", [(clock(time, zone), time) for time in times])
    assert_true(fetched(settings(site, zone=zone), ["flow"], times[0], times[-1], step_s), times)


def test_any_range_and_any_last_value_is_right_by_an_id_in_a_view(site):
    times, random = night(300), np.random.default_rng(1)
    changes = [TURN - 2 * HOUR, TURN - 600, TURN + 2700]  # its own clock never falls back
    rows = sorted([*((time, "flow") for time in times), *((time, "target") for time in changes)])
    site.run("CREATE TABLE stored (id int, time timestamp, tag text, value float8)")
    site.run("CREATE VIEW log AS TABLE stored")
    site.insert(
        "stored", [(n, clock(rows[n][0]), *rows[n][::-1]) for n in random.permutation(len(rows)).tolist()]
    )
    with opened(connection(settings(site) | {"addresses": ["flow", "target"]}, {}, "ab")) as historian:
        for start, end in np.sort(TURN + 150 * random.integers(-36, 36, (25, 2))).tolist():
            found = historian.between(["flow"], start, end).in_order()
            assert found.times.tolist() == found.values.tolist() == [t for t in times if start <= t <= end]
            latest = max(time for time in changes if time <= end)
            assert historian.newest(["target"], end).tolist() == [[latest, latest]]
        assert historian.remark == ""


def test_tags_that_were_written_one_after_the_other_are_told_apart_singly(site):
    times = night(600)
    site.run("CREATE TABLE log (time timestamp, tag text, value float8)")
    site.insert("log", [(clock(time), tag, time) for tag in "ab" for time in times])
    site.insert("log", [(clock(time), "seldom", time) for time in (times[0], TURN + 600)])
    block = fetched(settings(site), ["a", "b", "seldom"], times[0], times[-1], 600, warn=(said := set()).add)
    assert_true(block, times)
    assert block.values[:, 1].tolist() == times
    np.testing.assert_array_equal(block.values[:, 2], np.where(block.times < TURN - 3000, times[0], np.nan))
    assert len(said) == 1


@pytest.mark.parametrize(
    ("order", "step_s"), [("time", 600), ("flow DESC", 1800), ("flow DESC", HOUR), ("random()", 600)]
)
def test_where_nothing_tells_the_hour_is_missing_and_the_fetch_says_so(site, workspace, order, step_s):
    times = night(step_s)
    site.run("CREATE TABLE written (time timestamp, flow float8); SELECT setseed(0)")
    site.insert("written", [(clock(time), time) for time in times])
    site.run(f"CREATE TABLE log AS SELECT *, 1 AS id FROM written ORDER BY {order}")
    block = fetched(settings(site), ["flow"], times[0], times[-1], step_s)
    known = ~np.isnan(block.values[:, 0])
    assert_true(block[known], [time for time in times if not TURN - HOUR <= time < TURN + HOUR])
    workspace.clock.now = times[-1]
    plant_id = add_live_plant(
        workspace, "ann", "Pump", Access(settings(site)), [Wire("flow", "flow")], step_s, history_days=1
    )
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert "02:00 to 03:00 twice on 2023-10-29" in past.latest(workspace, plant_id)[2]


def test_live_rows_go_on_through_both_passes(site, monkeypatch):
    times, rows = night(600)[9:-9], []
    site.run("CREATE TABLE log (id serial PRIMARY KEY, time timestamp, flow float8)")
    given = connection(settings(site) | {"addresses": ["flow"]}, {}, ["flow"])
    poller = Poller(given, 600, times[0] - 600)
    with opened(given) as historian:
        for time in times:
            site.insert("log (time, flow)", [(clock(time), time)])
            monkeypatch.setattr(sql, "now", lambda time=time: time + 40)
            rows += [
                row
                for block in poller.poll(historian, time + 40)
                for row in np.c_[block.times, block.values].tolist()
            ]
        assert historian.remark == ""
    assert rows == [[time, time] for time in times]


def test_a_folders_hourly_files_are_told_apart_by_when_they_were_written(tmp_path):
    times = night(600)[:-1]
    for hour in range(6):
        own = times[6 * hour : 6 * hour + 6]
        (path := tmp_path / f"{hour}.csv").write_text(
            "time,flow\n" + "".join(f"{clock(t)},{t}\n" for t in own)
        )
        os.utime(path, (own[-1] + 5,) * 2)
    folder = {"kind": "folder", "url": str(tmp_path), "time_zone": BERLIN}
    assert_true(fetched(folder, ["flow"], times[0], times[-1], 600), times)
    os.utime(tmp_path / "3.csv", (times[-1],) * 2)  # as when it was copied later
    block = fetched(folder, ["flow"], times[0], times[-1], 600, warn=(said := []).append)
    assert (block.values[:, 0] <= block.times).all()
    assert "3.csv lies within the hour that the clock showed twice" in said[0]
