"""An event's origin from the stream to its card and its report."""

import numpy as np

from plantwatch.components.reports.reports import event_report
from plantwatch.core.service.live.origin import origin_of
from plantwatch.core.service.review import notes
from plantwatch.core.service.review.event_detail import event_detail
from plantwatch.core.store.schema import Plant
from support.plants import add_pump, advance, by_hand, events_of, pump_rows


def troubled_pump(workspace):
    """A biased flow, a higher load, a replayed pressure, and a swinging loop."""
    block = pump_rows(2200, [(700, 800)])
    block.values[1000:1100] += 8 * np.array([1, 0.1, 0.2])
    block.values[1300:1420, 1] = block.values[860:980, 1]
    ages = np.arange(250) / 3
    block.values[1700:1950] += np.column_stack([10 * np.sin(ages), np.cos(ages), 0 * ages])
    plant_id, recording_id = add_pump(workspace, block, normal_rows=600)
    with workspace.store.change("test", "add loop", plant_id) as (db, _):
        plant = db.get(Plant, plant_id)
        plant.loops = [{"name": "Feed", "pv": plant.tag_ids[0], "op": plant.tag_ids[1]}]
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 2200)
    return events_of(workspace, plant_id)


def test_each_event_keeps_its_origin_and_its_report_says_whom_to_call(workspace):
    events = troubled_pump(workspace)
    stored = list(map(origin_of, events))
    assert stored == ["sensor", "process", "tampering", "control"]
    details = [event_detail(workspace, event.id) for event in events]
    assert [detail.finding.origin for detail in details] == stored
    report = event_report(details[0], notes.of_events(workspace, [events[0].id])[events[0].id], [], 0, [])
    assert "call Instruments" in report
    assert "Compare flow with a local gauge" in report
