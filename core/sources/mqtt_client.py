"""A connection to an MQTT broker. It has no thread: the caller drives it and sees every error."""

import math
import selectors
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from secrets import token_hex

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import trusting
from plantwatch.core.sources.feed import TIMEOUT_S, LoginError
from plantwatch.core.sources.grid import Reception
from plantwatch.core.sources.mqtt_messages import Publication, leading_messages
from plantwatch.core.sources.settings import Connection

KEEPALIVE_S = 60
"""What the broker is told, so that it keeps the messages for a server that stands still."""
PING_S = 5.0
"""How often the broker is asked for a sign of life, which it must give within `TIMEOUT_S`."""
WAIT_S = 0.1
"""How long it sleeps when nothing comes."""
HELD_UP_S, CATCH_UP_S = 1.0, 0.5
"""After so long without a read the socket may have been full, and the broker gets so long for the rest."""
READ_BYTES = 2**18
MESSAGES_A_TURN = 50
"""Between two reads of the socket, which give the next ones their times."""
TOPICS_PER_REQUEST = 8
"""The most that some hosted brokers accept."""
MOST_LAG_S, MOST_WAITING_BYTES = 60.0, 2**28
OVERLOADED = "This server cannot keep up with the broker's messages."

# Clients read in turns, and never wait in one. Hundreds that competed for the interpreter would leave
# scoring and storing next to no share of it.
_turn = threading.Lock()


class Client(paho.Client):
    """Takes all that has arrived off its socket before it handles any, so each message has its true time."""

    def __init__(self) -> None:
        # A new id each time, because two clients with one id evict each other.
        super().__init__(CallbackAPIVersion.VERSION2, f"plantwatch{token_hex(6)}")
        self.on_messages: Callable[[list[Publication]], None] = lambda _: None
        """Gets messages that have arrived together, at the time that `reception` gives."""
        self.on_message = lambda _client, _data, one: self.on_messages(
            [Publication(one.topic, bytes(one.payload), one.retain)]
        )
        self._drained_at, self._resumed_at = time.monotonic(), math.inf
        self._pinged_at, self._is_answered, self._has_hung_up = self._drained_at, True, False
        self.reception = Reception(self._drained_at)
        self._waiting: deque[tuple[float, float, bytes]] = deque()
        """What was read: the earliest and the latest time at which it can have come, and its bytes."""
        self._waiting_bytes, self._received, self._taken = 0, b"", 0

    def run_until(self, done: Callable[[], bool], timeout_s: float = math.inf) -> None:
        """Do the network work. paho's own `loop` fails once the process has 1,024 files open."""
        end = time.monotonic() + timeout_s
        if (socket := self.socket()) is None:
            raise ConnectionError
        with selectors.DefaultSelector() as selector:
            selector.register(socket, selectors.EVENT_READ)
            while not done():
                if not self._unread:
                    selector.select(WAIT_S)
                self._drain()
                failed = (self._unread and self._read()) or (self.want_write() and self.loop_write())
                if (failed or self._keep_alive()) and not done():
                    raise ConnectionError
                if self.reception.heard_to > end:
                    raise TimeoutError

    def ask_for(self, topics: Sequence[str]) -> list[str]:
        """Subscribe, and give the topics that the broker has refused."""
        answers: dict[int | None, list[ReasonCode]] = {}
        self.on_subscribe = lambda _client, _data, request, reasons, _more: answers.update({request: reasons})
        requests = [
            self.subscribe([(topic, 0) for topic in topics[first : first + TOPICS_PER_REQUEST]])[1]
            for first in range(0, len(topics), TOPICS_PER_REQUEST)
        ]
        self.run_until(lambda: len(answers) == len(requests), TIMEOUT_S)
        reasons = [reason for request in requests for reason in answers[request]]
        return [topic for topic, reason in zip(topics, reasons, strict=True) if reason.is_failure]

    @property
    def _unread(self) -> bool:
        return self._taken < len(self._received) or bool(self._waiting)

    def _drain(self) -> None:
        """Only a read proves the socket empty, as of before it: the process may stand still at any point."""
        began = time.monotonic()
        while (now := time.monotonic()) < began + WAIT_S:
            try:
                data = super()._sock_recv(READ_BYTES)
            except BlockingIOError:
                self._found_empty(now)
                break
            except OSError:
                data = b""  # which tells paho, in its turn, that the connection is lost
            self._waiting.append((self._drained_at, time.monotonic(), data))
            self._waiting_bytes += len(data)
            self._is_answered, self._has_hung_up = True, not data
            may_hold_more = len(data) == READ_BYTES or (data and self._ssl)  # TLS gives a record at a time
            if not may_hold_more:
                self._found_empty(now)
                break
        if not self._unread:
            self.reception.heard_to, self.reception.unsure_s = now, now - self._drained_at
        elif self._waiting and (
            now - self._waiting[0][1] > MOST_LAG_S or self._waiting_bytes > MOST_WAITING_BYTES
        ):
            raise InputError(OVERLOADED)

    def _found_empty(self, at: float) -> None:
        if at - self._drained_at > HELD_UP_S:
            self._resumed_at = min(self._resumed_at, at)
            if at < self._resumed_at + CATCH_UP_S:
                return
        self._drained_at, self._resumed_at = at, math.inf

    def _keep_alive(self) -> MQTTErrorCode:
        """Anything that arrives is an answer. paho's own check would wait for one behind the backlog."""
        if not self._is_answered:
            is_dead = self._drained_at - self._pinged_at > TIMEOUT_S
            return MQTTErrorCode.MQTT_ERR_KEEPALIVE if is_dead else MQTTErrorCode.MQTT_ERR_SUCCESS
        if self._has_hung_up or time.monotonic() - self._pinged_at < PING_S:
            return MQTTErrorCode.MQTT_ERR_SUCCESS
        result = self._send_pingreq()
        self._pinged_at, self._is_answered = time.monotonic(), False
        return result

    def _read(self) -> MQTTErrorCode:
        with _turn:
            is_between_packets = not self._in_packet["command"]
            if is_between_packets and self._has_bytes_in_hand():
                messages, self._taken = leading_messages(self._received, self._taken, MESSAGES_A_TURN)
                if messages:
                    self.on_messages(messages)
                    return MQTTErrorCode.MQTT_ERR_SUCCESS
            return self.loop_read()

    def _has_bytes_in_hand(self) -> bool:
        """Moves on to the next read if this one is used up. The empty one that ends a connection stays."""
        if self._taken >= len(self._received) and self._waiting:
            (earliest, latest, self._received), self._taken = self._waiting[0], 0
            if self._received:
                self._waiting_bytes -= len(self._waiting.popleft()[2])
            self.reception.heard_to, self.reception.unsure_s = latest, latest - earliest
        return self._taken < len(self._received)

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho has no public way to buffer its socket."""
        if not (self._has_bytes_in_hand() or self._waiting):
            if self._thread:  # a publisher has left the work to paho's own loop, so nothing drains the socket
                return super()._sock_recv(bufsize)
            raise BlockingIOError
        self._taken += bufsize
        return self._received[self._taken - bufsize : self._taken]


@contextmanager
def connect(connection: Connection) -> Iterator[Client]:
    """A client that the broker has accepted."""
    client = Client()
    client.connect_timeout = TIMEOUT_S
    if connection.tls:
        client.tls_set_context(trusting(connection.certificate))
    if connection.username:
        client.username_pw_set(connection.username, connection.password or None)
    answers: list[ReasonCode] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    try:
        client.connect(connection.host, connection.port, KEEPALIVE_S)
        try:
            client.run_until(lambda: bool(answers), TIMEOUT_S)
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
