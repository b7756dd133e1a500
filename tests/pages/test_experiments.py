from playwright.sync_api import expect

from support.browser import assert_accessible, running_service, serving, visiting


def test_a_paper_is_rerun_from_the_page_and_another_is_cancelled(browser, tmp_path):
    with (
        running_service(tmp_path, with_demos=False) as service,
        serving(service) as address,
        visiting(browser, address) as page,
    ):
        page.goto("/experiments?paper=paper2")
        page.get_by_role("button", name="Run", exact=True).click()
        page.locator(".pw-job").get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("progressbar")).to_have_count(0)
        expect(page.get_by_text("Not run here yet")).to_be_visible()

        page.get_by_role("link", name="Paper 1").click()
        expect(page.get_by_role("heading", name="Paper 1")).to_be_visible()
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.get_by_role("heading", name="Notes")).to_be_visible()
        expect(page.get_by_role("cell", name="Fine KNN")).to_be_visible()
        assert_accessible(page)
