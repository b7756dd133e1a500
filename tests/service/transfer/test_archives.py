import io
import json
import random
import tracemalloc
from random import Random
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from sqlalchemy import select, update

from plantwatch import InputError
from plantwatch.core.learning.files import HEADER
from plantwatch.core.samples import Block
from plantwatch.core.service.configuring import connections, tags
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import classes
from plantwatch.core.service.plants.classes import Catalogue, Description
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.plants.plants import all_plants, recordings
from plantwatch.core.service.recordings.recordings import set_stopped
from plantwatch.core.service.review import class_editing, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.site.backup import backup
from plantwatch.core.service.transfer import archive_reading, checksums, plant_imports
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.service.transfer.archive_format import MANIFEST
from plantwatch.core.service.transfer.foreground import finish, finish_training
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Chunk, Plant, Recording
from support.files import FIRST, members, repacked
from support.plants import START, Clock, add_pump, advance, by_hand, events_of, pump_rows, run_jobs

PASSWORD = "hunter2-of-the-plant"


def story(workspace, plant_id):
    """All that a user can see of a plant, with names in place of ids."""
    plant = workspace.store.get(Plant, plant_id)
    with workspace.store.read() as db:
        known, own = Catalogue(db, plant_id), tags.all_tags(db, plant_id)
        tag_names = {tag.id: tag.name for tag in own}
        files = {recording.id: recording.name for recording in recordings(workspace, plant_id)}
        blocks = [samples.read(db, recording_id, list(tag_names)) for recording_id in files]
        labels = standing_spans(db, plant_id)
    model = models.live_model(workspace, plant)
    return {
        "plant": (plant.period_s, plant.zone, tag_names[plant.stopped_tag_id], plant.stopped_below),
        "loops": [(tag_names[loop["pv"]], tag_names[loop["op"]], loop["sp"]) for loop in plant.loops],
        "tags": [(tag.name, tag.unit, tag.address, tag.dropped) for tag in own],
        "samples": [(b.times.tolist(), b.values.tobytes(), list(b.truth)) for b in blocks],
        "classes": [(state.name, state.kind, known.name(state.id)) for state in known.by_id.values()],
        "labels": [(files[s.recording_id], s.start, s.end, known.name(s.class_id)) for s in labels],
        "verdicts": [
            (v.actor, v.undone, known.name(v.class_id)) for v in review.recent_verdicts(workspace, plant_id)
        ],
        "events": [
            (e.start, e.end, known.name(e.named_id), [tag_names[item["tag_id"]] for item in e.evidence])
            for e in events_of(workspace, plant_id)
        ],
        "cards": [len(events) for _, events in review.open_cards(workspace, plant_id)],
        "versions": [version.version for version in models.versions(workspace, plant_id)],
        "model": (
            model.version,
            [tag_names[tag_id] for tag_id in model.tag_ids],
            {name: known.name(class_id) for name, class_id in model.class_ids.items()},
            [(files[recording_id], *span) for recording_id, *span in model.trained_on],
        ),
    }


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The archive of a plant that has some of everything, and that plant's story."""
    folder = tmp_path_factory.mktemp("exported")
    with Workspace(folder / "workspace", Clock()) as workspace:
        block = pump_rows(2400, [(800, 900), (1500, 1600)])
        block.values[2000, 1] = np.nan
        truth = np.array(["normal"] * 800 + ["low"] * 100 + [None] * 1500, object)
        plant_id, recording_id = add_pump(workspace, Block(block.times, block.values, truth), normal_rows=600)
        with by_hand(workspace) as service:
            advance(service, service.monitoring.start_replay(plant_id, recording_id), 2400)
        first = Pick(events_of(workspace, plant_id)[0].id)
        review.give_verdict(workspace, "ann", plant_id, [first], Description("low flow", "fault"))
        span = recording_id, START + 2100, START + 2200
        slip = review.label_range(workspace, "bob", plant_id, *span, Description("slip", "attack"))
        review.undo(workspace, "bob", plant_id, slip)
        known = classes.catalogue(workspace, plant_id)
        class_editing.merge_classes(
            workspace, "ann", plant_id, known.named("slip").id, known.named("low flow").id
        )
        flow, pressure, current = workspace.store.get(Plant, plant_id).tag_ids
        tags.set_dropped(workspace, "ann", plant_id, [pressure], True)
        set_stopped(workspace, "ann", plant_id, current, 0.5)
        run_jobs(workspace)
        with workspace.store.write() as db:
            plant = db.get(Plant, plant_id)
            plant.loops = [{"name": "Flow", "pv": flow, "op": current, "sp": None}]
            plant.source = {
                "kind": "mqtt",
                "url": "mqtt://127.0.0.1:1",
                "username": "ann",
                "allow_unencrypted": True,
            }
            plant.secrets = {"password": PASSWORD}
            for tag in plant.tags:
                tag.address = f"pump/{tag.name}"
        export_plant(workspace, "ann", plant_id, folder / "pump.zip")
        return folder / "pump.zip", story(workspace, plant_id)


