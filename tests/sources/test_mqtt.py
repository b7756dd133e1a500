"""Against a real mosquitto."""

import json
import logging
import socket
import ssl
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest

from plantwatch.core.errors import InputError
from plantwatch.core.sources import mqtt, mqtt_client
from plantwatch.core.sources.live import check_source, probe
from plantwatch.core.sources.settings import connection
from support.broker import Broker, free_port, wait_for

NAN = float("nan")
PASSWORD = "s3cret/p@ss"


@pytest.fixture(autouse=True)
def short_listening(monkeypatch):
    monkeypatch.setattr(mqtt, "LISTEN_S", 0.5)


def settings(broker, *addresses):
    return {"kind": "mqtt", "url": broker.url, "addresses": addresses}


def subscribed(link):
    return link.message.startswith("Connected")


def test_topics_and_json_fields_reach_two_sources_that_do_not_evict_each_other(broker, reading):
    readers = [reading(settings(broker, "level", "pump#flow", "pump#state/on")) for _ in range(2)]
    for reader in readers:
        reader.until(subscribed)
    messages = {"level": "0.5", "pump": {"flow": 2, "state": {"on": True}}}
    for reader in readers:
        reader.until_row([0.5, 2, 1], lambda: broker.publish(messages))
    assert all(subscribed(r.source.link) or r.source.link.up for r in readers)


def test_a_source_works_when_over_a_thousand_files_are_open(broker, reading):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with ExitStack() as files:
        for _ in range(1024):
            files.enter_context(Path(__file__).open("rb"))
        reader = reading(settings(broker, "level"))
        reader.until(subscribed)
    reader.until_row([0.5], lambda: broker.publish({"level": "0.5"}))


def test_bad_late_and_duplicate_messages_are_counted_and_stop_nothing(broker, reading):
    reader = reading(settings(broker, "pump#flow"), period_s=10)
    reader.until(subscribed)
    now = time.time()
    garbage = [b"\xff\xfe", b'{"flow": ', b"[" * 99_999, b"1" * 2_000_000, {"flow": "broken"}]
    timed = [{"flow": 1, "time": now - 1}] * 2 + [{"flow": 0, "time": now - 2}, {"flow": 2, "time": now}]
    for payload in garbage + timed:
        broker.publish({"pump": payload})
    link = reader.until(lambda link: link.counts["good"] == 2)
    assert link.counts == {"good": 2, "bad": 5, "late": 1, "duplicate": 1}
    assert link.up


def test_a_retained_message_is_used_only_if_its_own_timestamp_is_recent(broker, reading):
    now = time.time()
    broker.publish({"bare": "1", "old": {"v": 2, "ts": now - 3600}, "new": {"v": 3, "ts": now}}, retain=True)
    reader = reading(settings(broker, "bare", "old#v", "new#v", "live") | {"hold_s": 600})
    link = reader.until(lambda link: sum(link.counts.values()) == 3)
    assert (link.up, link.counts["late"], len(reader.rows)) == (False, 2, 0)
    reader.until_row([NAN, NAN, 3, 4], lambda: broker.publish({"live": "4"}))


@pytest.mark.parametrize("failure", ["publisher dies", "broker restarts", "broker hangs"])
def test_a_failure_leaves_a_gap_and_the_source_comes_back(broker, reading, failure):
    reader = reading(settings(broker, "level"))
    reader.until_row([1], lambda: broker.publish({"level": "1"}))
    if failure == "broker restarts":
        broker.stop()
    elif failure == "broker hangs":
        psutil.Process(broker.process.pid).suspend()
    failed = time.time()
    reader.until(lambda link: not link.up and time.time() > failed + 0.5)
    if failure == "broker restarts":
        broker.start()
    elif failure == "broker hangs":
        psutil.Process(broker.process.pid).resume()
    mended = time.time()
    reader.until_row([2], lambda: broker.publish({"level": "2"}))
    assert not len(reader.rows.between(failed + 0.4, mended))
    assert set(np.unique(reader.rows.values)) == {1, 2}


def test_a_source_may_start_before_its_broker(tmp_path, reading):
    broker = Broker(tmp_path)
    reader = reading(settings(broker, "level"))
    reader.until(lambda link: "Nothing accepts connections" in link.message)
    with broker:
        reader.until_row([1], lambda: broker.publish({"level": "1"}))
        reader.source.close()
        assert not reader.source.link.up


def test_a_refused_subscription_is_reported(tmp_path, reading):
    plugins = list(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"))
    if not plugins:
        pytest.skip("mosquitto's dynamic security plugin is not installed")
    rights = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": False},
        "anonymousGroup": "all",
        "groups": [{"groupname": "all", "roles": [{"rolename": "some"}]}],
        "roles": [
            {"rolename": "some", "acls": [{"acltype": "subscribeLiteral", "topic": "open", "allow": True}]}
        ],
    }
    (tmp_path / "rights").write_text(json.dumps(rights))
    extra = [f"plugin {plugins[0]}", f"plugin_opt_config_file {tmp_path / 'rights'}"]
    with Broker(tmp_path, extra=extra) as broker:
        reader = reading(settings(broker, "open", "shut"))
        reader.until_row([1, NAN], lambda: broker.publish({"open": "1", "shut": "2"}))
        reader.until(lambda link: "tag1 (the broker refuses its topic)" in link.message)
        with pytest.raises(InputError, match="refuses a subscription to #"):
            probe(settings(broker), {})


