"""Adding a plant from files: the place to drop them, and the preview of how they were understood."""

from collections.abc import Mapping
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.importing import read_options
from plantwatch.components.importing.dropzone import dropzone
from plantwatch.components.shared.formats import count, duration, number, percent, zone_name
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    field,
    grid,
    hint,
    link_button,
    notice,
    page_header,
    panel,
    row,
    stack,
    stat,
    table,
)
from plantwatch.core.samples import MOST_TAGS
from plantwatch.core.store.schema import Job, Plant
from plantwatch.core.tables.limits import MAX_BYTES

NEW_PLANT = "upload-new-plant"
NEW_RECORDING = "upload-new-recording"
JOB = "upload-job"
NAME = "upload-name"
READ_AGAIN = "upload-read-again"
IMPORT = "upload-import"

STEPS = ("Upload an export", "Check how it is read", "Label a good stretch", "Backtest")
TAGS_SHOWN = 200
FINDINGS_SHOWN = 60


def steps(current: int) -> html.Ol:
    """The way from a file to an answer. `current` counts from 1."""
    items = [
        html.Li(title, **attributes(aria_current="step" if place == current else None))
        for place, title in enumerate(STEPS, 1)
    ]
    return html.Ol(items, className="data-steps")


def new_plant(*, is_admin: bool) -> html.Div:
    formats = (
        "CSV and other delimited text, Excel or Parquet, with or without labels. Several files are joined. "
        f"Up to {MAX_BYTES / 2**30:g} GiB and {MOST_TAGS:,} tags."
    )
    live = _other_way(
        "Connect to live data",
        "Read tags from a historian, with their past, or over OPC UA or MQTT.",
        "/plants/new/live",
    )
    whole = _other_way(
        "Import a plant", "One that Plantwatch has exported, or a public data set.", "/plants/new/import"
    )
    many = _other_way("Add many plants", "Similar ones, from a table of their tags.", "/fleet")
    return _narrow(
        page_header("Add a plant", "See whether Plantwatch would have caught a trip that you remember."),
        steps(1),
        dropzone(NEW_PLANT, "Drop an export from your historian here", formats),
        grid(is_admin and live, whole, many, least_rem=14),
    )


def waiting(job: Job, progress: Any) -> html.Div:
    return _narrow(page_header(_title(job)), panel(None, progress))


def stopped(job: Job, back: str) -> html.Div:
    """A reading or an import that failed or was cancelled."""
    cause = "It was cancelled." if job.state == "cancelled" else job.error
    words = [html.Strong(f"{job.title} did not finish. "), f"{cause} Nothing was stored."]
    return _narrow(
        page_header(_title(job)), notice(words, "problem"), row(link_button("Go back", back, "primary"))
    )


def gone(job: Job, plant: Plant | None, start: str) -> html.Div:
    """A preview whose files are no longer kept, as after Back. `plant` has taken them."""
    said, actions = notice("These files are no longer kept."), []
    if plant:
        said = notice(f"These files have been imported into {plant.name}.", "done")
        actions = [link_button("Open its data", f"/plants/{plant.id}/data", "primary")]
    return _narrow(page_header(_title(job)), said, row(*actions, link_button("Choose other files", start)))


