"""The settings of a live connection: checked, and kept apart from its secrets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any
from urllib.parse import unquote, urlsplit

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import CLIENT_URI, new_identity, read_certificates

KINDS = {"opcua": "OPC UA", "mqtt": "MQTT"}
PORTS = {"opcua": {"opc.tcp": 4840}, "mqtt": {"mqtt": 1883, "mqtts": 8883}}
SECRETS = ("password", "client_key")
MAX_ADDRESS_LENGTH = 4096
MAX_TEXT_LENGTH = 1_000_000

NODE_ADDRESS = re.compile(
    r"(?:nsu=(?P<uri>[^;]+);|ns=(?P<index>[0-9]{1,4});)?"
    r"(?P<identifier>i=[0-9]{1,10}|s=.+|g=[0-9a-fA-F-]{36}|b=[A-Za-z0-9+/=]+)"
)


@dataclass(frozen=True)
class Connection:
    """Settings and secrets that have passed `connection`. docs/live-sources.md describes each."""

    kind: str = ""
    url: str = ""
    username: str = ""
    certificate: str = ""
    client_certificate: str = ""
    allow_unencrypted: bool = False
    addresses: list[str] = field(default_factory=list)
    hold_s: float | None = None
    time_field: str = ""
    good_quality: str = ""
    password: str = field(default="", repr=False)
    client_key: str = field(default="", repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 0

    @property
    def tls(self) -> bool:
        return self.url.startswith("mqtts:")

    def split(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The settings, which anyone may see, and the secrets."""
        settings = asdict(self)
        return settings, {name: secret for name in SECRETS if (secret := settings.pop(name))}


def connection(
    settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str] | None = None
) -> Connection:
    """Check what a user entered. With `tags` it must be complete; without, enough for a probe."""
    given = _given(settings, secrets)
    kind = given.get("kind")
    if kind not in KINDS:
        raise InputError('The kind of source must be "opcua" or "mqtt".')
    given |= read_url(given.get("url", ""), kind)
    if "certificate" in given:
        found = read_certificates(given["certificate"])
        given["certificate"] = found[0].pem if kind == "opcua" else "".join(one.pem for one in found)
    if "client_certificate" in given:
        given["client_certificate"] = read_certificates(given["client_certificate"])[0].pem
    if kind == "opcua" and not {"client_certificate", "client_key"} <= given.keys():
        given["client_certificate"], given["client_key"] = new_identity("Plantwatch", CLIENT_URI)
    checked = Connection(**given)
    _check_protection(checked, complete=tags is not None)
    if tags is not None:
        _check_addresses(checked, tags)
    return checked


def _given(settings: Mapping[str, Any], secrets: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that are filled in, each of the right type."""
    public = [one.name for one in fields(Connection) if one.name not in SECRETS]
    for entries, known, what in ((settings, public, "settings"), (secrets, SECRETS, "secrets")):
        if unknown := [name for name in entries if name not in known]:
            raise InputError(f"{unknown[0]!r} is not one of the {what}: {', '.join(known)}.")
    given = {name: value for name, value in {**settings, **secrets}.items() if value not in (None, "")}
    for name, value in given.items():
        if name == "allow_unencrypted":
            fits, expected = isinstance(value, bool), "true or false"
        elif name == "hold_s":
            fits, expected = type(value) in (int, float) and 0 < value < 1e9, "a number of seconds above 0"
        elif name == "addresses":
            fits, expected = isinstance(value, list | tuple), "a list"
        else:
            fits = isinstance(value, str) and len(value) <= MAX_TEXT_LENGTH
            expected = f"text of at most {MAX_TEXT_LENGTH:,} characters"
        if not fits:
            raise InputError(f"{name} must be {expected}.")
    return given | {"addresses": list(given.get("addresses", ()))}


def read_url(text: str, kind: str) -> dict[str, str]:
    """The URL with its port and without a login, and the login. No error repeats what was typed."""
    ports = PORTS[kind]
    usual = next(iter(ports))
    wrong = InputError(f"The URL must look like {' or '.join(f'{s}://host:{p}' for s, p in ports.items())}.")
    text = text.strip()
    scheme, _, rest = text.partition("://") if "://" in text else (usual, "", text)
    scheme = scheme.lower()
    # By hand, because urlsplit takes a password's "/", "?" or "#" for the end of the host.
    login, _, place = rest.rpartition("@")
    try:
        parts = urlsplit(f"//{place}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise wrong from None
    path = "" if parts.path == "/" else parts.path
    if scheme not in ports or not re.fullmatch(r"[\w.:%-]{1,253}", host) or port == 0:
        raise wrong
    if parts.query or parts.fragment or (path and kind == "mqtt"):
        raise wrong
    username, _, password = login.partition(":")
    found = {
        "url": f"{scheme}://{f'[{host}]' if ':' in host else host}:{port or ports[scheme]}{path}",
        "username": unquote(username),
        "password": unquote(password),
    }
    return {name: value for name, value in found.items() if value}


def _check_protection(checked: Connection, complete: bool) -> None:
    if checked.password and not checked.username:
        raise InputError("A password needs a user name.")
    if checked.kind == "opcua":
        if complete and not (checked.certificate or checked.allow_unencrypted):
            raise InputError("Test the connection and pin the server's certificate first.")
    elif not checked.tls:
        if checked.certificate:
            raise InputError("A certificate is only checked over TLS. Begin the URL with mqtts://.")
        if checked.password and not checked.allow_unencrypted:
            raise InputError(
                "The password would cross the network unencrypted. "
                "Begin the URL with mqtts://, or allow an unencrypted connection."
            )


def _check_addresses(checked: Connection, tags: Sequence[str]) -> None:
    if not tags:
        raise InputError("Pick at least one tag.")
    if len(checked.addresses) != len(tags):
        raise InputError(f"There are {len(tags)} tags and {len(checked.addresses)} addresses.")
    for tag, address in zip(tags, checked.addresses, strict=True):
        if not isinstance(address, str) or not address.strip():
            raise InputError(f"{tag} has no address.")
        if len(address) > MAX_ADDRESS_LENGTH:
            raise InputError(f"The address of {tag} is longer than {MAX_ADDRESS_LENGTH:,} characters.")
        if checked.kind == "opcua" and not NODE_ADDRESS.fullmatch(address):
            raise InputError(f"The address of {tag} must be a node id such as nsu=urn:plant;s=Level.")
        topic = address.partition("#")[0]
        wildcard = "+" in topic or address.endswith("#")
        if checked.kind == "mqtt" and (not topic or wildcard or not topic.isprintable()):
            raise InputError(f"The address of {tag} must be a topic or topic#field, without wildcards.")
