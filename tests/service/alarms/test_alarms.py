from unittest.mock import patch

import numpy as np
import pytest
from sqlalchemy import delete, event, func, select

from plantwatch import InputError
from plantwatch.core.service.alarms import alarm_load
from plantwatch.core.service.alarms.annunciator import QUIET_S
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import review
from plantwatch.core.service.review.class_editing import edit_class
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.harmless import call_harmless
from plantwatch.core.service.site import audit
from plantwatch.core.sources.base import Link
from plantwatch.core.store.alarms import JOURNAL
from plantwatch.core.store.schema import Event, ModelVersion, Plant
from support.live import add_live_pump, add_trouble, live_service, run, sight, watched_pump
from support.plants import START, add_pump, add_two_tanks, advance, by_hand, events_of, pump_rows, run_jobs


def shown(service):
    return [(alarm.name, alarm.state) for alarm in service.alarms.board.standing]


def announced(workspace):
    with workspace.store.read() as db:
        return db.scalar(select(func.count()).where(JOURNAL.c.change == "raised"))


def first(service):
    return service.alarms.board.standing[0]


def wire(service, plant_id=1):
    return service.monitoring.streams[plant_id].source


@pytest.fixture
def pump(workspace):
    with watched_pump(workspace) as service:
        run(service, 3)
        yield service


@pytest.fixture
def leak(pump):
    return add_trouble(pump.workspace, 1, "Leak", advice="Close valve 3.", priority="high")


def test_an_alarm_goes_through_all_six_states_and_each_act_is_audited(any_workspace):
    add_live_pump(any_workspace)
    with live_service(any_workspace) as service:
        alarms = service.alarms

        def state_after(seconds=0):
            run(service, seconds, step=2)
            return [state for _, state in shown(service)]

        assert state_after(20) == []
        wire(service).cut()
        assert state_after(12) == ["unacknowledged"]
        alarm = first(service)
        assert (alarm.kind, alarm.mode, alarm.detail) == ("lost data", "live", "The broker does not answer.")
        alarms.acknowledge("olga", alarm.call)
        assert state_after() == ["acknowledged"]
        alarms.shelve("olga", alarm.alarm_id, 20)
        assert state_after(18) == ["shelved"]
        assert state_after(2) == ["unacknowledged"]
        alarms.take_out_of_service("olga", alarm.alarm_id, "Switch being replaced")
        any_workspace.clock.now += 30 * 86_400
        assert state_after(2) == ["out of service"]
        alarms.restore("olga", alarm.alarm_id)
        wire(service).mend()
        assert state_after(12) == ["returned"]
        alarms.acknowledge("olga", first(service).call)
        assert state_after() == []
    logged = [(entry.actor, entry.action, plant) for entry, plant in audit.entries(any_workspace, "No data")]
    acts = [
        "acknowledge alarm",
        "restore alarm",
        "take alarm out of service",
        "shelf expired",
        "shelve alarm",
    ]
    assert logged == [("Plantwatch" if a == "shelf expired" else "olga", a, "Pump") for a in [*acts, acts[0]]]
    with any_workspace.store.read() as db:
        load = alarm_load.load(db, "live", START, any_workspace.clock())
    assert [(tally.alarm.plant, tally.announced) for tally in load.frequent] == [("Pump", 3)]


def test_an_alarm_has_the_priority_and_response_of_its_class_and_follows_an_edit(pump, leak):
    event_id = sight(pump, 1, leak, START + 1)
    run(pump, 1)
    alarm = first(pump)
    assert (alarm.name, alarm.priority, alarm.response, alarm.event_id) == (
        "Leak",
        "high",
        "Close valve 3.",
        event_id,
    )
    edit_class(pump.workspace, "eve", 1, leak, Description("Theft", "attack", priority="low"))
    run(pump, 1)
    assert (first(pump).name, first(pump).priority, announced(pump.workspace)) == (
        "Consistent with Theft",
        "low",
        1,
    )


