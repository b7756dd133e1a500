"""The classifier of paper 1: an MLP whose hidden layers are sized by differential evolution."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np

from plantwatch.core.learning.classifier import Arrays, Examples, Ints
from plantwatch.core.learning.evolution import Bounds, evolve
from plantwatch.core.learning.metrics import class_scores, confusion
from plantwatch.core.learning.mlp import Hidden, Network, train_networks
from plantwatch.core.learning.parallel import spread, workers
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.samples import Floats

TRAINING_ROWS = 10_000  # of a class; the training would not get round to more
VALIDATION_ROWS = 400  # of a class


class EvolvedNetwork:
    """Searches for the size whose network has the least `accuracy_error` on the validation rows.

    `bounds` has the fewest and the most units of each hidden layer. `start` is the size that an
    earlier search chose (its `report["hidden"]`): where that is still good enough, no other is tried.
    """

    kind = "mlp"
    network: Network

    def __init__(self, bounds: Bounds = ((1, 20),), *, start: Sequence[int] | None = None) -> None:
        self.bounds = [(low, high) for low, high in bounds]
        self.start = start if start is not None and len(start) == len(bounds) else None
        self.report: dict[str, Any] = {}

    def fit(
        self, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> Self:
        classes = int(max(y.max(), validation[1].max(initial=0))) + 1
        random = np.random.default_rng(seed)
        training = _at_most(TRAINING_ROWS, (x, y), random)
        held_x, held_y = held = _at_most(VALIDATION_ROWS, _with_every_class(validation, training), random)
        train = partial(train_networks, training=training, validation=held, classes=classes, seed=seed)
        networks: dict[Hidden, Network] = {}
        done = 0.0

        def objective(sizes: list[Hidden]) -> list[float]:
            nonlocal done
            # Nobody knows how many generations will bring new sizes, so each takes a share of what is left.
            before, done = done, done + (1 - done) * min(0.7, 0.2 * len(sizes))
            shares = min(workers(), len(sizes))
            if shares == 1:
                networks.update(zip(sizes, train(sizes, progress=part(progress, before, done)), strict=True))
            else:
                progress(before, "Training the network")
                groups = [sizes[share::shares] for share in range(shares)]
                networks.update(zip(chain(*groups), chain(*spread(train, groups)), strict=True))
            guesses = (networks[size].probabilities(held_x).argmax(axis=1) for size in sizes)
            return [accuracy_error(held_y, guess, classes) for guess in guesses]

        search = evolve(objective, self.bounds, seed=seed, start=self.start)
        best = min(networks, key=lambda size: (search.scores[size], min(networks[size].validation_loss)))
        self.network = networks[best]
        self.report = {
            "hidden": list(best),
            "search": search.history,
            "tried": [{"hidden": list(size), "objective": score} for size, score in search.scores.items()],
            "loss": self.network.loss,
            "validation_loss": self.network.validation_loss,
        }
        return self

    def probabilities(self, x: Floats) -> Floats:
        return self.network.probabilities(x)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {f"weights_{layer}": weights for layer, weights in enumerate(self.network.weights)}
        arrays |= {f"biases_{layer}": biases for layer, biases in enumerate(self.network.biases)}
        return {"bounds": self.bounds, "report": self.report}, arrays

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        restored = cls(settings["bounds"])
        layers = range(len(restored.bounds) + 1)
        restored.network = Network(
            [arrays[f"weights_{layer}"] for layer in layers], [arrays[f"biases_{layer}"] for layer in layers]
        )
        restored.report = settings["report"]
        return restored


def accuracy_error(truth: Ints, guess: Ints, classes: int) -> float:
    """The paper's objective: the mean, over the classes, of (1 − the class's accuracy)²."""
    counts = confusion(truth, guess, classes)
    _, recall, _ = class_scores(counts)
    return float(np.mean((1 - recall[counts.any(axis=1)]) ** 2))


def _with_every_class(validation: Examples, training: Examples) -> Examples:
    """A class that is too small to hold rows out is judged on its training rows."""
    (held_x, held_y), (x, y) = validation, training
    missing = ~np.isin(y, held_y)
    return np.vstack([held_x.reshape(-1, x.shape[1]), x[missing]]), np.append(held_y, y[missing]).astype(int)


def _at_most(rows: int, examples: Examples, random: np.random.Generator) -> Examples:
    """A random choice of so many rows from each class that has more."""
    x, y = examples
    chosen = np.concatenate([random.permutation(np.flatnonzero(y == label))[:rows] for label in np.unique(y)])
    return x[chosen].astype(np.float32), y[chosen]
