"""The signs in an event's first rows: whether one tag explains all of it, and what that tag has done."""

import numpy as np

from plantwatch.core.detection.events.signature import CLEAR, Departure, Onset
from plantwatch.core.detection.origin.signs import Sign
from plantwatch.core.detection.scoring.baseline import CHANNELS, LEVEL, MISMATCH, SURPRISE, Baseline
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

SUSPECTS = 3  # of the most telling tags, since a false reading spoils its neighbours' relations too
CHANCE = 1.0  # the magnitude that the greatest of many channels reaches while nothing happens
LEFT = 0.43  # of the greatest magnitude: what may be left without a tag that explains it all
NOISIER = 2.5  # times the steps before
OUTSTANDING = 1.5  # times the greatest other step, which noise reaches in one row of some hundreds
STILL_MOVING = 0.1  # of the whole move, in a third of the rows
SHAPE_ROWS = 9  # fewer show a jump, and nothing else


def signs_at(baseline: Baseline, onset: Onset, departure: Departure, ranked: Ints) -> dict[int, Sign]:
    """By tag. `ranked` has the tags, the most telling first."""
    if not departure.is_clear:
        return {}
    magnitudes, frozen = departure.magnitudes, np.flatnonzero(departure.frozen)

    def explain_all(tags: Ints) -> bool:
        """Little is left without them, and no other level has moved nearly as far as theirs."""
        left = (magnitudes * ~baseline.channel_reliance[tags].any(axis=0)).reshape(CHANNELS, -1)
        is_little = left.max() < max(CHANCE, LEFT * departure.strength)
        return bool(is_little and left[LEVEL].max() < max(CHANCE, magnitudes[tags].max() - CLEAR))

    if len(frozen) and explain_all(frozen):
        return dict.fromkeys(frozen.tolist(), Sign.FROZEN)
    for tag in ranked[:SUSPECTS].tolist():
        if explain_all(np.array([tag])):
            if len(together := _jumping_with(onset, tag, ranked[:SUSPECTS])) > 1:
                return dict.fromkeys(together, Sign.MOVED)
            return {tag: _sign_of(baseline, onset, departure, tag)}
    # A broken relation shows in all its tags, so those whose own levels have moved are named first.
    is_clear = magnitudes.reshape(CHANNELS, -1) > CLEAR
    moved = np.flatnonzero(is_clear[LEVEL] if is_clear[LEVEL].sum() > 1 else is_clear.any(axis=0))
    return dict.fromkeys(moved.tolist(), Sign.MOVED)


def _jumping_with(onset: Onset, tag: int, tags: Ints) -> list[int]:
    """Those whose step stands out in the very row in which this tag's does.

    A tag that jumps within its range shows only in its relations, where the first tag would explain it away.
    """
    if len(onset.before) < SHAPE_ROWS:
        return []
    steps = np.abs(np.diff(np.concatenate((onset.before, onset.rows[:SHAPE_ROWS])), axis=0))
    row = len(onset.before) - 1 + steps[len(onset.before) - 1 :, tag].argmax()
    stands_out = steps[row] > OUTSTANDING * np.delete(steps, row, axis=0).max(axis=0)
    return tags[stands_out[tags]].tolist() if stands_out[tag] else []


def _sign_of(baseline: Baseline, onset: Onset, departure: Departure, tag: int) -> Sign:
    """Of a tag that explains the whole event. It may have stuck, or grown noisy, well before the onset."""
    own, rows = departure.magnitudes.reshape(CHANNELS, -1)[:, tag], onset.rows[:, tag]
    if len(rows) >= SHAPE_ROWS:
        if not np.ptp(np.append(onset.before[-1:, tag], rows)):  # while its relations say that it should move
            return Sign.FROZEN
        surprises = departure.offsets[:, SURPRISE * len(baseline.mean) + tag]
        is_mostly_surprise = own[SURPRISE] > max(CLEAR, own[LEVEL] + CLEAR / 2)
        if is_mostly_surprise and surprises.std() > abs(surprises.mean()) and _is_rough(rows):
            return Sign.NOISY
    return _shape(_course(baseline, onset, departure, tag), len(onset.before))


def _course(baseline: Baseline, onset: Onset, departure: Departure, tag: int) -> Floats:
    """(rows,) the tag itself or, where that shows more, its distance from what the others suggest."""
    channels = baseline.channels_of(np.concatenate((onset.before, onset.rows)))
    own = departure.magnitudes.reshape(CHANNELS, -1)[:, tag]
    kind = MISMATCH if own[MISMATCH] > own[LEVEL] + CLEAR else LEVEL
    return channels[:, kind * len(baseline.mean) + tag]


def _shape(course: Floats, before: int) -> Sign:
    if before < SHAPE_ROWS:
        return Sign.ALONE
    steps, rows = np.abs(np.diff(course)), course[before:]
    usual = steps[: before - SHAPE_ROWS // 2].mean()
    if len(rows) < SHAPE_ROWS:
        return Sign.JUMPED if _has_jumped(course, steps) else Sign.ALONE
    if np.median(steps[before:]) > NOISIER * usual and _is_rough(rows):
        return Sign.NOISY
    # The shares of the whole move that fall into the second and the last third of the rows.
    levels = [np.median(part) for part in (course[:before], *np.array_split(rows, 3))]
    _, middle, last = np.diff(levels) / (levels[-1] - levels[0] or 1)
    if min(middle, last) > STILL_MOVING:
        return Sign.DRIFTS
    if _has_jumped(course, steps):
        return Sign.JUMPED
    return Sign.SETTLED if abs(last) < STILL_MOVING else Sign.ALONE


def _is_rough(rows: Floats) -> bool:
    """From row to row it changes about as much as it does at all."""
    return bool(np.abs(np.diff(rows)).mean() > 0.7 * rows.std())


def _has_jumped(course: Floats, steps: Floats) -> bool:
    """One step stands out from the others, and makes most of a difference that lasts."""
    at = np.arange(1, len(course))
    totals = np.cumsum(course - course.mean())[:-1]
    cut = int((totals**2 / (at * at[::-1])).argmax()) + 1
    moved = abs(np.median(course[cut : cut + 2 * SHAPE_ROWS]) - np.median(course[:cut][-2 * SHAPE_ROWS :]))
    return bool(steps[cut - 1] > max(0.6 * moved, 1.2 * np.quantile(steps, 0.9)))
