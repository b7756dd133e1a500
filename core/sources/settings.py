"""The settings of a live connection: checked, and kept apart from its secrets."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import CLIENT_URI, new_identity, read_certificates
from plantwatch.core.tables.options import ReadOptions

KINDS = {
    "opcua": "OPC UA",
    "mqtt": "MQTT",
    "sparkplug": "Sparkplug B",
    "sql": "SQL database",
    "ignition": "Ignition",
    "influx": "InfluxDB",
    "pi": "PI Web API",
    "folder": "Folder",
}
BROKERS = ("mqtt", "sparkplug")
DATABASES, WEB_SERVICES = ("sql", "ignition"), ("influx", "pi")
HISTORIANS = (*DATABASES, *WEB_SERVICES, "folder")
_SQL_SERVERS = {"postgresql": 5432, "mysql": 3306, "mariadb": 3306, "mssql": 1433, "oracle": 1521}
"""No database that is a file."""
PORTS = {
    "opcua": {"opc.tcp": 4840},
    **{kind: {"mqtt": 1883, "mqtts": 8883} for kind in BROKERS},
    **dict.fromkeys(DATABASES, _SQL_SERVERS),
    **{kind: {"https": 443, "http": 80} for kind in WEB_SERVICES},
}
EXAMPLES = {
    "opcua": "opc.tcp://host:4840",
    **dict.fromkeys(BROKERS, "mqtt://host:1883 or mqtts://host:8883"),
    **dict.fromkeys(DATABASES, "postgresql://host/database or mysql+pymysql://host/database"),
    "influx": "https://host:8086/database",
    "pi": "https://host/piwebapi",
}
_DATABASE = re.compile(r"/\w[\w .$-]{0,127}")
_DRIVER_OPTION = re.compile(
    r"driver=(ODBC[+ ]Driver[+ ]\d+[+ ]for[+ ]SQL[+ ]Server|FreeTDS)|service_name=[\w.]+|"
    r"(Encrypt|TrustServerCertificate)=(yes|no|strict)"
)
"""Others could name a file, a library or another host."""
SECRETS = ("password", "client_key")
MAX_ADDRESS_LENGTH = 4096
MAX_TEXT_LENGTH = 1_000_000

METRIC_ADDRESS = re.compile(r"[^/#+\x00-\x1f]+(/[^/#+\x00-\x1f]+){1,2}#.+")
NODE_ADDRESS = re.compile(
    r"(?:nsu=(?P<uri>[^;]+);|ns=(?P<index>[0-9]{1,4});)?"
    r"(?P<identifier>i=[0-9]{1,10}|s=.+|g=[0-9a-fA-F-]{36}|b=[A-Za-z0-9+/=]+)"
)


# Each description is what a user is told that the setting must be.
Text = Annotated[
    str, Field(max_length=MAX_TEXT_LENGTH, description=f"text of at most {MAX_TEXT_LENGTH:,} characters")
]
Flag = Annotated[bool, Field(description="true or false")]
Seconds = Annotated[float | None, Field(gt=0, lt=1e9, description="a number of seconds above 0")]


class Connection(BaseModel):
    """Settings and secrets that have passed `connection`. docs/live-sources.md describes each."""

    model_config = ConfigDict(frozen=True, strict=True, hide_input_in_errors=True)

    kind: Text = ""
    url: Text = ""
    username: Text = ""
    certificate: Text = ""
    client_certificate: Text = ""
    allow_unencrypted: Flag = False
    addresses: list[Any] = Field([], strict=False, description="a list")
    """Checked against the tags, so that a message can name the tag."""
    hold_s: Seconds = None
    time_field: Text = ""
    good_quality: Text = ""
    rebirth: Flag = False
    history: Flag = False
    wait_s: Seconds = None
    table: Text = ""
    time_column: Text = ""
    tag_column: Text = ""
    value_column: Text = ""
    quality_column: Text = ""
    time_zone: Text = ""
    password: Text = Field("", repr=False)
    client_key: Text = Field("", repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 0

    @property
    def tls(self) -> bool:
        return is_encrypted(vars(self))

    def split(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The settings, which anyone may see, and the secrets."""
        settings = self.model_dump()
        return settings, {name: secret for name in SECRETS if (secret := settings.pop(name))}


def is_encrypted(settings: Mapping[str, Any]) -> bool:
    """Whether the connection is sure to be, and its server to be checked."""
    if settings["url"].startswith("postgresql"):
        return bool(settings["certificate"]) or not settings["allow_unencrypted"]
    if settings["kind"] == "opcua":
        return bool(settings["certificate"])
    return settings["url"].startswith(("mqtts:", "https:"))


def has_history(settings: Mapping[str, Any] | None) -> bool:
    """Whether the source is asked for ranges of time."""
    settings = settings or {}
    return settings.get("kind") in HISTORIANS or (
        settings.get("kind") == "opcua" and bool(settings.get("history"))
    )


