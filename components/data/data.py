"""A plant's Data tab: browsing a recording, labelling ranges of it, and the list of recordings."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.data import labelling
from plantwatch.components.data.sweep import blank, place, unit_of
from plantwatch.components.history.classes import undo_button
from plantwatch.components.importing.dropzone import dropzone
from plantwatch.components.importing.uploads import NEW_RECORDING
from plantwatch.components.shared.event import class_badge
from plantwatch.components.shared.figures import graph
from plantwatch.components.shared.formats import count, duration, zone_name
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.trends import trends_height
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    confirm,
    empty_state,
    field,
    hint,
    link_button,
    notice,
    panel,
    row,
    stack,
    table,
)
from plantwatch.core.service.jobs.jobs import UNFINISHED, JobStatus
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, flattened
from plantwatch.core.service.recordings.recordings import extent, is_dated
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store.schema import Plant, Recording

RECORDING = "data-recording"
CHOOSER = "data-chooser"
VIEW = "data-view"
CHART = "data-chart"
FRAME = "data-frame"
GROWTH = "data-growth"
REDRAW = "data-redraw"
FILTER = "data-filter"
MORE, SHOWN = "data-more", "data-shown"
MODE, MODE_BUTTON, TOOLS = "data-mode", "data-mode-button", "data-tools"
ACROSS, UP = "data-across", "data-up"
SCORE, SCORED = "data-score", "data-scored"
SIMILAR = "data-similar"
PIN, PIN_NOTE, UNPIN = "data-pin", "data-pin-note", "data-unpin"
PINNED = "data-pinned"
"""The period that a selection is compared with. It lasts through a change of recording."""
MOVE = "data-move"
START, END = "data-start", "data-end"
ALL_IN_VIEW = "data-all-in-view"
LABEL, SPARE = "data-label", "data-spare"
ADOPT = "data-adopt"
STOP_TAG, STOP_BELOW, STOP_SAVE = "data-stop-tag", "data-stop-below", "data-stop-save"
REMOVE = "data-remove"

TRENDS, PERIODS, SCATTER = "trends", "periods", "scatter"
MODES = {TRENDS: "Trends", PERIODS: "Two periods", SCATTER: "Tag against tag"}
NO_RULE = "none"
FIRST_TAGS = 9
MORE_TAGS = 10
LABELS_SHOWN = 50
_MOVES = (
    ("earlier", "Earlier", "chevron-left"),
    ("later", "Later", "chevron-right"),
    ("in", "Zoom in, to the selected range if there is one", "zoom-in"),
    ("out", "Zoom out", "zoom-out"),
    ("all", "Show all", "arrows"),
)
_KINDS = {"file": "Imported", "live": "Live", "simulation": "Simulation", "training": "Training run"}


def layout(top: Any, browser: Any, side: Sequence[Any], listing: Any) -> list[Any]:
    return [top, html.Div([stack(browser, listing), stack(*side)], className="data-tab")]


def no_recording(plant: Plant) -> html.Div:
    text = "It appears here as soon as the source sends some." if plant.source else "Add an export below."
    return empty_state("This plant has no data yet", text)


def chooser(recordings: Sequence[Recording], current: Recording) -> html.Label:
    options: Any = [{"value": str(each.id), "label": each.name} for each in recordings]
    return _unlabelled("Recording", dbc.Select(options, str(current.id), id=CHOOSER))


def next_step(plant_id: int, recording_id: int, *, has_normal: bool, has_event: bool) -> html.Div:
    if not has_normal:
        words = (
            "Drag over a time when the plant ran well, such as a fortnight, and label it normal. "
            "The model learns from that."
        )
        return notice([html.Strong("Next: label a good stretch. "), words])
    backtest = link_button("Backtest", f"/plants/{plant_id}/backtest?recording={recording_id}", "primary")
    words = (
        "See what would have been caught, by a model that is not shown the events labelled here."
        if has_event
        else "Label a trip that you remember as a new fault, to learn how early it would have been caught."
    )
    text = html.Span([html.Strong("Next: backtest. "), words])
    return html.Div(notice(row(text, backtest)), className="data-next")


def browser(
    plant: Plant,
    recording: Recording,
    recordings: Sequence[Recording],
    view: Sequence[float] | None,
    novelty: Any,
    scored: int,
) -> html.Section:
    moves = [
        button(
            html.Span(title, className="visually-hidden"),
            {"type": MOVE, "to": to},
            symbol=symbol,
            title=title,
        )
        for to, title, symbol in _MOVES
    ]
    modes = [
        button(
            title, {"type": MODE_BUTTON, "mode": mode}, **attributes(aria_pressed=str(mode == TRENDS).lower())
        )
        for mode, title in MODES.items()
    ]
    options: Any = [{"value": str(tag.id), "label": tag.name} for tag in plant.tags]
    axes = [
        _unlabelled(title, dbc.Select(options, id=name, placeholder=title))
        for title, name in (("Tag upwards", UP), ("Tag across", ACROSS))
    ]
    search = dbc.Input(id=FILTER, type="search", placeholder="Find tags", debounce=300)
    tools = [
        html.Div(modes, className="btn-group", role="group", **attributes(aria_label="View")),
        novelty,
        html.Div(
            _unlabelled("Find tags", search), className="data-finder", hidden=len(plant.tags) <= FIRST_TAGS
        ),
        html.Div([axes[0], "against", axes[1]], className="pw-row data-axes"),
    ]
    foot = [
        html.Span(id=SHOWN, className="pw-hint"),
        button("More tags", MORE, "quiet", hidden=True),
    ]
    return panel(
        chooser(recordings, recording),
        html.Div(tools, id=TOOLS, className="pw-row data-tools", **attributes(data_mode=TRENDS)),
        html.Div(
            graph(blank(), "Trends of the recording", "100%", CHART, tools=False),
            id=FRAME,
            className="data-loading",
            style=height(min(len(plant.tags), FIRST_TAGS)),
        ),
        html.Div(foot, className="pw-row data-foot"),
        dcc.Store(RECORDING, data=recording.id),
        dcc.Store(VIEW, data=view),
        dcc.Store(MODE, data=TRENDS),
        dcc.Store(REDRAW),
        dcc.Store(SCORED, data=scored),
        dcc.Store(PINNED, storage_type="session"),
        dcc.Interval(GROWTH, interval=10_000, disabled=not recording.monitored),
        actions=moves,
        name="data-browser",
    )


def height(rows: int) -> dict[str, str]:
    """As high as the window allows, within what suits that many trends."""
    rows = max(rows, 2)
    return {"height": f"clamp({70 + 60 * rows}px, 100vh - 20rem, {trends_height(rows) + 30 * rows}px)"}


def shown_tags(shown: int, found: int, order: str) -> str:
    if shown < found:
        return f"{shown} of {found:,} tags, {order}."
    return f"{order.capitalize()}." if shown > FIRST_TAGS else ""


def novelty_status(job: JobStatus | None, scored_rows: int, *, is_behind: bool, may_cancel: bool) -> Any:
    """`scored_rows` is there for a callback to notice."""
    words: Any = None
    if job and job.state in UNFINISHED:
        words = job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=may_cancel)
        words = hint("Working out the novelty…") if job.done == 0 else words
    elif is_behind:
        words = row(
            job and job.error and job_failure(job.title, job.error),
            button("Show the model's novelty", SCORE, "quiet"),
        )
    return html.Div(words, **attributes(data_scored=scored_rows))


def labeller(
    plant: Plant,
    recording: Recording,
    catalogue: Catalogue,
    selected: Sequence[str],
    *,
    may_edit: bool,
    has_truth: bool,
) -> html.Section:
    dated = is_dated(recording)
    example = "2026-03-14 08:30, or a row" if dated else "A row number"
    ends = [
        field(title, dbc.Input(id=name, value=value, placeholder=example, debounce=True, autoComplete="off"))
        for title, name, value in zip(("From", "To"), (START, END), selected or ("", ""), strict=True)
    ]
    # Only the first label is taken to be normal: one stray click must not teach a trip as that.
    first = catalogue.built_in(NORMAL).id if plant.model_id is None else None
    verdict = [
        *labelling.fields(catalogue, first),
        html.Div(
            dbc.Checkbox(SPARE, label="If normal, ignore the file's incidents", value=False),
            hidden=not has_truth,
        ),
        button("Label range", LABEL, "primary", "check-lg"),
    ]
    return panel(
        "Selected range",
        *ends,
        hint("Drag over the trends, or type." + (f" Zone: {plant.zone}." if dated and plant.zone else "")),
        row(
            button("Find similar", SIMILAR),
            button("Keep to compare", PIN, title="Compare the ranges that you select next with this one"),
        ),
        html.Div([html.Span(id=PIN_NOTE), button("Clear", UNPIN, "quiet")], className="pw-hint data-pinned"),
        html.Div(stack(verdict), hidden=not may_edit, className="data-verdict"),
        actions=button("All in view", ALL_IN_VIEW, "quiet"),
    )


def labels(
    plant: Plant,
    recording: Recording,
    catalogue: Catalogue,
    spans: Sequence[LabelSpan],
    *,
    may_edit: bool,
    has_truth: bool,
) -> html.Section:
    """A line for each verdict, newest first. `spans` are the recording's, oldest first."""
    verdicts: dict[object, list[LabelSpan]] = {}
    for span in spans:
        if span.event_id is None or catalogue[span.class_id].kind != RECOVERING:
            verdicts.setdefault((span.verdict_id, span.class_id), []).append(span)

    def line(number: int, own: list[LabelSpan]) -> html.Li:
        state, verdict_id = catalogue[own[0].class_id], own[0].verdict_id
        start, end = min(span.start for span in own), max(span.end for span in own)
        length = duration(sum(span.end - span.start + plant.period_s for span in own))
        more = f" in {count(len(own), 'range')}" if len(own) > 1 else ""
        link = dcc.Link(place(start, plant, recording), address(plant, recording, start, end))
        undo = (
            undo_button(verdict_id, state.name, reload=False, place=number)
            if may_edit and verdict_id
            else None
        )
        return html.Li([html.Div([class_badge(state), hint([link, f" · {length}{more}"])]), undo])

    lines = [line(*pair) for pair in enumerate(list(verdicts.values())[::-1][:LABELS_SHOWN])]
    first, last = extent(recording)
    whole = sum(span.end - span.start + plant.period_s for span in flattened(spans)) >= last - first
    adopt = button("Teach the file's labels", ADOPT) if may_edit and has_truth and not whole else None
    return panel(
        "Labels",
        html.Ul(lines, className="data-labels") if lines else hint("Nothing in this recording is labelled."),
        adopt
        and stack(
            hint(
                "The file has labels of its own. Backtests check against them. No model learns them until "
                "you teach them, which makes them your labels and retrains."
            ),
            adopt,
        ),
    )


