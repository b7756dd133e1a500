"""Lengths of time as text."""


def in_words(seconds: float) -> str:
    """In its two largest units: "45 s", "3 min 20 s", "2 d 4 h"."""
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    whole = round(seconds)
    for size, unit, part, smaller in ((86400, "d", 3600, "h"), (3600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            rest = whole % size // part
            return f"{whole // size} {unit} {rest} {smaller}" if rest else f"{whole // size} {unit}"
    return f"{whole} s"


def to_the_minute(seconds: float) -> str:
    return in_words(60 * max(round(seconds / 60), 1))
