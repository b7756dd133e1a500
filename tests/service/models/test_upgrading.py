import shutil

import pytest

from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models
from plantwatch.core.service.models.upgrading import Upgrader
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant
from support.broker import wait_for
from support.browser import running_service
from support.files import FIRST
from support.plants import add_pump, advance, by_hand, pump_rows, run_jobs


@pytest.fixture
def old_folder(tmp_path):
    return shutil.copytree(FIRST / "workspace", tmp_path / "old")


def live(workspace):
    return models.live_model(workspace, workspace.store.get(Plant, 1))


def test_the_old_model_monitors_until_the_new_one_takes_over_and_that_happens_once(old_folder):
    with Workspace(old_folder) as workspace, by_hand(workspace) as service:
        old = live(workspace)
        for _ in range(2):  # a restart while the job waits
            Upgrader(workspace).retrain_old_models()
        stream = service.monitoring.start_replay(1, 1)
        advance(service, stream, 300)
        assert (stream.snapshot.model.version, stream.buffer.label[290]) == (2, "normal")
        assert [job.error for job in run_jobs(workspace)] == [None]
        advance(service, stream, 490)
        assert (stream.snapshot.model.version, stream.buffer.label[780]) == (3, "Low flow")
        assert not live(workspace).monitor.report.get("upgraded")

        models.activate(workspace, "a", 1, old.id, confirmed=True)
        Upgrader(workspace).retrain_old_models()
        assert run_jobs(workspace) == []


def test_a_model_of_this_release_is_left_alone(workspace):
    add_pump(workspace, pump_rows(600), normal_rows=600)
    Upgrader(workspace).retrain_old_models()
    assert run_jobs(workspace) == []


def test_a_running_service_does_it_unasked(old_folder):
    with running_service(old_folder, with_demos=False) as service:
        wait_for(lambda: live(service.workspace).version == 3)
        assert jobs.recent(service.workspace, 1)[0].title == "Retrained after the upgrade"
