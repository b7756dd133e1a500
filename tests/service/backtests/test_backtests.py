import numpy as np
import pytest

from plantwatch import InputError
from plantwatch.app import create_app
from plantwatch.core.samples import Block
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.backtests.backtests import BACKTEST, BLIND_SPOTS
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.notes import add_note
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Job, Plant
from support.plants import START, add_pump, by_hand, events_of, pump_rows, run_jobs

FAULTS = [(2000, 2200), (3000, 3150)]


class Pump:
    def __init__(self, workspace, block=None, normal_rows=1500):
        self.workspace, self.block = workspace, block or pump_rows(4000, FAULTS)
        self.id, self.recording_id = add_pump(workspace, self.block, normal_rows=normal_rows)

    @property
    def plant(self):
        return self.workspace.store.get(Plant, self.id)

    def label(self, first, last, name):
        known = catalogue(self.workspace, self.id).named(name)
        answer = known.id if known else Description(name, "fault")
        review.label_range(
            self.workspace, "a", self.id, self.recording_id, START + first, START + last, answer
        )
        run_jobs(self.workspace)

    def add(self, block):
        with self.workspace.store.write() as db:
            recording = add_recording(db, self.id, "More", "file")
            samples.append(db, recording.id, self.plant.tag_ids, block)
        return recording.id

    def run(self, kind=BACKTEST, recording_id=None, **params):
        recording_id = recording_id or self.recording_id
        backtests.start(self.workspace, "a", self.id, recording_id, kind, **params)
        assert {job.error for job in run_jobs(self.workspace)} == {None}
        return backtests.latest(self.workspace, self.id, recording_id, kind).result


def test_unknown_events_share_a_card_and_a_rerun_replaces_them(any_workspace):
    pump = Pump(any_workspace)
    result = pump.run()
    assert (result["version"], result["false_events"], result["quiet_s"]) == (1, 2, 2500)
    assert result["false_events_per_week"] == pytest.approx(2 * 604800 / 2500)
    ((_, on_card),) = review.open_cards(any_workspace, pump.id)
    assert [event.mode for event in events_of(any_workspace, pump.id)] == ["backtest"] * 2
    assert [alert["event_id"] for alert in pump.run()["alerts"]] == [event.id for event in on_card]
    assert not backtests.is_outdated(any_workspace, pump.plant, result)

    recordings.set_stopped(any_workspace, "a", pump.id, pump.plant.tag_ids[0], 25.5)
    run_jobs(any_workspace)
    assert backtests.is_outdated(any_workspace, pump.plant, result)
    assert pump.run()["false_events"] == 0
    assert events_of(any_workspace, pump.id) == []


def test_a_shift_gets_a_card_unless_it_is_labelled(workspace):
    block = pump_rows(20_000)
    block.values[2000:, 0] -= 5
    pump = Pump(workspace, block)

    def shifts_on_cards():
        on_cards = {member.id for _, members in review.open_cards(workspace, pump.id) for member in members}
        return [e.start for e in events_of(workspace, pump.id) if e.is_shift and e.id in on_cards]

    for _ in range(2):
        (shift,) = pump.run()["shifts"]
        assert shifts_on_cards() == [shift["start"]]
    pump.label(2000, 20_000, "ignored")
    pump.run()
    assert shifts_on_cards() == []


def test_the_trip_that_was_labelled_is_judged_by_a_model_that_never_saw_it(workspace):
    pump = Pump(workspace)
    pump.label(2100, 2199, "Trip")
    pump.label(2500, 2600, "Rumour")
    pump.label(2990, 3200, "ignored")
    assert "Trip" in models.live_model(workspace, pump.plant).monitor.classes
    live_id, result = pump.plant.model_id, pump.run(horizon_s=120)
    trip, rumour = result["incidents"]
    assert (result["version"], result["withheld_events"]) == (None, True)
    assert (trip["called"], rumour["called"]) == ("unknown", None)
    assert -100 < trip["delay_s"] < 0
    assert [alert["outcome"] for alert in result["alerts"]] == ["caught", "ignored"]
    assert review.open_cards(workspace, pump.id) == []
    assert pump.plant.model_id == live_id


