from sqlalchemy import select

from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.plants import all_plants, recordings
from plantwatch.core.store.schema import Recording
from support.plants import add_pump, advance, by_hand, pump_rows, run_jobs


def test_a_plant_that_has_a_demos_name_keeps_it(workspace):
    add_pump(workspace, pump_rows(10), "Two tanks")
    demos.add_once(workspace)
    assert [(plant.name, plant.demo) for plant in all_plants(workspace)][:2] == [
        ("Two tanks", None),
        ("Two tanks (2)", "two-tank"),
    ]


def test_a_demo_runs_unjudged_until_its_first_model_and_then_starts_afresh(any_workspace):
    workspace = any_workspace
    with workspace.store.change("test", "add plant") as (db, _):
        plant_id = demos.add_demo(db, workspace, "test", "two-tank").id

    def labels_of_the_run(service):
        advance(service, service.monitoring.stream(plant_id), 1)
        return set(service.monitoring.snapshot(plant_id).buffer.label)

    for _start in range(2):
        with by_hand(workspace) as service:
            assert labels_of_the_run(service) == {"not monitored"}
            assert recordings(workspace, plant_id) == []
    with by_hand(workspace) as service:
        assert labels_of_the_run(service) == {"not monitored"}
        assert [job.error for job in run_jobs(workspace)] == [None, None]
        service.monitoring.refresh()
        assert labels_of_the_run(service) == {"normal"}
        assert service.outages == [] and not service.lost_rows
    with workspace.store.read() as db:
        (run,) = db.scalars(select(Recording).where(Recording.kind == "simulation"))
    assert (run.name, run.start) == ("Simulation 1", workspace.clock() - demos.WARM_ROWS)
