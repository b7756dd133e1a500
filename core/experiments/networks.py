"""What the networks that JAX trains have in common. Once trained, they need only NumPy.

A network's arithmetic is written once, over an array module `xp` that is either NumPy or JAX's copy of it.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Arrays, Examples, Ints
from plantwatch.core.learning.mlp import softmax
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats

BATCH = 64
L2 = 1e-4
ROWS_AT_ONCE = 1024

ACTIVATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "relu": lambda xp, x: xp.maximum(x, 0),
    "leaky_relu": lambda xp, x: xp.maximum(x, 0.2 * x),
    "elu": lambda xp, x: xp.maximum(x, 0) + xp.expm1(xp.minimum(x, 0)),
    "tanh": lambda xp, x: xp.tanh(x),
}


@dataclass(frozen=True)
class Layout:
    units: tuple[int, ...]
    activation: str
    normalise: bool


class JaxNetwork:
    """Trained by Adam on the cross-entropy, with dropout. It keeps its best epoch on the validation rows."""

    kind: ClassVar[str]

    def __init__(self, layout: Layout, rate: float, dropout: float, epochs: int) -> None:
        self.layout, self.rate, self.dropout, self.epochs = layout, rate, dropout, epochs
        self.report: dict[str, Any] = {}
        self.weights: Arrays = {}

    def fit(
        self, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> Self:
        for epoch, _ in enumerate(self.train(x, y, validation=validation, seed=seed), start=1):
            progress(epoch / self.epochs, "Training the network")
        return self

    def train(self, x: Floats, y: Ints, *, validation: Examples, seed: int) -> Iterator[float]:
        """Fit epoch by epoch, giving each one's validation accuracy, so that a search can stop early."""
        start, learn = _trainer(self.scores, self.layout)
        random, x = np.random.default_rng(seed), np.asarray(x, np.float32)
        held_x, held_y = validation if len(validation[1]) else (x, y)
        weights = self.untrained(x.shape[1], int(max(y.max(), held_y.max())) + 1, random)
        memory = start(weights)
        self.report = {"loss": [], "validation_accuracy": []}
        for _ in range(self.epochs):
            losses = []
            for rows in np.resize(random.permutation(len(y)), (-(-len(y) // BATCH), BATCH)):
                shapes = ((BATCH, units) for units in self.layout.units)
                kept = [
                    (random.random(s, np.float32) >= self.dropout) / np.float32(1 - self.dropout)
                    for s in shapes
                ]
                weights, memory, loss = learn(weights, memory, x[rows], y[rows], kept, self.rate)
                losses.append(loss)
            settled = self.settled({name: np.asarray(array) for name, array in weights.items()}, x, random)
            accuracy = float(np.mean(self._probabilities(settled, held_x).argmax(axis=1) == held_y))
            if accuracy >= max(self.report["validation_accuracy"], default=0):
                self.weights = settled
            self.report["loss"].append(float(np.nan_to_num(np.mean(losses))))
            self.report["validation_accuracy"].append(accuracy)
            yield accuracy

    def probabilities(self, x: Floats) -> Floats:
        return self._probabilities(self.weights, x)

    def _probabilities(self, weights: Arrays, x: Floats) -> Floats:
        kept = [1] * len(self.layout.units)
        blocks = np.array_split(np.asarray(x, np.float32), len(x) // ROWS_AT_ONCE + 1)
        return softmax(np.vstack([self.scores(np, self.layout, weights, block, kept) for block in blocks]))

    def untrained(self, features: int, classes: int, random: np.random.Generator) -> Arrays:
        raise NotImplementedError

    @staticmethod
    def scores(xp: Any, layout: Layout, weights: Arrays, x: Any, kept: list[Any]) -> Any:
        """(rows, classes) before the softmax. `kept` has each layer's dropout factors."""
        raise NotImplementedError

    def settled(self, weights: Arrays, x: Floats, random: np.random.Generator) -> Arrays:
        """The weights to score with, given those under training."""
        return weights

    def state(self) -> tuple[dict[str, Any], Arrays]:
        options = {**asdict(self.layout), "rate": self.rate, "dropout": self.dropout, "epochs": self.epochs}
        return {"options": options, "report": self.report}, self.weights

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        network = cls(**settings["options"])
        network.report, network.weights = settings["report"], dict(arrays)
        return network


def layer_weights(name: object, inputs: int, outputs: int, random: np.random.Generator) -> Arrays:
    """Glorot's starting weights and zero biases."""
    weights = random.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))
    return {f"weights_{name}": weights.astype(np.float32), f"biases_{name}": np.zeros(outputs, np.float32)}


def through(name: object, weights: Arrays, x: Any) -> Any:
    return x @ weights[f"weights_{name}"] + weights[f"biases_{name}"]


@cache
def _trainer(scores_of: Callable[..., Any], layout: Layout) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Adam's start, and one compiled step. Cached, because compiling costs more than a short training."""
    try:
        import jax
        import optax
    except ImportError as error:
        raise InputError(
            "Training this network needs JAX. Install the extra: pip install '.[networks]'"
        ) from error

    def loss_of(weights: Arrays, x: Any, y: Any, kept: list[Any]) -> Any:
        scores = scores_of(jax.numpy, layout, weights, x, kept)
        size = sum((array**2).sum() for name, array in weights.items() if name.startswith("weights"))
        return optax.softmax_cross_entropy_with_integer_labels(scores, y).mean() + L2 * size

    def learn(weights: Arrays, memory: Any, x: Any, y: Any, kept: list[Any], rate: float) -> Any:
        loss, gradient = jax.value_and_grad(loss_of)(weights, x, y, kept)
        steps, memory = adam.update(gradient, memory)
        return {name: weights[name] - rate * steps[name] for name in weights}, memory, loss

    adam = optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam())
    return jax.jit(adam.init), jax.jit(learn)
