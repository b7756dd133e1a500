"""What is known of a Sparkplug edge node and its devices, from their births, data and deaths."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plantwatch.core.sources.sparkplug_payloads import Metric, birth_number, metrics, name_of

SEQUENCE = 256
REORDER_S = 2.0
"""How long a message that has been overtaken is waited for."""
MOST_AHEAD = 64
ASKING_PAUSE_S = (30.0, 3600.0)
"""Between requests for a rebirth. It doubles, since every reader of the node has to take each birth in."""
UNBORN, OFFLINE = "waiting for birth", "its edge node is offline"
MISSED = "a message was lost: waiting for its next change, or a birth"


class NodeMessage(NamedTuple):
    kind: str
    """Such as "NBIRTH" and "DDATA"."""
    device: str
    """Empty for the node itself."""
    payload: Any


@dataclass
class Birth:
    names: dict[int, str] = field(default_factory=dict)
    """By alias."""
    types: dict[str, int] = field(default_factory=dict)


class EdgeNode:
    """Tells `on_value` of a device's metric, and `on_loss` why a device's values are void. None is all."""

    def __init__(
        self, on_value: Callable[[str, Metric, float], None], on_loss: Callable[[str | None, str], None]
    ) -> None:
        self._on_value, self._on_loss = on_value, on_loss
        self._births: dict[str, Birth] = {}
        self._birth_number: Any = None
        self._expected = 0
        self._recent: deque[NodeMessage] = deque(maxlen=8)
        self._ahead: dict[int, NodeMessage] = {}
        self._ahead_since = math.inf
        self._needs_birth = True
        self._asked_at, self._pause_s = -math.inf, ASKING_PAUSE_S[0] / 2

    def receive(self, message: NodeMessage, now: float) -> None:
        number = message.payload.seq % SEQUENCE
        if message.kind == "NDEATH":
            own = birth_number(message.payload)
            if None in (own, self._birth_number) or own == self._birth_number:  # else an earlier session's
                self._start_over(OFFLINE)
        elif message.kind == "NBIRTH":
            self._start_over(UNBORN)
            self._birth_number = birth_number(message.payload)
            self._apply(message)
        elif "" not in self._births:
            self._needs_birth = True
        elif number == self._expected or not message.payload.HasField("seq"):
            self._apply(message)
            while self._expected in self._ahead:
                self._apply(self._ahead.pop(self._expected))
        elif message not in self._recent:
            self._ahead_since = self._ahead_since if self._ahead else now
            self._ahead[number] = message
            if (number - self._expected) % SEQUENCE > MOST_AHEAD:
                self._give_up_waiting()

    def tick(self, now: float) -> None:
        if self._ahead and now - self._ahead_since > REORDER_S:
            self._give_up_waiting()

    def asks_for_birth(self, now: float) -> bool:
        """Whether to ask now. It is taken that the caller does."""
        if not self._needs_birth or now - self._asked_at < self._pause_s:
            return False
        is_rare = now - self._asked_at > 2 * ASKING_PAUSE_S[1]
        self._pause_s = ASKING_PAUSE_S[0] if is_rare else min(2 * self._pause_s, ASKING_PAUSE_S[1])
        self._asked_at = now
        return True

    def _start_over(self, reason: str) -> None:
        self._births, self._ahead, self._birth_number, self._needs_birth = {}, {}, None, False
        self._recent.clear()
        self._on_loss(None, reason)

    def _give_up_waiting(self) -> None:
        """Only changes are sent, so any value may be wrong after a lost message."""
        ahead = [self._ahead[n] for n in sorted(self._ahead, key=lambda n: (n - self._expected) % SEQUENCE)]
        self._ahead, self._needs_birth = {}, True
        for message in ahead:
            if message.payload.seq % SEQUENCE != self._expected:
                self._on_loss(None, MISSED)
            self._apply(message)

    def _apply(self, message: NodeMessage) -> None:
        kind, device, payload = message
        self._expected = (payload.seq + 1) % SEQUENCE
        self._recent.append(message)
        if kind == "DDEATH":
            self._births.pop(device, None)
            self._on_loss(device, "its device is offline")
        elif kind.endswith("BIRTH"):
            self._take_birth(device, payload)
        elif birth := self._births.get(device):
            named = [(name_of(sent) or _by_alias(birth, sent), sent) for sent in payload.metrics]
            self._needs_birth |= not all(name for name, _ in named)
            for metric in metrics(named, payload.timestamp):
                if metric.name in birth.types and not metric.is_historical:
                    self._on_value(device, metric, metric.number(birth.types[metric.name]))
        else:
            self._needs_birth = True

    def _take_birth(self, device: str, payload: Any) -> None:
        named = [(name_of(sent), sent) for sent in payload.metrics]
        birth = self._births[device] = Birth(
            {sent.alias: name for name, sent in named if sent.HasField("alias")}
        )
        birth.types = {name: sent.datatype for name, sent in named}
        self._on_loss(device, "its birth has no value of that name")
        for metric in metrics(named, payload.timestamp):
            birth.types[metric.name] = metric.datatype
            if not metric.is_historical:
                # Its time may be that of its last change, long ago. It is the value now all the same.
                self._on_value(device, metric._replace(stamp=None), metric.number(metric.datatype))


def _by_alias(birth: Birth, sent: Any) -> str:
    return birth.names.get(sent.alias, "") if sent.HasField("alias") else ""
