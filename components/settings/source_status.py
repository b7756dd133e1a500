"""A plant's live source on its Settings tab: the link's status, and the step from recording to monitoring."""

from collections.abc import Mapping
from typing import Any

from dash import html

from plantwatch.components.shared.badges import state_badge
from plantwatch.components.shared.formats import count, duration
from plantwatch.components.shared.widgets import (
    button,
    confirm,
    hint,
    link_button,
    notice,
    panel,
    progress_bar,
    row,
    stack,
    stat,
)
from plantwatch.core.service.configuring.first_model import FEWEST_ROWS, Recorded
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.live import KINDS
from plantwatch.core.sources.pushed import PUSH
from plantwatch.core.sources.settings import is_encrypted
from plantwatch.core.store.schema import Plant

DISCONNECT, NORMAL = "source-disconnect", "source-normal"
FATES = {
    "good": "used",
    "bad": "no number, or bad quality",
    "late": "too old to use",
    "duplicate": "sent twice",
}


def source_panel(
    plant: Plant, saved: Mapping[str, Any] | None, link_status: Any, *, is_admin: bool
) -> html.Section:
    """`saved` has the settings of its source, on or off."""
    form = f"/plants/{plant.id}/source"
    if plant.source:
        question = "Recording and monitoring stop, and the password is forgotten. All that is stored stays."
        actions = [
            link_button("Change", form),
            confirm("Disconnect", DISCONNECT, "Disconnect the source?", question),
        ]
        return panel("Live source", link_status, actions=actions if is_admin else None)
    text = "This plant has no live source. Connect it to a historian, OPC UA or MQTT to monitor it."
    if saved:
        text = f"The source at {saved['url']} is off. It stays off until an admin has tested it."
    action = link_button("Test and connect" if saved else "Connect a source", form, "primary", "broadcast")
    return panel(
        "Live source", html.P(text), actions=action if is_admin else hint("An admin can connect it.")
    )


def link_status(plant: Plant, link: Link | None, *, fresh: bool, problem: str) -> list[Any]:
    """`link` is None until the service has opened the source."""
    if not plant.source:
        return [notice("The source has been disconnected.")]
    up = bool(link and link.up)
    badge = state_badge("normal", "Receiving") if up and fresh else state_badge("bad data", "Link down")
    is_waiting = link is None or (up and not fresh)
    if is_waiting and not problem:
        badge = state_badge("waiting", "Waiting for data")
    source = plant.source
    about = [
        *_described(source),
        f"a row every {duration(plant.period_s) if plant.period_s >= 1 else f'{plant.period_s:g} s'}",
    ]
    counts = link.counts if link else {}
    stats = [stat(fate.capitalize(), f"{counts.get(fate, 0):,}", meaning) for fate, meaning in FATES.items()]
    where = html.Div(
        [row(badge, html.Code(source["url"])), hint(" · ".join(about))], className="source-where"
    )
    message = problem or (link.message if link else "")
    return [
        html.Div([where, *stats], className="source-link-status"),
        notice(message, "info" if up else "problem") if message else None,
    ]


def _described(source: Mapping[str, Any]) -> list[str]:
    if source["kind"] == PUSH:
        return [f"Pushed to the API every {duration(source['every_s'])}"]
    if source["kind"] == "folder":
        return [KINDS["folder"]]
    return [
        KINDS[source["kind"]],
        "encrypted" if is_encrypted(source) else "not encrypted",
        f"as {source['username']}" if source["username"] else "anonymous",
    ]


def first_steps(progress: Any, training: Any) -> html.Section:
    """For a live plant without a model. The button is not in a polled part, so that it keeps the focus."""
    saying = html.Div(button("That was normal", NORMAL, "primary", "check-lg"), className="source-saying")
    return panel("Teach it what is normal", progress, saying, html.Div(training, className="source-training"))


def recorded(plant: Plant, so_far: Recorded, *, training: bool) -> Any:
    """assets/css/settings.css shows the button or the training's state, by the class of this."""
    if plant.model_id:
        monitor = link_button("Open the monitor", f"/plants/{plant.id}", "primary")
        return html.Div(row(html.Strong("Its first model is ready."), monitor), className="source-taught")
    if training:
        return html.Div("Recording goes on while the first model is trained.", className="source-taught")

    def wait(rows: int) -> str:
        return duration((rows - so_far.rows) * plant.period_s)

    if so_far.rows < FEWEST_ROWS:
        enough = f"Too few to train on: that takes {FEWEST_ROWS}, in another {wait(FEWEST_ROWS)}."
    elif so_far.rows < so_far.advised_rows:
        enough = (
            f"Enough for a trial only. Expect false events below {so_far.advised_rows:,} rows, "
            f"which are there in another {wait(so_far.advised_rows)}."
        )
    else:
        enough = "Enough for a first model. Operation that they do not cover will be reported as unknown."
    amount = f"{count(so_far.rows, 'row')} recorded ({duration(so_far.rows * plant.period_s)}). "
    return stack(
        html.Div(
            "The plant is recorded, and not monitored yet. Let it run through its usual loads and modes. "
            "If nothing went wrong in that time, say so: it is then trained on all of it."
        ),
        html.Div([html.Strong(amount), enough]),
        progress_bar(min(so_far.rows / so_far.advised_rows, 1), "Rows recorded"),
    )
