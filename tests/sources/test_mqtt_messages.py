"""However a broker's bytes are cut into reads, the same messages come out."""

import socket
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.sources.mqtt_client import Client
from plantwatch.core.sources.mqtt_messages import Publication, leading_messages

PINGRESP = b"\xd0\x00"
SIZES = st.sampled_from([0, 1, 120, 125, 130, 16_380, 16_390])
MESSAGES = st.builds(
    Publication, st.text("a/ü", min_size=1), SIZES.map(lambda size: b"0" * size), st.booleans()
)


def packet(message):
    topic = message.topic.encode()
    body = len(topic).to_bytes(2) + topic + message.payload
    return bytes(Client()._pack_remaining_length(bytearray([0x30 + message.retain]), len(body))) + body


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | MESSAGES, max_size=6), st.lists(st.integers(0, 300) | st.integers(0, 40_000)))
def test_messages_are_whole_and_in_order_among_other_packets(sent, cuts):
    data, got = b"".join(packet(message) if message else PINGRESP for message in sent), []
    client = Client()
    client.on_messages = got.extend
    client._sock, broker = socket.socketpair()
    with client._sock, broker:
        client._sock.setblocking(False)
        for start, end in pairwise(sorted({0, len(data), *(cut for cut in cuts if cut < len(data))})):
            broker.sendall(data[start:end])
            client._drain()
            client.run_until(lambda: not client._unread)
    assert got == [message for message in sent if message]


def test_a_packet_that_is_cut_short_or_malformed_is_left_to_paho():
    whole = packet(message := Publication("pump", b"1.5", False))
    for rest in (whole[:1], whole[:3], whole[:-1], b"\x30\x03\x00\x09a", b"\x30" + b"\xff" * 9, PINGRESP):
        assert leading_messages(whole + rest, 0, 10) == ([message], len(whole))
