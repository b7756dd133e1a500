import time
from math import nan
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import new_identity
from plantwatch.core.sources.historians import database
from plantwatch.core.sources.live import check_settings, check_source, probe
from support.broker import free_port
from support.historians import T0, at, fetched, same


def test_a_long_table_is_understood_searched_and_read(site):
    site.run("CREATE TABLE log (id int, ts timestamptz, tagname char(12), value text, quality int)")
    rows = [(0, "FT_1", "1.5", 192), (0, "FTX1", "Running", 192), (1, "FT_1", "2", 0), (2, "FT_1", "x", None)]
    site.insert("log", [(0, at(T0 + time), *rest) for time, *rest in [*rows, (3, "FT_1", "4", None)]])
    answer = probe(site.settings, {}, "ft_")
    assert [(signal.address, signal.value) for signal in answer.signals] == [("FT_1", 4)]
    assert list(answer.guessed.values()) == ["log", "ts", "tagname", "value", "quality"]
    block = fetched(site.settings | answer.guessed, ["FTX1", "FT_1", "absent"], T0, T0 + 9)
    same(block, [[0, 1, 1.5, nan], [1, 1, nan, nan], [2, 1, nan, nan], [3, 1, 4, nan]])


def test_a_quality_of_zero_is_bad_until_it_is_called_good(site):
    site.run("CREATE TABLE log (ts timestamptz, tag int, value real, quality bigint)")
    site.insert("log", [(at(T0), 7, 1, 0), (at(T0 + 1), 7, 2, 2**31), (at(T0 + 2), 7, 3, 0)])
    answer = probe(site.settings, {})
    assert "If '0' means good" in answer.message
    settings = site.settings | answer.guessed | {"good_quality": "0"}
    same(fetched(settings, ["7", "seven"], T0, T0 + 2), [[0, 1, nan], [2, 3, nan]])


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        ("timestamptz", at),
        ("timestamp", lambda time: at(time).astimezone(ZoneInfo("Asia/Kolkata")).replace(tzinfo=None)),
        ("integer", int),
        ("float8", float),
        ("bigint", lambda time: int(time) * 1000),
        ("bigint", lambda time: int(time) * 10**9),
        ("numeric", lambda time: int(time) * 10**6),
    ],
)
def test_a_wide_table_with_any_kind_of_time(site, kind, stored):
    site.run(f"CREATE TABLE log (time {kind}, flow numeric, running bool, note text)")
    site.insert("log", [(stored(T0 + n), None if n == 1 else n, n > 1, "x") for n in range(-1, 5)])
    settings = site.settings | {"time_zone": "Asia/Kolkata"}
    answer = probe(settings, {})
    assert [(one.address, one.readable) for one in answer.signals] == [
        ("flow", True),
        ("running", True),
        ("note", False),
    ]
    same(
        fetched(settings | answer.guessed, ["flow", "running"], T0, T0 + 2),
        [[0, 0, 0], [1, nan, 0], [2, 2, 1]],
    )


@pytest.mark.parametrize("kind", ["real", "numeric", "int", "bool", "text"])
@pytest.mark.parametrize("blank", [0, 1])
def test_a_null_is_missing_in_any_kind_of_column(site, kind, blank):
    site.run(f"CREATE TABLE log (time timestamptz, flow float8, other {kind})")
    site.insert("log", [(at(T0 + n), n, None if n == blank else "1") for n in range(3)])
    rows = [[n, n, nan if n == blank else 1] for n in range(3)]
    same(fetched(site.settings | {"table": "log"}, ["flow", "other"], T0, T0 + 2), rows)


def test_columns_that_are_written_on_change_are_held_if_asked(site):
    site.run("CREATE TABLE log (time timestamptz, flow real, target real)")
    site.insert("log", [(at(T0 + n), n, 7 if n == -900 else None) for n in range(-900, 2)])
    settings = site.settings | {"table": "log", "hold_s": 3600}
    same(fetched(settings, ["flow", "target"], T0, T0 + 1), [[0, 0, 7], [1, 1, 7]])


def test_several_machines_are_kept_apart_or_refused(site):
    site.run("CREATE TABLE log (time timestamptz, device text, speed real)")
    site.insert("log", [(at(T0 + 60 * n), f"P{pump}", pump) for n in range(30) for pump in (1, 2)])
    answer = probe(site.settings, {})
    assert [(one.address, one.name, one.value) for one in answer.signals][1] == ("P2#speed", "P2.speed", 2)
    settings = site.settings | answer.guessed
    same(fetched(settings, ["P2#speed", "P1#speed"], T0, T0), [[0, 2, 1]])
    checked = check_source(settings | {"addresses": ["P1#speed", "P3#speed"]}, {}, ["a", "b"])
    assert (checked.period_s, checked.silent) == (60, ["P3#speed"])
    with pytest.raises(InputError, match="several machines"):
        check_source(settings | {"tag_column": "", "addresses": ["speed"]}, {}, ["speed"])


def test_clock_times_need_their_zone(site):
    site.run("CREATE TABLE log (time timestamp, flow real)")
    answer = probe(site.settings, {})
    assert not answer.connected and "name no time zone" in answer.message


