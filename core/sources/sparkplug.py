"""Sparkplug B over MQTT. An address is group/node#metric, or group/node/device#metric.

It is no host application, and publishes no state. The one message that it can send asks for a rebirth.
"""

import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from plantwatch.core.errors import InputError
from plantwatch.core.sources import mqtt
from plantwatch.core.sources.feed import MAX_SIGNALS, Probe, Signal
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.mqtt_client import Client, connect
from plantwatch.core.sources.mqtt_messages import Publication
from plantwatch.core.sources.mqtt_sharing import Subscriber, listen
from plantwatch.core.sources.settings import Connection
from plantwatch.core.sources.sparkplug_nodes import UNBORN, EdgeNode, NodeMessage
from plantwatch.core.sources.sparkplug_payloads import Metric, decode, rebirth_request
from plantwatch.core.tables.table import counted, listed

NAMESPACE = "spBv1.0"
TICK_S = 0.1
HEARTBEAT_S = 1.0
MOST_ASKED = 10
"""Nodes that one test of a connection asks for a rebirth."""

_TOPIC = re.compile(
    r"spBv1\.0/([^/]+)/(?:(N(?:BIRTH|DATA|DEATH))/([^/]+)|(D(?:BIRTH|DATA|DEATH))/([^/]+)/([^/]+))"
)
_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/")


def _filter(group: str, node: str) -> str:
    """All of a node's devices are heard, since they share its sequence."""
    return f"{NAMESPACE}/{group}/+/{node}/#"


def _filter_of(topic: str) -> str:
    _, group, _, node, *_ = topic.split("/")
    return _filter(group, node)


class _Listener:
    """Follows edge nodes, which go by "group/node". Its callbacks get that name first."""

    def __init__(
        self,
        names: Collection[str],
        on_value: Callable[[str, str, Metric, float], None],
        on_loss: Callable[[str, str | None, str], None] = lambda *_: None,
        on_garbage: Callable[[], None] = lambda: None,
    ) -> None:
        """A name may have "+" for its group or its node."""
        self.nodes: dict[str, EdgeNode] = {}
        self.topics = {_filter(*name.split("/")): name for name in names}
        self._on_value, self._on_loss, self._on_garbage = on_value, on_loss, on_garbage
        self._ticked_at = -math.inf

    def begin(self, refused: list[str]) -> None:
        for topic, name in self.topics.items():
            if topic in refused:
                self._on_loss(name, None, "the broker refuses its topic")
            elif "+" not in name:
                self._node(name)

    def tick(self, client: Client, may_ask: int) -> None:
        """The first `may_ask` nodes are asked for a rebirth when they need one."""
        self._ticked_at = now = time.monotonic()
        for place, (name, node) in enumerate(self.nodes.items()):
            node.tick(now)
            if place < may_ask and node.asks_for_birth(now):
                client.publish(
                    "{}/{}/NCMD/{}".format(NAMESPACE, *name.split("/")), rebirth_request(time.time())
                )

    def listen(self, connection: Connection, may_ask: int, done: Callable[[], bool] = lambda: False) -> None:
        """For a moment, on a connection of its own."""

        def is_done() -> bool:
            if time.monotonic() - self._ticked_at >= TICK_S:
                self.tick(client, may_ask)
            return done() or time.monotonic() > end

        with connect(connection) as client:
            self.begin(mqtt.subscribe(client, list(self.topics), self.receive))
            end = time.monotonic() + mqtt.LISTEN_S
            client.run_until(is_done)

    def _node(self, name: str) -> EdgeNode:
        if name not in self.nodes:
            self.nodes[name] = EdgeNode(partial(self._on_value, name), partial(self._on_loss, name))
        return self.nodes[name]

    def receive(self, message: Publication) -> None:
        if message.retain or not (topic := _TOPIC.fullmatch(message.topic)):
            return  # a retained one is of any age, and a command is not for us
        group, kind, node, *device = filter(None, topic.groups())
        if (payload := decode(message.payload)) is None:
            self._on_garbage()
        else:
            self._node(f"{group}/{node}").receive(
                NodeMessage(kind, "".join(device), payload), time.monotonic()
            )


