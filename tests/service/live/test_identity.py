"""An event stays one record and one alarm, whatever happens around it."""

from unittest.mock import patch

import numpy as np
import pytest
from sqlalchemy import delete, update

from plantwatch.core.errors import NeedsConfirmation
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.labels import paint, standing_spans
from plantwatch.core.service.reports import periods
from plantwatch.core.service.review import exports, history, review
from plantwatch.core.service.review.event_labels import Pick, verdict_labels
from plantwatch.core.service.review.harmless import call_harmless
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Checkpoint, Event, Plant, Recording
from support.live import add_live_pump, live_service, run, watched_pump
from support.plants import START, Clock, add_pump, advance, by_hand, events_of, pump_rows, run_jobs

STORY = [(200, 0, 0), (150, 8, 0), (150, 8, 1.6), (150, 8, 0), (200, 0, 0), (100, 0, 1.6), (200, 0, 0)]
"""Seconds, each with the drop of the flow and of the pressure."""


def play(service, seconds, flow=0, pressure=0, step=25):
    wire = service.monitoring.streams[1].source
    wire.flow_drop, wire.pressure_drop = flow, pressure
    wire._last = wire._last or int(service.workspace.clock())
    run(service, seconds, step)


def shown(service):
    return [(alarm.name, alarm.state) for alarm in service.alarms.board.standing]


def record(workspace):
    events = events_of(workspace, 1)
    return [(e.start, e.end, e.raised, e.open, e.class_id, e.card_id, e.is_shift) for e in events]


def harmless(service, event, confirmed=()):
    picks = [Pick(event.id)]
    return call_harmless(service.workspace, service.monitoring, service.alarms, "eve", picks, confirmed)


def taught_as_normal(workspace, event, *seconds):
    with workspace.store.read() as db:
        spans = [span for span in standing_spans(db, 1) if span.recording_id == event.recording_id]
    return (paint(START + np.array(seconds), spans) == catalogue(workspace, 1).built_in("normal").id).tolist()


@pytest.fixture
def pump(workspace):
    with watched_pump(workspace) as service:
        play(service, 200)
        yield service


@pytest.fixture
def shifted(pump):
    """The flow has dropped and stayed there, with a dip of the pressure after it has settled."""
    play(pump, 15_000, flow=5, step=1000)
    play(pump, 100, flow=5, pressure=1.6)
    play(pump, 2000, flow=5, step=500)
    return pump


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("undisturbed"), Clock()) as workspace:
        add_live_pump(workspace, trained=True)
        with live_service(workspace) as service:
            for stretch in STORY:
                play(service, *stretch)
            return record(workspace), shown(service)


def test_an_event_during_another_has_its_own_record_card_and_alarm(undisturbed):
    (flow, within, after), alarms = undisturbed
    spans = np.array([flow[:2], within[:2], after[:2]]) - START
    assert spans == pytest.approx(np.array([[200, 650], [350, 500], [850, 950]]), abs=15)
    assert flow[5] != within[5] == after[5]
    assert alarms == 3 * [("Unknown event", "returned")]


@pytest.mark.parametrize("ending", ["shutdown", "crash", "damaged checkpoint", "no checkpoint"])
def test_the_same_rows_give_the_same_events_and_alarms_across_restarts(workspace, undisturbed, ending):
    add_live_pump(workspace, trained=True)
    for stretch in STORY:
        service = (running := live_service(workspace)).__enter__()
        play(service, *stretch)
        alarms = shown(service)
        with patch.object(Stream, "checkpoint", (lambda _: None) if ending == "crash" else Stream.checkpoint):
            running.__exit__(None, None, None)
        with workspace.store.write() as db:
            if ending == "damaged checkpoint":
                db.execute(update(Checkpoint).values(data=b"PK"))
            elif ending == "no checkpoint":
                db.execute(delete(Checkpoint))
    assert (record(workspace), alarms) == undisturbed


def test_a_crash_before_the_end_of_an_event_is_stored_does_not_call_again(workspace):
    add_live_pump(workspace, trained=True)
    with patch.object(Stream, "checkpoint"), live_service(workspace) as service:
        play(service, 200)
        play(service, 100, flow=8)
        service.alarms.acknowledge("olga", service.alarms.board.live[0].call)
        service.monitoring.streams[1].source.flow_drop = 0
        workspace.clock.now += 300
        service.monitoring.tick()
        service.alarms.check()
        assert not service.monitoring.snapshot(1).open
        service.monitoring.close(may_store=False)
    with live_service(workspace) as service:
        service.alarms.check()
        assert shown(service) == [("Unknown event", "acknowledged")]
        play(service, 300)
        assert shown(service) == []


