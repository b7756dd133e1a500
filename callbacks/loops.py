"""The Loops page."""

from functools import partial
from typing import Any

from dash import ALL, Input, State

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, go_to, reload_page, toast
from plantwatch.callbacks.shared.routing import PLANT_ID, query
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.loops import controller
from plantwatch.components.loops import loops as view
from plantwatch.components.monitor.controls import FORWARD_ROWS
from plantwatch.components.shared.badges import mode_badge
from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import empty_state, hint, notice, panel, row
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.live.status import kind_of
from plantwatch.core.service.loops import loops
from plantwatch.core.service.loops.controller_checks import check_controller
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import STALE, STOPPED
from plantwatch.core.service.plants.described_loops import Loop, described
from plantwatch.core.store.schema import Plant


def register(site: Site) -> None:
    workspace, monitoring = site.service.workspace, site.service.monitoring

    @site.plant_tab("/loops", "Loops", role="viewer", order=50)
    def page(plant: Plant) -> Any:
        snapshot, recordings = monitoring.snapshot(plant.id), plants.recordings(workspace, plant.id)
        own = view.layout(
            plant, described(plant), recordings, ranking.view(plant.id), may_edit=allowed("expert")
        )
        if chosen := query().get("loop"):
            return [_evidence(site, plant, chosen), own]
        if plant.classifier != "cascade":
            return [own, live.view(plant.id) if snapshot else None]
        offers = None
        if snapshot and snapshot.scenarios:
            forward_s = FORWARD_ROWS * plant.period_s
            offers = controller.injections(snapshot.scenarios, forward_s, may_inject=allowed("operator"))
        return [offers, live.view(plant.id), own]

    @site.poll("loops-live", role="viewer")
    def live(plant_id: int) -> Any:
        snapshot, now = monitoring.snapshot(plant_id), workspace.clock()
        if snapshot is None or (found := check_controller(workspace, snapshot)) is None:
            text = "The cascade and the indices need a model, and live data or a replay."
            return panel(None, empty_state("Nothing is being judged yet", text, symbol="hourglass-split"))
        if (state := snapshot.state(now)) in (STALE, STOPPED):
            return notice(f"The plant is {state}, so its controller cannot be judged.", "problem")
        source = row(mode_badge(snapshot.mode), hint(moment(found.times[-1], snapshot.plant.zone)))
        return controller.layout(snapshot.plant, found, partial(_naming, snapshot), source)

    @site.poll("loops-ranking", role="viewer", every_s=1)
    def ranking(plant_id: int) -> Any:
        job = next(iter(jobs.recent(workspace, plant_id, ("loops",), 1)), None)
        if job and job.state in jobs.UNFINISHED:
            return job_progress(
                job.id, job.title, job.state, job.done, job.step, may_cancel=allowed("expert")
            )
        if job and job.state == "failed":
            return job_failure(job.title, job.error)
        return view.ranking(workspace.store.get(Plant, plant_id), loops.latest(workspace, plant_id))

    @site.callback(Input({"type": controller.INJECT, "scenario": ALL}, "n_clicks"), PLANT_ID, role="operator")
    def inject(_clicks: list[int], plant_id: int) -> None:
        scenario = clicked()["scenario"]
        monitoring.stream(plant_id).inject(scenario)
        toast(f"Injected: {scenario}. It takes a few minutes of plant time to show.")

    @site.callback(Input(controller.FORWARD, "n_clicks"), PLANT_ID, role="operator")
    def forward(_clicks: int, plant_id: int) -> None:
        monitoring.stream(plant_id).skip(FORWARD_ROWS)

    @site.callback(
        Input(view.ADD, "n_clicks"),
        *(State(control, "value") for control in (view.NAME, view.PV, view.OP, view.SP)),
        PLANT_ID,
        role="expert",
    )
    def add(_clicks: int, name: str | None, pv: str | None, op: str | None, sp: str, plant_id: int) -> None:
        loops.add(workspace, actor(), plant_id, Loop(name or "", int(pv or 0), int(op or 0), int(sp) or None))
        reload_page()

    @site.callback(Input({"type": view.REMOVE, "loop": ALL}, "n_clicks"), PLANT_ID, role="expert")
    def remove(_clicks: list[int], plant_id: int) -> None:
        loops.remove(workspace, actor(), plant_id, bytes.fromhex(clicked()["loop"]).decode())
        reload_page()

    @site.callback(
        Input(view.ASSESS, "n_clicks"),
        State(view.RECORDING, "value"),
        State(view.SPAN, "value"),
        PLANT_ID,
        role="expert",
    )
    def assess(_clicks: int, recording_id: str, last_s: str, plant_id: int) -> None:
        loops.start(workspace, actor(), plant_id, int(recording_id), float(last_s))
        go_to(f"/plants/{plant_id}/loops")
        ranking.refresh()


def _evidence(site: Site, plant: Plant, place: str) -> Any:
    workspace = site.service.workspace
    ranking = loops.latest(workspace, plant.id)
    ranked = next((each for each in ranking.loops if str(each.place) == place), None) if ranking else None
    if ranking is None or ranked is None:
        return notice("That loop is not in the latest assessment.", "problem")
    return view.evidence(
        plant, ranking.recording, ranked, loops.shown_rows(workspace, ranking.recording, ranked)
    )


def _naming(snapshot: Snapshot, label: str) -> tuple[str, str]:
    known, model = snapshot.catalogue, snapshot.model
    name = known.name(model.class_ids[label]) if model and label in model.class_ids else label
    return kind_of(known, name), name
