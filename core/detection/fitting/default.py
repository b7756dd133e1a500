"""From lessons to a model with the default method."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plantwatch.core.detection.fitting import examples as taught
from plantwatch.core.detection.fitting.boxes import vague_boxes
from plantwatch.core.detection.fitting.examples import TRAINING, VALIDATION, Examples
from plantwatch.core.detection.fitting.held_out import HeldOut
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.fitting.limits import Normal, fit_normal
from plantwatch.core.detection.fitting.signatures import fit_signatures
from plantwatch.core.detection.fitting.training import Training
from plantwatch.core.detection.fitting.upsets import find_upsets
from plantwatch.core.detection.fitting.vouching import with_vouched
from plantwatch.core.detection.inputs import UNTAUGHT
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.classes import FEW_AND_MANY, Extents, Space
from plantwatch.core.detection.scoring.gate import NEVER, Gate
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.detection.view import View, labels_of
from plantwatch.core.learning.classifier import Classifier
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.samples import Floats
from plantwatch.core.states import RECOVERING

LEAST_ROWS = 30
POINTS = 450  # in the reference set
FLOOR = 0.25  # under LOF's distances, in spreads
LEAST_LOF_LIMIT = 3.0
CLASS_LOF_MARGINS = (4.0, 1.0)  # on top, for classes with few examples and with many
FAINT = 0.05  # the share of a class that passes as normal
CONFIDENT = 0.9


def train(training: Training, noise: Floats | None = None) -> Model:
    """The signatures' `noise` is measured unless it is given."""
    return _model(training, *_normal(training), noise)


def train_on_top(training: Training, kept: Model, report: Mapping[str, Any]) -> Model:
    """With that model's knowledge of normal operation. The lessons hold a sample of its normal rows, and
    any that an expert has vouched for since.
    """
    history = training.history(LEAST_ROWS)
    training.report["rows"][kept.classes[0]] = report["rows"][kept.classes[0]]
    training.report |= {"upsets": [], "unwatched": report["unwatched"]}
    normal = Normal(kept.baseline, kept.limits, kept.changes, replace(kept.calibration))
    return _model(training, history, normal, kept.signatures.noise)


def _model(training: Training, history: History, normal: Normal, noise: Floats | None = None) -> Model:
    lessons, rules = training.lessons, training.rules
    training.progress(0.15, "Working out the features")
    normal = with_vouched(normal, lessons, rules)
    gate, classifier, view = _gate(training, history, normal)
    signatures, examples = fit_signatures(lessons, history, normal, rules, noise)
    known = lessons.tags, lessons.classes, lessons.period_s, training.roles, rules, normal.baseline
    learned = signatures, normal.calibration, classifier, view
    model = Model(*known, *learned, normal.limits, normal.changes, gate)
    gate.has_box[vague_boxes(model, lessons, examples)] = False
    return model


def _normal(training: Training) -> tuple[History, Normal]:
    """Leaves the history's upsets out of the lessons, and reports them."""
    context, lessons = training.roles.having(Role.CONTEXT), training.lessons
    held = HeldOut(training.history(LEAST_ROWS), context, training.rules)
    codes, ends = np.concatenate(lessons.codes), np.cumsum([len(run) for run in lessons.runs])
    normal_rows, upsets = np.flatnonzero(codes == 0), sorted(find_upsets(held))
    training.report["upsets"] = []
    for upset in upsets:
        first, last = normal_rows[[upset.first, upset.after - 1]].tolist()
        codes[first : last + 1], run = UNTAUGHT, int(ends.searchsorted(first, "right"))
        start, tags = int(ends[run]) - len(lessons.runs[run]), [lessons.tags[tag] for tag in upset.tags]
        where = {"run": run, "first": first - start, "last": last - start}
        training.report["upsets"].append(where | {"tags": tags, "size": upset.size})
    if upsets:
        del held
        training.lessons = replace(lessons, codes=np.split(codes, ends[:-1]))
        held = HeldOut(training.history(LEAST_ROWS), context, training.rules)
    training.progress(0.05, "Setting the limits on held-out time")
    return held.history, fit_normal(held)


