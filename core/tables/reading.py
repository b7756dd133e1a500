"""Users' files as one table of tags."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.samples import TagInfo
from plantwatch.core.tables import limits, words
from plantwatch.core.tables.alignment import align, common_cycle
from plantwatch.core.tables.data_checks import check_data
from plantwatch.core.tables.files import File, name_of, opened
from plantwatch.core.tables.layouts import read_part
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.records import LABELS, Part, joined, put_in_order
from plantwatch.core.tables.table import Finding, Table, listed, quoted
from plantwatch.core.tables.times import SECOND, typical_step

_ONE_BLOCK_CELLS = 5_000_000


def read_table(source: File | Sequence[File], *, progress: Progress = silent, **options: Any) -> pd.DataFrame:
    """A float column per tag, NaN where a value is bad, on a sorted DatetimeIndex or else a RangeIndex.

    `source` is a file or a list of files of one plant; `options` are the fields of `ReadOptions`.
    Label columns are not tags, so they are not in the result: `inspect_table` has them.
    """
    return _read(source, ReadOptions(**options), progress).frame


def inspect_table(
    source: File | Sequence[File], options: ReadOptions | None = None, progress: Progress = silent
) -> Table:
    """The table, with its labels, how it was understood and what is odd about it."""
    table = _read(source, options or ReadOptions(), part(progress, 0, 0.95))
    progress(0.95, "Checking the tags")
    table.findings.extend(check_data(table.frame, table.period_s))
    progress(1.0, "Done")
    return table


def _read(source: File | Sequence[File], options: ReadOptions, progress: Progress) -> Table:
    files = list(source) if isinstance(source, list | tuple) else [source]
    if not files:
        raise InputError("No file was given.")
    label_names: list[str] = []
    parts = _read_files(files, options, label_names, part(progress, 0, 0.9))  # type: ignore[arg-type]
    progress(0.9, "Aligning the tags")
    _make_compatible(parts)
    findings = [
        replace(finding, message=f"{each.understood.sheet or each.understood.file}: {finding.message}")
        if len(parts) > 1
        else finding
        for each in parts
        for finding in each.findings
    ]
    tags = _chosen_tags(parts, options, findings)
    records = joined([record for each in parts for record in each.records])
    findings += put_in_order(records, options)
    cycle = common_cycle(records)
    times, values = align(records, len(tags), options, parts[0].dated, findings)

    index, zone, period_s = pd.RangeIndex(len(times)), None, options.period_s or parts[0].period_s
    if parts[0].dated:
        index = pd.DatetimeIndex(np.ascontiguousarray(times).view("datetime64[us]"), name="time")
        kinds = {each.time_kind for each in parts}
        stated = {each.zone or "UTC" for each in parts}
        zone = options.zone or (None if "local" in kinds else stated.pop() if len(stated) == 1 else "UTC")
        if options.zone or "utc" in kinds:
            index = index.tz_localize("UTC").tz_convert(zone)
        step = max(typical_step(times) or 0, cycle) or None
        period_s = options.period_s or (step and _round_period(step / SECOND))
    labels = None
    if LABELS in values:
        codes = np.nan_to_num(values[LABELS], nan=-1).astype(np.int64)
        labels = pd.Series(np.array([*label_names, None], object)[codes], index, dtype=object, name="label")
    # One block is quicker to slice, but a large table should not be in memory twice.
    small = len(times) * len(tags) <= _ONE_BLOCK_CELLS
    frame = pd.DataFrame({tag.name: values[tag.name] for tag in tags}, index, copy=small)
    progress(1.0, "Aligning the tags")
    return Table(frame, labels, tags, period_s, zone, [each.understood for each in parts], findings)


def _round_period(step_s: float) -> float:
    """60 for a measured 59.998."""
    near = float(round(step_s)) if step_s > 0.9 else float(f"{step_s:.2g}")
    return near if abs(near - step_s) <= 0.01 * step_s else step_s


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    try:
        yield
    except OptionNeeded as error:
        raise OptionNeeded(f"{name_of(file)}: {error.problem}", error.option, error.choices) from None
    except InputError as error:
        raise InputError(f"{name_of(file)}: {error}") from None


def _read_files(
    files: list[File], options: ReadOptions, label_names: list[str], progress: Progress
) -> list[Part]:
    """A file whose dates can be read both ways waits for the others, which may settle it."""
    read: dict[int, list[Part]] = {}
    waiting: dict[int, OptionNeeded] = {}

    def attempt(i: int, options: ReadOptions) -> None:
        share = part(progress, len(read) / len(files), (len(read) + 1) / len(files))
        with _blaming(files[i]):
            read[i] = _read_file(files[i], options, label_names, share)
        records = [record for parts in read.values() for each in parts for record in each.records]
        limits.check(sum(len(r.times) * len(r.values) for r in records), limits.MAX_CELLS, "cells")

    for i in range(len(files)):
        try:
            attempt(i, options)
        except OptionNeeded as error:
            if error.option != "day_first":
                raise
            waiting[i] = error
    orders = {each.understood.day_first for parts in read.values() for each in parts} - {None}
    for i, question in waiting.items():
        if len(orders) != 1:
            raise question
        attempt(i, options.with_day_first(next(iter(orders))))
    return [each for i in sorted(read) for each in read[i]]


def _read_file(file: File, options: ReadOptions, label_names: list[str], progress: Progress) -> list[Part]:
    """A workbook's largest sheet, and those that continue it."""
    with opened(file, options) as sheets:
        parts = [read_part(sheets[0], options, label_names, progress)]
        unread = []
        for sheet in sheets[1:]:
            header = parts[0].understood.header_row
            same = header and sheet.head[header - 1 : header] == sheets[0].head[header - 1 : header]
            if same and parts[0].dated and len(sheet.head) > header:
                day_first = parts[0].understood.day_first if options.day_first is None else options.day_first
                more = read_part(sheet, options.with_day_first(day_first), label_names, silent)
                copy = any(more.overlaps(each) and more.tags.keys() & each.tags.keys() for each in parts)
                if more.dated and (not copy or _is_nameless(more)):
                    parts.append(more)
                    continue
            unread.append(str(sheet.understood.sheet))
    if unread:
        message = f"The sheet {quoted(str(parts[0].understood.sheet))} was read, and not {listed(unread)}."
        parts[0].findings.append(Finding("left out", message, option="sheet"))
    return parts


