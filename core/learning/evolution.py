"""Differential evolution (best/1/bin) over whole numbers, with the settings of paper 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.core.samples import Floats

POPULATION = 10
SCALING = 0.1
CROSSOVER = 0.5
GENERATIONS = 100
TARGET = 1e-4

Candidate = tuple[int, ...]
Bounds = Sequence[tuple[int, int]]
"""The least and the greatest value of each number, both included."""


@dataclass(frozen=True)
class Search:
    scores: dict[Candidate, float]
    """The objective of every candidate that was tried."""
    history: list[float]
    """The best objective after each generation, the initial population first."""


def evolve(
    objective: Callable[[list[Candidate]], Sequence[float]],
    bounds: Bounds,
    *,
    seed: int,
    start: Sequence[int] | None = None,
) -> Search:
    """Minimise until the objective is down to TARGET, or for GENERATIONS.

    `objective` gets a generation's new candidates together, and never the same one twice.
    `start` is tried first and alone. If it is not good enough, it joins the population.
    """
    random = np.random.default_rng(seed)
    low, high = np.array(bounds, float).T
    scores: dict[Candidate, float] = {}

    def score(points: Floats) -> Floats:
        candidates = [tuple(point) for point in np.rint(points).clip(low, high).astype(int).tolist()]
        if new := sorted(set(candidates) - scores.keys()):
            scores.update(zip(new, objective(new), strict=True))
        return np.array([scores[candidate] for candidate in candidates])

    # A Latin hypercube: the small scaling factor never takes the search far from where it begins.
    strata = random.permuted(np.tile(np.arange(POPULATION), (len(low), 1)), axis=1).T
    population = low - 0.5 + (strata + random.random(strata.shape)) / POPULATION * (high - low + 1)
    if start is not None:
        population[0] = np.clip(start, low, high)
        if (first := float(score(population[:1])[0])) <= TARGET:
            return Search(scores, [first])

    fitness = score(population)
    history = [float(fitness.min())]
    while history[-1] > TARGET and len(history) <= GENERATIONS:
        trials = _offspring(population, population[fitness.argmin()], random).clip(low - 0.5, high + 0.5)
        trial_fitness = score(trials)
        better = trial_fitness <= fitness
        population[better], fitness[better] = trials[better], trial_fitness[better]
        history.append(float(fitness.min()))
    return Search(scores, history)


def _offspring(population: Floats, best: Floats, random: np.random.Generator) -> Floats:
    """Mutation and crossover: a trial for each member."""
    members, numbers = population.shape
    # For each member, two others that differ from it and from each other.
    first, second = (
        np.arange(members) + 1 + random.random((members - 1, members)).argsort(axis=0)[:2]
    ) % members
    mutants = best + SCALING * (population[first] - population[second])
    crossed = random.random(population.shape) < CROSSOVER
    crossed[np.arange(members), random.integers(numbers, size=members)] = True
    return np.where(crossed, mutants, population)
