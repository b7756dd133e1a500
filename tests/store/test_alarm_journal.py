"""alarms-0001.json holds rows that release 0.1.0 wrote. It is never written again."""

import json
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import Boolean, MetaData, create_engine

from plantwatch.core.service.alarms import journal
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import migration_config
from support.plants import START, Clock, by_hand

END = START + 1790


@pytest.fixture(params=["sqlite", "postgresql"])
def upgraded(request, tmp_path):
    url = (
        f"sqlite:///{tmp_path}/old.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres_url")
    )
    engine, config, tables = create_engine(url), migration_config(), MetaData()
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        tables.reflect(connection)
        for name, rows in json.loads(Path(__file__).with_name("alarms-0001.json").read_text()).items():
            table = tables.tables[name]
            flags = [column.name for column in table.c if isinstance(column.type, Boolean)]
            connection.execute(table.insert(), [row | {f: bool(row[f]) for f in flags} for row in rows])
    engine.dispose()
    with Workspace(tmp_path / "workspace", Clock(END), url) as workspace:
        yield workspace


def test_the_alarms_of_the_first_format_keep_their_states_and_their_past(upgraded):
    with upgraded.store.read() as db:
        rows = journal.of_period(db, "live", START, END)
    calls = [
        (
            c.raised.name,
            c.raised.at - START,
            c.active_s,
            c.last.repeats,
            c.answer and (c.answer.change, c.answer.actor),
        )
        for c in journal.calls(rows, END)
    ]
    assert calls == [
        ("Leak", 4, 124, 1, ("acknowledged", "olga")),
        ("Leak", 729, 904, 0, ("shelved", "otto")),
        ("Leak", 1633, 157, 0, ("acknowledged", "olga")),
        ("Dead sensor flow", 1743, 47, 0, ("taken out of service", "olga")),
        ("Dead sensor pressure", 1760, 30, 0, ("shelved", "otto")),
        ("No data", 1774, 12, 0, None),
    ]
    assert [(s.began.reason, s.ended and s.ended.at - s.began.at) for s in journal.silences(rows, START)] == [
        ("Fitter on the way", 900),
        ("Calibration", None),
        ("", None),
    ]
    with by_hand(upgraded) as service:
        standing = service.alarms.board.standing
        assert [(alarm.name, alarm.state, alarm.active, alarm.shelved_until) for alarm in standing] == [
            ("No data", "returned", False, None),
            ("Leak", "acknowledged", True, None),
            ("Dead sensor pressure", "shelved", True, START + 1762 + 3600),
            ("Dead sensor flow", "out of service", True, None),
        ]
        service.alarms.acknowledge("ada", standing[0].call)
    with upgraded.store.read() as db:
        assert journal.rows(db)[:-1] == rows


def test_rows_that_a_commit_in_doubt_has_stored_are_not_stored_twice(upgraded):
    with upgraded.store.write() as db:
        rows = journal.rows(db)
        journal.append(db, rows[-3:])
        assert journal.rows(db) == rows
