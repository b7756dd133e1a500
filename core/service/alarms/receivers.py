"""Sends text to an Apprise URL. The URL was typed in a browser, and it holds secrets."""

import logging
import re
import ssl
from typing import Any
from urllib.parse import parse_qsl, unquote

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import syslog_lines
from plantwatch.core.service.alarms.fields import Fields, as_text

PLAIN = ("mailto", "mailtos", "json", "jsons", "form", "forms", "xml", "xmls", "pagerduty")
SYSLOG = ("rsyslog", "syslog")
CHAT = (
    *("slack", "workflow", "workflows", "discord", "tgram", "gchat", "mmost", "mmosts", "rocket", "rockets"),
    *("zulip", "webex", "wxteams", "ntfy", "ntfys", "gotify", "gotifys"),
)
"""With PLAIN and SYSLOG, the services that are taken. Others of Apprise's run programs or drive hardware."""
OPTIONS = frozenset(
    "api-version auth bcc botname cc cef channel channels facility from key logpid method mode name pa pass "  # noqa: SIM905
    "password port powerautomate priority region reply route routeid severity sig silent smtp sp sv team "
    "thread to token topic user verify webhook workspace".split()
)
"""None of these names a file. Templates, attachments and keys do, and are refused."""
LONGEST_URL = 2000
PATIENCE_S = 60
"""For a receiver's answer."""

_ADDRESSED = ("mailto", "json", "form", "xml", "rsyslog", "mmost", "gotify")  # elsewhere the host is a token
_TYPES = {"high": "failure", "medium": "warning", "low": "warning"}
_MARKUP = re.compile(r"[<>@\[\]*~`|\\]|(?<![^\W_])_|_(?![^\W_])")
_TO_FULL_WIDTH = 0xFEE0
_UNTRUSTED = "The receiver's certificate is not from a trusted authority, or not for its name."


class DeliveryError(Exception):
    """Its message holds no secret."""


class NoAnswerError(DeliveryError):
    """The message went out, so it may have arrived."""


def describe(url: str) -> str:
    """What may be shown of a URL, such as "json://hooks.example.com/…". A bad one is an InputError."""
    scheme, plugin = _open(url)
    if scheme in SYSLOG:
        _syslog_options(url)
    host = plugin.host if scheme.startswith(_ADDRESSED) else ""
    return f"{scheme}://{host}{f':{plugin.port}' if plugin.port else ''}/…" if host else f"{scheme}://…"


def send(url: str, title: str, body: str, priority: str | None, fields: Fields | None = None) -> None:
    """Blocks until the receiver has taken it, or raises DeliveryError."""
    from apprise import Apprise

    try:
        scheme, plugin = _open(url)
    except InputError as error:
        raise DeliveryError(str(error)) from None
    fields = fields or {}
    kind = "success" if fields.get("change") == "cleared" else _TYPES.get(priority or "", "info")
    if scheme in SYSLOG:
        mode, is_cef = _syslog_options(url)
        body = body.replace("\n", " | ")
        text = syslog_lines.cef(title, body, fields) if is_cef else ": ".join(filter(None, (title, body)))
        if scheme == "rsyslog":  # Apprise's own has no header, and no other way than UDP
            level = plugin.facility + syslog_lines.SEVERITIES[kind]
            line = syslog_lines.line(level, text, fields, with_pid=plugin.log_pid, is_cef=is_cef)
            return _send_syslog(plugin.host.strip("[]"), plugin.port, mode, line)
        title, body = "", text
    elif scheme in CHAT:
        title, body = _without_markup(title), _without_markup(body)
    elif scheme.startswith(("json", "form", "xml")):
        own = fields if scheme.startswith("json") else {name: as_text(v) for name, v in fields.items()}
        plugin.payload_extras = own | plugin.payload_extras  # what the URL itself adds or renames comes first
        plugin.xsd_url = None  # Apprise's schema for XML allows no further fields
    with Apprise(plugin, asset=plugin.asset).notify(
        body, title, kind, body_format="text", log_level=logging.DEBUG
    ) as result:
        if not result:
            raise _failure(list(result.logs()), url)
    return None


