import logging
from contextlib import ExitStack
from io import StringIO
from unittest.mock import patch

import pytest
from sqlalchemy import delete
from sqlalchemy.exc import OperationalError

from plantwatch import InputError
from plantwatch.core.errors import StorageError
from plantwatch.core.service.alarms import journal, notifications, outbox, receivers
from plantwatch.core.service.alarms.event_conditions import EventConditions
from plantwatch.core.service.alarms.notifications import Routing, latest_messages, save_route
from plantwatch.core.service.service import Service
from plantwatch.core.service.site import audit
from plantwatch.core.store.schema import Plant
from support.broker import wait_for
from support.live import add_live_pump, add_trouble, live_service, run, sight, wired
from support.plants import START, add_two_tanks, advance, by_hand
from support.receivers import deliver, mail_server, syslog, webhook

HOSTILE = "Call @all <!channel> [here](x) <b>now</b> *FT_211*\r\nBcc: spy@example.com\n<13>forged"


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


def fates(workspace):
    return [(route, message.state, message.attempts) for message, route in latest_messages(workspace, 50)]


def lose_data(service, plant_id=1):
    service.monitoring.streams[plant_id].source.cut()
    run(service, 12, step=2)


def test_alarms_are_routed_by_kind_and_plant(any_workspace, hook):
    pump, other = add_live_pump(any_workspace, trained=True), add_live_pump(any_workspace, "Other")
    url = f"json://{hook.address}/"
    for routing in [
        Routing("Security", url, ["attack"]),
        Routing("Maintenance", url, ["fault", "lost data"], [pump]),
        Routing("Other's crew", url, plant_ids=[other]),
    ]:
        save_route(any_workspace, "ada", routing)
    with live_service(any_workspace) as service:
        sight(
            service,
            pump,
            add_trouble(any_workspace, pump, "Spoofing", "attack", priority="high"),
            START,
            START,
        )
        sight(service, pump, add_trouble(any_workspace, pump, "Leak", advice="Close valve 3."), START + 2)
        lose_data(service, other)
        deliver(service)
    assert sorted((route, message.title) for message, route in latest_messages(any_workspace, 50)) == [
        ("Maintenance", "Medium alarm, Pump: Leak"),
        ("Other's crew", "High alarm, Other: No data"),
        ("Security", "High alarm, Pump: Consistent with Spoofing"),
    ]
    assert len(hook.received) == 3
    assert any("What to do: Close valve 3." in posted["message"] for posted in hook.received)


def test_a_route_whose_plants_were_removed_is_not_widened_by_saving_it(workspace):
    route_id = save_route(
        workspace, "ada", Routing("Crew", "json://127.0.0.1/", plant_ids=[add_live_pump(workspace)])
    )
    with workspace.store.write() as db:
        db.execute(delete(Plant))
    with pytest.raises(InputError, match="at least one plant"):
        save_route(workspace, "ada", Routing("Crew", "", plant_ids=[]), route_id)
    assert notifications.all_routes(workspace)[0].plant_ids == [1]


def test_a_receiver_that_answers_too_late_gets_a_message_twice_at_most(workspace, hook, monkeypatch):
    monkeypatch.setattr(receivers, "PATIENCE_S", 0.5)
    add_live_pump(workspace)
    with mail_server() as mail, live_service(workspace) as service:
        for server, url in ((hook, "json://{}/"), (mail, "mailto://{}?from=a@example.com&to=b@example.com")):
            server.answering.clear()
            save_route(workspace, "ada", Routing("Slow", url.format(server.address)))
        lose_data(service)
        for _ in range(4):
            deliver(service)
            workspace.clock.now += 900
        assert (fates(workspace), hook.asked, len(mail.received)) == (2 * [("Slow", "failed", 2)], 2, 2)
        assert "may have arrived" in latest_messages(workspace, 1)[0][0].error
        assert "does not answer" in service.outbox.notice


def test_a_running_service_raises_and_delivers_by_itself(workspace, hook):
    add_live_pump(workspace, trained=True)
    save_route(workspace, "ada", Routing("Hook", f"json://{hook.address}/"))
    with wired(), Service(workspace, with_demos=False) as service:
        wait_for(lambda: service.monitoring.streams)
        sight(service, 1, None, START)
        wait_for(lambda: hook.received)
    assert [posted["title"] for posted in hook.received] == ["Advisory, Pump: Unknown event"]
    assert fates(workspace) == [("Hook", "sent", 1)]


@pytest.mark.parametrize("public_url", ["https://plant.example.com/", None])
def test_a_message_links_to_its_page_if_the_address_is_known(workspace, public_url):
    add_live_pump(workspace, trained=True)
    route_id = save_route(workspace, "ada", Routing("Hook", "json://127.0.0.1/"))
    notifications.link_to(workspace, "https://earlier.example.com")
    notifications.link_to(workspace, public_url)
    with live_service(workspace) as service:
        event_id = sight(service, 1, None, START)
        lose_data(service)
    notifications.send_test(workspace, "ada", route_id)
    links = [message.body.partition("\nOpen: ")[2] for message, _ in latest_messages(workspace, 50)]
    pages = ["alarms", "alarms", f"events/{event_id}"]
    assert links == [public_url + page if public_url else "" for page in pages]


