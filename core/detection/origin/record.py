"""The signs that take more of the record than an event's first rows: a replay, and a sick loop."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plantwatch.core.detection.origin.signs import Sign
from plantwatch.core.detection.tampering import find_tampering
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.loops.naming import LoopTags
from plantwatch.core.samples import Floats

SEARCHED_VALUES = 1_000_000
"""How far back the original of a repeated stretch is sought, in rows times tags."""
EXAMINED_ROWS = 2000  # of a long event: its beginning
PROBES, PROBE_ROWS = (0, 8, 24, 64), 6  # rows into the event, and how many from there
LEAD_ROWS = 64  # before an event, in which a replay may be under way already
ECHO_ROWS = 16  # at an event's end, in which the step back would look like a valve that slips
TELLING_TAGS = 3
LOOP_SIGNS = {"oscillating": Sign.OSCILLATES, "stiction": Sign.STICKS, "saturated": Sign.AT_LIMIT}


def signs_in(
    values: Floats,
    tags: Sequence[str],
    first: int,
    last: int,
    telling: Sequence[str],
    loops: Sequence[LoopTags],
) -> dict[str, Sign]:
    """By tag, for the event in the rows `first` to `last`. `telling` has its tags, the most telling first."""
    start = max(first - max(SEARCHED_VALUES // len(tags), EXAMINED_ROWS), 0)
    values, first = values[start : min(last, first + EXAMINED_ROWS) + 1], first - start
    concerned = [loop for loop in loops if {loop.pv, loop.op}.intersection(telling[:TELLING_TAGS])]
    return _sick_loops(values, tags, first, concerned) | _repeats(values, tags, first)


def _repeats(values: Floats, tags: Sequence[str], first: int) -> dict[str, Sign]:
    if not len(columns := _seen_before(values, first)):
        return {}
    frame = pd.DataFrame(values[:, columns], columns=[tags[column] for column in columns])
    found = find_tampering(frame, first, len(frame) - 1, frame[: max(first - LEAD_ROWS, 0)])
    return {tag: Sign.REPEATS for each in found if each.kind == "repeat" for tag in each.tags}


def _seen_before(values: Floats, first: int) -> Ints:
    """The few tags that are worth the whole search: some lively rows of the event have occurred before."""
    found = np.zeros(values.shape[1], bool)
    for at in (first + probe for probe in PROBES if first + probe + PROBE_ROWS <= len(values)):
        probe = values[at : at + PROBE_ROWS]
        is_lively = np.count_nonzero(np.diff(np.sort(probe, axis=0), axis=0), axis=0) >= PROBE_ROWS // 2
        is_equal = values[:at] == np.where(is_lively, probe[0], np.nan)
        columns, rows = np.divmod(
            np.flatnonzero(is_equal.T), max(at, 1)
        )  # far quicker than in two dimensions
        for ahead in range(1, PROBE_ROWS):
            is_same = values[rows + ahead, columns] == probe[ahead, columns]
            rows, columns = rows[is_same], columns[is_same]
        found[columns] = True
    return np.flatnonzero(found)


def _sick_loops(
    values: Floats, tags: Sequence[str], first: int, loops: Sequence[LoopTags]
) -> dict[str, Sign]:
    """Those that were not so in as many rows before the event."""
    if not loops:
        return {}
    from plantwatch.core.loops.assessment import assess_loop

    frame, signs = pd.DataFrame(values, columns=list(tags)), {}
    for loop in loops:
        during, before = frame[first:-ECHO_ROWS], frame[max(2 * first - len(frame), 0) : first]
        verdict = assess_loop(during, loop.pv, loop.op, loop.sp).verdict
        if verdict in LOOP_SIGNS and assess_loop(before, loop.pv, loop.op, loop.sp).verdict != verdict:
            signs[loop.op] = LOOP_SIGNS[verdict]
    return signs
