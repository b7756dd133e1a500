"""Tags that share their times, as one file or several give them."""

from __future__ import annotations

from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from plantwatch.core.samples import Floats, TagInfo
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.pieces import Packed
from plantwatch.core.tables.table import Finding, Understood, counted, listed
from plantwatch.core.tables.times import DAY, SECOND, Ints, shown

LABELS = ""
"""The key under which label codes travel with the tags. No tag has this name."""


_FATES = {
    "same": "the values agree, and are read once",
    "first": "the values differ, and the first are kept",
    "last": "the values differ, and the last are kept",
    "spread": "the stamps are coarser than the rows, which are spread evenly up to the next stamp",
}


_unpacked = lru_cache(maxsize=1)(Packed.unpacked)  # records are worked on one after another


class Record:
    def __init__(self, times: Ints, rows: Ints, values: dict[str, Floats], logged: bool = False) -> None:
        """`logged` says that rows are a tag's own log entries, which may be written on change only."""
        self._times: Ints | Packed = times
        self._rows: Ints | Packed = rows
        self.values, self.logged = values, logged

    @property
    def times(self) -> Ints:
        """Microseconds since 1970; positions, for a file without times."""
        return _unpacked(self._times) if isinstance(self._times, Packed) else self._times

    @times.setter
    def times(self, times: Ints) -> None:
        self._times = times

    @property
    def rows(self) -> Ints:
        """Row numbers in the file."""
        return self._rows.unpacked() if isinstance(self._rows, Packed) else self._rows

    @rows.setter
    def rows(self, rows: Ints) -> None:
        self._rows = rows

    def packed(self) -> Record:
        """For one of many, whose times and rows would take more room than its values."""
        self._times, self._rows = Packed(self.times), Packed(self.rows)
        return self

    def take(self, at: Ints | slice) -> None:
        """Keep these rows. A tag at a time, so that a large table is never in memory twice."""
        self.times, self.rows = self.times[at], self.rows[at]
        for tag, values in self.values.items():
            self.values[tag] = values[at]


@dataclass
class Part:
    """What one file or sheet holds."""

    understood: Understood
    records: list[Record] = field(default_factory=list)
    tags: dict[str, TagInfo] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    time_kind: str = "none"
    """A `Times.kind`, or "none"."""
    zone: str | None = None
    """That which the file states apart from its stamps."""
    period_s: float | None = None
    """Of a file without dates."""
    titles: set[str] = field(default_factory=set)
    """See `Header.titles`."""
    whose: dict[str, str] = field(default_factory=dict)
    """By column, the name that all rows have there."""

    @property
    def dated(self) -> bool:
        return self.time_kind not in ("none", "elapsed")

    def leave_out(self, names: list[str], why: str, option: str = "") -> None:
        if names:
            self.findings.append(Finding("left out", f"{listed(names)}: {why}.", tuple(names), option=option))

    def rename(self, names: dict[str, str]) -> None:
        self.tags = {names[old]: replace(info, name=names[old]) for old, info in self.tags.items()}
        for record in self.records:
            record.values = {names.get(tag, tag): values for tag, values in record.values.items()}

    def overlaps(self, other: Part) -> bool:
        (start, end), (other_start, other_end) = self.span(), other.span()
        return start < other_end and other_start < end

    def span(self) -> tuple[int, int]:
        return min(r.times.min() for r in self.records), max(r.times.max() for r in self.records)


def joined(records: list[Record]) -> list[Record]:
    """Records in which each tag appears once. Those given are emptied."""
    homes = defaultdict(list)
    for i, record in enumerate(records):
        for tag in record.values:
            homes[tag].append(i)
    groups = defaultdict(list)
    for tag, home in homes.items():
        groups[tuple(home)].append(tag)

    def chained(home: list[Record], tags: list[str]) -> Record:
        values = {tag: [record.values.pop(tag) for record in home] for tag in tags}
        if len(home) == 1:
            record = copy(home[0])
            record.values = {tag: own for tag, (own,) in values.items()}
            return record
        return Record(
            np.concatenate([record.times for record in home]),
            np.concatenate([record.rows for record in home]),
            {tag: np.concatenate(values.pop(tag)) for tag in tags},
            any(record.logged for record in home),
        )

    return [chained([records[i] for i in home], tags) for home, tags in groups.items()]


