"""A long normal history is learned once, and a very long one from excerpts."""

import numpy as np
import pytest

from plantwatch.core.service.configuring import tags
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.models import foundation, material, models, training
from plantwatch.core.service.plants.classes import IGNORED
from plantwatch.core.service.review import review, upsets
from plantwatch.core.store import samples
from plantwatch.core.store.schema import ModelVersion
from support.plants import START, add_pump, pump_rows
from support.reviews import AFTER, FIRST, Rig

ROWS = 40_000
UPSET, BLIP = (2500, 2800), (9000, 9010)
HISTORY = 1
"""The recording's id."""
LEAK = review.Description("Leak", "fault")


@pytest.fixture
def read(monkeypatch):
    """The number of rows that each training was given."""

    def counting(plant, runs, *more, fit=training.fit):
        counts.append(sum(len(run.block) for run in runs))
        return fit(plant, runs, *more)

    counts = []
    monkeypatch.setattr(training, "fit", counting)
    monkeypatch.setattr(foundation, "LONG_VALUES", 10_000)
    monkeypatch.setattr(material, "BLOCKS", 5)
    return counts


@pytest.fixture
def rig(workspace, read):
    """Its recording goes on after the normal label, with one more upset."""
    block = pump_rows(ROWS + 3000, [UPSET, BLIP, (ROWS + 2000, ROWS + 2100)])
    return Rig(workspace, add_pump(workspace, block, normal_rows=ROWS)[0])


def raised(rig, tag=0, drop=8, rows=slice(FIRST, AFTER)):
    """By the live model, where a tag drops in rows that it has never seen."""
    block = pump_rows(700, seed=99)
    block.values[rows, tag] -= drop
    assessor = Assessor(rig.plant, rig.catalogue, rig.model)
    assessor.push(block)
    assessor.finish()
    return [rig.catalogue.name(seen.class_id) for seen in assessor.take_detections()]


def label(rig, first, after, answer, **options):
    answer = rig.catalogue.built_in(answer).id if isinstance(answer, str) else answer
    where = HISTORY, START + first, START + after - 1
    verdict_id = review.label_range(rig.workspace, "ann", rig.id, *where, answer, **options)
    rig.train()
    return verdict_id


def undo(rig, verdict_id):
    review.undo(rig.workspace, "ann", rig.id, verdict_id)
    rig.train()


def afresh(rig):
    models.retrain(rig.workspace, "ann", rig.id)
    rig.train()
    return rig.model


def test_naming_a_fault_reads_a_sample_and_gives_what_the_whole_history_gives(rig, read):
    rig.name(rig.add_event(), "Leak")
    quick = rig.model
    assert read[-1] < ROWS / 2 and raised(rig) == ["Leak"]

    whole = afresh(rig)
    assert read[-1] > ROWS and len(whole.upsets) == 1
    assert (quick.upsets, quick.trained_on) == (whole.upsets, whole.trained_on)
    assert quick.monitor.budget() == whole.monitor.budget()
    for key in ("trial", "rows", "roles"):
        assert quick.monitor.report[key] == whole.monitor.report[key]
    np.testing.assert_array_equal(quick.monitor.model.limits.usual, whole.monitor.model.limits.usual)


def test_a_false_alarm_stops_recurring_through_later_verdicts_and_leaves_no_trace_when_undone(rig, read):
    first = rig.model.monitor.model
    false_alarm = rig.name(rig.add_event(), "normal")
    assert raised(rig) == [] and raised(rig, drop=40) == ["unknown"]
    rig.name(rig.add_event(tag=2), "Worn")
    assert raised(rig) == [] and raised(rig, tag=2, drop=1.6) == ["Worn"]

    undo(rig, false_alarm)
    assert raised(rig) == ["unknown"] and max(read[1:]) < ROWS / 2
    np.testing.assert_array_equal(rig.model.monitor.model.limits.usual, first.limits.usual)
    np.testing.assert_array_equal(rig.model.monitor.model.changes.known, first.changes.known)


def test_a_long_stay_that_is_accepted_passes_from_a_sample_of_it(workspace, read, monkeypatch):
    monkeypatch.setattr(material, "VOUCHED_BLOCKS", 2)
    block = pump_rows(ROWS + 9000, [(ROWS + 500, ROWS + 9000)])
    rig = Rig(workspace, add_pump(workspace, block, normal_rows=ROWS)[0])
    label(rig, ROWS + 500, ROWS + 9000, "normal", vouched=True)
    assert read[-1] < 0.6 * ROWS and raised(rig, rows=slice(FIRST, None)) == []
    said = training.verdicts(rig.plant, rig.catalogue, rig.model, block[ROWS + 500 :])
    assert (said == "normal").mean() > 0.99 and raised(rig, tag=2, drop=4) == ["unknown"]