def imported(workspace, path):
    return finish(workspace, plant_imports.start_archive(workspace, "cy", path))["plant_id"]


def packed(path, contents, method=ZIP_DEFLATED):
    """With checksums that fit, as a program that writes wrong archives would make them."""
    with ZipFile(path, "w", method) as archive:
        packer = checksums.Packer(archive)
        for name, content in contents.items():
            if name != checksums.LIST:
                packer.add(name, [content.encode() if isinstance(content, str) else content])
        packer.finish()
    return path


def assert_refused(workspace, path, cause):
    with pytest.raises(InputError, match=cause):
        imported(workspace, path)
    with workspace.store.read() as db:
        assert [db.scalar(select(table.id)) for table in (Plant, Recording, Chunk)] == [None] * 3
    assert list(workspace.folder("models").iterdir()) == []


def test_a_plant_arrives_whole_under_new_ids(exported, any_workspace, tmp_path):
    path, original = exported
    assert original["cards"] == [1]
    add_pump(any_workspace, pump_rows(300), normal_rows=300)  # takes the name, and the first ids
    plant_id = imported(any_workspace, path)
    assert any_workspace.store.get(Plant, plant_id).name == "Pump (2)"
    assert story(any_workspace, plant_id) == original
    export_plant(any_workspace, "cy", plant_id, tmp_path / "again.zip")
    assert story(any_workspace, imported(any_workspace, tmp_path / "again.zip")) == original


def test_an_events_mode_is_archived_under_the_key_of_the_first_format(exported):
    events = json.loads(members(exported[0])[MANIFEST])["events"]
    assert {(event["origin"], "mode" in event) for event in events} == {("replay", False)}


def test_no_password_leaves_and_an_imported_source_stays_off(exported, workspace):
    assert not any(PASSWORD.encode() in content for content in members(exported[0]).values())
    plant = workspace.store.get(Plant, imported(workspace, exported[0]))
    with by_hand(workspace) as service, workspace.store.read() as db:
        assert (plant.source, plant.secrets, service.monitoring.streams) == (None, None, {})
        saved = connections.saved_settings(db, plant)
    assert saved["url"] == "mqtt://127.0.0.1:1"
    assert "allow_unencrypted" not in saved


def test_a_plant_whose_model_file_was_lost_is_trained_again(workspace, tmp_path):
    plant_id, _ = add_pump(workspace, pump_rows(300), normal_rows=300)
    next(workspace.folder("models").iterdir()).unlink()
    export_plant(workspace, "ann", plant_id, tmp_path / "pump.zip")
    finish_training(workspace, copy_id := imported(workspace, tmp_path / "pump.zip"))
    assert models.live_model(workspace, workspace.store.get(Plant, copy_id)).version == 1


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (["format"], 99, "newer Plantwatch"),
        (["plant", "period_s"], 0, "damaged: plant.period_s"),
        (["plant", "zone"], "Mars/Base", "not a time zone"),
        (["plant", "demo"], "../two-tank", "demo plant"),
        (["source", "certificate"], "junk", "source's settings are wrong"),
        (["labels", 0, "class_id"], 999, "record that it does not hold"),
        (["events", 0, "start"], 1e300, "damaged: events.0.start"),
        (["classes", 3, "merged_into"], 5, "circle"),
        (["classes", 0, "name"], "fine", "built-in classes"),
        (["tags", 1, "name"], "flow", "already a tag"),
        (["tags", 1, "id"], 1, "one id"),
        (["models", 0, "tag_ids"], [1], "does not fit"),
    ],
)
def test_a_wrong_manifest_is_refused(exported, workspace, tmp_path, place, value, cause):
    contents = members(exported[0])
    manifest = part = json.loads(contents[MANIFEST])
    for step in place[:-1]:
        part = part[step]
    part[place[-1]] = value
    assert_refused(workspace, packed(tmp_path / "x.zip", contents | {MANIFEST: json.dumps(manifest)}), cause)


def test_damaged_and_foreign_files_are_refused(exported, workspace, tmp_path, monkeypatch):
    contents, path = members(exported[0]), tmp_path / "x.zip"
    rows = contents["samples/1"]
    for change, cause in (
        ({MANIFEST: b"\xff{"}, "not JSON"),
        ({"samples/1": rows[:-8]}, "wrong length"),
        ({"samples/1": rows[32:] + rows[:32]}, "do not rise"),
        ({"models/1.npz": b"junk"}, "model 1 is not a Plantwatch model"),
    ):
        assert_refused(workspace, packed(path, contents | change), cause)
    assert_refused(workspace, packed(path, {MANIFEST: contents[MANIFEST]}), "is missing")
    assert_refused(workspace, packed(path, {"notes.txt": "hello"}), "not a plant archive")
    backup(workspace, path)
    assert_refused(workspace, path, "plantwatch restore")
    path.write_bytes(exported[0].read_bytes()[:-100])
    assert_refused(workspace, path, "damaged or incomplete")
    monkeypatch.setattr(archive_reading, "MOST_JSON_BYTES", 1000)
    assert_refused(workspace, exported[0], "too large")
    with pytest.raises(InputError, match="too large"), exported[0].open("rb") as file:
        archive_reading.opened_zip(file, "pump.zip", tmp_path, most_bytes=1000).__enter__()


