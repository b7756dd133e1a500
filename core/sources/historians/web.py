"""A historian that answers over HTTP. It is only ever sent GET, and no redirect is followed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import trusting
from plantwatch.core.sources.feed import TIMEOUT_S, LoginError, without_password
from plantwatch.core.sources.historians.base import ANSWER_S, Historian, TooManyReadings
from plantwatch.core.sources.settings import KINDS, Connection

MOST_BYTES = 2**27
Item = TypeVar("Item")


def batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """Servers limit the length of a URL."""
    return (items[first : first + size] for first in range(0, len(items), size))


class WebService(Historian):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        login = f"{connection.username}:{connection.password}" if connection.username else None
        headers = urllib3.make_headers(accept_encoding="gzip", basic_auth=login, basic_auth_encoding="utf-8")
        self._pool = urllib3.connection_from_url(
            connection.url,
            headers=headers | {"Accept": "application/json"},
            timeout=urllib3.Timeout(connect=TIMEOUT_S, read=ANSWER_S),
            retries=False,
            **({"ssl_context": trusting(connection.certificate)} if connection.tls else {}),
        )
        self.path = urllib3.util.parse_url(connection.url).path or ""

    def close(self) -> None:
        self._pool.close()

    def get(self, path: str, fields: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        url, product = self.connection.url, KINDS[self.connection.kind]
        try:
            with self._pool.request(
                "GET", path, fields=fields, redirect=False, preload_content=False
            ) as reply:
                status, body = reply.status, reply.read(MOST_BYTES)
        except HTTPError as error:
            raise _cause(error) from None
        if status in (401, 403):
            raise LoginError(f"The server refused the user name or password (HTTP {status}).")
        if status in (408, 504):
            raise TimeoutError
        if len(body) == MOST_BYTES:
            raise TooManyReadings
        try:
            answer = json.loads(body)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise InputError(f"{url} does not answer as {product} does (HTTP {status}). Check the URL.")
        if status >= 300:
            raise self.refusal(answer.get("error") or answer.get("Errors") or answer.get("message") or status)
        return answer

    def refusal(self, cause: object) -> InputError:
        words = " ".join(map(str, cause)) if isinstance(cause, list) else str(cause)
        words = without_password(words, self.connection)[:200].rstrip(".")
        return InputError(f"{KINDS[self.connection.kind]} says: {words}.")


def _cause(error: HTTPError) -> BaseException:
    """The socket's own error, which `explain` knows."""
    if isinstance(error, urllib3.exceptions.TimeoutError) and not isinstance(error, NewConnectionError):
        return TimeoutError()
    return next(
        (one for one in (*error.args, error.__cause__) if isinstance(one, OSError)), ConnectionError()
    )
