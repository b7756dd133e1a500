"""One level of an OPC UA server's nodes, with units and current values."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from asyncua import Client, ua

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import MAX_SIGNALS, Signal
from plantwatch.core.sources.opcua_client import address_of, in_batches, node_at, reading

SERVER_FOLDERS = (ua.ObjectIds.Server, ua.ObjectIds.Aliases, ua.ObjectIds.Locations)


async def browse(client: Client, under: str) -> tuple[list[Signal], int]:
    """The first `MAX_SIGNALS` children of a node (of Objects if none is named), and how many it has."""
    namespaces = await client.get_namespace_array()
    try:
        parent = client.get_node(node_at(under, namespaces)) if under else client.nodes.objects
        await parent.read_browse_name()
    except (InputError, ua.uaerrors.BadNodeIdUnknown):
        raise InputError(f"The server has no node {under}.") from None
    references = await parent.get_children_descriptions()
    children = [
        child
        for child in references
        if child.NodeClass in (ua.NodeClass.Object, ua.NodeClass.Variable)
        and not (child.NodeId.NamespaceIndex == 0 and child.NodeId.Identifier in SERVER_FOLDERS)
    ]
    signals = await in_batches(client, partial(_describe, client, namespaces), children[:MAX_SIGNALS])
    return signals, len(children)


async def _describe(
    client: Client, namespaces: Sequence[str], children: Sequence[ua.ReferenceDescription]
) -> list[Signal]:
    addresses = [address_of(child.NodeId, namespaces) for child in children]
    nodes = [client.get_node(node_at(address, namespaces)) for address in addresses]
    values = await client.read_attributes(nodes)
    descriptions = await client.read_attributes(nodes, ua.AttributeIds.Description)
    parts = [
        [part for part in found.References if part.IsForward] for _, found in await client.browse_nodes(nodes)
    ]
    unit_nodes = {
        position: client.get_node(part.NodeId)
        for position, found in enumerate(parts)
        for part in found
        if part.BrowseName.Name == "EngineeringUnits"
    }
    units = (
        dict(zip(unit_nodes, await client.read_values([*unit_nodes.values()]), strict=True))
        if unit_nodes
        else {}
    )
    signals = []
    for position, child in enumerate(children):
        variable = child.NodeClass == ua.NodeClass.Variable
        value, problem = reading(values[position])
        has_components = any(part.ReferenceTypeId == ua.NodeIds.HasComponent for part in parts[position])
        signals.append(
            Signal(
                addresses[position],
                _text(child.DisplayName) or child.BrowseName.Name,
                unit=_text(getattr(units.get(position), "DisplayName", None)),
                description=_text(descriptions[position].to_python()),
                value=None if math.isnan(value) else value,
                readable=variable and problem != "not a number",  # a sensor that is bad now may recover
                folder=not variable or has_components,
            )
        )
    return signals


def _text(localised: Any) -> str:
    return getattr(localised, "Text", None) or ""
