"""Multilayer perceptrons (ReLU, softmax, cross-entropy, Adam), trained side by side.

A small network spends its time in NumPy's overhead, not in arithmetic. So networks of several sizes are
padded with zeros to one shape and share every matrix product. A padded unit puts out zero and gets no
gradient, so it stays padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from plantwatch.core.learning.classifier import Examples, Ints
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats, greatest, total

Hidden = tuple[int, ...]
"""The number of units in each hidden layer."""

BATCH = 128
STEPS = 40  # batches in an epoch, however many rows there are
EPOCHS = 30
PATIENCE = 8  # epochs without a gain in validation loss before a network stops
GAIN = 1e-3
RATE = 0.03
WEIGHT_DECAY = 0.001  # for each feature, since more features bring more noise to learn by heart
MOST_DECAY = 0.25
WORST_CHANCE = 1e-3  # keeps a few wrongly labelled rows from ruling the validation loss


@dataclass
class Network:
    weights: list[Floats]
    """Per layer (inputs, outputs)."""
    biases: list[Floats]
    loss: list[float] = field(default_factory=list)
    """The training cross-entropy of each epoch."""
    validation_loss: list[float] = field(default_factory=list)

    def probabilities(self, x: Floats) -> Floats:
        """(rows, classes) for (rows, features)."""
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            x = np.maximum(x.dot(weights) + biases, 0)
        return softmax(x.dot(self.weights[-1]) + self.biases[-1])


def softmax(scores: Floats) -> Floats:
    """Scores as probabilities along axis 1. Works in place."""
    scores -= greatest(scores)[:, None]
    np.exp(scores, out=scores)
    scores /= total(scores)[:, None]
    return scores


def train_networks(
    sizes: Sequence[Hidden],
    training: Examples,
    validation: Examples,
    *,
    classes: int,
    seed: int,
    progress: Progress = silent,
) -> list[Network]:
    """A network for each size, at its best epoch. All need the same number of layers.

    Batches are drawn so that every class counts alike, however few rows it has. What a network
    learns does not depend on the others that it is trained with.
    """
    x, y = np.asarray(training[0], np.float32), training[1]
    held_x, held_y = np.asarray(validation[0], np.float32).T, validation[1]
    held_weights = _equal_shares(held_y)
    batches = np.random.default_rng(seed).choice(len(y), (EPOCHS, STEPS, BATCH), p=_equal_shares(y))

    networks = [_untrained((x.shape[1], *hidden, classes), seed) for hidden in sizes]
    learning = list(networks)
    stack = _Stack(networks)
    for epoch, rows_of_steps in enumerate(batches):
        progress(epoch / EPOCHS, "Training the network")
        rate = RATE * (1 - epoch / EPOCHS)
        losses = np.mean([stack.learn(x[rows].T, y[rows], rate) for rows in rows_of_steps], axis=0)
        chances = stack.forward(held_x)[-1][:, held_y, np.arange(len(held_y))]
        held_losses = -np.log(np.maximum(chances, WORST_CHANCE)) @ held_weights
        for position, network in enumerate(learning):
            if held_losses[position] < min(network.validation_loss, default=np.inf):
                stack.copy_to(network, position)
            network.loss.append(float(losses[position]))
            network.validation_loss.append(float(held_losses[position]))
        gaining = [position for position, network in enumerate(learning) if _is_gaining(network)]
        if not gaining:
            break
        learning = [learning[position] for position in gaining]
        stack.keep(gaining)
    return networks


def _equal_shares(y: Ints) -> Floats:
    """Weights of rows that add up to 1, and to the same for every class."""
    weights = 1 / np.bincount(y)[y]
    return weights / weights.sum()


def _is_gaining(network: Network) -> bool:
    losses = network.validation_loss
    return min(losses[-PATIENCE:]) < min(losses[:-PATIENCE], default=np.inf) - GAIN


def _untrained(widths: Sequence[int], seed: int) -> Network:
    random = np.random.default_rng([seed, *widths])
    weights: list[Floats] = [
        random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)) for shape in pairwise(widths)
    ]
    return Network(weights, [np.full(width, 0.1) for width in widths[1:]])


class _Stack:
    """Networks under training. Each is a row of one array, so that Adam updates them all at once."""

    def __init__(self, networks: Sequence[Network]) -> None:
        self._shapes = np.max(
            [[weights.shape for weights in network.weights] for network in networks], axis=0
        )
        numbers = sum((inputs + 1) * outputs for inputs, outputs in self._shapes)
        self._memory = np.zeros((4, len(networks), numbers), np.float32)
        self._steps = 0
        self.keep(range(len(networks)))
        for position, network in enumerate(networks):
            for layer, (weights, biases) in enumerate(self._parts(network, position)):
                weights[:], biases[:] = network.weights[layer], network.biases[layer]

    def keep(self, positions: Sequence[int]) -> None:
        """Go on with these networks only."""
        self._memory = self._memory.take(positions, axis=1)
        self._values, self._gradient, self._mean, self._square = self._memory
        self._layers, self._layer_gradients = self._split(self._values), self._split(self._gradient)

    def copy_to(self, network: Network, position: int) -> None:
        for layer, (weights, biases) in enumerate(self._parts(network, position)):
            network.weights[layer][:], network.biases[layer][:] = weights, biases

    def forward(self, x: Floats) -> list[Floats]:
        """The input (features, rows), then each layer's output (networks, units, rows)."""
        outputs = [x]
        for weights, biases in self._layers:
            sums = weights @ outputs[-1]
            sums += biases
            is_last = len(outputs) == len(self._layers)
            outputs.append(softmax(sums) if is_last else np.maximum(sums, 0, out=sums))
        return outputs

    def learn(self, x: Floats, y: Ints, rate: float) -> Floats:
        """One step on a batch (features, rows). Gives each network's loss before it."""
        *inputs, error = self.forward(x)
        rows = np.arange(len(y))
        chances = error[:, y, rows]
        error[:, y, rows] = chances - 1
        # Vanishing errors would turn into subnormal numbers, with which a processor is many times slower.
        error *= np.abs(error) > 1e-9
        for layer in reversed(range(len(inputs))):
            of_weights, of_biases = self._layer_gradients[layer]
            np.matmul(error, inputs[layer].mT, out=of_weights)
            error.sum(axis=2, keepdims=True, out=of_biases)
            if layer:
                error = self._layers[layer][0].mT @ error
                error *= inputs[layer] > 0
        self._adam(rate)
        return -np.log(chances + 1e-12).mean(axis=1)

    def _adam(self, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (self._gradient - self._mean)
        self._square += 0.01 * (self._gradient * self._gradient - self._square)
        unbiased = (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._values *= 1 - rate * min(WEIGHT_DECAY * self._shapes[0, 0].item(), MOST_DECAY)
        self._values -= rate * unbiased * self._mean / (np.sqrt(self._square) + 1e-6)

    def _split(self, rows: Floats) -> list[tuple[Floats, Floats]]:
        """Views of each layer's weights (networks, outputs, inputs) and biases (networks, outputs, 1)."""
        layers, start = [], 0
        for inputs, outputs in self._shapes:
            middle, end = start + inputs * outputs, start + (inputs + 1) * outputs
            layers.append((rows[:, start:middle].reshape(-1, outputs, inputs), rows[:, middle:end, None]))
            start = end
        return layers

    def _parts(self, network: Network, position: int) -> list[tuple[Floats, Floats]]:
        """Views of one network's layers without their padding, shaped as in `Network`."""
        shapes = (weights.shape for weights in network.weights)
        return [
            (weights[position, :outputs, :inputs].T, biases[position, :outputs, 0])
            for (weights, biases), (inputs, outputs) in zip(self._layers, shapes, strict=True)
        ]
