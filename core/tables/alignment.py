"""Tags that were logged at different moments, on common rows. No row shows a value from after its time."""

import math

import numpy as np

from plantwatch.core.samples import Floats
from plantwatch.core.tables import limits
from plantwatch.core.tables.grid import grid_rows
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.records import LABELS, Record
from plantwatch.core.tables.table import Finding, counted, listed
from plantwatch.core.tables.times import SECOND, Ints, typical_step

_CYCLES_HELD = 2.5
_SMALL_CELLS = 25_000_000
_MAX_GROWTH = 200
"""Beyond a small table, aligning may make this many cells of each value in the file."""


def align(
    records: list[Record], tags: int, options: ReadOptions, gridded: bool, findings: list[Finding]
) -> tuple[Ints, dict[str, Floats]]:
    """The times and each tag's values, from sorted records, which are emptied on the way."""
    measured = [record for record in records if list(record.values) != [LABELS]]
    moments = measured[0].times
    if scattered := any(not np.array_equal(record.times, moments) for record in measured):
        moments = _scans(_all_moments(measured), measured, findings)
    if gridded and options.period_s:
        times, latest = grid_rows(moments, round(options.period_s * SECOND), tags, options.zone)
    else:
        times, latest = moments, None
        _check_growth(times, measured, tags)
    on_change = scattered and _logged_on_change(measured)
    table = {}
    held: list[str] = []
    for record in records:
        source: Ints | slice = slice(None)
        absent = np.empty(0, np.int64)
        if latest is not None or not np.array_equal(record.times, moments):
            reach = (
                _reach(record, moments, on_change)
                if options.hold is None
                else math.inf
                if options.hold
                else 0.0
            )
            at = np.arange(len(moments)) if latest is None else latest
            source = np.searchsorted(record.times, moments[at], side="right") - 1
            fresh = np.searchsorted(moments, record.times)[source] == at
            known = (source >= 0) & (fresh | (moments[at] - record.times[source] <= reach))
            absent = np.flatnonzero(~known)
            held += [tag for tag in record.values if tag != LABELS] if (known & ~fresh).any() else []
        while record.values:
            tag, values = record.values.popitem()
            table[tag] = np.ascontiguousarray(values[source])
            table[tag][absent] = np.nan
    if held:
        message = f"Logged at other moments or on change, so the last value is held: {listed(held)}."
        findings.append(Finding("aligned", message, tuple(held), option="hold"))
    return times, table


def common_cycle(records: list[Record]) -> float:
    """The fastest cycle if each record keeps to one, however they are staggered. Otherwise 0."""
    measured = [record for record in records if list(record.values) != [LABELS]]
    return min(_cycle(record) or 0 for record in measured) if len(measured) > 1 else 0


def _all_moments(records: list[Record]) -> Ints:
    """Sorted in place, and thinned whenever they have doubled, since most moments come in many records."""
    moments = np.empty(sum(len(record.times) for record in records), np.int64)  # only what is used takes room
    count = distinct = 0
    for record in records:
        moments[count : count + len(record.times)] = record.times
        count += len(record.times)
        if count >= 2 * distinct or record is records[-1]:
            moments[:count].sort()
            if (repeated := moments[1:count] == moments[: count - 1]).any():
                kept = moments[1:count][~repeated]
                moments[1 : (count := len(kept) + 1)] = kept
            distinct = count
    return moments[:count]


def _scans(moments: Ints, records: list[Record], findings: list[Finding]) -> Ints:
    """Of moments that belong to one scan of the tags, keep the last: only then are all its values known."""
    cycles = [step for record in records if (step := typical_step(record.times))]
    if not cycles:
        return moments
    cycle = np.quantile(cycles, 0.25, method="lower")
    pauses = (np.diff(moments[at : at + 2**16 + 1]) > cycle / 10 for at in range(0, len(moments), 2**16))
    ends = np.concatenate([*pauses, [True]])
    if ends.mean() > 0.75:
        return moments
    lasts = moments[ends]
    if np.quantile(lasts - moments[np.r_[True, ends[:-1]]], 0.95) > cycle / 2:
        return moments
    for record in records:  # a tag that was logged twice in a scan keeps both values
        twice = np.diff(np.searchsorted(lasts, record.times)) == 0
        ends[np.searchsorted(moments, record.times[:-1][twice])] = True
    message = f"Stamps moments apart were read as {counted(int(ends.sum()), 'scan')}, each at its last stamp."
    findings.append(Finding("aligned", message, count=int(ends.sum())))
    return moments[ends]


def _check_growth(times: Ints, records: list[Record], tags: int) -> None:
    values = sum(len(record.times) * len(record.values) for record in records)
    allowed = min(max(_SMALL_CELLS, _MAX_GROWTH * values), limits.MAX_CELLS)
    if len(times) * tags > allowed:
        least = (times[-1] - times[0]) / SECOND * tags / allowed
        periods = [period for period in (1, 5, 10, 60, 300, 3600, 86400) if period > least][:3]
        raise OptionNeeded(
            f"Too large: {tags:,} tags at {len(times):,} moments make {len(times) * tags:,} cells, and "
            f"the limit for this input is {allowed:,}. A regular period makes fewer.",
            "period_s",
            periods,
        )


def _cycle(record: Record) -> float | None:
    """The step of a record that keeps to one."""
    step = typical_step(record.times)
    if step is None or len(record.times) < 4:
        return None
    return step if np.mean(np.abs(np.diff(record.times) - step) <= step / 4) >= 0.8 else None


def _repeats(record: Record) -> bool:
    return any((np.diff(values) == 0).any() for values in record.values.values())


def _logged_on_change(records: list[Record]) -> bool:
    """Whether a missing entry can mean "unchanged": no tag repeats a value, or one is logged irregularly."""
    logs = [record for record in records if record.logged]
    return not any(map(_repeats, logs)) or not all(map(_cycle, logs))


def _may_rest(record: Record) -> bool:
    """Whether a tag could stay exactly as it is. One whose noise never gives a value twice could not."""
    return all(
        (values == 0).any() or len(np.unique(values)) < len(values) for values in record.values.values()
    )


def _reach(record: Record, moments: Ints, on_change: bool) -> float:
    """For how long a value stands. A tag with a cycle that falls silent is missing, not frozen."""
    cycle = _cycle(record)

    def is_logged_on_change() -> bool:
        return cycle is None or (on_change and not _repeats(record) and _may_rest(record))

    if record.logged and is_logged_on_change():
        return math.inf
    steps = np.diff(record.times)
    first, last = np.searchsorted(moments, record.times[[0, -1]])
    absent = last - first + 1 - len(record.times)
    in_step = cycle is not None and cycle < 1.5 * (typical_step(moments[first : last + 1]) or 0)
    if absent <= (np.maximum(np.rint(steps / cycle) - 1, 0).sum() if cycle and in_step else 0):
        return 0.0  # it is in every scan, but for those that it missed
    return _CYCLES_HELD * (cycle or float(np.quantile(steps, 0.9)))
