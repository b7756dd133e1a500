"""Writes tests/store/format-NNNN for the last migration. Run in tests/: python -m support.new_format"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic.script import ScriptDirectory

from plantwatch.core.service.configuring.plant_settings import set_group
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.site import accounts
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import migration_config
from support.files import FIRST
from support.live import add_live_pump, live_service, run
from support.plants import Clock, add_pump, advance, by_hand, events_of, pump_rows, run_jobs


def add_pump_from_a_file(workspace):
    """As in the first format: one event has been named and learned, and another is under review."""
    block = pump_rows(1400, [(700, 800)])
    block.values[1100:1200, 1] -= 0.8
    add_pump(workspace, block, normal_rows=600)
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(1, 1), 1400)
    named = Description("Low flow", "fault", "Check the strainer.")
    review.give_verdict(workspace, "admin", 1, [Pick(1)], named)
    run_jobs(workspace)


def add_leaking_pump(workspace):
    """A live plant, stopped during a leak that has been named and whose alarm has been acknowledged."""
    plant_id = add_live_pump(workspace, "Leaking pump", trained=True)
    with live_service(workspace) as service:
        run(service, 100)
        service.monitoring.streams[plant_id].source.flow_drop = 8
        run(service, 100, 25)
        (event,) = events_of(workspace, plant_id)
        review.give_verdict(workspace, "admin", plant_id, [Pick(event.id)], Description("Leak", "fault"))
        run_jobs(workspace)
        run(service, 50, 25)
        service.alarms.acknowledge("admin", service.alarms.board.live[0].call)


def add_to_fleet(workspace):
    """The leaking pump shares its leak with a third one."""
    for plant_id in (
        2,
        add_pump(workspace, pump_rows(900, [(700, 800)], seed=3), "Twin", normal_rows=600)[0],
    ):
        set_group(workspace, "admin", plant_id, "North", "Feed pump")


def write():
    target = FIRST.with_name(f"format-{ScriptDirectory.from_config(migration_config()).get_current_head()}")
    target.mkdir()  # one that exists is never written again
    with TemporaryDirectory() as folder:
        with Workspace(folder, Clock()) as workspace:
            accounts.add_user(workspace, "admin", "admin", "admin", "later format")
            add_pump_from_a_file(workspace)
            add_leaking_pump(workspace)
            add_to_fleet(workspace)
            export_plant(workspace, "admin", 1, target / "plant.zip")
            export_plant(workspace, "admin", 2, target / "live-plant.zip")
        for name in ("database", "models"):
            shutil.copytree(Path(folder) / name, target / "workspace" / name)


if __name__ == "__main__":
    write()
