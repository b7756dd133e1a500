"""Has it happened before? A range with its matches laid over it, a list to tick them in, and one label."""

from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
import numpy as np
import pandas as pd
from dash import dcc, html

from plantwatch.components.data import labelling
from plantwatch.components.data.data import address
from plantwatch.components.data.sweep import blank, over, place, unit_of
from plantwatch.components.shared.event import class_badge, event_badge, event_link
from plantwatch.components.shared.figures import SERIES, Figure, graph, plain, tint
from plantwatch.components.shared.formats import count, duration, percent
from plantwatch.components.shared.trends import StateSpan, Trend, plot_times, trends
from plantwatch.components.shared.widgets import (
    button,
    dialog,
    hint,
    panel,
    progress_bar,
    row,
    stack,
    table,
)
from plantwatch.core.samples import Block
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.recordings.similar import Likeness, Likenesses
from plantwatch.core.store.schema import Plant, Tag

JOB = "similar-job"
RESULTS, SHOWN = "similar-results", "similar-shown"
SEEN = "similar-seen"
"""For each case, its event and that event's verdict, as the expert was shown them."""
TICK = "similar-tick"
CHART = "similar-chart"
TAGS, AGAIN = "similar-tags", "similar-again"
LEAST = "similar-least"
LABEL = "similar-label"
LEVELLED = "similar-levelled"

TAGS_DRAWN = 5
SLIGHT = 0.05
"""Of the greatest weight. A tag with less is not drawn."""
CLOSE = 0.7
"""Matches from this score on are drawn before any is ticked, and at least a few."""
FEW = 3
TICKED, UNTICKED = SERIES[1], SERIES[5]


def layout(plant: Plant, job_id: int, tag_ids: Sequence[int], progress: Any) -> list[Any]:
    options: Any = [{"value": tag.id, "label": tag.name} for tag in plant.tags]
    choice = dialog(
        button(f"Comparing {count(len(tag_ids), 'tag')}…" if tag_ids else "Choose tags…"),
        "Tags to compare",
        hint("With none ticked, all tags that moved count."),
        dbc.Checklist(options, list(tag_ids), id=TAGS, class_name="monitor-choices"),
        actions=button("Search again", AGAIN, "primary"),
    )
    top = row(html.H2("Has it happened before?"), choice)
    return [
        html.Div(top, className="similar-top"),
        progress,
        dcc.Store(JOB, data=job_id),
        dcc.Store(SHOWN, data=False),
        html.Div(id=RESULTS),
    ]


def results(
    plant: Plant, catalogue: Catalogue, alike: Likenesses, training: Any, *, may_edit: bool
) -> html.Div:
    own = alike.found[0]
    length = duration(own.where.end - own.where.start + plant.period_s)
    weights = ", ".join(f"{tag.name} {percent(share)}" for tag, share in alike.weights[:TAGS_DRAWN])
    overlay = panel(
        f"{length} from {place(own.where.start, plant, own.recording)}",
        graph(blank(), "The range, with its matches laid over it", "", CHART, tools=False),
        hint(f"Weighed by how they moved: {weights}{' and others' * (len(alike.weights) > TAGS_DRAWN)}."),
        actions=dbc.Switch(id=LEVELLED, label="Start at the same level", value=True),
        name="similar-overlay data-loading",
    )
    several = len({each.recording.id for each in alike.found}) > 1
    lines = [_line(plant, catalogue, *pair, several) for pair in enumerate(alike.found)]
    least: Any = [{"value": str(share), "label": f"{share:.0%} or more"} for share in (0.9, 0.8, 0.7, 0.5)]
    quick = dbc.Select(
        [*least, {"value": "2", "label": "No match"}], id=LEAST, placeholder="Tick…", size="sm"
    )
    listing = panel(
        f"The best {count(len(alike.found) - 1, 'match', 'matches')} in {alike.searched_rows:,} rows",
        table([html.Span("Same", className="visually-hidden"), "Began", "Alike", "Known as"], lines),
        actions=html.Label([html.Span("Tick the matches of", className="visually-hidden"), quick]),
        flush=True,
        name="similar-list",
    )
    form = panel(
        None, row(labelling.fields(catalogue), button("Label", LABEL, "primary", "check-lg")), training
    )
    seen = [each.event and [each.event.id, each.event.verdict_id] for each in alike.found]
    side = stack(listing, html.Div(form, hidden=not may_edit, className="similar-form"))
    return html.Div([overlay, side, dcc.Store(SEEN, data=seen)], className="similar")


