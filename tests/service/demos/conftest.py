import shutil

import pytest

from plantwatch.core.service.plants import demos
from plantwatch.core.service.workspace import Workspace
from support.plants import Clock, run_jobs


@pytest.fixture(scope="package")
def first_start(tmp_path_factory):
    """A workspace whose demo plants have their first models. Tests work on copies."""
    folder = tmp_path_factory.mktemp("first-start")
    with Workspace(folder, Clock()) as workspace:
        demos.add_once(workspace)
        assert not any(job.error for job in run_jobs(workspace))
    return folder


@pytest.fixture
def trained(first_start, tmp_path):
    return shutil.copytree(first_start, tmp_path / "trained")
