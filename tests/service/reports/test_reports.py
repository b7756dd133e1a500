import re
from dataclasses import replace

import numpy as np
import pytest

from plantwatch import InputError
from plantwatch.app import create_app
from plantwatch.components.reports.drawings import draw_trends
from plantwatch.components.reports.reports import period_report
from plantwatch.components.shared.trends import StateSpan, Trend
from plantwatch.core.service.configuring.connections import disconnect
from plantwatch.core.service.configuring.plant_settings import edit_plant
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.reports import periods
from plantwatch.core.service.review import review
from plantwatch.core.service.review.class_editing import edit_class
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.site import upkeep
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant
from support.live import add_live_pump, add_trouble, live_service, run, sight
from support.plants import START, add_pump, add_two_tanks, advance, by_hand, events_of, pump_rows

MARKUP = "<script>alert(1)</script>"


def seconds(report):
    return {state.name: round(length) for state, length in report.plants[0].seconds.items()}


def assert_self_contained(text):
    assert not re.search(r"<script|<img|src=|url\(|@import|https?:|href=\"(?!data:,)", text)


def shift(service):
    """100 s of data, a gap of 60 s, and 100 s more with a leak of 20 s."""
    source = service.monitoring.streams[1].source
    run(service, 1)
    run(service, 99, step=99)
    source.cut()
    run(service, 60, step=2)
    source.mend()
    run(service, 100, step=5)
    event_id = sight(
        service, 1, add_trouble(service.workspace, 1, "Leak", advice=MARKUP), START + 201, START + 220
    )
    service.alarms.check()
    return event_id


def test_the_states_fill_the_period_however_the_samples_are_chunked(any_workspace):
    add_live_pump(any_workspace, trained=True)
    with live_service(any_workspace) as service:
        shift(service)
        for _ in range(2):
            report = periods.period(any_workspace, START - 9, START + 251)
            assert seconds(report) == {
                "no event": 170,
                "no data": 60,
                "Leak": 20,
                "before the record begins": 10,
            }
            assert [gap[:2] for gap in report.plants[0].gaps] == [(START + 101, START + 161)]
            with any_workspace.store.write() as db:
                samples.compact(db, service.monitoring.streams[1].recording.id, START)
    assert [call.raised.name for call in report.calls] == ["No data"]
    assert seconds(periods.period(any_workspace, START + 211, START + 231)) == {"Leak": 10, "no event": 10}


def report_text(service, start, end, plant_id=None):
    """Without the line that says when it was made."""
    period = replace(periods.period(service.workspace, start, end, plant_id), made_at=0)
    return period_report(period, "UTC", [])


def test_a_report_has_each_silence_and_only_the_time_that_an_alarm_was_active(any_workspace):
    add_live_pump(any_workspace, trained=True)
    leak = add_trouble(any_workspace, 1, "Leak", priority="high")
    with live_service(any_workspace) as service:
        alarms = service.alarms
        for _ in range(2):
            began = any_workspace.clock()
            sight(service, 1, leak, began)
            run(service, 10)
            sight(service, 1, leak, began, began + 10)
            run(service, 100, step=1)
        alarm_id = alarms.board.live[0].alarm_id
        alarms.shelve("olga", alarm_id, 60, "Fitter on the way")
        run(service, 100, step=10)
        alarms.take_out_of_service("otto", alarm_id, "New valve")
        run(service, 100, step=100)
        alarms.restore("ada", alarm_id)
        edit_class(any_workspace, "eve", 1, leak, Description("Leak", "fault", priority="low"))
        run(service, 1)
        report, text = periods.period(any_workspace, START, np.inf), report_text(service, START, np.inf)
    ((call),) = report.calls
    assert (call.raised.priority, call.active_s, call.last.repeats, call.answer.change) == (
        "high",
        20,
        1,
        "shelved",
    )
    assert [
        (s.began.actor, s.began.reason, s.ended.at - s.began.at, s.ended.actor) for s in report.silences
    ] == [
        ("olga", "Fitter on the way", 60, "Plantwatch"),
        ("otto", "New valve", 100, "ada"),
    ]
    assert all(
        words in text for words in ("shelved for 1 min by olga", "New valve", "back in service by ada")
    )
    within = periods.period(any_workspace, START + 350, START + 360)
    assert [(silence.began.reason, silence.ended) for silence in within.silences] == [("New valve", None)]


