"""The raw values that an OPC UA server has kept (Part 11)."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

from asyncua import Client, ua

from plantwatch.core.errors import InputError
from plantwatch.core.sources import opcua
from plantwatch.core.sources.feed import Probe
from plantwatch.core.sources.historians.base import MOST_READINGS, Historian, Readings, TooManyReadings
from plantwatch.core.sources.historians.columns import moment
from plantwatch.core.sources.opcua_client import connect, in_batches, node_at, reading
from plantwatch.core.sources.settings import Connection

Result = TypeVar("Result")


class OpcUaHistory(Historian):
    """The session lives in a thread of its own, which keeps it alive between requests."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._held = AsyncExitStack()
        self._client: Client | None = None

    def search(self, text: str) -> Probe:
        """`text` is a folder's address."""
        return opcua.probe(self.connection, text)

    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        # A range leaves out its EndTime.
        details = ua.ReadRawModifiedDetails(False, moment(start), moment(end + 0.001), 0, False)
        return self._run(self._read(addresses, details))

    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        backwards = ua.ReadRawModifiedDetails(False, moment(end), moment(start - 0.001), 1, False)
        return self._run(self._read(addresses, backwards))

    def close(self) -> None:
        with suppress(Exception):  # the connection may be what has failed
            self._run(self._held.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _read(self, addresses: Sequence[str], details: ua.ReadRawModifiedDetails) -> Readings:
        self._client = client = self._client or await self._held.enter_async_context(connect(self.connection))
        await client.check_connection()
        namespaces, problems, waiting = await client.get_namespace_array(), {}, {}
        for position, address in enumerate(addresses):
            try:
                waiting[position] = ua.HistoryReadValueId(node_at(address, namespaces))
            except InputError as error:
                problems[address] = str(error)

        async def ask(
            nodes: list[ua.HistoryReadValueId], release: bool = False
        ) -> list[ua.HistoryReadResult]:
            request = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, release, nodes)
            return await client.uaclient.history_read(request)

        parts = []
        while waiting:
            asked, waiting, finished = waiting, {}, []
            results = await in_batches(client, ask, list(asked.values()))
            for (position, node), result in zip(asked.items(), results, strict=True):
                if result.StatusCode.name == "BadNoContinuationPoints" and position != min(asked):
                    waiting[position] = node  # until the others have given theirs back
                elif not result.StatusCode.is_good():
                    problems[addresses[position]] = result.StatusCode.name
                else:
                    parts.append(part := _readings(position, result))
                    further = ua.HistoryReadValueId(node.NodeId, ContinuationPoint=result.ContinuationPoint)
                    if result.ContinuationPoint and details.NumValuesPerNode and len(part):
                        finished.append(further)
                    elif result.ContinuationPoint:
                        waiting[position] = further
            if is_too_much := sum(map(len, parts)) > MOST_READINGS:
                finished += [node for node in waiting.values() if node.ContinuationPoint]
            if finished:
                await ask(finished, release=True)
            if is_too_much:
                raise TooManyReadings
        self.note(addresses, problems)
        return Readings.join(parts)


def _readings(position: int, result: ua.HistoryReadResult) -> Readings:
    stored = getattr(result.HistoryData, "DataValues", None) or []
    timed = [(stamp, data) for data in stored if (stamp := data.SourceTimestamp or data.ServerTimestamp)]
    return Readings.of(
        position, [stamp.timestamp() for stamp, _ in timed], [reading(data)[0] for _, data in timed]
    )
