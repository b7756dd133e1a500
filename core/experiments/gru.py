"""A network of gated recurrent units that reads the last rows of a few signals."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.experiments.networks import ACTIVATIONS, JaxNetwork, Layout, layer_weights, through
from plantwatch.core.learning.classifier import Arrays
from plantwatch.core.learning.terms import STEPS


class Gru(JaxNetwork):
    """Its features are a `sequence_of` signals. `normalise` adds layer normalisation after each layer."""

    kind = "gru"

    def __init__(
        self,
        units: Sequence[int] = (32,),
        activation: str = "tanh",
        normalise: bool = False,
        rate: float = 5e-3,
        dropout: float = 0.1,
        epochs: int = 10,
    ) -> None:
        super().__init__(Layout(tuple(units), activation, normalise), rate, dropout, epochs)

    def untrained(self, features: int, classes: int, random: np.random.Generator) -> Arrays:
        if features % STEPS:
            raise InputError(f"A GRU reads {STEPS} rows of each signal, which {features} features cannot be.")
        weights = layer_weights("out", self.layout.units[-1], classes, random)
        for layer, (inputs, units) in enumerate(pairwise((features // STEPS, *self.layout.units))):
            weights |= layer_weights(layer, inputs, 3 * units, random)
            weights |= layer_weights(f"{layer}_state", units, 3 * units, random)
        return weights

    @staticmethod
    def scores(xp: Any, layout: Layout, weights: Arrays, x: Any, kept: list[Any]) -> Any:
        x = x.reshape(len(x), STEPS, x.shape[1] // STEPS).swapaxes(0, 1)
        for layer, factors in enumerate(kept):
            cell = partial(_cell, xp, ACTIVATIONS[layout.activation], weights, layer)
            x = _states(xp, cell, xp.zeros((x.shape[1], layout.units[layer]), x.dtype), x)
            if layer == len(kept) - 1:
                x = x[-1]
            if layout.normalise:  # the next layer's weights stand in for a gain and an offset
                x = (x - x.mean(axis=-1, keepdims=True)) / (x.var(axis=-1, keepdims=True) + 1e-3) ** 0.5
            x = x * factors
        return through("out", weights, x)


def _cell(xp: Any, activation: Callable[..., Any], weights: Arrays, layer: int, state: Any, row: Any) -> Any:
    units = state.shape[1]
    of_row, of_state = through(layer, weights, row), through(f"{layer}_state", weights, state)
    gates = 0.5 + 0.5 * xp.tanh(0.5 * (of_row[:, units:] + of_state[:, units:]))  # the logistic function
    update, reset = gates[:, :units], gates[:, units:]
    candidate = activation(xp, of_row[:, :units] + reset * of_state[:, :units])
    return update * state + (1 - update) * candidate


def _states(xp: Any, cell: Callable[[Any, Any], Any], state: Any, rows: Any) -> Any:
    """The state after each row."""
    if xp is np:
        return np.array([state := cell(state, row) for row in rows])

    from jax.lax import scan

    return scan(lambda before, row: (cell(before, row),) * 2, state, rows)[1]
