"""The historical database by class, and the page on which one class is edited."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared.event import class_badge, event_link
from plantwatch.components.shared.formats import count, duration, moment, zone_name
from plantwatch.components.shared.widgets import (
    button,
    confirm,
    empty_state,
    field,
    hint,
    link_button,
    panel,
    row,
    stack,
    table,
)
from plantwatch.core.service.plants.classes import BUILT_IN, PRIORITIES, TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import LabelSpan
from plantwatch.core.service.plants.techniques import TECHNIQUES, current_technique
from plantwatch.core.service.review.history import Holding
from plantwatch.core.store.schema import Plant, PlantClass

CLASS_ID = "class-id"
KIND = "class-kind"
SAVE = "class-save"
INTO = "class-into"
MERGE = "class-merge"
SPLIT = "class-split"
EDITOR = "class"
UNDO = "verdict-undo"

DESCRIBED = ("name", "advice", "technique", "priority")
"""The controls of `description_fields`. Each id is its form's prefix, a hyphen, and one of these."""
KINDS = {"fault": "Fault", "attack": "Attack", "normal": "Normal mode"}
RANGES_SHOWN = 100

_BUILT_IN_NOTES = {
    "normal": "Good operation.",
    "recovering": "The way back to normal after an event. It raises nothing.",
    "ignored": "Maintenance or bad data. It is kept, and never taught.",
}


def description_fields(prefix: str, state: PlantClass | None = None) -> html.Div:
    """What an expert says of a class. The style sheet hides what does not apply to the chosen kind."""
    state = state or PlantClass(name="", advice="", technique="", priority="medium")
    techniques = html.Datalist([html.Option(value=name) for name in TECHNIQUES], id=f"{prefix}-techniques")
    technique = dbc.Input(id=f"{prefix}-technique", value=state.technique, list=f"{prefix}-techniques")
    return html.Div(
        [
            field("Name", dbc.Input(id=f"{prefix}-name", value=state.name, autoComplete="off")),
            html.Div(
                field("Priority", dbc.Select(list(PRIORITIES), state.priority, id=f"{prefix}-priority")),
                className="review-for-trouble",
            ),
            html.Div(
                [field("Technique (ATT&CK for ICS)", technique), techniques], className="review-for-attack"
            ),
            field("What to do", dbc.Textarea(id=f"{prefix}-advice", value=state.advice, rows=3)),
        ],
        className="review-description",
    )


def kind_options(prefix: str, labels: Mapping[str, str]) -> Any:
    """Radio buttons whose ids the style sheet can tell apart."""
    return [
        {"value": kind, "label": label, "input_id": f"{prefix}-is-{kind}"} for kind, label in labels.items()
    ]


def class_options(states: Iterable[PlantClass]) -> Any:
    return [
        {
            "value": str(state.id),
            "label": state.name if state.name in BUILT_IN else f"{state.name} ({state.kind})",
        }
        for state in states
    ]


def undo_button(verdict_id: int, name: str, *, reload: bool, place: int = 0) -> html.Span:
    """`reload` builds the page afresh afterwards. `place` tells several buttons of one verdict apart."""
    return confirm(
        "Undo",
        {"type": UNDO, "verdict": verdict_id, "reload": reload, "place": place},
        f'Undo the verdict "{name}"?',
        "Its samples leave the historical database, its events get their earlier name back or return to "
        "review, and the model is trained again.",
    )


def database(plant: Plant, holdings: Sequence[Holding]) -> html.Section:
    def line(held: Holding) -> list[Any]:
        state = held.state
        return [
            dcc.Link(class_badge(state), _address(plant, state)),
            state.priority if state.kind in TROUBLE else "",
            [
                _BUILT_IN_NOTES.get(state.name, state.advice),
                hint(current_technique(state.technique) if state.kind == "attack" else ""),
                hint(state.learned_on and f"Shared by its type, first from {state.learned_on}"),
            ],
            f"{len(held.spans):,}",
            duration(held.labelled_s),
            dcc.Link(f"{held.events:,}", f"/plants/{plant.id}/history?named={state.id}"),
            link_button("Open", _address(plant, state), "quiet"),
        ]

    columns = ["Class", "Priority", "What to do", "Ranges", "Labelled time", "Events", ""]
    return panel(
        "What the models learn from",
        table(columns, map(line, holdings), numeric=(3, 4, 5, 6)),
        actions=_export(plant),
        flush=True,
    )


