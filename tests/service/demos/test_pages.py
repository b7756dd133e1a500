"""The tour, the reset and presentation mode, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from plantwatch.core.service.demos.steps import script
from support.broker import wait_for
from support.browser import assert_accessible, running_service, serving, visiting


@pytest.fixture
def service(trained):
    with running_service(trained) as running:
        yield running


@pytest.fixture
def page(service, browser):
    with serving(service) as address, visiting(browser, address) as tab:
        tab.goto("/")
        yield tab


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def start_tour(page):
    press(page, "Take the tour")
    press(page, "Reset and start")
    bar = page.get_by_role("region", name="Guided tour")
    expect(bar).to_be_visible()
    return bar


def test_a_presenter_clicks_through_the_whole_story_in_large_type(page, service):
    on_show = {
        "A known fault": (".monitor-state:visible", "F-1"),
        "An unknown attack": (".monitor-gauge", "reached"),
        "Review": (".review-card", "unknown"),
        "Whom to call": ("#inspector-origin", "call Operations"),
        "Find similar": (".similar-list tbody tr:nth-child(2)", "False level"),
        "Retraining": ("#models-training", "Model 2 is live."),
        "Recognition": (".monitor-state:visible", "False level"),
        "The cascade": (".pw-path-verdict", "stiction"),
    }
    press(page, "Presentation mode")
    bar = start_tour(page)
    page.keyboard.press("PageUp")
    expect(bar).to_contain_text("paused")
    tour, steps = service.guide.tour, script().steps
    if tour.number > 1:  # a slow machine got on before the pause
        steps = steps[tour.number - 1 :]
    for step in steps:
        expect(bar.locator("strong")).to_have_text(step.title)
        if step.found:
            if tour.phase == "doing":
                page.keyboard.press("PageDown")
            expect(page.locator("html")).to_have_attribute("data-touring", "found")
        marked = page.locator(step.look).first
        expect(marked).to_have_css("outline-style", "solid")
        if step.title in on_show:
            place, text = on_show.pop(step.title)
            expect(page.locator(place)).to_contain_text(text)
        if step.shows_verdict:
            expect(page.get_by_label("Name", exact=True)).to_have_value("False level")
        if step.title == "Recognition":
            monitor = page.locator(".monitor").bounding_box()
            assert monitor["y"] + monitor["height"] <= bar.bounding_box()["y"]
            assert_accessible(page)
        number = tour.number
        page.keyboard.press("PageDown")
        wait_for(lambda number=number: tour.number > number or tour.phase == "over")
    expect(bar).to_be_hidden()
    assert on_show == {}


def test_only_its_own_tab_follows_a_tour_and_a_reset_asks_first(page, service):
    press(page, "Presentation mode")
    bar = start_tour(page)
    page.reload()
    expect(bar).to_be_visible()
    expect(page.locator("html")).to_have_css("font-size", "17px")

    other = page.context.new_page()
    other.goto("/")
    press(other, "Reset demo plants")
    press(other, "Cancel")
    assert service.guide.tour is not None
    expect(other).to_have_url(re.compile(r"\d/$"))
    expect(other.get_by_role("region", name="Guided tour")).to_be_hidden()
    press(other, "Reset demo plants")
    expect(other.get_by_text("Resetting…")).to_be_hidden()
    with service.guide._lock:  # which holds the reset up
        other.get_by_role("dialog").get_by_role("button", name="Reset demo plants").click()
        expect(other.get_by_text("Resetting…")).to_be_visible()
    expect(other.get_by_text("as they were at the first start")).to_be_visible()
    expect(bar).to_be_hidden()

    start_tour(other)
    other.keyboard.press("Escape")
    wait_for(lambda: service.guide.tour is None)
    press(other, "Presentation mode")
    expect(page.locator("html")).to_have_css("font-size", "16px")
