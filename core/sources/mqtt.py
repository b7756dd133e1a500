"""MQTT: subscribe to the tags' topics, or listen for a moment to see what a broker carries."""

import math
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from secrets import token_hex

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import MAX_SIGNALS, TIMEOUT_S, LoginError, Probe, Signal
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.payloads import read_payload
from plantwatch.core.sources.settings import Connection

KEEPALIVE_S = 5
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
        run_until(client, closed.is_set)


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
        run_until(client, lambda: time.monotonic() > end)
    message = f"Connected. Heard in {LISTEN_S:g} s: {len(topics)} topics, with {len(signals)} numbers."
    if len(signals) == MAX_SIGNALS:
        message += " There may be more: narrow the topic filter."
    return Probe(message, [signals[address] for address in sorted(signals)])


def _name(address: str) -> str:
    """The last step that says something: "level" for "plant/level#value"."""
    steps = address.replace("#", "/").split("/")
    return next((step for step in reversed(steps) if step.lower() not in ("", "v", "value")), address)


@contextmanager
def connect(connection: Connection) -> Iterator[Client]:
    """A client that the broker has accepted. It has no thread: the caller drives it and sees every error."""
    # A new id each time, because two clients with one id evict each other.
    client = Client(CallbackAPIVersion.VERSION2, f"plantwatch{token_hex(6)}")
    client.connect_timeout = TIMEOUT_S
    if connection.tls:
        client.tls_set_context(ssl.create_default_context(cadata=connection.certificate or None))
    if connection.username:
        client.username_pw_set(connection.username, connection.password or None)
    answers: list[ReasonCode] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    try:
        client.connect(connection.host, connection.port, KEEPALIVE_S)
        try:
            run_until(client, lambda: bool(answers), TIMEOUT_S)
        except ConnectionError:
            raise InputError(
                f"{connection.url} hung up. Check the port, and whether it expects TLS (mqtts://)."
            ) from None
        if answers[0] in ("Bad user name or password", "Not authorized"):
            raise LoginError("The broker refused the user name or password.")
        if answers[0].is_failure:
            raise InputError(f"The broker refused the connection: {answers[0]}.")
        yield client
    finally:
        client.disconnect()


def run_until(client: Client, done: Callable[[], bool], timeout_s: float = math.inf) -> None:
    """Do the client's network work."""
    end = time.monotonic() + timeout_s
    while not done():
        if client.loop(timeout=0.1) and not done():
            raise ConnectionError
        if time.monotonic() > end:
            raise TimeoutError


def _subscribe(client: Client, topics: Sequence[str], receive: Callable[[MQTTMessage], None]) -> list[str]:
    """Gives the topics that the broker refused."""
    answers: dict[int | None, list[ReasonCode]] = {}
    client.on_message = lambda _client, _data, message: receive(message)
    client.on_subscribe = lambda _client, _data, request, reasons, _more: answers.update({request: reasons})
    requests = [
        client.subscribe([(topic, 0) for topic in topics[first : first + TOPICS_PER_REQUEST]])[1]
        for first in range(0, len(topics), TOPICS_PER_REQUEST)
    ]
    run_until(client, lambda: len(answers) == len(requests), TIMEOUT_S)
    reasons = [reason for request in requests for reason in answers[request]]
    refused = [topic for topic, reason in zip(topics, reasons, strict=True) if reason.is_failure]
    if len(refused) == len(topics):
        raise InputError(f"The broker refuses a subscription to {refused[0]}. Check this user's rights.")
    return refused