def _gate(training: Training, history: History, normal: Normal) -> tuple[Gate, Classifier | None, View]:
    lessons, rules, tags = training.lessons, training.rules, len(training.lessons.tags)
    counts = np.array([len(each) for each in taught.occurrences(lessons)])
    windows = taught.windows_for(lessons, counts)
    examples, outside = taught.featured(lessons, normal, windows, rules, training.seed)
    training.complete(examples)
    is_faint = np.bincount(examples.y, outside <= 1) > FAINT * np.bincount(examples.y)
    unsure = taught.unsure(history, rules, examples.x.shape[1])

    space = Space.fit(*examples.of(TRAINING), counts, unsure, tags)
    classifier, extents, needed = None, None, np.full(len(counts), NEVER)
    if len(counts) > 1:
        placed = replace(examples, x=space.place(examples.x))
        classifier, given, claims = training.classifier(placed, normal.baseline, space)
        needed = np.maximum((1 + claims) / 2, CONFIDENT)
        # With one example, what sets a class apart from normal may be only the day that it was seen on.
        needed[~is_faint | ((claims > 0.5) & (counts <= FEW_AND_MANY[0]))] = NEVER
        if hasattr(classifier, "describe"):  # it sees evidence that the gate does not
            needed[:] = 0
        recovering = lessons.classes.index(RECOVERING) if RECOVERING in lessons.classes else None
        extents = Extents.fit(examples.x, examples.y, counts, unsure, recovering)
        # The split has served to choose the classifier and to judge it. A short example cannot spare 30%.
        training.progress(0.7, "Training on all rows")
        if isinstance(classifier, EvolvedNetwork):
            space = Space.fit(examples.x, examples.y, counts, unsure, tags)
            everything = space.place(examples.x), examples.y
            final = EvolvedNetwork([(units, units) for units in classifier.report["hidden"]])
            classifier.network = final.fit(*everything, validation=everything, seed=training.seed).network
        else:
            classifier.fit(given.x, given.y, validation=given.of(VALIDATION), seed=training.seed)

    # LOF sees only the recent levels. The discriminants remember an event long after its end.
    placed = replace(examples, x=space.place(examples.x))
    reference = training.reference(placed, placed.x.shape[1] - len(counts) + 1, POINTS, FLOOR)
    reference.limits = np.maximum(rules.lof_margin * reference.limits, LEAST_LOF_LIMIT)
    reference.limits[1:] *= np.interp(counts[1:], FEW_AND_MANY, CLASS_LOF_MARGINS)
    is_faint &= np.array(lessons.classes) != RECOVERING
    # A few rows that partly pass as normal, such as a ramp's, would make a box that borders on normal.
    has_box = ~is_faint | (np.bincount(examples.y) >= 2 * rules.reference) | (np.arange(len(counts)) == 0)
    gate = Gate(reference, windows, space, extents, needed, is_faint, has_box)
    return gate, classifier, _view(training, gate, examples, outside)


def _view(training: Training, gate: Gate, examples: Examples, outside: Floats) -> View:
    """With an equal share of known samples from each class, each at its own novelty."""
    lessons, random = training.lessons, np.random.default_rng(training.seed)
    share = max(POINTS // len(lessons.classes), 20)
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(examples.y == code))[:share] for code in np.unique(examples.y)]
    )
    features, codes, novelty = examples.x[rows].astype(float), examples.y[rows], outside[rows]
    places = gate.space.place(features)
    if gate.extents:
        novelty = np.where(
            codes, gate.extents.novelty(features, codes, gate.space.separations(places), None), novelty
        )
    novelty = np.maximum(novelty, gate.reference.factor(places) / gate.reference.limits[codes])
    return View.fit(places, novelty, labels_of(codes, lessons.classes), gate.space.axes, lessons.tags)
