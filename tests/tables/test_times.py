"""Dates, zones, duplicates, alignment and the grid."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError, read_table
from plantwatch.core.tables.grid import on_grid
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.reading import inspect_table

START = pd.Timestamp("2026-03-13")
NAN = np.nan


def stamped(stamps):
    return ("time;a\n" + "".join(f"{stamp};{i}.5\n" for i, stamp in enumerate(stamps))).encode()


def log(**tags):
    """A long file from {second: value} for each tag."""
    entries = sorted((second, tag, value) for tag, values in tags.items() for second, value in values.items())
    lines = [f"{START + pd.Timedelta(seconds=second)},{tag},{value}\n" for second, tag, value in entries]
    return ("Time,Tag,Value\n" + "".join(lines)).encode()


@pytest.mark.parametrize(
    ("spelling", "step", "count"),
    [
        ("%d/%m/%y %H", "h", 100),
        ("%m/%d/%Y %H:%M", "h", 30),
        ("%d-%m-%Y", "D", 12),
        ("%y/%m/%d %H:%M", "h", 900),
        ("%d.%m.%Y %H:%M", "min", 5),
        ("%d/%m/%Y", "MS", 30),
        ("%A, %B %d, %Y %I:%M %p", "5h", 9),
        ("%Y-%m-%d_%H-%M-%S", "s", 5),
        ("%Y%m%dT%H%M%S", "s", 5),
        ("%Y-%m-%d %H:%M:%S.%f", "1500us", 9),
    ],
)
def test_the_only_sensible_reading_is_taken(spelling, step, count):
    times = pd.date_range("2026-03-04", periods=count, freq=step)
    assert list(read_table(stamped(times.strftime(spelling))).index) == list(times)


def test_days_or_months_that_both_advance_evenly_are_asked_about():
    with pytest.raises(OptionNeeded, match="day_first"):
        read_table(stamped(["01/01/2026", "01/02/2026", "01/03/2026", "01/04/2026"]))


def test_one_file_settles_the_dates_of_another():
    frame = read_table([stamped(["12/03/2026 08:00", "12/03/2026 09:00"]), stamped(["13/03/2026 08:00"])])
    assert list(frame.index.day) == [12, 12, 13]


def test_midnight_as_24_and_a_date_on_the_first_row_only():
    frame = read_table(b"Date,Hour,a\n13/03/2026,23,1\n,24,2\n14/03/2026,1,3\n")
    assert list(frame.index) == list(pd.date_range("2026-03-13 23:00", periods=3, freq="h"))


@pytest.mark.parametrize("step", ["10min", "h"])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "by the clock"])
@pytest.mark.parametrize(
    ("zone", "night"), [("Europe/Berlin", "2026-10-24"), ("America/Chicago", "2026-10-31")]
)
def test_the_night_when_the_clock_goes_back(step, order, zone, night):
    times = pd.date_range(f"{night} 20:00", periods=60, freq=step, tz=zone)
    local = pd.DataFrame({"a": np.arange(60.0)}, times.tz_localize(None))
    written = {
        "oldest first": local,
        "newest first": local[::-1],
        "by the clock": local.sort_index(kind="stable"),
    }
    file = written[order].to_csv().encode()
    with pytest.raises(OptionNeeded, match="repeated"):
        read_table(file)
    frame = read_table(file, zone=zone)
    assert list(frame.index) == list(times) and list(frame["a"]) == list(range(60))


def test_stated_offsets_need_no_zone():
    times = pd.date_range("2026-10-25 01:00", periods=8, freq="30min", tz="Europe/Berlin")
    assert list(read_table(stamped(times)).index) == list(times)
    with pytest.raises(OptionNeeded, match="zone"):
        read_table([stamped(times), stamped(["2026-11-01 00:00"])])


def test_a_time_that_the_zone_skips_is_named():
    with pytest.raises(OptionNeeded, match=r"Row 3: 2026-03-29 02:30"):
        read_table(stamped(["2026-03-29 01:30", "2026-03-29 02:30"]), zone="Europe/Berlin")


def test_times_without_dates_give_the_period_only():
    table = inspect_table(b"Time (ms),a\n0,5\n250,3\n500,4\n")
    assert (
        isinstance(table.frame.index, pd.RangeIndex) and list(table.frame) == ["a"] and table.period_s == 0.25
    )


def test_stamps_without_their_seconds_lose_no_row():
    times = pd.date_range("2026-03-13 08:00:20", periods=20, freq="10s")
    assert list(read_table(stamped(times.strftime("%Y-%m-%d %H:%M"))).index) == list(times)


def test_midnight_under_the_date_of_the_day_that_it_ends():
    times = pd.date_range("2026-01-13 01:00", periods=72, freq="h")
    stamps = (times - pd.Timedelta("1s")).strftime("%Y-%m-%d ") + times.strftime("%H:%M")
    frame = read_table(stamped(stamps))
    assert list(frame.index) == list(times) and frame["a"].is_monotonic_increasing


def test_rows_whose_clock_has_lost_its_hours_are_not_spread_over_the_day():
    rows = "".join(f"9/25/2017,59:{second}.0,{second}.5\n" for second in range(30, 60))
    assert isinstance(read_table(f"Date,Time,a\n{rows}".encode()).index, pd.RangeIndex)


def test_the_end_of_summer_time_is_not_reported_as_disorder():
    times = pd.date_range("2026-10-25", periods=30, freq="10min", tz="Europe/Berlin")
    table = inspect_table(stamped(times.tz_localize(None)), ReadOptions(zone="Europe/Berlin"))
    assert list(table.frame.index) == list(times) and "order" not in [each.kind for each in table.findings]


@pytest.mark.parametrize("converted", ["%Y-%d-%m %H:%M", "%Y-%m-%d %H:%M"])
@pytest.mark.parametrize("days", [5, 365])
def test_dates_of_which_a_spreadsheet_has_converted_some_rightly_or_wrongly(converted, days):
    times = pd.date_range("2026-03-10", periods=2 * days, freq="12h")
    stamps = np.where(times.day <= 12, times.strftime(converted), times.strftime("%d/%m/%Y %H:%M"))
    frame = read_table(stamped(stamps))
    assert list(frame.index) == list(times) and frame["a"].is_monotonic_increasing


def test_a_few_duplicates_are_merged_and_many_are_asked_about():
    times = list(pd.date_range("2026-03-13", periods=30, freq="min"))
    table = inspect_table(stamped([*times, times[3]]))
    assert len(table.frame) == 30 and table.frame["a"].iloc[3] == 30.5
    assert [finding.count for finding in table.findings if finding.kind == "duplicates"] == [1]
    with pytest.raises(OptionNeeded, match="Rows 2 and 32"):
        read_table(stamped(times * 2))
    assert read_table(stamped(times * 2), duplicates="first")["a"].iloc[0] == 0.5


def test_machines_that_share_times_become_tags():
    rows = [f"2026-03-13 08:0{i},{unit},{i + unit}.5,{i * unit}.25\n" for i in range(5) for unit in (1, 2)]
    frame = read_table(("datetime,machineID,volt,speed\n" + "".join(rows)).encode())
    assert list(frame) == ["1.volt", "1.speed", "2.volt", "2.speed"] and frame["2.speed"].iloc[4] == 8.25


def test_a_tag_logged_on_change_is_held_and_a_bad_value_is_too():
    frame = read_table(
        log(flow={s: s + 0.5 for s in range(0, 80, 10)}, pump={10: "ON", 40: "Bad", 60: "OFF"})
    )
    np.testing.assert_array_equal(frame["pump"], [NAN, 1, 1, 1, NAN, NAN, 0, 0])


def test_a_cyclic_tag_that_falls_silent_is_missing():
    every = {s: s + 0.5 for s in range(0, 200, 10)}
    frame = read_table(log(a=every, b={s: v for s, v in every.items() if s != 30 and s < 150}))
    assert list(np.flatnonzero(frame["b"].isna())) == [3, 15, 16, 17, 18, 19]


def test_a_slow_tag_between_the_scans_of_a_fast_one():
    frame = read_table(
        log(fast={s: s + 0.5 for s in range(0, 600, 10)}, slow={s: s for s in range(5, 600, 100)})
    )
    assert len(frame) == 66 and not frame.iloc[1:].isna().any().any()


def test_blanks_in_a_wide_file_are_held_only_where_tags_take_turns():
    turns = "".join(f"2026-03-13 08:0{i},{f'{i},' if i % 2 else f',{i}'}\n" for i in range(8))
    assert list(read_table(f"t,a,b\n{turns}".encode())["b"]) == [0, 0, 2, 2, 4, 4, 6, 6]
    assert read_table(f"t,a,b\n{turns}".encode(), hold=False)["b"].isna().sum() == 4


def test_files_join_in_time_and_side_by_side(tmp_path):
    whole = pd.DataFrame(
        np.arange(40.0).reshape(20, 2), pd.date_range(START, periods=20, freq="min"), ["a", "b"]
    )
    np.testing.assert_array_equal(
        read_table([whole[8:].to_csv().encode(), whole[:12].to_csv().encode()]), whole
    )
    for tag in whole:
        whole[tag].rename("Value").to_csv(tmp_path / f"{tag}.csv")
    frame = read_table([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert list(frame) == ["a", "b"] and (frame.to_numpy() == whole.to_numpy()).all()
    assert list(read_table([b"a,b\n1,2\n3,4\n", b"b,a\n6,5\n8,7\n"])["a"]) == [1, 3, 5, 7]


def at_seconds(seconds):
    return pd.DataFrame({"a": np.arange(len(seconds), dtype=float)}, pd.to_datetime(seconds, unit="s"))


def test_the_grid_holds_short_gaps_and_leaves_long_ones():
    block = on_grid(at_seconds([0, 1, 2, 5, 6, 10**9, 10**9 + 1]), 1, pd.Series(list("nnnffnn")))
    assert list(block.times) == [0, 1, 2, 3, 4, 5, 6, 10**9, 10**9 + 1]
    assert list(block.values[:, 0]) == [0, 1, 2, 2, 2, 3, 4, 5, 6] and "".join(block.truth) == "nnnnnffnn"


def test_the_grid_keeps_every_row_of_a_jittery_logger():
    seconds = 7 + 10 * np.arange(200) + np.random.default_rng(0).uniform(-0.5, 0.5, 200)
    block = on_grid(at_seconds(seconds), 10)
    assert list(block.values[:, 0]) == list(range(200)) and (block.times >= seconds - 1e-6).all()


def test_the_grid_without_times_and_its_limits():
    assert list(on_grid(pd.DataFrame({"a": [4.0, 5, 6]}), 180).times) == [0, 180, 360]
    assert not len(on_grid(at_seconds([]), 1))
    with pytest.raises(InputError, match="Too large"):
        on_grid(at_seconds([0, 10**8, 2 * 10**8]), 0.001)
    with pytest.raises(InputError, match="period"):
        on_grid(at_seconds([0]), 0)


@pytest.mark.parametrize(
    ("start", "step"), [("11:30", "5min"), ("23:50", "min"), ("00:00", "47min"), ("00:00", "3h")]
)
def test_a_12_hour_clock_without_am_and_pm_is_refused(start, step):
    times = pd.date_range(f"2026-03-13 {start}", periods=40, freq=step)
    with pytest.raises(InputError, match="12-hour clock"):
        read_table(stamped(times.strftime("%Y-%m-%d %I:%M")))


def test_mornings_alone_are_no_12_hour_clock():
    times = pd.date_range(START, periods=100, freq="h")
    times = times[(times.hour >= 1) & (times.hour <= 12)]
    assert list(read_table(stamped(times)).index) == list(times)


@pytest.mark.parametrize("stamp", ["1.77E+12", "1,77353E+12", "2.02603E+13"])
def test_times_that_a_spreadsheet_rounded_are_refused(stamp):
    with pytest.raises(InputError, match="rounded to"):
        read_table(stamped([stamp] * 9))


def test_exponents_with_all_digits_are_times():
    times = pd.date_range(START, periods=9, freq="min")
    assert list(read_table(stamped(f"{time.timestamp():.18e}" for time in times)).index) == list(times)


@pytest.mark.parametrize("spelling", ["%y%m%d", "%d%m%y"])
def test_dates_of_six_digits(spelling):
    times = pd.date_range(START, periods=60, freq="h")
    lines = ["Date,Time,a", *times.strftime(f"{spelling},%H%M%S,1.5")]
    assert list(read_table("\n".join(lines).encode()).index) == list(times)
    one_day = "\n".join(lines[:20]).encode()
    with pytest.raises(OptionNeeded, match="year can be first"):
        read_table(one_day)
    assert read_table(one_day, year_first=spelling == "%y%m%d", day_first=True).index[0] == START


@pytest.mark.parametrize(
    ("zone", "start", "name"),
    [
        ("Europe/Berlin", "2026-10-25", "%Z"),
        ("America/New_York", "2026-11-01", "%Z"),
        ("Europe/Berlin", "2026-10-25", "Europe/Berlin"),
    ],
)
def test_zone_names_over_the_end_of_summer_time(zone, start, name):
    times = pd.date_range(start, periods=30, freq="10min", tz=zone)
    assert list(read_table(stamped(times.strftime(f"%Y-%m-%d %H:%M:%S {name}"))).index) == list(times)


@pytest.mark.parametrize("spelling", ["%m/%d %H:%M:%S", "%d-%b %H:%M", "%b %d %H:%M:%S", "%d.%m. %H:%M"])
def test_stamps_without_a_year_keep_the_file_order(spelling):
    stamps = pd.date_range("2025-12-31 22:00", periods=5, freq="h").strftime(spelling)
    table = inspect_table(stamped(stamps))
    assert table.frame["a"].to_dict() == {i: i + 0.5 for i in range(5)}
    assert "without a year" in table.findings[0].message
    long = "Time,Tag,Value\n" + "".join(f"{stamp},FT1,1.5\n{stamp},TT2,80.5\n" for stamp in stamps)
    with pytest.raises(OptionNeeded, match="year"):
        read_table(long.encode())


@pytest.mark.parametrize("start", ["2026-03-20", "2026-10-20"])
@pytest.mark.parametrize(("step", "period_s"), [("D", 86_400), ("8h", 28_800)])
def test_days_and_shifts_keep_their_hour_across_a_clock_change(start, step, period_s):
    clock = pd.date_range(start, periods=40, freq=step)
    times = clock.tz_localize("Europe/Berlin")
    block = on_grid(read_table(stamped(clock), zone="Europe/Berlin"), period_s)
    assert list(block.times) == [time.timestamp() for time in times]
    assert list(block.values[:, 0]) == list(np.arange(40) + 0.5)
    assert list(read_table(stamped(clock), zone="Europe/Berlin", period_s=period_s).index) == list(times)


def test_letters_that_name_several_zones_are_pointed_out():
    stamps = pd.date_range(START, periods=5, freq="h").strftime("%Y-%m-%d %H:%M:%S CST")
    assert [f.option for f in inspect_table(stamped(stamps)).findings if "'CST'" in f.message] == ["zone"]
    assert "CST" not in str(inspect_table(stamped(stamps), ReadOptions(zone="Asia/Shanghai")).findings)


@pytest.mark.parametrize("habit", ["lunch break", "twice a day", "sorted", "uneven"])
def test_less_plain_12_hour_clocks_are_refused_too(habit):
    times = pd.date_range(START, periods=300, freq="10min" if habit != "sorted" else "h")
    if habit == "lunch break":
        times = times[times.hour.isin([8, 9, 10, 11, 13, 14, 15])]
    elif habit == "twice a day":
        times = pd.DatetimeIndex(
            [START + pd.Timedelta(days=d, hours=h) for d in range(9) for h in (8, 11, 16)]
        )
    elif habit == "uneven":
        times = times[[120, 121, 122, 130, 131, 140, 145, 150, 151, 152]]
    stamps = list(times.strftime("%Y-%m-%d %I:%M"))
    with pytest.raises(InputError, match="12-hour clock"):
        read_table(stamped(sorted(stamps) if habit == "sorted" else stamps))
