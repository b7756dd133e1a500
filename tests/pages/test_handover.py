"""From an alarm to the next shift's report, in a browser."""

from playwright.sync_api import expect

from plantwatch.core.service.review import notes
from support.browser import assert_accessible, serving, visiting
from support.live import add_live_pump, live_service, run, sight
from support.plants import START


def test_a_comment_and_a_note_reach_the_next_shift(browser, workspace):
    add_live_pump(workspace, trained=True)
    with live_service(workspace) as service, serving(service) as address, visiting(browser, address) as page:
        run(service, 1)
        run(service, 60, step=60)
        sight(service, 1, None, START + 10, START + 20)
        sight(service, 1, None, START + 40)
        service.alarms.check()
        page.goto("/alarms")
        page.get_by_role("row", name="Event 2").get_by_role("button", name="With a comment").click()
        page.get_by_role("dialog").get_by_label("Comment").fill("Rang the fitters")
        page.keyboard.press("Enter")
        expect(page.get_by_text("“Rang the fitters”")).to_be_visible()

        page.goto("/events/2")
        panel, form = page.locator(".notes"), page.get_by_role("dialog")
        expect(panel).to_contain_text("Rang the fitters")
        page.get_by_role("button", name="Add a note").click()
        form.get_by_label("Note").fill("The seal drips.")
        form.get_by_label("Work order").fill("WO-7")
        notes.add_note(workspace, "otto", 2, owner="Fitters")  # while the form is open
        form.get_by_role("button", name="Save").click()
        expect(panel).to_contain_text("Fitters · Work order WO-7")
        page.get_by_role("button", name="Add a note").click()
        expect(form.get_by_label("Owner")).to_have_value("Fitters")
        expect(form.get_by_label("Note")).to_have_value("")
        assert_accessible(page)
        page.keyboard.press("Escape")
        page.get_by_role("combobox", name="Event shown").select_option("1")
        expect(panel).to_contain_text("No notes")

        page.goto("/plants/1/history?status=follow-up not closed")
        expect(page.get_by_role("row", name="WO-7")).to_contain_text("Event 2")
        page.goto("/reports/period?from=2027-01-15T07:00")
        expect(page.get_by_role("row", name="WO-7").first).to_contain_text("The seal drips.")
