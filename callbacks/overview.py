"""The Overview, and the route that keeps its cards up to date."""

from typing import Any

from dash import Input, Output
from flask import request

from plantwatch.callbacks.monitor.feed import SHOWN_ROWS
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, go_to
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import overview
from plantwatch.components.shared.event import diagnosis_words
from plantwatch.components.shared.formats import count, percent
from plantwatch.core.service.demos import example_plant
from plantwatch.core.service.jobs.jobs import JobStatus
from plantwatch.core.service.live import status
from plantwatch.core.service.live.events import telling_tags
from plantwatch.core.service.live.glance import glance
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants.classes import PRIORITIES, Catalogue, catalogue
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
        return overview.layout(
            events.view(), is_admin=allowed("admin"), is_expert=allowed("expert"), has_example=has_example
        )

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
        """Every plant's state, and what a card shows besides for those in `cards`."""
        plants, now = monitoring.plants, workspace.clock()
        asked = request.args.getlist("cards", int)[: overview.MOST_CARDS]
        drawn = plants.keys() if len(plants) <= overview.MOST_CARDS else set(asked)
        waiting, jobs = review.count_open_cards(workspace), status.running_jobs(workspace)
        found = []
        for plant in plants.values():
            snapshot = monitoring.snapshot(plant.id)
            found.append({"cards": waiting.get(plant.id, 0), **_state(monitoring, plant, snapshot, now)})
            if plant.id in drawn:
                found[-1] |= _details(workspace, plant, snapshot, jobs.get(plant.id))
        return found

    site.on_show("overview.follow", overview.SETUP)


def _state(monitoring: Monitoring, plant: Plant, snapshot: Snapshot | None, now: float) -> dict[str, Any]:
    problems = status.problems(monitoring, plant.id, snapshot)
    own = {"id": plant.id, "name": plant.name, "area": plant.area, "type": plant.type}
    own["trouble"] = " ".join(problems)
    if snapshot:
        return own | _running(snapshot, now)
    if not plant.is_fed:
        return own | {"state": ["stopped", "no live source"]}
    return own | {"state": ["bad data", "not running"] if problems else ["waiting", "starting"]}


def _badge(known: Catalogue, label: str, lead: str = "", learned_on: str | None = None) -> list[str]:
    """A kind and its words."""
    kind = status.kind_of(known, label)
    return [kind, lead + diagnosis_words(kind, label, learned_on)]


def _running(snapshot: Snapshot, now: float) -> dict[str, Any]:
    known, event, priority = snapshot.catalogue, None, 0
    if snapshot.open:
        gravest = status.gravest(snapshot)
        more = f"{len(snapshot.open)} open events: " if snapshot.open[1:] else "Open event: "
        event = _badge(known, known.name(gravest.class_id), more, gravest.learned_on)
        named = (known[each.class_id] for each in snapshot.open if each.class_id)
        priority = max((1 + PRIORITIES.index(state.priority) for state in named), default=0)
    return {
        "mode": snapshot.mode,
        "state": _badge(known, status.steady_state(snapshot, now)),
        "event": event,
        "priority": priority,
        "shift": snapshot.shift and [SHIFTED, f"Shift: {telling_tags(snapshot.plant, snapshot.shift)}"],
        "freshness": vars(status.freshness(snapshot, now)),
    }


def _details(
    workspace: Workspace, plant: Plant, snapshot: Snapshot | None, job: JobStatus | None
) -> dict[str, Any]:
    about = " · ".join(filter(None, [plant.type, count(len(plant.tags), "tag")]))
    details: dict[str, Any] = {"note": f"{job.title} · {percent(job.done)}" if job else about}
    if snapshot:
        cause = status.gravest(snapshot) if snapshot.open else snapshot.shift
        seen = glance(snapshot.plant, snapshot.model, snapshot.buffer, cause)
        details["band"] = status.recent_kinds(snapshot, SHOWN_ROWS)
        return details | overview.glance_fields(snapshot.plant, seen)
    last = None if plant.is_fed else novelty.last_glance(workspace, plant)
    return details | (overview.glance_fields(plant, *last) if last else {})
