"""What the model makes of a plant right now, and the events that it has raised."""

from collections.abc import Mapping, Sequence
from typing import Any

from dash import dcc, html

from plantwatch.components.shared.badges import LOOKS, state_badge
from plantwatch.components.shared.event import (
    class_badge,
    diagnosis_words,
    event_badge,
    harmless_button,
    how_far,
    seen_in,
)
from plantwatch.components.shared.formats import local_time, moment
from plantwatch.components.shared.widgets import hint, icon, link_button, notice, slot
from plantwatch.core.service.live.detections import Detection, Key
from plantwatch.core.service.live.events import telling_tags
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.live.status import kind_of
from plantwatch.core.service.plants.classes import NOT_MONITORED, STALE, STOPPED, TROUBLE, Catalogue
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Event, Plant

MEANINGS = {
    NORMAL: "Like the normal operation that the model was taught.",
    UNKNOWN: "Unlike anything that the model was taught.",
    SHIFTED: "Outside what the model was taught, but steady: the plant has crept or settled there.",
    RECOVERING: "Settling after an event.",
    BAD_DATA: "Too many values are missing or of bad quality for a diagnosis.",
    STOPPED: "The plant is stopped, so nothing is judged.",
    NOT_MONITORED: "Samples arrive, but there is no model to judge them.",
    STALE: "No fresh data. The state of the plant is not known.",
}


def headline(snapshot: Snapshot, state: str) -> dict[str, Any]:
    """What assets/js/monitor.js puts into the first of `headlines`."""
    kind, described = kind_of(snapshot.catalogue, state), snapshot.catalogue.named(state)
    meaning = (
        MEANINGS.get(state) or (described and described.advice) or "This class has no note on what to do."
    )
    is_calm = kind in (NORMAL, RECOVERING, SHIFTED)
    if is_calm and snapshot.open:
        meaning = "The latest samples add nothing to the open event. It closes if that lasts."
    elif kind == NORMAL and snapshot.shift:
        meaning = "Within the limits for now. The shift stays open until that has lasted a day."
    elif kind in (UNKNOWN, *TROUBLE) and not snapshot.open:
        meaning = f"No event is open: that takes a clear or a lasting change. {meaning}"
    return {
        "state": state,
        "meaning": f"Consistent with an attack. {meaning}" if kind == "attack" else meaning,
        "kind": kind.replace(" ", "-"),
        "symbol": LOOKS[kind].symbol,
        "is_class": described is not None and not (is_calm and snapshot.detections),
    }


def gauge_note(snapshot: Snapshot) -> str:
    """Why the gauge and the open events disagree, where they do."""
    if not (len(snapshot.buffer) and snapshot.li):
        return ""
    is_reached, is_unknown = (
        snapshot.buffer.aop[-1] >= snapshot.li,
        any(e.class_id is None for e in snapshot.open),
    )
    if not snapshot.open:
        return "No event: they are scattered, too faint, or of one that has ended." if is_reached else ""
    if is_unknown:
        return "" if is_reached else "An event is open all the same: a sudden change needs no count."
    if is_reached:
        return "The open event has its name from its pattern, not from single samples."
    return "The open event is of a known class, which is not counted here."


def headlines() -> list[html.Div]:
    """The browser picks one of the two by the data's age."""
    fresh = _headline("waiting", slot("state"), slot("meaning"), hint(slot("confidence")))
    return [
        html.Div(fresh, className="monitor-fresh", role="status"),
        html.Div(_headline(BAD_DATA, STALE, MEANINGS[STALE]), className="monitor-stale", role="alert"),
    ]


def details(
    snapshot: Snapshot, records: Mapping[Key, Event], problems: Sequence[str], cards: int, *, may_judge: bool
) -> list[Any]:
    """What stands under the headline. `records` are those of the open events and the shift."""
    lines = [_line(snapshot, each, records.get(each.key), may_judge) for each in snapshot.detections]
    return [
        None if snapshot.open else _no_event(snapshot, cards),
        html.Div(lines, className="monitor-open") if lines else None,
        *(notice(text, "problem") for text in problems),
    ]


def event_list(plant: Plant, known: Catalogue, events: Sequence[Event]) -> Any:
    links = [
        dcc.Link(
            [
                event_badge(known, event),
                hint(moment(event.start, plant.zone)),
                html.Small(seen_in(plant, event)),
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


def _no_event(snapshot: Snapshot, cards: int) -> html.Div:
    plant = snapshot.plant
    if snapshot.model is None and plant.model_id:  # its file cannot be read
        path = f"/plants/{plant.id}/models"
        return html.Div(link_button("Choose another model", path), className="monitor-event")
    if snapshot.model is None and plant.demo:
        return html.Div(hint("It starts afresh when its first model is trained."), className="monitor-event")
    if snapshot.model is None:
        path = f"/plants/{plant.id}/{'settings' if plant.source else 'data'}"
        return html.Div(link_button("Teach it what is normal", path), className="monitor-event")
    waiting = link_button(f"{cards} to review", f"/plants/{plant.id}/review", "primary") if cards else None
    return html.Div([hint("No open event"), waiting], className="monitor-event")


def _line(snapshot: Snapshot, detection: Detection, event: Event | None, may_judge: bool) -> html.Div:
    """An open event or the shift, under an expert's name for it, or else the present model's."""
    plant, known, link = snapshot.plant, snapshot.catalogue, None
    if event and event.card_id and not event.verdict_id:
        link = link_button("Review", f"/plants/{plant.id}/review?event={event.id}", "primary")
    elif event:
        link = link_button("Details", f"/events/{event.id}")
    if event and event.verdict:
        badge = event_badge(known, event)
    elif detection.is_shift:
        badge = state_badge(SHIFTED, "shift")
    else:
        badge = class_badge(known[detection.class_id] if detection.class_id else None)
    began = local_time(detection.start, plant.zone)
    is_today = began.date() == local_time(detection.end, plant.zone).date()
    since = f"since {began:%H:%M:%S}" if is_today else f"since {began:%Y-%m-%d}"
    if detection.is_under_way:
        since = "already under way"
    words = telling_tags(plant, detection) + (f": {how_far(detection.size)}" if detection.size else "")
    if detection.learned_on and not (event and event.verdict):
        words = f"Learned on {detection.learned_on}. {words}"
    harmless = None
    if may_judge and event and not event.verdict:
        harmless = harmless_button(event.id, "monitor", is_shift=event.is_shift)
    return html.Div(
        [
            html.Div([badge, hint(since), link], className="monitor-event"),
            html.Div([hint(words), harmless], className="monitor-event-tags"),
            _earlier_name(known, detection, event) if event else None,
        ]
    )


def _earlier_name(known: Catalogue, detection: Detection, event: Event) -> Any:
    """A record keeps the word of the model that raised it, so the lists may differ from the present one."""
    is_renamed = known.name(event.class_id) != known.name(detection.class_id)
    if event.verdict or event.model_id == detection.model.id or not is_renamed:
        return None
    kind = known[event.class_id].kind if event.class_id else UNKNOWN
    said = diagnosis_words(kind, known.name(event.class_id), event.learned_on)
    return hint(f'The model that raised it said "{said}". Event lists keep that until an expert names it.')
