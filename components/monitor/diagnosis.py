"""What the model makes of a plant right now, and the events that it has raised."""

from collections.abc import Sequence
from typing import Any

from dash import dcc, html

from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.event import class_badge, event_badge, telling_tags
from plantwatch.components.shared.formats import local_time, moment
from plantwatch.components.shared.widgets import hint, icon, link_button, notice, slot
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.live.status import kind_of
from plantwatch.core.service.plants.classes import NOT_MONITORED, STALE, STOPPED, Catalogue
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, UNKNOWN
from plantwatch.core.store.schema import Event, Plant

MEANINGS = {
    NORMAL: "Like the normal operation that the model was taught.",
    UNKNOWN: "Unlike anything that the model was taught.",
    RECOVERING: "Settling after an event.",
    BAD_DATA: "Too many values are missing or of bad quality for a diagnosis.",
    STOPPED: "The plant is stopped, so nothing is judged.",
    NOT_MONITORED: "Samples are recorded, but there is no model to judge them.",
    STALE: "No fresh data. The state of the plant is not known.",
}


def headline(known: Catalogue, state: str) -> dict[str, Any]:
    """What assets/js/monitor.js puts into the first of `headlines`."""
    kind, described = kind_of(known, state), known.named(state)
    meaning = (
        MEANINGS.get(state) or (described and described.advice) or "This class has no note on what to do."
    )
    return {
        "state": state,
        "meaning": f"Consistent with an attack. {meaning}" if kind == "attack" else meaning,
        "kind": kind.replace(" ", "-"),
        "symbol": LOOKS[kind].symbol,
        "is_class": described is not None,
    }


def headlines() -> list[html.Div]:
    """The browser picks one of the two by the data's age."""
    fresh = _headline("waiting", slot("state"), slot("meaning"), hint(slot("confidence")))
    return [
        html.Div(fresh, className="monitor-fresh", role="status"),
        html.Div(_headline(BAD_DATA, STALE, MEANINGS[STALE]), className="monitor-stale", role="alert"),
    ]


def details(snapshot: Snapshot, event: Event | None, troubles: Sequence[str], cards: int) -> list[Any]:
    """What stands under the headline. `event` is the open event's record."""
    return [_open_event(snapshot, event, cards), *(notice(text, "problem") for text in troubles)]


def event_list(plant: Plant, known: Catalogue, events: Sequence[Event]) -> Any:
    links = [
        dcc.Link(
            [
                event_badge(known, event),
                hint(moment(event.start, plant.zone)),
                html.Small(telling_tags(plant, event)),
            ],
            f"/events/{event.id}",
        )
        for event in events
    ]
    return html.Div(links or hint("No events so far."), className="monitor-events")


def _headline(kind: str, state: Any, meaning: Any, confidence: Any = None) -> html.Div:
    name = html.Div([icon(LOOKS[kind].symbol), html.Strong(state)], className="monitor-state")
    return html.Div(
        [html.Div([name, confidence]), html.P(meaning)],
        className=f"monitor-headline pw-kind-{kind.replace(' ', '-')}",
    )


def _open_event(snapshot: Snapshot, event: Event | None, cards: int) -> html.Div:
    plant, detection = snapshot.plant, snapshot.open
    review = f"/plants/{plant.id}/review"
    if snapshot.model is None:
        path = f"/plants/{plant.id}/{'settings' if plant.source else 'data'}"
        return html.Div(link_button("Teach it what is normal", path), className="monitor-event")
    if detection is None:
        waiting = link_button(f"{cards} to review", review, "primary") if cards else None
        return html.Div([hint("No open event"), waiting], className="monitor-event")
    link = None
    if event and event.card_id and not event.verdict_id:
        link = link_button("Review", f"{review}?event={event.id}", "primary")
    elif event:
        link = link_button("Details", f"/events/{event.id}")
    since = hint(f"since {local_time(detection.start, plant.zone):%H:%M:%S}")
    return html.Div(
        [
            class_badge(snapshot.catalogue[detection.class_id] if detection.class_id else None),
            since,
            link,
        ],
        className="monitor-event",
    )