def test_an_alarm_is_logged_once(pump, leak, caplog):
    caplog.set_level("INFO", "plantwatch.core.service.alarms")
    sight(pump, 1, leak, START + 1)
    run(pump, 2)
    sight(pump, 1, leak, START + 1, START + 2)
    run(pump, 2)
    assert caplog.messages == ["Alarm (high): Pump: Leak"]


def test_something_never_seen_is_an_advisory(pump):
    run(pump, 30)
    wire(pump).flow_drop = 8
    run(pump, 90, step=3)
    assert (first(pump).name, first(pump).priority) == ("Unknown event", "advisory")
    assert "flow" in first(pump).detail


def test_an_advisory_gives_way_when_its_event_gets_a_name(pump, leak):
    sight(pump, 1, None, START + 1)
    run(pump, 1)
    sight(pump, 1, leak, START + 1, START + 2)
    run(pump, 1)
    assert shown(pump) == [("Leak", "returned")]
    sight(pump, 1, None, START + 4)
    run(pump, 1)
    assert ("Unknown event", "unacknowledged") in shown(pump)


def test_an_unanswered_alarm_that_comes_back_soon_is_counted_and_not_announced_again(pump, leak):
    sight(pump, 1, leak, START + 1, START + 2)
    run(pump, 1)
    sight(pump, 1, leak, START + 4, START + 5)
    sight(pump, 1, leak, START + 7)
    run(pump, 5)
    assert (shown(pump), first(pump).repeats, announced(pump.workspace)) == (
        [("Leak", "unacknowledged")],
        2,
        1,
    )
    sight(pump, 1, leak, START + 7, START + 9)
    run(pump, 1)
    run(pump, QUIET_S + 1, step=QUIET_S + 1)
    sight(pump, 1, leak, START + QUIET_S)
    run(pump, 1)
    assert (shown(pump), announced(pump.workspace)) == ([("Leak", "unacknowledged")], 2)


def test_an_acknowledged_alarm_that_clears_and_returns_is_unacknowledged_again(pump, leak):
    sight(pump, 1, leak, START + 1)
    run(pump, 1)
    answered = first(pump).call
    pump.alarms.acknowledge("olga", answered)
    sight(pump, 1, leak, START + 1, START + 2)
    sight(pump, 1, leak, START + 4)
    run(pump, 1)
    assert (shown(pump), announced(pump.workspace)) == ([("Leak", "unacknowledged")], 2)
    with pytest.raises(InputError, match="already"):  # from a page that still shows the first call
        pump.alarms.acknowledge("olga", answered)


def test_each_unknown_event_stays_listed_until_it_is_acknowledged_also_across_a_restart(any_workspace):
    add_live_pump(any_workspace, trained=True)
    with live_service(any_workspace) as service:
        event_ids = [sight(service, 1, None, START + second, START + second) for second in (0, 2, 4)]
        run(service, 1)
    with live_service(any_workspace) as service:
        for left in (3, 2, 1):
            run(service, 1)
            listed = service.alarms.board.live
            assert [(a.event_id, a.state) for a in listed] == [
                (i, "returned") for i in event_ids[:left][::-1]
            ]
            service.alarms.acknowledge("olga", listed[0].call)
        assert shown(service) == []


@pytest.mark.parametrize(("down_s", "up_s", "expected"), [(4, 20, 0), (8, 2, 1), (20, 20, 1)])
def test_a_flapping_link_is_at_most_one_alarm(workspace, down_s, up_s, expected):
    add_live_pump(workspace)
    with live_service(workspace) as service:
        for _ in range(4):
            wire(service).cut()
            run(service, down_s, step=2)
            wire(service).mend()
            run(service, up_s, step=2)
    assert announced(workspace) == expected


def test_a_slow_plant_is_given_time_for_its_first_row(workspace):
    add_live_pump(workspace)
    with workspace.store.write() as db:
        db.get(Plant, 1).period_s = 20
    with live_service(workspace) as service:
        for seconds, expected in ((60, []), (20, [("No data", "unacknowledged")])):
            for _ in range(seconds):
                workspace.clock.now += 1
                service.alarms.check()
            assert shown(service) == expected


