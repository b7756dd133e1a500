import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch import InputError
from plantwatch.cli import plantwatch
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.plants.plants import all_plants, recordings
from plantwatch.core.service.transfer import plant_imports, uploads
from plantwatch.core.service.transfer.foreground import finish
from plantwatch.core.sources.certificates import read_certificates
from support.browser import running_service
from support.datasets import write_skab, write_tep, zipped
from support.opcua_server import LOGIN, OpcUaServer, address
from support.plants import add_pump, advance, by_hand, pump_rows


@pytest.fixture
def plant(workspace):
    def run(*arguments, **options):
        line = ["plant", *map(str, arguments), "--workspace", str(workspace.path)]
        result = CliRunner().invoke(plantwatch, line, catch_exceptions=False, **options)
        assert result.exit_code == 0, result.output
        return result.output

    return run


def labelled(workspace, plant_id):
    """Each label's recording, class and number of periods."""
    names = {recording.id: recording.name for recording in recordings(workspace, plant_id)}
    period_s = next(plant.period_s for plant in all_plants(workspace) if plant.id == plant_id)
    with workspace.store.read() as db:
        known = Catalogue(db, plant_id)
        return [
            (names[span.recording_id], known.name(span.class_id), 1 + (span.end - span.start) / period_s)
            for span in standing_spans(db, plant_id)
        ]


def uploaded(workspace, path):
    key = uploads.announce(workspace, [{"name": path.name, "size": path.stat().st_size}])
    with path.open("rb") as file:
        uploads.receive(workspace, key, 0, 0, file)
    return plant_imports.start_upload(workspace, "ann", key)


def test_adding_a_plant_names_the_flag_it_needs_and_what_it_left_out(plant, tmp_path):
    (path := tmp_path / "pump.csv").write_text("time,flow\n04/03/2026 08:00,1.5\n04/03/2026 08:01,Bad\n")
    with pytest.raises(InputError, match="Use --day-first"):
        plant("add", "Pump", path)
    assert "read as missing: 'Bad'" in plant("add", "Pump", path, "--day-first")


def test_a_plant_from_files_to_removal(plant, workspace, tmp_path):
    times = pd.date_range("2026-03-01", periods=300, freq="s", name="time")
    pd.DataFrame(pump_rows(300).values, times, ["flow", "pressure", "current"]).to_csv(tmp_path / "pump.csv")
    assert "3 tags, 300 rows at 1 s" in plant("add", "Pump", tmp_path / "pump.csv", "--zone", "Asia/Tokyo")
    plant("edit", "pump", "--name", "Feed pump", "--retention-days", 30)
    assert plant("tag", 1, "flow", "--rename", "FT-1", "--unit", "m3/h") == "FT-1 | m3/h\n"
    plant("tag", 1, "current", "--drop")
    plant("export", 1, tmp_path / "pump.zip")
    with pytest.raises(InputError, match="--overwrite"):
        plant("export", 1, tmp_path / "pump.zip")
    plant("import", tmp_path / "pump.zip", "--name", "Copy")
    with pytest.raises(InputError, match="Nothing was removed"):
        plant("remove", 1, input="Copy\n")
    plant("remove", 1, input="Feed pump\n")
    assert plant("list") == "2 | Copy | 2 tags, 300 rows at 1 s | no model | no live source\n"
    assert plant("tag", "Copy") == "FT-1 | m3/h\npressure\ncurrent | dropped\n"
    assert [(copy.zone, copy.retention_days) for copy in all_plants(workspace)] == [("Asia/Tokyo", 30)]


def test_a_role_is_shown_as_recognised_until_one_is_given(plant, workspace):
    block = pump_rows(800)
    block.values[:, 2] = (block.values[:, 2] ** 4).cumsum()
    add_pump(workspace, block, normal_rows=800)
    assert plant("tag", 1, "current") == "current | A | counter (recognised)\n"
    assert plant("tag", 1, "current", "--role", "recorded") == "current | A | recorded\n"
    assert plant("tag", 1, "current", "--role", "automatic") == "current | A | counter (recognised)\n"


def test_connecting_needs_the_servers_fingerprint(plant, workspace):
    with OpcUaServer() as server:
        fingerprint = read_certificates(server.certificate)[0].fingerprint
        line = "connect", "Tank", server.url, "--user", LOGIN[0], "--under", address("Plant")
        password = {"PLANTWATCH_SOURCE_PASSWORD": LOGIN[1]}
        with pytest.raises(InputError, match=fingerprint):
            plant(*line, "--pin", "00", env=password)
        assert server.logins == []
        assert f"{address('Level')} | Level | 0.5 | m" in plant(
            *line, "--pin", fingerprint, "--list", env=password
        )
        assert "3 tags" in plant(*line, "--pin", fingerprint, env=password)
    plant("disconnect", "Tank")
    assert all_plants(workspace)[0].source is None


def test_that_was_normal(plant, workspace):
    plant_id, _ = add_pump(workspace, pump_rows(300), kind="live")
    assert plant("normal", "Pump") == "Trained Pump on a normal period of 300 rows.\n"
    assert labelled(workspace, plant_id) == [("Export", "normal", 300)]
    assert all_plants(workspace)[0].model_id


def test_a_data_set_opens_while_the_server_runs_and_replays_with_its_truth(plant, workspace, tmp_path):
    with running_service(workspace.path, with_demos=False):
        assert "52 tags, 760 rows at 180 s | trained" in plant(
            "open-dataset", "tep", write_tep(tmp_path / "tep")
        )
    (opened,) = all_plants(workspace)
    assert opened.tags[0].unit
    assert labelled(workspace, opened.id) == [("d00", "normal", 300), ("d01", "fault 1", 200)]
    with by_hand(workspace) as service:
        stream = service.monitoring.start_replay(opened.id, recordings(workspace, opened.id)[0].id)
        advance(service, stream, 260)
    assert sum(rows for (truth, _), rows in stream.confusion.items() if truth == "fault 1") == 100
    assert stream.confusion["fault 1", "fault 1"] > 50


def test_a_data_set_from_a_zip_labels_only_its_training_rows(workspace, tmp_path):
    job_id = uploaded(workspace, zipped(write_skab(tmp_path / "skab")))
    assert labelled(workspace, finish(workspace, job_id)["plant_id"]) == [("valve1/1", "normal", 400)]
    assert list(workspace.folder("uploads").iterdir()) == []


def test_wrong_data_sets_leave_nothing(plant, workspace, tmp_path):
    (both := tmp_path / "both").mkdir()
    with pytest.raises(InputError, match="does not hold BATADAL"):
        plant("open-dataset", "batadal", both)
    with pytest.raises(InputError, match="neither a plant archive nor"):
        uploaded(workspace, zipped(both))
    (write_tep(both / "tep") / "d01.dat").write_text("not numbers")
    with pytest.raises(InputError, match=r"^both\.zip.both.tep.d01\.dat is not a table"):
        finish(workspace, uploaded(workspace, zipped(both)))
    write_skab(both / "skab")
    with pytest.raises(InputError, match="holds Tennessee Eastman and SKAB"):
        uploaded(workspace, zipped(both))
    assert all_plants(workspace) == []
    assert list(workspace.folder("uploads").iterdir()) == []