def test_a_simulation_notifies_only_a_route_that_asks_and_says_what_it_is(workspace, hook):
    plant_id = add_two_tanks(workspace)
    save_route(workspace, "ada", Routing("Live", f"json://{hook.address}/"))
    save_route(workspace, "ada", Routing("Drill", f"json://{hook.address}/", ["fault"], rehearsals=True))
    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        advance(service, stream, 10)
        stream.inject("F-1")
        advance(service, stream, 40)
        service.alarms.check()
        deliver(service)
    assert fates(workspace) == [("Drill", "sent", 1)]
    assert hook.received[0]["title"].startswith("SIMULATION, not a real alarm.")


def test_names_and_notes_stay_text_in_mail_syslog_and_chat(workspace, hook):
    add_live_pump(workspace, "Pümp <i>", trained=True)
    with mail_server() as mail, syslog() as listener, live_service(workspace) as service:
        for url in (
            f"mailto://{mail.address}?from=plantwatch@example.com&to=shift@example.com",
            f"rsyslog://127.0.0.1:{listener.getsockname()[1]}",
            f"mmost://{hook.address}/abcdefghijklmnopqrstuvwxyz",
        ):
            save_route(workspace, "ada", Routing("Route", url))
        sight(service, 1, add_trouble(workspace, 1, "@here", advice=HOSTILE), START)
        run(service, 1)
        deliver(service)
        logged = listener.recv(4096).decode()
    ((recipients, letter),) = mail.received
    assert (recipients, letter["Bcc"], letter.get_content_type()) == (
        ["<shift@example.com>"],
        None,
        "text/plain",
    )
    assert letter["Subject"] == "Medium alarm, Pümp <i>: @here"
    assert "<b>now</b>" in letter.get_content()
    assert "forged" in logged and logged.replace("\ufeff", "", 1).isprintable()
    chat = hook.received[0]["text"]
    assert "FT_211" in chat and not set(chat) & set("@<>[]*")


def test_a_message_outlives_a_restart_and_is_retried_ever_more_slowly(workspace, hook):
    add_live_pump(workspace)
    save_route(workspace, "ada", Routing("Hook", f"json://{hook.address}/"))
    hook.status, tried_at = 503, []
    with live_service(workspace) as service:
        lose_data(service)
        for second in range(40):
            deliver(service)
            if fates(workspace)[0][2] > len(tried_at):
                tried_at.append(second)
            workspace.clock.now += 1
        assert tried_at == [0, 5, 15, 35]
        assert "not getting through" in service.outbox.notice
        assert "503" in latest_messages(workspace, 1)[0][0].error
    hook.status = 200
    workspace.clock.now += 40
    with live_service(workspace) as service:
        lose_data(service)
        deliver(service)
        deliver(service)
        assert (fates(workspace), len(hook.received), service.outbox.notice) == ([("Hook", "sent", 5)], 1, "")


def test_a_message_that_was_given_up_can_be_sent_again(workspace, hook):
    add_live_pump(workspace)
    save_route(workspace, "ada", Routing("Hook", f"json://{hook.address}/"))
    hook.status = 500
    with live_service(workspace) as service, patch.object(outbox, "MOST_ATTEMPTS", 1):
        lose_data(service)
        deliver(service)
        assert fates(workspace) == [("Hook", "failed", 1)]
        hook.status = 200
        notifications.send_again(workspace, "ada", 1)
        deliver(service)
        assert fates(workspace) == [("Hook", "sent", 1)]
        workspace.clock.now += outbox.KEPT_S + 1
        service.outbox.tidy()
    assert fates(workspace) == []


def test_receivers_that_hang_delay_nobody_else(workspace, hook):
    add_live_pump(workspace)
    with webhook() as slow, live_service(workspace) as service:
        slow.answering.clear()
        for server in [*12 * [slow], hook]:
            save_route(workspace, "ada", Routing("Route", f"json://{server.address}/"))
        lose_data(service)
        service.outbox.dispatch()
        wait_for(lambda: hook.received)
        service.outbox.dispatch()
        assert {attempts for _, _, attempts in fates(workspace)[1:]} == {0}
        slow.answering.set()
        service.outbox.wait(30)
        assert len(slow.received) == 12


def test_an_alarm_and_its_message_are_stored_together_or_not_at_all(workspace, hook):
    def journalled():
        with workspace.store.read() as db:
            return len(journal.rows(db))

    add_live_pump(workspace)
    save_route(workspace, "ada", Routing("Hook", f"json://{hook.address}/"))
    with live_service(workspace) as service:
        with patch.object(EventConditions, "note", side_effect=OSError), pytest.raises(OSError):
            lose_data(service)
        assert (journalled(), fates(workspace)) == (0, [])
        run(service, 2)
        assert (journalled(), fates(workspace)) == (1, [("Hook", "waiting", 0)])


