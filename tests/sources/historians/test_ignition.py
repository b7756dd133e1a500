"""Against tables that are made as Ignition's manual describes them."""

from math import nan

import pytest

from plantwatch.core.errors import InputError
from plantwatch.core.sources.live import probe
from support.historians import T0, fetched, same

MS = int(T0) * 1000
DATA = "tagid int, intvalue bigint, floatvalue float8, stringvalue text, dataintegrity int, t_stamp bigint"


def add_history(site):
    site.run("CREATE TABLE sqlth_drv (id int, name text, provider text)")
    site.run("CREATE TABLE sqlth_scinfo (id int, scname text, drvid int)")
    site.run("CREATE TABLE sqlth_te (id int, tagpath text, scid int, datatype int, retired bigint)")
    site.run(
        "CREATE TABLE sqlth_partitions (pname text, drvid int, start_time int8, end_time int8, blocksize int)"
    )
    site.insert("sqlth_drv", [(1, "north", "default"), (2, "south", "default")])
    site.insert("sqlth_scinfo", [(1, "_exempt_", 1), (2, "_exempt_", 2)])
    flows = [(1, "pump/flow", 1, 1, MS + 1500), (2, "pump/flow", 1, 1, None), (4, "pump/flow", 2, 1, None)]
    site.insert("sqlth_te", [*flows, (3, "pump/running", 1, 0, None)])
    partitions = {
        ("sqlt_data_1_old", 1, 0, MS + 1000, 0): [(3, 1, None, 192, -1e7), (1, None, 0.5, 192, 0)],
        ("sqlt_data_1_new", 1, MS + 1000, 2 * MS, 0): [
            (1, None, 1.5, 192, 1),
            (2, None, 0.0, 522, 2),
            (2, None, 3.5, 192, 3),
            (3, 0, None, 192, 3),
        ],
        ("sqlt_data_1_summary", 1, 0, 2 * MS, 60): [(2, None, 99, 192, 4)],
        ("sqlt_data_2_new", 2, 0, 2 * MS, 0): [(4, None, -1, 192, 1)],
    }
    site.insert("sqlth_partitions", partitions)
    for (name, *_), rows in partitions.items():
        site.run(f"CREATE TABLE {name} ({DATA})")
        site.insert(name, [(*row, None, quality, MS + int(1000 * at)) for *row, quality, at in rows])


def test_a_tag_is_followed_across_partitions_and_ids_and_gateways_are_kept_apart(site):
    settings = site.settings | {"kind": "ignition"}
    with pytest.raises(InputError, match="no tag history of Ignition"):
        probe(settings, {})
    add_history(site)
    flows = [signal.address for signal in probe(settings, {}, "FLOW").signals]
    assert flows == ["[north:default]pump/flow", "[south:default]pump/flow"]
    block = fetched(settings, [*flows, "[north:default]Pump/Running", "nothing"], T0, T0 + 9)
    same(block, [[0, 0.5, nan, 1, nan], [1, 1.5, -1, 1, nan], [2, nan, -1, 1, nan], [3, 3.5, -1, 0, nan]])
