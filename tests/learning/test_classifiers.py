import json

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from plantwatch import InputError
from plantwatch.core.learning.classifier import dump, revive
from plantwatch.core.learning.evolution import GENERATIONS, evolve
from plantwatch.core.learning.evolved import EvolvedNetwork, accuracy_error
from plantwatch.core.learning.forest import Forest
from plantwatch.core.learning.mlp import train_networks

MAKERS = {
    "one layer": EvolvedNetwork,
    "two layers": lambda: EvolvedNetwork([(2, 12), (2, 8)]),
    "forest": lambda: Forest(30),
    "extra trees": lambda: Forest(30, extra=True, leaf=2),
}
each_classifier = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def corners(seed, counts=(200, 200, 200), spread=0.2):
    """Classes 0 and 1 lie crosswise, so no line parts them. Class 2 lies apart."""
    random = np.random.default_rng(seed)
    y = np.repeat(range(len(counts)), counts)
    side = random.choice([-1, 1], len(y))
    centres = np.column_stack([side, np.where(y == 1, -side, side)]) * (y < 2)[:, None]
    return np.column_stack([centres, 3 * (y == 2)]) + random.normal(0, spread, (len(y), 3)), y


@each_classifier
def test_learns_repeatably_and_survives_storage(make):
    first, second = (make().fit(*corners(0), validation=corners(1), seed=3) for _ in range(2))
    x, y = corners(2)
    chances = first.probabilities(x)
    assert (chances.argmax(axis=1) == y).mean() > 0.98
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert first.probabilities(x[:1]) == pytest.approx(chances[:1])
    assert first.probabilities(x[:0]).shape == (0, 3)
    description, arrays = dump(second)
    assert np.array_equal(revive(json.loads(json.dumps(description)), arrays).probabilities(x), chances)


@each_classifier
@pytest.mark.parametrize("held", [(50, 50, 0), (0, 0, 0)])
def test_a_class_with_few_rows_and_none_held_out_is_learned(make, held):
    classifier = make().fit(*corners(0, (1000, 1000, 4)), validation=corners(1, held), seed=0)
    x, y = corners(2)
    assert (classifier.probabilities(x[y == 2]).argmax(axis=1) == 2).mean() > 0.9


@pytest.mark.parametrize(("extra", "peer"), [(False, RandomForestClassifier), (True, ExtraTreesClassifier)])
def test_stored_trees_vote_as_scikit_learn_does(extra, peer):
    (x, y), (fresh, _) = corners(0, (300, 0, 300), spread=2), corners(1, spread=2)
    ours = Forest(40, extra=extra, leaf=2, balanced=False).fit(x, y, validation=(x, y), seed=1)
    theirs = peer(40, min_samples_leaf=2, random_state=1).fit(x, y)
    assert ours.probabilities(fresh)[:, [0, 2]] == pytest.approx(theirs.predict_proba(fresh), abs=1e-5)


def test_a_damaged_classifier_is_refused():
    description, arrays = dump(Forest(2).fit(*corners(0), validation=corners(1), seed=0))
    for damaged in (
        (description, {}),
        ({"kind": "oracle"}, arrays),
        (description, arrays | {"children": arrays["children"][::-1]}),
    ):
        with pytest.raises(InputError, match="damaged"):
            revive(*damaged)


def test_a_network_learns_the_same_alone_as_beside_others():
    alone, together = (
        train_networks(sizes, corners(0), corners(1), classes=3, seed=0)[0]
        for sizes in ([(5, 4)], [(5, 4), (9, 2), (1, 7)])
    )
    assert alone.loss == pytest.approx(together.loss, abs=1e-3)
    assert alone.loss[-1] < alone.loss[0] / 5


def test_a_retraining_tries_only_the_earlier_size_while_that_is_good_enough():
    def tried(start):
        return EvolvedNetwork(start=start).fit(*corners(0), validation=corners(1), seed=0).report["tried"]

    assert [candidate["hidden"] for candidate in tried([12])] == [[12]]
    assert len(tried([1])) > 5


def test_the_search_scores_no_candidate_twice_and_never_gets_worse():
    asked = []

    def objective(candidates):
        asked.extend(candidates)
        return [1 + (a - 40) ** 2 + (b - 70) ** 2 for a, b in candidates]

    search = evolve(objective, [(1, 100), (50, 100)], seed=0)
    assert len(asked) == len(set(asked))
    assert all(1 <= a <= 100 and 50 <= b <= 100 for a, b in asked)
    assert len(search.history) == GENERATIONS + 1
    assert search.history == sorted(search.history, reverse=True)
    assert search.history[-1] < search.history[0]


def test_the_search_stops_at_the_target():
    assert evolve(lambda candidates: [1e-4] * len(candidates), [(1, 20)], seed=0).history == [1e-4]


def test_the_objective_weighs_classes_alike():
    assert accuracy_error(np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 0, 1, 0]), 3) == 0.125
