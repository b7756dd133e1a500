"""Named ranges of time behind trends, made fit to be seen."""

from collections.abc import Sequence

from plantwatch.components.shared.trends import StateSpan
from plantwatch.core.detection.periods import Period
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.truth import kind_in_file

LETTERS_ACROSS = 150
THINNEST = 0.003
"""Of the width. Anything shorter is drawn this wide, so that a minute shows among months."""


def visible(span: StateSpan, start: float, end: float) -> StateSpan:
    """The part of a span that lies in view, made wide enough to see."""
    first = max(span.start, start)
    return StateSpan(first, max(min(span.end, end), first + THINNEST * (end - start)), span.kind, span.name)


def file_marks(
    catalogue: Catalogue, incidents: Sequence[Period], start: float, end: float
) -> list[StateSpan]:
    """The incidents that a file itself marks."""
    return [
        visible(StateSpan(p.start, p.end, kind_in_file(catalogue, p.name), f"file: {p.name}"), start, end)
        for p in incidents
    ]


def named_where_free(spans: Sequence[StateSpan], width_s: float) -> list[StateSpan]:
    """A name that would run into another is left off. Faults and attacks get the room first."""
    taken: list[tuple[float, float]] = []
    named = []
    for span in sorted(spans, key=lambda span: span.kind not in TROUBLE):
        middle, half = (span.start + span.end) / 2, width_s * (len(span.name) + 2) / LETTERS_ACROSS / 2
        if is_free := all(abs(middle - other) > half + reach for other, reach in taken):
            taken.append((middle, half))
        named.append(span if is_free else StateSpan(span.start, span.end, span.kind))
    return named
