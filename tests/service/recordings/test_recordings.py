import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError
from plantwatch.core.positions import read_range
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.labels import LabelSpan, flattened, paint
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review import review
from plantwatch.core.service.review.teaching import WITHDRAWN
from plantwatch.core.store.schema import Plant
from support.exports import imported, rig_export
from support.plants import START, add_pump, pump_rows, run_jobs


def test_a_sweep_keeps_peaks_gaps_and_stops_in_few_points(workspace):
    block = pump_rows(200_000)
    block.values[77_777, 0], block.values[150_000:160_000, 2] = 99, 0
    plant_id, recording_id = add_pump(workspace, block[np.r_[:100_001, 120_000:200_000]])
    tag_ids = workspace.store.get(Plant, plant_id).tag_ids
    recordings.set_stopped(workspace, "test", plant_id, tag_ids[2], 1)
    plant = workspace.store.get(Plant, plant_id)

    whole = recordings.sweep(workspace, plant, recording_id, tag_ids[:1], START, START + 200_000)
    assert len(whole.times) <= 2 * recordings.BINS + 1
    assert np.nanmax(whole.values) == 99
    assert whole.times[np.isnan(whole.values[:, 0])] - START == pytest.approx([100_000], abs=300)
    (stop,) = whole.stops
    assert [stop.start - START, stop.end - START] == pytest.approx([150_000, 160_000], abs=400)

    near = recordings.sweep(workspace, plant, recording_id, tag_ids, START + 77_700, START + 77_799)
    np.testing.assert_array_equal(near.values, block.values[77_700:77_800])
    in_gap = recordings.sweep(workspace, plant, recording_id, tag_ids, START + 105_000, START + 106_000)
    assert not len(in_gap.times)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 10), st.integers(1, 3)), max_size=6))
@settings(derandomize=True, max_examples=60)
def test_flattened_labels_say_the_same_without_overlapping(drawn):
    spans = [LabelSpan(1, START + start, START + start + length, state) for start, length, state in drawn]
    flat, times = flattened(spans), START + np.arange(0, 42, 0.5)
    for order in (flat, flat[::-1]):
        np.testing.assert_array_equal(paint(times, order), paint(times, spans))


def test_rows_are_counted_across_chunks_and_gaps(any_workspace):
    plant_id, recording_id = add_pump(any_workspace, pump_rows(6000)[np.r_[:100, 1000:6000]])
    where = any_workspace.store.get(Plant, plant_id), recordings.get(any_workspace, plant_id, recording_id)
    assert recordings.typed_range(any_workspace, *where, "1", "2,049") == (START, START + 2948)
    assert recordings.typed_range(any_workspace, *where, "2048", "5100") == (START + 2947, START + 5999)


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("2026-03-14", "2026-03-14", 24),
        ("2026-03-29", "2026-03-29", 23),
        (" 2026-10-25 02:30", "2026-10-25T02:30+01:00", 1),
    ],
)
def test_typed_times_are_in_the_plants_zone(start, end, hours):
    first, last = read_range(start, end, "Europe/Berlin", 10, float)
    assert last - first == pytest.approx(hours * 3600, abs=1e-3)


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("", "5", "Say where"),
        ("0", "5", "no row 0"),
        ("5", "2", "before it ends"),
        ("3/4/26", "5", "neither"),
    ],
)
def test_a_bad_range_says_why(start, end, message):
    with pytest.raises(InputError, match=message):
        read_range(start, end, None, 10, float)


def test_a_files_labels_are_taken_over_and_can_be_undone(any_workspace):
    plant_id, recording_id = imported(any_workspace, {"1.csv": rig_export("2020-03-09", 1)})
    assert recordings.labels(any_workspace, plant_id, recording_id) == []
    assert recordings.adopt_truth(any_workspace, "test", plant_id, recording_id) == ["normal", "anomaly"]
    spans, known = (
        recordings.labels(any_workspace, plant_id, recording_id),
        catalogue(any_workspace, plant_id),
    )
    taken = [(known.name(span.class_id), span.end - span.start + 1) for span in spans]
    assert taken == [("normal", 570), ("normal", 200), ("anomaly", 330)]
    assert [(job.kind, job.error) for job in run_jobs(any_workspace)] == [("train", None)]
    review.undo(any_workspace, "test", plant_id, spans[-1].verdict_id)
    assert recordings.labels(any_workspace, plant_id, recording_id) == spans[:2]


def test_only_an_imported_file_of_that_plant_is_removed(any_workspace):
    plant_id, recording_id = add_pump(any_workspace, pump_rows(600), normal_rows=500)
    live = add_pump(any_workspace, pump_rows(10), "Other", "live")
    for wrong in (live, (live[0], recording_id)):
        with pytest.raises(InputError):
            recordings.remove(any_workspace, "test", *wrong)
    recordings.remove(any_workspace, "test", plant_id, recording_id, [WITHDRAWN])
    assert plants.recordings(any_workspace, plant_id) == []
    assert len(plants.recordings(any_workspace, live[0])) == 1
