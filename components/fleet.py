"""The Fleet page: adding many plants, training them in one action, and what each type shares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.importing.dropzone import dropzone
from plantwatch.components.shared.formats import MISSING, count, duration, moment, percent, rate
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import (
    button,
    empty_state,
    field,
    grid,
    hint,
    link_button,
    notice,
    page_header,
    panel,
    row,
    table,
)
from plantwatch.core.detection.rules import DAY_S
from plantwatch.core.service.fleets.fleets import ADD, PlantType
from plantwatch.core.service.jobs.jobs import UNFINISHED, JobStatus

PATH = "/fleet"
RESULTS_PATH = "/fleet/<int:job_id>/results.csv"
UPLOAD, TYPE, AREA, FROM, TO, TRAIN = (
    f"fleet-{x}" for x in ("upload", "type", "area", "from", "to", "train")
)
SHOWN_ROWS, SHOWN_SOURCES = 100, 3
EXAMPLE = [
    ["Pump 1", "Feed pump", "North", "north.csv", "P1.FT", "P1.PT"],
    ["Pump 2", "Feed pump", "South", "south.csv", "FI-201", "PI-207"],
]

Outcome = Mapping[str, Any]


def layout(choice: Any, latest: Any) -> html.Div:
    header = page_header(
        "Fleet", "Add and train many plants at once. Plants of one type share their classes."
    )
    return html.Div([header, grid(_adding(), choice, least_rem=30), latest], className="pw-stack fleet")


def training(types: Sequence[PlantType], areas: Sequence[str]) -> html.Section:
    def select(id: str, names: Sequence[str], everything: str) -> dbc.Select:
        options: Any = [{"label": everything, "value": ""}, *({"label": n, "value": n} for n in names)]
        return dbc.Select(options, "", id=id, placeholder=everything)

    period = (
        "Whole days or times in each plant's zone, or row numbers. Incidents that a file marks are left out. "
        "Each plant keeps the labels that it has, and without a period is trained on those alone."
    )
    return panel(
        "Train and backtest",
        grid(
            field("Type", select(TYPE, [each.name for each in types], "All types")),
            field("Area", select(AREA, areas, "All areas")),
            least_rem=12,
        ),
        grid(
            field("Normal from", dbc.Input(id=FROM, placeholder="2026-03-01", autoComplete="off")),
            field("Normal to", dbc.Input(id=TO, placeholder="2026-03-21", autoComplete="off")),
            least_rem=12,
        ),
        hint(period),
        row(button("Train and backtest", TRAIN, "primary")),
    )


def latest(
    job: JobStatus | None, outcomes: Sequence[Outcome], types: Sequence[PlantType], borrowed: Any
) -> list[Any]:
    """What has just been started or has failed stands next to its button, and a long table last."""
    if job and job.state != "done":
        return [_results(job, outcomes), borrowed, _types(types)]
    return [borrowed, _results(job, outcomes) if job else None, _types(types)]


def _adding() -> html.Section:
    about = (
        "A row for each plant. After its own columns comes one for each tag of the type, with this plant's "
        'name for it. For live data, write "source" for "file", name a plant that is connected, '
        "and give addresses. For example:"
    )
    return panel(
        "Add plants from a table",
        hint(about),
        table(["plant", "type", "area", "file", "flow", "pressure"], EXAMPLE),
        dropzone(UPLOAD, "Drop the table here, with the files that it names", "CSV or Excel"),
    )


def _results(job: JobStatus, outcomes: Sequence[Outcome]) -> html.Section:
    if job.state in UNFINISHED:
        return panel(None, job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=True))
    if job.state != "done":
        kept = "It was cancelled. What it had done by then is kept."
        return panel(None, job_failure(job.title, job.error) if job.error else notice(kept))
    shown, problems = outcomes[:SHOWN_ROWS], sum(bool(each.get("problem")) for each in outcomes)
    words = (
        f"{moment(job.submitted_at)} · {count(len(outcomes), 'plant')}, {problems or 'none':} with a problem"
    )
    if outcomes[SHOWN_ROWS:]:
        words += f". The {SHOWN_ROWS} that most need a look are shown"
    saved = link_button("All as CSV", f"{PATH}/{job.id}/results.csv", symbol="download", download=True)
    usual, times = Counter(each.get("note") for each in shown).most_common(1)[0] if shown else (None, 0)
    foot = None
    if usual and times > max(len(shown) / 2, 1):
        shown = [{**each, "note": None} if each.get("note") == usual else each for each in shown]
        foot = html.Div(
            hint(f"For {count(times, 'plant')} without a remark: {usual}"), className="settings-foot"
        )
    listing = _added(shown) if job.kind == ADD else _tested(shown)
    return panel(job.title, listing, foot, actions=[hint(words), saved], flush=True, name="fleet-results")


def _added(outcomes: Sequence[Outcome]) -> html.Div:
    rows = [
        [_plant(each, "data"), each["type"], each["area"], each["outcome"], _remark(each)]
        for each in outcomes
    ]
    return table(["Plant", "Type", "Area", "Outcome", "Remark"], rows)


def _tested(outcomes: Sequence[Outcome]) -> html.Div:
    def line(each: Outcome) -> list[Any]:
        if "incidents" not in each:
            return [_plant(each, "data"), each["area"], *[MISSING] * 7, _remark(each)]
        return [
            _plant(each, f"backtest?recording={each['recording_id']}"),
            each["area"],
            f"{each['caught']:,} of {each['incidents']:,}" if each["incidents"] else MISSING,
            f"{each['named']:,}",
            f"{each['misnamed']:,}",
            f"{each['false_events']:,}",
            rate(each["false_events_per_week"]),
            percent(each["alarmed"], 1),
            duration(each["tested_days"] * DAY_S),
            _remark(each),
        ]

    figures = ["Caught", "Named", "Misnamed", "False events", "False a week", "In alarm", "Tested on"]
    return table(["Plant", "Area", *figures, "Remark"], map(line, outcomes), numeric=range(2, 9))


def _plant(each: Outcome, tab: str) -> Any:
    return (
        dcc.Link(each["plant"], f"/plants/{each['plant_id']}/{tab}") if "plant_id" in each else each["plant"]
    )


def _remark(each: Outcome) -> Any:
    return (
        html.Div(each["problem"], className="fleet-problem")
        if each.get("problem")
        else hint(each.get("note"))
    )


def _types(types: Sequence[PlantType]) -> html.Section:
    def sources(plants: Sequence[str]) -> str:
        more = len(plants) - SHOWN_SOURCES
        return ", ".join(plants[:SHOWN_SOURCES]) + (f" and {more:,} more" if more > 0 else "")

    def shared(each: PlantType) -> Any:
        lines = [
            html.Div([html.Strong(name), f", learned on {sources(on)}"]) for name, on in each.classes.items()
        ]
        return lines or hint("None yet. Name a fault or an attack on any of its plants.")

    if not types:
        return panel(
            "Types", empty_state("No plant has a type", "Give one in a table, or on a plant's Settings tab.")
        )
    rows = [[each.name, f"{each.plants:,}", shared(each)] for each in types]
    return panel("Types", table(["Type", "Plants", "Shared classes"], rows, numeric=(1,)), flush=True)
