import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.sources.payloads import Field, read_payload

NOON = 1_800_014_400


def read(document, time_field=""):
    return read_payload(json.dumps(document).encode(), time_field)


@pytest.mark.parametrize(
    ("payload", "value"), [(b"1.5", 1.5), (b" +2e3\n", 2000), (b'"4"', 4), (b"true", 1), (b"OFF", 0)]
)
def test_bare_values(payload, value):
    assert read_payload(payload) == {"": Field(value)}


@pytest.mark.parametrize("payload", [b"", b"NaN", b"1e999", b"9" * 400, b"null", b"\xff\x00", b"[" * 99_999])
def test_what_is_no_number_is_bad(payload):
    assert math.isnan(read_payload(payload)[""].value)


@pytest.mark.parametrize(
    "stamp", [NOON, NOON * 1000, NOON * 10**9, str(NOON), "2027-01-15T12:00:00", "2027-01-15T14:00:00+02:00"]
)
def test_timestamps(stamp):
    assert read({"ts": stamp, "tank": {"in/out": 3}}) == {"tank/in~1out": Field(3, NOON)}
    assert read({"meta": {"at": stamp}, "level": 3}, "meta/at")["level"] == Field(3, NOON)


def test_a_temperature_and_a_flow_are_not_a_time_and_a_quality():
    assert read({"t": 21.5, "q": 0}) == {"t": Field(21.5), "q": Field(0)}


def test_a_gateways_list_goes_by_name_with_each_entrys_time_and_quality():
    entries = [{"id": "flow", "v": 2, "q": False}, {"id": "level", "v": 1, "t": NOON - 5, "unit": "m"}]
    fields = read({"timestamp": NOON, "values": entries})
    assert fields["values/level/v"] == Field(1, NOON - 5, "m")
    assert math.isnan(fields["values/flow/v"].value)


documents = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=5) | st.datetimes().map(str),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["time", "q", "id", "unit", ""]), inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.binary() | documents.map(lambda document: json.dumps(document).encode()))
def test_no_payload_raises_or_gives_infinity(payload):
    assert not any(math.isinf(field.value) for field in read_payload(payload).values())
