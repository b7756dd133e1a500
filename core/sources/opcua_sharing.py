"""One session for several plants that use the same OPC UA server with the same login. Controllers have few.

A plant that fails in a session sends later ones to a new session. So a server's limit on subscriptions
only spreads the plants over more sessions.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Hashable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from asyncua import Client

from plantwatch.core.sources.opcua_client import connect
from plantwatch.core.sources.settings import Connection

MOST_PLANTS = 10
"""In a session. It has one request under way at a time, which each plant needs twice a second."""

_starting = threading.Lock()
_loops: list[asyncio.AbstractEventLoop] = []
_joinable: dict[Hashable, "_Session"] = {}


def run(work: Coroutine[Any, Any, None]) -> None:
    """In the one thread that all sessions live in."""
    with _starting:
        if not _loops:
            _loops.append(asyncio.new_event_loop())
            threading.Thread(target=_loops[0].run_forever, name="plantwatch OPC UA", daemon=True).start()
    asyncio.run_coroutine_threadsafe(work, _loops[0]).result()


class _Session:
    def __init__(self, connection: Connection) -> None:
        self.plants, self.held = 0, AsyncExitStack()
        self.client = asyncio.create_task(self.held.enter_async_context(connect(connection)))


@asynccontextmanager
async def shared_client(connection: Connection) -> AsyncIterator[Client]:
    trust = connection.certificate, connection.client_certificate, connection.allow_unencrypted
    key = connection.url, connection.username, connection.password, *trust
    if key not in _joinable or _joinable[key].plants >= MOST_PLANTS:
        _joinable[key] = _Session(connection)
    session, is_sound = _joinable[key], False
    session.plants += 1
    try:
        yield await session.client
        is_sound = True
    finally:
        session.plants -= 1
        if _joinable.get(key) is session and not (is_sound and session.plants):
            del _joinable[key]
        if not session.plants:
            await session.held.aclose()
