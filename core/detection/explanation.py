"""Why an event was raised: the tags behind it, with what was seen and what was expected."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.baseline import CHANNELS, LEVEL, Baseline
from plantwatch.core.detection.intake import Intake
from plantwatch.core.detection.model import Model
from plantwatch.core.samples import Floats

CONTEXT_ROWS = 256
MOST_ROWS = 100  # from the start of an event, where its cause is clearest and its aftermath has not begun
NOISE = 3.0  # spreads
# A fault in one tag also spoils the predictions of others, so those channels say less about the cause.
CHANNEL_WEIGHTS = (1.0, 0.25, 0.25)
FROZEN_WEIGHT = 2.0
TELLING = 0.8  # the quantile of a tag's evidence at which it is quoted: high, but no outlier


@dataclass(frozen=True)
class TagEvidence:
    tag: str
    weight: float
    """Its share of the evidence, from 0 to 1."""
    seen: float
    """Its value at a telling row of the event, in its own unit."""
    expected: float
    """Its normal mean if that value is out of range, or else what the other tags and its past suggest."""


def explain(model: Model, values: Floats, first: int, last: int) -> list[TagEvidence]:
    """All tags that have values in the rows `first` to `last`, the most telling first."""
    baseline, context = model.baseline, min(first, CONTEXT_ROWS)
    rows = values[first - context : min(last, first + MOST_ROWS) + 1]
    rows, channels, frozen = (each[context:] for each in (rows, *_channels(baseline, rows)))
    present = ~np.isnan(baseline.standardise(rows)) & np.isfinite(baseline.scale)
    evidence = np.log1p((channels / NOISE) ** 2) * np.array(CHANNEL_WEIGHTS)[:, None] * present[:, None]
    weights = (evidence.sum(axis=1) + FROZEN_WEIGHT * frozen).mean(axis=0) + 1e-12

    static, dynamic = baseline.relations.static, baseline.relations.dynamic
    units = baseline.scale / [static.diagonal(), static.diagonal(len(static)), dynamic.diagonal()]
    found = []
    for tag in np.argsort(-weights, kind="stable"):
        if not (valued := np.flatnonzero(present[:, tag])).size:
            continue
        own = evidence[valued, :, tag]
        is_out_of_range = np.quantile(np.abs(channels[valued, LEVEL, tag]), TELLING) > NOISE
        channel = LEVEL if is_out_of_range else own.mean(axis=0).argmax()
        seen = rows[valued, tag]
        expected = np.clip(
            seen - channels[valued, channel, tag] * units[channel, tag], *baseline.band[:, tag]
        )
        gaps = np.abs(seen - expected)
        # An on/off tag is right most of the time, so the rows where it is not are the ones to quote.
        wrong = np.flatnonzero(gaps) if gaps.any() else np.arange(len(gaps))
        row, share = wrong[gaps[wrong].argsort()[int(TELLING * len(wrong))]], weights[tag] / weights.sum()
        found.append(TagEvidence(model.tags[tag], float(share), float(seen[row]), float(expected[row])))
    return found


def _channels(baseline: Baseline, rows: Floats) -> tuple[Floats, Floats]:
    """The channels (rows, 3, tags), and 1 where a tag is frozen (rows, tags)."""
    channels, frozen = np.zeros((len(rows), CHANNELS * rows.shape[1])), np.zeros(rows.shape)
    intake = Intake(baseline)
    for piece in intake.pieces(len(rows)):
        taken = intake.take(rows[piece])
        kept = slice(None) if taken.kept is None else taken.kept
        channels[piece][kept], frozen[piece] = baseline.relations.channels(taken.lagged), taken.stuck > 1
    return channels.reshape(len(rows), CHANNELS, -1), frozen
