import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from plantwatch import InputError
from plantwatch.core.experiments import tuning
from plantwatch.core.experiments.dense import DenseNetwork
from plantwatch.core.experiments.gru import Gru
from plantwatch.core.learning.classifier import dump
from plantwatch.core.learning.files import write_model
from plantwatch.core.learning.terms import STEPS

jax = pytest.importorskip("jax")

SCORE_WITHOUT_JAX = """
import sys
sys.modules["jax"] = None
from plantwatch import InputError
from plantwatch.core.learning.classifier import revive
from plantwatch.core.learning.files import read_model
manifest, arrays, _ = read_model(sys.argv[1], "test")
x, y = arrays.pop("x"), arrays.pop("y")
network = revive(manifest, arrays)
print((network.probabilities(x).argmax(axis=1) == y).mean())
try:
    network.fit(x, y, validation=(x, y), seed=0)
except InputError as error:
    print(error)
"""


def which_came_first(seed, rows=640):
    """Two signals with a pulse each. Only the order of the pulses tells the class."""
    random = np.random.default_rng(seed)
    times = random.permuted(np.tile(np.arange(STEPS), (rows, 1)), axis=1)[:, :2]
    x = 3 * (np.arange(STEPS)[:, None] == times[:, None, :]) + random.normal(0, 0.1, (rows, STEPS, 2))
    return x.reshape(rows, -1).astype(np.float32), (times[:, 0] < times[:, 1]).astype(int)


@pytest.mark.parametrize(
    "network",
    [Gru((12, 8), normalise=True, rate=0.01), DenseNetwork((32, 16), "elu", normalise=True, rate=0.01)],
    ids=["gru", "dense"],
)
def test_a_network_learns_an_order_and_scores_without_jax(network, tmp_path):
    network.fit(*which_came_first(0), validation=which_came_first(1, 200), seed=0)
    x, y = which_came_first(2, 200)
    in_jax = network.scores(jax.numpy, network.layout, network.weights, jax.numpy.asarray(x), [1, 1])
    assert_allclose(network.probabilities(x), jax.nn.softmax(in_jax), atol=1e-4)
    assert_allclose(network.probabilities(x[:1]), network.probabilities(x)[:1], atol=1e-4)

    manifest, arrays = dump(network)
    write_model(tmp_path / "model", "test", manifest, {**arrays, "x": x, "y": y})
    output = subprocess.check_output([sys.executable, "-c", SCORE_WITHOUT_JAX, tmp_path / "model"], text=True)
    accuracy, refusal = output.splitlines()
    assert float(accuracy) > 0.9
    assert "[networks]" in refusal


def test_a_gru_refuses_features_that_are_no_sequence():
    x, y = which_came_first(0)
    with pytest.raises(InputError, match="20 rows of each signal"):
        Gru().fit(x[:, :7], y, validation=(x[:, :7], y), seed=0)


def test_a_search_prunes_reports_and_gives_its_best():
    x, y = which_came_first(0, 300)
    done = []
    tuned = tuning.tune("forest", (x, y), (x[:0], y[:0]), progress=lambda share, _: done.append(share))
    assert done == [0, 0.2, 0.4, 0.6, 0.8]
    assert None in tuned.scores
    *_, accuracy = tuning._across_folds(
        tuned.learner, (x[(rows := np.random.default_rng(0).permutation(300))], y[rows]), 0
    )
    assert accuracy == max(score for score in tuned.scores if score)


def test_an_unknown_learner_is_refused():
    with pytest.raises(InputError, match="forest, dense, gru"):
        tuning.tune("svm", which_came_first(0), which_came_first(1))
