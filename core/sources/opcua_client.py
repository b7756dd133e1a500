"""Reaching an OPC UA server safely, and naming its nodes in a way that survives its restart."""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar
from urllib.parse import unquote

from asyncua import Client, ua
from asyncua.crypto import security_policies
from asyncua.crypto.uacrypto import CertProperties, x509_from_der

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import CLIENT_URI, Certificate
from plantwatch.core.sources.feed import TIMEOUT_S, LoginError, as_number
from plantwatch.core.sources.settings import NODE_ADDRESS, Connection

POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
"""Best first. The deprecated ones are never used."""
NODES_PER_REQUEST = 250
_OPERATION_LIMITS = (
    ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
    ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
)
LOGIN_REFUSALS = ("BadUserAccessDenied", "BadIdentityTokenRejected", "BadIdentityTokenInvalid")
TRUST_REFUSALS = ("BadSecurityChecksFailed", "BadCertificateUntrusted")

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class UnpinnedError(InputError):
    """The server shows a certificate that the user has not accepted."""

    def __init__(self, message: str, certificate: Certificate) -> None:
        super().__init__(f"{message} Compare its fingerprint with the one on the server, then pin it.")
        self.certificate = certificate


def silence_asyncua() -> None:
    """It logs a traceback for each failed attempt, and at debug level whole requests with their password."""
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)


@asynccontextmanager
async def connect(connection: Connection) -> AsyncIterator[Client]:
    """A session. The login is sent only once the server has proved that it holds the pinned key."""
    silence_asyncua()
    client = Client(connection.url, timeout=TIMEOUT_S, watchdog_intervall=TIMEOUT_S)
    client.name = client.description = "Plantwatch"
    client.application_uri = CLIENT_URI
    client.session_timeout = 30_000  # controllers have few sessions, and a lost link must not use them up
    if connection.certificate or not connection.allow_unencrypted:
        await _encrypt(client, connection)
    if connection.username:
        client.set_user(connection.username)
        client.set_password(connection.password)
    try:
        await client.connect()
    except ua.UaStatusCodeError as error:
        status = ua.StatusCode(error.code).name
        if status in LOGIN_REFUSALS:
            raise LoginError(f"The server refused the user name or password ({status}).") from None
        if status in TRUST_REFUSALS:
            raise InputError(
                f"The server does not trust Plantwatch yet ({status}). "
                "Accept the client certificate in the server's configuration."
            ) from None
        raise
    try:
        yield client
    finally:
        await client.disconnect()


async def _encrypt(client: Client, connection: Connection) -> None:
    offered = {
        endpoint.SecurityPolicyUri: endpoint
        for endpoint in await Client(connection.url, timeout=TIMEOUT_S).connect_and_get_server_endpoints()
        if endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt
    }
    policy = next((policy for policy in POLICIES if policy.URI in offered), None)
    if policy is None:
        raise InputError(
            "The server offers no current encryption. Turn on SignAndEncrypt with Basic256Sha256 or an "
            "AES policy there, or allow an unencrypted connection and pin no certificate."
        )
    if (certificate := x509_from_der(offered[policy.URI].ServerCertificate)) is None:
        raise InputError("The server offers encryption, but shows no certificate. Give it one there.")
    shown = Certificate.of(certificate)
    if not connection.certificate:
        raise UnpinnedError("The server shows a certificate that is not pinned yet.", shown)
    if shown.pem != connection.certificate:
        raise UnpinnedError("The server's certificate is not the pinned one.", shown)
    await client.set_security(
        policy,
        CertProperties(connection.client_certificate.encode(), "pem"),
        CertProperties(connection.client_key.encode(), "pem"),
        server_certificate=CertProperties(connection.certificate.encode(), "pem"),
    )


async def in_batches(
    client: Client, request: Callable[[list[Item]], Awaitable[Sequence[Answer]]], items: list[Item]
) -> list[Answer]:
    """An answer for each item, from requests within the server's limits. It need not state them."""
    size = NODES_PER_REQUEST
    for limit in _OPERATION_LIMITS if len(items) > 1 else ():
        stated, _ = reading(await client.get_node(limit).read_data_value(raise_on_bad_status=False))
        size = int(stated) if 1 <= stated < size else size
    answers: list[Answer] = []
    while batch := items[len(answers) : len(answers) + size]:
        try:
            answers += [answer for _, answer in zip(batch, await request(batch), strict=True)]
        except ua.uaerrors.BadTooManyOperations:
            if not (size := len(batch) // 2):
                raise
    return answers


def address_of(node: ua.NodeId, namespaces: Sequence[str]) -> str:
    """The node's id with its namespace's URI, since the index can change."""
    identifier = ua.NodeId(node.Identifier, 0, node.NodeIdType).to_string()
    uri = getattr(node, "NamespaceUri", None) or namespaces[node.NamespaceIndex]
    return f"nsu={uri.replace('%', '%25').replace(';', '%3B')};{identifier}"


def node_at(address: str, namespaces: Sequence[str]) -> ua.NodeId:
    parts = NODE_ADDRESS.fullmatch(address)
    try:
        node = ua.NodeId.from_string(parts["identifier"] if parts else "")
    except ua.UaStringParsingError:
        node = None
    if parts is None or node is None or (isinstance(node.Identifier, int) and node.Identifier >= 2**32):
        raise InputError("not a node id")
    uri = unquote(parts["uri"] or "")
    if uri and uri not in namespaces:
        raise InputError(f"the server has no namespace {uri}")
    return ua.NodeId(node.Identifier, namespaces.index(uri) if uri else int(parts["index"] or 0))


def reading(data: ua.DataValue) -> tuple[float, str]:
    """The number, or NaN and the reason. An Uncertain value looks like any other, and is not trusted."""
    if data.StatusCode is not None and not data.StatusCode.is_good():
        return math.nan, data.StatusCode.name
    value = data.Value.Value if data.Value else None
    number = as_number(value.Text if isinstance(value, ua.LocalizedText) else value)
    return number, "not a number" if math.isnan(number) else ""
