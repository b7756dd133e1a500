"""Messages that machines can read: a webhook's fields, RFC 5424, CEF, the audit log, returns to normal."""

import pytest

from plantwatch import InputError
from plantwatch.core.service.alarms import audit_feed, notifications, outbox
from plantwatch.core.service.alarms.notifications import Routing, latest_messages, save_route
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.store.schema import AuditEntry
from support.broker import free_port, wait_for
from support.live import add_live_pump, add_trouble, live_service, run, sight
from support.plants import START
from support.receivers import deliver, rsyslog, webhook

AWKWARD = 'Pümp "A]|x=1 \\ cs2=y'


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


def changes(hook, route="Returns"):
    return [posted["change"] for posted in hook.received if posted["route"] == route]


def add_routes(workspace, hook):
    for name, returns in (("Calls", False), ("Returns", True)):
        save_route(workspace, "ada", Routing(name, f"json://{hook.address}/?:route={name}", returns=returns))


def test_a_webhook_has_an_events_fields_and_hears_of_its_end_only_when_it_is_over(workspace, hook):
    add_live_pump(workspace, trained=True)
    add_routes(workspace, hook)
    notifications.link_to(workspace, "https://plant.example.com")
    with live_service(workspace) as service:
        run(service, 1)
        run(service, 60, step=60)
        service.monitoring.streams[1].source.flow_drop = 8
        run(service, 40, step=10)
        theft = Description("Theft", "attack", technique="T0832 Manipulation of View", priority="high")
        review.give_verdict(workspace, "eve", 1, [Pick(1)], theft)
        run(service, 10, step=5)
        service.monitoring.streams[1].source.flow_drop = 0
        run(service, 150, step=10)
        deliver(service)
    assert changes(hook, "Calls") == ["raised", "raised"]
    told = {
        (posted["name"], posted["change"]): posted for posted in hook.received if posted["route"] == "Returns"
    }
    assert len(told) == len(changes(hook)) == 4
    renamed, raised, over = (
        told["Unknown event", "cleared"],
        told["Theft", "raised"],
        told["Theft", "cleared"],
    )
    assert renamed["going_on"] and "It goes on as Theft" in renamed["message"]
    expected = {"plant": "Pump", "priority": "high", "kind": "attack", "class": "Theft", "origin": "sensor"}
    expected |= {"technique": theft.technique, "link": "https://plant.example.com/events/1", "event_id": 1}
    assert expected.items() <= raised.items() and expected.items() <= over.items()
    assert (raised["tags"][0], raised["end"], raised["start"][:17]) == ("flow", None, "2027-01-15T08:01:")
    assert (over["title"], over["type"], over["going_on"]) == (
        "High alarm cleared, Pump: Theft",
        "success",
        False,
    )
    assert over["start"] <= over["raised"] < over["end"] <= over["at"]


def test_a_receiver_is_never_left_believing_that_an_active_alarm_has_cleared(workspace, hook):
    add_live_pump(workspace)
    add_routes(workspace, hook)
    with live_service(workspace) as service:
        wire = service.monitoring.streams[1].source

        def switch(*steps):
            for step in steps:
                step()
                run(service, 16, step=2)
                deliver(service)

        hook.status = 503
        switch(wire.cut)
        run(service, 5, step=5)
        deliver(service)
        run(service, 10, step=10)
        deliver(service)  # its next attempt is now due later than the clearing
        hook.status = 200
        switch(wire.mend)
        assert changes(hook) == []
        switch(wire.cut)
        service.alarms.shelve("olga", service.alarms.board.live[0].alarm_id, 3600)
        switch(wire.mend, wire.cut, wire.mend)
    assert changes(hook) == ["raised", "cleared", "came back", "cleared"]
    assert changes(hook, "Calls") == ["raised"]


def test_rsyslog_reads_the_same_fields_from_structured_data_and_from_cef(workspace, tmp_path):
    add_live_pump(workspace, AWKWARD, trained=True)
    with rsyslog(tmp_path) as (port, lines), live_service(workspace) as service:
        for options in ("", "?cef=yes&mode=tcp"):
            save_route(workspace, "ada", Routing("SIEM", f"rsyslog://127.0.0.1:{port}{options}"))
        sight(
            service,
            1,
            add_trouble(workspace, 1, "Spoof", "attack", technique="T0832", priority="high"),
            START,
        )
        run(service, 1)
        deliver(service)
        wait_for(lambda: len(lines()) == 2)
        plain, as_cef = sorted(lines(), key=lambda line: line["inputname"], reverse=True)
    assert (plain["msgid"], plain["timereported"]) == ("alarm", "2027-01-15T08:00:01.000Z")
    data = plain["$!"]["rfc5424-sd"]["plantwatch@32473"]
    assert [data[name] for name in ("plant", "class", "technique")] == [AWKWARD, "Spoof", "T0832"]
    cef = as_cef["$!"]["cef"]
    assert (cef["SignatureID"], cef["Severity"]) == ("alarm:attack:raised", "9")
    assert cef["Name"] == f"High alarm, {AWKWARD}: Consistent with Spoof"
    expected = {"cs1Label": "plant", "cs1": AWKWARD, "cs2": "Spoof", "cs5": "T0832", "start": "1800000000000"}
    assert expected.items() <= cef["Extensions"].items()


def test_the_audit_log_arrives_whole_across_an_outage(any_workspace, tmp_path, monkeypatch):
    workspace = any_workspace
    monkeypatch.setattr(audit_feed, "MOST_WAITING", 3)
    monkeypatch.setattr(outbox, "MOST_ATTEMPTS", 1)

    def rounds(service, times):
        for _ in range(times):
            audit_feed.forward(workspace)
            deliver(service)

    def write_entry(entry_id, detail):
        with workspace.store.write() as db:
            db.add(AuditEntry(id=entry_id, at=workspace.clock(), actor="eve", action="try", detail=detail))

    with pytest.raises(InputError, match="Only a syslog route"):
        save_route(workspace, "ada", Routing("Chat", "json://127.0.0.1/", audit=True))
    add_live_pump(workspace)  # from before the route
    save_route(
        workspace, "ada", Routing("SIEM", f"rsyslog://127.0.0.1:{free_port()}?mode=tcp", [], audit=True)
    )
    for number in range(4):
        add_trouble(workspace, 1, f"Leak {number}")
    with live_service(workspace) as service:
        rounds(service, 2)
    assert notifications.count_waiting(workspace) == 3
    assert "cannot be reached" in latest_messages(workspace, 9)[0][0].error
    with rsyslog(tmp_path) as (port, lines), live_service(workspace) as service:
        save_route(
            workspace, "ada", Routing("SIEM", f"rsyslog://127.0.0.1:{port}?mode=tcp", [], audit=True), 1
        )
        write_entry(10, "Overtook\n<13>forged")
        rounds(service, 3)
        write_entry(9, "Committed late")
        rounds(service, 1)
        wait_for(lambda: len(lines()) == 8)
        found = [line["$!"]["rfc5424-sd"]["plantwatch@32473"] for line in lines()]
    assert sorted(int(each["id"]) for each in found) == list(range(3, 11))
    assert {each["action"] for each in found} == {"add route", "add class", "edit route", "try"}
    assert latest_messages(workspace, 9) == []
