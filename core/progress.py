"""How long work says how far it has come."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the share that is done (0 to 1) and a few words on the current step."""


def silent(done: float, step: str) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that fills `start` to `end` of the whole."""
    return lambda done, step: progress(start + done * (end - start), step)
