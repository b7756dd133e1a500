"""No path makes a known fault or attack pass as normal without the expert's confirmation."""

from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from plantwatch import InputError, NeedsConfirmation
from plantwatch.cli import plantwatch
from plantwatch.core.samples import Block
from plantwatch.core.service.configuring import tags
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description, add_class
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.service.plants.truth import truth_periods
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review import class_editing, previews, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.site import audit
from plantwatch.core.store import samples
from support.plants import START, pump_rows, run_jobs
from support.reviews import Rig

SPOOF = "T0832 Manipulation of View"


@pytest.fixture
def rig(workspace):
    """A pump that has been taught the attack "Theft"."""
    rig = Rig.add(workspace)
    rig.theft = rig.add_event()
    attack = Description("Theft", "attack", technique=SPOOF)
    rig.verdict_id = review.give_verdict(workspace, "ann", rig.id, [Pick(rig.theft.id)], attack)
    rig.train()
    rig.theft_id, rig.normal_id = (rig.catalogue.named(name).id for name in ("Theft", "normal"))
    return rig


def by_ann(rig, function, *arguments):
    return partial(function, rig.workspace, "ann", rig.id, *arguments)


def mark(rig, event, answer):
    return by_ann(rig, review.label_range, event.recording_id, event.start - 50, event.end + 50, answer)


def give_truth(rig, event, names):
    """As if the event's file had come with a label column."""
    with rig.workspace.store.write() as db:
        db.query(samples.Chunk).filter_by(recording_id=event.recording_id).one().truth = names


def by_a_card(rig):
    return by_ann(rig, review.give_verdict, [Pick(rig.theft.id, rig.verdict_id)], rig.normal_id)


def by_a_files_labels(rig):
    give_truth(rig, rig.theft, [["normal", 700]])
    return by_ann(rig, recordings.adopt_truth, rig.theft.recording_id)


def by_an_undo(rig):
    """Of the label that lies over a normal one."""
    insist(mark(rig, rig.theft, rig.normal_id))
    return by_ann(rig, review.undo, mark(rig, rig.theft, rig.theft_id)())


def by_taking_a_merge_back(rig):
    """Of a normal mode that was merged into the attack."""
    with rig.workspace.store.write() as db:
        mode_id = add_class(db, rig.id, Description("Night", "normal")).id
    insist(mark(rig, rig.theft, mode_id))
    by_ann(rig, class_editing.merge_classes, mode_id, rig.theft_id)()
    return by_ann(rig, class_editing.split_merged, mode_id)


TEACHING = {
    "card": by_a_card,
    "range": lambda rig: mark(rig, rig.theft, rig.normal_id),
    "range as a new mode": lambda rig: mark(rig, rig.theft, Description("Night", "normal")),
    "range as recovering": lambda rig: mark(rig, rig.theft, rig.catalogue.named("recovering").id),
    "class editor": lambda rig: by_ann(
        rig, class_editing.edit_class, rig.theft_id, Description("Theft", "normal")
    ),
    "merge": lambda rig: by_ann(rig, class_editing.merge_classes, rig.theft_id, rig.normal_id),
    "undo": by_an_undo,
    "merge taken back": by_taking_a_merge_back,
    "dropped tag": lambda rig: by_ann(rig, tags.set_dropped, rig.plant.tag_ids[:1], True),
}
PATHS = TEACHING | {
    "file's labels": by_a_files_labels,
    "stopped rule": lambda rig: by_ann(rig, recordings.set_stopped, rig.plant.tag_ids[0], 26.0),
}


def insist(change):
    with pytest.raises(NeedsConfirmation) as refusal:
        change()
    return change(confirmed=refusal.value.warnings)


def state_of(rig):
    with rig.workspace.store.read() as db:
        kinds = [(state.name, state.kind) for state in rig.catalogue.classes]
        return rig.plant.revision, rig.plant.tag_ids, kinds, standing_spans(db, rig.id)


def newest(rig):
    return models.versions(rig.workspace, rig.id)[0]


@pytest.mark.parametrize("path", PATHS)
def test_every_path_warns_and_changes_nothing_until_it_is_confirmed(rig, path):
    live_id = rig.model.id
    change = PATHS[path](rig)
    before = state_of(rig)
    for confirmed in ((), ["Another warning."]):
        with pytest.raises(NeedsConfirmation, match='the attack "Theft"'):
            change(confirmed=confirmed)
    assert state_of(rig) == before

    insist(change)
    assert state_of(rig) != before
    assert "Confirmed: " in audit.entries(rig.workspace)[0][0].detail
    rig.train()
    if path in TEACHING:
        assert '"Theft"' in newest(rig).held
        assert rig.model.id == live_id


