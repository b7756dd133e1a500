"""The Monitor page, in a browser."""

import re
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from plantwatch.core.samples import Block
from plantwatch.core.service.alarms.alarms import Board
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.base import Link
from plantwatch.core.store.schema import Plant, Recording
from support.browser import assert_accessible, serving, visiting
from support.live import live_service, run, watched_pump
from support.plants import START, add_pump, add_two_tanks, by_hand, pump_rows

TANKS, PUMP, LIVE_PUMP = 1, 2, 3


class Wire:
    """A live source that keeps sending the test's `rows` of values, round and round."""

    def __init__(self):
        self.link, self.rows, self.sent = Link(), None, 0

    def read(self, now):
        if self.rows is None:
            return Block.empty(3)
        self.sent += 1
        return Block(np.array([START + 1000 + self.sent]), self.rows[[self.sent % len(self.rows)]])

    def close(self):
        pass


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("workspace")) as workspace:
        add_two_tanks(workspace)
        add_pump(workspace, pump_rows(3000, faults=[(2000, 2100)]), normal_rows=1000)
        add_pump(workspace, pump_rows(1000), "Live pump", "live", normal_rows=1000)
        with Service(workspace, with_demos=False) as running:
            running.monitoring.refresh()
            yield running


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def pause(page):
    press(page, "Pause")
    expect(page.locator(".monitor-age")).to_contain_text("Paused")


def run_rows(stream, rows):
    stream.skip(rows)


def state(page):
    return page.locator(".monitor-state:visible")


def inject(page, name):
    """While paused, so that the test decides how far the plant runs."""
    with page.expect_response(lambda answer: "monitor-inject" in (answer.request.post_data or "")):
        press(page, name)


def plotted(page, name, expression):
    page.wait_for_function(
        f"() => {{ const plot = document.querySelector('[data-plot={name}]'); return {expression} }}"
    )


def test_a_known_fault_is_named_and_a_new_one_goes_to_review(page, service):
    stream = service.monitoring.streams[TANKS]
    page.goto(f"/plants/{TANKS}")
    expect(state(page)).to_have_text("normal")
    expect(page.locator(".monitor-toolbar .pw-mode")).to_have_text("SIMULATION")
    expect(page.locator("text[data-tag=l1]")).to_have_text(re.compile(r"0\.\d+ m"))
    pause(page)

    inject(page, "F-1")
    run_rows(stream, 30)
    expect(state(page)).to_have_text("F-1")
    expect(page.locator(".monitor-fresh")).to_contain_text("Inspect its shell")
    expect(page.locator(".monitor-event").get_by_role("link", name="Details")).to_be_visible()
    expect(page.locator(".pw-matrix tr", has=page.get_by_role("rowheader", name="F-1"))).to_contain_text(
        re.compile(r"F-1.*\d")
    )
    plotted(page, "trends", "plot.data?.at(-1).text.includes('F-1')")

    press(page, "Fast-forward")
    expect(page.get_by_text("No open event")).to_be_visible()
    run_rows(stream, 1500)
    plotted(page, "trends", "!plot.data.at(-1).text.includes('recovering')")
    expect(state(page)).to_have_text("normal")
    inject(page, "F-5")
    run_rows(stream, 60)
    expect(state(page)).to_have_text("unknown")
    expect(page.locator(".monitor-gauge")).to_contain_text("reached")
    expect(page.locator(".monitor-event").get_by_role("link", name="Review")).to_be_visible()
    plotted(page, "boundary", "plot.data?.find((trace) => trace.meta === 'unknown').x.length > 15")

    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert (
        state(page)
        .locator("strong")
        .evaluate(
            """(name) => {
            const copy = name.parentNode.insertBefore(name.cloneNode(), name);
            copy.textContent = "Leak in the upper tank's outlet valve";
            const isWhole = copy.scrollWidth <= copy.clientWidth;
            copy.remove();
            return isWhole;
        }"""
        )
    )
    assert_accessible(page)
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(
        "() => document.documentElement.dataset.bsTheme === 'dark' && !document.getAnimations().length"
    )
    assert_accessible(page)


def test_pace_window_and_trends_can_be_set(page, service):
    stream = service.monitoring.streams[TANKS]
    page.goto(f"/plants/{TANKS}")
    press(page, "10×")
    expect(page.get_by_role("button", name="10×")).to_have_attribute("aria-pressed", "true")
    pause(page)
    before = stream.buffer.times[-1]
    clock = page.locator("[data-show=clock]").inner_text()
    press(page, "Step one sample")
    expect(page.locator("[data-show=clock]")).not_to_have_text(clock)
    assert stream.buffer.times[-1] == before + 1

    press(page, "Choose tags")
    page.get_by_label("P2").check()
    page.keyboard.press("Escape")
    plotted(page, "trends", "plot.data?.[4]?.name === 'P2' && plot.data[4].y.at(-1) > 10")

    press(page, "Set the alert budget, k and Li")
    expect(page.get_by_role("dialog")).to_contain_text("promise")
    page.get_by_label("k, samples").fill("1")
    press(page, "Use these")
    expect(page.locator(".pw-toast")).to_contain_text("k must be a whole number")
    page.get_by_label("k, samples").fill("40")
    page.get_by_label("Li, %").fill("75")
    press(page, "Use these")
    expect(page.locator(".monitor-gauge")).to_contain_text(re.compile(r"\(Li\) 75%.*last 40 samples"))
    plotted(page, "trends", "plot.data?.[4]?.name === 'P2'")
    press(page, "Set the alert budget, k and Li")
    page.get_by_label("False events a week").fill("3")
    press(page, "Use this budget")
    expect(page.locator(".pw-toast").last).to_contain_text("follow from this alert budget")
    assert service.workspace.store.get(Plant, TANKS).false_events_per_week == 3


