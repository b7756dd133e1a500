"""Against a real mosquitto, with payloads from Eclipse Tahu's encoder."""

import gzip
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tahutils.tahu.sparkplug_b_pb2 import Payload

from plantwatch import InputError
from plantwatch.core.sources import mqtt
from plantwatch.core.sources.live import check_settings, check_source, probe
from plantwatch.core.sources.sparkplug_nodes import EdgeNode, NodeMessage
from plantwatch.core.sources.sparkplug_payloads import decode
from support.sparkplug import Type, death, edge, node_birth, payload, pump_birth

NAN = math.nan
ADDRESSES = ["Site/Edge#Outside", "Site/Edge/Pump#Flow/Rate", "Site/Edge/Pump#Motor/On"]


def source(broker, **more):
    return {"kind": "sparkplug", "url": broker.url, "addresses": ADDRESSES, **more}


def test_it_waits_for_a_birth_holds_values_until_a_death_and_sends_nothing(broker, reading):
    with edge(broker) as node:
        broker.publish({"spBv1.0/Site/NBIRTH/Edge": node_birth().SerializeToString()}, retain=True)
        reader = reading(source(broker))
        reader.until(lambda link: link.message.startswith("No value") and "waiting for birth" in link.message)
        node.send("NDATA", payload(7, (None, 1, Type.Int32, 99)))
        node.send("NDATA", b"\xff\xff not protobuf")
        assert not reader.until(lambda link: link.counts["bad"]).up and not len(reader.rows)
        node.send("NBIRTH", node_birth())
        node.send("DBIRTH", pump_birth())
        reader.until_row([-12, 2.5, 1])
        node.send("NDEATH", death(session=2))
        node.send("NDATA", payload(2, (None, 1, Type.Int32, -40)))
        reader.until_row([-40, 2.5, 1])
        node.send("DDEATH", payload(3))
        reader.until_row([-40, NAN, NAN])
        node.send("DBIRTH", pump_birth(4))
        reader.until_row([-40, 2.5, 1])
        node.disconnect = lambda: None  # it goes without a word
        node.loop_stop()
        node.socket().close()  # the broker now sends its will
        assert not reader.until(lambda link: "edge node is offline" in link.message).up
        assert node.commands == []


def test_two_plants_on_one_node_each_get_their_own_metrics(broker, reading):
    with edge(broker) as node:
        readers = [reading(source(broker, addresses=[address])) for address in ADDRESSES[:2]]
        for reader in readers:
            reader.until(lambda link: link.message.startswith("No value"))
        node.send("NBIRTH", node_birth())
        node.send("DBIRTH", pump_birth())
        readers[0].until_row([-12])
        readers[1].until_row([2.5])


def test_with_leave_it_asks_for_a_rebirth_and_for_nothing_else(broker, reading, monkeypatch):
    monkeypatch.setattr(mqtt, "LISTEN_S", 1.5)
    with edge(broker) as node:
        found = probe(source(broker), {}, "Site/Edge")
        assert "Waiting for the birth of" in found.message and (found.signals, node.commands) == ([], [])
        found = probe(source(broker, rebirth=True), {}, "Site/Edge")
        assert [(s.address, s.unit, s.value) for s in found.signals] == list(
            zip(ADDRESSES, ["", "m³/h", ""], [-12, 2.5, 1], strict=True)
        )
        assert check_source(source(broker, rebirth=True), {}, "abc").silent == []
        reading(source(broker, rebirth=True)).until_row([-12, 2.5, 1])
    said = [
        (topic, [(m.name, m.datatype, m.boolean_value) for m in sent.metrics])
        for topic, sent in node.commands
    ]
    assert said == 3 * [("spBv1.0/Site/NCMD/Edge", [("Node Control/Rebirth", Type.Boolean, True)])]


