"""Syslog as in RFC 5424, with text or CEF for its message, over UDP, TCP or TLS."""

import os
import re
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

from plantwatch.core.service.alarms.fields import ALARM, Fields, as_text
from plantwatch.core.service.text import one_line

PORTS = {"udp": 514, "tcp": 514, "tls": 6514}
DATA_ID = "plantwatch@32473"
"""An id needs an enterprise number. The project has none, and this is the one for examples (RFC 5612)."""
LONGEST_BYTES = 8000
"""rsyslog takes a little more by default. The fields come first, so it is the text that is cut."""
SEVERITIES = {"failure": 2, "warning": 4, "success": 5, "info": 6}
"""By Apprise's type of message, as Apprise has them: critical, warning, notice, informational."""

_CEF_SEVERITIES = {"high": 9, "medium": 6, "low": 4, "advisory": 3}
_CEF_KEYS = {"kind": "cat", "change": "act", "action": "act", "actor": "suser", "link": "request"}
_CEF_KEYS |= {"alarm_id": "externalId", "id": "externalId"}
_CEF_TIMES = {"at": "rt", "start": "start", "end": "end"}
_CEF_LABELLED = {
    "plant": "cs1",
    "class": "cs2",
    "origin": "cs3",
    "tags": "cs4",
    "technique": "cs5",
    "mode": "cs6",
}
_CEF_LABELLED |= {"priority": "flexString1", "going_on": "flexString2", "event_id": "cn1", "plant_id": "cn2"}


def line(priority: int, text: str, fields: Fields, *, with_pid: bool, is_cef: bool) -> bytes:
    """`priority` is the facility times 8, plus the severity."""
    host = re.sub(r"[^!-~]", "", socket.gethostname())[:255] or "-"
    at = fields.get("at") or datetime.now(UTC).isoformat()
    header = (
        f"<{priority}>1 {at} {host} plantwatch {os.getpid() if with_pid else '-'} {fields.get('about', '-')}"
    )
    pairs = "".join(f' {name}="{_escaped(value, chr(34) + "]")}"' for name, value in _filled(fields).items())
    data = f"[{DATA_ID}{pairs}]" if pairs and not is_cef else "-"
    mark = "" if is_cef or text.isascii() else "\ufeff"  # says that it is UTF-8; CEF must begin with its name
    return f"{header} {data} {mark}{text}".encode()[:LONGEST_BYTES].decode(errors="ignore").encode()


def cef(title: str, body: str, fields: Fields) -> str:
    filled = _filled(fields)
    about = filled.get("about", ALARM)
    signature = ":".join([about, *(filled[name] for name in ("kind", "change", "action") if name in filled)])
    is_call = about == ALARM and filled.get("change") != "cleared"
    severity = _CEF_SEVERITIES.get(filled.get("priority", ""), 1) if is_call else 1
    header = ["CEF:0", "Plantwatch", "Plantwatch", _version(), signature, title, str(severity)]
    pairs = {key: filled[name] for name, key in _CEF_KEYS.items() if name in filled}
    for name, key in _CEF_TIMES.items():
        if name in filled:
            pairs[key] = str(round(datetime.fromisoformat(filled[name]).timestamp() * 1000))
    for name, key in _CEF_LABELLED.items():
        if name in filled:
            pairs |= {f"{key}Label": name, key: filled[name]}
    if body:
        pairs["msg"] = body[:1023]
    extension = " ".join(f"{key}={_escaped(value, '=')}" for key, value in pairs.items())
    return "|".join([*(_escaped(part, "|") for part in header), extension])


def send(host: str, port: int | None, mode: str, message: bytes, patience_s: float) -> None:
    """Syslog has no answer, so only TCP and TLS can tell that a receiver is away."""
    port = port or PORTS[mode]
    if mode == "udp":
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        # IPv4 if it has both: nothing would say that nobody listens on the other.
        family, kind, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        with socket.socket(family, kind) as sender:
            sender.sendto(message, address)
        return
    framed = b"%d %s" % (len(message), message)  # RFC 6587 and RFC 5425
    with socket.create_connection((host, port), patience_s) as plain:
        if mode == "tcp":
            plain.sendall(framed)
            return
        with ssl.create_default_context().wrap_socket(plain, server_hostname=host) as secured:
            secured.sendall(framed)
            # Closing over unread session tickets would reset the connection, and could lose the message.
            with suppress(ssl.SSLEOFError, ConnectionResetError, TimeoutError):
                secured.unwrap()


def _filled(fields: Fields) -> dict[str, str]:
    return {name: text for name, value in fields.items() if (text := one_line(as_text(value)))}


def _escaped(text: str, special: str) -> str:
    return re.sub(f"[{re.escape(special)}\\\\]", r"\\\g<0>", text)


@cache
def _version() -> str:
    return version("plantwatch")
