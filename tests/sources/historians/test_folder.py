import os
import time
from math import nan

import pytest

from plantwatch.core.errors import InputError
from plantwatch.core.service.configuring.connections import Access, add_live_plant, try_source
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.sources.historians.base import opened
from plantwatch.core.sources.live import probe
from plantwatch.core.sources.settings import connection
from support.historians import T0, at, fetched, same


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "drop").mkdir()
    return tmp_path / "drop"


def settings(folder, **more):
    return {"kind": "folder", "url": str(folder), **more}


def drop(path, header, rows, written=None, form="%Y-%m-%dT%H:%M:%SZ"):
    """Each row begins with its seconds since T0."""
    lines = [",".join([at(T0 + second).strftime(form), *map(str, cells)]) for second, *cells in rows]
    path.write_text("\n".join([f"time,{header}", *lines, ""]))
    os.utime(path, (written or T0 + rows[-1][0],) * 2)


def test_files_join_in_time_and_the_later_of_two_counts(folder):
    drop(folder / "z.csv", "flow,target", [(-1e6, 0, 7), (-1e6 + 1, 0, 7)])
    drop(folder / "b.csv", "flow", [(0, 1), (1, 2), (2, 99)])
    drop(folder / "a.csv", "level,flow", [(2, 5, 3), (3, 5, "Bad"), (4, 6, 5)])
    (folder / "c.csv.part").write_text("time,flow\n")
    rows = [[0, 1, 7], [1, 2, 7], [2, 3, 7], [3, nan, 7], [4, 5, 7]]
    same(fetched(settings(folder), ["flow", "target"], T0, T0 + 9), rows)
    assert [(one.name, one.value) for one in probe(settings(folder), {}, "L").signals] == [
        ("level", 6),
        ("flow", 5),
    ]


def test_a_file_that_cannot_be_read_is_named_and_stops_no_other(folder):
    drop(folder / "good.csv", "flow", [(0, 1), (1, 2)])
    (folder / "notes.txt").write_bytes(b"\0\1\2")
    os.utime(folder / "notes.txt", (T0, T0))
    answer = probe(settings(folder), {})
    assert len(answer.signals) == 1 and "A file is left out. notes.txt" in answer.message
    with pytest.raises(InputError, match="cannot be read"):
        probe(settings(folder / "gone"), {})


def test_half_a_line_waits_for_its_end(folder):
    drop(path := folder / "today.csv", "flow", [(0, 1), (1, 2)], written=time.time())
    with opened(connection(settings(folder), {})) as historian:
        for added, values in [
            ("", [1, 2]),
            (f"{at(T0 + 2):%Y-%m-%dT%H:%M:%SZ},3", [1, 2]),
            ("4\n", [1, 2, 34]),
        ]:
            with path.open("a") as file:
                file.write(added)
            assert (historian.between(["flow"], T0, T0 + 9).values.tolist(), historian.remark) == (values, "")


def test_clock_times_need_a_zone_and_a_day_is_told_from_a_month_by_when_it_was_written(folder):
    first = -10 * 86_400  # 4 November
    drop(folder / "day.csv", "flow", [(first + n, n) for n in range(3)], form="%m/%d/%Y %H:%M:%S")
    with pytest.raises(InputError, match="name no zone"):
        probe(settings(folder), {})
    block = fetched(settings(folder, time_zone="Etc/GMT-1"), ["flow"], T0 + 2 * first, T0, period_s=1)
    same(block, [[first - 3600 + n, n] for n in range(3)])


def test_a_page_cannot_name_a_folder_but_can_keep_one(folder, workspace):
    drop(folder / "a.csv", "flow", [(0, 1), (60, 2)])
    own = Access(settings(folder), may_name_folder=True)
    plant_id = add_live_plant(workspace, "test", "Drop", own, [Wire("flow", "flow")])
    assert try_source(workspace, Access(settings(folder)), plant_id).signals
    for place, of_plant in [(folder, None), (folder.parent, plant_id)]:
        with pytest.raises(InputError, match="only be named on the server"):
            try_source(workspace, Access(settings(place)), of_plant)
