"""One connection, and one thread, for all plants that use the same broker with the same login.

A broker may limit the topics of a connection, or hang up over one that is forbidden. A plant that meets
either gets a connection of its own, so that it costs no other plant its data.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from weakref import WeakSet

from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.mqtt_client import Client, connect
from plantwatch.core.sources.mqtt_messages import Publication
from plantwatch.core.sources.settings import Connection

MOST_JOINING = 100  # plants that subscribe together
SWEEP_S = 0.1  # between ticks, and looks for plants that have left

_lock = threading.Lock()
_shared: dict[Hashable, "_Shared"] = {}
_apart: WeakSet[Grid] = WeakSet()


@dataclass(eq=False)
class Subscriber:
    """Its functions are called in the connection's thread."""

    grid: Grid
    topics: Collection[str]
    receive: Callable[[list[Publication]], None]
    """Gets its messages among those that have arrived together."""
    begin: Callable[[list[str], Client], None]
    """Gets the topics that the broker has refused."""
    closed: threading.Event
    tick: Callable[[], None] = lambda: None
    """Several times a second, once it has begun."""
    heard: set[str] = field(default_factory=set)
    has_ended: bool = False
    ended: Future[None] = field(default_factory=Future)


def listen(connection: Connection, subscriber: Subscriber, filter_of: Callable[[str], str] = str) -> None:
    """Returns once it is closed or must connect anew, and raises when the connection fails.

    Where the topics have wildcards, `filter_of` gives the one that a message's topic falls under.
    """
    login = connection.kind, connection.url, connection.username, connection.password, connection.certificate
    with _lock:
        key = subscriber.grid if subscriber.grid in _apart else login
        shared = _shared[key] = _shared.get(key) or _Shared(key, connection, filter_of)
        shared.joining.append(subscriber)
    subscriber.ended.result()


class _Shared:
    def __init__(self, key: Hashable, connection: Connection, filter_of: Callable[[str], str]) -> None:
        self.joining: deque[Subscriber] = deque()
        self._key, self._filter_of = key, filter_of
        self._members: set[Subscriber] = set()
        self._by_topic: dict[str, list[Subscriber]] = {}
        self._swept_at = 0.0
        name = f"plantwatch {connection.url}"
        threading.Thread(target=self._run, args=[connection], name=name, daemon=True).start()

    def _run(self, connection: Connection) -> None:
        try:
            with connect(connection) as client:
                client.on_messages = self._deliver
                while self._is_wanted():
                    self._admit(client)
                    client.run_until(
                        lambda: bool(self.joining) or time.monotonic() > self._swept_at + SWEEP_S
                    )
                    self._sweep(client)
        except Exception as error:
            with _lock:
                if _shared.get(self._key) is self:
                    del _shared[self._key]
            for subscriber in (*self._members, *self.joining):
                _end(subscriber, error)

    def _is_wanted(self) -> bool:
        with _lock:
            if not (self._members or self.joining):
                del _shared[self._key]
                return False
            return True

    def _admit(self, client: Client) -> None:
        new = [self.joining.popleft() for _ in range(min(len(self.joining), MOST_JOINING))]
        self._members.update(new)
        for subscriber in new:
            for topic in subscriber.topics:
                self._by_topic.setdefault(topic, []).append(subscriber)
        has_company = len(self._members) > 1
        try:
            refused = set(client.ask_for([topic for subscriber in new for topic in subscriber.topics]))
        except ConnectionError:
            _apart.update(subscriber.grid for subscriber in new if has_company)
            raise
        for subscriber in new:
            if (own := [topic for topic in subscriber.topics if topic in refused]) and has_company:
                _apart.add(subscriber.grid)
                _end(subscriber)
                continue
            _call(subscriber, subscriber.begin, own, client)

    def _deliver(self, messages: list[Publication]) -> None:
        own: defaultdict[Subscriber, list[Publication]] = defaultdict(list)
        for message in messages:
            topic = self._filter_of(message.topic)
            for subscriber in self._by_topic.get(topic, ()):
                # A broker repeats what it has retained whenever another plant subscribes.
                if not (message.retain and topic in subscriber.heard):
                    subscriber.heard.add(topic)
                    own[subscriber].append(message)
        for subscriber, its_messages in own.items():
            if not subscriber.has_ended:
                _call(subscriber, subscriber.receive, its_messages)

    def _sweep(self, client: Client) -> None:
        self._swept_at = time.monotonic()
        for subscriber in [*self._members]:
            if not (subscriber.closed.is_set() or subscriber.has_ended):
                _call(subscriber, subscriber.tick)
                continue
            _end(subscriber)
            self._members.remove(subscriber)
            for topic in subscriber.topics:
                self._by_topic[topic].remove(subscriber)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]
                    client.unsubscribe(topic)


def _call(subscriber: Subscriber, function: Callable[..., None], *arguments: object) -> None:
    """An error ends that plant's listening, and no other's."""
    try:
        function(*arguments)
    except Exception as error:
        _end(subscriber, error)


def _end(subscriber: Subscriber, error: Exception | None = None) -> None:
    if subscriber.has_ended:
        return
    subscriber.has_ended = True
    if error:
        subscriber.ended.set_exception(error)
    else:
        subscriber.ended.set_result(None)
