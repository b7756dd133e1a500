"""A long normal history is learned once, and again only when it has changed."""

import numpy as np
import pytest

from plantwatch import InputError, Monitor
from plantwatch.core.service.configuring import tags
from plantwatch.core.service.models import material, models, training
from plantwatch.core.service.review import review
from support.plants import add_pump, pump_rows
from support.reviews import Rig
from support.signals import signals

ROWS = 20_000


@pytest.fixture
def rig(workspace, monkeypatch):
    """Its history holds an upset. `rig.read` has the number of rows that each training was given."""

    def counting(plant, catalogue, runs, *more, train=training.train, **options):
        read.append(sum(len(run.block) for run in runs))
        return train(plant, catalogue, runs, *more, **options)

    read = []
    monkeypatch.setattr(training, "train", counting)
    monkeypatch.setattr(material, "LONG_VALUES", 1000)
    monkeypatch.setattr(material, "BLOCKS", 5)
    rig = Rig(workspace, add_pump(workspace, pump_rows(ROWS, [(2500, 2800)]), normal_rows=ROWS)[0])
    rig.read = read
    return rig


def test_naming_a_fault_reads_a_sample_and_gives_what_the_whole_history_gives(rig, monkeypatch):
    rig.name(rig.add_event(), "Leak")
    quick = rig.model
    assert rig.read[-1] < 0.6 * ROWS and rig.add_event().class_id == rig.catalogue.named("Leak").id

    monkeypatch.setattr(material, "LONG_VALUES", np.inf)
    models.retrain(rig.workspace, "ann", rig.id)
    rig.train()
    whole = rig.model
    assert rig.read[-1] > ROWS and len(whole.upsets) == 1
    assert (quick.upsets, quick.trained_on, quick.monitor.budget()) == (
        whole.upsets,
        whole.trained_on,
        whole.monitor.budget(),
    )
    for key in ("trial", "rows", "roles"):
        assert quick.monitor.report[key] == whole.monitor.report[key]
    np.testing.assert_array_equal(quick.monitor.model.limits.usual, whole.monitor.model.limits.usual)


@pytest.mark.parametrize("change", ["a false alarm", "a role", "a fault within it"])
def test_a_change_to_normal_operation_has_it_learned_again(rig, change):
    if change == "a role":
        tags.set_role(rig.workspace, "ann", rig.id, rig.plant.tag_ids[2:], "context")
        rig.train()
    elif change == "a false alarm":
        rig.name(rig.add_event(), "normal")
    else:
        fault = review.Description("Leak", "fault")
        review.label_range(rig.workspace, "ann", rig.id, *rig.model.upsets[0][:3], fault)
        rig.train()
    assert len(rig.read) == 2 and rig.read[-1] >= ROWS


def test_only_a_monitor_of_the_same_tags_can_lend_its_normal():
    with pytest.raises(InputError, match="same method and tags"):
        Monitor().fit(signals(200), previous=Monitor().fit(signals(200)[["flow", "level"]]), same_normal=True)