def test_a_report_on_a_past_period_is_the_same_whenever_it_is_made(any_workspace):
    add_live_pump(any_workspace, trained=True)
    with live_service(any_workspace) as service:
        event_id = shift(service)
        began = any_workspace.clock()
        unknown_id = sight(service, 1, None, began)
        verdict_id = review.give_verdict(
            any_workspace, "eve", 1, [Pick(event_id)], Description("Drain", "fault")
        )
        run(service, 60, step=2)
        service.monitoring.streams[1].source.cut()
        run(service, 40, step=2)
        end = any_workspace.clock()
        run(service, 20, step=2)
        sight(service, 1, None, began, end + 10)
        made = report_text(service, START, end)
        assert "still active" in made and all(words in made for words in ("Leak", "Named: Drain", "going on"))
        service.alarms.acknowledge_all("olga", service.alarms.board.live[0].call, live=True)
        service.monitoring.streams[1].source.mend()
        run(service, 20, step=2)
        leak = catalogue(any_workspace, 1).named("Leak").id
        edit_class(any_workspace, "eve", 1, leak, Description("Theft", "attack", priority="low"))
        review.give_verdict(any_workspace, "eve", 1, [Pick(unknown_id)], Description("Wear", "fault"))
        review.undo(any_workspace, "eve", 1, verdict_id)
        with any_workspace.store.write() as db:
            db.get(Plant, 1).source = {"kind": "mqtt", "url": "mqtt://127.0.0.1"}
        disconnect(any_workspace, "ada", 1)
        add_live_pump(any_workspace, "Later")
        run(service, 20, step=2)
        assert report_text(service, START, end) == made


def test_no_later_setting_changes_a_report(any_workspace, monkeypatch):
    monkeypatch.setattr(upkeep, "KEPT_AROUND_ROWS", 10)
    add_live_pump(any_workspace, trained=True)

    def set_rule(below):
        with any_workspace.store.change("eve", "set the stopped rule", 1) as (db, _):
            db.get(Plant, 1).stopped_tag_id, db.get(Plant, 1).stopped_below = below and 1, below

    set_rule(10)
    with live_service(any_workspace) as service:
        wire = service.monitoring.streams[1].source
        shift(service)
        night = add_trouble(any_workspace, 1, "Night", "normal")  # which has no alarm to remember its name
        sight(service, 1, night, START + 50, START + 59)
        for wire.flow_drop in (30, 0):
            run(service, 50, 25)
        end = any_workspace.clock() - 5
        made = report_text(service, START - 9, end)
        assert {"stopped": 50, "Night": 10}.items() <= seconds(
            periods.period(any_workspace, START, end)
        ).items()
        edit_plant(any_workspace, "ada", 1, "Renamed", "Asia/Tokyo")
        edit_class(any_workspace, "eve", 1, night, Description("Day", "normal"))
        for below in (None, 99):
            run(service, 50, 25)
            set_rule(below)
            assert report_text(service, START - 9, end) == made
        run(service, 50, 25)
        later = report_text(service, START, any_workspace.clock() - 1)
        assert seconds(periods.period(any_workspace, START, np.inf))["stopped"] == 50 + 49
        for days in (0.002, 0.0001):
            plant = any_workspace.store.get(Plant, 1)
            plant.retention_days = days
            assert upkeep.prune(any_workspace, plant) > 0
            assert report_text(service, START - 9, end) == made
            assert report_text(service, START, any_workspace.clock() - 1) == later


@pytest.mark.parametrize("sequel", ["goes on", "is over", "loses its data"])
def test_a_report_that_ends_in_a_lull_of_an_event_stays_as_it_was(workspace, sequel):
    add_live_pump(workspace, trained=True)
    with live_service(workspace) as service:
        wire = service.monitoring.streams[1].source
        for wire.flow_drop, length in ((0, 100), (8, 100), (0, 16)):
            run(service, length, 2)
        end, (event,) = workspace.clock(), events_of(workspace, 1)
        assert event.open and event.end < end - 2
        made = [report_text(service, start, end) for start in (START, end - 1)]
        assert all("going on" in text for text in made)
        wire.flow_drop = 8 * (sequel == "goes on")
        if sequel == "loses its data":
            wire.cut()
        run(service, 300, 25)
        assert events_of(workspace, 1)[0].open == (sequel != "is over")
        assert [report_text(service, start, end) for start in (START, end - 1)] == made


def test_a_plant_from_files_is_reported_from_them_and_never_as_live(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(1500, [(800, 900)]), normal_rows=500)
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 1500)
        workspace.clock.now += 2000
        report, text = (
            periods.period(workspace, START, np.inf, plant_id),
            report_text(service, START, np.inf, 1),
        )
    assert (len(report.plants[0].events), set(seconds(report))) == (
        1,
        {"in its files", "Unknown event", "no data"},
    )
    assert 'class="mode files"' in text and "No alarm stood" not in text


