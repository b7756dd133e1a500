"""The network search and retraining, beside SciPy's differential evolution with a fresh MLP per candidate.

The peer has the same objective, bounds, settings and stopping rule. Retraining is wall time in the running
service, from the verdict until the feed scores with the new model. Its peer is stopped early, so that ratio
is a lower bound.
"""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.speed.measuring import ACTOR, Figure, Setup, cpu_s
from benchmarks.speed.plants import finish_jobs
from plantwatch import simulate
from plantwatch.core.learning import evolution
from plantwatch.core.learning.evolved import EvolvedNetwork, accuracy_error
from plantwatch.core.service.jobs.workers import STARTING_S
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.models import models, training
from plantwatch.core.service.plants.classes import Catalogue, Description, catalogue
from plantwatch.core.service.plants.labels import add_spans, spans_of, standing_spans
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.simulators.runs import training_runs
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.grid import on_grid
from tests.support.broker import wait_for
from tests.support.plants import add_two_tanks, events_of

STATES = ("normal", "F-1", "A-1", "F-2", "A-2")
EVENT_ROWS = 40
WORKER_WARM_S = STARTING_S + 3
PEER_LIMIT_S = 25
"""The peer's retraining is stopped then. It would go on for minutes."""


def search(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(80, EVENT_ROWS)
    taught, validation, (x, y) = _tank_examples(rows)
    began = time.process_time()
    ours = EvolvedNetwork().fit(*taught, validation=validation, seed=0)
    middle = time.process_time()
    peer = plain_search(taught, validation)
    size = f"{rows:,} rows a state"
    yield Figure("Network search", size, middle - began, "CPU s", time.process_time() - middle, times=10)
    wrong = 100 * np.mean(ours.probabilities(x).argmax(axis=1) != y)
    yield Figure("Its errors on fresh runs", size, wrong, "%", 100 - 100 * peer.score(x, y), times=1)


def retraining(setup: Setup) -> Iterator[Figure]:
    """An unknown event of the running two tanks is named. The time runs until the feed has the new model."""
    with Workspace(setup.folder) as workspace:
        plant = workspace.store.get(Plant, add_two_tanks(workspace))
        for seed in range(1, setup.size(1)):
            _add_history(workspace, plant, seed)
        models.retrain(workspace, ACTOR, plant.id)
        finish_jobs(workspace)
        with Service(workspace, with_demos=False) as service:
            stream = wait_for(lambda: service.monitoring.streams.get(plant.id))
            event, old = _unknown_event(workspace, stream), stream.assessor.model.id
            time.sleep(WORKER_WARM_S)
            began = time.perf_counter()
            review.give_verdict(workspace, ACTOR, plant.id, [Pick(event.id)], Description("F-5", "fault"))
            wait_for(lambda: stream.assessor.model.id != old, 120)
            waited = time.perf_counter() - began
        x, y = _historical_database(workspace, plant)
    peer = cpu_s(lambda: _plain_refit(x, y)) if setup.scale == 1 else None
    size = f"{len(y):,} labelled rows" + (", peer stopped early" if peer and peer > PEER_LIMIT_S else "")
    yield Figure("Verdict to new model live", size, waited, "s", peer, times=10)


def plain_search(taught, validation, deadline=math.inf):
    """The same objective, bounds, settings and stopping rules, written the obvious way. Gives the winner."""

    def train(units):
        if time.process_time() > deadline:
            raise TimeoutError
        return MLPClassifier((int(units[0]),), random_state=0).fit(*taught)

    def objective(units):
        return accuracy_error(validation[1], train(units).predict(validation[0]), taught[1].max() + 1)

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
            rng=0,
        )
        return train(found.x)


def _plain_refit(x, y) -> None:
    deadline, x = time.process_time() + PEER_LIMIT_S, StandardScaler().fit_transform(x)
    LocalOutlierFactor(novelty=True).fit(x)
    held = np.arange(len(y)) % 8 == 0
    with suppress(TimeoutError):
        plain_search((x[~held], y[~held]), (x[held], y[held]), deadline)


def _tank_examples(rows: int):
    """Training, validation and test rows of the two tanks' instruments, from separate runs."""
    seeds = iter(range(100_000))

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


def _add_history(workspace: Workspace, plant: Plant, seed: int) -> None:
    """As many labelled runs again as the demo begins with."""
    class_ids = {state.name: state.id for state in catalogue(workspace, plant.id).classes}
    with workspace.store.write() as db:
        for frame in training_runs("two-tank", [state for state in STATES if state in class_ids], seed=seed):
            block = on_grid(frame.drop(columns="label"), plant.period_s)
            recording = add_recording(db, plant.id, "Training run", "training")
            samples.append(db, recording.id, plant.tag_ids, block)
            add_spans(db, spans_of(recording.id, block.times, [*map(class_ids.get, frame["label"])]))


def _unknown_event(workspace: Workspace, stream: Stream):
    wait_for(lambda: stream.rows)
    stream.inject("F-5")
    stream.skip(1500)
    wait_for(lambda: stream.rows > 1500)
    return wait_for(lambda: [e for e in events_of(workspace, stream.plant.id) if e.card_id and not e.open])[0]


def _historical_database(workspace: Workspace, plant: Plant):
    with workspace.store.read() as db:
        runs = list(training.labelled_runs(db, plant, Catalogue(db, plant.id), standing_spans(db, plant.id)))
    y = pd.factorize(np.concatenate([run.labels for run in runs]))[0]
    return np.vstack([run.block.values for run in runs])[y >= 0], y[y >= 0]