def test_an_attack_within_a_files_normal_time_is_left_out_and_still_raised(rig):
    insist(by_a_files_labels(rig))
    rig.train()
    assert len(rig.model.monitor.report["upsets"]) == 1
    assert rig.add_event().class_id is None


def test_a_loss_cannot_be_slipped_in_by_withdrawing_the_labels_first(rig):
    """The undo and the range are each harmless by the records, and the model between them knows no Theft."""
    by_ann(rig, review.undo, rig.verdict_id)()
    rig.train()
    between = rig.model
    assert "Theft" not in between.monitor.classes
    mark(rig, rig.theft, rig.normal_id)()
    rig.train()
    assert '"Theft"' in newest(rig).held
    assert rig.model.id == between.id


def test_a_model_is_held_back_when_no_sample_of_an_attack_is_left_to_try_it_on(rig):
    by_ann(rig, recordings.remove, rig.theft.recording_id)()
    rig.train()
    assert 'does not know "Theft"' in newest(rig).held


def test_harmless_changes_need_no_confirmation_and_go_live(rig):
    other = rig.add_event(1)
    mark(rig, other, Description("Night", "normal"))()
    by_ann(rig, class_editing.edit_class, rig.theft_id, Description("Leak", "fault"))()
    by_ann(
        rig,
        review.label_range,
        rig.theft.recording_id,
        rig.theft.start - 250,
        rig.theft.start - 50,
        rig.normal_id,
    )()
    rig.train()
    assert (newest(rig).held, newest(rig).id) == (None, rig.model.id)
    assert rig.catalogue[rig.theft_id].technique == SPOOF


def test_a_rename_trains_nothing(rig):
    by_ann(rig, class_editing.edit_class, rig.theft_id, Description("Tapping", "attack"))()
    assert run_jobs(rig.workspace) == []


def test_a_files_incidents_and_earlier_catches_are_warned_of_and_drawn(rig):
    caught, unknown = rig.add_event(), rig.add_event(1)
    with pytest.raises(NeedsConfirmation, match='1 event of the attack "Theft"'):
        mark(rig, caught, rig.normal_id)()

    give_truth(rig, unknown, [["normal", 320], ["trip", 10], ["ignore", 20], ["trip", 10], ["normal", 340]])
    job_id = previews.start(rig.workspace, "ann", rig.id, [Pick(unknown.id)], rig.normal_id)
    rig.train()
    assert previews.result(rig.workspace, job_id).hides == [
        '2 incidents that the file labels "trip" would be taught as normal.'
    ]
    swept = recordings.sweep(rig.workspace, rig.plant, unknown.recording_id, rig.plant.tag_ids, 0, 2e9)
    assert [period.name for period in rig.detail(unknown).incidents] == ["trip", "trip"]
    assert swept.incidents == rig.detail(unknown).incidents


def test_a_files_periods_are_found_across_chunks(workspace):
    rig, rows = Rig.add(workspace), pump_rows(9000)
    truth = np.array(["normal"] * 1000 + ["trip"] * 5000 + [None] * 10 + ["trip"] * 2990, dtype=object)
    with workspace.store.write() as db:
        recording_id = add_recording(db, rig.id, "Long", "file").id
        samples.append(db, recording_id, rig.plant.tag_ids, Block(rows.times, rows.values, truth))
        found = [(p.name, p.start - START, p.end - START) for p in truth_periods(db, recording_id)]
    assert found == [("normal", 0, 999), ("trip", 1000, 5999), ("trip", 6010, 8999)]


@pytest.mark.parametrize("how", [review.undo, recordings.remove])
def test_a_model_goes_with_the_last_normal_label_and_comes_back_with_a_new_one(workspace, how):
    rig = Rig.add(workspace)
    other = rig.add_event(1)
    models.retrain(workspace, "ann", rig.id)
    insist(by_ann(rig, how, 1))
    assert (run_jobs(workspace), rig.model) == ([], None)
    by_ann(
        rig,
        review.label_range,
        other.recording_id,
        other.start - 290,
        other.start - 20,
        rig.catalogue.named("normal").id,
    )()
    rig.train()
    assert rig.model.version == 2


def test_a_command_asks_before_it_drops_the_tag_that_shows_an_attack(rig):
    arguments = ["plant", "tag", "Pump", "flow", "--drop", "--workspace", str(rig.workspace.path)]
    refused = CliRunner().invoke(plantwatch, arguments, input="")
    assert (refused.exit_code, len(rig.plant.tags)) == (1, 3)
    assert 'the attack "Theft"' in refused.output
    assert "is held back" in CliRunner().invoke(plantwatch, arguments, input="y\n").output
    assert len(rig.plant.tags) == 2


def test_a_card_that_has_just_been_named_cannot_be_set_aside(rig):
    with pytest.raises(InputError, match="no longer under review"):
        review.set_aside(rig.workspace, "bob", rig.id, rig.theft.card_id)
