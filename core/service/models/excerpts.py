"""Chooses what is learned of a normal history that is too long to hold, from the store's summaries alone.

Most excerpts are spread evenly. The others lie around the oddest chunks, so that a rare way of running is
learned, and an upset reported, as in the whole history.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from plantwatch.core.detection.inputs import LARGEST
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks, stretches_of
from plantwatch.core.service.plants.labels import LabelSpan, by_recording, within
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant

EVEN_EXCERPTS = 32
ODD_SHARE = 1 / 3
RECURRENCES = 4  # of one kind of oddness, by which the next counts half
OWN_LABELS = 50  # the latest that get an excerpt, however small a share of the history they are
GOLDEN = (5**0.5 - 1) / 2  # its multiples keep step with no day or week


def of_history(db: Session, plant: Plant, spans: Sequence[LabelSpan], most_rows: int) -> list[LabelSpan]:
    """About so many rows of these spans, which do not overlap. All of them, if they hold no more."""
    if rows_in(spans, plant.period_s) <= most_rows:
        return list(spans)
    chunks: list[LabelSpan] = []
    rows, ranges, firsts = [], [], []
    for recording_id, own in sorted(by_recording(spans).items()):
        starts, ends = np.array(sorted((span.start, span.end) for span in own)).T
        found, counts = samples.extents(db, recording_id, plant.tag_ids, starts[0], ends[-1])
        at = np.flatnonzero(starts.searchsorted(found.ends, "right") > ends.searchsorted(found.starts))
        places: Any = found.ends[at].searchsorted(starts)
        firsts += (len(chunks) + places[places < len(at)]).tolist()
        chunks += [LabelSpan(recording_id, found.starts[each], found.ends[each], 0) for each in at]
        rows.append(counts[at])
        ranges.append(np.hstack([found.low, found.high])[at])
    if (counts := np.concatenate(rows)).sum() <= most_rows:
        return list(spans)

    is_kept = _evenly(counts, (1 - ODD_SHARE) * most_rows)
    room = most_rows - counts[is_kept].sum()
    for chunk in np.argsort(-_oddness(np.vstack(ranges)), kind="stable"):
        if room <= 0:
            break
        around = slice(max(chunk - 1, 0), chunk + 2)
        room -= counts[around][~is_kept[around]].sum()
        is_kept[around] = True
    is_kept[firsts[-OWN_LABELS:]] = True
    kept = [
        replace(own[0], start=float(own[0].start), end=float(own[-1].end))
        for first, after in stretches_of(is_kept)
        for own in by_recording(chunks[first:after]).values()
    ]
    return within(spans, kept)


def spread(spans: Sequence[LabelSpan], blocks: int, length_s: float) -> list[LabelSpan]:
    """So many blocks of that length, from the beginning on. The spans themselves, if they are no more."""
    ends = np.cumsum([0, *(span.end - span.start for span in spans)])[1:]
    if not spans or ends[-1] <= blocks * length_s:
        return list(spans)
    found = []
    for at in (np.arange(blocks) * ends[-1] / blocks).tolist():
        span = spans[place := int(ends.searchsorted(at))]
        start = max(span.end - (float(ends[place]) - at), span.start)
        found.append(replace(span, start=start, end=min(start + length_s, span.end)))
    return found


def latest(spans: Sequence[LabelSpan], length_s: float) -> list[LabelSpan]:
    """The end of the spans, which are in time order."""
    found = []
    for span in reversed(spans):
        if length_s > 0:
            found.append(
                replace(span, start=max(span.start, float(np.nextafter(span.end - length_s, np.inf))))
            )
        length_s -= span.end - span.start
    return found[::-1]


def rows_in(spans: Sequence[LabelSpan], period_s: float) -> float:
    """If they have no gaps."""
    return sum(span.end - span.start for span in spans) / period_s


def _evenly(rows: Ints, most_rows: float) -> Marks:
    """Of chunks with these rows: an excerpt from each equal part of the history. The last ends with it."""
    ends = np.cumsum(rows)
    parts = int(np.clip(most_rows // rows.max(), 1, EVEN_EXCERPTS))
    part, place = np.divmod(ends[-1] - ends, ends[-1] / parts)
    length = most_rows / parts
    offset = part * GOLDEN % 1 * (ends[-1] / parts - length)
    return (offset <= place) & (place < offset + length)


def _oddness(ranges: Floats) -> Floats:
    """(chunks,) how far any of its lows and highs has moved from the chunk before, beyond the usual.

    So a long upset counts only at its ends. Nor does one tag take all the excerpts.
    """
    traits = np.diff(np.where(np.abs(ranges) < LARGEST, ranges, np.nan), axis=0, prepend=np.nan)
    traits = traits[:, ~np.isnan(traits).all(axis=0)]
    low, usual, high = np.nanquantile(traits, (0.1, 0.5, 0.9), axis=0).reshape(3, -1)
    distances = np.nan_to_num(np.abs(traits - usual))
    sizes = np.log1p(distances / (high - low + 1e-3 * distances.max(axis=0) + 1e-30))
    ranks = np.argsort(-sizes, axis=0, kind="stable").argsort(axis=0)
    return (sizes / (1 + ranks / RECURRENCES)).max(axis=1, initial=0)
