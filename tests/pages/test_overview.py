"""The Overview and the frame around every page, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring.plant_settings import set_group
from plantwatch.core.service.plants.plants import add_plant
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from support.browser import assert_accessible
from support.plants import add_two_tanks

MARKUP = "<b>Boiler</b> & co"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("workspace")) as workspace:
        with workspace.store.change("test", "add plants") as (db, _):
            for name in (MARKUP, *(f"Line {number}" for number in range(198))):
                plant = add_plant(db, name, [TagInfo("flow")], 1.0, "UTC")
                plant.area = "North" if plant.id > 100 else None
        set_group(workspace, "test", add_two_tanks(workspace), "north", None)
        with Service(workspace, with_demos=False) as running:
            running.monitoring.refresh()
            yield running


def test_plants_stand_by_area_and_those_in_need_come_first_with_a_card(page, service):
    page.goto("/")
    cards, tiles = (page.locator(f".overview-plants {each}") for each in ("article", ".overview-tile"))
    areas = page.locator(".overview-plants .overview-area-head")
    page.get_by_text("100 with nothing to attend to").first.click()
    expect(tiles).to_have_count(100)
    expect(tiles.filter(has_text=MARKUP)).to_contain_text("no live source")
    expect(areas).to_have_text(["No area100 plants", "North100 plants"])
    page.get_by_label("Find a plant").fill("TANK")
    expect(cards).to_have_count(1)
    tanks = cards.filter(has_text="Two tanks")
    expect(tanks).to_contain_text("SIMULATION")
    expect(tanks.locator(".overview-state")).to_contain_text("normalData")
    expect(tanks.locator(".overview-chart path")).to_have_attribute("d", re.compile(r"^M0 [\d.]+L1 "))
    expect(tanks.locator(".overview-tag")).to_contain_text("its normal")
    page.get_by_label("Find a plant").fill("")
    expect(cards).to_have_count(0)

    stream = service.monitoring.streams[200]
    stream.set_paused(True)
    stream.inject("F-5")
    stream.skip(60)
    expect(tanks).to_contain_text("Open event: unknown")
    expect(tanks).to_contain_text("Paused")
    expect(tanks.get_by_role("link", name="1 to review")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="Two tanks")).to_contain_text("going on")

    expect(areas.first).to_have_text("North100 plants · 1 with an open event · 1 to review")
    page.get_by_label("Find a plant").fill("north")
    expect(areas).to_have_count(1)
    assert_accessible(page)
    page.get_by_role("link", name="Two tanks").first.press("Enter")
    expect(page).to_have_title("Monitor · Two tanks · Plantwatch")
    page.go_back()
    expect(cards).to_have_count(1)


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/nowhere")
    expect(page.get_by_text("There is no such page")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.goto("/plants/9999")
    expect(page.get_by_text("There is no such plant")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")


def test_of_many_plants_the_reports_page_offers_the_events_of_the_chosen_one(page):
    page.goto("/reports")
    links = page.get_by_role("link", name="Choose an event")
    expect(links).to_have_attribute("href", "/plants/1/history")
    page.get_by_label("Events of").select_option(label="Two tanks")
    expect(links).to_have_attribute("href", "/plants/200/history")
    assert_accessible(page)
