"""The Overview and the frame around every page, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from plantwatch.core.samples import TagInfo
from plantwatch.core.service.plants.plants import add_plant
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from support.browser import assert_accessible
from support.plants import add_two_tanks

MARKUP = "<b>Boiler</b> & co"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("workspace")) as workspace:
        add_two_tanks(workspace)
        with workspace.store.change("test", "add plants") as (db, _):
            for name in (MARKUP, *(f"Line {number}" for number in range(198))):
                add_plant(db, name, [TagInfo("flow")], 1.0, "UTC")
        with Service(workspace, with_demos=False) as running:
            running.monitoring.refresh()
            yield running


def test_every_plant_has_a_card_that_follows_it(page, service):
    page.goto("/")
    cards = page.locator(".overview-plants article:visible")
    expect(cards).to_have_count(200)
    tanks = cards.filter(has_text="Two tanks")
    expect(tanks).to_contain_text("SIMULATION")
    expect(tanks.locator(".overview-state")).to_contain_text("normalData")
    expect(tanks.locator(".overview-chart path")).to_have_attribute("d", re.compile(r"^M0 [\d.]+L1 "))
    expect(tanks.locator(".overview-tag")).to_contain_text("its normal")
    expect(cards.filter(has_text=MARKUP)).to_contain_text("no live source")

    stream = service.monitoring.streams[1]
    stream.set_paused(True)
    stream.inject("F-5")
    stream.skip(60)
    expect(tanks).to_contain_text("Open event: unknown")
    expect(tanks).to_contain_text("Paused")
    expect(tanks.get_by_role("link", name="1 to review")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="Two tanks")).to_contain_text("going on")

    page.get_by_label("Find a plant").fill("TANK")
    expect(cards).to_have_count(1)
    assert_accessible(page)
    page.get_by_role("link", name="Two tanks").first.press("Enter")
    expect(page).to_have_title("Monitor · Two tanks · Plantwatch")
    page.go_back()
    expect(cards).to_have_count(200)


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/nowhere")
    expect(page.get_by_text("There is no such page")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.goto("/plants/9999")
    expect(page.get_by_text("There is no such plant")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")
