"""Why an event was raised: the tags behind it, with what was seen and what was expected."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.baseline import CHANNELS, CHUNK, LEVEL
from plantwatch.core.detection.intake import Intake
from plantwatch.core.detection.model import Model
from plantwatch.core.samples import Floats

MOST_ROWS = 2000  # from the start of an event, where its cause is clearest
NOISE = 3.0  # spreads
CHANNEL_WEIGHTS = (1.0, 0.5, 0.5)
FROZEN_WEIGHT = 5.0


@dataclass(frozen=True)
class TagEvidence:
    tag: str
    weight: float
    """Its share of the evidence, from 0 to 1."""
    seen: float
    """Its value at a telling row of the event, in its own unit."""
    expected: float
    """Its normal mean if the value is out of range, or else what the other tags and its past suggest."""


def explain(model: Model, values: Floats, first: int, last: int) -> list[TagEvidence]:
    """All tags that have values in the rows `first` to `last`, the most telling first."""
    baseline, tags = model.baseline, len(model.tags)
    start, last = max(first - CHUNK, 0), min(last, first + MOST_ROWS)
    rows, intake = values[start : last + 1], Intake(baseline)
    channels, frozen = np.zeros((len(rows), CHANNELS * tags)), np.zeros(rows.shape)
    for piece in intake.pieces(len(rows)):
        taken = intake.take(rows[piece])
        channels[piece][slice(None) if taken.kept is None else taken.kept] = baseline.relations.channels(
            taken.lagged
        )
        frozen[piece] = taken.stillness > 1
    rows, frozen = rows[first - start :], frozen[first - start :]
    present = np.isfinite(rows) & np.isfinite(baseline.scale)
    channels = channels[first - start :].reshape(-1, CHANNELS, tags) * present[:, None]

    evidence = np.log1p((channels / NOISE) ** 2) * np.array(CHANNEL_WEIGHTS)[:, None]
    weights = (evidence.sum(axis=1) + FROZEN_WEIGHT * frozen).mean(axis=0) + 1e-12
    static, dynamic = baseline.relations.static, baseline.relations.dynamic
    own_weights = np.array([static.diagonal(), static.diagonal(tags), dynamic.diagonal()])
    found = []
    for tag in np.argsort(-weights, kind="stable"):
        if not (valued := np.flatnonzero(present[:, tag])).size:
            continue
        by_channel = evidence[valued, :, tag]
        is_out_of_range = np.quantile(np.abs(channels[valued, LEVEL, tag]), 0.8) > NOISE
        channel = LEVEL if is_out_of_range else by_channel.mean(axis=0).argmax()
        row = valued[by_channel[:, channel].argsort()[int(0.8 * len(valued))]]  # telling, but no outlier
        seen = float(rows[row, tag])
        offset = channels[row, channel, tag] / own_weights[channel, tag] * baseline.scale[tag]
        found.append(
            TagEvidence(model.tags[tag], float(weights[tag] / weights.sum()), seen, float(seen - offset))
        )
    return found