def test_a_dead_sensor_out_of_service_does_not_hide_the_next(pump):
    wire(pump).dead = [0]
    run(pump, 12)
    pump.alarms.take_out_of_service("olga", first(pump).alarm_id, "Removed for calibration")
    wire(pump).dead = [0, 2]
    run(pump, 12)
    assert shown(pump) == [("Dead sensor current", "unacknowledged"), ("Dead sensor flow", "out of service")]


def test_a_slow_tag_or_source_is_no_alarm_while_it_is_awaited(pump):
    wire(pump).dead, wire(pump).link = [0], Link(awaited=frozenset({0}))
    run(pump, 30)
    wire(pump).link = Link(False, awaited=frozenset({0, 1, 2}))
    run(pump, 30)
    assert shown(pump) == []
    wire(pump).link = Link()
    run(pump, 12)
    assert shown(pump) == [("Dead sensor flow", "unacknowledged")]


def test_a_server_that_delivers_every_half_minute_is_not_silent_in_between(pump):
    wire(pump).link = Link(interval_s=30)
    with patch.object(wire(pump), "read", return_value=pump_rows(1)[:0]):
        run(pump, 60)
        assert shown(pump) == []
        run(pump, 60)
    assert shown(pump) == [("No data", "unacknowledged")]


def test_many_dead_sensors_are_one_alarm(pump):
    wire(pump).dead = [0, 2]
    with patch("plantwatch.core.service.alarms.losses.MOST_SENSOR_ALARMS", 1):
        run(pump, 12)
    assert shown(pump) == [("Many dead sensors", "unacknowledged")]


def test_a_source_that_cannot_be_opened_is_an_alarm(workspace):
    add_live_pump(workspace)  # whose settings name no broker
    with by_hand(workspace) as service:
        run(service, 12)
        assert shown(service) == [("No data", "unacknowledged")]
        assert first(service).detail == service.monitoring.problems[1]


def test_a_damaged_model_is_an_alarm(workspace):
    add_live_pump(workspace, trained=True)
    (workspace.folder("models") / workspace.store.get(ModelVersion, 1).file).write_bytes(b"torn")
    models._read.cache_clear()
    with live_service(workspace) as service:
        run(service, 12)
        assert shown(service) == [("Not being judged", "unacknowledged")]
        assert "damaged" in first(service).detail


def test_a_restart_keeps_the_state_and_announces_nothing_again(workspace):
    for name in ("Acknowledged", "Shelved", "Waiting"):
        add_live_pump(workspace, name)
    states = []
    for restarted in (False, True):
        with live_service(workspace) as service:
            for plant_id in (1, 2, 3):
                wire(service, plant_id).cut()
            run(service, 2 if restarted else 12)
            if not restarted:
                by_plant = {alarm.plant_id: alarm for alarm in service.alarms.board.live}
                service.alarms.acknowledge("olga", by_plant[1].call)
                service.alarms.shelve("olga", by_plant[2].alarm_id, 3600)
            states.append([(alarm.plant, alarm.state) for alarm in service.alarms.board.standing])
    assert states == 2 * [
        [("Waiting", "unacknowledged"), ("Acknowledged", "acknowledged"), ("Shelved", "shelved")]
    ]
    assert announced(workspace) == 3


def test_an_event_stored_just_before_a_crash_is_raised_afterwards_and_only_once(workspace):
    add_live_pump(workspace, trained=True)
    with live_service(workspace) as service:
        sight(service, 1, add_trouble(workspace, 1, "Leak"), START)
    for _ in range(2):
        with live_service(workspace) as service:
            run(service, 1)
            assert (shown(service), first(service).repeats) == ([("Leak", "returned")], 0)
    assert announced(workspace) == 1