def test_a_false_alarm_that_the_foundation_has_learned_is_forgotten_too(rig, read):
    false_alarm = rig.name(rig.add_event(), "normal")
    afresh(rig)
    assert raised(rig) == []
    undo(rig, false_alarm)
    assert raised(rig) == ["unknown"] and read[-1] < ROWS / 2


@pytest.mark.parametrize("rows", [UPSET, BLIP])
def test_a_fault_that_is_named_within_the_history_reads_a_sample(rig, read, rows):
    label(rig, *rows, LEAK)
    assert read[-1] < ROWS / 2 and raised(rig, rows=slice(FIRST, FIRST + rows[1] - rows[0])) == ["Leak"]


def test_an_upset_that_is_called_normal_passes_and_is_listed_no_more(rig, read):
    upsets.call_normal(rig.workspace, "ann", rig.id, rig.model.id, 0)
    rig.train()
    assert read[-1] < ROWS / 2 and rig.model.upsets == [] and raised(rig) == []


def test_an_experts_word_stands_under_a_later_normal_label(rig):
    upsets.call_normal(rig.workspace, "ann", rig.id, rig.model.id, 0)
    label(rig, 0, ROWS + 3000, "normal")
    assert rig.model.upsets == [] and raised(rig) == []


def test_further_normal_rows_that_hold_nothing_new_are_not_worth_learning_it_again(rig, read):
    label(rig, ROWS, ROWS + 1500, "normal")
    assert read[-1] < ROWS / 2 and rig.model.trained_on[-1][-1] == START + ROWS + 1499


CHANGES = {
    "a role": lambda rig: tags.set_role(rig.workspace, "ann", rig.id, rig.plant.tag_ids[2:], "context"),
    "odd rows that nobody has looked at": lambda rig: label(rig, ROWS, ROWS + 3000, "normal"),
    "much is taken out": lambda rig: label(rig, 20_000, 21_000, IGNORED),
    "trouble that it takes for normal": lambda rig: label(rig, 20_000, 20_050, LEAK),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_greater_change_has_the_history_learned_again(rig, read, change):
    CHANGES[change](rig)
    rig.train()
    assert len(read) == 2 and read[-1] > 0.9 * ROWS


def test_undoing_such_a_change_goes_back_to_the_earlier_foundation(rig, read):
    first = rig.model
    undo(rig, CHANGES["odd rows that nobody has looked at"](rig))
    assert read[-1] < ROWS / 2 and rig.model.trained_on == first.trained_on
    assert rig.model.monitor.budget() == first.monitor.budget()


def test_without_its_foundations_file_the_history_is_learned_again(rig, read):
    rig.name(rig.add_event(), "normal")
    (rig.workspace.folder("models") / rig.workspace.store.get(ModelVersion, 1).file).unlink()
    models._read.cache_clear()
    rig.name(rig.add_event(tag=2), "Worn")
    assert read[-1] > ROWS and raised(rig) == []


def test_excerpts_keep_rare_modes_and_verdicts_and_teach_no_long_upset(workspace, read, monkeypatch):
    rows, upset = 200_000, (101_000, 111_000)
    monkeypatch.setattr(samples, "CHUNK_ROWS", 256)
    monkeypatch.setattr(material, "MOST_VALUES", 3 * 40_000)
    block = pump_rows(rows, [upset])
    for cleaning in range(13_000, rows, 25_000):
        block.values[cleaning : cleaning + 100, 2] -= 1.6
    rig = Rig(workspace, add_pump(workspace, block, normal_rows=rows)[0])
    assert read[-1] < rows / 3 and rig.model.trained_on == [[HISTORY, START, START + rows - 1]]
    assert raised(rig, tag=2, drop=1.6) == [] and raised(rig) == ["unknown"]
    assert rig.model.upsets and all(upset[0] - 50 < u.start - START < upset[1] for u in rig.model.upsets)

    rig.name(rig.add_event(tag=1), "normal")
    assert read[-1] < rows / 8 and raised(rig, tag=1, drop=0.8) == []
    afresh(rig)
    assert read[-1] < rows / 3 and raised(rig, tag=1, drop=0.8) == [] and raised(rig) == ["unknown"]
