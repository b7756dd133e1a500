import numpy as np
import pytest

from plantwatch import InputError
from plantwatch.core.service.configuring import tags
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review import review, upsets
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.store.schema import Plant
from support.plants import START, add_pump, advance, by_hand, events_of, pump_rows, run_jobs

UPSET = 1200, 1300


def retrained(workspace, plant_id):
    assert {job.error for job in run_jobs(workspace)} <= {None}
    return workspace.store.get(Plant, plant_id)


def left_out(workspace, plant_id):
    return upsets.unanswered(workspace, plant_id, retrained(workspace, plant_id).model_id)


def test_roles_are_recognised_overruled_and_taken_back(any_workspace):
    workspace, block = any_workspace, pump_rows(1500)
    block.values[:, 2] = np.cumsum(block.values[:, 2] ** 4)
    plant_id, _ = add_pump(workspace, block, normal_rows=1500)
    flow, pressure, total = retrained(workspace, plant_id).tag_ids

    def roles_after(tag_id, role):
        tags.set_role(workspace, "a", plant_id, [tag_id], role)
        return tags.roles_in_use(workspace, retrained(workspace, plant_id))

    assert roles_after(pressure, "context") == {flow: "watched", pressure: "context", total: "counter"}
    assert roles_after(total, "recorded") == {flow: "watched", pressure: "context"}
    for role, message in ("context", "at least one tag"), ("boss", "no role"):
        with pytest.raises(InputError, match=message):
            roles_after(flow, role)
    assert roles_after(total, None) == roles_after(total, None) != {flow: "watched", pressure: "context"}
    assert len(models.versions(workspace, plant_id)) == 4


def test_a_role_that_hides_a_known_fault_does_not_go_live(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(2000, [(1600, 1800)]), normal_rows=1500)
    fault = Description("Low flow", "fault")
    review.label_range(workspace, "a", plant_id, recording_id, START + 1600, START + 1799, fault)
    before = retrained(workspace, plant_id)
    tags.set_role(workspace, "a", plant_id, before.tag_ids[:1], "recorded")
    assert retrained(workspace, plant_id).model_id == before.model_id
    assert "Low flow" in models.versions(workspace, plant_id)[0].held


def test_an_upset_stays_out_until_the_expert_vouches_for_it(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(3000, [UPSET]), normal_rows=3000)
    plant, ((number, upset),) = retrained(workspace, plant_id), left_out(workspace, plant_id).items()
    assert (upset.recording_id, upset.tag_ids[0]) == (recording_id, plant.tag_ids[0])
    assert (upset.start - START, upset.end - START) == pytest.approx(UPSET, abs=60)

    normal = catalogue(workspace, plant_id).built_in("normal").id
    review.label_range(workspace, "a", plant_id, recording_id, upset.start, upset.end, normal)
    assert list(left_out(workspace, plant_id).values()) == [upset]
    asked = plant_id, retrained(workspace, plant_id).model_id, number
    verdict_id = upsets.call_normal(workspace, "a", *asked)
    with pytest.raises(InputError, match="someone else"):
        upsets.call_normal(workspace, "b", *asked)
    assert models.live_model(workspace, retrained(workspace, plant_id)).upsets == []
    review.undo(workspace, "a", plant_id, verdict_id)
    assert list(left_out(workspace, plant_id).values()) == [upset]


def test_a_verdict_on_an_event_vouches_for_its_rows(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(3000, [UPSET]), normal_rows=3000)
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 1600)
    (event,) = events_of(workspace, plant_id)
    normal = catalogue(workspace, plant_id).built_in("normal").id
    review.give_verdict(workspace, "a", plant_id, [Pick(event.id)], normal)
    live = models.live_model(workspace, retrained(workspace, plant_id))
    assert (live.version, live.upsets) == (2, [])


def test_an_archive_carries_roles_upsets_and_the_experts_word(workspace, tmp_path):
    plant_id, _ = add_pump(workspace, pump_rows(4000, [UPSET, (2800, 2860)]), normal_rows=4000)
    tags.set_role(workspace, "a", plant_id, retrained(workspace, plant_id).tag_ids[2:], "context")
    first, second = left_out(workspace, plant_id).values()
    upsets.call_normal(workspace, "a", plant_id, retrained(workspace, plant_id).model_id, 0)
    export_plant(workspace, "a", plant_id, tmp_path / "pump.zip")
    plant_imports.start_archive(workspace, "a", tmp_path / "pump.zip", "Copy")
    copy_id = run_jobs(workspace)[-1].result["plant_id"]
    copy = workspace.store.get(Plant, copy_id)
    assert [tag.role for tag in copy.tags] == [None, None, "context"]
    (carried,) = upsets.unanswered(workspace, copy_id, copy.model_id).values()
    assert (carried.start, carried.tag_ids[0]) == (second.start, copy.tag_ids[0])
    assert carried.recording_id != first.recording_id


def test_a_downtime_rule_that_covers_all_normal_time_is_named(workspace):
    plant_id, _ = add_pump(workspace, pump_rows(600), normal_rows=600)
    recordings.set_stopped(workspace, "a", plant_id, retrained(workspace, plant_id).tag_ids[0], 100)
    assert "stopped while flow is below 100" in run_jobs(workspace)[0].error
