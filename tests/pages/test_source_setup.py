import threading
from contextlib import contextmanager
from itertools import cycle

import pytest
from cryptography import x509
from playwright.sync_api import expect

from plantwatch.core.service.configuring.first_model import FEWEST_ROWS, recorded
from plantwatch.core.service.configuring.plant_settings import find_plant
from plantwatch.core.service.plants.classes import NOT_MONITORED, STALE, catalogue
from plantwatch.core.service.review.review import label_range
from plantwatch.core.service.transfer.foreground import finish_training
from plantwatch.core.sources.certificates import read_certificates
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Recording
from support.broker import Broker, wait_for
from support.browser import assert_accessible, running_service
from support.opcua_server import LOGIN, OpcUaServer, address
from support.plants import START, add_pump, pump_rows
from support.sparkplug import edge

TREND = "document.querySelector('.js-plotly-plot')?.data?.[0]"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("workspace"), with_demos=False) as running:
        yield running


@contextmanager
def sending(send, pause_s):
    """Calls `send` with one row of a pump after another."""
    stop = threading.Event()

    def loop():
        for row in cycle(pump_rows(5000, seed=1).values.tolist()):
            if stop.wait(pause_s):
                return
            send(*row)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_opcua_plant_from_nothing_to_monitored_and_through_a_restart(page, service, caplog):
    answers, workspace = [], service.workspace

    def keep_answer(route):
        answers.append((answer := route.fetch()).text())
        route.fulfill(response=answer)

    def writing(server):
        return sending(
            lambda flow, level, _: (server.write("Flow", flow), server.write("Level", level)), 0.02
        )

    with OpcUaServer() as server, writing(server):
        page.goto("/plants/new/live")
        with page.expect_download() as download:
            page.get_by_role("link", name="DER").click()
        page.get_by_label("URL").fill(server.url)
        page.get_by_label("User").fill(LOGIN[0])
        page.get_by_label("Password").fill(LOGIN[1])
        press(page, "Test the connection")
        expect(page.get_by_text(read_certificates(server.certificate)[0].fingerprint)).to_be_visible()
        assert server.logins == []
        press(page, "Pin this certificate")
        press(page, "Plant")
        press(page, "Add all 3")
        press(page, "Remove Running")
        expect(page.get_by_role("button", name="Add Running")).to_be_visible()
        page.get_by_label("Name of Flow").fill("FT-1")
        page.get_by_label("Plant name").fill("Tank")
        page.get_by_label("Period (s)").fill("0.04")
        assert_accessible(page)
        press(page, "Start recording")

        expect(page.get_by_text("Receiving")).to_be_visible()
        plant = find_plant(workspace, "Tank")
        wired = [(tag.name, tag.unit, tag.address) for tag in plant.tags]
        assert wired == [("Level", "m", address("Level")), ("FT-1", "", address("Flow"))]
        offered = x509.load_der_x509_certificate(download.value.path().read_bytes())
        assert offered == x509.load_pem_x509_certificate(plant.source["client_certificate"].encode())
        wait_for(lambda: recorded(workspace, plant).rows >= FEWEST_ROWS)
        expect(page.get_by_text("Enough for a")).to_be_visible()
        assert_accessible(page)
        press(page, "That was normal")
        wait_for(lambda: find_plant(workspace, "Tank").model_id)  # a worker has the lowest priority
        expect(page.get_by_text("Its first model is ready.")).to_be_visible()
        stream = service.monitoring.streams[plant.id]
        wait_for(lambda: stream.snapshot.state(workspace.clock()) not in (NOT_MONITORED, STALE))

        # The same server, so the same certificate, stops and starts again.
        server.run(server.server.stop())
        expect(page.get_by_text("Link down")).to_be_visible()
        wait_for(lambda: stream.snapshot.state(workspace.clock()) == STALE)
        stopped_at = workspace.clock()
        page.get_by_role("link", name="Monitor", exact=True).click()
        page.wait_for_function(f"{TREND}?.y.length > 50")
        down_at = page.evaluate(f"{TREND}.x.at(-1)")
        started_at = workspace.clock()
        server.run(server.server.start())
        # The trend shows 12 s, so on a slow machine the outage can have left it by the time it is drawn.
        is_gap = f"(y, row) => !isFinite(y ?? NaN) && {TREND}.x[row] >= downAt"
        page.wait_for_function(f"(downAt) => {TREND}.y.some({is_gap}) || {TREND}.x[0] > downAt", arg=down_at)
        wait_for(lambda: stream.snapshot.state(workspace.clock()) != STALE)
        wait_for(lambda: workspace.store.get(Recording, stream.recording.id).end > started_at)
        with workspace.store.read() as db:
            assert not samples.read(db, stream.recording.id, plant.tag_ids, stopped_at, started_at)

        page.route(lambda url: "_dash-update-component" in url, keep_answer)
        page.get_by_role("link", name="Settings").click()
        page.get_by_role("link", name="Change").click()
        press(page, "Test the connection")  # with the stored password
        expect(page.get_by_text("Connected, signed and encrypted.")).to_be_visible()
        page.get_by_label("Allow an unencrypted").check()
        press(page, "Test the connection")
        expect(page.get_by_text("Type the password again.")).to_be_visible()
        page.unroute_all(behavior="wait")
        page.get_by_role("link", name="Cancel").click()
        press(page, "Disconnect")
        press(page.locator("dialog[open]"), "Disconnect")
        expect(page.get_by_role("link", name="Test and connect")).to_be_visible()
        wait_for(lambda: plant.id not in service.monitoring.streams)
    told = "".join(answers) + caplog.text
    assert LOGIN[0] in told
    assert "s3cret" not in told
    assert "PRIVATE KEY" not in told