def connection(
    settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str] | None = None
) -> Connection:
    """Check what a user entered. With `tags` it must be complete; without, enough for a probe."""
    given = _typed(settings, secrets)
    if given.kind not in KINDS:
        raise InputError(f"The kind of source must be one of {', '.join(KINDS)}.")
    ReadOptions(zone=given.time_zone or None)  # which knows what a zone is
    tidy = _read_folder(given.url) if given.kind == "folder" else read_url(given.url, given.kind)
    if given.certificate:
        found = read_certificates(given.certificate)
        tidy["certificate"] = found[0].pem if given.kind == "opcua" else "".join(one.pem for one in found)
    if given.client_certificate:
        tidy["client_certificate"] = read_certificates(given.client_certificate)[0].pem
    if given.kind == "opcua" and not (given.client_certificate and given.client_key):
        tidy["client_certificate"], tidy["client_key"] = new_identity("Plantwatch", CLIENT_URI)
    checked = given.model_copy(update=tidy)
    _check_protection(checked, complete=tags is not None)
    if tags is not None:
        _check_addresses(checked, tags)
    return checked


def _typed(settings: Mapping[str, Any], secrets: Mapping[str, Any]) -> Connection:
    """An entry that is None or empty, as a form leaves it, takes its default."""
    public = [name for name in Connection.model_fields if name not in SECRETS]
    for entries, known, what in ((settings, public, "settings"), (secrets, SECRETS, "secrets")):
        if unknown := [name for name in entries if name not in known]:
            raise InputError(f"{unknown[0]!r} is not one of the {what}: {', '.join(known)}.")
    try:
        return Connection.model_validate(
            {name: value for name, value in {**settings, **secrets}.items() if value not in (None, "")}
        )
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise InputError(f"{name} must be {Connection.model_fields[name].description}.") from None


def read_url(text: str, kind: str) -> dict[str, str]:
    """The URL with its port and without a login, and the login. No error repeats what was typed."""
    ports = PORTS[kind]
    usual = next(iter(ports))
    wrong = InputError(f"The URL must look like {EXAMPLES[kind]}.")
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
    is_database = kind in DATABASES
    server = re.sub(r"\+\w+$", "", scheme) if is_database else scheme  # a driver may follow
    if server not in ports or not re.fullmatch(r"[\w.:%-]{1,253}", host) or port == 0:
        raise wrong
    has_stray_path, has_stray_query = path and kind in BROKERS, parts.query and not is_database
    if parts.fragment or has_stray_path or has_stray_query:
        raise wrong
    if is_database:
        path = _read_database(path, parts.query, wrong)
    elif kind in WEB_SERVICES and not (path := path.rstrip("/")):
        raise wrong
    username, _, password = login.partition(":")
    found = {
        "url": f"{scheme}://{f'[{host}]' if ':' in host else host}:{port or ports[server]}{path}",
        "username": unquote(username),
        "password": unquote(password),
    }
    return {name: value for name, value in found.items() if value}


def _read_database(path: str, query: str, wrong: InputError) -> str:
    if not all(_DRIVER_OPTION.fullmatch(unquote(option)) for option in query.split("&") if query):
        raise InputError("The URL can set only driver, service_name, Encrypt and TrustServerCertificate.")
    # Without a database, ODBC takes the host for a data source of this computer, which may be a file.
    if not (_DATABASE.fullmatch(unquote(path)) if path else "service_name=" in query):
        raise wrong
    return f"{path}?{query}" if query else path


def _read_folder(text: str) -> dict[str, str]:
    if not Path(text).is_absolute():
        raise InputError("The folder must be given by its whole path.")
    return {"url": text}


def _check_protection(checked: Connection, complete: bool) -> None:
    if checked.password and not checked.username:
        raise InputError("A password needs a user name.")
    if checked.kind == "opcua":
        if complete and not (checked.certificate or checked.allow_unencrypted):
            raise InputError("Test the connection and pin the server's certificate first.")
    elif not checked.tls:
        secure = {**dict.fromkeys(BROKERS, "mqtts"), **dict.fromkeys(WEB_SERVICES, "https")}.get(checked.kind)
        remedy = f"Begin the URL with {secure}://" if secure else "Use PostgreSQL with TLS"
        if checked.certificate:
            raise InputError(f"A certificate is only checked over TLS. {remedy}.")
        if checked.password and not checked.allow_unencrypted:
            raise InputError(
                f"The password {'would' if secure else 'may'} cross the network unencrypted. "
                f"{remedy}, or allow an unencrypted connection."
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
        if "\0" in address:
            raise InputError(f"The address of {tag} holds a null character.")
        if checked.kind == "sparkplug" and not METRIC_ADDRESS.fullmatch(address):
            raise InputError(f"The address of {tag} must be group/node#metric or group/node/device#metric.")
        topic = address.partition("#")[0]
        wildcard = "+" in topic or address.endswith("#")
        is_one_topic = topic and topic.isprintable() and not wildcard
        if checked.kind == "mqtt" and not is_one_topic:
            raise InputError(f"The address of {tag} must be a topic or topic#field, without wildcards.")
