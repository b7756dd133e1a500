"""Evidence of tampering: tags that freeze, and stretches that repeat earlier ones, noise included.

Rounded, held and cyclic signals stand still and repeat themselves in all innocence. So a finding
has to go well beyond anything that the same tags did in normal operation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, log
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats, stretches_of

LOOK_BACK = 2000  # rows before an event in which a finding may begin
NORMAL_ROWS = 50_000  # the latest are the yardstick
FROZEN_ROWS = 10  # at least, and this many times the longest standstill in normal operation:
FROZEN_FACTOR = 5
LEVELLING_FACTOR = 4
KINKS = 5  # a repeat has at least so many bends that rounding cannot explain
REPEAT_FACTOR = 1.5  # and is this many times as long as chance would make it
SEED_ROWS = (4, 8, 16, 32, 64)
LAGS_PER_SEED = 3

Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class TamperSign:
    """Rows are positions in the frame, both ends included."""

    kind: Literal["frozen", "repeat"]
    tags: list[str]
    first: int
    last: int
    original_first: int | None = None
    """Where the stretch that is repeated begins."""


def find_tampering(frame: pd.DataFrame, first: int, last: int, normal: pd.DataFrame) -> list[TamperSign]:
    """What looks tampered with in rows `first` to `last`. Originals are sought in all earlier rows."""
    if not 0 <= first <= last < len(frame):
        raise InputError(f"Rows {first} to {last} are not among the {len(frame)} rows given.")
    tags = [tag for tag in frame.select_dtypes(["number", "bool"]) if tag in normal]
    if not tags or len(normal) < FROZEN_ROWS:
        return []
    values, usual = _by_tag(frame[tags].iloc[: last + 1]), _by_tag(normal[tags].iloc[-NORMAL_ROWS:])
    return [*_frozen(values, usual, first, tags), *_repeats(values, usual, first, tags)]


def _by_tag(frame: pd.DataFrame) -> Floats:
    """A copy as (tags, rows), with NaN for whatever is not finite."""
    values = np.array(frame.to_numpy(float, na_value=np.nan).T, order="C")
    values[np.isinf(values)] = np.nan
    return values


def _frozen(values: Floats, usual: Floats, first: int, tags: list[str]) -> list[TamperSign]:
    """Tags that stood still over the same rows are one finding."""
    start = max(first - LOOK_BACK, 0)
    stretches: dict[tuple[int, int], list[str]] = {}
    for tag, column, reference in zip(tags, values[:, start:], usual, strict=True):
        reference = _rounded_like(column, reference[~np.isnan(reference)])
        if len(np.unique(reference)) <= 2:  # a switch or a set value may stay as it is for any time
            continue
        begins, holds = _standstills(reference)
        least = max(FROZEN_ROWS, FROZEN_FACTOR * holds.max())
        # So may a tag at a limit where it often rests, like the flow of a pump that is off.
        rests = [
            limit
            for limit in (reference.min(), reference.max())
            if holds[(reference[begins] == limit) & (holds > 1)].sum() > 0.05 * len(reference)
        ]
        rows = np.flatnonzero(~np.isnan(column))
        begins, holds = _standstills(column[rows])
        for begin, hold in zip(begins[holds >= least], holds[holds >= least], strict=True):
            since, until = start + int(rows[begin]), start + int(rows[begin + hold - 1])
            # A rounded signal that levels off comes to rest by single steps, and looks still for a while.
            approach = np.abs(np.diff(column[rows[max(begin - 2, 0) : begin + 1]]))
            if approach.max(initial=0) < 1.5 * _step(column, reference) and hold < LEVELLING_FACTOR * least:
                continue
            if until >= first and not np.isclose(column[rows[begin]], rests, atol=0).any():
                stretches.setdefault((since, until), []).append(tag)
    return [TamperSign("frozen", frozen, *stretch) for stretch, frozen in sorted(stretches.items())]


def _repeats(values: Floats, usual: Floats, first: int, tags: list[str]) -> list[TamperSign]:
    kinks = np.zeros(values.shape, bool)
    for tag in range(len(tags)):
        event = values[tag, first:].copy()
        values[tag], usual[tag] = _rounded_like(event, values[tag]), _rounded_like(event, usual[tag])
        if not _is_cyclic(usual[tag]):
            kinks[tag] = _kinks(values[tag], usual[tag], first)
    candidates = {
        candidate
        for tag in range(len(tags))
        for lag in _likely_lags(values[tag], kinks[tag], first)
        for candidate in _matches(values, kinks, tag, lag, first)
    }
    # The longest match that chance brings grows with the logarithm of the pairs of rows compared.
    pairs = (values.shape[1] - first) * values.shape[1] * len(tags)
    factor = REPEAT_FACTOR * max(log(pairs) / log(usual.shape[1] ** 2 / 2), 1)

    findings: list[TamperSign] = []
    for chosen, begin, end, lag in sorted(candidates, key=lambda c: (len(c[0]) * (c[1] - c[2]), c)):
        names = [tags[tag] for tag in chosen]
        if any(begin <= old.last and old.first < end and set(names) & set(old.tags) for old in findings):
            continue
        moves = len(_moves(values[chosen, begin:end]))
        # A flicker between a few values says little, whatever the tag did in normal operation.
        variety = np.unique(np.nan_to_num(values[chosen, begin:end]), axis=1).shape[1]
        if moves * log(variety) < REPEAT_FACTOR * log(pairs):
            continue
        if not _has_repeat(_moves(usual[chosen, :]), max(ceil(moves / factor), 2)):
            findings.append(TamperSign("repeat", names, begin, end - 1, begin - lag))
    return sorted(findings, key=lambda finding: finding.first)


def _likely_lags(column: Floats, kinks: Mask, first: int) -> set[int]:
    """How far back the pieces of an event most often occurred before, for pieces of several lengths."""
    lags: set[int] = set()
    hashes = _hash(column)
    for rows in SEED_ROWS:
        pieces = _pieces(hashes, rows)
        lively = first + np.flatnonzero(kinks[first + 1 : len(pieces) + 1])
        starts = np.flatnonzero(pd.Series(pieces).isin(pieces[lively]))
        starts = starts[np.argsort(pieces[starts], kind="stable")]
        again = (pieces[starts[1:]] == pieces[starts[:-1]]) & (starts[1:] >= first)
        if not again.any():
            break
        lags.update(pd.Series(np.diff(starts)[again]).value_counts().index[:LAGS_PER_SEED])
    return lags


def _matches(
    values: Floats, kinks: Mask, tag: int, lag: int, first: int
) -> Iterator[tuple[tuple[int, ...], int, int, int]]:
    """Where a tag equals itself `lag` rows earlier: all tags that do so with it, begin, end and the lag."""

    def compare(tags: int | slice, begin: int, end: int) -> tuple[Mask, Mask]:
        """Which values are equal, and which are equal or missing."""
        gaps = values[tags, begin:end] - values[tags, begin - lag : end - lag]
        return gaps == 0, ~(np.abs(gaps) > 0)

    start = max(first - LOOK_BACK, lag)
    for begin, end in start + _stretches(compare(tag, start, values.shape[1])[1], KINKS + 2):
        is_cycle = begin == lag and end > 3 * lag  # it has gone round like this from the first row
        if end <= first or is_cycle or kinks[tag, begin + 1 : end - 1].sum() < KINKS:
            continue
        equal, agreeing = compare(slice(None), begin, end)
        # By chance one tag may match for a little longer than the others.
        chosen = (agreeing.mean(axis=1) >= 0.8) & ((kinks[:, begin:end] & equal).sum(axis=1) >= KINKS)
        for since, until in _stretches(agreeing[chosen].all(axis=0), (end - begin) // 2):
            if len(rows := begin + since + np.flatnonzero(equal[chosen, since:until].any(axis=0))):
                yield tuple(np.flatnonzero(chosen).tolist()), int(rows[0]), int(rows[-1]) + 1, int(lag)


def _kinks(column: Floats, reference: Floats, first: int) -> Mask:
    """The rows, in and shortly before the event, where a signal bends by more than one step of its scale."""
    start = max(first - LOOK_BACK, 0)
    kinks = np.zeros(len(column), bool)
    kinks[start + 1 : -1] = np.abs(np.diff(column[start:], 2)) > 1.5 * _step(column[start:], reference)
    return kinks


def _step(column: Floats, reference: Floats) -> float:
    """The finest difference that a tag's readings show."""
    return np.nanmin(np.diff(np.unique(np.append(column, reference[-LOOK_BACK:]))), initial=np.inf)


