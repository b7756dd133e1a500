"""MQTT: subscribe to the tags' topics, or listen for a moment to see what a broker carries."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import MAX_SIGNALS, TIMEOUT_S, Probe, Signal
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.mqtt_client import Client, connect
from plantwatch.core.sources.payloads import read_payload
from plantwatch.core.sources.settings import Connection
from plantwatch.core.tables.table import counted

LISTEN_S = 3.0
TOPICS_PER_REQUEST = 8
"""The most that some hosted brokers accept."""


def session(connection: Connection, grid: Grid, closed: threading.Event) -> None:
    wanted: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for tag, address in enumerate(connection.addresses):
        topic, _, path = address.partition("#")
        wanted[topic].append((tag, path))

    def receive(message: MQTTMessage) -> None:
        fields = read_payload(message.payload, connection.time_field)
        found = [(tag, fields[path]) for tag, path in wanted.get(message.topic, ()) if path in fields]
        if not found and all(math.isnan(field.value) for field in fields.values()):
            grid.reject()
        for tag, field in found:
            if message.retain:
                grid.put_stored(tag, field.value, field.stamp)
            else:
                grid.put(
                    tag, field.value, field.stamp, problem="bad value" if math.isnan(field.value) else ""
                )

    with connect(connection) as client:
        for topic in _subscribe(client, list(wanted), receive):
            for tag, _ in wanted[topic]:
                grid.note(tag, "the broker refuses its topic")
        grid.connected()
        client.run_until(closed.is_set)


def probe(connection: Connection, under: str) -> Probe:
    signals: dict[str, Signal] = {}
    topics = set()

    def receive(message: MQTTMessage) -> None:
        topics.add(message.topic)
        for path, field in read_payload(message.payload, connection.time_field).items():
            address = f"{message.topic}#{path}" if path else message.topic
            if not math.isnan(field.value) and (address in signals or len(signals) < MAX_SIGNALS):
                note = "retained, so it may be old" if message.retain else ""
                signals[address] = Signal(address, _name(address), field.unit, note, field.value)

    with connect(connection) as client:
        try:
            _subscribe(client, [under or "#"], receive)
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
    """The last step that says something: "level" for "plant/level#value"."""
    steps = address.replace("#", "/").split("/")
    return next((step for step in reversed(steps) if step.lower() not in ("", "v", "value")), address)


def _subscribe(client: Client, topics: Sequence[str], receive: Callable[[MQTTMessage], None]) -> list[str]:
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
