"""The page that Find similar leads to: ?event=<id>, or ?recording=<id>&start=<s>&end=<s>, and &tags=<ids>."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

from dash import ALL, Input, Output, State, set_props
from dash.exceptions import PreventUpdate

from plantwatch.callbacks.shared import retraining
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, go_to, toast
from plantwatch.callbacks.shared.routing import PLANT_ID, in_plant, query
from plantwatch.callbacks.shared.site import PLANT_PATH, Site
from plantwatch.components.data import labelling
from plantwatch.components.data import similar as page
from plantwatch.components.shared import frame
from plantwatch.components.shared.formats import count
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import notice, panel
from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings import similar
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.store.schema import Plant

_TICKS = {"type": page.TICK, "case": ALL}
_JOB = State(page.JOB, "data"), PLANT_ID


def register(site: Site) -> None:
    workspace = site.service.workspace
    training = retraining.status(site, "similar-training")

    def answered(job_id: int, plant_id: int) -> tuple[Plant, similar.Likenesses]:
        plant = workspace.store.get(Plant, plant_id)
        if (alike := similar.result(workspace, plant, job_id)) is None:
            raise InputError("The search has not ended yet.")
        return plant, alike

    def listed(job_id: int, plant_id: int) -> Any:
        plant, alike = answered(job_id, plant_id)
        known, status = catalogue(workspace, plant_id), training.view(plant_id)
        return page.results(plant, known, alike, status, may_edit=allowed("expert"))

    @site.page(f"{PLANT_PATH}/similar", "Find similar", role="viewer")
    def similar_page(plant_id: int) -> Any:
        plant, asked = workspace.store.get(Plant, plant_id), query()
        try:
            tag_ids = [int(tag_id) for tag_id in asked.get("tags", "").split(",") if tag_id]
            event_id = int(asked.get("event", 0))
            sought = event_id or TimeRange(
                int(asked["recording"]), float(asked["start"]), float(asked["end"])
            )
        except (KeyError, ValueError):
            raise InputError("This link to a search is damaged.") from None
        sought = similar.onset_of(workspace, plant, sought) if isinstance(sought, int) else sought
        job_id = similar.start(workspace, actor(), plant, sought, tag_ids)
        return in_plant(site, plant, page.layout(plant, job_id, tag_ids, progress.view(job_id)))

    @site.poll("similar-progress", role="viewer", every_s=0.5)
    def progress(job_id: int) -> Any:
        job = jobs.status(workspace, job_id)
        if job.state in jobs.UNFINISHED:
            bar = job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=allowed("expert"))
            return panel(None, bar)
        if job.state == "cancelled":
            return notice("The search was cancelled. Load the page again to repeat it.")
        return job_failure("The search", job.error) if job.error else None

    @site.callback(
        Output(page.RESULTS, "children"),
        Output(page.SHOWN, "data"),
        progress.changed,
        State(page.SHOWN, "data"),
        *_JOB,
        role="viewer",
        prevent_initial_call=False,
    )
    def show(_progress: str, is_shown: bool, job_id: int, plant_id: int) -> tuple[Any, bool]:
        """Once only. The progress may hear of the end later, and drawing again would clear the ticks."""
        if is_shown or jobs.status(workspace, job_id).state != "done":
            raise PreventUpdate
        return listed(job_id, plant_id), True

    @site.callback(
        Input(page.AGAIN, "n_clicks"),
        State(page.TAGS, "value"),
        State(frame.LOCATION, "search"),
        PLANT_ID,
        role="viewer",
    )
    def choose_tags(_clicks: int, tag_ids: list[int], search: str, plant_id: int) -> None:
        asked = dict(parse_qsl(search.removeprefix("?"))) | {"tags": ",".join(map(str, tag_ids))}
        go_to(f"/plants/{plant_id}/similar?{urlencode(asked)}")

    @site.callback(Output(_TICKS, "value"), Input(page.LEAST, "value"), *_JOB, role="viewer")
    def tick_the_best(least: str, *job: int) -> list[bool]:
        return [
            each.score is None or round(each.score, 2) >= float(least) for each in answered(*job)[1].found
        ]

    @site.callback(
        Output(page.CHART, "figure"),
        Output(page.LABEL, "children"),
        Input(_TICKS, "value"),
        Input(page.LEVELLED, "value"),
        *_JOB,
        role="viewer",
        prevent_initial_call=False,
    )
    def draw(ticks: list[bool], levelled: bool, *job: int) -> tuple[Any, str]:
        plant, alike = answered(*job)
        tags = page.drawn_tags(alike)
        windows = {
            n: similar.window(workspace, plant, tags, alike.found[n]) for n in page.drawn_cases(alike, ticks)
        }
        return page.overlay(plant, alike, tags, windows, ticks, levelled=levelled), page.label_words(
            sum(ticks)
        )

    @site.callback(
        Input(page.LABEL, "n_clicks"),
        State(_TICKS, "value"),
        State(page.SEEN, "data"),
        State(labelling.CLASS, "value"),
        State(labelling.NAME, "value"),
        *_JOB,
        role="expert",
    )
    def label(_clicks: int, ticks: list[bool], seen: list[Any], choice: str, name: str, *job: int) -> None:
        clicked()
        plant, alike = answered(*job)
        if len(alike.found) != len(seen):
            raise InputError("A recording has been removed meanwhile. Load the page again.")
        cases = zip(alike.found, seen, ticks, strict=True)
        ticked = [Pick(*event) if event else each.where for each, event, tick in cases if tick]
        answer = labelling.answer_in(choice, name)

        def change(confirmed: Confirmed) -> None:
            similar.label(workspace, actor(), plant.id, ticked, answer, confirmed)
            toast(f"{count(len(ticked), 'case')} labelled.")
            set_props(page.RESULTS, {"children": listed(*job)})

        attempt(change)