def test_rows_that_were_cut_or_changed_in_a_sound_zip_are_noticed(exported, workspace, tmp_path):
    rows = members(exported[0])["samples/1"]
    for change, cause in (
        ({"samples/1": rows[: -500 * 32]}, "samples/1 does not match its checksum"),
        ({"samples/1": rows[:8] + bytes(8) + rows[16:]}, "samples/1 does not match its checksum"),
        ({"truth/1": None}, "truth/1 is missing"),
        ({checksums.LIST: None}, "SHA256SUMS is missing"),
    ):
        assert_refused(workspace, repacked(exported[0], tmp_path / "x.zip", change), cause)
    cut = {"samples/1": members(FIRST / "plant.zip")["samples/1"][: -500 * 32]}
    assert_refused(
        workspace, repacked(FIRST / "plant.zip", tmp_path / "x.zip", cut), "ends before its events"
    )


@pytest.mark.parametrize("filler", [b" " * 3, b"{},"])
def test_a_small_archive_cannot_fill_the_memory(workspace, tmp_path, filler):
    path = packed(tmp_path / "x.zip", {MANIFEST: b'{"events":[' + filler * 10_000_000 + b"{}]}"})
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="too large"), ZipFile(path) as archive:
            archive_reading.read_manifest(archive, "x.zip")
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
    assert_refused(workspace, packed(path, {MANIFEST: b"[" + b"[]," * 3_000_000 + b"0]"}), "too large")
    assert_refused(workspace, packed(path, {MANIFEST: b"{}"}, ZIP_BZIP2), "plain zip")


@pytest.mark.parametrize("filler", [b" " * 60, b"1.5," * 5, b"[[[[]]]],", b'{"id":1}'])
def test_padding_lets_no_manifest_take_far_more_memory_than_its_archive(tmp_path, filler):
    noise = Random(0).randbytes(400_000).hex().encode()
    text = '{"😀":"'.encode() + noise + b'","events":[' + filler * 500_000 + b"0]}"
    path = packed(tmp_path / "x.zip", {MANIFEST: text})
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="too large"), ZipFile(path) as archive:
            archive_reading.read_manifest(archive, "x.zip")
        assert tracemalloc.get_traced_memory()[1] < 70 * path.stat().st_size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("save", "name", "filler"),
    [(np.savez, HEADER, b"{},"), (np.savez, "big", bytes(9)), (np.savez_compressed, "big", bytes(9))],
)
def test_a_small_model_in_an_archive_cannot_fill_the_memory(workspace, tmp_path, save, name, filler):
    save(model := io.BytesIO(), **{name: np.frombuffer(filler * 2_000_000, np.uint8)})
    path = repacked(FIRST / "plant.zip", tmp_path / "x.zip", {"models/1.npz": model.getvalue()})
    assert_refused(workspace, path, "model 1 would take far more memory")


def test_an_overlong_name_of_a_tag_is_shortened(exported, workspace, tmp_path):
    contents = members(exported[0])
    manifest = json.loads(contents[MANIFEST])
    for tag in manifest["tags"]:
        tag["name"] = "x" * 10_000 + tag["name"]
    plant_id = imported(workspace, packed(tmp_path / "x.zip", contents | {MANIFEST: json.dumps(manifest)}))
    names = {tag.name for tag in tags.find_tags(workspace, plant_id)}
    assert len(names) == 3 and max(map(len, names)) <= tags.LONGEST_NAME


def test_damaged_samples_are_not_exported(workspace, tmp_path):
    plant_id, _ = add_pump(workspace, pump_rows(5000))
    export_plant(workspace, "ann", plant_id, path := tmp_path / "pump.zip")
    good = path.read_bytes()
    with workspace.store.write() as db:
        data = db.get(Chunk, 2).data
        db.execute(update(Chunk).where(Chunk.id == 2).values(data=data[:8] + bytes(8) + data[16:]))
    with pytest.raises(InputError, match=r"2,048 stored rows of recording 1, from 2027-01-15 08:34:08 UTC"):
        export_plant(workspace, "ann", plant_id, path)
    assert path.read_bytes() == good


def test_a_flipped_byte_never_gives_another_plant(exported, workspace, tmp_path):
    whole, chance, refused = exported[0].read_bytes(), random.Random(0), 0
    for at in [*chance.sample(range(len(whole)), 4), *chance.sample(range(len(whole) - 400, len(whole)), 10)]:
        (tmp_path / "x.zip").write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        before = len(all_plants(workspace))
        try:
            assert story(workspace, imported(workspace, tmp_path / "x.zip")) == exported[1]
        except InputError as error:
            refused += 1
            assert "x.zip" in str(error)
            assert len(all_plants(workspace)) == before
    assert refused >= 4
