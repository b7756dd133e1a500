"""Setting up a live source: the connection, what the source offers, and the tags that it feeds."""

from collections.abc import Mapping
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.settings import historian_form
from plantwatch.components.settings.settings import PAGE_CLASS, zone_select
from plantwatch.components.shared.widgets import (
    button,
    facts,
    field,
    grid,
    hint,
    link_button,
    notice,
    panel,
    row,
    stack,
)
from plantwatch.core.service.configuring.past import USUAL_DAYS
from plantwatch.core.sources.certificates import Certificate, read_certificates
from plantwatch.core.sources.live import KINDS, Probe
from plantwatch.core.sources.settings import EXAMPLES, has_history
from plantwatch.core.store.schema import Plant

KIND, URL, USER, PASSWORD, CA, UNENCRYPTED, HOLD, TIME_FIELD, GOOD_QUALITY, FILTER = (
    f"source-{x}"
    for x in ("kind", "url", "user", "password", "ca", "unencrypted", "hold", "time-field", "good", "filter")
)
FORM, TARGET, PINNED, OFFERED, PIN_VIEW, PIN, TEST, RESULT = (
    f"source-{x}" for x in ("form", "target", "pinned", "offered", "pin-view", "pin", "test", "result")
)
NAME, PERIOD, ZONE, DROP_OTHERS, CONNECT = (
    f"source-{x}" for x in ("name", "period", "zone", "drop-others", "connect")
)
TESTING, CONNECTING = "source-testing", "source-connecting"
HISTORY, WAIT, FIND, DAYS = (f"source-{x}" for x in ("history", "wait", "find", "days"))
REBIRTH = "source-rebirth"
CERTIFICATE_PATH = "/opcua/client-certificate.<any(der, pem):encoding>"
_SERVERS = " ".join(kind for kind in KINDS if kind != "folder")
_CA_HINT = "Paste it if this machine does not trust the server's certificate already."
_HOLD_HINT = (
    "Usually left empty. Set it for MQTT topics, or a table's columns, that are written only on change."
)
_NODES_HINT = "A group, or group/node, or # for all."
_REBIRTH_HINT = (
    "The one message that Plantwatch would send. Without it, nothing is read after a connection until "
    "each node is next born."
)
_WAIT_HINT = "Usually left empty. Set it if data reaches the historian minutes late."


def layout(plant: Plant | None, saved: Mapping[str, Any], signals: Any, wires: Any) -> html.Div:
    """For a new plant, or for that one. `saved` has its source's settings, which hold no secret."""
    kind = saved.get("kind", "opcua")
    return html.Div(
        [
            dcc.Store(TARGET, data=plant.id if plant else None),
            html.Div([_connection(plant, saved, kind), signals], className="source-columns"),
            wires,
            _conclusion(plant),
        ],
        id=FORM,
        className=form_class(saved),
    )


def form_class(settings: Mapping[str, Any]) -> str:
    """assets/css/settings.css hides what belongs to other kinds."""
    kind = settings.get("kind", "opcua")
    return f"{PAGE_CLASS} source-is-{kind}" + " source-is-historian" * has_history(settings)


def pin_view(pem: str) -> Any:
    if not pem:
        return hint("No certificate is pinned yet. A test fetches the server's.")
    unpin = button("Unpin", {"type": PIN, "pin": False}, "quiet")
    return html.Details(
        [html.Summary("The server's certificate is pinned"), _facts(read_certificates(pem)[0]), unpin]
    )


def result(probe: Probe) -> Any:
    if probe.connected or probe.certificate is None:
        return notice(probe.message, "done" if probe.connected else "info")
    advice = hint("No user name or password has been sent.")
    pin = button("Pin this certificate", {"type": PIN, "pin": True}, "primary", "lock")
    return stack(notice(probe.message), _facts(probe.certificate), advice, pin)


def _facts(certificate: Certificate) -> html.Dl:
    return facts(
        [
            ("Subject", certificate.subject),
            ("SHA-256", html.Code(certificate.fingerprint)),
            ("SHA-1", html.Code(certificate.thumbprint)),
            ("Expires", certificate.expires),
        ]
    )


