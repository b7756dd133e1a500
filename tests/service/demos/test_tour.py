"""The tour and the reset, on a service that is run by hand."""

from dataclasses import replace

import pytest
from sqlalchemy import func, select

from plantwatch.core.service.configuring.plant_settings import edit_plant
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.demos import tour
from plantwatch.core.service.demos.steps import script
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import demos, plants
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.review import class_editing, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import AuditEntry, Base, Plant
from support.plants import (
    Clock,
    add_pump,
    add_two_tanks,
    advance,
    by_hand,
    events_of,
    pump_rows,
    run_jobs,
)

TANKS, REACTOR = 1, 2


@pytest.fixture
def service(trained):
    with Workspace(trained, Clock()) as workspace, by_hand(workspace) as running:
        yield running


def pass_time(service, seconds):
    """One round of the service's chores."""
    service.workspace.clock.now += seconds
    service.monitoring.refresh()
    service.monitoring.tick()
    service.monitoring.save()
    service.guide.advance()


def watch(service, key, round_s, hurry=False):
    """Until the tour waits for the presenter. Gives every caption with its phase."""
    seen = []
    for _ in range(2000):
        shown = service.guide.watch(key)
        if (line := (shown["phase"], shown["caption"])) not in seen[-1:]:
            seen.append(line)
        if shown["phase"] == "surprise" or (shown["phase"], shown["number"]) == ("found", shown["steps"]):
            return seen
        if hurry:
            service.guide.command(key, "next")
        run_jobs(service.workspace)
        pass_time(service, round_s)
    pytest.fail(f"The tour is stuck at {shown}")


def story_so_far(service):
    """The events by rows from the run's beginning, and the latest samples."""
    streams = service.monitoring.streams
    zero = streams[TANKS].buffer.times[-1] - streams[TANKS].rows
    events = [(e.start - zero, e.raised - zero, e.end - zero) for e in events_of(service.workspace, TANKS)]
    return events, [streams[plant_id].buffer.values.tolist() for plant_id in (TANKS, REACTOR)]


def holdings(workspace):
    """The number of records in each table that belongs to plants, and the model files."""
    lasting = ("audit", "alarm_journal", "former_settings", "settings", "jobs")
    tables = [table for table in Base.metadata.sorted_tables if table.name not in lasting]
    with workspace.store.read() as db:
        counts = {table.name: db.scalar(select(func.count()).select_from(table)) for table in tables}
    return counts, sorted(workspace.folder("models").iterdir())


def test_the_story_comes_true_in_about_three_minutes_and_is_the_same_every_time(service):
    began, key = service.workspace.clock(), service.guide.start("ada")
    captions = watch(service, key, 0.5)
    assert [caption for phase, caption in captions if phase == "surprise"] == []
    assert sum(phase == "found" for phase, _ in captions) == sum(bool(step.found) for step in script().steps)
    assert 150 < service.workspace.clock() - began < 210
    assert {alarm.plant_id for alarm in service.alarms.board.standing} <= {REACTOR}
    first = story_so_far(service)
    assert len(first[0]) == 3
    assert [verdict.actor for verdict in review.recent_verdicts(service.workspace, TANKS)] == ["ada"]

    key = service.guide.start("ada")  # on a machine that stalls, under an impatient presenter
    hurried = watch(service, key, 3.7, hurry=True)
    assert [line for line in hurried if line[0] != "doing"] == [
        line for line in captions if line[0] != "doing"
    ]
    assert story_so_far(service) == first

    service.guide.command(key, "next")
    assert service.guide.watch(key) is None


def test_a_claim_that_does_not_come_true_is_not_made(service, monkeypatch):
    normal, fault = script().steps[:2]
    steps = [replace(fault, inject=None), replace(normal, rows=0, gives_verdict=True), normal]
    monkeypatch.setattr(tour, "script", lambda: replace(script(), steps=steps))
    key = service.guide.start("ada")
    *_, (phase, caption) = watch(service, key, 2)
    assert phase == "surprise"
    assert "raised no event, where the story has the event “F-1”" in caption
    for _ in range(3):
        pass_time(service, 100)
    assert service.guide.watch(key)["number"] == 1

    service.guide.command(key, "next")
    assert watch(service, key, 2)[-1] == ("surprise", "There is no event to name.")
    service.guide.command(key, "next")
    assert watch(service, key, 2)[-1] == ("found", normal.found)


