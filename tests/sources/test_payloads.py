import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.sources.payloads import Dialect

NOON = 1_800_014_400


def read_payload(payload, **dialect):
    return {reading.path: reading for reading in Dialect(**dialect).read(payload)}


def read(document, **dialect):
    return read_payload(json.dumps(document).encode(), **dialect)


def values(document):
    return [(reading.path, reading.value) for reading in Dialect().read(json.dumps(document).encode())]


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        (b"1.5", 1.5),
        (b" +2e3\n", 2000),
        (b'"4"', 4),
        (b"true", 1),
        (b"OFF", 0),
        (b"Running", 1),
        (b'"Stopped"', 0),
        (b"-1", -1),
    ],
)
def test_bare_values(payload, value):
    assert read_payload(payload)[""].value == value


@pytest.mark.parametrize("payload", [b"", b"NaN", b"1e999", b"9" * 400, b"null", b"\xff\x00", b"[" * 99_999])
def test_what_is_no_number_is_bad(payload):
    assert math.isnan(read_payload(payload)[""].value)


@pytest.mark.parametrize(
    "stamp", [NOON, NOON * 1000, NOON * 10**9, str(NOON), "2027-01-15T12:00:00", "2027-01-15T14:00:00+02:00"]
)
def test_timestamps(stamp):
    assert read({"ts": stamp, "tank": {"in/out": 3}})["tank/in~1out"].stamp == NOON
    assert read({"meta": {"at": stamp}, "level": 3}, time_field="meta/at")["level"].stamp == NOON


@pytest.mark.parametrize(
    "name", ["timestamp_ms", "sourceTimestamp", "TimeStamp", "source_ts", "dateTime", "t"]
)
def test_names_of_the_time(name):
    found = read({"serverTimestamp": NOON + 9, name: NOON * 1000, "level": 3})
    assert list(found) == ["level"] and found["level"].stamp == NOON


def test_a_temperature_a_flow_and_a_pumps_state_are_no_time_and_no_quality():
    document = {"t": 21.5, "q": 0, "status": 0, "quality": 87}
    assert values(document) == list(document.items())
    assert values({"status": False, "speed": 3}) == [("status", 0), ("speed", 3)]
    assert ("flow", 2) in values({"machine": "running", "motor": "forward", "signal": "weak", "flow": 2})


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("quality", 192, 0),
        ("quality", "Good", "Uncertain"),
        ("Quality", "OK", "stale"),
        ("q", True, False),
        ("q", 216, 24),
        ("qualityCode", 192, 64),
        ("status", 0, 0x80000000),
        ("status", "0x00000000", "0x808C0000"),
        ("statusCode", 0x002F0000, -(2**31)),
        ("statusCode", {"value": 0}, {"value": 0x40000000}),
        ("StatusCode", {"Symbol": "Good"}, {"Symbol": "BadSensorFailure"}),
    ],
)
def test_qualities(key, good, bad):
    assert read({"Value": 3, key: good})["Value"].value == 3
    reading = read({"Value": {"Body": 3}, key: bad})["Value/Body"]
    assert math.isnan(reading.value) and key in reading.problem


def test_quality_0_is_bad_unless_the_user_knows_better():
    assert math.isnan(read({"flow": 3, "quality": 0})["flow"].value)
    assert read({"flow": 3, "quality": 0}, good_quality="0")["flow"].value == 3


def test_a_gateways_list_goes_by_name_with_each_entrys_time_and_quality():
    entries = [{"id": "flow", "v": 2, "q": False}, {"id": "level", "v": 1, "t": NOON - 5, "unit": "m"}]
    fields = read({"timestamp": NOON, "values": entries})
    assert fields["values/level/v"][2:5] == (1, NOON - 5, "m")
    assert math.isnan(fields["values/flow/v"].value)


@pytest.mark.parametrize(
    "entry",
    [
        lambda n: {"NodeId": f"ns=2;s=T{n}", "Value": {"Value": n}},
        lambda n: {"tagName": f"T{n}", "value": n},
        lambda n: {"id": f"T{n}", "value": n},
        lambda n: {"deviceId": n + 7, "tag": "speed", "value": n},
        lambda n: {"name": "modbus", "tags": {"slave": f"s{n}"}, "fields": {"level": n}},
    ],
)
@pytest.mark.parametrize("listed", [True, False])
def test_a_signal_keeps_its_own_path_whatever_comes_with_it(entry, listed):
    level, pressure = ({v: path for path, v in values([entry(n)] if listed else entry(n))}[n] for n in (1, 2))
    assert level != pressure
    assert {(level, 1), (pressure, 2)} <= set(values([entry(2), entry(1)]))


def test_entries_with_numbers_for_names_or_names_under_any_key():
    assert ("40001/value", 5) in values([{"address": 40001, "value": 5}])
    assert ("Kessel/wert", 5) in values([{"messpunkt": "Kessel", "wert": 5}])


def test_no_entry_of_a_batch_is_lost():
    batch = [{"name": "m", "fields": fields} for fields in ({"a": 1}, {"b": 2}, {"a": 3})]
    numbers = [found for found in values({"metrics": batch}) if "fields" in found[0]]
    assert numbers == [("metrics/m/fields/a", 1), ("metrics/m/fields/b", 2), ("metrics/m/fields/a", 3)]


@pytest.mark.parametrize("serial", [17, "17", "msg-17", "0b9f6a52-3c1d-4e7a-9f10-2a6c8d4e5b71"])
def test_a_messages_own_id_names_no_signal(serial):
    assert ("value", 3) in values({"id": serial, "value": 3})


documents = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=5) | st.datetimes().map(str),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["time", "q", "id", "tags", "fields", ""]), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.binary() | documents.map(lambda document: json.dumps(document).encode()))
def test_no_payload_raises_or_gives_infinity(payload):
    assert not any(math.isinf(field.value) for field in read_payload(payload).values())
