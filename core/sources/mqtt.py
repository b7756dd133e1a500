"""MQTT: subscribe to the tags' topics, or listen for a moment to see what a broker carries."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection, Sequence
from itertools import chain

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import MAX_SIGNALS, Probe, Signal
from plantwatch.core.sources.grid import Arrival, Grid
from plantwatch.core.sources.mqtt_client import Client, connect
from plantwatch.core.sources.mqtt_messages import Publication
from plantwatch.core.sources.mqtt_sharing import Subscriber, listen
from plantwatch.core.sources.payloads import Dialect
from plantwatch.core.sources.settings import Connection
from plantwatch.core.tables.table import counted

LISTEN_S = 3.0


class _Router:
    """Finds the tags that a message has readings for."""

    def __init__(self, connection: Connection) -> None:
        self._dialect = Dialect(connection.time_field, connection.good_quality)
        self.tags: dict[str, dict[str, tuple[int, ...]]] = {}
        """By topic and path. Unlike lists, tuples of numbers give the garbage collector nothing to do."""
        for tag, address in enumerate(connection.addresses):
            topic, _, path = address.partition("#")
            paths = self.tags.setdefault(topic, {})
            paths[path] = (*paths.get(path, ()), tag)
        self._signal: dict[int, str] = {}
        self._mixed: dict[int, str] = {}

    def route(self, message: Publication) -> list[Arrival] | None:
        """None if nothing in the message is readable. An address that fits two signals gives neither."""
        readings, signal = self._dialect.read(message.payload), self._signal
        wanted = self.tags.get(message.topic, {})
        found: list[Arrival] = []
        for path, short_path, value, stamp, _, problem in readings:
            tags = wanted.get(path, ())
            for tag in tags if short_path == path else (*tags, *wanted.get(short_path, ())):
                if (first := signal.setdefault(tag, path)) != path:
                    self._mixed.setdefault(tag, f"its address fits both {first[:80]} and {path[:80]}")
                found.append((tag, value, stamp, (problem or "bad value") if math.isnan(value) else ""))
        for at, (tag, _, stamp, _) in enumerate(found if self._mixed else ()):
            if tag in self._mixed:
                found[at] = tag, math.nan, stamp, self._mixed[tag]
        return None if not found and all(math.isnan(reading.value) for reading in readings) else found


def session(connection: Connection, grid: Grid, closed: threading.Event) -> None:
    router = _Router(connection)

    def receive(messages: list[Publication]) -> None:
        fresh: list[Arrival] = []
        for message in messages:
            if (found := router.route(message)) is None:
                grid.reject()
            elif message.retain:  # it is the first on its topic, so this keeps each tag's order
                for tag, value, stamp, _ in found:
                    grid.put_stored(tag, value, stamp)
            else:
                fresh += found
        grid.put_all(fresh)

    def begin(refused: list[str], client: Client) -> None:
        for topic in unless_all(refused, router.tags):
            for tag in chain(*router.tags[topic].values()):
                grid.note(tag, "the broker refuses its topic")
        grid.connected(reception=client.reception)

    listen(connection, Subscriber(grid, list(router.tags), receive, begin, closed))


def check(connection: Connection) -> Probe:
    """Listen for the tags alone: a broker may let this user hear no other topics."""
    router, silent = _Router(connection), dict(enumerate(connection.addresses))

    def receive(message: Publication) -> None:
        for tag, value, _, _ in router.route(message) or ():
            if not math.isnan(value):
                silent.pop(tag, None)

    with connect(connection) as client:
        subscribe(client, list(router.tags), receive)
        end = time.monotonic() + LISTEN_S
        client.run_until(lambda: not silent or time.monotonic() > end)
    return Probe("Connected.", silent=list(silent.values()))


def probe(connection: Connection, under: str) -> Probe:
    signals: dict[str, Signal] = {}
    topics, dialect = set(), Dialect(connection.time_field, connection.good_quality)

    def receive(message: Publication) -> None:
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


def subscribe(client: Client, topics: Sequence[str], receive: Callable[[Publication], None]) -> list[str]:
    """Gives the topics that the broker refused."""
    client.on_messages = one_by_one(receive)
    return unless_all(client.ask_for(topics), topics)


def one_by_one(receive: Callable[[Publication], None]) -> Callable[[list[Publication]], None]:
    def receive_all(messages: list[Publication]) -> None:
        for message in messages:
            receive(message)

    return receive_all


def unless_all(refused: list[str], topics: Collection[str]) -> list[str]:
    if len(refused) == len(topics):
        raise InputError(f"The broker refuses a subscription to {refused[0]}. Check this user's rights.")
    return refused
