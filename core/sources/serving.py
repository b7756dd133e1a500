"""Offers a simulated plant as a real one would be offered, so that anyone can try the live sources."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC
from itertools import count
from pathlib import Path

from asyncua import Server, ua

from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.simulators.base import Simulator
from plantwatch.core.sources import mqtt_client
from plantwatch.core.sources.certificates import new_identity, read_certificates
from plantwatch.core.sources.feed import explain
from plantwatch.core.sources.opcua_client import silence_asyncua
from plantwatch.core.sources.settings import Connection

NAMESPACE = "urn:plantwatch:simulation"
SERVER_URI = "urn:plantwatch:simulator"
KEPT_SAMPLES = 10_000

Outlet = Callable[[ua.DateTime, list[float]], Awaitable[None]]
"""Takes one sample: its time, and a value per tag. The true state stays with the simulator."""


async def serve(
    name: str,
    plant: Simulator,
    script: Mapping[int, str],
    *,
    size: float | None,
    rows: int | None,
    period_s: float,
    opcua_url: str | None,
    identity_file: Path,
    broker: Connection | None,
    say: Callable[[str], None],
) -> None:
    """Step the plant every `period_s` of real time, and inject each scenario of the script at its row."""
    async with AsyncExitStack() as stack:
        outlets = []
        if opcua_url:
            identity = _identity(identity_file)
            outlets.append(await stack.enter_async_context(_opcua(name, plant.tags, opcua_url, identity)))
            say(f"Serving {name} at {opcua_url}")
            say(f"Certificate (SHA-256): {read_certificates(identity)[0].fingerprint}")
        if broker:
            outlets.append(await stack.enter_async_context(_mqtt(f"plantwatch/{name}", plant.tags, broker)))
            say(f"Publishing plantwatch/{name} and plantwatch/{name}/TAG to {broker.url}")
        say(f"A sample every {period_s:g} s. Ctrl+C stops.")
        tick, state = math.ceil(time.time() / period_s), None
        for row in count() if rows is None else range(rows):
            if row in script:
                plant.inject(script[row], size)
            values, label = plant.step()
            if abs(tick * period_s - time.time()) > period_s + 1:  # after sleep, or a jump of the clock
                tick = math.ceil(time.time() / period_s)
            await asyncio.sleep(tick * period_s - time.time())
            for outlet in outlets:
                await outlet(ua.DateTime.fromtimestamp(tick * period_s, UTC), values.tolist())
            if label != state:
                say(f"{row * plant.period_s:g} s: {label}")
            tick, state = tick + 1, label


def _identity(path: Path) -> str:
    """The server's certificate and key. They are kept, so that a pin survives a restart."""
    if not path.exists():
        identity = "".join(new_identity("Plantwatch simulator", SERVER_URI))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(identity, encoding="ascii")
    return path.read_text(encoding="ascii")


@asynccontextmanager
async def _opcua(name: str, tags: Sequence[TagInfo], url: str, identity: str) -> AsyncIterator[Outlet]:
    silence_asyncua()
    server = Server()
    await server.init()
    await server.set_application_uri(SERVER_URI)
    await server.load_certificate(identity.encode(), "pem")
    await server.load_private_key(identity.encode(), format="pem")
    server.set_endpoint(url)
    server.set_server_name("Plantwatch simulator")
    server.allow_remote_admin(False)
    server.set_identity_tokens([ua.AnonymousIdentityToken])
    index = await server.register_namespace(NAMESPACE)
    folder = await server.nodes.objects.add_folder_with_id(
        ua.NodeId(name, index), ua.QualifiedName(name, index)
    )
    nodes = [ua.NodeId(tag.name, index) for tag in tags]
    history = server.iserver.history_manager.storage
    waiting = ua.DataValue(StatusCode=ua.StatusCode("BadWaitingForInitialData"))
    for tag, node in zip(tags, nodes, strict=True):
        variable = await folder.add_variable_with_id(
            node, ua.QualifiedName(tag.name, index), ua.Variant.double(0.0)
        )
        await variable.write_attribute(
            ua.AttributeIds.Description,
            ua.DataValue(ua.Variant.localized_text(ua.LocalizedText(tag.description))),
        )
        unit = ua.EUInformation(DisplayName=ua.LocalizedText(tag.unit))
        await variable.add_property_with_id(
            ua.NodeId(f"{tag.name}.unit", index),
            ua.QualifiedName("EngineeringUnits"),
            ua.Variant.extension_object(unit),
        )
        await server.write_attribute_value(node, waiting)
        await variable.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(ua.Variant.boolean(True)))
        await history.new_historized_node(node, None, KEPT_SAMPLES)

    async def write(moment: ua.DateTime, values: list[float]) -> None:
        for node, value in zip(nodes, values, strict=True):
            data = ua.DataValue(ua.Variant.double(value), SourceTimestamp=moment)
            await server.write_attribute_value(node, data)
            await history.save_node_value(node, data)

    async with server:
        yield write


@asynccontextmanager
async def _mqtt(topic: str, tags: Sequence[TagInfo], broker: Connection) -> AsyncIterator[Outlet]:
    async def publish(moment: ua.DateTime, values: list[float]) -> None:
        sample = {tag.name: value for tag, value in zip(tags, values, strict=True)}
        client.publish(topic, json.dumps({"timestamp": moment.isoformat(), **sample}))
        for name, value in sample.items():
            client.publish(f"{topic}/{name}", value)

    async with AsyncExitStack() as stack:
        try:
            client = stack.enter_context(mqtt_client.connect(broker))
        except OSError as error:
            raise InputError(explain(error, broker)) from None
        client.reconnect_delay_set(1, 5)
        client.loop_start()  # this thread also reconnects
        stack.callback(client.loop_stop)
        yield publish
