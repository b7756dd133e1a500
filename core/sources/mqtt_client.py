"""A connection to an MQTT broker. It has no thread: the caller drives it and sees every error."""

import math
import selectors
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from secrets import token_hex

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import trusting
from plantwatch.core.sources.feed import TIMEOUT_S, LoginError
from plantwatch.core.sources.settings import Connection

KEEPALIVE_S = 5
WAIT_S = 0.5
"""How long it sleeps when nothing comes. A site has hundreds of clients."""
READ_BYTES = 2**16
"""More than a TLS record, so that nothing is left in the TLS layer, where no selector sees it."""
MESSAGES_A_TURN = 200

# Clients read in turns, and never wait in one. Hundreds that competed for the interpreter would leave
# scoring and storing next to no share of it.
_turn = threading.Lock()


class Client(paho.Client):
    _received, _taken = b"", 0

    def run_until(self, done: Callable[[], bool], timeout_s: float = math.inf) -> None:
        """Do the network work. paho's own `loop` fails once the process has 1,024 files open."""
        end = time.monotonic() + timeout_s
        if (socket := self.socket()) is None:
            raise ConnectionError
        with selectors.DefaultSelector() as selector:
            selector.register(socket, selectors.EVENT_READ)
            while not done():
                readable = self._unread or selector.select(WAIT_S)
                failed = (readable and self._read()) or (self.want_write() and self.loop_write())
                if (failed or self.loop_misc()) and not done():
                    raise ConnectionError
                if time.monotonic() > end:
                    raise TimeoutError

    @property
    def _unread(self) -> bool:
        return self._taken < len(self._received)

    def _read(self) -> MQTTErrorCode:
        with _turn:
            for _ in range(MESSAGES_A_TURN):
                if (failure := self.loop_read()) or not self._unread:
                    break
        return failure

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho reads a message in three pieces, and each system call lets all other threads go first.

        Beside one busy thread, that makes it five times slower. paho has no public way to buffer its socket.
        """
        if not self._unread:
            self._received, self._taken = super()._sock_recv(READ_BYTES), 0
        self._taken += bufsize
        return self._received[self._taken - bufsize : self._taken]


@contextmanager
def connect(connection: Connection) -> Iterator[Client]:
    """A client that the broker has accepted."""
    # A new id each time, because two clients with one id evict each other.
    client = Client(CallbackAPIVersion.VERSION2, f"plantwatch{token_hex(6)}")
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