def _connection(plant: Plant | None, saved: Mapping[str, Any], kind: str) -> html.Section:
    def entry(id: str, setting: str, **options: Any) -> dbc.Input:
        return dbc.Input(id=id, value=saved.get(setting) or "", autoComplete="off", **options)

    offered = [key for key in KINDS if key != "folder" or kind == key]  # only a command names a folder
    kinds = dbc.RadioItems(
        [{"label": KINDS[key], "value": key} for key in offered], kind, id=KIND, inline=True
    )
    stored = bool(plant and plant.secrets and plant.secrets.get("password"))
    password = dbc.Input(
        id=PASSWORD, type="password", autoComplete="new-password", placeholder="Unchanged" if stored else None
    )
    certificate = saved.get("certificate", "")
    pinned, authority = (certificate, "") if kind == "opcua" else ("", certificate)
    ours = [html.A(form.upper(), href=f"/opcua/client-certificate.{form}") for form in ("der", "pem")]
    further = stack(
        _only(
            "mqtt sparkplug sql ignition influx pi",
            field("Certificate authority (PEM)", dbc.Textarea(id=CA, value=authority, rows=3), _CA_HINT),
        ),
        _only(
            "mqtt", field("Timestamp field", entry(TIME_FIELD, "time_field"), "If it has an unusual name.")
        ),
        _only(
            "mqtt sql",
            field("Good quality", entry(GOOD_QUALITY, "good_quality"), "Enter 0 if that means good here."),
        ),
        field("Hold a value for at most (s)", entry(HOLD, "hold_s", type="number", step="any"), _HOLD_HINT),
        _only(
            "historian",
            field("Wait for late readings (s)", entry(WAIT, "wait_s", type="number", step="any"), _WAIT_HINT),
        ),
    )
    examples = [_only(key, f"Such as {example}") for key, example in EXAMPLES.items()]
    history = dbc.Checkbox(HISTORY, label="Read the server's history", value=bool(saved.get("history")))
    topics = dbc.Input(id=FILTER, value="#", autoComplete="off")
    rebirth = dbc.Checkbox(REBIRTH, label="Ask nodes for a rebirth", value=bool(saved.get("rebirth")))
    user = entry(USER, "username", placeholder="Anonymous")
    unencrypted = dbc.Checkbox(
        UNENCRYPTED, label="Allow an unencrypted connection", value=bool(saved.get("allow_unencrypted"))
    )
    search = dbc.Input(id=FIND, placeholder="All", autoComplete="off")
    return panel(
        "1. Connection",
        html.Div(kinds, role="radiogroup", title="Protocol"),
        field("URL", entry(URL, "url"), examples),
        _only("folder", hint("Another folder can only be named on the server's command line.")),
        _only(_SERVERS, grid(field("User", user), field("Password", password), least_rem=9)),
        _only(
            "opcua",
            html.Div(pin_view(pinned), id=PIN_VIEW),
            hint(
                [
                    "Most servers must be told to trust Plantwatch's certificate: ",
                    ours[0],
                    " or ",
                    ours[1],
                    ".",
                ]
            ),
        ),
        _only("opcua", history),
        _only("sql ignition influx pi folder", field("Tags whose names contain", search)),
        _only("mqtt sparkplug", field("Topics to listen to", topics, _only("sparkplug", _NODES_HINT))),
        _only("sparkplug", rebirth, hint(_REBIRTH_HINT)),
        _only(_SERVERS, unencrypted),
        html.Details([html.Summary("More settings"), further]),
        row(button("Test the connection", TEST, "primary", "broadcast"), _busy(TESTING)),
        html.Div(id=RESULT, role="status"),
        _only("sql", *historian_form.table_fields(saved)),
        _only("sql folder", historian_form.zone_field(saved)),
        dcc.Store(PINNED, data=pinned),
        dcc.Store(OFFERED),
    )


def _conclusion(plant: Plant | None) -> html.Section:
    """Both forms have all of the fields, so that one callback serves them."""
    period = dbc.Input(id=PERIOD, type="number", value=1, step="any", placeholder="As logged")
    days = dbc.Input(id=DAYS, type="number", step="any", placeholder=f"Up to {USUAL_DAYS}")
    new = row(
        field("Plant name", dbc.Input(id=NAME, autoComplete="off")),
        field("Period (s)", period),
        field("Time zone", zone_select(ZONE, "UTC")),
        _only("historian", field("Days of history", days)),
    )
    dropping = dbc.Checkbox(DROP_OTHERS, label="Drop the tags that have no signal, and retrain", value=False)
    text = "One row is stored and judged each period. It cannot be changed later."
    if plant:
        text = f"One row is stored and judged every {plant.period_s:g} s, as in the plant's history."
    back = link_button("Cancel", f"/plants/{plant.id}/settings" if plant else "/plants/new", "quiet")
    return panel(
        "4. Connect",
        html.Div(new, hidden=bool(plant)),
        html.Div(dropping, hidden=not plant),
        hint(f"{text} Plantwatch only reads: it never writes a value to the plant."),
        row(button("Connect" if plant else "Start recording", CONNECT, "primary"), back, _busy(CONNECTING)),
    )


def _busy(id: str) -> html.Span:
    return html.Span("Connecting…", id=id, className="pw-hint", role="status", hidden=True)


def _only(kinds: str, *content: Any) -> html.Div:
    return html.Div(list(content), className=" ".join(f"source-{kind}" for kind in ["only", *kinds.split()]))
