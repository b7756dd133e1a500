"""The messages in what a broker has sent.

paho takes longer over a message than all the rest of its way into a row. So the usual ones, which are whole
and need no answer, are read here. Every other packet is left to paho.
"""

from typing import NamedTuple

PUBLISH, RETAINED = 0x30, 0x01
"""The first byte of a message with QoS 0, and a flag in it."""
MORE = 0x80
"""In a byte of a packet's length, whose other seven bits are a digit, the lowest first."""


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool


def leading_messages(data: bytes, start: int, most: int) -> tuple[list[Publication], int]:
    """Those from `start`, where a packet begins, up to any other packet. Also gives where they end."""
    messages: list[Publication] = []
    try:
        while len(messages) < most and data[start] | RETAINED == PUBLISH | RETAINED:
            at, length, shift = start + 1, 0, 0
            while data[at] & MORE and shift < 21:
                at, length, shift = at + 1, length | (data[at] ^ MORE) << shift, shift + 7
            end = at + 1 + (length | data[at] << shift)
            topic_end = at + 3 + (data[at + 1] << 8 | data[at + 2])
            if not topic_end <= end <= len(data):
                break
            topic = data[at + 3 : topic_end].decode(errors="replace")
            messages.append(Publication(topic, data[topic_end:end], data[start] != PUBLISH))
            start = end
    except IndexError:  # the data ends here, or within a header
        pass
    return messages, start
