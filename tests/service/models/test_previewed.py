"""A preview's model goes live if its verdict teaches exactly what was previewed, and only then."""

import json

import pytest

from plantwatch.core.service.configuring import tags
from plantwatch.core.service.models import models, training
from plantwatch.core.service.review import previews, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.workspace import Workspace
from support.reviews import Rig

LEAK = review.Description("Leak", "fault")


@pytest.fixture
def fits(monkeypatch):
    """Grows by one with each monitor that is fitted."""
    fitted, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *given: fitted.append(None) or fit(*given))
    return fitted


@pytest.fixture
def rig(workspace):
    rig = Rig.add(workspace)
    rig.worn = rig.name(rig.add_event(tag=2), "Worn")
    return rig


def preview(rig, event, answer=LEAK):
    job_id = previews.start(rig.workspace, "ann", rig.id, [Pick(event.id)], answer)
    rig.train()
    return job_id


def confirm(rig, event, job_id, answer=LEAK, **trim):
    picks = [Pick(event.id, **trim)]
    verdict_id = previews.give_previewed(rig.workspace, "ann", rig.id, picks, answer, job_id, accepted=True)
    rig.train()
    return verdict_id


@pytest.mark.parametrize("kind", ["fault", "normal"])
def test_it_goes_live_under_its_name_after_a_restart_and_is_what_a_training_gives(rig, fits, kind):
    event, before = rig.add_event(), rig.model
    job_id = preview(rig, event, review.Description("", kind))
    with Workspace(rig.workspace.path, rig.workspace.clock) as restarted:
        confirm(Rig(restarted, rig.id), event, job_id, review.Description("Leak", kind))
    kept = rig.model
    assert len(fits) == 1 and kept.version == before.version + 1
    assert ("Leak" in kept.class_ids) == (kind == "fault")

    models.activate(rig.workspace, "ann", rig.id, before.id, confirmed=True)
    (rig.workspace.folder("previews") / f"{rig.id}.npz").write_bytes(b"torn")
    models.retrain(rig.workspace, "ann", rig.id)
    rig.train()
    trained = rig.model
    assert len(fits) == 2 and (kept.class_ids, kept.trained_on) == (trained.class_ids, trained.trained_on)
    reports = (json.dumps(model.monitor.report | {"seconds": 0}) for model in (kept, trained))
    assert next(reports) == next(reports)
    assert kept.monitor.boundary().point_labels == trained.monitor.boundary().point_labels


MEANWHILE = {
    "an undo": lambda rig: review.undo(rig.workspace, "bob", rig.id, rig.worn),
    "another verdict": lambda rig: rig.name(rig.add_event(tag=1), "Blocked"),
    "a role": lambda rig: tags.set_role(rig.workspace, "bob", rig.id, rig.plant.tag_ids[1:2], "context"),
    "another preview": lambda rig: preview(rig, rig.add_event(tag=1)),
}


@pytest.mark.parametrize("change", MEANWHILE)
def test_after_another_change_the_verdict_is_trained_anew(rig, fits, change):
    event = rig.add_event()
    job_id = preview(rig, event)
    MEANWHILE[change](rig)
    rig.train()
    before = len(fits)
    confirm(rig, event, job_id)
    assert len(fits) == before + 1 and rig.name_of(rig.add_event()) == "Leak"


def test_a_range_that_is_trimmed_after_the_preview_is_trained_anew(rig, fits):
    event = rig.add_event()
    confirm(rig, event, preview(rig, event), end=event.end - 30)
    assert len(fits) == 2


def test_an_undo_does_not_bring_it_back(rig):
    event = rig.add_event()
    review.undo(rig.workspace, "ann", rig.id, confirm(rig, event, preview(rig, event)))
    rig.train()
    assert "Leak" not in rig.model.monitor.classes


def test_it_is_held_back_like_any_other(rig, fits):
    twin, normal = rig.add_event(tag=2), rig.catalogue.built_in("normal").id
    review.undo(rig.workspace, "ann", rig.id, rig.worn)
    rig.train()
    live, before = rig.model, len(fits)
    confirm(rig, twin, preview(rig, twin, normal), normal)
    assert len(fits) == before + 1 and rig.model.id == live.id
    assert 'passes a case of "Worn" as normal' in models.versions(rig.workspace, rig.id)[0].held