@pytest.mark.parametrize(("down_s", "comes_back"), [(1, False), (300, False), (1, True)])
def test_a_kill_calls_no_cleared_alarm_again_unless_its_fault_is_back(workspace, down_s, comes_back):
    with watched_pump(workspace) as service:
        run(service, 100, step=50)
        wire(service).flow_drop = 8
        run(service, 100, step=50)
        service.alarms.acknowledge("olga", first(service).call)
        wire(service).flow_drop = 0
        service.monitoring.save = lambda: None  # storing falls behind, and the kill comes first
        run(service, 200, step=10)
        assert shown(service) == []
    assert [stored.open for stored in events_of(workspace, 1)] == [True]
    workspace.clock.now += down_s
    with live_service(workspace) as service:
        service.alarms.check()
        run(service, 1)
        wire(service).flow_drop = 8 * comes_back
        run(service, 10)
        run(service, 200, step=10)
        assert shown(service) == [("Unknown event", "unacknowledged")] * comes_back
    assert announced(workspace) == len(events_of(workspace, 1)) == 1 + comes_back
    assert max(stored.end for stored in events_of(workspace, 1) if not stored.open) <= START + 200


def test_an_acknowledged_event_that_lasts_stays_acknowledged_across_restarts(workspace):
    add_live_pump(workspace, trained=True)
    for restarts in range(3):
        with live_service(workspace) as service:
            if not restarts:
                run(service, 100, step=50)
            wire(service).flow_drop = 8
            run(service, 400, step=100)
            if not restarts:
                service.alarms.acknowledge("olga", first(service).call)
            assert shown(service) == [("Unknown event", "acknowledged")]
    with live_service(workspace) as service:  # it has ended meanwhile
        run(service, 400, step=100)
        assert (shown(service), announced(workspace)) == ([], 1)


def test_a_taught_fault_that_lasts_is_one_alarm_however_often_the_service_restarts(workspace):
    add_live_pump(workspace, trained=True)
    for restarts in range(4):
        with live_service(workspace) as service:
            wire(service).flow_drop = 8
            run(service, 90, step=3)
            if not restarts:
                wire(service).flow_drop = 0
                run(service, 120, step=6)
                review.give_verdict(workspace, "eve", 1, [Pick(1)], Description("Leak", "fault"))
                run_jobs(workspace)
            elif restarts == 1:
                service.alarms.acknowledge_all(
                    "olga", max(a.call for a in service.alarms.board.live), live=True
                )
                before = announced(workspace)
            else:
                assert (shown(service), announced(workspace)) == ([("Leak", "acknowledged")], before)


def test_a_dead_sensor_stays_acknowledged_while_a_restart_waits_for_its_first_row(workspace):
    add_live_pump(workspace)
    for restarted in (False, True):
        with live_service(workspace) as service:
            wire(service).dead, wire(service).link = [0], Link(False, awaited=frozenset({0, 1, 2}))
            run(service, 30, step=2)
            wire(service).mend()
            run(service, 12, step=2)
            if not restarted:
                service.alarms.acknowledge("olga", first(service).call)
            assert shown(service) == [("Dead sensor flow", "acknowledged")]


def test_a_fast_forwarded_simulation_raises_its_alarm_apart_from_the_live_ones(workspace):
    plant_id = add_two_tanks(workspace)
    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        advance(service, stream, 10)
        stream.inject("F-1")
        advance(service, stream, 300)
        assert not stream.snapshot.open
        service.alarms.check()
        assert service.alarms.board.live == []
        assert ("F-1", "returned") in shown(service)


def test_a_replay_raises_alarms_each_time_and_takes_them_away_when_it_stops(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(1500, [(800, 900)]), normal_rows=500)
    with by_hand(workspace) as service:
        for _ in range(2):
            advance(service, service.monitoring.start_replay(plant_id, recording_id), 1500)
            service.alarms.check()
            assert [(a.mode, a.state) for a in service.alarms.board.rehearsed] == [("replay", "returned")]
            service.monitoring.stop_replay(plant_id)
            service.alarms.check()
            assert shown(service) == []


@pytest.mark.parametrize("rows", [880, 1500])
def test_the_alarm_of_a_replay_can_be_called_false(workspace, rows):
    plant_id, recording_id = add_pump(workspace, pump_rows(1500, [(800, 900)]), normal_rows=500)
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), rows)
        service.alarms.check()
        (alarm,), (event,) = service.alarms.board.rehearsed, events_of(workspace, plant_id)
        assert alarm.event_id == event.id
        call_harmless(workspace, service.monitoring, service.alarms, "eve", [Pick(alarm.event_id)])
        service.alarms.check()
        assert shown(service) == []


