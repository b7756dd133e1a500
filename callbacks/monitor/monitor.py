"""The Monitor page, and the parts of it that Dash keeps up to date."""

from typing import Any

from dash import Input

from plantwatch.callbacks.monitor.feed import MOST_TRENDS, SHOWN_ROWS, matrix_classes, page_key
from plantwatch.callbacks.shared.access import allowed, refusal
from plantwatch.callbacks.shared.routing import query
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.alarms.alarms import BANNER
from plantwatch.components.monitor import controls, diagnosis, monitor
from plantwatch.components.shared import frame
from plantwatch.components.shared.figures import confusion_matrix
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import button, dialog, empty_state, link_button, notice, panel
from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live import status
from plantwatch.core.service.plants import demos, plants
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.review import review
from plantwatch.core.service.service import Service
from plantwatch.core.store.schema import Event, Plant

UNPROMPTED_S = 20
"""The feed says when a part has changed, so polling is only a safety net."""
LISTED_EVENTS = 20
LEAD_IN_ROWS = 20


def register(site: Site) -> None:
    service, workspace, monitoring = site.service, site.service.workspace, site.service.monitoring

    @site.plant_tab("", "Monitor", role="viewer", order=0)
    def page(plant: Plant) -> Any:
        if "replay" in query() or "event" in query():
            _start_replay(service, plant, query())
            return frame.redirect(f"/plants/{plant.id}?feed=replay")
        snapshot = monitoring.snapshot(plant.id, query().get("feed") == "replay")
        if snapshot is None:
            is_starting = plant.id not in monitoring.plants
            return (starting if is_starting else idle).view(plant.id)
        replay, may_drive = snapshot.mode == "replay", allowed("operator")
        chooser = dialog(button("Replay…", symbol="clock-history"), "Replay", replays.view(plant.id))
        other = monitoring.snapshot(plant.id, not replay)
        if snapshot.mode == "simulation":
            names = demos.renamed(plant, snapshot.catalogue)
            side = controls.injections(dict(snapshot.scenarios), names, not may_drive)
        else:
            side = panel("Latest events", events.view(plant.id), flush=True, name="monitor-side")
        cost = controls.budget_cost(snapshot, plant.false_events_per_week)
        parts = {"diagnosis": [diagnosed], "matrix": [matrix], "events": [events, replays]}
        parts["alarms"] = [site.polls[BANNER]]
        setup = {
            "plant": plant.id,
            "replay": replay,
            "page": page_key(snapshot),
            "parts": {name: {poll.name: poll.asked for poll in polls} for name, polls in parts.items()},
            "range": snapshot.replayed,
            "may_drive": may_drive,
            "most_trends": MOST_TRENDS,
            "stores": {"reload": frame.RELOAD, "seek": controls.SEEK},
        }
        return monitor.layout(
            snapshot.plant,
            setup,
            toolbar=controls.toolbar(
                snapshot,
                chooser if may_drive else None,
                other=other.mode if other and other.mode != snapshot.mode else None,
                may_drive=may_drive,
            ),
            diagnosis=[*diagnosis.headlines(), diagnosed.view(plant.id, replay)],
            window=controls.window_dialog(snapshot, cost) if allowed("expert") else None,
            side=side,
            matrix=matrix.view(plant.id, replay),
        )

    @site.poll("monitor-starting", role="viewer", every_s=0.2)
    def starting(plant_id: int) -> Any:
        """Until the monitoring has taken the plant up."""
        if plant_id in monitoring.plants:
            return monitor.arrived()
        workspace.store.get(Plant, plant_id)  # it may have been removed instead
        return monitor.waiting(empty_state("Starting", "It is not monitored yet.", symbol="hourglass-split"))

    @site.poll("monitor-idle", role="viewer")
    def idle(plant_id: int) -> Any:
        if monitoring.snapshot(plant_id, False):
            return monitor.arrived()
        return _without_stream(service, workspace.store.get(Plant, plant_id))

    @site.poll("monitor-diagnosed", role="viewer", every_s=UNPROMPTED_S)
    def diagnosed(plant_id: int, replay: bool) -> Any:
        if (snapshot := monitoring.snapshot(plant_id, replay)) is None:
            return None
        parts = diagnosis.details(
            snapshot,
            status.open_records(workspace, snapshot),
            status.problems(monitoring, plant_id, snapshot),
            review.count_open_cards(workspace).get(plant_id, 0),
            may_judge=allowed("expert"),
        )
        failure = None if snapshot.model else _failed_job(service, plant_id)
        return [*parts, failure, _unfinished_job(service, plant_id)]

    @site.poll("monitor-matrix", role="viewer", every_s=UNPROMPTED_S)
    def matrix(plant_id: int, replay: bool) -> Any:
        snapshot = monitoring.snapshot(plant_id, replay)
        if snapshot is None or not snapshot.confusion:
            return None
        true, said = matrix_classes(snapshot)
        return monitor.matrix_panel(confusion_matrix(true, [[0] * len(said)] * len(true), said))

    @site.poll("monitor-events", role="viewer", every_s=UNPROMPTED_S)
    def events(plant_id: int) -> Any:
        listed = status.latest_events(workspace, LISTED_EVENTS, plant_id)
        latest = [workspace.store.get(Event, event.id) for event in listed]  # with their evidence
        return diagnosis.event_list(
            workspace.store.get(Plant, plant_id), catalogue(workspace, plant_id), latest
        )

    @site.poll("monitor-replays", role="viewer", every_s=3 * UNPROMPTED_S)
    def replays(plant_id: int) -> Any:
        return _replay_chooser(service, workspace.store.get(Plant, plant_id))

    site.on_show("monitor.follow", monitor.SETUP, Input(monitor.TRENDS, "value"))
    site.on_show("monitor.reload", monitor.ARRIVED)


