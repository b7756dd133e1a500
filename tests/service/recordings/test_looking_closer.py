"""Searching a plant's history, its novelty, comparing periods, and lists of known incidents."""

import numpy as np
import pytest

from plantwatch import InputError, NeedsConfirmation
from plantwatch.components.shared.spikes import bounds, keep_spikes_out
from plantwatch.components.shared.trends import Trend, trends
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.service.recordings import (
    known_incidents,
    novelty,
    novelty_job,
    recordings,
    relevance,
    similar,
    similar_job,
)
from plantwatch.core.service.reports.past_events import past_verdicts
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant
from support.plants import START, add_pump, events_of, pump_rows, run_jobs

FAULTS = [(2000, 2060), (2970, 3030), (4000, 4060)]


def pump(workspace, block=None, **options):
    plant_id, recording_id = add_pump(workspace, block or pump_rows(5000, FAULTS), **options)
    return workspace.store.get(Plant, plant_id), recordings.get(workspace, plant_id, recording_id)


def add_rows(workspace, plant, block, recording_id=None):
    with workspace.store.write() as db:
        recording_id = recording_id or add_recording(db, plant.id, "Later", "file").id
        samples.append(db, recording_id, plant.tag_ids, block)
    return recordings.get(workspace, plant.id, recording_id)


def search(workspace, plant, sought):
    job_id = similar.start(workspace, "test", plant, sought)
    assert not any(job.error for job in run_jobs(workspace))
    return similar.result(workspace, plant, job_id)


def test_every_recording_is_searched_and_no_match_is_lost_between_pieces(any_workspace, monkeypatch):
    monkeypatch.setattr(similar_job, "PIECE_VALUES", 3000)
    plant, first = pump(any_workspace)
    later = add_rows(any_workspace, plant, pump_rows(800, [(300, 360)], seed=1))
    alike = search(any_workspace, plant, TimeRange(first.id, START + 1999.5, START + 2059))
    own, *matches = alike.found
    assert (own.where, own.score) == ((first.id, START + 2000, START + 2059), None)
    close = {(each.recording.id, each.where.start - START) for each in matches if each.score > 0.6}
    assert close == {(first.id, 2970), (first.id, 4000), (later.id, 300)}
    assert (alike.weights[0][0].name, alike.searched_rows, len(matches)) == ("flow", 5800, similar.MATCHES)
    with pytest.raises(InputError, match="no samples in that range"):
        similar.start(any_workspace, "test", plant, TimeRange(first.id, 1, 2))


def test_ticked_matches_get_one_verdict_through_the_guard(workspace):
    plant, recording = pump(workspace, normal_rows=1500)
    jobs.submit(workspace, "test", "backtest", "Backtest", plant.id, recording_id=recording.id)
    run_jobs(workspace)
    later = add_rows(workspace, plant, pump_rows(800, [(300, 360)], seed=1))
    sought = similar.onset_of(workspace, plant, events_of(workspace, plant.id)[0].id)

    def ticked():
        cases = search(workspace, plant, sought).found[:4]
        return cases, [Pick(c.event.id, c.event.verdict_id) if c.event else c.where for c in cases]

    cases, picks = ticked()
    assert [case.recording.id for case in cases if not case.event] == [later.id]
    verdict_id = similar.label(workspace, "test", plant.id, picks, Description("Low flow", "fault"))
    assert review.open_cards(workspace, plant.id) == []
    assert [job.kind for job in run_jobs(workspace)] == ["train"]
    known, (cases, picks) = catalogue(workspace, plant.id), ticked()
    assert {known.name(case.class_id) for case in cases} == {"Low flow"}
    with pytest.raises(NeedsConfirmation, match="Low flow"):
        similar.label(workspace, "test", plant.id, [cases[-1].where], known.built_in("normal").id)
    _, strange = pump(workspace, pump_rows(50), name="Other")
    with pytest.raises(InputError, match="no such recording"):
        similar.label(
            workspace, "test", plant.id, [TimeRange(strange.id, START, START + 9)], cases[0].class_id
        )
    review.undo(workspace, "test", plant.id, verdict_id)
    assert {case.class_id for case in ticked()[0]} == {None}


def scored(workspace, plant, recording, **options):
    novelty.keep_up(workspace, "test", plant, recording, **options)
    assert not any(job.error for job in run_jobs(workspace))
    return novelty.trend(workspace, plant, recording, *recordings.extent(recording))