def test_tls_and_passwords(tmp_path, reading, caplog):
    caplog.set_level(logging.DEBUG)
    with Broker(tmp_path, login=("ann", PASSWORD)) as broker:
        place = f"localhost:{broker.tls_port}"
        right = settings(broker, "level") | {
            "url": f"mqtts://ann:{PASSWORD}@{place}",
            "certificate": broker.certificate,
        }
        reading(right).until_row([1], lambda: broker.publish({"level": "1"}))
        for change, cause in [
            ({"url": f"mqtts://ann:{PASSWORD}x@{place}"}, "refused the user name or password"),
            ({"certificate": ""}, "is not trusted"),
            ({"url": right["url"].replace("localhost", "127.0.0.1")}, "is not trusted.*mismatch"),
            ({"url": f"mqtt://{place}", "certificate": ""}, "whether it expects TLS"),
        ]:
            with pytest.raises(InputError, match=cause) as caught:
                probe(right | change, {})
            assert PASSWORD not in str(caught.value)
    assert PASSWORD not in caplog.text


def test_a_private_authority_needs_no_key_usage_whatever_pythons_default(tmp_path, reading, monkeypatch):
    def strict(usual=ssl.create_default_context, **more):
        context = usual(**more)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    with Broker(tmp_path, login=("ann", PASSWORD)) as broker:
        with socket.create_connection(("127.0.0.1", broker.tls_port)) as plain:
            context = strict(cadata=broker.certificate)
            with pytest.raises(ssl.SSLCertVerificationError):
                context.wrap_socket(plain, server_hostname="localhost")
        secure = {
            "url": f"mqtts://ann:{PASSWORD}@localhost:{broker.tls_port}",
            "certificate": broker.certificate,
        }
        reader = reading(settings(broker, "level") | secure)
        reader.until_row([1], lambda: broker.publish({"level": "1"}))
        broker.stop()
        reader.until(lambda link: not link.up)
        broker.start()
        large = {"padding": "x" * 200_000}  # many TLS records
        reader.until(subscribed)
        before = reader.source.link.counts["bad"]
        broker.publish({"level": large})
        reader.until(lambda link: link.counts["bad"] == before + 1)
        reader.until_row([2], lambda: broker.publish({"level": "2"}))


def test_paho_still_reads_through_the_buffer(broker):
    with mqtt_client.connect(connection(settings(broker), {})) as client:
        assert client._received


def test_a_publisher_on_pahos_own_thread_hears_the_broker(broker):
    with mqtt_client.connect(connection(settings(broker), {})) as client:
        client.loop_start()
        wait_for(client.publish("level", "1", qos=1).is_published)
        client.loop_stop()


def test_changed_nodes_reach_their_own_tags_and_an_address_that_fits_two_gets_neither(broker, reading):
    def changed(**nodes):
        entries = [{"NodeId": f"ns=2;s={name}", "Value": {"Value": value}} for name, value in nodes.items()]
        broker.publish({"opc": json.dumps(entries)})

    paths = ("ns=2;s=Level", "ns=2;s=Pressure", "0")
    reader = reading(settings(broker, *(f"opc#{path}/Value/Value" for path in paths)))
    reader.until(subscribed)
    reader.until_row([0.5, 901, NAN], lambda: (changed(Level=0.5), changed(Pressure=901)))
    assert 901 not in reader.rows.values[:, [0, 2]]
    reader.until(
        lambda link: (changed(Level=0.5, Pressure=901), "tag2 (its address fits both" in link.message)[1]
    )


def test_a_check_names_the_addresses_that_give_nothing(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "LISTEN_S", 2)
    broker.publish({"pump": {"flow": 2}}, retain=True)
    addresses = ["pump#flow", "pump#flwo", "pmup#flow"]
    assert check_source(settings(broker, *addresses), {}, "abc").silent == addresses[1:]


def test_a_probe_lists_topics_and_fields(broker):
    level = {"value": 0.5, "unit": "m", "timestamp": time.time()}
    broker.publish({"a/level": level, "a/flow": "2", "a/note": "hello", "b/speed": "3"}, retain=True)
    found = probe(settings(broker), {}, "a/#").signals
    assert [(s.address, s.name, s.unit, s.value) for s in found] == [
        ("a/flow", "flow", "", 2),
        ("a/level#value", "level", "m", 0.5),
    ]
    with pytest.raises(InputError, match="topic filter"):
        probe(settings(broker), {}, "a/#/b")


@pytest.mark.parametrize("kind", ["mqtt", "opcua"])
def test_a_probe_says_when_nothing_listens(kind):
    with pytest.raises(InputError, match="Nothing accepts connections"):
        probe({"kind": kind, "url": f"127.0.0.1:{free_port()}"}, {})
