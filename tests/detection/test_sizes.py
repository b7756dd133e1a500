"""Plants with very many tags or classes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from plantwatch import Monitor
from plantwatch.core.detection.fitting import groups
from plantwatch.core.detection.scoring.classes import Space
from support.signals import during, signals

UNITS = 6


def units(rows, seed):
    """Unrelated units of four tags, whose columns are dealt out in turns. The weather moves them all."""
    weather = signals(rows, seed=1000 + seed)["flow"]
    frame = pd.concat([signals(rows, seed + unit).add_suffix(f" {unit}") for unit in range(UNITS)], axis=1)
    return frame.add(weather / 2, axis=0).sort_index(axis=1).assign(weather=weather)


def test_a_wide_plant_is_fitted_in_groups_that_keep_its_relations(monkeypatch, tmp_path):
    monkeypatch.setattr(groups, "MOST_TAGS", 9)
    Monitor(roles={"weather": "context"}).fit(units(2000, 0)).save(tmp_path / "model")
    monitor, later = Monitor.load(tmp_path / "model"), units(600, 50)
    precision = monitor.model.baseline.sample.precision
    related = pd.DataFrame(precision != 0, monitor.tags, monitor.tags)
    assert related.mean(axis=None) < 0.5 and related["weather"].all() and np.linalg.eigvalsh(precision)[0] > 0
    assert all(
        related.filter(like=f" {unit}").filter(like=f" {unit}", axis=0).all(axis=None)
        for unit in range(UNITS)
    )

    later["level 3"] += during(600, 300, 360, 1.2)  # within its range, but against its neighbours
    later.loc[later.index[100:104], "flow 2"] = np.nan
    (event,) = monitor.events(later)
    assert (event.tags[0], event.start) == ("level 3", later.index[300])


def test_the_distances_to_many_classes_take_no_more_memory_than_their_number():
    random = np.random.default_rng(0)
    space, places = Space(0, 0, random.normal(size=(200, 199)), 0), random.normal(size=(2000, 203))
    tracemalloc.start()
    separations, (_, peak) = space.separations(places), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * separations.nbytes
    assert separations[7, 9] == pytest.approx(((places[7, :199] - space.centres[9]) ** 2).sum())