def test_the_novelty_of_a_long_file_is_worked_out_on_request_and_once(workspace, monkeypatch):
    monkeypatch.setattr(novelty, "UNASKED_VALUES", 1000)
    monkeypatch.setattr(novelty_job, "MOST_POINTS", 2000)
    plant, recording = pump(workspace, normal_rows=1500)
    assert scored(workspace, plant, recording) is None
    trend = scored(workspace, plant, recording, asked=True)
    assert trend.points.between(START + 2010, START + 2040).values.min() > 1
    assert np.median(trend.points.between(START + 1500, START + 1900).values) < 1
    assert [start - START for start, _, _ in trend.events] == pytest.approx([2000, 2970, 4000], abs=5)
    assert novelty.keep_up(workspace, "test", plant, recording, asked=True) is None
    assert events_of(workspace, plant.id) == []


def test_a_glance_at_the_end_of_a_file_names_the_tag_that_is_off(workspace):
    plant, recording = pump(workspace, pump_rows(900, [(870, 900)]), normal_rows=700)
    assert novelty.last_glance(workspace, plant) is None
    scored(workspace, plant, recording)
    seen, name = novelty.last_glance(workspace, plant)
    assert (name, seen.span_s, seen.tag_id) == ("Export", 300, plant.tag_ids[0])
    assert seen.value < seen.low < 30 < seen.high
    assert np.median(seen.novelty) < 1 < seen.novelty[-1]


def test_a_growing_recording_is_taken_up_where_it_was_left(workspace):
    block = pump_rows(1100, [(880, 940)])
    plant, recording = pump(workspace, block[:900], kind="live", normal_rows=700)
    assert len(scored(workspace, plant, recording).points) == 900
    grown = add_rows(workspace, plant, block[900:], recording.id)
    continued = scored(workspace, plant, grown).points
    workspace.cache.clear()
    assert len(continued) == 1100
    np.testing.assert_allclose(continued.values, scored(workspace, plant, grown).points.values, atol=2e-3)


def test_tags_are_ranked_by_a_lasting_difference_and_not_by_a_spike(workspace):
    block = pump_rows(9000)
    block.values[5000:8000, 2] += 1
    block.values[5500, 0], block.values[5000:, 1] = 1e6, np.nan
    plant, recording = pump(workspace, block)
    period = TimeRange(recording.id, START + 5000, START + 7999)
    other = relevance.neighbour(plant, recording, period)
    assert other == (recording.id, START + 2000, START + 4999)
    ranked = relevance.compare(workspace, plant, period, other).differences
    assert [each.tag.name for each in ranked] == ["current", "flow", "pressure"]
    assert [each.size for each in ranked] == pytest.approx([1 / 0.206, 0, np.nan], abs=0.3, nan_ok=True)
    assert relevance.standing_out(workspace, plant, recording, *period[1:])[-1].name == "pressure"
    assert [tag.name for tag in relevance.named(plant.tags, "RE ss, current")] == ["current", "pressure"]
    whole = TimeRange(recording.id, *recordings.extent(recording))
    with pytest.raises(InputError, match="no samples in the other period"):
        relevance.compare(workspace, plant, whole, relevance.neighbour(plant, recording, whole))


def test_a_spike_leaves_the_scale_and_a_fault_does_not():
    values = np.random.default_rng(0).normal(size=1000)
    assert bounds([values]) is None
    values[100:120] += 50
    assert bounds([values]) is None
    values[[500, 700]] = -9999, 9999
    low, high = bounds([values])
    assert -50 < low < -3 and 52 < high < 100
    keep_spikes_out(drawn := trends(np.arange(1000.0), [Trend("flow", "", values, normal=(-90, -80))], None))
    assert drawn["layout"]["yaxis"]["range"] == [-92.5, high]


def test_a_list_of_incidents_becomes_labels_once(workspace):
    plant, recording = pump(workspace, normal_rows=1500)
    listed = b"start,end,name\n2027-01-15 08:33:20,2027-01-15 08:34:19,Trip\n2020-01-01,2020-01-02,Old\n"
    listed += b"2027-01-15 09:06:40,2027-01-15 23:00,trip\n"
    placed = known_incidents.place(workspace, plant.id, recording.id, listed)
    known_incidents.label(workspace, "test", plant.id, "list.csv", placed)
    known, spans = catalogue(workspace, plant.id), recordings.labels(workspace, plant.id, recording.id)[1:]
    assert [(known.name(s.class_id), s.start - START, s.end - START) for s in spans] == [
        ("Trip", 2000, 2059),
        ("Trip", 4000, 4999),
    ]
    with workspace.store.read() as db:
        assert past_verdicts(db, plant.id, 0, workspace.clock())[-1].detail == "Trip from list.csv"
    again = known_incidents.place(workspace, plant.id, recording.id, listed)
    assert [each.left_out for each in again if not each.places] == [
        "labelled already",
        "no data",
        "labelled already",
    ]
    by_rows = known_incidents.place(workspace, plant.id, recording.id, b"start,end,name\n2001,2060,normal\n")
    with pytest.raises(NeedsConfirmation, match="Trip"):
        known_incidents.label(workspace, "test", plant.id, "list.csv", by_rows)
