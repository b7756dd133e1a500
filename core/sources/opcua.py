"""OPC UA: subscribe to the tags' nodes, or look around a server."""

import asyncio
import math
import threading
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from asyncua import Client, ua

from plantwatch.core.errors import InputError
from plantwatch.core.sources import opcua_sharing
from plantwatch.core.sources.certificates import read_certificates
from plantwatch.core.sources.feed import TIMEOUT_S, Probe, explain
from plantwatch.core.sources.grid import MAX_WAIT_S, Grid, patience
from plantwatch.core.sources.opcua_browse import browse
from plantwatch.core.sources.opcua_client import UnpinnedError, connect, in_batches, node_at, reading
from plantwatch.core.sources.settings import Connection

RETRY_NODES_S = 5.0
"""A server that has just started may not have loaded all its nodes."""
PARTING_S = 0.5
SERVER_STATE = f"i={ua.ObjectIds.Server_ServerStatus_State}"
WORKING_STATES = (ua.ServerState.Running, ua.ServerState.CommunicationFault)
"""In a communication fault, the values that it affects say so by their own status (Part 5, 12.6)."""


def session(connection: Connection, grid: Grid, closed: threading.Event) -> None:
    # asyncua's own reconnection would keep the namespace indexes from before a restart.
    async def run() -> None:
        async with opcua_sharing.shared_client(connection) as client:
            subscription = Subscription(client, connection.addresses, grid)
            try:
                await subscription.follow(closed)
            except Exception as error:
                grid.lose(explain(error, connection))  # now, as taking leave of a hung server is slow
                raise
            finally:
                await subscription.end()

    opcua_sharing.run(run())


def probe(connection: Connection, under: str) -> Probe:
    async def run() -> Probe:
        async with connect(connection) as client:
            signals, total = await browse(client, under)
        pinned = read_certificates(connection.certificate)[0] if connection.certificate else None
        message = "Connected, signed and encrypted." if pinned else "Connected, without encryption."
        if total > len(signals):
            message += f" These are the first {len(signals):,} of {total:,} nodes."
        return Probe(message, signals, pinned)

    return _once(run())


def check(connection: Connection) -> Probe:
    async def run() -> Probe:
        async with connect(connection) as client:
            namespaces, nodes = await client.get_namespace_array(), {}
            for address in connection.addresses:
                with suppress(InputError):
                    nodes[address] = client.get_node(node_at(address, namespaces))
            values = await in_batches(client, client.read_attributes, list(nodes.values()))
        good = {address for address, data in zip(nodes, values, strict=True) if not reading(data)[1]}
        return Probe(
            "Connected.", silent=[address for address in connection.addresses if address not in good]
        )

    return _once(run())


def _once(work: Coroutine[Any, Any, Probe]) -> Probe:
    try:
        return asyncio.run(work)
    except UnpinnedError as error:
        return Probe(str(error), certificate=error.certificate, connected=False)


class Subscription:
    """Feeds the grid. The server answers every interval, with changes or a keep-alive: that is the heartbeat.

    A monitored item's handle is its tag's position. The server's state comes after the tags.
    """

    def __init__(self, client: Client, addresses: Sequence[str], grid: Grid) -> None:
        self._client = client
        self._grid = grid
        self._unmonitored = dict(enumerate([*addresses, SERVER_STATE]))
        self._state_handle = len(addresses)
        self._interval_s = min(grid.period_s, MAX_WAIT_S) / 2
        self._pace_s = self._interval_s
        self._heard = time.monotonic()
        self._sequence: int | None = None
        self._id: int | None = None
        self._started = self._has_ended = False
        self._failure = ""

    async def follow(self, closed: threading.Event) -> None:
        request = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * self._interval_s,
            RequestedLifetimeCount=math.ceil(30 / self._interval_s),
            RequestedMaxKeepAliveCount=1,
            PublishingEnabled=True,
        )
        granted = await self._client.uaclient.create_subscription(request, self._receive)
        self._id = granted.SubscriptionId
        self._pace_s = granted.RevisedPublishingInterval / 1000 * granted.RevisedMaxKeepAliveCount
        retry_at = -math.inf
        while not closed.is_set():
            if self._unmonitored and time.monotonic() > retry_at:
                await self._monitor(granted)
                retry_at = time.monotonic() + RETRY_NODES_S
            if not self._started:
                self._started = True
                self._grid.connected(self._pace_s)
            await asyncio.sleep(0.1)
            await self._client.check_connection()
            if self._failure:
                raise InputError(self._failure)
            if time.monotonic() - self._heard > patience(self._pace_s) + TIMEOUT_S:
                raise TimeoutError

    async def end(self) -> None:
        """The session may go on for other plants."""
        self._has_ended = True
        if self._id is not None:
            with suppress(Exception):
                await asyncio.wait_for(self._client.uaclient.delete_subscriptions([self._id]), PARTING_S)

    async def _monitor(self, subscription: ua.CreateSubscriptionResult) -> None:
        namespaces = await self._client.get_namespace_array()
        # Twice a row is enough, and a gateway polls its controllers as often as it is asked to sample.
        sampling_ms = 1000 * self._grid.period_s / 2
        # Room for every sample between two answers, also where the server answers less often than asked.
        queue = math.ceil(subscription.RevisedPublishingInterval / sampling_ms) + 4
        items = []
        for handle, address in self._unmonitored.items():
            try:
                node = ua.ReadValueId(node_at(address, namespaces), ua.AttributeIds.Value)
            except InputError as error:
                self._grid.note(handle, str(error))
                continue
            sampling = ua.MonitoringParameters(handle, sampling_ms, QueueSize=queue, DiscardOldest=True)
            items.append(ua.MonitoredItemCreateRequest(node, ua.MonitoringMode.Reporting, sampling))

        async def create(batch: list[ua.MonitoredItemCreateRequest]) -> list[ua.MonitoredItemCreateResult]:
            return await self._client.uaclient.create_monitored_items(
                ua.CreateMonitoredItemsParameters(
                    subscription.SubscriptionId, ua.TimestampsToReturn.Both, batch
                )
            )

        for item, result in zip(items, await in_batches(self._client, create, items), strict=True):
            handle = item.RequestedParameters.ClientHandle
            if result.StatusCode.is_good():  # a refusal is only a status in this list
                del self._unmonitored[handle]
            elif handle != self._state_handle:
                self._grid.note(handle, result.StatusCode.name)

    def _receive(self, result: ua.PublishResult) -> None:
        if self._has_ended:
            return
        self._heard = time.monotonic()
        message = result.NotificationMessage
        if self._sequence is not None and message.SequenceNumber > self._sequence + 1:
            self._failure = "Changes that the server sent were lost."
        for notification in message.NotificationData or ():
            self._sequence = message.SequenceNumber
            if isinstance(notification, ua.StatusChangeNotification):
                self._failure = f"The subscription has ended ({notification.Status.name})."
            elif isinstance(notification, ua.DataChangeNotification):
                for item in notification.MonitoredItems:
                    self._change(item.ClientHandle, item.Value)
        if self._started and not self._failure and not result.MoreNotifications:
            self._grid.beat(self._pace_s)

    def _change(self, handle: int, data: ua.DataValue) -> None:
        value, problem = reading(data)
        if handle != self._state_handle:
            moment = data.SourceTimestamp or data.ServerTimestamp
            self._grid.put(handle, value, moment.timestamp() if moment else None, problem=problem)
        elif not problem and value not in WORKING_STATES:
            self._failure = f"The server is not running: its state is {ua.ServerState(int(value)).name}."
