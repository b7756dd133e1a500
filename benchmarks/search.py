"""The network search, beside SciPy's differential evolution with a fresh scikit-learn MLP per candidate.

python -m benchmarks.search [--rows 200 --rows 2000] [--seeds 3]
"""

import warnings
from time import process_time

import click
import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from plantwatch import simulate
from plantwatch.core.learning import evolution
from plantwatch.core.learning.evolved import EvolvedNetwork, accuracy_error

STATES = ("normal", "F-1", "A-1", "F-2", "A-2")
EVENT_ROWS = 40


def plain_search(training, validation, seed):
    """The same objective, bounds, settings and stopping rules, written the obvious way. Gives the winner."""

    def train(units):
        return MLPClassifier((int(units[0]),), random_state=seed).fit(*training)

    def objective(units):
        return accuracy_error(validation[1], train(units).predict(validation[0]), training[1].max() + 1)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = differential_evolution(
            objective,
            EvolvedNetwork().bounds,
            integrality=[True],
            popsize=evolution.POPULATION,
            mutation=evolution.SCALING,
            recombination=evolution.CROSSOVER,
            maxiter=evolution.GENERATIONS,
            callback=lambda intermediate_result: intermediate_result.fun <= evolution.TARGET,
            polish=False,
            rng=seed,
        )
        return train(found.x)


def tank_examples(rows, seed):
    """Training, validation and test rows of the two tanks' instruments, from separate runs."""
    seeds = iter(range(seed * 10_000, (seed + 1) * 10_000))

    def draw(count):
        runs = [
            simulate("two-tank", state, next(seeds), rows=EVENT_ROWS, onset=0)
            for state in STATES
            for _ in range(-(-count // EVENT_ROWS))
        ]
        table = pd.concat(runs)
        return table.drop(columns="label").to_numpy(), table["label"].map(STATES.index).to_numpy()

    parts = draw(rows), draw(rows // 7), draw(1000)
    mean, spread = parts[0][0].mean(axis=0), parts[0][0].std(axis=0)
    return [((x - mean) / spread, y) for x, y in parts]


def time_search(rows=200, seeds=3):
    """Mean CPU seconds and test accuracy of both searches, on `rows` training rows a state."""
    measured = []
    for seed in range(seeds):
        training, validation, (x, y) = tank_examples(rows, seed)
        start = process_time()
        ours = EvolvedNetwork().fit(*training, validation=validation, seed=seed)
        middle = process_time()
        peer = plain_search(training, validation, seed)
        end = process_time()
        measured.append(
            {
                "seconds": middle - start,
                "peer_seconds": end - middle,
                "accuracy": np.mean(ours.probabilities(x).argmax(axis=1) == y),
                "peer_accuracy": peer.score(x, y),
            }
        )
    means = pd.DataFrame(measured).mean().to_dict()
    return {"rows": rows, **means, "ratio": means["peer_seconds"] / means["seconds"]}


@click.command(help=__doc__)
@click.option("--rows", multiple=True, default=(200, 2000), type=click.IntRange(40), help="Rows a state.")
@click.option("--seeds", default=3, type=click.IntRange(1), show_default=True)
def main(rows, seeds):
    click.echo(pd.DataFrame([time_search(count, seeds) for count in rows]).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
