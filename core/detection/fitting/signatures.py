"""The signatures of the taught examples, and the noise that they are measured against."""

from dataclasses import replace

import numpy as np

from plantwatch.core.detection.events.onsets import onset_at
from plantwatch.core.detection.events.signature import (
    FROM_BEFORE,
    FROM_NORMAL,
    LEAST_BEFORE,
    Signatures,
    signature_length,
)
from plantwatch.core.detection.fitting.examples import occurrences
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.fitting.limits import Normal
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS, Baseline
from plantwatch.core.states import RECOVERING

TRIALS = 100  # stretches of normal history
MOST_EXAMPLES = 12  # of a class: the latest
PLAIN_NOISE = 2.0  # spreads


def without_examples(tags: int, classes: int, rules: Rules) -> Signatures:
    noise, none = np.full((2, len(rules.ages), CHANNELS * tags), PLAIN_NOISE), np.empty(0, int)
    return Signatures(noise, np.empty((0, signature_length(tags))), none, none, np.full(classes, rules.alike))


def fit_signatures(lessons: Lessons, history: History, normal: Normal, rules: Rules) -> Signatures:
    signatures, baseline = without_examples(len(lessons.tags), len(lessons.classes), rules), normal.baseline
    if len(history.z) > 2 * (rules.reference + rules.ages[-1]):
        signatures.noise = _noise(history, baseline, rules)
    found = []
    for code, examples in enumerate(occurrences(lessons)):
        if not code or lessons.classes[code] == RECOVERING:
            continue
        for run, first, last in examples[-MOST_EXAMPLES:]:
            if not (onset := onset_at(lessons.runs[run], first, last, baseline, rules, normal.changes.jumps)):
                continue
            # An example that was under way before its label says nothing against the rows before it.
            has_onset = signatures.departures(baseline, rules, onset)[FROM_BEFORE].is_clear
            origin = FROM_BEFORE if has_onset and len(onset.before) >= LEAST_BEFORE else FROM_NORMAL
            for age in {min(age, len(onset.rows)) for age in rules.ages[1:]}:
                departure = signatures.departures(baseline, rules, replace(onset, rows=onset.rows[:age]))[
                    origin
                ]
                if departure.is_clear:
                    found.append((departure.signature(), origin, code))
    if found:
        signatures.examples, signatures.origins, signatures.codes = map(np.array, zip(*found, strict=True))
    return signatures


def _noise(history: History, baseline: Baseline, rules: Rules) -> np.ndarray:
    rows, sizes = rules.reference + rules.ages[-1], []
    for start in np.linspace(0, len(history.z) - rows, TRIALS).astype(int):
        z = history.z[start : start + rows]
        before, during = np.split(
            baseline.channels_of(baseline.in_units(baseline.sample.complete(z))), [rules.reference]
        )
        distances = np.abs([during - np.median(before, axis=0), during]).cumsum(axis=1)
        sizes.append(distances[:, np.array(rules.ages) - 1] / np.array(rules.ages)[:, None])
    bulk, tail = np.quantile(sizes, (0.75, 0.97), axis=0)
    return np.maximum(np.minimum(tail, rules.transients * bulk), rules.least_change)
