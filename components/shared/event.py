"""One event in words and figures: what it was, why it was raised, and any sign of tampering."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dash import dcc, html

from plantwatch.components.shared.badges import LOOKS, mode_badge, state_badge
from plantwatch.components.shared.figures import Figure, graph
from plantwatch.components.shared.formats import duration, moment, number, percent
from plantwatch.components.shared.marks import file_marks, named_where_free
from plantwatch.components.shared.spikes import keep_spikes_out
from plantwatch.components.shared.trends import StateSpan, Trend, trends, trends_height
from plantwatch.components.shared.widgets import (
    button,
    facts,
    grid,
    hint,
    icon,
    notice,
    progress_bar,
    stack,
    table,
)
from plantwatch.core.samples import Block
from plantwatch.core.service.live.events import telling_tags
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.techniques import technique_of
from plantwatch.core.service.review.event_detail import EventDetail, Reason, Tampering
from plantwatch.core.states import NORMAL, SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Event, Plant, PlantClass

TAMPERED_TAGS_SHOWN = 3
HARMLESS = "event-harmless"


def class_badge(state: PlantClass | None) -> html.Span:
    return state_badge(state.kind, state.name) if state else state_badge(UNKNOWN)


def diagnosis_words(kind: str, name: str, learned_on: str | None = None) -> str:
    """Process data cannot prove intent, so an attack is not stated as one until an expert has said so."""
    return (
        "consistent with " * (kind == "attack") + name + (f", learned on {learned_on}" if learned_on else "")
    )


def event_badge(catalogue: Catalogue, event: Event) -> html.Span:
    state = catalogue[event.named_id] if event.named_id else None
    if state is None:
        return state_badge(SHIFTED, "shift") if event.is_shift else class_badge(None)
    if not event.verdict:
        return state_badge(state.kind, diagnosis_words(state.kind, state.name, event.learned_on))
    if state.name == NORMAL:
        return state_badge(NORMAL, "accepted shift" if event.is_shift else "false alarm")
    return class_badge(state)


def harmless_label(is_shift: bool, events: int = 1) -> str:
    return ("Accept as normal" if is_shift else "False alarm") + (f" (all {events})" if events > 1 else "")


def harmless_button(event_id: int, place: str, *, is_shift: bool, look: Any = "quiet") -> html.Button:
    return button(harmless_label(is_shift), {"type": HARMLESS, "event": event_id, "place": place}, look)


def event_link(event_id: int, *, new_tab: bool = False, is_shift: bool = False) -> dcc.Link:
    return dcc.Link(
        f"{'Shift' if is_shift else 'Event'} {event_id}",
        f"/events/{event_id}",
        target="_blank" if new_tab else None,
    )


def how_far(size: float) -> str:
    return f"up to {size:.1f} times the limits"


def length(plant: Plant, event: Event) -> str:
    outcome = ", going on" if event.open else ", then settled" if event.settled else ""
    return (
        duration(event.end - event.start + plant.period_s) + outcome + ", found late" * bool(event.found_at)
    )


def seen_in(plant: Plant, event: Event) -> str:
    """Its tags, and for a shift how far they went."""
    return telling_tags(plant, event) + (f": {how_far(event.size)}" if event.size else "")


def event_facts(detail: EventDetail) -> html.Dl:
    plant, event, catalogue = detail.plant, detail.event, detail.catalogue
    state, verdict = catalogue[event.named_id] if event.named_id else None, event.verdict
    diagnosis = SHIFTED if event.is_shift else catalogue.name(event.class_id)
    pairs = [
        ("Began", moment(event.start, plant.zone)),
        ("Lasted", length(plant, event)),
        ("How far", event.size and how_far(event.size).capitalize()),
        ("Ended", event.settled and "Because the plant had settled, not because it came back."),
        (
            "Grew further",
            event.renewed and event.renewed > event.raised and moment(event.renewed, plant.zone),
        ),
        (
            "Found late",
            event.found_at and f"{moment(event.found_at, plant.zone)}, when its rows were fetched",
        ),
        ("Raised after", duration(event.raised - event.start)),
        ("Data", [mode_badge(event.mode), hint(detail.recording.name)]),
        (
            "The model said",
            f"{diagnosis} ({percent(event.confidence)} sure)" if event.class_id else diagnosis,
        ),
        ("Learned on", event.learned_on),
        ("Named by", verdict and f"{verdict.actor}, {moment(verdict.given_at, plant.zone or 'UTC')}"),
        ("Priority", state and state.kind in TROUBLE and state.priority),
        ("Technique", technique_of(state)),
        ("What to do", state and state.advice),
    ]
    return facts((name, value) for name, value in pairs if value)


def event_trends(detail: EventDetail, tags: int = 4) -> Figure:
    """The most telling tags against normal and against the closest class. Its first shape is the event."""
    event, rows, example = detail.event, detail.rows, detail.example
    shown = [(tag, detail.plant.tag_ids.index(tag.id)) for tag in detail.ranked_tags[:tags]]
    lines = [
        Trend(
            tag.name,
            tag.unit,
            rows.values[:, column],
            detail.normal.get(tag.id),
            [(f"A case of {detail.closest.name}", example.times, example.values[:, column])]
            if example and detail.closest
            else (),
        )
        for tag, column in shown
    ]
    kind = detail.catalogue.kind_of(event)
    first, last = (rows.times[0], rows.times[-1]) if len(rows) else (event.start, event.end)
    marked = named_where_free(file_marks(detail.catalogue, detail.incidents, first, last), last - first)
    shaded = [StateSpan(event.start, event.end, kind), *marked]
    drawn = trends(rows.times, lines, detail.plant.zone, shaded=shaded)
    if event.is_shift:  # an incident within it would flatten its drift
        keep_spikes_out(drawn)
    elif any(detail.left_out):
        own = [trace for trace in drawn["data"] if "legendgroup" not in trace]
        drawn["data"] += [_outliers(trace, detail.left_out, trace is own[0]) for trace in own]
        drawn["layout"]["showlegend"] = True
    drawn["layout"]["legend"] = {"x": 1, "xanchor": "right"}
    return drawn


def why(detail: EventDetail, tags: int = 5) -> Any:
    """The tags behind the event, ranked."""

    def line(reason: Reason) -> list[Any]:
        tag = reason.tag
        low, high = detail.normal.get(tag.id, (None, None))
        return [
            [html.Strong(tag.name), hint(tag.description)],
            html.Div(
                [progress_bar(reason.weight, tag.name), percent(reason.weight)], className="review-weight"
            ),
            number(reason.seen, tag.unit),
            [
                number(reason.expected, tag.unit),
                None if low is None else hint(f"{number(low)} to {number(high)}"),
            ],
        ]

    if not detail.reasons:
        return html.Div("No evidence was stored for this event.", className="review-note")
    columns = ["Tag", "Weight", "Seen", "Expected, and normal range"]
    return table(columns, map(line, detail.reasons[:tags]), numeric=(2, 3))


def tampering_sentence(detail: EventDetail, finding: Tampering) -> str:
    zone, verdict = detail.plant.zone, detail.event.verdict
    tags = ", ".join(tag.name for tag in finding.tags[:8]) + (" and more" if len(finding.tags) > 8 else "")
    lasting = duration(finding.end - finding.start + detail.plant.period_s)
    when = f"For {lasting} from {moment(finding.start, zone)}"
    if finding.original_start is None:
        seen = f"{when}, {tags} stood still, far longer than in normal operation."
        suspicion = "a blocked signal or a failed instrument"
    else:
        earlier = duration(finding.start - finding.original_start)
        seen = f"{when}, {tags} repeated the readings of {earlier} earlier, noise included."
        suspicion = "a replay attack"
    if verdict and detail.catalogue[verdict.class_id].kind == "attack":
        return f"{seen} {verdict.actor} confirmed this event as an attack."
    return f"{seen} This is consistent with {suspicion}."


def tampering(detail: EventDetail) -> Any:
    if not detail.tampering:
        if not len(detail.rows):
            return hint("Its samples are no longer stored, so they cannot be checked.")
        return hint([icon("check-lg"), " No tag stood still, and no stretch repeats an earlier one."])
    return stack([part for finding in detail.tampering for part in _finding(detail, finding)])


def _finding(detail: EventDetail, finding: Tampering) -> list[Any]:
    def plot(title: str, rows: Block, start: float, others: Sequence[tuple[str, Block]] = ()) -> html.Div:
        lines = [
            Trend(
                tag.name, tag.unit, rows.values[:, i], None, [(n, b.times, b.values[:, i]) for n, b in others]
            )
            for i, tag in enumerate(finding.tags[:TAMPERED_TAGS_SHOWN])
        ]
        marked = [
            StateSpan(
                start, start + finding.end - finding.start, "attack" if start == finding.start else "normal"
            )
        ]
        drawn = trends(rows.times, lines, detail.plant.zone, shaded=marked)
        drawn["layout"] |= {"legend": {"x": 1, "xanchor": "right"}, "margin": {"t": 40}}
        if finding.original is not None:  # both to one scale, on which the noise shows
            for i, values in enumerate(
                finding.rows.between(finding.start, finding.end).values.T[: len(lines)]
            ):
                low, high = float(np.nanmin(values)), float(np.nanmax(values))
                drawn["layout"][f"yaxis{i + 1 if i else ''}"]["range"] = [
                    1.3 * low - 0.3 * high,
                    1.3 * high - 0.3 * low,
                ]
        return html.Div([html.H3(title), graph(drawn, title, trends_height(len(lines)))])

    if finding.original is None or finding.original_start is None:
        plots = [plot("The standstill", finding.rows, finding.start)]
    else:
        times = finding.original.times - (finding.start - finding.original_start)
        plots = [
            plot("The original", Block(times, finding.original.values), finding.original_start),
            plot("The repeat", finding.rows, finding.start, [("The original", finding.original)]),
        ]
    return [notice(tampering_sentence(detail, finding), "problem"), grid(plots, least_rem=18)]


def _outliers(line: dict[str, Any], left_out: list[bool], in_legend: bool) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": f"Left out as outliers ({sum(left_out)})",
        "x": np.array(line["x"])[left_out].tolist(),
        "y": np.array(line["y"])[left_out].tolist(),
        "yaxis": line["yaxis"],
        "marker": {"symbol": "x", "size": 7, "color": LOOKS["bad data"].colour},
        "hoverinfo": "name",
        "legendgroup": "left out",
        "showlegend": in_legend,
    }
