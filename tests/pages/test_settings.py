import re

import pytest
from playwright.sync_api import expect

from plantwatch.core.samples import TagInfo
from plantwatch.core.service.plants.plants import add_plant, all_plants
from plantwatch.core.store.schema import Plant
from support.broker import wait_for
from support.browser import assert_accessible, running_service
from support.datasets import write_tep, zipped
from support.plants import add_pump, pump_rows


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("workspace"), with_demos=False) as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def in_dialog(page):
    return page.locator("dialog[open]")


def upload(page, path):
    page.goto("/plants/new/import")
    with page.expect_file_chooser() as choosing:
        press(page, "Choose a file")
    choosing.value.set_files(path)


def test_editing_a_plant_with_a_thousand_tags(page, service):
    with service.store.change("test", "add plant") as (db, _):
        plant = add_plant(db, "Mill", [TagInfo(f"T{n}", "bar", f"Sensor {n}") for n in range(999)], 1, None)
    page.goto(f"/plants/{plant.id}/settings")
    press(page, "Next")
    expect(page.get_by_text("11 to 20 of 999 tags")).to_be_visible()

    page.get_by_label("Search the tags").fill("t998")
    press(page, "Edit T998")
    in_dialog(page).get_by_label("Tag name").fill("T998 <b>inlet</b>")
    press(in_dialog(page), "Save tag")
    press(page, "Drop T998 <b>inlet</b>")
    press(in_dialog(page), "Drop")
    press(page, "Bring back T998 <b>inlet</b>")
    press(in_dialog(page), "Bring back")
    expect(page.get_by_text("The tag is watched again.")).to_be_visible()
    press(page, "Add a tag")
    in_dialog(page).get_by_label("Tag name").fill("T998b")
    press(in_dialog(page), "Save tag")
    expect(page.get_by_text("2 tags", exact=True)).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Days of unlabelled").fill("90")
    press(page, "Set retention")
    expect(page.get_by_text("kept for 90 days")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("Paper mill")
    page.get_by_label("Time zone").select_option("Europe/Oslo")
    press(page, "Save")
    expect(page.get_by_role("heading", name="Paper mill", exact=True)).to_be_visible()
    plant = service.store.get(Plant, plant.id)
    assert (plant.zone, plant.retention_days) == ("Europe/Oslo", 90)
    assert [tag.name for tag in plant.tags[-2:]] == ["T998 <b>inlet</b>", "T998b"]
    page.get_by_label("Time zone").select_option(label="File time (no zone)")
    press(page, "Save")
    expect(page.get_by_text("Its files named no zone")).to_be_visible()
    expect(page.get_by_label("Time zone")).to_have_value("file")


def test_export_remove_and_import_again(page, service, tmp_path):
    plant_id, _ = add_pump(service.workspace, pump_rows(300))
    page.goto(f"/plants/{plant_id}/settings")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export this plant").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    press(page, "Remove this plant")
    for typed, answer in (("pump?", "Nothing was removed"), ("Pump", "Pump is being removed.")):
        in_dialog(page).get_by_label("Type the plant's name").fill(typed)
        press(page, "Remove for good")
        expect(page.get_by_text(answer)).to_be_visible()
    wait_for(lambda: plant_id not in service.monitoring.plants)

    upload(page, tmp_path / "Pump.plantwatch.zip")
    expect(page.get_by_text("Pump is imported.")).to_be_visible()
    assert [tag.unit for tag in all_plants(service.workspace)[-1].tags] == ["L/min", "bar", "A"]


def test_a_public_data_set_from_a_zip(page, tmp_path):
    (tmp_path / "notes.zip").write_text("not a zip")
    upload(page, tmp_path / "notes.zip")
    expect(page.get_by_text("notes.zip is not a zip file")).to_be_visible()
    assert_accessible(page)
    upload(page, zipped(write_tep(tmp_path / "tep")))
    expect(page.get_by_text("Model 1 is live.")).to_be_visible()
    page.get_by_role("link", name="Open the plant").click()
    expect(page).to_have_title(re.compile("Monitor · Tennessee Eastman"))
