"""What is named on one plant of a type is known on the others, and can hide nothing there."""

import csv
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Barrier, BrokenBarrierError
from unittest.mock import patch

import pytest

from plantwatch.components.monitor import diagnosis
from plantwatch.core.errors import InputError, NeedsConfirmation
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import tags
from plantwatch.core.service.configuring.plant_settings import set_group
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.fleets import fleets
from plantwatch.core.service.live import status
from plantwatch.core.service.models import sharing
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.reports import periods
from plantwatch.core.service.review import exports, history, review
from plantwatch.core.service.review.class_editing import edit_class
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant
from support.live import add_live_pump, live_service, run
from support.plants import START, Clock, add_pump, events_of, pump_rows, run_jobs

LEAK = Description("Leak", "fault", "Check the seal.", priority="high")
A, B, C, STRANGER = 1, 2, 3, 4


@pytest.fixture
def pumps(workspace):
    for name, plant_type in zip("ABCS", ("Pump", "pump", "PUMP", "Fan"), strict=True):
        set_group(workspace, "ann", add_live_pump(workspace, name, trained=True), None, plant_type)
    return workspace


@pytest.fixture
def fleet(pumps):
    with live_service(pumps) as service:
        run(service, 100, 50)
        yield service


def drop(service, *plant_ids, flow=8, pressure=0, ends=True):
    """Gives the last plant's event."""
    for plant_id in plant_ids:
        source = service.monitoring.streams[plant_id].source
        source.flow_drop, source.pressure_drop = flow, pressure
    run(service, 100, 50)
    if ends:
        drop(service, *plant_ids, flow=0, ends=False)
        run(service, 100, 100)
    return events_of(service.workspace, plant_ids[-1])[-1]


def said(service, plant_id):
    event = events_of(service.workspace, plant_id)[-1]
    return catalogue(service.workspace, plant_id).name(event.class_id), event.learned_on, bool(event.card_id)


def name(service, event, answer, confirmed=()):
    pick = Pick(event.id, event.verdict_id)
    return review.give_verdict(service.workspace, "ann", event.plant_id, [pick], answer, confirmed)


def confirmed(change):
    with pytest.raises(NeedsConfirmation) as refusal:
        change(())
    return change(refusal.value.warnings)


def test_a_fault_named_once_is_known_on_the_others_until_that_is_undone(fleet):
    workspace = fleet.workspace
    verdict_id = name(fleet, drop(fleet, A), LEAK)
    drop(fleet, B, STRANGER, flow=4, ends=False)
    drop(fleet, C, flow=0, pressure=0.8, ends=False)
    assert said(fleet, B) == ("Leak", "A", False)
    assert said(fleet, C) == said(fleet, STRANGER) == ("unknown", None, True)
    shown = fleet.monitoring.snapshot(B)
    assert (shown.buffer.label[-1], shown.buffer.confidence[-1]) == ("Leak", shown.open[0].confidence)
    (alarm,) = [each for each in fleet.alarms.board.live if each.plant_id == B]
    assert (alarm.name, alarm.priority) == ("Leak", "high")
    assert [job.plant_id for job in run_jobs(workspace)] == [A]  # no other plant's model is touched
    assert [(t.name, t.plants, t.classes) for t in fleets.types(workspace)] == [
        ("Fan", 1, {}),
        ("Pump", 3, {"Leak": ["A"]}),
    ]

    review.undo(workspace, "ann", A, verdict_id)
    run(fleet, 10, 5)
    assert said(fleet, B) == ("unknown", None, True)
    assert [event.open for event in events_of(workspace, B)] == [True]