def test_time_that_nothing_judged_is_not_reported_as_free_of_events(workspace):
    add_live_pump(workspace)
    with workspace.store.write() as db:
        plant = db.get(Plant, 1)
        plant.stopped_tag_id, plant.stopped_below = plant.tag_ids[0], 10
    with live_service(workspace) as service:
        run(service, 20)
        service.monitoring.streams[1].source.flow_drop = 30
        run(service, 10)
    workspace.clock.now += 100
    assert seconds(periods.period(workspace, START + 1, np.inf)) == {
        "no data": 99,
        "not judged": 20,
        "stopped": 10,
    }


@pytest.mark.parametrize(
    ("start", "end", "cause"), [(-5, -9, "end after"), (5, 9, "not begun"), (-4e7, 0, "366 days")]
)
def test_an_impossible_period_is_refused(workspace, start, end, cause):
    with pytest.raises(InputError, match=cause):
        periods.period(workspace, START + start, START + end)


def test_reports_are_single_files_in_which_names_stay_text(workspace):
    add_live_pump(workspace, MARKUP, trained=True, zone="Europe/Berlin")
    with live_service(workspace) as service:
        event_id = shift(service)
        review.give_verdict(
            workspace, "eve", 1, [Pick(event_id)], Description(f"{MARKUP} 2", "attack", MARKUP)
        )
        client = create_app(service).server.test_client()
        of_event = client.get(f"/events/{event_id}/report?download")
        of_shift = client.get("/reports/period?from=2027-01-15T08:00&zone=Europe/Berlin&download")
        for answer in (of_event, of_shift):
            assert answer.headers["Content-Disposition"].startswith("attachment")
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
            assert_self_contained(answer.text)
            assert "&lt;script&gt;alert(1)&lt;/script&gt; 2" in answer.text
            assert "2027-01-15 09:03:21" in answer.text
        assert "eve named this event" in of_event.text and "flow (L/min)" in of_event.text
        assert all(heading in of_shift.text for heading in ("<h3>Data gaps", "<h3>Verdicts", "No data"))
        bad = [
            "from=soon",
            "from=2027-01-15&zone=../x",
            "from=2027-01-15&plant=x",
            "from=0001-01-01&to=0001-01-02",
        ]
        answers = [client.get(f"/reports/period?{query}") for query in bad] + [
            client.get("/events/99/report")
        ]
        assert [answer.status_code for answer in answers] == 5 * [400]


def test_a_replay_attack_in_a_simulation_that_ran_ahead_is_in_both_reports(workspace):
    plant_id = add_two_tanks(workspace)
    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        advance(service, stream, 300)
        stream.inject("A-2")
        advance(service, stream, 400)
        client = create_app(service).server.test_client()
        of_event = client.get(f"/events/{events_of(workspace, plant_id)[0].id}/report").text
        of_shift = client.get("/reports/period?from=2027-01-15T07:00").text
    assert "consistent with a replay attack" in of_event and "Dotted: the earlier readings" in of_event
    assert "<h3>Events" in of_shift and "ahead" in of_shift and 'class="mode simulation"' in of_shift


@pytest.mark.parametrize(
    ("times", "values", "strokes"),
    [
        ([0], [1], 1),
        ([0, 1], [np.nan, np.nan], 0),
        ([0, 1, 2, 3], [1, np.nan, 1, 1], 2),
        ([*range(9), 99], range(10), 2),
    ],
)
def test_a_trend_is_not_drawn_across_what_is_missing(times, values, strokes):
    row = Trend("flow", "", np.array(values, dtype=float))
    line = draw_trends(np.array(times, dtype=float), [row], None, StateSpan(0, 1, "fault")).plots[0].line
    assert (line.count("M"), "nan" in line) == (strokes, False)


def test_an_outage_during_an_event_stays_a_gap(workspace):
    add_live_pump(workspace, trained=True)
    with live_service(workspace) as service:
        run(service, 60, 1)
        wire = service.monitoring.streams[1].source
        wire.flow_drop = 8
        for switch in (wire.mend, wire.cut, wire.mend):
            switch()
            run(service, 100, 25)
    (part,) = periods.period(workspace, START, workspace.clock()).plants
    assert (len(part.events), [gap.seconds for gap in part.gaps]) == (1, [100])