class Follower:
    """An `EdgeNode` that has been born, and the values that it has given."""

    def __init__(self):
        self.values, self.node = {}, EdgeNode(self.take, self.lose)
        self.send("NBIRTH", node_birth())
        self.send("DBIRTH", pump_birth())

    def take(self, device, metric, value):
        self.values[device, metric.name] = None if math.isnan(value) else value

    def lose(self, device, _reason):
        self.values |= {key: None for key in self.values if device in (None, key[0])}

    def send(self, kind, sent):
        self.node.receive(
            NodeMessage(kind, "Pump" * kind.startswith("D"), decode(sent.SerializeToString())), 0
        )
        return self.values.get(("", "Outside")), self.values.get(("Pump", "Flow/Rate"))

    def outside(self, seq, value, **flags):
        return self.send("NDATA", payload(seq, (None, 1, Type.Int32, value), **flags))


def test_the_sequence_wraps_and_is_put_in_order_and_a_lost_message_voids_what_was_held():
    follower = Follower()
    for number in range(2, 511):
        assert follower.outside(number % 256, number) == (number, 2.5)
    assert follower.outside(0, 2) == (510, 2.5)  # it has overtaken 255
    late = payload(255, (None, 1, Type.Int32, 1))
    assert [follower.send("NDATA", late) for _ in range(2)] == 2 * [(2, 2.5)]
    follower.node.tick(10)
    assert follower.outside(1, 3) == (3, 2.5) and not follower.node.asks_for_birth(10)
    follower.outside(3, 5)
    follower.node.tick(10)
    assert follower.outside(4, 6) == (6, None)
    assert [second for second in range(10, 300) if follower.node.asks_for_birth(second)] == [10, 40, 100, 220]


def test_what_is_historical_null_or_of_bad_quality_is_no_live_value():
    follower = Follower()
    assert follower.outside(2, 5, is_historical=True)[0] == -12
    assert follower.outside(3, 5, is_null=True)[0] is None
    for seq, (quality, expected) in enumerate([(192, 5), (500, None), (192, 5), (0, None)], 4):
        sent = payload(seq, (None, 1, Type.Int32, 5))
        sent.metrics[0].properties.keys.append("Quality")
        sent.metrics[0].properties.values.add(type=Type.Int32, int_value=quality)
        assert follower.send("NDATA", sent)[0] == expected
    packed = gzip.compress(payload(8, (None, 1, Type.Int32, 7)).SerializeToString())
    assert follower.send("NDATA", Payload(uuid="SPBV1.0_COMPRESSED", body=packed))[0] == 7
    assert (
        decode(
            Payload(uuid="SPBV1.0_COMPRESSED", body=gzip.compress(bytes(17_000_000), 1)).SerializeToString()
        )
        is None
    )


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.sampled_from([8, 16, 32, 64]), st.booleans(), st.data())
def test_every_integer_arrives_as_it_was_sent(bits, is_signed, data):
    low, kind = -(2 ** (bits - 1)) * is_signed, getattr(Type, f"{'' if is_signed else 'U'}Int{bits}")
    value, follower = data.draw(st.integers(low, low + 2**bits - 1)), Follower()
    follower.send("NBIRTH", payload(0, ("Outside", 1, kind, 0)))
    sent = payload(1, (None, 1, kind, value))
    assert follower.send("NDATA", sent)[0] == float(value)
    if is_signed and bits < 32:  # Tahu's Java encoder fills all 32 bits with the sign
        sent.seq, sent.metrics[0].int_value = 2, value % 2**32
        assert follower.send("NDATA", sent)[0] == value


@pytest.mark.parametrize(
    "address", ["Site#Flow", "Site/Edge", "Site/+#Flow", "spBv1.0/Site/DDATA/Edge/Pump#Flow"]
)
def test_an_address_of_another_form_is_refused(address):
    with pytest.raises(InputError, match="group/node"):
        check_settings({"kind": "sparkplug", "url": "mqtt://localhost", "addresses": [address]}, {}, ["flow"])
