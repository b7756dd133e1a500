"""A plant's Backtest tab: what would have been caught, and what could go unnoticed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.data.data import address, chooser
from plantwatch.components.data.sweep import over, place
from plantwatch.components.shared.badges import LOOKS, state_badge
from plantwatch.components.shared.figures import SERIES, Figure, figure, graph, plain, tint
from plantwatch.components.shared.formats import MISSING, count, duration, number, zone_name
from plantwatch.components.shared.marks import visible
from plantwatch.components.shared.trends import StateSpan, plot_times
from plantwatch.components.shared.widgets import (
    button,
    empty_state,
    grid,
    hint,
    link_button,
    notice,
    panel,
    row,
    stat,
    table,
)
from plantwatch.core.service.live.status import kind_of
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.recordings.recordings import extent
from plantwatch.core.store.schema import Plant, Recording

RECORDING = "backtest-recording"
HORIZON = "backtest-horizon"
RUN = "backtest-run"
MAP = "backtest-map"

Result = Mapping[str, Any]
MOST_BARS = 1000
INCIDENTS_SHOWN = 200
_OUTCOMES = {"caught": "Caught a labelled event", "false": "False", "ignored": "In ignored time"}
_USES = {
    "tested": tint(SERIES[0], 0.35),
    "training": tint(LOOKS["normal"].colour, 0.35),
    "stopped": tint(LOOKS["stopped"].colour, 0.7),
    "ignored": tint(LOOKS["ignored"].colour, 0.6),
}


def not_ready(plant: Plant) -> html.Div:
    return empty_state(
        "There is nothing to test yet",
        "A backtest needs history, with a stretch of it labelled as normal.",
        link_button("Label a good stretch", f"/plants/{plant.id}/data", "primary"),
        symbol="clock-history",
    )


def layout(
    recording: Recording, recordings: Sequence[Recording], outcome: Any, blind: Any, *, may_run: bool
) -> list[Any]:
    horizon = html.Label(
        [
            "Count warnings that end up to",
            dbc.Input(id=HORIZON, type="number", step="any", placeholder="auto"),
            "min before an event",
        ],
        className="backtest-horizon",
    )
    controls = [horizon, button("Run backtest", RUN, "primary", "play-fill")] if may_run else None
    words = (
        "Bias, drift, freeze and replay are put into a copy of this recording's normal time, one tag at a "
        "time. The map shows the least of each that the live model catches."
    )
    return [
        html.Div([chooser(recordings, recording), row(controls)], className="pw-page-header"),
        outcome,
        panel("Blind spots", hint(words), blind, actions=button("Map blind spots", MAP) if may_run else None),
        dcc.Store(RECORDING, data=recording.id),
    ]


def not_run() -> html.Section:
    text = "Run a backtest to see what would have been raised, on time that training did not see."
    return panel(None, empty_state("Would it have caught it?", text, symbol="clock-history"))


def outdated() -> html.Div:
    return notice("The labels, settings or model have changed since. Run it again to bring this up to date.")


def outcome(
    plant: Plant, recording: Recording, catalogue: Catalogue, result: Result, cards: int
) -> list[Any]:
    incidents, rate = result["incidents"], result["false_events_per_week"]
    delays = sorted(each["delay_s"] for each in incidents if each["delay_s"] is not None)
    totals = grid(
        stat("Labelled events caught", f"{result['caught']} of {len(incidents)}" if incidents else MISSING),
        stat(
            "Raised" if len(delays) < 2 else "Raised (median)",
            _timing(delays[len(delays) // 2]) if delays else MISSING,
        ),
        stat(
            "False events", f"{result['false_events']:,}", f"in {duration(result['quiet_s'])} of unseen time"
        ),
        stat(
            "False events a week",
            MISSING if rate is None else number(round(rate, 1)),
            f"the budget is {plant.false_events_per_week:g}",
        ),
        least_rem=11,
    )
    timeline = graph(
        _timeline(plant, recording, catalogue, result), "Timeline of the backtest", 170, tools=False
    )
    review = link_button(
        f"Review {count(cards, 'pattern')}", f"/plants/{plant.id}/review", symbol="arrow-right"
    )
    remarks = [*result["cautions"], *_main_cause(plant, result)]
    if (rate or 0) > plant.false_events_per_week and plant.stopped_below is None:
        remarks.append("Stops count as false events until you say on the Data tab which tag shows downtime.")
    return [
        panel(None, totals, timeline, hint(_method(result)), *map(notice, remarks)),
        grid(
            _incidents(plant, recording, catalogue, result),
            _alerts(plant, recording, catalogue, result, review if cards else None),
            least_rem=34,
        ),
    ]


def _timing(delay_s: float) -> str:
    return f"{duration(-delay_s)} early" if delay_s < 0 else f"after {duration(delay_s)}"


def _method(result: Result) -> str:
    hidden = [
        *(["the events labelled in this recording"] if result["withheld_events"] else []),
        *(["the later half of its normal time"] if result["withheld_normal"] else []),
    ]
    model = f"model {result['version']}" if result["version"] else "a model trained for this test"
    without = f", which was not shown {' or '.join(hidden)}" if hidden else ""
    return (
        f"Tested with {model}{without}. An event opens when {result['li']:g}% of {result['k']} samples are "
        f"abnormal. One that ends up to {duration(result['horizon_s'])} before a labelled event warns of it. "
        "Any other counts as false until you label it."
    )


def _main_cause(plant: Plant, result: Result) -> list[str]:
    """What to do, if one tag is behind most false events."""
    false = [alert for alert in result["alerts"] if alert["outcome"] == "false"]
    leads = Counter(_tag_names(plant, alert["tag_ids"][:1]) for alert in false)
    return [
        f"{name} is the main tag behind {led} of the {len(false)} false events listed. If it wanders in good "
        "operation, label a stretch that shows this as normal, or drop the tag in Settings."
        for name, led in leads.most_common(1)
        if name and led > max(len(false) / 2, 3)
    ]


def _tag_names(plant: Plant, tag_ids: Sequence[int]) -> str:
    names = {tag.id: tag.name for tag in plant.tags}
    return ", ".join(names[tag_id] for tag_id in tag_ids if tag_id in names)


def _incidents(plant: Plant, recording: Recording, catalogue: Catalogue, result: Result) -> html.Section:
    incidents = result["incidents"]

    def behind(incident: Result) -> str:
        """So that a catch by luck, for another reason, shows."""
        own = (a for a in result["alerts"] if a["raised"] - incident["start"] == incident["delay_s"])
        return _tag_names(plant, next((alert["tag_ids"] for alert in own), ()))

    def line(incident: Result) -> list[Any]:
        called, delay_s = incident["called"], incident["delay_s"]
        timing = "An earlier event was still open" if delay_s is None else f"Caught {_timing(delay_s)}"
        return [
            _when(plant, recording, incident),
            _badge(catalogue, incident["name"]),
            html.Div([timing, hint(behind(incident))]) if called else html.Strong("Missed"),
            called and _badge(catalogue, called),
        ]

    if not incidents:
        text = "Label a trip that you remember on the Data tab, and run this again."
        action = link_button("Label an event", address(plant, recording))
        return panel("Labelled events", empty_state("Nothing to catch is labelled", text, action))
    title = (
        "Labelled events"
        if len(incidents) <= INCIDENTS_SHOWN
        else f"The first {INCIDENTS_SHOWN} labelled events"
    )
    return panel(
        title,
        table(["Start", "Event", "Outcome", "Called"], map(line, incidents[:INCIDENTS_SHOWN])),
        flush=True,
        name="backtest-list",
    )


def _alerts(
    plant: Plant, recording: Recording, catalogue: Catalogue, result: Result, review: Any
) -> html.Section:
    alerts = result["alerts"]

    def line(alert: Result) -> list[Any]:
        return [
            _when(plant, recording, alert),
            dcc.Link(_badge(catalogue, alert["label"]), f"/events/{alert['event_id']}"),
            _tag_names(plant, alert["tag_ids"]),
            _OUTCOMES[alert["outcome"]],
        ]

    if not alerts:
        return panel("Events raised", empty_state("No event was raised", symbol="check-lg"))
    title = (
        "Events raised"
        if len(alerts) == result["events"]
        else f"{len(alerts)} of the {result['events']:,} events raised"
    )
    return panel(
        title,
        table(["Start", "Called", "Tags behind it", "Outcome"], map(line, alerts)),
        actions=review,
        flush=True,
        name="backtest-list",
    )


def _when(plant: Plant, recording: Recording, item: Result) -> html.Div:
    link = dcc.Link(
        place(item["start"], plant, recording), address(plant, recording, item["start"], item["end"])
    )
    return html.Div(
        [link, hint(f"for {duration(item['end'] - item['start'] + plant.period_s)}")], className="text-nowrap"
    )


def _badge(catalogue: Catalogue, name: str) -> html.Span:
    return state_badge(kind_of(catalogue, name), name)


def _timeline(plant: Plant, recording: Recording, catalogue: Catalogue, result: Result) -> Figure:
    def lane(title: str, items: Sequence[Result], key: str) -> dict[str, Any]:
        longest = sorted(items, key=lambda item: item["start"] - item["end"])[:MOST_BARS]
        spans = [
            visible(StateSpan(item["start"], item["end"], "", item[key]), *extent(recording))
            for item in longest
        ]
        colours = [_USES.get(s.name) or tint(LOOKS[kind_of(catalogue, s.name)].colour, 0.7) for s in spans]
        return {
            "type": "bar",
            "orientation": "h",
            "base": plot_times([span.start for span in spans], plant.zone),
            "x": [(span.end - span.start) * 1000 for span in spans],
            "y": [title] * len(spans),
            "text": [plain(span.name) for span in spans],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "hoverinfo": "text",
            "marker": {"color": colours, "line": {"width": 0}},
        }

    lanes = {
        "Time": (result["periods"], "name"),
        "Labelled": (result["incidents"], "name"),
        "Catches": (
            [a | {"start": a["raised"]} for a in result["alerts"] if a["outcome"] == "caught"],
            "label",
        ),
        "False": ([a for a in result["alerts"] if a["outcome"] == "false"], "label"),
    }
    drawn = figure(
        [lane(title, *content) for title, content in lanes.items()],
        xaxis={"type": "date", "title": {"text": f"Time ({zone_name(plant.zone)})"}},
        yaxis={
            "type": "category",
            "categoryarray": list(lanes),
            "range": [3.5, -0.5],
            "fixedrange": True,
            "ticklabelstandoff": 6,
        },
        barmode="overlay",
        uniformtext={"minsize": 10, "mode": "hide"},
        showlegend=False,
    )
    return over(drawn, plant, recording, *extent(recording))
