"""Fetching a plant's past from PostgreSQL into a recording, beside `pandas.read_sql` and a pivot."""

import time
from collections.abc import Iterator

import pandas as pd
from sqlalchemy import create_engine

from benchmarks.speed.measuring import ACTOR, Cost, Figure, Setup, alone, cost
from plantwatch.core.service.configuring.connections import Access, add_live_plant
from plantwatch.core.service.configuring.past import fetch_history
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.service.transfer.foreground import finish
from plantwatch.core.service.workspace import Workspace
from tests.support.broker import free_port
from tests.support.historians import site_database
from tests.support.plants import postgres_server

TAGS = [f"tag{number}" for number in range(50)]


def measure(setup: Setup) -> Iterator[Figure]:
    days, end = setup.size(9), time.time() // 60 * 60
    minutes = f"generate_series(to_timestamp({end - days * 86_400 + 60}), to_timestamp({end}), '1 min') AS ts"
    tables = {
        "long": f"SELECT ts, 'tag' || n AS tag, random() AS value FROM {minutes}, generate_series(0, 49) n",
        "wide": f"SELECT ts, {', '.join(f'random() AS {tag}' for tag in TAGS)} FROM {minutes}",
    }
    with postgres_server(free_port()) as server, site_database(url := f"{server}/postgres") as site:
        for name, rows in tables.items():
            site.run(f"CREATE TABLE {name} AS {rows} ORDER BY ts")
            site.run(f"CREATE INDEX ON {name} (ts)")
            site.run(f"VACUUM ANALYZE {name}")
            ours = alone(_fetch, setup, site.settings | {"table": name}, days)
            peer = alone(_read_plainly, url, name)
            work, size = f"{name.capitalize()} table", f"{days} days × {len(TAGS)} tags, a row a minute"
            yield Figure(work, size, ours.wall_s, "s", peer.wall_s, times=0.5)
            yield Figure(f"{work}, CPU", size, ours.cpu_s, "CPU s", peer.cpu_s)
            yield Figure(f"{work}, peak memory", size, ours.peak_bytes / 1e6, "MB", peer.peak_bytes / 1e6)


def _fetch(setup: Setup, settings: dict, days: int) -> Cost:
    with Workspace(setup.folder / settings["table"]) as workspace:
        wires = [Wire(tag, tag) for tag in TAGS]
        plant_id = add_live_plant(workspace, ACTOR, "Site", Access(settings), wires, 60)
        spent = cost(lambda: finish(workspace, fetch_history(workspace, ACTOR, plant_id, days + 0.1)))
        assert [recording.rows for recording in recordings(workspace, plant_id)] == [days * 1440]
    return spent


def _read_plainly(url: str, table: str) -> Cost:
    def read() -> pd.DataFrame:
        frame = pd.read_sql(f"SELECT * FROM {table}", engine)
        return frame.pivot(index="ts", columns="tag", values="value") if table == "long" else frame

    engine = create_engine(url)
    return cost(read)
