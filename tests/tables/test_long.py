"""Whose value a row holds, and long tables that are read a batch at a time."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError, read_table
from plantwatch.core.tables import layouts, long
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.reading import inspect_table

START = pd.Timestamp("2026-03-04")
CLOCKS = {
    "shared": lambda n: np.arange(20) * 60,
    "staggered": lambda n: np.arange(20) * 60 + 23 * n,
    "evenly staggered": lambda n: np.arange(20) * 60 + 30 * n,
    "own rates": lambda n: np.arange(3 * n, 1200, (10, 120)[n]),
    "irregular": lambda n: np.sort(np.random.default_rng(n).choice(600, 20, replace=False)) * 2 + n,
}


def machines(column, names, clock, **more):
    """The first runs at 1400 to 1404, the second at 900 to 904."""
    frames = []
    for n, name in enumerate(names):
        times = START + pd.to_timedelta(clock(n), "s")
        wobble = np.arange(len(times)) * 3 % 5
        columns = {column: name, **more, "speed": 1400 - 500 * n + wobble, "bearing": 70.5 - 25 * n + wobble}
        frames.append(pd.DataFrame(columns, pd.Index(times, name="time")))
    return frames


def check_apart(frame, names):
    for name, lowest in zip(names, (1400, 900), strict=True):
        (tag,) = [tag for tag in frame if f"{name}." in tag and tag.endswith("speed")]
        assert (frame[tag].min(), frame[tag].max()) == (lowest, lowest + 4)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("by_time", [True, False])
@pytest.mark.parametrize("more", [{}, {"site": "North", "remark": "as usual"}])
@pytest.mark.parametrize(
    ("column", "names"),
    [("machine", ("P1", "P2")), ("device_id", (7, 8)), ("Aggregat", ("P1", "P2")), ("unit", (1, 2))],
)
def test_machines_are_never_merged(column, names, more, by_time, clock):
    rows = pd.concat(machines(column, names, CLOCKS[clock], **more))
    check_apart(read_table((rows.sort_index() if by_time else rows).to_csv().encode()), names)


@pytest.mark.parametrize("column", ["machine", "host", "sensor"])
def test_named_machines_need_not_overlap_in_time(column):
    frames = machines(column, ("P1", "P2"), lambda n: np.arange(20) * 60 + 1200 * n)
    check_apart(read_table(pd.concat(frames).to_csv().encode()), ("P1", "P2"))


@pytest.mark.parametrize("column", ["machine", "Aggregat"])
def test_a_file_for_each_machine(column):
    files = [frame.to_csv().encode() for frame in machines(column, ("P1", "P2"), CLOCKS["staggered"])]
    check_apart(read_table(files), ("P1", "P2"))
    assert list(read_table(files[0])) == ["speed", "bearing"]


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("column", ["host", "Aggregat"])
def test_a_long_tables_tags_are_told_apart_by_their_machine(column, clock):
    rows = pd.concat(machines(column, ("P1", "P2"), CLOCKS[clock])).reset_index()
    rows = rows.melt(["time", column], var_name="_field", value_name="_value").sort_values("time")
    check_apart(read_table(rows.to_csv(index=False).encode()), ("P1", "P2"))


@pytest.mark.parametrize(
    "words",
    [
        np.tile(["early", "late", "night"], 20),
        np.repeat(["Fill", "Heat"] * 6, 5),
        np.random.default_rng(0).choice(["N", "NE", "SW", "SE"], 60),
    ],
    ids=["shifts", "modes", "wind"],
)
def test_a_state_of_one_plant_splits_no_tag(words):
    random = np.random.default_rng(0)
    columns = {
        "phase": words,
        "a": random.normal(size=60) + 9 * (words == "Heat"),
        "b": random.normal(size=60),
    }
    frame = pd.DataFrame(
        columns | {"RecipeNo": pd.factorize(words)[0]}, pd.date_range(START, periods=60, freq="8h")
    )
    assert list(read_table(frame.to_csv().encode())) == ["a", "b", "RecipeNo"]


@pytest.mark.parametrize(
    ("column", "names"),
    [("id", (11, 12)), ("serial", (2100123, 2100456)), ("tags", ("host=a", "host=b")), ("Aggregat", "AB")],
)
def test_like_machines_that_take_even_turns(column, names):
    columns = {column: list(names) * 6, "a": np.arange(12) % 3 + 0.5, "b": np.arange(12) % 5 + 0.5}
    frame = read_table(pd.DataFrame(columns, pd.date_range(START, periods=12, freq="min")).to_csv().encode())
    assert list(frame) == [f"{name}.{tag}" for name in names for tag in "ab"]


def test_each_tag_has_its_own_unit_after_its_numbers():
    assert [tag.unit for tag in inspect_table(log().to_csv(index=False).encode()).tags] == ["", "", "kW"]


def test_machines_without_times_are_refused():
    rows = pd.concat(machines("machine", ("P1", "P2"), CLOCKS["shared"])).sort_index()
    with pytest.raises(InputError, match="needs times"):
        read_table(rows.to_csv(index=False).encode())


def log(spelling="%Y-%m-%d %H:%M:%S", jitter_s=0):
    """Three tags every two hours for 20 days, with all that can only be judged as a whole coming late."""
    random = np.random.default_rng(0)
    times = np.repeat(pd.date_range(START, periods=240, freq="2h"), 3)
    rows = pd.DataFrame(
        {"Time": (times + pd.to_timedelta(np.tile(range(3), 240) * jitter_s, "s")).strftime(spelling)}
    )
    values = random.normal(50, 5, 720).round(2).astype(object)
    values[1::3] = random.choice(["ON", "OFF"], 240)
    values[2::3] = [f"{value} kW" for value in values[2::3]]
    values[[600, 603, 605]] = ["Bad", -9999, "900 W"]
    return rows.assign(
        Site="North",
        Tag=["flow", "pump", "power"] * 240,
        Value=values,
        Quality=np.where(np.arange(720) % 700 < 60, 0, 192),
        fault=np.repeat([0, 1, 0, 2], 180),
    )


@pytest.fixture
def batches(monkeypatch):
    """Calling it makes batches tiny. It gives a list that grows by one with each."""

    def start():
        added, add = [], long.Pivot.add
        monkeypatch.setattr(layouts, "_FEWEST_BATCH_ROWS", 40)
        monkeypatch.setattr(long.Pivot, "add", lambda pivot: added.append(add(pivot)))
        return added

    return start


@pytest.mark.parametrize(
    "rows",
    [
        log(),
        log("%d/%m/%Y %H:%M"),
        log("%m/%d/%Y %I:%M:%S %p", jitter_s=1),
        log()[::-1],
        log().sort_values("Tag", kind="stable"),
        log().drop(range(5, 700, 7)),
        log().assign(Site=np.repeat(["North", "South"], 360)),
    ],
    ids=["ISO", "day first", "scans", "newest first", "by tag", "holes", "a second site comes late"],
)
@pytest.mark.parametrize("zone", [None, "Etc/GMT+6"])
def test_batches_give_the_same_table(rows, zone, batches):
    file, options = rows.to_csv(index=False).encode(), ReadOptions(zone=zone)
    whole = inspect_table(file, options)
    added = batches()
    streamed = inspect_table(file, options)
    assert len(added) > 5
    pd.testing.assert_frame_equal(streamed.frame, whole.frame, check_exact=True)
    assert streamed.labels.equals(whole.labels) and streamed.tags == whole.tags
    assert (streamed.understood, set(streamed.findings)) == (whole.understood, set(whole.findings))


@pytest.mark.parametrize("stamp", ["2026-02-31 00:00:00", "20x6"])
def test_a_bad_time_in_a_late_batch_is_named(batches, stamp):
    rows = log()
    rows.loc[500, "Time"] = stamp
    batches()
    with pytest.raises(InputError, match="Row 502"):
        read_table(rows.to_csv(index=False).encode())
    assert len(read_table(rows.to_csv(index=False).encode(), skip_bad_rows=True)) == 240
