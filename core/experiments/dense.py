"""The multilayer perceptron of paper 2, with batch normalisation and dropout."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from plantwatch.core.experiments.networks import ACTIVATIONS, JaxNetwork, Layout, layer_weights, through
from plantwatch.core.learning.classifier import Arrays
from plantwatch.core.samples import Floats

SETTLING_ROWS = 2000


class DenseNetwork(JaxNetwork):
    kind = "dense"

    def __init__(
        self,
        units: Sequence[int] = (32, 32),
        activation: str = "relu",
        normalise: bool = False,
        rate: float = 3e-3,
        dropout: float = 0.1,
        epochs: int = 20,
    ) -> None:
        super().__init__(Layout(tuple(units), activation, normalise), rate, dropout, epochs)

    def untrained(self, features: int, classes: int, random: np.random.Generator) -> Arrays:
        weights = layer_weights("out", self.layout.units[-1], classes, random)
        for layer, (inputs, outputs) in enumerate(pairwise((features, *self.layout.units))):
            weights |= layer_weights(layer, inputs, outputs, random)
            if self.layout.normalise:
                weights[f"gains_{layer}"] = np.ones(outputs, np.float32)
        return weights

    @staticmethod
    def scores(xp: Any, layout: Layout, weights: Arrays, x: Any, kept: list[Any]) -> Any:
        for layer, factors in enumerate(kept):
            x = ACTIVATIONS[layout.activation](xp, through(layer, _on_batch(weights, layer, x), x)) * factors
        return through("out", weights, x)

    def settled(self, weights: Arrays, x: Floats, random: np.random.Generator) -> Arrays:
        """Normalise by the training rows for good, so that a row's score does not depend on its batch."""
        x = x[random.permutation(len(x))[:SETTLING_ROWS]]
        for layer in range(len(self.layout.units)):
            weights = _on_batch(weights, layer, x)
            x = ACTIVATIONS[self.layout.activation](np, through(layer, weights, x))
        return weights


def _on_batch(weights: Arrays, layer: int, x: Any) -> Arrays:
    """The weights with a layer's batch normalisation, if it has one, folded in for the inputs `x`."""
    if f"gains_{layer}" not in weights:
        return weights
    weights = dict(weights)
    sums = x @ weights[f"weights_{layer}"]
    scale = weights.pop(f"gains_{layer}") / (sums.var(axis=0) + 1e-3) ** 0.5
    weights[f"weights_{layer}"] = weights[f"weights_{layer}"] * scale
    weights[f"biases_{layer}"] = weights[f"biases_{layer}"] - sums.mean(axis=0) * scale
    return weights
