"""What OPC UA and MQTT share: a connection that is kept up in the background, and the result of a probe."""

import math
import ssl
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.certificates import Certificate
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.settings import Connection
from plantwatch.core.tables import words

TIMEOUT_S = 4.0
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 5.0
LOGIN_RETRY_S = 60.0
"""Long, because servers lock an account that keeps trying a wrong password."""
_UNKNOWN_ISSUER = range(18, 22)
"""OpenSSL's codes for a certificate that is self-signed, or whose issuer cannot be found."""
MAX_SIGNALS = 2000

Session = Callable[[Connection, Grid, threading.Event], None]
"""Connects and feeds the grid. Returns once the event is set, and raises when the connection fails."""


class LoginError(InputError):
    """The other side refused the user name or password."""


@dataclass(frozen=True)
class Signal:
    """Something that a probe found."""

    address: str
    name: str
    unit: str = ""
    description: str = ""
    value: float | None = None
    readable: bool = True
    """Whether it can be a tag."""
    folder: bool = False
    """Whether a probe under its address may find more."""


@dataclass(frozen=True)
class Probe:
    message: str
    signals: list[Signal] = field(default_factory=list)
    certificate: Certificate | None = None
    """An OPC UA server's certificate."""
    connected: bool = True
    """False while that certificate is waiting to be pinned, or a table or a column to be chosen."""
    silent: list[str] = field(default_factory=list)
    """Those of the connection's addresses that gave no value."""
    choices: dict[str, list[str]] = field(default_factory=dict)
    """What a setting can be here, such as a database's tables."""
    guessed: dict[str, str] = field(default_factory=dict)
    """Settings that were left empty, and have been worked out."""
    period_s: float | None = None
    """How often a historian logs the connection's addresses."""


def found(signals: Iterable[Signal], text: str) -> Probe:
    """Those that a search finds."""
    fitting = [one for one in signals if text.casefold() in f"{one.address}\n{one.description}".casefold()]
    more = f" These are the first {MAX_SIGNALS:,} tags: search for others." * (len(fitting) > MAX_SIGNALS)
    return Probe(f"Connected.{more}", fitting[:MAX_SIGNALS])


class Feed:
    """A `Source` that runs one session after another in a thread, until it is closed."""

    def __init__(self, connection: Connection, grid: Grid, session: Session) -> None:
        self._grid = grid
        self._closed = threading.Event()
        threading.Thread(
            target=self._run, args=(connection, session), name=f"plantwatch {connection.url}", daemon=True
        ).start()

    def read(self, now: float) -> Block:
        return self._grid.read(now)

    @property
    def link(self) -> Link:
        return self._grid.link

    def close(self) -> None:
        self._closed.set()
        self._grid.lose("Closed.")

    def _run(self, connection: Connection, session: Session) -> None:
        retry_s = FIRST_RETRY_S
        while not self._closed.is_set():
            good = self.link.counts["good"]
            try:
                session(connection, self._grid, self._closed)
            except Exception as error:  # whatever the other side sends, the next session gets its chance
                self._grid.lose(explain(error, connection))
                worked = self.link.counts["good"] > good
                retry_s = FIRST_RETRY_S if worked else min(2 * retry_s, LONGEST_RETRY_S)
                self._closed.wait(LOGIN_RETRY_S if isinstance(error, LoginError) else retry_s)
        self._grid.lose("Closed.")


def explain(error: Exception, connection: Connection) -> str:
    """A failure in an operator's words."""
    url = connection.url
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = " Give its certificate authority, under More settings or with --ca."
        is_issuer_unknown = error.verify_code in _UNKNOWN_ISSUER
        cause = error.verify_message.rstrip(".")
        return f"The certificate of {url} is not trusted: {cause}." + advice * is_issuer_unknown
    if isinstance(error, ssl.SSLError):
        return f"{url} did not complete the TLS handshake ({error.reason})."
    if isinstance(error, TimeoutError):
        return f"{url} does not answer."
    if isinstance(error, ConnectionRefusedError):
        return f"Nothing accepts connections at {url}."
    if isinstance(error, ConnectionError):
        return f"The connection to {url} was lost."
    detail = str(getattr(error, "strerror", None) or error) or type(error).__name__
    return f"The connection to {url} failed: {without_password(detail, connection)[:200].rstrip('.')}."


def without_password(text: str, connection: Connection) -> str:
    """A server's own text may quote it."""
    return text.replace(connection.password, "***") if connection.password else text


def as_number(value: object) -> float:
    """A number, a truth value, or a state word as a file has it. NaN for anything else, and for infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else math.nan
    if isinstance(value, str) and len(value) < 40:
        value = words.STATES.get(words.plain(value), value)
    try:
        number = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.nan
