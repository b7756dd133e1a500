"""Why an event was raised: the tags behind it, with what was seen and what was expected."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.events.signature import Departure, Onset
from plantwatch.core.detection.model import Knowledge
from plantwatch.core.detection.origin.onset import signs_at
from plantwatch.core.detection.scoring.baseline import CHANNELS, LEVEL, Baseline
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.samples import Floats

# A fault in one tag also spoils the predictions of others, so those channels say less about the cause.
CHANNEL_WEIGHTS = np.array([1.0, 0.25, 0.25])
FROZEN_WEIGHT = 4.0
TELLING = 0.8  # the quantile of a tag's departure at which it is quoted: high, but no outlier


@dataclass(frozen=True)
class TagEvidence:
    tag: str
    weight: float
    """Its share of the evidence, from 0 to 1."""
    seen: float
    """Its value at a telling row of the event, in its own unit. For a counter, its step from row to row."""
    expected: float
    """Where it stood before, if it has moved. Or else what the other tags and its past suggest."""
    sign: str | None = None
    """A `Sign`, if what it has done says where the event comes from."""


def explain(model: Knowledge, onset: Onset, departure: Departure) -> list[TagEvidence]:
    """The tags that can raise an event, the most telling first."""
    baseline, tags = model.baseline, np.arange(len(model.tags))
    magnitudes = departure.magnitudes.reshape(CHANNELS, -1)
    offsets = departure.offsets.reshape(len(onset.rows), CHANNELS, -1)
    # Tags within the noise are ranked too, by a trace of their size.
    traces = 1e-3 * np.tanh(departure.sizes.reshape(CHANNELS, -1).mean(axis=0) / 10) + 1e-12
    weights = CHANNEL_WEIGHTS @ magnitudes**2 + FROZEN_WEIGHT * departure.frozen + traces

    static, dynamic = baseline.relations.static, baseline.relations.dynamic
    gains = np.array([static.diagonal(), static.diagonal(len(static)), dynamic.diagonal()])
    if baseline.curves:
        gains[1, baseline.curves.tags] = 1 / baseline.curves.errors
    channel = np.where(magnitudes[LEVEL] > magnitudes.max(axis=0) / 4, LEVEL, magnitudes.argmax(axis=0))
    gaps = offsets[:, channel, tags] * baseline.unit / np.where(gains == 0, 1, gains)[channel, tags]
    # An on/off tag is right most of the time, so the rows where it is not are the ones to quote.
    ranked = np.abs(gaps).argsort(axis=0)
    notable = np.count_nonzero(np.abs(gaps) > np.abs(gaps).max(axis=0) / 10, axis=0)
    row = ranked[len(gaps) - 1 - ((1 - TELLING) * notable).astype(int), tags]
    seen = onset.rows[row, tags]
    expected = plausible(baseline, seen, seen - gaps[row, tags], offsets[row, LEVEL, tags])
    signs = signs_at(baseline, onset, departure, np.argsort(-weights, kind="stable"))
    return ranked_evidence(model, weights, seen, expected, signs)


def plausible(baseline: Baseline, seen: Floats, expected: Floats, levels: Floats) -> Floats:
    """A broken neighbour suggests absurd values. A tag is then quoted against its own level channel."""
    (low, high), gains = baseline.in_units(baseline.bounds), baseline.relations.static.diagonal()
    is_absurd = (expected < np.minimum(low, seen)) | (expected > np.maximum(high, seen))
    return np.where(is_absurd, seen - levels * baseline.unit / np.where(gains == 0, 1, gains), expected)


def ranked_evidence(
    model: Knowledge, weights: Floats, seen: Floats, expected: Floats, signs: Mapping[int, str]
) -> list[TagEvidence]:
    """From an entry for each tag."""
    can_raise = np.isfinite(model.baseline.scale) & ~model.roles.having(Role.CONTEXT)
    for values in seen, expected:  # standardising leaves a trace of rounding on a zero
        values[np.abs(values) < 1e-12 * (np.abs(model.baseline.mean) + model.baseline.unit)] = 0
    for angle in model.roles.angles:
        seen[angle.tag], expected[angle.tag] = seen[angle.tag] % angle.turn, expected[angle.tag] % angle.turn
    shares = weights / max(float(weights[can_raise].sum()), 1e-300)
    order = np.argsort(-weights, kind="stable")
    order = order[can_raise[order]]
    columns = zip(order.tolist(), *(each[order].tolist() for each in (shares, seen, expected)), strict=True)
    return [TagEvidence(model.tags[tag], share, now, was, signs.get(tag)) for tag, share, now, was in columns]
