"""The first release let a class be called "shifted", which is now a built-in label."""

import shutil
import sqlite3
from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from plantwatch.core.learning.files import HEADER
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.workspace import Workspace
from support.files import FIRST
from support.plants import advance, by_hand, events_of, run_jobs


def with_name(model, name):
    """The bytes of a model file, with "Low flow" under another name."""
    arrays = dict(np.load(BytesIO(model)))
    arrays[HEADER] = np.frombuffer(bytes(arrays[HEADER]).replace(b"Low flow", name.encode()), np.uint8)
    np.savez(file := BytesIO(), **arrays)
    return file.getvalue()


def assert_renamed(workspace, name):
    assert catalogue(workspace, 1).name(events_of(workspace, 1)[0].named_id) == f"{name} (class)"
    with by_hand(workspace) as service:
        advance(service, stream := service.monitoring.start_replay(1, 1), 790)
        (event,) = stream.snapshot.open
        assert stream.buffer.label[-1] == stream.snapshot.catalogue.name(event.class_id) == f"{name} (class)"


@pytest.mark.parametrize("name", ["shifted", "SHIFTED"])
def test_it_is_renamed_in_a_workspace_and_still_recognised(tmp_path, name):
    folder = shutil.copytree(FIRST / "workspace", tmp_path / "workspace")
    for file in (folder / "models").glob("*.npz"):
        file.write_bytes(with_name(file.read_bytes(), name))
    with closing(sqlite3.connect(folder / "database" / "plantwatch.db")) as db, db:
        db.execute("UPDATE classes SET name = ? WHERE name = 'Low flow'", [name])
        db.execute("UPDATE models SET class_ids = replace(class_ids, 'Low flow', ?)", [name])
    with Workspace(folder) as workspace:
        assert_renamed(workspace, name)


def test_it_is_renamed_in_a_plant_archive(workspace, tmp_path):
    with ZipFile(FIRST / "plant.zip") as old, ZipFile(tmp_path / "plant.zip", "w") as new:
        for member in old.namelist():
            data, is_model = old.read(member), member.endswith(".npz")
            new.writestr(
                member, with_name(data, "shifted") if is_model else data.replace(b"Low flow", b"shifted")
            )
    plant_imports.start_archive(workspace, "test", tmp_path / "plant.zip")
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert_renamed(workspace, "shifted")
