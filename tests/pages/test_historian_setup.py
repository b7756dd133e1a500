import time

import numpy as np
import pytest
from playwright.sync_api import expect

from plantwatch.core.service.configuring.plant_settings import find_plant
from support.browser import running_service
from support.plants import pump_rows


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("workspace"), with_demos=False) as running:
        yield running


def test_one_form_gives_a_table_s_past_and_its_live_rows(page, service, site):
    site.add_long_table()
    site.run("CREATE TABLE batches (started timestamp, litres real)")
    site.log((time.time() // 60 - np.arange(300)) * 60, pump_rows(300).values)
    page.goto("/plants/new/live")
    page.get_by_label("SQL database").check()
    page.get_by_label("URL").fill(site.url)
    page.get_by_label("User").fill("postgres")
    page.get_by_label("Allow an unencrypted").check()
    page.get_by_role("button", name="Test the connection").click()
    page.get_by_label("Table or view").select_option("batches")
    expect(page.get_by_text("name no time zone")).to_be_visible()
    page.get_by_label("Table or view").select_option("readings")
    page.get_by_role("button", name="Add all 3").click()
    expect(page.get_by_text("Every tag has a signal")).to_be_visible()
    page.get_by_label("Plant name").fill("Pump")
    page.get_by_role("button", name="Start recording").click()
    expect(page.get_by_text("Receiving")).to_be_visible()
    page.get_by_role("link", name="Label it").click()
    expect(page.get_by_text("Next: label a good stretch.")).to_be_visible()
    plant = find_plant(service.workspace, "Pump")
    assert (plant.period_s, plant.source["table"], plant.source["value_column"]) == (60, "readings", "value")
