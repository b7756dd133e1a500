"""Optuna's search for a learner's settings, over the spaces and with the pruners of paper 2."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.experiments.dense import DenseNetwork
from plantwatch.core.experiments.gru import Gru
from plantwatch.core.experiments.networks import JaxNetwork
from plantwatch.core.learning.classifier import Classifier, Examples
from plantwatch.core.learning.forest import Forest
from plantwatch.core.progress import Progress, silent

if TYPE_CHECKING:
    from optuna.trial import BaseTrial, Trial

LEARNERS = {"forest": "Random forest", "dense": "MLP", "gru": "GRU"}
FOLDS = 5


@dataclass(frozen=True)
class SearchBudget:
    trials: int
    epochs: int
    rows: int
    """The most training rows that a trial gets."""


BUDGETS = {
    "quick": SearchBudget(trials=5, epochs=10, rows=2000),
    "full": SearchBudget(trials=100, epochs=50, rows=10**7),
}


@dataclass(frozen=True)
class Tuned:
    learner: Classifier
    """With the best settings, and not yet trained."""
    settings: dict[str, Any]
    scores: list[float | None]
    """Each trial's accuracy, or None where it was pruned."""


def tune(
    kind: str,
    training: Examples,
    validation: Examples,
    *,
    budget: str = "quick",
    seed: int = 0,
    progress: Progress = silent,
) -> Tuned:
    """Search for the most accurate learner of a kind: across folds for a forest, else on `validation`."""
    import optuna

    if kind not in LEARNERS or budget not in BUDGETS:
        raise InputError(
            f"Choose a learner from {', '.join(LEARNERS)} and a budget from {', '.join(BUDGETS)}."
        )
    limits = BUDGETS[budget]
    rows = np.random.default_rng(seed).permutation(len(training[1]))[: limits.rows]
    x, y = training[0][rows], training[1][rows]

    def accuracy(trial: "Trial") -> float:
        progress(
            trial.number / limits.trials, f"{LEARNERS[kind]}: trial {trial.number + 1} of {limits.trials}"
        )
        learner = _suggest(kind, trial, limits.epochs)
        if isinstance(learner, JaxNetwork):
            scores = learner.train(x, y, validation=validation, seed=seed)
        else:
            scores = _across_folds(learner, (x, y), seed)
        for step, score in enumerate(scores, start=1):
            trial.report(score, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return score

    # The first trials set the standard, and a short search cannot spend Optuna's usual number on that.
    opening = min(limits.trials // 2, 5)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name=kind,  # Hyperband deals trials into brackets by this name
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * opening),
        pruner=optuna.pruners.HyperbandPruner(max_resource=limits.epochs)
        if kind == "gru"
        else optuna.pruners.MedianPruner(n_startup_trials=opening),
    )
    study.enqueue_trial(_FIRST_TRIALS[kind])
    study.optimize(accuracy, n_trials=limits.trials)
    scores = [t.value if t.state == optuna.trial.TrialState.COMPLETE else None for t in study.trials]
    return Tuned(_suggest(kind, study.best_trial, limits.epochs), study.best_params, scores)


# A sound choice is tried first, so that a short search does not rest on luck alone.
_NETWORK = {"units_1": 32, "normalise": False, "rate": 5e-3, "dropout": 0.1}
_FIRST_TRIALS: dict[str, dict[str, Any]] = {
    "forest": {"trees": 30, "depth": 12, "features": "sqrt", "leaf": 5, "criterion": "gini"},
    "dense": {**_NETWORK, "layers": 2, "units_2": 32, "activation": "relu"},
    "gru": {**_NETWORK, "layers": 1, "activation": "tanh"},
}


def _suggest(kind: str, trial: "BaseTrial", epochs: int) -> Any:
    if kind == "forest":
        features = trial.suggest_categorical("features", ("all", "sqrt", "log2"))
        return Forest(
            trial.suggest_int("trees", 10, 100),
            depth=trial.suggest_int("depth", 5, 15),
            features=1.0 if features == "all" else features,
            leaf=trial.suggest_int("leaf", 5, 10),
            criterion=trial.suggest_categorical("criterion", ("gini", "entropy", "log_loss")),
            balanced=False,
        )
    network, layers, activations, least_rate, most_dropout = {
        "dense": (DenseNetwork, (2, 4), ("relu", "leaky_relu", "elu"), 1e-4, 0.3),
        "gru": (Gru, (1, 2), ("relu", "tanh"), 1e-5, 0.5),
    }[kind]
    return network(
        [
            trial.suggest_int(f"units_{layer + 1}", 8, 64)
            for layer in range(trial.suggest_int("layers", *layers))
        ],
        activation=trial.suggest_categorical("activation", activations),
        normalise=trial.suggest_categorical("normalise", (False, True)),
        rate=trial.suggest_float("rate", least_rate, 1e-2, log=True),
        dropout=trial.suggest_float("dropout", 0.1, most_dropout),
        epochs=epochs,
    )


def _across_folds(learner: Classifier, examples: Examples, seed: int) -> Iterator[float]:
    """The mean accuracy so far, after each stratified fold."""
    from sklearn.model_selection import StratifiedKFold

    (x, y), accuracies = examples, []
    for taught, held in StratifiedKFold(FOLDS).split(x, y):
        learner.fit(x[taught], y[taught], validation=(x[held], y[held]), seed=seed)
        accuracies.append(np.mean(learner.probabilities(x[held]).argmax(axis=1) == y[held]))
        yield float(np.mean(accuracies))