def label_words(ticked: int) -> str:
    return f"Label {count(ticked, 'case')}"


def _line(plant: Plant, catalogue: Catalogue, number: int, each: Likeness, several: bool) -> list[Any]:
    began = place(each.where.start, plant, each.recording)
    words = html.Span(began, className="visually-hidden")
    link = dcc.Link(began, address(plant, each.recording, *each.where[1:]))
    known: list[Any] = [class_badge(catalogue[each.class_id])] if each.class_id else []
    if each.in_file and not known:
        known = [hint(f"file: {each.in_file}")]
    if event := each.event:
        is_named = event.verdict or not each.class_id
        known = [
            event_badge(catalogue, event) if is_named else known[0],
            event_link(event.id, is_shift=event.is_shift),
        ]
    return [
        dbc.Checkbox({"type": TICK, "case": number}, label=words, value=not number),
        html.Div([link, hint(each.recording.name) if several else None]),
        "This one"
        if each.score is None
        else html.Div([progress_bar(each.score, "Likeness"), percent(each.score)], className="similar-score"),
        row(known),
    ]


def drawn_tags(alike: Likenesses) -> list[Tag]:
    heaviest = alike.weights[:TAGS_DRAWN]
    return [tag for tag, share in heaviest if share >= SLIGHT * heaviest[0][1]]


def drawn_cases(alike: Likenesses, ticks: Sequence[bool]) -> list[int]:
    """The range itself, what is ticked, and the closest of the others."""
    return [n for n, each in enumerate(alike.found) if n <= FEW or ticks[n] or (each.score or 0) >= CLOSE]


def overlay(
    plant: Plant,
    alike: Likenesses,
    tags: Sequence[Tag],
    windows: Mapping[int, Block],
    ticks: Sequence[bool],
    *,
    levelled: bool,
) -> Figure:
    """`windows` are by case, each with what surrounds it."""
    own, rows = alike.found[0], windows[0]
    if not len(rows):
        return blank("Its samples are no longer stored.")
    lines = [Trend(tag.name, unit_of(tag), rows.values[:, column]) for column, tag in enumerate(tags)]
    drawn = trends(rows.times, lines, plant.zone, shaded=[StateSpan(*own.where[1:], "normal")])
    front, behind = drawn["data"], []
    for number in sorted(windows.keys() - {0}, key=lambda number: ticks[number]):
        each, block = alike.found[number], windows[number]
        lift = _level(rows, own) - _level(block, each) if levelled else 0
        x = plot_times(block.times + own.where.start - each.where.start, plant.zone)
        colour = tint(TICKED, 0.8) if ticks[number] else tint(UNTICKED, 0.55)
        for trace, values in zip(front, (block.values + np.nan_to_num(lift)).T, strict=True):
            name = plain(f"{place(each.where.start, plant, each.recording)} · {percent(each.score)}")
            style = {"name": name, "hoverinfo": "name", "line": {"width": 1.1, "color": colour}}
            behind.append(trace | style | {"x": x, "y": values.tolist()})
    key = [
        front[0] | {"name": name, "x": [None], "y": [None], "showlegend": True, "line": {"color": colour}}
        for name, colour in (("This one", SERIES[0]), ("Ticked", TICKED), ("The closest others", UNTICKED))
    ]
    drawn["data"] = [
        *behind,
        *(trace | {"line": {"width": 2.5, "color": SERIES[0]}} for trace in front),
        *key,
    ]
    legend = {"x": 1, "xanchor": "right", "itemclick": False, "itemdoubleclick": False}
    drawn["layout"] |= {"hovermode": "closest", "showlegend": True, "legend": legend, "margin": {"t": 22}}
    return over(drawn, plant, own.recording, rows.times[0], rows.times[-1])


def _level(block: Block, case: Likeness) -> np.ndarray:
    """(tags,) just before it."""
    before = block[block.times < case.where.start]
    return pd.DataFrame((before if len(before) else block).values).median().to_numpy()