def test_a_recording_is_replayed_with_seek(page):
    page.goto(f"/plants/{PUMP}")
    page.get_by_role("link", name="Export").click()
    expect(page.locator(".monitor-toolbar .pw-mode")).to_have_text("REPLAY")
    expect(page).to_have_url(re.compile(r"\?feed=replay$"))
    expect(page.locator(".pw-tag").first).to_contain_text("L/min")
    pause(page)
    page.get_by_label("Position in the replay").fill(str(int(START) + 2060))
    expect(page.locator("[data-show=clock]")).to_have_text("2027-01-15 08:34:20 UTC")
    expect(state(page)).to_have_text("unknown")
    expect(page.locator(".monitor-events")).to_contain_text("unknown")
    assert_accessible(page)
    press(page, "End replay")
    expect(page.get_by_text("Nothing is playing")).to_be_visible()

    page.get_by_role("link", name="unknown").click()
    expect(state(page)).to_have_text("unknown")
    page.goto(f"/plants/{PUMP}?replay=x")
    expect(page.get_by_text("This link to a replay is damaged.")).to_be_visible()


def test_bad_and_stale_data_never_look_normal(page, service):
    workspace, wire = service.workspace, Wire()
    plant = workspace.store.get(Plant, LIVE_PUMP)
    recording = workspace.store.get(Recording, models.live_model(workspace, plant).trained_on[0][0])
    stream = Stream(
        Assessor(plant, catalogue(workspace, plant.id), models.live_model(workspace, plant)), wire, recording
    )
    service.monitoring.streams = service.monitoring.streams | {plant.id: stream}

    page.goto(f"/plants/{LIVE_PUMP}")
    expect(page.locator(".monitor-age")).to_have_text("No data yet")
    expect(state(page)).to_have_text("stale")
    wire.rows = pump_rows(1000).values
    expect(state(page)).to_have_text("normal")
    expect(page.locator(".monitor-toolbar .pw-mode")).to_have_text("LIVE")
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    wire.rows = np.full((1, 3), np.nan)
    expect(state(page)).to_have_text("bad data")
    expect(page.locator(".pw-tag").first).to_contain_text("no value")
    wire.rows = None
    expect(state(page)).to_have_text("stale")
    wire.link = Link(False, "The broker does not answer.")
    expect(page.get_by_text("The broker does not answer.")).to_be_visible()


def test_the_feed_alone_keeps_the_banner_and_the_connection_up_to_date(browser, tmp_path, monkeypatch):
    with Workspace(tmp_path) as workspace:
        add_pump(workspace, pump_rows(1000), normal_rows=1000)
        with (
            by_hand(workspace) as service,
            serving(service) as address,
            visiting(browser, address, tolerate=("503",)) as page,
        ):
            service.monitoring.start_replay(1, 1)
            page.goto("/plants/1")
            expect(page.get_by_text("No alarms")).to_be_visible()
            page.wait_for_timeout(3000)
            asked = []
            page.on("request", lambda request: asked.append(f"{request.url} {request.post_data}"))
            page.wait_for_timeout(5000)
            others = [each for each in asked if "/livez" in each or "alarms-banner" in each]
            assert asked and len(others) < 3  # or else there would be two of each

            keys = [page.request.get("/plants/1/feed").json()["parts"]["alarms"]]
            service.alarms.board = Board()
            keys.append(page.request.get("/plants/1/feed").json()["parts"]["alarms"])
            assert keys[0] != keys[1]
            service.monitoring.storage_problem = "The disk is full."
            expect(page.locator(".alarms-notice")).to_have_text("The disk is full.")
            monkeypatch.setattr(Service, "running", False)
            expect(page.get_by_text("No connection to the server")).to_be_visible()
            page.close()


def test_the_page_notices_a_dead_server_and_carries_on_after_a_restart(browser, tmp_path):
    with Workspace(tmp_path) as workspace, ExitStack() as first:
        add_two_tanks(workspace)
        address = first.enter_context(serving(first.enter_context(Service(workspace, with_demos=False))))
        with visiting(browser, address, tolerate=("net::ERR_", "Callback failed")) as page:
            page.goto(f"/plants/{TANKS}")
            expect(state(page)).to_have_text("normal")
            first.close()
            expect(state(page)).to_have_text("stale")
            expect(page.get_by_text("No connection to the server")).to_be_visible()
            with Service(workspace, with_demos=False) as again, serving(again, urlsplit(address).port):
                expect(state(page)).to_have_text("normal")
                expect(page.get_by_text("No connection to the server")).to_be_hidden()
                inject(page, "F-1")
                press(page, "3×")
                expect(state(page)).to_have_text("F-1")
                page.close()


def test_the_trends_show_what_was_stored_before_a_restart(browser, workspace):
    with watched_pump(workspace) as service:
        run(service, 400, step=100)
    workspace.clock.now += 20
    with live_service(workspace) as service:
        service.monitoring.refresh()
        with serving(service) as address, visiting(browser, address) as page:
            page.goto("/plants/1")
            plotted(page, "trends", "plot?.data?.[0].y.length === 301 && !plot.data.at(-1).x.length")
            run(service, 30)
            # 20 s are missing, and only the new rows have a state.
            plotted(page, "trends", "plot.data[0].y.filter((y) => y !== null).length === 301 - 20")
            plotted(page, "trends", "plot.data.at(-1).x.reduce((sum, ms) => sum + ms) === 30000")
            page.reload()
            plotted(page, "trends", "plot?.data?.[0].y.filter((y) => y !== null).length === 301 - 20")
