"""An operator's and an admin's tasks, in a browser."""

import pytest
from playwright.sync_api import expect

from plantwatch.core.service.site import accounts
from support.browser import assert_accessible, serving, visiting
from support.live import add_trouble, run, sight, watched_pump
from support.plants import START
from support.receivers import webhook

COUNT_TONES = """
window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (...when) { window.tones++; start.apply(this, when); };
"""


@pytest.fixture
def service(workspace):
    with watched_pump(workspace) as running:
        running._scored_at = float("inf")  # it is run by hand, and must not look stopped
        run(running, 3)
        yield running


@pytest.fixture
def page(browser, service):
    with serving(service) as address, visiting(browser, address) as tab:
        yield tab


def raise_leak(service):
    sight(service, 1, add_trouble(service.workspace, 1, "Leak <b>", advice="Close valve 3. " * 30), START + 1)
    run(service, 1)


def test_an_operator_hears_acknowledges_shelves_and_restores_an_alarm(page, service):
    page.add_init_script(COUNT_TONES)
    page.goto("/reports")
    banner, sound = page.get_by_role("region", name="Alarms"), page.get_by_role("button", name="Alarm sound")
    expect(banner).to_contain_text("No alarms")
    expect(sound).to_have_attribute("aria-pressed", "false")
    calm = banner.bounding_box()
    sound.click()
    page.wait_for_function("tones === 1")
    raise_leak(service)
    expect(banner).to_contain_text("Leak <b>")
    page.wait_for_function("tones >= 4")
    assert banner.bounding_box() == calm and calm["height"] <= 36
    banner.get_by_role("button", name="Acknowledge").click()
    expect(banner).to_contain_text("Active, acknowledged")

    page.goto("/alarms")
    expect(sound).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Shelve").first.click()
    page.get_by_role("dialog").get_by_label("Reason").fill("Fitter on the way")
    service.monitoring.streams[1].source.cut()  # the list is drawn again under the open dialog
    run(service, 12)
    expect(banner).to_contain_text("No data")
    page.get_by_role("dialog").get_by_role("button", name="Shelve").click()
    expect(page.get_by_role("row").filter(has_text="Fitter on the way")).to_contain_text("Leak <b>")
    assert_accessible(page)
    page.get_by_role("button", name="Out of service").first.click()
    page.get_by_role("dialog").get_by_label("Reason").fill("New switch")
    page.get_by_role("button", name="Take out of service").click()
    expect(banner).to_contain_text("2 silenced")
    page.get_by_role("button", name="Unshelve").click()
    expect(banner).to_contain_text("1 silenced")
    expect(page.get_by_role("button", name="Unshelve")).to_have_count(0)
    page.get_by_role("button", name="Return to service").click()
    page.get_by_role("button", name="Acknowledge all (2)").click()
    expect(banner).to_contain_text("2 live, 0 unacknowledged")
    page.get_by_role("link", name="Journal").click()
    expect(page.get_by_role("row").filter(has_text="Leak <b>")).to_have_count(6)
    expect(page.get_by_role("row").filter(has_text="Fitter on the way")).to_contain_text("Shelved for 1 h")


@pytest.mark.parametrize("place", ["banner", "list"])
def test_a_double_click_does_not_acknowledge_the_next_alarm(page, service, place):
    for second in (1, 3):
        sight(service, 1, None, START + second, START + second)
    run(service, 1)
    page.goto("/alarms")
    page.locator(f"[data-answers={place}]").first.hover()
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(page.get_by_role("button", name="Acknowledge all (1)")).to_be_visible()
    page.wait_for_timeout(1100)
    assert len(service.alarms.board.live) == 1
    page.locator(f"[data-answers={place}]").click()
    expect(page.get_by_role("region", name="Alarms")).to_contain_text("No alarms")


def test_on_a_phone_the_alarm_and_all_its_buttons_are_on_screen(page, service):
    raise_leak(service)
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto("/alarms")
    expect(page.get_by_role("region", name="Alarms").get_by_text("Leak <b>")).to_be_in_viewport(ratio=1)
    for name in ("Acknowledge", "Shelve", "Out of service"):
        button = page.locator(".alarms-standing").get_by_role("button", name=name, exact=True)
        expect(button).to_be_in_viewport(ratio=1)


def test_a_viewer_sees_alarms_and_notices_but_no_controls(page, service):
    for name, role in (("ada", "admin"), ("vic", "viewer")):
        accounts.add_user(service.workspace, "test", name, role, "a long enough password")
    raise_leak(service)
    service.upkeep.notices = ["The disk is nearly full."]
    page.request.post("/login", form={"name": "vic", "password": "a long enough password"})
    page.goto("/alarms")
    expect(page.get_by_role("region", name="Alarms")).to_contain_text("The disk is nearly full.")
    expect(page.get_by_role("main")).to_contain_text("Close valve 3.")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)


def test_an_admin_adds_and_tests_a_route_whose_secret_never_comes_back(page, service):
    with webhook() as hook:
        page.goto("/alarms/notifications")
        page.get_by_role("button", name="Add a route").click()
        page.get_by_label("Name").fill("Security")
        page.get_by_label("Apprise URL").fill(f"json://{hook.address}/s3cr3t")
        page.get_by_label("Fault").uncheck()
        assert_accessible(page)
        answers = []
        page.on("requestfinished", lambda request: answers.append(request.response()))
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("row").filter(has_text="Security")).to_contain_text(
            "attack, unknown, lost data"
        )
        page.get_by_role("button", name="Send a test").click()
        outcome = page.get_by_role("row").filter(has_text="Plantwatch test")
        expect(outcome).to_contain_text("Sending")
        service.alarms.sync()
        service.outbox.dispatch()
        service.outbox.wait(30)
        service.alarms.sync()
        expect(outcome).to_contain_text("Sent")
    assert len(hook.received) == 1
    assert answers and not any(b"s3cr3t" in answer.body() for answer in [*answers] if answer.status == 200)


def test_a_shift_report_is_two_clicks_away_and_prints(page, service):
    raise_leak(service)
    page.goto("/reports")
    page.get_by_role("button", name="Last hour").click()
    expect(page.locator("a[href*='T07%3A00']").first).to_be_visible()
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("row").filter(has_text="still active")).to_contain_text("Leak <b>")
    assert_accessible(page)
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("place", ["banner", "list"])
def test_a_press_that_lasts_through_a_change_of_the_alarms_counts(page, service, place):
    raise_leak(service)
    page.goto("/alarms")
    page.locator(f"[data-answers={place}]").hover()
    page.mouse.down()
    sight(service, 1, None, START + 3, START + 3)
    run(service, 1)
    expect(page.get_by_role("button", name="Acknowledge all (2)")).to_be_visible()
    expect(page.get_by_role("region", name="Alarms")).to_contain_text("2 live")
    page.mouse.up()
    expect(page.get_by_role("row").filter(has_text="Close valve 3.")).to_contain_text("Active, acknowledged")
    expect(page.get_by_role("region", name="Alarms")).to_contain_text("2 live, 1 unacknowledged")
