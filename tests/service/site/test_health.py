"""/healthz fails whenever a plant is not judged, stored or alarmed, and no row is lost in silence."""

import re
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from unittest.mock import patch
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from sqlalchemy import event, text

from plantwatch.app import create_app
from plantwatch.core.service.alarms import alarms, journal
from plantwatch.core.service.configuring.plant_settings import set_retention
from plantwatch.core.service.jobs.workers import Workers
from plantwatch.core.service.live import backlog
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.plants import demos
from plantwatch.core.service.service import Service
from plantwatch.core.service.site import accounts, audit, chores
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.base import Link
from plantwatch.core.store.schema import Recording
from support.broker import wait_for
from support.files import corrupt_table
from support.live import add_live_pump, live_service, run, wired
from support.plants import START, add_two_tanks


def failing(service):
    return {(outage.duty, outage.plant_id) for outage in service.outages}


@contextmanager
def full_disk(workspace):
    def no_room(connection, _record):
        connection.execute("PRAGMA query_only = ON")

    event.listen(engine := workspace.store.engine, "connect", no_room)
    engine.dispose()
    yield
    event.remove(engine, "connect", no_room)
    engine.dispose()


def refuse_rows(workspace, recording_id):
    with workspace.store.write() as db:
        when = f"BEFORE INSERT ON chunks WHEN NEW.recording_id = {recording_id}"
        db.execute(text(f"CREATE TRIGGER refusing {when} BEGIN SELECT RAISE(ABORT, 'no'); END"))


def test_a_damaged_model_names_its_plant_and_only_a_viewer_is_told_more(workspace):
    add_live_pump(workspace, "Untrained")
    plant_id = add_live_pump(workspace, trained=True)
    accounts.add_user(workspace, "test", "chief", "admin", "long enough")
    next(workspace.folder("models").iterdir()).write_bytes(b"PK")
    with live_service(workspace) as service:
        client = create_app(service).server.test_client()
        run(service, 5)
        answer = client.get("/healthz")
        assert (answer.status_code, answer.json["monitoring"], answer.json["storing"]) == (503, False, True)
        assert answer.json["outages"] == [{"failing": "judging", "plant_id": plant_id}]
        (told,) = client.get("/healthz", auth=("chief", "long enough")).json["outages"]
        assert told["plant"] == "Pump" and "model 1 is damaged" in told["cause"]
        assert client.get("/livez").status_code == 204
        figures = client.get("/metrics", auth=("chief", "long enough")).text
        assert 'healthy{plant="Pump"} 0.0' in figures and 'healthy{plant="Untrained"} 1.0' in figures


def test_the_answer_needs_no_database(workspace):
    add_live_pump(workspace)
    with live_service(workspace) as service:
        client = create_app(service).server.test_client()
        assert client.get("/healthz").status_code == 200
        with patch.object(
            workspace.store.engine.pool, "connect", side_effect=sqlite3.OperationalError("gone")
        ):
            workspace.clock.now += 1
            service.monitoring.tick()
            service.monitoring.save()
            answer = client.get("/healthz")
        assert (answer.status_code, answer.json["outages"]) == (
            503,
            [{"failing": "storing", "plant_id": None}],
        )


def test_a_plant_without_data_fails_unless_it_is_meant_to_be_off(workspace):
    plant_id = add_live_pump(workspace)
    with live_service(workspace) as service:
        run(service, 5)
        assert create_app(service).server.test_client().get("/healthz").status_code == 200
        service.monitoring.streams[plant_id].source.cut()
        run(service, 60)
        assert failing(service) == {("judging", plant_id)}
        service.alarms.take_out_of_service("test", service.alarms.board.live[0].alarm_id, "Overhaul")
        run(service, 1)
        assert failing(service) == set()


def test_a_plant_whose_rows_are_refused_is_named_and_they_are_counted_when_it_goes(workspace):
    add_live_pump(workspace, "Other")
    plant_id = add_live_pump(workspace)
    with live_service(workspace) as service:
        refuse_rows(workspace, service.monitoring.streams[plant_id].recording.id)
        run(service, 7)
        assert failing(service) == {("storing", plant_id)}
        with service.monitoring.halted(plant_id):
            assert "Pump has lost 7 rows that could not be stored." in service.notices


