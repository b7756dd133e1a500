"""From one remembered trip to all of them, on the Data tab."""

import pytest
from playwright.sync_api import expect

from support.browser import assert_accessible, running_service
from support.plants import START, add_pump, pump_rows


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("workspace"), with_demos=False) as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_range_is_compared_found_again_and_labelled_with_its_matches(page, service):
    block = pump_rows(3000, [(1000, 1060), (1500, 1560), (2500, 2560)])
    plant_id, recording_id = add_pump(service.workspace, block)
    page.goto(f"/plants/{plant_id}/data?recording={recording_id}&start={START + 1000}&end={START + 1059}")
    chart = page.locator("#data-chart")
    press(page, "Two periods")
    expect(chart.locator(".annotation").first).to_contain_text("flow  differs by")
    press(page, "Tag against tag")
    expect(chart.locator(".scatterlayer .point")).to_have_count(120)

    press(page, "Find similar")
    press(page, "Choose tags…")
    page.get_by_label("flow", exact=True).check()
    press(page, "Search again")
    expect(page.get_by_role("button", name="Comparing 1 tag…")).to_be_visible()
    expect(page.get_by_role("button", name="Label 1 case", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Cancel", exact=True)).to_have_count(0)
    page.get_by_label("Tick the matches of").select_option(label="80% or more")
    page.get_by_label("Label as").select_option(label="A new fault…")
    page.get_by_label("Name", exact=True).fill("Trip")
    expect(page.locator("#similar-chart .scatterlayer .trace").nth(3)).to_be_attached()
    assert_accessible(page)
    press(page, "Label 3 cases")
    expect(page.locator(".similar-list .pw-badge")).to_have_text(["Trip"] * 3)

    page.get_by_role("link", name="2027-01-15 08:25:00").click()
    expect(page.locator(".data-labels")).to_contain_text("3 min in 3 ranges")
    press(page, "Import incidents…")
    listed = b"start,end,name\n15/01/2027 08:00,15/01/2027 08:12,normal\n"
    page.locator("#incidents-file input").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": listed}
    )
    press(page, "Label them")
    expect(chart).to_contain_text("Novelty  by model 1")
