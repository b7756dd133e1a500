"""Against a real asyncua server."""

import logging
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.server.internal_session import InternalSession
from asyncua.server.subscription_service import SubscriptionService
from asyncua.server.uaprocessor import UaProcessor

from plantwatch.core.errors import InputError
from plantwatch.core.sources import grid, live, opcua, opcua_client
from plantwatch.core.sources.live import check_settings, check_source, probe
from support.broker import wait_for
from support.opcua_server import LOGIN, OpcUaServer, address

NAN = float("nan")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """No stall of a busy machine passes for a failure. A test of silence asks for `impatient`."""
    for module in (live, opcua, opcua_client):
        monkeypatch.setattr(module, "TIMEOUT_S", 120)
    monkeypatch.setattr(grid, "MIN_PATIENCE_S", 120)


@pytest.fixture
def impatient(patient, monkeypatch):
    monkeypatch.setattr(grid, "MIN_PATIENCE_S", 1)


@pytest.fixture(scope="module")
def shared_server():
    with OpcUaServer() as running:
        yield running


@pytest.fixture
def server(shared_server):
    shared_server.write("Level", 0.5)
    shared_server.write("Flow", 2.0)
    shared_server.logins.clear()
    return shared_server


@pytest.fixture(scope="module")
def client():
    return check_settings({"kind": "opcua", "url": "127.0.0.1"}, {})


@pytest.fixture
def setup(client):
    def settings_and_secrets(server, *names, password="", **changes):
        settings = {
            "url": server.url,
            "certificate": server.certificate,
            "username": LOGIN[0] * bool(password),
        }
        settings["addresses"] = [address(name) for name in names]
        return client[0] | settings | changes, client[1] | {"password": password}

    return settings_and_secrets


def test_browsing_gives_units_values_and_addresses_with_the_namespaces_uri(server, setup):
    [plant] = probe(*setup(server)).signals
    assert (plant.name, plant.folder, plant.readable) == ("Plant", True, False)
    found = probe(*setup(server), plant.address).signals
    assert [(s.address, s.unit, s.value, s.readable, s.folder) for s in found[:5]] == [
        (address("Level"), "m", 0.5, True, False),
        (address("Flow"), "", 2, True, False),
        (address("Running"), "", 1, True, False),
        (address("Recipe"), "", None, False, False),
        (address("Profile"), "", None, False, False),
    ]
    with pytest.raises(InputError, match="no node"):
        probe(*setup(server), address("Nowhere"))


def test_the_password_goes_only_to_the_pinned_server(server, setup, client, reading):
    other = client[0]["client_certificate"]
    for pin, cause in (("", "not pinned yet"), (other, "not the pinned one")):
        result = probe(*setup(server, password=LOGIN[1], certificate=pin))
        assert (result.connected, result.certificate.pem) == (False, server.certificate)
        assert cause in result.message
    reader = reading(*setup(server, "Level", password=LOGIN[1], certificate=other, allow_unencrypted=True))
    reader.until(lambda link: "not the pinned one" in link.message)
    assert server.logins == []
    assert probe(*setup(server, password=LOGIN[1])).connected
    assert server.logins == [LOGIN]


def test_a_wrong_password_is_named_and_not_logged(server, setup, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match="refused the user name or password"):
        probe(*setup(server, password="not-the-one"))
    assert "not-the-one" not in caplog.text


def test_a_server_that_does_not_trust_our_certificate_says_what_to_do(server, setup, monkeypatch):
    async def distrust(certificate, application):
        raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

    monkeypatch.setattr(server.server.iserver, "certificate_validator", distrust)
    with pytest.raises(InputError, match="Accept the client certificate"):
        probe(*setup(server))


def test_a_server_that_offers_encryption_without_a_certificate_gets_no_login(server, setup, monkeypatch):
    settings, logins = setup(server, password=LOGIN[1]), len(server.logins)
    for endpoint in server.server.iserver.endpoints:
        monkeypatch.setattr(endpoint, "ServerCertificate", None)
    with pytest.raises(InputError, match="shows no certificate"):
        probe(*settings)
    assert len(server.logins) == logins


