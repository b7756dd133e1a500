"""Zones that a file states apart from its stamps."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import read_table
from plantwatch.core.tables import layouts
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.reading import inspect_table

SUMMER = pd.date_range("2026-07-13 11:58", periods=6, freq="min", tz="UTC")
AUTUMN = pd.date_range("2026-10-24 23:00", periods=16, freq="15min", tz="UTC")
BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"


def export(top, zone, row="{t:%F %T},{v}", times=SUMMER):
    rows = [
        row.format(
            t=t,
            v=n + 0.5,
            h=t.utcoffset().seconds // 3600,
            s=int(t.utcoffset().total_seconds()),
            m=t.utcoffset().total_seconds() / 60,
        )
        for n, t in enumerate(times.tz_convert(zone))
    ]
    return "\n".join([top, *rows]).encode()


@pytest.mark.parametrize("chosen", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("top", "zone"),
    [
        ("Time (UTC),FT1", "UTC"),
        ("timestamp_utc,FT1", "UTC"),
        ("DateTimeUTC,FT1", "UTC"),
        ('"Date Time, GMT-05:00",FT1', "Etc/GMT+5"),
        ("Time [Europe/Berlin],FT1", BERLIN),
        ("Time (CET/CEST),FT1", BERLIN),
        ("Time EST,FT1", NEW_YORK),
        ("Time,FT1\nUTC+2,kg/h", "Etc/GMT-2"),
        ("# Time zone: America/New_York\nTime,FT1", NEW_YORK),
        ("Timezone,-7\nTime,FT1", "Etc/GMT+7"),
        ("Zeitzone,W. Europe Standard Time\nTime,FT1", BERLIN),
        ("Time zone,GMT Standard Time\nTime,FT1", "Europe/London"),
        ('Time zone,"(UTC+01:00) Amsterdam, Berlin, Bern"\nTime,FT1', "Europe/Amsterdam"),
        ("TimeZone=(UTC-05:00) Eastern Time (US & Canada)\nTime,FT1", NEW_YORK),
        ("All times are in UTC\n\nTime,FT1", "UTC"),
        ("utc_offset_seconds,timezone\n3600,Europe/Berlin\n\nTime,FT1", BERLIN),
        ("Time zone: Europe/Berlin\nTime (UTC),FT1", "UTC"),
    ],
)
def test_a_zone_above_the_rows(top, zone, chosen):
    table = inspect_table(export(top, zone), ReadOptions(zone=chosen))
    assert list(table.frame.index) == list(SUMMER)
    assert (table.zone, list(table.frame)) == (chosen or zone, ["FT1"])


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("tz_cd", "{t:%Z}"),
        ("UTC offset", "{t:%z}"),
        ("Offset", "+0{h}:00"),
        ("Zone", BERLIN),
        ("UTC offset", "{m}"),
        ("gmtoffset", "{s}"),
    ],
)
def test_a_column_of_zones_runs_through_a_clock_change(name, cell, newest_first):
    times = AUTUMN[::-1] if newest_first else AUTUMN
    frame = read_table(export(f"Time,{name},FT1", BERLIN, "{t:%F %T}," + cell + ",{v}", times))
    assert (list(frame.index), list(frame)) == (list(AUTUMN), ["FT1"])
    assert list(frame["FT1"][times]) == list(np.arange(16) + 0.5)


def test_a_long_file_is_read_in_batches_with_each_machines_own_zone(monkeypatch):
    monkeypatch.setattr(layouts, "_FEWEST_BATCH_ROWS", 500)
    times = pd.date_range("2026-10-24", periods=3000, freq="min", tz="UTC")
    rows = [
        export("", zone, "{t:%F %T}," + f"{zone},{tag}" + ",{v}", times)
        for tag, zone in (("A", BERLIN), ("B", "Asia/Kolkata"))
    ]
    frame = read_table(b"Time,Timezone,Tag,Value" + b"".join(rows))
    assert frame.index.equals(times.as_unit("us")) and frame["A"].equals(frame["B"])


@pytest.mark.parametrize("top", ["Time (CST),FT1", "Time zone: Ship's time\nTime,FT1"])
def test_an_unclear_zone_is_reported_and_the_option_settles_it(top):
    table = inspect_table(text := export(top, "America/Chicago"))
    assert table.zone is None and "zone" in [finding.option for finding in table.findings]
    assert list(read_table(text, zone="America/Chicago").index) == list(SUMMER)


def test_a_logger_that_ignores_summer_time_takes_a_fixed_zone():
    assert list(read_table(export("Time (CET),FT1", "Etc/GMT-1"), zone="Etc/GMT-1").index) == list(SUMMER)


@pytest.mark.parametrize(
    ("top", "row", "tags"),
    [
        ("Exported,2026-07-14 08:00 UTC\nTime,FT1", "", ["FT1"]),
        ("Time,FT1,Zone,Offset", ",2,1", ["FT1", "Zone", "Offset"]),
        ("Time,FT1,TZ", ",1", ["FT1", "TZ"]),
        ("Time,FT1,Zone", ",WEST", None),
        ("WEST OUTCOME,FT1", "", ["FT1"]),
    ],
)
def test_what_only_looks_like_a_zone_moves_no_time(top, row, tags):
    frame = read_table(export(top, "UTC", "{t:%F %T},{v}" + row))
    assert list(frame.index) == list(SUMMER.tz_localize(None))
    assert list(frame) == (tags or ["FT1"])


@pytest.mark.parametrize(("said", "zone"), [("0|Server Local", "UTC"), ("1|Eastern Standard Time", NEW_YORK)])
def test_a_fast_load_file_states_its_zone_and_its_raw_counts_stay_apart(said, zone):
    row = "FT1|0|{t:%Y/%m/%d|%T}.000|0|{v}|192\nFT1|0|{t:%Y/%m/%d|%T}.000|1|2048|192"
    table = inspect_table(export(f"ASCII\n|\nuser|{said}|10|0", zone, row))
    assert list(table.frame.index) == list(SUMMER)
    assert table.frame.to_dict("list") == {"FT1": list(np.arange(6) + 0.5), "FT1 (raw)": [2048] * 6}
    assert any("raw counts" in finding.message for finding in table.findings)
