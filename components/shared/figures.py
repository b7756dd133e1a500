"""Plotly figures as plain dicts, which are many times quicker to build than `go.Figure`.

They have no background, their colours are middle tones, and assets/common/figures.css colours their text and
grid, so they follow the theme without being drawn again. Plotly reads labels as HTML: pass users' text
through `plain`.
"""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from dash import dcc, html

from plantwatch.components.shared.formats import percent
from plantwatch.components.shared.widgets import Id, attributes

Figure = dict[str, Any]

SERIES = ("#3f88b8", "#d9822b", "#3d9e83", "#a070d0", "#cf5f7d", "#8d99a5", "#a69a2e", "#45aebf")
CLEAR = "rgba(0,0,0,0)"
CONFIG: Any = {
    "displaylogo": False,
    "showSendToCloud": False,
    "showTips": False,
    "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
}

_AXIS = {
    "gridcolor": "rgba(141,153,165,0.25)",
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 3,
    "title": {"standoff": 8},
}
TEMPLATE = {
    "layout": {
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"family": "Inter, system-ui, sans-serif", "size": 11, "color": "#6f7882"},
        "colorway": SERIES,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "bgcolor": CLEAR},
        "hoverlabel": {
            "bgcolor": "#27303a",
            "bordercolor": "#27303a",
            "font": {"color": "#fff"},
            "namelength": -1,
        },
        "modebar": {"bgcolor": CLEAR, "color": "#8d99a5", "activecolor": SERIES[0]},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def plain(text: object) -> str:
    """Text that Plotly shows as it is: no tags, and no `%{...}` that a template would fill in."""
    return escape(str(text), quote=False).replace("%{", "%&#123;")


def tint(colour: str, opacity: float) -> str:
    """A "#rrggbb" colour, made translucent."""
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def figure(traces: Sequence[Mapping[str, Any]], **layout: Any) -> Figure:
    return {"data": list(traces), "layout": {"template": TEMPLATE, **layout}}


def graph(
    drawn: Figure, label: str, height: int | str = 280, id: Id | None = None, tools: bool = True
) -> html.Div:
    """A figure on a page. `label` says what it shows, for a screen reader. `height` is in pixels, or CSS."""
    config: Any = CONFIG if tools else {**CONFIG, "displayModeBar": False}
    plot = dcc.Graph(
        figure=drawn, config=config, responsive=True, style={"height": "100%"}, **attributes(id=id)
    )
    return html.Div(
        plot, className="pw-graph", style={"height": height}, role="figure", **attributes(aria_label=label)
    )


def chart(kind: str, series: Sequence[Mapping[str, Any]], x_title: str = "", y_title: str = "") -> Figure:
    """A "line", "bar" or "scatter" chart. Each of `series` has a "name", "x" and "y"."""
    styles: dict[str, dict[str, Any]] = {
        "line": {"type": "scatter", "mode": "lines", "line": {"width": 1.8}},
        "scatter": {"type": "scatter", "mode": "markers", "marker": {"size": 6, "opacity": 0.8}},
        "bar": {"type": "bar"},
    }
    traces = [
        {**styles[kind], "name": plain(s["name"]), "x": _labels(s["x"]), "y": _labels(s["y"])} for s in series
    ]
    return figure(
        traces,
        xaxis={
            "title": {"text": plain(x_title)},
            **({"type": "category", "showgrid": False} if kind == "bar" else {}),
        },
        yaxis={"title": {"text": plain(y_title)}},
        showlegend=len(traces) > 1,
    )


def confusion_matrix(
    classes: Sequence[str], values: Sequence[Sequence[float]], columns: Sequence[str] | None = None
) -> html.Div:
    """Rows are the truth, and columns the diagnosis. Whole numbers are shown as counts, others as shares."""
    columns = classes if columns is None else columns

    def line(name: str, cells: Sequence[float]) -> html.Tr:
        total = sum(cells) or 1
        shaded = [
            html.Td(
                (percent(value) if isinstance(value, float) else f"{value:,}") if value else "",
                className="pw-right" if column == name else "pw-wrong" if name in columns else "",
                style={"--share": round(value / total, 2)},
            )
            for column, value in zip(columns, cells, strict=True)
        ]
        return html.Tr([html.Th(name, scope="row", title=name), *shaded])

    head = html.Tr(
        [html.Th("true ↓ said →"), *(html.Th(html.Span(c), scope="col", title=c) for c in columns)]
    )
    body = [line(name, cells) for name, cells in zip(classes, values, strict=True)]
    style = "pw-matrix pw-matrix-wide" if len(columns) > 9 else "pw-matrix"
    return html.Div(
        html.Table([html.Thead(head), html.Tbody(body)], className=style), className="pw-scroll", tabIndex=0
    )


def _labels(values: Sequence[Any]) -> list[Any]:
    return [plain(value) if isinstance(value, str) else value for value in values]
