from plantwatch.core.service.alarms import journal
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.store.schema import Plant
from support.broker import free_port
from support.live import add_live_pump, add_trouble, live_service, run, sight
from support.plants import START, events_of, run_jobs


def test_an_archive_carries_the_journal_and_the_imported_plant_has_no_standing_alarm(any_workspace, tmp_path):
    add_live_pump(any_workspace, trained=True)
    with live_service(any_workspace) as service:
        run(service, 3)
        sight(service, 1, add_trouble(any_workspace, 1, "Leak"), START + 1)
        run(service, 3)
        service.alarms.shelve("olga", service.alarms.board.live[0].alarm_id, 900, "Fitter on the way")
        with any_workspace.store.write() as db:
            db.get(Plant, 1).source = {"kind": "mqtt", "url": f"mqtts://127.0.0.1:{free_port()}"}
        export_plant(any_workspace, "ada", 1, tmp_path / "plant.zip")
    plant_imports.start_archive(any_workspace, "ada", tmp_path / "plant.zip")
    assert [job.error for job in run_jobs(any_workspace)] == [None]
    with any_workspace.store.read() as db:
        own, imported = (journal.rows(db, journal.ROW.plant_id == plant_id) for plant_id in (1, 2))
    told = [
        [(r.at, r.change, r.actor, r.reason, r.name, r.shelved_until) for r in rows]
        for rows in (own, imported)
    ]
    assert told[1][:-1] == told[0] and [row.change for row in imported] == ["raised", "shelved", "withdrawn"]
    leak = catalogue(any_workspace, 2).named("Leak")
    assert {(row.event_id, row.what) for row in imported} == {
        (events_of(any_workspace, 2)[0].id, f"class {leak.id}")
    }
    with live_service(any_workspace) as service:
        assert [alarm.plant_id for alarm in service.alarms.board.standing] == [1]
