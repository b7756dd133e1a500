"""One learner's part of paper 2's experiment: its five searches, then the repeated trainings."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from plantwatch.core.experiments.tuning import LEARNERS, Tuned, tune
from plantwatch.core.learning.cascade import Cascade
from plantwatch.core.learning.classifier import Examples, Ints
from plantwatch.core.learning.metrics import confusion
from plantwatch.core.learning.parallel import spread
from plantwatch.core.learning.single import SingleModel, scaled, scaling_of
from plantwatch.core.loops.reactor_features import paper_terms, sequence_terms
from plantwatch.core.loops.reactor_training import CLASSES, examples_of, prepared, reactor_cascade
from plantwatch.core.progress import Progress, part

ARRANGEMENTS = SINGLE, HARD, SOFT = ("Single model", "Hard cascade", "Soft cascade")
SPLITS = ("shuffled split", "fresh runs")

Counts = dict[tuple[str, str], list[Ints]]
"""By arrangement or stage's question, and by split: each repeat's confusion matrix."""


@dataclass(frozen=True)
class Study:
    searches: dict[str, Tuned]
    """Of the single model, and of each stage by its question."""
    counts: Counts


def study(
    kind: str,
    runs: Sequence[pd.DataFrame],
    fresh: Sequence[pd.DataFrame],
    budget: str,
    rows: int,
    repeats: int,
    progress: Progress,
) -> Study:
    terms = sequence_terms() if kind == "gru" else paper_terms()
    single = prepared(SingleModel(terms=terms, class_rows=rows), runs)
    cascade = prepared(reactor_cascade(model=single), runs)
    known, unseen = examples_of(single, runs), examples_of(single, fresh)

    training, validation, _ = _split(known, rows, seed=repeats)
    tasks = [(SINGLE, single, training, validation)] + [
        (s.question, s.model, cascade.examples(s, *training), cascade.examples(s, *validation))
        for s in cascade.stages
    ]
    searches = {}
    for number, (name, model, (x, y), (held_x, held_y)) in enumerate(tasks):
        scaling, share = scaling_of(x), part(progress, number / len(tasks) / 2, (number + 1) / len(tasks) / 2)
        held = (scaled(held_x, scaling), held_y)
        searches[name] = tune(kind, (scaled(x, scaling), y), held, budget=budget, seed=number, progress=share)
        model.learner = searches[name].learner

    counts: Counts = {}
    repeat = partial(_repeat, single=single, cascade=cascade, known=known, unseen=unseen, rows=rows)
    for number, outcome in enumerate(spread(repeat, range(repeats)), start=1):
        progress(0.5 + number / repeats / 2, f"{LEARNERS[kind]}: training {number} of {repeats}")
        for key, matrix in outcome.items():
            counts.setdefault(key, []).append(matrix)
    return Study(searches, counts)


def _repeat(
    seed: int, *, single: SingleModel, cascade: Cascade, known: Examples, unseen: Examples, rows: int
) -> dict[tuple[str, str], Ints]:
    single, cascade = deepcopy((single, cascade))
    training, validation, test = _split(known, rows, seed)
    if single.learner.kind == "forest":  # it needs no validation rows, so it is taught them too
        training = np.vstack([training[0], validation[0]]), np.append(training[1], validation[1])
    single.fit(*training, validation=validation, seed=seed)
    cascade.fit(*training, validation=validation, seed=seed)

    counts = {}
    for split, (x, y) in zip(SPLITS, (test, _drawn(unseen, rows, seed)), strict=True):
        counts[SINGLE, split] = confusion(y, single.probabilities(x).argmax(axis=1), len(CLASSES))
        answers = cascade.stage_probabilities(x)
        for name in (HARD, SOFT):
            cascade.hard = name == HARD
            counts[name, split] = confusion(y, cascade.combine(answers).argmax(axis=1), len(CLASSES))
        for stage, answer in zip(cascade.stages, answers.T, strict=True):
            yes, no = cascade.sides(stage, y)
            counts[stage.question, split] = confusion(yes[yes | no], answer[yes | no] > 0.5, 2)
    return counts


def _split(examples: Examples, rows: int, seed: int) -> list[Examples]:
    """The paper's shuffled split: 64 % to train on, 16 % to validate on, 20 % to test on."""
    x, y = _drawn(examples, rows, seed)
    cuts = [int(0.64 * len(y)), int(0.8 * len(y))]
    return list(zip(np.split(x, cuts), np.split(y, cuts), strict=True))


def _drawn(examples: Examples, rows: int, seed: int) -> Examples:
    chosen = np.random.default_rng(seed).permutation(len(examples[1]))[:rows]
    return examples[0][chosen], examples[1][chosen]