@pytest.mark.parametrize("unscored", [range(1, 2), range(2, 5), range(4, 7)])
def test_rows_that_were_stored_ahead_of_scoring_are_judged_after_a_crash(workspace, undisturbed, unscored):
    add_live_pump(workspace, trained=True)
    with live_service(workspace) as service:
        for number, stretch in enumerate(STORY[: unscored.stop]):
            with patch.object(Stream, "tick", (lambda *_: None) if number in unscored else Stream.tick):
                play(service, *stretch)
        service.monitoring.close(may_store=False)
    with live_service(workspace) as service:
        service.monitoring.save()
        service.alarms.check()
        for stretch in STORY[unscored.stop :]:
            play(service, *stretch)
        assert record(workspace) == undisturbed[0]
        # Scoring that stands still has also raised "No data".
        assert sorted(alarm.event_id for alarm in service.alarms.board.live if alarm.occurrence) == [1, 2, 3]


def test_a_name_that_is_given_and_undone_during_an_event_leaves_it_unknown_on_its_card(pump):
    play(pump, 200, flow=8)
    (before,) = events_of(pump.workspace, 1)
    verdict = review.give_verdict(pump.workspace, "eve", 1, [Pick(1)], Description("Leak", "fault"))
    run_jobs(pump.workspace)
    play(pump, 50, flow=8)
    (named,) = pump.monitoring.snapshot(1).open
    assert (catalogue(pump.workspace, 1).name(named.class_id), named.raised) == ("Leak", before.raised)
    assert shown(pump) == [("Leak", "unacknowledged")]
    review.undo(pump.workspace, "eve", 1, verdict)
    run_jobs(pump.workspace)
    play(pump, 50, flow=8)
    (after,) = events_of(pump.workspace, 1)
    assert (after.open, after.class_id, after.model_id, after.evidence) == (True, None, 1, before.evidence)
    assert [card.id for card, _ in review.open_cards(pump.workspace, 1)] == [before.card_id]
    assert ("Unknown event", "unacknowledged") in shown(pump)


def test_an_event_outlasts_a_model_of_other_tags_and_ends_with_its_source(pump):
    play(pump, 200, flow=8)
    with pump.store.change("eve", "drop a tag", 1) as (db, _):
        db.get(Plant, 1).tags[2].dropped = True
    pump.monitoring.refresh()
    play(pump, 50, flow=8)
    models.retrain(pump.workspace, "eve", 1)
    run_jobs(pump.workspace)
    play(pump, 50, flow=8)
    assert len(pump.monitoring.snapshot(1).model.tag_ids) == 2
    assert [event.open for event in events_of(pump.workspace, 1)] == [True]
    with pump.store.change("eve", "disconnect", 1) as (db, _):
        db.get(Plant, 1).source = None
    run(pump, 2)
    assert [event.open for event in events_of(pump.workspace, 1)] == [False]
    assert shown(pump) == [("Unknown event", "returned")]


@pytest.mark.parametrize("flow", [0, 8])
def test_a_fault_that_outlasts_a_disconnection_is_recorded_and_alarmed_anew(pump, flow):
    play(pump, 200, flow=8)
    for source in (None, {"kind": "mqtt"}):
        with pump.store.change("eve", "switch the source", 1) as (db, _):
            db.get(Plant, 1).source = source
        pump.monitoring.refresh()
        pump.alarms.check()
    play(pump, 200, flow=flow)
    before, *later = events_of(pump.workspace, 1)
    assert [(event.open, event.start > before.end) for event in later] == [(True, True)] * bool(flow)
    assert [alarm.event_id for alarm in pump.alarms.board.live if alarm.active] == [e.id for e in later]


def test_a_replay_under_a_later_model_changes_no_record_and_a_training_run_makes_none(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(1500, [(800, 900), (1200, 1300)]), normal_rows=600)
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 1500)
        before = record(workspace)
        review.give_verdict(workspace, "eve", 1, [Pick(1)], Description("Leak", "fault"))
        run_jobs(workspace)
        advance(service, replay := service.monitoring.start_replay(plant_id, recording_id), 1500)
        assert replay.buffer.label[-250] == "Leak"
        assert record(workspace) == before and len(before) == 2
        with workspace.store.write() as db:
            db.execute(delete(Event))
            db.get(Recording, recording_id).kind = "training"
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 1500)
    assert record(workspace) == []


def test_a_false_alarm_ends_at_once_and_teaches_nothing_of_the_event_around_it(pump):
    play(pump, 150, flow=8)
    play(pump, 100, flow=8, pressure=1.6)
    outer, inner = events_of(pump.workspace, 1)
    harmless(pump, inner)
    assert [event.open for event in events_of(pump.workspace, 1)] == [True, False]
    assert [alarm.event_id for alarm in pump.alarms.board.standing] == [outer.id]
    assert taught_as_normal(pump.workspace, inner, 300, 400) == [False, False]
    harmless(pump, outer)
    play(pump, 100, flow=8, pressure=1.6)
    assert (shown(pump), pump.monitoring.snapshot(1).open) == ([], ())
    assert taught_as_normal(pump.workspace, outer, 300, 400) == [True, True]