def put_in_order(records: list[Record], options: ReadOptions) -> list[Finding]:
    """Sort each record and leave one row for each time."""
    notes: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for record in records:
        in_order = bool((np.diff(record.times) >= 0).all())
        if not in_order:
            record.take(np.argsort(record.times, kind="stable"))
        repeats = np.flatnonzero(np.diff(record.times) == 0) + 1
        if not len(repeats):
            continue
        clash = np.zeros(len(repeats), bool)
        for values in record.values.values():
            now, before = values[repeats], values[repeats - 1]
            clash |= (now != before) & ~np.isnan(now) & ~np.isnan(before)
        only_labels = list(record.values) == [LABELS]
        rule = "last" if only_labels else options.duplicates or _rule(record, repeats[clash], in_order)
        fates = {rule: repeats} if rule == "spread" else {"same": repeats[~clash], rule: repeats[clash]}
        for fate, at in fates.items():
            if len(at) and not only_labels:
                notes[fate].append((len(at), record.rows[at[0]]))
        if rule == "spread":
            _spread(record)
        else:
            _merge(record, repeats, rule)
    findings = []
    for fate, found in notes.items():
        total = sum(count for count, _ in found)
        message = f"{counted(total, 'row')} with a repeated time, first row {found[0][1]}: {_FATES[fate]}."
        findings.append(
            Finding("duplicates", message, count=total, option="" if fate == "same" else "duplicates")
        )
    return findings


def _resolution(times: Ints) -> int:
    return next(unit for unit in (DAY, 3600 * SECOND, 60 * SECOND, SECOND, 1) if not (times % unit).any())


def _rule(record: Record, clashes: Ints, in_order: bool) -> str:
    """A few clashes are corrections. Many mean that the stamps lack their seconds, or need a user's word."""
    if len(clashes) <= max(0.1 * len(record.times), 2):
        return "last"
    unit = _resolution(record.times)
    coarse = unit > 1 and np.median(np.diff(np.unique(record.times)).tolist() or [unit]) == unit
    if in_order and coarse and not _interleaved(record):
        return "spread"
    at = clashes[0]
    raise OptionNeeded(
        f"Rows {record.rows[at - 1]} and {record.rows[at]} both have the time {shown(record.times[at])} but "
        f"different values, as do {len(clashes) - 1:,} more. If they are of different tags or machines, "
        "the tag_column must tell them apart.",
        "duplicates",
    )


def _interleaved(record: Record) -> bool:
    """Whether values are far closer to their like at the stamp before than to the row before."""
    lag = int(np.median(np.unique(record.times, return_counts=True)[1]))
    votes = [
        np.count_nonzero(np.abs(np.diff(values[lag - 1 :])) > 5 * np.abs(values[lag:] - values[:-lag]))
        > 0.6 * max(len(values) - lag, 1)
        for tag, values in record.values.items()
        if tag != LABELS
    ]
    return bool(2 * sum(votes) >= len(votes))


def _spread(record: Record) -> None:
    stamps, firsts, counts = np.unique(record.times, return_index=True, return_counts=True)
    step = np.diff(stamps).min() if len(stamps) > 1 else max(_resolution(stamps), SECOND)
    slots = np.maximum(counts, int(np.median(counts[1:-1] if len(counts) > 2 else counts.max())))
    place = np.arange(len(record.times)) - np.repeat(firsts, counts)
    if len(stamps) > 1:
        place[: counts[0]] += slots[0] - counts[0]  # the export began in the middle of its first stamp
    record.times = record.times + place * step // np.repeat(slots, counts)


def _merge(record: Record, repeats: Ints, rule: str) -> None:
    """Of rows with one time, keep each tag's first or last value that is not missing."""
    shared = np.union1d(repeats - 1, repeats)
    starts = np.flatnonzero(~np.isin(shared, repeats))
    kept = np.delete(np.arange(len(record.times)), repeats)
    targets = np.searchsorted(kept, shared[starts])
    pick = np.fmax if rule == "last" else np.fmin
    for tag, values in record.values.items():
        source = pick.reduceat(np.where(np.isnan(values[shared]), np.nan, shared), starts)
        record.values[tag] = values[kept]
        record.values[tag][targets] = values[
            np.where(np.isnan(source), shared[starts], source).astype(np.int64)
        ]
    record.times, record.rows = record.times[kept], record.rows[kept]
