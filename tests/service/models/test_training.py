"""Retraining, its check on the old classes, and the preview of a verdict."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError, NeedsConfirmation
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models, training
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import previews, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.store.schema import Job
from support.plants import add_pump, pump_rows, run_jobs
from support.reviews import Rig

FAULT, MODE = Description("", "fault"), Description("Night shift", "normal")


@pytest.fixture
def rig(workspace):
    return Rig.add(workspace)


def preview(rig, events, answer):
    job_id = previews.start(rig.workspace, "ann", rig.id, [Pick(event.id) for event in events], answer)
    rig.train()
    return job_id, previews.result(rig.workspace, job_id)


def test_a_model_after_an_undo_need_not_match_what_the_undone_verdict_taught(rig, monkeypatch):
    rig.name(rig.add_event(), "Leak")
    verdict_id = rig.name(rig.add_event(1), "Blockage")
    monkeypatch.setattr(training, "losses", lambda *_: ["It recognises less."])
    review.undo(rig.workspace, "ann", rig.id, verdict_id)
    rig.train()
    assert "Blockage" not in rig.model.monitor.classes
    rig.name(rig.add_event(), "Leak")
    assert models.versions(rig.workspace, rig.id)[0].held == "It recognises less."


def test_a_model_that_forgets_a_fault_is_held_back_until_activated(rig):
    rig.name(rig.add_event(), "Leak")
    good = rig.model
    rig.teach_twins()
    newest = models.versions(rig.workspace, rig.id)[0]
    assert 'samples of "Leak"' in newest.held
    assert rig.model.id == good.id

    with pytest.raises(NeedsConfirmation, match="Leak"):
        models.activate(rig.workspace, "ann", rig.id, newest.id)
    models.activate(rig.workspace, "ann", rig.id, newest.id, confirmed=True)
    assert rig.model.id == newest.id
    models.activate(rig.workspace, "ann", rig.id, good.id, confirmed=True)
    assert rig.name_of(rig.add_event()) == "Leak"


@pytest.mark.parametrize(("name", "held"), [("Leak", False), ("normal", True)])
def test_only_a_fault_may_trade_old_samples_for_new_ones(rig, name, held):
    rows = [(name, name, name, True)] * 8 + [(name, name, "x", True)] * 2 + [(name, "x", name, False)] * 10
    scored = pd.DataFrame(rows, columns=["truth", "before", "after", "old"])
    assert bool(training.losses(scored, rig.model)) == held
    assert training.losses(scored[scored["old"]], rig.model)


def test_a_fault_early_in_a_long_run_is_checked_too(rig, monkeypatch):
    monkeypatch.setattr(training, "CHECKED_ROWS", 100)
    labels = np.array(["Leak"] * 50 + ["normal"] * 950, dtype=object)
    run = training.LabelledRun(1, pump_rows(1000), labels, np.zeros(1000, bool))
    checked = training.outcomes(rig.plant, rig.catalogue, [run], rig.model, rig.model)["truth"].value_counts()
    assert checked["Leak"] == 50
    assert checked["normal"] >= 100


def test_a_failed_training_says_why(workspace):
    plant_id, _ = add_pump(workspace, pump_rows(100))
    models.retrain(workspace, "ann", plant_id)
    assert "Nothing is labelled as normal" in run_jobs(workspace)[0].error


def test_a_damaged_model_cannot_be_activated(rig):
    models.retrain(rig.workspace, "ann", rig.id)
    rig.train()
    old = models.versions(rig.workspace, rig.id)[1]
    (rig.workspace.folder("models") / old.file).write_bytes(b"damaged")
    models._read.cache_clear()
    with pytest.raises(InputError, match="model 1 is damaged"):
        models.activate(rig.workspace, "ann", rig.id, old.id)
    assert rig.model.version == 2


def test_the_classifier_can_be_changed_and_changed_back(rig):
    rig.name(rig.add_event(), "Leak")
    with pytest.raises(InputError, match="network, cascade"):
        models.retrain(rig.workspace, "ann", rig.id, "oracle")
    for classifier, sign in (("cascade", "stages"), ("network", "hidden")):
        models.retrain(rig.workspace, "ann", rig.id, classifier)
        rig.train()
        assert sign in rig.model.monitor.report["classifier"]
        assert rig.name_of(rig.add_event()) == "Leak"


def test_a_preview_finds_the_events_that_would_change_name_and_changes_nothing(rig):
    like, _unlike, event = rig.add_event(0), rig.add_event(1), rig.add_event(0)
    before = rig.plant.revision, rig.cards, len(rig.catalogue.classes)
    _, found = preview(rig, [event], FAULT)
    assert found.rescored == 2
    assert [(c["event_id"], c["before"], c["after"]) for c in found.changes] == [
        (like.id, "unknown", previews.PROPOSED)
    ]
    assert (found.confused_with, found.hides, found.losses) == ([], [], [])
    assert (rig.plant.revision, rig.cards, len(rig.catalogue.classes)) == before


def test_a_second_name_for_a_known_fault_is_confused_with_it(rig):
    rig.name(rig.add_event(), "Leak")
    _, found = preview(rig, [rig.add_event()], FAULT)
    assert found.confused_with[0][0] == "Leak"


def test_calling_a_known_fault_normal_needs_its_warning_to_be_seen(rig):
    rig.name(rig.add_event(), "Leak")
    picks = [Pick(rig.add_event().id)]
    job_id = previews.start(rig.workspace, "ann", rig.id, picks, MODE)
    with pytest.raises(InputError, match="Wait for the preview"):
        previews.give_previewed(rig.workspace, "ann", rig.id, picks, MODE, job_id, accepted=True)
    rig.train()
    assert 'the fault "Leak"' in previews.result(rig.workspace, job_id).hides[0]
    with pytest.raises(InputError, match="Read the preview's warning"):
        previews.give_previewed(rig.workspace, "ann", rig.id, picks, MODE, job_id, accepted=False)
    with pytest.raises(InputError, match="Wait for the preview"):  # it was of another range
        previews.give_previewed(
            rig.workspace, "ann", rig.id, [Pick(picks[0].event_id, end=0)], MODE, job_id, accepted=True
        )
    previews.give_previewed(rig.workspace, "ann", rig.id, picks, MODE, job_id, accepted=True)


def test_a_harmless_normal_mode_has_no_warning_and_then_raises_nothing(rig):
    rig.name(rig.add_event(0), "Leak")
    past, event = rig.add_event(1), rig.add_event(1)
    job_id, found = preview(rig, [event], MODE)
    assert found.hides == []
    assert [(change["event_id"], change["after"]) for change in found.changes] == [(past.id, "no event")]
    previews.give_previewed(rig.workspace, "ann", rig.id, [Pick(event.id)], MODE, job_id, accepted=False)


def test_a_newer_preview_replaces_a_waiting_one_and_the_same_one_is_not_repeated(rig):
    picks = [Pick(rig.add_event().id)]
    first = previews.start(rig.workspace, "ann", rig.id, picks, FAULT)
    second = previews.start(rig.workspace, "ann", rig.id, picks, MODE)
    assert jobs.status(rig.workspace, first).state == "cancelled"
    rig.train()
    assert previews.start(rig.workspace, "bob", rig.id, picks, Description("Named", "normal")) == second
    assert rig.workspace.store.get(Job, second).state == "done"
