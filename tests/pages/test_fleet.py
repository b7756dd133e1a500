"""The Fleet page, in a browser."""

import pytest
from playwright.sync_api import expect

from plantwatch.core.service.workspace import Workspace
from support.browser import assert_accessible
from support.fleets import write_fleet
from support.plants import by_hand, run_jobs


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("workspace")) as workspace, by_hand(workspace) as idle:
        yield idle


def test_from_a_dropped_table_to_the_results_of_all(page, service, tmp_path):
    table = write_fleet(tmp_path, 2)
    table.write_text(table.read_text("utf-8-sig").replace("Pump 2", "=<b>Pump</b>"))
    page.goto("/fleet")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files(list(tmp_path.glob("*.csv")))
    expect(page.get_by_text("Waiting for its turn")).to_be_visible()
    run_jobs(service.workspace)
    page.get_by_label("Area").select_option("South")
    page.get_by_label("Normal from").fill("1")
    page.get_by_label("Normal to").fill("500")
    page.get_by_role("button", name="Train and backtest").click()
    expect(page.get_by_text("Training and backtesting 1 plant")).to_be_visible()
    run_jobs(service.workspace)
    expect(page.get_by_role("row").filter(has_text="=<b>Pump</b>")).to_contain_text("1 of 1")
    saved = page.request.get(page.get_by_role("link", name="All as CSV").get_attribute("href"))
    assert "'=<b>Pump</b>,Feed pump,South,1,1,1" in saved.text()
    assert_accessible(page)
