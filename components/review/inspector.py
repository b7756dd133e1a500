"""The event inspector: an event's evidence beside the form for a verdict. Review and the Event page share it.

The controls are built once. Only the evidence is drawn again as a card grows, so nothing typed is lost.
"""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared import event as pieces
from plantwatch.components.shared.figures import figure, graph
from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.origin import origin
from plantwatch.components.shared.trends import trends_height
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    hint,
    link_button,
    notice,
    panel,
    row,
    stack,
)
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.review.event_detail import EventDetail
from plantwatch.core.service.review.review import Member
from plantwatch.core.store.schema import Event

ANCHOR = "inspector-anchor"
"""The event that the inspector was opened on, and the verdict that it had then."""
MEMBERS = "inspector-members"
"""The ids of the card's events, as the expert has been shown them."""
VIEW = "inspector-view"
TRIMS = "inspector-trims"
"""By event id, a start and an end. None leaves the event's own."""
SHOWN = "inspector-shown"
MORE = "inspector-more"
PLOT = "inspector-plot"
SLIDER = "inspector-slider"
RANGE = "inspector-range"
RESET = "inspector-reset"
TITLE = "inspector-title"
LINKS = "inspector-links"
CLOSEST = "inspector-closest"
EXAMPLE = "inspector-example"
FACTS = "inspector-facts"
WHY = "inspector-why"
ORIGIN = "inspector-origin"
TAMPERING = "inspector-tampering"

FEW_TAGS, MANY_TAGS = 4, 12
EVENTS_OFFERED = 100
MARGINS = {"l": 64, "r": 16, "t": 22}
"""Fixed, so that the slider lies under the time axis. assets/css/review.css has the same."""


def layout(event: Event, news: Any, form: Any, panels: Sequence[Any], *, may_judge: bool) -> html.Div:
    """`news` is the polled part that notices a change to the card. `panels` go with the `form`."""
    choice = dbc.Select(id=SHOWN, value=str(event.id), options=[], size="sm")
    actions = [
        html.Label([html.Span("Event shown", className="visually-hidden"), choice], className="review-shown"),
        html.Div(id=LINKS, className="pw-row"),
    ]
    slider = dcc.RangeSlider(
        0, 1, 1, id=SLIDER, marks=None, allow_direct_input=False, allowCross=False, disabled=not may_judge
    )
    trim = html.Div(
        [
            graph(figure([]), "The event's tags against normal", "var(--height)", PLOT, tools=False),
            html.Div(
                slider, className="review-trim", role="group", **attributes(aria_label="Range to teach")
            ),
            row(
                html.Span(id=RANGE, role="status"),
                button("Whole event", RESET, "quiet", "arrow-counterclockwise", hidden=True),
                dbc.Switch(id=MORE, label="More tags", value=False, class_name="review-more"),
            ),
            hint(
                "Grey bands are normal operation."
                + (
                    " To trim, drag across the trends, or move a handle with the arrow keys."
                    if may_judge
                    else ""
                )
            ),
        ],
        className="review-trends",
        id=f"{PLOT}-frame",
    )
    closest = row(
        html.Span(id=CLOSEST),
        button("", EXAMPLE, hidden=True, disabled=not may_judge),
    )
    evidence = stack(
        news,
        panel(html.Span(f"Event {event.id}", id=TITLE, className="pw-row"), closest, trim, actions=actions),
        None if event.is_shift else panel("Where it comes from", html.Div(id=ORIGIN)),
        panel("Why it was raised", html.Div(id=WHY), flush=True),
        panel("Evidence of tampering", html.Div(id=TAMPERING)),
    )
    facts = panel("Facts", html.Div(id=FACTS))
    side = [form, *panels, facts] if event.named_id is None and may_judge else [facts, *panels, form]
    stores = [
        dcc.Store(ANCHOR, data={"event_id": event.id, "verdict_id": event.verdict_id}),
        dcc.Store(MEMBERS),
        dcc.Store(VIEW),
        dcc.Store(TRIMS, data={}),
    ]
    return html.Div([*stores, evidence, stack(side)], className="review-inspector")


