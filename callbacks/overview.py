"""The Overview, and the route that keeps its cards up to date."""

from dataclasses import asdict
from typing import Any

from dash import Input, Output

from plantwatch.callbacks.monitor.feed import SHOWN_ROWS
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, go_to
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import overview
from plantwatch.components.shared.formats import count, percent
from plantwatch.core.service.demos import example_plant
from plantwatch.core.service.jobs.jobs import JobStatus
from plantwatch.core.service.live import status
from plantwatch.core.service.live.events import telling_tags
from plantwatch.core.service.live.glance import glance
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants.classes import Catalogue, catalogue
from plantwatch.core.service.recordings import novelty
from plantwatch.core.service.review import review
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import SHIFTED
from plantwatch.core.store.schema import Plant

LISTED_EVENTS = 8


def register(site: Site) -> None:
    workspace, monitoring = site.service.workspace, site.service.monitoring

    @site.page("/", "Overview", role="viewer", order=0)
    def page() -> Any:
        has_example = any(plant.name == example_plant.TITLE for plant in monitoring.plants.values())
        return overview.layout(events.view(), is_admin=allowed("admin"), has_example=has_example)

    @site.callback(
        Input(overview.EXAMPLE, "n_clicks"),
        role="admin",
        running=[(Output(overview.EXAMPLE, "disabled"), True, False)],
    )
    def add_example(_clicks: int) -> None:
        clicked()
        go_to(f"/plants/{example_plant.add(workspace, actor())}/data")

    @site.poll("overview-events", role="viewer", every_s=4)
    def events() -> Any:
        plants = monitoring.plants
        latest = [
            event for event in status.latest_events(workspace, LISTED_EVENTS) if event.plant_id in plants
        ]
        known = {
            plant_id: catalogue(workspace, plant_id) for plant_id in {event.plant_id for event in latest}
        }
        return overview.event_table(
            [(event, plants[event.plant_id], known[event.plant_id]) for event in latest]
        )

    @site.route(overview.SOURCE, role="viewer")
    def cards() -> list[dict[str, Any]]:
        waiting, jobs = review.count_open_cards(workspace), status.running_jobs(workspace)
        return [
            {
                "cards": waiting.get(plant.id, 0),
                **_card(workspace, monitoring, plant, jobs.get(plant.id)),
            }
            for plant in monitoring.plants.values()
        ]

    site.on_show("overview.follow", overview.SETUP)


def _card(
    workspace: Workspace, monitoring: Monitoring, plant: Plant, job: JobStatus | None
) -> dict[str, Any]:
    snapshot = monitoring.snapshot(plant.id)
    problems = status.problems(monitoring, plant.id, snapshot)
    note = f"{job.title} · {percent(job.done)}" if job else count(len(plant.tags), "tag")
    card = {"id": plant.id, "name": plant.name, "note": note, "trouble": " ".join(problems)}
    if snapshot:
        return card | _running(snapshot, workspace.clock())
    if not plant.is_fed:
        last = novelty.last_glance(workspace, plant)
        return (
            card
            | {"state": ["stopped", "no live source"]}
            | (overview.glance_fields(plant, *last) if last else {})
        )
    return card | {
        "state": ["bad data", "not running"]
        if problems
        else ["waiting", "waiting for a model" if plant.demo else "starting"]
    }


def _badge(known: Catalogue, label: str, lead: str = "") -> list[str]:
    """A kind and its words. Process data cannot prove an attack."""
    kind = status.kind_of(known, label)
    return [kind, f"{lead}consistent with {label}" if kind == "attack" else lead + label]


def _running(snapshot: Snapshot, now: float) -> dict[str, Any]:
    known, state = snapshot.catalogue, status.steady_state(snapshot, now)
    event, cause = None, status.gravest(snapshot) if snapshot.open else snapshot.shift
    if snapshot.open:
        more = f"{len(snapshot.open)} open events: " if snapshot.open[1:] else "Open event: "
        event = _badge(known, known.name(status.gravest(snapshot).class_id), more)
    return {
        "mode": snapshot.mode,
        "state": _badge(known, state),
        "event": event,
        "shift": snapshot.shift and [SHIFTED, f"Shift: {telling_tags(snapshot.plant, snapshot.shift)}"],
        "freshness": asdict(status.freshness(snapshot, now)),
        "band": status.recent_kinds(snapshot, SHOWN_ROWS),
        **overview.glance_fields(
            snapshot.plant, glance(snapshot.plant, snapshot.model, snapshot.buffer, cause)
        ),
    }
