"""The Review page: the cards that wait for an expert, the open one, and the latest verdicts."""

from collections.abc import Mapping, Sequence
from typing import Any

from dash import dcc, html

from plantwatch.components.history.classes import undo_button
from plantwatch.components.shared.badges import pill, state_badge
from plantwatch.components.shared.event import class_badge, event_badge, event_link, length, seen_in
from plantwatch.components.shared.formats import count, moment
from plantwatch.components.shared.widgets import attributes, empty_state, hint, link_button, panel, row, stack
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.review.review import Member, NamesToCheck, OpenCard
from plantwatch.core.service.review.subjects import Subject
from plantwatch.core.states import SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Event, Plant, Verdict

IDLE = "review-idle"
"""True while no card is open, so that the first to appear may open by itself."""


def layout(plant: Plant, cards: Any, training: Any, verdicts: Any, inspector: Any) -> html.Div:
    nothing = empty_state(
        "Nothing to review",
        "When the plant does something that the model has never seen, a card appears here.",
        link_button("Watch the plant", f"/plants/{plant.id}"),
        "check-lg",
    )
    queue = stack(training, cards, verdicts)
    return html.Div(
        [dcc.Store(IDLE, data=inspector is None), queue, inspector or panel(None, nothing)],
        className="review",
    )


def cards(
    plant: Plant,
    waiting: Sequence[tuple[OpenCard, Sequence[Member]]],
    shown: Sequence[Event],
    open_id: int | None,
) -> html.Section:
    """`shown` has the latest event of each of the first cards. The event `open_id` is on the open one."""

    def entry(card: OpenCard, events: Sequence[Member], latest: Event) -> html.Li:
        marks = [
            pill(count(len(events), "shift" if latest.is_shift else "event")) if len(events) > 1 else None,
            pill("not sure") if card.unsure else None,
        ]
        words = [
            row(state_badge(SHIFTED, "shift") if latest.is_shift else state_badge(UNKNOWN), marks),
            html.Strong(seen_in(plant, latest)),
            hint(f"{moment(latest.start, plant.zone)} · {length(plant, latest)}"),
        ]
        is_open = any(event.id == open_id for event in events)
        return _entry(words, latest, is_open=is_open)

    rest = len(waiting) - len(shown)
    return panel(
        "To review",
        html.Ul(
            [entry(*card, latest) for card, latest in zip(waiting, shown, strict=False)],
            className="review-list review-cards",
        ),
        None if waiting else html.Div("No cards.", className="review-note"),
        _more(rest),
        actions=pill(f"{len(waiting):,}", strong=bool(waiting)),
        flush=True,
    )


def names_to_check(found: NamesToCheck, open_id: int | None = None, *, of_fleet: bool = False) -> Any:
    def entry(event: Event, plant: Plant, known: Catalogue) -> html.Li:
        words = [
            row(html.Strong(plant.name) if of_fleet else None, event_badge(known, event)),
            hint(f"{moment(event.start, plant.zone)} · {length(plant, event)} · {seen_in(plant, event)}"),
        ]
        return _entry(words, event, is_open=event.id == open_id)

    if not found.total:
        return None
    return panel(
        "Names to check",
        html.Ul([entry(*each) for each in found.latest], className="review-list review-cards"),
        _more(found.total - len(found.latest)),
        html.Div("A new fault can pass for one that another plant has had.", className="review-note"),
        actions=pill(f"{found.total:,}"),
        flush=True,
    )


def _entry(words: list[Any], event: Event, *, is_open: bool) -> html.Li:
    return html.Li(
        dcc.Link(words, f"/plants/{event.plant_id}/review?event={event.id}"),
        className="review-card",
        **attributes(aria_current="true" if is_open else None),
    )


def _more(rest: int) -> Any:
    return html.Div(f"And {rest:,} more.", className="review-note") if rest > 0 else None


def verdicts(
    plant: Plant,
    catalogue: Catalogue,
    given: Sequence[Verdict],
    subjects: Mapping[int, Subject] | None = None,
    *,
    may_undo: bool,
) -> Any:
    """Without `subjects`, it is the one verdict of the event whose page this is."""
    own = subjects is None

    def entry(verdict: Verdict) -> html.Li:
        state = catalogue[verdict.class_id]
        words: list[Any] = [
            class_badge(state),
            *(_subject(subjects[verdict.id]) if subjects else []),
            hint(f"By {verdict.actor}, {moment(verdict.given_at, plant.zone or 'UTC')}"),
        ]
        undo = undo_button(verdict.id, state.name, reload=own) if may_undo else None
        return html.Li(
            [html.Div(words), pill("undone") if verdict.undone else undo], className="review-verdict"
        )

    if not given:
        return None
    return panel(
        "Its verdict" if own else "Latest verdicts",
        html.Ul([entry(verdict) for verdict in given], className="review-list"),
        flush=True,
    )


def _subject(subject: Subject) -> list[Any]:
    if subject.event_ids:
        first, *others = subject.event_ids
        return [" ", event_link(first), f" and {len(others):,} more" if others else ""]
    return [f" in {subject.recording}"] if subject.recording else []
