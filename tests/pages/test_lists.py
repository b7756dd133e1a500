"""What lists and charts say, without a browser."""

from plantwatch.components.models import model_report
from plantwatch.components.review import review as page
from plantwatch.core.service.live import status
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.plants.truth import kind_in_file
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.subjects import subjects
from plantwatch.core.store.schema import Event
from support.reviews import Rig


def test_each_of_the_latest_verdicts_says_what_it_was_for_also_when_undone(workspace):
    rig = Rig.add(workspace)
    picks = [Pick(rig.add_event().id) for _ in range(2)]
    verdict_id = review.give_verdict(workspace, "local", rig.id, picks, Description("Leak", "fault"))
    review.undo(workspace, "local", rig.id, verdict_id)
    given = review.recent_verdicts(workspace, rig.id)
    shown = str(page.verdicts(rig.plant, rig.catalogue, given, subjects(workspace, given), may_undo=False))
    assert all(words in shown for words in ("Event 1", " and 1 more", "By local", "undone"))
    assert " in Export" in shown


def test_the_latest_events_are_in_order_of_time_not_of_storing(workspace):
    rig = Rig.add(workspace)
    with workspace.store.write() as db:
        for at in (20, 30, 10):
            times = {"start": at, "end": at, "raised": at}
            db.add(Event(plant_id=rig.id, recording_id=1, mode="live", open=False, confidence=1, **times))
    for plant_id in (None, rig.id):
        assert [event.raised for event in status.latest_events(workspace, 9, plant_id)] == [30, 20, 10]


def test_a_files_attack_is_no_fault(workspace):
    known = Rig.add(workspace).catalogue
    assert [kind_in_file(known, name) for name in ("Attack 3", "trip")] == ["attack", "fault"]


def test_no_chart_of_the_search_is_a_single_dot():
    def charts(points):
        tried = [{"hidden": [size], "objective": 1.0} for size in range(1, points + 1)]
        return model_report._learning({"search": [1.0] * points, "loss": [1.0] * points, "tried": tried})

    assert (len(charts(1)), len(charts(3))) == (0, 3)
