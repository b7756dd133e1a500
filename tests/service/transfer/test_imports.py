import io
import os
from datetime import UTC, datetime

import numpy as np
import pytest
from sqlalchemy import func, select

from plantwatch import InputError
from plantwatch.core.service.configuring.plant_settings import edit_plant
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import run_job
from plantwatch.core.service.plants import plants
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.transfer import file_imports, imports, uploads
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Chunk, Plant, Recording
from support.exports import imported, previewed, rig_export, upload
from support.plants import run_jobs

SMALL = b"time,flow,level\n2026-03-14 08:00,1,10\n2026-03-14 08:01,2,20\n2026-03-14 08:02,3,30\n"


def stored(workspace, plant_id, recording_id):
    with workspace.store.read() as db:
        return samples.read(db, recording_id, db.get(Plant, plant_id).tag_ids)


def counts(workspace):
    with workspace.store.read() as db:
        return [db.scalar(select(func.count()).select_from(table)) for table in (Plant, Recording, Chunk)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "at least one file"),
        ([{"name": "a.csv"}], "at least one file"),
        ([{"name": "a.csv", "size": 0}], "a.csv is empty"),
        ([{"name": "a.csv", "size": 2**31 + 1}] * 2, "the limit is 4 GiB"),
        ([{"name": "a.csv", "size": 1}] * 1001, "Too many files"),
    ],
)
def test_an_upload_is_refused_before_anything_is_sent(workspace, files, message):
    with pytest.raises(InputError, match=message):
        uploads.announce(workspace, files)
    assert not list(workspace.folder("uploads").iterdir())


def test_a_tag_with_an_endless_name_is_refused(workspace):
    preview = previewed(workspace, {"a.csv": SMALL.replace(b"flow", b"f" * 10_000)})
    assert "10,000 characters. The most is 300" in str(preview.result["problem"])


def test_names_and_keys_never_become_paths(workspace):
    key = upload(workspace, {"..\\exports/../pump.csv": SMALL})
    found = uploads.find(workspace, key)
    assert found.names == ["pump.csv"]
    assert sorted(path.name for path in found.folder.iterdir()) == ["0", "files.json"]
    with pytest.raises(InputError):
        uploads.find(workspace, f"../uploads/{key}")


@pytest.mark.parametrize("options", [{}, {"zone": "Europe/Berlin"}, {"time_column": "", "period_s": 60}])
def test_the_import_stores_what_the_preview_read_without_reading_again(workspace, monkeypatch, options):
    text = b"time,flow,label\n2026-03-14 08:00,1,normal\n2026-03-14 08:01,Bad,\n2026-03-14 08:02,3,trip\n"
    preview = previewed(workspace, {"a.csv": text}, **options)
    monkeypatch.delattr(file_imports, "inspect_table")
    file_imports.start_import(workspace, "test", preview.id, "Rig")
    (job,) = run_jobs(workspace)
    block = stored(workspace, **job.result)
    np.testing.assert_array_equal(block.values[:, 0], [1, np.nan, 3])
    assert list(block.truth) == ["normal", None, "trip"]
    assert block.times[1] % 86_400 == {0: 28_860, 1: 25_260, 2: 60}[len(options)]


def test_going_back_to_an_earlier_preview_imports_with_its_options(workspace):
    earlier = previewed(workspace, {"a.csv": SMALL})
    file_imports.start_preview(workspace, "test", earlier.params["upload"], None, {"drop": ["level"]})
    run_jobs(workspace)
    file_imports.start_import(workspace, "test", earlier.id, "Rig")
    (job,) = run_jobs(workspace)
    assert stored(workspace, **job.result).values.shape == (3, 2)


def test_pieces_may_be_repeated_but_must_fit_and_be_complete(workspace):
    key = uploads.announce(workspace, [{"name": "a.csv", "size": len(SMALL)}])
    for _ in range(2):
        uploads.receive(workspace, key, 0, 0, io.BytesIO(SMALL[:30]))
    for number, offset, piece in ((0, 31, b"x"), (0, 30, SMALL), (1, 0, b"x")):
        with pytest.raises(InputError):
            uploads.receive(workspace, key, number, offset, io.BytesIO(piece))
    with pytest.raises(InputError, match="not arrived whole"), uploads.find(workspace, key).opened():
        pass
    uploads.receive(workspace, key, 0, 30, io.BytesIO(SMALL[30:]))
    with uploads.find(workspace, key).opened() as (file,):
        assert (file.name, file.read()) == ("a.csv", SMALL)


def test_a_forgotten_upload_is_removed(workspace):
    old = uploads.find(workspace, upload(workspace, {"a.csv": SMALL}))
    os.utime(old.folder, (0, 0))
    imports.discard_abandoned(workspace)
    assert not old.folder.exists()


def test_files_become_a_plant_with_their_values_and_truth(any_workspace):
    files = {"1.csv": rig_export("2020-03-09 10:00", 1), "2.csv": rig_export("2020-03-09 11:00", 2)}
    plant_id, recording_id = imported(any_workspace, files, zone="Europe/Berlin")
    plant, block = any_workspace.store.get(Plant, plant_id), stored(any_workspace, plant_id, recording_id)
    assert (plant.name, plant.period_s, plant.zone, len(plant.tags)) == ("Rig", 1, "Europe/Berlin", 8)
    assert block.times[0] == datetime(2020, 3, 9, 9, tzinfo=UTC).timestamp()
    assert block.values[0].tolist() == [
        float(cell) for cell in files["1.csv"].split(b"\n")[1].split(b";")[1:9]
    ]
    assert (len(block), list(block.truth).count("anomaly")) == (2200, 660)
    assert not list(any_workspace.folder("uploads").iterdir())


