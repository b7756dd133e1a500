"""The signatures of the taught examples, and the noise that they are measured against."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.events.onsets import onset_at
from plantwatch.core.detection.events.signature import (
    FROM_BEFORE,
    FROM_NORMAL,
    LEAST_BEFORE,
    Departure,
    Signatures,
    signature_length,
)
from plantwatch.core.detection.fitting.examples import occurrences
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.fitting.limits import Normal
from plantwatch.core.detection.inputs import Lessons
from plantwatch.core.detection.quantiles import quantiles
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS, Baseline
from plantwatch.core.samples import Floats
from plantwatch.core.states import RECOVERING

TRIALS = 100  # stretches of normal history
MOST_EXAMPLES = 12  # of a class: the latest
PLAIN_NOISE = 2.0  # spreads


class Example(NamedTuple):
    code: int
    run: int
    first: int
    origin: int
    ages: list[Departure]
    """Those that are clear, the youngest first."""


def without_examples(tags: int, classes: int, rules: Rules) -> Signatures:
    noise, none = np.full((2, len(rules.ages), CHANNELS * tags), PLAIN_NOISE), np.empty(0, int)
    return Signatures(
        noise, np.empty((0, signature_length(tags))), none, none, np.ones(classes), np.zeros((classes, 2))
    )


def fit_signatures(
    lessons: Lessons, history: History, normal: Normal, rules: Rules, noise: Floats | None = None
) -> tuple[Signatures, list[Example]]:
    """The `noise` is measured unless it is given."""
    signatures = without_examples(len(lessons.tags), len(lessons.classes), rules)
    if noise is not None:
        signatures.noise = noise
    elif len(history.z) > 2 * (rules.reference + rules.ages[-1]):
        signatures.noise = _noise(history, normal.baseline, rules)
    examples = list(_examples(lessons, signatures, normal, rules))
    codes, oldest = (
        np.array([each.code for each in examples]),
        np.array([each.ages[-1].signature() for each in examples]),
    )
    for code in set(codes.tolist()):
        own = [example for example in examples if example.code == code]
        # The more examples, the less benefit of the doubt, but never less than they need among themselves.
        doubt = max((1 - rules.named) / len(own) ** 1.5, 2 * _spread(own))
        # Where another class is much like it, being merely as alike as that is no evidence.
        rival = (oldest[codes != code] @ oldest[codes == code][-1]).max(initial=-1)
        signatures.needed[code] = max(1 - doubt, rules.named, 1 - rules.rival * (1 - rival))
        strengths, margin = (
            [age.strength for each in own for age in each.ages],
            np.log(rules.stronger) / len(own) ** 1.5,
        )
        signatures.strengths[code] = min(strengths) - margin, max(strengths) + margin
    if found := [(age.signature(), each.origin, each.code) for each in examples for age in each.ages]:
        signatures.examples, signatures.origins, signatures.codes = map(np.array, zip(*found, strict=True))
    return signatures, examples


def _examples(lessons: Lessons, signatures: Signatures, normal: Normal, rules: Rules) -> Iterator[Example]:
    baseline = normal.baseline
    for code, found in enumerate(occurrences(lessons)):
        for run, first, last in (
            found[-MOST_EXAMPLES:] if code and lessons.classes[code] != RECOVERING else []
        ):
            if not (onset := onset_at(lessons.runs[run], first, last, baseline, rules, normal.changes.jumps)):
                continue
            ages = sorted({min(age, len(onset.rows)) for age in rules.ages[1:]})
            both = [
                signatures.departures(baseline, rules, replace(onset, rows=onset.rows[:age])) for age in ages
            ]
            # An example that was under way before its label says nothing against the rows before it.
            has_onset = len(onset.before) >= LEAST_BEFORE and both[-1][FROM_BEFORE].is_clear
            origin = FROM_BEFORE if has_onset else FROM_NORMAL
            if clear := [each[origin] for each in both if each[origin].is_clear]:
                yield Example(code, run, first, origin, clear)


def _spread(examples: list[Example]) -> float:
    """How far an example typically is from the likest of the others."""
    if len(examples) < 2:
        return 0.0
    ages = [np.array([age.signature() for age in each.ages]) for each in examples]
    others = (np.vstack(ages[:at] + ages[at + 1 :]) for at in range(len(ages)))
    return 1 - float(np.median([(rest @ own[-1]).max() for own, rest in zip(ages, others, strict=True)]))


def _noise(history: History, baseline: Baseline, rules: Rules) -> np.ndarray:
    rows, sizes = rules.reference + rules.ages[-1], []
    averages = np.array([(np.arange(rules.ages[-1]) < age) / age for age in rules.ages])
    for start in np.linspace(0, len(history.z) - rows, TRIALS).astype(int):
        z = history.z[start : start + rows]
        before, during = np.split(
            baseline.channels_of(baseline.in_units(baseline.sample.complete(z))), [rules.reference]
        )
        sizes.append([averages @ np.abs(each) for each in (during - quantiles(before, 0.5), during)])
    bulk, tail = quantiles(np.array(sizes), (0.75, 0.97))
    return np.maximum(np.minimum(tail, rules.transients * bulk), rules.least_change)
