"""The demo plants, which data/demos/*.toml define."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from math import inf

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import BUILT_IN, Catalogue, Description, add_class
from plantwatch.core.service.plants.plants import add_plant, add_recording, unused_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.simulators.runs import simulator
from plantwatch.core.sources.simulation import Simulation
from plantwatch.core.store.database import SYSTEM, get_setting, put_setting
from plantwatch.core.store.schema import Plant, Recording

WARM_ROWS = 300
RETENTION_DAYS = 7.0
UNJUDGED_RUN = "Before the first model"


@dataclass(frozen=True)
class ControllerTags:
    """What the Loops page shows of a multivariable controller, by tag name."""

    set_points: dict[str, float]
    limits: dict[str, tuple[float, float]]
    prediction_errors: list[str]


@dataclass(frozen=True)
class Demo:
    title: str
    order: int
    speed: float
    classes: list[Description]
    """What it knows at first. Their names are those of its simulator's scenarios."""
    runs: str | None = None
    """The function that makes its training runs, as "module:name", if the usual ones will not do."""
    cascade: str | None = None
    """The function that builds its cascade, likewise, if that is its classifier."""
    controller: ControllerTags | None = None

    @property
    def classifier(self) -> str:
        return "cascade" if self.cascade else "network"


@cache
def definitions() -> dict[str, Demo]:
    """By the name of the simulated plant."""
    found = {}
    for file in (files("plantwatch") / "data" / "demos").iterdir():
        fields = tomllib.loads(file.read_text(encoding="utf-8"))
        fields["classes"] = [Description(**described) for described in fields["classes"]]
        if "controller" in fields:
            fields["controller"] = ControllerTags(**fields["controller"])
        found[file.name.removesuffix(".toml")] = Demo(**fields)
    return dict(sorted(found.items(), key=lambda item: item[1].order))


def add_once(workspace: Workspace) -> None:
    """Add the demo plants to a new workspace. Those that a user removes stay removed."""
    with workspace.store.read() as db:
        if get_setting(db, "demos added"):
            return
    with workspace.store.change(SYSTEM, "add demo plants") as (db, _):
        put_setting(db, "demos added", True)
        for name in definitions():
            add_demo(db, workspace, SYSTEM, name)


def add_demo(db: Session, workspace: Workspace, actor: str, name: str) -> Plant:
    """The plant, and the job that gives it a history and a model."""
    demo, simulated = definitions()[name], simulator(name)
    plant = add_plant(db, unused_name(db, demo.title), simulated.tags, simulated.period_s, "UTC")
    plant.demo, plant.retention_days = name, RETENTION_DAYS
    plant.classifier = demo.classifier
    put_setting(db, f"demo {name}", plant.id)
    for description in demo.classes:
        add_class(db, plant.id, description)
    queue_history(db, workspace, actor, plant.id)
    return plant


def queue_history(db: Session, workspace: Workspace, actor: str, plant_id: int) -> None:
    jobs.enqueue(db, workspace, actor, "demo", "Simulating the first training runs", plant_id)


def find(db: Session, name: str) -> Plant | None:
    """The demo plant itself, unless it was removed. A copy from an archive is the user's own."""
    plant = db.get(Plant, get_setting(db, f"demo {name}", 0))
    return plant if plant and plant.demo == name else None


def renamed(plant: Plant, known: Catalogue) -> dict[str, str]:
    """The present name of each class that a demo began with, by its scenario."""
    first = definitions()[plant.demo].classes if plant.demo else []
    own = (state for state in known.by_id.values() if state.name not in BUILT_IN)
    return {described.name: known.name(state.id) for described, state in zip(first, own, strict=False)}


def launch(workspace: Workspace, plant: Plant) -> tuple[Simulation, Recording]:
    """Start a demo plant's next run. Its clock never goes back, although fast-forwarding puts it ahead.

    A run without a model is only to be looked at. It is not listed or counted, and the next one erases it.
    """
    name, own = str(plant.demo), (Recording.plant_id == plant.id, Recording.kind == "simulation")
    with workspace.store.write() as db:
        db.execute(delete(Recording).where(*own, Recording.name == UNJUDGED_RUN, ~Recording.ready))
        earlier = select(func.count(), func.max(Recording.end)).where(*own, Recording.ready)
        runs, end = db.execute(earlier).one()
        recording = add_recording(db, plant.id, f"Simulation {runs + 1}", "simulation")
        if not plant.model_id:
            recording.name, recording.ready = UNJUDGED_RUN, False
    start = max(round(workspace.clock()) - WARM_ROWS * plant.period_s, (end or -inf) + plant.period_s)
    source = Simulation(simulator(name, seed=runs + 1), start, definitions()[name].speed, seed=runs)
    source.pace.skip(WARM_ROWS)
    return source, recording
