"""The Monitor page. assets/js/monitor.js fills the elements that have a `data-show`, and the two figures."""

from importlib.resources import files
from typing import Any
from uuid import uuid4

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.monitor.boundary import boundary_legend
from plantwatch.components.shared import frame
from plantwatch.components.shared.formats import count, zone_name
from plantwatch.components.shared.widgets import attributes, button, dialog, hint, panel, slot
from plantwatch.core.store.schema import Plant, Tag

ARRIVED = "monitor-arrived"
SETUP = "monitor-setup"
TRENDS = "monitor-chosen-trends"

FIRST_TRENDS = 4
MOST_TAG_TILES = 200


def layout(
    plant: Plant, setup: dict[str, Any], *, toolbar: Any, diagnosis: Any, window: Any, side: Any, matrix: Any
) -> html.Div:
    """`setup` is for the script. The other arguments are parts of the page."""
    root = f"monitor-{uuid4().hex}"  # the script must not mistake the page before for this one
    model = html.Span(slot("model"), className="pw-pill")
    columns = (
        [panel("Diagnosis", *diagnosis, actions=model, name="monitor-diagnosis"), _gauge(window), side],
        [_picture(plant), _trends(plant)],
        [_boundary(), matrix],
    )
    return html.Div(
        [
            dcc.Store(SETUP, data={**setup, "root": root, "diagram": diagram(plant)}),
            toolbar,
            *(html.Div(column, className="monitor-column") for column in columns),
        ],
        id=root,
        className="monitor",
    )


def waiting(*content: Any) -> html.Section:
    """In place of the page, for a plant without a stream."""
    return panel(None, *content, name="monitor-waiting")


def arrived() -> dcc.Store:
    """Has the browser build the page again, now that there is a stream."""
    return dcc.Store(ARRIVED, data=frame.RELOAD)


def diagram(plant: Plant) -> str | None:
    """The SVG that comes with a demo plant. assets/js/readings.js says how it is bound to tags."""
    drawing = files("plantwatch") / "data" / "diagrams" / f"{plant.demo}.svg"
    return drawing.read_text(encoding="utf-8") if plant.demo and drawing.is_file() else None


def matrix_panel(matrix: Any) -> html.Section:
    return panel("Confusion matrix", matrix, actions=hint("samples, under this model"), name="monitor-matrix")


def _gauge(window: Any) -> html.Section:
    scale = attributes(aria_label="AOP", aria_valuemin=0, aria_valuemax=100, aria_valuenow=0)
    dial = html.Div(
        [html.Div(className="monitor-arc"), html.Div(className="monitor-limit"), html.Strong(slot("aop"))],
        className="monitor-dial",
        role="meter",
        **scale,
    )
    words = html.Div(
        [
            html.Strong([slot("li"), slot("crossed")]),
            hint(slot("window")),
            hint(slot("why")),
        ]
    )
    return panel("Unknown share (AOP)", html.Div([dial, words], className="monitor-gauge"), actions=window)


def _picture(plant: Plant) -> html.Section:
    if diagram(plant):
        return panel(
            "Plant",
            html.Div(className="pw-diagram"),
            flush=True,
            name="monitor-picture",
            actions=hint(slot("truth")),
        )
    tiles = html.Div([_tile(tag) for tag in plant.tags[:MOST_TAG_TILES]], className="pw-tags", tabIndex=0)
    shown = count(len(plant.tags), "tag")
    note = hint(
        f"The first {MOST_TAG_TILES} of {shown}"
        if len(plant.tags) > MOST_TAG_TILES
        else f"{shown}, against their normal bands"
        if plant.model_id
        else shown
    )
    return panel(
        "Tags", html.Div(tiles, className="pw-diagram"), actions=note, flush=True, name="monitor-tags"
    )


def _tile(tag: Tag) -> html.Div:
    bound = attributes(data_tag=tag.name)
    return html.Div(
        [
            html.Div(tag.name, className="pw-label", title=tag.description or tag.name),
            html.Div(className="pw-tag-value", **bound),
            html.Div(className="pw-tag-scale", **bound),
        ],
        className="pw-tag",
    )


def _trends(plant: Plant) -> html.Section:
    choices = dbc.Checklist(
        [
            {"label": " · ".join(filter(None, (tag.name, tag.description))), "value": tag.id}
            for tag in plant.tags
        ],
        plant.tag_ids[:FIRST_TRENDS],
        id=TRENDS,
        class_name="monitor-choices",
        persistence=f"{plant.id}",
    )
    chooser = dialog(
        button("Choose tags", look="quiet"),
        "Tags to trend",
        hint("Up to eight. This browser remembers them."),
        choices,
    )
    note = hint(f"Grey is the normal band · {zone_name(plant.zone)}")
    return panel(
        "Trends",
        _plot("trends", "Trends of the chosen tags, under a band of states"),
        actions=[note, chooser],
        flush=True,
        name="monitor-trends",
    )


def _boundary() -> html.Section:
    return panel(
        "Known region (LOF)",
        _plot("boundary", "The latest samples against the region that the model knows"),
        html.Div(
            [
                boundary_legend(),
                slot("view"),
            ],
            className="pw-hint monitor-caption",
        ),
        actions=hint(slot("novelty")),
        flush=True,
        name="monitor-boundary",
    )


def _plot(name: str, label: str) -> html.Div:
    plot = html.Div(**attributes(data_plot=name))
    return html.Div(
        [plot, slot(f"no-{name}")],
        className="pw-graph monitor-plot",
        role="figure",
        **attributes(aria_label=label),
    )
