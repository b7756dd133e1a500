"""Slows down the guessing of passwords."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from threading import Lock

from plantwatch.core.errors import InputError
from plantwatch.core.store.database import Clock

FREE_TRIES = {"name at address": 4, "address": 20, "name": 50}
"""The last is high, so that a stranger cannot easily lock a user out from elsewhere."""
LONGEST_WAIT_S = 300
FORGOTTEN_AFTER_S = 3600


class TooManyTries(InputError):
    pass


class Throttle:
    """After the free tries, each failure doubles the wait before the next."""

    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._failures: dict[tuple[str, str], tuple[int, float]] = {}  # how many, and the latest
        self._lock = Lock()

    @contextmanager
    def attempt(self, name: str, address: str) -> Iterator[None]:
        """A try, which fails by raising. It counts from its start, so that parallel tries count too."""
        name = "".join(filter(str.isalnum, name.casefold()))[:80]  # every spelling of a name is that name
        keys = list(zip(FREE_TRIES, (f"{name} {address}", address, name), strict=True))
        with self._lock:
            now = self._clock()
            self._failures = {k: v for k, v in self._failures.items() if now - v[1] < FORGOTTEN_AFTER_S}
            if (wait_s := max(self._free_at(key) for key in keys) - now) > 0:
                raise TooManyTries(f"Too many failed tries. Try again in {ceil(wait_s)} s.")
            for key in keys:
                self._failures[key] = (self._failures.get(key, (0, 0))[0] + 1, now)
        yield
        with self._lock:
            self._failures.pop(keys[0], None)
            for key in self._failures.keys() & keys[1:]:
                self._failures[key] = (self._failures[key][0] - 1, self._failures[key][1])

    def _free_at(self, key: tuple[str, str]) -> float:
        count, latest = self._failures.get(key, (0, 0.0))
        excess = count - FREE_TRIES[key[0]]
        return latest + min(2 ** min(excess, 10), LONGEST_WAIT_S) if excess > 0 else -1.0
