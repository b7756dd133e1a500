"""The Experiments page: a paper's experiments rerun, with our figures beside the printed ones."""

from typing import Any

from dash import html

from plantwatch.components.shared.figures import chart, confusion_matrix, graph
from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.widgets import (
    button,
    confirm,
    empty_state,
    grid,
    hint,
    link_button,
    page_header,
    panel,
    row,
    stack,
    table,
)
from plantwatch.core.experiments.results import Json
from plantwatch.core.service.experiments.experiments import PAPERS
from plantwatch.core.store.schema import Job

START = "experiments-start"

ABOUT = {
    "paper1": "The Diamond set and the two tanks: outliers or a new class, scores after learning, and ten "
    "other classifiers. The quick budget takes under a minute.",
    "paper2": "The reactor under predictive control: three learners as one model and as a cascade, on the "
    "paper's shuffled split and on fresh runs. The quick budget takes several minutes.",
}


def layout(paper: str, status: Any, outcome: Any, *, may_run: bool) -> list[Any]:
    papers = [
        link_button(title, f"/experiments?paper={key}", "primary" if key == paper else "plain")
        for key, title in PAPERS.items()
    ]
    quick, full = ({"type": START, "paper": paper, "budget": budget} for budget in ("quick", "full"))
    warning = "It repeats and searches as the paper does. For paper 2 that takes hours. Monitoring goes on."
    starts = row(
        confirm("Full budget", full, "Run with the full budget?", warning, "primary", disabled=not may_run),
        button("Run", quick, "primary", "play-fill", disabled=not may_run),
    )
    return [
        page_header("Experiments", "The two papers rerun, with our figures beside the printed ones.", papers),
        panel(PAPERS[paper], html.Div(ABOUT[paper]), status, actions=starts),
        outcome,
    ]


def outcome(job: Job | None) -> Any:
    if job is None:
        return panel(
            None,
            empty_state(
                "Not run here yet", "The results appear here once an expert has pressed Run.", symbol="cpu"
            ),
        )
    finished = hint(f"{job.title}. Run by {job.actor}, finished {moment(job.finished_at)}.")
    notes = panel("Notes", html.Ul([html.Li(note) for note in job.result["notes"]], className="pw-prose"))
    return stack(finished, [_section(section) for section in job.result["sections"]], notes)


def _section(section: Json) -> html.Section:
    tables = [_titled(shown, _table(shown)) for shown in section["tables"]]
    matrices = [_titled(m, confusion_matrix(m["classes"], m["values"])) for m in section["matrices"]]
    charts = [
        _titled(c, graph(chart(c["kind"], c["series"], c["x_title"], c["y_title"]), c["title"], 300))
        for c in section["charts"]
    ]
    lines = [matrices, charts] if len(matrices) > 1 else [matrices + charts]
    figures = [grid(line, least_rem=24) for line in lines if line]
    return panel(section["title"], stack(html.P(section["text"], className="pw-prose"), tables, figures))


def _table(shown: Json) -> html.Div:
    columns = enumerate(zip(*shown["rows"], strict=True))
    numeric = [place for place, cells in columns if any(isinstance(cell, int | float) for cell in cells)]
    return table(shown["columns"], shown["rows"], numeric)


def _titled(shown: Json, content: Any) -> html.Div:
    return html.Div([html.H3(shown["title"]), content], className="pw-exhibit")
