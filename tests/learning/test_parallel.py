import os

import numpy as np
import pytest

from plantwatch import Monitor
from plantwatch.core.learning.evolved import EvolvedNetwork
from plantwatch.core.learning.parallel import SETTING, _connect, spread, workers
from support.fleets import added, trained, write_fleet


def search():
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = (x[:, 0] > 0).astype(int)
    return EvolvedNetwork().fit(x[:300], y[:300], validation=(x[300:], y[300:]), seed=0).report


def test_by_default_no_process_is_started():
    assert list(spread(lambda item: (item, os.getpid()), "ab")) == [("a", os.getpid()), ("b", os.getpid())]


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
        ) as started,
        _connect(started.scheduler_address),
    ):
        yield started


def test_one_setting_sends_repeats_and_searches_to_two_workers(cluster, monkeypatch):
    here = search()
    monkeypatch.setenv(SETTING, cluster.scheduler_address)
    assert workers() == 2
    items, processes = zip(*spread(lambda item: (item, os.getpid()), range(8)), strict=True)
    tasks = cluster.scheduler.n_tasks
    there = search()
    assert cluster.scheduler.n_tasks > tasks
    assert items == tuple(range(8))
    assert len(set(processes) - {os.getpid()}) == 2
    assert (there["hidden"], there["search"]) == (here["hidden"], here["search"])


def test_a_fleet_is_trained_and_backtested_there_with_the_same_results(
    cluster, monkeypatch, workspace, tmp_path
):
    added(workspace, write_fleet(tmp_path, 2))
    here = trained(workspace)
    monkeypatch.setenv(SETTING, cluster.scheduler_address)
    for work in ("fit", "watch"):  # in this process only
        monkeypatch.setattr(Monitor, work, None)
    assert trained(workspace) == [row | {"model": 2} for row in here]
    assert [row["caught"] for row in here] == [1, 1]
