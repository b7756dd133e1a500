"""The main job, in one stream of the two tanks: find a new event, name it, retrain, recognise it."""

from contextlib import contextmanager

from playwright.sync_api import expect

from plantwatch.core.service.plants import demos
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from support.broker import wait_for
from support.browser import serving, visiting
from support.plants import Clock

FORWARD_ROWS = 300


class Expert:
    """Does everything through the pages. The service is only asked whether it has caught up."""

    def __init__(self, page, service):
        self.page, self.service = page, service

    def open(self, tab):
        self.page.get_by_role("navigation", name="Plant").get_by_role("link", name=tab).click()

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def run(self, button, rows):
        stream = self.service.monitoring.streams[1]
        until = stream.buffer.times[-1] + rows
        self.press(button)
        wait_for(lambda: stream.buffer.times[-1] >= until and stream.backlog.unsaved() is None)

    def inject(self, scenario):
        self.open("Monitor")
        with self.page.expect_response(lambda answer: "monitor-inject" in (answer.request.post_data or "")):
            self.press(scenario)

    def go_through(self, scenario):
        self.inject(scenario)
        self.run("Fast-forward", FORWARD_ROWS)

    def events(self):
        """Their names, as History lists them, oldest first."""
        self.open("History")
        names = self.page.locator("#history-events .pw-badge")
        expect(names.first).to_be_visible()
        return names.all_inner_texts()[::-1]

    def open_the_only_card(self):
        self.open("Review")
        expect(self.page.locator(".review-card")).to_have_count(1)
        expect(self.page.get_by_text("Closest known class")).to_be_visible()

    def name(self, choice, name, advice):
        self.page.get_by_label(choice).check()
        self.page.get_by_label("Name", exact=True).fill(name)
        self.page.get_by_label("What to do").fill(advice)
        self.press("Confirm verdict")

    def see_live(self, version):
        expect(self.page.get_by_text(f"Model {version} is live.")).to_be_visible()
        wait_for(lambda: self.service.monitoring.streams[1].assessor.model.version == version)


@contextmanager
def started(folder, browser):
    # The clock stands still, so that the plant moves only as far as it is fast-forwarded.
    with (
        Workspace(folder, Clock()) as workspace,
        Service(workspace, with_demos=False) as service,
        serving(service) as address,
        visiting(browser, address) as page,
    ):
        yield Expert(page, service)


def test_new_events_are_named_once_and_known_from_then_on(tmp_path, browser):
    with Workspace(tmp_path) as workspace, workspace.store.change("test", "add plant") as (db, _):
        demos.add_demo(db, workspace, "test", "two-tank")

    with started(tmp_path, browser) as expert:
        page = expert.page
        page.goto("/plants/1")
        diagnosis = page.locator(".monitor-state:visible")
        expect(diagnosis).to_have_text("normal")

        expert.inject("F-1")
        for _ in range(10):
            expert.run("Step one sample", 1)
        expect(diagnosis).to_have_text("F-1")
        expert.run("Fast-forward", FORWARD_ROWS)

        expert.go_through("F-2")
        assert expert.events() == ["F-1", "unknown"]
        expert.open_the_only_card()
        expert.name("New fault", "Leak in tank 2", "Close the drain valve.")
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        expert.see_live(2)
        expert.go_through("F-2")
        assert expert.events() == ["F-1", "Leak in tank 2", "Leak in tank 2"]

        expert.go_through("A-2")
        expert.open_the_only_card()
        expect(page.get_by_text("This is consistent with a replay attack.")).to_be_visible()
        expert.name("New attack", "Hidden theft", "Call security.")
        expert.see_live(version := 3)
        expert.go_through("A-2")
        if expert.events()[-1] == "unknown":
            expert.open_the_only_card()
            expert.press("Add as a further example of Hidden theft")
            expert.see_live(version := 4)
            expert.go_through("A-2")
        before = expert.events()
        assert before[3:] == [*["Hidden theft"] * (version - 2), "consistent with Hidden theft"]

    with started(tmp_path, browser) as expert:
        page = expert.page
        page.goto("/plants/1/models")
        expect(page.locator(".review-card")).to_have_count(version)
        expect(page.get_by_text(f"Model {version} is live.")).to_be_visible()
        expert.open("History")
        page.get_by_role("link", name="Historical database").click()
        expect(page.get_by_role("row", name="Close the drain valve.")).to_contain_text("Leak in tank 2")
        expert.go_through("F-2")
        assert expert.events() == [*before, "Leak in tank 2"]
