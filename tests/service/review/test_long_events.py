"""A verdict is given in the monitoring's own process, so its work must not grow with the event."""

from unittest.mock import patch

from sqlalchemy import delete, update

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.service.plants.labels import paint
from plantwatch.core.service.review.event_labels import PATTERN, Pick, event_labels
from plantwatch.core.store.schema import Event
from support.plants import add_pump, advance, by_hand, events_of, pump_rows


def test_a_long_event_is_examined_at_its_ends_and_taught_throughout(workspace, monkeypatch):
    block = pump_rows(21_000, [(800, 20_000)])
    plant_id, recording_id = add_pump(workspace, block, normal_rows=600)
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), len(block))
    pick = Pick(events_of(workspace, plant_id)[0].id)
    with workspace.store.write() as db:  # as long as a known fault's, which never hands over to a shift
        db.execute(delete(Event).where(Event.id != pick.event_id))
        db.execute(update(Event).values(end=block.times[19_999], settled=False))
    whole = paint(block.times, event_labels(workspace, plant_id, pick))
    monkeypatch.setattr("plantwatch.core.service.review.event_labels.EXAMINED_VALUES", 3 * 2000)
    with patch.object(Monitor, "lesson", autospec=True, side_effect=Monitor.lesson) as examining:
        bounded = paint(block.times, event_labels(workspace, plant_id, pick))
    assert 4000 < sum(len(call.args[1]) for call in examining.call_args_list) < 8000
    assert (bounded[3000:17_000] == PATTERN).all()
    for end in (slice(2700), slice(18_500, None)):
        assert (bounded[end] == whole[end]).all()