def test_a_borrowed_name_is_listed_until_it_is_judged_and_exports_and_reports_say_whose_it_is(fleet):
    workspace = fleet.workspace
    name(fleet, drop(fleet, A), LEAK)
    event = drop(fleet, B)

    def to_check(plant_id):
        return [each.id for each, _, _ in review.names_to_check(workspace, plant_id, 10).latest]

    assert (to_check(None), to_check(B), to_check(A)) == ([event.id], [event.id], [])
    plant, wanted = workspace.store.get(Plant, B), history.Filter(status="named from another plant")
    (exported,) = csv.DictReader("".join(exports.events_csv(workspace, plant, wanted)).splitlines())
    assert (exported["name"], exported["learned_on"]) == ("Leak", "A")
    (part,) = periods.period(workspace, START, workspace.clock(), B).plants
    assert "Learned on A." in part.events[0].detail

    verdict_id = name(fleet, event, Description("Blockage", "fault"))
    assert to_check(None) == []
    review.undo(workspace, "ann", B, verdict_id)
    assert to_check(None) == [event.id]


def test_a_shared_class_can_be_chosen_where_it_has_never_occurred_and_is_free_once_undone(fleet):
    workspace = fleet.workspace

    def offered():
        return "Leak" in [
            held.state.name for held in history.holdings(workspace, workspace.store.get(Plant, B))
        ]

    event = drop(fleet, B)
    verdict_id = name(fleet, drop(fleet, A), LEAK)
    assert offered()
    with pytest.raises(InputError, match="already a class"):
        name(fleet, event, LEAK)
    review.undo(workspace, "ann", A, verdict_id)
    assert not offered()
    name(fleet, event, LEAK)
    assert catalogue(workspace, B).named("Leak").learned_on is None


def test_an_open_event_takes_the_name_and_keeps_it_across_a_restart_unless_its_plant_has_gone(pumps):
    with live_service(pumps) as service:
        run(service, 100, 50)
        name(service, drop(service, B, A, ends=False), LEAK)
        run(service, 10, 5)
        assert said(service, B) == ("Leak", "A", False)
    for expected in (("Leak", "A", False), ("unknown", None, True)):
        with live_service(pumps) as service:
            service.monitoring.streams[B].source.flow_drop = 8
            run(service, 20, 5)
            assert (said(service, B), len(events_of(pumps, B))) == (expected, 1)
        if expected[1]:
            remove_plant(pumps, "ann", A, "A")


def test_a_verdict_on_another_plant_corrects_it_for_all(fleet):
    name(fleet, drop(fleet, A), LEAK)
    alike = {"flow": 8, "pressure": 0.25}
    event = drop(fleet, B, **alike)
    assert said(fleet, B)[:2] == ("Leak", "A")
    name(fleet, event, Description("Worn impeller", "fault"))
    drop(fleet, C, **alike)
    assert said(fleet, C)[:2] == ("Worn impeller", "B")
    drop(fleet, C)
    assert said(fleet, C)[:2] == ("Leak", "A")


def test_a_corrected_name_does_not_spread_to_the_fault_that_it_was_taken_for(fleet):
    workspace, alike = fleet.workspace, {"flow": 8, "pressure": 0.25}
    name(fleet, drop(fleet, A), LEAK)
    name(fleet, drop(fleet, B, **alike), Description("Worn impeller", "fault"))
    run_jobs(workspace)
    worn = catalogue(workspace, B).named("Worn impeller").id
    edit_class(workspace, "ann", B, worn, Description("Wear", "fault"))
    run(fleet, 100, 50)
    drop(fleet, B, pressure=0.08, ends=False)
    run(fleet, 200, 50)
    assert (said(fleet, B), len(events_of(workspace, B))) == (("Leak", "A", False), 2)
    assert set(fleet.monitoring.snapshot(B).buffer.label[-100:]) == {"Leak"}
    drop(fleet, B, flow=0)
    drop(fleet, B, **alike)
    assert said(fleet, B) == ("Wear", None, False)


