"""Many plants on one real broker: a shared connection, a second process, and overload."""

import gc
import math
import selectors
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from plantwatch.core.samples import Block
from plantwatch.core.sources import grid, mqtt, mqtt_client, relay
from plantwatch.core.sources.mqtt_client import Client
from plantwatch.core.sources.settings import connection
from support.broker import PATIENCE_S, wait_for


def settings(broker, *addresses):
    return {"kind": "mqtt", "url": broker.url, "addresses": addresses}


def subscribed(link):
    return link.message.startswith("Connected")


def connections(broker):
    return sum(each.status == "ESTABLISHED" for each in psutil.Process(broker.process.pid).net_connections())


def processes():
    children = psutil.Process().children()
    return [each for each in children if relay.__name__ in (each.as_dict(["cmdline"])["cmdline"] or ())]


def test_plants_share_a_connection_and_come_and_go_without_touching_each_other(broker, reading):
    broker.publish({"common": "9"}, retain=True)
    first = reading(settings(broker, "common", "one"))
    first.until(lambda link: link.counts["late"] == 1)
    second = reading(settings(broker, "common", "two"))
    second.until(lambda link: link.counts["late"] == 1)
    assert (first.source.link.counts["late"], connections(broker)) == (1, 1)
    second.until_row([1, 3], lambda: broker.publish({"common": "1", "one": "2", "two": "3"}))
    second.source.close()
    until = time.time() + 1
    first.until(lambda link: (broker.publish({"common": "4", "one": "5"}), time.time() > until)[1])
    first.until_row([6, 5], lambda: broker.publish({"common": "6", "one": "5"}))
    first.source.close()
    wait_for(lambda: connections(broker) == 0)


@pytest.mark.parametrize("broker_does", ["refuse", "hang up"])
def test_a_plant_that_the_broker_will_not_have_in_company_gets_its_own_connection(
    broker, reading, monkeypatch, broker_does
):
    def only_one_topic(client, topics, ask_for=Client.ask_for):
        client.topics = [*getattr(client, "topics", []), *topics]
        if client.topics[1:] and broker_does == "hang up":
            raise ConnectionError
        return ask_for(client, topics) + client.topics[1:]

    monkeypatch.setattr(Client, "ask_for", only_one_topic)
    first = reading(settings(broker, "one"))
    first.until(subscribed)
    second = reading(settings(broker, "two"))
    second.until_row([2], lambda: broker.publish({"two": "2"}))
    first.until_row([1], lambda: broker.publish({"one": "1"}))
    wait_for(lambda: connections(broker) == 2)


def test_under_overload_rows_are_late_but_right_and_the_link_says_so(broker, reading, monkeypatch):
    def slowly(router, message, route=mqtt._Router.route):
        time.sleep(0.1 * (message.topic == "chatter"))
        return route(router, message)

    monkeypatch.setattr(mqtt._Router, "route", slowly)
    monkeypatch.setattr("plantwatch.core.sources.mqtt_client.MESSAGES_A_TURN", 1)
    monkeypatch.setattr(grid, "LATE_S", 1.0)
    reader, other = reading(settings(broker, "clock"), period_s=0.5), reading(settings(broker, "chatter"))
    reader.until(subscribed), other.until(subscribed)
    broker.publish({"clock": str(time.time())})
    sent, said = [], set()
    for _ in range(10):
        for _ in range(5):
            broker.publish({"chatter": "1"})
        before = time.time()
        broker.publish({"clock": str(before)})
        sent.append((before, time.time()))
        time.sleep(0.2)
        said.add(reader.source.link.message)
    reader.until(lambda link: (said.add(link.message), time.time() > sent[-1][1] + 5)[1])
    assert any(message.startswith("This server is overloaded") for message in said)
    for at, (value,) in zip(reader.rows.times, reader.rows.values, strict=True):
        surely_there = max((before for before, after in sent if after < at - grid.SURE_S - 0.1), default=0)
        assert surely_there <= value <= at
    assert len(reader.rows) >= 3


def test_a_backlog_larger_than_the_socket_keeps_its_times_after_a_standstill(broker, reading, monkeypatch):
    def standing_still(selector, timeout=None, select=selectors.DefaultSelector.select):
        """A wait that a stop of the process outlasts ends with no look at the socket."""
        if not steps:
            return select(selector, timeout)
        for step in steps:
            time.sleep(max(0, step / 10 - time.time()))
            broker.publish({"a": {"timestamp": step * 100, "n": step % 1000, "filler": "x" * 20_000}})
        steps.clear()
        return []

    steps = []
    reader = reading(settings(broker, "a#n"), period_s=0.1)
    reader.until(subscribed)
    sent = range(first := math.ceil(time.time() * 10) + 5, first + 25)
    steps.extend(sent)
    monkeypatch.setattr(selectors.DefaultSelector, "select", standing_still)
    reader.until(lambda link: len(reader.rows) >= len(sent) or link.counts["late"])
    assert reader.source.link.counts["late"] == 0
    assert reader.rows.values[: len(sent), 0].tolist() == [step % 1000 for step in sent]