def _rounded_like(sample: Floats, column: Floats) -> Floats:
    """`column` to as many decimals as most of the sample's values have."""
    distinct = np.unique(sample[~np.isnan(sample)][-LOOK_BACK:])
    if len(distinct) >= 3:
        for decimals in range(13):
            if np.mean(np.abs(distinct.round(decimals) - distinct) <= 1e-7 * np.abs(distinct)) > 0.6:
                return column.round(decimals)
    return column


def _standstills(column: Floats | Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal values begins, and its length."""
    begins = np.flatnonzero(np.append(len(column) > 0, column[1:] != column[:-1]))
    return begins, np.diff(begins, append=len(column))


def _stretches(mask: Mask, least: int) -> NDArray[np.intp]:
    """(stretches, 2): the begin and the end (excluded) of each run of at least so many trues."""
    edges = stretches_of(mask)
    return edges[edges[:, 1] - edges[:, 0] >= least]


def _moves(values: Floats) -> Hashes:
    """(tags, rows) as a sequence of states, each with how long it was held."""
    values = values[:, ~np.isnan(values).all(axis=0)]
    states = np.zeros(values.shape[1], np.uint64)
    for column in values:
        states = _hash(states) + _hash(column)
    begins, holds = _standstills(states)
    return _hash(states[begins] + holds.astype(np.uint64))


def _is_cyclic(reference: Floats) -> bool:
    moves = _moves(reference[None, -LOOK_BACK:])
    return _has_repeat(moves, max(len(moves) // 3, 2))


def _has_repeat(sequence: Hashes, length: int) -> bool:
    return not pd.Index(_pieces(sequence, length)).is_unique


def _pieces(sequence: Hashes, length: int) -> Hashes:
    """A hash for each run of `length` items, by doubling."""
    covered = 1
    while covered < length:
        shift = min(covered, length - covered)
        sequence = _hash(sequence[:-shift]) + sequence[shift:]
        covered += shift
    return sequence


def _hash(items: Floats | Hashes) -> Hashes:
    return pd.util.hash_array(items + 0)  # adding zero makes −0.0 and 0.0 one value