class _Wiring:
    """Which tags a node's metrics feed."""

    def __init__(self, connection: Connection) -> None:
        self.by_node: dict[str, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
        for tag, address in enumerate(connection.addresses):
            place, _, metric = address.partition("#")
            group, node, *device = place.split("/")
            self.by_node[f"{group}/{node}"]["".join(device), metric].append(tag)
        self.may_ask = len(self.by_node) if connection.rebirth else 0

    def fed_by(self, node: str, device: str, metric: Metric) -> list[int]:
        return self.by_node[node].get((device, metric.name), [])

    def under(self, node: str, device: str | None) -> list[int]:
        return [tag for (own, _), tags in self.by_node[node].items() if device in (None, own) for tag in tags]


def session(connection: Connection, grid: Grid, closed: threading.Event) -> None:
    """Only changes are sent, so a value holds while the broker answers and reports no death."""
    wiring = _Wiring(connection)

    def take(node: str, device: str, metric: Metric, value: float) -> None:
        for tag in wiring.fed_by(node, device, metric):
            grid.put(tag, value, metric.stamp, problem=(metric.problem or "no number") * math.isnan(value))

    def lose(node: str, device: str | None, reason: str) -> None:
        for tag in wiring.under(node, device):
            grid.void(tag, reason)

    def begin(refused: list[str], client: Client) -> None:
        def tick() -> None:
            listener.tick(client, wiring.may_ask)
            grid.beat(HEARTBEAT_S)

        listener.begin(mqtt.unless_all(refused, listener.topics))
        grid.connected(HEARTBEAT_S, client.reception)
        subscriber.tick = tick

    listener = _Listener(wiring.by_node, take, lose, grid.reject)
    for node in wiring.by_node:
        lose(node, None, UNBORN)
    subscriber = Subscriber(grid, list(listener.topics), mqtt.one_by_one(listener.receive), begin, closed)
    listen(connection, subscriber, _filter_of)


def check(connection: Connection) -> Probe:
    wiring, silent = _Wiring(connection), dict(enumerate(connection.addresses))

    def take(node: str, device: str, metric: Metric, value: float) -> None:
        for tag in () if math.isnan(value) else wiring.fed_by(node, device, metric):
            silent.pop(tag, None)

    _Listener(wiring.by_node, take).listen(connection, wiring.may_ask, lambda: not silent)
    return Probe("Connected.", silent=list(silent.values()))


def probe(connection: Connection, under: str) -> Probe:
    """`under` is a group, or group/node."""
    steps = [step for step in under.removeprefix(NAMESPACE).split("/") if step not in ("", "#")]
    if len(steps) > 2 or not all(re.fullmatch(r"[^#+\0]+|\+", step) for step in steps):
        raise InputError("Give a group, or group/node, or # for all.")
    signals: dict[str, Signal] = {}
    born = set()

    def take(node: str, device: str, metric: Metric, value: float) -> None:
        born.add(node)
        address = f"{'/'.join(filter(None, [node, device]))}#{metric.name}"
        is_signal = (metric.problem or not math.isnan(value)) and not metric.name.startswith(_HOUSEKEEPING)
        if is_signal and address not in signals and len(signals) < MAX_SIGNALS:
            shown = None if math.isnan(value) else value
            signals[address] = Signal(
                address, metric.name.rpartition("/")[2], metric.unit, metric.problem, shown
            )

    listener = _Listener(["/".join([*steps, "+", "+"][:2])], take)
    listener.listen(connection, MOST_ASKED * connection.rebirth)
    heard = f"{counted(len(born), 'birth')}, with {counted(len(signals), 'number')}"
    message = f"Connected. Heard in {mqtt.LISTEN_S:g} s: {heard}."
    if unborn := sorted(listener.nodes.keys() - born):
        message += f" Waiting for the birth of {listed(unborn)}."
    if not connection.rebirth and (unborn or not born):
        message += " Only a birth names a node's metrics: allow asking for one, or add addresses by hand."
    elif unborn or not born or len(signals) == MAX_SIGNALS:
        message += " There may be more: give one group/node to listen to."
    return Probe(message, [signals[address] for address in sorted(signals)])