def _send_syslog(host: str, port: int | None, mode: str, line: bytes) -> None:
    try:
        syslog_lines.send(host, port, mode, line, PATIENCE_S)
    except ssl.SSLCertVerificationError:
        raise DeliveryError(_UNTRUSTED) from None
    except OSError as error:
        raise DeliveryError(f"The syslog server cannot be reached: {error.strerror or error}.") from None


def _syslog_options(url: str) -> tuple[str, bool]:
    """The transport, and whether to write CEF."""
    options = dict(parse_qsl(url.partition("?")[2].lower()))
    mode, cef = options.get("mode", "udp"), options.get("cef", "no")
    if mode not in syslog_lines.PORTS or cef not in ("yes", "no"):
        raise InputError("For syslog, mode is udp, tcp or tls, and cef is yes or no.")
    return mode, cef == "yes"


def _failure(logs: list[Any], url: str) -> DeliveryError:
    """Apprise names the cause of a failed connection only among its details, which may quote secrets."""
    said = next(
        (entry.message for entry in logs if entry.level in ("WARNING", "ERROR")),
        "The receiver did not take it.",
    )
    causes = " ".join(entry.message for entry in logs if entry.message.startswith("Socket Exception"))
    web_was_silent = "Read timed out" in causes
    mail_was_silent = "timed out" in causes and said.startswith("Sending email")
    if web_was_silent or mail_was_silent:
        return NoAnswerError(
            f"The receiver gave no answer in {PATIENCE_S:g} s. The message may have arrived."
        )
    if "CERTIFICATE_VERIFY_FAILED" in causes:
        return DeliveryError(_UNTRUSTED)
    return DeliveryError(_without_secrets(said, url))


def _open(url: str) -> tuple[str, Any]:
    from apprise import Apprise, AppriseAsset
    from apprise.plugins import url_to_dict

    for library in ("apprise", "urllib3"):
        logging.getLogger(library).propagate = False  # their messages quote URLs
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # for `_failure` alone
    if len(url) > LONGEST_URL or not unquote(url).isprintable():
        raise InputError(f"The URL must be one line of at most {LONGEST_URL:,} characters.")
    services = (*PLAIN, *SYSLOG, *CHAT)
    unusable = InputError("That URL cannot be used. Check it against the examples under the field.")
    # The https address that a chat service gives out stands for one of the services.
    parts = url_to_dict(url) if url.partition("://")[0].lower() in (*services, "https") else None
    if not parts or parts["schema"] not in services:
        if (scheme := url.partition("://")[0].lower()) in ("http", "https"):
            own = "jsons" if scheme == "https" else "json"
            raise InputError(f"For a webhook of your own, write {own}:// in place of {scheme}://.")
        raise unusable
    for option in parts.get("qsd", ()):
        if option not in OPTIONS and not option.startswith(("+", "-", ":")):  # a webhook's own fields
            named = f' "{option}"' if option.isalpha() and len(option) < 12 else ""
            raise InputError(f"The URL's option{named} is not allowed here.")
    asset = AppriseAsset(
        app_id="Plantwatch",
        app_desc="Plantwatch",
        async_mode=False,
        http_redirects=False,
        image_url_mask="",
        image_url_logo="",
        interpret_emojis=False,
        pgp_autogen=False,
        reject_path="*",
        service_timeout=0,  # keeps the call out of a shared pool, which slow receivers could fill
    )
    waits = ("cto", "rto") if parts["schema"].startswith("mailto") else ("rto",)  # mail has one for all steps
    plugin = Apprise.instantiate(parts | dict.fromkeys(waits, PATIENCE_S), asset)
    if plugin is None:
        raise unusable
    return parts["schema"], plugin


def _without_markup(text: str) -> str:
    """Each chat has its own markup and mentions. None reads the full-width twins of their characters."""
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), text)


def _without_secrets(text: str, url: str) -> str:
    shown, pieces = describe(url), re.split(r"[/:@?&=]", url)
    for piece in sorted({*pieces, *map(unquote, pieces)}, key=len, reverse=True):
        is_public = piece in shown or piece in OPTIONS
        if len(piece) > 3 and not is_public:
            text = text.replace(piece, "…")
    return " ".join(text.split())[:300]
