"""Keeps the evidence on the event inspector up to date."""

from collections.abc import Callable
from typing import Any

from dash import Input, Output, State, no_update, set_props

from plantwatch.callbacks.review import notes
from plantwatch.callbacks.review import verdict as verdict_callbacks
from plantwatch.callbacks.shared.access import allowed
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.history.classes import class_options
from plantwatch.components.review import inspector, verdict
from plantwatch.components.shared.event import harmless_label
from plantwatch.core.service.plants.classes import IGNORED, catalogue
from plantwatch.core.service.review import history, review
from plantwatch.core.service.review.event_detail import event_detail, surroundings
from plantwatch.core.store.schema import Event, Plant, Recording

Inspector = Callable[..., Any]
"""Takes an event and any further panels to go with the form, and gives the layout."""


def install(site: Site) -> Inspector:
    workspace = site.service.workspace
    preview = verdict_callbacks.install(site)
    follow_up = notes.install(site, inspector.SHOWN)

    @site.poll("inspector-news", role="viewer")
    def news(event_id: int, seen_verdict_id: int | None) -> Any:
        event = workspace.store.get(Event, event_id)
        members = review.card_of(workspace, event)
        plant, latest = workspace.store.get(Plant, event.plant_id), workspace.store.get(Event, members[-1].id)
        recorded = workspace.store.get(Recording, latest.recording_id).end or latest.end
        drawn_until = min(recorded, surroundings(plant, latest.start, latest.end)[1])
        state = (plant.revision, len(members), latest.id, latest.end, latest.open, drawn_until)
        return inspector.news(catalogue(workspace, plant.id), event, seen_verdict_id, state)

    @site.callback(
        Output(inspector.MEMBERS, "data"),
        news.changed,
        Input(inspector.SHOWN, "value"),
        Input(inspector.MORE, "value"),
        Input(verdict.ONLY, "value", allow_optional=True),
        State(inspector.ANCHOR, "data"),
        State(inspector.MEMBERS, "data"),
        role="viewer",
        prevent_initial_call=False,
    )
    def draw(
        _news: str, shown: str, more: bool, only: bool | None, anchor: dict[str, Any], known: list[int] | None
    ) -> Any:
        members = review.card_of(workspace, workspace.store.get(Event, anchor["event_id"]))
        ids = [member.id for member in members]
        detail = event_detail(workspace, int(shown) if int(shown) in ids else anchor["event_id"])
        if detail.event.id != int(shown):  # it has left the card
            set_props(inspector.SHOWN, {"value": str(detail.event.id)})
        parts = inspector.contents(detail, members, more, may_replay=allowed("operator"))
        if allowed("expert"):
            held = history.holdings(workspace, detail.plant)
            taught = [holding.state for holding in held if holding.state.kind != IGNORED]
            parts[verdict.EXISTING] = {"options": class_options(taught)}
            parts[verdict.ONLY] = verdict.scope(len(ids))
            parts[verdict.HARMLESS] = {
                "children": harmless_label(detail.event.is_shift, 1 if only else len(ids))
            }
        for part, properties in parts.items():
            set_props(part, properties)
        return no_update if ids == known else ids

    site.clientside(
        "inspector.trim",
        Output(inspector.PLOT, "figure"),
        Output(inspector.SLIDER, "max"),
        Output(inspector.SLIDER, "value"),
        Output(inspector.RANGE, "children"),
        Output(inspector.RESET, "hidden"),
        Output(inspector.TRIMS, "data"),
        Input(inspector.VIEW, "data"),
        Input(inspector.SLIDER, "value"),
        Input(inspector.PLOT, "selectedData"),
        Input(inspector.RESET, "n_clicks"),
        State(inspector.TRIMS, "data"),
        State(inspector.SLIDER, "disabled"),
    )

    def layout(event: Event, *panels: Any) -> Any:
        may_judge, waiting = allowed("expert"), event.card_id is not None and event.verdict_id is None
        form = (
            verdict.form(preview.view(None, False), under_review=waiting, is_shift=event.is_shift)
            if may_judge
            else verdict.closed()
        )
        return inspector.layout(
            event,
            news.view(event.id, event.verdict_id),
            form,
            [*panels, follow_up(event.id)],
            may_judge=may_judge,
        )

    return layout
