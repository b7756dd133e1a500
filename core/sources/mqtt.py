"""MQTT: subscribe to the tags' topics, or listen for a moment to see what a broker carries."""

import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import MAX_SIGNALS, TIMEOUT_S, Probe, Signal
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.mqtt_client import Client, connect
from plantwatch.core.sources.payloads import Dialect, Reading
from plantwatch.core.sources.settings import Connection
from plantwatch.core.tables.table import counted

LISTEN_S = 3.0
TOPICS_PER_REQUEST = 8
"""The most that some hosted brokers accept."""


class _Router:
    """Finds the tags that a message has readings for."""

    def __init__(self, connection: Connection) -> None:
        self._dialect = Dialect(connection.time_field, connection.good_quality)
        self.tags: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        """By topic and path."""
        for tag, address in enumerate(connection.addresses):
            topic, _, path = address.partition("#")
            self.tags[topic][path].append(tag)
        self._signal: dict[int, str] = {}
        self._mixed: dict[int, str] = {}

    def route(self, message: MQTTMessage) -> list[tuple[int, Reading]] | None:
        """None if nothing in the message is readable. An address that fits two signals gives neither."""
        readings, wanted = self._dialect.read(message.payload), self.tags.get(message.topic, {})
        found = [
            (tag, reading)
            for reading in readings
            for path in {reading.path, reading.short_path}
            for tag in wanted.get(path, ())
        ]
        if not found and all(math.isnan(reading.value) for reading in readings):
            return None
        for tag, reading in found:
            if (first := self._signal.setdefault(tag, reading.path)) != reading.path:
                self._mixed.setdefault(tag, f"its address fits both {first[:80]} and {reading.path[:80]}")
        return [
            (
                tag,
                reading._replace(value=math.nan, problem=self._mixed[tag]) if tag in self._mixed else reading,
            )
            for tag, reading in found
        ]


def session(connection: Connection, grid: Grid, closed: threading.Event) -> None:
    router = _Router(connection)

    def receive(message: MQTTMessage) -> None:
        if (found := router.route(message)) is None:
            grid.reject()
        for tag, reading in found or ():
            if message.retain:
                grid.put_stored(tag, reading.value, reading.stamp)
            else:
                problem = (reading.problem or "bad value") if math.isnan(reading.value) else ""
                grid.put(tag, reading.value, reading.stamp, problem=problem)

    with connect(connection) as client:
        for topic in subscribe(client, list(router.tags), receive):
            for tag in chain(*router.tags[topic].values()):
                grid.note(tag, "the broker refuses its topic")
        grid.connected()
        client.run_until(closed.is_set)


def check(connection: Connection) -> Probe:
    """Listen for the tags alone: a broker may let this user hear no other topics."""
    router, silent = _Router(connection), dict(enumerate(connection.addresses))

    def receive(message: MQTTMessage) -> None:
        for tag, reading in router.route(message) or ():
            if not math.isnan(reading.value):
                silent.pop(tag, None)

    with connect(connection) as client:
        subscribe(client, list(router.tags), receive)
        end = time.monotonic() + LISTEN_S
        client.run_until(lambda: not silent or time.monotonic() > end)
    return Probe("Connected.", silent=list(silent.values()))


def probe(connection: Connection, under: str) -> Probe:
    signals: dict[str, Signal] = {}
    topics, dialect = set(), Dialect(connection.time_field, connection.good_quality)

    def receive(message: MQTTMessage) -> None:
        topics.add(message.topic)
        for reading in dialect.read(message.payload):
            address = f"{message.topic}#{reading.path}" if reading.path else message.topic
            if not math.isnan(reading.value) and (address in signals or len(signals) < MAX_SIGNALS):
                note = "retained, so it may be old" if message.retain else ""
                signals[address] = Signal(address, _name(address), reading.unit, note, reading.value)

    with connect(connection) as client:
        try:
            subscribe(client, [under or "#"], receive)
        except InputError:
            raise
        except ValueError:
            raise InputError("A topic filter looks like plant/# or plant/+/level.") from None
        end = time.monotonic() + LISTEN_S
        client.run_until(lambda: time.monotonic() > end)
    heard = f"{counted(len(topics), 'topic')}, with {counted(len(signals), 'number')}"
    message = f"Connected. Heard in {LISTEN_S:g} s: {heard}."
    if len(signals) == MAX_SIGNALS:
        message += " There may be more: narrow the topic filter."
    return Probe(message, [signals[address] for address in sorted(signals)])


def _name(address: str) -> str:
    """The last step that says something: "level" for "plant/level#value", or for a node "ns=2;s=level"."""
    steps = re.split("[#/]|;s=", address)
    return next((step for step in reversed(steps) if step.lower() not in ("", "v", "value")), address)


def subscribe(client: Client, topics: Sequence[str], receive: Callable[[MQTTMessage], None]) -> list[str]:
    """Gives the topics that the broker refused."""
    answers: dict[int | None, list[ReasonCode]] = {}
    client.on_message = lambda _client, _data, message: receive(message)
    client.on_subscribe = lambda _client, _data, request, reasons, _more: answers.update({request: reasons})
    requests = [
        client.subscribe([(topic, 0) for topic in topics[first : first + TOPICS_PER_REQUEST]])[1]
        for first in range(0, len(topics), TOPICS_PER_REQUEST)
    ]
    client.run_until(lambda: len(answers) == len(requests), TIMEOUT_S)
    reasons = [reason for request in requests for reason in answers[request]]
    refused = [topic for topic, reason in zip(topics, reasons, strict=True) if reason.is_failure]
    if len(refused) == len(topics):
        raise InputError(f"The broker refuses a subscription to {refused[0]}. Check this user's rights.")
    return refused
