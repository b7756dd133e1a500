"""Keeps downloads and reports from taking the threads, or the processor, that monitoring and pages need."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from threading import BoundedSemaphore, Lock

from flask import Response

MOST_DOWNLOADS = 4
"""At a time. Each holds one of the server's threads for as long as its receiver takes."""
LONGEST_REST_S = 1.0


class Downloads:
    def __init__(self) -> None:
        self._places = BoundedSemaphore(MOST_DOWNLOADS)
        self._turn = Lock()
        self._rested_at = 0.0

    def answer(self, make: Callable[[], Response]) -> Response:
        """The response of `make`, or a refusal at once if there is no place for it."""
        if not self._places.acquire(blocking=False):
            text = (
                f"{MOST_DOWNLOADS} downloads or reports are under way, which is the most. Try again shortly."
            )
            return Response(text, 503, {"Retry-After": "10"}, mimetype="text/plain")
        with ExitStack() as held:
            held.callback(self._places.release)
            with self._in_turn():
                response = make()
            if response.is_streamed:
                held.callback(getattr(response.response, "close", lambda: None))
                kept = held.pop_all()
                response.response = self._paced(response.iter_encoded(), kept)
                response.call_on_close(kept.close)  # also if it is never read, as after HEAD
            return response

    def _paced(self, pieces: Iterable[bytes], held: ExitStack) -> Iterator[bytes]:
        remaining = iter(pieces)
        with held:
            while True:
                with self._in_turn():
                    piece = next(remaining, None)
                if piece is None:
                    return
                yield piece

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """One works at a time, and then all rest for as long: Python runs one thread at a time."""
        with self._turn:
            time.sleep(max(self._rested_at - time.monotonic(), 0))
            began = time.thread_time()
            try:
                yield
            finally:
                self._rested_at = time.monotonic() + min(time.thread_time() - began, LONGEST_REST_S)
