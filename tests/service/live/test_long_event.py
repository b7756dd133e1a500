"""A leak that goes on and on, from a real broker to the running service with its threads and workers."""

import json
from contextlib import contextmanager
from itertools import cycle
from threading import Event, Thread
from types import SimpleNamespace

from paho.mqtt.client import CallbackAPIVersion, Client

from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.alarms import journal
from plantwatch.core.service.configuring import connections
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources import mqtt
from plantwatch.core.store import samples
from support.broker import Broker, wait_for
from support.plants import START, events_of, pump_rows, run_jobs

TAGS, PERIOD_S, PATIENCE_S = ("flow", "pressure", "current"), 0.1, 120


@contextmanager
def publishing(broker):
    pump, stop, client = SimpleNamespace(leak=0), Event(), Client(CallbackAPIVersion.VERSION2)

    def publish():
        rows = cycle(pump_rows(4000, seed=1).values)
        while not stop.wait(PERIOD_S / 2):
            client.publish("pump", json.dumps(dict(zip(TAGS, next(rows) - [pump.leak, 0, 0], strict=True))))

    client.connect("127.0.0.1", broker.port, keepalive=0)
    (thread := Thread(target=publish)).start()
    try:
        yield pump
    finally:
        stop.set()
        thread.join()
        client.disconnect()


def add_pump(workspace, broker):
    block = pump_rows(600)
    with workspace.store.change("ann", "add plant") as (db, _):
        plant = add_plant(db, "Pump", [*map(TagInfo, TAGS)], PERIOD_S, "UTC")
        times = START + (block.times - START) * PERIOD_S
        samples.append(
            db, add_recording(db, 1, "Export", "file").id, plant.tag_ids, Block(times, block.values)
        )
    review.label_range(
        workspace, "ann", 1, 1, START, times[-1], catalogue(workspace, 1).built_in("normal").id
    )
    run_jobs(workspace)
    access = connections.Access({"kind": "mqtt", "url": broker.url})
    connections.connect(workspace, "ann", 1, access, [Wire(tag, f"pump#{tag}") for tag in TAGS])


def until(service, condition):
    wait_for(lambda: (snapshot := service.monitoring.snapshot(1)) and condition(snapshot), PATIENCE_S)


def more_rows(service, rows):
    first = service.monitoring.snapshot(1).rows
    until(service, lambda snapshot: snapshot.rows >= first + rows)


def alarms_of(service, event):
    return [alarm for alarm in service.alarms.board.live if alarm.event_id == event.id and alarm.active]


def assert_reads(service, event, version, name):
    """Under that model, the stream and the one alarm call it so, and the record is as it was."""
    until(service, lambda snapshot: snapshot.model.version == version)
    more_rows(service, 10)
    until(service, lambda now: [now.catalogue.name(each.class_id) for each in now.open] == [name])
    title = "Unknown event" if name == "unknown" else name
    until(service, lambda _: [alarm.name for alarm in alarms_of(service, event)] == [title])
    (stored,) = [each for each in events_of(service.workspace, 1) if each.id >= event.id]
    assert (stored.open, stored.start, stored.raised) == (True, event.start, event.raised)
    assert (stored.class_id, stored.model_id, stored.card_id) == (None, 1, event.card_id)
    on_cards = [member.id for _, members in review.open_cards(service.workspace, 1) for member in members]
    assert on_cards.count(event.id) == (name == "unknown")


def test_naming_undoing_and_restarting_during_a_long_event_leave_one_event(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "LISTEN_S", 0.5)
    with Broker(tmp_path) as broker, publishing(broker) as pump, Workspace(tmp_path / "site") as workspace:
        add_pump(workspace, broker)
        with Service(workspace, with_demos=False) as service:
            until(service, lambda snapshot: snapshot.rows >= 60)
            pump.leak = 8
            until(service, lambda snapshot: snapshot.open)
            more_rows(service, 60)
            event = wait_for(lambda: [each for each in events_of(workspace, 1) if each.open])[0]
            assert_reads(service, event, 1, "unknown")
            verdict = review.give_verdict(workspace, "eve", 1, [Pick(event.id)], Description("Leak", "fault"))
            assert_reads(service, event, 2, "Leak")
            review.undo(workspace, "eve", 1, verdict)
            assert_reads(service, event, 3, "unknown")
            (alarm,) = alarms_of(service, event)
            service.alarms.acknowledge("olga", alarm.call)
            with workspace.store.read() as db:
                before = journal.rows(db, journal.ROW.event_id == event.id)
        with Service(workspace, with_demos=False) as service:
            assert_reads(service, event, 3, "unknown")
            assert [each.state for each in alarms_of(service, event)] == ["acknowledged"]
            pump.leak = 0
            until(service, lambda _: not alarms_of(service, event))
        with workspace.store.read() as db:
            *earlier, last = journal.rows(db, journal.ROW.event_id == event.id)
        assert (earlier, last.change, last.state) == (before, "cleared", "normal")
