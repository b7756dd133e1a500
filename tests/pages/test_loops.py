import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.loops import loops
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.simulators import nmpc
from plantwatch.core.simulators.pid_loop import PidLoop, run_loops
from plantwatch.core.store import samples
from support.broker import wait_for
from support.browser import assert_accessible, running_service
from support.duties import air_handler, thermostat
from support.plants import START


@pytest.fixture(scope="module")
def service(first_start, tmp_path_factory):
    folder = shutil.copytree(first_start, tmp_path_factory.mktemp("loops") / "workspace")
    with running_service(folder) as running:
        frames = run_loops([PidLoop(), PidLoop(stick_band=3, slip=0.6, drift=0.1)])
        values = np.hstack([frame[["pv", "op", "sp"]] for frame in frames])
        names = ["TIC1.PV", "TIC1.OP", "TIC1.SP", "<b>flow</b>", "valve", "wanted"]
        with running.store.change("test", "add plants") as (db, _):
            plant = add_plant(db, "Unit", [TagInfo(name) for name in names], 1.0, "UTC")
            recording = add_recording(db, plant.id, "Export", "file")
            samples.append(db, recording.id, plant.tag_ids, Block(START + np.arange(len(values)), values))
        yield running


def test_the_reactor_is_shown_against_its_controllers_own_figures():
    shown = demos.definitions()["reactor"].controller
    assert list(shown.set_points.values()) == list(nmpc.SET_POINTS)
    np.testing.assert_array_equal(
        np.transpose([*shown.limits.values()]), [nmpc.LOWEST_INPUTS, nmpc.HIGHEST_INPUTS]
    )


def test_own_loops_are_described_ranked_and_explained(page):
    page.goto("/plants/3/loops")
    expect(page.get_by_role("button", name="Loops (1)")).to_be_visible()  # found by its tags' names
    page.get_by_role("button", name="Add a loop").click()  # it stays open while its input is refused
    for output, answer in (("<b>flow</b>", "must be different tags"), ("valve", "Loops (2)")):
        for role, tag in (("Measurement (PV)", "<b>flow</b>"), ("(OP)", output), ("(SP)", "wanted")):
            page.get_by_label(role).select_option(label=tag)
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_text(answer)).to_be_visible()
    page.get_by_role("button", name="Assess").click()
    expect(page.locator("#loops-ranking .pw-badge")).to_have_text(["stiction", "healthy"])
    page.get_by_role("link", name="<b>flow</b>").click()
    expect(page.get_by_role("figure", name="against the output")).to_contain_text("Measurement <b>flow</b>")
    assert_accessible(page)


def test_a_file_without_times_is_counted_in_rows_and_its_nights_are_left_out(page, service, monkeypatch):
    unit = air_handler(days=3)
    frame = unit.add_prefix("AHU.").join(thermostat(len(unit)).set_axis(unit.index).add_prefix("Room."))
    with service.store.change("test", "add plant") as (db, _):
        plant = add_plant(db, "Office", [TagInfo(name) for name in frame], 60.0, None)
        recording = add_recording(db, plant.id, "Winter", "file")
        samples.append(db, recording.id, plant.tag_ids, Block(60.0 * np.arange(len(frame)), frame.to_numpy()))
    page.goto(f"/plants/{plant.id}/loops")
    page.get_by_role("button", name="Assess").click()
    expect(page.locator("#loops-ranking .pw-badge")).to_have_text(["oscillating", "healthy"])
    expect(page.get_by_text("in Winter, from row 1 to row 4,320")).to_be_visible()
    monkeypatch.delattr(loops, "assess_loop")  # opening a loop shows what its job found
    page.get_by_role("link", name="AHU").click()
    expect(page.get_by_text("Only the running time is judged")).to_be_visible()
    expect(page.get_by_role("figure", name="in time")).to_contain_text("Row")
    expect(page.locator("body")).not_to_contain_text("1970")


def test_the_decision_path_follows_an_injected_fault(page, service):
    wait_for(lambda: service.monitoring.streams.get(2))
    page.goto("/plants/2/loops")
    expect(page.get_by_text("The controller is healthy")).to_be_visible()
    expect(page.locator(".pw-taken").last).to_contain_text("normal")
    page.get_by_role("button", name="k01-mismatch").click()
    expect(page.get_by_text("Injected")).to_be_visible()
    page.get_by_role("button", name="Fast-forward").click()
    expect(page.locator(".pw-path-verdict")).to_contain_text("k01-mismatch")
    expect(page.locator(".pw-taken")).to_have_text(
        [re.compile(a) for a in ("^yes", "^no", "^no", "^no.*k01")]
    )
    expect(page.locator(".pw-shares").last).to_contain_text("over")
    assert_accessible(page)
