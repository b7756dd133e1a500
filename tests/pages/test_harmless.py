"""False alarm and Accept as normal, in a browser."""

import pytest
from playwright.sync_api import expect

from support.browser import assert_accessible, serving, visiting
from support.live import run, watched_pump
from support.plants import events_of


@pytest.fixture
def service(workspace):
    with watched_pump(workspace) as running:
        run(running, 200, step=50)
        yield running


@pytest.fixture
def page(browser, service):
    with serving(service) as address, visiting(browser, address) as tab:
        yield tab


def drop(service, flow, seconds):
    service.monitoring.streams[1].source.flow_drop = flow
    run(service, seconds, step=seconds // 10)


def test_a_false_alarm_is_one_click_on_its_alarm_and_a_shift_one_on_the_monitor(page, service):
    drop(service, 5, 15_000)
    page.goto("/alarms")
    settled = page.get_by_role("row", name="settled there")
    expect(page.get_by_role("row", name="advisory Shift from normal")).to_contain_text("Accept as normal")
    assert_accessible(page)
    settled.get_by_role("button", name="False alarm").click()
    expect(settled).to_have_count(0)

    page.goto("/plants/1")
    expect(page.locator(".monitor-open")).to_contain_text("times the limits")
    assert_accessible(page)
    page.get_by_role("button", name="Accept as normal").click()
    expect(page.get_by_role("region", name="Alarms")).to_contain_text("No alarms")
    page.goto("/plants/1/history")
    expect(page.locator("#history-events .pw-badge")).to_have_text(["accepted shift", "false alarm"])


def test_a_card_says_how_many_events_a_false_alarm_answers(page, service):
    for flow in (8, 0, 8, 0):
        drop(service, flow, 200)
    page.goto("/plants/1/review")
    expect(page.get_by_role("button", name="False alarm (all 2)")).to_be_visible()
    page.get_by_label("Only the event shown").check()
    page.get_by_role("button", name="False alarm", exact=True).click()
    expect(page.get_by_text("Taught as normal.")).to_be_visible()
    assert [event.verdict is not None for event in events_of(service.workspace, 1)] == [False, True]