def news(catalogue: Catalogue, event: Event, seen_verdict_id: int | None, state: Any) -> html.Div:
    """Says if somebody else was quicker. `state` is whatever should have the evidence drawn again."""
    message = None
    if event.verdict and event.verdict_id != seen_verdict_id:
        name = catalogue.name(event.verdict.class_id)
        words = [
            f'{event.verdict.actor} has just named this "{name}". To change that, open ',
            pieces.event_link(event.id),
            ".",
        ]
        message = notice(words, "problem")
    return html.Div(message, className="pw-contents", **attributes(data_state=str(state)))


def contents(
    detail: EventDetail, members: Sequence[Member], more: bool, *, may_replay: bool
) -> dict[str, dict[str, Any]]:
    """The properties of the inspector's parts for one of the card's events, by id."""
    plant, event, closest = detail.plant, detail.event, detail.closest
    tags = min(MANY_TAGS if more else FEW_TAGS, len(plant.tags))
    options = [
        {"value": str(member.id), "label": f"{place} of {len(members)} · {moment(member.start, plant.zone)}"}
        for place, member in enumerate(members, 1)
        if place > len(members) - EVENTS_OFFERED or member.id == event.id
    ]
    offered = closest if closest and closest.kind in TROUBLE and not event.verdict else None
    signs = (
        html.A("Signs of tampering", href=f"#{TAMPERING}", className="review-signs")
        if detail.tampering
        else None
    )
    replay = link_button("Replay", f"/plants/{plant.id}?event={event.id}", symbol="play-fill")
    similar = link_button("Find similar", f"/plants/{plant.id}/similar?event={event.id}", symbol="search")
    comparison: list[Any] = []
    if not len(detail.rows):
        comparison = ["Its samples are no longer stored."]
    elif closest and event.named_id is None:
        comparison = ["Closest known class: ", pieces.class_badge(closest)]
    elif offered:
        comparison = ["Is the diagnosis right?"]
    parts: dict[str, dict[str, Any]] = {
        TITLE: {
            "children": [
                pieces.event_link(event.id, is_shift=event.is_shift),
                pieces.event_badge(detail.catalogue, event),
                signs,
            ]
        },
        LINKS: {
            "children": [
                similar if len(detail.rows) else None,
                replay if may_replay else None,
                link_button("Report", f"/events/{event.id}/report", symbol="printer", download=True),
            ]
        },
        SHOWN: {"options": options},
        CLOSEST: {"children": comparison},
        EXAMPLE: {
            "children": offered and f"Add as a further example of {offered.name}",
            "hidden": not offered,
        },
        f"{PLOT}-frame": {"style": {"--height": f"{trends_height(tags)}px"}, "hidden": not len(detail.rows)},
        VIEW: {"data": _view(detail, tags) | {"example_of": offered and offered.id}},
        WHY: {"children": pieces.why(detail, MANY_TAGS if more else FEW_TAGS)},
        TAMPERING: {"children": pieces.tampering(detail)},
        FACTS: {"children": pieces.event_facts(detail)},
    }
    if not event.is_shift:
        parts[ORIGIN] = {"children": origin(detail.finding)}
    return parts


def _view(detail: EventDetail, tags: int) -> dict[str, Any]:
    """What assets/js/inspector.js draws and trims."""
    drawn, event = pieces.event_trends(detail, tags), detail.event
    layout, x = drawn["layout"], drawn["data"][0]["x"]
    layout |= {"margin": MARGINS, "dragmode": "select", "selectdirection": "h"}
    layout["xaxis"]["range"] = x[:1] + x[-1:]
    for name in layout:
        if name.startswith("yaxis"):
            layout[name]["automargin"] = False
    times = detail.rows.times.tolist()
    return {"figure": drawn, "times": times, "event_id": event.id, "own": [event.start, event.end]}
