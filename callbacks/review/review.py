"""The Review page, and the page of one event. Both show the event inspector."""

from typing import Any

from dash import State

from plantwatch.callbacks.review import inspector
from plantwatch.callbacks.shared import retraining
from plantwatch.callbacks.shared.access import allowed
from plantwatch.callbacks.shared.feedback import reload_page
from plantwatch.callbacks.shared.routing import PLANT_ID, in_plant, query
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.review import review as page
from plantwatch.components.shared.widgets import stack
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.review import review
from plantwatch.core.service.review.subjects import subjects
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Plant

CARDS_SHOWN = 50
VERDICTS_SHOWN = 6


def register(site: Site) -> None:
    workspace = site.service.workspace
    inspector_for = inspector.install(site)
    training = retraining.status(site, "review-training")

    @site.plant_tab("/review", "Review", role="viewer", order=10)
    def review_page(plant: Plant) -> Any:
        waiting = [events for _, events in review.open_cards(workspace, plant.id)]
        borrowed = review.names_to_check(workspace, plant.id, CARDS_SHOWN).latest
        ids = [member.id for members in waiting for member in reversed(members)]
        ids += [event.id for event, _, _ in borrowed]
        asked = (event_id for event_id in ids if str(event_id) == query().get("event"))
        event = workspace.store.get(Event, next(asked, ids[0])) if ids else None
        return page.layout(
            plant,
            cards.view(plant.id, event and event.id),
            training.view(plant.id),
            verdicts.view(plant.id),
            event and inspector_for(event),
        )

    @site.page("/events/<int:event_id>", "Event", role="viewer")
    def event_page(event_id: int) -> Any:
        event = workspace.store.get(Event, event_id)
        plant = workspace.store.get(Plant, event.plant_id)
        standing = [event.verdict] if event.verdict else []
        given = page.verdicts(plant, catalogue(workspace, plant.id), standing, may_undo=allowed("expert"))
        return in_plant(site, plant, inspector_for(event, given, training.view(plant.id)))

    @site.poll("review-cards", role="viewer")
    def cards(plant_id: int, open_id: int | None) -> Any:
        waiting = review.open_cards(workspace, plant_id)
        with workspace.store.read() as db:
            latest = [fetch(db, Event, members[-1].id) for _, members in waiting[:CARDS_SHOWN]]
        return stack(
            page.cards(workspace.store.get(Plant, plant_id), waiting, latest, open_id),
            page.names_to_check(review.names_to_check(workspace, plant_id, CARDS_SHOWN), open_id),
        )

    @site.poll("review-verdicts", role="viewer")
    def verdicts(plant_id: int) -> Any:
        given = review.recent_verdicts(workspace, plant_id, VERDICTS_SHOWN)
        plant = workspace.store.get(Plant, plant_id)
        about = subjects(workspace, given)
        return page.verdicts(plant, catalogue(workspace, plant_id), given, about, may_undo=allowed("expert"))

    @site.callback(cards.changed, State(page.IDLE, "data"), PLANT_ID, role="viewer")
    def open_first_card(_cards: str, idle: bool, plant_id: int) -> None:
        has_cards = review.count_open_cards(workspace).get(plant_id)
        if idle and (has_cards or review.names_to_check(workspace, plant_id, 0).total):
            reload_page()