def preview(job: Job, title: str, plant: Plant | None) -> list[Any]:
    found, chosen = job.result, job.params["options"]
    needed = found.get("option") if found.get("option") in read_options.LABELS else None
    back = link_button("Choose other files", f"/plants/{plant.id}/data" if plant else "/plants/new")

    def controls(names: Mapping[str, str]) -> html.Div:
        return grid([read_options.control(n, chosen, found) for n in names if n != needed], least_rem=12)

    name = field(
        "Name of the recording" if plant else "Name of the plant",
        dbc.Input(id=NAME, value=job.params["name"]),
    )
    if "problem" in found:
        settle = read_options.control(needed, chosen, found) if needed else None
        again = button("Read again", READ_AGAIN, "primary")
        advice = None if needed else hint("If the file itself is right, correct how it is read.")
        outcome = panel(
            "This cannot be imported yet",
            notice(found["problem"], "problem"),
            advice,
            row(settle, again),
            html.Div(name, hidden=True),
        )
    else:
        again = None
        go = button(f"Import into {plant.name}" if plant else "Import", IMPORT, "primary", "arrow-right")
        outcome = panel(title, _totals(found), html.Div(row(name, go), className="data-import"))
    more = html.Details(
        [html.Summary("More options"), controls(read_options.MORE)],
        open=any(name in chosen for name in read_options.MORE) or ("problem" in found and not needed),
    )
    form = panel(
        "How it is read",
        controls(read_options.MAIN),
        more,
        read_options.zones(),
        actions=None if again else button("Read again", READ_AGAIN),
    )
    details = [_findings(found["findings"]), _tags(found)] if "tags" in found else None
    return [
        page_header(_title(job), "Check that this is what the file holds, and correct what is not.", back),
        None if plant else steps(2),
        html.Div([stack(outcome, details), stack(form)], className="data-preview"),
        dcc.Store(JOB, data=job.id),
    ]


def _title(job: Job) -> str:
    return "Add a recording" if job.plant_id else "Add a plant"


def _narrow(*content: Any) -> html.Div:
    return html.Div(stack(*content), className="data-narrow")


def _other_way(title: str, text: str, path: str) -> html.Section:
    return panel(None, hint(text), link_button(title, path, symbol="arrow-right"))


def _totals(found: Mapping[str, Any]) -> html.Div:
    labels = [f"{name} ({rows:,})" for name, rows in list(found["labels"].items())[:4]]
    times = [stat("Times", "None", "The rows keep the file's order")]
    if found["start"]:
        ends = (("From", found["start"]), ("To", found["end"]))
        times = [stat(title, at[:10], f"{at[11:19]} {zone_name(found['zone'])}") for title, at in ends]
    period = found["period_s"]
    return grid(
        stat(
            "Rows",
            f"{found['rows']:,}",
            period and f"one every {duration(period) if period >= 1 else f'{period:g} s'}",
        ),
        stat("Tags", f"{len(found['tags']):,}"),
        times,
        stat("Labels", f"{len(found['labels']) or 'None'}", ", ".join(labels) or "None are needed"),
        least_rem=8,
    )


def _findings(findings: list[dict[str, Any]]) -> html.Section:
    def line(finding: dict[str, Any]) -> list[Any]:
        option = finding["option"] if finding["option"] in read_options.LABELS else None
        change = option and html.Span(
            button("Change", look="quiet", title=read_options.LABELS[option]),
            **attributes(data_option=option),
        )
        return [
            html.Strong(finding["kind"].capitalize(), className="text-nowrap"),
            finding["message"],
            change,
        ]

    if not findings:
        return panel("Findings", hint("Nothing was assumed or left out, and no gap or bad cell was found."))
    rest = len(findings) - FINDINGS_SHOWN
    lines = [*map(line, findings[:FINDINGS_SHOWN]), *([["", f"And {rest:,} more.", ""]] if rest > 0 else [])]
    return panel("Findings", table(["Kind", "What was found", ""], lines, numeric=(2,)), flush=True)


def _tags(found: Mapping[str, Any]) -> html.Section:
    tags = found["tags"]
    lines = [
        [
            tag["name"],
            tag["unit"],
            percent(tag["missing"] / found["rows"], 1) if tag["missing"] else "",
            *(number(tag[figure]) for figure in ("min", "mean", "max")),
        ]
        for tag in tags[:TAGS_SHOWN]
    ]
    title = "Tags" if len(tags) <= TAGS_SHOWN else f"The first {TAGS_SHOWN} of {count(len(tags), 'tag')}"
    columns = ["Tag", "Unit", "Missing", "Lowest", "Mean", "Highest"]
    return panel(title, table(columns, lines, numeric=(2, 3, 4, 5)), flush=True)
