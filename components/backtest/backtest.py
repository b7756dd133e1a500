"""A plant's Backtest tab: what would have been caught, and what could go unnoticed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.backtest.comparison import Result, figures
from plantwatch.components.data.data import address, chooser
from plantwatch.components.data.sweep import over, place
from plantwatch.components.shared.badges import LOOKS, state_badge
from plantwatch.components.shared.figures import SERIES, Figure, figure, graph, plain, tint
from plantwatch.components.shared.formats import count, duration, zone_name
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
from plantwatch.core.detection.backtest import AFTERMATH_ROWS, GRACE_ROWS
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.truth import kind_in_file
from plantwatch.core.service.recordings.recordings import extent
from plantwatch.core.states import RESERVED, SHIFTED
from plantwatch.core.store.schema import Plant, Recording

RECORDING = "backtest-recording"
HORIZON = "backtest-horizon"
TEACH_FIRST = "backtest-teach-first"
RUN = "backtest-run"
MAP = "backtest-map"

MOST_BARS = 1000
INCIDENTS_SHOWN = 200
_OUTCOMES = {"caught": "Caught a labelled event", "false": "False", "ignored": "Not in normal time"}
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
            "Count warnings raised up to",
            dbc.Input(id=HORIZON, type="number", step="any", placeholder="0"),
            "min early",
        ],
        className="backtest-horizon",
    )
    teach = dbc.Checkbox(TEACH_FIRST, label="Teach the first case of each class", value=False)
    options = html.Div([teach, horizon], className="backtest-options")
    controls = [options, button("Run backtest", RUN, "primary", "play-fill")] if may_run else None
    words = (
        "One tag at a time is offset (bias), ramped (drift), held still (freeze) or made to repeat its past "
        "(replay), in a copy of this recording's normal time. The map shows the least that the live model "
        "catches."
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


def counted_differently() -> html.Div:
    return notice("The last backtest is of an earlier release, which counted too kindly. Run it again.")


def outcome(
    plant: Plant,
    recording: Recording,
    catalogue: Catalogue,
    result: Result,
    cards: int,
    comparisons: list[Any],
) -> list[Any]:
    caught, delay, false, alarmed, shifts = figures(result, result)
    shifted_s = sum(shift["end"] - shift["start"] + plant.period_s for shift in result["shifts"])
    totals = grid(
        stat("Labelled events caught", caught, "by an event of their own"),
        stat("Median delay", delay, "from the label's start"),
        stat(
            "False events a week",
            false,
            f"{result['false_events']:,} in {duration(result['quiet_s'])}; budget {result['budget']:g}",
        ),
        stat("Time in alarm", alarmed, "of unseen normal time"),
        stat(
            "Shifts a week",
            shifts,
            f"{len(result['shifts']):,}, lasting {duration(shifted_s)}" if result["shifts"] else "none",
        ),
        least_rem=11,
    )
    timeline = graph(
        _timeline(plant, recording, catalogue, result), "Timeline of the backtest", 190, tools=False
    )
    review = link_button(
        f"Review {count(cards, 'pattern')}", f"/plants/{plant.id}/review", symbol="arrow-right"
    )
    report_path = f"/plants/{plant.id}/backtest/{recording.id}/report"
    report = link_button("Printable report", report_path, symbol="printer", download=True)
    remarks = [*result["cautions"], *_main_cause(plant, result), *_unheeded(result)]
    if (result["false_events_per_week"] or 0) > 3 * result["budget"] and plant.stopped_below is None:
        remarks.append("Stops count as false events until you say on the Data tab which tag shows downtime.")
    return [
        panel("Result", totals, timeline, hint(method(result)), *map(notice, remarks), actions=report),
        _naming(catalogue, result),
        grid(
            _incidents(plant, recording, catalogue, result),
            _alerts(
                plant, recording, catalogue, result, review if cards and not result["teach_first"] else None
            ),
            least_rem=34,
        ),
        *comparisons,
    ]


def timing(delay_s: float) -> str:
    return f"{duration(-delay_s)} early" if delay_s < 0 else f"after {duration(delay_s)}"


def method(result: Result) -> str:
    hidden = [
        *(["the events labelled in this recording"] if result["withheld_events"] else []),
        *(["the later half of its normal time"] if result["withheld_normal"] else []),
    ]
    model = f"model {result['version']}" if result["version"] else "a model trained for this test"
    without = f", which was not shown {' or '.join(hidden)}" if hidden else ""
    if result["teach_first"]:
        model, without = (
            "a model that was taught the first case of each class, and none of the later ones",
            "",
        )
    early = f", or up to {duration(result['horizon_s'])} before it" if result["horizon_s"] else ""
    return (
        f"Tested with {model}{without}. A labelled event is caught by an event that is raised during it or "
        f"in the {GRACE_ROWS} samples after{early}; one that was open already catches nothing. An event in "
        f"normal time is false until you label it. The {AFTERMATH_ROWS} samples after a labelled event "
        "are not counted."
    )


def _unheeded(result: Result) -> list[str]:
    open_s = [each["open_s"] for each in result["incidents"] if each["open_s"] is not None]
    words = (
        f"{count(len(open_s), 'missed event')} began while an event was open. If that was a warning, "
        "start the label earlier, or count early warnings."
    )
    return [words] if open_s else []


def _naming(catalogue: Catalogue, result: Result) -> html.Section | None:
    keys = "cases", "named", "misnamed", "out_of_place"
    tested = [each for each in result["naming"] if any(each[key] for key in keys)]
    lines: list[Any] = [
        [_badge(catalogue, each["name"]), *(f"{each[key]:,}" for key in keys)] for each in tested
    ]
    if len(lines) > 1:
        lines.append(
            [html.Strong("All"), *(html.Strong(f"{sum(each[key] for each in tested):,}") for key in keys)]
        )
    columns = ["Class", "Unseen cases", "Named", "Given another name", "Its name out of place"]
    return panel("Naming what was taught", table(columns, lines, range(1, 5)), flush=True) if lines else None


def _main_cause(plant: Plant, result: Result) -> list[str]:
    """What to do, if one tag is behind most false events."""
    false = [alert for alert in result["alerts"] if alert["outcome"] == "false"]
    leads = Counter(tag_names(plant, alert["tags"][:1]) for alert in false)
    return [
        f"{name} is the main tag behind {led} of the {len(false)} false events listed. If it wanders in good "
        "operation, label a stretch that shows this as normal, or make the tag context in Settings."
        for name, led in leads.most_common(1)
        if name and led > max(len(false) / 2, 3)
    ]


def tag_names(plant: Plant, tag_ids: Sequence[int]) -> str:
    names = {tag.id: tag.name for tag in plant.tags}
    return ", ".join(names[tag_id] for tag_id in tag_ids if tag_id in names)


def _incidents(plant: Plant, recording: Recording, catalogue: Catalogue, result: Result) -> html.Section:
    incidents = result["incidents"]

    def line(incident: Result) -> list[Any]:
        called, open_s = incident["called"], incident["open_s"]
        said: list[Any]
        if called:
            said = [f"Caught {timing(incident['delay_s'])}", hint(tag_names(plant, incident["tags"]))]
        else:
            said = [html.Strong("Missed"), open_s and hint(f"An event had been open for {duration(open_s)}")]
        return [
            _when(plant, recording, incident),
            _badge(catalogue, incident["name"]),
            html.Div(said),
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
        badge = _badge(catalogue, alert["label"])
        return [
            _when(plant, recording, alert),
            dcc.Link(badge, f"/events/{alert['event_id']}") if alert["event_id"] else badge,
            tag_names(plant, alert["tags"]),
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
    badge: Any = state_badge(kind_of(catalogue, name), name)
    badge.title = name  # a long one is cut short
    return badge


def kind_of(catalogue: Catalogue, name: str) -> str:
    """Of a built-in label, a class, or a name that only the file has."""
    return name if name in RESERVED else kind_in_file(catalogue, name)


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
        "Shifts": ([shift | {"label": SHIFTED} for shift in result["shifts"]], "label"),
    }
    drawn = figure(
        [lane(title, *content) for title, content in lanes.items()],
        xaxis={"type": "date", "title": {"text": f"Time ({zone_name(plant.zone)})"}},
        yaxis={
            "type": "category",
            "categoryarray": list(lanes),
            "range": [len(lanes) - 0.5, -0.5],
            "fixedrange": True,
            "ticklabelstandoff": 6,
        },
        barmode="overlay",
        uniformtext={"minsize": 10, "mode": "hide"},
        showlegend=False,
    )
    return over(drawn, plant, recording, *extent(recording))