def test_a_preview_names_the_option_that_settles_it(workspace):
    files = {"a.csv": b"time,flow\n04/03/2026 08:00,1\n04/03/2026 08:01,2\n"}
    asking = previewed(workspace, files)
    assert (asking.result["option"], asking.result["choices"]) == ("day_first", [True, False])
    with pytest.raises(InputError, match="not been read"):
        file_imports.start_import(workspace, "test", asking.id, "Rig")
    assert previewed(workspace, files, day_first=True).result["start"].startswith("2026-03-04")


def test_a_file_without_times_is_counted_in_rows(workspace):
    files = {"a.csv": b"flow,level\n1.5,7\n0.5,9\n2.5,8\n"}
    assert previewed(workspace, files).result["findings"][0]["option"] == "period_s"
    plant_id, recording_id = imported(workspace, files, period_s=180)
    assert stored(workspace, plant_id, recording_id).times.tolist() == [0, 180, 360]
    assert not recordings.is_dated(recordings.get(workspace, plant_id, recording_id))


def test_a_further_recording_is_matched_by_name_in_the_plants_zone(workspace):
    plant_id, first = imported(workspace, {"a.csv": SMALL}, zone="Asia/Tokyo")
    files = {"b.csv": b"time,other,LEVEL\n2026-03-15 08:00,5,40\n2026-03-15 08:01,6,50\n"}
    said = " ".join(
        finding["message"] for finding in previewed(workspace, files, plant_id).result["findings"]
    )
    assert "'flow': not in the file" in said
    assert "'other': not tags" in said
    block = stored(workspace, *imported(workspace, files, plant_id))
    np.testing.assert_array_equal(block.values, [[np.nan, 40], [np.nan, 50]])
    assert block.times[0] - stored(workspace, plant_id, first).times[0] == 86400


def test_another_plants_file_is_refused(workspace):
    plant_id, _ = imported(workspace, {"a.csv": SMALL})
    problem = previewed(workspace, {"b.csv": rig_export("2020-03-09", 1)}, plant_id).result["problem"]
    assert "0 of the plant's 2 tags. It lacks 'flow', 'level', and has 'Accelerometer1RMS'" in problem


def test_a_taken_name_is_refused_and_a_double_click_imports_once(workspace):
    imported(workspace, {"a.csv": SMALL})
    preview = previewed(workspace, {"b.csv": SMALL})
    with pytest.raises(InputError, match="already a plant"):
        file_imports.start_import(workspace, "test", preview.id, " rig ")
    assert len({file_imports.start_import(workspace, "test", preview.id, name) for name in "AB"}) == 1


@pytest.fixture
def halfway(any_workspace, monkeypatch):
    """Starts an import of three transactions, and calls `happen` between the first two."""

    def start(happen, plant_id=None):
        preview = previewed(any_workspace, {"a.csv": rig_export("2020-03-09", 1, rows=5000)}, plant_id)
        job_id = file_imports.start_import(any_workspace, "test", preview.id, "Half")
        with monkeypatch.context() as patched:
            patched.setattr(imports, "CELLS_PER_WRITE", 1)
            patched.setattr(imports, "_pause", lambda: happen(job_id))
            return run_job(any_workspace, job_id)

    return start


@pytest.mark.parametrize("is_new", [True, False])
def test_a_cancelled_import_leaves_nothing(any_workspace, halfway, is_new):
    plant_id = None if is_new else imported(any_workspace, {"a.csv": rig_export("2020-01-01", 1)})[0]
    before = counts(any_workspace)

    def cancel(job_id):  # which could not be written if the import held the lock
        imports.discard_abandoned(any_workspace)
        assert counts(any_workspace)[2] == before[2] + 1
        assert len(plants.recordings(any_workspace, plant_id or 1)) == before[1]
        jobs.cancel(any_workspace, "test", job_id)

    assert halfway(cancel, plant_id).state == "cancelled"
    imports.discard_abandoned(any_workspace)
    assert counts(any_workspace) == before


def test_an_interrupted_import_starts_over(any_workspace, halfway):
    def die(_job_id):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        halfway(die)
    (job,) = run_jobs(any_workspace)
    assert counts(any_workspace) == [1, 1, 3]
    assert len(stored(any_workspace, **job.result)) == 5000


def test_a_file_with_a_zone_joins_a_plant_without_one_on_the_plants_own_clock(workspace):
    plant_id, first = imported(workspace, {"first.csv": SMALL})
    zoned = {"zoned.csv": b"time,flow,level\n2026-03-14 08:00+01:00,1,10\n2026-03-14 08:01+01:00,2,20\n"}
    assert previewed(workspace, zoned, plant_id).result["option"] == "zone"
    _, second = imported(workspace, zoned, plant_id, zone="Europe/Berlin")
    assert list(stored(workspace, plant_id, second).times) == list(
        stored(workspace, plant_id, first).times[:2]
    )


def test_file_time_can_be_chosen_again(workspace):
    plant_id, _ = imported(workspace, {"first.csv": SMALL})
    for zone, kept in (("Europe/Berlin", "Europe/Berlin"), (None, "Europe/Berlin"), ("file", None)):
        edit_plant(workspace, "ann", plant_id, "Rig", zone)
        assert workspace.store.get(Plant, plant_id).zone == kept