def test_a_wrong_zone_shows_as_readings_from_the_future(site):
    site.run("CREATE TABLE log AS SELECT now() AT TIME ZONE 'Asia/Tokyo' AS time, 1.0 AS flow")
    with pytest.raises(InputError, match="9 h in the future"):
        check_source(
            site.settings | {"table": "log", "time_zone": "UTC", "addresses": ["flow"]}, {}, ["flow"]
        )


def test_names_stay_names(site):
    site.run('CREATE SCHEMA "my site"')
    site.run('CREATE TABLE "my site"."a"";b.c" ("t %s" timestamptz, "tag:x" text, "v\'" real)')
    site.insert('"my site"."a"";b.c"', [(at(T0), "x'); DROP TABLE y; --", 1)])
    settings = site.settings | {"time_column": "t %s", "tag_column": "tag:x", "value_column": "v'"}
    answer = probe(settings, {}, "'); drop")
    same(fetched(settings | answer.guessed, [answer.signals[0].address], T0, T0), [[0, 1]])
    assert "has no column" in probe(settings | {"time_column": "1; SELECT 1"}, {}).message
    assert "has no table" in probe(settings | {"table": "nothing; SELECT 1"}, {}).message


def test_nothing_can_be_written_even_through_a_view(site):
    site.run("CREATE SEQUENCE counter")
    site.run("CREATE VIEW log AS SELECT now() AS time, nextval('counter') AS flow")
    assert "read-only transaction" in probe(site.settings, {}).message
    assert site.run("SELECT is_called FROM counter").fetchone() == (False,)


def test_long_answers_come_in_pages(site, monkeypatch):
    monkeypatch.setattr(database, "MOST_READINGS", 100)
    site.add_long_table()
    site.log(T0 + np.arange(400), values := np.arange(1200.0).reshape(-1, 3))
    block = fetched(site.settings, ["flow", "pressure", "current"], T0 - 86_400, T0 + 86_400)
    same(block, np.c_[np.arange(400), values])


def test_a_query_that_hangs_is_ended_and_named(site, monkeypatch):
    monkeypatch.setattr(database, "ANSWER_S", 0.2)
    site.run("CREATE VIEW log AS SELECT to_timestamp(1700000040) AS time, 1 AS flow FROM pg_sleep(60)")
    with pytest.raises(InputError, match="does not answer"):
        fetched(site.settings | {"table": "log"}, ["flow"], T0, T0 + 9)


def test_a_login_is_the_given_one_and_never_that_of_the_server(site, monkeypatch):
    site.add_long_table()
    site.run("CREATE ROLE ann LOGIN PASSWORD 'hunter2'")
    rules = Path(site.run("SHOW hba_file").fetchone()[0])
    rules.write_text("host all ann 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    site.run("SELECT pg_reload_conf()")
    time.sleep(0.2)
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    settings = site.settings | {"username": "ann"}
    for password in ("hunter3", ""):
        with pytest.raises(InputError, match=r"^The database refused the user name or password\.$"):
            probe(settings, {"password": password})
    assert "permission denied for table readings" in probe(settings, {"password": "hunter2"}).message
    for stricter in ({"allow_unencrypted": False}, {"certificate": new_identity("Site", "urn:site")[0]}):
        with pytest.raises(InputError, match="offers no TLS"):
            probe(settings | stricter, {"password": "hunter2"})


def test_what_cannot_be_reached_is_named(site):
    for url, cause in [
        (f"postgresql://127.0.0.1:{free_port()}/plant", "Nothing accepts connections"),
        (site.url + "x", "does not exist"),
        (f"mssql+nothing://127.0.0.1:{free_port()}/plant", "driver is missing"),
        (site.url, "no table"),
    ]:
        with pytest.raises(InputError, match=cause):
            probe(site.settings | {"url": url}, {})


@pytest.mark.parametrize(
    "url",
    [
        "sqlite:///plantwatch.db",
        "sqlite://localhost/plantwatch.db",
        "duckdb://localhost/file",
        "postgresql:///plant",
        "postgresql://localhost/plant?host=/tmp",
        "postgresql://localhost/host=elsewhere",
        "mysql+pymysql://localhost/plant?read_default_file=my.cnf",
        "mssql+pyodbc://dsn",
        "mssql+pyodbc://localhost/plant?driver=SQLite3",
        "mssql+pyodbc://localhost/plant%3BDriver=SQLite3",
    ],
)
def test_no_url_names_a_file(url):
    with pytest.raises(InputError, match="URL"):
        check_settings({"kind": "sql", "url": url}, {})


def test_other_drivers_take_a_password_only_with_leave_to_send_it_unencrypted():
    settings = {
        "kind": "sql",
        "url": "mssql+pyodbc://ann:x@localhost/plant?driver=ODBC+Driver+18+for+SQL+Server",
    }
    with pytest.raises(InputError, match="unencrypted"):
        check_settings(settings, {})
    stored, secrets = check_settings(settings | {"allow_unencrypted": True}, {})
    assert stored["url"] == "mssql+pyodbc://localhost:1433/plant?driver=ODBC+Driver+18+for+SQL+Server"
    assert secrets == {"password": "x"}