def test_a_named_event_survives_a_rerun_and_is_known_in_another_recording(workspace):
    pump = Pump(workspace)
    picks = [Pick(alert["event_id"]) for alert in pump.run()["alerts"]]
    review.give_verdict(workspace, "a", pump.id, picks, Description("Trip", "fault"))
    run_jobs(workspace)
    again = pump.run()
    assert (again["caught"], len(again["incidents"]), again["false_events"]) == (2, 2, 0)
    assert [event.id for event in events_of(workspace, pump.id)] == [pick.event_id for pick in picks]
    other = pump.run(recording_id=pump.add(pump_rows(1000, [(500, 700)], seed=5)))
    assert [(alert["label"], alert["outcome"]) for alert in other["alerts"]] == [("Trip", "false")]
    assert other["quiet_s"] == 1000


def test_a_second_export_of_the_same_time_is_not_unseen(workspace):
    pump = Pump(workspace)
    pump.label(2000, 2199, "Trip")
    result = pump.run(recording_id=pump.add(pump.block[1000:]))
    assert result["periods"][0] == {"start": START + 1000, "end": START + 1499, "name": "training"}
    assert [incident["called"] for incident in result["incidents"]] == ["unknown"]


def test_with_everything_labelled_half_of_the_normal_time_is_held_back(workspace):
    pump = Pump(workspace, pump_rows(4000, FAULTS[:1]), normal_rows=4000)
    pump.label(2000, 2199, "Trip")
    result = pump.run()
    assert (result["withheld_normal"], result["caught"], result["false_events"]) == (True, 1, 0)
    assert result["quiet_s"] == pytest.approx(1900 - 60, abs=2)


def test_a_files_own_labels_are_the_answers_under_the_users_names(workspace):
    block = pump_rows(4000, FAULTS)
    truth = block.values[:, 0].astype(object)
    truth[:], truth[2000:2200], truth[3000:3150] = "normal", "anomaly", "anomaly"
    pump = Pump(workspace, Block(block.times, block.values, truth))
    pump.label(2050, 2100, "Trip")
    found = [(each["name"], each["start"] - START, each["called"]) for each in pump.run()["incidents"]]
    assert found == [("Trip", 2000, "unknown"), ("anomaly", 3000, "unknown")]


@pytest.mark.parametrize(("normal_rows", "is_seen"), [(1500, False), (4000, True)])
def test_the_blind_spot_map_prefers_unseen_time(workspace, normal_rows, is_seen):
    pump = Pump(workspace, pump_rows(4000), normal_rows)
    result = pump.run(BLIND_SPOTS)
    assert (result["on_training_time"], result["tag_ids"]) == (is_seen, pump.plant.tag_ids)
    assert all(spot["bias"] for spot in result["spots"])


def test_nothing_starts_without_a_normal_stretch(workspace):
    with pytest.raises(InputError, match="as normal first"):
        Pump(workspace, normal_rows=0).run()


def labelled_by_the_file(rows, faults, name="leak"):
    block = pump_rows(rows, faults)
    truth = np.full(rows, "normal", object)
    for first, after in faults:
        truth[first:after] = name
    truth[-200:] = "ignore"
    return Block(block.times, block.values, truth)


def test_the_first_case_is_taught_for_the_test_alone(workspace):
    pump = Pump(workspace, labelled_by_the_file(4500, [*FAULTS, (3700, 3800)]))
    plain, taught = pump.run(), pump.run(teach_first=True)
    assert [each["called"] for each in plain["incidents"]] == ["unknown"] * 3
    assert taught["naming"] == [{"name": "leak", "cases": 2, "named": 2, "misnamed": 0, "out_of_place": 0}]
    assert catalogue(workspace, pump.id).named("leak") is None
    assert [event.id for event in events_of(workspace, pump.id)] == [a["event_id"] for a in plain["alerts"]]
    assert [job.result for job in backtests.runs(workspace, pump.id, pump.recording_id)] == [taught, plain]


