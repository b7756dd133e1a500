"""Workspaces that are made once in a run, whichever process asks first. Tests work on copies."""

import os
import shutil

import pytest
from filelock import FileLock

from plantwatch.core.service.plants import demos
from plantwatch.core.service.workspace import Workspace
from support.plants import Clock, run_jobs


def prepared(tmp_path_factory, name, fill):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with Workspace(tmp_path_factory.mktemp(name), Clock()) as workspace:
                fill(workspace)
            workspace.path.rename(folder)  # only once it is whole
    return folder


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An empty workspace."""
    return prepared(tmp_path_factory, "migrated", lambda _: None)


@pytest.fixture(scope="session")
def first_start(tmp_path_factory):
    """The two tanks (1) and the reactor (2), with their first models."""

    def fill(workspace):
        demos.add_once(workspace)
        assert not any(job.error for job in run_jobs(workspace))

    return prepared(tmp_path_factory, "first-start", fill)


@pytest.fixture
def trained(first_start, tmp_path):
    return shutil.copytree(first_start, tmp_path / "trained")