def test_an_unchanged_value_is_held_and_nothing_is_written(server, setup, reading, monkeypatch):
    requests, process = set(), UaProcessor._process_message

    def record(self, kind, *rest):
        requests.add(ua.ObjectIdNames[kind.Identifier].split("Request")[0])
        return process(self, kind, *rest)

    monkeypatch.setattr(UaProcessor, "_process_message", record)
    reader = reading(*setup(server, "Level", "Running", "Level", password=LOGIN[1]))
    reader.until(lambda link: len(reader.rows) > 15)
    assert (reader.rows.values == [0.5, 1, 0.5]).all()
    assert reader.source.link.counts["good"] == 3
    assert "Publish" in requests
    assert not requests & {"Write", "Call", "AddNodes", "DeleteNodes", "HistoryUpdate"}


def test_plants_on_one_server_share_a_session_that_outlasts_the_first(server, setup, reading):
    settings, secrets = setup(server, "Level", password=LOGIN[1])
    first = reading(settings, secrets)
    first.until_row([0.5])
    logins = len(server.logins)
    second = reading(settings | {"addresses": [address("Flow")]}, secrets)
    second.until_row([2])
    first.source.close()
    subscriptions = server.server.iserver.subscription_service.subscriptions
    wait_for(lambda: len(subscriptions) == 1)
    second.until_row([3], lambda: server.write("Flow", 3.0))
    assert len(server.logins) == logins


def test_status_codes_and_missing_or_wrong_timestamps(server, setup, reading):
    reader = reading(*setup(server, "Level", "Flow"))
    reader.until_row([0.5, 2])
    for status in ("UncertainLastUsableValue", "BadSensorFailure"):
        server.write("Level", 0.6, status)
        reader.until(lambda link, status=status: status in link.message)
        reader.until_row([NAN, 2])
    assert 0.6 not in reader.rows.values
    assert reader.source.link.counts["bad"] == 2
    for value, error in enumerate([None, timedelta(hours=-5), timedelta(days=400)]):
        server.write("Level", float(value), stamp=error and datetime.now(UTC) + error)
        reader.until_row([value, 2])


def test_a_mistyped_node_is_named_and_one_that_appears_later_is_found(server, setup, reading, monkeypatch):
    monkeypatch.setattr(opcua, "RETRY_NODES_S", 0.2)
    addresses = [address("Level"), address("Later"), "nsu=urn:other;i=1"]
    reader = reading(*setup(server, addresses=addresses))
    reader.until_row([0.5, NAN, NAN])
    reader.until(lambda link: "tag1 (BadNodeIdUnknown), tag2 (the server has no namespace" in link.message)
    server.add("Later", 9.0)
    reader.until_row([0.5, 9, NAN])


def test_a_server_that_revises_the_interval_loses_no_change(server, setup, reading, monkeypatch):
    create = SubscriptionService.create_subscription

    def slowly(self, parameters, *rest, **more):
        parameters.RequestedPublishingInterval = 1200
        return create(self, parameters, *rest, **more)

    monkeypatch.setattr(SubscriptionService, "create_subscription", slowly)
    reader = reading(*setup(server, "Level"))
    reader.until(lambda link: link.up)
    for value in range(1, 8):
        server.write("Level", float(value), stamp=datetime.now(UTC))
    reader.until_row([7])
    assert reader.source.link.interval_s == pytest.approx(1.2)
    assert sum(reader.source.link.counts.values()) == 8
    assert np.allclose(np.diff(reader.rows.times), 0.1, atol=1e-4)


def test_a_subscription_that_the_server_drops_is_made_again(server, setup, reading, monkeypatch, impatient):
    monkeypatch.setattr(opcua, "TIMEOUT_S", 0.5)
    reader = reading(*setup(server, "Level"))
    reader.until_row([0.5])
    service = server.server.iserver.subscription_service
    for number, subscription in list(service.subscriptions.items()):
        server.run(service.delete_subscriptions([number], subscription.session_id))
    server.write("Level", 0.9)
    reader.until(lambda link: not link.up)
    reader.until_row([0.9])


def test_a_hung_server_leaves_a_gap(server, setup, reading, impatient):
    reader = reading(*setup(server, "Level"))
    reader.until_row([0.5])
    with server.hung():
        reader.until(lambda link: not link.up)
        failed = time.time()
        mended = failed + 0.5  # five rows' worth, all of which are read as due while the server hangs
        reader.until(lambda link: not link.up and time.time() > mended)
    server.write("Level", 0.7)
    reader.until_row([0.7])
    assert not len(reader.rows.between(failed, mended))


