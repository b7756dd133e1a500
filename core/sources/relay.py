"""Runs live sources in a second process, for a site with more than one interpreter could receive and score.

They talk in lines of JSON: orders to open and close sources go one way, and their rows and links the other.
"""

import base64
import gc
import json
import logging
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from queue import SimpleQueue
from typing import Any

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.sources.base import Link, Source
from plantwatch.core.sources.grid import MAX_UNREAD_ROWS
from plantwatch.core.sources.live import open_source

log = logging.getLogger(__name__)

ROUND_S = 0.1
LINK_S = 1.0  # between reports on a source that has no rows
RESTART_S = 1.0
YOUNG_OBJECTS = 200_000
"""Between garbage collections, during which no message is given its time. A site's readings come and go by
the ten thousand, which at Python's own threshold leads to a full collection every few seconds."""
STOPPED = "The process that receives this plant has stopped, and is being started again."


class Relayed:
    """A `Source` whose rows come from the other process."""

    def __init__(self, relay: "Relay", key: int, tags: int) -> None:
        self.link = Link(False, "Connecting.")
        self._relay, self._key, self._no_rows = relay, key, Block.empty(tags)
        self._blocks: deque[Block] = deque()
        self._skipped_here = 0

    def read(self, now: float) -> Block:
        if not self._blocks:  # as for most calls
            return self._no_rows
        with self._relay.lock:
            blocks, self._blocks = self._blocks, deque()
        return Block.join(blocks) if blocks else self._no_rows

    def close(self) -> None:
        self._relay.forget(self._key)
        self.link = replace(self.link, up=False, message="Closed.")

    def take(self, link: dict[str, Any], rows: str) -> None:
        table = np.frombuffer(base64.b64decode(rows)).reshape(-1, 1 + self._no_rows.values.shape[1])
        if len(table):
            self._blocks.append(Block(table[:, 0], table[:, 1:]))
        if len(self._blocks) > MAX_UNREAD_ROWS:
            self._skipped_here += len(self._blocks.popleft())
        link["awaited"] = frozenset(link["awaited"])
        link["skipped_rows"] += self._skipped_here
        self.link = Link(**link)

    def lose(self) -> None:
        self.link, self._skipped_here = replace(self.link, up=False, message=STOPPED), self.link.skipped_rows


class Relay:
    """The process starts with the first source, and again if it stops."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._sources: dict[int, tuple[Relayed, list[Any]]] = {}
        self._keys = count()
        self._orders: SimpleQueue[list[Any] | None] | None = None
        self._closed = threading.Event()

    def open(
        self, settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str], period_s: float
    ) -> Source:
        with self.lock:
            key = next(self._keys)
            source, order = Relayed(self, key, len(tags)), [key, settings, secrets, tags, period_s]
            self._sources[key] = source, order
            if self._orders is None:
                self._orders = SimpleQueue()
                threading.Thread(target=self._keep_running, name="Relay", daemon=True).start()
            self._orders.put(order)
        return source

    def forget(self, key: int) -> None:
        with self.lock:
            if self._sources.pop(key, None) and self._orders:
                self._orders.put([key])

    def close(self) -> None:
        with self.lock:
            self._closed.set()
            if self._orders:
                self._orders.put(None)

    def _keep_running(self) -> None:
        while orders := self._orders:
            try:
                self._run(orders)
            except (OSError, ValueError):  # it did not start, or died in the middle of a line
                log.exception("The receiving process failed")
            with self.lock:
                orders.put(None)
                self._orders = SimpleQueue()
                for source, order in self._sources.values():
                    source.lose()
                    self._orders.put(order)
            if self._closed.wait(RESTART_S):
                return

    def _run(self, orders: SimpleQueue[list[Any] | None]) -> None:
        # -P keeps the working folder off the import path.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

        def send() -> None:
            if process.stdin:
                with suppress(OSError), process.stdin as pipe:
                    for order in iter(orders.get, None):
                        pipe.write(json.dumps(order).encode() + b"\n")
                        pipe.flush()

        threading.Thread(target=send, name="Relay's orders", daemon=True).start()
        try:
            for line in process.stdout or ():
                reports = json.loads(line)
                with self.lock:
                    for key, link, rows in reports:
                        if key in self._sources:
                            self._sources[key][0].take(link, rows)
        finally:
            process.kill()
            process.wait()
            if process.stdout:
                process.stdout.close()


class _Refused:
    """In place of a source whose settings are no good."""

    def __init__(self, error: InputError) -> None:
        self.link = Link(False, str(error))

    def read(self, now: float) -> Block:
        return Block.empty(0)

    def close(self) -> None:
        pass


def _follow_orders(sources: dict[int, Source]) -> None:
    for line in sys.stdin:
        key, *arguments = json.loads(line)
        if not arguments:
            if source := sources.pop(key, None):
                source.close()
            continue
        try:
            sources[key] = open_source(*arguments)
        except InputError as error:
            sources[key] = _Refused(error)


def _reports(sources: dict[int, Source], told_at: dict[int, float]) -> Iterator[list[Any]]:
    for key, source in sources.items():
        block, now = source.read(time.time()), time.monotonic()
        if len(block) or now - told_at.get(key, -LINK_S) > LINK_S:
            told_at[key], link = now, source.link
            rows = base64.b64encode(np.column_stack((block.times, block.values)).tobytes()).decode()
            yield [key, vars(link) | {"awaited": list(link.awaited)}, rows]


def main() -> None:
    """Ends when the server closes its pipe, as it also does by dying."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server takes its last rows first
    gc.set_threshold(YOUNG_OBJECTS)
    sources: dict[int, Source] = {}
    told_at: dict[int, float] = {}
    orders = threading.Thread(target=_follow_orders, args=[sources], daemon=True)
    orders.start()
    with suppress(BrokenPipeError):
        while orders.is_alive():
            if reports := list(_reports(sources.copy(), told_at)):
                print(json.dumps(reports), flush=True)
            orders.join(ROUND_S)


if __name__ == "__main__":
    main()