def test_the_diagnosis_says_why_an_open_event_is_listed_under_an_earlier_name(pumps):
    alike, remark = {"flow": 8, "pressure": 0.25}, 'The model that raised it said "Leak, learned on A"'

    def shown(service):
        snapshot = service.monitoring.snapshot(B)
        text = str(diagnosis.details(snapshot, status.open_records(pumps, snapshot), [], 0, may_judge=False))
        return "Wear" in text, remark in text

    with live_service(pumps) as service:
        run(service, 100, 50)
        name(service, drop(service, A), LEAK)
        earlier, event = drop(service, B, **alike), drop(service, B, **alike, ends=False)
        assert shown(service) == (False, False)
        name(service, earlier, Description("Wear", "fault"))
        run_jobs(pumps)
        run(service, 20, 5)
        assert (shown(service), said(service, B)) == ((True, True), ("Leak", "A", False))
    with live_service(pumps) as service:
        source = service.monitoring.streams[B].source
        source.flow_drop, source.pressure_drop = alike.values()
        run(service, 20, 5)
        assert shown(service) == (True, True)
        name(service, event, catalogue(pumps, B).named("Wear").id)
        assert shown(service) == (True, False)


def test_nothing_that_is_called_normal_on_one_plant_silences_another(fleet):
    workspace = fleet.workspace
    name(fleet, drop(fleet, A), LEAK)
    event, normal = drop(fleet, B), catalogue(workspace, B).built_in("normal").id
    verdict_id = confirmed(lambda warnings: name(fleet, event, normal, warnings))
    drop(fleet, C)
    assert said(fleet, C) == ("unknown", None, True)  # doubted, and still raised
    review.undo(workspace, "ann", B, verdict_id)
    drop(fleet, C)
    assert said(fleet, C) == ("Leak", "A", False)

    leak = catalogue(workspace, A).named("Leak").id
    confirmed(lambda warnings: edit_class(workspace, "ann", A, leak, replace(LEAK, kind="normal"), warnings))
    run_jobs(workspace)
    assert catalogue(workspace, C).named("Leak").kind == "fault"
    drop(fleet, C)
    assert (said(fleet, C), len(events_of(workspace, C))) == (("unknown", None, True), 3)


def test_edits_reach_the_type_and_a_plant_that_joins_gets_its_classes(fleet, tmp_path):
    workspace = fleet.workspace
    name(fleet, drop(fleet, A), LEAK)
    with pytest.raises(InputError, match='already a class "Leak"'):
        name(fleet, drop(fleet, B), Description("leak", "fault"))
    edit_class(workspace, "ann", B, catalogue(workspace, B).named("Leak").id, replace(LEAK, name="Seal leak"))
    tags.edit_tag(
        workspace, "ann", STRANGER, workspace.store.get(Plant, STRANGER).tag_ids[0], TagInfo("FT-4")
    )
    set_group(workspace, "ann", STRANGER, None, "Pump")
    assert {catalogue(workspace, each).named("Seal leak").advice for each in (A, C, STRANGER)} == {
        LEAK.advice
    }
    drop(fleet, STRANGER)
    assert said(fleet, STRANGER)[:2] == ("Seal leak", "A")

    export_plant(workspace, "ann", A, tmp_path / "a.zip")
    set_group(workspace, "ann", A, None, "")
    drop(fleet, C)
    assert said(fleet, C)[0] == "unknown"
    plant_imports.start_archive(workspace, "ann", tmp_path / "a.zip", "A again")
    assert {job.error for job in run_jobs(workspace)} == {None}
    drop(fleet, C)
    assert said(fleet, C)[:2] == ("Seal leak", "A again")


def test_verdicts_on_two_plants_of_a_type_at_once_both_stand_on_postgresql(postgres_url, tmp_path):
    both_inside, share = Barrier(2), sharing.share

    def share_together(*arguments):
        with suppress(BrokenBarrierError):
            both_inside.wait(0.5)
        return share(*arguments)

    def label(ids, answer):
        return review.label_range(workspace, "ann", *ids, START + 700, START + 779, answer)

    with Workspace(tmp_path, Clock(), postgres_url) as workspace:
        plants = [add_pump(workspace, pump_rows(900, [(700, 780)]), each, normal_rows=600) for each in "AB"]
        for plant_id, _ in plants:
            set_group(workspace, "ann", plant_id, None, "Pump")
        with patch.object(sharing, "share", share_together), ThreadPoolExecutor() as pool:
            list(pool.map(label, plants, (LEAK, replace(LEAK, name="Blockage"))))
        assert fleets.types(workspace)[0].classes == {"Leak": ["A"], "Blockage": ["B"]}
