import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plantwatch import InputError
from plantwatch.core.learning.cascade import Cascade
from plantwatch.core.learning.classifier import dump, revive
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.learning.forest import Forest
from plantwatch.core.learning.single import SingleModel

TAGS = ["level", "flow"]
CENTRES = {"normal": (0, 0), "leak": (-4, 0), "clog": (0, -4), "surge": (4, 4), "recovering": (4, -4)}
FIRST = ["normal", "leak", "clog"]


def examples(cascade, seed=0, centres=CENTRES, rows=150):
    random = np.random.default_rng(seed)
    x = np.vstack([cascade.describe(random.normal(centres[name], 1, (rows, 2))) for name in cascade.classes])
    return x, np.repeat(range(len(cascade.classes)), rows)


def trained(classes=FIRST, cascade=None, **data):
    cascade = cascade or Cascade(model=SingleModel(Forest(10, leaf=3), [("mean", tag, 4) for tag in TAGS]))
    cascade.prepare(TAGS, classes)
    return cascade.fit(*examples(cascade, **data), validation=examples(cascade, 1, **data), seed=0)


def recalls(cascade, **data):
    x, y = examples(cascade, 2, **data)
    return (cascade.probabilities(x).argmax(axis=1) == y).reshape(len(cascade.classes), -1).mean(axis=1)


def test_any_plant_gets_a_chain_of_questions():
    cascade = trained(["leak", "normal", "recovering", "clog", "surge"], Cascade())
    assert [stage.name for stage in cascade.stages] == ["abnormal", "recovering", "leak", "clog"]
    assert recalls(cascade).min() > 0.9
    assert_allclose(cascade.probabilities(examples(cascade)[0]).sum(axis=1), 1)


@pytest.mark.parametrize(
    "classes", [["normal", "leak"], ["leak", "clog"], ["recovering", "normal"], ["normal"]]
)
def test_few_classes(classes):
    assert recalls(trained(classes)).min() > 0.9


def test_a_hard_cascade_loses_more_of_a_normal_that_overlaps_faults():
    overlapping = {"normal": (0, 0), "leak": (0.2, 0), "clog": (-0.2, 0), "surge": (0, 0.2)}
    model = SingleModel(Forest(20, leaf=60, balanced=False), [("mean", tag, 20) for tag in TAGS])
    cascade = trained(list(overlapping), Cascade(model=model), centres=overlapping, rows=2000)
    soft = recalls(cascade, centres=overlapping, rows=2000)
    cascade.hard = True
    assert recalls(cascade, centres=overlapping, rows=2000)[0] < soft[0] - 0.15


def test_a_class_is_added_without_touching_the_other_stages():
    cascade = trained()
    values = np.random.default_rng(5).normal(0, 3, (50, 2))
    before = cascade.stage_probabilities(cascade.describe(values))
    cascade.add("surge", SingleModel(EvolvedNetwork(((4, 4),)), TAGS))
    cascade.retrain("surge", *examples(cascade), validation=examples(cascade, 1), seed=0)
    assert_array_equal(cascade.stage_probabilities(cascade.describe(values))[:, 1:], before)
    assert recalls(cascade).min() > 0.9


def test_a_stage_gets_its_own_learner_and_features():
    cascade = trained()
    cascade.exchange("leak", SingleModel(EvolvedNetwork(((3, 3),)), ["flow"]))
    cascade.retrain("leak", *examples(cascade), validation=examples(cascade, 1), seed=0)
    assert cascade.stage("leak").model.learner.network.weights[0].shape == (1, 3)
    assert recalls(cascade).min() > 0.9


def test_a_refit_follows_new_and_renamed_classes():
    centres = {**CENTRES, "abnormal": CENTRES["leak"]}
    cascade = trained(["normal", "abnormal", "clog", "surge"], revive(*dump(trained())), centres=centres)
    assert [stage.question for stage in cascade.stages] == [
        "Is it surge?",
        "Is it abnormal?",
        "Is anything abnormal?",
    ]
    assert recalls(cascade, centres=centres).min() > 0.9


def test_a_skipped_stage_takes_its_answer_as_given():
    cascade = trained()
    cascade.skip("abnormal", True)
    assert not cascade.probabilities(examples(cascade)[0])[:, 0].any()
    cascade.skip("abnormal", None)
    assert recalls(cascade)[0] > 0.9


def test_it_is_stored_whole():
    cascade = trained()
    cascade.skip("leak", False)
    description, arrays = dump(cascade)
    again = revive(json.loads(json.dumps(description)), arrays)
    assert_array_equal(again.probabilities(examples(again)[0]), cascade.probabilities(examples(cascade)[0]))


def test_it_also_takes_the_callers_features():
    y = np.arange(90) % 3
    x = np.eye(3)[y]
    cascade = revive(*dump(Cascade().fit(x, y, validation=(x, y), seed=0)))
    assert_array_equal(cascade.probabilities(x).argmax(axis=1), y)


def test_mistakes_are_named():
    cascade = trained()
    x, y = examples(cascade)
    with pytest.raises(InputError, match="without rows of clog"):
        cascade.retrain("leak", x[y < 2], y[y < 2], validation=(x, y), seed=0)
    with pytest.raises(InputError, match="no stage 'valve'"):
        cascade.skip("valve", True)
    with pytest.raises(InputError, match="already knows"):
        cascade.add("leak")
    cascade.add("surge")
    with pytest.raises(InputError, match="'surge' has not been trained"):
        cascade.probabilities(x)