def test_a_backlog_is_not_taken_for_a_dead_broker_and_outlasts_one(broker, monkeypatch):
    def slowly(messages):
        got.extend(message.payload for message in messages)
        time.sleep(0.1)
        if len(got) == 70:
            broker.stop()

    monkeypatch.setattr(mqtt_client, "MESSAGES_A_TURN", 1)
    monkeypatch.setattr(mqtt_client, "PING_S", 0.1)
    monkeypatch.setattr(mqtt_client, "KEEPALIVE_S", 1)
    got = []
    with mqtt_client.connect(connection(settings(broker), {})) as client:
        client.ask_for(["#"])
        client.on_messages = slowly
        broker.publish({f"topic{n}": n for n in range(80)})
        with pytest.raises(ConnectionError):
            client.run_until(lambda: False)
    assert got == [b"%d" % n for n in range(80)]


def test_a_broker_that_gives_no_sign_of_life_is_given_up(broker, monkeypatch):
    with mqtt_client.connect(connection(settings(broker), {})) as client:
        monkeypatch.setattr(mqtt_client, "PING_S", 0.1)
        monkeypatch.setattr(mqtt_client, "TIMEOUT_S", 0.3)
        psutil.Process(broker.process.pid).suspend()
        with pytest.raises(ConnectionError):
            client.run_until(lambda: False, PATIENCE_S)


def test_a_process_that_stands_still_loses_no_row_with_a_timestamp(broker):
    def rows():
        blocks.append(source.read(0))
        return Block.join(blocks)

    blocks = []
    with closing(relay.Relay()) as second:
        source = second.open(settings(broker, "a#n"), {}, ["n"], 1.0)
        wait_for(lambda: subscribed(source.link))
        (process,) = processes()
        process.suspend()
        try:
            sent = range(first := math.ceil(time.time()), first + 14)
            for stamp in sent:
                time.sleep(max(0, stamp - time.time()))
                broker.publish({"a": {"timestamp": stamp, "n": stamp - first}})
        finally:
            process.resume()
        wait_for(lambda: len(rows()) >= len(sent) or source.link.skipped_rows or not connections(broker))
    assert rows().times[: len(sent)].tolist() == list(sent)
    assert rows().values[: len(sent), 0].tolist() == list(range(len(sent)))


def test_a_tag_leaves_the_garbage_collector_little_to_go_through(broker, reading):
    """No message is given its time while it does."""

    def objects(topics):
        reader = reading(settings(broker, *topics), period_s=1)
        reader.until_row([1] * len(topics), lambda: broker.publish(dict.fromkeys(topics, "1")))
        gc.collect(), gc.collect()
        return len(gc.get_objects())

    before = objects(["first"])
    assert objects([f"tag{n}" for n in range(500)]) - before < 2.5 * 500


def test_the_readings_of_a_large_site_set_off_no_garbage_collection_in_the_second_process(monkeypatch):
    def serve(_sources):
        for second in range(8):
            if second == 3:
                before.extend(gc.get_stats())
            for each in grids:
                clock[0] = second + 0.5
                each.put_all([(tag, 1.0, None, "") for tag in range(50)])
                each.read(clock[0])
        after.extend(gc.get_stats())

    clock, before, after, usual = [0.0], [], [], gc.get_threshold()
    clocks = dict.fromkeys(("wall", "steady"), lambda: clock[0])
    grids = [grid.Grid("t" * 50, 1.0, heartbeat=False, **clocks) for _ in range(1000)]
    monkeypatch.setattr(relay, "_follow_orders", serve)
    monkeypatch.setattr(relay.signal, "signal", lambda *_: None)
    try:
        relay.main()
    finally:
        gc.set_threshold(*usual)
    assert before == after != []


def test_a_second_process_gives_the_rows_and_is_started_again(broker):
    def until_row(source, value):
        def arrived():
            broker.publish({"pump": {"flow": value}})
            return any(
                np.array_equal(row, [value, math.nan], equal_nan=True) for row in source.read(0).values
            )

        wait_for(arrived)

    with closing(relay.Relay()) as second:
        source = second.open(settings(broker, "pump#flow", "silent"), {}, ["flow", "level"], 0.1)
        bad = second.open(settings(broker, "pump#flow"), {}, ["flow"], 1e-9)
        until_row(source, 0.1)
        assert source.link.up and "level" in source.link.message
        assert "period" in wait_for(lambda: "Connecting" not in bad.link.message and bad.link.message)
        (process,) = processes()
        process.kill()
        wait_for(lambda: (source.link.up, source.link.message) == (False, relay.STOPPED))
        until_row(source, 0.2)
        source.close()
        wait_for(lambda: connections(broker) == 0)
    wait_for(lambda: not processes())