def _start_replay(service: Service, plant: Plant, asked: dict[str, str]) -> None:
    """As a link asks: ?event=<id>, or ?replay=<recording id> with an optional start and end."""
    if not allowed("operator"):
        raise InputError(refusal("operator"))
    try:
        record_id = int(asked.get("event") or asked["replay"])
        start, end = (float(asked[edge]) if edge in asked else None for edge in ("start", "end"))
    except (KeyError, ValueError):
        raise InputError("This link to a replay is damaged.") from None
    if "event" not in asked:
        service.monitoring.start_replay(plant.id, record_id, start, end)
        return
    event, margin_s = service.workspace.store.get(Event, record_id), SHOWN_ROWS * plant.period_s
    replay = service.monitoring.start_replay(
        plant.id, event.recording_id, event.start - margin_s, event.end + margin_s
    )
    replay.seek(event.start - LEAD_IN_ROWS * plant.period_s)


def _replay_chooser(service: Service, plant: Plant) -> Any:
    workspace = service.workspace
    latest = status.latest_events(workspace, LISTED_EVENTS, plant.id)
    return controls.replay_chooser(
        plant, catalogue(workspace, plant.id), plants.recordings(workspace, plant.id), latest
    )


def _unfinished_job(service: Service, plant_id: int) -> Any:
    unfinished = [
        job for job in jobs.recent(service.workspace, plant_id, limit=3) if job.state in jobs.UNFINISHED
    ]
    if not unfinished:
        return None
    job = unfinished[-1]
    return job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=allowed("expert"))


def _failed_job(service: Service, plant_id: int) -> Any:
    latest = next(iter(jobs.recent(service.workspace, plant_id, limit=1)), None)
    return job_failure(latest.title, latest.error) if latest and latest.state == "failed" else None


def _without_stream(service: Service, plant: Plant) -> Any:
    """A plant that has only stored data, or whose source could not be opened."""
    problems = [notice(text, "problem") for text in status.problems(service.monitoring, plant.id, None)]
    problems.append(_failed_job(service, plant.id))
    job = _unfinished_job(service, plant.id)
    lack = "Its live source is not running." if plant.is_fed else "This plant has no live source."
    words = empty_state(
        "Nothing is playing",
        f"{lack} Replay a recording to see what the model makes of it.",
        link_button("Add data", f"/plants/{plant.id}/data", symbol="upload"),
        symbol="clock-history",
    )
    return monitor.waiting(
        words, job, *problems, _replay_chooser(service, plant) if allowed("operator") else None
    )
