"""What all dialogs share, tried on some of them."""

import pytest
from playwright.sync_api import expect

from plantwatch.core.service.alarms import notifications
from plantwatch.core.service.site import accounts
from support.browser import serving, visiting
from support.live import run, sight, watched_pump
from support.plants import START

PASSWORD = "a long enough password"


@pytest.fixture
def service(workspace):
    with watched_pump(workspace) as running:
        run(running, 3)
        yield running


@pytest.fixture
def page(browser, service):
    with serving(service) as address, visiting(browser, address, tolerate=["503"]) as tab:
        yield tab


def test_refused_input_stays_cancelled_input_goes_and_enter_submits(page, service):
    page.goto("/alarms/notifications")
    form, opener = page.get_by_role("dialog"), page.get_by_role("button", name="Add a route")
    for cancel in (lambda: page.keyboard.press("Escape"), form.get_by_role("button", name="Cancel").click):
        opener.click()
        expect(form.get_by_label("Name")).to_have_value("")
        expect(form.get_by_label("Apprise URL")).to_have_value("")
        expect(form.get_by_label("Fault")).to_be_checked()
        form.get_by_label("Name").fill("Security")
        form.get_by_label("Fault").uncheck()
        form.get_by_label("Apprise URL").fill("http://localhost/hook")
        page.keyboard.press("Enter")
        page.get_by_text("write json:// in place of").wait_for()
        expect(form.get_by_role("button", name="Save")).not_to_have_attribute("aria-busy", "true")
        expect(form.get_by_label("Name")).to_have_value("Security")
        cancel()
    opener.click()
    form.get_by_label("Name").fill("Crew")
    form.get_by_label("Apprise URL").fill("json://localhost/hook")
    form.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_role("row").filter(has_text="Crew")).to_contain_text("attack, fault")
    expect(form).to_have_count(0)
    assert len(notifications.all_routes(service.workspace)) == 1
    opener.click()
    expect(form.get_by_label("Apprise URL")).to_have_value("")


def test_a_cancelled_reason_is_not_given_for_the_next_alarm_and_enter_presses_a_red_button(page, service):
    sight(service, 1, None, START + 1)
    run(service, 1)
    page.goto("/alarms")
    form, opener = page.get_by_role("dialog"), page.get_by_role("button", name="Out of service").first
    opener.click()
    form.get_by_label("Reason").fill("Wrong alarm")
    page.keyboard.press("Escape")
    opener.click()
    form.get_by_label("Reason").press("Enter")
    page.get_by_text("Give a reason").wait_for()
    form.get_by_label("Reason").fill("Commissioning")
    page.keyboard.press("Enter")
    expect(form).to_have_count(0)
    assert [alarm.silenced_for for alarm in service.alarms.board.silenced] == ["Commissioning"]


def test_a_negative_horizon_is_refused(page):
    page.goto("/plants/1/backtest")
    page.get_by_label("Count warnings").fill("-30")
    page.get_by_role("button", name="Run backtest").click()
    page.get_by_text("cannot be negative").wait_for()


def test_a_new_password_must_be_typed_twice(page, service):
    accounts.add_user(service.workspace, "test", "ada", "admin", PASSWORD)
    page.request.post("/login", form={"name": "ada", "password": PASSWORD})
    page.goto("/account")
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill("another long password")
    page.get_by_label("The new one again").fill("another long pasword")
    page.keyboard.press("Enter")
    page.get_by_text("its repeat differ").wait_for()
    assert accounts.authenticate(service.workspace, "ada", PASSWORD).role == "admin"
