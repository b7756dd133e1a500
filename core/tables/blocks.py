"""A table for each tag, one below the other: a long table whose names stand above their rows."""

import re

import numpy as np
import pyarrow as pa

from plantwatch.core.tables import limits, words
from plantwatch.core.tables.columns import Column
from plantwatch.core.tables.sheets import Rows
from plantwatch.core.tables.timeline import Timeline
from plantwatch.core.tables.times import NO_TIME
from plantwatch.core.tables.units import unit_in

_TITLE_ROWS = 10


def block_key(timeline: Timeline, columns: list[Column], titles: Rows) -> list[Column]:
    """A column that names each row's tag, if the sheet is such. `titles` are the rows above its header."""
    values = [column for column in columns if column.written not in words.QUALITY]
    if not timeline.clock or len(values) != 1 or values[0].unit != unit_in(values[0].written):
        return []
    time, value = timeline.clock.columns[0], values[0]
    timed = np.flatnonzero(timeline.times != NO_TIME)
    ends = np.flatnonzero(np.diff(timed) > 1)
    if not len(ends):
        return []
    # A bare title may be "Page 2", but then the times go on where the last page stopped.
    steps = np.diff(timeline.times[timed])
    bare = bool((steps[ends] * np.median(steps) <= 0).all())
    names, starts = [_name(titles, value.written, bare)], [0]
    for end in ends[: limits.MAX_COLUMNS + 1]:
        last, first = timed[end], timed[end + 1]
        if time.cell(first - 1) != time.written:
            return []
        above = range(max(last + 1, first - 1 - _TITLE_ROWS), first - 1)
        names.append(_name([[time.cell(at), value.cell(at)] for at in above], value.cell(first - 1), bare))
        starts.append(first)
    if "" in names or len(set(names)) < 2:
        return []
    limits.check(len(names), limits.MAX_COLUMNS, "names")
    which = np.repeat(np.arange(len(names)), np.diff([*starts, len(timeline.times)]))
    value.unit = ""  # the first block's
    text = pa.chunked_array([pa.DictionaryArray.from_arrays(which, names)])
    return [Column("block titles", "Tag", "word", names, text=text)]


def _name(titles: Rows, header: str, bare: bool) -> str:
    """The name above the values, or else in a row such as "Tag: FIC101", or with `bare` the only title."""
    if header not in words.VALUE:
        return header
    lines = [line for row in titles if (line := ":".join(filter(None, row)))]
    for line in lines:
        key, *name = re.split(r"\s*[:=]+\s*", line, maxsplit=1)
        if name and key in words.TAG:
            return name[0]
    return lines[0] if bare and len(lines) == 1 else ""