def class_page(
    plant: Plant, catalogue: Catalogue, held: Holding, recordings: Mapping[int, str], *, may_edit: bool
) -> html.Div:
    state = held.state
    ranges = panel(
        row(class_badge(state), f"{count(len(held.spans), 'labelled range')}, {duration(held.labelled_s)}"),
        *_ranges(plant, held, recordings, may_edit),
        actions=[
            link_button("Its events", f"/plants/{plant.id}/history?named={state.id}"),
            _export(plant, state),
        ],
        flush=True,
    )
    if state.name in BUILT_IN:
        side = [panel("Built in", html.P(_BUILT_IN_NOTES[state.name]))]
    else:
        side = [_editor(state, may_edit)]
    return html.Div(
        [
            dcc.Store(CLASS_ID, data=state.id),
            stack(ranges),
            stack(side, _merging(catalogue, state) if may_edit else None),
        ],
        className="review-inspector",
    )


def _editor(state: PlantClass, may_edit: bool) -> html.Section:
    kind = dbc.RadioItems(kind_options(EDITOR, KINDS), state.kind, id=KIND, name=KIND, inline=True)
    controls = [kind, description_fields(EDITOR, state), button("Save", SAVE, "primary")]
    return panel(
        "Description", html.Fieldset(controls, disabled=not may_edit, className="pw-stack review-form")
    )


def _merging(catalogue: Catalogue, state: PlantClass) -> html.Section | None:
    parts: list[Any] = [
        row(f"{other.name} was merged into it.", button("Take back", {"type": SPLIT, "class": other.id}))
        for other in catalogue.by_id.values()
        if other.merged_into == state.id
    ]
    if state.name not in BUILT_IN:
        alike = [
            c for c in catalogue.classes if c.kind in (TROUBLE if state.kind in TROUBLE else [state.kind])
        ]
        if others := [other for other in alike if other.id != state.id]:
            question = f"Merge {state.name} into the chosen class?"
            words = (
                "Its ranges and events take that name, and the model is trained again. You can take it back."
            )
            parts += [
                field("Merge into", dbc.Select(class_options(others), id=INTO, placeholder="Choose a class")),
                confirm("Merge", MERGE, question, words, "primary"),
            ]
    return panel("Merging", *parts) if parts else None


def _ranges(plant: Plant, held: Holding, recordings: Mapping[int, str], may_undo: bool) -> list[Any]:
    def line(place: int, span: LabelSpan) -> list[Any]:
        replay = f"/plants/{plant.id}?replay={span.recording_id}&start={span.start}&end={span.end}"
        undo = (
            may_undo
            and span.verdict_id
            and undo_button(span.verdict_id, held.state.name, reload=True, place=place)
        )
        return [
            recordings.get(span.recording_id),
            moment(span.start, plant.zone, named=False),
            duration(span.end - span.start + plant.period_s),
            event_link(span.event_id)
            if span.event_id
            else "A marked range"
            if span.verdict_id
            else "Came with the data",
            row(link_button("Replay", replay, "quiet", "play-fill"), undo or None),
        ]

    if not held.spans:
        return [empty_state("Nothing is labelled with this class", "A verdict or a marked range adds to it.")]
    columns = ["Recording", f"Start ({zone_name(plant.zone)})", "Length", "Source", ""]
    rest = len(held.spans) - RANGES_SHOWN
    return [
        table(columns, (line(*pair) for pair in enumerate(held.spans[:RANGES_SHOWN])), numeric=(2,)),
        html.Div(f"And {count(rest, 'older range')}. The export has them all.", className="review-note")
        if rest > 0
        else None,
    ]


def _export(plant: Plant, state: PlantClass | None = None) -> Any:
    address = f"/plants/{plant.id}/samples.csv" + (f"?class={state.id}" if state else "")
    return link_button("Samples as CSV", address, symbol="download", download=True)


def _address(plant: Plant, state: PlantClass) -> str:
    return f"/plants/{plant.id}/history?class={state.id}"