@pytest.mark.parametrize("readable", [True, False])
def test_alarms_and_messages_go_on_without_the_database_and_are_stored_later(any_workspace, hook, readable):
    add_live_pump(any_workspace, trained=True)
    save_route(any_workspace, "ada", Routing("Hook", f"json://{hook.address}/"))
    store = any_workspace.store

    def rounds(seconds):
        for _ in range(seconds // 2):
            any_workspace.clock.now += 2
            for chore in (service.monitoring.tick, service.monitoring.save, service.alarms.check):
                chore()
        deliver(service)

    with live_service(any_workspace) as service:
        source = service.monitoring.streams[1].source
        rounds(30)
        with ExitStack() as outage:
            outage.enter_context(patch.object(store, "write", side_effect=StorageError("full")))
            if not readable:
                outage.enter_context(
                    patch.object(store, "read", side_effect=OperationalError("", (), OSError()))
                )
            source.flow_drop = 8
            rounds(60)
            service.alarms.acknowledge("olga", service.alarms.board.live[0].call)
            source.flow_drop = 0
            rounds(120)
            source.cut()
            rounds(14)
            titles = ["Advisory, Pump: Unknown event", "High alarm, Pump: No data"]
            assert [posted["title"] for posted in hook.received] == titles
            assert "rows waiting: 4" in service.alarms.notice
        rounds(4)
        assert (service.alarms.notice, len(hook.received)) == ("", 2)
    assert fates(any_workspace) == 2 * [("Hook", "sent", 1)]
    with store.read() as db:
        changes = [(row.change, row.actor) for row in journal.rows(db)]
    assert [change for change, _ in changes] == ["raised", "acknowledged", "cleared", "raised"]
    assert changes[1][1] == audit.entries(any_workspace, "acknowledge")[0][0].actor == "olga"


def test_a_full_disk_does_not_repeat_a_message(workspace, hook):
    route_id = save_route(workspace, "ada", Routing("Hook", f"json://{hook.address}/"))
    notifications.send_test(workspace, "ada", route_id)
    with by_hand(workspace) as service:
        with patch.object(workspace.store, "write", side_effect=StorageError("full")):
            deliver(service)
            deliver(service)
        deliver(service)
    assert (fates(workspace), len(hook.received)) == ([("Hook", "sent", 1)], 1)


def test_secrets_reach_no_log_error_or_audit_entry(workspace, hook, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    log = StringIO()  # what reaches the server's log: pytest itself also listens to muted loggers
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    hook.status = 401
    url = f"json://bot:s3cr3t-word@{hook.address}/s3cr3t-path?+X-Key=s3cr3t-header"
    route_id = save_route(workspace, "ada", Routing("Hook", url))
    save_route(workspace, "ada", Routing("Renamed", ""), route_id)
    notifications.send_test(workspace, "ada", route_id)
    with by_hand(workspace) as service:
        deliver(service)
    ((message, _),), (route,) = latest_messages(workspace, 5), notifications.all_routes(workspace)
    assert (message.state, route.url, route.receiver) == ("failed", url, f"json://{hook.address}/…")
    assert "401" in message.error and "Could not notify Renamed" in log.getvalue()
    assert "s3cr3t" not in str(
        [log.getvalue(), message.error, [e.detail for e, _ in audit.entries(workspace)]]
    )


@pytest.mark.parametrize(
    "url",
    [
        "workflows://{host}/abc/s3cr3t?template={file}",
        "workflows://{host}/abc/s3cr3t?x;TEMPLATE={file}",
        "workflows://{host}/abc/s3cr3t?%74emplate={file}",
        "mailto://{host}?to=a@example.com&pgp=yes&pgppub={file}",
        "mailto://{host}?to=a@example.com&pgpprv={file}",
        "ntfy://{host}/s3cr3t?attach={file}",
        "json://{host}/s3cr3t?+X=a%0d%0aInjected:b",
        "json://{host}/s3cr3t?redirect=yes",
        "mqtts://{host}/s3cr3t",
        "file://{file}",
        "https://{host}/s3cr3t",
        "json://",
        "rsyslog://{host}?mode=s3cr3t",
        "s3cr3t",
    ],
)
def test_a_url_that_names_a_file_or_another_kind_of_service_is_refused(workspace, hook, tmp_path, url):
    (file := tmp_path / "private.json").write_text("{}")
    with pytest.raises(InputError) as refusal:
        save_route(workspace, "ada", Routing("Route", url.format(host=hook.address, file=file)))
    assert "s3cr3t" not in str(refusal.value)
    assert notifications.all_routes(workspace) == []


def test_every_listed_service_is_one_of_apprise():
    from apprise.plugins import N_MGR

    assert [name for name in (*receivers.PLAIN, *receivers.CHAT, "rsyslog") if name not in N_MGR] == []