@pytest.mark.parametrize("is_learned", [False, True])
def test_undoing_a_false_alarm_raises_the_fault_that_still_goes_on(pump, is_learned):
    play(pump, 150, flow=8)
    verdict = harmless(pump, events_of(pump.workspace, 1)[0])
    if is_learned:
        run_jobs(pump.workspace)
    play(pump, 100, flow=8)
    assert shown(pump) == []
    review.undo(pump.workspace, "eve", 1, verdict)
    play(pump, 25, flow=8)
    if is_learned:
        run_jobs(pump.workspace)
    play(pump, 100, flow=8)
    assert shown(pump) == [("Unknown event", "unacknowledged")]


def test_a_false_alarm_on_a_known_fault_must_be_confirmed(pump):
    play(pump, 150, flow=8)
    play(pump, 200)
    review.give_verdict(pump.workspace, "eve", 1, [Pick(1)], Description("Leak", "fault"))
    run_jobs(pump.workspace)
    play(pump, 50)
    play(pump, 100, flow=8)
    with pytest.raises(NeedsConfirmation, match="Leak"):
        harmless(pump, events_of(pump.workspace, 1)[-1])
    assert shown(pump)[0] == ("Leak", "unacknowledged")


def test_an_event_that_settles_hands_over_to_a_shift_on_every_record(shifted):
    workspace = shifted.workspace
    onset, shift, dip = events_of(workspace, 1)
    assert (onset.settled, shift.is_shift, shift.open, dip.is_shift) == (True, True, True, False)
    assert len(review.open_cards(workspace, 1)) == 3
    assert shifted.monitoring.snapshot(1).state(workspace.clock()) == "shifted"
    by_event = {alarm.event_id: alarm for alarm in shifted.alarms.board.live}
    assert by_event[onset.id].waiting and "settled there" in by_event[onset.id].detail
    assert (by_event[shift.id].name, by_event[shift.id].active) == ("Shift from normal", True)

    (part,) = periods.period(workspace, START, workspace.clock(), 1).plants
    assert ([e.id for e in part.events], [s.id for s in part.shifts]) == ([onset.id, dip.id], [shift.id])
    assert part.seconds[periods.NamedState("shifted", "shifted")] > 2000
    _, line = "".join(
        exports.events_csv(workspace, shifted.monitoring.plants[1], history.Filter("shifted"))
    ).splitlines()
    assert ",shifted,shifted," in line and "flow" in line


def test_a_shift_that_has_grown_much_further_calls_again_and_stays_one_alarm(shifted):
    shifted.alarms.acknowledge_all("olga", max(a.call for a in shifted.alarms.board.live), live=True)
    play(shifted, 15_000, flow=20, step=1000)
    assert [state for name, state in shown(shifted) if name == "Shift from normal"] == ["unacknowledged"]
    (shift,) = [event for event in events_of(shifted.workspace, 1) if event.is_shift]
    assert shift.renewed > shift.raised


def test_an_accepted_shift_ends_at_once_and_the_events_within_it_are_not_taught(shifted):
    _, shift, dip = events_of(shifted.workspace, 1)
    harmless(shifted, shift)
    assert shifted.monitoring.snapshot(1).shift is None
    assert "Shift from normal" not in dict(shown(shifted))
    assert taught_as_normal(shifted.workspace, shift, 15_000, dip.start - START + 50) == [True, False]
    run_jobs(shifted.workspace)
    play(shifted, 1000, flow=5, step=250)
    assert set(shifted.monitoring.snapshot(1).buffer.label[-500:]) == {"normal"}
    play(shifted, 100, flow=5, pressure=1.6)
    assert [(e.is_shift, e.open) for e in events_of(shifted.workspace, 1)[1:]] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_an_accepted_shift_that_no_model_learns_comes_back_as_a_new_one(shifted):
    harmless(shifted, accepted := events_of(shifted.workspace, 1)[1])
    play(shifted, 90_000, flow=5, step=10_000)
    _, again = [event for event in events_of(shifted.workspace, 1) if event.is_shift]
    assert again.open and again.start > accepted.end and again.verdict_id is None
    assert ("Shift from normal", "unacknowledged") in shown(shifted)


@pytest.mark.parametrize("is_stored", [True, False])
def test_naming_an_event_teaches_none_of_the_shift_after_it_as_recovery(shifted, is_stored):
    onset, _, dip = events_of(shifted.workspace, 1)
    if not is_stored:
        with shifted.store.write() as db:
            db.execute(delete(Event).where(Event.is_shift))
    for event in (onset, dip):
        spans = verdict_labels(shifted.workspace, 1, [Pick(event.id)])
        assert max(span.end for span in spans) <= event.end
