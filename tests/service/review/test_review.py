"""Cards, verdicts and classes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import delete

from plantwatch import InputError
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.review import class_editing, ongoing, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Card, Chunk, Event
from support.plants import pump_rows
from support.reviews import AFTER, FIRST, Rig


@pytest.fixture
def rig(workspace):
    return Rig.add(workspace)


def taught(rig, name):
    with rig.workspace.store.read() as db:
        return [
            (s.start, s.end) for s in standing_spans(db, rig.id) if rig.catalogue.name(s.class_id) == name
        ]


def give(rig, events, answer, actor="ann"):
    return review.give_verdict(rig.workspace, actor, rig.id, [Pick(event.id) for event in events], answer)


def test_a_recurrence_joins_its_card_and_another_pattern_gets_its_own(rig):
    first, other, again = rig.add_event(0), rig.add_event(1), rig.add_event(0)
    assert rig.cards == [[other.id], [first.id, again.id]]
    assert review.count_open_cards(rig.workspace) == {rig.id: 2}

    review.set_aside(rig.workspace, "ann", rig.id, other.card_id)
    assert rig.cards == [[first.id, again.id], [other.id]]
    assert rig.workspace.store.get(Card, other.card_id).unsure


def named_early(rig, answer, **trim):
    """An event that got its verdict after 20 of its rows, and has ended since."""
    event = rig.add_event()

    def reach(end, is_open):
        with rig.workspace.store.write() as db:
            stored = db.get(Event, event.id)
            stored.end, stored.open = end, is_open

    reach(event.start + 20 * rig.plant.period_s, True)
    verdict_id = review.give_verdict(rig.workspace, "ann", rig.id, [Pick(event.id, **trim)], answer)
    ongoing.teach_ended(rig.workspace)
    reach(event.end, False)
    return event, verdict_id


def test_a_fault_named_while_it_goes_on_is_taught_whole_once_it_ends(rig):
    event, _ = named_early(rig, Description("Leak", "fault"))
    assert taught(rig, "Leak")[-1][1] < (event.start + event.end) / 2
    ongoing.teach_ended(rig.workspace)
    assert taught(rig, "Leak")[-1][1] == pytest.approx(event.end, abs=5 * rig.plant.period_s)


@pytest.mark.parametrize("case", ["normal", "undone", "labelled since"])
def test_the_rest_of_an_event_is_not_taught_against_the_experts_word(rig, case):
    event, verdict_id = named_early(rig, Description("Early", "normal" if case == "normal" else "fault"))
    if case == "undone":
        review.undo(rig.workspace, "ann", rig.id, verdict_id)
    if case == "labelled since":
        other = Description("Other", "fault")
        review.label_range(rig.workspace, "bob", rig.id, event.recording_id, event.end, event.end, other)
    before = taught(rig, "Early")
    ongoing.teach_ended(rig.workspace)
    assert taught(rig, "Early") == before


def test_a_named_event_is_recognised_until_the_verdict_is_undone(rig):
    event = rig.add_event()
    verdict_id = rig.name(event, "Blocked inlet")
    assert rig.cards == []
    assert rig.name_of(rig.add_event()) == "Blocked inlet"

    review.undo(rig.workspace, "bob", rig.id, verdict_id)
    rig.train()
    assert rig.cards == [[event.id]]
    assert rig.name_of(rig.add_event()) == "unknown"
    with pytest.raises(InputError, match="undone already"):
        review.undo(rig.workspace, "bob", rig.id, verdict_id)
    give(rig, [event], Description("Blocked inlet", "attack"))  # the name is free again
    assert rig.catalogue.named("Blocked inlet").kind == "attack"


def test_a_correction_replaces_the_earlier_labels_and_undoing_it_brings_them_back(rig):
    event = rig.add_event()
    rig.name(event, "Leak")
    labelled = taught(rig, "Leak")
    correction = rig.name(event, "Theft", "attack")
    assert (rig.name_of(event), taught(rig, "Leak")) == ("Theft", [])
    assert "Leak" not in rig.model.monitor.classes

    review.undo(rig.workspace, "ann", rig.id, correction)
    assert (rig.name_of(event), taught(rig, "Leak"), taught(rig, "Theft")) == ("Leak", labelled, [])


def test_only_the_trimmed_range_is_taught(rig):
    event = rig.add_event()
    with pytest.raises(InputError, match="outside the event"):
        rig.name(event, "Leak", start=event.start - 50, end=event.start - 10)
    with pytest.raises(InputError, match="start before it ends"):
        rig.name(event, "Leak", start=event.end, end=event.start)
    rig.name(event, "Leak", start=event.start + 20, end=event.start + 60)
    assert taught(rig, "Leak") == [(event.start + 20, event.start + 60)]
    assert all(start > event.end for start, _ in taught(rig, "recovering"))


def test_an_event_whose_samples_have_expired_can_be_shown_and_dismissed(rig):
    event = rig.add_event()
    with rig.workspace.store.write() as db:
        db.execute(delete(Chunk).where(Chunk.recording_id == event.recording_id))
    detail = rig.detail(event)
    assert (len(detail.rows), detail.reasons[0].tag.name) == (0, "flow")
    rig.name(event, "ignored")
    assert rig.cards == []


def test_maintenance_is_kept_and_not_taught(rig):
    event = rig.add_event()
    rig.name(event, "ignored")
    assert (rig.name_of(event), rig.cards, rig.model.monitor.classes) == ("ignored", [], ["normal"])


def test_a_large_card_is_named_whole_and_taught_in_part(rig, monkeypatch):
    monkeypatch.setattr("plantwatch.core.service.review.event_labels.TAUGHT_EVENTS", 2)
    events = [rig.add_event() for _ in range(3)]
    give(rig, events, Description("Leak", "fault"))
    assert [rig.name_of(event) for event in events] == ["Leak"] * 3
    assert min(start for start, _ in taught(rig, "Leak")) >= events[1].start


def test_a_bad_description_is_refused_and_loses_nothing(rig):
    rig.name(rig.add_event(1), "Leak")
    event = rig.add_event()
    for description, message in [
        (Description(" \u200b ", "fault"), "Give the class a name"),
        (Description(" LEAK ", "attack"), 'already a class "Leak"'),
        (Description("Unknown", "fault"), "built-in"),
        (Description("recovering", "fault"), "built-in"),
        (Description("x" * 81, "fault"), "The most is 80"),
        (Description("New", "ignored"), "a fault, an attack or a normal mode"),
        (Description("New", "fault", priority="urgent"), "priority"),
        (10**6, "this plant's classes"),
    ]:
        with pytest.raises(InputError, match=message):
            give(rig, [event], description)
    assert rig.cards == [[event.id]]
    assert len(review.recent_verdicts(rig.workspace, rig.id)) == 2  # normal, and Leak


def test_of_two_experts_on_one_card_the_first_stands(any_workspace):
    rig = Rig.add(any_workspace)
    event = rig.add_event()

    def answer(actor):
        try:
            give(rig, [event], Description(f"Said by {actor}", "fault"), actor)
        except InputError as error:
            return str(error)
        return None

    with ThreadPoolExecutor() as pool:
        (refusal,) = filter(None, pool.map(answer, ["ann", "bob"]))
    winner = rig.now(event).verdict.actor
    assert refusal.startswith(f'{winner} has just named this "Said by {winner}"')
    assert [state.name for state in rig.catalogue.classes if state.kind == "fault"] == [f"Said by {winner}"]


def test_another_plants_event_cannot_be_named(rig):
    with pytest.raises(InputError, match="no such event"):
        give(Rig.add(rig.workspace, "Other"), [rig.add_event()], Description("Leak", "fault"))


def test_a_rename_needs_no_training_and_a_merge_can_be_taken_back(rig):
    low, slack = rig.add_event(0), rig.add_event(1)
    rig.name(low, "Low flow")
    rig.name(slack, "Slack")
    low_id, slack_id = (rig.catalogue.named(name).id for name in ("Low flow", "Slack"))

    class_editing.edit_class(
        rig.workspace, "ann", rig.id, low_id, Description("Blocked", "fault", "Clear it.")
    )
    assert [rig.name_of(event) for event in (low, rig.add_event(0))] == ["Blocked"] * 2
    with pytest.raises(InputError, match="already a class"):
        class_editing.edit_class(rig.workspace, "ann", rig.id, slack_id, Description("blocked", "fault"))

    class_editing.merge_classes(rig.workspace, "ann", rig.id, slack_id, low_id)
    rig.train()
    assert rig.name_of(slack) == "Blocked"
    assert "Slack" not in rig.model.monitor.classes
    with pytest.raises(InputError, match="two different classes"):
        class_editing.merge_classes(rig.workspace, "ann", rig.id, low_id, slack_id)

    class_editing.split_merged(rig.workspace, "ann", rig.id, slack_id)
    rig.train()
    assert [rig.name_of(event) for event in (slack, rig.add_event(1))] == ["Slack"] * 2


def test_built_in_classes_cannot_be_changed(rig):
    with pytest.raises(InputError, match="built in"):
        class_editing.edit_class(
            rig.workspace, "ann", rig.id, rig.catalogue.built_in("normal").id, Description("x", "fault")
        )


def test_the_detail_says_why_in_units(rig):
    detail = rig.detail(rig.add_event(1))
    reason = detail.reasons[0]
    assert (reason.tag.name, detail.ranked_tags[0].name) == ("pressure", "pressure")
    assert (reason.seen, reason.expected) == pytest.approx((1.2, 2), abs=0.15)
    low, high = detail.normal[reason.tag.id]
    assert reason.seen < low < reason.expected < high
    assert detail.rows.times[0] < detail.event.start < detail.event.end < detail.rows.times[-1]
    assert detail.tampering == []


def test_outliers_are_shown_as_left_out_and_are_not_taught(rig):
    def spikes(values):
        values[[FIRST + 30, FIRST + 70]] = [[900, -40, 300], [-700, 55, -200]]

    event = rig.add_event(spoil=spikes)
    detail = rig.detail(event)
    left_out = detail.rows.times[detail.left_out]
    assert set(detail.rows.times[np.abs(detail.rows.values[:, 0]) > 500]) <= set(left_out)
    assert 2 <= len(left_out) < 20
    rig.name(event, "Leak")
    assert not any(start <= time <= end for time in left_out for start, end in taught(rig, "Leak"))


def test_a_card_offers_the_class_of_a_like_event_with_its_example(rig):
    first, second = rig.add_event(), rig.add_event()
    verdict_id = give(rig, [first], Description("Leak", "fault"))
    detail = rig.detail(second)
    assert detail.closest.name == "Leak"
    assert detail.example.between(second.start + 10, second.start + 80).values[:, 0].mean() < 24
    review.undo(rig.workspace, "ann", rig.id, verdict_id)
    assert rig.detail(second).closest.name == "normal"


def test_a_repeated_stretch_comes_with_its_original(rig):
    def replayed(values):
        values[FIRST:AFTER, 2] = values[FIRST - 200 : AFTER - 200, 2]

    (found,) = rig.detail(rig.add_event(spoil=replayed)).tampering
    assert (found.kind, [tag.name for tag in found.tags]) == ("repeat", ["current"])
    assert found.start - found.original_start == 200
    repeat, original = (
        block.between(found.start, found.end).values for block in (found.rows, found.original)
    )
    assert np.array_equal(repeat, original)


def test_no_trend_is_drawn_across_a_gap(rig):
    event = rig.add_event()
    with rig.workspace.store.write() as db:
        later = pump_rows(50)
        later.times[:] = event.end + 5000 + np.arange(50)
        samples.append(db, event.recording_id, rig.plant.tag_ids, later)
        db.get(Event, event.id).end = later.times[10]
    rows = rig.detail(event).rows
    (before_gap,) = np.flatnonzero(np.diff(rows.times) > 1000)
    assert np.flatnonzero(np.isnan(rows.values[:, 0])).tolist() == [before_gap]