def stopped_rule(plant: Plant, *, may_edit: bool) -> html.Section:
    options: Any = [{"value": NO_RULE, "label": "Never"}]
    options += [{"value": str(tag.id), "label": f"{tag.name} {unit_of(tag)}".strip()} for tag in plant.tags]
    chosen = str(plant.stopped_tag_id) if plant.stopped_tag_id in plant.tag_ids else NO_RULE
    controls = [
        hint("While the plant is stopped, nothing is raised and nothing is learnt."),
        field("Stopped when", dbc.Select(options, chosen, id=STOP_TAG)),
        row(
            field("is below", dbc.Input(id=STOP_BELOW, type="number", step="any", value=plant.stopped_below)),
            button("Save", STOP_SAVE),
        ),
    ]
    return panel(
        "Downtime", html.Fieldset(controls, disabled=not may_edit, className="pw-stack data-downtime")
    )


def listing(
    plant: Plant, recordings: Sequence[Recording], *, may_replay: bool, may_edit: bool
) -> html.Section:
    def line(recording: Recording) -> list[Any]:
        replay = link_button("Replay", f"/plants/{plant.id}?replay={recording.id}", "quiet", "play-fill")
        remove = confirm(
            "Remove",
            {"type": REMOVE, "recording": recording.id},
            f"Remove {recording.name}?",
            "Its samples, labels and events are deleted. This cannot be undone.",
        )
        return [
            dcc.Link(recording.name, address(plant, recording)),
            _KINDS.get(recording.kind, recording.kind),
            *(place(at, plant, recording) for at in extent(recording)),
            f"{recording.rows:,}",
            row(may_replay and replay, may_edit and recording.kind == "file" and remove),
        ]

    columns = ["Recording", "Kind", f"From ({zone_name(plant.zone)})", "To", "Rows", ""]
    more = dropzone(NEW_RECORDING, "Add a recording", "Drop further exports here. Tags are matched by name.")
    return panel(
        "Recordings",
        table(columns, map(line, recordings), numeric=(4,)) if recordings else None,
        more if may_edit else None,
        flush=True,
        name="data-recordings",
    )


def address(plant: Plant, recording: Recording, start: float | None = None, end: float | None = None) -> str:
    """Of the tab, with a range selected if one is given."""
    selected = "" if start is None else f"&start={start}&end={end}"
    return f"/plants/{plant.id}/data?recording={recording.id}{selected}"


def _unlabelled(name: str, control: Any) -> html.Label:
    return html.Label([html.Span(name, className="visually-hidden"), control], **attributes(title=name))
