"""Finding past events, the historical database by class, and their exports."""

import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import insert

from plantwatch import InputError
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import exports, history, notes, review
from plantwatch.core.service.review.history import Filter
from plantwatch.core.store.schema import Event, Plant
from support.plants import START, add_pump, pump_rows
from support.reviews import Rig


def read(pieces):
    return pd.read_csv(StringIO("".join(pieces)))


def test_filters_follow_verdicts(any_workspace):
    rig = Rig.add(any_workspace)
    named = rig.add_event(0)
    rig.name(named, "Theft", "attack")
    diagnosed, unknown = rig.add_event(0), rig.add_event(1)

    def found(**wanted):
        return [event.id for event in history.find_events(rig.workspace, rig.id, Filter(**wanted)).events]

    assert found() == [unknown.id, diagnosed.id, named.id]
    assert (
        found(named="attack") == found(named=str(rig.catalogue.named("Theft").id)) == [diagnosed.id, named.id]
    )
    assert found(named="fault") == []
    assert found(named="unknown") == found(status="under review") == [unknown.id]
    assert found(status="named by an expert") == found(recording_id=named.recording_id) == [named.id]
    assert (
        found(status="named by the model")
        == found(since=diagnosed.end, before=unknown.start)
        == [diagnosed.id]
    )
    assert {held.state.name: held.events for held in history.holdings(rig.workspace, rig.plant)}["Theft"] == 2
    assert len(read(exports.events_csv(rig.workspace, rig.plant, Filter()))) == 3
    with pytest.raises(InputError, match="status is one of"):
        exports.events_json(rig.workspace, rig.plant, Filter(status="lost"))


def test_pages_and_exports_hold_each_of_many_events_once(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(10))
    common = {
        "plant_id": plant_id,
        "recording_id": recording_id,
        "mode": "replay",
        "open": False,
        "confidence": 0,
    }
    with workspace.store.write() as db:  # three at a time begin together
        db.execute(
            insert(Event),
            [common | dict.fromkeys(("start", "end", "raised"), START + i // 3) for i in range(2510)],
        )
    second, beyond = (history.find_events(workspace, plant_id, Filter(), page) for page in (1, 999))
    assert [event.id for event in second.events] == list(range(2485, 2460, -1))
    assert (beyond.number, len(beyond.events), beyond.total, beyond.is_last) == (100, 10, 2510, True)

    plant, expected = workspace.store.get(Plant, plant_id), list(range(2510, 0, -1))
    assert read(exports.events_csv(workspace, plant, Filter()))["id"].tolist() == expected
    assert [
        event["id"] for event in json.loads("".join(exports.events_json(workspace, plant, Filter())))
    ] == expected
    assert json.loads("".join(exports.events_json(workspace, plant, Filter(named="fault")))) == []


def test_an_exported_event_has_its_name_as_text_and_its_evidence(workspace):
    rig = Rig.add(workspace)
    event = rig.add_event()
    rig.name(event, '=SUM(A1), "é"')
    (row,) = read(exports.events_csv(workspace, rig.plant, Filter())).to_dict("records")
    (entry,) = json.loads("".join(exports.events_json(workspace, rig.plant, Filter())))
    assert list(row) == list(entry)
    assert (row["name"], entry["name"]) == ('\'=SUM(A1), "é"', '=SUM(A1), "é"')
    assert (row["diagnosis"], row["named_by"]) == ("unknown", "ann")
    assert pd.Timestamp(row["start"]).timestamp() == event.start
    assert (entry["tags"][0]["name"], entry["tags"][0]["unit"]) == ("flow", "L/min")


def test_an_exported_event_has_its_origin_and_its_follow_up(workspace):
    rig = Rig.add(workspace)
    event, _ = rig.add_event(), rig.add_event(1)
    notes.add_note(workspace, "ann", event.id, 'Gauge reads 3,1.\n"Odd"', owner="=Instruments")
    notes.add_note(workspace, "bob", event.id, status="in progress", work_order="WO-7")
    notes.add_note(workspace, "bob", event.id, "Swapped.")
    blank, entry = json.loads("".join(exports.events_json(workspace, rig.plant, Filter())))
    expected = {"mode": "replay", "origin": "sensor", "status": "in progress", "work_order": "WO-7"}
    assert entry.items() >= (expected | {"owner": "=Instruments"}).items()
    assert (blank["status"], blank["owner"], blank["notes"]) == (None, None, [])
    first, second = entry["notes"]
    assert (second["by"], pd.Timestamp(second["at"]).timestamp()) == ("bob", workspace.clock())
    _, row = read(exports.events_csv(workspace, rig.plant, Filter())).to_dict("records")
    assert row.items() >= (expected | {"owner": "'=Instruments"}).items()
    assert row["notes"] == f'{first["at"]} ann: Gauge reads 3,1.\n"Odd"\n{second["at"]} bob: Swapped.'


def test_labelled_samples_come_out_exactly_and_the_newest_label_counts(workspace, monkeypatch):
    monkeypatch.setattr(exports, "BATCH_VALUES", 1)
    block = pump_rows(6000)
    block.values[7, 1] = np.nan
    rig = Rig(workspace, add_pump(workspace, block)[0])
    for first, last, answer in [
        (0, 4999, rig.catalogue.built_in("normal").id),
        (4900, 5099, Description("Leak", "fault")),
    ]:
        review.label_range(workspace, "ann", rig.id, 1, START + first, START + last, answer)

    table = read(exports.samples_csv(workspace, rig.plant))
    assert table.columns.tolist() == ["time", "flow", "pressure", "current", "label", "recording"]
    np.testing.assert_array_equal(table.iloc[:, 1:4], block.values[:5100])
    assert table["label"].tolist() == ["normal"] * 4900 + ["Leak"] * 200
    assert len(read(exports.samples_csv(workspace, rig.plant, rig.catalogue.built_in("normal").id))) == 4900
    assert {h.state.name: h.labelled_s for h in history.holdings(workspace, rig.plant)} == {
        "normal": 4900,
        "Leak": 200,
    }