def test_every_row_is_stored_or_counted_as_lost(workspace, monkeypatch, caplog):
    monkeypatch.setattr(backlog, "MOST_UNSAVED_VALUES", 3 * 50)
    plant_id = add_live_pump(workspace)
    with live_service(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        run(service, 10)
        with full_disk(workspace):
            for _ in range(80):
                workspace.clock.now += 1
                service.monitoring.tick()
                service.monitoring.save()
            assert ("storing", None) in failing(service)
            assert "Pump has lost 30 rows that could not be stored." in service.notices
            assert "Pump has lost" in caplog.text
        run(service, 5)
        answer = create_app(service).server.test_client().get("/healthz")
        assert (answer.status_code, answer.json["lost_rows"]) == (200, {str(plant_id): 31})
        workspace.clock.now += 3  # these have arrived, and have not been read, when it stops
    assert service.unsaved == []
    assert workspace.store.get(Recording, stream.recording.id).rows == 98 - 31
    assert [(entry.detail, plant) for entry, plant in audit.entries(workspace, "lose rows")] == [
        ("31 could not be stored", "Pump")
    ]


@pytest.mark.parametrize("held_up", ["push", "follow"])
def test_storing_waits_neither_for_scoring_nor_for_a_new_model(workspace, held_up):
    plant_id = add_live_pump(workspace, trained=True)
    with live_service(workspace) as service, ThreadPoolExecutor(2) as threads:
        monitoring, entered, released = service.monitoring, Event(), Event()
        stream = monitoring.streams[plant_id]
        run(service, 10)
        real = getattr(stream.assessor, held_up)
        set_retention(workspace, "test", plant_id, 30)
        workspace.clock.now += 1
        with patch.object(
            stream.assessor, held_up, lambda *a: (entered.set(), released.wait(), real(*a))[-1]
        ):
            try:
                threads.submit(monitoring.tick if held_up == "push" else monitoring.refresh)
                assert entered.wait(60)
                workspace.clock.now += 50
                threads.submit(monitoring.save).result(60)
                assert workspace.store.get(Recording, stream.recording.id).rows == 61
            finally:
                released.set()
        run(service, 1)
        assert stream.snapshot.buffer.times.tolist() == [START + row for row in range(1, 63)]


def test_rows_that_the_source_had_to_skip_are_lost_rows(workspace):
    plant_id = add_live_pump(workspace)
    with live_service(workspace) as service:
        service.monitoring.streams[plant_id].source.link = Link(skipped_rows=12)
        run(service, 3)
        assert service.lost_rows == {plant_id: 12}


def test_the_journal_that_waits_is_bounded_and_keeps_the_state_of_every_alarm(workspace, monkeypatch, caplog):
    monkeypatch.setattr(alarms, "MOST_UNSAVED_ROWS", 10)
    first, second = add_live_pump(workspace, "Other"), add_live_pump(workspace)
    with live_service(workspace) as service:
        wires = {key: stream.source for key, stream in service.monitoring.streams.items()}
        wires[first].dead = [0]
        run(service, 20, 2)
        with full_disk(workspace):
            service.alarms.acknowledge("olga", service.alarms.board.live[0].call)
            wires[first].dead = []
            for turn in range(15):
                wires[second].dead = [] if turn % 2 else [0]
                run(service, 14, 2)
            lost = service.lost_rows
            assert f"Pump has lost {lost[second]} rows of the alarm journal that" in " ".join(service.notices)
        run(service, 2)
        board = service.alarms.board.standing
    with workspace.store.read() as db:
        rows = journal.rows(db)
    assert len(rows) <= 1 + 10 and len(rows) + lost.total() == 3 + 15
    assert caplog.text.count("Not stored in the alarm journal") == lost.total()
    assert [row.state for row in rows if row.plant_id == first] == ["unacknowledged", "normal"]
    assert rows[-1:] == board
    assert len(audit.entries(workspace, "lose rows")) == 2


@pytest.mark.parametrize("table", ["chunks", "events"])
def test_a_corrupt_table_fails_before_anything_needs_it(tmp_path, table, monkeypatch):
    monkeypatch.setattr(chores, "FAILING_AFTER_S", 0)
    with Workspace(tmp_path) as workspace, Service(workspace, with_demos=False) as service:
        assert service.outages == []
        with workspace.store.engine.connect() as connection:
            connection.connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        corrupt_table(tmp_path, table)
        workspace.store.engine.dispose()  # as when the page has left the cache
        wait_for(lambda: "Reading the database fails. The log has the details." in service.notices)
        assert ("storing", None) in failing(service)


def test_a_thread_that_fails_or_hangs_is_noticed_and_so_is_its_recovery(workspace, monkeypatch):
    monkeypatch.setattr(chores, "FAILING_AFTER_S", 0.1)
    monkeypatch.setattr(chores, "STALLED_AFTER_S", 1)
    mended = Event()
    monkeypatch.setattr(Workers, "dispatch", lambda _: mended.is_set() or 1 / 0)
    monkeypatch.setattr(Monitoring, "tick_plants", lambda _: mended.wait(60))
    with wired(), Service(workspace, with_demos=False) as service:
        wait_for(lambda: failing(service) == {("jobs", None), ("judging", None)})
        assert not service.running
        mended.set()
        wait_for(lambda: service.running and not service.outages)
    assert ("judging", None) in failing(service)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of another process's files")
@pytest.mark.parametrize("is_full", [False, True])
def test_a_stop_loses_nothing_or_says_so(tmp_path, is_full):
    with Workspace(tmp_path) as workspace:
        add_two_tanks(workspace)
        with patch.object(demos, "definitions", dict):  # so that the server adds no other
            demos.add_once(workspace)
    command = [Path(sys.executable).with_name("plantwatch"), "--port", "0", "--workspace", tmp_path]
    web = build_opener(ProxyHandler({}))

    def answer(path):
        try:
            return web.open(address + path).read().decode()
        except HTTPError as refusal:
            with refusal:
                return f"{refusal.code} {refusal.read().decode()}"

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            wait_for(lambda: 'stale{plant="Two tanks"} 0.0' in answer("metrics"), 60)
            if is_full:
                psutil.Process(server.pid).rlimit(psutil.RLIMIT_FSIZE, (1, 1))
                wait_for(lambda: re.match('503 .*"storing":false', answer("healthz")), 60)
        finally:
            server.send_signal(signal.SIGTERM)
        said = server.communicate(timeout=60)[1]
    assert server.returncode == int(is_full)
    assert bool(re.search(r"^Error: Two tanks has lost \d+ rows? that", said, re.M)) == is_full