def test_a_backtest_raises_none(pump, leak):
    event_id = sight(pump, 1, leak, START + 1)
    with pump.store.write() as db:
        db.get(Event, event_id).mode = "backtest"
    run(pump, 1)
    assert shown(pump) == []


def test_old_events_that_a_plant_brings_along_raise_none_also_once_it_is_connected(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(10), kind="live")
    with live_service(workspace) as service:
        with workspace.store.write() as db:
            times = {"start": START, "end": START, "raised": START}
            db.add(
                Event(
                    plant_id=plant_id,
                    recording_id=recording_id,
                    mode="live",
                    open=False,
                    confidence=1,
                    **times,
                )
            )
        run(service, 1)
        with workspace.store.change("test", "connect", plant_id) as (db, _):
            db.get(Plant, plant_id).source = {"kind": "mqtt"}
        run(service, 1)
        assert (list(service.monitoring.streams), shown(service)) == ([plant_id], [])


def test_acknowledge_all_leaves_what_the_operator_has_not_seen(pump, leak):
    sight(pump, 1, leak, START + 1, START + 2)
    run(pump, 1)
    seen = first(pump).call
    sight(pump, 1, None, START + 4)
    run(pump, 1)
    pump.alarms.acknowledge_all("olga", seen, live=True)
    assert shown(pump) == [("Unknown event", "unacknowledged")]


def test_a_shelved_alarm_stays_silent_and_one_that_has_cleared_comes_back_as_normal(pump, leak):
    sight(pump, 1, leak, START + 1, START + 2)
    run(pump, 1)
    pump.alarms.shelve("olga", first(pump).alarm_id, 3600)
    run(pump, 1800, step=1800)
    sight(pump, 1, leak, START + 1700, START + 1750)
    run(pump, 1800, step=900)
    assert (shown(pump), announced(pump.workspace)) == ([], 1)


def test_bad_requests_are_refused_and_change_nothing(pump, leak):
    sight(pump, 1, leak, START + 1)
    run(pump, 1)
    alarms, alarm_id = pump.alarms, first(pump).alarm_id
    for act, arguments, cause in [
        (alarms.shelve, (alarm_id, 90_000), "24 hours"),
        (alarms.shelve, (alarm_id, float("nan")), "24 hours"),
        (alarms.shelve, (None, 60), "no such alarm"),
        (alarms.take_out_of_service, (alarm_id, " "), "reason"),
        (alarms.restore, (alarm_id,), "in service already"),
        (alarms.acknowledge, (999,), "already"),
    ]:
        with pytest.raises(InputError, match=cause):
            act("olga", *arguments)
    assert (shown(pump), audit.entries(pump.workspace, "olga")) == ([("Leak", "unacknowledged")], [])


def test_a_removed_plant_takes_its_alarms_along(pump):
    wire(pump).cut()
    run(pump, 12)
    with pump.store.write() as db:
        db.execute(delete(Plant))
    pump.alarms.check()  # before the monitoring has heard of it
    run(pump, 12)
    assert shown(pump) == []


def test_deciding_needs_no_database_and_a_quiet_round_writes_nothing(pump, leak):
    sight(pump, 1, leak, START + 1)
    run(pump, 2)
    statements = []
    event.listen(pump.store.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    pump.alarms.decide()
    assert statements == []
    pump.alarms.sync()
    assert {statement.split()[0] for statement in statements} == {"BEGIN", "SELECT"}


@pytest.mark.parametrize(
    ("times", "floods"),
    [([], 0), (range(10), 0), (range(11), 1), (range(0, 3000, 30), 1), ([*range(11), *range(900, 911)], 2)],
)
def test_more_than_ten_alarms_in_ten_minutes_are_a_flood(times, floods):
    load = alarm_load.Load(0, 6000, np.array(times, dtype=float), [])
    assert (load.floods, load.rate) == (floods, len(times) / 10)
