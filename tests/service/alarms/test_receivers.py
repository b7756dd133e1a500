"""Real connections, on loopback."""

from urllib.parse import parse_qsl
from xml.etree.ElementTree import fromstring

import pytest

from plantwatch import InputError
from plantwatch.core.service.alarms import receivers
from support.broker import wait_for
from support.receivers import mail_server, rsyslog, server_tls, tls_listener, webhook

TITLE, BODY = "High alarm, Pümp: Leak", "Kind: fault\nWhat to do: Close valve 3."


@pytest.fixture
def tls(tmp_path):
    return server_tls(tmp_path)


def assert_sent_only_once_trusted(url, server, variable, tmp_path, monkeypatch):
    with pytest.raises(receivers.DeliveryError, match="certificate"):
        receivers.send(url.format("localhost"), TITLE, BODY, "high")
    monkeypatch.setenv(variable, str(tmp_path / "authority"))
    with pytest.raises(receivers.DeliveryError, match="certificate"):  # which is not for that name
        receivers.send(url.format("127.0.0.1"), TITLE, BODY, "high")
    assert server.received == []
    receivers.send(url.format("localhost"), TITLE, BODY, "high")


@pytest.mark.parametrize("mode", ["", "&mode=ssl"])
def test_mail_and_its_password_go_over_tls_to_a_trusted_server_only(tls, tmp_path, monkeypatch, mode):
    with mail_server(tls, starttls=not mode) as mail:
        url = f"mailtos://bot:s3cr3t@{{}}:{mail.port}?from=bot@example.com&to=shift@example.com{mode}"
        assert_sent_only_once_trusted(url, mail, "SSL_CERT_FILE", tmp_path, monkeypatch)
    ((recipients, letter),) = mail.received
    assert (recipients, letter["Subject"]) == (["<shift@example.com>"], TITLE)
    assert mail.logins == [(b"\0bot\0s3cr3t", True)]


def test_a_webhook_goes_over_https_to_a_trusted_server_only(tls, tmp_path, monkeypatch):
    with webhook(tls) as hook:
        url = f"jsons://{{}}:{hook.port}/alarms"
        assert_sent_only_once_trusted(url, hook, "REQUESTS_CA_BUNDLE", tmp_path, monkeypatch)
    assert [(posted["title"], posted["message"]) for posted in hook.received] == [(TITLE, BODY)]


def test_a_teams_workflow_of_today_is_taken_and_gets_its_card(tls, tmp_path, monkeypatch):
    given = (
        "https://default12.ab.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/"
        "abc123/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s3cr3t"
    )
    assert "s3cr3t" not in receivers.describe(given)  # which connects to nothing
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority"))
    with webhook(tls) as hook:
        receivers.send(f"workflows://localhost:{hook.port}/abc123/s3cr3t?pa=yes", "Leak", BODY, "high")
    assert "Close valve 3" in str(hook.received[0]["attachments"])


@pytest.mark.parametrize(("scheme", "advice"), [("http", "json://"), ("HTTPS", "jsons://")])
def test_a_plain_web_address_is_refused_with_what_to_write(scheme, advice):
    with pytest.raises(InputError, match=f"write {advice} in place of"):
        receivers.describe(f"{scheme}://localhost/alarms")


def test_rsyslog_logs_an_alarm_whole_on_one_line_with_its_severity(tmp_path):
    with rsyslog(tmp_path) as (port, lines):
        for priority in ("high", "medium", "advisory"):
            receivers.send(f"rsyslog://127.0.0.1:{port}?facility=local3", TITLE, BODY, priority)
        wait_for(lambda: len(lines()) == 3)
        assert [(line["syslogfacility"], line["syslogseverity"]) for line in lines()] == [
            ("19", s) for s in "246"
        ]
        assert {(line["protocol-version"], line["app-name"], line["msg"]) for line in lines()} == {
            ("1", "plantwatch", f"\ufeff{TITLE}: Kind: fault | What to do: Close valve 3.")
        }


def test_syslog_goes_over_tls_to_a_trusted_server_only(tls, tmp_path, monkeypatch):
    with tls_listener(tls) as server:
        url = f"rsyslog://{{}}:{server.port}?mode=tls"
        assert_sent_only_once_trusted(url, server, "SSL_CERT_FILE", tmp_path, monkeypatch)
        wait_for(lambda: server.received)
    length, line = server.received[0].split(b" ", 1)
    assert int(length) == len(line) and line.startswith(b"<10>1 ")


def test_a_form_and_xml_have_the_fields_as_text_and_a_url_keeps_its_own():
    fields = {"plant": "A & <B>", "tags": ["flow", "level"], "origin": None, "kind": "fault"}
    with webhook() as hook:
        for scheme in ("form", "xml"):
            receivers.send(f"{scheme}://{hook.address}/?:kind=mine", TITLE, BODY, "high", fields)
    as_xml = {part.tag.rpartition("}")[2]: part.text or "" for part in fromstring(hook.received[1]).iter()}
    for posted in (dict(parse_qsl(hook.received[0], keep_blank_values=True)), as_xml):
        assert [posted[name] for name in fields] == ["A & <B>", "flow, level", "", "mine"]