def test_a_server_that_answers_but_is_not_running_is_down(server, setup, reading):
    reader = reading(*setup(server, "Level"))
    reader.until_row([0.5])
    server.set_state(ua.ServerState.Suspended)
    try:
        assert not reader.until(lambda link: "Suspended" in link.message).up
    finally:
        server.set_state(ua.ServerState.Running)
    reader.until(lambda link: link.up)


def test_a_communication_fault_costs_only_the_tags_that_it_affects(server, setup, reading):
    server.set_state(ua.ServerState.CommunicationFault)
    try:
        server.write("Level", 0.5, "BadNoCommunication")
        reading(*setup(server, "Level", "Flow")).until_row([NAN, 2])
    finally:
        server.set_state(ua.ServerState.Running)


def test_a_check_names_the_addresses_that_give_nothing(server, setup):
    addresses = [address("Level"), address("Levle"), address("Recipe"), "nsu=urn:other;i=1"]
    assert check_source(*setup(server, addresses=addresses), "abcd").silent == addresses[1:]


def test_a_slow_plant_is_sampled_slowly(server, setup, reading, monkeypatch):
    asked, create = [], InternalSession.create_monitored_items

    def record(self, parameters):
        asked.extend(item.RequestedParameters.SamplingInterval for item in parameters.ItemsToCreate)
        return create(self, parameters)

    monkeypatch.setattr(InternalSession, "create_monitored_items", record)
    reading(*setup(server, "Level"), period_s=60).until(lambda link: link.up)
    assert asked[0] == 30_000


@pytest.mark.parametrize("stated", [True, False])
def test_a_server_with_operation_limits(setup, reading, monkeypatch, stated):
    refused = []

    def limit(service, field):
        usual = getattr(InternalSession, service)

        def limited(self, parameters):
            if len(getattr(parameters, field)) > 100:
                refused.append(service)
                raise ServiceError(ua.StatusCodes.BadTooManyOperations)
            return usual(self, parameters)

        monkeypatch.setattr(InternalSession, service, limited)

    names = [f"T{number}" for number in range(230)]
    with OpcUaServer() as server:
        for number, name in enumerate(names):
            server.add(name, float(number))
        for node in opcua_client._OPERATION_LIMITS:
            value = ua.DataValue(ua.Variant(100 * stated, ua.VariantType.UInt32))
            server.run(server.server.write_attribute_value(node, value))
        limit("read", "NodesToRead")
        limit("browse", "NodesToBrowse")
        limit("create_monitored_items", "ItemsToCreate")
        access = setup(server, *names, password=LOGIN[1])
        assert [signal.value for signal in probe(*access, address("Plant")).signals[5:]] == [*range(230)]
        assert not check_source(*access, names).silent
        reading(*access).until_row(range(230))
    assert bool(refused) != stated


def test_a_server_that_returns_with_another_certificate_gets_no_login_until_that_is_pinned(setup, reading):
    with OpcUaServer() as first:
        reader = reading(*setup(first, "Level", password=LOGIN[1]))
        reader.until_row([0.5])
    with OpcUaServer(first.port) as second:
        assert not reader.until(lambda link: "not the pinned one" in link.message).up
        assert second.logins == []
        reading(*setup(second, "Level", password=LOGIN[1])).until_row([0.5])
        assert second.logins == [LOGIN]


def test_a_restart_with_other_namespace_indexes_leaves_a_gap_and_the_right_values(setup, reading):
    with OpcUaServer(encrypted=False) as first:
        with pytest.raises(InputError, match="no current encryption"):
            probe(*setup(first, password=LOGIN[1]))
        assert first.logins == []
        reader = reading(*setup(first, "Level", allow_unencrypted=True))
        reader.until_row([0.5])
    reader.until(lambda link: not link.up)
    failed = time.time()
    second = OpcUaServer(first.port, encrypted=False, other_namespaces=["urn:new"])
    second.write("Level", 0.8)
    mended = time.time()
    with second:
        reader.until_row([0.8])
    assert second.index != first.index
    assert not len(reader.rows.between(failed, mended))
