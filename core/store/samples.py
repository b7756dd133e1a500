"""Samples, stored as chunks of arrays with min/max summaries.

A chunk's `data` is a little-endian float64 table: the time, then a column per tag, with NaN for a missing or
bad value. Its summaries are tables of first time, last time, each tag's lowest and each tag's highest value:
`outline` with a row per 64 samples, `extent` with a single row.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, RowMapping, bindparam, delete, func, insert, select, update
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block, Floats
from plantwatch.core.store.schema import Chunk, Recording

CHUNK_ROWS = 2048
OUTLINE_ROWS = 64
STATEMENT_BYTES = 2**22

_ADD_CHUNK = insert(Chunk)
_EXTEND_RECORDINGS = (
    update(Recording)
    .where(Recording.id.in_(bindparam("ids", expanding=True)))
    .values(
        start=func.coalesce(Recording.start, bindparam("first")),
        end=bindparam("last"),
        rows=Recording.rows + bindparam("added"),
    )
)
_UNPACKED = (
    *(Chunk.recording_id, Chunk.start, Chunk.end, Chunk.rows),
    *(Chunk.tag_ids, Chunk.truth, Chunk.data, Chunk.checksum),
)


class DamagedSamples(InputError):
    """A chunk is no longer what was stored."""


@dataclass(frozen=True)
class Envelope:
    """A range reduced for display, with every peak kept. Bins without samples are left out."""

    starts: Floats
    ends: Floats
    """(bins,) the first and last time in each."""
    low: Floats
    high: Floats
    """(bins, tags). The two are equal where a bin holds a single row."""


def append(db: Session, recording_id: int, tag_ids: Sequence[int], block: Block) -> None:
    """Add rows that are later than all that the recording holds. A loaded `Recording` does not follow."""
    append_all(db, [(recording_id, tag_ids, block)])


def append_all(db: Session, additions: Sequence[tuple[int, Sequence[int], Block]]) -> None:
    """Likewise to many recordings, in few statements."""
    alike: dict[tuple[float, float, int], list[int]] = {}  # live plants mostly bring the same rows
    for recording_id, _, block in additions:
        if len(block):
            alike.setdefault((float(block.times[0]), float(block.times[-1]), len(block)), []).append(
                recording_id
            )
    if alike:
        _insert(db, additions)
    for (first, last, added), ids in sorted(alike.items()):
        db.connection().execute(
            _EXTEND_RECORDINGS, {"ids": ids, "first": first, "last": last, "added": added}
        )


def read(
    db: Session,
    recording_id: int,
    tag_ids: Sequence[int],
    start: float = -inf,
    end: float = inf,
    limit: int | None = None,
) -> Block:
    """The first `limit` rows from `start` to `end`. A tag that was not recorded reads as NaN."""
    blocks, rows = [Block.empty(len(tag_ids))], 0
    for block in scan(db, recording_id, tag_ids, start, end):
        blocks.append(block)
        rows += len(block)
        if limit is not None and rows >= limit:
            break
    return Block.join(blocks)[:limit]


def scan(
    db: Session, recording_id: int, tag_ids: Sequence[int], start: float = -inf, end: float = inf
) -> Iterator[Block]:
    """The same rows a chunk at a time, for ranges too long to hold."""
    query = select(*_UNPACKED).where(*_touching(recording_id, start, end))
    with db.execute(query.order_by(Chunk.end).execution_options(yield_per=1)) as chunks:
        for chunk in chunks.mappings():
            block = unpack(chunk)
            values = align(block.values, chunk["tag_ids"], tag_ids)
            yield Block(block.times, values, block.truth).between(start, end)


def unpack(chunk: RowMapping) -> Block:
    """A row of the chunks table, checked against its checksum and what its other columns say of it."""
    data, columns, truth = chunk["data"], 1 + len(chunk["tag_ids"]), chunk["truth"]
    if len(data) == 8 * columns * chunk["rows"] > 0 and chunk["checksum"] in (None, zlib.crc32(data)):
        table = _table(data, columns)
        times = table[:, 0]
        if (times[0], times[-1]) == (chunk["start"], chunk["end"]) and (times[1:] > times[:-1]).all():
            if truth is not None:
                names, counts = zip(*truth, strict=True)
                truth = np.repeat(np.array(names, dtype=object), counts)
            return Block(times, table[:, 1:], truth)
    start = datetime.fromtimestamp(0, UTC) + timedelta(seconds=chunk["start"])
    raise DamagedSamples(
        f"{chunk['rows']:,} stored rows of recording {chunk['recording_id']}, "
        f"from {start:%Y-%m-%d %H:%M:%S} UTC on, are damaged."
    )


def envelope(
    db: Session, recording_id: int, tag_ids: Sequence[int], start: float, end: float, bins: int = 1000
) -> Envelope:
    """The range in at most `bins` equal steps of time, from the coarsest summary that is fine enough."""
    touching = _touching(recording_id, start, end)
    rows = db.scalar(select(func.sum(Chunk.rows)).where(*touching)) or 0
    if rows < bins * OUTLINE_ROWS:
        block = read(db, recording_id, tag_ids, start, end)
        summary = np.column_stack([block.times, block.times, block.values, block.values])
    else:
        column = Chunk.outline if rows < bins * CHUNK_ROWS else Chunk.extent
        chunks = db.execute(select(Chunk.tag_ids, column).where(*touching).order_by(Chunk.end))
        summary = _summary(chunks, tag_ids)
        summary = summary[(summary[:, 1] >= start) & (summary[:, 0] <= end)]
    if len(summary) > bins:
        firsts = np.searchsorted(
            summary[:, 0], np.linspace(summary[0, 0], summary[-1, 0], bins, endpoint=False)
        )
        summary = _reduce(summary, np.unique(firsts))
    return Envelope(summary[:, 0], summary[:, 1], *np.hsplit(summary[:, 2:], 2))


def extents(
    db: Session, recording_id: int, tag_ids: Sequence[int], start: float, end: float
) -> tuple[Envelope, NDArray[np.int64]]:
    """With a bin for each chunk that reaches into the range, and the rows of each."""
    query = select(Chunk.tag_ids, Chunk.extent, Chunk.rows).where(*_touching(recording_id, start, end))
    summary = _summary(chunks := db.execute(query.order_by(Chunk.end)).all(), tag_ids)
    rows = np.array([chunk.rows for chunk in chunks], np.int64)
    return Envelope(summary[:, 0], summary[:, 1], *np.hsplit(summary[:, 2:], 2)), rows


def compact(db: Session, recording_id: int, since: float) -> None:
    """Join the small chunks that live recording has left, from the one that holds `since` on."""
    loose = select(Chunk.tag_ids, Chunk.start, Chunk.end, Chunk.rows).where(
        *_touching(recording_id, since, inf)
    )
    for chunks in _fitting_together(db.execute(loose.order_by(Chunk.end)).all()):
        if len(chunks) > 1:
            tag_ids, start, end = chunks[0].tag_ids, chunks[0].start, chunks[-1].end
            with suppress(DamagedSamples):  # they stay as they are, and later rows are still joined
                block = read(db, recording_id, tag_ids, start, end)
                db.execute(delete(Chunk).where(*_touching(recording_id, start, end)))
                _insert(db, [(recording_id, tag_ids, block)])


def align(values: Floats, have: Sequence[int], want: Sequence[int]) -> Floats:
    """The columns of `values`, which are the tags `have`, rearranged as `want`. NaN for those it lacks."""
    if list(have) == list(want):
        return values
    positions = {tag_id: position for position, tag_id in enumerate(have)}
    aligned = values[:, [positions.get(tag_id, 0) for tag_id in want]]
    aligned[:, [tag_id not in positions for tag_id in want]] = np.nan
    return aligned


def _fitting_together(chunks: Sequence[Any]) -> list[list[Any]]:
    """Neighbours of the same tags that make one chunk at most, so that joining them takes little memory."""
    groups: list[list[Any]] = []
    room = 0
    for chunk in chunks:
        if chunk.rows > room or chunk.tag_ids != groups[-1][0].tag_ids:
            groups.append([])
            room = CHUNK_ROWS
        groups[-1].append(chunk)
        room -= chunk.rows
    return groups


def _insert(db: Session, additions: Sequence[tuple[int, Sequence[int], Block]]) -> None:
    chunks: list[dict[str, Any]] = []
    size = 0
    for chunk in (chunk for addition in additions for chunk in _packed(*addition)):
        if size > STATEMENT_BYTES:
            db.connection().execute(_ADD_CHUNK, chunks)
            chunks, size = [], 0
        chunks.append(chunk)
        size += len(chunk["data"])
    db.connection().execute(_ADD_CHUNK, chunks)


def _packed(recording_id: int, tag_ids: Sequence[int], block: Block) -> Iterator[dict[str, Any]]:
    for first in range(0, len(block), CHUNK_ROWS):
        part = block[first : first + CHUNK_ROWS]
        rows = np.column_stack([part.times, part.times, part.values, part.values])
        outline = _reduce(rows, np.arange(0, len(part), OUTLINE_ROWS))
        truth = None if part.truth is None else [(name, len(list(run))) for name, run in groupby(part.truth)]
        data = _bytes(np.column_stack([part.times, part.values]))
        yield {
            "recording_id": recording_id,
            "start": float(part.times[0]),
            "end": float(part.times[-1]),
            "rows": len(part),
            "tag_ids": list(tag_ids),
            "truth": truth,
            "extent": _bytes(_reduce(outline, np.array([0]))),
            "outline": _bytes(outline),
            "data": data,
            "checksum": zlib.crc32(data),
        }


def _summary(chunks: Iterable[Any], tag_ids: Sequence[int]) -> Floats:
    """From chunks' tags, each with one of its summaries."""
    parts = [np.empty((0, 2 + 2 * len(tag_ids)))]
    for stored_ids, group in groupby(chunks, key=lambda chunk: chunk[0]):
        table = _table(b"".join(chunk[1] for chunk in group), 2 + 2 * len(stored_ids))
        bounds = (align(half, stored_ids, tag_ids) for half in np.hsplit(table[:, 2:], 2))
        parts.append(np.column_stack([table[:, :2], *bounds]))
    return np.vstack(parts)


def _reduce(summary: Floats, firsts: Any) -> Floats:
    """A coarser summary, whose rows begin at the rows `firsts`."""
    if len(firsts) == len(summary):
        return summary
    low, high = np.hsplit(summary[:, 2:], 2)
    times = [summary[firsts, 0], np.maximum.reduceat(summary[:, 1], firsts)]
    return np.column_stack([*times, np.fmin.reduceat(low, firsts), np.fmax.reduceat(high, firsts)])


def _touching(recording_id: int, start: float, end: float) -> tuple[ColumnElement[bool], ...]:
    # The first chunk that reaches `end` is the last one needed. Saying so bounds the index scan.
    of_recording = Chunk.recording_id == recording_id
    last = select(func.min(Chunk.end)).where(of_recording, Chunk.end >= end).correlate(None).scalar_subquery()
    return of_recording, Chunk.end.between(start, func.coalesce(last, inf)), Chunk.start <= end


def _bytes(table: Floats) -> bytes:
    return table.astype("<f8", copy=False).tobytes()


def _table(data: bytes, columns: int) -> Floats:
    return np.frombuffer(data, "<f8").reshape(-1, columns)