def test_a_pause_holds_the_plants_and_an_abandoned_tour_lets_them_go(service):
    key = service.guide.start("ada")
    for _ in range(3):
        pass_time(service, 1)
    stream = service.monitoring.streams[TANKS]
    service.guide.command(key, "pause")
    service.guide.command("an earlier tour's key", "stop")
    rows = stream.rows
    pass_time(service, 60)
    assert (stream.rows, service.guide.watch(key)["paused"]) == (rows, True)

    pass_time(service, tour.ABANDONED_AFTER_S + 1)
    assert service.guide.watch(key) is None
    for _ in range(3):
        pass_time(service, 1)
    assert (stream.rows, stream.snapshot.speed) == (rows + 3, 1)


def test_a_reset_undoes_everything_on_a_demo_and_nothing_elsewhere(any_workspace, monkeypatch):
    workspace, definitions = any_workspace, demos.definitions()
    monkeypatch.setattr(demos, "definitions", lambda: {"two-tank": definitions["two-tank"]})
    tanks = add_two_tanks(workspace)
    pump, _ = add_pump(workspace, pump_rows(600), normal_rows=500)
    with by_hand(workspace) as service:
        with workspace.store.write() as db:
            db.get(Plant, pump).demo = "two-tank"  # as an imported copy has it
        before, first = holdings(workspace), workspace.store.get(Plant, tanks)
        stream = service.monitoring.streams[tanks]
        advance(service, stream, 1)
        values = stream.buffer.values[:300].tolist()
        stream.inject("F-5")
        advance(service, stream, 200)
        service.alarms.check()
        assert service.alarms.board.standing
        pick = Pick(events_of(workspace, tanks)[0].id)
        review.give_verdict(workspace, "ada", tanks, [pick], Description("Stuck", "fault"))
        run_jobs(workspace)
        known = catalogue(workspace, tanks)
        class_editing.edit_class(
            workspace, "ada", tanks, known.named("A-1").id, Description("Theft", "fault")
        )
        class_editing.merge_classes(workspace, "ada", tanks, known.named("F-1").id, known.named("Stuck").id)
        plants.set_window(workspace, "ada", tanks, 7, 50)
        edit_plant(workspace, "ada", tanks, "Mine", "Europe/Oslo")

        assert service.guide.reset("ada") == {"two-tank": tanks}
        service.alarms.check()
        assert not service.alarms.board.standing
        assert run_jobs(workspace) == []
        assert holdings(workspace) == before
        plant = workspace.store.get(Plant, tanks)
        assert (plant.name, plant.zone, plant.k, plant.model_id) == (first.name, "UTC", None, first.model_id)
        assert [(c.name, c.kind) for c in catalogue(workspace, tanks).classes[3:]] == [
            ("F-1", "fault"),
            ("A-1", "attack"),
        ]
        advance(service, stream := service.monitoring.streams[tanks], 1)
        assert stream.buffer.values[:300].tolist() == values
    with workspace.store.read() as db:
        entry = db.scalar(select(AuditEntry).order_by(AuditEntry.id.desc()))
    assert (entry.actor, entry.action, entry.plant_id) == ("ada", "reset demo plant", tanks)


@pytest.mark.parametrize("mishap", ["removed", "model lost"])
def test_the_tour_waits_for_a_demo_that_has_to_be_made_again(service, mishap):
    workspace = service.workspace
    if mishap == "removed":
        remove_plant(workspace, "ada", TANKS, "Two tanks")
    else:
        with workspace.store.write() as db:
            db.add(version := models.versions(workspace, TANKS)[0])
            version.file = "lost.npz"
    service.guide.reset("ada")
    key = service.guide.start("ada")  # this second reset must let the first training go on
    pass_time(service, 1)
    assert service.guide.watch(key)["phase"] == "waiting"
    assert not any(job.error for job in run_jobs(workspace))
    for _ in range(6):
        pass_time(service, 3)
    assert service.guide.watch(key)["phase"] == "found"
    tanks = service.guide.tour.stage.plant_ids["two-tank"]
    assert [version.version for version in models.versions(workspace, tanks)] == [1]
    assert sorted(plant.name for plant in plants.all_plants(workspace)) == ["Reactor under NMPC", "Two tanks"]
