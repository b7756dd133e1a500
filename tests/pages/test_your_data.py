"""From a file to an answer, as a newcomer goes: in a real browser, with real workers."""

import re

import pytest
from playwright.sync_api import expect

from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.transfer import uploads
from plantwatch.core.service.transfer.archive_export import export_plant
from support.browser import assert_accessible, running_service
from support.exports import rig_export
from support.plants import add_pump, pump_rows


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("workspace"), with_demos=False) as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def send(page, name, content):
    with page.expect_file_chooser() as chooser:
        press(page, "Choose files")
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content})


def open_tab(page, name):
    page.get_by_role("navigation", name="Plant").get_by_role("link", name=name).click()


def label(page, start, end, answer="normal", name=None):
    page.get_by_label("From", exact=True).fill(start)
    page.get_by_label("To", exact=True).fill(end)
    page.get_by_label("Label as").select_option(label=answer)
    if name:
        page.get_by_label("Name", exact=True).fill(name)
    press(page, "Label range")


def drag(page, first, last):
    """Between two shares of the trends' width."""
    expect(page.locator("#data-chart .scatterlayer .trace").first).to_be_visible()
    box = page.locator("#data-chart .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 20, steps=4)
    page.mouse.up()
    expect(page.get_by_label("To", exact=True)).not_to_have_value("")


def replay(page, service, recording):
    """Starts it from the Data tab, and hurries into the time when the valve is shut."""
    page.get_by_role("row", name=recording).get_by_role("link", name="Replay").click()
    expect(page.get_by_role("button", name="Fast-forward")).to_be_visible()
    (stream,) = service.monitoring.replays.values()
    stream.skip(700)
    return stream


def test_an_event_named_in_one_measured_run_is_recognised_in_the_next(page, service):
    page.goto("/")
    page.get_by_role("link", name="Add a plant").first.click()
    send(page, "1.csv", rig_export("2020-03-09 10:34:33", seed=1))
    page.get_by_label("Name of the plant").fill("Pump rig")
    press(page, "Import")
    label(page, "1", "400")
    expect(page.get_by_text("Model 1 is live.")).to_be_visible()
    stream = replay(page, service, "1.csv")
    stream.skip(400)

    open_tab(page, "Review")
    expect(page.locator(".review-card")).to_have_count(1)
    page.get_by_label("New fault").check()
    page.get_by_label("Name", exact=True).fill("Inlet valve shut")
    press(page, "Confirm verdict")
    expect(page.get_by_text("Model 2 is live.")).to_be_visible()

    open_tab(page, "Data")
    send(page, "other.csv", b"time,flow\n2026-03-14 08:00,1\n2026-03-14 08:01,2\n")
    expect(page.get_by_text("This does not look like data of Pump rig")).to_be_visible()
    page.get_by_role("link", name="Choose other files").click()
    send(page, "3.csv", rig_export("2020-03-09 11:14:34", seed=3))
    press(page, "Import into Pump rig")
    replay(page, service, "3.csv")
    expect(page.locator("#monitor-diagnosed")).to_contain_text("Inlet valve shut")


def test_from_an_unlabelled_export_to_how_early_the_trip_was_caught(page, monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_BYTES", 50_000)
    frame = as_frame(pump_rows(5000, [(3000, 3300), (4200, 4300)]), ["<b>flow</b>", "pressure", "current"])
    page.goto("/plants/new")
    send(page, "empty.csv", b"")
    expect(page.get_by_text("empty.csv is empty.")).to_be_visible()
    assert_accessible(page)
    frame.index = frame.index.strftime("04/03/2026 %H:%M:%S")
    send(page, "Feed pump.csv", frame.to_csv(float_format="%.4f").encode())
    expect(page.get_by_text("is ambiguous")).to_be_visible()
    page.get_by_label("Order of dates").select_option(label="Day first")
    press(page, "Read again")
    expect(page.get_by_role("cell", name="<b>flow</b>")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Time zone").fill("Europe/Berlin")
    press(page, "Import")  # with a change that has not been previewed
    expect(page.get_by_text("08:00:00 Europe/Berlin")).to_be_visible()
    press(page, "Import")

    drag(page, 0.003, 0.4)
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-03-04 08:00:00")
    expect(page.get_by_label("To", exact=True)).to_have_value(re.compile("2026-03-04 08:3[23]"))
    press(page, "Label range")
    expect(page.get_by_text("Next: backtest.")).to_be_visible()
    label(page, "2026-03-04 08:53:20", "2026-03-04 08:55", "A new fault…", "Trip")
    expect(page.locator(".data-labels li")).to_have_count(2)
    assert_accessible(page)

    page.locator(".data-next").get_by_role("link", name="Backtest").click()
    press(page, "Run backtest")
    expect(page.get_by_role("row", name="Trip")).to_contain_text("MissedAn event had been open for 3 min")
    page.get_by_label("Count warnings raised up to").fill("5")
    press(page, "Run backtest")
    expect(page.get_by_role("row", name="Trip")).to_contain_text(re.compile(r"Caught [23] min.* early"))
    expect(page.get_by_role("row", name="Trip")).to_contain_text(re.compile("flow|pressure|current"))
    expect(page.locator(".pw-stat", has_text="False events a week")).to_contain_text("1 in ")
    expect(page.locator(".pw-stat", has_text="Time in alarm")).to_contain_text("%")
    expect(page.locator(".pw-panel", has_text="This run and earlier ones").locator("tbody tr")).to_have_count(
        2
    )
    expect(page.get_by_text("not shown the events labelled in this recording")).to_be_visible()
    press(page, "Compare budgets")
    press(page, "Use a budget of 0.3")
    expect(page.get_by_role("row", name="in use")).to_contain_text("0.3 a week")
    press(page, "Map blind spots")
    expect(page.locator(".backtest-map tbody tr")).to_have_count(3)
    assert_accessible(page)
    page.get_by_role("link", name="Review 1 pattern").click()
    expect(page.locator(".review-card")).to_have_count(1)


def test_a_file_without_times_is_browsed_labelled_and_removed_by_rows(page, service):
    page.goto("/plants/new")
    frame = as_frame(pump_rows(20_000), ["flow", "pressure", "current"])
    send(page, "bench.csv", frame.to_csv(index=False, float_format="%.3f").encode())
    press(page, "Import")
    drag(page, 0.5, 0.52)
    assert 9_900 < int(page.get_by_label("From", exact=True).input_value()) < 10_100
    ticks = page.locator("#data-chart .xtick")
    expect(ticks.first).to_have_text("5,000")
    page.get_by_role("button", name="Zoom in").click()
    expect(ticks.nth(2)).to_have_text(re.compile(r"10,\d00"))

    label(page, "1", "30000")
    expect(page.locator("#frame-toasts")).to_contain_text("the rows go from 1 to 20,000")
    label(page, "101", "200", "ignored")
    expect(page.locator(".data-labels")).to_contain_text("row 101")
    press(page, "Undo")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Nothing in this recording is labelled.")).to_be_visible()
    press(page, "Remove")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("This plant has no data yet")).to_be_visible()
    assert plants.recordings(service.workspace, plants.all_plants(service.workspace)[-1].id) == []


def test_calling_live_data_normal_trains_the_first_model(page, service):
    plant_id, _ = add_pump(service.workspace, pump_rows(600), "Live pump", "live")
    page.goto(f"/plants/{plant_id}/data")
    page.get_by_label("Stopped when").select_option(label="current A")
    page.get_by_label("is below").fill("0.5")
    press(page, "Save")
    expect(page.locator("#frame-toasts")).to_contain_text("downtime is saved")
    press(page, "All in view")
    expect(page.get_by_label("To", exact=True)).to_have_value("2027-01-15 08:09:59")
    press(page, "Label range")
    expect(page.get_by_text("Model 1 is live.")).to_be_visible()
    assert plants.all_plants(service.workspace)[-1].stopped_below == 0.5


def test_back_after_an_import_and_an_exported_plant_on_the_same_drop_zone(page, service, tmp_path):
    page.goto("/plants/new")
    send(page, "kiln.csv", rig_export("2020-03-09 10:34:33", seed=1))
    press(page, "Import")
    expect(page).to_have_url(re.compile(r"/plants/\d+/data"))
    plant_id = int(page.url.split("/")[-2])
    page.go_back()
    expect(page.get_by_text("These files have been imported into kiln.")).to_be_visible()
    page.get_by_role("link", name="Open its data").click()
    export_plant(service.workspace, "test", plant_id, tmp_path / "kiln.zip")
    send(page, "kiln.zip", (tmp_path / "kiln.zip").read_bytes())
    expect(page.get_by_text("This is a whole plant or a backup.")).to_be_visible()
    page.goto("/plants/new")
    send(page, "kiln.zip", (tmp_path / "kiln.zip").read_bytes())
    expect(page.get_by_text("kiln (2) is imported.")).to_be_visible()


def test_a_stretch_that_was_left_out_is_called_normal_and_a_tag_gets_a_role(page, service):
    plant_id, _ = add_pump(service.workspace, pump_rows(3000, [(1200, 1300)]), "Dirty pump")
    page.goto(f"/plants/{plant_id}/data")
    label(page, "1", "3000")
    expect(page.locator("#data-chart")).to_contain_text("left out")
    open_tab(page, "Models")
    expect(page.locator(".pw-stat", has_text="Time in alarm")).to_contain_text("%")
    expect(page.locator(".data-upsets")).to_contain_text("flow")
    assert_accessible(page)
    press(page, "It is normal")
    expect(page.get_by_text("Model 2 is live.")).to_be_visible()
    expect(page.locator(".data-upsets")).to_have_count(0)

    open_tab(page, "Settings")
    expect(page.get_by_label("Role of flow")).to_contain_text("Automatic: watched")
    page.get_by_label("Role of current").select_option(label="Context")
    expect(
        page.get_by_text("Role of 'current' set to context").or_(
            page.get_by_text('Role of "current" set to context')
        )
    ).to_be_visible()
    assert_accessible(page)
    page.reload()
    expect(page.get_by_label("Role of current")).to_have_value("context")
