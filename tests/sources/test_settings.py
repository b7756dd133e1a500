import json

import pytest

from plantwatch.core.errors import InputError
from plantwatch.core.sources.certificates import new_identity
from plantwatch.core.sources.live import check_settings, open_source
from plantwatch.core.sources.settings import connection

MQTT = {"kind": "mqtt", "url": "mqtt://127.0.0.1", "addresses": ["plant/level"]}


@pytest.fixture(scope="module")
def opcua():
    return check_settings({"kind": "opcua", "url": "127.0.0.1", "addresses": ["ns=2;s=Level"]}, {})


@pytest.mark.parametrize("password", ["hunter2", "hun/ter?2#", "hun@ter:2"])
def test_a_password_in_the_url_moves_to_the_secrets(password):
    typed = MQTT | {"url": f" MQTTS://ann:{password}@localhost "}
    settings, secrets = check_settings(typed, {})
    assert (settings["url"], settings["username"]) == ("mqtts://localhost:8883", "ann")
    assert secrets == {"password": password}
    assert "hun" not in json.dumps(settings) + repr(connection(typed, {}))


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://ann:hunter2",
        "http://ann:hunter2@localhost",
        "mqtts://ann:hunter2@",
        "mqtts://ann:hunter2@[::1",
        "mqtts://localhost?password=hunter2",
        "mqtt://ann:hunter2@localhost",
    ],
)
def test_an_error_never_repeats_a_password(url):
    with pytest.raises(InputError) as caught:
        check_settings(MQTT | {"url": url}, {})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kind": "modbus"}, "kind"),
        ({"kind": ["mqtt"]}, "kind"),
        ({"url": ""}, "URL"),
        ({"url": "mqtt://localhost:99999"}, "URL"),
        ({"password": "x"}, "not one of the settings"),
        ({"hold_s": -1}, "hold_s"),
        ({"hold_s": True}, "hold_s must be a number of seconds"),
        ({"username": 7}, "username must be text"),
        ({"hold_s": float("nan")}, "hold_s"),
        ({"allow_unencrypted": "false"}, "true or false"),
        ({"certificate": "certificates/ca.pem"}, "PEM text"),
        ({"addresses": ["a", "b"]}, "1 tags and 2 addresses"),
        ({"addresses": [None]}, "level has no address"),
        ({"addresses": ["plant/#"]}, "wildcards"),
        ({"addresses": ["plant/+/level"]}, "wildcards"),
        ({"addresses": "a"}, "a list"),
    ],
)
def test_bad_settings_name_their_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        open_source(MQTT | change, {}, ["level"], 1.0)


def test_the_client_key_is_made_once_and_kept_secret(opcua):
    settings, secrets = opcua
    assert settings["url"] == "opc.tcp://127.0.0.1:4840"
    assert "PRIVATE KEY" in secrets["client_key"]
    assert "PRIVATE KEY" not in json.dumps(settings)
    assert check_settings(settings, secrets) == opcua


def test_opcua_needs_a_pin_and_node_ids(opcua):
    settings, secrets = opcua
    with pytest.raises(InputError, match="pin"):
        check_settings(settings, secrets, ["level"])
    with pytest.raises(InputError, match="node id"):
        check_settings(settings | {"allow_unencrypted": True, "addresses": ["Level"]}, secrets, ["level"])


def test_a_key_pasted_with_a_certificate_is_not_kept():
    certificate, key = new_identity("Broker", "urn:test")
    settings, _ = check_settings(MQTT | {"url": "mqtts://localhost", "certificate": key + certificate}, {})
    assert settings["certificate"] == certificate
    with pytest.raises(InputError, match="only checked over TLS"):
        check_settings(MQTT | {"certificate": certificate}, {})


def test_settings_as_the_first_release_stored_them_still_open():
    stored = {
        "kind": "mqtt",
        "url": "mqtts://localhost:8883",
        "username": "ann",
        "certificate": "",
        "client_certificate": "",
        "allow_unencrypted": False,
        "hold_s": 30,
        "time_field": "meta/sampled",
    }
    settings, secrets = check_settings(stored | {"addresses": ("a",)}, {"password": "x"}, ["level"])
    assert stored.items() <= settings.items()
    assert (settings["addresses"], secrets) == (["a"], {"password": "x"})