def _make_compatible(parts: list[Part]) -> None:
    """Check that the files make one table, and put those without dates one after another."""
    first = parts[0]
    for previous, each in pairwise(parts):
        both = f"{first.understood.file} and {each.understood.file}"
        if each.dated != first.dated or (not each.dated and each.tags.keys() != first.tags.keys()):
            raise InputError(
                f"{both} cannot be joined: that takes dates in both, or the same tags and no dates."
            )
        if (each.time_kind == "local") != (first.time_kind == "local"):
            raise OptionNeeded(f"Of {both}, one has local times and the other UTC.", "zone")
        if not each.dated:
            shift = (
                max(r.times.max() for r in previous.records) + 1 - min(r.times.min() for r in each.records)
            )
            for record in each.records:
                record.times = record.times + shift
    _tell_apart(parts)


def _tell_apart(parts: list[Part]) -> None:
    """Files whose columns are called alike may still be of different tags or machines."""
    for columns in {tuple(each.understood.columns) for each in parts}:
        alike = [each for each in parts if tuple(each.understood.columns) == columns]
        at_once = alike[0].dated and any(each.overlaps(alike[0]) for each in alike[1:])
        owners = [
            column
            for column in columns
            if len({each.whose.get(column) for each in alike}) > 1 and (at_once or column in words.OWNER)
        ]
        shared = len({tag for each in alike for tag in each.tags}) < sum(len(each.tags) for each in alike)
        for each in alike if alike[0].dated and shared else ():
            if owner := ".".join(filter(None, map(each.whose.get, owners))):
                each.rename({tag: owner if _is_nameless(each) else f"{owner}.{tag}" for tag in each.tags})
    # A file per tag, each with a column called Value, names its tag itself.
    lone = [each for each in parts if _is_nameless(each)]
    if parts[0].dated and any(one.overlaps(other) for one, other in pairwise(sorted(lone, key=Part.span))):
        for each in lone:
            each.rename(dict.fromkeys(each.tags, _own_name(each, lone)))


def _own_name(part: Part, parts: list[Part]) -> str:
    one_book = all(each.understood.file == part.understood.file for each in parts)
    return (one_book and part.understood.sheet) or Path(part.understood.file).stem


def _is_nameless(part: Part) -> bool:
    return len(part.tags) == 1 and all(
        name in words.VALUE or name in words.STATE or re.fullmatch(r"column \d", name) for name in part.tags
    )


def _chosen_tags(parts: list[Part], options: ReadOptions, findings: list[Finding]) -> list[TagInfo]:
    """The tags of all files, without those that the user drops."""
    tags: dict[str, TagInfo] = {}
    for each in parts:
        for name, info in each.tags.items():
            known = tags.setdefault(name, info)
            units_differ = info.unit and known.unit and info.unit != known.unit
            if units_differ and name not in (*options.units, *options.drop):
                problem = f"The files give {quoted(name)} two units: {listed([known.unit, info.unit])}."
                raise OptionNeeded(problem, "units")
            tags[name] = known if known.unit else replace(known, unit=info.unit)
    columns = {column for each in parts for column in each.understood.columns}
    for option, names in (("drop", options.drop), ("units", options.units), ("keep", options.keep)):
        if unknown := [name for name in names if name not in tags and name not in columns]:
            raise OptionNeeded(f"There is no tag {listed(unknown)}.", option)
    if dropped := tuple(name for name in options.drop if tags.pop(name, None)):
        findings.append(Finding("left out", f"{listed(dropped)}: dropped as asked.", dropped, option="drop"))
        for record in (record for each in parts for record in each.records):
            record.values = {tag: values for tag, values in record.values.items() if tag not in dropped}
    if not tags:
        raise OptionNeeded("Every tag is dropped.", "drop")
    limits.check_tags(len(tags))
    if len(longest := max(tags, key=len)) > limits.LONGEST_NAME:
        length = f"{len(longest):,} characters. The most is {limits.LONGEST_NAME}"
        raise OptionNeeded(f"The name {quoted(longest)} has {length}.", "header_row")
    return [replace(info, unit=options.units.get(name, info.unit)) for name, info in tags.items()]