def test_a_plant_from_a_file_is_matched_to_a_broker_over_tls(page, service, tmp_path):
    workspace = service.workspace
    plant_id, recording_id = add_pump(workspace, pump_rows(600))
    normal = catalogue(workspace, plant_id).built_in("normal")
    label_range(workspace, "test", plant_id, recording_id, START, START + 599, normal.id)

    def publish(flow, pressure, current):
        broker.publish(
            {"site/pump": {"Flow": flow, "pressure": {"value": pressure}}, "site/amps": str(current)}
        )

    with Broker(tmp_path, login=LOGIN) as broker, sending(publish, 0.5):
        page.goto(f"/plants/{plant_id}/settings")
        page.get_by_role("link", name="Connect a source").click()
        page.get_by_label("MQTT").check()
        page.get_by_label("URL").fill(f"mqtts://localhost:{broker.tls_port}")
        page.get_by_label("User").fill(LOGIN[0])
        page.get_by_label("Password").fill(LOGIN[1])
        press(page, "Test the connection")
        expect(page.get_by_text("is not trusted")).to_be_visible()
        page.get_by_text("More settings", exact=True).click()
        page.get_by_label("Certificate authority").fill(broker.certificate)
        press(page, "Test the connection")
        expect(page.get_by_label("Signal of flow")).to_have_value("site/pump#Flow")
        expect(page.get_by_label("Signal of pressure")).to_have_value("site/pump#pressure/value")
        expect(page.get_by_text("1 tag without a signal.")).to_be_visible()
        assert_accessible(page)
        page.get_by_label("Signal of current").fill("site/amps")
        press(page, "Connect")

        expect(page.get_by_text("Receiving")).to_be_visible()
        finish_training(workspace, plant_id)
        wait_for(lambda: service.monitoring.streams[plant_id].snapshot.state(workspace.clock()) == "normal")
        broker.publish({"site/amps": "not a number"})
        expect(page.get_by_text("Bad", exact=True).locator("+ div")).to_have_text("1")


def test_a_sparkplug_node_is_asked_for_its_birth_only_with_leave_and_then_recorded(page, tmp_path):
    with Broker(tmp_path) as broker, edge(broker) as node:
        page.goto("/plants/new/live")
        page.get_by_label("Sparkplug B").check()
        page.get_by_label("URL").fill(broker.url)
        page.get_by_label("Topics to listen to").fill("Site/Edge")
        press(page, "Test the connection")
        expect(page.get_by_text("Waiting for the birth of")).to_be_visible()
        assert node.commands == []
        page.get_by_label("Ask nodes for a rebirth").check()
        press(page, "Test the connection")
        expect(page.get_by_text("1 birth, with 3 numbers")).to_be_visible()
        press(page, "Add all 3")
        expect(page.get_by_text("Every tag has a signal")).to_be_visible()
        page.get_by_label("Plant name").fill("Edge")
        press(page, "Start recording")
        expect(page.get_by_text("Receiving")).to_be_visible()
        page.get_by_role("link", name="Monitor", exact=True).click()
        page.wait_for_function(f"{TREND}?.y.at(-1) === -12")