def test_a_point_on_the_curve_is_what_that_budget_gives(workspace):
    block, rows = pump_rows(4000), np.arange(4000)
    block.values[:] = np.random.default_rng(0).normal(size=(4000, 3))
    block.values[:, 0] += 30 * np.sin(rows / 150)
    for number, first in enumerate(range(1700, 3900, 200)):  # steps within the limits, ever larger
        block.values[first : first + 20, 0] -= 6 * 1.2**number * np.sign(block.values[first, 0])
    pump = Pump(workspace, block)
    pump.run(horizon_s=30)
    backtests.compare_budgets(workspace, "a", pump.id, pump.recording_id)
    (job,) = run_jobs(workspace)
    result = backtests.latest(workspace, pump.id, pump.recording_id, BACKTEST).result
    strict, *_, loose = result["curve"]
    assert (job.error, result["horizon_s"], pump.plant.false_events_per_week) == (None, 30, 1)
    assert strict["alarmed"] < loose["alarmed"]
    plants.set_budget(workspace, "a", pump.id, loose["budget"])
    assert pump.run()["curve"] == [loose]


def test_a_result_of_the_first_release_is_not_compared(workspace):
    pump = Pump(workspace)
    pump.run()
    with workspace.store.write() as db:
        db.get(Job, backtests.latest(workspace, pump.id, pump.recording_id, BACKTEST).id).result = {
            "caught": 51
        }
    assert backtests.runs(workspace, pump.id, pump.recording_id) == []


def test_a_normal_label_can_spare_the_files_incidents_and_ends_at_a_row(workspace):
    pump = Pump(workspace, labelled_by_the_file(4000, [(700, 800), *FAULTS]), normal_rows=0)
    where, normal = (
        (pump.id, pump.recording_id, START, START + 1499.999),
        catalogue(workspace, pump.id).built_in("normal"),
    )
    review.label_range(workspace, "a", *where, normal.id, spare_incidents=True)
    run_jobs(workspace)
    assert [
        (start - START, end - START) for _, start, end in models.live_model(workspace, pump.plant).trained_on
    ] == [(0, 699), (800, 1499)]
    assert recordings.labels(workspace, pump.id, pump.recording_id)[0].end == START + 1499
    assert [each["start"] - START for each in pump.run()["incidents"]] == [2000, 3000]


def test_a_rerun_keeps_an_event_that_has_notes(workspace):
    pump = Pump(workspace)
    noted = pump.run()["alerts"][0]["event_id"]
    add_note(workspace, "a", noted, "That was the strainer.")
    recordings.set_stopped(workspace, "a", pump.id, pump.plant.tag_ids[0], 25.5)
    run_jobs(workspace)
    assert pump.run()["alerts"] == []
    assert [event.id for event in events_of(workspace, pump.id)] == [noted]


def test_the_report_says_what_was_missed_and_what_is_not_known(workspace):
    pump = Pump(workspace)
    pump.label(2000, 2199, "<b>Trip</b>")
    pump.label(3600, 3650, "Invisible")
    with by_hand(workspace) as service:
        client, path = create_app(service).server.test_client(), "/plants/1/backtest/1/report"
        assert "Run one first" in client.get(path).text
        pump.run()
        text = client.get(path).text
        assert "Of 2 known incidents, it would have caught 1 and missed 1." in text
        assert "would have raised 1 false event," in text and "rough extrapolation" in text
        assert "have not been mapped" in text and "have changed since" not in text
        assert "&lt;b&gt;Trip" in text and "<b>" not in text
        pump.run(BLIND_SPOTS)
        plants.set_budget(workspace, "a", pump.id, 3)
        text = client.get(path).text
        assert "<th>Freeze</th>" in text and text.count("have changed since") == 2
