"""The dashboard on its real server: under load from downloads, and behind the manual's nginx."""

import mimetypes
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, IncompleteRead
from pathlib import Path

import pytest
from playwright.sync_api import expect

from plantwatch import app
from plantwatch.callbacks.shared.downloads import MOST_DOWNLOADS
from plantwatch.core.service.review import exports
from plantwatch.core.service.site import accounts, throttle
from plantwatch.core.service.transfer import uploads
from support.broker import free_port, wait_for
from support.browser import running_service, serving, visiting
from support.plants import add_pump, pump_rows

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"


@pytest.fixture
def service(tmp_path):
    with running_service(tmp_path / "workspace", with_demos=False) as running:
        yield running


@contextmanager
def asking(address, path, method="GET", **options):
    with closing(HTTPConnection(address.removeprefix("http://"), timeout=30)) as connection:
        connection.request(method, path, **options)
        with connection.getresponse() as answer:
            yield answer


def status(address, path, method="GET", **options):
    with asking(address, path, method, **options) as answer:
        return answer.status


@pytest.fixture
def long_download(service, monkeypatch):
    """The path of one that is far larger than the buffers between server and receiver."""
    plant_id, _ = add_pump(service.workspace, pump_rows(10))
    monkeypatch.setattr(exports, "samples_csv", lambda *_: ("0" * 2**20 for _ in range(1000)))
    return f"/plants/{plant_id}/samples.csv"


def test_paused_downloads_leave_room_for_pages_and_give_their_places_back(service, long_download):
    with serving(service) as address:
        for _ in range(2):
            with ExitStack() as held:
                paused = [held.enter_context(asking(address, long_download)) for _ in range(20)]
                assert 0 < [answer.status for answer in paused].count(200) <= MOST_DOWNLOADS
                assert b"under way" in paused[-1].read()
                assert [status(address, path) for path in ("/healthz", "/_dash-layout")] == [200, 200]
            wait_for(lambda: status(address, "/admin/audit.csv") == 200)
        for _ in range(2 * MOST_DOWNLOADS):  # nor is a place lost to a refusal, or to an answer left unread
            wait_for(lambda: status(address, "/plants/99/samples.csv") == 400)
            wait_for(lambda: status(address, long_download, "HEAD") == 200)


def test_a_download_that_is_left_paused_is_broken_off(service, long_download, monkeypatch):
    with serving(service) as address, ExitStack() as held:
        paused = [held.enter_context(asking(address, long_download)) for _ in range(MOST_DOWNLOADS)]
        assert status(address, "/admin/audit.csv") == 503
        monkeypatch.setattr(app, "STALLED_S", 0.5)
        wait_for(lambda: status(address, "/admin/audit.csv") == 200)
        with pytest.raises((IncompleteRead, ConnectionError)):
            paused[0].read()


def test_connections_that_lie_unused_make_room_for_more_browsers(service, monkeypatch):
    monkeypatch.setattr(app, "MOST_CONNECTIONS", 10)
    monkeypatch.setattr(app, "UNUSED_S", 0.5)
    with serving(service) as address, ExitStack() as held:
        slow = held.enter_context(closing(HTTPConnection(address.removeprefix("http://"), timeout=30)))
        slow.request("POST", "/login", b"name=", {"Content-Length": "6"})
        assert [held.enter_context(asking(address, "/livez")).status for _ in range(20)] == 20 * [204]
        slow.send(b"x")
        with slow.getresponse() as answer:
            assert answer.status == 403


def test_a_large_request_is_refused_before_it_is_sent(service):
    with serving(service) as address:
        assert status(address, "/login", "POST", headers={"Content-Length": str(33 * 2**20)}) == 413


def test_scripts_are_served_as_scripts_whatever_the_system_says(service):
    mimetypes.add_type("text/plain", ".js")
    with serving(service) as address, asking(address, "/assets/js/connection.js") as answer:
        assert answer.headers.get_content_type() == "text/javascript"


@contextmanager
def nginx(folder, port, upstream):
    """The manual's server block, with this test's ports and certificate."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or pytest.skip("No nginx")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -out site.pem -keyout site.key"
    subprocess.run(making.split(), cwd=folder, check=True, capture_output=True)
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)[1]
    for documented, own in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "plant.example.com": "localhost",
        "/etc/ssl/plant.pem": "site.pem",
        "/etc/ssl/private/plant.key": "site.key",
        "http://127.0.0.1:8050": upstream,
    }.items():
        assert documented in block
        block = block.replace(documented, own)
    temporary = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} "
        f"http {{ access_log off; {temporary} {block} }}"
    )

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(is_listening)
            yield
        finally:
            process.terminate()


def test_the_manuals_nginx_carries_a_sign_in_an_upload_and_a_download(
    service, browser, tmp_path, monkeypatch
):
    accounts.add_user(service.workspace, "test", "chief", "admin", "long enough")
    clients, attempt = [], throttle.Throttle.attempt
    monkeypatch.setattr(
        throttle.Throttle,
        "attempt",
        lambda self, name, client: clients.append(client) or attempt(self, name, client),
    )
    public = f"https://localhost:{(port := free_port())}"
    with (
        serving(service, public_url=public) as address,
        nginx(tmp_path, port, address),
        visiting(browser, public, ignore_https_errors=True) as page,
    ):
        page.set_extra_http_headers({"X-Forwarded-For": "127.0.0.9"})  # the proxy does not pass this on
        page.goto("/admin")
        page.get_by_label("Name").fill("chief")
        page.get_by_label("Password").fill("long enough")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", name="Audit log")).to_be_visible()
        assert (page.url, clients) == (f"{public}/admin", ["127.0.0.1"])
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        with page.expect_download() as download:
            page.get_by_role("link", name="Export all as CSV").click()
        assert "chief,sign in" in Path(download.value.path()).read_text()

        rows = "".join(f"{row}.{'0' * 40},{row % 7}.{'0' * 40}\n" for row in range(uploads.PIECE_BYTES // 80))
        (tmp_path / "rig.csv").write_text(f"flow,level\n{rows}")
        page.goto("/plants/new")
        with page.expect_file_chooser() as chooser:
            page.locator(".drop-choose").click()
        chooser.value.set_files(tmp_path / "rig.csv")
        expect(page).to_have_url(re.compile(r"/imports/\d+"))
    (received,) = service.workspace.folder("uploads").glob("*/0")
    assert received.read_bytes() == (tmp_path / "rig.csv").read_bytes()
