"""What a release stored must open in every later one. The files in format-0001 are never written again."""

import shutil
from pathlib import Path

import pytest

from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.review import review
from plantwatch.core.service.site import accounts, audit
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant
from support.plants import START, advance, by_hand, events_of, run_jobs

FIRST = Path(__file__).with_name("format-0001")


def assert_whole(workspace):
    """A pump with two events: one was named and has been learned, the other is under review."""
    plant, known = workspace.store.get(Plant, 1), catalogue(workspace, 1)
    assert [(tag.name, tag.unit) for tag in plant.tags] == [
        ("flow", "L/min"),
        ("pressure", "bar"),
        ("current", "A"),
    ]
    with workspace.store.read() as db:
        rows = samples.read(db, 1, plant.tag_ids)
    assert (len(rows), rows.times[0]) == (1400, START)
    assert rows.values[700:800, 0].mean() == pytest.approx(22, abs=0.5)
    assert [known.name(event.named_id) for event in events_of(workspace, 1)] == ["Low flow", "unknown"]
    assert known.named("Low flow").advice == "Check the strainer."
    assert len(review.open_cards(workspace, 1)) == 1
    for version in (2, 3):  # the stored model, then one that is trained on the stored labels
        with by_hand(workspace) as service:
            stream = service.monitoring.start_replay(1, 1)
            advance(service, stream, 790)
            assert (stream.assessor.model.version, *stream.buffer.label[[600, -1]]) == (
                version,
                "normal",
                "Low flow",
            )
        models.retrain(workspace, "test", 1)
        run_jobs(workspace)


def test_a_workspace_of_the_first_format_opens(tmp_path):
    with Workspace(shutil.copytree(FIRST / "workspace", tmp_path / "workspace")) as workspace:
        assert accounts.authenticate(workspace, "admin", "first format").role == "admin"
        assert [entry.actor for entry, _ in audit.entries(workspace, "give verdict")] == ["admin"]
        assert_whole(workspace)


def test_a_plant_archive_of_the_first_format_opens(workspace):
    plant_imports.start_archive(workspace, "test", FIRST / "plant.zip")
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert_whole(workspace)
